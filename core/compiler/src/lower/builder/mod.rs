//! Builds a kernel's body in SSA form, simplifying as it goes.
//!
//! Pure operations are hash-consed within the open blocks. That is scoped value numbering: asking twice for one
//! computation gives one value, which is how the points of an unrolled tile share their loads and partial sums. Unused
//! values are left for dead code elimination.
//!
//! | File | Adds |
//! | --- | --- |
//! | [`simplify`] | Constant folding and algebraic identities |
//! | [`indices`], [`affine`] | A canonical form for indices |
//! | [`division`] | Euclidean division, with strength reduction |
//! | [`bit_fields`] | Bitwise operations on indices |
//! | [`range`], [`constraints`] | Value ranges, refined by the enclosing conditions |
//! | [`float_facts`] | Which floats can't be NaN or negative |
//! | [`upper_bound`] | Constant extents for footprints |
//! | [`versioning`] | The condition under which a tile needs no clamps or guards |
//! | [`sizes`] | Indices that follow from the sizes of a run, in a plan for a capacity |
//! | [`uniformity`] | Which values and blocks differ between threads |
//! | [`shuffle`] | Values from other threads |
//! | [`memory`] | Redundant load elimination and store-to-load forwarding |
//! | [`prefetch`] | Software pipelining of loads |
//! | [`pairs`] | Handles for 64-bit values |

mod affine;
mod bit_fields;
mod constraints;
mod division;
mod float_facts;
mod indices;
mod memory;
mod pairs;
mod prefetch;
mod range;
mod shuffle;
mod simplify;
mod sizes;
mod uniformity;
mod upper_bound;
mod versioning;

pub use affine::Affine;
pub use prefetch::PrefetchedFunc;
pub use shuffle::Segments;
pub use uniformity::End;

use std::sync::Arc;

use index_vec::IndexVec;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tintype_ir::FuncId;
use tintype_ir::diagnostic::Span;
use tintype_ir::interval::Interval;
use tintype_plan::{Block, Kernel, Memory, MemoryId, Op, Stmt, Value, ValueId, Word};

use constraints::Constraint;
use float_facts::FloatFacts;
use memory::KnownWords;
use pairs::Pair;
use prefetch::OpenLoop;
use versioning::Versioning;

/// A value for each component of a Func, or for each of its dimensions.
pub type Values = SmallVec<[ValueId; 4]>;

/// A block that is or was being built.
#[derive(Clone, Copy, Debug)]
pub struct Scope {
    number: usize,
    first_value: usize,
    /// Some of the workgroup's threads may skip it.
    is_divergent: bool,
}

#[derive(Clone, Debug)]
struct ValueInfo {
    /// Meaningless for floats.
    range: Interval,
    /// Knows nothing of an integer.
    float: FloatFacts,
    /// It depends on memory or a param. Other integers are indices, and are kept in affine form.
    is_data_dependent: bool,
    /// It may differ between the threads of a workgroup.
    is_varying: bool,
    form: Option<Affine>,
    /// It is this dividend over this divisor, rounded down.
    quotient: Option<(ValueId, i64)>,
    /// It is the remainder of this dividend by this divisor.
    remainder_of: Option<(ValueId, i64)>,
    /// It has the same low bits as this value, and this many of them.
    low_bits_of: Option<(ValueId, u32)>,
}

#[derive(Default)]
pub struct Builder {
    values: IndexVec<ValueId, Value>,
    memories: IndexVec<MemoryId, Memory>,
    /// The source text that new values are attributed to.
    span: Span,
    infos: IndexVec<ValueId, ValueInfo>,
    /// The value-numbering table. The last part of a key is the version of the memory that a load reads.
    numbering: FxHashMap<(Op, Word, u32), (Scope, ValueId)>,
    constants: FxHashMap<(u32, Word), ValueId>,
    /// The open blocks, innermost last.
    blocks: Vec<(Scope, Block)>,
    /// By scope number.
    is_open: Vec<bool>,
    loops: Vec<OpenLoop>,
    constraints: Vec<Constraint>,
    /// A count that changes whenever the memory's contents may have.
    versions: IndexVec<MemoryId, u32>,
    known_words: IndexVec<MemoryId, KnownWords>,
    /// Stores to buffers, sunk as far as they can go so that later loads are issued first.
    deferred_stores: Block,
    versioning: Option<Versioning>,
    pairs: FxHashMap<ValueId, Pair>,
    shuffle_memories: Vec<MemoryId>,
    /// The values that follow from the sizes of a run, each with what it is at the capacity.
    sizes: FxHashMap<ValueId, i64>,
    /// The kernel runs as it is written: its arithmetic is IEEE's, and no shader compiler rearranges it.
    pub is_for_cpu: bool,
}

