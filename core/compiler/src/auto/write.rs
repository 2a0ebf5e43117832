//! Writes a design into the schedule, as places and loops.

use rustc_hash::FxHashMap;

use super::design::{Design, Place, Shape};
use super::estimate::{Anchor, Detail};
use super::graph::{Freedom, Graph, is_untouched};
use super::kernel::{flatten_threads, fuse_rounds, innermost, map_registers, map_root, map_shared};
use super::machine::Machine;
use super::scans;
use super::search::Search;
use crate::schedule::{LoopLevel, Schedule};
use tintype_ir::{FuncId, LoopKind};

struct Writer<'a> {
    schedule: &'a mut Schedule,
    graph: &'a Graph,
    /// The copy that has a root Func's buffer, where the Func itself is updated in registers.
    stand_ins: FxHashMap<FuncId, FuncId>,
}

pub fn write(schedule: &mut Schedule, graph: &Graph, design: &Design) {
    let mut writer = Writer { schedule, graph, stand_ins: FxHashMap::default() };
    for &root in design.shapes.keys() {
        // Updating in registers and storing once beats a pass through memory for each stage.
        if graph.node(root).freedom != Freedom::Fixed && writer.schedule.func(root).has_updates() {
            writer.stand_ins.extend(writer.schedule.stand_in(root).map(|copy| (root, copy)));
        }
    }
    let mut search = Search::new(graph, Machine::new(&graph.target), design.places.clone());
    let mut is_written = vec![false; design.places.len()];
    for &root in graph.order.iter().rev() {
        let Some(shape) = design.shapes.get(&root) else { continue };
        writer.root(root, shape);
        let details = search.details(root, shape);
        for detail in &details {
            let func = detail.func();
            match (detail, std::mem::replace(&mut is_written[func.index()], true)) {
                // A second kernel computes it too, so it has no one place for a tile.
                (Detail::Registers { .. }, true) if func != root => writer.schedule.set_level(func, LoopLevel::Inline),
                (Detail::Registers { anchor, unrolled, .. }, _) => writer.registers(func, *anchor, unrolled, shape),
                (Detail::Shared { anchor, tile, leading, .. }, _) if design.places[func.index()] == Place::Root => {
                    let copy = writer.stage(func, root, &details, design);
                    writer.schedule.of_mut(copy).storage_order[..=*leading].rotate_right(1);
                    writer.shared(root, copy, *anchor, tile, shape);
                }
                (Detail::Shared { anchor, tile, .. }, _) => writer.shared(root, func, *anchor, tile, shape),
                (Detail::Buffer(_) | Detail::Inline(_), _) => {}
            }
        }
    }
}

impl Writer<'_> {
    fn stored(&self, func: FuncId) -> FuncId {
        self.stand_ins.get(&func).copied().unwrap_or(func)
    }

    fn root(&mut self, root: FuncId, shape: &Shape) {
        let extents: Vec<i64> = self.graph.profile(root).region.iter().map(|range| range.extent()).collect();
        if self.graph.node(root).freedom != Freedom::Fixed {
            let stored = self.stored(root);
            self.schedule.set_level(stored, LoopLevel::Root);
            return map_root(self.schedule, stored, &extents, shape);
        }
        if self.schedule.of(root).compute.is_none() {
            self.schedule.set_level(root, LoopLevel::Root);
        }
        let own = self.schedule.of(root);
        if matches!(own.compute, Some((LoopLevel::Root, _))) && own.bounds.iter().all(Option::is_none) {
            if is_untouched(&own.nests[0]) && !own.inlines_definition && !self.graph.node(root).is_host {
                let is_large =
                    self.graph.profile(root).volume > 8.0 * self.graph.target.speed.saturating_threads as f32;
                map_root(self.schedule, root, &extents, &self.graph.shape(root, [if is_large { 4 } else { 1 }, 1], 32));
            }
            scans::map(self.schedule, self.graph, root, shape);
        }
    }

    fn counts(&self, func: FuncId, stage: usize) -> Vec<i64> {
        self.graph.profile(func).stages[stage].loops.iter().map(|range| range.extent()).collect()
    }

    fn level(&self, anchor: Anchor) -> Option<LoopLevel> {
        let (host, stage, kind) = match anchor {
            Anchor::Threads(func) => (self.stored(func), 0, LoopKind::GpuThreads),
            Anchor::Loop(func, stage) => (func, stage, LoopKind::Serial),
        };
        Some(LoopLevel::At(host, innermost(&self.schedule.of(host).nests[stage], kind)?))
    }

    fn registers(&mut self, func: FuncId, anchor: Option<Anchor>, unrolled: &[super::design::Sizes], shape: &Shape) {
        if self.graph.node(func).freedom == Freedom::Pinned {
            return;
        }
        let level = anchor.and_then(|anchor| self.level(anchor));
        self.schedule.set_level(func, level.unwrap_or(LoopLevel::Inline));
        for (stage, unrolled) in unrolled.iter().enumerate() {
            let counts = self.counts(func, stage);
            map_registers(&mut self.schedule.of_mut(func).nests[stage], &counts, unrolled, shape.steps_inside);
        }
    }

    /// A copy of `func`'s buffer for its readers in one kernel.
    fn stage(&mut self, func: FuncId, root: FuncId, details: &[Detail], design: &Design) -> FuncId {
        let is_inside = |&&reader: &&FuncId| {
            reader == root
                || (design.places[reader.index()] != Place::Root
                    && details.iter().any(|detail| detail.func() == reader))
        };
        let readers = &self.graph.node(func).readers;
        let inside: Vec<FuncId> = readers.iter().filter(is_inside).copied().collect();
        let (stored, span) = (self.stored(func), self.schedule.func(func).span);
        let reader = (inside.len() < readers.len()).then(|| inside[0]);
        self.schedule.wrapper(stored, reader, span).expect("the reader calls it")
    }

    fn shared(&mut self, root: FuncId, func: FuncId, anchor: Option<Anchor>, tile: &[i64], shape: &Shape) {
        let prefetches = shape.prefetches && anchor.is_some();
        if let Some(Anchor::Loop(host, stage)) = anchor.filter(|_| prefetches) {
            let counts = self.counts(host, stage);
            fuse_rounds(&mut self.schedule.of_mut(host).nests[stage], &counts);
        }
        let (host, span) = (self.stored(root), self.schedule.func(func).span);
        let outside =
            innermost(&self.schedule.of(host).nests[0], LoopKind::GpuBlocks).map(|name| LoopLevel::At(host, name));
        let Some(level) = anchor.map_or(outside, |anchor| self.level(anchor)) else { return };
        flatten_threads(&mut self.schedule.of_mut(host).nests[0]);
        self.schedule.set_level(func, level);
        self.schedule.of_mut(func).shared = anchor.map(|_| span);
        self.schedule.of_mut(func).prefetched = prefetches.then_some(span);
        map_shared(&mut self.schedule.of_mut(func).nests[0], tile);
    }
}
