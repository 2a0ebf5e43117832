//! The start of a kernel: binds the [dispatch loops](crate::lower::assemble) around it to their counters.
//!
//! Kernels pass no bounds to each other. Each recomputes from the counters which region every buffer holds in this
//! iteration, so producers and consumers agree.

use rustc_hash::FxHashMap;
use tintype_ir::FuncId;
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::{Binary, ValueId, Word};

use super::Lowerer;
use crate::lower::assumptions::{Assumptions, Lowered};
use crate::lower::context::Context;
use crate::lower::metadata::Metadata;
use crate::lower::state::{Cursor, DimensionRange, SymbolicInterval, Window};
use crate::schedule::mapping::root_range;
use crate::schedule::nest::{AxisId, LoopNest};

/// A stage, and how many of its outermost loops have been entered.
#[derive(Clone, Copy, Debug)]
pub struct EnteredStage {
    pub func: FuncId,
    pub stage: usize,
    pub loops: usize,
}

impl EnteredStage {
    pub fn innermost_loop(self, nest: &LoopNest) -> Option<AxisId> {
        nest.loops.iter().rev().take(self.loops).next_back().copied()
    }
}

/// From a root stage inwards. Each stage is computed at the innermost entered loop of the one before.
pub type DispatchPath = [EnteredStage];

pub struct DispatchLoopSizes {
    /// Of the innermost loop entered, or 1 if there is none.
    pub iterations: i64,
    /// The extents of the Funcs that are stored at the loops entered.
    pub realizations: FxHashMap<FuncId, Vec<i64>>,
}

/// Walks only as far as the end of `path`, and keeps none of the code.
pub fn measure_dispatch_loop(cx: &Context, path: &DispatchPath) -> Result<DispatchLoopSizes, Diagnostic> {
    // Entering dispatch loops relies on no assumption, so it never restarts.
    Assumptions::new(0).settle(|assumptions| {
        let mut metadata = Metadata::default();
        let mut lowerer = Lowerer::new(cx, assumptions, &mut metadata, path);
        lowerer.read_sizes();
        let (cursor, _) = lowerer.enter_dispatch_loops(path)?;
        let iterations = path[path.len() - 1].innermost_loop(cursor.nest).map_or(1, |axis| cursor.trip_count(axis));
        Ok(DispatchLoopSizes { iterations, realizations: lowerer.realizations.buffer_extents() })
    })
}

/// The dispatch loop that a stage is computed at.
struct Consumer<'a> {
    cursor: Cursor<'a>,
    axis: AxisId,
    index: ValueId,
}

impl<'a> Lowerer<'a> {
    /// Gives the last stage's cursor, and the condition that this iteration has anything to compute.
    pub(super) fn enter_dispatch_loops(&mut self, path: &DispatchPath) -> Lowered<(Cursor<'a>, ValueId)> {
        let (mut consumer, mut depth, mut has_work) = (None, 0, self.build.boolean(true));
        for &EnteredStage { func, stage, loops } in path {
            let (ranges, window) = match &mut consumer {
                Some(consumer) => self.iteration_ranges(consumer, func, stage)?,
                None => (self.root_ranges(func, stage), None),
            };
            let storage = self.bind_func(func);
            let mut cursor = self.new_cursor((func, stage), ranges, storage, window)?;
            self.locate_buffers(&cursor, None)?;
            let mut innermost = None;
            for &axis in cursor.nest.loops.iter().rev().take(loops) {
                let counters = self.cx.buffers.loop_counters();
                let counters = self.access().bind_buffer(counters, Word::I32, false);
                let index = self.build.load_loop_index(counters, depth, cursor.trip_count(axis));
                cursor.name_index(&mut self.build, axis, index);
                cursor.bind(axis, index);
                self.locate_buffers(&cursor, Some(axis))?;
                (innermost, depth) = (Some((axis, index)), depth + 1);
            }
            let Some((axis, index)) = innermost else { return Ok((cursor, has_work)) };
            let has_points = cursor.any_point(&mut self.build, |_| true);
            has_work = self.build.and(has_work, has_points);
            consumer = Some(Consumer { cursor, axis, index });
        }
        Ok((consumer.expect("a path has a stage").cursor, has_work))
    }

    fn root_ranges(&mut self, func: FuncId, stage: usize) -> Vec<DimensionRange> {
        let (schedule, regions) = (self.cx.schedule, self.cx.placed.regions(func));
        let range = |dimension: usize| {
            let region = Some(SymbolicInterval::constant(&mut self.build, regions.stages[stage][dimension]));
            let looped = root_range(schedule, regions, func, stage, dimension);
            DimensionRange { region, ..DimensionRange::constant(&mut self.build, looped) }
        };
        (0..regions.stored.len()).map(range).collect()
    }

    /// Infers which region the buffer of each Func that is stored at this loop holds in this iteration.
    fn locate_buffers(&mut self, cursor: &Cursor, axis: Option<AxisId>) -> Lowered {
        let stored = self.cx.placed.stepped_at(cursor.site(axis));
        if stored.is_empty() {
            return Ok(());
        }
        let footprints = self.footprints(cursor, &stored, false)?;
        for func in stored {
            let ranges = self.realization_ranges(func, footprints.get(&func), None);
            self.realizations.set_buffer_ranges(func, ranges);
        }
        Ok(())
    }

    /// What a stage of `func` covers in this iteration, and if it slides, what the previous iteration left.
    fn iteration_ranges(
        &mut self,
        Consumer { cursor, axis, index }: &mut Consumer,
        func: FuncId,
        stage: usize,
    ) -> Lowered<(Vec<DimensionRange>, Option<Window>)> {
        let ranges_at = |this: &mut Self, cursor: &Cursor| -> Lowered<Vec<DimensionRange>> {
            let (affine, exact) = (this.footprints(cursor, &[func], false)?, this.footprints(cursor, &[func], true)?);
            Ok(this.realization_ranges(func, affine.get(&func), exact.get(&func)))
        };
        let mut window = None;
        if self.cx.placed.placement(func).slides() {
            let previous = self.build.offset(*index, -1);
            cursor.bind(*axis, self.build.binary_imm(Binary::Max, previous, 0));
            let (held, had_points) = (ranges_at(self, cursor)?, cursor.any_point(&mut self.build, |_| true));
            cursor.bind(*axis, *index);
            let has_previous = self.build.binary_imm(Binary::Ne, *index, 0);
            window = Some(Window::after(&held, self.build.and(has_previous, had_points)));
        }
        let ranges = ranges_at(self, cursor)?;
        Ok((self.stage_ranges(func, stage, &ranges), window))
    }
}
