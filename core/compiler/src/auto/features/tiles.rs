//! The features of tiles in workgroup memory: how the threads divide each, and how much memory they take together.

use smallvec::SmallVec;
use tintype_ir::FuncId;

use super::{Anchor, FeatureExtractor, FuncMapping, symbol};
use crate::auto::butterflies::{Butterflies, Spread};
use crate::auto::choices::{KernelShape, SharedTile, Sizes};
use crate::auto::footprint::{DimFootprint, Footprint, workgroup_box};
use crate::auto::memory::{MemoryLayout, StoredDim};

/// Bounds the search, and the kernels of a long chain on a small image, where nothing else would.
const MAX_SHARED_TILES: usize = 5;
/// The tiles of butterflies have no margins to grow, so their chains may be longer.
const MAX_BUTTERFLY_TILES: usize = 24;
const MAX_SHARED_POINTS: i64 = 64;

/// A tile, for the count of workgroup memory. Blocks with higher numbers run earlier.
pub struct WorkgroupTile {
    bytes: f32,
    components: f32,
    is_vectorized: bool,
    /// The blocks that compute it and that last read it, unless it is refilled in a loop.
    lifetime: Option<[usize; 2]>,
    /// Every thread computes a part of it, with no guard.
    is_whole: bool,
}

/// The memory for `tiles`, latest first, when dead ones are reused as in lowering.
pub fn workgroup_bytes(tiles: &[WorkgroupTile], limit: f32) -> f32 {
    let total = |in_place: bool| {
        let mut kept = SmallVec::<[(&WorkgroupTile, usize); 4]>::new();
        let mut total = 0.0;
        for tile in tiles.iter().rev() {
            let Some([first, last]) = tile.lifetime else {
                total += tile.bytes * tile.components;
                continue;
            };
            let is_free = |(earlier, dies): &&mut (&WorkgroupTile, usize)| {
                (*dies > first || (*dies == first && in_place && tile.is_whole))
                    && earlier.is_vectorized == tile.is_vectorized
                    && earlier.bytes >= tile.bytes
                    && earlier.components >= tile.components
            };
            match kept.iter_mut().find(is_free) {
                Some(earlier) => earlier.1 = last,
                None => {
                    kept.push((tile, last));
                    total += tile.bytes * tile.components;
                }
            }
        }
        total
    };
    Some(total(false)).filter(|&bytes| bytes <= limit).unwrap_or_else(|| total(true))
}

