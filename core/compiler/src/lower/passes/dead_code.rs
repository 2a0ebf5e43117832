//! Dead code elimination: removes unused values, stores to private memory that is never read, and empty blocks.
//!
//! Afterwards every memory is used, and the kernel has params only if it reads one. Dead values stay in the arena, but
//! no statement defines them.

use index_vec::IndexVec;
use tintype_plan::{Block, Kernel, MemoryId, Op, Space, Stmt, ValueId};

struct Liveness<'a> {
    kernel: &'a Kernel,
    values: Vec<bool>,
    memories: Vec<bool>,
    /// A private memory or a break's condition became live in the last sweep, which may have skipped what defines it.
    changed: bool,
}

pub fn eliminate_dead_code(kernel: &mut Kernel) {
    let (values, memories) = (vec![false; kernel.values.len()], vec![false; kernel.memories.len()]);
    let mut liveness = Liveness { kernel, values, memories, changed: true };
    while std::mem::take(&mut liveness.changed) {
        liveness.visit(&kernel.body);
    }
    let Liveness { values, memories, .. } = liveness;

    let mut kept = IndexVec::new();
    let live =
        kernel.memories.iter_enumerated().map(|(id, memory)| memories[id.index()].then(|| kept.push(memory.clone())));
    let renumbered: Vec<Option<MemoryId>> = live.collect();
    kernel.memories = kept;
    for value in kernel.values.indices().filter(|value| values[value.index()]) {
        if let Op::Load { memory, .. } | Op::LoadVector { memory, .. } = &mut kernel.values[value].op {
            *memory = renumbered[memory.index()].expect("a live load keeps its memory");
        }
    }
    sweep(&mut kernel.body, &values, &renumbered);
    if !kernel.values.iter_enumerated().any(|(id, value)| values[id.index()] && matches!(value.op, Op::Param(_))) {
        kernel.params.clear();
    }
}

impl Liveness<'_> {
    /// Propagates liveness backwards, and says whether anything in `block` is live.
    fn visit(&mut self, block: &Block) -> bool {
        block.iter().rev().fold(false, |any_live, statement| self.visit_statement(statement) | any_live)
    }

    fn visit_statement(&mut self, statement: &Stmt) -> bool {
        match *statement {
            Stmt::Let(value) if self.values[value.index()] => {
                let op = self.kernel.values[value].op;
                if let Op::Load { memory, .. } | Op::LoadVector { memory, .. } = op {
                    self.mark_memory_live(memory);
                }
                self.mark_live(op.operands())
            }
            Stmt::Let(_) => false,
            Stmt::Store { memory, index, value } | Stmt::Atomic { memory, index, value, .. } => {
                self.are_writes_live(memory) && self.mark_live([index, value])
            }
            Stmt::StoreVector { memory, index, values } => {
                self.are_writes_live(memory) && self.mark_live(values) && self.mark_live([index])
            }
            Stmt::AtomicUpdate { memory, index, ref body, new, .. } => {
                self.are_writes_live(memory) && (self.mark_live([index, new]) | self.visit(body))
            }
            Stmt::If { condition, ref then, ref otherwise } => {
                (self.visit(then) | self.visit(otherwise)) && self.mark_live([condition])
            }
            Stmt::For { ref body, .. } => {
                let is_live = self.visit(body);
                for condition in body.iter().filter(|it| is_live && it.is_break()).flat_map(Stmt::reads) {
                    self.changed |= !std::mem::replace(&mut self.values[condition.index()], true);
                }
                is_live
            }
            Stmt::Break(_) => false,
            Stmt::Matrix(matrix) => {
                matrix.memories().for_each(|memory| self.mark_memory_live(memory));
                self.mark_live(statement.reads())
            }
            Stmt::Barrier | Stmt::Evaluated { .. } => true,
        }
    }

    fn mark_live(&mut self, values: impl IntoIterator<Item = ValueId>) -> bool {
        values.into_iter().for_each(|value| self.values[value.index()] = true);
        true
    }

    fn mark_memory_live(&mut self, memory: MemoryId) {
        let was_live = std::mem::replace(&mut self.memories[memory.index()], true);
        self.changed |= !was_live && self.kernel.memories[memory].space == Space::Private;
    }

    fn are_writes_live(&mut self, memory: MemoryId) -> bool {
        if self.kernel.memories[memory].space != Space::Private {
            self.mark_memory_live(memory);
        }
        self.memories[memory.index()]
    }
}

fn sweep(block: &mut Block, values: &[bool], memories: &[Option<MemoryId>]) {
    let renumber = |memory: &mut MemoryId| memories[memory.index()].map(|new| *memory = new).is_some();
    block.retain_mut(|statement| match statement {
        Stmt::Let(value) | Stmt::Break(value) => values[value.index()],
        Stmt::Store { memory, .. } | Stmt::StoreVector { memory, .. } | Stmt::Atomic { memory, .. } => renumber(memory),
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
        Stmt::Matrix(matrix) => matrix.memories_mut().into_iter().flatten().all(renumber),
        Stmt::Barrier | Stmt::Evaluated { .. } => true,
    });
}
