//! Lowers the math functions. Most are one operation of the kernel IR; the others are wrapped here, where WGSL
//! defines less than the language does or lacks the type.

use std::f32::consts::{FRAC_2_SQRT_PI, LOG10_2};

use tintype_ir::interval::Interval;
use tintype_ir::{BinaryMath, BitCount, Type, UnaryMath};
use tintype_plan::{Binary, Unary, ValueId};

use crate::lower::builder::Builder;

impl Builder {
    pub fn unary_math(&mut self, function: UnaryMath, value: ValueId) -> ValueId {
        let op = Unary::Math(function);
        match function {
            UnaryMath::Sin | UnaryMath::Cos => {
                self.twiddle(function, value).unwrap_or_else(|| self.range_reduced(op, value))
            }
            UnaryMath::Tan => self.range_reduced(op, value),
            UnaryMath::Tanh if !self.is_for_cpu => {
                // A device may divide sinh by cosh, which overflow. Beyond 10 the result rounds to 1 anyway.
                let clamped = self.clamp(value, Interval::new(-10, 10));
                let tanh = self.unary(op, clamped);
                self.propagate_nan(value, tanh)
            }
            _ if self.is_const(value) => self.unary(op, value),
            UnaryMath::Log10 => self.log10(value),
            UnaryMath::Erf => self.erf(value),
            _ => self.unary(op, value),
        }
    }

    /// A result within rounding error of an integer becomes that integer, so that powers of 10 are exact.
    fn log10(&mut self, value: ValueId) -> ValueId {
        let binary = self.unary(Unary::Math(UnaryMath::Log2), value);
        let decimal = self.times(binary, LOG10_2);
        let nearest = self.unary(Unary::Math(UnaryMath::Round), decimal);
        let (miss, slack) = (self.binary(Binary::Sub, decimal, nearest), self.times(nearest, 2.0 * f32::EPSILON));
        let [miss, slack] = [miss, slack].map(|it| self.unary(Unary::Abs, it));
        let is_integer = self.binary(Binary::Lt, miss, slack);
        self.select(is_integer, nearest, decimal)
    }

    /// Abramowitz and Stegun's formula 7.1.26. Its error is absolute, so the Taylor series takes over below a half.
    fn erf(&mut self, value: ValueId) -> ValueId {
        let (magnitude, square) = (self.unary(Unary::Abs, value), self.binary(Binary::Mul, value, value));
        let taylor = [1.0, -3.0, 10.0, -42.0, 216.0, -1320.0].map(|divisor| FRAC_2_SQRT_PI / divisor);
        let series = self.polynomial(square, &taylor);
        let near = self.binary(Binary::Mul, value, series);

        let (one, half) = (self.float(1.0), self.float(0.5));
        let divisor = self.polynomial(magnitude, &[1.0, 0.327_591_1]);
        let t = self.binary(Binary::Div, one, divisor);
        let factor = self.polynomial(t, &[0.0, 0.254_829_6, -0.284_496_72, 1.421_413_8, -1.453_152_1, 1.061_405_4]);
        let exponent = self.unary(Unary::Neg, square);
        let bell = self.unary(Unary::Math(UnaryMath::Exp), exponent);
        let tail = self.binary(Binary::Mul, factor, bell);
        let (above, below) = (self.binary(Binary::Sub, one, tail), self.binary(Binary::Sub, tail, one));
        let is_negative = self.binary_imm(Binary::Lt, value, 0);
        let far = self.select(is_negative, below, above);

        // NaN fails the test, and comes through the series.
        let is_far = self.binary(Binary::Le, half, magnitude);
        self.select(is_far, far, near)
    }

    /// By Horner's rule. The constant coefficient comes first.
    fn polynomial(&mut self, x: ValueId, coefficients: &[f32]) -> ValueId {
        let zero = self.float(0.0);
        coefficients.iter().rfold(zero, |higher, &coefficient| {
            let (scaled, coefficient) = (self.binary(Binary::Mul, higher, x), self.float(coefficient));
            self.binary(Binary::Add, scaled, coefficient)
        })
    }

    pub fn binary_math(&mut self, function: BinaryMath, a: ValueId, b: ValueId) -> ValueId {
        match function {
            BinaryMath::Pow => self.pow(a, b),
            BinaryMath::Atan2 => self.atan2(a, b),
        }
    }

    /// For a type of at most 32 bits. A narrow value's extension bits must not be counted.
    pub fn count_bits(&mut self, count: BitCount, value: ValueId, ty: Type) -> ValueId {
        let (op, bits) = (Unary::Count(count), i64::from(ty.bits()));
        if bits == 32 {
            return self.unary(op, value);
        }
        let masked = match count {
            BitCount::TrailingZeros => self.binary_imm(Binary::Or, value, 1 << bits),
            BitCount::Popcount | BitCount::LeadingZeros => self.binary_imm(Binary::And, value, (1 << bits) - 1),
        };
        let counted = self.unary(op, masked);
        if count == BitCount::LeadingZeros { self.offset(counted, bits - 32) } else { counted }
    }

    /// For a 64-bit value, given as its two words. The result is a `U32`.
    pub fn count_int64_bits(&mut self, count: BitCount, [low, high]: [ValueId; 2]) -> ValueId {
        let op = Unary::Count(count);
        match count {
            BitCount::Popcount => {
                let [low, high] = [low, high].map(|word| self.unary(op, word));
                self.binary(Binary::Add, low, high)
            }
            BitCount::LeadingZeros => self.count_zeros(op, high, low),
            BitCount::TrailingZeros => self.count_zeros(op, low, high),
        }
    }

    /// Counts in `first`, and continues into `second` if `first` is all zeros.
    fn count_zeros(&mut self, op: Unary, first: ValueId, second: ValueId) -> ValueId {
        let [in_first, in_second] = [first, second].map(|word| self.unary(op, word));
        let (is_empty, in_both) = (self.binary_imm(Binary::Eq, first, 0), self.binary_imm(Binary::Add, in_second, 32));
        self.select(is_empty, in_both, in_first)
    }
}
