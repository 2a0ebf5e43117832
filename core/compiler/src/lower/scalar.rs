//! The language's operations in terms of the kernel IR's.
//!
//! Narrow integers live in an `I32`, always within their type's range, and `f16` in an `F32`.

use std::f32::consts::TAU;

use super::build::Builder;
use crate::bounds::Interval;
use crate::ir::{BinaryOp, Scalar, Type, UnaryOp};
use crate::plan::{Binary, Unary, ValueId, Word};

/// The largest whole exponent that `pow` turns into multiplications.
const MOST_EXPANDED_POWER: f32 = 64.0;

pub fn word(ty: Type) -> Word {
    match ty {
        Type::Bool => Word::Bool,
        Type::U32 => Word::U32,
        Type::F16 | Type::F32 => Word::F32,
        _ => Word::I32,
    }
}

fn is_narrow(ty: Type) -> bool {
    ty.is_integer() && ty.bits() < 32
}

impl Builder {
    pub fn scalar(&mut self, value: Scalar) -> ValueId {
        self.constant(word(value.ty), value.bits)
    }

    pub fn wrap_to(&mut self, value: ValueId, ty: Type) -> ValueId {
        if is_narrow(ty) { self.wrap(value, ty.bits(), ty.is_signed_integer()) } else { value }
    }

    pub fn cast(&mut self, value: ValueId, from: Type, to: Type) -> ValueId {
        if from == to {
            return value;
        }
        let converted = match (word(from), word(to)) {
            (_, Word::Bool) => self.with(Binary::Ne, value, 0),
            (Word::Bool, _) => {
                let [one, zero] = [1, 0].map(|number| self.scalar(Scalar::from_i64(to, number)));
                return self.select(value, one, zero);
            }
            (Word::F32, Word::F32) => value,
            (Word::F32, _) => self.saturate(value, to),
            (_, Word::F32) => self.convert(Unary::Convert, value, Word::F32),
            (_, target) => {
                let same_bits = self.bitcast(value, target);
                self.wrap_to(same_bits, to)
            }
        };
        if to != Type::F16 {
            return converted;
        }
        let half = self.convert(Unary::PackHalf, converted, Word::U32);
        self.convert(Unary::UnpackHalf, half, Word::F32)
    }

    fn saturate(&mut self, value: ValueId, to: Type) -> ValueId {
        let truncated = self.convert(Unary::Convert, value, word(to));
        if is_narrow(to) {
            return self.clamp(truncated, Interval::of_type(to));
        }
        // WGSL stops at the last integer that a float holds, short of the type's greatest.
        let fits = self.with(Binary::Lt, value, Interval::of_type(to).hi + 1);
        let greatest = self.scalar(Scalar::highest(to));
        self.select(fits, truncated, greatest)
    }

    pub fn apply_unary(&mut self, op: UnaryOp, value: ValueId, ty: Type) -> ValueId {
        let result = match op {
            UnaryOp::Neg if ty == Type::U32 => {
                let zero = self.uint(0);
                self.binary(Binary::Sub, zero, value)
            }
            UnaryOp::Neg => self.unary(Unary::Neg, value),
            UnaryOp::Not => self.unary(Unary::Not, value),
            UnaryOp::Abs if ty == Type::U32 => value,
            UnaryOp::Abs => self.unary(Unary::Abs, value),
            UnaryOp::Popcount => self.count_bits(Unary::Popcount, value, ty),
            UnaryOp::LeadingZeros => self.count_bits(Unary::LeadingZeros, value, ty),
            UnaryOp::TrailingZeros => self.count_bits(Unary::TrailingZeros, value, ty),
            UnaryOp::Floor => self.unary(Unary::Floor, value),
            UnaryOp::Ceil => self.unary(Unary::Ceil, value),
            UnaryOp::Round => self.unary(Unary::Round, value),
            UnaryOp::Trunc => self.unary(Unary::Trunc, value),
            UnaryOp::Fract => {
                let whole = self.unary(Unary::Trunc, value);
                self.binary(Binary::Sub, value, whole)
            }
            UnaryOp::Sqrt => self.unary(Unary::Sqrt, value),
            UnaryOp::Exp => self.unary(Unary::Exp, value),
            UnaryOp::Log => self.unary(Unary::Log, value),
            UnaryOp::Sin => self.periodic(Unary::Sin, value),
            UnaryOp::Cos => self.periodic(Unary::Cos, value),
            UnaryOp::Tan => self.periodic(Unary::Tan, value),
            UnaryOp::Asin => self.unary(Unary::Asin, value),
            UnaryOp::Acos => self.unary(Unary::Acos, value),
            UnaryOp::Atan => self.unary(Unary::Atan, value),
            UnaryOp::Sinh => self.unary(Unary::Sinh, value),
            UnaryOp::Cosh => self.unary(Unary::Cosh, value),
            UnaryOp::Tanh => {
                // A device may divide sinh by cosh, which overflow; past 10 the result is 1 anyway.
                let tame = self.clamp(value, Interval { lo: -10, hi: 10 });
                self.unary(Unary::Tanh, tame)
            }
        };
        self.wrap_to(result, ty)
    }

