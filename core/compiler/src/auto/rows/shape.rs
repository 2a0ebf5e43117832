//! The shapes of a row kernel: starting points, and the neighbours of each for hill climbing.

use tintype_plan::Target;

use super::group::{Group, Pass};
use crate::auto::choices::Sizes;
use crate::auto::shapes::MAX_CHANNELS;

/// The most steps of one pass that are unrolled, which is also the most of a row that a thread keeps in registers.
const MAX_UNROLLED_STEPS: i64 = 128;
const MAX_TILE: i64 = 64;
const MAX_RUN: i64 = 16;
/// A workgroup's threads, to start from.
const THREADS: i64 = 256;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RowShape {
    /// By axis of the rows: how many of them a thread has a part in, and how many threads lie side by side.
    pub tile: Sizes,
    pub threads: Sizes,
    /// The threads that share a row. They take turns at runs of about `run` neighbouring points.
    pub lanes: i64,
    pub run: i64,
    /// They are neighbours in the workgroup. If not, threads on neighbouring rows are.
    pub lanes_first: bool,
    /// How many turns are unrolled.
    pub unroll: i64,
    /// The workgroups that share a row. If there are several, another kernel merges their results.
    pub chunks: i64,
}

fn div_ceil(count: i64, size: i64) -> i64 {
    (count - 1) / size + 1
}

impl RowShape {
    /// A run's extent along each variable of a pass. Channels are taken whole.
    pub fn runs(&self, pass: &Pass) -> Sizes {
        let mut left = self.run;
        let share = |extent: i64| {
            let is_whole = extent <= left || (extent <= MAX_CHANNELS && self.run > 1 && left == self.run);
            let size = if is_whole { extent } else { 1 << left.ilog2() };
            // A run must be a multiple of its length in powers of two, for the next to be aligned.
            left = if is_whole { (left >> extent.trailing_zeros().min(62)).max(1) } else { 1 };
            size
        };
        pass.along.iter().map(|along| along.extent).map(share).collect()
    }

    /// The runs in a row, or in a chunk of one.
    pub fn run_count(&self, pass: &Pass) -> i64 {
        let counts = pass.along.iter().zip(self.runs(pass)).map(|(along, run)| div_ceil(along.extent, run));
        pass.chunk_runs.unwrap_or_else(|| counts.fold(1, i64::saturating_mul))
    }

    /// A thread's turns along a row, and how many of them are unrolled.
    pub fn turns(&self, pass: &Pass) -> (i64, i64) {
        let turns = div_ceil(self.run_count(pass), self.lanes * self.chunks);
        match turns <= self.unroll + self.unroll / 4 {
            true => (turns, turns),
            false if self.chunks > 1 => (div_ceil(turns, self.unroll) * self.unroll, self.unroll),
            false => (turns, self.unroll),
        }
    }

    /// The threads on different rows.
    pub fn row_threads(&self) -> i64 {
        self.threads.iter().product()
    }

    pub fn workgroups(&self, group: &Group) -> f32 {
        let along = |axis: usize| div_ceil(group.rows[axis], self.tile[axis] * self.threads[axis]) as f32;
        (0..group.rows.len()).map(along).product::<f32>() * self.chunks as f32
    }

    pub fn starts(group: &Group, target: &Target, may_split: bool) -> Vec<Self> {
        let (mut found, total) = (Vec::new(), THREADS.min(target.limits.workgroup_threads.into()));
        let most = i64::from(target.limits.workgroup_threads);
        let layouts = [(1, false), (8, false), (4, true), (32, true), (total, true), (most, true)];
        for ((lanes, lanes_first), run) in layouts.into_iter().flat_map(|it| [1, 4, MAX_RUN].map(|run| (it, run))) {
            // Across rows that are neighbours in memory, a thread's vector is its tile and not its run.
            let (mut tile, run) = (group.min_tile.clone(), if lanes_first { run } else { run.min(4) });
            if let Some(first) =
                tile.first_mut().filter(|_| group.rows[0] <= MAX_CHANNELS || (!lanes_first && run == 1))
            {
                *first = group.rows[0].min(4).max(*first);
            }
            let mut left = (total / lanes).max(1);
            let share = |(&rows, &tile): (&i64, &i64)| {
                let threads = left.min(div_ceil(rows, tile));
                left /= threads;
                threads
            };
            let threads = group.rows.iter().zip(&tile).map(share).collect();
            let whole = Self { tile, threads, lanes, run: run.max(group.min_run), lanes_first, unroll: 4, chunks: 1 };
            let wanted =
                2.0 * target.speed.saturating_threads as f32 / (total.max(lanes) as f32 * whole.workgroups(group));
            let other = match may_split {
                true => Self { chunks: wanted as i64, ..whole.clone() },
                false => Self { unroll: 16, ..whole.clone() },
            };
            for shape in [whole, other].into_iter().filter_map(|shape| shape.legalized(group, target)) {
                found.extend((!found.contains(&shape)).then_some(shape));
            }
        }
        // A thread that takes all of a short axis computes once what its points have in common.
        for axis in (0..group.rows.len()).filter(|&axis| (MAX_CHANNELS + 1..=MAX_TILE).contains(&group.rows[axis])) {
            let (mut tile, mut threads) =
                (Sizes::from_elem(1, group.rows.len()), Sizes::from_elem(1, group.rows.len()));
            tile[axis] = group.rows[axis];
            let longest = (0..group.rows.len()).filter(|&other| other != axis).max_by_key(|&other| group.rows[other]);
            longest.into_iter().for_each(|longest| threads[longest] = total / 4);
            let shape = Self { tile, threads, lanes: 1, run: group.min_run, lanes_first: false, unroll: 1, chunks: 1 };
            found.extend(shape.legalized(group, target));
        }
        found
    }

