//! `f64`s and conditions whose operators emit code, so that formulas can be written as formulas.

use std::cell::RefCell;
use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use tintype_ir::{Scalar, Type, UnaryMath};
use tintype_plan::{Binary, Unary, ValueId, Word};

use crate::lower::builder::Builder;

const FRACTION_BITS_IN_HIGH_WORD: i64 = 20;
const EXPONENT_BIAS: f64 = 1023.0;
const NO_FRACTION: f64 = (1u64 << 52) as f64;

#[derive(Clone, Copy)]
pub struct Double<'a> {
    build: &'a RefCell<Builder>,
    pub pair: ValueId,
}

#[derive(Clone, Copy)]
pub struct Condition<'a> {
    build: &'a RefCell<Builder>,
    pub value: ValueId,
}

impl Builder {
    pub(super) fn with_doubles<const N: usize>(
        &mut self,
        pairs: [ValueId; N],
        formula: impl FnOnce([Double<'_>; N]) -> ValueId,
    ) -> ValueId {
        let build = RefCell::new(std::mem::take(self));
        let result = formula(pairs.map(|pair| Double { build: &build, pair }));
        *self = build.into_inner();
        result
    }
}

impl<'a> Double<'a> {
    fn emit(self, code: impl FnOnce(&mut Builder) -> ValueId) -> Self {
        Self { pair: code(&mut self.build.borrow_mut()), ..self }
    }

    fn test(self, code: impl FnOnce(&mut Builder) -> ValueId) -> Condition<'a> {
        Condition { build: self.build, value: code(&mut self.build.borrow_mut()) }
    }

    pub fn constant(self, number: f64) -> Self {
        self.emit(|build| build.scalar(Scalar::from_f64(Type::F64, number)))
    }

    pub fn as_constant(self) -> Option<f64> {
        let build = self.build.borrow();
        let [low, high] = build.halves(self.pair).map(|word| build.const_bits(word).map(u64::from));
        Some(f64::from_bits(high? << 32 | low?))
    }

    fn unary(self, op: Unary) -> Self {
        self.emit(|build| {
            let operand = build.join_f64(self.pair);
            let result = build.unary(op, operand);
            build.split_f64(result)
        })
    }

    fn apply(self, op: Binary, other: Self) -> ValueId {
        let mut build = self.build.borrow_mut();
        let [a, b] = [self, other].map(|operand| build.join_f64(operand.pair));
        build.binary(op, a, b)
    }

    fn binary(self, op: Binary, other: Self) -> Self {
        // Mesa takes a division by a constant 0 to be undefined.
        if let Some(zero) = other.as_constant().filter(|&divisor| op == Binary::Div && divisor == 0.0) {
            return self * zero.recip();
        }
        let result = self.apply(op, other);
        self.emit(|build| build.split_f64(result))
    }

    pub fn sqrt(self) -> Self {
        self.unary(Unary::Math(UnaryMath::Sqrt))
    }

    /// To the nearest, with ties to even. Mesa's software driver leaves a double past 2^24 unrounded, so this adds a
    /// number that has no room for a fraction.
    pub fn round(self) -> Self {
        let size = self.abs();
        let rounded = (size + NO_FRACTION).opaque() - NO_FRACTION;
        size.below(NO_FRACTION).select(self.has_sign_bit().negate(rounded), self)
    }

    pub fn floor(self) -> Self {
        let nearest = self.round();
        self.lt(nearest).select(nearest - 1.0, nearest)
    }

    pub fn trunc(self) -> Self {
        self.has_sign_bit().negate(self.abs().floor())
    }

    pub fn abs(self) -> Self {
        self.unary(Unary::Abs)
    }

    pub fn lt(self, other: Self) -> Condition<'a> {
        Condition { build: self.build, value: self.apply(Binary::Lt, other) }
    }

