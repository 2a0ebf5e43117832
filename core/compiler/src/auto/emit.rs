//! Emits the directives that carry out the search's [`Choices`].

use rustc_hash::FxHashMap;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{DirectiveKind, FuncId, FuncRef, LoopKind};

use super::choices::{Choices, KernelShape, Location, Sizes};
use super::cost_model::CostModel;
use super::features::{Anchor, FuncMapping};
use super::graph::{Constraint, Graph};
use super::loops::{
    flatten_threads, fuse_serial_loops, innermost_level, map_registers, map_root, map_searched_root, map_shared,
};
use super::scans;
use super::search::Search;
use crate::schedule::{LoopLevel, Schedule};

type Emitted<T = ()> = Result<T, Diagnostic>;

struct Emitter<'a> {
    schedule: &'a mut Schedule,
    graph: &'a Graph,
    locations: &'a [Location],
    /// For a root Func that is updated in registers: the wrapper that has its buffer.
    wrappers: FxHashMap<FuncId, FuncId>,
}

pub fn emit(schedule: &mut Schedule, graph: &Graph, choices: &Choices) -> Emitted {
    let mut wrappers = FxHashMap::default();
    for &root in choices.shapes.keys() {
        // Updating in registers and storing once beats a pass through memory for each stage.
        if graph.node(root).constraint != Constraint::FixedLoops && schedule.func(root).has_updates() {
            wrappers.extend(schedule.wrap_for_storage(root)?.map(|wrapper| (root, wrapper)));
        }
    }
    let mut emitter = Emitter { schedule, graph, locations: &choices.locations, wrappers };
    let mut search = Search::new(graph, CostModel::new(&graph.target), choices.locations.clone());
    let mut is_mapped = vec![false; choices.locations.len()];
    for &root in graph.order.iter().rev() {
        if let Some(shape) = choices.shapes.get(&root) {
            emitter.kernel(root, shape, &search.mappings(root, shape), &mut is_mapped)?;
        }
    }
    schedule.promote_wrappers();
    Ok(())
}

