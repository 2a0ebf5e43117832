//! Atomic reductions into one element, of any type.
//!
//! They use native atomics where the target has them. Everything else is a compare-and-swap loop on the word. A result
//! that spans two words is consistent only once every thread has finished.

use tintype_ir::{BinaryOp, Type};
use tintype_plan::{AtomicOp, Binary, Combine, Shape, Space, Stmt, Unary, ValueId, Word};

use super::Access;
use crate::lower::analysis::Residual;
use crate::lower::assumptions::Lowered;
use crate::lower::builder::{Affine, Builder, Emit};
use crate::lower::legalize::SUM_BLOCK_TERMS;
use crate::lower::storage::{Component, Storage};

/// A rounding error below this share of its term is dropped. Blocked summation loses as much.
const NEGLIGIBLE_ERROR: f32 = SUM_BLOCK_TERMS as f32 * f32::EPSILON / 2.0;
/// The share of a sum's leading bit that its fraction counts up to: four units in the last place, which can still be
/// added exactly once other threads have made the sum larger.
const QUANTUM: f32 = 4.0 * f32::EPSILON;
const EXPONENT_MASK: i64 = 0x7f80_0000;

/// How an `atomic` update combines its operands into one component.
#[derive(Clone)]
pub struct AtomicReduction {
    pub component: usize,
    pub op: BinaryOp,
    pub is_compensated: bool,
    /// The thread's index in its workgroup, if the target has subgroup operations.
    pub subgroup_rank: Option<Affine>,
}

