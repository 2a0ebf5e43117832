//! Updates that run as a wavefront: in one workgroup for each table, on chip or in its buffer, or a dispatch for each wave.

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::interval::Interval;
use tintype_ir::{DirectiveKind, FuncId, LoopKind};

use super::price::Pricing;
use super::serial::SMALL_WORKGROUP;
use crate::auto::cost_model::Features;
use crate::auto::loops::innermost_level;
use crate::schedule::mapping::{distribute, parallel_candidates, thread_shape};
use crate::schedule::nest::{AxisId, Dependence, Domain};
use crate::schedule::wavefront::Waves;
use crate::schedule::{LoopLevel, Schedule, StageScheduler};

const WARP: i64 = 32;
/// The instructions for a step's indices and guards, and those that its wait for workgroup memory is worth.
const STEP_OVERHEAD: f32 = 12.0;
const ON_CHIP_LATENCY: f32 = 30.0;
/// The loads and stores of a typical step.
const ACCESSES: f32 = 4.0;
/// A plan with more dispatches than this takes the host too long to record.
const MAX_DISPATCHED_WAVES: i64 = 1 << 17;
/// A thread's turns at a front are unrolled up to this many, so that their loads overlap.
const MAX_UNROLLED_TURNS: i64 = 4;
const MAX_UNROLLED_DEPTH: i64 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mapping {
    /// A thread for each table.
    Serial,
    OnChip,
    InBuffer,
    Dispatched,
}

/// An update with waves, in numbers.
struct Update {
    stage: usize,
    /// How many run side by side, whatever is done about their waves.
    tables: f32,
    /// Of one table. Not every place in a diagonal front is a step.
    steps: f32,
    waves: i64,
    front: i64,
    /// The steps that each point of a front takes in order, as in a product with the row before.
    depth: i64,
    /// Whether the threads of a warp touch neighbouring words, with a front's steps and with a table each.
    front_coalesces: bool,
    tables_coalesce: bool,
    operations: f32,
}

/// Gives each update of `func` that has waves the cheapest mapping.
pub fn map(schedule: &mut Schedule, pricing: &Pricing, func: FuncId, needed: &[Interval]) -> Result<(), Diagnostic> {
    let stages = 1..schedule.func(func).stages.len();
    let updates: Vec<Update> = stages.clone().filter_map(|stage| Update::of(schedule, pricing, func, stage)).collect();
    let best = |update: &Update| {
        let mappings = [Mapping::Serial, Mapping::InBuffer, Mapping::Dispatched];
        let priced = mappings.map(|mapping| (update.seconds(pricing, func, mapping, 0.0), mapping));
        priced.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are mappings")
    };
    let is_parallel = |stage: usize| {
        schedule.of(func).nests[stage].carried_loops().is_empty() || updates.iter().any(|update| update.stage == stage)
    };
    let bytes = table_bytes(schedule, pricing, func);
    if let Some(threads) = updates.iter().map(|update| update.threads(pricing)).max()
        && stages.into_iter().all(is_parallel)
        && bytes <= pricing.target.limits.workgroup_bytes as f32
        && !schedule.is_wrapped(func)
        && schedule.of(func).bounds.iter().all(Option::is_none)
    {
        let on_chip: f32 = updates.iter().map(|update| update.seconds(pricing, func, Mapping::OnChip, bytes)).sum();
        if on_chip < updates.iter().map(|update| best(update).0).sum() {
            return map_on_chip(schedule, (func, needed), &updates, threads);
        }
    }
    for update in &updates {
        match best(update).1 {
            Mapping::InBuffer => {
                let tables = map_waves(schedule, func, update, update.threads(pricing))?;
                schedule.stage(func, update.stage).mark(&tables, LoopKind::GpuBlocks)?;
            }
            Mapping::Dispatched => map_dispatches(schedule, pricing, func, update)?,
            Mapping::Serial | Mapping::OnChip => {}
        }
    }
    Ok(())
}

/// What one table takes in workgroup memory, where a float sum has residuals too.
fn table_bytes(schedule: &Schedule, pricing: &Pricing, func: FuncId) -> f32 {
    let (definition, region) = (schedule.func(func), pricing.profile(func).region.iter().enumerate());
    let is_sum = |&component: &usize| {
        let mut stages = 1..definition.stages.len();
        definition.types[component].computes_in_f32()
            && stages.any(|it| schedule.pipeline.addends(func, it, component).is_some())
    };
    let words = definition.words() + (0..definition.types.len()).filter(is_sum).count();
    let own = region.filter(|&(dimension, _)| !schedule.is_always_free(func, dimension));
    words as f32 * (4.0 * own.map(|(_, range)| range.extent() as f32).product::<f32>() + 16.0)
}

/// By axis.
fn extents(schedule: &Schedule, pricing: &Pricing, func: FuncId, stage: usize) -> Vec<i64> {
    let profile = pricing.profile(func);
    schedule.of(func).nests[stage].extents(|domain| match domain {
        Domain::Dimension(dimension) => profile.region[dimension].extent(),
        Domain::For(index) => profile.stages[stage].loops[index].extent(),
    })
}

