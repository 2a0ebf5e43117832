//! The automatic scheduler. It decides whatever a schedule leaves open, using only what directives can say.
//!
//! First [`parallel`] gives long reductions enough threads. Then [`fuse`] goes from the outputs back, and puts each
//! Func where it costs least: inline, in a thread's registers, in a workgroup's tile, or at the root.

mod coordinate;
mod cost;
mod demand;
mod fuse;
mod kernel;
mod parallel;
mod placer;
mod scans;
mod tile;
mod workgroup;

use rustc_hash::FxHashSet;

use crate::bounds::{self, Region, Regions, point_count};
use crate::diagnostic::Diagnostic;
use crate::ir::FuncId;
use crate::plan::{Layout, Limits};
use crate::schedule::{Level, Schedule};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ambition {
    Fused,
    /// No workgroup memory and no register tiles, so that it always fits.
    Plain,
}

/// Gives the finished schedule and its regions, from those of the unfinished one.
pub fn complete(
    mut schedule: Schedule,
    regions: &Regions,
    limits: &Limits,
    ambition: Ambition,
) -> Result<(Schedule, Regions), Diagnostic> {
    let pinned = respect_written(&mut schedule);
    let funcs = schedule.pipeline.funcs.len();
    scans::spread(&mut schedule, regions, &pinned, limits)?;
    parallel::lift_long_reductions(&mut schedule, &pinned);
    let infer = |schedule: &Schedule| bounds::infer(&schedule.pipeline, &schedule.arguments);
    let mut regions = if schedule.pipeline.funcs.len() > funcs { infer(&schedule)? } else { regions.clone() };
    if parallel::spread_reductions(&mut schedule, &regions, &pinned, limits, ambition)? {
        regions = infer(&schedule)?;
    }
    let funcs = schedule.pipeline.funcs.len();
    fuse::place_all(&mut schedule, &regions, &pinned, limits, ambition);
    if schedule.pipeline.funcs.len() > funcs {
        regions = infer(&schedule)?;
    }
    Ok((schedule, regions))
}

/// Puts every Func that can be stored at the root.
pub fn naive(schedule: &mut Schedule, regions: &Regions, limits: &Limits) {
    for func in schedule.pipeline.funcs.ids() {
        if schedule.func(func).is_computed()
            && regions.get(func).is_some_and(|found| can_store(schedule, func, &found.stored, limits))
        {
            schedule.set_level(func, Level::Root);
        }
    }
}

fn can_store(schedule: &Schedule, func: FuncId, region: &Region, limits: &Limits) -> bool {
    let extents: Vec<u64> = region.iter().map(|range| range.extent() as u64).collect();
    let parts = schedule.func(func).types.iter().map(|&ty| Layout::new(ty, extents.clone()).bytes());
    region.iter().all(|range| range.is_bounded())
        && point_count(region) <= i32::MAX as u64
        && parts.fold(0, u64::saturating_add) <= limits.binding_bytes.min(i32::MAX as u64)
}

/// Gives a level to each Func whose written loops need one. Returns the Funcs that must be left as they are, because
/// they lie between a written `compute_at` and its host.
fn respect_written(schedule: &mut Schedule) -> FxHashSet<FuncId> {
    let mut pinned = FxHashSet::default();
    for (func, hosts) in schedule.pipeline.funcs.ids().zip(schedule.enclosing_hosts()) {
        let written = schedule.of(func);
        let has_loops =
            !hosts.is_empty() || written.store.is_some() || written.nests.iter().any(|nest| nest.written_at.is_some());
        if written.compute.is_none() && has_loops && hosts.iter().all(|&host| host == func) {
            schedule.set_level(func, Level::Root);
        }
        if !hosts.is_empty() {
            pinned.insert(func);
        }
    }
    pinned
}
