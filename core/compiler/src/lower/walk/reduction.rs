//! Inline reductions, such as `sum(... for ...)`, that the schedule leaves where they are written.
//!
//! Short loops are unrolled, and the others become serial loops in the thread, with loop-invariant calls hoisted out.
//! Each loop is reduced on its own before it joins the next, so that neighbouring points of a stencil share their rows.

use std::cell::RefCell;

use tintype_ir::{
    BinaryOp, ExprId, ExprKind, MAX_UNCOMPENSATED_ADDITIONS, Reduction, ReductionId, ReductionKind, Scalar, Type,
};
use tintype_plan::{Binary, Unary, ValueId};

use super::Lowerer;
use super::separable::Factors;
use crate::lower::assumptions::Lowered;
use crate::lower::builder::{Builder, Emit, Values};
use crate::lower::context::Context;
use crate::lower::state::{Env, StackFrame};
use crate::lower::storage::{Component, MemoryKey};

/// On a CPU each subtree takes a store, which sharing repays only in a longer reduction than this.
const MAX_CHAINED_TERMS: i64 = 16;

/// A reduction being lowered.
struct ActiveReduction<'a> {
    id: ReductionId,
    reduction: &'a Reduction,
    /// The result over no terms, by component. `argmin` and `argmax` have their position, the value, and a flag that
    /// says whether there was a term.
    identity: Vec<Scalar>,
    /// Set if it is a weighted sum whose rows are unrolled.
    factors: RefCell<Option<Factors>>,
}

impl Lowerer<'_> {
    /// `expr` is any expression of the reduction's result.
    pub(super) fn reduce(&mut self, env: &mut Env, id: ReductionId, expr: ExprId) -> Lowered<Values> {
        let Context { schedule, pipeline, analysis, .. } = self.cx;
        let reduction = &pipeline.exprs.reductions[id];
        let factors = Factors::of(&pipeline.exprs, reduction).filter(|_| analysis.unrolled_loops(id) > 1).into();
        let active = ActiveReduction { id, reduction, identity: schedule.initial_values(reduction), factors };
        if schedule.steps(&reduction.loops) == 0 {
            return Ok(active.identity(&mut self.build));
        }
        // Loop-invariant code motion: evaluating them here leaves them in `env` for every iteration.
        for &invariant in analysis.loop_invariants(id, expr) {
            self.eval(env, invariant)?;
        }
        self.budget.enter(StackFrame::Reduction);
        let result = self.reduce_loops(env, &active, reduction.loops.len());
        self.budget.leave(StackFrame::Reduction);
        result
    }

    /// The result over the innermost `level` loops.
    fn reduce_loops(&mut self, env: &mut Env, active: &ActiveReduction, level: usize) -> Lowered<Values> {
        let reduction = active.reduction;
        let Some(each) = reduction.loops[..level].last() else { return self.term(env, active) };
        if level == 1
            && let Some(factors) = active.factors.borrow_mut().as_mut()
        {
            return Ok(Values::from_slice(&[factors.row_sum(self, env, reduction)?]));
        }
        let range = self.cx.schedule.sequence(each);
        let count = range.count as i64;
        let mut iteration = |this: &mut Self, index: ValueId| {
            let value = this.build.scale_and_offset(index, range.step.into(), range.first.into());
            this.build.name(value, &this.cx.pipeline.vars[each.var].name.as_str().into());
            env.scoped(&[(each.var, value)], |env| this.reduce_loops(env, active, level - 1))
        };
        if level <= self.cx.analysis.unrolled_loops(active.id) || count == 1 {
            return self.reduce_unrolled(active, 0..count, &mut iteration);
        }

        let accumulators = self.accumulators(active, level)?;
        // In a long float sum the accumulator is the residual of a compensated sum, whose value is in `totals`.
        let is_long_sum = reduction.kind == ReductionKind::Sum && count > MAX_UNCOMPENSATED_ADDITIONS;
        let compensated: Vec<usize> =
            (0..accumulators.len()).filter(|&it| is_long_sum && active.identity[it].ty.computes_in_f32()).collect();
        let totals =
            if compensated.is_empty() { Vec::new() } else { self.accumulators(active, level + reduction.loops.len())? };

        let index = self.build.open_loop(u32::try_from(count).unwrap_or(u32::MAX).min(i32::MAX as u32));
        let next = iteration(self, index)?;
        let so_far = self.read_variables(&accumulators);
        let combined = active.combine(&mut self.build, &so_far, &next);
        self.write_variables(&accumulators, &combined)?;
        if !compensated.is_empty() {
            let ends_block = self.build.ends_sum_block(index);
            self.if_then(ends_block, |this| {
                compensated
                    .iter()
                    .try_for_each(|&it| this.access().fold_residual([&totals[it], &accumulators[it]], &[]))
            })?;
        }
        self.build.close_loop();

        let (mut result, totals) = (self.read_variables(&accumulators), self.read_variables(&totals));
        compensated.into_iter().for_each(|it| result[it] = self.build.binary(Binary::Add, totals[it], result[it]));
        Ok(result)
    }

    /// Products are combined in a chain, so that each is a fused multiply-add. So are filtered terms, which may be a
    /// prefix sum. Others are combined in a binary tree, whose subtrees neighbouring points of a stencil share.
    fn reduce_unrolled(
        &mut self,
        active: &ActiveReduction,
        indices: std::ops::Range<i64>,
        iteration: &mut dyn FnMut(&mut Self, ValueId) -> Lowered<Values>,
    ) -> Lowered<Values> {
        let (reduction, count) = (active.reduction, indices.end - indices.start);
        if count == 1 {
            let index = self.build.int(indices.start);
            return iteration(self, index);
        }
        let is_product =
            matches!(self.cx.pipeline.exprs[reduction.values[0]].kind, ExprKind::Binary(BinaryOp::Mul, ..));
        let is_chain = reduction.filter.is_some()
            || (is_product && reduction.kind == ReductionKind::Sum)
            || (self.cx.target.is_cpu() && count <= MAX_CHAINED_TERMS);
        let head = if is_chain { 1 } else { 1 << (count - 1).ilog2() };
        let mut total = self.reduce_unrolled(active, indices.start..indices.start + head, iteration)?;
        let chunk = if is_chain { 1 } else { count - head };
        for start in (indices.start + head..indices.end).step_by(chunk as usize) {
            let next = self.reduce_unrolled(active, start..start + chunk, iteration)?;
            total = active.combine(&mut self.build, &total, &next);
        }
        Ok(total)
    }

    /// One iteration's term, or the identity if the filter rejects it.
    fn term(&mut self, env: &mut Env, active: &ActiveReduction) -> Lowered<Values> {
        let reduction = active.reduction;
        let unfiltered = |this: &mut Self, env: &mut Env| -> Lowered<Values> {
            let values = this.eval_all(env, &reduction.values)?;
            if !reduction.kind.is_search() {
                return Ok(values);
            }
            let position = reduction.loops.iter().map(|each| env.var(each.var));
            Ok(position.chain(values).chain([this.build.boolean(true)]).collect())
        };
        let Some(filter) = reduction.filter else { return unfiltered(self, env) };
        let passes = self.eval(env, filter)?;
        if self.build.is_always(passes, false) {
            return Ok(active.identity(&mut self.build));
        }
        if self.cx.analysis.are_speculatable(reduction.values.iter().copied()) {
            let (values, identity) = (unfiltered(self, env)?, active.identity(&mut self.build));
            return Ok(select_all(&mut self.build, passes, &values, &identity));
        }
        let variables = self.accumulators(active, 0)?;
        self.if_then(passes, |this| {
            let values = env.scoped(&[], |env| unfiltered(this, env))?;
            this.write_variables(&variables, &values)
        })?;
        Ok(self.read_variables(&variables))
    }

    /// A private variable for each component, set to the identity.
    fn accumulators(&mut self, active: &ActiveReduction, level: usize) -> Lowered<Vec<Component>> {
        let name = active.reduction.kind.name();
        let declare = |(component, identity): (usize, &Scalar)| {
            let key = MemoryKey::Accumulator { reduction: active.id, level, component };
            self.access().declare_variables(key, name, identity.ty, 1)
        };
        let variables: Vec<Component> = active.identity.iter().enumerate().map(declare).collect();
        let identity = active.identity(&mut self.build);
        self.write_variables(&variables, &identity)?;
        Ok(variables)
    }

    fn write_variables(&mut self, variables: &[Component], values: &[ValueId]) -> Lowered {
        variables
            .iter()
            .zip(values)
            .try_for_each(|(variable, &value)| self.access().store_element(variable, &[], value))
    }

    fn read_variables(&mut self, variables: &[Component]) -> Values {
        variables.iter().map(|variable| self.access().load_element(variable, &[], false)).collect()
    }
}

