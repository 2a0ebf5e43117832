//! Builds a kernel's body, simplifying as it goes.
//!
//! Every value is numbered, so asking twice for one computation gives one value: that is how an unrolled tile shares
//! the loads and sums that neighbours have in common. Values nobody uses are left for [`prune`](super::prune).

mod affine;
mod ahead;
mod arithmetic;
mod division;
mod facts;
mod memory;
mod pairs;
mod range;
mod threads;

pub use affine::Affine;
pub use ahead::Prefetched;
pub use facts::Fact;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use index_vec::IndexVec;
use tintype_ir::diagnostic::Span;
use tintype_ir::interval::Interval;
use tintype_plan::{Block, Memory, MemoryId, Op, Stmt, Value, ValueId, Word};

/// A block that is or was being built.
#[derive(Clone, Copy, Debug)]
pub struct Scope {
    number: usize,
    first_value: usize,
    /// Some of the workgroup's threads may skip it.
    is_divergent: bool,
}

/// What is known about a value.
#[derive(Clone, Debug)]
struct Knowledge {
    /// Meaningless for floats.
    range: Interval,
    /// It depends on memory or a param, and not just on where the thread is.
    is_data: bool,
    /// It may differ between the threads of a workgroup.
    varies: bool,
    form: Option<Affine>,
    /// It is this value divided by this number, rounded down.
    quotient: Option<(ValueId, i64)>,
    /// Its low bits, so many of them, are those of this value.
    low_bits_of: Option<(ValueId, u32)>,
}

#[derive(Default)]
pub struct Builder {
    pub values: IndexVec<ValueId, Value>,
    pub memories: IndexVec<MemoryId, Memory>,
    /// The source of the values being made.
    pub span: Span,
    knowledge: Vec<Knowledge>,
    /// The last number of a key is the version of the memory that a load reads.
    numbering: FxHashMap<(Op, Word, u32), (Scope, ValueId)>,
    constants: FxHashMap<(u32, Word), ValueId>,
    blocks: Vec<(Scope, Block)>,
    is_open: Vec<bool>,
    loops: Vec<ahead::OpenLoop>,
    facts: Vec<Fact>,
    versions: Vec<u32>,
    /// By memory: what this thread has stored there and may read back without a load.
    stored: Vec<memory::Stored>,
    /// Stores to a buffer that wait until the next statement that could tell, so that loads run ahead of them.
    postponed: Block,
    survey: Option<facts::Survey>,
    pairs: FxHashMap<ValueId, pairs::Pair>,
}

impl Builder {
    pub fn ty(&self, value: ValueId) -> Word {
        self.values[value].ty
    }

    fn known(&self, value: ValueId) -> &Knowledge {
        &self.knowledge[value.index()]
    }

    fn known_mut(&mut self, value: ValueId) -> &mut Knowledge {
        &mut self.knowledge[value.index()]
    }

    pub fn constant(&mut self, ty: Word, bits: u32) -> ValueId {
        if let Some(&existing) = self.constants.get(&(bits, ty)) {
            return existing;
        }
        let value = self.create(Op::Const(bits), ty);
        self.constants.insert((bits, ty), value);
        value
    }

    pub fn int(&mut self, value: i64) -> ValueId {
        self.constant(Word::I32, value as u32)
    }

    pub fn uint(&mut self, value: u32) -> ValueId {
        self.constant(Word::U32, value)
    }

    pub fn float(&mut self, value: f32) -> ValueId {
        self.constant(Word::F32, value.to_bits())
    }

    pub fn boolean(&mut self, value: bool) -> ValueId {
        self.constant(Word::Bool, value.into())
    }

