//! Maps root stages to the GPU where their schedules don't say how.

use rustc_hash::FxHashSet;

use super::nest::{AxisId, Dependence, Domain, LoopNest};
use super::{PlacedSchedule, Schedule, SiteKey};
use tintype_ir::bounds::FuncRegions;
use tintype_ir::interval::Interval;
use tintype_ir::{FuncId, LoopKind};
use tintype_plan::{Layout, Target};

const DEFAULT_THREADS: i64 = 128;
/// A warp's worth of neighbours along the innermost loop makes accesses coalesce.
const DEFAULT_WIDTH: i64 = 32;
/// The most elements that a thread takes on just to own whole words.
const MOST_ROW_ELEMENTS: i64 = 64;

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

/// The smallest tile, by dimension, whose elements fill groups of `bytes` bytes in a buffer of these extents.
pub fn row_tile(schedule: &Schedule, func: FuncId, extents: &[i64], bytes: usize) -> Vec<i64> {
    let order = &schedule.of(func).storage_order;
    let narrowest = *schedule.func(func).types.iter().min_by_key(|ty| ty.bytes()).expect("a Func has a type");
    let layout = Layout::new(narrowest, order.iter().map(|&dimension| extents[dimension] as u64).collect());
    let lanes = (bytes / narrowest.bytes()) as i64;
    let mut tile = vec![1; extents.len()];
    let Some(padded) = layout.padded_dimension().filter(|_| lanes > 1) else { return tile };
    let mut elements = 1;
    for (place, &dimension) in order[..=padded].iter().enumerate() {
        let missing = lanes / (1 << (elements as u64).trailing_zeros()).min(lanes);
        tile[dimension] =
            if place == padded || extents[dimension] % missing == 0 { missing } else { extents[dimension] };
        elements *= tile[dimension];
    }
    if elements > MOST_ROW_ELEMENTS { vec![1; extents.len()] } else { tile }
}

/// Splits `tile` elements off each free dimension, as unrolled loops inside all others.
pub fn unroll_tile(nest: &mut LoopNest, tile: &[i64]) {
    let mut lanes = Vec::new();
    for (dimension, &size) in tile.iter().enumerate().filter(|&(_, &size)| size > 1) {
        let Some(whole) = nest.axis_of(Domain::Dimension(dimension)) else { continue };
        let name = nest.axes[whole].name.clone();
        let (_, lane) = nest.split(whole, &name, &format!("{name}.lane"), size);
        nest.axes[lane].kind = if dimension == 0 { LoopKind::Vectorized } else { LoopKind::Unrolled };
        lanes.push(lane);
    }
    nest.loops.retain(|axis| !lanes.contains(axis));
    nest.loops.splice(0..0, lanes);
}

/// The loops that may run in parallel and aren't spoken for, innermost first.
pub fn parallel_candidates(nest: &LoopNest) -> Vec<AxisId> {
    nest.of_kind(LoopKind::Serial).filter(|&axis| nest.axes[axis].dependence != Dependence::Carried).collect()
}

/// How many threads each of some loops gets, innermost first: `width` for the first, and `total` in all.
pub fn thread_shape(extents: &[i64], width: i64, total: i64, target: &Target) -> Vec<i64> {
    let mut left = total.min(target.limits.workgroup_threads.into());
    let mut axis = 0;
    let share = |(index, &extent): (usize, &i64)| {
        if extent <= 1 || left <= 1 || axis == 3 {
            return 1;
        }
        let outside = extents[index + 1..].iter().fold(1i64, |product, &extent| product.saturating_mul(extent.max(1)));
        let wanted = if axis == 0 { (1 << width.max(left / outside).ilog2()).min(left) } else { left };
        let threads = wanted.min(extent).min(target.limits.workgroup_size[axis].into());
        (left, axis) = (left / threads, axis + 1);
        threads
    };
    extents.iter().enumerate().map(share).collect()
}

/// Gives each of `axes` its share of threads, and makes what remains of it a loop of `outer` kind.
/// Returns the loop that carries on each one's name.
pub fn spread(nest: &mut LoopNest, axes: &[AxisId], threads: &[i64], outer: LoopKind) -> Vec<AxisId> {
    let spread_one = |(&axis, &threads): (&AxisId, &i64)| {
        if threads == 1 {
            nest.axes[axis].kind = outer;
            return axis;
        }
        let name = nest.axes[axis].name.clone();
        let (rest, inner) = nest.split(axis, &format!("{name}.outer"), &name, threads);
        (nest.axes[rest].kind, nest.axes[inner].kind) = (outer, LoopKind::GpuThreads);
        inner
    };
    axes.iter().zip(threads).map(spread_one).collect()
}

