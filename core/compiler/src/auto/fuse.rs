//! Chooses each Func's place, consumers first, by weighing recomputation against a trip through memory.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::coordinate::Motion;
use super::cost::{self, BYTE, DISPATCH, LOAD};
use super::demand::Demand;
use super::placer::{Demands, MOST_KERNEL_OPERATIONS, MOST_LIVE_POINTS, Placer};
use super::tile::{reader, stepping};
use super::{Ambition, can_store};
use crate::bounds::{Regions, point_count};
use crate::ir::FuncId;
use crate::plan::Limits;
use crate::schedule::{Level, Schedule};

const MOST_DEPTH: u32 = 700;
/// A Func that costs no more than this, and reads one point, is always inlined.
const TRIVIAL_OPERATIONS: f64 = 2.0;
/// What a thread loses at a barrier.
const BARRIER: f64 = 60.0;
/// Storing a point in workgroup memory, and the occupancy that it takes.
const SHARED_POINT: f64 = 12.0;
/// Each time a workgroup holds this much more, fewer fit on the device, and another tile costs as much again.
const CROWDED_BYTES: f64 = 8192.0;
const OPEN_LOAD: f64 = 0.5;
/// A load at a place that the next thread may not share, with its own address to work out.
const GATHER: f64 = 2.0 * LOAD;
const RIPPLE_LEVELS: u32 = 6;

pub fn place_all(
    schedule: &mut Schedule,
    regions: &Regions,
    pinned: &FxHashSet<FuncId>,
    limits: &Limits,
    ambition: Ambition,
) {
    let mut order: Vec<FuncId> = schedule.pipeline.producers_first();
    order.retain(|&func| regions.get(func).is_some());
    let profiles = cost::profiles(schedule, regions, &order);
    let demands = vec![Demands::new(); profiles.len()];
    let mut placer = Placer { schedule, regions, limits, ambition, profiles, demands, kernels: vec![], groups: vec![] };
    order.reverse();
    for (place, &func) in order.iter().enumerate() {
        let demands = std::mem::take(&mut placer.demands[func.index()]);
        let is_pinned = pinned.contains(&func);
        match placer.schedule.of(func).compute.as_ref().map(|written| &written.0) {
            _ if !placer.schedule.func(func).is_computed() => {}
            Some(Level::Root) if !is_pinned => placer.at_root(func, &order[place..]),
            None if !is_pinned => placer.choose(func, demands, &order[place..]),
            None | Some(Level::Inline) => placer.pass_through(func, &demands),
            Some(_) => (0..placer.schedule.func(func).stages.len()).for_each(|stage| placer.as_written(func, stage)),
        }
    }
}

