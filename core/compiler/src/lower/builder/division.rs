//! Euclidean division and remainder, built from the unsigned division that every target agrees on.
//!
//! Constant divisors get strength reduction: multiples of the divisor are taken out of an affine form, and powers of
//! two become shifts and masks. No divisor in the emitted code can be 0.

use tintype_ir::interval::Interval;
use tintype_plan::{Binary, Op, Unary, ValueId, Word};

use super::Builder;
use super::affine::Affine;
use super::bit_fields::Digits;

impl Builder {
    /// An `I32` divided by a positive number, rounded down.
    pub fn divide_by(&mut self, value: ValueId, divisor: i64) -> ValueId {
        let (multiples, rest) = self.split_multiples(value, divisor);
        let Digits { unit, high, .. } = self.split_digits(&rest, divisor);
        let high = self.materialise(high);
        let quotient = self.floor_quotient(high, divisor / unit);
        self.materialise(multiples.plus(&self.affine(quotient), 1))
    }

    /// The remainder of an `I32` by a positive number, which is never negative.
    pub fn remainder_by(&mut self, value: ValueId, divisor: i64) -> ValueId {
        let value = self.without_remainders(value, divisor);
        self.note_wrapping(value, divisor);
        let (_, rest) = self.split_multiples(value, divisor);
        let Digits { unit, high, low } = self.split_digits(&rest, divisor);
        let (reduced, period) = (self.materialise(high), divisor / unit);
        let remainder = self.reduce_modulo(reduced, period);
        self.materialise(low.plus(&self.affine(remainder), unit))
    }

    /// `a + c` for `a % divisor + c`, so that the steps of a periodic stencil agree on the indices of their points.
    fn without_remainders(&mut self, value: ValueId, divisor: i64) -> ValueId {
        let form = self.exact_affine(value);
        let Some((dividend, _)) = self.remainder_in(&form).filter(|of| of.1 == divisor) else { return value };
        let unwrapped = self.exact_affine(dividend).scaled(form.terms[0].1).offset(form.constant);
        if self.exact_range(&unwrapped).is_some() { self.materialise(unwrapped) } else { value }
    }

    /// If `form` has one term, and that is a remainder: its dividend, and the period of the form.
    fn remainder_in(&self, form: &Affine) -> Option<(ValueId, i64)> {
        let &[(atom, unit @ 1..)] = &form.terms[..] else { return None };
        let (dividend, period) = self.info(atom).remainder_of?;
        Some((dividend, unit * period)).filter(|of| of.1 <= i32::MAX.into())
    }

    /// Whether `wrapped` is `index` wrapped into a period, and so equal to it wherever `condition` holds.
    pub(super) fn is_wrapped_form_of(&mut self, wrapped: ValueId, index: ValueId, condition: ValueId) -> bool {
        if self.is_pair(index) || !self.is_index(index) || !self.is_index(wrapped) {
            return false;
        }
        let form = self.exact_affine(wrapped);
        let (first, period) = match (self.remainder_in(&form), self.remainder_in(&self.exact_affine(index))) {
            (Some((_, period)), _) => (form.constant - form.constant.rem_euclid(form.terms[0].1), period),
            // Wrapping an index that was wrapped before may leave no remainder.
            (None, Some((_, period))) => (0, period),
            (None, None) => return false,
        };
        let (outer, range) = (self.constraints.len(), Interval::from_extent(first, period));
        self.assume(condition);
        let is_inside = self.is_within(index, range);
        self.constraints.truncate(outer);
        is_inside && {
            let distance = self.offset(index, -first);
            let remainder = self.remainder_by(distance, period);
            self.offset(remainder, first) == wrapped
        }
    }

    /// An index that only just leaves its period is likely not to wrap.
    fn note_wrapping(&mut self, value: ValueId, divisor: i64) {
        let (form, range) = (self.exact_affine(value), self.range(value));
        if self.is_index(value) && range.extent() < divisor + divisor / 4 {
            if range.lo < 0 || range.hi >= divisor {
                self.note_wrapped_index(value);
            }
            if range.lo < 0 {
                self.note_comparison(&form.scaled(-1), 1);
            }
            if range.hi >= divisor {
                self.note_comparison(&form.offset(1 - divisor), 1);
            }
        }
    }

    fn reduce_modulo(&mut self, reduced: ValueId, period: i64) -> ValueId {
        let range = self.range(reduced);
        if range.lo.div_euclid(period) == range.hi.div_euclid(period) {
            return self.offset(reduced, -range.lo.div_euclid(period) * period);
        }
        let remainder = if period.count_ones() == 1 {
            self.binary_imm(Binary::And, reduced, period - 1)
        } else if let Some((biased, _)) = self.biased(reduced, period) {
            let remainder = self.binary_imm(Binary::Rem, biased, period);
            self.bitcast(remainder, Word::I32)
        } else {
            let quotient = self.floor_quotient(reduced, period);
            let multiple = self.binary_imm(Binary::Mul, quotient, period);
            let remainder = self.intern(Op::Binary(Binary::Sub, reduced, multiple), Word::I32);
            self.refine_range(remainder, Interval { lo: 0, hi: period - 1 })
        };
        if self.is_local(remainder) && !self.is_const(remainder) {
            self.info_mut(remainder).remainder_of.get_or_insert((reduced, period));
        }
        remainder
    }