/// Structured control flow for anything that emits code through a builder.
pub trait Emit: Sized {
    fn builder(&mut self) -> &mut Builder;

    /// Emits `body` under `condition`, with no branch if that is constant.
    fn if_then<E>(&mut self, condition: ValueId, body: impl FnOnce(&mut Self) -> Result<(), E>) -> Result<(), E> {
        match self.builder().const_bits(condition) {
            Some(0) => Ok(()),
            Some(_) => body(self),
            None => {
                self.builder().open_if(condition);
                body(self)?;
                self.builder().close_if(condition, Block::new());
                Ok(())
            }
        }
    }
}

impl Builder {
    /// Opens the kernel's outermost block.
    pub fn new(span: Span) -> Self {
        let mut build = Self { span, ..Self::default() };
        build.open();
        build
    }

    pub fn finish(mut self, name: String, workgroup_size: [u32; 3], grid: [u32; 3]) -> Kernel {
        let body = self.close();
        Kernel { name, workgroup_size, grid, body, memories: self.memories, values: self.values, ..Kernel::default() }
    }

    /// Attributes new values to `span`, and gives the span that it replaces.
    pub fn set_span(&mut self, span: Span) -> Span {
        std::mem::replace(&mut self.span, span)
    }

    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    pub fn op(&self, value: ValueId) -> Op {
        self.values[value].op
    }

    pub fn ty(&self, value: ValueId) -> Word {
        self.values[value].ty
    }

    fn info(&self, value: ValueId) -> &ValueInfo {
        &self.infos[value]
    }