impl Placer<'_> {
    /// `upstream` is `func`, and then the Funcs not yet placed.
    fn choose(&mut self, func: FuncId, demands: Demands, upstream: &[FuncId]) {
        if !self.is_pointwise(func) {
            return self.at_root(func, upstream);
        }
        let profile = &self.profiles[func.index()];
        let is_shallow = demands.values().all(|demand| demand.depth < MOST_DEPTH);
        let is_trivial = profile.stages.len() == 1
            && profile.stages[0].operations <= TRIVIAL_OPERATIONS
            && profile.stages[0].loads <= 1.0;
        let is_constant = profile.is_foldable
            && profile.point_cost < MOST_KERNEL_OPERATIONS
            && demands.values().all(|demand| demand.motion() == Motion::Constant);
        if is_shallow && (is_trivial || is_constant) || !can_store(self.schedule, func, &self.stored(func), self.limits)
        {
            return self.in_threads(func, demands, is_constant);
        }
        let (inline_work, fits) = self.inline_work(func, &demands);
        let evaluations: f64 =
            demands.iter().map(|(&group, demand)| self.groups[group].runs * demand.points.len() as f64).sum();
        let (point_work, loads) = (inline_work / evaluations.max(1.0), evaluations * (LOAD - OPEN_LOAD));
        let kernels = demands.keys().map(|&group| self.groups[group].kernel).collect::<FxHashSet<_>>().len() as f64;
        // Its own kernel would have an overhang too.
        let spread = 1.1 * profile.volume.max(self.saturating());
        let sources: f64 = profile.callees.iter().map(|callee| self.profiles[callee.index()].footprint).sum();

        let root = self.storing_cost(func) + (kernels - 1.0) * profile.bytes * BYTE + spread * point_work + loads;
        let inline = if fits && is_shallow { inline_work + (kernels - 1.0) * sources * BYTE } else { f64::INFINITY };
        let is_erratic = demands.values().any(|demand| demand.motion() == Motion::Erratic);
        let upstream_cost = |points: f64, only_own: bool| {
            let mut ripple = Ripple { placer: self, is_erratic, only_own, seen: FxHashSet::default() };
            ripple.cost(func, points / 1.1, RIPPLE_LEVELS)
        };
        let shared = self.shared_tile(func, &demands).filter(|shared| {
            let kernel = &self.kernels[shared.kernel];
            let points = kernel.blocks * point_count(&shared.block) as f64;
            let overhead = kernel.blocks * kernel.threads as f64 * BARRIER + loads;
            let crowding = 1.0 + kernel.shared_bytes as f64 / CROWDED_BYTES;
            let cost = points * (point_work + SHARED_POINT * crowding) + overhead;
            // A producer that has other readers in this kernel is repeated for them either way.
            let beats_inline = cost + upstream_cost(points, true) < inline + upstream_cost(evaluations, true);
            let inline_is_out = root < inline + upstream_cost(evaluations, false);
            (beats_inline || inline_is_out) && cost + upstream_cost(points, false) < root
        });
        match shared {
            Some(shared) => self.in_workgroup(func, shared),
            None if inline + upstream_cost(evaluations, false) <= root => self.in_threads(func, demands, false),
            None => self.at_root(func, upstream),
        }
    }

    fn storing_cost(&self, func: FuncId) -> f64 {
        DISPATCH * self.saturating() + 2.0 * self.profiles[func.index()].bytes * BYTE
    }

    /// The operations and loads of computing `func` in its readers' threads, and whether that fits them.
    fn inline_work(&self, func: FuncId, demands: &Demands) -> (f64, bool) {
        let profile = &self.profiles[func.index()];
        let (mut total, mut fits) = (0.0, true);
        let mut added: BTreeMap<usize, f64> = BTreeMap::new();
        for (&group, demand) in demands {
            fits &= demand.points.len() <= MOST_LIVE_POINTS;
            for (stage, work) in profile.stages.iter().enumerate() {
                let reader = reader(
                    self.schedule,
                    func,
                    stage,
                    profile,
                    stepping(self.schedule, func, stage, profile, demand.points.len()),
                );
                let steps = self.schedule.steps(&self.schedule.func(func).stages[stage].loops) as f64;
                let operations = (demand.points.len() * reader.steps.len()) as f64 * work.operations;
                let loads = match fits && operations < MOST_KERNEL_OPERATIONS {
                    true => self.loads(&reader.follow(demand)),
                    false => (demand.points.len() * reader.steps.len()) as f64 * work.loads,
                };
                total += self.groups[group].runs * steps / reader.steps.len().max(1) as f64 * (operations + loads);
                *added.entry(self.groups[group].kernel).or_default() += operations + loads;
            }
        }
        let most = if self.ambition == Ambition::Fused { MOST_KERNEL_OPERATIONS } else { MOST_KERNEL_OPERATIONS / 8.0 };
        (total, fits && added.into_iter().all(|(kernel, added)| self.kernels[kernel].operations + added <= most))
    }

    /// What reading `needs` costs. A Func that is still to be placed pays for its own loads, if it takes any.
    fn loads(&self, needs: &[(FuncId, Demand)]) -> f64 {
        let cost = |(callee, need): &(FuncId, Demand)| match self.schedule.func(*callee).is_computed() {
            _ if self.profiles[callee.index()].is_foldable && need.motion() == Motion::Constant => 0.0,
            _ if need.motion() == Motion::Erratic => need.points.len() as f64 * GATHER,
            true => need.points.len() as f64 * OPEN_LOAD,
            false => need.points.len() as f64 * LOAD,
        };
        needs.iter().map(cost).sum()
    }
}

/// What evaluating a Func more often than once a point adds upstream, until storing a producer is cheaper.
struct Ripple<'a> {
    placer: &'a Placer<'a>,
    /// Its points lie apart, so they share none of their producers' points.
    is_erratic: bool,
    /// Producers with other readers are left out.
    only_own: bool,
    seen: FxHashSet<FuncId>,
}

impl Ripple<'_> {
    fn cost(&mut self, func: FuncId, evaluations: f64, levels: u32) -> f64 {
        let (placer, own) = (self.placer, &self.placer.profiles[func.index()]);
        let loads: f64 = own.stages.iter().map(|work| work.loads).sum();
        let mut total = 0.0;
        for &callee in &own.callees {
            let profile = &placer.profiles[callee.index()];
            let is_open = placer.schedule.of(callee).compute.is_none() && placer.is_pointwise(callee);
            let counts = is_open && !profile.is_foldable && (!self.only_own || profile.readers == 1);
            if levels == 0 || !counts || !self.seen.insert(callee) {
                continue;
            }
            let needed = profile.volume.min(own.volume * loads);
            let ratio = if self.is_erratic { loads / own.callees.len() as f64 } else { needed / own.volume };
            let repeats = (evaluations * ratio - needed.max(placer.saturating())).max(0.0);
            let again = repeats * profile.point_cost + self.cost(callee, evaluations * ratio, levels - 1);
            total += again.min(placer.storing_cost(callee));
        }
        total
    }
}
