//! Holds back the atomics of a thread's unrolled steps, so that all their loads are issued first, and so that a run of
//! steps with one address takes one atomic. The caller flushes before it leaves a block.

use std::rc::Rc;

use tintype_ir::{FuncId, Type};
use tintype_plan::{Binary, Space, Unary, ValueId};

use super::{Access, AtomicReduction};
use crate::lower::assumptions::Lowered;
use crate::lower::builder::{Builder, Emit, Values};
use crate::lower::storage::Storage;

/// Each takes registers while it waits.
const MAX_PENDING_STEPS: usize = 16;

/// One step of an atomic stage.
pub struct AtomicStep {
    /// The condition that it takes place.
    pub guard: ValueId,
    pub coordinates: Values,
    /// One for each component.
    pub operands: Values,
}

struct Pending {
    guard: ValueId,
    /// The condition that no later step has taken its operands over.
    ends_run: ValueId,
    indices: Values,
    operands: Values,
}

pub struct PendingAtomics {
    stage: (FuncId, usize),
    storage: Rc<Storage>,
    reductions: Vec<AtomicReduction>,
    /// The thread's copy, if `storage` is privatized bins.
    copy: Option<ValueId>,
    steps: Vec<Pending>,
}

impl PendingAtomics {
    pub fn new(
        stage: (FuncId, usize),
        storage: Rc<Storage>,
        reductions: Vec<AtomicReduction>,
        copy: Option<ValueId>,
    ) -> Self {
        Self { stage, storage, reductions, copy, steps: Vec::new() }
    }

    /// The type that a component's operands must have.
    pub fn component_type(&self, component: usize) -> Type {
        self.storage.components[component].ty
    }

    pub fn push(&mut self, access: &mut Access, step: AtomicStep) -> Lowered {
        let AtomicStep { guard, mut coordinates, mut operands } = step;
        if access.build.is_always(guard, false) {
            return Ok(());
        }
        // A comparison costs more than a native atomic on integers in workgroup memory.
        let is_cheap = |reduction: &AtomicReduction| {
            let component = &self.storage.components[reduction.component];
            component.ty.is_integer() && access.is_native(component, reduction.op)
        };
        let compares = self.storage.space != Space::Workgroup || !self.reductions.iter().all(is_cheap);
        let build = &mut *access.build;
        coordinates.extend(self.copy);
        let indices = self.storage.clamped_indices(build, &coordinates);
        let may_be_equal = |earlier: &Pending| !are_apart(build, &earlier.indices, &indices);
        if let Some(position) = self.steps.iter().rposition(may_be_equal)
            && (compares || self.steps[position].indices == indices)
        {
            let earlier = &mut self.steps[position];
            let equal = earlier.indices.iter().zip(&indices).map(|(&a, &b)| build.binary(Binary::Eq, a, b));
            let conditions: Vec<ValueId> = equal.chain([earlier.guard, guard, earlier.ends_run]).collect();
            let joins = build.all(conditions);
            for (reduction, operand) in self.reductions.iter().zip(&mut operands) {
                let (ty, so_far) =
                    (self.storage.components[reduction.component].ty, earlier.operands[reduction.component]);
                let combined = build.apply_binary(reduction.op, so_far, *operand, ty);
                *operand = build.select(joins, combined, *operand);
            }
            let stays = build.unary(Unary::Not, joins);
            earlier.ends_run = build.and(earlier.ends_run, stays);
        }
        self.steps.push(Pending { guard, ends_run: build.boolean(true), indices, operands });
        if self.steps.len() == MAX_PENDING_STEPS { self.flush(access) } else { Ok(()) }
    }

    pub fn flush(&mut self, access: &mut Access) -> Lowered {
        for Pending { guard, ends_run, indices, operands } in std::mem::take(&mut self.steps) {
            access.if_then(guard, |access| {
                access.build.mark_evaluation(self.stage.0, self.stage.1);
                access.if_then(ends_run, |access| {
                    let mut components = self.reductions.iter().zip(operands);
                    components
                        .try_for_each(|(it, operand)| access.reduce_atomically(&self.storage, &indices, it, operand))
                })
            })?;
        }
        Ok(())
    }
}

/// Whether two elements provably differ in some index.
fn are_apart(build: &Builder, a: &[ValueId], b: &[ValueId]) -> bool {
    a.iter().zip(b).map(|(&a, &b)| build.difference(a, b)).any(|gap| gap.terms.is_empty() && gap.constant != 0)
}
