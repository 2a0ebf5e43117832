//! Which Funcs the reference stores, and for how long.

use super::routine::Routine;
use tintype_ir::bounds::Regions;
use tintype_ir::evaluate::step_count;
use tintype_ir::interval::{Interval, point_count};
use tintype_ir::{FuncId, Pipeline};

/// A pure Func is not stored if its region has this many points for each time that it is called.
const SPARSE: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    Stored,
    /// Evaluated at each call, since its region is unbounded or little of it is read.
    OnDemand,
    /// Worth storing, but only for a tile of its consumer at a time.
    TooLarge,
}

/// Places Funcs one at a time, each after all of its consumers.
pub struct Placer<'a> {
    pipeline: &'a Pipeline,
    routines: &'a [Vec<Routine>],
    /// For each Func, how often those placed so far call it.
    calls: Vec<u64>,
    /// Those of the Funcs placed so far.
    pub operations: f64,
}

impl<'a> Placer<'a> {
    pub fn new(pipeline: &'a Pipeline, routines: &'a [Vec<Routine>]) -> Self {
        Self { pipeline, routines, calls: vec![0; routines.len()], operations: 0.0 }
    }

    pub fn count_calls(&mut self, func: FuncId, times: u64) {
        self.calls[func.index()] = self.calls[func.index()].saturating_add(times);
    }

    /// Counts the calls that a stage makes as it runs over `region`.
    pub fn count_stage(&mut self, func: FuncId, stage: usize, region: &[Interval]) {
        let free = region.iter().enumerate().filter(|&(dimension, _)| self.pipeline.is_free(func, stage, dimension));
        self.count_points(func, stage, point_count(&free.map(|(_, &interval)| interval).collect::<Vec<_>>()));
    }

    fn count_points(&mut self, func: FuncId, stage: usize, points: u64) {
        let routine = &self.routines[func.index()][stage];
        let steps = points.saturating_mul(step_count(&routine.loops.axes));
        self.operations += steps as f64 * routine.operations();
        routine.calls.iter().for_each(|&(callee, times)| self.count_calls(callee, steps.saturating_mul(times)));
    }

    /// `func` must be one that `regions` has.
    pub fn place(&mut self, func: FuncId, regions: &Regions, most_words: u64) -> Placement {
        let regions = regions.get(func).expect("only Funcs that are needed are placed");
        let (points, calls) = (point_count(&regions.stored), self.calls[func.index()]);
        let is_pure = regions.stages.len() == 1;
        if is_pure && (points / SPARSE > calls || !regions.stored.iter().all(|each| each.is_bounded())) {
            self.count_points(func, 0, calls);
            return Placement::OnDemand;
        }
        regions.stages.iter().enumerate().for_each(|(stage, region)| self.count_stage(func, stage, region));
        let words = points.saturating_mul(self.pipeline.funcs[func].types.len() as u64);
        if is_pure && words > most_words { Placement::TooLarge } else { Placement::Stored }
    }
}

/// For each place in `order`, which has producers first, the Funcs that nothing reads after it.
pub fn last_reads(order: &[FuncId], routines: &[Vec<Routine>], placements: &[Placement]) -> Vec<Vec<FuncId>> {
    let mut last_read = vec![0; routines.len()];
    let mut finished = vec![Vec::new(); order.len()];
    for (position, &func) in order.iter().enumerate().rev() {
        let read_until = last_read[func.index()].max(position);
        finished[read_until].push(func);
        let runs_until = if placements[func.index()] == Placement::Stored { position } else { read_until };
        for &(callee, _) in routines[func.index()].iter().flat_map(|routine| &routine.calls) {
            last_read[callee.index()] = last_read[callee.index()].max(runs_until);
        }
    }
    finished
}
