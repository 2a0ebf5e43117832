//! What a statement reads and contains, for passes that treat all statements alike.

use super::{Block, Kernel, Op, Space, Stmt, ValueId};
use tintype_ir::diagnostic::Span;

impl Kernel {
    /// Of a compare-and-swap on a software device, where up to 16 lanes run in lockstep and one wins each round.
    pub const SWAP_ROUNDS: u64 = 17;

    /// The source of what a statement defines, or else of what it stores or tests.
    pub fn origin(&self, stmt: &Stmt) -> Option<Span> {
        // A constant is shared by all who use it, so its span says nothing.
        let computed = |&id: &ValueId| !matches!(self.values[id].op, Op::Const(_));
        let value = match *stmt {
            Stmt::Let(id) | Stmt::For { index: id, .. } => id,
            _ => stmt.reads().filter(computed).last()?,
        };
        Some(self.values[value].span)
    }

    /// The most loops and branches around any statement.
    pub fn nesting(&self) -> u32 {
        fn nesting(block: &Block) -> u32 {
            block.iter().flat_map(Stmt::inner_blocks).map(|inner| 1 + nesting(inner)).max().unwrap_or(0)
        }
        nesting(&self.body)
    }

    /// How many loops it has, with those that retry an atomic update.
    pub fn loops(&self) -> u64 {
        fn loops(block: &Block) -> u64 {
            let own = block.iter().filter(|stmt| matches!(stmt, Stmt::For { .. } | Stmt::AtomicUpdate { .. })).count();
            own as u64 + block.iter().flat_map(Stmt::inner_blocks).map(loops).sum::<u64>()
        }
        loops(&self.body)
    }

    /// Counts the round that leaves a loop, and both sides of a branch, since threads that run in lockstep take both.
    pub fn loop_rounds(&self) -> u64 {
        self.rounds_in(&self.body)
    }

    fn rounds_in(&self, block: &Block) -> u64 {
        let rounds = |statement: &Stmt| match statement {
            Stmt::For { count, body, .. } => {
                (u64::from(*count) + 1).saturating_mul(self.rounds_in(body).saturating_add(1))
            }
            Stmt::If { then, otherwise, .. } => self.rounds_in(then).saturating_add(self.rounds_in(otherwise)),
            Stmt::AtomicUpdate { memory, .. } if self.memories[*memory].space == Space::Workgroup => Self::SWAP_ROUNDS,
            // In a buffer, the lanes also compete with other cores.
            Stmt::AtomicUpdate { .. } => 16 * Self::SWAP_ROUNDS,
            _ => 0,
        };
        block.iter().map(rounds).fold(0, u64::saturating_add)
    }
}

impl Op {
    pub fn operands(mut self) -> impl Iterator<Item = ValueId> {
        self.operand_slots().map(|slot| slot.copied()).into_iter().flatten()
    }

    pub fn operands_mut(&mut self) -> impl Iterator<Item = &mut ValueId> {
        self.operand_slots().into_iter().flatten()
    }

    fn operand_slots(&mut self) -> [Option<&mut ValueId>; 3] {
        match self {
            Op::Const(_) | Op::WorkgroupId(_) | Op::ThreadId(_) | Op::Param(_) | Op::Bound => [None, None, None],
            Op::Unary(_, only)
            | Op::Load { index: only, .. }
            | Op::LoadWide { index: only, .. }
            | Op::Lane { wide: only, .. } => [Some(only), None, None],
            Op::Binary(_, left, right) => [Some(left), Some(right), None],
            Op::Select { condition, then, otherwise } => [Some(condition), Some(then), Some(otherwise)],
        }
    }
}

impl Stmt {
    /// The values that it reads itself, leaving out those of its blocks and of a `Let`'s operation.
    pub fn reads(&self) -> impl Iterator<Item = ValueId> {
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

    pub fn reads_mut(&mut self) -> impl Iterator<Item = &mut ValueId> {
        let (first, rest): (_, &mut [ValueId]) = match self {
            Stmt::Store { index, value, .. } | Stmt::Atomic { index, value, .. } => {
                (Some(index), std::slice::from_mut(value))
            }
            Stmt::StoreWide { index, values, .. } => (Some(index), values),
            Stmt::AtomicUpdate { index, new, .. } => (Some(index), std::slice::from_mut(new)),
            Stmt::If { condition, .. } => (Some(condition), &mut []),
            Stmt::Let(_) | Stmt::For { .. } | Stmt::Barrier | Stmt::Evaluated { .. } => (None, &mut []),
        };
        first.into_iter().chain(rest)
    }

    pub fn inner_blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        let blocks = match self {
            Stmt::If { then, otherwise, .. } => [Some(then), Some(otherwise)],
            Stmt::AtomicUpdate { body, .. } | Stmt::For { body, .. } => [Some(body), None],
            _ => [None, None],
        };
        blocks.into_iter().flatten()
    }

    pub fn inner_blocks(&self) -> impl Iterator<Item = &Block> {
        let blocks = match self {
            Stmt::If { then, otherwise, .. } => [Some(then), Some(otherwise)],
            Stmt::AtomicUpdate { body, .. } | Stmt::For { body, .. } => [Some(body), None],
            _ => [None; 2],
        };
        blocks.into_iter().flatten()
    }
}
