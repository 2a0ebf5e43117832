//! Reductions that stay where they are written: unrolled if short, and otherwise a loop in the thread.
//!
//! Each loop is reduced apart before it joins the next, so that neighbouring points share their rows' results.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::analysis::body_of;
use super::expr::Env;
use super::kernel::{Lowered, Lowerer, Values};
use super::separate::Factors;
use super::storage::{Owner, Part};
use tintype_ir::evaluate::LoopValues;
use tintype_ir::{
    BinaryOp, ExprId, ExprKind, MAX_UNCOMPENSATED_ADDITIONS, Reduction, ReductionId, ReductionKind, Scalar,
};
use tintype_plan::{Binary, Space, Unary, ValueId};

/// A reduction being lowered.
struct Job<'a> {
    id: ReductionId,
    reduction: &'a Reduction,
    initial: Vec<Scalar>,
    factors: RefCell<Option<Factors>>,
}

impl Lowerer<'_> {
    pub fn reduce(&mut self, env: &mut Env, id: ReductionId, expr: ExprId) -> Lowered<Values> {
        let reduction = &self.pipeline.exprs.reductions[id];
        let is_unrolled = self.context.analysis.unrolling.loops(id) > 1;
        let factors = Factors::of(&self.pipeline.exprs, reduction).filter(|_| is_unrolled).into();
        let job = Job { id, reduction, initial: self.placed.schedule.initial_values(reduction), factors };
        if self.placed.schedule.steps(&reduction.loops) == 0 {
            return Ok(self.nothing(&job));
        }
        for &invariant in self.invariants(id, expr).iter() {
            self.eval(env, invariant)?;
        }
        self.depth += 8;
        let result = self.reduce_loops(env, &job, reduction.loops.len());
        self.depth -= 8;
        result
    }

    /// The calls and inner reductions that are the same on every step, which are evaluated before the first.
    fn invariants(&mut self, id: ReductionId, expr: ExprId) -> Rc<[ExprId]> {
        let exprs = &self.pipeline.exprs;
        let find = || {
            let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
            let mut pending: Vec<ExprId> = body_of(&exprs.reductions[id]).collect();
            while let Some(inner) = pending.pop() {
                let is_costly = matches!(exprs[inner].kind, ExprKind::Call { .. } | ExprKind::Reduce { .. });
                let is_fixed = exprs[inner].free_vars.iter().all(|var| exprs[expr].free_vars.contains(var));
                if !seen.insert(inner) {
                    continue;
                }
                if is_costly && is_fixed && !self.context.analysis.any_takes_care(self.placed, [inner]) {
                    found.push(inner);
                } else {
                    pending.extend(exprs.operands(inner));
                }
            }
            found.into()
        };
        self.invariants.entry(id).or_insert_with(find).clone()
    }

    fn nothing(&mut self, job: &Job) -> Values {
        job.initial.iter().map(|&value| self.build.scalar(value)).collect()
    }

    /// The result over the innermost `level` loops.
    fn reduce_loops(&mut self, env: &mut Env, job: &Job, level: usize) -> Lowered<Values> {
        let Some(each) = job.reduction.loops[..level].last() else { return self.term(env, job) };
        if level == 1
            && let Some(factors) = job.factors.borrow_mut().as_mut()
        {
            return Ok(Values::from_slice(&[self.weighted_row(env, job.reduction, factors)?]));
        }
        let LoopValues { first, step: direction, count } = self.placed.schedule.sequence(each);
        let count = count as i64;
        let mut step = |this: &mut Self, index: ValueId| {
            let value = this.build.materialise(this.build.form(index).scaled(direction.into()).offset(first.into()));
            this.build.name(value, &this.pipeline.vars[each.var].name.as_str().into());
            env.with(&[(each.var, value)], |env| this.reduce_loops(env, job, level - 1))
        };
        if level <= self.context.analysis.unrolling.loops(job.id) || count == 1 {
            return self.unrolled_steps(job, 0..count, &mut step);
        }
        let accumulators = self.accumulators(job, level)?;
        let is_long_sum = job.reduction.kind == ReductionKind::Sum && count > MAX_UNCOMPENSATED_ADDITIONS;
        // A long sum of floats is taken in blocks, which join a second total.
        let blocks: Vec<usize> =
            (0..accumulators.len()).filter(|&it| is_long_sum && job.initial[it].ty.is_float()).collect();
        let wholes =
            if blocks.is_empty() { Vec::new() } else { self.accumulators(job, level + job.reduction.loops.len())? };
        let count = u32::try_from(count).unwrap_or(u32::MAX).min(i32::MAX as u32);
        let index = self.build.open_loop(count);
        let next = step(self, index)?;
        let so_far = self.held(&accumulators);
        let total = self.combine(job, &so_far, &next);
        self.hold(&accumulators, &total)?;
        if !blocks.is_empty() {
            let ends_block = self.build.ends_block(index);
            let join = |this: &mut Self| {
                blocks.iter().try_for_each(|&it| this.join_residual([&wholes[it], &accumulators[it]], &[]))
            };
            self.when(ends_block, join)?;
        }
        self.build.close_loop();
        let (mut result, wholes) = (self.held(&accumulators), self.held(&wholes));
        blocks.into_iter().for_each(|part| result[part] = self.build.binary(Binary::Add, wholes[part], result[part]));
        Ok(result)
    }

    /// Products join one by one, each in a fused multiply-add, as do the steps of a filter, which may be a prefix.
    /// Other terms join in pairs, then fours and so on, which a sliding window's neighbours have in common.
    fn unrolled_steps(
        &mut self,
        job: &Job,
        steps: Range<i64>,
        step: &mut dyn FnMut(&mut Self, ValueId) -> Lowered<Values>,
    ) -> Lowered<Values> {
        let is_product =
            matches!(self.pipeline.exprs[job.reduction.values[0]].kind, ExprKind::Binary(BinaryOp::Mul, ..));
        let is_chain = job.reduction.filter.is_some() || (is_product && job.reduction.kind == ReductionKind::Sum);
        let count = steps.end - steps.start;
        if count == 1 {
            let index = self.build.int(steps.start);
            return step(self, index);
        }
        let first_part = if is_chain { 1 } else { 1 << (count - 1).ilog2() };
        let mut total = self.unrolled_steps(job, steps.start..steps.start + first_part, step)?;
        let part = if is_chain { 1 } else { count - first_part };
        for start in (steps.start + first_part..steps.end).step_by(part as usize) {
            let next = self.unrolled_steps(job, start..start + part, step)?;
            total = self.combine(job, &total, &next);
        }
        Ok(total)
    }

    /// One step's share, which is the result over nothing if the filter rejects it.
    fn term(&mut self, env: &mut Env, job: &Job) -> Lowered<Values> {
        let reduction = job.reduction;
        let unfiltered = |this: &mut Self, env: &mut Env| -> Lowered<Values> {
            let values = this.eval_all(env, &reduction.values)?;
            if reduction.kind.fold().is_some() {
                return Ok(values);
            }
            let places = reduction.loops.iter().map(|each| env.value(each.var));
            Ok(places.chain(values).chain([this.build.boolean(true)]).collect())
        };
        let Some(filter) = reduction.filter else { return unfiltered(self, env) };
        let passes = self.eval(env, filter)?;
        if self.build.is(passes, false) {
            return Ok(self.nothing(job));
        }
        if self.context.analysis.any_takes_care(self.placed, reduction.values.iter().copied()) {
            let slots = self.accumulators(job, 0)?;
            self.when(passes, |this| {
                env.with(&[], |env| unfiltered(this, env)).and_then(|values| this.hold(&slots, &values))
            })?;
            return Ok(self.held(&slots));
        }
        let (values, nothing) = (unfiltered(self, env)?, self.nothing(job));
        Ok(self.choose(passes, &values, &nothing))
    }

    /// `earlier` wins a tie.
    fn combine(&mut self, job: &Job, earlier: &[ValueId], later: &[ValueId]) -> Values {
        if let Some(op) = job.reduction.kind.fold() {
            let parts = earlier.iter().zip(later).zip(&job.initial);
            return parts.map(|((&a, &b), initial)| self.build.apply_binary(op, a, b, initial.ty)).collect();
        }
        let (value, started) = (earlier.len() - 2, earlier.len() - 1);
        let (low, high) = if job.reduction.kind == ReductionKind::ArgMin { (earlier, later) } else { (later, earlier) };
        let ty = job.initial[value].ty;
        // Any number beats NaN, with which no comparison holds.
        let holds = self.build.apply_binary(BinaryOp::Le, low[value], high[value], ty);
        let is_nan = self.build.apply_binary(BinaryOp::Ne, later[value], later[value], ty);
        let stands = self.build.binary(Binary::Or, holds, is_nan);
        let beats = self.build.unary(Unary::Not, stands);
        let is_first = self.build.unary(Unary::Not, earlier[started]);
        let wins = self.build.binary(Binary::Or, is_first, beats);
        let wins = self.build.and(later[started], wins);
        let mut result = self.choose(wins, later, earlier);
        result[started] = self.build.binary(Binary::Or, earlier[started], later[started]);
        result
    }

    fn choose(&mut self, condition: ValueId, then: &[ValueId], otherwise: &[ValueId]) -> Values {
        then.iter().zip(otherwise).map(|(&then, &otherwise)| self.build.select(condition, then, otherwise)).collect()
    }

    /// Variables that hold the result over nothing.
    fn accumulators(&mut self, job: &Job, level: usize) -> Lowered<Vec<Part>> {
        let name = job.reduction.kind.name();
        let part = |(part, initial): (usize, &Scalar)| {
            self.unpacked_part(
                Owner::Accumulator { reduction: job.id, level, part },
                name,
                Space::Private,
                initial.ty,
                vec![],
                1,
            )
        };
        let parts: Vec<Part> = job.initial.iter().enumerate().map(part).collect();
        let nothing = self.nothing(job);
        self.hold(&parts, &nothing)?;
        Ok(parts)
    }

    fn hold(&mut self, parts: &[Part], values: &[ValueId]) -> Lowered {
        parts.iter().zip(values).try_for_each(|(part, &value)| self.store_part(part, &[], value))
    }

    fn held(&mut self, parts: &[Part]) -> Values {
        parts.iter().map(|part| self.load_part(part, &[], false)).collect()
    }
}
