//! Decides which Funcs the reference stores, and finds when their storage is dead.

use index_vec::{IndexVec, index_vec};
use tintype_ir::bounds::Regions;
use tintype_ir::evaluate::step_count;
use tintype_ir::interval::{Interval, point_count};
use tintype_ir::{FuncId, Pipeline};

use super::bytecode::Routines;

/// A pure Func is not stored if its region has this many points for each time that it is called.
const SPARSE_POINTS_PER_CALL: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Materialization {
    Stored,
    /// Evaluated at each call, since its region is unbounded or little of it is read.
    OnDemand,
    /// Worth storing, but too large to store whole. It is stored for one chunk of its consumer at a time.
    PerChunk,
}

/// Decides on Funcs one at a time, each after all of its consumers.
pub struct StoragePlanner<'a> {
    pipeline: &'a Pipeline,
    routines: &'a Routines,
    /// For each Func, the number of calls from those decided so far.
    calls: IndexVec<FuncId, u64>,
    /// The total operations of the Funcs decided so far.
    pub operations: f64,
}

impl<'a> StoragePlanner<'a> {
    pub fn new(pipeline: &'a Pipeline, routines: &'a Routines) -> Self {
        Self { pipeline, routines, calls: index_vec![0; routines.len()], operations: 0.0 }
    }

    pub fn count_calls(&mut self, func: FuncId, times: u64) {
        self.calls[func] = self.calls[func].saturating_add(times);
    }

    /// Counts the calls that a stage makes as it runs over `region`.
    pub fn count_stage(&mut self, func: FuncId, stage: usize, region: &[Interval]) {
        let free = region.iter().enumerate().filter(|&(dimension, _)| self.pipeline.is_free(func, stage, dimension));
        self.count_points(func, stage, point_count(&free.map(|(_, &interval)| interval).collect::<Vec<_>>()));
    }

    fn count_points(&mut self, func: FuncId, stage: usize, points: u64) {
        let routine = &self.routines[func][stage];
        let steps = points.saturating_mul(step_count(&routine.loops.sequences));
        self.operations += steps as f64 * routine.operations();
        routine.calls.iter().for_each(|&(callee, times)| self.count_calls(callee, steps.saturating_mul(times)));
    }

    /// `func` must be one that `regions` has.
    pub fn decide(&mut self, func: FuncId, regions: &Regions, max_words: u64) -> Materialization {
        let regions = regions.get(func).expect("only needed Funcs are decided on");
        let (points, calls) = (point_count(&regions.stored), self.calls[func]);
        let is_pure = regions.stages.len() == 1;
        if is_pure && (points / SPARSE_POINTS_PER_CALL > calls || !regions.stored.iter().all(|each| each.is_bounded()))
        {
            self.count_points(func, 0, calls);
            return Materialization::OnDemand;
        }
        regions.stages.iter().enumerate().for_each(|(stage, region)| self.count_stage(func, stage, region));
        let words = points.saturating_mul(self.pipeline.funcs[func].types.len() as u64);
        if is_pure && words > max_words { Materialization::PerChunk } else { Materialization::Stored }
    }
}

/// Liveness: for each position in `order`, which has producers first, the Funcs that nothing reads after it.
pub fn last_uses(
    order: &[FuncId],
    routines: &Routines,
    materializations: &IndexVec<FuncId, Materialization>,
) -> Vec<Vec<FuncId>> {
    let mut last_use: IndexVec<FuncId, usize> = index_vec![0; routines.len()];
    let mut dead = vec![Vec::new(); order.len()];
    for (position, &func) in order.iter().enumerate().rev() {
        let read_until = last_use[func].max(position);
        dead[read_until].push(func);
        let runs_until = if materializations[func] == Materialization::Stored { position } else { read_until };
        for &(callee, _) in routines[func].iter().flat_map(|routine| &routine.calls) {
            last_use[callee] = last_use[callee].max(runs_until);
        }
    }
    dead
}