    fn count_bits(&mut self, op: Unary, value: ValueId, ty: Type) -> ValueId {
        if !is_narrow(ty) {
            return self.unary(op, value);
        }
        let bits = i64::from(ty.bits());
        let own_bits = match op {
            Unary::TrailingZeros => self.with(Binary::Or, value, 1 << bits),
            _ => self.with(Binary::And, value, (1 << bits) - 1),
        };
        let count = self.unary(op, own_bits);
        if op == Unary::LeadingZeros { self.offset(count, bits - 32) } else { count }
    }

    /// WGSL promises nothing outside -π to π, so whole turns come off first, in two parts to keep the precision.
    fn periodic(&mut self, op: Unary, mut angle: ValueId) -> ValueId {
        const TURN_HIGH: f32 = 6.28125;
        const TURN_LOW: f32 = (std::f64::consts::TAU - TURN_HIGH as f64) as f32;
        if self.bits(angle).is_none() {
            let turns = self.times(angle, 1.0 / TAU);
            let turns = self.unary(Unary::Round, turns);
            for part in [TURN_HIGH, TURN_LOW] {
                let whole_turns = self.times(turns, part);
                angle = self.binary(Binary::Sub, angle, whole_turns);
            }
        }
        self.unary(op, angle)
    }

    fn times(&mut self, value: ValueId, factor: f32) -> ValueId {
        let factor = self.float(factor);
        self.binary(Binary::Mul, value, factor)
    }

    /// `ty` is the type of `a`.
    pub fn apply_binary(&mut self, op: BinaryOp, a: ValueId, b: ValueId, ty: Type) -> ValueId {
        match op {
            BinaryOp::Add => self.modular(Binary::Add, a, b, ty),
            BinaryOp::Sub => self.modular(Binary::Sub, a, b, ty),
            BinaryOp::Mul => self.modular(Binary::Mul, a, b, ty),
            BinaryOp::Div if ty.is_float() => self.binary(Binary::Div, a, b),
            BinaryOp::Div => {
                let quotient = self.divide(Binary::Div, a, b);
                self.wrap_to(quotient, ty)
            }
            BinaryOp::Rem if ty.is_float() => {
                let quotient = self.binary(Binary::Div, a, b);
                let whole = self.unary(Unary::Floor, quotient);
                let multiple = self.binary(Binary::Mul, b, whole);
                self.binary(Binary::Sub, a, multiple)
            }
            BinaryOp::Rem => self.divide(Binary::Rem, a, b),
            BinaryOp::Min => self.binary(Binary::Min, a, b),
            BinaryOp::Max => self.binary(Binary::Max, a, b),
            BinaryOp::Absd => self.distance(a, b, ty),
            BinaryOp::Shl | BinaryOp::Shr => self.shift(op, a, b, ty),
            BinaryOp::And => self.mask(a, b),
            BinaryOp::Or => self.binary(Binary::Or, a, b),
            BinaryOp::Xor if ty == Type::Bool => self.binary(Binary::Ne, a, b),
            BinaryOp::Xor => self.binary(Binary::Xor, a, b),
            BinaryOp::Eq => self.binary(Binary::Eq, a, b),
            BinaryOp::Ne => self.binary(Binary::Ne, a, b),
            BinaryOp::Lt => self.binary(Binary::Lt, a, b),
            BinaryOp::Le => self.binary(Binary::Le, a, b),
            BinaryOp::Pow => self.power(a, b),
            BinaryOp::Atan2 => self.angle(a, b),
        }
    }

