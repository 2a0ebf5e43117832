//! A stage with `gpu_reduce`, within one thread: it takes its share of the steps into partial results of its own.
//!
//! Where that is safe, a step that doesn't exist is evaluated all the same, and its result is
//! dropped. So there are no branches, all loads are issued early, and later stages find the values in registers.
//! [`workgroup_reduction`](super::workgroup_reduction) then combines the threads' results.

use std::cell::RefCell;
use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::evaluate::neutral;
use tintype_ir::{BinaryOp, ExprId, ExprKind, Exprs, LoopKind, MAX_UNCOMPENSATED_ADDITIONS, Scalar, Stage, Type};
use tintype_plan::{Binary, Space, ValueId};

use super::Lowerer;
use crate::lower::assumptions::{Lowered, MAX_UNROLLED_ITERATIONS};
use crate::lower::builder::{Affine, Emit, Values};
use crate::lower::legalize::SUM_BLOCK_TERMS;
use crate::lower::state::{Cursor, Env, ExecutionLevel, Guard, GuardKind, StackFrame};
use crate::lower::storage::{Component, MemoryKey};
use crate::schedule::Merge;
use crate::schedule::nest::{AxisId, Transform};

/// The most results that one thread has a part in. The code that combines them is unrolled.
const MAX_RESULTS: i64 = 128;

/// A thread's partial results, in private memory.
pub(super) struct Partials {
    pub merge: Merge,
    /// By component.
    pub identity: Vec<Scalar>,
    /// The loops inside the thread, innermost first: those over a result's steps, and those over the results.
    pub step_loops: Vec<AxisId>,
    result_loops: Vec<AxisId>,
    results: i64,
    /// By component, with an element for each result.
    running: Vec<Component>,
    /// For a long float sum: the value of a compensated sum, whose residual is the running one.
    totals: Vec<Option<Component>>,
    /// By result and component of a 64-bit sum: the terms in this block of code so far, which may fit one word.
    subtotals: RefCell<BTreeMap<(ValueId, usize), ValueId>>,
    /// The classes of the update's reads of its own Func, with their components.
    self_reads: Vec<(ExprId, usize)>,
    is_speculatable: bool,
    /// See [`tail_clamps`].
    tail_clamps: Vec<(ExprId, ExprId)>,
}

impl Partials {
    fn has_subtotal(&self, component: usize) -> bool {
        let is_sum = matches!(&self.merge, Merge::Fold(ops) if ops[component] == BinaryOp::Add);
        is_sum && self.is_speculatable && self.identity[component].ty.is_int64()
    }

    /// Binds the loops over the results to the one of this number.
    pub fn select_result(&self, lowerer: &mut Lowerer, cursor: &mut Cursor, mut number: i64) {
        for &axis in &self.result_loops {
            cursor.bind(axis, lowerer.build.int(number % cursor.trip_count(axis)));
            number /= cursor.trip_count(axis);
        }
    }
}

