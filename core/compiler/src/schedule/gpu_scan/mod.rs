//! `gpu_scan`: Funcs with scans, computed in the registers of their reader's threads.
//!
//! The reader is the *host*. Each thread keeps the points that it reads, and the host's loops say how a scan is shared
//! out: among a thread's lanes, a workgroup's threads, the rounds of a serial loop, and workgroups. A [`ScanGroup`] is
//! what holds under any loops, and a [`ScanKernel`] is one with its loops.

mod kernel;
mod tree;

pub(super) use kernel::scan_kernels;
pub(crate) use kernel::{HostLoops, ScanKernel};
pub(crate) use tree::{Level, tree_levels};

use rustc_hash::FxHashMap;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::interval::Interval;
use tintype_ir::{ExprId, ExprKind, FuncId, VarId};

use super::Schedule;
use super::recurrence::{Algebra, Direction, ScanStage};
use super::sweep::{Place, Shift};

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
    /// Both by dimension.
    pub indices: Vec<Index>,
    pub region: Vec<Interval>,
    pub stages: Vec<ScanStage>,
    /// The group's other Funcs that it reads, directly or not.
    pub reads: Vec<FuncId>,
}

#[derive(Clone, Debug)]
pub(crate) struct ScanGroup {
    /// Producers first.
    pub funcs: Vec<ScannedFunc>,
}

/// The factors into which the host's loops split one of its dimensions, innermost first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tiling {
    pub lanes: i64,
    pub threads: i64,
    pub rounds: i64,
    pub blocks: i64,
}

/// Why a group can't be tiled some way.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Obstacle {
    TooManyPoints(FuncId),
    /// This stage's steps don't compose, so one thread must take them all.
    Sequential(FuncId, usize),
    /// This stage goes against another scan, which shares its serial loop or has one of its own.
    Crossed(FuncId, usize),
}

/// What the workgroups along one recurrence pass on, through a buffer.
///
/// A kernel before the host's own finds the transition of each workgroup's steps. A small one then scans those, which
/// gives the state that each workgroup starts from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Carries {
    pub func: FuncId,
    /// Positions in [`ScannedFunc::stages`] and in [`ScanStage::recurrences`].
    pub stage: usize,
    pub recurrence: usize,
    /// Its transitions are found in this pass over the host's points, since they need the states of earlier passes.
    pub pass: usize,
    /// The scans that run side by side, and the workgroups along each.
    pub lines: i64,
    pub blocks: i64,
    /// The first words of the transitions and of the states, and the end of both. Each is laid out by word, then by
    /// workgroup, then by line.
    pub transitions: i64,
    pub states: i64,
    pub end: i64,
}

impl Tiling {
    pub const POINT: Self = Self { lanes: 1, threads: 1, rounds: 1, blocks: 1 };

    /// Whether a scan along it runs its steps out of order.
    pub fn is_parallel(self) -> bool {
        self.threads > 1 || self.blocks > 1
    }
}

impl ScannedFunc {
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
            .fold(1, |points, dimension| points.saturating_mul(self.tiling(dimension, tilings).lanes))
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

    /// `range` along a dimension of the host, widened to where the scans along it start.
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
        range
    }

    /// In the order of the Funcs and their stages. `tilings` must have passed [`check`](Self::check).
    pub fn carries(&self, tilings: &[Tiling]) -> Vec<Carries> {
        let mut all: Vec<Carries> = Vec::new();
        for scanned in &self.funcs {
            for (position, stage) in scanned.stages.iter().enumerate() {
                let Some(along) = scanned.host_direction(stage).map(|direction| direction.dimension) else { continue };
                let (Tiling { lanes, blocks, .. }, first) = (tilings[along], all.len());
                let across = tilings.iter().enumerate().filter(|&(dimension, _)| dimension != along);
                let tiles =
                    across.fold(1i64, |tiles, (_, it)| tiles.saturating_mul(it.threads * it.rounds * it.blocks));
                let lines = tiles.saturating_mul(scanned.points(tilings) / lanes);
                for (recurrence, own) in stage.recurrences.iter().enumerate().filter(|_| blocks > 1) {
                    let is_read = |other: &&Carries| other.func == scanned.func || scanned.reads.contains(&other.func);
                    let needed = all[..first].iter().filter(is_read).chain(own.needs.iter().map(|it| &all[first + it]));
                    let pass = needed.map(|other| other.pass + 1).max().unwrap_or(0);
                    let algebra = own.algebra.as_ref().expect("workgroups share only steps that compose");
                    let after = |start: i64, words: i64| start.saturating_add(lines.saturating_mul(blocks * words));
                    let transitions = all.last().map_or(0, |last| last.end);
                    let states = after(transitions, algebra.transition_words());
                    let (func, end) = (scanned.func, after(states, algebra.state_words()));
                    all.push(Carries {
                        func,
                        stage: position,
                        recurrence,
                        pass,
                        lines,
                        blocks,
                        transitions,
                        states,
                        end,
                    });
                }
            }
        }
        all
    }

    /// The algebra and the direction of the recurrence that `carries` are for.
    pub fn recurrence_of(&self, carries: &Carries) -> (&Algebra, Direction) {
        let scanned = self.funcs.iter().find(|scanned| scanned.func == carries.func).expect("it is of this group");
        let stage = &scanned.stages[carries.stage];
        stage.recurrences[carries.recurrence].algebra.as_ref().zip(stage.direction).expect("it runs in parallel")
    }
}

