//! The bins of `gpu_privatize`: copies in workgroup memory of what one workgroup of an atomic stage may write.
//!
//! The copies are interleaved, so threads that use different ones never meet in a bank.

use std::rc::Rc;

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::evaluate::neutral;
use tintype_ir::{BinaryOp, FuncId, Type};
use tintype_plan::{Binary, Space, ValueId, Word};

use super::{Access, AtomicReduction};
use crate::lower::analysis::Residual;
use crate::lower::assumptions::Lowered;
use crate::lower::builder::{Affine, Builder, Emit, Values};
use crate::lower::storage::{MemoryKey, Storage, StoredRange};

pub struct BinLayout {
    /// By dimension, with the copies as one more.
    pub ranges: Vec<StoredRange>,
    /// Those dimensions in memory, innermost first.
    pub order: Vec<usize>,
}

pub struct PrivateBins {
    func: FuncId,
    pub storage: Rc<Storage>,
    pub reductions: Vec<AtomicReduction>,
    order: Vec<usize>,
    thread_rank: Affine,
    threads: i64,
}

impl PrivateBins {
    /// `threads` gives the thread's rank, and how many the workgroup has.
    pub fn allocate(
        access: &mut Access,
        (func, stage): (FuncId, usize),
        BinLayout { ranges, order }: BinLayout,
        reductions: Vec<AtomicReduction>,
        (thread_rank, threads): (Affine, i64),
    ) -> Result<Self, Diagnostic> {
        let (mut strides, mut elements) = (vec![0; ranges.len()], 1i64);
        for &dimension in &order {
            strides[dimension] = elements;
            elements = elements.saturating_mul(ranges[dimension].count);
        }
        let compensated = reductions.iter().filter(|reduction| reduction.is_compensated);
        let residual_of: Vec<Residual> =
            compensated.map(|reduction| Residual { component: reduction.component, is_fraction: true }).collect();
        let definition = &access.cx.pipeline.funcs[func];
        let types = definition.types.iter().zip(&reductions).map(|(&ty, reduction)| bin_type(ty, reduction.op));
        let declare = |(component, ty)| {
            let (key, name) =
                (MemoryKey::Realization { func, component, space: Space::Workgroup }, definition.debug_name());
            access.declare_unpacked(key, &format!("{name}.bins"), Space::Workgroup, ty, strides.clone(), elements)
        };
        let components = types.chain(residual_of.iter().map(|_| Type::I32)).enumerate().map(declare).collect();

        let (schedule, limit) = (access.cx.schedule, access.cx.target.limits.workgroup_bytes);
        let bytes = access.build.workgroup_bytes().max((elements as u64).saturating_mul(4));
        if bytes > limit.into() {
            let name = schedule.stage_name(func, stage);
            let message =
                format!("the bins of `{name}` take {bytes} bytes of workgroup memory, and the limit is {limit}");
            return Err(Diagnostic::limit(schedule.of(func).nests[stage].written_at, message).hint(
                "ask for fewer copies or slots, give each workgroup a slice by `split_bins`, or use `atomic()`",
            ));
        }
        let storage = Rc::new(Storage { space: Space::Workgroup, ranges, components, residual_of, padded_row: None });
        Ok(Self { func, storage, reductions, order, thread_rank, threads })
    }

    /// Fills the bins with the operators' neutral elements.
    pub fn clear(&self, access: &mut Access) -> Lowered {
        let neutrals = self.reductions.iter().map(|reduction| self.neutral(access, reduction));
        let mut values: Values = neutrals.collect();
        values.resize(self.storage.components.len(), access.build.int(0));
        self.for_each(access, &self.order, |access, indices, _| {
            let mut elements = self.storage.components.iter().zip(&values);
            elements.try_for_each(|(component, &value)| access.store_element(component, indices, value))
        })
    }

    /// Reduces every bin that isn't still neutral into `buffer`.
    pub fn merge(&self, access: &mut Access, buffer: &Storage, reductions: &[AtomicReduction]) -> Lowered {
        self.for_each(access, &access.cx.schedule.of(self.func).storage_order, |access, indices, position| {
            let coordinate = |(range, &index): (&StoredRange, _)| access.build.binary(Binary::Add, range.origin, index);
            let coordinates: Values = self.storage.ranges.iter().zip(indices).map(coordinate).collect();
            let in_buffer = buffer.clamped_indices(access.build, &coordinates);
            reductions.iter().try_for_each(|it| self.merge_bin(access, (indices, position), (buffer, &in_buffer), it))
        })
    }

