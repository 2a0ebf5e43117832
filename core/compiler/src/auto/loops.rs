//! Recipes for loop nests: the directives that map a stage to the grid, to workgroup memory or to registers.

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{FuncId, LoopKind};

use super::choices::KernelShape;
use crate::schedule::mapping::{distribute, parallel_candidates, unroll_tile};
use crate::schedule::nest::{AxisId, Dependence, Domain, Transform};
use crate::schedule::{LoopLevel, Schedule, StageScheduler};

/// A dimension this short becomes the innermost block loop, so that its workgroups share cached inputs.
const MAX_PLANES: i64 = 16;

/// Maps a root Func's first stage to the grid, with a register tile for each thread.
pub fn map_root(schedule: &mut Schedule, func: FuncId, extents: &[i64], shape: &KernelShape) -> Result<(), Diagnostic> {
    map_searched_root(schedule, func, extents, shape, &[], None)
}

/// The same, with a [`Spread`](super::butterflies::Spread) for the tile, and the dimension along which it reads rows if
/// it is `transposed`.
pub fn map_searched_root(
    schedule: &mut Schedule,
    func: FuncId,
    extents: &[i64],
    shape: &KernelShape,
    spread: &[Option<u32>],
    transposed: Option<usize>,
) -> Result<(), Diagnostic> {
    let order = schedule.of(func).storage_order.clone();
    let stage = &mut schedule.stage(func, 0);
    let in_storage_order: Vec<AxisId> =
        order.iter().filter_map(|&dimension| stage.nest().axis_of(Domain::Dimension(dimension))).collect();
    stage.reorder(&in_storage_order)?;
    map_tile(stage, &shape.tile, spread, |dimension| (dimension != order[0], extents[dimension] > MAX_PLANES))?;
    let threads: Vec<i64> = order.iter().map(|&dimension| shape.threads[dimension]).collect();
    distribute(stage, &parallel_candidates(stage.nest()), &threads, LoopKind::GpuBlocks)?;

    let nest = stage.nest();
    let mut blocks: Vec<(usize, AxisId)> = order.iter().copied().zip(nest.of_kind(LoopKind::GpuBlocks)).collect();
    let is_plane = |dimension: usize| {
        let covered = shape.tile[dimension] * shape.threads[dimension];
        extents[dimension] > covered
            && extents[dimension] <= MAX_PLANES * if transposed == Some(dimension) { covered } else { 1 }
    };
    tintype_ir::sort::by_key(&mut blocks, |&(dimension, _)| !is_plane(dimension));
    let inner = nest.loops.iter().copied().filter(|&axis| nest.axes[axis].kind != LoopKind::GpuBlocks);
    stage.reorder(&inner.chain(blocks.into_iter().map(|(_, axis)| axis)).collect::<Vec<_>>())
}

/// Unrolls a thread's tile, innermost first by `rank`. Callers put channels inside rows, as they share the most work.
fn map_tile(
    stage: &mut StageScheduler,
    tile: &[i64],
    spread: &[Option<u32>],
    rank: impl Fn(usize) -> (bool, bool),
) -> Result<(), Diagnostic> {
    let (mut dense, mut lanes) = (tile.to_vec(), Vec::new());
    for (dimension, bits) in spread.iter().enumerate().filter_map(|(dimension, &bits)| Some((dimension, bits?))) {
        dense[dimension] = 1;
        lanes.extend(unroll_bits(stage, dimension, bits)?.into_iter().map(|axis| (dimension, axis)));
    }
    stage.move_innermost(&lanes.iter().map(|&(_, axis)| axis).collect::<Vec<_>>())?;
    lanes.extend(unroll_tile(stage, &dense)?);
    tintype_ir::sort::by_key(&mut lanes, |&(dimension, _)| rank(dimension));
    stage.reorder(&lanes.into_iter().map(|(_, axis)| axis).collect::<Vec<_>>())
}

/// Unrolls the steps of a dimension that differ in `bits`, and fuses the rest of it into one loop. Gives the former.
fn unroll_bits(stage: &mut StageScheduler, dimension: usize, mut bits: u32) -> Result<Vec<AxisId>, Diagnostic> {
    let Some(mut rest) = stage.nest().axis_of(Domain::Dimension(dimension)) else { return Ok(Vec::new()) };
    let (var, mut lanes, mut others) = (stage.var(rest), Vec::new(), Vec::new());
    while bits != 0 {
        let (gap, run) = (bits.trailing_zeros(), (bits >> bits.trailing_zeros()).trailing_ones());
        if gap > 0 {
            let low;
            (rest, low) = stage.split(rest, var.clone(), var.derived("low"), 1 << gap)?;
            others.push(low);
        }
        lanes.push(stage.split_lanes(rest, 1 << run, LoopKind::Unrolled)?);
        rest = stage.nest().find(&var).expect("the outer part of a split keeps the name");
        bits >>= gap + run;
    }
    others.push(rest);
    stage.fuse(&others)?;
    Ok(lanes)
}

