//! Concatenates workgroup arrays where a kernel has more of them than Metal has slots.
//!
//! It assumes that every array is live, and merges the smallest of those that have the same type and shape.

use rustc_hash::FxHashMap;
use tintype_plan::{Binary, Block, Kernel, KernelBuilder, Limits, MemoryId, Op, Word};

use super::accesses::{Access, access, redirect};
use super::dead_code::eliminate_dead_code;

/// By array: the array that it is appended to, and its first word there.
type Moves = FxHashMap<MemoryId, (MemoryId, u32)>;

pub fn merge_workgroup_arrays(kernel: &mut Kernel) {
    let mut arrays: Vec<MemoryId> = kernel.workgroup_arrays().collect();
    let excess = arrays.len().saturating_sub(Limits::MAX_WORKGROUP_ARRAYS as usize);
    if excess == 0 {
        return;
    }
    tintype_ir::sort::by_key(&mut arrays, |&array| kernel.memories[array].words);
    let (mut destinations, mut moves) = (FxHashMap::default(), Moves::default());
    for array in arrays {
        let memory = &kernel.memories[array];
        let (into, words) = (*destinations.entry((memory.element, memory.shape)).or_insert(array), memory.words);
        if into != array && moves.len() < excess {
            moves.insert(array, (into, kernel.memories[into].words));
            kernel.memories[into].words += words;
        }
    }
    let body = std::mem::take(&mut kernel.body);
    let mut code = KernelBuilder { kernel: std::mem::take(kernel), block: Block::new() };
    relocate(&mut code, body, &moves);
    *kernel = Kernel { body: code.block, ..code.kernel };
    eliminate_dead_code(kernel);
}

fn relocate(code: &mut KernelBuilder, block: Block, moves: &Moves) {
    for mut stmt in block {
        for inner in stmt.inner_blocks_mut() {
            (*inner, ()) = code.nested(|code| relocate(code, std::mem::take(inner), moves));
        }
        if let Some(Access { memory, index, words }) = access(&code.kernel, &stmt)
            && let Some(&(into, first_word)) = moves.get(&memory)
        {
            let offset = u64::from(first_word / words);
            let index = match code.kernel.values[index].op {
                Op::Const(known) => code.constant(u64::from(known) + offset, Word::I32),
                _ => code.with(Binary::Add, index, offset),
            };
            redirect(&mut code.kernel, &mut stmt, into, index);
        }
        code.block.push(stmt);
    }
}
