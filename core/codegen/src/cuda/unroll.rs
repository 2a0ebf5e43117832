//! Chooses the loops that get `#pragma unroll N`.
//!
//! CUDA's compiler unrolls short bodies by itself. It leaves long ones alone, so each iteration stalls on its own
//! loads, where NVIDIA's Vulkan driver would have several iterations' loads in flight.

use index_vec::IndexVec;
use tintype_plan::{Kernel, Op, Space, Stmt, ValueId};

/// A shorter loop may be unrolled whole, which keeps its private arrays in registers, and a factor would stop that.
const MIN_ITERATIONS: u32 = 32;
const MIN_LINES: usize = 24;
const MAX_UNROLLED_LINES: usize = 3200;

/// For an innermost loop that loads from a buffer. `names` says which values get a line.
pub fn factor(kernel: &Kernel, names: &IndexVec<ValueId, Option<String>>, count: u32, body: &[Stmt]) -> Option<usize> {
    let (mut pending, mut lines, mut loads) = (Vec::from_iter(body), 0, false);
    while let Some(stmt) = pending.pop() {
        match *stmt {
            Stmt::For { .. } | Stmt::Break(_) | Stmt::Barrier => return None,
            Stmt::Evaluated { .. } => {}
            Stmt::Let(id) => {
                lines += usize::from(names[id].is_some());
                if let Op::Load { memory, .. } | Op::LoadVector { memory, .. } = kernel.values[id].op {
                    loads |= matches!(kernel.memories[memory].space, Space::Global { .. });
                }
            }
            _ => lines += 1,
        }
        pending.extend(stmt.inner_blocks().flatten());
    }
    let is_worthwhile = loads && count >= MIN_ITERATIONS && lines >= MIN_LINES;
    [8, 4, 2].into_iter().find(|factor| is_worthwhile && factor * lines <= MAX_UNROLLED_LINES)
}