/// A Func that lies between a host and its scans, or is one of those.
#[derive(Clone, Debug)]
pub(crate) enum Member {
    Inlined(FuncId),
    Scanned { func: FuncId, region: Vec<Interval>, stages: Vec<ScanStage> },
}

impl Member {
    pub fn func(&self) -> FuncId {
        let (Member::Inlined(func) | Member::Scanned { func, .. }) = *self;
        func
    }
}

impl Schedule {
    /// `members` has producers first. Each must be read by the host's definition or by a later member.
    ///
    /// The host may be the last member, which then stands for its own `in()`.
    pub(crate) fn scan_group(&self, host: FuncId, members: &[Member]) -> Result<ScanGroup, Diagnostic> {
        let mut indices: FxHashMap<FuncId, Option<Vec<Index>>> = members.iter().map(|it| (it.func(), None)).collect();
        let own: Vec<Index> =
            (0..self.func(host).vars.len()).map(|dimension| Index::Follows { dimension, offset: 0 }).collect();
        match indices.get_mut(&host) {
            Some(wrapped) => *wrapped = Some(own),
            None => self.follow_calls((host, 0), &vec![Place::Free; own.len()], &own, &mut indices)?,
        }
        for member in members.iter().rev() {
            let own = indices[&member.func()].clone().expect("its readers come after it");
            match member {
                Member::Inlined(func) => {
                    self.follow_calls((*func, 0), &vec![Place::Free; own.len()], &own, &mut indices)?;
                }
                Member::Scanned { func, stages, .. } => {
                    stages
                        .iter()
                        .try_for_each(|it| self.follow_calls((*func, it.stage), &it.places, &own, &mut indices))?;
                }
            }
        }

        let (mut funcs, mut reads) = (Vec::new(), FxHashMap::<FuncId, Vec<FuncId>>::default());
        for member in members {
            let func = member.func();
            let callees = (0..self.func(func).stages.len()).flat_map(|stage| self.pipeline.stage_callees(func, stage));
            let mut own: Vec<FuncId> =
                callees.filter_map(|(callee, _)| reads.get(&callee)).flatten().copied().collect();
            own.sort_unstable();
            own.dedup();
            if let Member::Scanned { region, stages, .. } = member.clone() {
                let indices = indices[&func].clone().expect("it is read");
                funcs.push(ScannedFunc { func, indices, region, stages, reads: own.clone() });
                own.push(func);
            }
            reads.insert(func, own);
        }
        Ok(ScanGroup { funcs })
    }

    /// Records the indices at which a stage reads members, given its `own`. They must agree with those found so far.
    fn follow_calls(
        &self,
        (func, stage): (FuncId, usize),
        places: &[Place],
        own: &[Index],
        found: &mut FxHashMap<FuncId, Option<Vec<Index>>>,
    ) -> Result<(), Diagnostic> {
        // Each variable that follows the host: the coordinate is that variable's shift.
        let variable = |((place, &index), &var): ((&Place, &Index), &VarId)| match (*place, index) {
            (Place::Fixed(_), _) | (_, Index::Whole) => None,
            (Place::Free, _) => Some((Shift { var: Some(var), is_negated: false, offset: 0 }, index)),
            (Place::Loop { each, is_negated, offset }, _) => {
                Some((Shift { var: Some(each.var), is_negated, offset }, index))
            }
        };
        let variables: Vec<(Shift, Index)> =
            places.iter().zip(own).zip(&self.func(func).vars).filter_map(variable).collect();
        let exprs = &self.pipeline.exprs;
        let follow = |&arg: &ExprId| {
            let is_used = |(own, _): &&(Shift, Index)| own.var.is_some_and(|var| exprs[arg].free_vars.contains(&var));
            let Some(&(own, Index::Follows { dimension, offset })) = variables.iter().find(is_used) else {
                return Some(Index::Whole);
            };
            let read = self.shift(arg).filter(|read| read.is_negated == own.is_negated)?;
            Some(Index::Follows { dimension, offset: offset + read.offset - own.offset })
        };
        let is_one_to_one = |indices: &Vec<Index>| {
            let followed = indices.iter().filter_map(|index| match index {
                Index::Follows { dimension, .. } => Some(dimension),
                Index::Whole => None,
            });
            followed.clone().enumerate().all(|(position, own)| followed.clone().take(position).all(|it| it != own))
        };
        for expr in exprs.reachable(self.func(func).stages[stage].roots()) {
            let ExprKind::Call { func: callee, ref args, .. } = exprs[expr].kind else { continue };
            let Some(known) = found.get_mut(&callee).filter(|_| callee != func) else { continue };
            let indices = args.iter().map(follow).collect::<Option<Vec<Index>>>().filter(is_one_to_one);
            if indices.is_none() || known.as_ref().is_some_and(|known| Some(known) != indices.as_ref()) {
                let message = format!("threads can't scan together what is read as `{}` is here", self.name(callee));
                return Err(Diagnostic::schedule(exprs[expr].span, message).hint(
                    "each point must read a scan at its own coordinates, or at one fixed offset from them; \
                     otherwise scan it inside its `in()`",
                ));
            }
            *known = indices;
        }
        Ok(())
    }
}
