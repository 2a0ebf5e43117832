//! Barrier elimination: removes each barrier that separates no hazard on a workgroup array.
//!
//! The walk puts a barrier after every stage. One stays only if the code on one side writes an array that the code on
//! the other reads or writes.

use index_vec::IndexVec;
use rustc_hash::FxHashSet;
use tintype_plan::{Block, Kernel, Memory, MemoryId, Op, Space, Stmt, Value, ValueId};

/// The workgroup arrays that some statements access.
#[derive(Default)]
struct Accesses {
    read: FxHashSet<MemoryId>,
    written: FxHashSet<MemoryId>,
}

struct BarrierElimination<'a> {
    values: &'a IndexVec<ValueId, Value>,
    memories: &'a IndexVec<MemoryId, Memory>,
}

pub fn eliminate_barriers(Kernel { body, values, memories, barriers_order_buffers, .. }: &mut Kernel) {
    if !*barriers_order_buffers && memories.iter().any(|memory| memory.space == Space::Workgroup) {
        BarrierElimination { values, memories }.visit(body, true);
    }
}

impl BarrierElimination<'_> {
    /// An inner block keeps its first and last barriers, since the code around it is not looked at.
    fn visit(&self, block: &mut Block, is_outermost: bool) {
        for statement in block.iter_mut() {
            match statement {
                Stmt::If { then, otherwise, .. } => {
                    [then, otherwise].into_iter().for_each(|arm| self.visit(arm, false))
                }
                Stmt::For { body, .. } => self.visit(body, false),
                _ => {}
            }
        }
        if !block.contains(&Stmt::Barrier) {
            return;
        }
        let segments: Vec<Accesses> = block.split(|it| *it == Stmt::Barrier).map(|it| self.accesses(it)).collect();
        let (last, mut segments) = (segments.len() - 2, segments.into_iter());
        let mut before = segments.next().unwrap_or_default();
        let mut are_needed = segments.enumerate().map(|(position, after)| {
            let is_needed = (!is_outermost && (position == 0 || position == last)) || before.conflicts_with(&after);
            if is_needed {
                before = Accesses::default();
            }
            before.read.extend(after.read);
            before.written.extend(after.written);
            is_needed
        });
        block.retain(|statement| *statement != Stmt::Barrier || are_needed.next() == Some(true));
    }

    fn accesses(&self, statements: &[Stmt]) -> Accesses {
        let (mut accesses, mut pending) = (Accesses::default(), Vec::from_iter(statements));
        while let Some(statement) = pending.pop() {
            pending.extend(statement.inner_blocks().flatten());
            let (set, memory) = match *statement {
                Stmt::Let(value) => match self.values[value].op {
                    Op::Load { memory, .. } | Op::LoadVector { memory, .. } => (&mut accesses.read, memory),
                    _ => continue,
                },
                Stmt::Store { memory, .. }
                | Stmt::StoreVector { memory, .. }
                | Stmt::Atomic { memory, .. }
                | Stmt::AtomicUpdate { memory, .. } => (&mut accesses.written, memory),
                Stmt::If { .. }
                | Stmt::For { .. }
                | Stmt::Break(_)
                | Stmt::Barrier
                | Stmt::Matrix(_)
                | Stmt::Evaluated { .. } => {
                    continue;
                }
            };
            set.extend((self.memories[memory].space == Space::Workgroup).then_some(memory));
        }
        accesses
    }
}

impl Accesses {
    fn conflicts_with(&self, other: &Accesses) -> bool {
        !self.written.is_disjoint(&other.written)
            || !self.written.is_disjoint(&other.read)
            || !self.read.is_disjoint(&other.written)
    }
}
