//! Lifts the coefficients that many points share. The search then stores each, stages it, or leaves it inline.

use rustc_hash::{FxHashMap, FxHashSet};
use tintype_ir::bounds::Regions;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{DirectiveKind, FuncId, Number, VarId};

use crate::schedule::{DataFree, Schedule};

/// Fewer values than this are unrolled, and then are constants, or are shared within a thread's tile.
const MIN_VALUES: f64 = 65.0;
/// A thread's tile can share a value among about this many points.
const MIN_USES: f64 = 32.0;

pub fn hoist(schedule: &mut Schedule, regions: &Regions, pinned: &FxHashSet<FuncId>) -> Result<(), Diagnostic> {
    let data_free = DataFree::of(&schedule.pipeline);
    let trip_counts: FxHashMap<VarId, f64> =
        schedule.pipeline.loops().map(|each| (each.var, schedule.range(each).1 as f64)).collect();
    for func in schedule.pipeline.realization_order().into_iter().filter(|func| !pinned.contains(func)) {
        let Some(regions) = regions.get(func) else { continue };
        for (stage, region) in regions.stages.iter().enumerate() {
            let coefficients = schedule.coefficients(func, stage, &data_free);
            // From the last, so that the others keep their numbers.
            for (index, coefficient) in coefficients.into_iter().enumerate().rev() {
                let used = &schedule.pipeline.exprs[coefficient].free_vars;
                let mut values: f64 = used.iter().filter_map(|var| trip_counts.get(var)).product();
                let mut uses = 1.0;
                for (dimension, (var, range)) in schedule.func(func).vars.iter().zip(region).enumerate() {
                    if schedule.pipeline.is_free(func, stage, dimension) {
                        *(if used.contains(var) { &mut values } else { &mut uses }) *= range.extent() as f64;
                    }
                }
                if values >= MIN_VALUES && uses >= MIN_USES {
                    schedule.stage(func, stage).emit(DirectiveKind::Hoist { number: Number::Literal(index as i64) })?;
                }
            }
        }
    }
    Ok(())
}