    pub fn neighbours(&self, group: &Group, target: &Target, may_split: bool) -> Vec<Self> {
        let mut found = Vec::new();
        let mut offer = |change: &dyn Fn(&mut Self)| {
            let mut other = self.clone();
            change(&mut other);
            found.extend(other.legalized(group, target).filter(|other| other != self && !found.contains(other)));
        };
        let doubled: fn(&mut i64) = |size| *size = (*size as u64 + 1).next_power_of_two() as i64;
        let halved: fn(&mut i64) = |size| *size = ((*size as u64).next_power_of_two() as i64 / 2).max(1);
        for (up, down) in [(doubled, halved), (halved, doubled)] {
            offer(&|shape| up(&mut shape.lanes));
            offer(&|shape| up(&mut shape.run));
            offer(&|shape| up(&mut shape.unroll));
            offer(&|shape| (up(&mut shape.lanes), down(&mut shape.unroll)).0);
            offer(&|shape| (up(&mut shape.run), down(&mut shape.unroll)).0);
            if may_split {
                offer(&|shape| up(&mut shape.chunks));
                offer(&|shape| (up(&mut shape.lanes), down(&mut shape.chunks)).0);
            }
            for axis in 0..group.rows.len().min(3) {
                offer(&|shape| up(&mut shape.tile[axis]));
                offer(&|shape| up(&mut shape.threads[axis]));
                offer(&|shape| (up(&mut shape.threads[axis]), down(&mut shape.lanes)).0);
                offer(&|shape| (up(&mut shape.threads[axis]), down(&mut shape.tile[axis])).0);
            }
        }
        // The fewest whole warps that take as many turns, so that fewer threads idle in the last.
        let runs = self.run_count(&group.passes[0]);
        offer(&|shape| shape.lanes = 32 * div_ceil(runs, 32 * self.chunks * self.turns(&group.passes[0]).0));
        found
    }

    /// Clamped to the group's extents, if it is then legal.
    fn legalized(mut self, group: &Group, target: &Target) -> Option<Self> {
        for (axis, &rows) in group.rows.iter().enumerate() {
            self.tile[axis] = self.tile[axis].min(rows);
            self.threads[axis] = self.threads[axis].min(div_ceil(rows, self.tile[axis]));
        }
        let runs = group.passes.iter().map(|pass| self.run_count(pass)).max()?;
        self.lanes = self.lanes.min((runs as u64).next_power_of_two() as i64);
        // Each chunk has a few turns, and the last is not empty.
        self.chunks = self.chunks.clamp(1, (runs / (2 * self.lanes)).max(1));
        self.chunks = div_ceil(runs, self.lanes * self.turns(&group.passes[0]).0).min(self.chunks);
        self.lanes_first = self.lanes > 1 && (self.lanes_first || self.row_threads() == 1);

        let (limits, tile) = (&target.limits, self.tile.iter().product::<i64>());
        let sizes = if self.lanes_first { [self.lanes, self.row_threads()] } else { [self.row_threads(), self.lanes] };
        let fits = sizes[0] * sizes[1] <= limits.workgroup_threads.into()
            && sizes.iter().zip(limits.workgroup_size).all(|(&size, limit)| size <= limit.into());
        let is_short =
            |pass: &Pass| tile * self.runs(pass).iter().product::<i64>() * self.turns(pass).1 <= MAX_UNROLLED_STEPS;
        // Threads that shared a word of the result would store it atomically.
        let fills_words =
            |axis: usize| self.tile[axis] % group.min_tile[axis] == 0 || self.tile[axis] == group.rows[axis];
        let stores_words = (group.map.along.is_empty() && self.lanes > 1)
            || (self.run % group.min_run == 0 && (0..group.rows.len()).all(fills_words));
        let is_small = tile <= MAX_TILE && self.run <= MAX_RUN.max(group.min_run) && self.unroll <= MAX_UNROLLED_STEPS;
        (fits
            && is_small
            && stores_words
            && (self.lanes > 1 || group.exports.is_empty())
            && group.passes.iter().chain(group.stores()).all(is_short))
        .then_some(self)
    }
}
