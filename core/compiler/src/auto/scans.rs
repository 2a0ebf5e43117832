//! Updates whose steps depend on each other.

use rustc_hash::FxHashSet;

use crate::bounds::{Regions, point_count};
use crate::diagnostic::Diagnostic;
use crate::ir::{ExprKind, FuncId};
use crate::plan::Limits;
use crate::schedule::{Level, Schedule};

const BLOCK_STEPS: i64 = 16;
/// A shorter scan is over before the dispatches of its blocks would be.
const LEAST_STEPS: i64 = 1024;

/// Runs long scans in blocks, if there are too few of them side by side to fill the device.
pub fn spread(
    schedule: &mut Schedule,
    regions: &Regions,
    pinned: &FxHashSet<FuncId>,
    limits: &Limits,
) -> Result<(), Diagnostic> {
    for mut func in schedule.pipeline.funcs.ids().filter(|func| !pinned.contains(func)) {
        let Some(found) = regions.get(func).filter(|_| is_open(schedule, func)) else { continue };
        let nest = &schedule.of(func).nests[1];
        let extents = crate::schedule::mapping::root_extents(schedule, found, func, 1);
        let mut steps =
            nest.ordered_loops().iter().fold(1i64, |steps, axis| steps.saturating_mul(extents[axis.index()]));
        let threads = point_count(&found.stored) / steps.max(1) as u64;
        while steps >= LEAST_STEPS && threads * 64 < limits.saturating_threads.into() && schedule.is_scan(func) {
            func = schedule.scan(func, BLOCK_STEPS, schedule.func(func).span)?;
            schedule.set_level(func, Level::Root);
            steps /= BLOCK_STEPS;
        }
    }
    Ok(())
}

/// Whether `func` has an update, and nothing was written about its loops, and moving its steps about loses no message.
fn is_open(schedule: &Schedule, func: FuncId) -> bool {
    let (exprs, own) = (&schedule.pipeline.exprs, schedule.of(func));
    let reports = || {
        let roots = schedule.func(func).stages.iter().flat_map(|stage| stage.roots());
        exprs.reachable(roots).into_iter().any(|expr| matches!(exprs[expr].kind, ExprKind::Report { .. }))
    };
    schedule.func(func).has_updates()
        && own.nests.iter().all(|nest| nest.written_at.is_none())
        && matches!(own.compute, None | Some((Level::Root, _)))
        && !reports()
}
