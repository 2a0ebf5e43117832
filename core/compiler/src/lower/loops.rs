//! Walks a stage's loops from the outside in.

use super::frame::{Frame, Reason};
use super::kernel::{Lowered, Lowerer, Stop};
use crate::schedule::SiteKey;
use crate::schedule::nest::{AxisId, Dependence};
use tintype_ir::LoopKind;
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::{Binary, Stmt, ValueId};

const MOST_UNROLLED_STEPS: i64 = 1024;
/// A section gets a version for the interior if it has about this many values: enough to gain, few enough to double.
const VERSIONED_VALUES: std::ops::Range<usize> = 60..60_000;

impl Lowerer<'_> {
    /// Runs `body` only where `condition` holds.
    pub fn when(&mut self, condition: ValueId, body: impl FnOnce(&mut Self) -> Lowered) -> Lowered {
        match self.build.bits(condition) {
            Some(0) => Ok(()),
            Some(_) => body(self),
            None => {
                self.build.open_if(condition);
                body(self)?;
                self.build.close_if(condition);
                Ok(())
            }
        }
    }

    pub fn run_loops(&mut self, frame: &mut Frame) -> Lowered {
        if let Some(axis) = frame.nest.of_kind(LoopKind::GpuThreads).next().filter(|_| self.in_section) {
            let name = self.placed.schedule.name(frame.func);
            let message =
                format!("`{name}` is computed inside a thread loop, so it can't have thread loops of its own");
            let hint = format!("compute `{name}` at a loop outside the thread loops, or drop its `gpu_threads`");
            return Err(Diagnostic::schedule(frame.nest.axes[axis].marked_at, message).hint(hint).into());
        }
        self.descend(frame, frame.nest.loops.len() - frame.nest.dispatched)?;
        self.flush(frame)
    }

    /// Lowers the innermost `remaining` loops.
    fn descend(&mut self, frame: &mut Frame, remaining: usize) -> Lowered {
        if !self.in_section && self.starts_section(frame, remaining) {
            return self.section(frame, remaining);
        }
        let Some(&axis) = frame.nest.loops[..remaining].last() else { return self.leaf(frame) };
        match frame.nest.axes[axis].kind {
            LoopKind::GpuBlocks | LoopKind::GpuThreads => return self.enter(frame, axis, remaining),
            LoopKind::Serial if frame.steps(axis) > 1 => self.rolled(frame, axis, remaining)?,
            LoopKind::Serial => self.unrolled(frame, axis, remaining, 1)?,
            LoopKind::Unrolled | LoopKind::Vectorized => self.unrolled(frame, axis, remaining, frame.extent(axis))?,
        }
        frame.unbind(axis);
        Ok(())
    }

    /// Threads go their own ways at the first thread loop, or without one, once no producer is left to share.
    fn starts_section(&self, frame: &Frame, remaining: usize) -> bool {
        let loops = &frame.nest.loops[..remaining];
        let is_thread = |&axis: &AxisId| frame.nest.axes[axis].kind == LoopKind::GpuThreads;
        let hosts = |&axis: &AxisId| self.placed.sites.contains_key(&site_key(frame, axis));
        loops.last().is_some_and(is_thread) || !loops.iter().any(|axis| is_thread(axis) || hosts(axis))
    }

    /// The body of one loop, with its index bound.
    fn enter(&mut self, frame: &mut Frame, axis: AxisId, remaining: usize) -> Lowered {
        self.spend()?;
        self.depth += 16;
        let hosts = self.produce_at(frame, site_key(frame, axis))?;
        self.descend(frame, remaining - 1)?;
        self.depth -= 16;
        // The next round must not overwrite workgroup memory that is still being read.
        if hosts && !self.in_section && frame.nest.axes[axis].kind != LoopKind::GpuBlocks {
            self.build.barrier();
        }
        Ok(())
    }

    fn rolled(&mut self, frame: &mut Frame, axis: AxisId, remaining: usize) -> Lowered {
        let in_section = self.in_section;
        let round = |this: &mut Self, frame: &mut Frame, index: ValueId| {
            frame.bind(axis, index);
            let active = this.entry_guard(frame, remaining, |_| in_section);
            this.when(active, |this| this.enter(frame, axis, remaining).and_then(|()| this.flush(frame)))
        };
        // With the tail's round taken out, the others need no guards between their unrolled steps.
        let has_tail = in_section && frame.has_unrolled_tail(axis);
        let count = frame.steps(axis) as u32 - u32::from(has_tail);
        let index = self.build.open_loop(count);
        self.build.name(index, &frame.nest.axes[axis].name.as_str().into());
        round(self, frame, index)?;
        self.build.close_loop();
        let last = self.build.int(count.into());
        if has_tail { round(self, frame, last) } else { Ok(()) }
    }

    /// Free steps stay in one block, where they share values; their guards wait until the stores.
    fn unrolled(&mut self, frame: &mut Frame, axis: AxisId, remaining: usize, count: i64) -> Lowered {
        let details = &frame.nest.axes[axis];
        if count > MOST_UNROLLED_STEPS {
            let message =
                format!("loop `{}` has {count} steps, and at most {MOST_UNROLLED_STEPS} can be unrolled", details.name);
            let hint = format!("unroll part of it, as in `unroll({}, 4)`", details.name);
            return Err(Diagnostic::limit(details.marked_at, message).hint(hint).into());
        }
        let marked = [LoopKind::Unrolled, LoopKind::Vectorized].into_iter().flat_map(|kind| frame.nest.of_kind(kind));
        let all_steps = marked.fold(1_usize, |steps, axis| steps.saturating_mul(frame.extent(axis) as usize));
        if let Some(span) = details.marked_at.filter(|_| count > 1) {
            tintype_ir::limits::MAX_UNROLLED_STEPS.check(all_steps, span)?;
        }
        for step in 0..count {
            self.spend()?;
            frame.bind(axis, self.build.int(step));
            if details.dependence == Dependence::Carried && self.in_section {
                self.flush(frame)?;
                let is_step = self.entry_guard(frame, remaining, |reason| reason == Reason::Surplus);
                self.when(is_step, |this| this.enter(frame, axis, remaining).and_then(|()| this.flush(frame)))?;
            } else {
                self.enter(frame, axis, remaining)?;
            }
        }
        Ok(())
    }

    /// Whether any point inside the loops entered so far passes the guards that `counts` picks.
    pub fn any_point(&mut self, frame: &Frame, counts: impl Fn(Reason) -> bool) -> ValueId {
        let reach = self.reach(frame, false);
        let guards = self.guards(frame, &reach);
        self.build.all(guards.into_iter().filter(|guard| counts(guard.0)).map(|guard| guard.1))
    }

    /// Like [`any_point`](Self::any_point), but lets every thread into loops that have a shared Func in them.
    fn entry_guard(&mut self, frame: &Frame, remaining: usize, counts: impl Fn(Reason) -> bool) -> ValueId {
        let (reach, is_for_all) = (self.reach(frame, false), self.shares_within(frame.func, frame.stage, remaining));
        let mut guards = self.guards(frame, &reach);
        guards.retain(|&(reason, guard)| counts(reason) && !(is_for_all && self.build.varies(guard)));
        self.build.all(guards.into_iter().map(|guard| guard.1))
    }

    /// Binds all the thread loops at once, and runs what is inside them on the threads that they span.
    fn section(&mut self, frame: &mut Frame, remaining: usize) -> Lowered {
        let axes: Vec<AxisId> = frame.nest.of_kind(LoopKind::GpuThreads).collect();
        self.fit_workgroup(frame, &axes)?;
        let is_for_all = self.shares_within(frame.func, frame.stage, remaining);
        let mut takes_part = Vec::new();
        for (place, thread) in self.thread.into_iter().enumerate() {
            let extent = axes.get(place).map_or(1, |&axis| frame.extent(axis));
            takes_part.push(self.build.with(Binary::Lt, thread, extent));
            if let Some(&axis) = axes.get(place) {
                self.build.name(thread, &frame.nest.axes[axis].name.as_str().into());
                // A thread that only helps must not widen the shared tiles.
                let is_capped = is_for_all || extent == 1;
                frame.bind(axis, if is_capped { self.build.with(Binary::Min, thread, extent - 1) } else { thread });
            }
        }
        let takes_part = self.build.all(takes_part);
        frame.takes_part = is_for_all.then_some(takes_part);
        let enters = if is_for_all { self.build.boolean(true) } else { takes_part };
        self.in_section = true;
        self.when(enters, |this| {
            let active = this.entry_guard(frame, remaining, |_| true);
            this.when(active, |this| this.interior_and_border(frame, remaining))
        })?;
        (self.in_section, frame.takes_part) = (false, None);
        axes.into_iter().for_each(|axis| frame.unbind(axis));
        Ok(())
    }

    /// Lowers the loops once in general, and again for the threads that need no clamps and no guards.
    fn interior_and_border(&mut self, frame: &mut Frame, remaining: usize) -> Lowered {
        let before = self.build.values.len();
        self.build.begin_survey(frame.takes_part.is_some());
        self.build.open();
        self.descend(frame, remaining)?;
        self.flush(frame)?;
        let general = self.build.close();
        let worthwhile = VERSIONED_VALUES.contains(&(self.build.values.len() - before));
        let interior = self.build.end_survey();
        if !worthwhile || self.build.bits(interior).is_some() {
            general.into_iter().for_each(|statement| self.build.push(statement));
            return Ok(());
        }
        self.build.name(interior, &"interior".into());
        self.build.open_if(interior);
        self.descend(frame, remaining)?;
        self.flush(frame)?;
        let then = self.build.close();
        self.build.push(Stmt::If { condition: interior, then, otherwise: general });
        Ok(())
    }

    /// Starts from the root's own thread loops, which come last, so that they don't have its producers lowered again.
    pub fn expect_threads(&mut self, frame: &Frame) {
        let (target, mut extents) = (self.context.target, frame.nest.of_kind(LoopKind::GpuThreads));
        let own: [i64; 3] = std::array::from_fn(|_| extents.next().map_or(1, |axis| frame.extent(axis)));
        let fits = own.iter().zip(target.limits.workgroup_size).all(|(&extent, most)| extent <= most.into())
            && own.iter().product::<i64>() <= target.limits.workgroup_threads.into();
        if fits && self.assumptions.workgroup_size == [1; 3] {
            self.assumptions.workgroup_size = own.map(|extent| extent as u32);
        }
    }

    /// Grows the workgroup to span these thread loops.
    fn fit_workgroup(&mut self, frame: &Frame, axes: &[AxisId]) -> Lowered {
        let (target, assumed) = (self.context.target, self.assumptions.workgroup_size.map(i64::from));
        let own: [i64; 3] = std::array::from_fn(|place| axes.get(place).map_or(1, |&axis| frame.extent(axis)));
        let size: [i64; 3] = std::array::from_fn(|place| own[place].max(assumed[place]));
        if size == assumed {
            return Ok(());
        }
        let stage = self.placed.schedule.stage_name(frame.func, frame.stage);
        let shape =
            |size: [i64; 3]| size[..axes.len().max(2)].iter().map(i64::to_string).collect::<Vec<_>>().join(" × ");
        let threads = size.iter().fold(1i64, |threads, &extent| threads.saturating_mul(extent));
        let too_long = (0..axes.len()).find(|&place| own[place] > target.limits.workgroup_size[place].into());
        let (place, message) = if threads > target.limits.workgroup_threads.into() {
            let spans =
                if own == size { String::new() } else { format!(", which makes the workgroup {}", shape(size)) };
            let limit = target.limits.workgroup_threads;
            (
                0,
                format!(
                    "`{stage}` has {} threads{spans}: that is {threads}, and a workgroup holds at most {limit}",
                    shape(own)
                ),
            )
        } else if let Some(place) = too_long {
            let (name, limit) = (&frame.nest.axes[axes[place]].name, target.limits.workgroup_size[place]);
            (
                place,
                format!(
                    "thread loop `{name}` of `{stage}` is {} long, and the limit on its axis is {limit}",
                    own[place]
                ),
            )
        } else {
            self.assumptions.workgroup_size = size.map(|extent| extent as u32);
            return Err(Stop::Retry);
        };
        let span = frame.nest.axes[axes[place]].marked_at.unwrap_or(self.pipeline.funcs[frame.func].span);
        let hint = "use a smaller tile, or `split` the loop and make only its inner part threads";
        Err(Diagnostic::limit(span, message).hint(hint).into())
    }
}

fn site_key(frame: &Frame, axis: AxisId) -> SiteKey {
    SiteKey { func: frame.func, stage: frame.stage, axis: Some(axis) }
}
