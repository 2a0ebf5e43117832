//! What the search decides: where each Func's values are kept, and the shape of each kernel.

use std::collections::BTreeMap;

use smallvec::SmallVec;
use tintype_ir::FuncId;

pub type Sizes = SmallVec<[i64; 4]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    /// In a buffer: an input, a table, or the result of a kernel.
    Root,
    Inline,
    Workgroup(SharedTile),
}

/// How a workgroup computes a tile in workgroup memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SharedTile {
    /// A tile for each iteration of the loop that reads it, instead of one for the whole loop.
    pub per_iteration: bool,
    /// The consecutive points of a row that one thread computes.
    pub width: i64,
    /// Transposed, to avoid bank conflicts when a warp reads a column.
    pub is_transposed: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct KernelShape {
    /// By dimension: a thread's register tile, and the threads of a workgroup.
    pub tile: Sizes,
    pub threads: Sizes,
    /// The approximate unroll factor of long reduction loops.
    pub unroll: i64,
    /// The unrolled iterations run inside the rows of the register tile, instead of around them.
    pub unroll_inside_rows: bool,
    /// Per-iteration shared tiles are prefetched an iteration ahead.
    pub prefetches: bool,
    /// For a kernel with fixed loops: the factor by which low occupancy slows its arithmetic.
    pub occupancy_penalty: i64,
    /// Buffers that are read through workgroup memory.
    pub staged: SmallVec<[(FuncId, SharedTile); 2]>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Choices {
    /// By Func.
    pub locations: Vec<Location>,
    /// By root Func.
    pub shapes: BTreeMap<FuncId, KernelShape>,
}

impl KernelShape {
    /// The unroll factor of each `for` loop, innermost first, given their trip counts.
    pub fn unrolled(&self, counts: impl IntoIterator<Item = i64>) -> Sizes {
        let mut remaining = self.unroll;
        let share = |count: i64| {
            let steps = if count <= remaining + remaining / 8 { count } else { 1 << remaining.max(1).ilog2() };
            remaining = if steps == count { remaining / count.max(1) } else { 1 };
            steps
        };
        counts.into_iter().map(share).collect()
    }
}
