//! Walks a stage's loops from the outside in.
//!
//! It assumes that the dispatch loops and block loops are already bound. A vectorized loop is simply unrolled, and its
//! neighbouring loads and stores are then merged into vectors. No store is still pending when a block closes.

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{FuncId, LoopKind};
use tintype_plan::{Stmt, ValueId};

use super::Lowerer;
use crate::lower::assumptions::{Lowered, MAX_UNROLLED_ITERATIONS};
use crate::lower::builder::Emit;
use crate::lower::state::{Cursor, ExecutionLevel, Guard, GuardKind, StackFrame};
use crate::schedule::nest::{Axis, AxisId, Dependence};
use crate::schedule::{PlacedSchedule, SiteKey};

/// A thread's code is versioned if it has about this many values: enough to gain from it, and few enough to double.
const VERSIONED_VALUES: std::ops::Range<usize> = 60..60_000;

impl Lowerer<'_> {
    pub(super) fn lower_stage(&mut self, cursor: &mut Cursor) -> Lowered {
        if let Some(axis) = cursor.nest.of_kind(LoopKind::GpuThreads).next().filter(|_| self.workgroup.is_per_thread())
        {
            let name = self.cx.schedule.name(cursor.func);
            let message =
                format!("`{name}` is computed inside a thread loop, so it can't have thread loops of its own");
            let hint = format!("compute `{name}` at a loop outside the thread loops, or drop its `gpu_threads`");
            return Err(Diagnostic::schedule(cursor.nest.axes[axis].marked_at, message).hint(hint).into());
        }
        if cursor.nest.runs_atomically() { self.lower_atomic_stage(cursor) } else { self.lower_nest(cursor) }
    }

    pub(super) fn lower_nest(&mut self, cursor: &mut Cursor) -> Lowered {
        self.lower_loops(cursor, cursor.nest.loops.len() - cursor.nest.dispatched)?;
        self.flush_stores(cursor)
    }

    pub(super) fn flush_stores(&mut self, cursor: &mut Cursor) -> Lowered {
        cursor.atomics.iter_mut().try_for_each(|atomics| atomics.flush(&mut self.access()))?;
        cursor.stores.flush(&mut self.access())
    }

    /// Lowers the innermost `remaining` loops.
    fn lower_loops(&mut self, cursor: &mut Cursor, remaining: usize) -> Lowered {
        let is_in_reduction = |&axis: &AxisId| {
            cursor.nest.carries_dependence(axis) || cursor.nest.axes[axis].kind == LoopKind::GpuThreads
        };
        if let Some(reduced) = cursor.nest.reduced_loop()
            && cursor.nest.loops[..remaining].last().is_some_and(is_in_reduction)
        {
            return self.reduce_across_threads(cursor, remaining, reduced);
        }
        if !self.workgroup.is_per_thread() && self.starts_thread_level(cursor, remaining) {
            return self.thread_loops(cursor, remaining);
        }
        let Some(&axis) = cursor.nest.loops[..remaining].last() else { return self.lower_point(cursor) };
        match cursor.nest.axes[axis].kind {
            LoopKind::GpuBlocks | LoopKind::GpuThreads => return self.loop_body(cursor, axis, remaining),
            LoopKind::Serial if cursor.trip_count(axis) > 1 => self.serial_loop(cursor, axis, remaining)?,
            LoopKind::Serial => self.unrolled_loop(cursor, axis, remaining, 1)?,
            LoopKind::Unrolled | LoopKind::Vectorized => {
                self.unrolled_loop(cursor, axis, remaining, cursor.extent(axis))?
            }
        }
        cursor.unbind(axis);
        Ok(())
    }

    /// True at the first thread loop. A stage with none runs in a single thread, from its last loop with producers on.
    fn starts_thread_level(&self, cursor: &Cursor, remaining: usize) -> bool {
        let loops = &cursor.nest.loops[..remaining];
        let is_thread = |&axis: &AxisId| cursor.nest.axes[axis].kind == LoopKind::GpuThreads;
        let has_producers = |&axis: &AxisId| self.cx.placed.sites.contains_key(&cursor.site(Some(axis)));
        loops.last().is_some_and(is_thread) || !loops.iter().any(|axis| is_thread(axis) || has_producers(axis))
    }

    /// One iteration of a loop whose index is bound.
    fn loop_body(&mut self, cursor: &mut Cursor, axis: AxisId, remaining: usize) -> Lowered {
        self.spend()?;
        self.budget.enter(StackFrame::Loop);
        let has_producers = self.realize_producers(cursor, Some(axis))?;
        self.lower_loops(cursor, remaining - 1)?;
        self.budget.leave(StackFrame::Loop);
        // A write-after-read hazard: the next iteration overwrites the producers.
        let overwrites = has_producers && cursor.nest.axes[axis].kind != LoopKind::GpuBlocks;
        if overwrites || cursor.nest.synchronized_wave() == Some(axis) {
            self.workgroup.synchronize(&mut self.build);
        }
        Ok(())
    }

    /// One iteration under the guards that `selects` accepts, with all its stores made.
    fn guarded_body(
        &mut self,
        cursor: &mut Cursor,
        axis: AxisId,
        remaining: usize,
        selects: impl Fn(GuardKind) -> bool,
    ) -> Lowered {
        let is_active = self.entry_guard(cursor, remaining, selects);
        self.if_then(is_active, |this| this.loop_body(cursor, axis, remaining).and_then(|()| this.flush_stores(cursor)))
    }

    fn serial_loop(&mut self, cursor: &mut Cursor, axis: AxisId, remaining: usize) -> Lowered {
        let is_per_thread = self.workgroup.is_per_thread();
        // Peeling off the last iteration frees the others of guards between their unrolled copies.
        let is_peeled = is_per_thread && cursor.has_unrolled_tail(axis);
        let count = cursor.trip_count(axis) as u32 - u32::from(is_peeled);
        let index = self.build.open_loop(count);
        cursor.name_index(&mut self.build, axis, index);
        let counts_down = self.cx.placed.scans(cursor.func, cursor.stage).is_some_and(|scans| scans.counts_down(axis));
        cursor
            .bind(axis, if counts_down { self.build.scale_and_offset(index, -1, i64::from(count) - 1) } else { index });
        match self.lacks_row(cursor, remaining) {
            Some(is_new) => {
                let window = cursor.window.take();
                self.if_then(is_new, |this| this.guarded_body(cursor, axis, remaining, |_| is_per_thread))?;
                cursor.window = window;
            }
            None => self.guarded_body(cursor, axis, remaining, |_| is_per_thread)?,
        }
        self.build.close_loop();
        let last = self.build.int(count.into());
        if is_peeled {
            cursor.bind(axis, last);
            self.guarded_body(cursor, axis, remaining, |_| true)?;
        }
        Ok(())
    }

    /// On a CPU, once a sliding Func's loops fix each coordinate along which its window moves: the condition that the
    /// window lacks those. The points inside then need no test, and share their work.
    fn lacks_row(&mut self, cursor: &Cursor, remaining: usize) -> Option<ValueId> {
        let has_producers = self.cx.placed.sites.contains_key(&cursor.site(Some(cursor.nest.loops[remaining - 1])));
        let is_plain =
            !has_producers && !self.workgroup.is_per_thread() && self.cx.pipeline.funcs[cursor.func].stages.len() == 1;
        let window = cursor.window.as_ref().filter(|_| self.cx.target.is_cpu() && is_plain)?;
        let axes = cursor.axis_intervals(&mut self.build, false);
        let variables = cursor.variables(&mut self.build, &axes, false);
        window.moves_along().all(|dimension| variables[dimension].1.as_point().is_some()).then_some(())?;
        Some(window.lacks(&mut self.build, |dimension| variables[dimension].1.lo))
    }

    /// Independent iterations stay in one block, so that they share subexpressions. Only their stores are guarded.
    fn unrolled_loop(&mut self, cursor: &mut Cursor, axis: AxisId, remaining: usize, count: i64) -> Lowered {
        let details = &cursor.nest.axes[axis];
        if count > MAX_UNROLLED_ITERATIONS {
            return Err(too_long_to_unroll(details, count).into());
        }
        if let Some(span) = details.marked_at.filter(|_| count > 1) {
            let unrolled = [LoopKind::Unrolled, LoopKind::Vectorized].map(|kind| cursor.nest.of_kind(kind));
            let extents = unrolled.into_iter().flatten().map(|axis| cursor.extent(axis) as usize);
            tintype_ir::limits::MAX_UNROLLED_STEPS.check(extents.fold(1, usize::saturating_mul), span)?;
        }
        for index in 0..count {
            self.spend()?;
            cursor.bind(axis, self.build.int(index));
            if details.dependence == Dependence::Carried && self.workgroup.is_per_thread() && cursor.atomics.is_none() {
                self.flush_stores(cursor)?;
                self.guarded_body(cursor, axis, remaining, |kind| kind == GuardKind::Excess)?;
            } else {
                self.loop_body(cursor, axis, remaining)?;
            }
        }
        Ok(())
    }

    /// The condition for entering the `remaining` loops. It stays uniform if there is a shared Func in them.
    fn entry_guard(&mut self, cursor: &Cursor, remaining: usize, selects: impl Fn(GuardKind) -> bool) -> ValueId {
        let must_be_uniform = has_shared_producer(self.cx.placed, cursor.func, cursor.stage, remaining);
        let mut guards = cursor.current_guards(&mut self.build);
        guards.extend(self.mask_guards(cursor));
        guards.retain(|guard| !(must_be_uniform && self.build.is_varying(guard.passes)));
        Guard::all(&mut self.build, &guards, selects)
    }

    /// Binds all the thread loops at once, and lowers what is inside them for each thread.
    fn thread_loops(&mut self, cursor: &mut Cursor, remaining: usize) -> Lowered {
        self.workgroup.require_cover(self.cx, self.assumptions, cursor)?;
        // A shared Func takes barriers, which every thread must reach.
        let all_enter = has_shared_producer(self.cx.placed, cursor.func, cursor.stage, remaining);
        let in_thread_loops = self.workgroup.bind_thread_loops(&mut self.build, cursor, all_enter);
        cursor.set_thread_guard(all_enter.then_some(in_thread_loops));
        let enters = if all_enter { self.build.boolean(true) } else { in_thread_loops };
        self.workgroup.set_level(ExecutionLevel::Thread);
        let scans = self.cx.placed.scans(cursor.func, cursor.stage);
        scans.map(|scans| self.realize_scans(cursor, scans)).transpose()?;
        let enters =
            if scans.is_some() && self.cx.is_early_pass(cursor.func) { self.build.boolean(false) } else { enters };
        self.if_then(enters, |this| {
            let is_active = this.entry_guard(cursor, remaining, |_| true);
            this.if_then(is_active, |this| this.versioned_loops(cursor, remaining, all_enter))
        })?;
        self.workgroup.set_level(ExecutionLevel::Workgroup);
        cursor.set_thread_guard(None);
        cursor.nest.of_kind(LoopKind::GpuThreads).for_each(|axis| cursor.unbind(axis));
        Ok(())
    }

    fn versioned_loops(&mut self, cursor: &mut Cursor, remaining: usize, must_be_uniform: bool) -> Lowered {
        self.versioned(must_be_uniform, VERSIONED_VALUES.start, |this| {
            this.lower_loops(cursor, remaining).and_then(|()| this.flush_stores(cursor))
        })
    }

    /// Loop versioning: lowers `body` in general, and again for the interior, where clamps and guards fold away.
    pub(super) fn versioned(
        &mut self,
        must_be_uniform: bool,
        min_values: usize,
        mut body: impl FnMut(&mut Self) -> Lowered,
    ) -> Lowered {
        let first_value = self.build.value_count();
        self.build.begin_versioning(must_be_uniform);
        self.build.open();
        body(self)?;
        let general = self.build.close();
        let general_size = self.build.value_count() - first_value;
        let interior = self.build.end_versioning();
        let mut is_interior = self.build.is_thread_in(&interior);
        if (min_values..VERSIONED_VALUES.end).contains(&general_size) && !self.build.is_const(is_interior) {
            let first_value = self.build.value_count();
            self.build.open_if(is_interior);
            body(self)?;
            let then = self.build.close();
            // A warp whose threads disagree runs both versions, so where they cost about the same, all take one.
            if general_size < 2 * (self.build.value_count() - first_value) {
                let is_warp_in = self.build.is_warp_in(&interior);
                is_interior = self.build.and(is_warp_in, is_interior);
            }
            if !self.build.is_const(is_interior) {
                self.build.name(is_interior, &"interior".into());
                self.build.push(Stmt::If { condition: is_interior, then, otherwise: general });
                return Ok(());
            }
        }
        general.into_iter().for_each(|statement| self.build.push(statement));
        Ok(())
    }
}

pub(super) fn too_long_to_unroll(axis: &Axis, count: i64) -> Diagnostic {
    let name = &axis.var;
    let message = format!("loop `{name}` has {count} steps, and at most {MAX_UNROLLED_ITERATIONS} can be unrolled");
    Diagnostic::limit(axis.marked_at, message).hint(format!("unroll part of it, as in `unroll({name}, 4)`"))
}

/// Whether a `gpu_share` Func is computed anywhere inside the innermost `remaining` loops of a stage.
fn has_shared_producer(placed: &PlacedSchedule, func: FuncId, stage: usize, remaining: usize) -> bool {
    let loops = placed.schedule.of(func).nests[stage].loops[..remaining].iter();
    let sites = loops.filter_map(|&axis| placed.sites.get(&SiteKey { func, stage, axis: Some(axis) }));
    sites.flat_map(|site| &site.computed).any(|&producer| {
        let own = placed.schedule.of(producer);
        let mut nests = own.nests.iter().enumerate();
        own.shared_at().is_some()
            || nests.any(|(stage, nest)| has_shared_producer(placed, producer, stage, nest.loops.len()))
    })
}