/// The innermost loop of this kind in a stage of `host`.
pub fn innermost_level(schedule: &Schedule, host: FuncId, stage: usize, kind: LoopKind) -> Option<LoopLevel> {
    let nest = &schedule.of(host).nests[stage];
    nest.of_kind(kind).next().map(|axis| LoopLevel::At(host, nest.axes[axis].var.clone()))
}

/// Fuses the thread loops, so that producers with other tile shapes use the same threads with none idle.
pub fn flatten_threads(stage: &mut StageScheduler) -> Result<(), Diagnostic> {
    let threads: Vec<AxisId> = stage.nest().of_kind(LoopKind::GpuThreads).collect();
    let fused = stage.fuse(&threads)?;
    stage.mark(fused.as_slice(), LoopKind::GpuThreads)
}

/// Maps a pure Func in workgroup memory: each thread computes one `tile` of it.
pub fn map_shared(stage: &mut StageScheduler, tile: &[i64], spread: &[Option<u32>]) -> Result<(), Diagnostic> {
    map_tile(stage, tile, spread, |dimension| (dimension > 0, dimension == 1))?;
    stage.mark(&parallel_candidates(stage.nest()), LoopKind::GpuThreads)?;
    flatten_threads(stage)
}

/// Maps a stage to one thread's registers: unrolls all of its points, and `unrolled` of the `trip_counts` iterations
/// of each `for` loop. The points go inside those iterations, or with `unroll_inside_rows` only one row of them does.
pub fn map_registers(
    stage: &mut StageScheduler,
    trip_counts: &[i64],
    unrolled: &[i64],
    unroll_inside_rows: bool,
) -> Result<(), Diagnostic> {
    let nest = stage.nest();
    let (free, reduced): (Vec<AxisId>, Vec<AxisId>) =
        nest.loops.iter().partition(|&&axis| nest.axes[axis].dependence == Dependence::Free);
    stage.mark(&free, LoopKind::Unrolled)?;
    for ((axis, &trip_count), &factor) in reduced.into_iter().zip(trip_counts).zip(unrolled) {
        if factor >= trip_count {
            stage.mark(&[axis], LoopKind::Unrolled)?;
        } else if factor > 1 {
            stage.split_lanes(axis, factor, LoopKind::Unrolled)?;
        }
    }
    let nest = stage.nest();
    let (inner_points, outer_points) = free.split_at(if unroll_inside_rows { free.len().min(1) } else { free.len() });
    let reduced: Vec<AxisId> = nest.loops.iter().copied().filter(|axis| !free.contains(axis)).collect();
    let (lanes, rolled) =
        reduced.split_at(reduced.iter().take_while(|&&axis| nest.axes[axis].kind == LoopKind::Unrolled).count());
    stage.reorder(&[inner_points, lanes, outer_points, rolled].concat())
}

/// Fuses a stage's outer serial loops, so that every iteration has a successor to prefetch for. Loops with a tail stay
/// apart, since a tail is cheapest as a peeled iteration.
pub fn fuse_serial_loops(stage: &mut StageScheduler, trip_counts: &[i64]) -> Result<(), Diagnostic> {
    let nest = stage.nest();
    let extents = nest.extents(|domain| if let Domain::For(index) = domain { trip_counts[index] } else { 1 });
    let has_tail = |transform: &Transform| match *transform {
        Transform::Split { whole, factor, .. } => extents[whole.index()] % factor != 0,
        Transform::Fuse { .. } => false,
    };
    let count = nest.loops.iter().rev().take_while(|&&axis| nest.axes[axis].kind == LoopKind::Serial).count();
    let serial = nest.loops[nest.loops.len() - count..].to_vec();
    let total = serial.iter().try_fold(1i32, |all, axis| all.checked_mul(extents[axis.index()].try_into().ok()?));
    if total.is_some() && !nest.transforms.iter().any(has_tail) {
        stage.fuse(&serial)?;
    }
    Ok(())
}
