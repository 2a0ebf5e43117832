//! The features of a [row kernel](crate::auto::rows).

use tintype_ir::FuncId;
use tintype_ir::interval::Interval;

use super::{Anchor, FeatureExtractor, symbol};
use crate::auto::choices::{KernelShape, Location};
use crate::auto::cost_model::Features;
use crate::auto::footprint::{DimFootprint, DimFootprints, Footprint};
use crate::auto::rows::{Group, Pass, RowShape};
use crate::lower::ReductionTree;

/// The weight among live values of a point that stays in a register from one pass to the next.
const KEPT_LIVENESS: f32 = 2.0;
/// The L1 cache of a core whose workgroups use next to no memory, against the most that they should use.
const L1_PER_WORKGROUP_BYTE: f32 = 3.0;
/// What is read again within a kernel lasts longer in the last-level cache than what the next kernel reads.
const L2_PER_CACHE_BYTE: f32 = 3.0;
const MAX_HOISTED_WORDS: f32 = 128.0;
/// The instructions that could have been issued while a thread waits for a shuffle, or for workgroup memory.
const EXCHANGE_LATENCY: f32 = 15.0;

impl FeatureExtractor<'_> {
    /// `None` if the kernel wouldn't fit the device.
    pub fn extract_rows(&mut self, group: &Group, shape: &RowShape, locations: &[Location]) -> Option<Features> {
        self.start();
        self.hoisted_words = 0.0;
        (self.features.workgroups, self.features.threads) =
            (shape.workgroups(group), (shape.lanes * shape.row_threads()) as f32);
        let main = self.open_block(Some(Anchor::Threads(group.root)), self.features.threads, 1.0, None);
        self.count_instructions(main, 12.0);
        for pass in &group.passes {
            let own = self.pass(group, pass, shape, 1);
            self.evaluate(pass.func, 1, &own);
            self.combine(pass, shape);
        }
        let own = self.pass(group, &group.map, shape, 0);
        self.access(group.root, &own, &self.buffer_layout(group.root), true);
        if group.reductions().all(|func| func != group.root) {
            self.evaluate(group.root, 0, &own);
        }
        if group.passes.len() > 1 || !group.map.along.is_empty() {
            self.blocks[main].live += KEPT_LIVENESS * if own.block == main { own.points() } else { 0.0 };
        }
        for (pass, _) in &group.exports {
            let own = self.pass(group, pass, shape, 0);
            self.access(pass.func, &own, &self.buffer_layout(pass.func), true);
            // In a loop of its own, it is computed again.
            if own.block != main && group.inlined.contains(&pass.func) {
                self.evaluate(pass.func, 0, &own);
            }
        }
        self.on_chip.extend(group.reductions());
        self.propagate(&KernelShape { unroll: 4, ..KernelShape::default() }, locations);
        self.on_chip.clear();

        // A row that isn't kept in registers is read again, from the nearest cache that holds those of all resident workgroups.
        let (speed, features) = (&self.graph.target.speed, &mut self.features);
        let passes = group.passes.iter().chain(group.stores().filter(|pass| !pass.along.is_empty()));
        let rolled = passes.clone().filter(|pass| shape.turns(pass).1 < shape.turns(pass).0).count();
        let rereads = rolled.min(passes.count() - 1) as f32;
        let resident = features.workgroups.min(speed.cores() * speed.max_threads_per_core / features.threads.max(64.0));
        let row_bytes = features.memory_bytes / features.workgroups;
        let missing = |cache_bytes: f32| rereads * (row_bytes - cache_bytes / resident).max(0.0);
        let from_l2 = missing(L1_PER_WORKGROUP_BYTE * speed.workgroup_bytes_per_core * speed.cores().min(resident));
        features.cached_bytes = features.cached_bytes.max(row_bytes + from_l2);
        features.memory_bytes += missing(L2_PER_CACHE_BYTE * speed.cache_bytes) * features.workgroups;

        for pass in group.stores() {
            let (profile, copies) =
                (self.graph.profile(pass.func), if pass.func == group.root { shape.chunks } else { 1 });
            let bytes = profile.volume * profile.point_bytes * copies as f32;
            features.cached_bytes += bytes / features.workgroups;
            features.memory_bytes += bytes * if bytes <= speed.cache_bytes { 0.55 } else { 1.05 };
            features.buffers += 1.0;
        }
        (self.fits && self.has_room()).then_some(self.features)
    }

    /// Counts the loads from a buffer. Drivers hoist those that every turn repeats, which then stay in registers.
    pub(super) fn read_along_rows(&mut self, func: FuncId, footprints: &mut Vec<Footprint>) {
        let words = self.graph.profile(func).words;
        let is_invariant = |footprint: &mut Footprint| {
            let is_fixed = |dim: &DimFootprint| dim.symbols[1] == dim.symbols[2] && !dim.is_scattered;
            footprint.block != 0 && footprint.count * words <= MAX_HOISTED_WORDS && footprint.dims.iter().all(is_fixed)
        };
        for footprint in Vec::from_iter(footprints.extract_if(.., is_invariant)) {
            let hoisted = Footprint { block: 0, copies: 1.0, uses: 0.0, ..footprint };
            if !footprints.iter_mut().any(|earlier| earlier.merge(&hoisted)) {
                self.blocks[0].live += KEPT_LIVENESS * hoisted.count * words;
                self.hoisted_words += hoisted.count * words;
                footprints.push(hoisted);
            }
        }
        self.read(func, footprints);
    }

    /// One thread's points in one iteration of a pass, in the block that computes them.
    fn pass(&mut self, group: &Group, pass: &Pass, shape: &RowShape, stage: usize) -> Footprint {
        let profile = self.graph.profile(pass.func);
        let ranges = profile.region.iter().chain(&profile.stages[stage].loops);
        let mut dims: DimFootprints = ranges.map(|&range| DimFootprint::constant(range)).collect();
        let lanes_in_warp = if shape.lanes_first { shape.lanes } else { 32 / shape.row_threads() }.clamp(1, 32);
        let mut warp = if shape.lanes_first { 32 / lanes_in_warp } else { 32 };
        for (axis, &(dimension, factor)) in pass.across.iter().enumerate() {
            let (size, threads, symbol) = (shape.tile[axis] * factor, shape.threads[axis], symbol(group.root, axis));
            let mut dim = DimFootprint::constant(Interval::from_extent(profile.region[dimension].lo, size * threads));
            if shape.tile[axis] * threads < group.rows[axis] {
                (dim.symbols, dim.alignment) = ([symbol; 3], size.trailing_zeros());
            }
            dims[dimension] = dim.distributed(size, threads.min(warp), symbol);
            warp = (warp / threads).max(1);
        }

        // Each level takes its share of the runs from the first variable on: a warp, an iteration and a workgroup.
        let (turns, unrolled) = shape.turns(pass);
        let mut left = [lanes_in_warp.min(shape.lanes), shape.lanes * unrolled, shape.lanes * turns];
        for (position, (along, run)) in pass.along.iter().zip(shape.runs(pass)).enumerate() {
            let runs = (along.extent - 1) / run + 1;
            let [lanes, iteration, workgroup] = left.map(|left| left.min(runs));
            left = left.map(|left| (left - 1) / runs + 1);
            let dim = &mut dims[along.variable];
            // Passes over the same extents visit the same points.
            let (lo, symbol) = (dim.workgroup.lo, symbol(group.root, 16 + position) ^ (along.extent as u32) << 1);
            if runs > 1 && pass.across.iter().all(|across| across.0 != along.variable) {
                let of_workgroup = if workgroup < runs { symbol.rotate_left(9) | 1 } else { 0 };
                let symbols = [symbol, if iteration < workgroup { symbol } else { of_workgroup }, of_workgroup];
                let [thread, iteration, workgroup] =
                    [1, iteration, workgroup].map(|count| Interval::from_extent(lo, count * run));
                let (alignment, lanes, stride) = (run.trailing_zeros(), lanes as f32, run as f32);
                *dim = DimFootprint {
                    thread,
                    iteration,
                    workgroup,
                    symbols,
                    alignment,
                    lanes,
                    stride,
                    ..DimFootprint::constant(thread)
                };
            } else if runs > 1 {
                (dim.thread.hi, dim.symbols[0]) = (dim.thread.lo + run - 1, dim.symbols[0] ^ symbol);
            }
        }
        let mut block = 0;
        if unrolled < turns {
            let iterations = (turns as f32 / unrolled as f32).ceil();
            block = self.open_block(Some(Anchor::Threads(pass.func)), self.features.threads, iterations, Some(0));
            self.count_instructions(block, 6.0);
        }
        let own = Footprint { copies: unrolled as f32, ..Footprint::dense(block, dims) };
        // Dividing a fused loop's index into several variables.
        let divisions = pass.along.iter().zip(shape.runs(pass)).filter(|(along, run)| along.extent > *run).count();
        self.count_instructions(block, 3.0 * divisions.saturating_sub(1) as f32 * own.copies);
        own
    }

    /// Counts a reduction's accumulators, and the combining of those of its threads.
    fn combine(&mut self, pass: &Pass, shape: &RowShape) {
        let words = self.graph.profile(pass.func).words * shape.tile.iter().product::<i64>() as f32;
        self.blocks[0].live += words * super::ACCUMULATOR_LIVENESS;
        if shape.lanes == 1 {
            return;
        }
        let subgroup_size = self.graph.target.capabilities.subgroup_size.filter(|_| shape.lanes_first);
        let tree = ReductionTree::new(shape.lanes as u32, words as u32, subgroup_size);
        let (shuffles, rows) = (tree.shuffled.ilog2() as f32, shape.row_threads() as f32);
        self.count_instructions(0, 12.0 + words * (2.0 * shuffles + 4.0));
        self.features.workgroup_transactions += words * (shuffles + 2.0) * self.blocks[0].executions();
        self.features.critical_path += EXCHANGE_LATENCY * (shuffles + 2.0);
        for (number, &count) in tree.rounds.iter().enumerate() {
            let next = tree.rounds.get(number + 1).map_or(1.0, |&next| next as f32);
            // Threads that take part are spread over the warps, unless they are neighbours.
            let warps =
                if shape.lanes_first { rows.min(self.blocks[0].executions()) } else { (next * rows / 32.0).ceil() };
            let loads = words * (count as f32 / next).ceil();
            self.features.issued += 2.0 * loads * warps;
            self.features.workgroup_transactions += loads * warps;
            self.features.critical_path += 2.0 * loads + EXCHANGE_LATENCY;
            self.features.code_size += 2.0 * loads;
            self.features.shared_bytes += 4.0 * words * count as f32 * rows;
        }
        self.features.shared_bytes += 4.0 * words * rows + 64.0;
        self.features.barriers += 1.0 + tree.rounds.len().max(1) as f32;
    }
}
