//! Realizes the Funcs that are computed inside another's kernel: at one of its loops, or for each call.
//!
//! A Func that is stored outside the thread loops lives in workgroup memory, and one inside them in private memory,
//! unless `gpu_share` has the threads compute the union of their footprints together. When a realization ends, its
//! values are visible to every thread that reads them.

use std::rc::Rc;

use tintype_ir::FuncId;
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::{Binary, MemoryId, ValueId};

use super::Lowerer;
use super::footprint::{Footprint, Footprints};
use crate::lower::assumptions::Lowered;
use crate::lower::builder::{Emit, End, PrefetchedFunc, Values};
use crate::lower::context::Context;
use crate::lower::state::{Cursor, DimensionRange, ExecutionLevel, StackFrame, SymbolicInterval, Window};
use crate::lower::storage::{Storage, StoredRange};
use crate::schedule::Schedule;
use crate::schedule::nest::AxisId;

/// The iteration of a loop before the one in hand.
struct PreviousIteration {
    /// The Funcs that slide along just this loop.
    funcs: Vec<FuncId>,
    /// With the tails, and exact.
    footprints: [Footprints; 2],
    has_run: ValueId,
}

impl Lowerer<'_> {
    /// Allocates and computes whatever is placed at the start of a loop's body. False if nothing is.
    pub(super) fn realize_producers(&mut self, cursor: &mut Cursor, axis: Option<AxisId>) -> Lowered<bool> {
        let Context { placed, analysis, .. } = self.cx;
        let Some(site) = placed.sites.get(&cursor.site(axis)) else { return Ok(false) };
        // The thread loops have seen to the scans.
        let producers = site.stored.iter().chain(&site.computed).copied();
        let producers = producers.filter(|&func| placed.schedule.of(func).scanned_at().is_none());
        let in_kernel: Vec<FuncId> = producers.filter(|&func| !placed.placement(func).has_kernels()).collect();
        let footprints = self.footprints(cursor, &in_kernel, false)?;
        // Points in a tail are computed from values that may not exist, so they must not print or stay in a window.
        let needs_exact = |&func: &FuncId| placed.placement(func).slides() || !analysis.is_speculatable(func);
        let exact: Vec<FuncId> = site.computed.iter().copied().filter(needs_exact).collect();
        let exact_footprints =
            if exact.is_empty() { Footprints::default() } else { self.footprints(cursor, &exact, true)? };

        let previous = self.previous_iteration(cursor, axis, &in_kernel, &exact)?;

        for func in site.stored.iter().filter(|func| in_kernel.contains(func)) {
            if let Some(footprint) = footprints.get(func) {
                self.allocate_window(*func, footprint)?;
            }
        }
        // A write-after-read hazard: other threads may still be reading the previous iteration's values.
        if site.computed.iter().any(|&func| self.is_shared(func)) && !self.build.is_divergent() {
            self.build.barrier();
        }
        let mut prefetched = Vec::new();
        for &func in &site.computed {
            let Some(footprint) = footprints.get(&func).filter(|_| placed.schedule.of(func).scanned_at().is_none())
            else {
                continue;
            };
            let first_value = self.build.value_count();
            if self.is_shared(func) {
                self.produce_shared(cursor, func, footprint)?;
            } else {
                let exact = exact_footprints.get(&func).filter(|_| exact.contains(&func));
                self.produce(cursor, func, footprint, exact, previous.as_ref())?;
            }
            if placed.schedule.of(func).prefetched_at().is_some() && !self.cx.target.is_cpu() {
                let name = analysis.debug_name(func).clone();
                prefetched.push(PrefetchedFunc { name, values: first_value..self.build.value_count() });
            }
        }
        self.build.prefetch(&prefetched);
        Ok(true)
    }

    /// On a CPU: what the last iteration of the loop `axis` computed of the Funcs that are stored just outside it.
    fn previous_iteration(
        &mut self,
        cursor: &mut Cursor,
        axis: Option<AxisId>,
        producers: &[FuncId],
        exact: &[FuncId],
    ) -> Lowered<Option<PreviousIteration>> {
        let (placed, nest) = (self.cx.placed, cursor.nest);
        let Some((axis, index)) = axis.and_then(|axis| Some((axis, cursor.index(axis)?))) else { return Ok(None) };
        let outside =
            nest.loops.get(nest.position(axis) + 1).and_then(|&outer| placed.sites.get(&cursor.site(Some(outer))));
        let funcs = outside.map_or(Vec::new(), |site| site.stored.clone());
        // Otherwise an iteration may be skipped, or come from another dispatch.
        let is_plain = !self.workgroup.is_per_thread()
            && cursor.window.is_none()
            && nest.dispatched == 0
            && nest.wavefront.is_none()
            && !placed.hosts_scans(cursor.func);
        if !self.cx.target.is_cpu() || funcs.is_empty() || !is_plain {
            return Ok(None);
        }
        cursor.bind(axis, self.build.offset(index, -1));
        let footprints = [self.footprints(cursor, producers, false)?, self.footprints(cursor, exact, true)?];
        let was_needed = cursor.any_point(&mut self.build, |_| true);
        cursor.bind(axis, index);
        let is_later = self.build.binary_imm(Binary::Ne, index, 0);
        Ok(Some(PreviousIteration { funcs, footprints, has_run: self.build.and(is_later, was_needed) }))
    }

    fn produce(
        &mut self,
        cursor: &Cursor,
        func: FuncId,
        footprint: &Footprint,
        exact: Option<&Footprint>,
        previous: Option<&PreviousIteration>,
    ) -> Lowered {
        let (ranges, slides) =
            (self.realization_ranges(func, Some(footprint), exact), self.cx.placed.placement(func).slides());
        if !slides {
            self.allocate_ranges(func, &ranges)?;
        }
        self.calls.invalidate_realizations();
        let previous = previous.filter(|previous| previous.funcs.contains(&func)).map(|previous| {
            let [footprint, exact] = previous.footprints.each_ref().map(|footprints| footprints.get(&func));
            Window::between(&self.realization_ranges(func, footprint, exact), &ranges, previous.has_run)
        });
        let is_needed = cursor.any_point(&mut self.build, |_| exact.is_some());
        self.if_then(is_needed, |this| {
            let window = slides.then(|| this.slide_window(func, &ranges, previous)).transpose()?;
            this.lower_stages(func, &ranges, window)
        })
    }

    /// Realizes an unscheduled Func with updates for a single call, in private memory.
    pub(super) fn produce_for_call(&mut self, func: FuncId, args: &[ValueId]) -> Lowered<Values> {
        let range = |(dimension, &arg): (usize, &ValueId)| match self.cx.schedule.is_always_free(func, dimension) {
            true => DimensionRange::unguarded(arg, 1),
            false => DimensionRange::constant(&mut self.build, self.cx.placed.regions(func).stored[dimension]),
        };
        let ranges: Vec<DimensionRange> = args.iter().enumerate().map(range).collect();
        let storage = self.allocate_ranges(func, &ranges)?;
        self.budget.enter(StackFrame::Realization);
        self.lower_stages(func, &ranges, None)?;
        self.budget.leave(StackFrame::Realization);
        Ok(self.load(func, &storage, args))
    }

    fn lower_stages(&mut self, func: FuncId, ranges: &[DimensionRange], window: Option<Window>) -> Lowered {
        let storage = self.realizations.begin_stages(func);
        for (stage, definition) in self.cx.pipeline.funcs[func].stages.iter().enumerate() {
            if self.cx.schedule.steps(&definition.loops) == 0 || self.apply_known_update((func, stage), &storage)? {
                continue;
            }
            let ranges = self.stage_ranges(func, stage, ranges);
            let mut cursor = self.new_cursor((func, stage), ranges, storage.clone(), window.clone())?;
            self.lower_stage(&mut cursor)?;
            self.workgroup.synchronize(&mut self.build);
        }
        self.realizations.end_stages();
        Ok(())
    }

    pub(super) fn allocate_ranges(&mut self, func: FuncId, ranges: &[DimensionRange]) -> Lowered<Rc<Storage>> {
        let stored =
            |range: &DimensionRange| StoredRange { origin: range.origin, count: range.count, is_folded: false };
        self.allocate(func, ranges.iter().map(stored).collect())
    }

    fn allocate(&mut self, func: FuncId, ranges: Vec<StoredRange>) -> Lowered<Rc<Storage>> {
        let space = self.workgroup.memory_space();
        let storage = self.access().allocate(func, space, ranges)?;
        self.metadata.allocations.insert(func, (space, storage.ranges.iter().map(|range| range.count).collect()));
        Ok(self.realizations.insert(func, storage))
    }

    /// Allocates a sliding Func at the loop that it is stored at, with each dimension folded to the window's extent.
    fn allocate_window(&mut self, func: FuncId, footprint: &Footprint) -> Lowered {
        let ranges = self.realization_ranges(func, Some(footprint), None);
        let fold = |(range, &window): (&DimensionRange, &i64)| StoredRange {
            origin: range.origin,
            count: window.min(range.count),
            is_folded: window < range.count,
        };
        let folded = ranges.iter().zip(self.assumptions.window(func, ranges.len())).map(fold).collect();
        self.allocate(func, folded)?;
        let bounds = self.window_bounds(func);
        Window::clear(&mut self.build, bounds);
        Ok(())
    }

    /// Moves the window to `ranges`, and gives where it was, unless that is `known`.
    fn slide_window(&mut self, func: FuncId, ranges: &[DimensionRange], known: Option<Window>) -> Lowered<Window> {
        self.assumptions.require_window(func, ranges.iter().map(|range| range.count))?;
        if let Some(window) = known {
            return Ok(window);
        }
        let bounds = self.window_bounds(func);
        Ok(Window::slide(&mut self.build, bounds, ranges))
    }

    fn window_bounds(&mut self, func: FuncId) -> MemoryId {
        let definition = &self.cx.pipeline.funcs[func];
        Window::declare(&mut self.access(), func, definition)
    }

    /// `gpu_share` only matters inside the thread loops.
    fn is_shared(&self, func: FuncId) -> bool {
        self.workgroup.is_per_thread() && self.cx.schedule.of(func).shared_at().is_some()
    }

    /// Steps back out to the workgroup level, and realizes the union of all the threads' footprints.
    fn produce_shared(&mut self, cursor: &Cursor, func: FuncId, footprint: &Footprint) -> Lowered {
        if self.build.is_divergent() || !self.cx.analysis.is_speculatable(func) || cursor.window.is_some() {
            let why = "a `print`, a `require`, an `if` or a sliding window lets some threads skip it";
            return Err(cannot_share(self.cx.schedule, func, why).into());
        }
        let mut over_threads = |own: SymbolicInterval| SymbolicInterval {
            lo: self.build.bound_over_threads(own.lo, End::Lower),
            hi: self.build.bound_over_threads(own.hi, End::Upper),
        };
        let union: Footprint = footprint.iter().map(|own| own.map(&mut over_threads)).collect();
        let ranges = self.realization_ranges(func, Some(&union), None);

        let (outer, versioning) = (self.realizations.begin_shared(func), self.build.suspend_versioning());
        self.workgroup.set_level(ExecutionLevel::Workgroup);
        self.allocate_ranges(func, &ranges)?;
        self.calls.invalidate_realizations();
        self.lower_stages(func, &ranges, None)?;
        self.workgroup.set_level(ExecutionLevel::Thread);
        self.build.resume_versioning(versioning);
        self.realizations.end_shared(outer);
        Ok(())
    }

    /// A thread that helps with a shared Func needs other points of its producers than those in its private memory.
    pub(super) fn check_readable(&self, func: FuncId) -> Result<(), Diagnostic> {
        let Some(shared) = self.realizations.barred_reader(func) else { return Ok(()) };
        let why = format!("it reads `{}`, which each thread keeps for itself", self.cx.schedule.name(func));
        Err(cannot_share(self.cx.schedule, shared, &why).hint("`gpu_share()` that too, or inline it"))
    }
}

fn cannot_share(schedule: &Schedule, func: FuncId, why: &str) -> Diagnostic {
    Diagnostic::schedule(schedule.of(func).shared_at(), format!("threads can't share `{}`: {why}", schedule.name(func)))
}
