//! The values of a kernel, for all the threads of one workgroup.

use index_vec::{IndexVec, index_vec};
use tintype_plan::{Kernel, Op, Stmt, ValueId, Word, fold_f64};

use super::shadow::ShadowWord;

/// Where a value is kept: in a cell for each thread, or in one cell if it is uniform across the workgroup.
#[derive(Clone, Copy)]
pub struct Register {
    start: usize,
    /// 0 or 1.
    stride: usize,
}

impl Register {
    pub fn is_uniform(self) -> bool {
        self.stride == 0
    }
}

pub struct Registers {
    cells: Vec<ShadowWord>,
    /// `None` for a value that the body never mentions.
    assigned: IndexVec<ValueId, Option<Register>>,
    threads: usize,
}

impl Registers {
    pub fn new(kernel: &Kernel, threads: usize) -> Self {
        let mut registers = Self { cells: Vec::new(), assigned: index_vec![None; kernel.values.len()], threads };
        registers.allocate_block(kernel, &kernel.body);
        registers
    }

    pub fn of(&self, id: ValueId) -> Register {
        self.assigned[id].expect("the body mentions it")
    }

    /// One of the four words of a `LoadVector`.
    pub fn lane_of(&self, vector: ValueId, lane: usize) -> Register {
        Register { start: self.of(vector).start + lane * self.threads, stride: 1 }
    }

    /// Computes a value whose operation takes or gives an `F64`, which has a lane for each of its words.
    pub fn compute_with_f64(&mut self, kernel: &Kernel, id: ValueId, thread: usize) {
        let (ty, mut undefined) = (|id: ValueId| kernel.values[id].ty, 0);
        let mut get = |id: ValueId| {
            let low = self.get(self.of(id), thread);
            let high = if ty(id) == Word::F64 { self.get(self.lane_of(id, 1), thread).bits } else { 0 };
            undefined |= low.undefined;
            u64::from(high) << 32 | u64::from(low.bits)
        };
        let bits = match kernel.values[id].op {
            Op::Unary(op, operand) => fold_f64::unary(op, ty(operand), ty(id), get(operand)),
            Op::Binary(op, left, right) => fold_f64::binary(op, ty(left), get(left), get(right)),
            op => unreachable!("{op:?} takes no F64"),
        };
        self.set(self.of(id), thread, ShadowWord::defined(bits as u32).tainted_by(undefined, ty(id)));
        if ty(id) == Word::F64 {
            self.set(self.lane_of(id, 1), thread, ShadowWord::defined((bits >> 32) as u32));
        }
    }

    #[inline]
    pub fn get(&self, register: Register, thread: usize) -> ShadowWord {
        self.cells[register.start + thread * register.stride]
    }

    #[inline]
    pub fn set(&mut self, register: Register, thread: usize, cell: ShadowWord) {
        self.cells[register.start + thread * register.stride] = cell;
    }

    fn allocate_block(&mut self, kernel: &Kernel, block: &[Stmt]) {
        for stmt in block {
            match *stmt {
                Stmt::Let(id) | Stmt::Atomic { old: Some(id), .. } => self.allocate(kernel, id),
                Stmt::For { index, .. } => self.assigned[index] = Some(self.reserve(None, ShadowWord::UNWRITTEN)),
                Stmt::AtomicUpdate { old, .. } => self.allocate(kernel, old),
                _ => {}
            }
            stmt.inner_blocks().for_each(|inner| self.allocate_block(kernel, inner));
            stmt.reads().for_each(|id| self.allocate(kernel, id));
        }
    }

    fn allocate(&mut self, kernel: &Kernel, id: ValueId) {
        if self.assigned[id].is_some() {
            return;
        }
        let op = kernel.values[id].op;
        // Operands come first, so this only ever finds constants.
        op.operands().for_each(|operand| self.allocate(kernel, operand));
        self.assigned[id] = Some(match op {
            _ if kernel.values[id].ty == Word::F64 => self.reserve(Some(2), ShadowWord::UNWRITTEN),
            Op::Const(bits) if kernel.repairs.zeros.contains(&id) => {
                self.reserve(None, ShadowWord { bits, ..ShadowWord::UNWRITTEN })
            }
            Op::Const(bits) => self.reserve(None, ShadowWord::defined(bits)),
            Op::Lane { vector, lane } => self.lane_of(vector, lane.into()),
            Op::LoadVector { .. } => self.reserve(Some(4), ShadowWord::UNWRITTEN),
            Op::ThreadId(_) | Op::Load { .. } | Op::Shuffle { .. } | Op::Bound => {
                self.reserve(Some(1), ShadowWord::UNWRITTEN)
            }
            _ => {
                let varies = op.operands().any(|operand| !self.of(operand).is_uniform());
                self.reserve(varies.then_some(1), ShadowWord::UNWRITTEN)
            }
        });
    }

    fn reserve(&mut self, words_per_thread: Option<usize>, initial: ShadowWord) -> Register {
        let start = self.cells.len();
        self.cells.resize(start + words_per_thread.map_or(1, |words| words * self.threads), initial);
        Register { start, stride: words_per_thread.is_some().into() }
    }
}
