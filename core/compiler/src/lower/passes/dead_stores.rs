//! Dead store elimination, for the CPU, where no shader compiler follows to keep an accumulator in a register.
//!
//! The builder has forwarded each store to the loads that follow it. What is left are stores that the same thread
//! overwrites in straight-line code, and bits that a narrow element doesn't keep.

use tintype_plan::{Binary, Block, Kernel, MemoryId, Op, Space, Stmt, ValueId};

pub fn eliminate_dead_stores(kernel: &mut Kernel) {
    let mut body = std::mem::take(&mut kernel.body);
    prune(kernel, &mut body);
    kernel.body = body;
}

fn prune(kernel: &Kernel, block: &mut Block) {
    // The places that are stored to further on, before anything can read them.
    let mut overwritten = rustc_hash::FxHashSet::<(MemoryId, ValueId)>::default();
    block.reverse();
    block.retain_mut(|stmt| {
        match stmt {
            Stmt::Store { memory, index, value } => {
                *value = without_wrapping(kernel, *memory, *value);
                return overwritten.insert((*memory, *index));
            }
            Stmt::Let(id) => {
                if let Op::Load { memory, .. } = kernel.values[*id].op {
                    overwritten.retain(|place| place.0 != memory);
                }
            }
            Stmt::Evaluated { .. } => {}
            _ => {
                overwritten.clear();
                stmt.inner_blocks_mut().for_each(|inner| prune(kernel, inner));
            }
        }
        true
    });
    block.reverse();
}

/// A store to a narrow buffer drops the high bits itself.
fn without_wrapping(kernel: &Kernel, memory: MemoryId, value: ValueId) -> ValueId {
    let (memory, op) = (&kernel.memories[memory], |id: ValueId| kernel.values[id].op);
    let Some(narrow) = memory.shape.narrow().filter(|_| memory.space != Space::Workgroup) else { return value };
    let unused = 32 - 8 * narrow.bytes();
    match op(value) {
        Op::Binary(Binary::And, whole, mask) if op(mask) == Op::Const(u32::MAX >> unused) => whole,
        Op::Binary(Binary::Shr, raised, count) if op(count) == Op::Const(unused) => match op(raised) {
            Op::Binary(Binary::Shl, whole, same) if same == count => whole,
            _ => value,
        },
        _ => value,
    }
}
