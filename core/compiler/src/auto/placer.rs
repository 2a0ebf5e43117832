//! Puts a Func in a thread or at the root, and passes on what that needs of its producers.

use std::collections::BTreeMap;

use super::Ambition;
use super::coordinate::Motion;
use super::cost::{self, Profile};
use super::demand::{Demand, grid};
use super::kernel::{innermost, map_registers, map_root, unroll_scan};
use super::tile::{Stepping, reader, stepping, thread_tile};
use crate::bounds::{Interval, Region, Regions, point_count};
use crate::ir::{FuncId, LoopKind};
use crate::plan::Limits;
use crate::schedule::mapping::row_tile;
use crate::schedule::nest::Nest;
use crate::schedule::{Level, Schedule};

/// Drivers are slow to compile, and GPUs to fetch, a kernel of more operations.
pub const MOST_KERNEL_OPERATIONS: f64 = 5000.0;
/// More points of one Func than this crowd a thread's registers.
pub const MOST_LIVE_POINTS: usize = 400;
/// Sets a thread's own coordinates apart from those of `for` loops.
pub const THREAD_SYMBOLS: u32 = 1 << 31;

pub struct Kernel {
    /// The root Func and its innermost block loop, if producers may be computed there.
    pub host: Option<(FuncId, String)>,
    pub blocks: f64,
    pub threads: i64,
    pub shared_bytes: u64,
    pub operations: f64,
}

/// A stretch of straight-line code, within which values are shared.
pub struct Group {
    pub kernel: usize,
    /// How often it runs, counting the threads that a small kernel leaves idle.
    pub runs: f64,
    /// The loop just around it, where a register tile can be computed.
    pub anchor: Option<Level>,
}

/// By group.
pub type Demands = BTreeMap<usize, Demand>;

pub struct Placer<'a> {
    pub schedule: &'a mut Schedule,
    pub regions: &'a Regions,
    pub limits: &'a Limits,
    pub ambition: Ambition,
    pub profiles: Vec<Profile>,
    pub demands: Vec<Demands>,
    pub kernels: Vec<Kernel>,
    pub groups: Vec<Group>,
}