impl Emitter<'_> {
    fn kernel(
        &mut self,
        root: FuncId,
        shape: &KernelShape,
        mappings: &[FuncMapping],
        is_mapped: &mut [bool],
    ) -> Emitted {
        self.root(root, shape)?;
        for mapping in mappings {
            let func = mapping.func();
            match (mapping, std::mem::replace(&mut is_mapped[func.index()], true)) {
                // A second kernel computes it too, so no one loop can host its tile.
                (FuncMapping::Registers { .. }, true) if func != root => {
                    self.schedule.compute_at(func, LoopLevel::Inline)?;
                }
                (FuncMapping::Registers { anchor, unrolled, .. }, _) => {
                    self.registers(func, *anchor, unrolled, shape)?
                }
                (FuncMapping::Shared { anchor, tile, spread, leading, .. }, _) => {
                    let is_buffer = self.locations[func.index()] == Location::Root;
                    let func = if is_buffer { self.staging_copy(func, root, mappings, *leading)? } else { func };
                    if self.place_shared(root, func, *anchor, shape)? {
                        map_shared(&mut self.schedule.stage(func, 0), tile, spread)?;
                    }
                }
                (FuncMapping::Buffer(_) | FuncMapping::Inline(_), _) => {}
            }
        }
        Ok(())
    }

    /// The Func that has `func`'s buffer.
    fn stored(&self, func: FuncId) -> FuncId {
        self.wrappers.get(&func).copied().unwrap_or(func)
    }

    fn root(&mut self, root: FuncId, shape: &KernelShape) -> Emitted {
        let (graph, extents) = (self.graph, self.graph.extents(root));
        if graph.node(root).constraint != Constraint::FixedLoops {
            let stored = self.stored(root);
            self.schedule.compute_at(stored, LoopLevel::Root)?;
            let (spread, transposed) = (graph.root_spread(root, &shape.tile), graph.node(root).transposed);
            return map_searched_root(self.schedule, stored, &extents, shape, &spread, transposed);
        }
        if self.schedule.of(root).compute.is_none() {
            self.schedule.compute_at(root, LoopLevel::Root)?;
        }
        let own = self.schedule.of(root);
        if !matches!(own.compute, Some((LoopLevel::Root, _))) || own.bounds.iter().any(Option::is_some) {
            return Ok(());
        }
        if own.nests[0].is_unscheduled() && !own.inlines_definition && !graph.node(root).is_host {
            let is_large = graph.profile(root).volume > 8.0 * graph.target.speed.saturating_threads as f32;
            map_root(self.schedule, root, &extents, &graph.shape(root, [if is_large { 4 } else { 1 }, 1], 32))?;
        }
        scans::map_serial_updates(self.schedule, graph, root, shape)
    }

    fn trip_counts(&self, func: FuncId, stage: usize) -> Vec<i64> {
        self.graph.profile(func).stages[stage].loops.iter().map(|range| range.extent()).collect()
    }

    fn level(&self, anchor: Anchor) -> Option<LoopLevel> {
        match anchor {
            Anchor::Threads(func) => innermost_level(self.schedule, self.stored(func), 0, LoopKind::GpuThreads),
            Anchor::Loop(func, stage) => innermost_level(self.schedule, func, stage, LoopKind::Serial),
        }
    }

    fn registers(&mut self, func: FuncId, anchor: Option<Anchor>, unrolled: &[Sizes], shape: &KernelShape) -> Emitted {
        if self.graph.node(func).constraint == Constraint::MustInline {
            return Ok(());
        }
        let level = anchor.and_then(|anchor| self.level(anchor));
        self.schedule.compute_at(func, level.unwrap_or(LoopLevel::Inline))?;
        for (stage, unrolled) in unrolled.iter().enumerate() {
            let trip_counts = self.trip_counts(func, stage);
            map_registers(&mut self.schedule.stage(func, stage), &trip_counts, unrolled, shape.unroll_inside_rows)?;
        }
        Ok(())
    }

    /// A wrapper of `func`'s buffer for its readers in one kernel, stored with the dimension `leading` innermost.
    fn staging_copy(
        &mut self,
        func: FuncId,
        root: FuncId,
        mappings: &[FuncMapping],
        leading: usize,
    ) -> Emitted<FuncId> {
        let is_in_kernel = |&&reader: &&FuncId| {
            reader == root
                || (self.locations[reader.index()] != Location::Root
                    && mappings.iter().any(|mapping| mapping.func() == reader))
        };
        let readers = &self.graph.node(func).readers;
        let in_kernel: Vec<FuncId> = readers.iter().filter(is_in_kernel).copied().collect();
        let directive = match in_kernel.len() < readers.len() {
            true => DirectiveKind::In { reader: FuncRef::Defined(in_kernel[0]) },
            false => DirectiveKind::InAll,
        };
        let copy = self.schedule.emit(self.stored(func), directive)?;
        let mut order = self.schedule.of(copy).storage_order.clone();
        order[..=leading].rotate_right(1);
        self.schedule.store_in_order(copy, &order)?;
        Ok(copy)
    }

    /// False if the kernel has no loop for it.
    fn place_shared(
        &mut self,
        root: FuncId,
        func: FuncId,
        anchor: Option<Anchor>,
        shape: &KernelShape,
    ) -> Emitted<bool> {
        let prefetches = shape.prefetches && anchor.is_some();
        if let Some(Anchor::Loop(host, stage)) = anchor.filter(|_| prefetches) {
            let trip_counts = self.trip_counts(host, stage);
            fuse_serial_loops(&mut self.schedule.stage(host, stage), &trip_counts)?;
        }
        let host = self.stored(root);
        let level = match anchor {
            Some(anchor) => self.level(anchor),
            None => innermost_level(self.schedule, host, 0, LoopKind::GpuBlocks),
        };
        let Some(level) = level else { return Ok(false) };
        flatten_threads(&mut self.schedule.stage(host, 0))?;
        self.schedule.compute_at(func, level)?;
        if anchor.is_some() {
            self.schedule.emit(func, DirectiveKind::GpuShare)?;
        }
        if prefetches {
            self.schedule.emit(func, DirectiveKind::GpuPrefetch)?;
        }
        Ok(true)
    }
}
