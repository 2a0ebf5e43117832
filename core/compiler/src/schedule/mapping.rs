//! The default GPU mapping, for root stages whose schedules give none, and the helpers that `auto` shares with it.

use rustc_hash::FxHashSet;
use tintype_ir::bounds::FuncRegions;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::interval::Interval;
use tintype_ir::{FuncId, LoopKind};
use tintype_plan::{Layout, Target};

use super::nest::{AxisId, Dependence, Domain, LoopNest};
use super::{PlacedSchedule, Schedule, SiteKey, StageScheduler};

const DEFAULT_THREADS: i64 = 128;
/// A warp along the innermost loop makes accesses coalesce.
const DEFAULT_WIDTH: i64 = 32;
/// On a CPU: the lanes in a row, and in a task. A loop of fewer steps than the last makes poor lanes.
const CPU_WIDTH: i64 = 512;
const CPU_THREADS: i64 = 4096;
const CPU_MIN_LANES: i64 = 16;
/// The most elements that a thread takes on just to own whole words.
const MAX_WORD_TILE_ELEMENTS: i64 = 64;

/// What a dimension's loop runs over in a root stage: its region, widened by any `bound`.
pub fn root_range(
    schedule: &Schedule,
    regions: &FuncRegions,
    func: FuncId,
    stage: usize,
    dimension: usize,
) -> Interval {
    let range = regions.stages[stage][dimension];
    schedule.of(func).bounds[dimension].map_or(range, |(bound, _)| bound.union(range))
}

/// The extent of every axis of a root stage.
pub fn root_extents(schedule: &Schedule, regions: &FuncRegions, func: FuncId, stage: usize) -> Vec<i64> {
    schedule.of(func).nests[stage].extents(|domain| match domain {
        Domain::Dimension(dimension) => root_range(schedule, regions, func, stage, dimension).extent(),
        Domain::For(index) => schedule.range(&schedule.func(func).stages[stage].loops[index]).1,
    })
}

/// The smallest tile, by dimension, whose elements fill whole 32-bit words in a buffer of these extents.
pub(crate) fn word_aligned_tile(schedule: &Schedule, func: FuncId, extents: &[i64]) -> Vec<i64> {
    let order = &schedule.of(func).storage_order;
    let narrowest = *schedule.func(func).types.iter().min_by_key(|ty| ty.bytes()).expect("a Func has a type");
    let layout = Layout::new(narrowest, order.iter().map(|&dimension| extents[dimension] as u64).collect());
    let per_word = (4 / narrowest.bytes()) as i64;
    let mut tile = vec![1; extents.len()];
    let Some(padded) = layout.padded_dimension().filter(|_| per_word > 1) else { return tile };
    let mut elements = 1;
    for (position, &dimension) in order[..=padded].iter().enumerate() {
        let missing = per_word / (1 << (elements as u64).trailing_zeros()).min(per_word);
        tile[dimension] =
            if position == padded || extents[dimension] % missing == 0 { missing } else { extents[dimension] };
        elements *= tile[dimension];
    }
    if elements > MAX_WORD_TILE_ELEMENTS { vec![1; extents.len()] } else { tile }
}

/// Splits `tile` off the free dimensions as the innermost loops, unrolled. Gives those loops with their dimensions.
pub(crate) fn unroll_tile(stage: &mut StageScheduler, tile: &[i64]) -> Result<Vec<(usize, AxisId)>, Diagnostic> {
    let mut lanes = Vec::new();
    for (dimension, &size) in tile.iter().enumerate().filter(|&(_, &size)| size > 1) {
        let Some(whole) = stage.nest().axis_of(Domain::Dimension(dimension)) else { continue };
        let kind = if dimension == 0 { LoopKind::Vectorized } else { LoopKind::Unrolled };
        lanes.push((dimension, stage.split_lanes(whole, size, kind)?));
    }
    stage.move_innermost(&lanes.iter().map(|&(_, axis)| axis).collect::<Vec<_>>())?;
    Ok(lanes)
}

/// The serial loops that carry no dependence, innermost first.
pub(crate) fn parallel_candidates(nest: &LoopNest) -> Vec<AxisId> {
    nest.of_kind(LoopKind::Serial).filter(|&axis| nest.axes[axis].dependence != Dependence::Carried).collect()
}

