//! The part of a kernel that decides its branches without reading data. It is a small part, and quick to run.

use tintype_plan::{Block, Kernel, MemoryId, Op, Space, Stmt, ValueId};

/// A block of the kernel, cut down.
pub struct Slice<'k> {
    pub block: &'k Block,
    /// Its place among all the kernel's blocks.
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
        rounds: Rounds,
        body: Slice<'k>,
    },
}

/// How the rounds of a loop differ, as far as branches go.
#[derive(Clone, Copy, PartialEq)]
pub enum Rounds {
    Alike,
    ByIndex,
    ByHistory,
}

/// Gives the kernel's body, and the number of its blocks.
pub fn slice(kernel: &Kernel) -> (Slice<'_>, usize) {
    let memories = kernel.memories.as_raw_slice();
    let mut slicer = Slicer {
        kernel,
        is_data: kernel.values.iter().map(|value| !matches!(value.op, Op::Const(_))).collect(),
        holds_data: memories.iter().map(|memory| memory.space != Space::Private).collect(),
        is_needed: vec![false; kernel.values.len()],
        is_read: vec![false; memories.len()],
        changed: true,
        blocks: 0,
    };
    while std::mem::take(&mut slicer.changed) {
        slicer.follow_data(&kernel.body, false);
    }
    loop {
        slicer.blocks = 0;
        let body = slicer.cut(&kernel.body);
        if !std::mem::take(&mut slicer.changed) {
            return (body, slicer.blocks);
        }
    }
}

struct Slicer<'k> {
    kernel: &'k Kernel,
    is_data: Vec<bool>,
    holds_data: Vec<bool>,
    is_needed: Vec<bool>,
    /// Whether a needed value is loaded from the memory.
    is_read: Vec<bool>,
    /// Whether this pass learnt something about a memory, which an earlier statement may care about.
    changed: bool,
    blocks: usize,
}

impl<'k> Slicer<'k> {
    fn follow_data(&mut self, block: &Block, is_under_data: bool) {
        for stmt in block {
            let reads_data = is_under_data || stmt.reads().any(|id| self.is_data[id.index()]);
            match *stmt {
                Stmt::Let(id) => {
                    let op = self.kernel.values[id].op;
                    let brings_data = match op {
                        Op::Const(_) | Op::WorkgroupId(_) | Op::ThreadId(_) | Op::Param(_) => false,
                        Op::Unary(..) | Op::Binary(..) | Op::Select { .. } => false,
                        Op::Load { memory, .. } => self.holds_data[memory.index()],
                        _ => true,
                    };
                    self.is_data[id.index()] = brings_data || op.operands().any(|id| self.is_data[id.index()]);
                }
                Stmt::Store { .. } if !reads_data => {}
                Stmt::Store { memory, .. } | Stmt::StoreVector { memory, .. } => {
                    self.changed |= !std::mem::replace(&mut self.holds_data[memory.index()], true);
                }
                Stmt::For { index, .. } => self.is_data[index.index()] = false,
                _ => {}
            }
            stmt.inner_blocks().for_each(|inner| self.follow_data(inner, reads_data));
        }
    }

    /// Goes backwards, so that it knows what is needed when it meets the definition.
    fn cut(&mut self, block: &'k Block) -> Slice<'k> {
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
                let condition = (!self.is_data[condition.index()]).then_some(condition);
                self.need(condition);
                Some(Step::If { condition, then: self.cut(then), otherwise: self.cut(otherwise) })
            }
            Stmt::For { index, count, ref body } => {
                let body = self.cut(body);
                let rounds = match (body.stores(), self.is_needed[index.index()]) {
                    (true, _) => Rounds::ByHistory,
                    (false, true) => Rounds::ByIndex,
                    (false, false) => Rounds::Alike,
                };
                Some(Step::For { index, count, rounds, body })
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

    /// The steps that a thread takes if it samples at most so many rounds of each loop.
    pub fn cost(&self, samples: u32) -> u64 {
        let cost = |step: &Step| match step {
            Step::Let(_) | Step::Store { .. } => 1,
            Step::If { then, otherwise, .. } => then.cost(samples).saturating_add(otherwise.cost(samples)),
            Step::For { rounds: Rounds::Alike, body, .. } => body.cost(samples),
            Step::For { count, body, .. } => body.cost(samples).saturating_mul(samples.min(*count).into()),
        };
        self.steps.iter().map(cost).fold(1, u64::saturating_add)
    }
}
