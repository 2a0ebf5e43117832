//! Which params can change a plan. The others are only ever read from the uniform buffer.

use rustc_hash::FxHashSet;

use crate::ir::{Arguments, DirectiveKind, ExprId, ExprKind, Pipeline};

/// By param: whether its value reaches an extent, a loop's range, a schedule's number or an index.
#[derive(Clone, Debug)]
pub struct Shaping(Vec<bool>);

impl Shaping {
    pub fn of(pipeline: &Pipeline) -> Self {
        let (mut shapes, mut seen) = (vec![false; pipeline.params.len()], FxHashSet::default());
        let mut pending = placing_exprs(pipeline);
        while let Some(expr) = pending.pop() {
            if !seen.insert(expr) {
                continue;
            }
            match pipeline.exprs[expr].kind {
                ExprKind::Param(param) => shapes[param.index()] = pipeline.params[param].driver.is_none(),
                // An index may be the value of another Func. One with updates is bounded by its type alone.
                ExprKind::Call { func, .. } => {
                    pending.extend(pipeline.funcs[func].stages.iter().take(1).flat_map(|stage| &stage.values));
                }
                _ => {}
            }
            pending.extend(pipeline.exprs.operands(expr));
        }
        Self(shapes)
    }

    pub fn is_shaping(&self, param: usize) -> bool {
        self.0[param]
    }

    /// Whether a plan for one set of arguments serves the other.
    pub fn share_a_plan(&self, first: &Arguments, second: &Arguments) -> bool {
        let mut params = first.params.iter().zip(&second.params).zip(&self.0);
        first.sizes == second.sizes && params.all(|((first, second), &shapes)| first == second || !shapes)
    }
}

/// The expressions that say where or how much, rather than what.
fn placing_exprs(pipeline: &Pipeline) -> Vec<ExprId> {
    let stages = || pipeline.funcs.items().iter().flat_map(|func| &func.stages);
    let mut exprs: Vec<ExprId> = pipeline.inputs().flat_map(|(_, input)| &input.extents).copied().collect();
    exprs.extend(pipeline.outputs.iter().flat_map(|output| &output.extents));
    exprs.extend(stages().flat_map(|stage| &stage.place));
    let reduction_loops = pipeline.exprs.reductions.items().iter().flat_map(|reduction| &reduction.loops);
    exprs.extend(stages().flat_map(|stage| &stage.loops).chain(reduction_loops).flat_map(|it| [it.start, it.end]));
    for expr in pipeline.exprs.reachable(stages().flat_map(|stage| stage.roots())) {
        if let ExprKind::Call { args, .. } = &pipeline.exprs[expr].kind {
            exprs.extend(args);
        }
    }
    for directive in pipeline.schedule.iter().flat_map(|schedule| &schedule.directives) {
        match directive.kind {
            DirectiveKind::Split { factor: number, .. }
            | DirectiveKind::Scan(number)
            | DirectiveKind::Output(number) => exprs.push(number),
            DirectiveKind::Bound { min, extent, .. } => exprs.extend([min, extent]),
            _ => {}
        }
    }
    exprs
}