/// The threads for each of the loops with these `extents`, innermost first: `width` for the first, `total` in all.
pub(crate) fn thread_shape(extents: &[i64], width: i64, total: i64, target: &Target) -> Vec<i64> {
    let mut remaining = total.min(target.limits.workgroup_threads.into());
    let mut axis = 0;
    let share = |(index, &extent): (usize, &i64)| {
        if extent <= 1 || remaining <= 1 || axis == 3 {
            return 1;
        }
        let outside = extents[index + 1..].iter().fold(1i64, |product, &extent| product.saturating_mul(extent.max(1)));
        let wanted = if axis == 0 { (1 << width.max(remaining / outside).ilog2()).min(remaining) } else { remaining };
        let threads = wanted.min(extent).min(target.limits.workgroup_size[axis].into());
        (remaining, axis) = (remaining / threads, axis + 1);
        threads
    };
    extents.iter().enumerate().map(share).collect()
}

/// Splits a thread loop off each of the serial `axes`, and gives the rest of each the kind `outer`. Returns the loops
/// that keep the names of `axes`.
pub(crate) fn distribute(
    stage: &mut StageScheduler,
    axes: &[AxisId],
    threads: &[i64],
    outer: LoopKind,
) -> Result<Vec<AxisId>, Diagnostic> {
    let distribute_one = |(&axis, &threads): (&AxisId, &i64)| {
        if threads == 1 {
            return stage.mark(&[axis], outer).map(|()| axis);
        }
        let var = stage.var(axis);
        let (rest, inner) = stage.split(axis, var.derived("outer"), var, threads)?;
        stage.mark(&[rest], outer)?;
        stage.mark(&[inner], LoopKind::GpuThreads).map(|()| inner)
    };
    axes.iter().zip(threads).map(distribute_one).collect()
}

/// Gives every root stage GPU loops, with its block loops outermost. Loops in `sliding` stay serial.
pub(super) fn complete(
    placed: &mut PlacedSchedule,
    sliding: &FxHashSet<SiteKey>,
    target: &Target,
) -> Result<(), Diagnostic> {
    for func in placed.order.clone() {
        if !placed.placement(func).has_kernels() {
            continue;
        }
        for stage in 0..placed.schedule.func(func).stages.len() {
            let dispatched = take_dispatched_loops(placed, func, stage);
            let nest = &placed.schedule.of(func).nests[stage];
            if nest.gpu_loop().is_none() && !nest.single_thread {
                map_by_default(placed, func, stage, sliding, target)?;
            } else if nest.wavefront.as_ref().is_none_or(|wavefront| dispatched.contains(&wavefront.wave)) {
                widen_grid(&mut placed.schedule.stage(func, stage))?;
            }
            // Workgroups are independent, so moving any other loop inside the block loops preserves the result.
            let nest = &mut placed.schedule.of_mut(func).nests[stage];
            tintype_ir::sort::by_key(&mut nest.loops, |&axis| nest.axes[axis].kind == LoopKind::GpuBlocks);
            dispatched.iter().for_each(|&axis| nest.axes[axis].kind = LoopKind::Serial);
            nest.dispatched = dispatched.len();
            nest.loops.extend(dispatched);
        }
    }
    Ok(())
}

/// Removes the loops that run as a series of dispatches: the innermost that hosts a kernel or whose waves span
/// workgroups, and those outside it.
fn take_dispatched_loops(placed: &mut PlacedSchedule, func: FuncId, stage: usize) -> Vec<AxisId> {
    let hosts_a_kernel = |&axis: &AxisId| {
        let site = placed.sites.get(&SiteKey { func, stage, axis: Some(axis) });
        site.is_some_and(|site| site.computed.iter().any(|&producer| placed.placement(producer).has_kernels()))
    };
    let nest = &placed.schedule.of(func).nests[stage];
    let first = nest.loops.iter().position(|axis| hosts_a_kernel(axis) || nest.dispatched_wave() == Some(*axis));
    first.map_or(Vec::new(), |first| placed.schedule.of_mut(func).nests[stage].loops.split_off(first))
}

