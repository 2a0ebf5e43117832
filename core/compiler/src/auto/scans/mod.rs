//! Scans and other recurrences: which of them the threads take together, in whose kernel, and under what loops.
//!
//! | Module | Job |
//! | --- | --- |
//! | `fission` | Parts scans from each other, and from the updates of their Func that are no scans |
//! | `fusion` | Proposes each scan's host: its own `in()`, a reader, or the kernel of a later scan |
//! | `tilings` | Searches a kernel's loops, and emits them |
//! | `price` | The features of those kernels, and of a thread for each scan |
//! | `round` | Counts a thread's work in one round, for `price` |
//! | `waves` | Maps the updates that run as a wavefront |
//! | `serial` | Maps what is left |

mod fission;
mod fusion;
mod price;
mod round;
mod serial;
mod tilings;
mod waves;

pub use fission::isolate;
pub use serial::{fixed_shape, map_serial_updates};

use rustc_hash::FxHashSet;
use tintype_ir::bounds::Regions;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{DirectiveKind, ExprKind, FuncId};
use tintype_plan::Target;

use crate::schedule::gpu_scan::Member;
use crate::schedule::nest::LoopNest;
use crate::schedule::{LoopLevel, Schedule};
use fusion::Proposal;
use price::Pricing;

/// Applies `gpu_scan` and `wavefront` where they pay, and `inline_definition` to the other sweeps.
/// It pins the Funcs of each kernel with scans, which later passes must leave as they are.
pub fn rewrite(
    schedule: &mut Schedule,
    regions: &Regions,
    pinned: &mut FxHashSet<FuncId>,
    target: &Target,
) -> Result<(), Diagnostic> {
    let funcs = candidates(schedule, regions, pinned);
    let scans: Vec<Member> = funcs.iter().filter_map(|&func| as_member(schedule, regions, func)).collect();
    let has_waves = |func: FuncId| (1..schedule.func(func).stages.len()).any(|it| schedule.waves(func, it).is_some());
    let with_waves: Vec<FuncId> = funcs.iter().copied().filter(|&func| has_waves(func)).collect();
    if !scans.is_empty() || !with_waves.is_empty() {
        let pricing = Pricing::new(schedule, regions, target);
        for proposal in fusion::propose(schedule, regions, pinned, &pricing, scans) {
            pinned.extend(proposal.members.iter().map(Member::func));
            pinned.insert(emit(schedule, proposal)?);
        }
        for func in with_waves {
            if let Some(own) = regions.get(func).filter(|_| is_open(schedule, func)) {
                waves::map(schedule, &pricing, func, &own.needed)?;
            }
        }
    }
    for func in funcs {
        let is_serial = is_open(schedule, func) && !schedule.of(func).nests[1].carried_loops().is_empty();
        if is_serial && schedule.steps(&schedule.func(func).stages[1].loops) > 1 && schedule.first_sweep(func).is_some()
        {
            schedule.stage(func, 1).emit(DirectiveKind::InlineDefinition)?;
        }
    }
    Ok(())
}

/// The Funcs with updates whose loops are still to be chosen, producers first.
fn candidates(schedule: &Schedule, regions: &Regions, pinned: &FxHashSet<FuncId>) -> Vec<FuncId> {
    let mut funcs: Vec<FuncId> = schedule.pipeline.realization_order();
    funcs.retain(|&func| {
        schedule.func(func).has_updates()
            && regions.get(func).is_some()
            && !pinned.contains(&func)
            && is_open(schedule, func)
            && schedule.of(func).storage_order.is_sorted()
            && !has_reports(schedule, func)
    });
    funcs
}

/// Whether some update of `func` reads it at a fixed distance.
fn reads_behind(schedule: &Schedule, func: FuncId) -> bool {
    let mut sweeps = (1..schedule.func(func).stages.len()).filter_map(|stage| schedule.sweep(func, stage));
    sweeps.any(|sweep| sweep.earlier_reads().next().is_some())
}

/// `func`, if all its updates suit `gpu_scan` and one of them is a recurrence.
fn as_member(schedule: &mut Schedule, regions: &Regions, func: FuncId) -> Option<Member> {
    (schedule.of(func).bounds.iter().all(Option::is_none) && reads_behind(schedule, func)).then_some(())?;
    let stages = schedule.scan_stages(func).ok().filter(|stages| stages.iter().any(|it| it.direction.is_some()))?;
    Some(Member::Scanned { func, region: regions.get(func)?.stored.clone(), stages })
}

/// Gives the host.
fn emit(
    schedule: &mut Schedule,
    Proposal { host, members, reporters, loops, .. }: Proposal,
) -> Result<FuncId, Diagnostic> {
    let is_wrapped = members.iter().any(|member| member.func() == host);
    let host = if is_wrapped { schedule.emit(host, DirectiveKind::InAll)? } else { host };
    reporters.into_iter().chain([host]).try_for_each(|func| schedule.compute_at(func, LoopLevel::Root))?;
    let level = loops.emit(schedule, host)?;
    for member in members {
        match member {
            Member::Inlined(func) => schedule.compute_at(func, LoopLevel::Inline)?,
            Member::Scanned { func, .. } => {
                schedule.compute_at(func, level.clone())?;
                schedule.emit(func, DirectiveKind::GpuScan)?;
            }
        }
    }
    schedule.promote_wrappers();
    Ok(host)
}

/// Whether the schedule so far says nothing of `func`'s loops, and at most that it is at the root.
fn is_open(schedule: &Schedule, func: FuncId) -> bool {
    let own = schedule.of(func);
    own.nests.iter().all(LoopNest::is_unscheduled)
        && own.attributes.is_empty()
        && own.store.is_none()
        && matches!(own.compute, None | Some((LoopLevel::Root, _)))
}

/// Whether `func` has a `print` or a `require`, which a rewrite would drop or repeat.
fn has_reports(schedule: &Schedule, func: FuncId) -> bool {
    let (exprs, roots) = (&schedule.pipeline.exprs, schedule.func(func).stages.iter().flat_map(|stage| stage.roots()));
    exprs.reachable(roots).into_iter().any(|expr| matches!(exprs[expr].kind, ExprKind::Report { .. }))
}
