//! Evaluates the expressions that a run's arguments decide, such as extents and loop ranges.

mod loops;
mod reduction;

pub use loops::{LoopValues, point_at, step_count};
pub use reduction::{identity, neutral, select, sort_terms};

use rustc_hash::FxHashMap;

use crate::diagnostic::Diagnostic;
use crate::{Arguments, BinaryOp, ExprId, ExprKind, ForLoop, Pipeline, Reduction, Scalar, Type, UnaryOp, VarId};

/// The value of an expression with no call and no free variable in it.
pub fn constant(pipeline: &Pipeline, arguments: &Arguments, expr: ExprId) -> Scalar {
    Evaluator { pipeline, arguments, vars: Vec::new(), is_exact: false }.value(expr)
}

/// Like [`constant`], with values for its free variables.
pub(crate) fn constant_at(pipeline: &Pipeline, arguments: &Arguments, expr: ExprId, vars: &[(VarId, i32)]) -> Scalar {
    Evaluator { pipeline, arguments, vars: vars.to_vec(), is_exact: false }.value(expr)
}

/// Like [`constant`], for an extent or the end of a range, whose `i32` arithmetic doesn't wrap.
pub(crate) fn exact_constant(pipeline: &Pipeline, arguments: &Arguments, expr: ExprId) -> i64 {
    Evaluator { pipeline, arguments, vars: Vec::new(), is_exact: true }.value(expr).to_i64()
}

/// Like [`constant`], if its value is the same whether its `i32` arithmetic wraps or is exact.
pub fn constant_without_overflow(pipeline: &Pipeline, arguments: &Arguments, expr: ExprId) -> Option<Scalar> {
    let exact = Evaluator { pipeline, arguments, vars: Vec::new(), is_exact: true }.value(expr);
    Some(constant(pipeline, arguments, expr)).filter(|wrapped| wrapped.cast(exact.ty) == exact)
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

/// The most rounds that an iteration takes.
pub fn rounds(pipeline: &Pipeline, arguments: &Arguments, iteration: crate::IterationId) -> u32 {
    exact_constant(pipeline, arguments, pipeline.iterations[iteration].rounds).clamp(0, i32::MAX.into()) as u32
}

/// The arm that a `mux` of `arms` arms takes: the last, if `index` is out of range.
#[inline(always)]
pub fn mux_arm(index: u32, arms: usize) -> usize {
    (index as usize).min(arms - 1)
}

struct Evaluator<'a> {
    pipeline: &'a Pipeline,
    arguments: &'a Arguments,
    /// The variables of the enclosing reductions.
    vars: Vec<(VarId, i32)>,
    /// Whether to compute each `i32` as an `i64`, so that it doesn't wrap.
    is_exact: bool,
}

impl Evaluator<'_> {
    fn value(&mut self, root: ExprId) -> Scalar {
        let exprs = &self.pipeline.exprs;
        let mut memo = FxHashMap::default();
        let mut pending = vec![root];
        while let Some(&expr) = pending.last() {
            let waiting = pending.len();
            if !matches!(exprs[expr].kind, ExprKind::Reduce { .. }) {
                pending.extend(exprs.operands(expr).into_iter().filter(|operand| !memo.contains_key(operand)));
            }
            if pending.len() == waiting {
                let value = self.apply(expr, &memo);
                memo.insert(expr, self.widen_if_exact(value));
                pending.pop();
            }
        }
        memo[&root]
    }

    fn widen_if_exact(&self, value: Scalar) -> Scalar {
        if self.is_exact && value.ty == Type::I32 { value.cast(Type::I64) } else { value }
    }

    fn apply(&mut self, expr: ExprId, memo: &FxHashMap<ExprId, Scalar>) -> Scalar {
        let exprs = &self.pipeline.exprs;
        let ty = exprs[expr].ty;
        match &exprs[expr].kind {
            ExprKind::Const(value) => *value,
            ExprKind::Size(size) => Scalar::i32(self.arguments.sizes[size.index()]),
            ExprKind::Param(param) => self.arguments.params[param.index()],
            ExprKind::Var(var) => Scalar::i32(
                self.vars.iter().rfind(|(bound, _)| bound == var).expect("a constant has no free variable").1,
            ),
            ExprKind::Cast(operand) => memo[operand].cast(ty),
            ExprKind::Unary(op @ (UnaryOp::Neg | UnaryOp::Abs | UnaryOp::Bitcast), operand) => memo[operand].unary(*op),
            ExprKind::Unary(op, operand) => memo[operand].cast(ty).unary(*op),
            ExprKind::Binary(BinaryOp::Absd, left, right) => memo[left].binary(BinaryOp::Absd, memo[right]).cast(ty),
            ExprKind::Binary(op, left, right) => memo[left].binary(*op, memo[right]),
            ExprKind::Select { condition, then, otherwise } => {
                memo[if memo[condition].bits != 0 { then } else { otherwise }]
            }
            ExprKind::Mux { index, arms } => memo[&arms[mux_arm(memo[index].word(), arms.len())]],
            ExprKind::Report { value, .. } => memo[value],
            ExprKind::Reduce { reduction, component } => self.reduce(&exprs.reductions[*reduction], *component),
            ExprKind::Call { .. } => unreachable!("a constant has no call"),
            ExprKind::Local(_) | ExprKind::Loop { .. } | ExprKind::Element { .. } | ExprKind::Store { .. } => {
                unreachable!("a constant has no sequential loop")
            }
        }
    }

    fn reduce(&mut self, reduction: &Reduction, component: usize) -> Scalar {
        let loops: Vec<LoopValues> =
            reduction.loops.iter().map(|each| LoopValues::of(self.pipeline, self.arguments, each)).collect();
        let is_search = reduction.kind.is_search();
        let term = reduction.values[if is_search { 0 } else { component }];
        let mut total = self.widen_if_exact(identity(reduction.kind, self.pipeline.exprs[term].ty));
        let (mut best_step, mut terms) = (None, Vec::new());
        let outer_vars = self.vars.len();
        for step in 0..step_count(&loops) {
            self.vars.extend(reduction.loops.iter().map(|each| each.var).zip(point_at(&loops, step)));
            if reduction.filter.is_none_or(|filter| self.value(filter).bits != 0) {
                let value = self.value(term);
                if best_step.is_none() || reduction::improves_on(reduction.kind, value, total) {
                    best_step = Some(step);
                }
                total = total.binary(reduction.kind.combiner(), value);
                terms.extend(reduction.kind.is_selection().then_some(value));
            }
            self.vars.truncate(outer_vars);
        }
        sort_terms(&mut terms);
        let rank = reduction.values.get(1).filter(|_| !terms.is_empty()).map(|&rank| self.value(rank).to_i64());
        let total = select(&terms, rank).unwrap_or(total);
        let coordinate = point_at(&loops, best_step.unwrap_or(0)).nth(component);
        coordinate.filter(|_| is_search).map_or(total, Scalar::i32)
    }
}
