//! Counts what a thread does in one round of a kernel with scans: its steps, and the exchanges that join them.

use super::price::Pricing;
use super::tilings::Space;
use crate::schedule::gpu_scan::{Carries, ScannedFunc, Tiling, tree_levels};
use crate::schedule::recurrence::{Algebra, ScanStage};

/// One thread's share of a round.
#[derive(Clone, Copy, Default)]
pub struct ThreadRound {
    pub operations: f32,
    pub exchanges: f32,
    /// How many of those must wait for the one before, and how many of them at a barrier.
    pub levels: f32,
    pub barriers: f32,
    pub registers: f32,
    /// For the whole workgroup.
    pub shared_bytes: f32,
}

impl Pricing<'_> {
    pub fn thread_round(&self, space: &Space, tilings: &[Tiling], carries: &[Carries], pass: usize) -> ThreadRound {
        let mut round = ThreadRound::default();
        for scanned in &space.group.funcs {
            let (profile, points) = (self.profile(scanned.func), scanned.points(tilings) as f32);
            let inputs: usize = scanned.stages[1..].iter().map(|stage| stage.inputs.len()).sum();
            round.registers += points * (profile.words + 0.7 * inputs as f32);
            for (position, stage) in scanned.stages.iter().enumerate() {
                let own = || carries.iter().filter(|it| (it.func, it.stage) == (scanned.func, position));
                let first_pass = own().map(|it| it.pass).min().unwrap_or(0);
                if first_pass > pass {
                    break;
                }
                round.operations += points * (profile.stages[stage.stage].size() + 1.0);
                for algebra in stage.recurrences.iter().filter_map(|recurrence| recurrence.algebra.as_ref()) {
                    let meets_once = algebra.commutes() && own().any(|it| it.pass == pass);
                    self.add_composition(&mut round, space, tilings, (scanned, stage, algebra), meets_once);
                }
            }
        }
        round
    }

    /// Adds the work of composing a recurrence's steps, in each thread and then among them.
    fn add_composition(
        &self,
        round: &mut ThreadRound,
        space: &Space,
        tilings: &[Tiling],
        (scanned, stage, algebra): (&ScannedFunc, &ScanStage, &Algebra),
        meets_once: bool,
    ) {
        let Some(along) = scanned.host_direction(stage).map(|direction| direction.dimension) else { return };
        let (tiling, points) = (tilings[along], scanned.points(tilings) as f32);
        if !tiling.is_parallel() {
            return;
        }
        let (size, width) = (algebra.size as f32, algebra.ty.words().pow(2) as f32);
        let matrix = if algebra.has_constant_matrix { 0.0 } else { algebra.matrix.len() as f32 };
        let scaling = f32::from(algebra.has_exponent());
        let apply = width * (algebra.matrix.len() + algebra.size * algebra.links.len()) as f32
            + scaling * 3.0 * size
            + f32::from(algebra.decays);
        let compose = apply + matrix * (width * size + 4.0 * scaling) + 10.0 * scaling * matrix.min(1.0);
        let words = algebra.transition_words() as f32 - f32::from(algebra.has_constant_matrix) * (1.0 + scaling);
        round.operations += points * (compose + 1.0);

        let (lines, all_threads) =
            (points / tiling.points() as f32, tilings.iter().map(|it| it.threads).product::<i64>());
        let is_first_axis = space.row.last().is_none_or(|&first| first == along || tilings[first].threads == 1);
        let share = if meets_once { 1.0 / tiling.rounds as f32 } else { 1.0 };
        for level in tree_levels(tiling.threads, self.target.capabilities.subgroup_size.filter(|_| is_first_axis)) {
            let (others, exchanges) =
                (level.runs as f32 - 1.0, if level.is_shuffle { 1.0 } else { level.runs as f32 + 1.0 });
            round.operations += share
                * (lines * (others * (compose + apply + size) + 2.0 * words * exchanges) + 12.0 * scaling * others);
            round.exchanges += share * lines * words * exchanges;
            round.levels += share * (1.0 + others / 4.0);
            round.registers += 0.25 * lines * words * others;
            if !level.is_shuffle {
                round.barriers += share * 1.5;
                round.shared_bytes += 4.0 * lines * words * (all_threads / level.span) as f32 + 16.0;
            }
        }
    }
}
