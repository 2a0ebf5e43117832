//! Writes the loops for the places that the scheduler chooses.

use super::tile::Stepping;
use crate::ir::{FuncId, LoopKind};
use crate::plan::Limits;
use crate::schedule::Schedule;
use crate::schedule::dependence::is_data_free;
use crate::schedule::mapping::{parallel_candidates, spread, thread_shape, unroll_tile};
use crate::schedule::nest::{AxisId, Domain, Nest, Role};

const THREADS: i64 = 128;
const WIDTH: i64 = 32;
const SCAN_STEPS: i64 = 16;
/// The most expression nodes in a step that is worth unrolling.
const SCAN_NODES: usize = 100;

/// Spreads a root Func's first stage over the grid, a tile for each thread. Gives the threads along each dimension.
pub fn map_root(schedule: &mut Schedule, func: FuncId, extents: &[i64], tile: &[i64], limits: &Limits) -> Vec<i64> {
    let order = schedule.of(func).storage_order.clone();
    let nest = &mut schedule.of_mut(func).nests[0];
    let in_order: Vec<AxisId> =
        order.iter().filter_map(|&dimension| nest.axis_of(Domain::Dimension(dimension))).collect();
    nest.reorder(&in_order);
    unroll_tile(nest, tile);
    let tiles: Vec<i64> = order.iter().map(|&dimension| (extents[dimension] - 1) / tile[dimension] + 1).collect();
    let shape = thread_shape(&tiles, WIDTH, THREADS, limits);
    spread(nest, &parallel_candidates(nest), &shape, LoopKind::GpuBlocks);
    let Nest { loops, axes, .. } = nest;
    loops.sort_by_key(|&axis| axes[axis].kind == LoopKind::GpuBlocks);
    let mut threads = vec![1; order.len()];
    order.into_iter().zip(shape).for_each(|(dimension, count)| threads[dimension] = count);
    threads
}

pub fn innermost(nest: &Nest, kind: LoopKind) -> Option<String> {
    nest.of_kind(kind).next().map(|axis| nest.axes[axis].name.clone())
}

/// Fuses some loops, innermost first, into one with the first one's name.
pub fn fuse_all(nest: &mut Nest, axes: &[AxisId]) -> Option<AxisId> {
    let name = nest.axes[*axes.first()?].name.clone();
    axes.iter().copied().reduce(|inner, outer| nest.fuse(inner, outer, &name))
}

/// Makes the thread loops one, so that producers of other shapes use the same threads without gaps.
pub fn flatten_threads(nest: &mut Nest) {
    let threads: Vec<AxisId> = nest.of_kind(LoopKind::GpuThreads).collect();
    if let Some(all) = fuse_all(nest, &threads) {
        nest.axes[all].kind = LoopKind::GpuThreads;
    }
}

/// Gives each thread of the workgroup one tile of a pure Func.
pub fn map_shared(nest: &mut Nest, tile: &[i64]) {
    unroll_tile(nest, tile);
    parallel_candidates(nest).into_iter().for_each(|axis| nest.axes[axis].kind = LoopKind::GpuThreads);
    flatten_threads(nest);
}

/// Runs a stage in one thread, with all its points unrolled inside its `for` loops.
/// Gives the innermost loop that stays a loop.
pub fn map_registers(nest: &mut Nest, stepping: Stepping) -> Option<String> {
    let (free, steps): (Vec<AxisId>, Vec<AxisId>) =
        nest.loops.iter().partition(|&&axis| nest.axes[axis].role == Role::Free);
    nest.reorder(&[free.as_slice(), &steps].concat());
    let unrolled = if stepping == Stepping::Unrolled { nest.loops.clone() } else { free };
    unrolled.into_iter().for_each(|axis| nest.axes[axis].kind = LoopKind::Unrolled);
    if let Stepping::Rolled(together @ 2..) = stepping {
        unroll_part(nest, steps[0], together);
    }
    innermost(nest, LoopKind::Serial)
}

/// `unroll(axis, steps)`. Gives the loop that remains.
pub fn unroll_part(nest: &mut Nest, axis: AxisId, steps: i64) -> AxisId {
    let name = nest.axes[axis].name.clone();
    let (outer, lane) = nest.split(axis, &name, &format!("{name}.lane"), steps);
    nest.axes[lane].kind = LoopKind::Unrolled;
    outer
}

/// Unrolls part of a scan, so that a step takes the last one's result from a register and loads can run ahead.
pub fn unroll_scan(schedule: &mut Schedule, func: FuncId, stage: usize) {
    let (exprs, update) = (&schedule.pipeline.exprs, &schedule.func(func).stages[stage]);
    let is_long = update.loops.first().is_some_and(|each| schedule.range(each).1 >= 4 * SCAN_STEPS);
    let is_small =
        exprs.reachable(update.roots()).len() <= SCAN_NODES && is_data_free(exprs, update.place.iter().copied());
    let nest = &mut schedule.of_mut(func).nests[stage];
    if is_long
        && is_small
        && nest.written_at.is_none()
        && nest.gpu_loop().is_none()
        && nest.axes[nest.loops[0]].role == Role::Ordered
    {
        unroll_part(nest, nest.loops[0], SCAN_STEPS);
    }
}

/// Has `threads` threads take turns at the fusion of `axes`.
pub fn share_out(nest: &mut Nest, axes: &[AxisId], threads: i64) {
    let Some(all) = fuse_all(nest, axes) else { return };
    let name = nest.axes[all].name.clone();
    let (turn, thread) = nest.split(all, &format!("{name}.turn"), &format!("{name}.thread"), threads);
    nest.axes[thread].kind = LoopKind::GpuThreads;
    nest.reorder(&[turn, thread]);
}
