//! Long float totals, whose error must not grow with the count.
//!
//! Such a total is two floats: its value, and a residual that holds what rounding left out. Compensating every
//! addition would cost eight operations, so where one thread adds to one place the residual takes plain additions,
//! and joins the value now and then.

use super::analysis::Analysis;
use super::build::Builder;
use super::expr::Env;
use super::frame::Frame;
use super::kernel::{Lowered, Lowerer, Values};
use super::storage::{Owner, Part, Storage};
use crate::schedule::nest::{Dependence, Domain};
use crate::schedule::{PlacedSchedule, Placement};
use tintype_ir::{Addend, BinaryOp, ExprId, ExprKind, FuncId, MAX_UNCOMPENSATED_ADDITIONS, Type};
use tintype_plan::{Binary, Space, Unary, ValueId};

/// How many plain additions a residual takes before it joins the value.
pub const BLOCK_STEPS: i64 = 128;
/// A tile of dot products has no registers to spare, so up to this length it adds as a BLAS does.
const MAX_PLAIN_PRODUCTS: i64 = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// All the steps of a thread go to one place. The residual is stored beside it.
    Blocks,
    /// Each step adds to the one before it, in one thread. Both floats stay in registers.
    Running,
    /// Anything else: each step compensates its additions, with the residuals stored beside the values.
    Compensated,
}

/// One part of an update.
pub struct FloatTotal {
    pub part: usize,
    pub method: Method,
    addends: Vec<Addend>,
}

/// The parts of a stage that are totals of many floats, as it is scheduled.
pub fn find(placed: &PlacedSchedule, func: FuncId, stage: usize) -> Vec<FloatTotal> {
    let (schedule, pipeline) = (&placed.schedule, &placed.schedule.pipeline);
    let (exprs, update, nest) = (&pipeline.exprs, &pipeline.funcs[func].stages[stage], &schedule.of(func).nests[stage]);
    let ordered = carried_loops(placed, func, stage);
    let steps = ordered.iter().fold(1i64, |steps, &index| steps.saturating_mul(schedule.range(&update.loops[index]).1));
    let is_varying =
        |expr: ExprId| ordered.iter().any(|&index| exprs[expr].free_vars.contains(&update.loops[index].var));
    let is_product = |addend: &Addend| matches!(exprs[addend.expr].kind, ExprKind::Binary(BinaryOp::Mul, a, b) if is_varying(a) && is_varying(b));
    let is_tile = matches!(placed.placement(func), Placement::Nested { .. });
    let is_innermost =
        nest.loops.iter().take(nest.carried_loops().len()).all(|&it| nest.axes[it].dependence == Dependence::Carried);
    let total = |part: usize| {
        let mut addends = pipeline.addends(func, stage, part)?;
        let is_in_place = |addend: &Addend| {
            let ExprKind::Call { args, .. } = &exprs[addend.expr].kind else { return false };
            addend.is_carried && args.iter().zip(&update.args).all(|(&a, &b)| exprs[a].class == exprs[b].class)
        };
        let carried: Vec<&Addend> = addends.iter().filter(|addend| addend.is_carried).collect();
        let behind: Vec<&Addend> = carried.iter().copied().filter(|addend| !is_in_place(addend)).collect();
        let method = match (&carried[..], &behind[..]) {
            _ if nest.atomic => Method::Compensated,
            ([only], []) if !only.is_subtracted && !update.args.iter().any(|&index| is_varying(index)) => {
                let is_dot_product = addends.iter().all(|addend| addend.is_carried || is_product(addend));
                if is_tile && is_dot_product && steps <= MAX_PLAIN_PRODUCTS {
                    return None;
                }
                Method::Blocks
            }
            (_, [last])
                if !last.is_subtracted
                    && is_innermost
                    && ordered.len() == 1
                    && schedule.reads_last_step(func, stage, ordered[0], last.expr) =>
            {
                let last = last.expr;
                addends.iter_mut().for_each(|addend| addend.is_carried = addend.expr == last);
                Method::Running
            }
            _ => Method::Compensated,
        };
        Some(FloatTotal { part, method, addends })
    };
    let types = &pipeline.funcs[func].types;
    (0..types.len())
        .filter(|&part| types[part] == Type::F32 && steps > MAX_UNCOMPENSATED_ADDITIONS)
        .filter_map(total)
        .collect()
}

