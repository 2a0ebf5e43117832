//! Turns SSA back into expression trees: decides which values get a `let`, and what each is called.
//!
//! A value is inlined into its only use, unless it has a name or the expression grows long. Every load has a name, so
//! none moves past a store, and so has every shuffle, so none moves under a condition.

use index_vec::{IndexVec, index_vec};

use super::identifier;
use crate::{Kernel, Op, Shape, Stmt, ValueId, Word};

/// An expression of this many operations gets a line of its own.
const MAX_EXPRESSION_OPERATIONS: u32 = 6;

/// The name of each value, or `None` for one that is inlined. Names may repeat.
pub fn value_names(kernel: &Kernel) -> IndexVec<ValueId, Option<String>> {
    let count = kernel.values.len();
    let mut analysis = UseAnalysis { kernel, usage: index_vec![Usage::default(); count], order: Vec::new() };
    analysis.block(&kernel.body, 0);
    analysis.propagate_purposes();
    let mut names: IndexVec<ValueId, _> = index_vec![None; count];
    let mut inlined_operations: IndexVec<ValueId, u32> = index_vec![0; count];
    for id in analysis.order {
        let (value, usage) = (&kernel.values[id], analysis.usage[id]);
        let own_operations = u32::from(!matches!(value.op, Op::Lane { .. }));
        let operations = own_operations + value.op.operands().map(|operand| inlined_operations[operand]).sum::<u32>();
        let needs_let = operations > 0 && usage.uses > 1 || operations >= MAX_EXPRESSION_OPERATIONS;
        match own_name(kernel, id) {
            Some(name) => names[id] = Some(identifier(name)),
            None if needs_let => names[id] = Some(usage.purpose.name(value.ty)),
            None => inlined_operations[id] = operations,
        }
    }
    names
}

/// The author's name for a value, or else that of its source.
fn own_name(kernel: &Kernel, id: ValueId) -> Option<&str> {
    kernel.values[id].name.as_deref().or(match kernel.values[id].op {
        Op::WorkgroupId(axis) => Some(["group_x", "group_y", "group_z"][usize::from(axis)]),
        Op::ThreadId(axis) => Some(["thread_x", "thread_y", "thread_z"][usize::from(axis)]),
        Op::Param(index) => Some(&kernel.params[index as usize].name),
        Op::Load { memory, .. } | Op::LoadVector { memory, .. } => Some(&kernel.memories[memory].name),
        Op::Shuffle { .. } => Some("shuffled"),
        _ => None,
    })
}

/// What a value with no name of its own is used for, and so named after.
#[derive(Clone, Copy, Default)]
enum Purpose<'a> {
    #[default]
    Unknown,
    Index,
    IndexOperand,
    /// It goes into a value of this name, or is stored in a memory of this name.
    OperandOf(&'a str),
}

impl Purpose<'_> {
    fn name(self, ty: Word) -> String {
        match self {
            _ if ty == Word::Bool => "condition".into(),
            Purpose::Unknown => "value".into(),
            Purpose::Index => "index".into(),
            Purpose::IndexOperand => "offset".into(),
            Purpose::OperandOf(user) => format!("{}_part", identifier(user)),
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Usage<'a> {
    /// How many blocks enclose its definition.
    depth: u32,
    /// A use in an inner block counts twice, since inlining would sink the computation into that block.
    uses: u32,
    purpose: Purpose<'a>,
}

struct UseAnalysis<'a> {
    kernel: &'a Kernel,
    usage: IndexVec<ValueId, Usage<'a>>,
    /// The computed values, each after its operands.
    order: Vec<ValueId>,
}

impl UseAnalysis<'_> {
    fn block(&mut self, block: &[Stmt], depth: u32) {
        for stmt in block {
            match *stmt {
                Stmt::Let(id) => self.define(id, depth),
                Stmt::Store { memory, index, .. }
                | Stmt::StoreVector { memory, index, .. }
                | Stmt::Atomic { memory, index, .. }
                | Stmt::AtomicUpdate { memory, index, .. } => {
                    let stored = Purpose::OperandOf(&self.kernel.memories[memory].name);
                    stmt.reads().for_each(|id| self.usage[id].purpose = stored);
                    self.usage[index].purpose = Purpose::Index;
                }
                Stmt::Matrix(_) => stmt.reads().for_each(|id| self.usage[id].purpose = Purpose::Index),
                _ => {}
            }
            stmt.inner_blocks().for_each(|inner| self.block(inner, depth + 1));
            // An atomic update uses its operands inside its retry loop.
            let depth = depth + u32::from(matches!(stmt, Stmt::AtomicUpdate { .. }));
            stmt.reads().for_each(|id| self.count_use(id, depth));
        }
    }

    fn define(&mut self, id: ValueId, depth: u32) {
        let op = self.kernel.values[id].op;
        if matches!(op, Op::Const(_)) {
            return;
        }
        op.operands().for_each(|operand| self.count_use(operand, depth));
        if let Op::Load { memory, index } | Op::LoadVector { memory, index } = op {
            self.usage[index].purpose = Purpose::Index;
            // Loading one word of a vector memory uses the index twice: for the vector, and for the lane.
            if matches!(op, Op::Load { .. }) && self.kernel.memories[memory].shape == Shape::Vector {
                self.count_use(index, depth);
            }
        }
        self.usage[id].depth = depth;
        self.order.push(id);
    }

    fn count_use(&mut self, id: ValueId, depth: u32) {
        let usage = &mut self.usage[id];
        usage.uses += if usage.depth == depth { 1 } else { 2 };
    }

    /// Gives each operand that has no purpose yet that of its last user.
    fn propagate_purposes(&mut self) {
        for &id in self.order.iter().rev() {
            let purpose = match (own_name(self.kernel, id), self.usage[id].purpose) {
                (Some(name), _) => Purpose::OperandOf(name),
                (None, Purpose::Index) => Purpose::IndexOperand,
                (None, purpose) => purpose,
            };
            for operand in self.kernel.values[id].op.operands() {
                if let unknown @ Purpose::Unknown = &mut self.usage[operand].purpose {
                    *unknown = purpose;
                }
            }
        }
    }
}
