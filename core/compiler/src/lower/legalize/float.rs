//! Float operations where WGSL promises less than the language does: NaN, integer results, and the edges of domains.
//!
//! A shader compiler may assume that nothing is NaN, so the tests for NaN read the bits. They are left out where the
//! operand is provably a number. A CPU has no such compiler, and its quotients and roots are rounded correctly.

use std::f32::consts::TAU;

use tintype_ir::{BinaryMath, BinaryOp, UnaryMath};
use tintype_plan::{Binary, Op, Unary, ValueId, Word};

use crate::lower::builder::Builder;

/// The largest integer exponent that `pow` turns into multiplications.
const MAX_EXPANDED_POWER: f32 = 64.0;
/// Any greater power of an integer other than 0, 1 and -1 is past 2^24.
const EXPONENT_BITS: i64 = 5;
const EXPONENT_MASK: i64 = 0x7f80_0000;

impl Builder {
    pub fn is_nan(&mut self, value: ValueId) -> ValueId {
        if self.is_pair(value) {
            return self.is_f64_nan(value);
        }
        if self.float_facts(value).is_never_nan {
            return self.boolean(false);
        }
        if self.is_for_cpu {
            let is_number = self.binary(Binary::Eq, value, value);
            return self.unary(Unary::Not, is_number);
        }
        let (magnitude, infinity) = (self.magnitude_bits(value), self.uint(EXPONENT_MASK as u32));
        self.binary(Binary::Lt, infinity, magnitude)
    }

    pub fn is_finite(&mut self, value: ValueId) -> ValueId {
        if self.is_pair(value) {
            return self.is_f64_finite(value);
        }
        let magnitude = self.magnitude_bits(value);
        self.binary_imm(Binary::Lt, magnitude, EXPONENT_MASK)
    }

    fn magnitude_bits(&mut self, value: ValueId) -> ValueId {
        let bits = self.bitcast(value, Word::U32);
        self.binary_imm(Binary::And, bits, 0x7fff_ffff)
    }

    /// `result`, or NaN if `operand` is.
    pub fn propagate_nan(&mut self, operand: ValueId, result: ValueId) -> ValueId {
        let is_nan = self.is_nan(operand);
        self.select(is_nan, operand, result)
    }

    /// IEEE's `!=`, which is true of NaN.
    pub fn float_ne(&mut self, a: ValueId, b: ValueId) -> ValueId {
        if a == b {
            return self.is_nan(a);
        }
        let is_equal = self.binary(Binary::Eq, a, b);
        self.unary(Unary::Not, is_equal)
    }

    /// Drivers fuse `max(min(v, 1), 0)` into a saturate, which gives 0 for NaN where the two operations give 1.
    pub fn float_maximum(&mut self, a: ValueId, b: ValueId) -> ValueId {
        let is_zero = |value| self.const_bits(value).is_some_and(|bits| f32::from_bits(bits) == 0.0);
        let caps = |value: ValueId| match self.op(value) {
            Op::Binary(Binary::Min, inner, cap) => self.is_const(cap) && !self.float_facts(inner).is_never_nan,
            _ => false,
        };
        let [a, b] = [(a, is_zero(b) && caps(a)), (b, is_zero(a) && caps(b))]
            .map(|(value, may_be_fused)| if may_be_fused { self.opaque(value) } else { value });
        self.binary(Binary::Max, a, b)
    }

    /// A select's arms. Drivers turn `select(a < b, a, b)` into a minimum, which skips a NaN where the select keeps it.
    pub fn unlike_an_extreme(&mut self, condition: ValueId, mut arms: [ValueId; 2]) -> [ValueId; 2] {
        let comparison = match self.op(condition) {
            Op::Unary(Unary::Not, inner) => self.op(inner),
            op => op,
        };
        if let Op::Binary(Binary::Lt | Binary::Le, a, b) = comparison
            && self.ty(a) == Word::F32
            && !self.is_for_cpu
            && (arms == [a, b] || arms == [b, a])
            && !arms.iter().all(|&arm| self.float_facts(arm).is_never_nan)
        {
            let variable = usize::from(self.is_const(arms[0]));
            arms[variable] = self.opaque(arms[variable]);
        }
        arms
    }

    /// An optimisation barrier: the same number, but no compiler reassociates across it. Only a NaN's bits can change.
    pub fn opaque(&mut self, value: ValueId) -> ValueId {
        // All that a CPU does is fuse a product with a sum.
        if self.is_for_cpu && !matches!(self.op(value), Op::Binary(Binary::Mul, ..)) {
            return value;
        }
        let bits = self.bitcast(value, Word::U32);
        let bits = self.binary_imm(Binary::Min, bits, 0xffc0_0000);
        self.bitcast(bits, Word::F32)
    }

    /// `a / b`, for a quotient that nothing truncates. A GPU's compiler would make this change itself.
    pub fn loose_quotient(&mut self, a: ValueId, b: ValueId) -> ValueId {
        let reciprocal = self.const_bits(b).map(|bits| f32::from_bits(bits).recip());
        match reciprocal.filter(|it| it.is_normal() && self.is_for_cpu && !self.is_const(a)) {
            Some(reciprocal) => self.times(a, reciprocal),
            None => self.binary(Binary::Div, a, b),
        }
    }

