//! Extracts the cost model's features, by propagating one workgroup's footprints from a kernel's root to its inputs.
//!
//! It counts distinct points, as lowering's value numbering will, so it sees the common subexpressions within a tile.

use std::collections::BinaryHeap;

use smallvec::SmallVec;
use tintype_ir::FuncId;
use tintype_ir::interval::Interval;

use super::choices::{KernelShape, Location, SharedTile, Sizes};
use super::cost_model::Features;
use super::footprint::{DimFootprint, DimFootprints, Footprint, Range, volume, workgroup_box};
use super::graph::{Constraint, Graph};
use super::memory::{MemoryLayout, StoredDim, access_cost};
use super::profile::{INTEGER, StageProfile};

/// Inlining deeper than this would overflow a browser's stack in lowering.
const MAX_DEPTH: u32 = 700;
/// Bounds the search, and the kernels of a long chain on a small image, where nothing else would.
const MAX_SHARED_TILES: usize = 5;
const MAX_SHARED_POINTS: i64 = 64;
/// An update of at most this many steps is unrolled, like a short reduction.
const MAX_UNROLLED_UPDATE_STEPS: f32 = 32.0;
/// The working set that a workgroup can expect to stay in its core's L1 cache.
const L1_BYTES: f32 = 48.0 * 1024.0;
/// A buffer this small is still in the L2 cache when the next kernel reads it.
const L2_BYTES: f32 = 12e6;

/// The weight of an accumulator among live values: it and its operands must be in registers, where others only may be.
const ACCUMULATOR_LIVENESS: f32 = 3.2;
/// The weight of a prefetched word, which must be in a register but replaces a load in flight.
const PREFETCH_LIVENESS: f32 = 1.5;

/// The loop whose body a block of code is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Anchor {
    /// The thread loop of the kernel's root, or of a Func in workgroup memory.
    Threads(FuncId),
    /// The innermost rolled loop of a stage of a Func that has a register tile.
    Loop(FuncId, usize),
}

/// A block of straight-line code, within which common subexpressions are shared.
#[derive(Clone, Copy)]
struct CodeBlock {
    anchor: Option<Anchor>,
    threads: f32,
    /// How often a thread runs it.
    runs: f32,
    /// The block of the enclosing loop, if a tile can be shared for each iteration of that.
    outer_loop: Option<usize>,
    /// The values that are live in it, and the enclosing block, whose values stay live too.
    live: f32,
    outer: Option<usize>,
    reads_memory: bool,
    /// It computes a per-iteration tile from loads that the previous iteration issued.
    is_prefetched: bool,
}

impl CodeBlock {
    /// How often a warp of the workgroup runs it.
    fn executions(&self) -> f32 {
        self.runs * (self.threads / 32.0).ceil()
    }
}

/// How a Func is mapped within a kernel, as feature extraction settles it from the choices.
#[derive(Clone, Debug)]
pub enum FuncMapping {
    /// A Func with updates, inside threads: the loop of its register tile if it has one, and each stage's unroll
    /// factors.
    Registers {
        func: FuncId,
        anchor: Option<Anchor>,
        unrolled: Vec<Sizes>,
    },
    /// A Func in workgroup memory, or a buffer's copy there. With no anchor it is outside the thread loops.
    Shared {
        func: FuncId,
        anchor: Option<Anchor>,
        tile: Sizes,
        /// The dimension that its rows run along.
        leading: usize,
    },
    Buffer(FuncId),
    Inline(FuncId),
}

impl FuncMapping {
    pub fn func(&self) -> FuncId {
        let (Self::Registers { func, .. } | Self::Shared { func, .. } | Self::Buffer(func) | Self::Inline(func)) =
            *self;
        func
    }
}