/// Gives every root stage GPU loops, with its block loops outermost. Loops in `sliding` stay serial.
pub(super) fn complete(placed: &mut PlacedSchedule, sliding: &FxHashSet<SiteKey>, target: &Target) {
    for func in placed.order.clone() {
        if !placed.placement(func).has_kernels() {
            continue;
        }
        for stage in 0..placed.schedule.func(func).stages.len() {
            let dispatched = take_dispatched_loops(placed, func, stage);
            let nest = &placed.schedule.of(func).nests[stage];
            if nest.gpu_loop().is_none() && !nest.single_thread {
                map_by_default(placed, func, stage, sliding, target);
            } else {
                widen_grid(&mut placed.schedule.of_mut(func).nests[stage]);
            }
            // Workgroups are independent, so running any other loop inside them changes nothing.
            let nest = &mut placed.schedule.of_mut(func).nests[stage];
            nest.loops.sort_by_key(|&axis| nest.axes[axis].kind == LoopKind::GpuBlocks);
            dispatched.iter().for_each(|&axis| nest.axes[axis].kind = LoopKind::Serial);
            nest.dispatched = dispatched.len();
            nest.loops.extend(dispatched);
        }
    }
}

/// Removes the loops from the innermost in which a Func is stepped outwards.
fn take_dispatched_loops(placed: &mut PlacedSchedule, func: FuncId, stage: usize) -> Vec<AxisId> {
    let steps_a_func = |&axis: &AxisId| {
        let site = placed.sites.get(&SiteKey { func, stage, axis: Some(axis) });
        site.is_some_and(|site| site.computed.iter().any(|&guest| placed.placement(guest).has_kernels()))
    };
    let first = placed.schedule.of(func).nests[stage].loops.iter().position(steps_a_func);
    first.map_or(Vec::new(), |first| placed.schedule.of_mut(func).nests[stage].loops.split_off(first))
}

/// A serial loop around the block loops joins the grid, where it would otherwise take a dispatch for each step.
fn widen_grid(nest: &mut LoopNest) {
    let outermost_thread = nest.of_kind(LoopKind::GpuThreads).next_back();
    let Some(innermost_block) = nest.of_kind(LoopKind::GpuBlocks).next() else { return };
    let floor = nest.position(innermost_block).max(outermost_thread.map_or(0, |axis| nest.position(axis)));
    for axis in parallel_candidates(nest) {
        if nest.position(axis) > floor {
            nest.axes[axis].kind = LoopKind::GpuBlocks;
        }
    }
}

fn map_by_default(
    placed: &mut PlacedSchedule,
    func: FuncId,
    stage: usize,
    sliding: &FxHashSet<SiteKey>,
    target: &Target,
) {
    let key = |axis: AxisId| SiteKey { func, stage, axis: Some(axis) };
    let nest = &placed.schedule.of(func).nests[stage];
    let hosts: Vec<AxisId> = nest.loops.iter().copied().filter(|&axis| placed.sites.contains_key(&key(axis))).collect();
    let outermost_host = hosts.last().map_or(0, |&axis| nest.position(axis));
    let wants_threads =
        |&&axis: &&AxisId| placed.sites[&key(axis)].computed.iter().any(|&guest| has_threads(placed, guest));
    let shared_host = hosts.iter().find(wants_threads).map(|&axis| nest.position(axis));

    if stage == 0 && hosts.is_empty() && nest.written_at.is_none() {
        // Threads that shared a word of narrow elements would have to store atomically.
        let extents: Vec<i64> = placed.regions(func).stored.iter().map(|range| range.extent()).collect();
        let tile = row_tile(&placed.schedule, func, &extents, 4);
        unroll_tile(&mut placed.schedule.of_mut(func).nests[stage], &tile);
    }
    let extents = root_extents(&placed.schedule, placed.regions(func), func, stage);
    let nest = &mut placed.schedule.of_mut(func).nests[stage];
    let mut candidates = parallel_candidates(nest);
    // A loop of one step stays where it is; as a block loop it would take its producers out of the threads.
    candidates.retain(|&axis| extents[axis.index()] > 1 && !sliding.contains(&key(axis)));
    let (mut inside, outside): (Vec<AxisId>, Vec<AxisId>) =
        candidates.into_iter().partition(|&axis| nest.position(axis) < outermost_host);
    inside.retain(|&axis| shared_host.is_none_or(|host| nest.position(axis) < host));

    // With parallel loops inside the outermost producer, it is shared by a workgroup; otherwise each thread has its own.
    let (threaded, outer_kind) = if inside.is_empty() && shared_host.is_none() {
        (outside, LoopKind::GpuBlocks)
    } else {
        outside.iter().for_each(|&axis| nest.axes[axis].kind = LoopKind::GpuBlocks);
        (inside, LoopKind::Serial)
    };
    let lengths: Vec<i64> = threaded.iter().map(|axis| extents[axis.index()]).collect();
    let shape = thread_shape(&lengths, DEFAULT_WIDTH, DEFAULT_THREADS, target);
    for (old, new) in threaded.iter().zip(spread(nest, &threaded, &shape, outer_kind)) {
        if let Some(site) = placed.sites.remove(&key(*old)) {
            placed.sites.insert(key(new), site);
        }
    }
}

/// Whether `func`, or a Func computed in its loops, has thread loops.
fn has_threads(placed: &PlacedSchedule, func: FuncId) -> bool {
    let hosted = placed.sites.iter().filter(|(key, _)| key.func == func).flat_map(|(_, site)| &site.computed);
    placed.schedule.of(func).nests.iter().any(|nest| nest.gpu_loop().is_some())
        || hosted.into_iter().any(|&guest| has_threads(placed, guest))
}
