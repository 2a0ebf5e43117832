//! Unrolls the rounds of an iteration whose step is a small stencil, so that the search can fuse them: temporal tiling.

use rustc_hash::FxHashSet;
use tintype_ir::bounds::{self, Regions};
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::interval::{Interval, point_count};
use tintype_ir::{DirectiveKind, ExprKind, FuncId, Number, evaluate};

use crate::schedule::Schedule;

/// The search cuts a chain of stencils every 4 to 6 rounds, so more would only take longer to compile.
const MAX_ROUNDS: i64 = 5;
/// Bounds the time to compile: the operations at one point of all the copies of a step.
const MAX_OPERATIONS: i64 = 1200;
/// A step that reads more of the state for one point gains nothing by fusion.
const MAX_STENCIL_POINTS: u64 = 128;

pub fn unroll(schedule: &mut Schedule, regions: &Regions, pinned: &FxHashSet<FuncId>) -> Result<(), Diagnostic> {
    for id in schedule.pipeline.iterations.indices() {
        let next = schedule.pipeline.iteration_outputs(id)[1];
        if let Some(rounds @ 2..) = rounds_at_a_time(schedule, regions, pinned, next) {
            let last = schedule.emit(next, DirectiveKind::UnrollRounds { rounds: Number::Literal(rounds) })?;
            schedule.compute_at(last, crate::schedule::LoopLevel::Root)?;
        }
    }
    Ok(())
}

fn rounds_at_a_time(schedule: &Schedule, regions: &Regions, pinned: &FxHashSet<FuncId>, next: FuncId) -> Option<i64> {
    let (pipeline, stored) = (&schedule.pipeline, &regions.get(next)?.stored);
    let (id, step) = schedule.unrollable_step(next).ok()?;
    let is_written = |&func: &FuncId| {
        let own = schedule.of(func);
        let is_placed = own.compute.is_some() && func != next;
        is_placed || pinned.contains(&func) || own.origin.is_some() || !own.nests[0].is_unscheduled()
    };
    let middle = stored.iter().map(|range| Interval::point(range.lo.midpoint(range.hi))).collect();
    let needs = bounds::infer_from(pipeline, &schedule.arguments, next, &middle).ok()?;
    let stencil = &needs.get(pipeline.iterations[id].carried[0].state)?.needed;
    if step.iter().any(is_written) || point_count(stencil) > MAX_STENCIL_POINTS {
        return None;
    }
    let operations = |&func: &FuncId| {
        let nodes = pipeline.exprs.reachable(schedule.func(func).stages[0].roots());
        let steps = nodes.iter().map(|&node| match pipeline.exprs[node].kind {
            ExprKind::Reduce { reduction, .. } => schedule.steps(&pipeline.exprs.reductions[reduction].loops),
            _ => 0,
        });
        steps.fold(0, i64::saturating_add).saturating_mul(4).saturating_add(nodes.len() as i64)
    };
    let most = (MAX_OPERATIONS / step.iter().map(operations).fold(1, i64::saturating_add)).clamp(1, MAX_ROUNDS);
    // Only a constant may shape the kernels: they must serve every value of a size or a param.
    let is_constant = matches!(pipeline.exprs[pipeline.iterations[id].rounds].kind, ExprKind::Const(_));
    let rounds = i64::from(evaluate::rounds(pipeline, &schedule.arguments, id));
    Some(if is_constant && rounds < 4 * most { rounds / ((rounds + most - 1) / most) } else { most })
}
