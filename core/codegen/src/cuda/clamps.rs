//! Works around a bug in CUDA 13.0 with a clamp that is compared with one of its ends.
//!
//! For Hopper it makes one instruction of `max(min(a, b), 0) == b`, and that compares wrongly. It sees through casts,
//! masks and variables on the way, so any signed maximum that might reach a test of equality is hidden from it.

use rustc_hash::FxHashSet;
use tintype_plan::{Binary, Kernel, Op, Space, Stmt, Unary, ValueId, Word};

pub fn compared_maxima(Kernel { body, values, memories, .. }: &Kernel) -> FxHashSet<ValueId> {
    let (mut stored, mut statements) = (vec![Vec::new(); memories.len()], Vec::from_iter(body));
    let mut pending = Vec::new();
    while let Some(statement) = statements.pop() {
        statements.extend(statement.inner_blocks().flatten());
        match *statement {
            Stmt::Let(id) if let Op::Binary(Binary::Eq | Binary::Ne, a, b) = values[id].op => pending.extend([a, b]),
            Stmt::Store { memory, .. } | Stmt::StoreVector { memory, .. }
                if memories[memory].space == Space::Private =>
            {
                stored[memory.index()].extend(statement.reads().skip(1));
            }
            _ => {}
        }
    }
    let (mut seen, mut maxima) = (FxHashSet::default(), FxHashSet::default());
    let may_be_zero = |id: ValueId| !matches!(values[id].op, Op::Const(1..));
    while let Some(id) = pending.pop() {
        match values[id].op {
            _ if !seen.insert(id) => {}
            Op::Binary(Binary::Max, a, b) if values[id].ty == Word::I32 && may_be_zero(a) && may_be_zero(b) => {
                maxima.insert(id);
            }
            Op::Load { memory, .. } | Op::LoadVector { memory, .. } => pending.append(&mut stored[memory.index()]),
            Op::Unary(Unary::Convert | Unary::Bitcast, a) | Op::Lane { vector: a, .. } => pending.push(a),
            Op::Select { then, otherwise, .. } => pending.extend([then, otherwise]),
            op if matches!(values[id].ty, Word::I32 | Word::U32) => pending.extend(op.operands()),
            _ => {}
        }
    }
    maxima
}
