//! Prices the kernels for tensor cores.
//!
//! Their pipelines hide latency with few threads and take most of a core's workgroup memory, so they have a roofline of
//! their own, over the same speed profile.

use tintype_ir::{ExprKind, FuncId};
use tintype_plan::TensorCores;

use super::Survey;
use super::fusion::Fusion;
use crate::auto::cost_model::CostModel;
use crate::contraction::{Across, Axes, LANES, Level, Pass, SIDE, Staged, TermId, Tiling, VECTOR};

const TILE_SIDES: [i64; 5] = [16, 32, 64, 128, 256];
const DEPTHS: [i64; 4] = [16, 32, 64, 128];
const SUBGROUPS: [i64; 5] = [1, 2, 4, 8, 16];
const ROUNDS_HELD: [i64; 3] = [2, 3, 4];

/// A core's time for one product of fragments, in instructions that it could issue instead.
const PRODUCT_ISSUES: f32 = 17.0;
/// The subgroups of a core that issue side by side.
const SCHEDULERS: f32 = 4.0;
/// The share of the L2 cache's peak rate that copies of tiles reach.
const CACHE_EFFICIENCY: f32 = 0.5;
const BASE_REGISTERS: f32 = 36.0;
/// The instructions for each term of a plain contraction, with its share of the loads and conversions.
const PLAIN_ISSUES: f32 = 2.5;

/// What one workgroup does. Instructions are each for a whole subgroup.
#[derive(Default)]
struct Work {
    products: f32,
    issued: f32,
    workgroup_transactions: f32,
    global_transactions: f32,
    cached_bytes: f32,
    /// Waits for memory that nothing in the workgroup hides, and those that its rounds may.
    stalls: f32,
    overlapped_stalls: f32,
    barriers: f32,
    registers: f32,
}

/// What it takes to evaluate some terms at one point.
#[derive(Clone, Copy, Default)]
struct Effort {
    /// Apart from those on indices.
    operations: f32,
    loads: f32,
    bytes: f32,
    /// Its loads are no whole vectors.
    gathers: bool,
}

/// The parts of a fusion's price that no tiling changes.
struct Efforts {
    /// By pass: for each operand that is staged, and for a step of the folds that read nested products.
    passes: Vec<(Vec<Effort>, Effort)>,
    epilogue: Effort,
    batches: f32,
    memory_bytes: f32,
}