impl Access<'_> {
    /// Combines `operand` into the element at clamped `indices`.
    pub fn reduce_atomically(
        &mut self,
        storage: &Storage,
        indices: &[ValueId],
        reduction: &AtomicReduction,
        operand: ValueId,
    ) -> Lowered {
        let (op, component) = (reduction.op, &storage.components[reduction.component]);
        if let Some(halves) = component.halves() {
            return self.reduce_int64(&halves, indices, op, operand);
        }
        let apply = |this: &mut Self, operand: ValueId| {
            if reduction.is_compensated {
                let old = this.fetch_add(component, indices, operand)?;
                return this.compensate(storage, reduction.component, indices, [old, operand]);
            }
            // A residual from an earlier stage's sum no longer belongs to the value.
            let residual = storage.residual(Residual { component: reduction.component, is_fraction: false });
            if let Some(residual) = residual.filter(|_| op != BinaryOp::Add) {
                this.compare_and_swap(residual, indices, |build, _| build.float(0.0))?;
            }
            this.reduce_word(component, indices, op, operand)
        };
        let (index, _) = component.address(self.build, indices);
        let combine = match op {
            _ if self.build.is_varying(index) || component.ty.bits() < 32 => None,
            BinaryOp::Add => Some(Combine::Add),
            BinaryOp::Min => Some(Combine::Min),
            BinaryOp::Max => Some(Combine::Max),
            _ => None,
        };
        let Some((combine, rank)) = combine.zip(reduction.subgroup_rank.clone()) else { return apply(self, operand) };
        // Warp aggregation: the address is uniform, so each subgroup reduces first and only its leader goes to memory.
        let rank = self.build.materialise(rank);
        let combined = self.build.subgroup_reduce(combine, operand);
        let leader = self.build.subgroup_reduce(Combine::Min, rank);
        let is_leader = self.build.binary(Binary::Eq, rank, leader);
        self.if_then(is_leader, |this| apply(this, combined))
    }

    /// Each thread propagates the carry of its own addition to the high word.
    fn reduce_int64(
        &mut self,
        halves: &[Component; 2],
        indices: &[ValueId],
        op: BinaryOp,
        operand: ValueId,
    ) -> Lowered {
        let [low, high] = self.build.halves(operand);
        if op != BinaryOp::Add {
            self.reduce_word(&halves[0], indices, op, low)?;
            return self.reduce_word(&halves[1], indices, op, high);
        }
        let old = self.fetch_add(&halves[0], indices, low)?;
        let new = self.build.binary(Binary::Add, old, low);
        let carry = self.build.carry(old, new);
        let high = self.build.binary(Binary::Add, high, carry);
        let is_nonzero = self.build.binary_imm(Binary::Ne, high, 0);
        self.if_then(is_nonzero, |this| this.reduce_word(&halves[1], indices, op, high))
    }

    /// Whether `op` on this component takes one instruction.
    pub(super) fn is_native(&self, component: &Component, op: BinaryOp) -> bool {
        let memory = self.build.memory(component.memory);
        match component.ty {
            Type::F32 => {
                let adds_floats = memory.space.has_float_atomics(&self.cx.target.capabilities);
                op == BinaryOp::Add && memory.element == Word::F32 && adds_floats
            }
            ty => ty.is_integer() && ty.bits() >= 32 && instruction(op).is_some(),
        }
    }

    fn reduce_word(&mut self, component: &Component, indices: &[ValueId], op: BinaryOp, operand: ValueId) -> Lowered {
        // A tuple's words are unsigned, whatever its types.
        let is_ordered_otherwise = matches!(op, BinaryOp::Min | BinaryOp::Max)
            && self.build.memory(component.memory).element != self.build.ty(operand);
        match instruction(op).filter(|_| self.is_native(component, op) && !is_ordered_otherwise) {
            Some(op) => self.native_atomic(component, indices, op, operand, None),
            None => {
                let update = |build: &mut Builder, old| build.apply_binary(op, old, operand, component.ty);
                self.compare_and_swap(component, indices, update).map(drop)
            }
        }
    }

    /// Gives the old element.
    pub(super) fn fetch_add(&mut self, component: &Component, indices: &[ValueId], term: ValueId) -> Lowered<ValueId> {
        if !self.is_native(component, BinaryOp::Add) {
            return self.compare_and_swap(component, indices, |build, old| build.binary(Binary::Add, old, term));
        }
        let old = self.build.statement_result(self.build.memory(component.memory).element);
        self.native_atomic(component, indices, AtomicOp::Add, term, Some(old))?;
        Ok(self.build.bitcast(old, self.build.ty(term)))
    }

    fn native_atomic(
        &mut self,
        component: &Component,
        indices: &[ValueId],
        op: AtomicOp,
        operand: ValueId,
        old: Option<ValueId>,
    ) -> Lowered {
        let (memory, (index, _)) = (component.memory, component.address(self.build, indices));
        if component.ty == Type::F32 {
            self.require_shape(component, Shape::Scalar)?;
            self.build.memory_mut(memory).shape = Shape::Atomic;
        } else {
            self.require_shape(component, Shape::Atomic)?;
        }
        let value = self.build.bitcast(operand, self.build.memory(memory).element);
        self.build.write(memory, Stmt::Atomic { op, memory, index, value, old });
        Ok(())
    }

    /// Makes up for the rounding in an addition of a term to an old value.
    pub(super) fn compensate(
        &mut self,
        storage: &Storage,
        component: usize,
        indices: &[ValueId],
        addition: [ValueId; 2],
    ) -> Lowered {
        let fraction = storage.residual(Residual { component, is_fraction: true }).expect("the sum is compensated");
        // So many threads reach a buffer at once that the sum may outgrow a carry that is on its way.
        let levels = if storage.space == Space::Workgroup { 1 } else { 2 };
        self.feed_error_back([&storage.components[component], fraction], indices, addition, levels)
    }

    /// Error feedback: each rounding error is added to the fraction, in units of 2^-32 of a [`QUANTUM`], and the thread
    /// that makes that overflow carries a quantum to the value. No thread waits for another, and readers can ignore
    /// the fraction. Carries are compensated in turn, `levels - 1` times.
    fn feed_error_back(
        &mut self,
        sum: [&Component; 2],
        indices: &[ValueId],
        [old, term]: [ValueId; 2],
        levels: u32,
    ) -> Lowered {
        let [value, fraction] = sum;
        let [new, error] = self.build.fast_two_sum(old, term);
        let matters = self.build.is_smaller(term, error, NEGLIGIBLE_ERROR.recip());
        self.if_then(matters, |this| {
            let bits = this.build.bitcast(new, Word::I32);
            let exponent = this.build.binary_imm(Binary::And, bits, EXPONENT_MASK);
            let leading_bit = this.build.bitcast(exponent, Word::F32);
            let share = this.build.binary(Binary::Div, error, leading_bit);
            let scaled = this.build.times(share, 2f32.powi(32) / QUANTUM);
            let step = this.build.convert(Unary::Convert, scaled, Word::I32);
            let before = this.fetch_add(&Component { ty: Type::I32, ..fraction.clone() }, indices, step)?;
            let overflows = signed_overflow(this.build, before, step);
            this.if_then(overflows, |this| {
                let [down, up] = [-QUANTUM, QUANTUM].map(|quantum| this.build.times(leading_bit, quantum));
                let is_negative = this.build.binary_imm(Binary::Lt, step, 0);
                let carry = this.build.select(is_negative, down, up);
                if levels == 1 {
                    return this.reduce_word(value, indices, BinaryOp::Add, carry);
                }
                let old = this.fetch_add(value, indices, carry)?;
                this.feed_error_back(sum, indices, [old, carry], levels - 1)
            })
        })
    }

    /// Replaces an element by what `update` makes of it, and gives the old element.
    pub(super) fn compare_and_swap(
        &mut self,
        component: &Component,
        indices: &[ValueId],
        update: impl FnOnce(&mut Builder, ValueId) -> ValueId,
    ) -> Lowered<ValueId> {
        self.require_shape(component, Shape::Atomic)?;
        let build = &mut *self.build;
        let (memory, (index, bit)) = (component.memory, component.address(build, indices));
        let word = build.memory(memory).element;
        build.open();
        let old = build.statement_result(word);
        let before = component.decode(build, old, bit);
        let after = update(build, before);
        let mut new = component.encode(build, after, bit);
        if component.per_word > 1 {
            let others = component.mask_of_others(build, bit);
            let kept = build.and(old, others);
            new = build.binary(Binary::Or, kept, new);
        }
        let new = build.bitcast(new, word);
        let body = build.close();
        build.write(memory, Stmt::AtomicUpdate { memory, index, old, body, new });
        Ok(component.decode(build, old, bit))
    }
}

fn instruction(op: BinaryOp) -> Option<AtomicOp> {
    match op {
        BinaryOp::Add => Some(AtomicOp::Add),
        BinaryOp::Min => Some(AtomicOp::Min),
        BinaryOp::Max => Some(AtomicOp::Max),
        BinaryOp::And => Some(AtomicOp::And),
        BinaryOp::Or => Some(AtomicOp::Or),
        _ => None,
    }
}

/// The condition that `a + b` wraps: its sign differs from those of both operands.
fn signed_overflow(build: &mut Builder, a: ValueId, b: ValueId) -> ValueId {
    let sum = build.binary(Binary::Add, a, b);
    let [from_a, from_b] = [a, b].map(|operand| build.binary(Binary::Xor, operand, sum));
    let from_both = build.and(from_a, from_b);
    build.binary_imm(Binary::Lt, from_both, 0)
}
