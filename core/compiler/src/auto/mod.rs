//! The automatic scheduler.

use crate::bounds::{Regions, point_count};
use crate::diagnostic::Diagnostic;
use crate::plan::Limits;
use crate::schedule::{Level, Schedule};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ambition {
    Fused,
    Plain,
}

pub fn complete(
    mut schedule: Schedule,
    regions: &Regions,
    limits: &Limits,
    _: Ambition,
) -> Result<(Schedule, Regions), Diagnostic> {
    naive(&mut schedule, regions, limits);
    Ok((schedule, regions.clone()))
}

/// Puts every Func that can be stored at the root.
pub fn naive(schedule: &mut Schedule, regions: &Regions, limits: &Limits) {
    for func in schedule.pipeline.funcs.ids() {
        let Some(found) = regions.get(func) else { continue };
        let fits = point_count(&found.stored) < limits.binding_bytes / 4;
        if schedule.func(func).is_computed() && schedule.of(func).compute.is_none() && fits {
            schedule.set_level(func, Level::Root);
        }
    }
}