impl Survey<'_> {
    /// The best of `fusions` with its best tiling, unless plain arithmetic is better still and `is_forced` is false.
    pub(super) fn cheapest(&self, root: FuncId, fusions: Vec<Fusion>, is_forced: bool) -> Option<(Fusion, Tiling)> {
        let mut everything: Vec<FuncId> = fusions.iter().flat_map(Fusion::inlined).collect();
        everything.sort_unstable();
        everything.dedup();
        let priced = fusions.into_iter().filter_map(|fusion| {
            let first = self.tilings(&fusion).next()?;
            let efforts = self.efforts(root, &fusion, &first);
            let seconds = |tiling: Tiling| (self.seconds(&fusion, &efforts, &tiling), tiling);
            let (own, tiling) = self.tilings(&fusion).map(seconds).min_by(|a, b| a.0.total_cmp(&b.0))?;
            let apart = everything.iter().filter(|&&func| fusion.inlined().all(|inlined| inlined != func));
            let seconds = own + apart.map(|&func| self.seconds_apart(func, fusion.stored.contains(&func))).sum::<f32>();
            // Row folds spare a buffer that grows with the square of the input, which is worth any time.
            let stores_scores = fusion.arrangement.passes.iter().all(|pass| pass.row_folds.is_empty());
            (is_forced || !stores_scores || own < self.plain_seconds(&fusion, &efforts)).then_some((
                stores_scores,
                seconds,
                fusion,
                tiling,
            ))
        });
        priced.min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))).map(|(_, _, fusion, tiling)| (fusion, tiling))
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
            counts.clone().filter_map(move |it| Some((tile, Tiling::share(it, tile, &fusion.arrangement)?)))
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
            fragment_registers(fusion, tiling) + BASE_REGISTERS <= self.register_limit(tiling)
                && tiling.workgroup_bytes(&fusion.arrangement) <= limits.workgroup_bytes.into()
        })
    }

    fn register_limit(&self, tiling: &Tiling) -> f32 {
        let speed = &self.model.speed;
        speed.max_registers_per_thread.min(speed.registers_per_core / tiling.threads() as f32)
    }

    fn volume(&self, func: FuncId) -> f32 {
        self.extents(func).iter().map(|&extent| extent as f32).product()
    }

    fn point_bytes(&self, func: FuncId) -> f32 {
        self.schedule.func(func).types.iter().map(|ty| ty.bytes() as f32).sum()
    }

    fn efforts(&self, root: FuncId, fusion: &Fusion, tiling: &Tiling) -> Efforts {
        let (trace, extents) = (&fusion.trace, self.extents(root));
        let of_pass = |pass: &Pass| {
            let staged = |staged: &Staged| {
                let along = match (staged.operand.runs_in_depth, staged.across) {
                    (true, _) => staged.sweep.innermost(),
                    (false, Across::Round) => pass.sweep.innermost(),
                    (false, side) => Axes::dimensions(&fusion.dimensions[usize::from(side == Across::Columns)][..1]),
                };
                self.effort(fusion, staged.operand.terms().collect(), along)
            };
            let folds = pass.products.iter().map(|product| product.left.terms().collect::<Vec<_>>());
            let steps = folds.chain(pass.row_folds.iter().map(|&fold| trace.folds[fold].terms().collect())).flatten();
            let steps = self.effort(fusion, steps.collect(), Axes::loops(Level::Outer));
            (tiling.staged(pass).iter().map(staged).collect(), steps)
        };
        let inner = Axes::dimensions(&fusion.dimensions[usize::from(!fusion.rows_are_inner)][..1]);
        let mut epilogue = self.effort(fusion, trace.results.clone(), inner);
        epilogue.bytes += self.point_bytes(root);
        let is_batch = |dimension: &usize| fusion.dimensions.iter().all(|side| !side.contains(dimension));
        let mut read: Vec<FuncId> = trace.terms.indices().filter_map(|term| trace.terms[term].load).collect();
        read.sort_unstable();
        read.dedup();
        Efforts {
            passes: fusion.arrangement.passes.iter().map(of_pass).collect(),
            epilogue,
            batches: (0..extents.len()).filter(is_batch).map(|dimension| extents[dimension] as f32).product(),
            memory_bytes: read.into_iter().chain([root]).map(|func| self.volume(func) * self.point_bytes(func)).sum(),
        }
    }

    /// For points that follow each other along the axis `along`.
    fn effort(&self, fusion: &Fusion, terms: Vec<TermId>, along: Axes) -> Effort {
        let (trace, mut effort) = (&fusion.trace, Effort::default());
        for id in trace.reachable(terms) {
            let term = &trace.terms[id];
            if let Some(func) = term.load.filter(|_| term.axes.meets(along)) {
                let leading = self.schedule.of(func).storage_order.first().map(|&it| &trace.terms[term.operands[it]]);
                (effort.loads, effort.bytes) = (effort.loads + 1.0, effort.bytes + term.ty.bytes() as f32);
                // A stencil's offset along the row spoils the alignment.
                let is_aligned = |index: &crate::contraction::Term| {
                    index.axes.meets(along) && !index.axes.without(along).meets(Axes::loops(Level::Outer))
                };
                effort.gathers |= !leading.is_some_and(is_aligned);
            }
            effort.operations += match term.kind {
                _ if !term.ty.is_float() || term.operands.is_empty() || !term.axes.meets(along) => 0.0,
                ExprKind::Cast(_) if trace.terms[term.operands[0]].is_half => 0.0,
                ExprKind::Unary(tintype_ir::UnaryOp::Math(_), _)
                | ExprKind::Binary(tintype_ir::BinaryOp::Math(_), ..) => 4.0,
                ExprKind::Call { .. } => 0.0,
                ExprKind::Select { .. } if term.is_half => 0.0,
                _ => 1.0,
            };
        }
        effort
    }

    fn work(&self, fusion: &Fusion, efforts: &Efforts, tiling: &Tiling) -> Work {
        let [down, along] = tiling.fragments().map(|count| count as f32);
        let (subgroups, steps) = ((tiling.threads() / LANES) as f32, (tiling.depth / SIDE) as f32);
        let (is_mma, mut work, mut held) = (self.cores == TensorCores::Mma, Work::default(), 0f32);
        for (pass, (staged_efforts, step)) in fusion.arrangement.passes.iter().zip(&efforts.passes) {
            let (rounds, products) = (tiling.rounds(pass) as f32, pass.products.len() as f32);
            let nested: f32 = pass.nested.iter().map(|(_, sweep)| sweep.fragments() as f32).sum();
            let mut loads = nested + products * along + if pass.nested.is_empty() { products * down } else { 0.0 };
            if !pass.nested.is_empty() {
                let exchanged = if is_mma { 0.0 } else { down * (4.0 * pass.nested.len() as f32 + 2.0 * products) };
                let each = step.operations
                    + 4.0 * step.loads
                    + pass.row_folds.len() as f32
                    + products * if is_mma { 1.5 } else { 12.0 };
                work.issued += rounds * subgroups * steps * down * VECTOR as f32 * each;
                work.cached_bytes += rounds * (tiling.rows * tiling.depth) as f32 * step.bytes;
                loads += exchanged;
                work.barriers += if is_mma { 0.0 } else { 2.0 * rounds };
            }
            work.products += rounds * subgroups * steps * down * (nested + products * along);
            work.workgroup_transactions += rounds * subgroups * steps * loads * 4.0;
            work.issued += rounds * subgroups * (steps * loads + 20.0);
            let (mut in_flight, mut ahead) = (0.0, (tiling.slots(pass) - 1).max(1) as f32);
            for (staged, effort) in tiling.staged(pass).iter().zip(staged_efforts) {
                let each = (staged.lines.count * staged.lines.vectors) as f32 / LANES as f32;
                let vectors = each * if staged.is_resident { 1.0 } else { rounds };
                let is_copied = is_mma && effort.operations == 0.0 && !effort.gathers;
                let per_load = if effort.gathers { 6.0 } else { 0.5 };
                work.issued += vectors
                    * if is_copied { 3.0 } else { VECTOR as f32 * (effort.operations + 1.0 + per_load * effort.loads) };
                work.workgroup_transactions += 4.0 * vectors + staged.lines.bytes() as f32 / 256.0;
                // A line of less than 128 bytes wastes part of each transaction.
                let waste = (VECTOR as f32 / staged.lines.vectors as f32).max(1.0);
                work.global_transactions +=
                    vectors * if effort.gathers { 32.0 * effort.loads } else { 2.0 * effort.bytes * waste };
                work.cached_bytes += vectors * (VECTOR * LANES) as f32 * effort.bytes * waste.sqrt().sqrt();
                if !is_copied && !staged.is_resident {
                    (in_flight, ahead) = (
                        in_flight
                            + each / subgroups * (2.0 * effort.bytes).max(4.0) * if effort.gathers { 2.0 } else { 1.0 },
                        1.0,
                    );
                }
            }
            held = held.max(in_flight);
            work.stalls += 1.5;
            work.overlapped_stalls += (rounds - 1.0) / ahead;
            work.barriers += rounds + 1.0;
        }
        let (points, sums) = ((tiling.rows * tiling.columns) as f32, fusion.arrangement.products().count() as f32);
        work.issued += points / LANES as f32 * (efforts.epilogue.operations + efforts.epilogue.loads + 4.0 * sums)
            + 2.0 * work.products;
        work.workgroup_transactions += points * sums * 3.0 / LANES as f32;
        work.cached_bytes += points * efforts.epilogue.bytes;
        work.stalls += down * along * if efforts.epilogue.loads > 0.0 { 0.25 } else { 0.1 };
        work.registers = BASE_REGISTERS + fragment_registers(fusion, tiling) + held;
        work
    }

    fn seconds(&self, fusion: &Fusion, efforts: &Efforts, tiling: &Tiling) -> f32 {
        let (speed, work) = (&self.model.speed, self.work(fusion, efforts, tiling));
        let tiles = [tiling.rows, tiling.columns]
            .into_iter()
            .zip(fusion.extents)
            .map(|(side, extent)| ((extent - 1) / side + 1) as f32);
        let per_core = tiles.product::<f32>() * efforts.batches / speed.cores();
        let (threads, granted) = (tiling.threads() as f32, work.registers.min(self.register_limit(tiling)));
        // CUDA lets one workgroup have all of a core's memory, and Vulkan a share that several can have at once.
        let core_bytes = (self.target.limits.workgroup_bytes as f32).max(2.0 * speed.workgroup_bytes_per_core) + 1024.0;
        let resident = (speed.max_threads_per_core / threads)
            .min(speed.registers_per_core / (threads * granted))
            .min(core_bytes / (tiling.workgroup_bytes(&fusion.arrangement) as f32 + 1024.0))
            .floor()
            .clamp(1.0, per_core.ceil().max(1.0));

        let spills = 1.0 + (work.registers - granted) / 32.0;
        let arithmetic =
            [work.products * PRODUCT_ISSUES, work.issued * 1.3].map(|count| count * speed.issue_cycles * spills);
        let transfers = work.workgroup_transactions * speed.workgroup_transaction_cycles
            + work.global_transactions * 0.5 * speed.global_transaction_cycles;
        let cached = work.cached_bytes * speed.cached_byte_cycles / CACHE_EFFICIENCY * per_core.min(1.0).sqrt();
        let busy = norm([arithmetic[0], arithmetic[1], transfers, cached]);
        // A subgroup that has its scheduler to itself waits for each of its own loads and products.
        let alone = (arithmetic[0] + arithmetic[1]) * (SCHEDULERS * LANES as f32 / threads).max(0.8);
        let latency = norm([alone, work.overlapped_stalls * speed.memory_latency_cycles])
            + work.stalls * speed.memory_latency_cycles
            + 2.0 * work.barriers * speed.barrier_cycles;
        let on_busiest_core = per_core.ceil();
        let memory = efforts.memory_bytes * speed.memory_byte_cycles / speed.cores();
        let cycles = norm([on_busiest_core * busy, (on_busiest_core / resident).ceil() * latency, memory]);
        cycles * speed.seconds_per_cycle + speed.dispatch_seconds
    }

    /// For the same folds without tensor cores, if they were scheduled well.
    fn plain_seconds(&self, fusion: &Fusion, efforts: &Efforts) -> f32 {
        let (speed, points) =
            (&self.model.speed, efforts.batches * fusion.extents[0] as f32 * fusion.extents[1] as f32);
        let steps: f32 =
            fusion.arrangement.passes.iter().map(|pass| (pass.sweep.steps() * pass.products.len() as i64) as f32).sum();
        let arithmetic = points * steps / LANES as f32 * PLAIN_ISSUES * speed.issue_cycles;
        let cycles = norm([arithmetic, 1.5 * efforts.memory_bytes * speed.memory_byte_cycles]) / speed.cores();
        (cycles + speed.memory_latency_cycles * (1.0 + steps.min(512.0) / 16.0)) * speed.seconds_per_cycle
            + speed.dispatch_seconds
    }

    /// For a Func that a fusion leaves to another kernel: its sums on tensor cores, and writing it if it `is_stored`.
    fn seconds_apart(&self, func: FuncId, is_stored: bool) -> f32 {
        let (CostModel { speed, .. }, definition) = (&self.model, self.schedule.func(func));
        let reductions = definition.reductions.iter().map(|&id| &self.schedule.pipeline.exprs.reductions[id].loops);
        let loops =
            reductions.chain(definition.stages.iter().map(|stage| &stage.loops)).filter(|loops| !loops.is_empty());
        let steps: f32 = loops.map(|loops| self.schedule.steps(loops) as f32).sum();
        let products = 1.5 * steps / SIDE.pow(3) as f32 * PRODUCT_ISSUES * speed.issue_cycles;
        let bytes = if is_stored { self.point_bytes(func) + if steps > 0.0 { 0.0 } else { 4.0 } } else { 0.0 };
        let cycles = self.volume(func) * (products + bytes * speed.memory_byte_cycles) / speed.cores();
        cycles * speed.seconds_per_cycle + if is_stored { 2.0 * speed.dispatch_seconds } else { 0.0 }
    }
}

/// A thread's registers for fragments, in the pass that needs the most.
fn fragment_registers(fusion: &Fusion, tiling: &Tiling) -> f32 {
    let ([down, along], mut sums, mut most) = (tiling.fragments(), 0, 0);
    for pass in &fusion.arrangement.passes {
        let own = 8 * down * along * pass.products.len() as i64;
        let nested = pass.nested.iter().map(|(_, sweep)| down * (4 * sweep.fragments() + 8 * tiling.depth / SIDE));
        let operands = if pass.nested.is_empty() { 6 * (down + along) } else { nested.sum::<i64>() + 8 };
        sums += own;
        most = most.max(sums + operands + if tiling.block_rounds(pass).is_some() { own } else { 0 });
    }
    most as f32
}

/// The time for resources that overlap, but imperfectly.
fn norm<const N: usize>(cycles: [f32; N]) -> f32 {
    let longest = cycles.into_iter().fold(1.0, f32::max);
    longest * cycles.into_iter().map(|each| (each / longest).powi(3)).sum::<f32>().cbrt()
}
