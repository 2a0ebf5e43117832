//! The memory accesses of statements, for the passes that move words about.

use tintype_plan::{Kernel, MemoryId, Op, Stmt, ValueId};

#[derive(Clone, Copy)]
pub struct Access {
    pub memory: MemoryId,
    /// In units of `words`.
    pub index: ValueId,
    pub words: u32,
}

/// What a statement itself reads or writes.
pub fn access(kernel: &Kernel, stmt: &Stmt) -> Option<Access> {
    let (memory, index, words) = match *stmt {
        Stmt::Let(id) => match kernel.values[id].op {
            Op::Load { memory, index } => (memory, index, 1),
            Op::LoadVector { memory, index } => (memory, index, 4),
            _ => return None,
        },
        Stmt::Store { memory, index, .. }
        | Stmt::Atomic { memory, index, .. }
        | Stmt::AtomicUpdate { memory, index, .. } => (memory, index, 1),
        Stmt::StoreVector { memory, index, .. } => (memory, index, 4),
        Stmt::If { .. }
        | Stmt::For { .. }
        | Stmt::Break(_)
        | Stmt::Barrier
        | Stmt::Matrix(_)
        | Stmt::Evaluated { .. } => return None,
    };
    Some(Access { memory, index, words })
}

/// The accesses of a statement and of its blocks.
pub fn all_accesses(kernel: &Kernel, stmt: &Stmt) -> Vec<Access> {
    let inner = stmt.inner_blocks().flatten().flat_map(|inner| all_accesses(kernel, inner));
    access(kernel, stmt).into_iter().chain(inner).collect()
}

/// Points a statement's own access at another place.
pub fn redirect(kernel: &mut Kernel, stmt: &mut Stmt, to: MemoryId, at: ValueId) {
    match stmt {
        Stmt::Let(id) => {
            if let Op::Load { memory, index } | Op::LoadVector { memory, index } = &mut kernel.values[*id].op {
                (*memory, *index) = (to, at);
            }
        }
        Stmt::Store { memory, index, .. }
        | Stmt::StoreVector { memory, index, .. }
        | Stmt::Atomic { memory, index, .. }
        | Stmt::AtomicUpdate { memory, index, .. } => (*memory, *index) = (to, at),
        Stmt::If { .. }
        | Stmt::For { .. }
        | Stmt::Break(_)
        | Stmt::Barrier
        | Stmt::Matrix(_)
        | Stmt::Evaluated { .. } => {}
    }
}
