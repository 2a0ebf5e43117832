//! Removes barriers that order nothing, such as one between two tiles of which neither reads the other.

use rustc_hash::FxHashSet;

use index_vec::IndexVec;
use tintype_plan::{Block, Kernel, Memory, MemoryId, Op, Space, Stmt, Value, ValueId};

/// The workgroup memories that some statements use.
#[derive(Default)]
struct Uses {
    read: FxHashSet<MemoryId>,
    written: FxHashSet<MemoryId>,
}

struct Thinner<'a> {
    values: &'a IndexVec<ValueId, Value>,
    memories: &'a IndexVec<MemoryId, Memory>,
}

pub fn thin_barriers(Kernel { body, values, memories, .. }: &mut Kernel) {
    if memories.iter().any(|memory| memory.space == Space::Workgroup) {
        Thinner { values, memories }.thin(body, true);
    }
}

impl Thinner<'_> {
    /// In a block that is not `is_whole`, nothing is known of what comes before the first barrier or after the last.
    fn thin(&self, block: &mut Block, is_whole: bool) {
        for statement in block.iter_mut() {
            match statement {
                Stmt::If { then, otherwise, .. } => [then, otherwise].into_iter().for_each(|arm| self.thin(arm, false)),
                Stmt::For { body, .. } => self.thin(body, false),
                _ => {}
            }
        }
        if !block.contains(&Stmt::Barrier) {
            return;
        }
        let stretches: Vec<Uses> = block.split(|it| *it == Stmt::Barrier).map(|it| self.uses(it)).collect();
        let (last, mut stretches) = (stretches.len() - 2, stretches.into_iter());
        let mut before = stretches.next().unwrap_or_default();
        let mut verdicts = stretches.enumerate().map(|(place, after)| {
            let is_needed = (!is_whole && (place == 0 || place == last)) || before.conflicts_with(&after);
            if is_needed {
                before = Uses::default();
            }
            before.read.extend(after.read);
            before.written.extend(after.written);
            is_needed
        });
        block.retain(|statement| *statement != Stmt::Barrier || verdicts.next() == Some(true));
    }

    fn uses(&self, statements: &[Stmt]) -> Uses {
        let (mut uses, mut pending) = (Uses::default(), Vec::from_iter(statements));
        while let Some(statement) = pending.pop() {
            pending.extend(statement.inner_blocks().flatten());
            let (set, memory) = match *statement {
                Stmt::Let(value) => match self.values[value].op {
                    Op::Load { memory, .. } | Op::LoadWide { memory, .. } => (&mut uses.read, memory),
                    _ => continue,
                },
                Stmt::Store { memory, .. }
                | Stmt::StoreWide { memory, .. }
                | Stmt::Atomic { memory, .. }
                | Stmt::AtomicUpdate { memory, .. } => (&mut uses.written, memory),
                Stmt::If { .. } | Stmt::For { .. } | Stmt::Barrier | Stmt::Evaluated { .. } => continue,
            };
            set.extend((self.memories[memory].space == Space::Workgroup).then_some(memory));
        }
        uses
    }
}

impl Uses {
    fn conflicts_with(&self, other: &Uses) -> bool {
        !self.written.is_disjoint(&other.written)
            || !self.written.is_disjoint(&other.read)
            || !self.read.is_disjoint(&other.written)
    }
}
