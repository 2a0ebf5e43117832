//! Euclidean division, from the unsigned division that every target agrees on.

use super::{Affine, Builder};
use tintype_ir::interval::Interval;
use tintype_plan::{Binary, Op, Unary, ValueId, Word};

impl Builder {
    /// An `I32` divided by a positive number, rounded down.
    pub fn divide_by(&mut self, value: ValueId, divisor: i64) -> ValueId {
        let (whole, rest) = self.split_multiples(value, divisor);
        let factor = rest.common_factor(divisor);
        let rest = self.materialise(rest.divided(factor));
        let quotient = self.floor_quotient(rest, divisor / factor);
        self.materialise(whole.plus(&self.form(quotient), 1))
    }

    /// The remainder of an `I32` by a positive number, which is never negative.
    pub fn remainder_by(&mut self, value: ValueId, divisor: i64) -> ValueId {
        let (_, rest) = self.split_multiples(value, divisor);
        let factor = rest.common_factor(divisor);
        let (reduced, period) = (self.materialise(rest.divided(factor)), divisor / factor);
        let range = self.range(reduced);
        let remainder = if range.lo.div_euclid(period) == range.hi.div_euclid(period) {
            self.offset(reduced, -range.lo.div_euclid(period) * period)
        } else if period.count_ones() == 1 {
            self.with(Binary::And, reduced, period - 1)
        } else if let Some((raised, _)) = self.raised(reduced, period) {
            let remainder = self.with(Binary::Rem, raised, period);
            self.bitcast(remainder, Word::I32)
        } else {
            let quotient = self.floor_quotient(reduced, period);
            let multiple = self.with(Binary::Mul, quotient, period);
            let remainder = self.intern(Op::Binary(Binary::Sub, reduced, multiple), Word::I32);
            self.narrow(remainder, Interval { lo: 0, hi: period - 1 })
        };
        self.materialise(self.form(remainder).scaled(factor).offset(rest.constant.rem_euclid(factor)))
    }

    /// `value` as `divisor * whole + rest`.
    fn split_multiples(&self, value: ValueId, divisor: i64) -> (Affine, Affine) {
        let form = self.exact_form(value);
        let whole = form.only(|_, by| by % divisor == 0).offset(form.constant).divided(divisor);
        let rest = form.plus(&whole, -divisor);
        if self.exact_range(&rest).is_some() { (whole, rest) } else { (Affine::default(), form) }
    }

    /// `value` plus a multiple of `divisor` that makes it a `U32`, and that multiple's factor.
    fn raised(&mut self, value: ValueId, divisor: i64) -> Option<(ValueId, i64)> {
        let range = self.range(value);
        let periods = -range.lo.min(0).div_euclid(divisor);
        (range.hi + periods * divisor <= i32::MAX.into()).then(|| {
            let raised = self.offset(value, periods * divisor);
            (self.bitcast(raised, Word::U32), periods)
        })
    }

    fn floor_quotient(&mut self, value: ValueId, divisor: i64) -> ValueId {
        let range = self.range(value);
        let range = Interval { lo: range.lo.div_euclid(divisor), hi: range.hi.div_euclid(divisor) };
        if divisor == 1 || range.lo == range.hi {
            return if divisor == 1 { value } else { self.int(range.lo) };
        }
        let (quotient, dividend, periods) = if divisor.count_ones() == 1 {
            (self.with(Binary::Shr, value, divisor.trailing_zeros().into()), value, 0)
        } else if let Some((raised, periods)) = self.raised(value, divisor) {
            let quotient = self.with(Binary::Div, raised, divisor);
            (self.bitcast(quotient, Word::I32), self.offset(value, periods * divisor), periods)
        } else {
            let divisor = self.uint(divisor as u32);
            (self.floor_by_unsigned(value, divisor), value, 0)
        };
        if self.is_local(quotient) {
            self.narrow(quotient, Interval { lo: range.lo + periods, hi: range.hi + periods });
            self.known_mut(quotient).quotient = Some((dividend, divisor));
        }
        self.offset(quotient, -periods)
    }

    /// Complementing a negative dividend, and then its quotient, turns rounding to zero into rounding down.
    fn floor_by_unsigned(&mut self, value: ValueId, divisor: ValueId) -> ValueId {
        let sign = if self.range(value).lo >= 0 { self.int(0) } else { self.with(Binary::Shr, value, 31) };
        let folded = self.binary(Binary::Xor, value, sign);
        let folded = self.bitcast(folded, Word::U32);
        let quotient = self.binary(Binary::Div, folded, divisor);
        let quotient = self.bitcast(quotient, Word::I32);
        self.binary(Binary::Xor, quotient, sign)
    }

    /// The language's `/`, or with `Binary::Rem` its `%`, of two `I32`s or two `U32`s.
    pub fn divide(&mut self, op: Binary, a: ValueId, b: ValueId) -> ValueId {
        let zero = self.constant(self.ty(a), 0);
        let result = match (self.ty(a), self.number(b)) {
            (_, Some(0)) => return zero,
            (Word::U32, _) => {
                let divisor = self.with(Binary::Max, b, 1);
                self.binary(op, a, divisor)
            }
            (_, Some(divisor)) if divisor > i32::MIN.into() && op == Binary::Rem => self.remainder_by(a, divisor.abs()),
            (_, Some(divisor)) if divisor > i32::MIN.into() => {
                let quotient = self.divide_by(a, divisor.abs());
                self.with(Binary::Mul, quotient, divisor.signum())
            }
            _ => self.divide_signed(op, a, b),
        };
        let by_zero = self.binary(Binary::Eq, b, zero);
        self.select(by_zero, zero, result)
    }

    fn divide_signed(&mut self, op: Binary, a: ValueId, b: ValueId) -> ValueId {
        let magnitude = self.unary(Unary::Abs, b);
        let divisor = self.bitcast(magnitude, Word::U32);
        let divisor = self.with(Binary::Max, divisor, 1);
        let quotient = self.floor_by_unsigned(a, divisor);
        if op == Binary::Rem {
            let multiple = self.binary(Binary::Mul, quotient, magnitude);
            return self.binary(Binary::Sub, a, multiple);
        }
        let negative = self.with(Binary::Lt, b, 0);
        let negated = self.unary(Unary::Neg, quotient);
        self.select(negative, negated, quotient)
    }
}