/// The `for` loops whose steps depend on each other, innermost first.
fn carried_loops(placed: &PlacedSchedule, func: FuncId, stage: usize) -> Vec<usize> {
    let nest = &placed.schedule.of(func).nests[stage];
    let is_ordered = |&index: &usize| {
        nest.axis_of(Domain::For(index)).is_some_and(|it| nest.axes[it].dependence == Dependence::Carried)
    };
    (0..placed.schedule.func(func).stages[stage].loops.len()).filter(is_ordered).collect()
}

impl Analysis {
    /// The parts of a Func whose residuals are stored, in order.
    pub fn residual_parts(&self, placed: &PlacedSchedule, func: FuncId) -> Vec<usize> {
        let definition = placed.schedule.func(func);
        let has_residual = |&part: &usize| {
            let mut totals = (0..definition.stages.len()).flat_map(|stage| &self.stage(func, stage).totals);
            totals.any(|total| total.part == part && total.method != Method::Running)
        };
        (0..definition.types.len()).filter(has_residual).collect()
    }
}

impl Builder {
    /// `value + addend`, and what that lost to rounding. It is exact unless `addend` is the larger, and then as good.
    pub fn two_sum(&mut self, value: ValueId, addend: ValueId) -> [ValueId; 2] {
        let sum = self.binary(Binary::Add, value, addend);
        let gained = self.gained(value, sum);
        let (lost, is_finite, zero) = (self.binary(Binary::Sub, addend, gained), self.is_finite(sum), self.float(0.0));
        [sum, self.select(is_finite, lost, zero)]
    }

    /// `after - before`, which a compiler must not simplify to what was added.
    fn gained(&mut self, before: ValueId, after: ValueId) -> ValueId {
        let after = self.opaque(after);
        let gained = self.binary(Binary::Sub, after, before);
        self.opaque(gained)
    }

    fn add_signed(&mut self, total: ValueId, addend: ValueId, is_subtracted: bool) -> ValueId {
        self.binary(if is_subtracted { Binary::Sub } else { Binary::Add }, total, addend)
    }

    /// Whether step number `step` is the last of a block.
    pub fn ends_block(&mut self, step: ValueId) -> ValueId {
        let within = self.remainder_by(step, BLOCK_STEPS);
        self.with(Binary::Eq, within, BLOCK_STEPS - 1)
    }

    /// Whether `small` is less than `share` of `large`, in magnitude.
    fn is_dwarfed(&mut self, small: ValueId, large: ValueId, share: f32) -> ValueId {
        let [small, large] = [small, large].map(|value| self.unary(Unary::Abs, value));
        let threshold = self.times(large, share);
        self.binary(Binary::Lt, small, threshold)
    }
}

