//! The shape of the tree in which threads compose their steps. Lowering builds it, and the scheduler prices it.

use smallvec::SmallVec;

/// Each thread reads this many transitions from workgroup memory at most, unless its team's size has no such factor.
const MAX_RUNS: i64 = 8;

/// At one level, `runs` neighbouring runs of `span` threads each become one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Level {
    pub span: i64,
    pub runs: i64,
    /// Two runs within a subgroup. Others meet in workgroup memory.
    pub is_shuffle: bool,
}

/// From the leaves up. `subgroup_size` is given if the team's threads lie side by side in subgroups.
pub(crate) fn tree_levels(threads: i64, subgroup_size: Option<u32>) -> SmallVec<[Level; 8]> {
    let (mut levels, mut span) = (SmallVec::new(), 1);
    while span < threads {
        let rest = threads / span;
        let is_shuffle = rest % 2 == 0 && subgroup_size.is_some_and(|size| 2 * span <= size.into());
        let mut factors = (2..=MAX_RUNS).rev().chain(MAX_RUNS..).filter(|factor| rest % factor == 0);
        let runs = if is_shuffle { 2 } else { factors.next().expect("a number divides itself") };
        levels.push(Level { span, runs, is_shuffle });
        span *= runs;
    }
    levels
}
