//! The features of a kernel's loads and stores, in buffers and in workgroup memory.

use smallvec::SmallVec;
use tintype_ir::FuncId;
use tintype_ir::interval::Interval;

use super::{Anchor, CodeBlock, FeatureExtractor, FuncMapping, symbol};
use crate::auto::choices::{KernelShape, SharedTile, Sizes};
use crate::auto::footprint::{DimFootprint, Footprint, workgroup_box};
use crate::auto::memory::{MemoryLayout, StoredDim, access_cost};
use crate::auto::profile::INTEGER;

/// Bounds the search, and the kernels of a long chain on a small image, where nothing else would.
const MAX_SHARED_TILES: usize = 5;
const MAX_SHARED_POINTS: i64 = 64;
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
        self.count_instructions(footprint.block, instructions + unpacking + addressing);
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
            self.access(func, footprint, &layout, false);
            self.count_live(footprint, profile.point_bytes.max(2.0) / 4.0);
            let point_bytes =
                if footprint.dims.iter().any(|dim| dim.is_scattered) { 32.0 } else { 1.5 * profile.point_bytes };
            let block = &mut self.blocks[footprint.block];
            block.reads_memory = true;
            // Loads in flight hold registers.
            block.live += (0.4 * footprint.points() * profile.point_bytes / 4.0).min(80.0);
            // Drivers hoist loop-invariant loads, which stay live through the loop.
            if block.outer_loop.is_some() && footprint.dims.iter().all(|dim| dim.symbols[1] == dim.symbols[2]) {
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

    /// Counts the reads and the stores of a tile in workgroup memory, and gives the part that one thread computes.
    pub(super) fn share(
        &mut self,
        func: FuncId,
        footprints: &[Footprint],
        shared: SharedTile,
        shape: &KernelShape,
    ) -> Option<Footprint> {
        let (profile, main) = (self.graph.profile(func), self.blocks[0]);
        let outer_loop = self.blocks[footprints[0].block].outer_loop.filter(|_| shared.per_iteration);
        let is_in_loop = footprints.iter().all(|footprint| self.blocks[footprint.block].outer_loop == outer_loop);
        let shared_box = workgroup_box(footprints, &profile.region, outer_loop.is_some());
        let extents: Sizes = shared_box.iter().map(|dim| dim.iteration.extent()).collect();
        let max_threads =
            if shared.per_iteration || self.shares_per_iteration { main.threads } else { main.threads * 1.126 };
        let tiles = self.blocks[1..].iter().filter(|block| matches!(block.anchor, Some(Anchor::Threads(_)))).count();
        let is_possible = tiles < MAX_SHARED_TILES
            && main.anchor.is_some()
            && main.threads > 1.0
            && (!shared.per_iteration || (outer_loop.is_some() && is_in_loop));
        let leading =
            if shared.is_transposed { lane_dimension(&footprints[0]) } else { Some(0) }.filter(|_| is_possible);
        let tile = leading.and_then(|leading| thread_tile(&extents, shared.width, leading, max_threads as i64));
        let Some((leading, tile)) = leading.zip(tile) else {
            self.fits = false;
            return None;
        };
        let mut dimensions: SmallVec<[_; 4]> = shared_box
            .iter()
            .enumerate()
            .map(|(index, dim)| StoredDim { dimension: index, min: dim.iteration.lo, extent: extents[index] })
            .collect();
        dimensions[..=leading].rotate_right(1);
        let layout = MemoryLayout {
            dims: &dimensions,
            line_bytes: self.graph.target.speed.cache_line_bytes,
            element_bytes: 4.0,
            is_global: false,
            is_padded: tile[0] % 4 == 0,
        };
        for footprint in footprints {
            self.access(func, footprint, &layout, false);
            self.count_live(footprint, profile.words);
        }
        let (mut dims, mut threads, mut warp) = (shared_box, 1, 32);
        for (dimension, dim) in dims.iter_mut().enumerate() {
            let along = (extents[dimension] - 1) / tile[dimension] + 1;
            *dim = dim.distributed(tile[dimension], along.min(warp), symbol(func, dimension));
            (threads, warp) = (threads * along, (warp + along - 1) / along);
        }
        let runs = outer_loop.map_or(1.0, |outer_loop| self.blocks[outer_loop].runs);
        let block = self.open_block(Some(Anchor::Threads(func)), threads as f32, runs, outer_loop);
        self.blocks[block].is_prefetched = shape.prefetches && outer_loop.is_some();
        let own = Footprint::dense(block, dims);
        // With no memory latency to hide behind, an iteration's index arithmetic and barriers count in full.
        self.count_instructions(block, if self.blocks[block].is_prefetched { 30.0 } else { 12.0 });
        self.access(func, &own, &layout, true);
        let row = if tile[0] > 1 { (extents[leading] + 3) / 4 * 4 } else { extents[leading] };
        let words = row * dimensions[1..].iter().map(|along| along.extent).product::<i64>();
        self.features.shared_bytes += ((words + 3) / 4 * 16) as f32 * profile.words;
        self.features.threads = self.features.threads.max(threads as f32);
        self.features.barriers += runs * if outer_loop.is_some() { 1.5 } else { 1.0 };
        self.shares_per_iteration |= outer_loop.is_some();
        let anchor = outer_loop.and_then(|outer_loop| self.blocks[outer_loop].anchor);
        self.record(|| FuncMapping::Shared { func, anchor, tile, leading });
        Some(own)
    }
}

/// The dimension along which many of a warp's threads read, unless it is the first.
fn lane_dimension(footprint: &Footprint) -> Option<usize> {
    footprint.dims.iter().position(|dim| dim.lanes >= 8.0 && !dim.is_scattered).filter(|&dimension| dimension > 0)
}

/// Each thread's share of a tile in workgroup memory: `width` points along dimension 0 and along `leading`, and as tall
/// as it takes for `threads` to cover the tile.
fn thread_tile(extents: &[i64], width: i64, leading: usize, threads: i64) -> Option<Sizes> {
    let mut tile: Sizes = extents.iter().map(|_| 1).collect();
    tile[0] = width.min(*extents.first()?);
    tile[leading] = width.min(extents[leading]);
    if extents.iter().map(|&extent| extent as f32).product::<f32>() > (threads * MAX_SHARED_POINTS) as f32 {
        return None;
    }
    let along = |tile: &[i64], dimension: usize| (extents[dimension] - 1) / tile[dimension] + 1;
    while (0..tile.len()).map(|dimension| along(&tile, dimension)).product::<i64>() > threads {
        // Channels first, since they share the most work.
        let divided = || (1..tile.len()).filter(|&dimension| along(&tile, dimension) > 1);
        match divided()
            .rfind(|&dimension| extents[dimension] <= 4)
            .or_else(|| divided().max_by_key(|&dimension| extents[dimension]))
        {
            Some(dimension) if dimension == leading => tile[dimension] += width,
            Some(dimension) => tile[dimension] = (extents[dimension] - 1) / (along(&tile, dimension) - 1) + 1,
            None => tile[0] += width,
        }
    }
    (tile.iter().product::<i64>() <= MAX_SHARED_POINTS).then_some(tile)
}
