//! Funcs that are computed inside another's kernel: a tile at a time, as a sliding window, or for each call.

use std::rc::Rc;

use smallvec::SmallVec;

use super::build::Prefetched;
use super::frame::{Ends, Frame, History, Run};
use super::kernel::{Lowered, Lowerer, Stop, Values};
use super::storage::{Extent, Owner, Storage};
use super::tile::Tile;
use crate::schedule::{PlacedSchedule, SiteKey};
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::{FuncId, LoopKind, Type};
use tintype_plan::{Binary, Limits, MemoryId, Space, ValueId, Word};

impl Lowerer<'_> {
    /// Stores and computes whatever is placed at `key`. False if nothing is.
    pub fn produce_at(&mut self, frame: &Frame, key: SiteKey) -> Lowered<bool> {
        let Some(site) = self.placed.sites.get(&key) else { return Ok(false) };
        let guests = site.stored.iter().chain(&site.computed).copied();
        let wanted: Vec<FuncId> = guests.filter(|&func| !self.placed.placement(func).has_kernels()).collect();
        let tiles = self.tiles(frame, &wanted, false)?;
        // Overhang is computed from values that may not exist, which must neither be reported nor kept.
        let placed = self.placed;
        let slides = |func: FuncId| placed.placement(func).slides();
        let exact: Vec<FuncId> = site
            .computed
            .iter()
            .copied()
            .filter(|&func| slides(func) || self.context.analysis.is_careful(func))
            .collect();
        let exact_tiles = if exact.is_empty() { Default::default() } else { self.tiles(frame, &exact, true)? };

        for (&func, tile) in
            site.stored.iter().filter(|func| wanted.contains(func)).filter_map(|func| Some((func, tiles.get(func)?)))
        {
            self.open_window(func, tile)?;
        }
        // The last round's tiles may still be being read.
        if site.computed.iter().any(|&func| self.is_shared(func)) && !self.build.is_divergent() {
            self.build.barrier();
        }
        let mut prefetched = Vec::new();
        for (&func, tile) in site.computed.iter().filter_map(|func| Some((func, tiles.get(func)?))) {
            let first = self.build.values.len();
            if self.is_shared(func) {
                self.produce_together(frame, func, tile)?;
            } else {
                self.produce(frame, func, tile, exact_tiles.get(&func).filter(|_| exact.contains(&func)))?;
            }
            if placed.schedule.of(func).prefetched.is_some() {
                let name = self.pipeline.funcs[func].debug_name().to_owned();
                prefetched.push(Prefetched { name, values: first..self.build.values.len() });
            }
        }
        self.build.prefetch(&prefetched);
        Ok(true)
    }

    fn produce(&mut self, frame: &Frame, func: FuncId, tile: &Tile, exact: Option<&Tile>) -> Lowered {
        let (runs, slides) = (self.runs(func, tile, exact), self.placed.placement(func).slides());
        if !slides {
            self.allocate_whole(func, &runs)?;
        }
        self.tile_generation += 1;
        let is_needed = self.any_point(frame, |_| exact.is_some());
        self.when(is_needed, |this| {
            let history = slides.then(|| this.slide(func, &runs)).transpose()?;
            this.run_stages(func, &runs, history)
        })
    }

    /// Runs all the stages of a Func with updates for one call, in registers.
    pub fn compute_for_call(&mut self, func: FuncId, args: &[ValueId]) -> Lowered<Values> {
        let run = |(dimension, &origin): (usize, &ValueId)| match self.placed.schedule.is_always_free(func, dimension) {
            true => Run { origin, count: 1, limits: SmallVec::new() },
            false => self.whole_run(func, dimension),
        };
        let runs: Vec<Run> = args.iter().enumerate().map(run).collect();
        self.allocate_whole(func, &runs)?;
        self.depth += 30;
        self.run_stages(func, &runs, None)?;
        self.depth -= 30;
        Ok(self.load(func, &self.storage[&func].clone(), args))
    }

    fn whole_run(&mut self, func: FuncId, dimension: usize) -> Run {
        let range = self.placed.regions(func).stored[dimension];
        Run { origin: self.build.int(range.lo), count: range.extent(), limits: SmallVec::new() }
    }

    /// Loops and storage are laid out for `tile`, and only what is also in `exact` is computed. That is the first limit.
    pub fn runs(&mut self, func: FuncId, tile: &Tile, exact: Option<&Tile>) -> Vec<Run> {
        let (schedule, regions) = (&self.placed.schedule, self.placed.regions(func));
        let run = |dimension: usize| {
            let mut run = self.whole_run(func, dimension);
            if !schedule.is_always_free(func, dimension) {
                return run;
            }
            let region = Ends::fixed(&mut self.build, regions.needed[dimension]);
            let mut needed = tile[dimension].unwrap_or(region);
            if let Some(exact) = exact.and_then(|exact| exact[dimension]) {
                needed = needed.intersection(&mut self.build, exact);
            }
            run.limits.extend([needed, region]);
            if let Some((bound, _)) = schedule.of(func).bounds[dimension] {
                (run.origin, run.count) = (self.build.int(bound.lo), bound.extent());
            } else if let Some(ends) = tile[dimension] {
                let count = self.build.greatest(&self.build.difference(ends.hi, ends.lo)).saturating_add(1);
                if count <= run.count {
                    (run.origin, run.count) = (ends.lo, count.max(1));
                }
            }
            run
        };
        (0..tile.len()).map(run).collect()
    }

    /// A dimension that isn't free in every stage runs over that stage's whole region.
    pub fn stage_runs(&mut self, func: FuncId, stage: usize, runs: &[Run]) -> Vec<Run> {
        let mut runs = runs.to_vec();
        for (dimension, run) in runs.iter_mut().enumerate() {
            if !self.placed.schedule.is_always_free(func, dimension) {
                let range = self.placed.regions(func).stages[stage][dimension];
                (run.origin, run.count) = (self.build.int(range.lo), range.extent());
            }
        }
        runs
    }

    pub fn run_stages(&mut self, func: FuncId, runs: &[Run], history: Option<Rc<History>>) -> Lowered {
        self.unfinished.push(func);
        for (stage, definition) in self.pipeline.funcs[func].stages.iter().enumerate() {
            if self.placed.schedule.steps(&definition.loops) == 0 {
                continue;
            }
            let runs = self.stage_runs(func, stage, runs);
            let mut frame = self.frame(func, stage, runs, self.storage[&func].clone())?;
            frame.history.clone_from(&history);
            self.run_loops(&mut frame)?;
            if !self.in_section {
                self.build.barrier();
            }
        }
        self.unfinished.pop();
        Ok(())
    }

    pub fn allocate_whole(&mut self, func: FuncId, runs: &[Run]) -> Lowered {
        let extent = |run: &Run| Extent { origin: run.origin, count: run.count, is_periodic: false };
        self.allocate(func, runs.iter().map(extent).collect())
    }

    /// Gives `func` registers inside a section, and workgroup memory outside.
    fn allocate(&mut self, func: FuncId, extents: Vec<Extent>) -> Lowered {
        let (written, definition) = (self.placed.schedule.of(func), &self.pipeline.funcs[func]);
        let space = if self.in_section { Space::Private } else { Space::Workgroup };
        self.sharing.iter_mut().for_each(|(_, private)| _ = private.remove(&func));
        let is_vectorized = written.nests.iter().any(|nest| nest.of_kind(LoopKind::Vectorized).next().is_some());
        let innermost = written.storage_order.first().filter(|_| is_vectorized && space == Space::Workgroup);
        let (mut strides, mut words) = (vec![0; extents.len()], 1i64);
        for dimension in &written.storage_order {
            strides[*dimension] = words;
            let count = extents[*dimension].count;
            words = words.saturating_mul(if innermost == Some(dimension) { (count + 3) / 4 * 4 } else { count });
        }
        let (name, residual_of) = (definition.debug_name(), self.context.analysis.residual_parts(self.placed, func));
        let part = |(part, &ty)| {
            self.unpacked_part(Owner::Tile { func, part, space }, name, space, ty, strides.clone(), words)
        };
        let parts =
            definition.types.iter().chain(residual_of.iter().map(|_| &Type::F32)).enumerate().map(part).collect();
        let counts: Vec<i64> = extents.iter().map(|extent| extent.count).collect();
        self.check_room(
            func,
            space,
            &counts,
            (words as u64).saturating_mul(4 * (definition.words() + residual_of.len()) as u64),
        )?;
        self.metadata.allocations.insert(func, (space, counts));
        self.storage.insert(
            func,
            Rc::new(Storage { space, extents, parts, residual_of, row: innermost.map(|&dimension| vec![dimension]) }),
        );
        Ok(())
    }

    fn check_room(&self, func: FuncId, space: Space, counts: &[i64], own_bytes: u64) -> Result<(), Diagnostic> {
        if space == Space::Private {
            return if own_bytes > Limits::MAX_PRIVATE_BYTES.into() {
                Err(overfull_thread(self.placed, func, own_bytes))
            } else {
                Ok(())
            };
        }
        let shared = self.build.memories.iter().filter(|memory| memory.space == Space::Workgroup);
        let total = shared.map(|memory| (u64::from(memory.words) * 4).next_multiple_of(16)).sum::<u64>().max(own_bytes);
        let limit = self.context.target.limits.workgroup_bytes;
        if total <= limit.into() {
            return Ok(());
        }
        let (name, shape) =
            (self.placed.schedule.name(func), counts.iter().map(i64::to_string).collect::<Vec<_>>().join(" × "));
        let with_others =
            if total > own_bytes + 15 { format!(" ({total} with the other Funcs there)") } else { String::new() };
        let message = format!(
            "a {shape} tile of `{name}` takes {own_bytes} bytes of workgroup memory{with_others}, and the limit is {limit}"
        );
        Err(Diagnostic::limit(placing_directive(self.placed, func), message)
            .hint(format!("use a smaller tile, compute `{name}` at a loop further in, or use `compute_root()`")))
    }

    /// Allocates a sliding Func where it is stored, folding each dimension to the window that is in use at once.
    fn open_window(&mut self, func: FuncId, tile: &Tile) -> Lowered {
        let runs = self.runs(func, tile, None);
        let window = self.assumptions.windows.entry(func).or_insert_with(|| vec![1; tile.len()]);
        let extent = |(run, &window): (&Run, &i64)| Extent {
            origin: run.origin,
            count: window.min(run.count),
            is_periodic: window < run.count,
        };
        let extents = runs.iter().zip(window.iter()).map(extent).collect();
        self.allocate(func, extents)?;
        let (history, zero) = (self.history_memory(func), self.build.int(0));
        for place in 0..self.build.memories[history].words {
            let index = self.build.int(place.into());
            self.build.store(history, index, zero);
        }
        Ok(())
    }

    /// A flag that says whether the window is filled, then its two ends along each dimension.
    fn history_memory(&mut self, func: FuncId) -> MemoryId {
        let definition = &self.pipeline.funcs[func];
        let (name, words) = (format!("{}.held", definition.debug_name()), 1 + 2 * definition.vars.len() as i64);
        self.memory(Owner::History(func), &name, Space::Private, Word::I32, words)
    }

    /// Moves the window to `runs`, and gives what it held before.
    fn slide(&mut self, func: FuncId, runs: &[Run]) -> Lowered<Rc<History>> {
        let window = self.assumptions.windows.get_mut(&func).expect("a Func is stored before it is computed");
        if window.iter().zip(runs).any(|(&held, run)| held < run.count) {
            window.iter_mut().zip(runs).for_each(|(held, run)| *held = run.count.max(*held));
            return Err(Stop::Retry);
        }
        let (memory, one) = (self.history_memory(func), self.build.int(1));
        let mut exchange = |place: usize, new: ValueId| {
            let index = self.build.int(place as i64);
            let (old, _) = self.build.load(memory, index, false);
            self.build.store(memory, index, new);
            old
        };
        let flag = exchange(0, one);
        let moved = |(dimension, run): (usize, &Run)| {
            let ends = run.limits.first()?;
            Some((
                dimension,
                Ends { lo: exchange(1 + 2 * dimension, ends.lo), hi: exchange(2 + 2 * dimension, ends.hi) },
            ))
        };
        let ranges = runs.iter().enumerate().filter_map(moved).collect();
        Ok(Rc::new(History { is_filled: self.build.with(Binary::Ne, flag, 0), ranges }))
    }
}

fn placing_directive(placed: &PlacedSchedule, func: FuncId) -> Span {
    let written = placed.schedule.of(func);
    written.store.as_ref().or(written.compute.as_ref()).map_or(placed.schedule.func(func).span, |level| level.1)
}

pub fn overfull_thread(placed: &PlacedSchedule, func: FuncId, bytes: u64) -> Diagnostic {
    let (name, limit) = (placed.schedule.name(func), Limits::MAX_PRIVATE_BYTES);
    let message = format!("with `{name}` in its registers, a thread needs {bytes} bytes, and the limit is {limit}");
    Diagnostic::limit(placing_directive(placed, func), message)
        .hint(format!("compute `{name}` at a loop further in, outside the thread loops, or at the root"))
}