    /// `value` as `divisor * multiples + rest`.
    pub(super) fn split_multiples(&self, value: ValueId, divisor: i64) -> (Affine, Affine) {
        let form = self.exact_affine(value);
        let multiples = form.only(|_, by| by % divisor == 0).offset(form.constant).divided(divisor);
        let rest = form.plus(&multiples, -divisor);
        if self.exact_range(&rest).is_some() { (multiples, rest) } else { (Affine::default(), form) }
    }

    /// `value + divisor * periods` as a `U32`, and the least `periods` that keeps it from being negative.
    fn biased(&mut self, value: ValueId, divisor: i64) -> Option<(ValueId, i64)> {
        let range = self.range(value);
        let periods = -range.lo.min(0).div_euclid(divisor);
        (range.hi + periods * divisor <= i32::MAX.into()).then(|| {
            let biased = self.offset(value, periods * divisor);
            (self.bitcast(biased, Word::U32), periods)
        })
    }

    fn floor_quotient(&mut self, value: ValueId, divisor: i64) -> ValueId {
        let range = self.range(value);
        let range = Interval { lo: range.lo.div_euclid(divisor), hi: range.hi.div_euclid(divisor) };
        if divisor == 1 || range.lo == range.hi {
            return if divisor == 1 { value } else { self.int(range.lo) };
        }
        let (quotient, dividend, periods) = if divisor.count_ones() == 1 {
            (self.binary_imm(Binary::Shr, value, divisor.trailing_zeros().into()), value, 0)
        } else if let Some((biased, periods)) = self.biased(value, divisor) {
            let quotient = self.binary_imm(Binary::Div, biased, divisor);
            (self.bitcast(quotient, Word::I32), self.offset(value, periods * divisor), periods)
        } else {
            let divisor = self.uint(divisor as u32);
            (self.floor_by_unsigned(value, divisor), value, 0)
        };
        if self.is_local(quotient) {
            self.refine_range(quotient, Interval { lo: range.lo + periods, hi: range.hi + periods });
            self.info_mut(quotient).quotient = Some((dividend, divisor));
        }
        self.offset(quotient, -periods)
    }

    /// Complementing a negative dividend, and then its quotient, turns rounding to zero into rounding down.
    fn floor_by_unsigned(&mut self, value: ValueId, divisor: ValueId) -> ValueId {
        let sign = if self.range(value).lo >= 0 { self.int(0) } else { self.binary_imm(Binary::Shr, value, 31) };
        let folded = self.binary(Binary::Xor, value, sign);
        let folded = self.bitcast(folded, Word::U32);
        let quotient = self.binary(Binary::Div, folded, divisor);
        let quotient = self.bitcast(quotient, Word::I32);
        self.binary(Binary::Xor, quotient, sign)
    }

    /// The language's `/`, or with `Binary::Rem` its `%`, of two `I32`s or two `U32`s.
    pub fn divide(&mut self, op: Binary, a: ValueId, b: ValueId) -> ValueId {
        let zero = self.constant(self.ty(a), 0);
        let result = match (self.ty(a), self.const_int(b)) {
            (_, Some(0)) => return zero,
            (Word::U32, _) => {
                let divisor = self.binary_imm(Binary::Max, b, 1);
                self.binary(op, a, divisor)
            }
            (_, Some(divisor)) if divisor > i32::MIN.into() && op == Binary::Rem => self.remainder_by(a, divisor.abs()),
            (_, Some(divisor)) if divisor > i32::MIN.into() => {
                let quotient = self.divide_by(a, divisor.abs());
                self.binary_imm(Binary::Mul, quotient, divisor.signum())
            }
            _ => self.divide_signed(op, a, b),
        };
        let by_zero = self.binary(Binary::Eq, b, zero);
        self.select(by_zero, zero, result)
    }

    fn divide_signed(&mut self, op: Binary, a: ValueId, b: ValueId) -> ValueId {
        let magnitude = self.unary(Unary::Abs, b);
        let divisor = self.bitcast(magnitude, Word::U32);
        let divisor = self.binary_imm(Binary::Max, divisor, 1);
        let quotient = self.floor_by_unsigned(a, divisor);
        if op == Binary::Rem {
            let multiple = self.binary(Binary::Mul, quotient, magnitude);
            return self.binary(Binary::Sub, a, multiple);
        }
        let negative = self.binary_imm(Binary::Lt, b, 0);
        let negated = self.unary(Unary::Neg, quotient);
        self.select(negative, negated, quotient)
    }
}
