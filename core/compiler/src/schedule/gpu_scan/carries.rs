//! What the workgroups of a kernel with scans pass on to each other, and in how many passes.

use tintype_ir::FuncId;
use tintype_plan::Limits;

use super::{ScanGroup, Tiling};
use crate::schedule::recurrence::{Algebra, Direction};

const THREADS: i64 = 256;
/// The neighbouring lines that a workgroup takes at least, which fill a sector of memory.
const MIN_WIDTH: i64 = 8;
const MAX_LANES: i64 = 8;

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

impl Carries {
    /// How the kernel that scans the transitions shares them out: across the lines, and along each.
    pub fn tilings(&self, algebra: &Algebra, limits: &Limits) -> [Tiling; 2] {
        let Self { lines, blocks, .. } = *self;
        let power_of_two = |count: i64| (count as u64).next_power_of_two() as i64;
        // The tree's first level holds a transition for each thread, and the others less.
        let affordable = i64::from(limits.workgroup_bytes) / 4 / (2 * algebra.transition_words());
        let threads = 1 << THREADS.min(limits.workgroup_threads.into()).min(affordable).max(1).ilog2();
        let depth =
            power_of_two((blocks - 1) / MAX_LANES + 1).min(threads / power_of_two(lines).min(MIN_WIDTH).min(threads));
        let (width, lanes) = (power_of_two(lines).min(threads / depth), ((blocks - 1) / depth + 1).min(MAX_LANES));
        [
            Tiling { threads: width, blocks: (lines - 1) / width + 1, ..Tiling::POINT },
            Tiling { lanes, threads: depth, rounds: (blocks - 1) / (depth * lanes) + 1, ..Tiling::POINT },
        ]
    }
}

impl ScanGroup {
    /// In the order of the Funcs and their stages. `tilings` must have passed [`check`](Self::check).
    pub fn carries(&self, tilings: &[Tiling]) -> Vec<Carries> {
        let mut all: Vec<Carries> = Vec::new();
        for scanned in &self.funcs {
            for (position, stage) in scanned.stages.iter().enumerate() {
                let Some(along) = scanned.host_direction(stage).map(|direction| direction.dimension) else { continue };
                let (own_points, blocks, first) = (tilings[along].points(), tilings[along].blocks, all.len());
                let across = tilings.iter().enumerate().filter(|&(dimension, _)| dimension != along);
                let tiles =
                    across.fold(1i64, |tiles, (_, it)| tiles.saturating_mul(it.threads * it.rounds * it.blocks));
                let lines = tiles.saturating_mul(scanned.points(tilings) / own_points);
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
