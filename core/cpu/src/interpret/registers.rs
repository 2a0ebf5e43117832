//! The values of a kernel, for all the threads of one workgroup.

use super::cell::Cell;
use tintype_plan::{Kernel, Op, Stmt, ValueId};

/// Where a value is kept: in a cell for each thread, or in one cell if the threads can't disagree on it.
#[derive(Clone, Copy)]
pub struct Register {
    start: usize,
    /// 0 or 1.
    stride: usize,
}

impl Register {
    pub fn is_shared(self) -> bool {
        self.stride == 0
    }
}

pub struct Registers {
    cells: Vec<Cell>,
    /// `None` for a value that the body never mentions.
    places: Vec<Option<Register>>,
    threads: usize,
}

impl Registers {
    pub fn new(kernel: &Kernel, threads: usize) -> Self {
        let mut registers = Self { cells: Vec::new(), places: vec![None; kernel.values.len()], threads };
        registers.allocate_block(kernel, &kernel.body);
        registers
    }

    pub fn of(&self, id: ValueId) -> Register {
        self.places[id.index()].expect("the body mentions it")
    }

    /// One of the four words of a `LoadWide`.
    pub fn lane_of(&self, wide: ValueId, lane: usize) -> Register {
        Register { start: self.of(wide).start + lane * self.threads, stride: 1 }
    }

    #[inline]
    pub fn get(&self, register: Register, thread: usize) -> Cell {
        self.cells[register.start + thread * register.stride]
    }

    #[inline]
    pub fn set(&mut self, register: Register, thread: usize, cell: Cell) {
        self.cells[register.start + thread * register.stride] = cell;
    }

    fn allocate_block(&mut self, kernel: &Kernel, block: &[Stmt]) {
        for stmt in block {
            match *stmt {
                Stmt::Let(id) | Stmt::Atomic { old: Some(id), .. } => self.allocate(kernel, id),
                Stmt::For { index, .. } => self.places[index.index()] = Some(self.reserve(None, Cell::UNWRITTEN)),
                Stmt::AtomicUpdate { old, .. } => self.allocate(kernel, old),
                _ => {}
            }
            stmt.inner_blocks().for_each(|inner| self.allocate_block(kernel, inner));
            stmt.reads().for_each(|id| self.allocate(kernel, id));
        }
    }

    fn allocate(&mut self, kernel: &Kernel, id: ValueId) {
        if self.places[id.index()].is_some() {
            return;
        }
        let op = kernel.values[id].op;
        // Operands come first, so this only ever finds constants.
        op.operands().for_each(|operand| self.allocate(kernel, operand));
        self.places[id.index()] = Some(match op {
            Op::Const(bits) if kernel.repairs.zeros.contains(&id) => {
                self.reserve(None, Cell { bits, ..Cell::UNWRITTEN })
            }
            Op::Const(bits) => self.reserve(None, Cell::defined(bits)),
            Op::Lane { wide, lane } => self.lane_of(wide, lane.into()),
            Op::LoadWide { .. } => self.reserve(Some(4), Cell::UNWRITTEN),
            Op::ThreadId(_) | Op::Load { .. } | Op::Bound => self.reserve(Some(1), Cell::UNWRITTEN),
            _ => {
                let varies = op.operands().any(|operand| !self.of(operand).is_shared());
                self.reserve(varies.then_some(1), Cell::UNWRITTEN)
            }
        });
    }

    fn reserve(&mut self, words_per_thread: Option<usize>, initial: Cell) -> Register {
        let start = self.cells.len();
        self.cells.resize(start + words_per_thread.map_or(1, |words| words * self.threads), initial);
        Register { start, stride: words_per_thread.is_some().into() }
    }
}
