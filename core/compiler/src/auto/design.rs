//! What the scheduler decides: where each Func goes, and the shape of each kernel.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use tintype_ir::FuncId;

pub type Sizes = SmallVec<[i64; 4]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// In a buffer: an input, a table, or the result of a kernel.
    Root,
    Inline,
    Workgroup(Sharing),
}

/// How threads compute a tile together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sharing {
    /// A tile for each round of the loop that reads it, and not one for all rounds.
    pub each_round: bool,
    /// How many neighbours along a row a thread takes.
    pub width: i64,
    /// Its rows run the way that a warp's readers are spread, who would else all wait for one bank.
    pub is_turned: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape {
    /// By dimension: the points of a thread, and the threads of a workgroup.
    pub tile: Sizes,
    pub threads: Sizes,
    /// About how many steps of a long loop are unrolled.
    pub steps: i64,
    /// Those steps run inside the rows of a register tile, and not around them.
    pub steps_inside: bool,
    /// Tiles that are shared for each round of that loop are loaded a round ahead.
    pub prefetches: bool,
    /// For a kernel whose loops are settled: how much slower its arithmetic is for its having few threads.
    pub slowness: i64,
    /// Buffers that are read through workgroup memory.
    pub staged: SmallVec<[(FuncId, Sharing); 2]>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Design {
    /// By Func.
    pub places: Vec<Place>,
    /// By root Func.
    pub shapes: BTreeMap<FuncId, Shape>,
}

impl Shape {
    /// How many steps of each `for` loop are unrolled, innermost first.
    pub fn unrolled(&self, counts: impl IntoIterator<Item = i64>) -> Sizes {
        let mut left = self.steps;
        let share = |count: i64| {
            let steps = if count <= left + left / 8 { count } else { 1 << left.max(1).ilog2() };
            left = if steps == count { left / count.max(1) } else { 1 };
            steps
        };
        counts.into_iter().map(share).collect()
    }
}