impl Update {
    fn of(schedule: &Schedule, pricing: &Pricing, func: FuncId, stage: usize) -> Option<Self> {
        let (found, nest) = (schedule.waves(func, stage)?, &schedule.of(func).nests[stage]);
        let extents = extents(schedule, pricing, func, stage);
        let count = |axes: &[AxisId]| axes.iter().fold(1i64, |count, axis| count.saturating_mul(extents[axis.index()]));
        let steps = count(&nest.carried_loops());
        let mut depth = 1;
        let (waves, front, first) = match found {
            Waves::Rows { wave, front } => {
                let outer: Vec<AxisId> = nest.carried_loops().into_iter().skip_while(|&axis| axis != wave).collect();
                depth = steps / count(&outer) / count(&front);
                (count(&outer), count(&front), Some(front[0]))
            }
            Waves::Runs { axis, length } => ((steps - 1) / length + 1, length.min(count(&[axis])), Some(axis)),
            Waves::Diagonals(skew) => {
                let [along, across] = [skew.along, skew.across].map(|axis| count(&[axis]));
                ((steps / along / across).saturating_mul(along + skew.factor * (across - 1)), across, None)
            }
        };
        let update = &schedule.func(func).stages[stage];
        let is_along_rows = |axis: AxisId| match nest.domains.iter().find(|domain| domain.1 == axis).map(|it| it.0) {
            Some(Domain::For(index)) => {
                schedule.pipeline.exprs[update.args[0]].free_vars.contains(&update.loops[index].var)
            }
            domain => domain == Some(Domain::Dimension(0)),
        };
        let tables = parallel_candidates(nest);
        (front <= i32::MAX.into() && waves <= i32::MAX.into()).then(|| Self {
            stage,
            tables: count(&tables) as f32,
            steps: steps as f32,
            waves,
            front,
            depth,
            front_coalesces: first.is_some_and(is_along_rows),
            tables_coalesce: tables.into_iter().any(is_along_rows),
            operations: pricing.profile(func).stages[stage].size() + STEP_OVERHEAD,
        })
    }

    /// Of a workgroup that takes the whole front, in as few turns as it can.
    fn threads(&self, pricing: &Pricing) -> i64 {
        let limits = &pricing.target.limits;
        let turns = (self.front - 1) / i64::from(limits.workgroup_threads.min(limits.workgroup_size[0])) + 1;
        ((self.front - 1) / turns / WARP + 1) * WARP
    }

    fn seconds(&self, pricing: &Pricing, func: FuncId, mapping: Mapping, shared_bytes: f32) -> f32 {
        let (threads, workgroups, turns, coalesces) = match mapping {
            Mapping::Serial => {
                let threads = self.tables.min(SMALL_WORKGROUP as f32);
                (threads, (self.tables / threads).ceil(), self.steps, self.tables_coalesce)
            }
            Mapping::Dispatched => (128.0, (self.tables * self.front as f32 / 128.0).ceil(), 1.0, self.front_coalesces),
            Mapping::OnChip | Mapping::InBuffer => {
                let threads = self.threads(pricing) as f32;
                (threads, self.tables, self.waves as f32 * (self.front as f32 / threads).ceil(), self.front_coalesces)
            }
        };
        let rounds = turns;
        let turns = if mapping == Mapping::Serial { turns } else { turns * self.depth as f32 };
        let launches = if mapping == Mapping::Dispatched { self.waves as f32 } else { 1.0 };
        let (warps, point_bytes) = ((threads / WARP as f32).ceil(), pricing.profile(func).point_bytes);
        let (steps, accesses) = (self.tables * self.steps / launches, ACCESSES * turns * warps);
        let mut features = Features {
            workgroups,
            threads,
            issued: self.operations * turns * warps,
            critical_path: self.operations * turns,
            barriers: if matches!(mapping, Mapping::OnChip | Mapping::InBuffer) { self.waves as f32 } else { 0.0 },
            ..Features::default()
        };
        if mapping == Mapping::OnChip {
            (features.workgroup_transactions, features.shared_bytes) = (2.0 * accesses, shared_bytes);
            features.critical_path += ON_CHIP_LATENCY * turns;
        } else {
            features.global_transactions = if coalesces { accesses } else { ACCESSES * steps / workgroups };
            features.cached_bytes = steps / workgroups * 2.0 * if coalesces { point_bytes } else { 32.0 };
            features.memory_bytes = 3.0 * steps / self.depth as f32 * point_bytes;
            features.memory_stalls = 0.1 * turns + if mapping == Mapping::Serial { 0.0 } else { rounds };
        }
        let is_cut_short = pricing.target.quirks.max_loop_iterations.is_some_and(|limit| 2.0 * turns > limit as f32);
        match mapping {
            Mapping::Dispatched if self.waves > MAX_DISPATCHED_WAVES => f32::INFINITY,
            // A kernel that advances the counter follows each wave.
            Mapping::Dispatched => {
                launches * (pricing.model.seconds(&features) + pricing.target.speed.dispatch_seconds)
            }
            _ if is_cut_short => f32::MAX,
            _ => pricing.model.seconds(&features),
        }
    }
}