impl Lowerer<'_> {
    /// Lowers the innermost `remaining` loops of a stage, whose thread loop `reduced` is among them.
    pub(super) fn reduce_across_threads(&mut self, cursor: &mut Cursor, remaining: usize, reduced: AxisId) -> Lowered {
        self.workgroup.require_cover(self.cx, self.assumptions, cursor)?;
        let in_thread_loops = self.workgroup.bind_thread_loops(&mut self.build, cursor, true);
        cursor.set_thread_guard(Some(in_thread_loops));
        self.workgroup.set_level(ExecutionLevel::Thread);
        let partials = self.start_partials(cursor, remaining)?;
        self.partial_loops(cursor, &partials, remaining, Affine::default())?;
        self.add_subtotals(&partials)?;
        let results = (0..partials.results).map(|number| self.partial_result(&partials, number)).collect();
        self.combine_threads(cursor, &partials, reduced, results)?;
        self.workgroup.set_level(ExecutionLevel::Workgroup);
        cursor.set_thread_guard(None);
        cursor.nest.loops[..remaining].iter().for_each(|&axis| cursor.unbind(axis));
        Ok(())
    }

    fn start_partials(&mut self, cursor: &Cursor, remaining: usize) -> Lowered<Partials> {
        let (func, stage, nest, exprs) = (cursor.func, cursor.stage, cursor.nest, &self.cx.pipeline.exprs);
        let in_thread = nest.loops[..remaining].iter().copied().filter(|&axis| !nest.axes[axis].kind.is_gpu());
        let (step_loops, result_loops): (Vec<AxisId>, Vec<AxisId>) =
            in_thread.partition(|&axis| nest.carries_dependence(axis));
        let results = result_loops.iter().fold(1i64, |count, &axis| count.saturating_mul(cursor.trip_count(axis)));
        if results > MAX_RESULTS {
            let name = self.cx.schedule.stage_name(func, stage);
            let message =
                format!("each thread of `{name}` has {results} results, and `gpu_reduce` takes {MAX_RESULTS}");
            let hint = "`reorder` its free variables outside its `for` loops, or give them threads";
            return Err(Diagnostic::limit(nest.written_at, message).hint(hint).into());
        }
        let merge = self.cx.schedule.merge_of(func, stage).expect("`gpu_reduce` checked the update");
        let is_long = steps_inside(cursor, remaining) > MAX_UNCOMPENSATED_ADDITIONS;
        let (mut identity, mut running, mut totals) = (Vec::new(), Vec::new(), Vec::new());
        for (component, &ty) in self.cx.pipeline.funcs[func].types.iter().enumerate() {
            let op = if let Merge::Fold(ops) = &merge { Some(ops[component]) } else { None };
            let initial = op.map_or(Scalar::from_i64(ty, 0), |op| neutral(op, ty));
            let mut declare = |level| {
                let (key, name) =
                    (MemoryKey::Partial { func, stage, component, level }, self.cx.analysis.debug_name(func));
                let array = self.access().declare_array(key, name, Space::Private, ty, results);
                for number in 0..results {
                    let (index, initial) = (self.build.int(number), self.build.scalar(initial));
                    self.access().store_element(&array, &[index], initial)?;
                }
                Lowered::Ok(array)
            };
            running.push(declare(0)?);
            totals.push((is_long && ty == Type::F32 && op == Some(BinaryOp::Add)).then(|| declare(1)).transpose()?);
            identity.push(initial);
        }
        let self_read = |expr: ExprId| match exprs[expr].kind {
            ExprKind::Call { func: callee, component, .. } if callee == func => Some((exprs[expr].class, component)),
            _ => None,
        };
        let self_reads = exprs.reachable(cursor.definition.roots()).into_iter().filter_map(self_read).collect();
        let is_speculatable = self.cx.analysis.are_speculatable(cursor.definition.roots());
        Ok(Partials {
            merge,
            identity,
            step_loops,
            result_loops,
            results,
            running,
            totals,
            subtotals: RefCell::default(),
            self_reads,
            is_speculatable,
            tail_clamps: tail_clamps(exprs, cursor.definition),
        })
    }

    /// Walks the innermost `remaining` loops. `result` numbers the first result inside them.
    fn partial_loops(&mut self, cursor: &mut Cursor, partials: &Partials, remaining: usize, result: Affine) -> Lowered {
        let Some(&axis) = cursor.nest.loops[..remaining].last() else {
            let result = self.build.materialise(result);
            return self.partial_step(cursor, partials, result);
        };
        let (kind, count) = (cursor.nest.axes[axis].kind, cursor.trip_count(axis));
        if kind.is_gpu() {
            return self.partial_body(cursor, partials, remaining, result);
        }
        if kind != LoopKind::Serial && count > MAX_UNROLLED_ITERATIONS {
            return Err(super::loops::too_long_to_unroll(&cursor.nest.axes[axis], count).into());
        }
        let inner_results = partials.result_loops.iter().position(|&other| other == axis);
        let stride = inner_results
            .map_or(0, |inner| partials.result_loops[..inner].iter().map(|&it| cursor.trip_count(it)).product());
        let iteration = |this: &mut Self, cursor: &mut Cursor, index: ValueId| {
            cursor.bind(axis, index);
            let result = result.plus(&this.build.affine(index), stride);
            this.partial_body(cursor, partials, remaining, result)?;
            this.fold_partial_sums(cursor, partials, remaining, index)
        };
        // Peeling off the last iteration frees the others of guards and clamps.
        let rolled = if kind == LoopKind::Serial { count - i64::from(ends_in_tail(cursor, axis)) } else { 0 };
        if rolled > 1 {
            self.add_subtotals(partials)?;
            let index = self.build.open_loop(rolled as u32);
            cursor.name_index(&mut self.build, axis, index);
            iteration(self, cursor, index)?;
            self.add_subtotals(partials)?;
            self.build.close_loop();
        }
        for index in if rolled > 1 { rolled } else { 0 }..count {
            let index = self.build.int(index);
            iteration(self, cursor, index)?;
        }
        cursor.unbind(axis);
        Ok(())
    }

    /// One iteration of the outermost of the `remaining` loops, whose index is bound.
    fn partial_body(&mut self, cursor: &mut Cursor, partials: &Partials, remaining: usize, result: Affine) -> Lowered {
        self.spend()?;
        self.budget.enter(StackFrame::Loop);
        self.realize_producers(cursor, Some(cursor.nest.loops[remaining - 1]))?;
        self.partial_loops(cursor, partials, remaining - 1, result)?;
        self.budget.leave(StackFrame::Loop);
        Ok(())
    }

    fn partial_step(&mut self, cursor: &Cursor, partials: &Partials, result: ValueId) -> Lowered {
        self.build.set_span(cursor.definition.span);
        let (guards, mut env) = self.bound_point(cursor);
        let so_far = |(component, array): (usize, &Component)| match partials.has_subtotal(component) {
            true => partials
                .subtotals
                .borrow()
                .get(&(result, component))
                .copied()
                .unwrap_or_else(|| self.build.zero(array.ty)),
            false => self.access().load_element(array, &[result], false),
        };
        let old: Values = partials.running.iter().enumerate().map(so_far).collect();
        partials.self_reads.iter().for_each(|&(class, component)| env.set_value(class, old[component]));
        let update = |this: &mut Self, env: &mut Env, counts: ValueId| {
            let new = this.eval_all(env, &cursor.definition.values)?;
            this.record_values(cursor.func, &new);
            this.build.mark_evaluation(cursor.func, cursor.stage);
            for (component, array) in partials.running.iter().enumerate() {
                let kept = this.build.select(counts, new[component], old[component]);
                match partials.has_subtotal(component) {
                    true => _ = partials.subtotals.borrow_mut().insert((result, component), kept),
                    false => this.access().store_element(array, &[result], kept)?,
                }
            }
            Ok(())
        };
        if partials.is_speculatable {
            for &(clamp, index) in &partials.tail_clamps {
                let index = self.eval(&mut env, index)?;
                env.set_value(clamp, index);
            }
            // A result that isn't needed may hold anything.
            let exists = Guard::all(&mut self.build, &guards, |kind| kind == GuardKind::Excess);
            let holds = self.condition(cursor, &mut env)?;
            let counts = self.build.and(exists, holds);
            return if self.build.is_always(counts, false) { Ok(()) } else { update(self, &mut env, counts) };
        }
        let (is_needed, always) = (self.is_needed(cursor, &env, &guards), self.build.boolean(true));
        self.if_then(is_needed, |this| {
            let holds = this.condition(cursor, &mut env)?;
            this.if_then(holds, |this| env.scoped(&[], |env| update(this, env, always)))
        })
    }

    fn add_subtotals(&mut self, partials: &Partials) -> Lowered {
        partials.subtotals.take().into_iter().try_for_each(|((result, component), subtotal)| {
            let array = &partials.running[component];
            let old = self.access().load_element(array, &[result], false);
            let new = self.build.apply_binary(BinaryOp::Add, old, subtotal, array.ty);
            self.access().store_element(array, &[result], new)
        })
    }

    /// After iteration `index` of the outermost of the `remaining` loops: moves a full block of terms to the totals.
    fn fold_partial_sums(&mut self, cursor: &Cursor, partials: &Partials, remaining: usize, index: ValueId) -> Lowered {
        let is_carried = cursor.nest.carries_dependence(cursor.nest.loops[remaining - 1]);
        if !is_carried
            || steps_inside(cursor, remaining) <= SUM_BLOCK_TERMS
            || partials.totals.iter().all(Option::is_none)
        {
            return Ok(());
        }
        let period = (SUM_BLOCK_TERMS / steps_inside(cursor, remaining - 1)).max(1);
        let in_block = self.build.remainder_by(index, period);
        let ends_block = self.build.binary_imm(Binary::Eq, in_block, period - 1);
        self.if_then(ends_block, |this| {
            for (total, running) in partials.totals.iter().zip(&partials.running) {
                let Some(total) = total else { continue };
                for number in 0..partials.results {
                    let index = this.build.int(number);
                    this.access().fold_residual([total, running], &[index])?;
                }
            }
            Ok(())
        })
    }

    fn partial_result(&mut self, partials: &Partials, number: i64) -> Values {
        let index = self.build.int(number);
        let component = |(running, total): (&Component, &Option<Component>)| {
            let running = self.access().load_element(running, &[index], false);
            let Some(total) = total else { return running };
            let total = self.access().load_element(total, &[index], false);
            self.build.binary(Binary::Add, total, running)
        };
        partials.running.iter().zip(&partials.totals).map(component).collect()
    }
}