    pub fn bits(&self, value: ValueId) -> Option<u32> {
        match self.values[value].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// A constant integer's value.
    pub fn number(&self, value: ValueId) -> Option<i64> {
        self.bits(value).map(|_| self.known(value).range.lo)
    }

    pub fn is(&self, condition: ValueId, outcome: bool) -> bool {
        self.bits(condition) == Some(outcome.into())
    }

    /// Keeps the first name that a value is given.
    pub fn name(&mut self, value: ValueId, name: &Arc<str>) {
        if self.values[value].name.is_none() && self.bits(value).is_none() {
            self.values[value].name = Some(name.clone());
        }
    }

    /// A workgroup's or a thread's place along an axis that is `extent` long.
    pub fn coordinate(&mut self, op: Op, extent: u32) -> ValueId {
        if extent == 1 {
            return self.int(0);
        }
        let value = self.intern(op, Word::I32);
        self.narrow(value, Interval { lo: 0, hi: i64::from(extent) - 1 })
    }

    /// A value that a statement defines.
    pub fn bound(&mut self, ty: Word) -> ValueId {
        let value = self.create(Op::Bound, ty);
        let known = self.known_mut(value);
        (known.is_data, known.varies) = (true, true);
        value
    }

    pub fn param(&mut self, index: usize, ty: Word) -> ValueId {
        self.intern(Op::Param(index as u32), ty)
    }

    /// Records a range that follows from how `value` was made.
    pub fn narrow(&mut self, value: ValueId, range: Interval) -> ValueId {
        let known = self.known_mut(value);
        known.range = range::meet(known.range, range);
        value
    }

    fn create(&mut self, op: Op, ty: Word) -> ValueId {
        let reads = matches!(op, Op::Load { .. } | Op::LoadWide { .. } | Op::Param(_));
        let is_data = reads || op.operands().any(|operand| self.known(operand).is_data);
        let range = self.range_of_op(op, ty);
        let varies = self.varies_itself(op) || op.operands().any(|operand| self.varies(operand));
        self.knowledge.push(Knowledge { range, is_data, varies, form: None, quotient: None, low_bits_of: None });
        self.values.push(Value { op, ty, name: None, span: self.span })
    }

    fn intern(&mut self, op: Op, ty: Word) -> ValueId {
        self.intern_version(op, ty, 0)
    }

    fn intern_version(&mut self, op: Op, ty: Word, version: u32) -> ValueId {
        if let Some(&(scope, value)) = self.numbering.get(&(op, ty, version))
            && self.is_open(scope)
        {
            return value;
        }
        let value = self.create(op, ty);
        self.numbering.insert((op, ty, version), (self.scope(), value));
        self.push(Stmt::Let(value));
        value
    }

    pub fn push(&mut self, statement: Stmt) {
        self.blocks.last_mut().expect("a block is open").1.push(statement);
    }

    /// Orders workgroup memory, unless the last statement has.
    pub fn barrier(&mut self) {
        self.catch_up();
        if self.blocks.last().is_some_and(|(_, block)| block.last() != Some(&Stmt::Barrier)) {
            self.push(Stmt::Barrier);
        }
    }

    pub fn scope(&self) -> Scope {
        self.blocks.last().expect("a block is open").0
    }

    /// Whether what was computed or learnt in `scope` still holds.
    pub fn is_open(&self, scope: Scope) -> bool {
        self.is_open[scope.number]
    }

    /// Only a value made in the current block may take on what the current facts say.
    fn is_local(&self, value: ValueId) -> bool {
        value.index() >= self.scope().first_value
    }

    pub fn open(&mut self) {
        self.catch_up();
        let is_divergent = self.is_divergent();
        self.blocks
            .push((Scope { number: self.is_open.len(), first_value: self.values.len(), is_divergent }, Block::new()));
        self.is_open.push(true);
    }

    pub fn close(&mut self) -> Block {
        self.catch_up();
        let (scope, block) = self.blocks.pop().expect("a block is open");
        self.is_open[scope.number] = false;
        self.facts.retain(|fact| fact.depth <= self.blocks.len());
        block
    }

    /// Opens a loop's body, and gives its index.
    pub fn open_loop(&mut self, count: u32) -> ValueId {
        self.forget_mutable_memory();
        self.open();
        let index = self.create(Op::Bound, Word::I32);
        self.loops.push(ahead::OpenLoop { index, count, depth: self.blocks.len(), fetches: Vec::new() });
        self.narrow(index, Interval { lo: 0, hi: i64::from(count) - 1 })
    }

    pub fn close_loop(&mut self) {
        let (body, first) = (self.close(), self.int(0));
        let ahead::OpenLoop { index, count, fetches, .. } = self.loops.pop().expect("a loop is open");
        self.fetch(&fetches, index, first);
        self.push(Stmt::For { index, count, body });
    }

    /// Opens a block in which `condition` is known to hold.
    pub fn open_if(&mut self, condition: ValueId) {
        self.open();
        self.blocks.last_mut().expect("a block is open").0.is_divergent |= self.knowledge[condition.index()].varies;
        self.assume(condition);
    }

    pub fn close_if(&mut self, condition: ValueId) {
        let then = self.close();
        self.push(Stmt::If { condition, then, otherwise: Block::new() });
    }
}