    pub fn le(self, other: Self) -> Condition<'a> {
        Condition { build: self.build, value: self.apply(Binary::Le, other) }
    }

    pub fn eq(self, other: Self) -> Condition<'a> {
        Condition { build: self.build, value: self.apply(Binary::Eq, other) }
    }

    pub fn below(self, limit: f64) -> Condition<'a> {
        self.lt(self.constant(limit))
    }

    pub fn is(self, number: f64) -> Condition<'a> {
        self.eq(self.constant(number))
    }

    pub fn is_nan(self) -> Condition<'a> {
        self.test(|build| build.is_f64_nan(self.pair))
    }

    pub fn is_finite(self) -> Condition<'a> {
        self.test(|build| build.is_f64_finite(self.pair))
    }

    pub fn is_whole(self) -> Condition<'a> {
        self.round().eq(self)
    }

    pub fn has_sign_bit(self) -> Condition<'a> {
        self.test(|build| {
            let high = build.bitcast(build.halves(self.pair)[1], Word::I32);
            build.binary_imm(Binary::Lt, high, 0)
        })
    }

    /// NaN stays NaN.
    pub fn clamp(self, low: f64, high: f64) -> Self {
        let [low, high] = [low, high].map(|end| self.constant(end));
        self.lt(low).select(low, high.lt(self).select(high, self))
    }

    /// 2 to this power, which is whole and from -1022 to 1023.
    pub fn power_of_two(self) -> Self {
        let biased = self + EXPONENT_BIAS;
        self.emit(|build| {
            let biased = build.cast_from_f64(biased.pair, Type::U32);
            let words = [build.uint(0), build.binary_imm(Binary::Shl, biased, FRACTION_BITS_IN_HIGH_WORD)];
            build.pair(words)
        })
    }

    /// Of a positive normal number: the power of 2 at or below it, and the factor from 1 up to 2 that is left.
    pub fn exponent_and_significand(self) -> [Self; 2] {
        let biased = self.emit(|build| {
            let biased = build.binary_imm(Binary::Shr, build.halves(self.pair)[1], FRACTION_BITS_IN_HIGH_WORD);
            build.cast_to_f64(biased, Type::U32)
        });
        let significand = self.emit(|build| {
            let [low, high] = build.halves(self.pair);
            let fraction = build.binary_imm(Binary::And, high, (1 << FRACTION_BITS_IN_HIGH_WORD) - 1);
            let high = build.binary_imm(Binary::Or, fraction, (1f64.to_bits() >> 32) as i64);
            build.pair([low, high])
        });
        [biased - EXPONENT_BIAS, significand]
    }

    /// An optimisation barrier: the same number, but no compiler reassociates across it. Only a NaN's bits can change.
    pub fn opaque(self) -> Self {
        self.emit(|build| {
            if build.is_for_cpu {
                return self.pair;
            }
            let [low, high] = build.halves(self.pair);
            let high = build.binary_imm(Binary::Min, high, 0xfff8_0000);
            build.pair([low, high])
        })
    }
}

impl<'a> Condition<'a> {
    pub fn select(self, then: Double<'a>, otherwise: Double<'a>) -> Double<'a> {
        then.emit(|build| build.select(self.value, then.pair, otherwise.pair))
    }

    pub fn negate(self, number: Double<'a>) -> Double<'a> {
        self.select(-number, number)
    }
}

macro_rules! arithmetic {
    ($($name:ident $method:ident),*) => {$(
        impl $name for Double<'_> {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                self.binary(Binary::$name, other)
            }
        }

        impl $name<f64> for Double<'_> {
            type Output = Self;
            fn $method(self, other: f64) -> Self {
                self.binary(Binary::$name, self.constant(other))
            }
        }
    )*};
}

arithmetic!(Add add, Sub sub, Mul mul, Div div);

impl Neg for Double<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        self.unary(Unary::Neg)
    }
}

impl Not for Condition<'_> {
    type Output = Self;
    fn not(self) -> Self {
        Self { value: self.build.borrow_mut().unary(Unary::Not, self.value), ..self }
    }
}

impl BitAnd for Condition<'_> {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self { value: self.build.borrow_mut().and(self.value, other.value), ..self }
    }
}

impl BitOr for Condition<'_> {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self { value: self.build.borrow_mut().binary(Binary::Or, self.value, other.value), ..self }
    }
}