/// Each `min(i, n - 1)` in an update whose condition has `i < n`, by class and with its `i`, operands first. `rfactor`
/// leaves these. They change only steps that are dropped, and would keep neighbours from sharing a load.
fn tail_clamps(exprs: &Exprs, update: &Stage) -> Vec<(ExprId, ExprId)> {
    let number = |expr: ExprId| match exprs[expr].kind {
        ExprKind::Const(value) if value.ty == Type::I32 => Some(value.to_i64()),
        _ => None,
    };
    let (mut conjuncts, mut limits) = (FxHashSet::from_iter(update.condition), Vec::new());
    for expr in exprs.reachable(update.condition).into_iter().rev() {
        match exprs[expr].kind {
            _ if !conjuncts.contains(&expr) => {}
            ExprKind::Binary(BinaryOp::And, a, b) => conjuncts.extend([a, b]),
            ExprKind::Binary(BinaryOp::Lt, index, end) => {
                limits.extend(number(end).map(|end| (exprs[index].class, end - 1)))
            }
            _ => {}
        }
    }
    let clamp = |expr: ExprId| match exprs[expr].kind {
        ExprKind::Binary(BinaryOp::Min, index, last) if limits.contains(&(exprs[index].class, number(last)?)) => {
            Some((exprs[expr].class, index))
        }
        _ => None,
    };
    exprs.reachable(update.roots()).into_iter().filter_map(clamp).collect()
}

/// The steps that a thread takes for one result in the innermost `remaining` loops.
fn steps_inside(cursor: &Cursor, remaining: usize) -> i64 {
    let is_step = |&&axis: &&AxisId| cursor.nest.carries_dependence(axis) && !cursor.nest.axes[axis].kind.is_gpu();
    let loops = cursor.nest.loops[..remaining].iter().filter(is_step);
    loops.fold(1, |steps, &axis| cursor.trip_count(axis).saturating_mul(steps))
}

/// Whether `axis` is the outermost loop over the steps, and a split of those leaves a tail.
fn ends_in_tail(cursor: &Cursor, axis: AxisId) -> bool {
    let has_tail = |transform: &Transform| match *transform {
        Transform::Split { whole, factor, .. } => {
            cursor.nest.carries_dependence(whole) && cursor.extent(whole) % factor != 0
        }
        Transform::Fuse { .. } => false,
    };
    cursor.nest.carried_loops().last() == Some(&axis) && cursor.nest.transforms.iter().any(has_tail)
}
