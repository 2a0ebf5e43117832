//! Loops outside the block loops in which Funcs are computed. Each of their steps takes dispatches of its own.
//!
//! The same kernels serve every step. They read its number from a small buffer, which a kernel of one thread advances.

use std::rc::Rc;

use super::Context;
use super::build::Builder;
use super::frame::{Ends, Frame, History, Run};
use super::kernel::{Lowered, Lowerer};
use crate::schedule::SiteKey;
use crate::schedule::nest::AxisId;
use tintype_ir::FuncId;
use tintype_ir::diagnostic::Span;
use tintype_plan::{Binary, BufferId, Kernel, Memory, Shape, Space, ValueId, Word};

/// A stage, and how many of its outermost loops have been entered.
#[derive(Clone, Copy, Debug)]
pub struct Entered {
    pub func: FuncId,
    pub stage: usize,
    pub loops: usize,
}

/// From a root stage inwards, each stage being computed in the last entered loop of the one before.
pub type Path = [Entered];

impl<'a> Lowerer<'a> {
    /// Gives the last stage's frame, with its entered loops bound, and whether this step has anything to compute.
    pub fn follow(&mut self, path: &Path) -> Lowered<(Frame<'a>, ValueId)> {
        let (mut host, mut depth, mut is_needed) = (None, 0, self.build.boolean(true));
        for &Entered { func, stage, loops } in path {
            let (runs, history) = match &mut host {
                Some((frame, axis, index)) => self.stepped_runs(frame, *axis, *index, func, stage)?,
                None => (self.root_runs(func, stage), None),
            };
            let storage = self.resident(func);
            let mut frame = self.frame(func, stage, runs, storage)?;
            frame.history = history;
            self.locate_stepped(&frame, None)?;
            let mut last = None;
            for &axis in frame.nest.loops.iter().rev().take(loops) {
                let counters = self.bind_buffer(self.context.buffers.counters(), Word::I32, false);
                let index = self.build.uniform_index(counters, depth, frame.steps(axis));
                self.build.name(index, &frame.nest.axes[axis].name.as_str().into());
                frame.bind(axis, index);
                self.locate_stepped(&frame, Some(axis))?;
                (last, depth) = (Some((axis, index)), depth + 1);
            }
            let Some((axis, index)) = last else { return Ok((frame, is_needed)) };
            let has_points = self.any_point(&frame, |_| true);
            is_needed = self.build.and(is_needed, has_points);
            host = Some((frame, axis, index));
        }
        Ok((host.expect("a path has a stage").0, is_needed))
    }

    /// Works out which tile the buffer of each Func that is stored here holds in this step.
    fn locate_stepped(&mut self, frame: &Frame, axis: Option<AxisId>) -> Lowered {
        let kept = self.placed.stepped_at(SiteKey { func: frame.func, stage: frame.stage, axis });
        if kept.is_empty() {
            return Ok(());
        }
        let tiles = self.tiles(frame, &kept, false)?;
        for func in kept {
            let unread = vec![None; self.pipeline.funcs[func].vars.len()];
            let runs = self.runs(func, tiles.get(&func).unwrap_or(&unread), None);
            self.stepped.insert(func, runs);
        }
        Ok(())
    }

    /// What a stage of `func` runs over in this step of `axis`, and if it slides, what the step before left.
    fn stepped_runs(
        &mut self,
        host: &mut Frame,
        axis: AxisId,
        index: ValueId,
        func: FuncId,
        stage: usize,
    ) -> Lowered<(Vec<Run>, Option<Rc<History>>)> {
        let runs_at = |this: &mut Self, host: &Frame| -> Lowered<Vec<Run>> {
            let (tiles, exact) = (this.tiles(host, &[func], false)?, this.tiles(host, &[func], true)?);
            let unread = vec![None; this.pipeline.funcs[func].vars.len()];
            Ok(this.runs(func, tiles.get(&func).unwrap_or(&unread), exact.get(&func)))
        };
        let mut history = None;
        if self.placed.placement(func).slides() {
            let previous = self.build.offset(index, -1);
            host.bind(axis, self.build.with(Binary::Max, previous, 0));
            let (held, had_points) = (runs_at(self, host)?, self.any_point(host, |_| true));
            host.bind(axis, index);
            let ranges: Vec<(usize, Ends)> = held
                .iter()
                .enumerate()
                .filter_map(|(dimension, run)| Some((dimension, *run.limits.first()?)))
                .collect();
            let has_previous = self.build.with(Binary::Ne, index, 0);
            history = Some(Rc::new(History { is_filled: self.build.and(has_previous, had_points), ranges }));
        }
        let runs = runs_at(self, host)?;
        Ok((self.stage_runs(func, stage, &runs), history))
    }
}

/// A kernel that sets a buffer's word to 0, or with `advances`, adds 1 to it.
pub fn counting_kernel(
    context: &Context,
    (buffer, word): (BufferId, usize),
    advances: bool,
    name: &str,
    span: Span,
) -> Kernel {
    let details = &context.buffers.all[buffer];
    let mut build = Builder::default();
    build.span = span;
    build.open();
    let (space, words) = (Space::Global { buffer, writable: true }, (details.bytes / 4) as u32);
    let memory =
        build.declare(Memory { name: details.name.clone(), space, element: Word::I32, shape: Shape::Scalar, words });
    let (index, mut value) = (build.int(word as i64), build.int(0));
    if advances {
        let (old, _) = build.load(memory, index, false);
        value = build.offset(old, 1);
    }
    build.store(memory, index, value);
    Kernel {
        name: format!("{} {name}", if advances { "next" } else { "first" }),
        workgroup_size: [1; 3],
        grid: [1; 3],
        body: build.close(),
        memories: build.memories,
        values: build.values,
        ..Kernel::default()
    }
}
