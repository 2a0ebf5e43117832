//! Decides which Funcs the reference stores, and finds when their storage is dead.

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;
use tintype_ir::bounds::{FuncRegions, Regions};
use tintype_ir::evaluate::step_count;
use tintype_ir::interval::{Interval, point_count};
use tintype_ir::{FuncId, Pipeline};

use super::bytecode::{Instruction, Routines};

/// A pure Func is not stored if its region has this many points for each time that it is called.
const SPARSE_POINTS_PER_CALL: u64 = 4;
/// Looking a point up in a hash table takes about as long as evaluating this many Funcs at it, a batch at a time.
const EVALUATIONS_PER_LOOKUP: u64 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Materialization {
    Stored,
    /// Evaluated at each call, since its region is unbounded or little of it is read.
    OnDemand,
    /// Worth storing, but too large to store whole. It is stored for one chunk of its consumer at a time.
    PerChunk,
}

/// Decides on Funcs one at a time, each after all of its consumers.
#[derive(Clone)]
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
        let (points, is_pure) = (point_count(&regions.stored), regions.stages.len() == 1);
        let is_sparse =
            points / SPARSE_POINTS_PER_CALL > self.calls[func] || !regions.stored.iter().all(|each| each.is_bounded());
        let materialization = match points.saturating_mul(self.pipeline.funcs[func].types.len() as u64) {
            _ if is_pure && is_sparse => Materialization::OnDemand,
            words if is_pure && words > max_words => Materialization::PerChunk,
            _ => Materialization::Stored,
        };
        self.count_func(func, regions, materialization, 1);
        materialization
    }

    /// Counts the calls that `func` makes. If it is evaluated on demand, that is once for this many calls of it.
    pub fn count_func(&mut self, func: FuncId, regions: &FuncRegions, how: Materialization, calls_per_evaluation: u64) {
        match how {
            Materialization::OnDemand => self.count_points(func, 0, self.calls[func].div_ceil(calls_per_evaluation)),
            _ => regions.stages.iter().enumerate().for_each(|(stage, region)| self.count_stage(func, stage, region)),
        }
    }
}

/// The Funcs, of those in `order` that are evaluated on demand, whose values are worth remembering, each with
/// the number of places that call it. That must be several, and a call must set off many more. One that prints or
/// requires must run each time.
pub fn memoized(
    order: &[FuncId],
    routines: &Routines,
    materializations: &IndexVec<FuncId, Materialization>,
) -> FxHashMap<FuncId, u64> {
    let mut sites = index_vec![0u64; routines.len()];
    for &(callee, times) in order.iter().flat_map(|&func| &routines[func]).flat_map(|routine| &routine.calls) {
        sites[callee] = sites[callee].saturating_add(times);
    }
    // By Func: the evaluations that one call takes, and whether any of them reports.
    let mut evaluations = index_vec![0u64; routines.len()];
    let (mut reports, mut memoized) = (index_vec![false; routines.len()], FxHashMap::default());
    for &func in order.iter().filter(|&&func| materializations[func] != Materialization::Stored) {
        let routine = &routines[func][0];
        let nested = routine.calls.iter().map(|&(callee, times)| evaluations[callee].saturating_mul(times));
        evaluations[func] = nested.fold(1, u64::saturating_add);
        reports[func] = routine.calls.iter().any(|&(callee, _)| reports[callee])
            || routine.instructions.iter().any(|instruction| matches!(instruction, Instruction::Report(_)));
        let is_repeated = sites[func] > 1 && materializations[func] == Materialization::OnDemand;
        if is_repeated && evaluations[func] > EVALUATIONS_PER_LOOKUP && !reports[func] {
            memoized.insert(func, sites[func]);
        }
    }
    memoized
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