pub struct FeatureExtractor<'a> {
    graph: &'a Graph,
    /// By Func.
    needs: Vec<Vec<Footprint>>,
    pending: BinaryHeap<(usize, FuncId)>,
    blocks: Vec<CodeBlock>,
    features: Features,
    has_side_effects: bool,
    /// A tile is shared for each iteration of a loop, so every thread runs that loop speculatively.
    shares_per_iteration: bool,
    fits: bool,
    /// Filled only if it is `Some`.
    pub mappings: Option<Vec<FuncMapping>>,
}

impl<'a> FeatureExtractor<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let (pending, blocks, features) = Default::default();
        let needs = vec![Vec::new(); graph.nodes.len()];
        Self {
            graph,
            needs,
            pending,
            blocks,
            features,
            has_side_effects: false,
            shares_per_iteration: false,
            fits: true,
            mappings: None,
        }
    }

    /// `None` if the kernel would be illegal, or wouldn't fit the device.
    pub fn extract(&mut self, root: FuncId, shape: &KernelShape, locations: &[Location]) -> Option<Features> {
        self.blocks.clear();
        (self.features, self.has_side_effects, self.shares_per_iteration, self.fits) =
            (Features::default(), false, false, true);
        match self.graph.node(root).constraint {
            Constraint::FixedLoops => self.fixed_root(root, shape),
            _ => self.tiled_root(root, shape),
        }
        while let Some((_, func)) = self.pending.pop() {
            let mut footprints = std::mem::take(&mut self.needs[func.index()]);
            match locations[func.index()] {
                _ if !self.fits => {}
                Location::Inline => self.inline(func, &footprints, shape),
                Location::Workgroup(shared) => {
                    self.fits &= !self.graph.profile(func).has_side_effects || !shared.per_iteration;
                    self.share(func, &footprints, shared, shape)
                        .into_iter()
                        .for_each(|own| self.evaluate(func, 0, &own));
                }
                Location::Root => match shape.staged.iter().find(|staged| staged.0 == func) {
                    Some(&(_, shared)) => {
                        self.share(func, &footprints, shared, shape).into_iter().for_each(|own| self.read(func, &[own]))
                    }
                    None => self.read(func, &footprints),
                },
            }
            footprints.clear();
            self.needs[func.index()] = footprints;
        }
        for block in &self.blocks {
            let around = std::iter::successors(Some(block), |inner| Some(&self.blocks[inner.outer?]));
            self.features.live_values = self.features.live_values.max(around.map(|block| block.live).sum());
            let later = if block.is_prefetched { 0.0 } else { 0.5 * (block.runs - 1.0) };
            self.features.memory_stalls += if block.reads_memory { 1.0 + later } else { 0.0 };
        }
        if self.graph.node(root).constraint == Constraint::FixedLoops {
            // Its indices may not be affine, but its loops were chosen to coalesce.
            self.features = Features {
                global_transactions: self.features.global_transactions / 4.0,
                memory_stalls: 1.0,
                exposed_loads: 0.0,
                ..self.features
            };
        }
        let target = &self.graph.target;
        let is_flat = self.features.shared_bytes == 0.0
            || self.features.threads <= target.limits.workgroup_size[0].min(target.limits.workgroup_threads) as f32;
        let has_room =
            self.features.shared_bytes <= target.limits.workgroup_bytes as f32 && self.features.live_values < 1500.0;
        (self.fits && is_flat && has_room && !(self.has_side_effects && self.shares_per_iteration))
            .then_some(self.features)
    }

    fn record(&mut self, mapping: impl FnOnce() -> FuncMapping) {
        self.mappings.iter_mut().zip([mapping]).for_each(|(mappings, mapping)| mappings.push(mapping()));
    }

    fn open_block(&mut self, anchor: Option<Anchor>, threads: f32, runs: f32, outer: Option<usize>) -> usize {
        let outer_loop = outer.and_then(|outer| self.blocks[outer].outer_loop);
        self.blocks.push(CodeBlock {
            anchor,
            threads,
            runs,
            outer_loop,
            live: 0.0,
            outer,
            reads_memory: false,
            is_prefetched: false,
        });
        self.blocks.len() - 1
    }

    fn count_instructions(&mut self, block: usize, instructions: f32) {
        self.features.issued += instructions * self.blocks[block].executions();
        self.features.critical_path += instructions * self.blocks[block].runs;
        self.features.code_size += instructions;
    }

    fn tiled_root(&mut self, root: FuncId, shape: &KernelShape) {
        let (profile, node) = (self.graph.profile(root), self.graph.node(root));
        let (mut dims, mut warp) = (DimFootprints::from_elem(DimFootprint::default(), node.layout.len()), 32);
        self.features.workgroups = 1.0;
        for &StoredDim { dimension, min: lo, extent } in &node.layout {
            let (size, threads, symbol) = (shape.tile[dimension], shape.threads[dimension], symbol(root, dimension));
            let (workgroups, lanes) = ((extent - 1) / (size * threads) + 1, threads.min(warp));
            let mut dim = DimFootprint::constant(Range::new(lo, lo + size * threads - 1));
            if workgroups > 1 {
                dim.symbols = [symbol; 3];
            }
            dims[dimension] = dim.distributed(size, lanes, symbol);
            if workgroups > 1 {
                dims[dimension].alignment = size.trailing_zeros();
            }
            (self.features.workgroups, warp) = (self.features.workgroups * workgroups as f32, (warp / lanes).max(1));
        }
        self.features.threads = shape.threads.iter().product::<i64>() as f32;
        let block = self.open_block(Some(Anchor::Threads(root)), self.features.threads, 1.0, None);
        let own = Footprint::dense(block, dims);
        self.count_instructions(block, 12.0);
        self.access(root, &own, &self.buffer_layout(root), true);
        let bytes = profile.volume * profile.point_bytes;
        self.features.cached_bytes += bytes / self.features.workgroups;
        // Memory is fastest in whole sectors and long runs, with few rows in use at once.
        let along_row =
            node.layout.iter().take(1 + usize::from(node.layout.first().is_some_and(|first| first.extent <= 8)));
        let [thread_row, threads] = [&shape.tile, &shape.threads]
            .map(|sizes| along_row.clone().map(|along| sizes[along.dimension] as f32).product::<f32>());
        let (thread_bytes, rows) = (thread_row * profile.point_bytes / profile.words, own.count / thread_row);
        let waste = 0.04 * rows.max(1.0).log2()
            + 24.0 / (thread_bytes * threads).max(24.0)
            + if thread_bytes > 16.0 { 0.3 } else { 0.0 };
        self.features.memory_bytes += bytes * (waste + if bytes <= L2_BYTES { 0.5 } else { 1.0 });
        self.features.buffers += 1.0;
        self.inline(root, &[own], shape);
    }

    /// Models each stage as a thread for each point and step, slowed by the occupancy penalty where steps are serial.
    fn fixed_root(&mut self, root: FuncId, shape: &KernelShape) {
        let (profile, busy) = (self.graph.profile(root), self.graph.target.speed.saturating_threads as f32);
        (self.features.workgroups, self.features.threads) = (4.0 * busy / 128.0, 128.0);
        for (stage, summary) in profile.stages.iter().enumerate() {
            let used = summary.accesses.iter().flat_map(|access| &access.indices).flat_map(|index| &index.terms);
            let (used, dimensions) = (used.fold(0u32, |all, term| all | 1 << term.0.min(31)), profile.region.len());
            let is_used =
                |&(index, _): &(usize, _)| stage == 0 || index >= dimensions || used >> index.min(31) & 1 == 1;
            let ranges = || profile.region.iter().chain(&summary.loops).enumerate();
            let across = ranges().filter(is_used).find(|(_, range)| range.extent() >= 16).map(|(index, _)| index);
            let dim = |(index, range): (usize, &Interval)| {
                let (size, lanes) = if Some(index) == across { (4, 32) } else { (1, 1) };
                let dim = DimFootprint {
                    symbols: [symbol(root, index); 3],
                    ..DimFootprint::constant(Range::new(range.lo, range.lo + size * lanes - 1))
                };
                DimFootprint { alignment: size.trailing_zeros(), ..dim.distributed(size, lanes, symbol(root, index)) }
            };
            let dims: DimFootprints = ranges().map(dim).collect();
            let points: f32 = ranges().filter(is_used).map(|(_, range)| range.extent() as f32).product();
            let runs = (points / volume(&dims) / (4.0 * busy)) * shape.occupancy_penalty as f32;
            let block = self.open_block(None, 128.0, runs, None);
            self.evaluate(root, stage, &Footprint::dense(block, dims));
        }
    }

    /// Counts a stage's own work over `footprint`, which has a dimension for each variable, and propagates it to the
    /// callees.
    fn evaluate(&mut self, func: FuncId, stage: usize, footprint: &Footprint) {
        let profile = self.graph.profile(func);
        let summary = &profile.stages[stage];
        self.has_side_effects |= profile.has_side_effects;
        self.fits &= footprint.depth < MAX_DEPTH;
        if !(profile.is_foldable && footprint.is_constant()) {
            let height = footprint.dims.get(1).map_or(1.0, DimFootprint::extent);
            let each = summary.operations.iter().map(|operations| {
                let unshared = (height + operations.rows - 1.0) / (height * operations.rows);
                operations.count * footprint.distinct(operations.depends_on) * unshared
            });
            self.count_instructions(footprint.block, each.sum::<f32>() * footprint.copies);
        }
        for access in &summary.accesses {
            let mut need = footprint.follow(access);
            need.depth += summary.depth + 5;
            let needs = &mut self.needs[access.callee.index()];
            if needs.is_empty() {
                self.pending.push((self.graph.node(access.callee).rank, access.callee));
            }
            if !needs.iter_mut().any(|earlier| earlier.merge(&need)) {
                self.fits &= needs.len() < 64;
                needs.push(need);
            }
        }
    }

    /// Points that are read more than once are live in registers, a sliding window of rows at a time.
    fn count_live(&mut self, footprint: &Footprint, words: f32) {
        if footprint.uses > 1.2 * footprint.count {
            let down =
                footprint.dims.iter().skip(1).filter(|dim| dim.stride > 0.0).max_by_key(|dim| dim.thread.extent());
            let window = down.map_or(1.0, |dim| (dim.extent() - dim.stride + 1.0).max(1.0) / dim.extent());
            self.blocks[footprint.block].live += footprint.count * window.min(1.0) * words;
        }
    }

    fn inline(&mut self, func: FuncId, footprints: &[Footprint], shape: &KernelShape) {
        let profile = self.graph.profile(func);
        if profile.stages.len() == 1 {
            self.record(|| FuncMapping::Inline(func));
            for footprint in footprints {
                self.count_live(
                    footprint,
                    if profile.is_foldable && footprint.is_constant() { 0.0 } else { profile.words },
                );
                self.evaluate(func, 0, footprint);
            }
            return;
        }
        let is_compact = |footprint: &Footprint| footprint.copies == 1.0 && footprint.count >= volume(&footprint.dims);
        let anchor = match footprints {
            [only] if is_compact(only) && self.graph.node(func).constraint != Constraint::MustInline => {
                self.blocks[only.block].anchor
            }
            _ => None,
        };
        let unrolled = |summary: &StageProfile| {
            let counts = summary.loops.iter().map(|range| range.extent());
            let is_short = summary.steps() <= MAX_UNROLLED_UPDATE_STEPS
                && summary.steps() * summary.size() * footprints[0].count <= 2000.0;
            if is_short { counts.collect() } else { shape.unrolled(counts) }
        };
        self.record(|| FuncMapping::Registers {
            func,
            anchor,
            unrolled: profile.stages.iter().map(unrolled).collect(),
        });
        for footprint in footprints {
            let mut own = footprint.clone();
            if anchor.is_none() {
                own.dims.iter_mut().for_each(|dim| dim.thread.hi = dim.thread.lo);
                (own.count, own.copies) = (1.0, footprint.points());
            }
            self.blocks[own.block].live += own.count * profile.words * ACCUMULATOR_LIVENESS;
            for (stage, summary) in profile.stages.iter().enumerate() {
                self.register_stage(func, stage, own.clone(), &unrolled(summary), anchor.is_some());
            }
        }
    }

    /// One stage of a Func in registers, with these unroll factors.
    fn register_stage(
        &mut self,
        func: FuncId,
        stage: usize,
        mut footprint: Footprint,
        unrolled: &[i64],
        has_tile: bool,
    ) {
        let (summary, mut iterations) = (&self.graph.profile(func).stages[stage], 1.0);
        let CodeBlock { threads, runs, outer_loop, .. } = self.blocks[footprint.block];
        let is_outermost = has_tile && footprint.block == 0;
        for (index, (range, &steps)) in summary.loops.iter().zip(unrolled).enumerate() {
            let mut dim = DimFootprint::constant((*range).into());
            if steps < range.extent() {
                let symbol = symbol(func, 8 + 8 * stage + index);
                (dim.thread.hi, dim.symbols[0], dim.alignment) = (range.lo + steps - 1, symbol, steps.trailing_zeros());
                if is_outermost {
                    (dim.iteration, dim.symbols[1]) = (dim.thread, symbol);
                }
            }
            footprint.dims.push(dim);
            (footprint.count, iterations) =
                (footprint.count * steps as f32, iterations * range.extent() as f32 / steps as f32);
        }
        if iterations > 1.0 {
            footprint.block = self.open_block(
                has_tile.then_some(Anchor::Loop(func, stage)),
                threads,
                runs * iterations,
                Some(footprint.block),
            );
            self.blocks[footprint.block].outer_loop = if is_outermost { Some(footprint.block) } else { outer_loop };
            self.count_instructions(footprint.block, 6.0 * footprint.copies);
        }
        self.evaluate(func, stage, &footprint);
    }

    /// Counts the loads or the stores of a footprint.
    fn access(&mut self, func: FuncId, footprint: &Footprint, layout: &MemoryLayout, is_store: bool) {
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

    fn buffer_layout(&self, func: FuncId) -> MemoryLayout<'a> {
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

    fn read(&mut self, func: FuncId, footprints: &[Footprint]) {
        let (profile, layout) = (self.graph.profile(func), self.buffer_layout(func));
        let is_table = profile.is_foldable && profile.stages.is_empty();
        if footprints.iter().all(|footprint| footprint.count == 0.0 || (is_table && footprint.is_constant())) {
            return;
        }
        self.record(|| FuncMapping::Buffer(func));
        // Memory comes in sectors of 32 bytes.
        let slack = (24.0 / layout.element_bytes) as i64;
        let bytes_of = |dims: &[DimFootprint], ends: fn(&DimFootprint) -> Range| {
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
        self.features.memory_bytes += if bytes <= L2_BYTES && !profile.stages.is_empty() { 0.2 * bytes } else { bytes };
        self.features.buffers += 1.0;
    }

    /// Counts the reads and the stores of a tile in workgroup memory, and gives the part that one thread computes.
    fn share(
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

fn symbol(func: FuncId, index: usize) -> u32 {
    (func.index() as u32 * 64 + index as u32 + 1).wrapping_mul(0x85eb_ca6b).rotate_left(13) | 1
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
        let open_block = || (1..tile.len()).filter(|&dimension| along(&tile, dimension) > 1);
        match open_block()
            .rfind(|&dimension| extents[dimension] <= 4)
            .or_else(|| open_block().max_by_key(|&dimension| extents[dimension]))
        {
            Some(dimension) if dimension == leading => tile[dimension] += width,
            Some(dimension) => tile[dimension] = (extents[dimension] - 1) / (along(&tile, dimension) - 1) + 1,
            None => tile[0] += width,
        }
    }
    (tile.iter().product::<i64>() <= MAX_SHARED_POINTS).then_some(tile)
}
