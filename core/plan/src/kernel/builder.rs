//! A plain builder for kernels. Unlike the one in lowering, it neither folds constants nor shares subexpressions.

use tintype_ir::diagnostic::Span;

use super::{Binary, Block, Kernel, MemoryId, Op, Stmt, Unary, Value, ValueId, Word};

pub struct KernelBuilder {
    pub kernel: Kernel,
    /// The innermost open block.
    pub block: Block,
}

impl KernelBuilder {
    /// A value with no `Let`.
    pub fn declare(&mut self, op: Op, ty: Word) -> ValueId {
        self.kernel.values.push(Value { op, ty, name: None, span: Span::default() })
    }

    pub fn constant(&mut self, number: u64, ty: Word) -> ValueId {
        self.declare(Op::Const(number as u32), ty)
    }

    /// Changes a constant that was used before its value was known.
    pub fn patch(&mut self, constant: ValueId, number: u64) {
        self.kernel.values[constant].op = Op::Const(number as u32);
    }

    pub fn value(&mut self, op: Op, ty: Word) -> ValueId {
        let value = self.declare(op, ty);
        self.block.push(Stmt::Let(value));
        value
    }

    pub fn binary(&mut self, op: Binary, left: ValueId, right: ValueId) -> ValueId {
        let compares = matches!(op, Binary::Eq | Binary::Ne | Binary::Lt | Binary::Le);
        self.value(Op::Binary(op, left, right), if compares { Word::Bool } else { self.kernel.values[left].ty })
    }

    /// `left op number`.
    pub fn with(&mut self, op: Binary, left: ValueId, number: u64) -> ValueId {
        let right = self.constant(number, self.kernel.values[left].ty);
        self.binary(op, left, right)
    }

    pub fn multiply_add(&mut self, value: ValueId, factor: u64, addend: ValueId) -> ValueId {
        let product = self.with(Binary::Mul, value, factor);
        self.binary(Binary::Add, product, addend)
    }

    pub fn bitcast(&mut self, value: ValueId, to: Word) -> ValueId {
        if self.kernel.values[value].ty == to { value } else { self.value(Op::Unary(Unary::Bitcast, value), to) }
    }

    pub fn load(&mut self, memory: MemoryId, index: ValueId) -> ValueId {
        self.value(Op::Load { memory, index }, self.kernel.memories[memory].element)
    }

    /// The statements that `fill` appends, as a block of their own.
    pub fn nested<T>(&mut self, fill: impl FnOnce(&mut Self) -> T) -> (Block, T) {
        let outer = std::mem::take(&mut self.block);
        let result = fill(self);
        (std::mem::replace(&mut self.block, outer), result)
    }

    pub fn when<T>(&mut self, condition: ValueId, fill: impl FnOnce(&mut Self) -> T) -> T {
        let (then, result) = self.nested(fill);
        self.block.push(Stmt::If { condition, then, otherwise: Block::new() });
        result
    }

    /// A loop of `count` iterations. `fill` is given its index.
    pub fn repeat(&mut self, count: u32, fill: impl FnOnce(&mut Self, ValueId)) {
        let index = self.declare(Op::Bound, Word::I32);
        let (body, ()) = self.nested(|code| fill(code, index));
        self.block.push(Stmt::For { index, count, body });
    }
}
