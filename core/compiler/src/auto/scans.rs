//! Updates whose steps depend on each other: in blocks if there are few side by side, and otherwise a thread for each.

use rustc_hash::FxHashSet;

use super::design::{Shape, Sizes};
use super::graph::{Graph, is_untouched};
use super::kernel::{map_root, unroll_part};
use crate::schedule::dependence::is_data_free;
use crate::schedule::mapping::{parallel_candidates, root_extents, spread, thread_shape};
use crate::schedule::nest::{Dependence, Domain};
use crate::schedule::{LoopLevel, Schedule};
use tintype_ir::bounds::Regions;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{ExprKind, FuncId, LoopKind};
use tintype_plan::Target;

const BLOCK_STEPS: i64 = 16;
/// A shorter scan is over before the dispatches of its blocks would be.
const LEAST_STEPS: i64 = 2048;
/// With few threads, memory is kept busy only by each having this many loads under way.
const UNROLLED_STEPS: i64 = 64;
const UNROLLED_OPERATIONS: f32 = 2000.0;
/// Small workgroups spread few threads over all the cores.
const THREADS: i64 = 32;

/// Runs long scans in blocks if too few run side by side to fill the device, and spares the others their first pass.
pub fn prepare(
    schedule: &mut Schedule,
    regions: &Regions,
    pinned: &FxHashSet<FuncId>,
    target: &Target,
) -> Result<(), Diagnostic> {
    for func in schedule.pipeline.funcs.indices().filter(|func| !pinned.contains(func)) {
        let Some(found) = regions.get(func).filter(|_| is_open(schedule, func)) else { continue };
        let (nest, lengths) = (&schedule.of(func).nests[1], root_extents(schedule, found, func, 1));
        let steps = nest.carried_loops().iter().fold(1i64, |steps, axis| steps.saturating_mul(lengths[axis.index()]));
        let mut extents: Vec<i64> = found.stored.iter().map(|range| range.extent()).collect();
        let is_starved = extents.iter().map(|&extent| extent as f64).product::<f64>() / steps as f64 * 64.0
            < target.speed.saturating_threads.into();
        let (mut func, span) = (func, schedule.func(func).span);
        while let Some(dimension) =
            schedule.scan_dimension(func).filter(|&along| is_starved && steps.min(extents[along]) >= LEAST_STEPS)
        {
            let totals = schedule.scan(func, BLOCK_STEPS, span)?;
            let sums = schedule.lift(totals, schedule.func(totals).reductions[0]).expect("the totals are a reduction");
            [func, totals, sums].into_iter().for_each(|each| schedule.set_level(each, LoopLevel::Root));
            map_blocks(schedule, func, &extents, dimension, target);
            (func, extents[dimension]) = (totals, extents[dimension] / BLOCK_STEPS + 1);
        }
        if steps > 1 && schedule.sweep(func).is_some() {
            schedule.inline_definition(func, span)?;
        }
    }
    Ok(())
}

/// A thread takes a whole block, whose points then share their running totals.
fn map_blocks(schedule: &mut Schedule, func: FuncId, extents: &[i64], along: usize, target: &Target) {
    let tile: Sizes = (0..extents.len()).map(|dimension| if dimension == along { BLOCK_STEPS } else { 1 }).collect();
    let tiles: Vec<i64> = extents.iter().zip(&tile).map(|(extent, size)| (extent - 1) / size + 1).collect();
    map_root(
        schedule,
        func,
        extents,
        &Shape { tile, threads: thread_shape(&tiles, 32, 128, target).into(), ..Shape::default() },
    );
}

/// Whether `func` has an update, and nothing was written about its loops, and moving its steps about loses no message.
fn is_open(schedule: &Schedule, func: FuncId) -> bool {
    let (exprs, own) = (&schedule.pipeline.exprs, schedule.of(func));
    let reports = || {
        let roots = schedule.func(func).stages.iter().flat_map(|stage| stage.roots());
        exprs.reachable(roots).into_iter().any(|expr| matches!(exprs[expr].kind, ExprKind::Report { .. }))
    };
    schedule.func(func).has_updates()
        && own.nests.iter().all(is_untouched)
        && own.storage_order.is_sorted()
        && matches!(own.compute, None | Some((LoopLevel::Root, _)))
        && !reports()
}

/// The shape of a kernel whose loops are settled, bar the unrolling of its scans.
pub fn fixed_shape(schedule: &Schedule, graph: &Graph, func: FuncId) -> Shape {
    let profile = graph.profile(func);
    let is_serial =
        |(nest, _): &(&crate::schedule::nest::LoopNest, _)| is_untouched(nest) && !nest.carried_loops().is_empty();
    let serial = schedule.of(func).nests.iter().zip(&profile.stages).filter(is_serial);
    let threads = serial.map(|(_, work)| (profile.volume / work.steps()).max(1.0)).fold(f32::MAX, f32::min);
    let slowness = (graph.target.speed.saturating_threads as f32 / 2.0 / threads).clamp(1.0, 1e4) as i64;
    Shape { slowness, steps: UNROLLED_STEPS, ..Shape::default() }
}

/// Unrolls part of each scan, so that a step takes the last one's result from a register and loads run ahead.
pub fn map(schedule: &mut Schedule, graph: &Graph, func: FuncId, shape: &Shape) {
    let profile = graph.profile(func);
    let inlined = graph.node(func).inlined_size;
    for (stage, work) in profile.stages.iter().enumerate().skip(1) {
        let is_regular = is_data_free(&schedule.pipeline.exprs, schedule.func(func).stages[stage].args.iter().copied());
        let nest = &mut schedule.of_mut(func).nests[stage];
        let Some(&first) =
            nest.carried_loops().first().filter(|_| is_regular && is_untouched(nest) && !graph.node(func).is_host)
        else {
            continue;
        };
        let length = |axis| match nest.domains.iter().find(|domain| domain.1 == axis).map(|domain| domain.0) {
            Some(Domain::For(place)) => work.loops[place].extent(),
            Some(Domain::Dimension(dimension)) => profile.region[dimension].extent(),
            None => 1,
        };
        let (count, mut axes) = (length(first), parallel_candidates(nest));
        axes.retain(|&axis| length(axis) > 1);
        let lengths: Vec<i64> = axes.iter().map(|&axis| length(axis)).collect();
        let most = (UNROLLED_OPERATIONS / (work.size() + inlined + 4.0)) as i64;
        let steps = 1 << shape.steps.min(most).min(count / 2).max(1).ilog2();
        let ordered: Vec<_> =
            nest.loops.iter().copied().filter(|&axis| nest.axes[axis].dependence == Dependence::Carried).collect();
        let others: Vec<_> = nest.loops.iter().copied().filter(|axis| !ordered.contains(axis)).collect();
        nest.reorder(&[ordered, others].concat());
        if steps > 1 {
            unroll_part(nest, first, steps);
        }
        let is_starved =
            lengths.iter().map(|&length| length as f64).product::<f64>() < graph.target.speed.saturating_threads.into();
        let threads = thread_shape(&lengths, THREADS, if is_starved { THREADS } else { 4 * THREADS }, &graph.target);
        spread(nest, &axes, &threads, LoopKind::GpuBlocks);
    }
}
