//! `gpu_scan`: Funcs with scans, computed in the registers of their reader's threads.
//!
//! The reader is the *host*. Each thread keeps the points that it reads, and the host's loops say how a scan is shared
//! out: among a thread's lanes, a workgroup's threads, the rounds of a serial loop, and workgroups. A [`ScanGroup`] is
//! what holds under any loops, and a [`ScanKernel`] is one with its loops.

mod carries;
mod kernel;
mod members;
mod tree;

pub(crate) use carries::Carries;
pub(super) use kernel::scan_kernels;
pub(crate) use kernel::{HostLoops, ScanKernel};
pub(crate) use members::Member;
pub(crate) use tree::{Level, tree_levels};

use tintype_ir::FuncId;
use tintype_ir::interval::Interval;

use super::Schedule;
use super::recurrence::{Direction, ScanStage};

/// The most points of a Func that a thread scans, each of which is straight code.
const MAX_THREAD_POINTS: i64 = 1024;

/// What a point of the host needs along one dimension of a Func.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Index {
    /// Its own coordinate along this dimension, with an offset.
    Follows { dimension: usize, offset: i64 },
    /// The same coordinates as every other point.
    Whole,
}

#[derive(Clone, Debug)]
pub(crate) struct ScannedFunc {
    pub func: FuncId,
    /// By dimension, as are the next two.
    pub indices: Vec<Index>,
    pub region: Vec<Interval>,
    /// The host reads other threads' points, so one workgroup must hold all the dimension at once.
    pub is_read_anywhere: Vec<bool>,
    pub stages: Vec<ScanStage>,
    /// The group's other Funcs that it reads, directly or not.
    pub reads: Vec<FuncId>,
    /// The host reads it, and not just through other scans.
    pub feeds_host: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct ScanGroup {
    /// Producers first.
    pub funcs: Vec<ScannedFunc>,
}

/// The factors into which the host's loops split one of its dimensions, innermost first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Tiling {
    pub lanes: i64,
    pub threads: i64,
    /// The steps of a loop inside the threads, each of which takes a run of lanes from all of them.
    pub stripes: i64,
    pub rounds: i64,
    pub blocks: i64,
}

/// Why a group can't be tiled some way.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Obstacle {
    TooManyPoints(FuncId),
    /// The host reads it anywhere along a dimension that has rounds or blocks.
    Scattered(FuncId),
    /// This stage's steps don't compose, so one thread must take them all.
    Sequential(FuncId, usize),
    /// This stage goes against another scan, which shares its serial loop or has one of its own.
    Crossed(FuncId, usize),
}

impl Tiling {
    pub const POINT: Self = Self { lanes: 1, threads: 1, stripes: 1, rounds: 1, blocks: 1 };

    /// The neighbouring points that a thread scans in each round.
    pub fn points(self) -> i64 {
        self.lanes * self.stripes
    }

    /// Whether a scan along it runs its steps out of order.
    pub fn is_parallel(self) -> bool {
        self.threads > 1 || self.blocks > 1
    }
}

impl ScannedFunc {
    /// Whether the host reads points of it that other threads have scanned.
    pub fn is_shared(&self, tilings: &[Tiling]) -> bool {
        let is_striped = (0..self.indices.len()).any(|dimension| self.tiling(dimension, tilings).stripes > 1);
        self.feeds_host && (is_striped || self.is_read_anywhere.contains(&true))
    }

    /// The dimensions of the host that must each lie in one workgroup, with what they must cover.
    fn whole_dimensions(&self) -> impl Iterator<Item = (usize, Interval)> {
        let all = self.indices.iter().zip(&self.region).zip(&self.is_read_anywhere);
        all.filter_map(|((index, range), is_read_anywhere)| match (*index, is_read_anywhere) {
            (Index::Follows { dimension, offset }, true) => {
                Some((dimension, Interval::new(range.lo - offset, range.hi - offset)))
            }
            _ => None,
        })
    }

    /// How one of its dimensions is shared out, given the host's `tilings`.
    pub fn tiling(&self, dimension: usize, tilings: &[Tiling]) -> Tiling {
        match self.indices[dimension] {
            Index::Follows { dimension, .. } => tilings[dimension],
            Index::Whole => Tiling { lanes: self.region[dimension].extent(), ..Tiling::POINT },
        }
    }

    /// The points that each thread keeps.
    pub fn points(&self, tilings: &[Tiling]) -> i64 {
        (0..self.indices.len())
            .fold(1, |points, dimension| points.saturating_mul(self.tiling(dimension, tilings).points()))
    }

    /// The direction of a stage in terms of the host's dimensions, unless each thread has all its steps.
    pub fn host_direction(&self, stage: &ScanStage) -> Option<Direction> {
        let direction = stage.direction?;
        let Index::Follows { dimension, .. } = self.indices[direction.dimension] else { return None };
        Some(Direction { dimension, ..direction })
    }
}

impl ScanGroup {
    /// The stages that scan along a dimension of the host, with their directions there.
    pub fn scans(&self) -> impl Iterator<Item = (&ScannedFunc, &ScanStage, Direction)> {
        let stages = self.funcs.iter().flat_map(|scanned| scanned.stages.iter().map(move |stage| (scanned, stage)));
        stages.filter_map(|(scanned, stage)| Some((scanned, stage, scanned.host_direction(stage)?)))
    }

    /// `tilings` has one for each dimension of the host.
    pub fn check(&self, tilings: &[Tiling]) -> Result<(), Obstacle> {
        if let Some(scanned) = self.funcs.iter().find(|scanned| scanned.points(tilings) > MAX_THREAD_POINTS) {
            return Err(Obstacle::TooManyPoints(scanned.func));
        }
        let is_cut = |(dimension, _): (usize, _)| tilings[dimension].rounds > 1 || tilings[dimension].blocks > 1;
        if let Some(scanned) = self.funcs.iter().find(|scanned| scanned.whole_dimensions().any(is_cut)) {
            return Err(Obstacle::Scattered(scanned.func));
        }
        let mut serial = None;
        for (scanned, stage, direction) in self.scans() {
            let tiling = tilings[direction.dimension];
            if tiling.is_parallel() && stage.recurrences.iter().any(|recurrence| recurrence.algebra.is_none()) {
                return Err(Obstacle::Sequential(scanned.func, stage.stage));
            }
            if tiling.rounds > 1 && *serial.get_or_insert(direction) != direction {
                return Err(Obstacle::Crossed(scanned.func, stage.stage));
            }
        }
        Ok(())
    }

    /// `range` along a dimension of the host, widened to where the scans along it start, and to all that is read.
    pub fn cover(&self, schedule: &Schedule, dimension: usize, mut range: Interval) -> Interval {
        for (scanned, stage, direction) in self.scans().filter(|scan| scan.2.dimension == dimension) {
            let own = stage.direction.expect("it scans").dimension;
            let (Index::Follows { offset, .. }, Some(steps)) =
                (scanned.indices[own], schedule.coordinates(stage.places[own]))
            else {
                continue;
            };
            let order = stage.reads.iter().map(|(_, lag)| lag.steps as i64).max().unwrap_or(0);
            match direction.is_backward {
                false => range.lo = range.lo.min(steps.lo - order - offset),
                true => range.hi = range.hi.max(steps.hi + order - offset),
            }
        }
        let whole = self.funcs.iter().flat_map(ScannedFunc::whole_dimensions).filter(|whole| whole.0 == dimension);
        whole.fold(range, |range, whole| range.union(whole.1))
    }
}
