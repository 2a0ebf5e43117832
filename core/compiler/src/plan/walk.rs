//! What a statement reads and contains, for passes that treat all statements alike.

use super::{Block, Stmt, ValueId};

impl Stmt {
    /// The values that it reads itself, leaving out those of its blocks and of a `Let`'s operation.
    pub(crate) fn reads(&self) -> impl Iterator<Item = ValueId> {
        let (first, rest): (_, &[ValueId]) = match self {
            Stmt::Store { index, value, .. } | Stmt::Atomic { index, value, .. } => {
                (Some(*index), std::slice::from_ref(value))
            }
            Stmt::StoreWide { index, values, .. } => (Some(*index), values),
            Stmt::AtomicUpdate { index, new, .. } => (Some(*index), std::slice::from_ref(new)),
            Stmt::If { condition, .. } => (Some(*condition), &[]),
            Stmt::Let(_) | Stmt::For { .. } | Stmt::Barrier | Stmt::Evaluated { .. } => (None, &[]),
        };
        first.into_iter().chain(rest.iter().copied())
    }

    pub(crate) fn inner_blocks(&self) -> impl Iterator<Item = &Block> {
        let blocks = match self {
            Stmt::If { then, otherwise, .. } => [Some(then), Some(otherwise)],
            Stmt::AtomicUpdate { body, .. } | Stmt::For { body, .. } => [Some(body), None],
            _ => [None; 2],
        };
        blocks.into_iter().flatten()
    }
}