    /// An operation whose low bits depend only on its operands' low bits.
    fn modular(&mut self, op: Binary, a: ValueId, b: ValueId, ty: Type) -> ValueId {
        let result = self.binary(op, a, b);
        if !is_narrow(ty) || self.is_within(result, Interval::of_type(ty)) {
            return result;
        }
        let result = self.binary(op, self.unwrapped(a, ty.bits()), self.unwrapped(b, ty.bits()));
        self.wrap_to(result, ty)
    }

    /// `x & 1` is a remainder, which an aligned tile knows at compile time.
    fn mask(&mut self, a: ValueId, b: ValueId) -> ValueId {
        match self.number(b) {
            Some(mask) if self.ty(a) == Word::I32 && (1..1 << 30).contains(&mask) && (mask + 1) & mask == 0 => {
                self.remainder_by(a, mask + 1)
            }
            _ => self.and(a, b),
        }
    }

    fn distance(&mut self, a: ValueId, b: ValueId, ty: Type) -> ValueId {
        if ty.is_float() || is_narrow(ty) {
            let difference = self.binary(Binary::Sub, a, b);
            return self.unary(Unary::Abs, difference);
        }
        let (high, low) = (self.binary(Binary::Max, a, b), self.binary(Binary::Min, a, b));
        let difference = self.binary(Binary::Sub, high, low);
        self.bitcast(difference, Word::U32)
    }

    fn shift(&mut self, op: BinaryOp, value: ValueId, count: ValueId, ty: Type) -> ValueId {
        match self.number(count) {
            Some(count @ 0..31) if word(ty) == Word::I32 && op == BinaryOp::Shr => self.divide_by(value, 1 << count),
            Some(count @ 0..31) if word(ty) == Word::I32 => {
                let factor = self.int(1 << count);
                self.modular(Binary::Mul, value, factor, ty)
            }
            _ => {
                let count = self.with(Binary::And, count, 31);
                let count = self.bitcast(count, Word::U32);
                let shifted = self.binary(if op == BinaryOp::Shl { Binary::Shl } else { Binary::Shr }, value, count);
                self.wrap_to(shifted, ty)
            }
        }
    }

    /// WGSL's `pow` is only defined for a positive base.
    fn power(&mut self, base: ValueId, exponent: ValueId) -> ValueId {
        let known = self.bits(exponent).map(f32::from_bits);
        if let Some(whole) = known.filter(|known| known.fract() == 0.0 && known.abs() <= MOST_EXPANDED_POWER) {
            return self.whole_power(base, whole as i32);
        }
        let magnitude = self.unary(Unary::Abs, base);
        let mut result = self.binary(Binary::Pow, magnitude, exponent);

        let half = self.times(exponent, 0.5);
        let whole_half = self.unary(Unary::Floor, half);
        let parity = self.binary(Binary::Sub, half, whole_half);
        let one_half = self.float(0.5);
        let (odd, negative) = (self.binary(Binary::Eq, parity, one_half), self.with(Binary::Lt, base, 0));
        let (flips, negated) = (self.and(odd, negative), self.unary(Unary::Neg, result));
        result = self.select(flips, negated, result);

        let (base_is_zero, exponent_is_zero) = (self.with(Binary::Eq, base, 0), self.with(Binary::Eq, exponent, 0));
        let of_zero = self.cast(exponent_is_zero, Type::Bool, Type::F32);
        self.select(base_is_zero, of_zero, result)
    }

    fn whole_power(&mut self, base: ValueId, exponent: i32) -> ValueId {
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
    fn angle(&mut self, y: ValueId, x: ValueId) -> ValueId {
        let general = self.binary(Binary::Atan2, y, x);
        let [zero, half_turn, up, down] = [0.0, TAU / 2.0, TAU / 4.0, -TAU / 4.0].map(|angle| self.float(angle));
        let (leftwards, downwards) = (self.with(Binary::Lt, x, 0), self.with(Binary::Lt, y, 0));
        let (horizontal, vertical) = (self.select(leftwards, half_turn, zero), self.select(downwards, down, up));
        let (on_y_axis, on_x_axis) = (self.with(Binary::Eq, x, 0), self.with(Binary::Eq, y, 0));
        let off_x_axis = self.select(on_y_axis, vertical, general);
        self.select(on_x_axis, horizontal, off_x_axis)
    }
}
