//! Casts of floats to integers of up to 32 bits, which saturate and make 0 of NaN.
//!
//! Each of those costs a test that WGSL's conversion lacks. A clamp of the result, as on an index, makes both needless.

use tintype_ir::interval::Interval;
use tintype_ir::{Scalar, Type};
use tintype_plan::{Binary, Op, Unary, ValueId, Word};

use super::{is_narrow, register_word};
use crate::lower::builder::Builder;

/// WGSL's conversion saturates here, at the largest `i32` that a float holds.
const MAX_CONVERTED: i64 = 2_147_483_520;

impl Builder {
    pub(super) fn saturate(&mut self, value: ValueId, to: Type) -> ValueId {
        if self.is_for_cpu && is_narrow(to) && !to.is_signed_integer() {
            // Before AVX-512, x86 converts only to signed integers.
            let natural = self.binary_imm(Binary::Max, value, 0);
            let truncated = self.convert(Unary::Convert, natural, Word::I32);
            let unsigned = self.bitcast(truncated, Word::U32);
            let capped = self.binary_imm(Binary::Min, unsigned, Interval::of_type(to).hi);
            return self.bitcast(capped, Word::I32);
        }
        // For an unsigned type, the maximum that clamps negative numbers also makes 0 of NaN.
        let (is_nan, zero) = (self.is_nan(value), self.float(0.0));
        let (value, through) = match to.is_signed_integer() || self.is_always(is_nan, false) {
            true => (self.select(is_nan, zero, value), register_word(to)),
            false => (self.binary(Binary::Max, value, zero), Word::U32),
        };
        let truncated = self.convert(Unary::Convert, value, through);
        if is_narrow(to) {
            let clamped = self.clamp(truncated, Interval::of_type(to));
            return self.bitcast(clamped, Word::I32);
        }
        if to == Type::I32 && self.is_well_within_i32(value) {
            return truncated;
        }
        let fits = self.binary_imm(Binary::Lt, value, Interval::of_type(to).hi + 1);
        let max = self.scalar(Scalar::highest(to));
        self.select(fits, truncated, max)
    }

    pub(super) fn min_i32(&mut self, a: ValueId, b: ValueId) -> ValueId {
        let a = if self.range(b).hi <= MAX_CONVERTED { self.without_overflow_test(a).unwrap_or(a) } else { a };
        self.binary(Binary::Min, a, b)
    }

    pub(super) fn max_i32(&mut self, a: ValueId, b: ValueId) -> ValueId {
        let a = if self.range(b).lo >= 0 { self.without_nan_test(a).unwrap_or(a) } else { a };
        self.binary(Binary::Max, a, b)
    }

    /// A cheaper form of a cast, or of a maximum of one, which differs from it only from [`MAX_CONVERTED`] up.
    fn without_overflow_test(&mut self, value: ValueId) -> Option<ValueId> {
        match self.op(value) {
            Op::Binary(Binary::Max, a, b) if self.is_const(b) => {
                let a = self.without_overflow_test(a)?;
                Some(self.binary(Binary::Max, a, b))
            }
            _ => self.conversion_in(value),
        }
    }

    /// The conversion, if this is a cast to `i32` with its test for overflow.
    fn conversion_in(&self, cast: ValueId) -> Option<ValueId> {
        let Op::Select { condition, then, otherwise } = self.op(cast) else { return None };
        let (Op::Unary(Unary::Convert, float), Op::Binary(Binary::Lt, tested, limit)) =
            (self.op(then), self.op(condition))
        else {
            return None;
        };
        let saturates = self.const_bits(limit) == Some((i32::MAX as f32).to_bits());
        (tested == float && saturates && self.const_int(otherwise) == Some(i32::MAX.into())).then_some(then)
    }

    /// A cheaper form of a cast, or of a minimum of one, which differs from it only where both are at most 0.
    fn without_nan_test(&mut self, value: ValueId) -> Option<ValueId> {
        match self.op(value) {
            Op::Binary(Binary::Min, a, b) if self.is_const(b) => {
                let a = self.without_nan_test(a)?;
                Some(self.binary(Binary::Min, a, b))
            }
            Op::Unary(Unary::Convert, float) => {
                let float = self.non_negative_form(float)?;
                Some(self.convert(Unary::Convert, float, Word::I32))
            }
            _ => {
                let conversion = self.conversion_in(value)?;
                let float = self.non_negative_form(self.op(conversion).operands().next()?)?;
                Some(self.saturate(float, Type::I32))
            }
        }
    }

    /// `max(v, 0)`, for `select(is_nan(v), 0, v)`.
    fn non_negative_form(&mut self, float: ValueId) -> Option<ValueId> {
        let Op::Select { condition, then: zero, otherwise } = self.op(float) else { return None };
        let is_nan_test = self.const_bits(zero) == Some(0) && condition == self.is_nan(otherwise);
        is_nan_test.then(|| self.binary(Binary::Max, otherwise, zero))
    }
}
