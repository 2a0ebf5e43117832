//! The scalar meaning of the Func IR, and the values of expressions that a run's arguments decide.

mod operations;
mod steps;

pub use operations::*;
pub(crate) use steps::*;

use rustc_hash::FxHashMap;

use crate::diagnostic::Diagnostic;
use crate::ir::{Arguments, ExprId, ExprKind, ForLoop, Pipeline, Reduction, ReductionKind, Scalar, VarId};

/// The value of an expression with no call and no free variable in it.
pub fn constant(pipeline: &Pipeline, arguments: &Arguments, expr: ExprId) -> Scalar {
    let bits = Constants { pipeline, arguments, vars: Vec::new() }.value(expr);
    Scalar { ty: pipeline.exprs[expr].ty, bits }
}

/// A loop's least value and its number of steps, which is never negative.
pub fn loop_range(pipeline: &Pipeline, arguments: &Arguments, each: &ForLoop) -> (i32, i64) {
    let [start, end] = [each.start, each.end].map(|expr| constant(pipeline, arguments, expr).to_i64());
    (start as i32, (end - start).max(0))
}

/// The extents of an input or an output.
pub fn extents(pipeline: &Pipeline, arguments: &Arguments, extents: &[ExprId]) -> Result<Vec<usize>, Diagnostic> {
    let extent = |&expr: &ExprId| {
        let value = constant(pipeline, arguments, expr).to_i64();
        usize::try_from(value).map_err(|_| {
            Diagnostic::error(pipeline.exprs[expr].span, format!("an extent can't be negative, but this is {value}"))
                .hint("give larger sizes, or keep the extent from going below zero with `max(..., 0)`")
        })
    };
    extents.iter().map(extent).collect()
}

struct Constants<'a> {
    pipeline: &'a Pipeline,
    arguments: &'a Arguments,
    /// The variables of the reductions under way.
    vars: Vec<(VarId, i32)>,
}

impl Constants<'_> {
    fn value(&mut self, root: ExprId) -> u32 {
        let exprs = &self.pipeline.exprs;
        let mut known = FxHashMap::default();
        let mut pending = vec![root];
        while let Some(&expr) = pending.last() {
            let waiting = pending.len();
            if !matches!(exprs[expr].kind, ExprKind::Reduce { .. }) {
                pending.extend(exprs.operands(expr).into_iter().filter(|operand| !known.contains_key(operand)));
            }
            if pending.len() == waiting {
                known.insert(expr, self.apply(expr, &known));
                pending.pop();
            }
        }
        known[&root]
    }

    fn apply(&mut self, expr: ExprId, known: &FxHashMap<ExprId, u32>) -> u32 {
        let exprs = &self.pipeline.exprs;
        match &exprs[expr].kind {
            ExprKind::Const(value) => value.bits,
            ExprKind::Size(size) => self.arguments.sizes[size.index()] as u32,
            ExprKind::Param(param) => self.arguments.params[param.index()].bits,
            ExprKind::Var(var) => {
                self.vars.iter().rfind(|(bound, _)| bound == var).expect("a constant has no free variable").1 as u32
            }
            ExprKind::Cast(operand) => cast(exprs[*operand].ty, exprs[expr].ty, known[operand]),
            ExprKind::Unary(op, operand) => unary(*op, exprs[*operand].ty, known[operand]),
            ExprKind::Binary(op, left, right) => binary(*op, exprs[*left].ty, known[left], known[right]),
            ExprKind::Select { condition, then, otherwise } => {
                known[if known[condition] != 0 { then } else { otherwise }]
            }
            ExprKind::Mux { index, arms } => known[&arms[mux_arm(known[index], arms.len())]],
            ExprKind::Report { value, .. } => known[value],
            ExprKind::Reduce { reduction, part } => self.reduce(&exprs.reductions[*reduction], *part),
            ExprKind::Call { .. } => unreachable!("a constant has no call"),
        }
    }

    fn reduce(&mut self, reduction: &Reduction, part: usize) -> u32 {
        let axes: Vec<Axis> =
            reduction.loops.iter().map(|each| Axis::of(self.pipeline, self.arguments, each)).collect();
        let finds_place = matches!(reduction.kind, ReductionKind::ArgMin | ReductionKind::ArgMax);
        let term = reduction.values[if finds_place { 0 } else { part }];
        let ty = self.pipeline.exprs[term].ty;
        let mut total = identity(reduction.kind, ty).bits;
        let mut best_step = None;
        let outer_vars = self.vars.len();
        for step in 0..step_count(&axes) {
            self.vars.extend(reduction.loops.iter().map(|each| each.var).zip(point_at(&axes, step)));
            if reduction.filter.is_none_or(|filter| self.value(filter) != 0) {
                let value = self.value(term);
                if best_step.is_none() || displaces(reduction.kind, ty, value, total) {
                    best_step = Some(step);
                }
                total = binary(combiner(reduction.kind), ty, total, value);
            }
            self.vars.truncate(outer_vars);
        }
        let place = point_at(&axes, best_step.unwrap_or(0)).nth(part);
        place.filter(|_| finds_place).map_or(total, |place| place as u32)
    }
}
