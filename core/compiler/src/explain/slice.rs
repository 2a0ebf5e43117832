//! A program slice of a kernel: the statements that decide its data-independent branches. It is small, and quick to
//! run.

use tintype_plan::{Block, Kernel, MemoryId, Op, Space, Stmt, ValueId};

/// The slice of one block.
pub struct Slice<'k> {
    pub block: &'k Block,
    /// Its index among all the kernel's blocks.
    pub number: usize,
    pub steps: Vec<Step<'k>>,
}

pub enum Step<'k> {
    Let(ValueId),
    /// To private memory, such as the record of a sliding window.
    Store {
        memory: MemoryId,
        index: ValueId,
        value: ValueId,
    },
    /// The condition is `None` if it depends on data.
    If {
        condition: Option<ValueId>,
        then: Slice<'k>,
        otherwise: Slice<'k>,
    },
    For {
        index: ValueId,
        count: u32,
        variation: Variation,
        body: Slice<'k>,
    },
}

/// What the branches in a loop's body depend on.
#[derive(Clone, Copy, PartialEq)]
pub enum Variation {
    Invariant,
    ByIndex,
    ByEarlierIterations,
}

/// Gives the kernel's body, and the number of its blocks.
pub fn slice(kernel: &Kernel) -> (Slice<'_>, usize) {
    let memories = kernel.memories.as_raw_slice();
    let mut slicer = Slicer {
        kernel,
        is_tainted: kernel.values.iter().map(|value| !matches!(value.op, Op::Const(_))).collect(),
        is_memory_tainted: memories.iter().map(|memory| memory.space != Space::Private).collect(),
        is_needed: vec![false; kernel.values.len()],
        is_read: vec![false; memories.len()],
        changed: true,
        blocks: 0,
    };
    while std::mem::take(&mut slicer.changed) {
        slicer.propagate_taint(&kernel.body, false);
    }
    loop {
        slicer.blocks = 0;
        let body = slicer.slice_block(&kernel.body);
        if !std::mem::take(&mut slicer.changed) {
            return (body, slicer.blocks);
        }
    }
}

struct Slicer<'k> {
    kernel: &'k Kernel,
    is_tainted: Vec<bool>,
    is_memory_tainted: Vec<bool>,
    is_needed: Vec<bool>,
    /// Whether a needed value is loaded from the memory.
    is_read: Vec<bool>,
    /// Whether this pass changed a fact about a memory, so that the fixed point needs another.
    changed: bool,
    blocks: usize,
}

impl<'k> Slicer<'k> {
    fn propagate_taint(&mut self, block: &Block, is_control_tainted: bool) {
        // The slice has no breaks, so it counts a loop's steps up to their bound.
        let is_control_tainted = is_control_tainted || block.iter().any(Stmt::is_break);
        for stmt in block {
            let reads_tainted = is_control_tainted || stmt.reads().any(|id| self.is_tainted[id.index()]);
            match *stmt {
                Stmt::Let(id) => {
                    let op = self.kernel.values[id].op;
                    let is_source = match op {
                        Op::Const(_) | Op::WorkgroupId(_) | Op::ThreadId(_) | Op::Param(_) => false,
                        Op::Unary(..) | Op::Binary(..) | Op::Select { .. } => false,
                        Op::Load { memory, .. } => self.is_memory_tainted[memory.index()],
                        _ => true,
                    };
                    self.is_tainted[id.index()] = is_source || op.operands().any(|id| self.is_tainted[id.index()]);
                }
                Stmt::Store { .. } if !reads_tainted => {}
                Stmt::Store { memory, .. } | Stmt::StoreVector { memory, .. } => {
                    self.changed |= !std::mem::replace(&mut self.is_memory_tainted[memory.index()], true);
                }
                Stmt::For { index, .. } => self.is_tainted[index.index()] = false,
                _ => {}
            }
            stmt.inner_blocks().for_each(|inner| self.propagate_taint(inner, reads_tainted));
        }
    }

    /// A backward pass, so that a value's uses are seen before its definition.
    fn slice_block(&mut self, block: &'k Block) -> Slice<'k> {
        let mut steps: Vec<Step> = block.iter().rev().filter_map(|stmt| self.step(stmt)).collect();
        steps.reverse();
        self.blocks += 1;
        Slice { block, number: self.blocks - 1, steps }
    }

    fn step(&mut self, stmt: &'k Stmt) -> Option<Step<'k>> {
        match *stmt {
            Stmt::Let(id) if self.is_needed[id.index()] => {
                let op = self.kernel.values[id].op;
                if let Op::Load { memory, .. } = op {
                    self.changed |= !std::mem::replace(&mut self.is_read[memory.index()], true);
                }
                self.need(op.operands());
                Some(Step::Let(id))
            }
            Stmt::Store { memory, index, value } if self.is_read[memory.index()] => {
                self.need([index, value]);
                Some(Step::Store { memory, index, value })
            }
            Stmt::If { condition, ref then, ref otherwise } => {
                let condition = (!self.is_tainted[condition.index()]).then_some(condition);
                self.need(condition);
                Some(Step::If { condition, then: self.slice_block(then), otherwise: self.slice_block(otherwise) })
            }
            Stmt::For { index, count, ref body } => {
                let body = self.slice_block(body);
                let variation = match (body.stores(), self.is_needed[index.index()]) {
                    (true, _) => Variation::ByEarlierIterations,
                    (false, true) => Variation::ByIndex,
                    (false, false) => Variation::Invariant,
                };
                Some(Step::For { index, count, variation, body })
            }
            _ => None,
        }
    }

    fn need(&mut self, values: impl IntoIterator<Item = ValueId>) {
        values.into_iter().for_each(|id| self.is_needed[id.index()] = true);
    }
}

impl Slice<'_> {
    fn stores(&self) -> bool {
        self.steps.iter().any(|step| match step {
            Step::Let(_) => false,
            Step::Store { .. } => true,
            Step::If { then, otherwise, .. } => then.stores() || otherwise.stores(),
            Step::For { body, .. } => body.stores(),
        })
    }

    /// The steps that a thread takes if it samples at most `samples` iterations of each loop.
    pub fn cost(&self, samples: u32) -> u64 {
        let cost = |step: &Step| match step {
            Step::Let(_) | Step::Store { .. } => 1,
            Step::If { then, otherwise, .. } => then.cost(samples).saturating_add(otherwise.cost(samples)),
            Step::For { variation: Variation::Invariant, body, .. } => body.cost(samples),
            Step::For { count, body, .. } => body.cost(samples).saturating_mul(samples.min(*count).into()),
        };
        self.steps.iter().map(cost).fold(1, u64::saturating_add)
    }
}
