//! The arithmetic of compensated summation, written so that a shader compiler's fast math can't simplify it away.
//!
//! A sum that overflows has an error of 0, not NaN, so that it stays infinite.

use tintype_plan::{Binary, Unary, ValueId};

use crate::lower::builder::Builder;

/// How many plain additions a residual takes before it is folded into the value.
pub const SUM_BLOCK_TERMS: i64 = 128;

impl Builder {
    /// Fast2Sum: `value + addend` and its rounding error. The error is exact unless `addend` is the larger.
    pub fn fast_two_sum(&mut self, value: ValueId, addend: ValueId) -> [ValueId; 2] {
        let sum = self.binary(Binary::Add, value, addend);
        let added = self.opaque_difference(sum, value);
        let (error, is_finite, zero) = (self.binary(Binary::Sub, addend, added), self.is_finite(sum), self.float(0.0));
        [sum, self.select(is_finite, error, zero)]
    }

    /// Adds to a value and its residual by 2Sum, which is exact whichever operand is the larger.
    pub fn add_compensated(&mut self, [value, mut residual]: [ValueId; 2], addend: ValueId) -> [ValueId; 2] {
        let (sum, zero) = (self.binary(Binary::Add, value, addend), self.float(0.0));
        let (of_addend, is_finite) = (self.opaque_difference(sum, value), self.is_finite(sum));
        let of_value = self.opaque_difference(sum, of_addend);
        for (operand, kept) in [(value, of_value), (addend, of_addend)] {
            let error = self.binary(Binary::Sub, operand, kept);
            let error = self.select(is_finite, error, zero);
            residual = self.binary(Binary::Add, residual, error);
        }
        [sum, residual]
    }

    pub fn add_or_subtract(&mut self, total: ValueId, addend: ValueId, is_subtracted: bool) -> ValueId {
        self.binary(if is_subtracted { Binary::Sub } else { Binary::Add }, total, addend)
    }

    /// The condition that iteration `index` is the last of a block of terms.
    pub fn ends_sum_block(&mut self, index: ValueId) -> ValueId {
        let in_block = self.remainder_by(index, SUM_BLOCK_TERMS);
        self.binary_imm(Binary::Eq, in_block, SUM_BLOCK_TERMS - 1)
    }

    /// `|a| < |b| * factor`.
    pub fn is_smaller(&mut self, a: ValueId, b: ValueId, factor: f32) -> ValueId {
        let [a, b] = [a, b].map(|value| self.unary(Unary::Abs, value));
        let threshold = self.times(b, factor);
        self.binary(Binary::Lt, a, threshold)
    }

    /// `sum - operand`, which a compiler must not simplify to the other operand.
    fn opaque_difference(&mut self, sum: ValueId, operand: ValueId) -> ValueId {
        let sum = self.opaque(sum);
        let difference = self.binary(Binary::Sub, sum, operand);
        self.opaque(difference)
    }
}
