//! In code that no thread reaches, an index may fold to a constant outside its memory, which WGSL refuses.
//!
//! This pass makes each such index a computed value. The verifier then clamps it, unless it proves the code dead, and
//! the interpreter reports a fault if the code is reached after all.

use tintype_plan::{Block, Kernel, KernelBuilder, MemoryId, Op, Stmt, ValueId, Word};

pub fn compute_indices_out_of_range(kernel: &mut Kernel) {
    let mut body = std::mem::take(&mut kernel.body);
    let mut builder = KernelBuilder { kernel: std::mem::take(kernel), block: Block::new() };
    rewrite(&mut builder, &mut body);
    *kernel = Kernel { body, ..builder.kernel };
}

fn rewrite(builder: &mut KernelBuilder, block: &mut Block) {
    (*block, ()) = builder.nested(|builder| {
        for mut stmt in std::mem::take(block) {
            match &mut stmt {
                Stmt::Let(id) => {
                    let mut op = builder.kernel.values[*id].op;
                    match &mut op {
                        Op::Load { memory, index } => compute(builder, *memory, index, 1),
                        Op::LoadVector { memory, index } => compute(builder, *memory, index, 4),
                        _ => {}
                    }
                    builder.kernel.values[*id].op = op;
                }
                Stmt::Store { memory, index, .. }
                | Stmt::Atomic { memory, index, .. }
                | Stmt::AtomicUpdate { memory, index, .. } => compute(builder, *memory, index, 1),
                Stmt::StoreVector { memory, index, .. } => compute(builder, *memory, index, 4),
                _ => {}
            }
            stmt.inner_blocks_mut().for_each(|inner| rewrite(builder, inner));
            builder.block.push(stmt);
        }
    });
}

/// `index` counts groups of `lanes` words.
fn compute(builder: &mut KernelBuilder, memory: MemoryId, index: &mut ValueId, lanes: u32) {
    if let Op::Const(bits) = builder.kernel.values[*index].op
        && bits >= builder.kernel.memories[memory].words / lanes
    {
        let unsigned = builder.constant(bits.into(), Word::U32);
        *index = builder.bitcast(unsigned, Word::I32);
    }
}
