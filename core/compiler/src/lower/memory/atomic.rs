//! Atomic reductions into one element, of any type.
//!
//! 32-bit integers use native atomics where WGSL has them. Everything else is a compare-and-swap loop on the word.
//! A result that spans two words is consistent only once every thread has finished.

use tintype_ir::{BinaryOp, Type};
use tintype_plan::{AtomicOp, Binary, Combine, Shape, Space, Stmt, Unary, ValueId, Word};

use super::Access;
use crate::lower::assumptions::Lowered;
use crate::lower::builder::{Affine, Builder, Emit};
use crate::lower::legalize::SUM_BLOCK_TERMS;
use crate::lower::storage::{Component, Storage};

/// How an `atomic` update combines its operands.
pub struct AtomicReduction {
    pub op: BinaryOp,
    pub is_compensated: bool,
    /// It is the Func's last update.
    pub is_last_stage: bool,
    /// The thread's index in its workgroup, if the target has subgroup operations.
    pub subgroup_rank: Option<Affine>,
}

impl Access<'_> {
    /// Combines `operand` into the element at `coordinates`.
    pub fn reduce_atomically(
        &mut self,
        storage: &Storage,
        coordinates: &[ValueId],
        reduction: AtomicReduction,
        operand: ValueId,
    ) -> Lowered {
        let AtomicReduction { op, is_compensated, is_last_stage, subgroup_rank } = reduction;
        let (component, indices) = (&storage.components[0], storage.clamped_indices(self.build, coordinates));
        self.require_shape(component, Shape::Atomic)?;
        if let Some(halves) = component.halves() {
            return self.reduce_int64(&halves, &indices, op, operand);
        }
        let apply = |this: &mut Self, operand: ValueId| {
            if is_compensated {
                let sum = storage.with_residual(0);
                return match storage.space == Space::Workgroup && is_last_stage {
                    true => this.add_through_residual(sum, &indices, operand),
                    false => this.add_compensated(sum, &indices, operand),
                };
            }
            // A residual from an earlier stage's sum no longer belongs to the value.
            for residual in &storage.components[1..] {
                this.compare_and_swap(residual, &indices, |build, _| build.float(0.0))?;
            }
            this.reduce_word(component, &indices, op, operand)
        };
        let (index, _) = component.address(self.build, &indices);
        let combine = match op {
            _ if self.build.is_varying(index) || component.ty.bits() < 32 => None,
            BinaryOp::Add => Some(Combine::Add),
            BinaryOp::Min => Some(Combine::Min),
            BinaryOp::Max => Some(Combine::Max),
            _ => None,
        };
        let Some((combine, rank)) = combine.zip(subgroup_rank) else { return apply(self, operand) };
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
        let (memory, (index, _)) = (halves[0].memory, halves[0].address(self.build, indices));
        let old = self.build.statement_result(Word::U32);
        self.build.write(memory, Stmt::Atomic { op: AtomicOp::Add, memory, index, value: low, old: Some(old) });
        let new = self.build.binary(Binary::Add, old, low);
        let carry = self.build.carry(old, new);
        let high = self.build.binary(Binary::Add, high, carry);
        let is_nonzero = self.build.binary_imm(Binary::Ne, high, 0);
        self.if_then(is_nonzero, |this| this.reduce_word(&halves[1], indices, op, high))
    }

    fn reduce_word(&mut self, component: &Component, indices: &[ValueId], op: BinaryOp, operand: ValueId) -> Lowered {
        let native = match op {
            _ if !matches!(component.ty, Type::I32 | Type::U32) => None,
            BinaryOp::Add => Some(AtomicOp::Add),
            BinaryOp::Min => Some(AtomicOp::Min),
            BinaryOp::Max => Some(AtomicOp::Max),
            BinaryOp::And => Some(AtomicOp::And),
            BinaryOp::Or => Some(AtomicOp::Or),
            _ => None,
        };
        let Some(op) = native else {
            let update = |build: &mut Builder, old| build.apply_binary(op, old, operand, component.ty);
            return self.compare_and_swap(component, indices, update).map(drop);
        };
        let (memory, (index, _)) = (component.memory, component.address(self.build, indices));
        self.build.write(memory, Stmt::Atomic { op, memory, index, value: operand, old: None });
        Ok(())
    }

    /// Adds to the value, and to the residual only if the rounding error matters. Most terms take one swap.
    fn add_compensated(&mut self, [value, residual]: [&Component; 2], indices: &[ValueId], term: ValueId) -> Lowered {
        let zero = self.build.float(0.0);
        let old = self.add_float(value, indices, term)?;
        let [sum, error] = self.build.fast_two_sum(old, term);
        // Until the sum outweighs a block of such terms, the error is no worse than in blocked summation.
        let is_small = self.build.is_smaller(term, sum, 1.0 / SUM_BLOCK_TERMS as f32);
        let is_inexact = self.build.float_ne(error, zero);
        let matters = self.build.and(is_small, is_inexact);
        self.if_then(matters, |this| {
            // Whatever the value can absorb exactly moves to it, so that readers can ignore the residual.
            let split = |build: &mut Builder, old| {
                let all = build.binary(Binary::Add, old, error);
                let [_, kept] = build.fast_two_sum(sum, all);
                [kept, build.binary(Binary::Sub, all, kept)]
            };
            let old = this.compare_and_swap(residual, indices, |build, old| split(build, old)[0])?;
            let [_, moved] = split(this.build, old);
            let is_nonzero = this.build.float_ne(moved, zero);
            this.if_then(is_nonzero, |this| this.add_float(value, indices, moved).map(drop))
        })
    }

    /// Collects a block of terms in the residual, then moves it to the value. Readers must add the residual.
    fn add_through_residual(&mut self, sum: [&Component; 2], indices: &[ValueId], term: ValueId) -> Lowered {
        let ([value, residual], zero) = (sum, self.build.float(0.0));
        let with_term = |build: &mut Builder, old| {
            let block = build.binary(Binary::Add, old, term);
            let has_room = build.is_smaller(block, term, SUM_BLOCK_TERMS as f32);
            let is_zero = build.binary_imm(Binary::Eq, term, 0);
            (block, build.binary(Binary::Or, has_room, is_zero))
        };
        let old = self.compare_and_swap(residual, indices, |build, old| {
            let (block, stays) = with_term(build, old);
            build.select(stays, block, zero)
        })?;
        let (block, stays) = with_term(self.build, old);
        let is_full = self.build.unary(Unary::Not, stays);
        self.if_then(is_full, |this| {
            let old = this.add_float(value, indices, block)?;
            let [_, error] = this.build.fast_two_sum(old, block);
            this.add_float(residual, indices, error).map(drop)
        })
    }

    /// Gives the old element.
    fn add_float(&mut self, component: &Component, indices: &[ValueId], term: ValueId) -> Lowered<ValueId> {
        self.compare_and_swap(component, indices, |build, old| build.binary(Binary::Add, old, term))
    }

    /// Replaces an element by what `update` makes of it, and gives the old element.
    fn compare_and_swap(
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