impl FeatureExtractor<'_> {
    /// Counts the reads and the stores of a tile in workgroup memory, and gives the part that one thread computes.
    pub(super) fn share(
        &mut self,
        func: FuncId,
        footprints: &[Footprint],
        shared: SharedTile,
        shape: &KernelShape,
        is_computed: bool,
    ) -> Option<Footprint> {
        let (profile, main) = (self.graph.profile(func), self.blocks[0]);
        let outer_loop = self.blocks[footprints[0].block].outer_loop.filter(|_| shared.per_iteration);
        let is_in_loop = footprints.iter().all(|footprint| self.blocks[footprint.block].outer_loop == outer_loop);
        let mut shared_box = workgroup_box(footprints, &profile.region, outer_loop.is_some());
        for (dimension, dim) in shared_box.iter_mut().enumerate() {
            if footprints.iter().any(|footprint| footprint.dims[dimension].is_unbounded) {
                *dim = DimFootprint::constant(profile.region[dimension]);
            }
        }
        let (node, none) = (self.graph.node(func), Butterflies::default());
        let butterflies = if is_computed { &node.butterflies } else { &none };
        let extents: Sizes = shared_box.iter().map(|dim| dim.iteration.extent()).collect();
        let max_threads =
            if shared.per_iteration || self.shares_per_iteration { main.threads } else { main.threads * 1.126 };
        let is_possible = self.tiles.len() < if node.is_permuted { MAX_BUTTERFLY_TILES } else { MAX_SHARED_TILES }
            && main.anchor.is_some()
            && main.threads > 1.0
            && (!shared.per_iteration || (outer_loop.is_some() && is_in_loop));
        let leading =
            if shared.is_transposed { lane_dimension(&footprints[0]) } else { Some(0) }.filter(|_| is_possible);
        let tile =
            leading.and_then(|leading| thread_tile(&extents, shared.width, leading, max_threads as i64, butterflies));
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
        let mut spread: Spread = (0..tile.len()).map(|it| butterflies.spread(it, tile[it], extents[it], 1)).collect();
        // Butterflies load single words, whose addresses cost more in an array of vectors.
        let is_scalar = spread[0].is_some() || (node.is_permuted && tile[0].count_ones() == 1);
        let run = if is_scalar { 1 } else { tile[0] };
        let layout = MemoryLayout {
            dims: &dimensions,
            line_bytes: self.graph.target.speed.cache_line_bytes,
            element_bytes: 4.0,
            is_global: false,
            is_padded: run % 4 == 0,
            is_swizzled: node.is_permuted && extents.iter().product::<i64>() % 32 == 0,
        };
        for footprint in footprints {
            self.access(func, footprint, &layout, false);
            self.count_live(func, footprint, profile.words);
        }
        let (mut dims, mut threads, mut warp) = (shared_box, 1, 32);
        for (dimension, dim) in dims.iter_mut().enumerate() {
            let along = (extents[dimension] - 1) / tile[dimension] + 1;
            *dim = dim
                .distributed(tile[dimension], along.min(warp), symbol(func, dimension))
                .spread_over(spread[dimension]);
            (threads, warp) = (threads * along, (warp + along - 1) / along);
        }
        let runs = outer_loop.map_or(1.0, |outer_loop| self.blocks[outer_loop].runs);
        let block = self.open_block(Some(Anchor::Threads(func)), threads as f32, runs, outer_loop);
        self.blocks[block].is_prefetched = shape.prefetches && outer_loop.is_some();
        let own = Footprint::dense(block, dims);
        // With no memory latency to hide behind, an iteration's index arithmetic and barriers count in full.
        self.count_instructions(block, if self.blocks[block].is_prefetched { 30.0 } else { 12.0 });
        self.access(func, &own, &layout, true);
        let row = if run > 1 { (extents[leading] + 3) / 4 * 4 } else { extents[leading] };
        let words = row * dimensions[1..].iter().map(|along| along.extent).product::<i64>();
        let last_reader = footprints.iter().map(|footprint| self.outermost(footprint.block)).min().unwrap_or(0);
        self.tiles.push(WorkgroupTile {
            bytes: ((words + 3) / 4 * 16) as f32,
            components: profile.words,
            is_vectorized: run % 4 == 0,
            lifetime: outer_loop.is_none().then_some([block, last_reader]),
            is_whole: node.is_permuted
                && threads as f32 == main.threads
                && extents.iter().zip(&profile.region).all(|(extent, all)| all.extent() % extent == 0),
        });
        self.features.threads = self.features.threads.max(threads as f32);
        self.features.barriers += runs * if outer_loop.is_some() { 1.5 } else { 1.0 };
        self.shares_per_iteration |= outer_loop.is_some();
        let anchor = outer_loop.and_then(|outer_loop| self.blocks[outer_loop].anchor);
        spread[0] = spread[0].or(is_scalar.then(|| tile[0] as u32 - 1));
        self.record(|| FuncMapping::Shared { func, anchor, tile, spread, leading });
        Some(own)
    }

    fn outermost(&self, block: usize) -> usize {
        std::iter::successors(Some(block), |&inner| self.blocks[inner].outer).last().unwrap_or(block)
    }
}

/// The dimension along which many of a warp's threads read, unless it is the first.
fn lane_dimension(footprint: &Footprint) -> Option<usize> {
    footprint.dims.iter().position(|dim| dim.lanes >= 8.0 && !dim.is_scattered).filter(|&dimension| dimension > 0)
}

/// Each thread's share of a tile in workgroup memory: `width` points along dimension 0 and along `leading`, and as tall
/// as it takes for `threads` to cover the tile.
fn thread_tile(extents: &[i64], width: i64, leading: usize, threads: i64, butterflies: &Butterflies) -> Option<Sizes> {
    let mut tile: Sizes = extents.iter().map(|_| 1).collect();
    let width = if butterflies.is_empty() { width } else { 1 };
    tile[0] = width.min(*extents.first()?);
    tile[leading] = width.min(extents[leading]);
    if extents.iter().map(|&extent| extent as f32).product::<f32>() > (threads * MAX_SHARED_POINTS) as f32 {
        return None;
    }
    let along = |tile: &[i64], dimension: usize| (extents[dimension] - 1) / tile[dimension] + 1;
    let is_enough = |tile: &[i64]| (0..tile.len()).map(|dimension| along(tile, dimension)).product::<i64>() <= threads;
    butterflies.grow(&mut tile, extents, is_enough);
    while !is_enough(&tile) {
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
