//! Traversal: the operands and the nested blocks of operations and statements.

use tintype_ir::diagnostic::Span;

use super::{Block, Kernel, Op, Shuffle, Stmt, ValueId};

impl Kernel {
    /// The source of what a statement defines, or else of what it stores or tests.
    pub fn origin(&self, stmt: &Stmt) -> Option<Span> {
        // Constants are shared between uses, so their spans mean nothing.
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

    /// How many loops it has, counting the retry loops of atomic updates.
    pub fn loops(&self) -> u64 {
        fn loops(block: &Block) -> u64 {
            let own = block.iter().filter(|stmt| matches!(stmt, Stmt::For { .. } | Stmt::AtomicUpdate { .. })).count();
            own as u64 + block.iter().flat_map(Stmt::inner_blocks).map(loops).sum::<u64>()
        }
        loops(&self.body)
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
            | Op::LoadVector { index: only, .. }
            | Op::Lane { vector: only, .. }
            | Op::Shuffle { value: only, source: Shuffle::Xor(_) | Shuffle::Up(_), .. } => [Some(only), None, None],
            Op::Binary(_, left, right) | Op::Shuffle { value: left, source: Shuffle::Lane(right), .. } => {
                [Some(left), Some(right), None]
            }
            Op::Select { condition, then, otherwise } => [Some(condition), Some(then), Some(otherwise)],
        }
    }
}

fn leading<T>(slots: [Option<T>; 3]) -> std::iter::Flatten<std::array::IntoIter<Option<T>, 3>> {
    slots.into_iter().flatten()
}

impl Stmt {
    /// The values that it reads itself, leaving out those of its blocks and of a `Let`'s operation.
    pub fn reads(&self) -> impl Iterator<Item = ValueId> {
        let (first, rest): (_, &[ValueId]) = match self {
            Stmt::Store { index, value, .. } | Stmt::Atomic { index, value, .. } => {
                (Some(*index), std::slice::from_ref(value))
            }
            Stmt::StoreVector { index, values, .. } => (Some(*index), values),
            Stmt::AtomicUpdate { index, new, .. } => (Some(*index), std::slice::from_ref(new)),
            Stmt::If { condition, .. } | Stmt::Break(condition) => (Some(*condition), &[]),
            Stmt::Let(_) | Stmt::For { .. } | Stmt::Barrier | Stmt::Evaluated { .. } => (None, &[]),
            &Stmt::Matrix(mut stmt) => {
                return leading(stmt.operands_mut().map(|slot| slot.copied())).chain([].iter().copied());
            }
        };
        leading([first, None, None]).chain(rest.iter().copied())
    }

    pub fn reads_mut(&mut self) -> impl Iterator<Item = &mut ValueId> {
        let (first, rest): (_, &mut [ValueId]) = match self {
            Stmt::Store { index, value, .. } | Stmt::Atomic { index, value, .. } => {
                (Some(index), std::slice::from_mut(value))
            }
            Stmt::StoreVector { index, values, .. } => (Some(index), values),
            Stmt::AtomicUpdate { index, new, .. } => (Some(index), std::slice::from_mut(new)),
            Stmt::If { condition, .. } | Stmt::Break(condition) => (Some(condition), &mut []),
            Stmt::Let(_) | Stmt::For { .. } | Stmt::Barrier | Stmt::Evaluated { .. } => (None, &mut []),
            Stmt::Matrix(stmt) => return leading(stmt.operands_mut()).chain(&mut [][..]),
        };
        leading([first, None, None]).chain(rest)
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