    fn info_mut(&mut self, value: ValueId) -> &mut ValueInfo {
        &mut self.infos[value]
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

    pub fn const_bits(&self, value: ValueId) -> Option<u32> {
        match self.op(value) {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    pub fn is_const(&self, value: ValueId) -> bool {
        matches!(self.op(value), Op::Const(_))
    }

    pub fn const_int(&self, value: ValueId) -> Option<i64> {
        self.const_bits(value).map(|_| self.info(value).range.lo)
    }

    pub fn is_always(&self, condition: ValueId, outcome: bool) -> bool {
        self.const_bits(condition) == Some(outcome.into())
    }

    /// Keeps the first name that a value is given.
    pub fn name(&mut self, value: ValueId, name: &Arc<str>) {
        if self.values[value].name.is_none() && !self.is_const(value) {
            self.values[value].name = Some(name.clone());
        }
    }

    /// A workgroup ID or a thread ID, along an axis that is `extent` long.
    pub fn thread_coordinate(&mut self, op: Op, extent: u32) -> ValueId {
        if extent == 1 {
            return self.int(0);
        }
        let value = self.intern(op, Word::I32);
        self.refine_range(value, Interval::from_extent(0, extent.into()))
    }

    /// A value for a statement to define, such as the old word of an atomic.
    pub fn statement_result(&mut self, ty: Word) -> ValueId {
        let value = self.create(Op::Bound, ty);
        let info = self.info_mut(value);
        (info.is_data_dependent, info.is_varying) = (true, true);
        value
    }

    pub fn param(&mut self, index: usize, ty: Word) -> ValueId {
        self.intern(Op::Param(index as u32), ty)
    }

    /// Records a range that follows from how `value` was computed.
    pub fn refine_range(&mut self, value: ValueId, range: Interval) -> ValueId {
        let info = self.info_mut(value);
        info.range = range::meet(info.range, range);
        value
    }

    fn create(&mut self, op: Op, ty: Word) -> ValueId {
        let reads = matches!(op, Op::Load { .. } | Op::LoadVector { .. } | Op::Param(_));
        let is_data_dependent = reads || op.operands().any(|operand| self.info(operand).is_data_dependent);
        let range = self.range_of_op(op, ty);
        let float = if ty == Word::F32 { self.float_facts_of_op(op) } else { FloatFacts::default() };
        let is_varying = self.is_source_of_divergence(op) || op.operands().any(|operand| self.is_varying(operand));
        self.infos.push(ValueInfo {
            range,
            float,
            is_data_dependent,
            is_varying,
            form: None,
            quotient: None,
            remainder_of: None,
            low_bits_of: None,
        });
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

    /// Counts one evaluation of a stage, for the interpreter.
    pub fn mark_evaluation(&mut self, func: FuncId, stage: usize) {
        self.push(Stmt::Evaluated { func, stage: stage as u32 });
    }

    /// Adds a barrier, unless the last statement is one.
    pub fn barrier(&mut self) {
        self.flush_stores();
        if self.blocks.last().is_some_and(|(_, block)| block.last() != Some(&Stmt::Barrier)) {
            self.push(Stmt::Barrier);
        }
    }

    pub fn scope(&self) -> Scope {
        self.blocks.last().expect("a block is open").0
    }

    /// Whether `scope` encloses the current block, so that its values dominate it.
    pub fn is_open(&self, scope: Scope) -> bool {
        self.is_open[scope.number]
    }

    /// Whether it was defined in the current block. Only then may the current constraints refine it for good.
    fn is_local(&self, value: ValueId) -> bool {
        value.index() >= self.scope().first_value
    }

    pub fn open(&mut self) {
        self.flush_stores();
        let is_divergent = self.is_divergent();
        self.blocks
            .push((Scope { number: self.is_open.len(), first_value: self.values.len(), is_divergent }, Block::new()));
        self.is_open.push(true);
    }

    pub fn close(&mut self) -> Block {
        self.flush_stores();
        let (scope, block) = self.blocks.pop().expect("a block is open");
        self.is_open[scope.number] = false;
        self.constraints.retain(|constraint| constraint.depth <= self.blocks.len());
        block
    }

    /// Opens a loop's body, and gives its index.
    pub fn open_loop(&mut self, count: u32) -> ValueId {
        self.forget_mutable_memory();
        self.open();
        let index = self.create(Op::Bound, Word::I32);
        self.loops.push(OpenLoop { index, count, depth: self.blocks.len(), fetches: Vec::new() });
        self.refine_range(index, Interval::from_extent(0, count.into()))
    }

    pub fn is_in_loop(&self) -> bool {
        !self.loops.is_empty()
    }

    pub fn loop_depth(&self) -> usize {
        self.loops.len()
    }

    /// Leaves the loop if `condition` holds. The current block must be its body.
    pub fn break_if(&mut self, condition: ValueId) {
        if !self.is_always(condition, false) {
            self.flush_stores();
            self.push(Stmt::Break(condition));
            self.blocks.last_mut().expect("a block is open").0.is_divergent = true;
        }
    }

    pub fn close_loop(&mut self) {
        let (body, first) = (self.close(), self.int(0));
        let OpenLoop { index, count, fetches, .. } = self.loops.pop().expect("a loop is open");
        self.fetch(&fetches, index, first);
        self.push(Stmt::For { index, count, body });
    }

    /// Opens a block in which `condition` is known to hold.
    pub fn open_if(&mut self, condition: ValueId) {
        self.open();
        self.blocks.last_mut().expect("a block is open").0.is_divergent |= self.infos[condition].is_varying;
        self.assume(condition);
    }

    pub fn close_if(&mut self, condition: ValueId, otherwise: Block) {
        let then = self.close();
        self.push(Stmt::If { condition, then, otherwise });
    }
}
