//! Places each Func, consumers first, by weighing recomputation against a trip through memory.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::coordinate::Motion;
use super::cost::{self, BYTE, DISPATCH, LOAD, Profile};
use super::demand::{Demand, grid};
use super::kernel::{flatten_threads, innermost, map_registers, map_root, map_shared};
use super::tile::{MOST_POINTS, Stepping, reader, stepping, thread_tile};
use super::{Ambition, can_store};
use crate::bounds::{Interval, Region, Regions, point_count};
use crate::ir::{FuncId, LoopKind};
use crate::plan::Limits;
use crate::schedule::mapping::row_tile;
use crate::schedule::{Level, Schedule};

/// Drivers are slow to compile, and GPUs to fetch, a kernel of more operations.
const MOST_KERNEL_OPERATIONS: f64 = 5000.0;
/// More points of one Func than this crowd a thread's registers.
const MOST_LIVE_POINTS: usize = 400;
const MOST_DEPTH: u32 = 700;
/// A Func that costs no more than this, and reads one point, is always inlined.
const TRIVIAL_OPERATIONS: f64 = 2.0;
/// What a thread loses at a barrier.
const BARRIER: f64 = 60.0;
/// Storing a point in workgroup memory, and the occupancy that it takes.
const SHARED_POINT: f64 = 12.0;
/// Sets a thread's own coordinates apart from those of `for` loops.
const THREAD_SYMBOLS: u32 = 1 << 31;

struct Kernel {
    /// The root Func and its innermost block loop, if producers may be computed there.
    host: Option<(FuncId, String)>,
    blocks: f64,
    threads: i64,
    shared_bytes: u64,
    operations: f64,
}

/// A stretch of straight-line code, within which values are shared.
struct Group {
    kernel: usize,
    /// How often it runs, counting the threads that a small kernel leaves idle.
    runs: f64,
    /// The loop just around it, where a register tile can be computed.
    anchor: Option<Level>,
}

/// By group.
type Demands = BTreeMap<usize, Demand>;

