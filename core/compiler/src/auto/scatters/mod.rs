//! Updates whose place depends on a `for` name: histograms, sums by label, splats and assignments.
//!
//! | Module | Job |
//! | --- | --- |
//! | `summary`, `workload`, `spread` | An accumulation's loops, what they read and which bins they reach |
//! | `mapping` | The ways to run it: with atomics on its buffer, or through bins in workgroup memory |
//! | `features` | What each way costs |

mod features;
mod mapping;
mod spread;
mod summary;
mod workload;

use std::cell::LazyCell;

use rustc_hash::FxHashSet;
use tintype_ir::bounds::{FuncRegions, Regions};
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{DirectiveKind, FuncId};
use tintype_plan::Target;

use super::Strategy;
use super::cost_model::CostModel;
use super::histograms;
use crate::schedule::algebra::{Selection, selection};
use crate::schedule::dependence::{accumulations, can_be_atomic, is_data_free};
use crate::schedule::mapping::{parallel_candidates, root_extents};
use crate::schedule::nest::AxisId;
use crate::schedule::{LoopLevel, Schedule};
use mapping::Mapping;
use summary::Scatter;
use workload::Workload;

/// A thread takes no longer over this many dependent steps than a search takes to dispatch.
const MIN_GATHERED_STEPS: i64 = 64;

/// An update that the scheduler may change, with its parallel points and the steps of each.
struct Candidate<'a> {
    func: FuncId,
    stage: usize,
    regions: &'a FuncRegions,
    is_starved: bool,
    steps: i64,
}

fn candidates<'a>(
    schedule: &Schedule,
    regions: &'a Regions,
    pinned: &FxHashSet<FuncId>,
    target: &Target,
) -> Vec<Candidate<'a>> {
    let mut found = Vec::new();
    for func in schedule.pipeline.realization_order().into_iter().filter(|func| !pinned.contains(func)) {
        let own = schedule.of(func);
        let Some(regions) = regions.get(func).filter(|_| matches!(own.compute, None | Some((LoopLevel::Root, _))))
        else {
            continue;
        };
        for (stage, nest) in own.nests.iter().enumerate().skip(1).filter(|(_, nest)| nest.is_unscheduled()) {
            let extents = root_extents(schedule, regions, func, stage);
            let count =
                |axes: Vec<AxisId>| axes.iter().fold(1i64, |count, axis| count.saturating_mul(extents[axis.index()]));
            let (threads, steps) = (count(parallel_candidates(nest)), count(nest.carried_loops()));
            let is_starved = threads == 1 || threads.saturating_mul(4) <= target.speed.saturating_threads.into();
            if threads > 0 && steps > 1 && !own.inlines_definition {
                found.push(Candidate { func, stage, regions, is_starved, steps });
            }
        }
    }
    found
}

/// Whether a selection is just an `argmin` or an `argmax`, so that its gather reads no data again.
fn is_arg_reduction(schedule: &Schedule, func: FuncId, stage: usize, selection: &Selection) -> bool {
    let Some(key) = selection.key.filter(|key| !key.takes_nan && !schedule.scatters(func, stage)) else { return false };
    let others = selection.values.iter().enumerate().filter(|&(component, _)| component != key.component);
    let roots = others.filter_map(|(_, &value)| value).chain(selection.conditions.iter().copied());
    is_data_free(&schedule.pipeline.exprs, roots)
}

/// Whether the Funcs that a scattered key needs at the root have bounded regions.
fn can_store_key(schedule: &Schedule, regions: &Regions, func: FuncId, stage: usize, selection: &Selection) -> bool {
    let key = selection.key.filter(|_| schedule.scatters(func, stage));
    let callees = key.and_then(|key| schedule.callees_to_store(key.expr)).unwrap_or_default();
    callees.iter().filter_map(|&callee| regions.get(callee)).all(|it| it.stored.iter().all(|range| range.is_bounded()))
}

/// Turns selections into searches, which later passes run in parallel.
pub fn gather(
    schedule: &mut Schedule,
    regions: &Regions,
    pinned: &FxHashSet<FuncId>,
    target: &Target,
) -> Result<(), Diagnostic> {
    for Candidate { func, stage, is_starved, steps, .. } in candidates(schedule, regions, pinned, target) {
        if steps >= MIN_GATHERED_STEPS
            && let Some(found) = selection(&mut schedule.pipeline, func, stage)
            && (is_starved || is_arg_reduction(schedule, func, stage, &found))
            && schedule.gather_obstacle(func, stage, &found).is_none()
            && can_store_key(schedule, regions, func, stage, &found)
        {
            schedule.stage(func, stage).emit(DirectiveKind::Gather)?;
        }
    }
    Ok(())
}

/// Gives each scattering accumulation the mapping that the cost model prefers.
pub fn parallelize(
    schedule: &mut Schedule,
    regions: &Regions,
    pinned: &FxHashSet<FuncId>,
    target: &Target,
    strategy: Strategy,
) -> Result<(), Diagnostic> {
    let (model, mut chosen) = (CostModel::new(target), Vec::new());
    let workload = LazyCell::new(|| Workload::of(schedule, regions));
    for Candidate { func, stage, regions, is_starved, steps } in candidates(schedule, regions, pinned, target) {
        let components = accumulations(&schedule.pipeline, func, stage).filter(|_| schedule.scatters(func, stage));
        let Some(components) = components.filter(|it| can_be_atomic(it, &schedule.func(func).types)) else { continue };
        if strategy == Strategy::Fused && histograms::suits(schedule, func, regions, target, (is_starved, steps)) {
            continue;
        }
        let scatter = Scatter::of(schedule, &workload, (func, stage), regions, &components, target);
        let priced = Mapping::all(&scatter, strategy == Strategy::Fused).into_iter().filter_map(|mapping| {
            let seconds = features::seconds(&scatter, &mapping, &model)?;
            Some((seconds, mapping))
        });
        // With threads enough, each has bins of its own in the buffer, and atomics there would gain nothing.
        let best = priced.min_by(|a, b| a.0.total_cmp(&b.0)).filter(|(_, best)| is_starved || best.keeps_all_bins());
        chosen.extend(best.map(|(_, mapping)| (func, stage, mapping)));
    }
    drop(workload);
    for (func, stage, mapping) in chosen {
        schedule.compute_at(func, LoopLevel::Root)?;
        mapping.emit(schedule, func, stage)?;
    }
    Ok(())
}
