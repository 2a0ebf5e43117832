//! Lays workgroup arrays end to end where a kernel has more of them than Metal has slots.

use rustc_hash::FxHashMap;

use super::prune::prune;
use tintype_plan::{Binary, Block, Kernel, KernelBuilder, Limits, MemoryId, Op, Stmt, ValueId, Word};

/// By array: the one that takes it in, and its first word there.
type Moves = FxHashMap<MemoryId, (MemoryId, u32)>;

pub fn merge_workgroup_arrays(kernel: &mut Kernel) {
    let mut arrays: Vec<MemoryId> = kernel.workgroup_arrays().collect();
    let excess = arrays.len().saturating_sub(Limits::MAX_WORKGROUP_ARRAYS as usize);
    if excess == 0 {
        return;
    }
    arrays.sort_by_key(|&array| kernel.memories[array].words);
    let (mut hosts, mut moves) = (FxHashMap::default(), Moves::default());
    for array in arrays {
        let memory = &kernel.memories[array];
        let (host, words) = (*hosts.entry((memory.element, memory.shape)).or_insert(array), memory.words);
        if host != array && moves.len() < excess {
            moves.insert(array, (host, kernel.memories[host].words));
            kernel.memories[host].words += words;
        }
    }
    let body = std::mem::take(&mut kernel.body);
    let mut code = KernelBuilder { kernel: std::mem::take(kernel), block: Block::new() };
    redirect(&mut code, body, &moves);
    *kernel = Kernel { body: code.block, ..code.kernel };
    prune(kernel);
}

fn redirect(code: &mut KernelBuilder, block: Block, moves: &Moves) {
    for mut stmt in block {
        for inner in stmt.inner_blocks_mut() {
            (*inner, ()) = code.nested(|code| redirect(code, std::mem::take(inner), moves));
        }
        match &mut stmt {
            &mut Stmt::Let(id) => {
                let mut op = code.kernel.values[id].op;
                match &mut op {
                    Op::Load { memory, index } => shift(code, moves, memory, index, 1),
                    Op::LoadWide { memory, index } => shift(code, moves, memory, index, 4),
                    _ => {}
                }
                code.kernel.values[id].op = op;
            }
            Stmt::Store { memory, index, .. }
            | Stmt::Atomic { memory, index, .. }
            | Stmt::AtomicUpdate { memory, index, .. } => shift(code, moves, memory, index, 1),
            Stmt::StoreWide { memory, index, .. } => shift(code, moves, memory, index, 4),
            Stmt::If { .. } | Stmt::For { .. } | Stmt::Barrier | Stmt::Evaluated { .. } => {}
        }
        code.block.push(stmt);
    }
}

/// `index` counts groups of `words` words.
fn shift(code: &mut KernelBuilder, moves: &Moves, memory: &mut MemoryId, index: &mut ValueId, words: u32) {
    let Some(&(host, first_word)) = moves.get(memory) else { return };
    let offset = u64::from(first_word / words);
    *memory = host;
    *index = match code.kernel.values[*index].op {
        Op::Const(known) => code.constant(u64::from(known) + offset, Word::I32),
        _ => code.with(Binary::Add, *index, offset),
    };
}