struct Placer<'a> {
    schedule: &'a mut Schedule,
    regions: &'a Regions,
    limits: &'a Limits,
    ambition: Ambition,
    profiles: Vec<Profile>,
    demands: Vec<Demands>,
    kernels: Vec<Kernel>,
    groups: Vec<Group>,
}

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
    fn stored(&self, func: FuncId) -> Region {
        self.regions.get(func).expect("only needed Funcs are placed").stored.clone()
    }

    /// Whether each point can be computed alone.
    fn is_pointwise(&self, func: FuncId) -> bool {
        (0..self.schedule.func(func).vars.len()).all(|dimension| self.schedule.is_always_free(func, dimension))
    }

    fn saturating(&self) -> f64 {
        self.limits.saturating_threads.into()
    }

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
        let (point_work, loads) = (inline_work / evaluations.max(1.0), evaluations * LOAD);
        let kernels = demands.keys().map(|&group| self.groups[group].kernel).collect::<FxHashSet<_>>().len() as f64;
        // Its own kernel would have an overhang too.
        let spread = 1.1 * profile.volume.max(self.saturating());
        let sources: f64 = profile.callees.iter().map(|callee| self.profiles[callee.index()].footprint).sum();

        let root = self.storing_cost(func) + (kernels - 1.0) * profile.bytes * BYTE + spread * point_work + loads;
        let inline = inline_work + (kernels - 1.0) * sources * BYTE + self.knock_on(func, evaluations / spread);
        let inline = if fits && is_shallow { inline } else { f64::INFINITY };
        let shared = self.shared_tile(func, &demands).map(|shared| {
            let kernel = &self.kernels[shared.kernel];
            let points = kernel.blocks * point_count(&shared.block) as f64;
            let overhead = kernel.blocks * kernel.threads as f64 * BARRIER + loads;
            (points * (point_work + SHARED_POINT) + overhead + self.knock_on(func, points / spread), shared)
        });
        match shared {
            Some((cost, shared)) if cost < inline.min(root) => self.in_workgroup(func, shared),
            _ if inline <= root => self.in_threads(func, demands, false),
            _ => self.at_root(func, upstream),
        }
    }

    fn storing_cost(&self, func: FuncId) -> f64 {
        DISPATCH * self.saturating() + 2.0 * self.profiles[func.index()].bytes * BYTE
    }

    /// What evaluating `func` `redundancy` times over adds upstream, until storing a producer is cheaper.
    fn knock_on(&self, func: FuncId, redundancy: f64) -> f64 {
        self.knock_on_within(func, (redundancy - 1.0).max(0.0), 6, &mut FxHashSet::default())
    }

    fn knock_on_within(&self, func: FuncId, extra: f64, levels: u32, seen: &mut FxHashSet<FuncId>) -> f64 {
        let own = &self.profiles[func.index()];
        let mut total = 0.0;
        for &callee in &own.callees {
            let (profile, is_open) = (&self.profiles[callee.index()], self.schedule.of(callee).compute.is_none());
            if levels > 0 && is_open && !profile.is_foldable && self.is_pointwise(callee) && seen.insert(callee) {
                let again = extra
                    * profile.volume.min(own.volume * own.stages.iter().map(|work| work.loads).sum::<f64>())
                    * profile.point_cost;
                total += (again + self.knock_on_within(callee, extra, levels - 1, seen)).min(self.storing_cost(callee));
            }
        }
        total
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
                    false => (demand.points.len() * reader.steps.len()) as f64 * work.loads / 2.0,
                };
                total +=
                    self.groups[group].runs * steps / reader.steps.len().max(1) as f64 * (operations + loads * LOAD);
                *added.entry(self.groups[group].kernel).or_default() += operations + loads;
            }
        }
        let most = if self.ambition == Ambition::Fused { MOST_KERNEL_OPERATIONS } else { MOST_KERNEL_OPERATIONS / 8.0 };
        (total, fits && added.into_iter().all(|(kernel, added)| self.kernels[kernel].operations + added <= most))
    }

    fn loads(&self, needs: &[(FuncId, Demand)]) -> f64 {
        let is_loaded = |(callee, need): &&(FuncId, Demand)| {
            !self.profiles[callee.index()].is_foldable || need.motion() != Motion::Constant
        };
        needs.iter().filter(is_loaded).map(|(_, need)| need.points.len() as f64).sum()
    }

    /// Notes that `group` evaluates a stage for `demand`.
    fn evaluate(&mut self, func: FuncId, stage: usize, stepping: Stepping, group: usize, demand: &Demand) {
        let reader = reader(self.schedule, func, stage, &self.profiles[func.index()], stepping);
        self.kernels[self.groups[group].kernel].operations +=
            (demand.points.len() * reader.steps.len()) as f64 * reader.work.operations;
        // Past this size no producer is inlined by choice, so a sample of the points serves as well.
        let sample;
        let demand = if demand.points.len() > 4 * MOST_LIVE_POINTS {
            sample =
                Demand { points: demand.points.iter().take(4 * MOST_LIVE_POINTS).cloned().collect(), ..demand.clone() };
            &sample
        } else {
            demand
        };
        for (callee, need) in reader.follow(demand) {
            self.demands[callee.index()].entry(group).or_default().absorb(need);
        }
    }

    fn add_group(&mut self, group: Group) -> usize {
        self.groups.push(group);
        self.groups.len() - 1
    }

    /// A Func that the written schedule keeps inside its readers.
    fn pass_through(&mut self, func: FuncId, demands: &Demands) {
        for (&group, demand) in demands {
            self.groups[group].anchor = None;
            self.kernels[self.groups[group].kernel].host = None;
            (0..self.schedule.func(func).stages.len())
                .for_each(|stage| self.evaluate(func, stage, Stepping::Rolled(1), group, demand));
        }
    }

    /// Inlines a pure Func. One with updates gets a register tile if it has one compact reader, and otherwise runs
    /// for each call.
    fn in_threads(&mut self, func: FuncId, demands: Demands, is_constant: bool) {
        let mut level = Level::Inline;
        if let Some((&group, demand)) =
            demands.first_key_value().filter(|_| demands.len() == 1 && self.schedule.func(func).has_updates())
            && demand.motion() != Motion::Erratic
            && point_count(&demand.hull()) == demand.points.len() as u64
            && self.ambition == Ambition::Fused
        {
            level = self.groups[group].anchor.clone().unwrap_or(level);
        }
        let is_tiled = level != Level::Inline;
        self.schedule.set_level(func, level);
        let points = demands.values().map(|demand| demand.points.len()).max().unwrap_or(1);
        for stage in 0..self.schedule.func(func).stages.len() {
            let stepping = stepping(self.schedule, func, stage, &self.profiles[func.index()], points);
            let inner_loop = map_registers(&mut self.schedule.of_mut(func).nests[stage], stepping);
            for (&outer, demand) in demands.iter().filter(|_| !is_constant) {
                let Stepping::Rolled(together) = stepping else {
                    self.evaluate(func, stage, stepping, outer, demand);
                    continue;
                };
                let rounds = (self.schedule.steps(&self.schedule.func(func).stages[stage].loops) / together) as f64;
                let anchor = inner_loop.clone().filter(|_| is_tiled).map(|name| Level::At(func, name));
                let group = self.add_group(Group {
                    kernel: self.groups[outer].kernel,
                    runs: self.groups[outer].runs * rounds,
                    anchor,
                });
                self.evaluate(func, stage, stepping, group, &Demand { block: Region::new(), ..demand.clone() });
            }
        }
    }

    /// How a workgroup would share out its tile of `func`, if one kernel reads a compact one that fits.
    fn shared_tile(&self, func: FuncId, demands: &Demands) -> Option<Shared> {
        let (definition, index) = (self.schedule.func(func), self.groups[*demands.keys().next()?].kernel);
        let kernel = &self.kernels[index];
        let is_compact = |(&group, demand): (&usize, &Demand)| {
            self.groups[group].kernel == index && demand.motion() == Motion::Regular && !demand.block.is_empty()
        };
        if self.ambition != Ambition::Fused
            || kernel.host.is_none()
            || definition.has_updates()
            || !demands.iter().all(is_compact)
        {
            return None;
        }
        let mut all = Demand::default();
        demands.values().for_each(|demand| all.absorb(Demand { block: demand.block.clone(), ..Demand::default() }));
        let extents: Vec<i64> = all.block.iter().map(|range| range.extent()).collect();
        let bytes = point_count(&all.block) / extents[0] as u64
            * (extents[0] as u64).next_multiple_of(4)
            * 4
            * definition.types.len() as u64;
        if kernel.shared_bytes.saturating_add(bytes) > self.limits.workgroup_bytes.into() {
            return None;
        }
        // The tile grows down, then across the other dimensions, until the workgroup has a thread for each.
        let mut tile = vec![1; extents.len()];
        tile[0] = 4;
        let threads =
            |tile: &[i64]| extents.iter().zip(tile).map(|(extent, size)| (extent - 1) / size + 1).product::<i64>();
        while threads(&tile) > kernel.threads * 9 / 8 {
            let dimension = (1..extents.len()).rev().find(|&d| extents[d] <= 4 && tile[d] < extents[d]).or((extents
                .len()
                > 1
                && tile[1] < extents[1])
                .then_some(1));
            tile[dimension.unwrap_or(0)] += if dimension.is_some() { 1 } else { 4 };
            if tile.iter().product::<i64>() > MOST_POINTS {
                return None;
            }
        }
        let operations = tile.iter().product::<i64>() as f64 * self.profiles[func.index()].point_cost;
        let fits = kernel.operations + operations <= MOST_KERNEL_OPERATIONS
            && threads(&tile) <= self.limits.workgroup_threads.into();
        fits.then(|| Shared { kernel: index, threads: threads(&tile), block: all.block, tile, bytes })
    }

    fn in_workgroup(&mut self, func: FuncId, shared: Shared) {
        let kernel = &mut self.kernels[shared.kernel];
        let (host, name) = kernel.host.clone().expect("a shared tile has a host");
        kernel.shared_bytes += shared.bytes;
        let runs = kernel.blocks * shared.threads as f64;
        flatten_threads(&mut self.schedule.of_mut(host).nests[0]);
        self.schedule.set_level(func, Level::At(host, name));
        let nest = &mut self.schedule.of_mut(func).nests[0];
        map_shared(nest, &shared.tile);
        let anchor = innermost(nest, LoopKind::GpuThreads).map(|name| Level::At(func, name));
        let group = self.add_group(Group { kernel: shared.kernel, runs, anchor });
        let own = shared
            .block
            .iter()
            .zip(&shared.tile)
            .map(|(range, &size)| (Interval::from_extent(range.lo, size), Motion::Regular));
        let demand = Demand { points: grid(THREAD_SYMBOLS, own).into_iter().collect(), block: shared.block, depth: 0 };
        self.evaluate(func, 0, Stepping::Unrolled, group, &demand);
    }

    fn at_root(&mut self, func: FuncId, upstream: &[FuncId]) {
        let region = self.stored(func);
        let is_untouched = |nest: &crate::schedule::nest::Nest| nest.written_at.is_none() && nest.gpu_loop().is_none();
        let written = self.schedule.of(func);
        let (stages, is_open) = (written.nests.len(), written.bounds.iter().all(Option::is_none));
        if stages > 1 && is_open && self.is_pointwise(func) && written.nests.iter().all(is_untouched) {
            // Updating in registers and storing once beats a pass through memory for each stage.
            let copy = self.schedule.stand_in(func);
            self.schedule.of_mut(func).compute = None;
            self.profiles.push(cost::profile(self.schedule, copy, self.profiles[func.index()].volume, &self.profiles));
            self.demands.push(Demands::new());
            self.tiled_root(copy, &region, upstream);
            let demands = std::mem::take(&mut self.demands[func.index()]);
            return self.in_threads(func, demands, false);
        }
        if is_open && is_untouched(&written.nests[0]) {
            let first = self.regions.get(func).expect("only needed Funcs are placed").stages[0].clone();
            self.tiled_root(func, &first, &upstream[1..]);
        } else {
            self.as_written(func, 0);
        }
        self.schedule.set_level(func, Level::Root);
        (1..stages).for_each(|stage| self.as_written(func, stage));
    }

    fn tiled_root(&mut self, func: FuncId, region: &[Interval], upstream: &[FuncId]) {
        self.schedule.set_level(func, Level::Root);
        let extents: Vec<i64> = region.iter().map(|range| range.extent()).collect();
        let tile = match self.ambition {
            Ambition::Fused => thread_tile(self.schedule, &self.profiles, func, region, upstream, self.saturating()),
            Ambition::Plain => row_tile(self.schedule, func, &extents, 4),
        };
        let threads = map_root(self.schedule, func, &extents, &tile, self.limits);
        let (mut own, mut block, mut blocks) = (Vec::new(), Region::new(), 1.0);
        for (dimension, range) in region.iter().enumerate() {
            let span = tile[dimension] * threads[dimension];
            let count = (range.extent() - 1) / span + 1;
            let start = range.lo + (count - 1) / 2 * span;
            let motion = if tile[dimension] >= range.extent() { Motion::Constant } else { Motion::Regular };
            own.push((
                Interval::from_extent(start + threads[dimension] / 2 * tile[dimension], tile[dimension]),
                motion,
            ));
            block.push(Interval::from_extent(start, span));
            blocks *= count as f64;
        }
        let (nest, threads) = (&self.schedule.of(func).nests[0], threads.iter().product::<i64>());
        // A later stage would need the same producers, and has no such loops.
        let is_alone = !self.schedule.func(func).has_updates();
        let host = innermost(nest, LoopKind::GpuBlocks).filter(|_| is_alone && threads > 1).map(|name| (func, name));
        let anchor = innermost(nest, LoopKind::GpuThreads).filter(|_| is_alone).map(|name| Level::At(func, name));
        let blocks = blocks.max(self.saturating() / threads as f64);
        self.kernels.push(Kernel { host, blocks, threads, shared_bytes: 0, operations: 0.0 });
        let group = self.add_group(Group { kernel: self.kernels.len() - 1, runs: blocks * threads as f64, anchor });
        self.evaluate(
            func,
            0,
            Stepping::Unrolled,
            group,
            &Demand { points: grid(THREAD_SYMBOLS, own).into_iter().collect(), block, depth: 0 },
        );
    }

    /// A stage whose loops aren't the scheduler's, taken as one point at a time.
    fn as_written(&mut self, func: FuncId, stage: usize) {
        let region = self.stored(func);
        let free =
            region.iter().enumerate().filter(|&(dimension, _)| self.schedule.pipeline.is_free(func, stage, dimension));
        let points: f64 = free.map(|(_, range)| range.extent() as f64).product();
        let steps = self.schedule.steps(&self.schedule.func(func).stages[stage].loops) as f64;
        self.kernels.push(Kernel { host: None, blocks: 1.0, threads: 1, shared_bytes: 0, operations: 0.0 });
        let group = self.add_group(Group {
            kernel: self.kernels.len() - 1,
            runs: (points * steps).max(self.saturating()),
            anchor: None,
        });
        let centre = region.iter().map(|range| (Interval::point(range.lo + range.extent() / 2), Motion::Regular));
        self.evaluate(
            func,
            stage,
            Stepping::Rolled(1),
            group,
            &Demand { points: grid(THREAD_SYMBOLS, centre).into_iter().collect(), ..Demand::default() },
        );
    }
}

/// A Func's tile in workgroup memory.
struct Shared {
    kernel: usize,
    block: Region,
    /// What one thread computes of it.
    tile: Vec<i64>,
    threads: i64,
    bytes: u64,
}
