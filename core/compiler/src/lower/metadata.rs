//! What lowering found out on the way, kept for [`explain`](crate::explain).

use rustc_hash::FxHashMap;

use tintype_ir::FuncId;
use tintype_plan::Space;

/// The sizes that lowering arrived at.
#[derive(Clone, Default)]
pub struct Metadata {
    /// Of each stage's axes.
    pub loop_extents: FxHashMap<(FuncId, usize), Vec<i64>>,
    pub allocations: FxHashMap<FuncId, (Space, Vec<i64>)>,
}
