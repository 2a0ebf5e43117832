//! The features of a kernel's loads and stores, in buffers and in workgroup memory.

use tintype_ir::FuncId;
use tintype_ir::interval::Interval;

use super::{Anchor, CodeBlock, FeatureExtractor, FuncMapping};
use crate::auto::footprint::{DimFootprint, Footprint, workgroup_box};
use crate::auto::memory::{MemoryLayout, StoredDim, access_cost};
use crate::auto::profile::INTEGER;

/// The working set that a workgroup can expect to stay in its core's L1 cache.
const L1_BYTES: f32 = 48.0 * 1024.0;

/// The weight of a prefetched word, which must be in a register but replaces a load in flight.
const PREFETCH_LIVENESS: f32 = 1.5;

impl<'a> FeatureExtractor<'a> {
    /// Counts the loads or the stores of a footprint.
    pub(super) fn access(&mut self, func: FuncId, footprint: &Footprint, layout: &MemoryLayout, is_store: bool) {
        let profile = self.graph.profile(func);
        let (instructions, transactions) = access_cost(&footprint.dims, footprint.count, layout);
        let (instructions, is_packed) = (instructions * profile.words * footprint.copies, layout.element_bytes < 4.0);
        if layout.is_global && !is_store && !self.blocks[footprint.block].is_prefetched {
            let CodeBlock { runs, anchor, .. } = self.blocks[footprint.block];
            let is_in_loop = runs > 1.0 && !matches!(anchor, Some(Anchor::Threads(_)));
            self.features.exposed_loads += instructions * transactions * runs * if is_in_loop { 4.5 } else { 1.0 };
        }
        let unpacking = if is_packed { footprint.points() * INTEGER } else { 0.0 };
        let is_indirect = footprint.copies > 1.0 || footprint.dims.iter().any(|dim| dim.is_scattered);
        let addressing = if is_indirect { 4.0 * footprint.copies } else { 2.0 };
        let each = if layout.is_global && footprint.dims.iter().any(|dim| dim.is_gathered) { 3.0 } else { 1.0 };
        self.count_instructions(footprint.block, each * instructions + unpacking + addressing);
        let total = instructions * transactions * self.blocks[footprint.block].executions();
        *if layout.is_global {
            &mut self.features.global_transactions
        } else {
            &mut self.features.workgroup_transactions
        } += total;
    }

    pub(super) fn buffer_layout(&self, func: FuncId) -> MemoryLayout<'a> {
        let (profile, dimensions) = (self.graph.profile(func), &self.graph.node(func).layout);
        let line_bytes = self.graph.target.speed.cache_line_bytes;
        MemoryLayout {
            dims: dimensions,
            line_bytes,
            element_bytes: profile.point_bytes / profile.words,
            is_global: true,
            is_padded: true,
            is_swizzled: false,
        }
    }

    pub(super) fn read(&mut self, func: FuncId, footprints: &[Footprint]) {
        let (profile, layout) = (self.graph.profile(func), self.buffer_layout(func));
        let is_table = profile.is_foldable && profile.stages.is_empty();
        if footprints.iter().all(|footprint| footprint.count == 0.0 || (is_table && footprint.is_constant())) {
            return;
        }
        self.record(|| FuncMapping::Buffer(func));
        // Memory comes in sectors of 32 bytes.
        let slack = (24.0 / layout.element_bytes) as i64;
        let bytes_of = |dims: &[DimFootprint], ends: fn(&DimFootprint) -> Interval| {
            let along = |(index, &StoredDim { dimension, extent: all, .. }): (usize, &StoredDim)| {
                (ends(&dims[dimension]).extent() + if index == 0 { slack } else { 0 }).min(all) as f32
            };
            profile.point_bytes * layout.dims.iter().enumerate().map(along).product::<f32>()
        };
        let mut separately = 0.0;
        for footprint in footprints {
            // Drivers hoist loop-invariant loads, which stay live through the loop.
            let CodeBlock { outer_loop, outer, .. } = self.blocks[footprint.block];
            let is_invariant =
                outer_loop.is_some() && footprint.dims.iter().all(|dim| dim.symbols[1] == dim.symbols[2]);
            match outer.filter(|_| is_invariant && outer_loop == Some(footprint.block)) {
                Some(block) => self.access(func, &Footprint { block, ..footprint.clone() }, &layout, false),
                None => self.access(func, footprint, &layout, false),
            }
            self.count_live(func, footprint, profile.point_bytes.max(2.0) / 4.0);
            // A workgroup that takes only a sliver of each long row still fetches a sector of it.
            let sliver = layout
                .dims
                .first()
                .filter(|row| row.extent > 8 && footprint.dims[1..].iter().any(|dim| dim.lanes > 1.0));
            let in_sector = sliver.map_or(32.0, |row| footprint.dims[row.dimension].workgroup.extent() as f32);
            let point_bytes = match footprint.dims.iter().any(|dim| dim.is_scattered) {
                true => 32.0,
                false => (1.5 * profile.point_bytes).max(32.0 / in_sector),
            };
            let block = &mut self.blocks[footprint.block];
            block.reads_memory = true;
            // Loads in flight hold registers, and gathered ones hold their addresses and whole words.
            block.live += match footprint.dims.iter().any(|dim| dim.is_gathered) {
                true => footprint.points().min(200.0),
                false => (0.4 * footprint.points() * profile.point_bytes / 4.0).min(80.0),
            };
            if is_invariant {
                block.live += footprint.points();
            }
            separately += block.runs
                * bytes_of(&footprint.dims, |dim| dim.iteration).min(point_bytes * footprint.points() * block.threads);
            if let Some(outer_loop) = block.outer.filter(|_| block.is_prefetched) {
                self.blocks[outer_loop].live += PREFETCH_LIVENESS * footprint.points() * profile.point_bytes / 4.0;
            }
        }
        let together = bytes_of(&workgroup_box(footprints, &profile.region, false), |dim| dim.workgroup);
        let is_repeated = footprints.iter().any(|footprint| self.blocks[footprint.block].runs > 1.0);
        let fetched = if together <= L1_BYTES || !is_repeated { together.min(separately) } else { separately };
        let bytes = (profile.volume * profile.point_bytes).min(fetched * self.features.workgroups);
        self.features.cached_bytes += fetched;
        let is_cached = bytes <= self.graph.target.speed.cache_bytes && !profile.stages.is_empty();
        self.features.memory_bytes += if is_cached { 0.2 * bytes } else { bytes };
        self.features.buffers += 1.0;
    }
}
