//! Many small independent histograms, such as a bilateral grid's: each thread keeps its own in workgroup memory.

use rustc_hash::FxHashSet;
use tintype_ir::bounds::{FuncRegions, Regions};
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{FuncId, LoopKind};
use tintype_plan::Target;

use super::choices::{KernelShape, Sizes};
use super::loops::{innermost_level, map_root};
use super::shapes::MAX_CHANNELS;
use crate::schedule::dependence::is_data_free;
use crate::schedule::mapping::{thread_shape, word_aligned_tile};
use crate::schedule::nest::{AxisId, Domain, LoopNest};
use crate::schedule::{LoopLevel, Schedule};

const MAX_WORDS_PER_THREAD: i64 = 192;
/// Where such threads are too few for the device, each may have this many steps.
const MAX_STARVED_STEPS: i64 = 255;
const UNROLL_FACTOR: i64 = 8;

pub fn privatize(
    schedule: &mut Schedule,
    regions: &Regions,
    pinned: &FxHashSet<FuncId>,
    target: &Target,
) -> Result<(), Diagnostic> {
    for func in schedule.pipeline.funcs.indices().filter(|func| !pinned.contains(func)) {
        let Some(found) = regions.get(func).filter(|_| is_unscheduled_scatter(schedule, func)) else { continue };
        let extents: Vec<i64> = found.stored.iter().map(|range| range.extent()).collect();
        let Some(shape) = kernel_shape(schedule, func, &extents, target) else { continue };
        let Some(wrapper) = schedule.wrap_for_storage(func)? else { continue };
        schedule.compute_at(wrapper, LoopLevel::Root)?;
        map_root(schedule, wrapper, &extents, &shape)?;
        let block = innermost_level(schedule, wrapper, 0, LoopKind::GpuBlocks);
        schedule.compute_at(func, block.expect("a parallel dimension has a block loop"))?;
        (0..schedule.func(func).stages.len()).try_for_each(|stage| map_stage(schedule, func, stage, &shape))?;
        schedule.promote_wrappers();
    }
    Ok(())
}

/// Whether [`privatize`] will take `func`, and should, given that an update has too few threads or not, and its steps.
pub fn suits(schedule: &Schedule, func: FuncId, regions: &FuncRegions, target: &Target, update: (bool, i64)) -> bool {
    let ((is_starved, steps), extents) =
        (update, regions.stored.iter().map(|range| range.extent()).collect::<Vec<_>>());
    (!is_starved || steps <= MAX_STARVED_STEPS)
        && is_unscheduled_scatter(schedule, func)
        && kernel_shape(schedule, func, &extents, target).is_some()
}

fn is_unscheduled_scatter(schedule: &Schedule, func: FuncId) -> bool {
    let (exprs, own) = (&schedule.pipeline.exprs, schedule.of(func));
    schedule.func(func).stages.iter().any(|stage| !is_data_free(exprs, stage.args.iter().copied()))
        && own.nests.iter().all(LoopNest::is_unscheduled)
        && own.bounds.iter().all(Option::is_none)
        && matches!(own.compute, None | Some((LoopLevel::Root, _)))
}

/// A thread for each histogram, if those of a warp fit in workgroup memory.
fn kernel_shape(schedule: &Schedule, func: FuncId, extents: &[i64], target: &Target) -> Option<KernelShape> {
    let is_parallel = |dimension: usize| schedule.is_always_free(func, dimension) && extents[dimension] > MAX_CHANNELS;
    let parallel: Vec<usize> = (0..extents.len()).filter(|&dimension| is_parallel(dimension)).collect();
    let tile: Sizes =
        (0..extents.len()).map(|dimension| if is_parallel(dimension) { 1 } else { extents[dimension] }).collect();
    let words = tile.iter().fold(schedule.func(func).words() as i64, |words, &size| words.saturating_mul(size));
    let threads = (i64::from(target.limits.workgroup_bytes) / 4 / words).min(128);
    let owns_words = word_aligned_tile(schedule, func, extents).iter().all(|&size| size == 1);
    if parallel.is_empty() || words > MAX_WORDS_PER_THREAD || threads < 32 || !owns_words {
        return None;
    }
    let lengths: Vec<i64> = parallel.iter().map(|&dimension| extents[dimension]).collect();
    let mut shape = KernelShape { threads: extents.iter().map(|_| 1).collect(), tile, ..KernelShape::default() };
    for (&dimension, count) in parallel.iter().zip(thread_shape(&lengths, 32, 1 << threads.ilog2(), target)) {
        shape.threads[dimension] = count;
    }
    Some(shape)
}

fn map_stage(schedule: &mut Schedule, func: FuncId, stage: usize, shape: &KernelShape) -> Result<(), Diagnostic> {
    let first_trip_count = schedule.func(func).stages[stage].loops.first().map(|each| schedule.range(each).1);
    let stage = &mut schedule.stage(func, stage);
    let free_loops = |is_threaded: bool| -> Vec<AxisId> {
        let dimensions = (0..shape.tile.len()).filter(|&dimension| (shape.threads[dimension] > 1) == is_threaded);
        dimensions.filter_map(|dimension| stage.nest().axis_of(Domain::Dimension(dimension))).collect()
    };
    let (lanes, threads) = (free_loops(false), free_loops(true));
    stage.mark(&lanes, LoopKind::Unrolled)?;
    stage.mark(&threads, LoopKind::GpuThreads)?;
    let serial: Vec<AxisId> = stage.nest().of_kind(LoopKind::Serial).collect();
    stage.reorder(&[lanes, serial.clone(), threads].concat())?;
    match first_trip_count {
        Some(count) if count <= UNROLL_FACTOR => stage.mark(&serial[..1], LoopKind::Unrolled),
        Some(_) => stage.split_lanes(serial[0], UNROLL_FACTOR, LoopKind::Unrolled).map(drop),
        None => Ok(()),
    }
}
