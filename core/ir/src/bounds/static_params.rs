//! Finds the static params: those that a plan is specialised to. The others are only read from the uniform buffer.

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashSet;

use crate::{Arguments, ExprId, ExprKind, ParamId, Pipeline};

/// For each param: whether its value reaches an extent, a loop's range, a schedule's number or an index, or decides
/// the pipeline's structure.
#[derive(Clone, Debug)]
pub struct StaticParams(IndexVec<ParamId, bool>);

impl StaticParams {
    pub fn of(pipeline: &Pipeline) -> Self {
        let mut is_static = index_vec![false; pipeline.params.len()];
        for expr in index_operands(pipeline) {
            if let ExprKind::Param(param) = pipeline.exprs[expr].kind {
                is_static[param] = pipeline.params[param].driver.is_none();
            }
        }
        pipeline.structural_params.iter().for_each(|&param| is_static[param] = true);
        Self(is_static)
    }

    pub fn is_static(&self, param: ParamId) -> bool {
        self.0[param]
    }

    /// Whether a plan for one set of arguments serves the other.
    pub fn share_a_plan(&self, first: &Arguments, second: &Arguments) -> bool {
        let mut params = first.params.iter().zip(&second.params).zip(&self.0);
        first.sizes == second.sizes && params.all(|((first, second), &is_static)| first == second || !is_static)
    }
}

/// The expressions whose values reach a static expression or an index.
pub(crate) fn index_operands(pipeline: &Pipeline) -> FxHashSet<ExprId> {
    let mut seen = FxHashSet::default();
    let mut pending = [pipeline.static_exprs(), indices(pipeline)].concat();
    while let Some(expr) = pending.pop() {
        if !seen.insert(expr) {
            continue;
        }
        match pipeline.exprs[expr].kind {
            // An index may be the value of another Func. One with updates is bounded by its type alone.
            ExprKind::Call { func, .. } => {
                pending.extend(pipeline.funcs[func].stages.iter().take(1).flat_map(|stage| &stage.values));
            }
            ExprKind::Local(var) => {
                let owners = pipeline.exprs.loops.iter().filter(|each| each.binds(var));
                for each in owners.filter(|each| each.counter.var != var) {
                    pending.extend(each.entry().chain(each.body()));
                }
            }
            _ => {}
        }
        pending.extend(pipeline.exprs.operands(expr));
    }
    seen
}

fn indices(pipeline: &Pipeline) -> Vec<ExprId> {
    let stages = || pipeline.funcs.iter().flat_map(|func| &func.stages);
    let mut indices: Vec<ExprId> = stages().flat_map(|stage| &stage.args).copied().collect();
    for expr in pipeline.exprs.reachable(stages().flat_map(|stage| stage.roots())) {
        match pipeline.exprs[expr].kind {
            ExprKind::Call { ref args, .. } => indices.extend(args),
            ExprKind::Loop { id, .. } => indices.extend(pipeline.exprs.loops[id].entry().take(2)),
            _ => {}
        }
    }
    indices
}
