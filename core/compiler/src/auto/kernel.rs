//! Writes the loops for the places that the scheduler chooses.

use super::design::Shape;
use crate::schedule::Schedule;
use crate::schedule::mapping::{parallel_candidates, spread, unroll_tile};
use crate::schedule::nest::{AxisId, Dependence, Domain, LoopNest, Transform};
use tintype_ir::{FuncId, LoopKind};

/// Workgroups along a dimension this short run one after another, so that they find what they share in the cache.
const FEW_PLANES: i64 = 16;

/// Spreads a root Func's first stage over the grid, a tile for each thread.
pub fn map_root(schedule: &mut Schedule, func: FuncId, extents: &[i64], shape: &Shape) {
    let order = schedule.of(func).storage_order.clone();
    let nest = &mut schedule.of_mut(func).nests[0];
    let in_order: Vec<AxisId> =
        order.iter().filter_map(|&dimension| nest.axis_of(Domain::Dimension(dimension))).collect();
    nest.reorder(&in_order);
    map_tile(nest, &shape.tile, |dimension| (dimension != order[0], extents[dimension] > FEW_PLANES));
    let threads: Vec<i64> = order.iter().map(|&dimension| shape.threads[dimension]).collect();
    spread(nest, &parallel_candidates(nest), &threads, LoopKind::GpuBlocks);
    let mut blocks: Vec<(usize, AxisId)> = order.iter().copied().zip(nest.of_kind(LoopKind::GpuBlocks)).collect();
    let is_plane = |dimension: usize| {
        extents[dimension] <= FEW_PLANES && extents[dimension] > shape.tile[dimension] * shape.threads[dimension]
    };
    blocks.sort_by_key(|&(dimension, _)| !is_plane(dimension));
    nest.loops.retain(|&axis| nest.axes[axis].kind != LoopKind::GpuBlocks);
    nest.loops.extend(blocks.into_iter().map(|(_, axis)| axis));
}

/// Unrolls a thread's tile. Channels come before rows in `rank`, since they have most in common.
fn map_tile(nest: &mut LoopNest, tile: &[i64], rank: impl Fn(usize) -> (bool, bool)) {
    let first = nest.transforms.len();
    unroll_tile(nest, tile);
    let lanes = nest.transforms[first..].iter().filter_map(|transform| match *transform {
        Transform::Split { inner, .. } => Some(inner),
        Transform::Fuse { .. } => None,
    });
    let mut lanes: Vec<(usize, AxisId)> = (0..tile.len()).filter(|&dimension| tile[dimension] > 1).zip(lanes).collect();
    lanes.sort_by_key(|&(dimension, _)| rank(dimension));
    nest.reorder(&lanes.into_iter().map(|(_, axis)| axis).collect::<Vec<_>>());
}

pub fn innermost(nest: &LoopNest, kind: LoopKind) -> Option<String> {
    nest.of_kind(kind).next().map(|axis| nest.axes[axis].name.clone())
}

/// Fuses some loops, innermost first, into one with the first one's name.
pub fn fuse_all(nest: &mut LoopNest, axes: &[AxisId]) -> Option<AxisId> {
    let name = nest.axes[*axes.first()?].name.clone();
    axes.iter().copied().reduce(|inner, outer| nest.fuse(inner, outer, &name))
}

/// Makes the thread loops one, so that producers of other shapes use the same threads without gaps.
pub fn flatten_threads(nest: &mut LoopNest) {
    let threads: Vec<AxisId> = nest.of_kind(LoopKind::GpuThreads).collect();
    if let Some(all) = fuse_all(nest, &threads) {
        nest.axes[all].kind = LoopKind::GpuThreads;
    }
}

/// Gives each thread of the workgroup one tile of a pure Func.
pub fn map_shared(nest: &mut LoopNest, tile: &[i64]) {
    map_tile(nest, tile, |dimension| (dimension > 0, dimension == 1));
    parallel_candidates(nest).into_iter().for_each(|axis| nest.axes[axis].kind = LoopKind::GpuThreads);
    flatten_threads(nest);
}

/// Runs a stage in one thread, with all its points unrolled, and so many of the `counts` steps of each `for` loop.
/// The points go inside those steps, or with `steps_inside` only a row of them does.
pub fn map_registers(nest: &mut LoopNest, counts: &[i64], unrolled: &[i64], steps_inside: bool) {
    let (free, steps): (Vec<AxisId>, Vec<AxisId>) =
        nest.loops.iter().partition(|&&axis| nest.axes[axis].dependence == Dependence::Free);
    free.iter().for_each(|&axis| nest.axes[axis].kind = LoopKind::Unrolled);
    for ((axis, &count), &together) in steps.into_iter().zip(counts).zip(unrolled) {
        if together >= count {
            nest.axes[axis].kind = LoopKind::Unrolled;
        } else if together > 1 {
            unroll_part(nest, axis, together);
        }
    }
    let (inside, around) = free.split_at(if steps_inside { free.len().min(1) } else { free.len() });
    let steps: Vec<AxisId> = nest.loops.iter().copied().filter(|axis| !free.contains(axis)).collect();
    let (lanes, rounds) =
        steps.split_at(steps.iter().take_while(|&&axis| nest.axes[axis].kind == LoopKind::Unrolled).count());
    nest.reorder(&[inside, lanes, around, rounds].concat());
}

/// Makes one loop of a stage's serial ones, so that each round has a next. A tail keeps them apart, since it is
/// cheapest as a round of its own.
pub fn fuse_rounds(nest: &mut LoopNest, counts: &[i64]) {
    let extents = nest.extents(|domain| if let Domain::For(place) = domain { counts[place] } else { 1 });
    let has_tail = |transform: &Transform| match *transform {
        Transform::Split { whole, factor, .. } => extents[whole.index()] % factor != 0,
        Transform::Fuse { .. } => false,
    };
    let outermost = nest.loops.iter().rev().take_while(|&&axis| nest.axes[axis].kind == LoopKind::Serial).count();
    let rounds = nest.loops[nest.loops.len() - outermost..].to_vec();
    let fits = rounds.iter().try_fold(1i32, |all, axis| all.checked_mul(extents[axis.index()].try_into().ok()?));
    if fits.is_some() && !nest.transforms.iter().any(has_tail) {
        fuse_all(nest, &rounds);
    }
}

/// `unroll(axis, steps)`. Gives the loop that remains.
pub fn unroll_part(nest: &mut LoopNest, axis: AxisId, steps: i64) -> AxisId {
    let name = nest.axes[axis].name.clone();
    let (outer, lane) = nest.split(axis, &name, &format!("{name}.lane"), steps);
    nest.axes[lane].kind = LoopKind::Unrolled;
    outer
}

/// Has `threads` threads take turns at the fusion of `axes`.
pub fn share_out(nest: &mut LoopNest, axes: &[AxisId], threads: i64) {
    let Some(all) = fuse_all(nest, axes) else { return };
    let name = nest.axes[all].name.clone();
    let (turn, thread) = nest.split(all, &format!("{name}.turn"), &format!("{name}.thread"), threads);
    nest.axes[thread].kind = LoopKind::GpuThreads;
    nest.reorder(&[turn, thread]);
}
