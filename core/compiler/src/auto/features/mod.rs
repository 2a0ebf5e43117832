//! Extracts the cost model's features, by propagating one workgroup's footprints from a kernel's root to its inputs.
//!
//! It counts distinct points, as lowering's value numbering will, so it sees the common subexpressions within a tile.

mod accesses;
mod rows;
mod tiles;

use std::collections::BinaryHeap;

use tintype_ir::FuncId;
use tintype_ir::interval::Interval;

use super::butterflies::Spread;
use super::choices::{KernelShape, Location, Sizes};
use super::cost_model::Features;
use super::footprint::{DimFootprint, DimFootprints, Footprint, volume};
use super::graph::{Constraint, Graph};
use super::memory::StoredDim;
use super::profile::StageProfile;
use tiles::{WorkgroupTile, workgroup_bytes};

/// Inlining deeper than this would overflow a browser's stack in lowering.
const MAX_DEPTH: u32 = 700;
/// An update of at most this many steps is unrolled, like a short reduction.
const MAX_UNROLLED_UPDATE_STEPS: f32 = 32.0;

/// The weight of an accumulator among live values: it and its operands must be in registers, where others only may be.
const ACCUMULATOR_LIVENESS: f32 = 3.2;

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
        spread: Spread,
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
    /// For the values that die at a reader: a block, a rank, and by how much the live words change there.
    lifetimes: Vec<(usize, usize, f32)>,
    tiles: Vec<WorkgroupTile>,
    features: Features,
    has_side_effects: bool,
    /// A tile is shared for each iteration of a loop, so every thread runs that loop speculatively.
    shares_per_iteration: bool,
    fits: bool,
    /// The reductions of a row kernel, whose work is counted already.
    on_chip: Vec<FuncId>,
    /// The words that a thread of the last row kernel loads once, and keeps for all its turns.
    pub hoisted_words: f32,
    /// Filled only if it is `Some`.
    pub mappings: Option<Vec<FuncMapping>>,
}