impl ActiveReduction<'_> {
    fn identity(&self, build: &mut Builder) -> Values {
        self.identity.iter().map(|&value| build.scalar(value)).collect()
    }

    /// `earlier` wins a tie.
    fn combine(&self, build: &mut Builder, earlier: &[ValueId], later: &[ValueId]) -> Values {
        if let Some(op) = self.reduction.kind.fold() {
            let components = earlier.iter().zip(later).zip(&self.identity);
            return components.map(|((&a, &b), identity)| build.apply_binary(op, a, b, identity.ty)).collect();
        }
        merge_searches(build, self.reduction.kind, self.identity[earlier.len() - 2].ty, earlier, later)
    }
}

/// Combines two results of `argmin` or `argmax` over values of type `ty`. `earlier` wins a tie.
pub(super) fn merge_searches(
    build: &mut Builder,
    kind: ReductionKind,
    ty: Type,
    earlier: &[ValueId],
    later: &[ValueId],
) -> Values {
    let (value, has_term) = (earlier.len() - 2, earlier.len() - 1);
    let (low, high) = if kind == ReductionKind::ArgMin { (earlier, later) } else { (later, earlier) };
    // Any number beats NaN, with which no comparison holds.
    let is_no_worse = build.apply_binary(BinaryOp::Le, low[value], high[value], ty);
    let later_is_nan = build.apply_binary(BinaryOp::Ne, later[value], later[value], ty);
    let earlier_stands = build.binary(Binary::Or, is_no_worse, later_is_nan);
    let later_is_better = build.unary(Unary::Not, earlier_stands);
    let later_is_first = build.unary(Unary::Not, earlier[has_term]);
    let later_wins = build.binary(Binary::Or, later_is_first, later_is_better);
    let later_wins = build.and(later[has_term], later_wins);
    let mut result = select_all(build, later_wins, later, earlier);
    result[has_term] = build.binary(Binary::Or, earlier[has_term], later[has_term]);
    result
}

pub(super) fn select_all(build: &mut Builder, condition: ValueId, then: &[ValueId], otherwise: &[ValueId]) -> Values {
    then.iter().zip(otherwise).map(|(&then, &otherwise)| build.select(condition, then, otherwise)).collect()
}
