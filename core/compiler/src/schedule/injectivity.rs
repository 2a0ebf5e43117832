//! Which `for` names of an update can be told from the place that a step writes. Different values of such a name never
//! touch the same element, so its loop carries no dependence.
//!
//! An index is read as a number in mixed radix: its largest term is known if all the others together can't make up one
//! step of it. That name then counts as a constant in every index, which may give the next.

use tintype_ir::evaluate;
use tintype_ir::{Arguments, BinaryOp, ExprId, ExprKind, FuncId, Pipeline, Stage, UnaryOp, VarId};

use super::dependence::self_reads;

/// How many operations of one index are looked at, since shared nodes could make it exponentially long.
const MAX_OPERATIONS: u32 = 64;

struct Solver<'a> {
    pipeline: &'a Pipeline,
    arguments: &'a Arguments,
    func: FuncId,
    /// The `for` names that aren't known yet, each with the distance from its least value to its greatest.
    unknown: Vec<(VarId, i128)>,
}

pub fn independent_vars(pipeline: &Pipeline, arguments: &Arguments, func: FuncId, stage: &Stage) -> Vec<VarId> {
    if stage.loops.is_empty() {
        return Vec::new();
    }
    let (exprs, span) = (&pipeline.exprs, |each| (evaluate::loop_range(pipeline, arguments, each).1 - 1).max(0).into());
    let unknown = stage.loops.iter().map(|each| (each.var, span(each))).collect();
    let mut solver = Solver { pipeline, arguments, func, unknown };

    let reads = self_reads(exprs, func, stage.roots());
    let is_shared_by_reads = |&(dimension, &index): &(usize, &ExprId)| {
        reads.iter().all(|args| exprs[args[dimension]].class == exprs[index].class)
    };
    let mut indices: Vec<ExprId> = stage.args.iter().enumerate().filter(is_shared_by_reads).map(|it| *it.1).collect();
    let dividends: Vec<ExprId> = indices.iter().filter_map(|&index| solver.dividend(index, &indices)).collect();
    indices.extend(dividends);

    let mut found = Vec::new();
    while let Some(var) = indices.iter().find_map(|&index| solver.solve(index)) {
        solver.unknown.retain(|unknown| unknown.0 != var);
        found.push(var);
    }
    found
}

impl Solver<'_> {
    /// `e`, if `index` is `e % n` and one of the `others` is `e / n`.
    fn dividend(&self, index: ExprId, others: &[ExprId]) -> Option<ExprId> {
        let exprs = &self.pipeline.exprs;
        let ExprKind::Binary(BinaryOp::Rem, dividend, divisor) = exprs[index].kind else { return None };
        let is_quotient = |&other: &ExprId| match exprs[other].kind {
            ExprKind::Binary(BinaryOp::Div, a, b) => {
                exprs[a].class == exprs[dividend].class && exprs[b].class == exprs[divisor].class
            }
            _ => false,
        };
        (self.number(divisor)? != 0 && others.iter().any(is_quotient)).then_some(dividend)
    }

    /// An unknown name that the value of `index` determines.
    fn solve(&self, index: ExprId) -> Option<VarId> {
        let (index, modulus) = match self.pipeline.exprs[index].kind {
            ExprKind::Binary(BinaryOp::Rem, dividend, divisor) => (dividend, self.number(divisor)?.abs()),
            _ => (index, 1 << 32),
        };
        let mut factors = vec![0; self.unknown.len()];
        self.collect(index, 1, &mut factors, &mut { MAX_OPERATIONS })?;
        let terms = || factors.iter().map(|factor| factor.abs()).zip(&self.unknown);
        let reach: i128 = terms().map(|(factor, unknown)| factor * unknown.1).sum();
        let leads = |&(factor, unknown): &(i128, &(VarId, i128))| factor > reach - factor * unknown.1;
        terms().find(leads).filter(|_| reach < modulus).map(|(_, unknown)| unknown.0)
    }

    /// Adds `scale` times the factor that each unknown name has in `expr`. `None` unless it is affine in them.
    fn collect(&self, expr: ExprId, scale: i128, factors: &mut [i128], fuel: &mut u32) -> Option<()> {
        let (exprs, node) = (&self.pipeline.exprs, &self.pipeline.exprs[expr]);
        *fuel = fuel.checked_sub(1).filter(|_| scale.abs() < 1 << 32)?;
        let Some(position) = self.unknown.iter().position(|unknown| node.free_vars.contains(&unknown.0)) else {
            return self_reads(exprs, self.func, [expr]).is_empty().then_some(());
        };
        let terms = match node.kind {
            ExprKind::Var(_) => {
                factors[position] += scale;
                return Some(());
            }
            ExprKind::Unary(UnaryOp::Neg, a) => vec![(a, -1)],
            ExprKind::Binary(BinaryOp::Add, a, b) => vec![(a, 1), (b, 1)],
            ExprKind::Binary(BinaryOp::Sub, a, b) => vec![(a, 1), (b, -1)],
            ExprKind::Binary(BinaryOp::Mul, a, b) => {
                vec![self.number(b).map(|factor| (a, factor)).or_else(|| Some((b, self.number(a)?)))?]
            }
            ExprKind::Binary(BinaryOp::Shl, a, b) => vec![(a, 1 << self.number(b).filter(|it| (0..32).contains(it))?)],
            _ => return None,
        };
        terms.into_iter().try_for_each(|(term, factor)| self.collect(term, scale * factor, factors, fuel))
    }

    /// The value of an integer that is the same in every run of this plan.
    fn number(&self, expr: ExprId) -> Option<i128> {
        let exprs = &self.pipeline.exprs;
        let is_static = |node: ExprId| match exprs[node].kind {
            ExprKind::Param(param) if self.pipeline.params[param].driver.is_some() => false,
            ExprKind::Call { .. } | ExprKind::Reduce { .. } | ExprKind::Loop { .. } | ExprKind::Report { .. } => false,
            _ => !exprs[node].ty.is_float(),
        };
        (exprs[expr].free_vars.is_empty() && exprs.reachable([expr]).into_iter().all(is_static))
            .then(|| evaluate::constant(self.pipeline, self.arguments, expr).to_i128())
    }
}
