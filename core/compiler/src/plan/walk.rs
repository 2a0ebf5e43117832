//! What a statement reads and contains, for passes that treat all statements alike.

use super::{Block, Kernel, Op, Stmt, ValueId};
use crate::diagnostic::Span;

impl Kernel {
    /// The source of what a statement defines, or else of what it stores or tests.
    pub(crate) fn origin(&self, stmt: &Stmt) -> Option<Span> {
        // A constant is shared by all who use it, so its span says nothing.
        let computed = |&id: &ValueId| !matches!(self.values[id].op, Op::Const(_));
        let value = match *stmt {
            Stmt::Let(id) | Stmt::For { index: id, .. } => id,
            _ => stmt.reads().filter(computed).last()?,
        };
        Some(self.values[value].span)
    }
}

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