impl Placer<'_> {
    pub fn stored(&self, func: FuncId) -> Region {
        self.regions.get(func).expect("only needed Funcs are placed").stored.clone()
    }

    /// Whether each point can be computed alone.
    pub fn is_pointwise(&self, func: FuncId) -> bool {
        (0..self.schedule.func(func).vars.len()).all(|dimension| self.schedule.is_always_free(func, dimension))
    }

    pub fn saturating(&self) -> f64 {
        self.limits.saturating_threads.into()
    }

    /// Notes that `group` evaluates a stage for `demand`.
    pub fn evaluate(&mut self, func: FuncId, stage: usize, stepping: Stepping, group: usize, demand: &Demand) {
        let reader = reader(self.schedule, func, stage, &self.profiles[func.index()], stepping);
        self.kernels[self.groups[group].kernel].operations +=
            (demand.points.len() * reader.steps.len()) as f64 * reader.work.operations;
        // Past this size no producer is inlined by choice, so a sample of the points serves as well.
        let sample;
        let demand = if demand.points.len() > 4 * MOST_LIVE_POINTS {
            // Sorted, so that every platform takes the same ones.
            let mut points: Vec<_> = demand.points.iter().cloned().collect();
            points
                .sort_by_cached_key(|point| point.iter().rev().map(|coordinate| coordinate.value).collect::<Vec<_>>());
            sample = Demand { points: points.into_iter().take(4 * MOST_LIVE_POINTS).collect(), ..demand.clone() };
            &sample
        } else {
            demand
        };
        for (callee, need) in reader.follow(demand) {
            self.demands[callee.index()].entry(group).or_default().absorb(need);
        }
    }

    pub fn add_group(&mut self, group: Group) -> usize {
        self.groups.push(group);
        self.groups.len() - 1
    }

    /// A Func that the written schedule keeps inside its readers.
    pub fn pass_through(&mut self, func: FuncId, demands: &Demands) {
        for (&group, demand) in demands {
            self.groups[group].anchor = None;
            self.kernels[self.groups[group].kernel].host = None;
            (0..self.schedule.func(func).stages.len())
                .for_each(|stage| self.evaluate(func, stage, Stepping::Rolled(1), group, demand));
        }
    }

    /// Inlines a pure Func. One with updates gets a register tile if it has one compact reader, and otherwise runs
    /// for each call.
    pub fn in_threads(&mut self, func: FuncId, demands: Demands, is_constant: bool) {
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

    pub fn at_root(&mut self, func: FuncId, upstream: &[FuncId]) {
        let region = self.stored(func);
        let is_untouched = |nest: &Nest| nest.written_at.is_none() && nest.gpu_loop().is_none();
        let written = self.schedule.of(func);
        let (stages, is_open) = (written.nests.len(), written.bounds.iter().all(Option::is_none));
        if stages > 1
            && is_open
            && self.is_pointwise(func)
            && written.nests.iter().all(is_untouched)
            && let Some(copy) = self.schedule.stand_in(func)
        {
            // Updating in registers and storing once beats a pass through memory for each stage.
            self.schedule.of_mut(func).compute = None;
            self.profiles.push(cost::profile(self.schedule, copy, self.profiles[func.index()].volume, &self.profiles));
            self.demands.push(Demands::new());
            self.tiled_root(copy, &region, upstream);
            let demands = std::mem::take(&mut self.demands[func.index()]);
            return self.in_threads(func, demands, false);
        }
        if is_open && is_untouched(&self.schedule.of(func).nests[0]) {
            let first = self.regions.get(func).expect("only needed Funcs are placed").stages[0].clone();
            self.tiled_root(func, &first, &upstream[1..]);
        } else {
            self.as_written(func, 0);
        }
        self.schedule.set_level(func, Level::Root);
        for stage in 1..stages {
            unroll_scan(self.schedule, func, stage);
            self.as_written(func, stage);
        }
    }

    pub fn tiled_root(&mut self, func: FuncId, region: &[Interval], upstream: &[FuncId]) {
        self.schedule.set_level(func, Level::Root);
        let extents: Vec<i64> = region.iter().map(|range| range.extent()).collect();
        let tile = match self.ambition {
            Ambition::Fused => thread_tile(self.schedule, &self.profiles, func, region, upstream, self.saturating()),
            Ambition::Plain => row_tile(self.schedule, func, &extents, 4),
        };
        let threads = map_root(self.schedule, func, &extents, &tile, self.limits);
        let (mut own, mut block, mut blocks, mut runs) = (Vec::new(), Region::new(), 1.0, 1.0);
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
            runs *= ((range.extent() - 1) / tile[dimension] + 1) as f64;
        }
        let (nest, threads) = (&self.schedule.of(func).nests[0], threads.iter().product::<i64>());
        // A later stage would need the same producers, and has no such loops.
        let is_alone = !self.schedule.func(func).has_updates();
        let host = innermost(nest, LoopKind::GpuBlocks).filter(|_| is_alone && threads > 1).map(|name| (func, name));
        let anchor = innermost(nest, LoopKind::GpuThreads).filter(|_| is_alone).map(|name| Level::At(func, name));
        let blocks = blocks.max(self.saturating() / threads as f64);
        self.kernels.push(Kernel { host, blocks, threads, shared_bytes: 0, operations: 0.0 });
        let group = self.add_group(Group { kernel: self.kernels.len() - 1, runs: runs.max(self.saturating()), anchor });
        self.evaluate(
            func,
            0,
            Stepping::Unrolled,
            group,
            &Demand { points: grid(THREAD_SYMBOLS, own).into_iter().collect(), block, depth: 0 },
        );
    }

    /// A stage whose loops aren't the scheduler's, taken as one point at a time.
    pub fn as_written(&mut self, func: FuncId, stage: usize) {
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
