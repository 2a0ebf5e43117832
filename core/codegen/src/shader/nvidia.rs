//! Finds the code that NVIDIA's Vulkan driver miscompiles. The translator mixes a zero into it that no compiler can
//! fold, and does so on every device, since WGSL may end up on any.

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashSet;
use tintype_plan::{Binary, Kernel, MemoryId, Op, Space, Stmt, Unary, ValueId};

/// The driver keeps a loop of more operations than this rolled.
const MAX_UNROLLED_OPERATIONS: u64 = 4096;

#[derive(Default)]
pub struct Hazards {
    /// Private arrays that are updated in place, and have an index that unrolling leaves variable. If the driver puts
    /// one in local memory it merges neighbouring stores, and may move a merged store past the update's loads. It
    /// merges none whose alignment it doesn't know. Other arrays are left alone, since one that stays in registers
    /// pays a chain of selects for each index that is hidden.
    pub local_arrays: FxHashSet<MemoryId>,
    /// Shifts and quotients that a loop adds, unchanged, to a total. The driver fuses each with its addition into a
    /// multiply-add and, having unrolled the loop, takes the repeats under one predicate for common subexpressions.
    pub invariant_terms: FxHashSet<ValueId>,
}

/// What a value depends on, taking a load to depend on its index alone.
#[derive(Clone, Copy, Default)]
struct Dependence {
    /// The depth of the innermost loop whose index it uses, or 0.
    loop_depth: u32,
    /// Whether it uses more than constants and the indices of loops that the driver may unroll.
    is_dynamic: bool,
}

impl Hazards {
    pub fn of(kernel: &Kernel) -> Self {
        let dependences = index_vec![Dependence::default(); kernel.values.len()];
        let (loaded, updated) = Default::default();
        let mut search = Search { kernel, dependences, loaded, updated, hazards: Self::default() };
        search.block(&kernel.body, 0);
        search.hazards.local_arrays.retain(|memory| search.updated.contains(memory));
        search.hazards
    }
}

struct Search<'a> {
    kernel: &'a Kernel,
    dependences: IndexVec<ValueId, Dependence>,
    /// The memories that the open blocks have loaded from so far.
    loaded: Vec<MemoryId>,
    /// Those that were stored to while in `loaded`.
    updated: FxHashSet<MemoryId>,
    hazards: Hazards,
}

impl Search<'_> {
    fn block(&mut self, block: &[Stmt], loop_depth: u32) {
        let outer_loads = self.loaded.len();
        for stmt in block {
            match *stmt {
                Stmt::Let(id) => self.value(id, loop_depth),
                Stmt::Store { memory, index, .. } | Stmt::StoreVector { memory, index, .. } => {
                    self.access(memory, index);
                    self.updated.extend(self.loaded.contains(&memory).then_some(memory));
                }
                Stmt::For { index, .. } => {
                    let is_dynamic = stmt.operations() > MAX_UNROLLED_OPERATIONS;
                    self.dependences[index] = Dependence { loop_depth: loop_depth + 1, is_dynamic };
                }
                Stmt::Atomic { old: Some(old), .. } | Stmt::AtomicUpdate { old, .. } => {
                    self.dependences[old] = Dependence { loop_depth, is_dynamic: true };
                }
                _ => {}
            }
            let inner_depth = loop_depth + u32::from(matches!(stmt, Stmt::For { .. }));
            stmt.inner_blocks().for_each(|inner| self.block(inner, inner_depth));
        }
        self.loaded.truncate(outer_loads);
    }

    fn value(&mut self, id: ValueId, loop_depth: u32) {
        let op = self.kernel.values[id].op;
        let is_arithmetic = matches!(op, Op::Const(_) | Op::Unary(..) | Op::Binary(..) | Op::Select { .. });
        let own = Dependence { loop_depth: 0, is_dynamic: !is_arithmetic };
        self.dependences[id] = op.operands().map(|operand| self.dependences[operand]).fold(own, |a, b| Dependence {
            loop_depth: a.loop_depth.max(b.loop_depth),
            is_dynamic: a.is_dynamic || b.is_dynamic,
        });
        match op {
            Op::Load { memory, index } | Op::LoadVector { memory, index } => {
                self.access(memory, index);
                if !self.loaded.contains(&memory) {
                    self.loaded.push(memory);
                }
            }
            Op::Binary(Binary::Add | Binary::Sub, left, right) => {
                self.addition(left, right, loop_depth);
                self.addition(right, left, loop_depth);
            }
            _ => {}
        }
    }

    fn access(&mut self, id: MemoryId, index: ValueId) {
        let memory = &self.kernel.memories[id];
        if memory.space == Space::Private && !memory.is_single_word() && self.dependences[index].is_dynamic {
            self.hazards.local_arrays.insert(id);
        }
    }

    fn addition(&mut self, total: ValueId, term: ValueId, loop_depth: u32) {
        let (total, term) = (self.without_bitcasts(total), self.without_bitcasts(term));
        let is_total = match self.kernel.values[total].op {
            Op::Load { memory, .. } => self.kernel.memories[memory].space == Space::Private,
            _ => false,
        };
        let is_high_product = matches!(self.kernel.values[term].op, Op::Binary(Binary::Shr | Binary::Div, ..));
        let is_integer = !self.kernel.values[term].ty.is_float();
        if is_total && is_high_product && is_integer && self.dependences[term].loop_depth < loop_depth {
            self.hazards.invariant_terms.insert(term);
        }
    }

    fn without_bitcasts(&self, id: ValueId) -> ValueId {
        match self.kernel.values[id].op {
            Op::Unary(Unary::Bitcast, operand) => self.without_bitcasts(operand),
            _ => id,
        }
    }
}