    /// `a / b`, exact if that is an integer. A device multiplies by a reciprocal, and may fall just short.
    pub fn exact_quotient(&mut self, a: ValueId, b: ValueId) -> ValueId {
        if self.is_pair(a) && self.is_for_cpu {
            return self.f64_binary(BinaryOp::Div, a, b);
        }
        if self.is_pair(a) {
            return self.exact_f64_quotient(a, b);
        }
        let quotient = self.binary(Binary::Div, a, b);
        if self.is_const(quotient) || self.is_power_of_two(b) {
            return quotient;
        }
        // A reciprocal whose relative error is below 2^-25 gives integer quotients exactly.
        let is_near = |divisor: &f32| (f64::from(divisor.recip()) * f64::from(*divisor) - 1.0).abs() < 0.5f64.powi(25);
        if let Some(divisor) = self.const_bits(b).map(f32::from_bits).filter(is_near) {
            return self.times(a, divisor.recip());
        }
        if self.is_for_cpu {
            return quotient;
        }
        let nearest = self.unary(Unary::Math(UnaryMath::Round), quotient);
        let multiple = self.binary(Binary::Mul, nearest, b);
        let rest = self.binary(Binary::Sub, a, multiple);
        let rest = self.opaque(rest);
        let fraction = self.binary(Binary::Div, rest, b);
        let refined = self.binary(Binary::Add, nearest, fraction);
        let is_finite = self.is_finite(refined);
        self.select(is_finite, refined, quotient)
    }

    /// `sqrt(square)`, exact if that is an integer.
    pub fn exact_sqrt(&mut self, square: ValueId) -> ValueId {
        if self.is_pair(square) {
            return self.exact_f64_sqrt(square);
        }
        let root = self.unary(Unary::Math(UnaryMath::Sqrt), square);
        if self.is_for_cpu {
            return root;
        }
        let nearest = self.unary(Unary::Math(UnaryMath::Round), root);
        let again = self.binary(Binary::Mul, nearest, nearest);
        let is_exact = self.binary(Binary::Eq, again, square);
        self.select(is_exact, nearest, root)
    }

    /// `pow(base, exponent)`, exact if both are integers and it is below 2^24.
    pub fn exact_pow(&mut self, base: ValueId, exponent: ValueId) -> ValueId {
        if self.is_pair(base) {
            return self.f64_binary(BinaryOp::Math(BinaryMath::Pow), base, exponent);
        }
        let general = self.pow(base, exponent);
        if self.is_const(exponent) {
            return general;
        }
        let count = self.convert(Unary::Convert, exponent, Word::U32);
        let count = self.binary_imm(Binary::And, count, (1 << EXPONENT_BITS) - 1);
        let mut product = self.float(1.0);
        for bit in (0..EXPONENT_BITS).rev() {
            product = self.binary(Binary::Mul, product, product);
            let (set, more) = (self.binary_imm(Binary::And, count, 1 << bit), self.binary(Binary::Mul, product, base));
            let is_set = self.binary_imm(Binary::Ne, set, 0);
            product = self.select(is_set, more, product);
        }
        let counted = self.convert(Unary::Convert, count, Word::F32);
        let is_counted = self.binary(Binary::Eq, counted, exponent);
        self.select(is_counted, product, general)
    }

    fn is_power_of_two(&self, value: ValueId) -> bool {
        self.const_bits(value).is_some_and(|bits| bits & 0x007f_ffff == 0 && f32::from_bits(bits).is_normal())
    }

    fn is_integer(&mut self, value: ValueId) -> ValueId {
        if matches!(self.op(value), Op::Unary(Unary::Convert, _)) {
            return self.boolean(true);
        }
        let integer = self.unary(Unary::Math(UnaryMath::Floor), value);
        self.binary(Binary::Eq, integer, value)
    }

    /// With the sign of `b`, and exact if `b` is an integer.
    pub fn float_remainder(&mut self, a: ValueId, b: ValueId) -> ValueId {
        let quotient = self.binary(Binary::Div, a, b);
        let plain = self.subtract_multiple(a, b, quotient);
        if self.is_power_of_two(b) {
            return plain;
        }
        // A multiple near `a` is subtracted first. That is exact, as four products of 12-bit halves.
        let nearest = self.unary(Unary::Math(UnaryMath::Round), quotient);
        let ([times_high, times_low], [b_high, b_low]) = (self.split_bits(nearest), self.split_bits(b));
        let mut rest = a;
        for (times, half) in [(times_high, b_high), (times_high, b_low), (times_low, b_high), (times_low, b_low)] {
            let multiple = self.binary(Binary::Mul, times, half);
            let less = self.binary(Binary::Sub, rest, multiple);
            rest = if less == rest { rest } else { self.opaque(less) };
        }
        let quotient = self.exact_quotient(rest, b);
        let (exact, is_integer) = (self.subtract_multiple(rest, b, quotient), self.is_integer(b));
        self.select(is_integer, exact, plain)
    }

