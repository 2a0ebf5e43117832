//! Which integer operations can't overflow.
//!
//! The kernel IR's integers wrap, while C++ may assume that signed ones don't. Writing every sum as a wrapping one
//! would be right, but only a plain one lets the compiler fold a constant offset into an address.

use tintype_plan::{Binary, Kernel, Op, Unary, ValueId, Word};

/// The least and the greatest value.
type Range = (i64, i64);

pub struct Ranges<'a> {
    kernel: &'a Kernel,
    /// `None` for a value that may have wrapped, or of which nothing is known.
    known: Vec<Option<Range>>,
}

impl<'a> Ranges<'a> {
    pub fn new(kernel: &'a Kernel) -> Self {
        Self { kernel, known: vec![None; kernel.values.len()] }
    }

    /// Takes in a value whose operands were defined before it, and says whether it is sure not to wrap.
    pub fn define(&mut self, id: ValueId) -> bool {
        let (least, most) = whole(self.kernel.values[id].ty);
        self.known[id.index()] = self.unwrapped(id).filter(|&(low, high)| least <= low && high <= most);
        self.known[id.index()].is_some()
    }

    pub fn define_loop(&mut self, index: ValueId, count: u32) {
        self.known[index.index()] = Some(below(count));
    }

    fn of(&self, id: ValueId) -> Range {
        let value = &self.kernel.values[id];
        match (value.op, value.ty) {
            (Op::Const(bits), Word::I32) => ((bits as i32).into(), (bits as i32).into()),
            (Op::Const(bits), _) => (bits.into(), bits.into()),
            _ => self.known[id.index()].unwrap_or(whole(value.ty)),
        }
    }

    fn unwrapped(&self, id: ValueId) -> Option<Range> {
        let is_integer = |id: ValueId| matches!(self.kernel.values[id].ty, Word::I32 | Word::U32);
        match self.kernel.values[id].op {
            _ if !is_integer(id) => None,
            Op::WorkgroupId(axis) => Some(below(self.kernel.grid[usize::from(axis)])),
            Op::ThreadId(axis) => Some(below(self.kernel.workgroup_size[usize::from(axis)])),
            Op::Unary(op, operand) if is_integer(operand) => unary(op, self.of(operand)),
            Op::Binary(op, left, right) => binary(op, self.of(left), self.of(right)),
            Op::Select { then, otherwise, .. } => {
                let (then, otherwise) = (self.of(then), self.of(otherwise));
                Some((then.0.min(otherwise.0), then.1.max(otherwise.1)))
            }
            _ => None,
        }
    }
}

fn whole(ty: Word) -> Range {
    if ty == Word::I32 { (i32::MIN.into(), i32::MAX.into()) } else { (0, u32::MAX.into()) }
}

fn below(count: u32) -> Range {
    (0, i64::from(count.max(1)) - 1)
}

fn unary(op: Unary, (low, high): Range) -> Option<Range> {
    match op {
        Unary::Neg => Some((-high, -low)),
        Unary::Abs => Some((0, high.max(-low))),
        Unary::Bitcast => Some((low, high)),
        Unary::Count(_) => Some((0, 32)),
        _ => None,
    }
}

fn binary(op: Binary, a: Range, b: Range) -> Option<Range> {
    let corners = |apply: fn(i64, i64) -> i64| {
        let corners = [apply(a.0, b.0), apply(a.0, b.1), apply(a.1, b.0), apply(a.1, b.1)];
        corners.into_iter().min().zip(corners.into_iter().max())
    };
    let natural = |(low, high): Range| (low >= 0).then_some(high);
    match op {
        Binary::Add => corners(|a, b| a + b),
        Binary::Sub => corners(|a, b| a - b),
        Binary::Mul => corners(i64::saturating_mul),
        Binary::Div => corners(|a, b| a / b.max(1)),
        Binary::Min => corners(i64::min),
        Binary::Max => corners(i64::max),
        // C++17 leaves the left shift of a negative number undefined.
        Binary::Shl if a.0 >= 0 => corners(|a, b| a << b.min(31)),
        Binary::Shr => corners(|a, b| a >> b.min(31)),
        Binary::Rem => Some((0, a.1.min(b.1))),
        Binary::And => natural(a).into_iter().chain(natural(b)).min().map(|high| (0, high)),
        Binary::Or | Binary::Xor => Some((0, natural(a)? + natural(b)?)),
        _ => None,
    }
}
