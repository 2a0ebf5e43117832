//! Indices that wrap around, as those of `repeat_image` do.
//!
//! A piece reads one box of each source, and at a *seam* such an index jumps to the far side. So the Func that wraps is
//! stored, with a cut at each seam. Each of its cells then reads one side, and its readers gather both as a halo.

use tintype_ir::bounds::IntervalAnalysis;
use tintype_ir::interval::Interval;
use tintype_ir::rewrite::{call_components, copy_vars, definition, rewrite_stage};
use tintype_ir::{BinaryOp, ExprId, ExprKind, Func, FuncId, Source, VarId};

use super::planner::Planner;
use super::scope;
use crate::schedule::IndexBuilder;
use crate::schedule::dependence::is_data_free;

/// An index with more periods is a pattern or a hash, and is left to read all that it may.
const MAX_PERIODS: i64 = 1024;

impl Planner<'_> {
    /// The dividend and the period of a remainder, or of a mask of low bits.
    fn period(&self, intervals: &mut IntervalAnalysis, expr: ExprId) -> Option<(ExprId, i64)> {
        let exprs = &self.working.pipeline.exprs;
        let ExprKind::Binary(op @ (BinaryOp::Rem | BinaryOp::And), dividend, by) = exprs[expr].kind else {
            return None;
        };
        let by = Some(by).filter(|&by| exprs[by].ty == tintype_ir::Type::I32 && is_data_free(exprs, [by]))?;
        let by = Some(intervals.of(by, &[])).filter(|by| by.extent() == 1 && by.lo > 0 && by.is_bounded())?.lo;
        if op == BinaryOp::Rem { Some((dividend, by)) } else { (by & (by + 1) == 0).then_some((dividend, by + 1)) }
    }

    /// Moves the remainders of a call such as `f((x + i) % W, y)` into a Func of their own. False if there is none.
    pub fn wrap_remainders(&mut self, func: FuncId) -> bool {
        let (pipeline, mut slopes) = (&self.working.pipeline, self.slopes(func));
        let own = self.working.func(func);
        let mut found: Vec<(ExprId, FuncId, Vec<Option<i64>>)> = Vec::new();
        for (call, callee, args) in scope::calls(pipeline, func) {
            // Such a Func can be cut at its own seams.
            if own.stages.len() == 1 && own.stages[0].values.contains(&call) && is_wrapper(pipeline, own, args) {
                continue;
            }
            let period = |(dimension, &index): (usize, &ExprId)| {
                let cell = self.chunks.cell_extent(self.alignment(callee, dimension)?);
                let (dividend, period) = self.period(&mut slopes.intervals, index)?;
                let periods = slopes.intervals.of(dividend, &slopes.bindings).div_euclid(Interval::point(period));
                (period > cell && (2..=MAX_PERIODS).contains(&periods.extent())).then_some(period)
            };
            let periods: Vec<Option<i64>> = args.iter().enumerate().map(period).collect();
            if periods.iter().any(Option::is_some) {
                found.push((call, callee, periods));
            }
        }
        let Some((_, callee, periods)) = found.first().cloned() else { return false };
        let alike = found.iter().filter(|other| other.1 == callee && other.2 == periods);
        let classes: Vec<ExprId> = alike.map(|other| pipeline.exprs[other.0].class).collect();

        let pipeline = &mut self.working.pipeline;
        let (original, span) = (pipeline.funcs[callee].clone(), pipeline.exprs[classes[0]].span);
        let (vars, args) = copy_vars(pipeline, &original.vars);
        let mut build = IndexBuilder { exprs: &mut pipeline.exprs, span };
        let wrap =
            |(&arg, period): (&ExprId, &Option<i64>)| period.map_or(arg, |it| build.with(BinaryOp::Rem, arg, it));
        let wrapped: Vec<ExprId> = args.iter().zip(&periods).map(wrap).collect();
        let stages = vec![definition(args, call_components(pipeline, callee, &wrapped, span), span)];
        let source = Source::Computed;
        let wrapper = pipeline.funcs.push(Func { vars, source, stages, reductions: vec![], ..original });
        for stage in &mut pipeline.funcs[func].stages {
            *stage = rewrite_stage(&mut pipeline.exprs, stage, |exprs, expr| {
                let ExprKind::Call { args, component, .. } = &exprs[expr].kind else { return None };
                let unwrapped = |(&arg, period): (&ExprId, &Option<i64>)| match exprs[arg].kind {
                    ExprKind::Binary(_, dividend, _) if period.is_some() => dividend,
                    _ => arg,
                };
                let args = classes.contains(&exprs[expr].class).then(|| args.iter().zip(&periods).map(unwrapped))?;
                let call = ExprKind::Call { func: wrapper, args: args.collect(), component: *component };
                Some(exprs.push(call, exprs[expr].ty, exprs[expr].span))
            });
        }
        true
    }

    /// Each place in a dimension of `func` at which an index jumps by more than a chunk.
    pub fn seams(&self, func: FuncId) -> Vec<(usize, i64)> {
        let (pipeline, own, mut seams) = (&self.working.pipeline, self.working.func(func), Vec::new());
        let (exprs, mut intervals) = (&pipeline.exprs, IntervalAnalysis::new(pipeline, self.working.arguments));
        for (_, callee, args) in scope::calls(pipeline, func).into_iter().filter(|_| !own.has_updates()) {
            for (along, &index) in args.iter().enumerate() {
                let (&[var], Some(alignment)) = (&exprs[index].free_vars[..], self.alignment(callee, along)) else {
                    continue;
                };
                let Some(dimension) = own.vars.iter().position(|&it| it == var) else { continue };
                let (range, cell) = (self.needed(func)[dimension], self.chunks.cell_extent(alignment));
                for node in exprs.reachable([index]) {
                    let Some(period) = self.period(&mut intervals, node).filter(|it| it.1 > cell) else { continue };
                    for seam in period_starts(&mut intervals, period, var, range) {
                        let around = [seam - 1, seam].map(|at| intervals.of(index, &[(var, Interval::point(at))]).lo);
                        seams.extend(((around[0] - around[1]).abs() >= cell.max(2)).then_some((dimension, seam)));
                    }
                }
            }
        }
        if seams.is_empty() || self.may_store(func) { seams } else { Vec::new() }
    }
}

/// Whether each index depends on no variable but the Func's own for that place.
fn is_wrapper(pipeline: &tintype_ir::Pipeline, func: &Func, args: &[ExprId]) -> bool {
    args.len() == func.vars.len()
        && args.iter().zip(&func.vars).all(|(&it, &var)| pipeline.exprs[it].free_vars[..] == [var])
}

/// The values of `var` in `range` at which a dividend enters another period, by bisection.
fn period_starts(
    intervals: &mut IntervalAnalysis,
    (dividend, period): (ExprId, i64),
    var: VarId,
    range: Interval,
) -> Vec<i64> {
    let mut periods = |range: Interval| intervals.of(dividend, &[(var, range)]).div_euclid(Interval::point(period));
    let (mut pending, mut starts) = (vec![range], Vec::new());
    // An interval may be too wide however far it is halved.
    for _ in 0..MAX_PERIODS * 64 {
        let Some(range) = pending.pop() else { return starts };
        match periods(range).extent() {
            count if count > MAX_PERIODS => break,
            count if count == 1 || range.extent() == 1 => {}
            _ if range.extent() == 2 => starts.push(range.hi),
            _ => {
                let middle = range.lo + range.extent() / 2;
                pending.extend([Interval::new(range.lo, middle), Interval::new(middle, range.hi)]);
            }
        }
    }
    Vec::new()
}
