//! Which operations of the kernel IR depend on their operands alone.
//!
//! Such an operation can be moved or repeated, and it is uniform if its operands are.

use index_vec::IndexVec;
use tintype_plan::{Memory, MemoryId, Op, Space, Unary};

/// No kernel writes it while this one runs.
pub fn is_read_only(memory: &Memory) -> bool {
    matches!(memory.space, Space::Global { writable: false, .. })
}

/// False for a load that a store could change, and for a subgroup operation, which depends on the active threads.
pub fn is_pure(op: Op, memories: &IndexVec<MemoryId, Memory>) -> bool {
    match op {
        Op::Load { memory, .. } | Op::LoadVector { memory, .. } => is_read_only(&memories[memory]),
        Op::Unary(Unary::Subgroup(_), _) | Op::Shuffle { .. } => false,
        _ => true,
    }
}
