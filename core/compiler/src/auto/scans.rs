//! Updates with a loop-carried dependence: a blocked scan where too few run in parallel, or else a thread for each.

use rustc_hash::FxHashSet;
use tintype_ir::bounds::Regions;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{DirectiveKind, ExprKind, FuncId, LoopKind, Number};
use tintype_plan::Target;

use super::choices::{KernelShape, Sizes};
use super::graph::Graph;
use super::loops::map_root;
use crate::schedule::dependence::is_data_free;
use crate::schedule::mapping::{distribute, parallel_candidates, root_extents, thread_shape};
use crate::schedule::nest::{Domain, LoopNest};
use crate::schedule::{LoopLevel, Schedule};

const BLOCK_STEPS: i64 = 16;
/// A shorter scan takes less time than the extra dispatches of a blocked one.
const MIN_BLOCKED_STEPS: i64 = 2048;
/// At low occupancy, memory latency is hidden only by having this many loads in flight in each thread.
const MAX_UNROLL_FACTOR: i64 = 64;
const MAX_UNROLLED_OPERATIONS: f32 = 2000.0;
/// Small workgroups spread a few threads over all the cores.
const SMALL_WORKGROUP: i64 = 32;

/// Applies `scan` to long scans that would leave the device idle, and `inline_definition` to the other sweeps.
pub fn rewrite(
    schedule: &mut Schedule,
    regions: &Regions,
    pinned: &FxHashSet<FuncId>,
    target: &Target,
) -> Result<(), Diagnostic> {
    for mut func in schedule.pipeline.funcs.indices().filter(|func| !pinned.contains(func)) {
        let Some(found) = regions.get(func).filter(|_| may_rewrite(schedule, func)) else { continue };
        let (nest, lengths) = (&schedule.of(func).nests[1], root_extents(schedule, found, func, 1));
        let steps = nest.carried_loops().iter().fold(1i64, |steps, axis| steps.saturating_mul(lengths[axis.index()]));
        let mut extents: Vec<i64> = found.stored.iter().map(|range| range.extent()).collect();
        let is_starved = extents.iter().map(|&extent| extent as f64).product::<f64>() / steps as f64 * 64.0
            < target.speed.saturating_threads.into();
        while let Some(dimension) =
            schedule.scan_dimension(func).filter(|&along| is_starved && steps.min(extents[along]) >= MIN_BLOCKED_STEPS)
        {
            let totals = schedule.stage(func, 1).emit(DirectiveKind::Scan { steps: Number::Literal(BLOCK_STEPS) })?;
            let sums = schedule.emit(totals, DirectiveKind::Reduction { number: Number::Literal(0) })?;
            [func, totals, sums].into_iter().try_for_each(|each| schedule.compute_at(each, LoopLevel::Root))?;
            map_blocks(schedule, func, &extents, dimension, target)?;
            (func, extents[dimension]) = (totals, extents[dimension] / BLOCK_STEPS + 1);
        }
        if steps > 1 && schedule.sweep(func).is_some() {
            schedule.stage(func, 1).emit(DirectiveKind::InlineDefinition)?;
        }
    }
    Ok(())
}

/// Gives each thread a whole block, so that its running totals are common subexpressions.
fn map_blocks(
    schedule: &mut Schedule,
    func: FuncId,
    extents: &[i64],
    along: usize,
    target: &Target,
) -> Result<(), Diagnostic> {
    let tile: Sizes = (0..extents.len()).map(|dimension| if dimension == along { BLOCK_STEPS } else { 1 }).collect();
    let tile_counts: Vec<i64> = extents.iter().zip(&tile).map(|(extent, size)| (extent - 1) / size + 1).collect();
    let threads = thread_shape(&tile_counts, 32, 128, target).into();
    map_root(schedule, func, extents, &KernelShape { tile, threads, ..KernelShape::default() })
}

/// Whether `func` has an update, unscheduled loops, and no `print` or `require` that a rewrite would drop or repeat.
fn may_rewrite(schedule: &Schedule, func: FuncId) -> bool {
    let (exprs, own) = (&schedule.pipeline.exprs, schedule.of(func));
    let has_side_effects = || {
        let roots = schedule.func(func).stages.iter().flat_map(|stage| stage.roots());
        exprs.reachable(roots).into_iter().any(|expr| matches!(exprs[expr].kind, ExprKind::Report { .. }))
    };
    schedule.func(func).has_updates()
        && own.nests.iter().all(LoopNest::is_unscheduled)
        && own.storage_order.is_sorted()
        && matches!(own.compute, None | Some((LoopLevel::Root, _)))
        && !has_side_effects()
}

/// The shape of a kernel whose loops are fixed, but for how far its scans are unrolled.
pub fn fixed_shape(schedule: &Schedule, graph: &Graph, func: FuncId) -> KernelShape {
    let profile = graph.profile(func);
    let is_serial = |(nest, _): &(&LoopNest, _)| nest.is_unscheduled() && !nest.carried_loops().is_empty();
    let serial = schedule.of(func).nests.iter().zip(&profile.stages).filter(is_serial);
    let threads = serial.map(|(_, stage)| (profile.volume / stage.steps()).max(1.0)).fold(f32::MAX, f32::min);
    let occupancy_penalty = (graph.target.speed.saturating_threads as f32 / 2.0 / threads).clamp(1.0, 1e4) as i64;
    KernelShape { occupancy_penalty, unroll: MAX_UNROLL_FACTOR, ..KernelShape::default() }
}

/// Gives each scan a thread and unrolls part of it, so that the carried value stays in a register and loads overlap.
pub fn map_serial_updates(
    schedule: &mut Schedule,
    graph: &Graph,
    func: FuncId,
    shape: &KernelShape,
) -> Result<(), Diagnostic> {
    let (profile, node) = (graph.profile(func), graph.node(func));
    for (index, update) in profile.stages.iter().enumerate().skip(1) {
        let scatters = !is_data_free(&schedule.pipeline.exprs, schedule.func(func).stages[index].args.iter().copied());
        let stage = &mut schedule.stage(func, index);
        let (nest, carried) = (stage.nest(), stage.nest().carried_loops());
        if carried.is_empty() || scatters || !nest.is_unscheduled() || node.is_host {
            continue;
        }
        let extent = |axis| match nest.domains.iter().find(|domain| domain.1 == axis).map(|domain| domain.0) {
            Some(Domain::For(index)) => update.loops[index].extent(),
            Some(Domain::Dimension(dimension)) => profile.region[dimension].extent(),
            None => 1,
        };
        let mut parallel = parallel_candidates(nest);
        parallel.retain(|&axis| extent(axis) > 1);
        let lengths: Vec<i64> = parallel.iter().map(|&axis| extent(axis)).collect();
        let affordable = (MAX_UNROLLED_OPERATIONS / (update.size() + node.inlined_size + 4.0)) as i64;
        let factor = 1 << shape.unroll.min(affordable).min(extent(carried[0]) / 2).max(1).ilog2();

        stage.move_innermost(&carried)?;
        if factor > 1 {
            stage.split_lanes(carried[0], factor, LoopKind::Unrolled)?;
        }
        let is_starved =
            lengths.iter().map(|&length| length as f64).product::<f64>() < graph.target.speed.saturating_threads.into();
        let workgroup = if is_starved { SMALL_WORKGROUP } else { 4 * SMALL_WORKGROUP };
        let threads = thread_shape(&lengths, SMALL_WORKGROUP, workgroup, &graph.target);
        distribute(stage, &parallel, &threads, LoopKind::GpuBlocks)?;
    }
    Ok(())
}
