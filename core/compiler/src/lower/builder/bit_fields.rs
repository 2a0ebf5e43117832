//! Bitwise operations on indices. They touch one field of an affine form and leave its other terms in place, so the
//! partners of a butterfly, such as `i` and `i ^ 16`, differ by a constant wherever that bit of `i` is known.

use num_integer::gcd;
use tintype_ir::interval::Interval;
use tintype_plan::{Binary, Op, ValueId, Word};

use super::Builder;
use super::affine::Affine;

/// A form as `unit * high + low`, where `low` is in `0..unit`.
pub(super) struct Digits {
    pub unit: i64,
    pub high: Affine,
    pub low: Affine,
}

impl Builder {
    /// Splits `form` at the greatest factor of `multiple` that its smaller terms never carry into.
    pub(super) fn split_digits(&self, form: &Affine, multiple: i64) -> Digits {
        let split = |unit: i64| {
            let high = form.only(|_, by| by % unit == 0).offset(form.constant).divided(unit);
            let low = form.plus(&high, -unit);
            Interval::from_extent(0, unit).contains(self.affine_range(&low)).then_some(Digits { unit, high, low })
        };
        let units = form.terms.iter().map(|term| gcd(term.1, multiple)).chain([multiple, form.common_factor(multiple)]);
        units.filter_map(split).max_by_key(|digits| digits.unit).expect("a common factor leaves only a constant")
    }

    /// `index & mask`, `index | mask` or `index ^ mask`.
    pub(super) fn mask_index(&mut self, op: Binary, index: ValueId, mask: i64) -> Option<ValueId> {
        if op == Binary::And && (-(1 << 30)..0).contains(&mask) {
            let cleared = self.binary_imm(Binary::And, index, !mask);
            return Some(self.binary(Binary::Sub, index, cleared));
        }
        let period = (1..1 << 30).contains(&mask).then(|| 2 << mask.ilog2())?;
        let (_, rest) = self.split_multiples(index, period);
        let Digits { unit, high: field, .. } = self.split_digits(&rest, 1 << mask.trailing_zeros());
        let (value, mask) = (self.materialise(field.clone()), mask / unit);
        let is_all_ones = mask & (mask + 1) == 0 && self.is_within(value, Interval::new(0, mask));
        let masked = match op {
            _ if self.is_const(value) => self.binary_imm(op, value, mask),
            Binary::And if is_all_ones => value,
            Binary::Or if is_all_ones => self.int(mask),
            Binary::Xor if is_all_ones => self.scale_and_offset(value, -1, mask),
            _ => {
                let mask = self.int(mask);
                self.intern(Op::Binary(op, value, mask), Word::I32)
            }
        };
        let others = if op == Binary::And { Affine::default() } else { self.affine(index).plus(&field, -unit) };
        Some(self.materialise(others.plus(&self.affine(masked), unit)))
    }
}
