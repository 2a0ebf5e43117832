//! Makes a `Break` outlast its phase. A flag in private memory, which is spilled like any other, records that the loop
//! has ended, and every later iteration tests it first.

use tintype_plan::{Binary, Block, KernelBuilder, Memory, MemoryId, Shape, Space, Stmt, Unary, Word};

/// Appends `block`. Each loop in it of over `budget` operations is left with at most one `Break`, which only saves time.
pub fn flag_breaks(code: &mut KernelBuilder, block: Block, budget: u64) {
    for mut stmt in block {
        if stmt.operations() > budget {
            for inner in stmt.inner_blocks_mut() {
                (*inner, ()) = code.nested(|code| flag_breaks(code, std::mem::take(inner), budget));
            }
            if let Stmt::For { body, .. } = &mut stmt
                && body.iter().any(Stmt::is_break)
            {
                *body = with_flag(code, std::mem::take(body));
            }
        }
        code.block.push(stmt);
    }
}

/// Appends the clearing of a new flag, and gives the loop's new body.
fn with_flag(code: &mut KernelBuilder, body: Block) -> Block {
    let (name, space) = ("ended".into(), Space::Private);
    let memory = code.kernel.memories.push(Memory { name, space, element: Word::I32, shape: Shape::Scalar, words: 1 });
    set(code, memory, 0);
    let new_body = |code: &mut KernelBuilder| {
        let index = code.constant(0, Word::I32);
        let flag = code.load(memory, index);
        let has_ended = code.with(Binary::Ne, flag, 0);
        code.block.push(Stmt::Break(has_ended));
        let goes_on = code.value(tintype_plan::Op::Unary(Unary::Not, has_ended), Word::Bool);
        code.when(goes_on, |code| until_break(code, &mut body.into_iter(), memory));
    };
    code.nested(new_body).0
}

fn until_break(code: &mut KernelBuilder, statements: &mut std::vec::IntoIter<Stmt>, flag: MemoryId) {
    while let Some(stmt) = statements.next() {
        let Stmt::Break(condition) = stmt else {
            code.block.push(stmt);
            continue;
        };
        let (then, ()) = code.nested(|code| set(code, flag, 1));
        let (otherwise, ()) = code.nested(|code| until_break(code, statements, flag));
        code.block.push(Stmt::If { condition, then, otherwise });
    }
}

fn set(code: &mut KernelBuilder, memory: MemoryId, bits: u64) {
    let [index, value] = [0, bits].map(|bits| code.constant(bits, Word::I32));
    code.block.push(Stmt::Store { memory, index, value });
}
