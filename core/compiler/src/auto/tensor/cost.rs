//! Prices the kernels for tensor cores.
//!
//! Their pipelines hide latency with few threads and take most of a core's workgroup memory, so they have a roofline of
//! their own, over the same speed profile.

use std::collections::BTreeSet;

use tintype_ir::FuncId;

use super::Survey;
use super::fusion::Fusion;
use super::work::{Efforts, Work};
use crate::contraction::{LANES, SIDE, Tiling};

const TILE_SIDES: [i64; 5] = [16, 32, 64, 128, 256];
const DEPTHS: [i64; 4] = [16, 32, 64, 128];
const SUBGROUPS: [i64; 5] = [1, 2, 4, 8, 16];
const ROUNDS_HELD: [i64; 3] = [2, 3, 4];

/// The subgroups of a core that issue side by side.
const SCHEDULERS: f32 = 4.0;
/// The share of the L2 cache's peak rate that copies of tiles reach.
const CACHE_EFFICIENCY: f32 = 0.85;
/// The instructions for each term of a plain contraction, with its share of the loads and conversions.
const PLAIN_ISSUES: f32 = 2.5;

impl Survey<'_> {
    /// The best of `fusions` with its best tiling, unless plain arithmetic is better still and `is_forced` is false.
    pub(super) fn cheapest(&self, root: FuncId, fusions: Vec<Fusion>, is_forced: bool) -> Option<(Fusion, Tiling)> {
        let mut everything: Vec<FuncId> = fusions.iter().flat_map(Fusion::inlined).collect();
        everything.sort_unstable();
        everything.dedup();
        let splits = fusions.iter().filter(|_| self.may_split).flat_map(|fusion| {
            let largest_tile = (TILE_SIDES[TILE_SIDES.len() - 1].pow(2) / 2) as f32;
            let points = fusion.extents.iter().map(|&extent| extent as f32).product::<f32>();
            self.splits(fusion, (points / largest_tile).max(1.0) * self.batches(root, fusion))
        });
        let splits: Vec<Fusion> = splits.collect();
        let priced = fusions.into_iter().chain(splits).filter_map(|fusion| {
            let (own, tiling) = self.best_tiling(root, &fusion)?;
            let apart = everything.iter().filter(|&&func| fusion.inlined().all(|inlined| inlined != func));
            let seconds = own + apart.map(|&func| self.seconds_apart(func, fusion.stored.contains(&func))).sum::<f32>();
            // Row folds spare a buffer that grows with the square of the input, which is worth any time.
            let has_row_folds = fusion.arrangement.passes.iter().any(|pass| !pass.row_folds.is_empty());
            let pays = is_forced || has_row_folds || own < self.plain_seconds(root, &fusion);
            pays.then_some(((!has_row_folds, seconds), fusion, tiling))
        });
        let best = priced.min_by(|(a, ..), (b, ..)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        best.map(|(_, fusion, tiling)| (fusion, tiling))
    }

    /// With the time of its kernel, and of those that transpose its operands or add up its parts.
    fn best_tiling(&self, root: FuncId, fusion: &Fusion) -> Option<(f32, Tiling)> {
        let efforts = Efforts::new(fusion, &self.tilings(fusion).next()?, self.point_bytes(root));
        let (batches, memory) = (self.batches(root, fusion), self.memory_cycles(root, fusion));
        let priced =
            |tiling| (self.seconds(fusion, &tiling, &Work::new(fusion, &efforts, &tiling), batches, memory), tiling);
        let (seconds, tiling) = self.tilings(fusion).map(priced).min_by(|a, b| a.0.total_cmp(&b.0))?;
        let copies = fusion.transpositions.iter().filter(|&&it| !self.is_transposed_in_place(it));
        let parts = fusion.split.map(|split| 4.0 * self.volume(root) * split.parts as f32);
        let moved = copies.map(|copy| self.bytes(copy.func)).chain(parts);
        Some((seconds + moved.map(|bytes| self.seconds_to_move(bytes)).sum::<f32>(), tiling))
    }

    fn tilings(&self, fusion: &Fusion) -> impl Iterator<Item = Tiling> {
        let covering =
            |sizes: &'static [i64], extent: i64| sizes.iter().copied().filter(move |&it| it == SIDE || it < 2 * extent);
        let steps = fusion.arrangement.passes.iter().map(|pass| pass.sweep.steps()).max().unwrap_or(1);
        let (limits, [rows, columns]) = (self.target.limits, fusion.extents);
        let tiles =
            covering(&TILE_SIDES, rows).flat_map(move |rows| covering(&TILE_SIDES, columns).map(move |it| [rows, it]));
        let counts = SUBGROUPS.into_iter().filter(move |count| count * LANES <= limits.workgroup_threads.into());
        let shared = tiles.flat_map(move |tile| {
            counts.clone().filter_map(move |it| Some((tile, Tiling::share(self.cores, it, tile, &fusion.arrangement)?)))
        });
        let tilings = shared.flat_map(move |([rows, columns], subgroups)| {
            covering(&DEPTHS, steps).flat_map(move |depth| {
                let (cores, rows_are_inner) = (self.cores, fusion.rows_are_inner);
                ROUNDS_HELD.map(|rounds_held| Tiling {
                    cores,
                    rows,
                    columns,
                    rows_are_inner,
                    subgroups,
                    depth,
                    rounds_held,
                })
            })
        });
        tilings.filter(move |tiling| {
            tiling.registers(&fusion.arrangement) as f32 <= self.register_limit(tiling)
                && tiling.workgroup_bytes(&fusion.arrangement) <= limits.workgroup_bytes.into()
        })
    }

    fn register_limit(&self, tiling: &Tiling) -> f32 {
        let speed = &self.model.speed;
        speed.max_registers_per_thread.min(speed.registers_per_core / tiling.threads() as f32)
    }

    /// The points of `root` outside the sides of its tile, for each part of its sum.
    fn batches(&self, root: FuncId, fusion: &Fusion) -> f32 {
        let is_batch = |(dimension, _): &(usize, i64)| fusion.dimensions.iter().all(|side| !side.contains(dimension));
        let extents = self.extents(root).into_iter().enumerate().filter(is_batch).map(|(_, extent)| extent);
        extents.chain(fusion.split.map(|split| split.parts)).map(|count| count as f32).product()
    }

    /// The cycles to read each buffer once, and to write the result.
    fn memory_cycles(&self, root: FuncId, fusion: &Fusion) -> f32 {
        let read: BTreeSet<FuncId> = fusion.trace.terms.iter().filter_map(|term| Some(term.load?.func)).collect();
        let bytes: f32 = read.into_iter().chain([root]).map(|func| self.bytes(func)).sum();
        bytes * self.model.speed.memory_byte_cycles / self.model.speed.cores()
    }

    fn seconds(&self, fusion: &Fusion, tiling: &Tiling, work: &Work, batches: f32, memory_cycles: f32) -> f32 {
        let speed = &self.model.speed;
        let tiles = [tiling.rows, tiling.columns]
            .into_iter()
            .zip(fusion.extents)
            .map(|(side, extent)| ((extent - 1) / side + 1) as f32);
        let per_core = tiles.product::<f32>() * batches / speed.cores();
        let (threads, granted) = (tiling.threads() as f32, work.registers.min(self.register_limit(tiling)));
        let bytes = tiling.workgroup_bytes(&fusion.arrangement);
        let resident = (tiling.resident(self.target, granted as i64, bytes) as f32).min(per_core.ceil());

        let spills = 1.0 + (work.registers - granted) / 32.0;
        let arithmetic = [work.products * speed.matrix_product_cycles, work.issued * 1.3 * speed.issue_cycles]
            .map(|cycles| cycles * spills);
        let transfers = work.workgroup_transactions * speed.workgroup_transaction_cycles
            + work.global_transactions * speed.global_transaction_cycles;
        let cached = work.cached_bytes * speed.cached_byte_cycles / CACHE_EFFICIENCY * per_core.min(1.0).sqrt();
        let busy = norm([arithmetic[0], arithmetic[1], transfers, cached]);
        // Subgroups that have a scheduler to themselves wait for their own products, and for each instruction's result.
        let sparseness = SCHEDULERS * LANES as f32 / threads;
        let alone = arithmetic[0] * sparseness.max(0.8) + arithmetic[1] * (2.0 * sparseness).max(0.8);
        let latency = norm([alone, work.overlapped_stalls * speed.memory_latency_cycles])
            + work.stalls * speed.memory_latency_cycles
            + 2.0 * work.barriers * speed.barrier_cycles;
        let on_busiest_core = per_core.ceil();
        let cycles = norm([on_busiest_core * busy, (on_busiest_core / resident).ceil() * latency, memory_cycles]);
        cycles * speed.seconds_per_cycle + speed.dispatch_seconds
    }

    /// For the same folds without tensor cores, if they were scheduled well.
    fn plain_seconds(&self, root: FuncId, fusion: &Fusion) -> f32 {
        let (speed, points) =
            (&self.model.speed, self.batches(root, fusion) * fusion.extents[0] as f32 * fusion.extents[1] as f32);
        let steps: f32 =
            fusion.arrangement.passes.iter().map(|pass| (pass.sweep.steps() * pass.products.len() as i64) as f32).sum();
        let arithmetic = points * steps / LANES as f32 * PLAIN_ISSUES * speed.issue_cycles;
        let cycles = norm([arithmetic / speed.cores(), 1.5 * self.memory_cycles(root, fusion)]);
        (cycles + speed.memory_latency_cycles * (1.0 + steps.min(512.0) / 16.0)) * speed.seconds_per_cycle
            + speed.dispatch_seconds
    }

    /// For a further kernel that reads and writes so many bytes.
    fn seconds_to_move(&self, bytes: f32) -> f32 {
        let speed = &self.model.speed;
        let cycles = 3.0 * bytes * speed.memory_byte_cycles / speed.cores() + 2.0 * speed.memory_latency_cycles;
        cycles * speed.seconds_per_cycle + speed.dispatch_seconds
    }

    /// For a Func that a fusion leaves to another kernel: its sums on tensor cores, and writing it if it `is_stored`.
    fn seconds_apart(&self, func: FuncId, is_stored: bool) -> f32 {
        let (speed, definition) = (&self.model.speed, self.schedule.func(func));
        let reductions = definition.reductions.iter().map(|&id| &self.schedule.pipeline.exprs.reductions[id].loops);
        let loops =
            reductions.chain(definition.stages.iter().map(|stage| &stage.loops)).filter(|loops| !loops.is_empty());
        let steps: f32 = loops.map(|loops| self.schedule.steps(loops) as f32).sum();
        let products = 1.5 * steps / SIDE.pow(3) as f32 * speed.matrix_product_cycles;
        let bytes = if is_stored { self.point_bytes(func) + if steps > 0.0 { 0.0 } else { 4.0 } } else { 0.0 };
        let cycles = self.volume(func) * (products + bytes * speed.memory_byte_cycles) / speed.cores();
        cycles * speed.seconds_per_cycle + if is_stored { 2.0 * speed.dispatch_seconds } else { 0.0 }
    }
}

/// The time for resources that overlap, but imperfectly.
fn norm<const N: usize>(cycles: [f32; N]) -> f32 {
    let longest = cycles.into_iter().fold(1.0, f32::max);
    longest * cycles.into_iter().map(|each| (each / longest).powi(3)).sum::<f32>().cbrt()
}