    /// `a - b * floor(quotient)`.
    fn subtract_multiple(&mut self, a: ValueId, b: ValueId, quotient: ValueId) -> ValueId {
        let integer = self.unary(Unary::Math(UnaryMath::Floor), quotient);
        let multiple = self.binary(Binary::Mul, b, integer);
        self.binary(Binary::Sub, a, multiple)
    }

    /// A float's first 12 significant bits, and the rest.
    fn split_bits(&mut self, value: ValueId) -> [ValueId; 2] {
        let bits = self.bitcast(value, Word::U32);
        let high = self.binary_imm(Binary::And, bits, 0xffff_f000);
        let high = self.bitcast(high, Word::F32);
        [high, self.binary(Binary::Sub, value, high)]
    }

    /// Range reduction, since WGSL promises nothing outside -π to π. 2π is in two terms, as in Cody and Waite's method.
    pub fn range_reduced(&mut self, op: Unary, mut angle: ValueId) -> ValueId {
        const TURN_HIGH: f32 = 6.28125;
        const TURN_LOW: f32 = (std::f64::consts::TAU - TURN_HIGH as f64) as f32;
        if !self.is_const(angle) && !self.is_for_cpu {
            let turns = self.times(angle, 1.0 / TAU);
            let turns = self.unary(Unary::Math(UnaryMath::Round), turns);
            for term in [TURN_HIGH, TURN_LOW] {
                let whole_turns = self.times(turns, term);
                angle = self.binary(Binary::Sub, angle, whole_turns);
            }
        }
        self.unary(op, angle)
    }

    pub fn times(&mut self, value: ValueId, factor: f32) -> ValueId {
        let factor = self.float(factor);
        self.binary(Binary::Mul, value, factor)
    }

    /// WGSL's `pow` is only defined for a positive base.
    pub fn pow(&mut self, base: ValueId, exponent: ValueId) -> ValueId {
        let known = self.const_bits(exponent).map(f32::from_bits);
        if let Some(integer) = known.filter(|known| known.fract() == 0.0 && known.abs() <= MAX_EXPANDED_POWER) {
            return self.pow_by_squaring(base, integer as i32);
        }
        let magnitude = self.unary(Unary::Abs, base);
        let mut result = self.binary(Binary::Math(BinaryMath::Pow), magnitude, exponent);

        if !self.float_facts(base).is_never_negative {
            let half = self.times(exponent, 0.5);
            let (is_even, is_integer) = (self.is_integer(half), self.is_integer(exponent));
            let (negated, nan) = (self.unary(Unary::Neg, result), self.float(f32::NAN));
            let unless_even = self.select(is_integer, negated, nan);
            let of_negative = self.select(is_even, result, unless_even);
            let is_negative = self.binary_imm(Binary::Lt, base, 0);
            result = self.select(is_negative, of_negative, result);
        }

        let (is_inverse, infinity) = (self.binary_imm(Binary::Lt, exponent, 0), self.float(f32::INFINITY));
        let of_zero = self.select(is_inverse, infinity, magnitude);
        let (of_zero, is_zero) = (self.propagate_nan(exponent, of_zero), self.binary_imm(Binary::Eq, base, 0));
        result = self.select(is_zero, of_zero, result);
        let (is_zeroth, one) = (self.binary_imm(Binary::Eq, exponent, 0), self.float(1.0));
        self.select(is_zeroth, one, result)
    }

    fn pow_by_squaring(&mut self, base: ValueId, exponent: i32) -> ValueId {
        let one = self.float(1.0);
        let mut result = one;
        for bit in (0..32 - exponent.unsigned_abs().leading_zeros()).rev() {
            result = self.binary(Binary::Mul, result, result);
            if exponent.unsigned_abs() >> bit & 1 == 1 {
                result = self.binary(Binary::Mul, result, base);
            }
        }
        if exponent < 0 { self.binary(Binary::Div, one, result) } else { result }
    }

    /// `atan2`, which WGSL leaves open on the axes, where a flat image's gradient lies.
    pub fn atan2(&mut self, y: ValueId, x: ValueId) -> ValueId {
        let general = self.binary(Binary::Math(BinaryMath::Atan2), y, x);
        let [zero, half_turn, up, down] = [0.0, TAU / 2.0, TAU / 4.0, -TAU / 4.0].map(|angle| self.float(angle));
        let (leftwards, downwards) = (self.binary_imm(Binary::Lt, x, 0), self.binary_imm(Binary::Lt, y, 0));
        let (horizontal, vertical) = (self.select(leftwards, half_turn, zero), self.select(downwards, down, up));
        let (on_y_axis, on_x_axis) = (self.binary_imm(Binary::Eq, x, 0), self.binary_imm(Binary::Eq, y, 0));
        let off_x_axis = self.select(on_y_axis, vertical, general);
        let angle = self.select(on_x_axis, horizontal, off_x_axis);
        [x, y].into_iter().fold(angle, |angle, side| self.propagate_nan(side, angle))
    }
}