    /// Combines the copies of one component of a bin, and reduces the result into an element of a buffer.
    pub(super) fn merge_bin(
        &self,
        access: &mut Access,
        (indices, position): (&[ValueId], ValueId),
        (buffer, in_buffer): (&Storage, &[ValueId]),
        reduction: &AtomicReduction,
    ) -> Lowered {
        let (component, neutral) = (&self.storage.components[reduction.component], self.neutral(access, reduction));
        let (last, mut indices, mut total) = (indices.len() - 1, Values::from_slice(indices), None);
        for copy in 0..self.storage.ranges[last].count {
            // Neighbouring threads start at different copies, and so in different banks.
            let rotated = access.build.offset(position, copy);
            indices[last] = access.build.remainder_by(rotated, self.storage.ranges[last].count);
            let value = access.load_element(component, &indices, false);
            total = Some(total.map_or(value, |it| access.build.apply_binary(reduction.op, it, value, component.ty)));
        }
        let (total, mut is_changed) = (total.expect("there is a copy"), access.build.boolean(false));
        for (found, unchanged) in access.build.words(total).into_iter().zip(access.build.words(neutral)) {
            let [found, unchanged] = [found, unchanged].map(|word| access.build.bitcast(word, Word::U32));
            let differs = access.build.binary(Binary::Ne, found, unchanged);
            is_changed = access.build.binary(Binary::Or, is_changed, differs);
        }
        let total = from_bin(access.build, total, component.ty, buffer.components[reduction.component].ty);
        access.if_then(is_changed, |access| access.reduce_atomically(buffer, in_buffer, reduction, total))
    }

    fn neutral(&self, access: &mut Access, reduction: &AtomicReduction) -> ValueId {
        let declared = access.cx.pipeline.funcs[self.func].types[reduction.component];
        let stored = self.storage.components[reduction.component].ty;
        access.build.scalar(neutral(reduction.op, if declared.is_float() { stored } else { declared }).cast(stored))
    }

    /// A block-stride loop over `dimensions`, innermost first. `body` gets the indices, and their position in the loop.
    pub(super) fn for_each(
        &self,
        access: &mut Access,
        dimensions: &[usize],
        body: impl FnOnce(&mut Access, &[ValueId], ValueId) -> Lowered,
    ) -> Lowered {
        let count: i64 = dimensions.iter().map(|&dimension| self.storage.ranges[dimension].count).product();
        let turns = (count - 1) / self.threads + 1;
        let turn = if turns > 1 { access.build.open_loop(turns as u32) } else { access.build.int(0) };
        let position = access.build.materialise(self.thread_rank.plus(&access.build.affine(turn), self.threads));
        let exists = access.build.binary_imm(Binary::Lt, position, count);
        access.if_then(exists, |access| {
            let (mut indices, mut rest) = (vec![access.build.int(0); self.storage.ranges.len()], position);
            for &dimension in dimensions {
                indices[dimension] = access.build.remainder_by(rest, self.storage.ranges[dimension].count);
                rest = access.build.divide_by(rest, self.storage.ranges[dimension].count);
            }
            body(access, &indices, position)
        })?;
        if turns > 1 {
            access.build.close_loop();
        }
        Ok(())
    }
}

/// Narrow integers, and the minima and maxima of floats, are accumulated as `i32`s, which have native atomics.
fn bin_type(ty: Type, op: BinaryOp) -> Type {
    let fits = if ty.is_float() { matches!(op, BinaryOp::Min | BinaryOp::Max) } else { ty.bytes() < 4 };
    if fits { Type::I32 } else { ty }
}

/// An operand of `op` in the type that it is accumulated in.
pub(super) fn to_bin(build: &mut Builder, value: ValueId, op: BinaryOp, from: Type, to: Type) -> ValueId {
    if !from.is_float() || to.is_float() {
        return build.cast(value, from, to);
    }
    let (bits, is_nan, skipped) = (build.bitcast(value, Word::I32), build.is_nan(value), build.scalar(neutral(op, to)));
    let ordered = flip_negative(build, bits);
    build.select(is_nan, skipped, ordered)
}

fn from_bin(build: &mut Builder, value: ValueId, from: Type, to: Type) -> ValueId {
    if from.is_float() || !to.is_float() {
        return build.cast(value, from, to);
    }
    let bits = flip_negative(build, value);
    build.bitcast(bits, Word::F32)
}

/// Between a float's bits and an `i32` that is ordered as the floats are, either way.
fn flip_negative(build: &mut Builder, bits: ValueId) -> ValueId {
    let (is_negative, flipped) =
        (build.binary_imm(Binary::Lt, bits, 0), build.binary_imm(Binary::Xor, bits, i32::MAX.into()));
    build.select(is_negative, flipped, bits)
}
