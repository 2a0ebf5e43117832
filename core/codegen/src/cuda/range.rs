//! A range analysis that finds the integer operations which can't overflow.
//!
//! The kernel IR's integers wrap, while C++ may assume that signed ones don't. Writing every sum as a wrapping one
//! would be right, but only a plain one lets the compiler fold a constant offset into an address.

use index_vec::{IndexVec, index_vec};
use tintype_ir::interval::Interval;
use tintype_plan::{Binary, Kernel, Op, ValueId, Word};

pub struct Ranges<'a> {
    kernel: &'a Kernel,
    /// `None` for a value that may have wrapped, or of which nothing is known.
    known: IndexVec<ValueId, Option<Interval>>,
}

impl<'a> Ranges<'a> {
    pub fn new(kernel: &'a Kernel) -> Self {
        Self { kernel, known: index_vec![None; kernel.values.len()] }
    }

    /// Records a value whose operands were defined before it, and says whether it is sure not to wrap.
    pub fn define(&mut self, id: ValueId) -> bool {
        let whole = self.kernel.values[id].ty.interval();
        self.known[id] = self.exact(id).filter(|&exact| whole.contains(exact));
        self.known[id].is_some()
    }

    pub fn define_loop(&mut self, index: ValueId, count: u32) {
        self.known[index] = Some(Interval::below(count));
    }

    /// A later statement may define the same id as any value.
    pub fn end_loop(&mut self, index: ValueId) {
        self.known[index] = None;
    }

    fn of(&self, id: ValueId) -> Interval {
        let value = &self.kernel.values[id];
        match value.op {
            Op::Const(bits) => Interval::point(value.ty.integer(bits)),
            _ => self.known[id].unwrap_or(value.ty.interval()),
        }
    }

    /// The interval of the result before it wraps.
    fn exact(&self, id: ValueId) -> Option<Interval> {
        let is_integer = |id: ValueId| matches!(self.kernel.values[id].ty, Word::I32 | Word::U32);
        match self.kernel.values[id].op {
            _ if !is_integer(id) => None,
            Op::WorkgroupId(axis) => Some(Interval::below(self.kernel.grid[usize::from(axis)])),
            Op::ThreadId(axis) => Some(Interval::below(self.kernel.workgroup_size[usize::from(axis)])),
            Op::Unary(op, operand) => op.interval(|| is_integer(operand).then(|| self.of(operand))),
            // C++17 leaves the left shift of a negative number undefined.
            Op::Binary(Binary::Shl, left, _) if self.of(left).lo < 0 => None,
            // Sign flips are written with these, some to work round a driver's fault. What follows them stays unsigned.
            Op::Binary(Binary::Or | Binary::Xor, left, right) if self.of(left).union(self.of(right)).lo < 0 => None,
            Op::Binary(op, left, right) => op.interval(self.of(left), self.of(right)),
            Op::Select { then, otherwise, .. } => Some(self.of(then).union(self.of(otherwise))),
            _ => None,
        }
    }
}