/// Makes block loops of the parallel loops around the GPU loops, which would otherwise take a dispatch an iteration.
fn widen_grid(stage: &mut StageScheduler) -> Result<(), Diagnostic> {
    let nest = stage.nest();
    let outermost_thread = nest.of_kind(LoopKind::GpuThreads).next_back();
    let Some(innermost_block) = nest.of_kind(LoopKind::GpuBlocks).next() else { return Ok(()) };
    let boundary = nest.position(innermost_block).max(outermost_thread.map_or(0, |axis| nest.position(axis)));
    let mut outside = parallel_candidates(nest);
    outside.retain(|&axis| nest.position(axis) > boundary);
    stage.mark(&outside, LoopKind::GpuBlocks)
}

fn map_by_default(
    placed: &mut PlacedSchedule,
    func: FuncId,
    stage: usize,
    sliding: &FxHashSet<SiteKey>,
    target: &Target,
) -> Result<(), Diagnostic> {
    let key = |axis: AxisId| SiteKey { func, stage, axis: Some(axis) };
    let nest = &placed.schedule.of(func).nests[stage];
    let hosts: Vec<AxisId> = nest.loops.iter().copied().filter(|&axis| placed.sites.contains_key(&key(axis))).collect();
    let outermost_host = hosts.last().map_or(0, |&axis| nest.position(axis));
    let hosts_threads =
        |&&axis: &&AxisId| placed.sites[&key(axis)].computed.iter().any(|&producer| has_threads(placed, producer));
    let shared_host = hosts.iter().find(hosts_threads).map(|&axis| nest.position(axis));

    if stage == 0 && hosts.is_empty() && nest.written_at.is_none() && !target.is_cpu() {
        // Threads that shared a word of narrow elements would have to store atomically.
        let extents: Vec<i64> = placed.regions(func).stored.iter().map(|range| range.extent()).collect();
        let tile = word_aligned_tile(&placed.schedule, func, &extents);
        unroll_tile(&mut placed.schedule.stage(func, stage), &tile)?;
    }
    let extents = root_extents(&placed.schedule, placed.regions(func), func, stage);
    let scheduler = &mut placed.schedule.stage(func, stage);
    let nest = scheduler.nest();
    let mut candidates = parallel_candidates(nest);
    // A loop of one iteration stays serial: as a block loop it would hoist its producers out of the threads.
    candidates.retain(|&axis| extents[axis.index()] > 1 && !sliding.contains(&key(axis)));
    if target.is_cpu() && hosts.is_empty() {
        candidates.drain(..candidates.iter().position(|axis| extents[axis.index()] >= CPU_MIN_LANES).unwrap_or(0));
    }
    let (mut inside, outside): (Vec<AxisId>, Vec<AxisId>) =
        candidates.into_iter().partition(|&axis| nest.position(axis) < outermost_host);
    inside.retain(|&axis| shared_host.is_none_or(|host| nest.position(axis) < host));

    // With parallel loops inside the outermost producer, a workgroup shares it; otherwise each thread has its own.
    let (threaded, outer_kind) = if inside.is_empty() && shared_host.is_none() {
        (outside, LoopKind::GpuBlocks)
    } else {
        scheduler.mark(&outside, LoopKind::GpuBlocks)?;
        (inside, LoopKind::Serial)
    };
    let lengths: Vec<i64> = threaded.iter().map(|axis| extents[axis.index()]).collect();
    let (width, threads) = if target.is_cpu() { (CPU_WIDTH, CPU_THREADS) } else { (DEFAULT_WIDTH, DEFAULT_THREADS) };
    let shape = thread_shape(&lengths, width, threads, target);
    for (old, new) in threaded.iter().zip(distribute(scheduler, &threaded, &shape, outer_kind)?) {
        if let Some(site) = placed.sites.remove(&key(*old)) {
            placed.sites.insert(key(new), site);
        }
    }
    Ok(())
}

/// Whether `func`, or a Func computed in its loops, has thread loops.
fn has_threads(placed: &PlacedSchedule, func: FuncId) -> bool {
    let mut hosted = placed.sites.iter().filter(|(key, _)| key.func == func).flat_map(|(_, site)| &site.computed);
    placed.schedule.of(func).nests.iter().any(|nest| nest.gpu_loop().is_some())
        || hosted.any(|&producer| has_threads(placed, producer))
}
