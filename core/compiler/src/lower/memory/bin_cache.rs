//! The bins of `gpu_cache_bins`: a direct-mapped cache in workgroup memory, for bins that are too many to keep there.
//!
//! The first bin that hashes to a slot has it until the workgroup ends. A crowded bin is nearly always first, so it
//! reaches the buffer once for each workgroup, and not once for each step.

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{FuncId, Type};
use tintype_plan::{Binary, Space, Unary, ValueId, Word};

use super::private_bins::to_bin;
use super::{Access, AtomicReduction, BinLayout, PrivateBins};
use crate::lower::assumptions::Lowered;
use crate::lower::builder::{Affine, Emit, Values};
use crate::lower::storage::{Component, MemoryKey, Storage, StoredRange};

/// 2^32 over the golden ratio, which spreads any arithmetic progression evenly.
const HASH_FACTOR: i64 = 0x9e37_79b1;

pub struct BinCache {
    bins: PrivateBins,
    /// By slot: one more than the number of its bin, or 0 while it is free.
    tags: Component,
    slots: i64,
}

impl BinCache {
    /// `threads` gives the thread's rank, and how many the workgroup has.
    pub fn allocate(
        access: &mut Access,
        stage: (FuncId, usize),
        slots: i64,
        reductions: Vec<AtomicReduction>,
        threads: (Affine, i64),
    ) -> Result<Self, Diagnostic> {
        let tags = access.declare_array(MemoryKey::BinTags, "tags", Space::Workgroup, Type::I32, slots);
        let ranges = [slots, 1].map(|count| StoredRange { origin: access.build.int(0), count, is_folded: false });
        let layout = BinLayout { ranges: ranges.into(), order: vec![0, 1] };
        Ok(Self { bins: PrivateBins::allocate(access, stage, layout, reductions, threads)?, tags, slots })
    }

    pub fn clear(&self, access: &mut Access) -> Lowered {
        let free = access.build.int(0);
        self.bins.for_each(access, &[0], |access, indices, _| access.store_element(&self.tags, &indices[..1], free))?;
        self.bins.clear(access)
    }

    /// If `is_active`, reduces `operands` into the cache if it has, or can take, the element of `buffer` at `indices`.
    /// Gives the condition that they must still go to the buffer.
    pub(super) fn absorb(
        &self,
        access: &mut Access,
        is_active: ValueId,
        (buffer, indices): (&Storage, &[ValueId]),
        operands: &[ValueId],
    ) -> Lowered<ValueId> {
        let (build, mut number) = (&mut *access.build, Affine::default());
        for (range, &index) in buffer.ranges.iter().zip(indices).rev() {
            number = number.scaled(range.count).plus(&build.affine(index), 1);
        }
        let (tag, free) = (build.materialise(number.offset(1)), build.int(0));
        let tag = build.select(is_active, tag, free);
        let bits = build.bitcast(tag, Word::U32);
        let mixed = build.binary_imm(Binary::Mul, bits, HASH_FACTOR);
        // The high bits are the well-mixed ones.
        let high = build.binary_imm(Binary::Shr, mixed, 31 - i64::from(self.slots.ilog2()));
        let high = build.bitcast(high, Word::I32);
        let slot = build.remainder_by(high, self.slots);

        let owner = access.compare_and_swap(&self.tags, &[slot], |build, old| {
            let is_free = build.binary(Binary::Eq, old, free);
            build.select(is_free, tag, old)
        })?;
        let [was_free, is_own] = [free, tag].map(|other| access.build.binary(Binary::Eq, owner, other));
        let hits = access.build.binary(Binary::Or, was_free, is_own);
        let (stays, misses) = (access.build.and(is_active, hits), access.build.unary(Unary::Not, hits));
        access.if_then(stays, |access| {
            self.bins.reductions.iter().try_for_each(|reduction @ &AtomicReduction { component, op, .. }| {
                let [from, to] = [buffer, &self.bins.storage].map(|storage| storage.components[component].ty);
                let operand = to_bin(access.build, operands[component], op, from, to);
                access.reduce_atomically(&self.bins.storage, &[slot, free], reduction, operand)
            })
        })?;
        Ok(misses)
    }

    pub fn merge(&self, access: &mut Access, buffer: &Storage, reductions: &[AtomicReduction]) -> Lowered {
        self.bins.for_each(access, &[0], |access, indices, position| {
            let tag = access.load_element(&self.tags, &indices[..1], false);
            let (mut rest, mut in_buffer) = (access.build.offset(tag, -1), Values::new());
            for range in &buffer.ranges {
                in_buffer.push(access.build.remainder_by(rest, range.count));
                rest = access.build.divide_by(rest, range.count);
            }
            reductions
                .iter()
                .try_for_each(|it| self.bins.merge_bin(access, (indices, position), (buffer, &in_buffer), it))
        })
    }
}