impl<'a> FeatureExtractor<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let (pending, blocks, lifetimes, tiles, features) = Default::default();
        let needs = vec![Vec::new(); graph.nodes.len()];
        Self {
            graph,
            needs,
            pending,
            blocks,
            lifetimes,
            tiles,
            features,
            has_side_effects: false,
            shares_per_iteration: false,
            fits: true,
            on_chip: Vec::new(),
            hoisted_words: 0.0,
            mappings: None,
        }
    }

    /// `None` if the kernel would be illegal, or wouldn't fit the device.
    pub fn extract(&mut self, root: FuncId, shape: &KernelShape, locations: &[Location]) -> Option<Features> {
        self.start();
        match self.graph.node(root).constraint {
            Constraint::FixedLoops => self.fixed_root(root, shape),
            _ => self.tiled_root(root, shape),
        }
        self.propagate(shape, locations);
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
        (self.fits && is_flat && self.has_room() && !(self.has_side_effects && self.shares_per_iteration))
            .then_some(self.features)
    }

    fn start(&mut self) {
        self.blocks.clear();
        self.lifetimes.clear();
        self.tiles.clear();
        (self.features, self.has_side_effects, self.shares_per_iteration, self.fits) =
            (Features::default(), false, false, true);
    }

    /// Follows what the kernel needs so far back to the buffers that it reads.
    fn propagate(&mut self, shape: &KernelShape, locations: &[Location]) {
        while let Some((_, func)) = self.pending.pop() {
            let mut footprints = std::mem::take(&mut self.needs[func.index()]);
            match locations[func.index()] {
                _ if !self.fits || self.on_chip.contains(&func) => {}
                Location::Root if !self.on_chip.is_empty() => self.read_along_rows(func, &mut footprints),
                Location::Inline => self.inline(func, &footprints, shape),
                Location::Workgroup(shared) => {
                    self.fits &= !self.graph.profile(func).has_side_effects || !shared.per_iteration;
                    self.share(func, &footprints, shared, shape, true)
                        .into_iter()
                        .for_each(|own| self.evaluate(func, 0, &own));
                }
                Location::Root => match shape.staged.iter().find(|staged| staged.0 == func) {
                    Some(&(_, shared)) => self
                        .share(func, &footprints, shared, shape, false)
                        .into_iter()
                        .for_each(|own| self.read(func, &[own])),
                    None => self.read(func, &footprints),
                },
            }
            footprints.clear();
            self.needs[func.index()] = footprints;
        }
        self.count_short_lived();
        self.features.shared_bytes += workgroup_bytes(&self.tiles, self.graph.target.limits.workgroup_bytes as f32);
        for block in &self.blocks {
            let around = std::iter::successors(Some(block), |inner| Some(&self.blocks[inner.outer?]));
            self.features.live_values = self.features.live_values.max(around.map(|block| block.live).sum());
            let later = if block.is_prefetched { 0.0 } else { 0.5 * (block.runs - 1.0) };
            self.features.memory_stalls += if block.reads_memory { 1.0 + later } else { 0.0 };
        }
    }

    fn has_room(&self) -> bool {
        self.features.shared_bytes <= self.graph.target.limits.workgroup_bytes as f32
            && self.features.live_values < 1500.0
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
        let (mut dims, mut warp) =
            (DimFootprints::from_elem(DimFootprint::constant(Interval::point(0)), node.layout.len()), 32);
        let spread = self.graph.root_spread(root, &shape.tile);
        self.features.workgroups = 1.0;
        for &StoredDim { dimension, min: lo, extent } in &node.layout {
            let (size, threads, symbol) = (shape.tile[dimension], shape.threads[dimension], symbol(root, dimension));
            let (workgroups, lanes) = ((extent - 1) / (size * threads) + 1, threads.min(warp));
            let mut dim = DimFootprint::constant(Interval::new(lo, lo + size * threads - 1));
            if workgroups > 1 {
                dim.symbols = [symbol; 3];
            }
            dims[dimension] = dim.distributed(size, lanes, symbol);
            if workgroups > 1 {
                dims[dimension].alignment = size.trailing_zeros();
            }
            dims[dimension] = dims[dimension].spread_over(spread[dimension]);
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
        let run = |(bits, &size): (&Option<u32>, _)| bits.map_or(size, |bits| 1 << bits.trailing_ones());
        let runs: Sizes = spread.iter().zip(&shape.tile).map(run).collect();
        let [thread_row, threads] = [&runs, &shape.threads]
            .map(|sizes| along_row.clone().map(|along| sizes[along.dimension] as f32).product::<f32>());
        let (thread_bytes, rows) = (thread_row * profile.point_bytes / profile.words, own.count / thread_row);
        let waste = 0.04 * rows.max(1.0).log2()
            + 24.0 / (thread_bytes * threads).max(24.0)
            + if thread_bytes > 16.0 { 0.3 } else { 0.0 };
        self.features.memory_bytes +=
            bytes * (waste + if bytes <= self.graph.target.speed.cache_bytes { 0.5 } else { 1.0 });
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
                    ..DimFootprint::constant(Interval::new(range.lo, range.lo + size * lanes - 1))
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
                let distinct = footprint.distinct(operations.depends_on);
                // A tile's butterflies share their twiddles and their tests of bits, but for a few rotations.
                let is_twiddle = operations.is_data_free && operations.depends_on & !summary.butterfly_vars == 0;
                operations.count * unshared * if is_twiddle { 1.0 + (distinct - 1.0) / 32.0 } else { distinct }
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
    fn count_live(&mut self, func: FuncId, footprint: &Footprint, words: f32) {
        let node = self.graph.node(func);
        if let Some(last_reader) = node.dies_at {
            let words = footprint.count * words;
            self.lifetimes.extend([(footprint.block, node.rank, words), (footprint.block, last_reader, -words)]);
        } else if footprint.uses > 1.2 * footprint.count {
            let down =
                footprint.dims.iter().skip(1).filter(|dim| dim.stride > 0.0).max_by_key(|dim| dim.thread.extent());
            let window = down.map_or(1.0, |dim| (dim.extent() - dim.stride + 1.0).max(1.0) / dim.extent());
            self.blocks[footprint.block].live += footprint.count * window.min(1.0) * words;
        }
    }

    /// Adds to each block the most short-lived values that it has at once.
    fn count_short_lived(&mut self) {
        self.lifetimes.sort_unstable_by(|a, b| (a.0, a.1).cmp(&(b.0, b.1)).then(b.2.total_cmp(&a.2)));
        for changes in self.lifetimes.chunk_by(|a, b| a.0 == b.0) {
            let live = changes.iter().scan(0.0, |live, change| {
                *live += change.2;
                Some(*live)
            });
            self.blocks[changes[0].0].live += live.fold(0.0, f32::max);
        }
    }

    fn inline(&mut self, func: FuncId, footprints: &[Footprint], shape: &KernelShape) {
        let profile = self.graph.profile(func);
        if profile.stages.len() == 1 {
            self.record(|| FuncMapping::Inline(func));
            for footprint in footprints {
                self.count_live(
                    func,
                    footprint,
                    if profile.is_foldable && footprint.is_constant() { 0.0 } else { profile.words },
                );
                self.evaluate(func, 0, footprint);
            }
            return;
        }
        let is_compact = |footprint: &Footprint| {
            footprint.copies == 1.0
                && footprint.count >= volume(&footprint.dims)
                && footprint.dims.iter().all(|dim| dim.spread.is_none())
        };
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
                own.dims.iter_mut().for_each(|dim| (dim.thread.hi, dim.spread) = (dim.thread.lo, None));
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
            let mut dim = DimFootprint::constant(*range);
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
}

fn symbol(func: FuncId, index: usize) -> u32 {
    (func.index() as u32 * 64 + index as u32 + 1).wrapping_mul(0x85eb_ca6b).rotate_left(13) | 1
}