impl Lowerer<'_> {
    /// The values of a stage's parts, followed by those of the Func's stored residuals.
    pub fn values_and_residuals(&mut self, frame: &Frame, env: &mut Env) -> Lowered<Values> {
        let (storage, stage) = (&frame.storage, &self.pipeline.funcs[frame.func].stages[frame.stage]);
        let totals = &self.context.analysis.stage(frame.func, frame.stage).totals;
        let mut values = Values::new();
        let mut residuals = vec![self.build.float(0.0); storage.residual_of.len()];
        for (part, &value) in stage.values.iter().enumerate() {
            let Some(total) = totals.iter().find(|total| total.part == part) else {
                values.push(self.eval(env, value)?);
                continue;
            };
            if total.method == Method::Running {
                values.push(self.running_total(frame, env, total)?);
                continue;
            }
            let [value, residual] = self.stored_total(frame, env, total)?;
            values.push(value);
            residuals[storage.residual_of.iter().position(|&it| it == part).expect("it has a residual")] = residual;
        }
        values.extend(residuals);
        Ok(values)
    }

    fn terms(&mut self, env: &mut Env, total: &FloatTotal, mut sum: ValueId) -> Lowered<ValueId> {
        for addend in total.addends.iter().filter(|addend| !addend.is_carried) {
            let term = self.eval(env, addend.expr)?;
            sum = self.build.add_signed(sum, term, addend.is_subtracted);
        }
        Ok(sum)
    }

    fn stored_total(&mut self, frame: &Frame, env: &mut Env, total: &FloatTotal) -> Lowered<[ValueId; 2]> {
        let (mut values, mut residual) = (Vec::new(), self.build.float(0.0));
        for addend in total.addends.iter().filter(|addend| addend.is_carried) {
            let ExprKind::Call { args, .. } = &self.pipeline.exprs[addend.expr].kind else {
                unreachable!("it is read")
            };
            let place = self.eval_all(env, args)?;
            let (parts, indices) =
                (frame.storage.with_residual(total.part), self.indices(&frame.storage, &place, true));
            let [value, own] = parts.map(|part| self.load_part(part, &indices, frame.storage.row.is_some()));
            values.push(if addend.is_subtracted { self.build.unary(Unary::Neg, value) } else { value });
            residual = self.build.add_signed(residual, own, addend.is_subtracted);
        }
        let (mut value, mut residual) = (values[0], self.terms(env, total, residual)?);
        if total.method == Method::Blocks {
            return Ok([value, residual]);
        }
        for &other in &values[1..] {
            // Either may be the larger, so the loss is found from both sides.
            let (sum, zero) = (self.build.binary(Binary::Add, value, other), self.build.float(0.0));
            let (of_other, is_finite) = (self.build.gained(value, sum), self.build.is_finite(sum));
            let of_value = self.build.gained(of_other, sum);
            for (addend, kept) in [(value, of_value), (other, of_other)] {
                let lost = self.build.binary(Binary::Sub, addend, kept);
                let lost = self.build.select(is_finite, lost, zero);
                residual = self.build.binary(Binary::Add, residual, lost);
            }
            value = sum;
        }
        Ok(self.build.two_sum(value, residual))
    }

    fn running_total(&mut self, frame: &Frame, env: &mut Env, total: &FloatTotal) -> Lowered<ValueId> {
        let owner = Owner::RunningTotal { func: frame.func, stage: frame.stage, part: total.part };
        let name = format!("{}.total", self.pipeline.funcs[frame.func].debug_name());
        let value = self.unpacked_part(owner, &name, Space::Private, Type::F32, vec![], 2);
        let parts = [&value, &Part { start: 1, ..value.clone() }];
        let (step, _) = self.step_number(frame, env);
        let is_first = self.build.with(Binary::Eq, step, 0);
        self.when(is_first, |this| {
            let start = total.addends.iter().find(|addend| addend.is_carried).expect("it reads the last step");
            let (start, zero) = (env.with(&[], |env| this.eval(env, start.expr))?, this.build.float(0.0));
            this.store_part(parts[0], &[], start).and_then(|()| this.store_part(parts[1], &[], zero))
        })?;
        let [value, residual] = parts.map(|part| self.load_part(part, &[], false));
        let residual = self.terms(env, total, residual)?;
        self.store_part(parts[1], &[], residual)?;
        let ends_block = self.build.ends_block(step);
        self.when(ends_block, |this| this.join_residual(parts, &[]))?;
        Ok(self.build.binary(Binary::Add, value, residual))
    }

    /// How many steps a thread has taken before this one, modulo 2^32, and whether this is its last.
    fn step_number(&mut self, frame: &Frame, env: &Env) -> (ValueId, ValueId) {
        let loops = &self.pipeline.funcs[frame.func].stages[frame.stage].loops;
        let (mut number, mut stride, mut is_last) = (super::build::Affine::default(), 1i64, Vec::new());
        for each in carried_loops(self.placed, frame.func, frame.stage).into_iter().map(|index| &loops[index]) {
            let (axis, value) = (self.placed.schedule.sequence(each), env.value(each.var));
            let position = self.build.form(value).offset(-i64::from(axis.first)).scaled(axis.step.into());
            (number, stride) = (number.plus(&position, stride), stride.wrapping_mul(axis.count as i64));
            is_last.push(self.build.with(Binary::Eq, value, axis.at(axis.count - 1).into()));
        }
        (self.build.materialise(number), self.build.all(is_last))
    }

    /// After a step of a stage with totals in blocks, and whether or not its condition held.
    pub fn end_blocks(&mut self, frame: &Frame, env: &mut Env, is_needed: ValueId) -> Lowered {
        let totals = self.context.analysis.stage(frame.func, frame.stage).totals.iter();
        let mut totals = totals.filter(|total| total.method == Method::Blocks).peekable();
        if totals.peek().is_none() {
            return Ok(());
        }
        let (step, is_last) = self.step_number(frame, env);
        let ends_block = self.build.ends_block(step);
        let joins = self.build.binary(Binary::Or, ends_block, is_last);
        let joins = self.build.and(joins, is_needed);
        self.when(joins, |this| {
            let place = &this.pipeline.funcs[frame.func].stages[frame.stage].args;
            let place = env.with(&[], |env| this.eval_all(env, place))?;
            let indices = this.indices(&frame.storage, &place, true);
            totals.try_for_each(|total| this.join_residual(frame.storage.with_residual(total.part), &indices))
        })
    }

    pub fn join_residual(&mut self, parts: [&Part; 2], indices: &[ValueId]) -> Lowered {
        let [value, residual] = parts.map(|part| self.load_part(part, indices, false));
        let joined = self.build.two_sum(value, residual);
        parts.into_iter().zip(joined).try_for_each(|(part, value)| self.store_part(part, indices, value))
    }

    /// Adds to a total that other threads add to. Most additions take one compare-and-swap.
    pub fn add_atomically(
        &mut self,
        storage: &Storage,
        indices: &[ValueId],
        amount: ValueId,
        is_last_stage: bool,
    ) -> Lowered {
        let [value, residual] = storage.with_residual(0);
        let (zero, share) = (self.build.float(0.0), 1.0 / BLOCK_STEPS as f32);
        let add = |amount| move |build: &mut Builder, old| build.binary(Binary::Add, old, amount);
        if storage.space == Space::Workgroup && is_last_stage {
            // Readers of workgroup memory add the residual, so it can take a block of terms before it is passed on.
            let with_amount = |build: &mut Builder, old| {
                let block = build.binary(Binary::Add, old, amount);
                let has_room = build.is_dwarfed(block, amount, BLOCK_STEPS as f32);
                let is_nothing = build.with(Binary::Eq, amount, 0);
                (block, build.binary(Binary::Or, has_room, is_nothing))
            };
            let old = self.update_atomically(residual, indices, |build, old| {
                let (block, stays) = with_amount(build, old);
                build.select(stays, block, zero)
            })?;
            let (block, stays) = with_amount(&mut self.build, old);
            let is_full = self.build.unary(Unary::Not, stays);
            return self.when(is_full, |this| {
                let old = this.update_atomically(value, indices, add(block))?;
                let [_, lost] = this.build.two_sum(old, block);
                this.update_atomically(residual, indices, add(lost)).map(drop)
            });
        }
        // Until the total dwarfs its terms, what they lose is as little as in a block.
        let old = self.update_atomically(value, indices, add(amount))?;
        let [sum, lost] = self.build.two_sum(old, amount);
        let (is_dwarfed, is_inexact) = (self.build.is_dwarfed(amount, sum, share), self.build.differs(lost, zero));
        let matters = self.build.and(is_dwarfed, is_inexact);
        self.when(matters, |this| {
            // What the value can take exactly moves to it, and so it never lags.
            let split = |build: &mut Builder, old| {
                let all = build.binary(Binary::Add, old, lost);
                let [_, kept] = build.two_sum(sum, all);
                [kept, build.binary(Binary::Sub, all, kept)]
            };
            let old = this.update_atomically(residual, indices, |build, old| split(build, old)[0])?;
            let [_, moved] = split(&mut this.build, old);
            let moves = this.build.differs(moved, zero);
            this.when(moves, |this| this.update_atomically(value, indices, add(moved)).map(drop))
        })
    }
}
