//! Updates whose steps stay in order, in place in their Func's buffer: a thread for each of those side by side.

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{FuncId, LoopKind};

use crate::auto::choices::KernelShape;
use crate::auto::graph::Graph;
use crate::schedule::Schedule;
use crate::schedule::dependence::is_data_free;
use crate::schedule::mapping::{distribute, parallel_candidates, thread_shape};
use crate::schedule::nest::{Domain, LoopNest};

/// At low occupancy, memory latency is hidden only by having this many loads in flight in each thread.
const MAX_UNROLL_FACTOR: i64 = 64;
const MAX_UNROLLED_OPERATIONS: f32 = 2000.0;
/// Small workgroups spread a few threads over all the cores.
pub(super) const SMALL_WORKGROUP: i64 = 32;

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