/// Gives the front to a workgroup's threads. Returns the loops over tables, which it moves outermost.
fn map_waves(schedule: &mut Schedule, func: FuncId, update: &Update, threads: i64) -> Result<Vec<AxisId>, Diagnostic> {
    let stage = &mut schedule.stage(func, update.stage);
    let tables = parallel_candidates(stage.nest());
    stage.emit(DirectiveKind::Wavefront)?;
    let front = stage.nest().front_loops();
    let others = stage.nest().loops.iter().filter(|axis| !tables.contains(axis));
    stage.reorder(&others.chain(&tables).copied().collect::<Vec<_>>())?;
    map_strided(stage, &front, threads)?;
    if update.depth == 1 && update.front <= MAX_UNROLLED_TURNS * threads {
        stage.mark(&[stage.nest().loops[0]], LoopKind::Unrolled)?;
    }
    unroll_depth(stage, update)?;
    Ok(tables)
}

/// Unrolls part of the loop inside a point of the front, so that its running value stays in a register.
fn unroll_depth(stage: &mut StageScheduler, update: &Update) -> Result<(), Diagnostic> {
    let steps = update.depth.min(MAX_UNROLLED_DEPTH);
    if steps > 1 {
        stage.split_lanes(stage.nest().loops[0], steps, LoopKind::Unrolled)?;
    }
    Ok(())
}

fn map_dispatches(schedule: &mut Schedule, pricing: &Pricing, func: FuncId, update: &Update) -> Result<(), Diagnostic> {
    schedule.stage(func, update.stage).emit(DirectiveKind::Wavefront)?;
    let extents = extents(schedule, pricing, func, update.stage);
    let stage = &mut schedule.stage(func, update.stage);
    unroll_depth(stage, update)?;
    let parallel = parallel_candidates(stage.nest());
    let lengths: Vec<i64> = parallel.iter().map(|axis| extents[axis.index()]).collect();
    distribute(stage, &parallel, &thread_shape(&lengths, WARP, 4 * WARP, pricing.target), LoopKind::GpuBlocks).map(drop)
}

/// Computes each table in the workgroup memory of `func.in()`, which stores only what is needed of it.
fn map_on_chip(
    schedule: &mut Schedule,
    (func, needed): (FuncId, &[Interval]),
    updates: &[Update],
    threads: i64,
) -> Result<(), Diagnostic> {
    let is_table: Vec<bool> = (0..schedule.func(func).vars.len()).map(|it| schedule.is_always_free(func, it)).collect();
    let split_loops = |schedule: &Schedule, func: FuncId, stage: usize| -> (Vec<AxisId>, Vec<AxisId>) {
        let nest = &schedule.of(func).nests[stage];
        let is_over_tables = |axis: &AxisId| {
            nest.domains
                .iter()
                .any(|&(domain, own)| own == *axis && matches!(domain, Domain::Dimension(it) if is_table[it]))
        };
        nest.loops
            .iter()
            .filter(|&&axis| nest.axes[axis].dependence != Dependence::Carried)
            .partition(|it| is_over_tables(it))
    };
    for stage in 0..schedule.func(func).stages.len() {
        match updates.iter().find(|update| update.stage == stage) {
            Some(update) => drop(map_waves(schedule, func, update, threads)?),
            None => {
                let (_, within) = split_loops(schedule, func, stage);
                map_strided(&mut schedule.stage(func, stage), &within, threads)?;
            }
        }
    }
    let wrapper = schedule.wrap_for_storage(func)?.expect("it has no wrapper yet");
    schedule.compute_at(wrapper, LoopLevel::Root)?;
    let (mut tables, mut within) = split_loops(schedule, wrapper, 0);
    let stage = &mut schedule.stage(wrapper, 0);
    if tables.is_empty() {
        // There is one table, and this loop of one step is its workgroup.
        let (last, range) = within.pop().zip(needed.last()).expect("a wave runs along a dimension");
        let var = stage.var(last);
        let (outer, inner) = stage.split(last, var.derived("outer"), var, range.extent())?;
        within.push(inner);
        tables.push(outer);
    }
    stage.reorder(&[within.clone(), tables.clone()].concat())?;
    stage.mark(&tables, LoopKind::GpuBlocks)?;
    map_strided(stage, &within, threads)?;
    let level = innermost_level(schedule, wrapper, 0, LoopKind::GpuBlocks).expect("it has a block loop");
    schedule.compute_at(func, level)?;
    schedule.promote_wrappers();
    Ok(())
}

/// Fuses `axes`, and has so many threads take their steps in turns.
fn map_strided(stage: &mut StageScheduler, axes: &[AxisId], threads: i64) -> Result<(), Diagnostic> {
    let Some(fused) = stage.fuse(axes)? else { return Ok(()) };
    let var = stage.var(fused);
    let (turn, thread) = stage.split(fused, var.derived("turn"), var.derived("thread"), threads)?;
    stage.mark(&[thread], LoopKind::GpuThreads)?;
    stage.reorder(&[turn, thread])
}
