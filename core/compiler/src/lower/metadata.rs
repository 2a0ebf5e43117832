//! What lowering decided that the plan doesn't record, for explanations and diagnostics.

use rustc_hash::FxHashMap;
use tintype_ir::FuncId;
use tintype_ir::diagnostic::Span;
use tintype_plan::Space;

use crate::schedule::nest::AxisId;

/// Loops that one index counts through, innermost first, each with its trip count.
pub type LinearizedLoops = Vec<(AxisId, i64)>;

/// The block loops that a grid of workgroups counts through.
#[derive(Clone)]
pub enum GridLoops {
    ByAxis(Vec<LinearizedLoops>),
    /// One index runs along the rows of a grid with two axes.
    Flattened(LinearizedLoops),
}

#[derive(Clone, Default)]
pub struct Metadata {
    /// By Func and stage, for those with a kernel.
    pub grid_loops: FxHashMap<(FuncId, usize), GridLoops>,
    /// By kernel: the Func and the stage, if one dispatch of it computes all of that.
    pub whole_stages: FxHashMap<usize, (FuncId, usize)>,
    /// By Func and stage: the extent of each axis of its loop nest.
    pub loop_extents: FxHashMap<(FuncId, usize), Vec<i64>>,
    /// The memory space and the extents of each Func that is realized inside a loop.
    pub allocations: FxHashMap<FuncId, (Space, Vec<i64>)>,
    /// By Func and stage: the extents of a workgroup's privatized bins, then the number of copies; or its slots.
    pub private_bins: FxHashMap<(FuncId, usize), Vec<i64>>,
    /// By kernel: the definition of the Func that it computes.
    pub kernel_spans: Vec<Span>,
    /// How many times a kernel was lowered again, over all kernels.
    pub restarts: usize,
}
