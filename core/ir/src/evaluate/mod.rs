//! The scalar meaning of the Func IR, and the values of expressions that a run's arguments decide.

mod loops;
mod reduction;

pub use loops::{LoopValues, point_at, step_count};
pub use reduction::{identity, neutral};

use rustc_hash::FxHashMap;

use crate::diagnostic::Diagnostic;
use crate::{
    Arguments, BinaryOp, ExprId, ExprKind, ForLoop, Pipeline, Reduction, ReductionKind, Scalar, Type, UnaryOp, VarId,
};

/// The value of an expression with no call and no free variable in it.
pub fn constant(pipeline: &Pipeline, arguments: &Arguments, expr: ExprId) -> Scalar {
    Constants { pipeline, arguments, vars: Vec::new(), is_exact: false }.value(expr)
}

/// Like [`constant`], for an extent or the end of a range, whose `i32` arithmetic doesn't wrap.
pub fn exact_constant(pipeline: &Pipeline, arguments: &Arguments, expr: ExprId) -> i64 {
    Constants { pipeline, arguments, vars: Vec::new(), is_exact: true }.value(expr).to_i64()
}

/// A loop's least value and its number of steps, which is never negative.
pub fn loop_range(pipeline: &Pipeline, arguments: &Arguments, each: &ForLoop) -> (i32, i64) {
    let [start, end] = [each.start, each.end].map(|expr| exact_constant(pipeline, arguments, expr) as i32);
    (start, (i64::from(end) - i64::from(start)).max(0))
}

/// The extents of an input or an output.
pub fn extents(pipeline: &Pipeline, arguments: &Arguments, extents: &[ExprId]) -> Result<Vec<usize>, Diagnostic> {
    let extent = |&expr: &ExprId| {
        let value = exact_constant(pipeline, arguments, expr);
        usize::try_from(value).map_err(|_| {
            Diagnostic::argument(pipeline.exprs[expr].span, format!("an extent can't be negative, but this is {value}"))
                .hint("give larger sizes, or keep the extent from going below zero with `max(..., 0)`")
        })
    };
    extents.iter().map(extent).collect()
}

/// The arm that a `mux` of `arms` arms takes: the last, if `index` is out of range.
#[inline(always)]
pub fn mux_arm(index: u32, arms: usize) -> usize {
    (index as usize).min(arms - 1)
}

struct Constants<'a> {
    pipeline: &'a Pipeline,
    arguments: &'a Arguments,
    /// The variables of the reductions under way.
    vars: Vec<(VarId, i32)>,
    /// Every `i32` is held as an `i64`.
    is_exact: bool,
}

impl Constants<'_> {
    fn value(&mut self, root: ExprId) -> Scalar {
        let exprs = &self.pipeline.exprs;
        let mut known = FxHashMap::default();
        let mut pending = vec![root];
        while let Some(&expr) = pending.last() {
            let waiting = pending.len();
            if !matches!(exprs[expr].kind, ExprKind::Reduce { .. }) {
                pending.extend(exprs.operands(expr).into_iter().filter(|operand| !known.contains_key(operand)));
            }
            if pending.len() == waiting {
                let value = self.apply(expr, &known);
                known.insert(expr, self.held(value));
                pending.pop();
            }
        }
        known[&root]
    }

    fn held(&self, value: Scalar) -> Scalar {
        if self.is_exact && value.ty == Type::I32 { value.cast(Type::I64) } else { value }
    }

    fn apply(&mut self, expr: ExprId, known: &FxHashMap<ExprId, Scalar>) -> Scalar {
        let exprs = &self.pipeline.exprs;
        let ty = exprs[expr].ty;
        match &exprs[expr].kind {
            ExprKind::Const(value) => *value,
            ExprKind::Size(size) => Scalar::i32(self.arguments.sizes[size.index()]),
            ExprKind::Param(param) => self.arguments.params[param.index()],
            ExprKind::Var(var) => Scalar::i32(
                self.vars.iter().rfind(|(bound, _)| bound == var).expect("a constant has no free variable").1,
            ),
            ExprKind::Cast(operand) => known[operand].cast(ty),
            ExprKind::Unary(op @ (UnaryOp::Neg | UnaryOp::Abs), operand) => known[operand].unary(*op),
            ExprKind::Unary(op, operand) => known[operand].cast(ty).unary(*op),
            ExprKind::Binary(BinaryOp::Absd, left, right) => known[left].binary(BinaryOp::Absd, known[right]).cast(ty),
            ExprKind::Binary(op, left, right) => known[left].binary(*op, known[right]),
            ExprKind::Select { condition, then, otherwise } => {
                known[if known[condition].bits != 0 { then } else { otherwise }]
            }
            ExprKind::Mux { index, arms } => known[&arms[mux_arm(known[index].word(), arms.len())]],
            ExprKind::Report { value, .. } => known[value],
            ExprKind::Reduce { reduction, component } => self.reduce(&exprs.reductions[*reduction], *component),
            ExprKind::Call { .. } => unreachable!("a constant has no call"),
        }
    }

    fn reduce(&mut self, reduction: &Reduction, component: usize) -> Scalar {
        let axes: Vec<LoopValues> =
            reduction.loops.iter().map(|each| LoopValues::of(self.pipeline, self.arguments, each)).collect();
        let finds_place = matches!(reduction.kind, ReductionKind::ArgMin | ReductionKind::ArgMax);
        let term = reduction.values[if finds_place { 0 } else { component }];
        let mut total = self.held(identity(reduction.kind, self.pipeline.exprs[term].ty));
        let mut best_step = None;
        let outer_vars = self.vars.len();
        for step in 0..step_count(&axes) {
            self.vars.extend(reduction.loops.iter().map(|each| each.var).zip(point_at(&axes, step)));
            if reduction.filter.is_none_or(|filter| self.value(filter).bits != 0) {
                let value = self.value(term);
                if best_step.is_none() || reduction::improves_on(reduction.kind, value, total) {
                    best_step = Some(step);
                }
                total = total.binary(reduction.kind.combiner(), value);
            }
            self.vars.truncate(outer_vars);
        }
        let place = point_at(&axes, best_step.unwrap_or(0)).nth(component);
        place.filter(|_| finds_place).map_or(total, Scalar::i32)
    }
}
