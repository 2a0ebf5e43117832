//! Frees scans to run in parallel: from an update that does two at once, and from their Func's other updates.

use rustc_hash::FxHashSet;
use tintype_ir::bounds::Regions;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{DirectiveKind, FuncId};
use tintype_plan::Target;

use super::price::Pricing;
use super::{candidates, reads_behind};
use crate::schedule::Schedule;
use crate::schedule::recurrence::ScanStage;

/// A second Func takes a second buffer, which is worth it only where serial steps take this many times as long.
const MIN_GAIN: f32 = 8.0;

pub fn isolate(
    schedule: &mut Schedule,
    regions: &Regions,
    pinned: &FxHashSet<FuncId>,
    target: &Target,
) -> Result<(), Diagnostic> {
    let mut mixed: Vec<(FuncId, Vec<Option<ScanStage>>)> = Vec::new();
    for func in candidates(schedule, regions, pinned) {
        if schedule.is_summed_area_table(func) && !schedule.of(func).inlines_definition {
            schedule.stage(func, 1).emit(DirectiveKind::SeparateScans)?;
        }
        let (count, own) = (schedule.func(func).stages.len(), schedule.of(func));
        if count > 2
            && own.nests.iter().all(|nest| !nest.is_merge)
            && !own.inlines_definition
            && reads_behind(schedule, func)
        {
            let updates: Vec<Option<ScanStage>> = (1..count).map(|stage| schedule.scan_stage(func, stage)).collect();
            mixed.extend(updates.iter().any(Option::is_none).then_some((func, updates)));
        }
    }
    let Some(pricing) = (!mixed.is_empty()).then(|| Pricing::new(schedule, regions, target)) else { return Ok(()) };
    for (mut func, updates) in mixed {
        let mut cuts = Vec::new();
        for run in updates.split(Option::is_none) {
            let scans: Vec<ScanStage> = run.iter().flatten().cloned().collect();
            let composes = scans.iter().flat_map(|scan| &scan.recurrences).all(|it| it.algebra.is_some());
            if composes && pricing.serial_seconds(func, &scans) > MIN_GAIN * pricing.parallel_seconds(func) {
                cuts.extend([scans[0].stage, scans[scans.len() - 1].stage + 1]);
            }
        }
        for stage in cuts.into_iter().rev().filter(|stage| (2..=updates.len()).contains(stage)) {
            func = schedule.stage(func, stage).emit(DirectiveKind::SplitOff)?;
        }
    }
    Ok(())
}
