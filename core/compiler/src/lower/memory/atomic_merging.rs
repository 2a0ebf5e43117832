//! Holds back the atomics of a thread's unrolled steps, so that all their loads are issued first, and so that a run of
//! steps with one address takes one atomic. The caller flushes before it leaves a block.

use std::rc::Rc;

use tintype_ir::{FuncId, Type};
use tintype_plan::{Binary, Space, Unary, ValueId};

use super::private_bins::to_bin;
use super::{Access, AtomicReduction, BinCache};
use crate::lower::assumptions::Lowered;
use crate::lower::builder::{Builder, Emit, Values};
use crate::lower::storage::{Component, MemoryKey, Storage};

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
    /// The condition that no later step, and no cache, has taken its operands over.
    reaches_storage: ValueId,
    indices: Values,
    operands: Values,
}

/// How the steps reach the storage.
pub enum Route {
    Direct,
    /// The storage is privatized bins, and this is the thread's copy of them.
    Copy(ValueId),
    Cached(Rc<BinCache>),
}

pub struct PendingAtomics {
    stage: (FuncId, usize),
    storage: Rc<Storage>,
    reductions: Vec<AtomicReduction>,
    route: Route,
    steps: Vec<Pending>,
}

impl PendingAtomics {
    pub fn new(stage: (FuncId, usize), storage: Rc<Storage>, reductions: Vec<AtomicReduction>, route: Route) -> Self {
        Self { stage, storage, reductions, route, steps: Vec::new() }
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
        let (build, declared) = (&mut *access.build, &access.cx.pipeline.funcs[self.stage.0].types);
        for (AtomicReduction { component, op, .. }, operand) in self.reductions.iter().zip(&mut operands) {
            *operand = to_bin(build, *operand, *op, declared[*component], self.storage.components[*component].ty);
        }
        if let Route::Copy(copy) = self.route {
            coordinates.push(copy);
        }
        let indices = self.storage.clamped_indices(build, &coordinates);
        let may_be_equal = |earlier: &Pending| !are_apart(build, &earlier.indices, &indices);
        if let Some(position) = self.steps.iter().rposition(may_be_equal)
            && (compares || self.steps[position].indices == indices)
        {
            let earlier = &mut self.steps[position];
            let equal = earlier.indices.iter().zip(&indices).map(|(&a, &b)| build.binary(Binary::Eq, a, b));
            let conditions: Vec<ValueId> = equal.chain([earlier.guard, guard, earlier.reaches_storage]).collect();
            let joins = build.all(conditions);
            for (reduction, operand) in self.reductions.iter().zip(&mut operands) {
                let (ty, so_far) =
                    (self.storage.components[reduction.component].ty, earlier.operands[reduction.component]);
                let combined = build.apply_binary(reduction.op, so_far, *operand, ty);
                *operand = build.select(joins, combined, *operand);
            }
            let stays = build.unary(Unary::Not, joins);
            earlier.reaches_storage = build.and(earlier.reaches_storage, stays);
        }
        self.steps.push(Pending { guard, reaches_storage: build.boolean(true), indices, operands });
        if self.steps.len() == MAX_PENDING_STEPS { self.flush(access) } else { Ok(()) }
    }

    pub fn flush(&mut self, access: &mut Access) -> Lowered {
        let (mut steps, storage) = (std::mem::take(&mut self.steps), &*self.storage);
        if let Route::Cached(cache) = &self.route {
            for step in &mut steps {
                let is_active = access.build.and(step.guard, step.reaches_storage);
                let misses = cache.absorb(access, is_active, (storage, &step.indices), &step.operands)?;
                step.reaches_storage = access.build.and(step.reaches_storage, misses);
            }
        }
        // Compensation waits for the old value, so in a buffer it is left until all the additions are on their way.
        let is_spread = steps.len() > 1 && steps[0].indices.iter().any(|&index| access.build.is_varying(index));
        let (deferred, immediate): (Vec<&AtomicReduction>, Vec<_>) = self.reductions.iter().partition(|reduction| {
            let is_native = access.is_native(&storage.components[reduction.component], reduction.op);
            is_spread && reduction.is_compensated && is_native && storage.space != Space::Workgroup
        });
        let old_value = |access: &mut Access, reduction: &AtomicReduction, position: usize| {
            let (key, count) = (MemoryKey::FetchedSum { component: reduction.component }, MAX_PENDING_STEPS as i64);
            Component { start: position as i64, ..access.declare_variables(key, "fetched", Type::F32, count) }
        };
        for (position, Pending { guard, reaches_storage, indices, operands }) in steps.iter().enumerate() {
            // An addition to 0 is exact, so this leaves a step that doesn't add with no error to compensate.
            for reduction in &deferred {
                let (variable, zero) = (old_value(access, reduction, position), access.build.float(0.0));
                access.store_element(&variable, &[], zero)?;
            }
            access.if_then(*guard, |access| {
                access.build.mark_evaluation(self.stage.0, self.stage.1);
                access.if_then(*reaches_storage, |access| {
                    for &reduction @ &AtomicReduction { component, .. } in &deferred {
                        let old = access.fetch_add(&storage.components[component], indices, operands[component])?;
                        let variable = old_value(access, reduction, position);
                        access.store_element(&variable, &[], old)?;
                    }
                    immediate
                        .iter()
                        .try_for_each(|it| access.reduce_atomically(storage, indices, it, operands[it.component]))
                })
            })?;
        }
        for (position, step) in steps.iter().enumerate() {
            for &reduction @ &AtomicReduction { component, .. } in &deferred {
                let variable = old_value(access, reduction, position);
                let (old, zero) = (access.load_element(&variable, &[], false), access.build.float(0.0));
                let term = access.build.select(step.guard, step.operands[component], zero);
                access.compensate(storage, component, &step.indices, [old, term])?;
            }
        }
        Ok(())
    }
}

/// Whether two elements provably differ in some index.
fn are_apart(build: &Builder, a: &[ValueId], b: &[ValueId]) -> bool {
    a.iter().zip(b).map(|(&a, &b)| build.difference(a, b)).any(|gap| gap.terms.is_empty() && gap.constant != 0)
}
