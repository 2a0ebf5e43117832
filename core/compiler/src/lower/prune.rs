//! Removes what a finished kernel doesn't need: unused values, stores to registers never read, and empty blocks.

use index_vec::IndexVec;
use tintype_plan::{Block, Kernel, MemoryId, Op, Space, Stmt, ValueId};

struct Liveness<'a> {
    kernel: &'a Kernel,
    values: Vec<bool>,
    memories: Vec<bool>,
    /// Whether the last pass found a memory newly needed, whose stores it may have passed over.
    grew: bool,
}

pub fn prune(kernel: &mut Kernel) {
    let (values, memories) = (vec![false; kernel.values.len()], vec![false; kernel.memories.len()]);
    let mut liveness = Liveness { kernel, values, memories, grew: true };
    while std::mem::take(&mut liveness.grew) {
        liveness.visit(&kernel.body);
    }
    let Liveness { values, memories, .. } = liveness;

    let mut kept = IndexVec::new();
    let live =
        kernel.memories.iter_enumerated().map(|(id, memory)| memories[id.index()].then(|| kept.push(memory.clone())));
    let renumbered: Vec<Option<MemoryId>> = live.collect();
    kernel.memories = kept;
    for value in kernel.values.indices().filter(|value| values[value.index()]) {
        if let Op::Load { memory, .. } | Op::LoadWide { memory, .. } = &mut kernel.values[value].op {
            *memory = renumbered[memory.index()].expect("a live load keeps its memory");
        }
    }
    sweep(&mut kernel.body, &values, &renumbered);
    if !kernel.values.iter_enumerated().any(|(id, value)| values[id.index()] && matches!(value.op, Op::Param(_))) {
        kernel.params.clear();
    }
}

impl Liveness<'_> {
    /// Marks backwards, and says whether anything in `block` stays.
    fn visit(&mut self, block: &Block) -> bool {
        block.iter().rev().fold(false, |stays, statement| self.visit_statement(statement) | stays)
    }

    fn visit_statement(&mut self, statement: &Stmt) -> bool {
        match *statement {
            Stmt::Let(value) if self.values[value.index()] => {
                let op = self.kernel.values[value].op;
                if let Op::Load { memory, .. } | Op::LoadWide { memory, .. } = op {
                    self.need_memory(memory);
                }
                self.need(op.operands())
            }
            Stmt::Let(_) => false,
            Stmt::Store { memory, index, value } | Stmt::Atomic { memory, index, value, .. } => {
                self.keeps_writes(memory) && self.need([index, value])
            }
            Stmt::StoreWide { memory, index, values } => {
                self.keeps_writes(memory) && self.need(values) && self.need([index])
            }
            Stmt::AtomicUpdate { memory, index, ref body, new, .. } => {
                self.keeps_writes(memory) && (self.need([index, new]) | self.visit(body))
            }
            Stmt::If { condition, ref then, ref otherwise } => {
                (self.visit(then) | self.visit(otherwise)) && self.need([condition])
            }
            Stmt::For { ref body, .. } => self.visit(body),
            Stmt::Barrier | Stmt::Evaluated { .. } => true,
        }
    }

    fn need(&mut self, values: impl IntoIterator<Item = ValueId>) -> bool {
        values.into_iter().for_each(|value| self.values[value.index()] = true);
        true
    }

    fn need_memory(&mut self, memory: MemoryId) {
        let was_needed = std::mem::replace(&mut self.memories[memory.index()], true);
        self.grew |= !was_needed && self.kernel.memories[memory].space == Space::Private;
    }

    fn keeps_writes(&mut self, memory: MemoryId) -> bool {
        if self.kernel.memories[memory].space != Space::Private {
            self.need_memory(memory);
        }
        self.memories[memory.index()]
    }
}

fn sweep(block: &mut Block, values: &[bool], memories: &[Option<MemoryId>]) {
    let renumber = |memory: &mut MemoryId| memories[memory.index()].map(|new| *memory = new).is_some();
    block.retain_mut(|statement| match statement {
        Stmt::Let(value) => values[value.index()],
        Stmt::Store { memory, .. } | Stmt::StoreWide { memory, .. } | Stmt::Atomic { memory, .. } => renumber(memory),
        Stmt::AtomicUpdate { memory, body, .. } => {
            sweep(body, values, memories);
            renumber(memory)
        }
        Stmt::If { then, otherwise, .. } => {
            sweep(then, values, memories);
            sweep(otherwise, values, memories);
            !then.is_empty() || !otherwise.is_empty()
        }
        Stmt::For { body, .. } => {
            sweep(body, values, memories);
            !body.is_empty()
        }
        Stmt::Barrier | Stmt::Evaluated { .. } => true,
    });
}
