//! What a scatter's producers will cost it, estimated before the search has placed them.

use tintype_ir::bounds::Regions;

use crate::auto::access::Access;
use crate::auto::profile::{Profile, StageProfile, profiles};
use crate::schedule::Schedule;

/// The search is taken to store a producer of more operations than this, and to inline the others.
const MAX_INLINED_OPERATIONS: f32 = 200.0;

/// One evaluation of a Func.
#[derive(Clone, Copy, Default)]
pub struct PointCost {
    pub operations: f32,
    pub loads: f32,
    /// Of all its loads together, leaving out those that a neighbouring point shares.
    pub bytes: f32,
}

/// By Func.
pub struct Workload {
    pub profiles: Vec<Profile>,
    pub costs: Vec<PointCost>,
}

impl Workload {
    pub fn of(schedule: &Schedule, regions: &Regions) -> Self {
        let mut order = schedule.pipeline.realization_order();
        order.retain(|&func| regions.get(func).is_some());
        let profiles = profiles(schedule, regions, &order, false);
        let mut costs = vec![PointCost::default(); profiles.len()];
        for func in order {
            let profile = &profiles[func.index()];
            let inlined = |stage: &StageProfile| {
                let own =
                    PointCost { operations: stage.operations.iter().map(|it| it.count).sum(), ..PointCost::default() };
                stage.accesses.iter().map(|access| read_cost(&costs, access)).fold(own, |a, b| PointCost {
                    operations: a.operations + b.operations,
                    loads: a.loads + b.loads,
                    bytes: a.bytes + b.bytes,
                })
            };
            let cost = if let [only] = &profile.stages[..] { Some(inlined(only)) } else { None };
            costs[func.index()] = (cost.filter(|cost| cost.operations + cost.loads <= MAX_INLINED_OPERATIONS))
                .unwrap_or(PointCost { operations: 1.0, loads: 1.0, bytes: profile.point_bytes });
        }
        Self { profiles, costs }
    }
}

pub fn read_cost(costs: &[PointCost], access: &Access) -> PointCost {
    let (cost, taps) = (costs[access.callee.index()], access.taps * access.repeats);
    PointCost { operations: cost.operations * taps, loads: cost.loads * taps, bytes: cost.bytes * taps.sqrt() }
}
