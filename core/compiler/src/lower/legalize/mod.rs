//! Legalization: the language's types and operations in terms of the kernel IR's, which are WGSL's on 32-bit scalars.
//!
//! A narrow integer is promoted to an `I32`, and is always within its type's range. An `f16` is an `F32` that is
//! rounded at casts. A 64-bit integer is expanded into a [pair](int64) of `U32`s, and so is an [`f64`](double).
//! Where WGSL leaves a result open, such
//! as for an overflowing conversion or a long shift, the emitted code gives the language's.

mod compensated;
mod double;
mod float;
mod float_to_int;
mod int64;
mod math;
mod twiddles;

pub use compensated::SUM_BLOCK_TERMS;

use tintype_ir::interval::Interval;
use tintype_ir::{BinaryOp, Scalar, Type, UnaryMath, UnaryOp};
use tintype_plan::{Binary, Unary, ValueId, Word};

use super::builder::Builder;

/// The type of the value, or of each of the two, that holds a `ty`.
pub fn register_word(ty: Type) -> Word {
    match ty {
        Type::Bool => Word::Bool,
        Type::U32 | Type::U64 | Type::I64 | Type::F64 => Word::U32,
        Type::F16 | Type::F32 => Word::F32,
        _ => Word::I32,
    }
}

fn is_narrow(ty: Type) -> bool {
    ty.is_integer() && ty.bits() < 32
}

impl Builder {
    pub fn scalar(&mut self, value: Scalar) -> ValueId {
        if !value.ty.is_64_bit() {
            return self.constant(register_word(value.ty), value.word());
        }
        let words = [value.word(), (value.bits >> 32) as u32].map(|word| self.uint(word));
        self.pair(words)
    }

    pub fn zero(&mut self, ty: Type) -> ValueId {
        self.scalar(Scalar::from_i64(ty, 0))
    }

    pub fn wrap_to(&mut self, value: ValueId, ty: Type) -> ValueId {
        if is_narrow(ty) { self.wrap(value, ty.bits(), ty.is_signed_integer()) } else { value }
    }

    pub fn cast(&mut self, value: ValueId, from: Type, to: Type) -> ValueId {
        if from == to {
            return value;
        }
        let converted = match (register_word(from), register_word(to)) {
            _ if to == Type::F64 => return self.cast_to_f64(value, from),
            _ if from == Type::F64 => return self.cast_from_f64(value, to),
            _ if to.is_64_bit() => return self.cast_to_int64(value, from, to),
            _ if from.is_64_bit() => return self.cast_from_int64(value, from, to),
            (Word::F32, Word::Bool) => {
                let zero = self.float(0.0);
                self.float_ne(value, zero)
            }
            (_, Word::Bool) => self.binary_imm(Binary::Ne, value, 0),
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

    pub fn apply_unary(&mut self, op: UnaryOp, value: ValueId, ty: Type) -> ValueId {
        let result = match op {
            UnaryOp::Bitcast if ty.is_64_bit() => value,
            _ if ty == Type::F64 => self.f64_unary(op, value),
            _ if ty.is_64_bit() => self.int64_unary(op, value, ty),
            UnaryOp::Neg if ty == Type::U32 => {
                let zero = self.uint(0);
                self.binary(Binary::Sub, zero, value)
            }
            UnaryOp::Neg => self.unary(Unary::Neg, value),
            UnaryOp::Bitcast => self.bitcast(value, register_word(ty)),
            UnaryOp::Not => self.unary(Unary::Not, value),
            UnaryOp::Abs if ty == Type::U32 => value,
            UnaryOp::Abs => self.unary(Unary::Abs, value),
            UnaryOp::Count(count) => self.count_bits(count, value, ty),
            UnaryOp::Fract => {
                let integer = self.unary(Unary::Math(UnaryMath::Trunc), value);
                self.binary(Binary::Sub, value, integer)
            }
            UnaryOp::Math(function) => self.unary_math(function, value),
        };
        self.wrap_to(result, ty)
    }

    /// `ty` is the type of `a`.
    pub fn apply_binary(&mut self, op: BinaryOp, a: ValueId, b: ValueId, ty: Type) -> ValueId {
        match op {
            _ if ty == Type::F64 => self.f64_binary(op, a, b),
            _ if ty.is_64_bit() => self.int64_binary(op, a, b, ty),
            BinaryOp::Add => self.modular(Binary::Add, a, b, ty),
            BinaryOp::Sub => self.modular(Binary::Sub, a, b, ty),
            BinaryOp::Mul => self.modular(Binary::Mul, a, b, ty),
            BinaryOp::Div if ty.is_float() => self.binary(Binary::Div, a, b),
            BinaryOp::Div => {
                let quotient = self.divide(Binary::Div, a, b);
                self.wrap_to(quotient, ty)
            }
            BinaryOp::Rem if ty.is_float() => self.float_remainder(a, b),
            BinaryOp::Rem => self.divide(Binary::Rem, a, b),
            BinaryOp::Max if ty.is_float() => self.float_maximum(a, b),
            BinaryOp::Min if ty == Type::I32 => self.min_i32(a, b),
            BinaryOp::Max if ty == Type::I32 => self.max_i32(a, b),
            BinaryOp::Min => self.binary(Binary::Min, a, b),
            BinaryOp::Max => self.binary(Binary::Max, a, b),
            BinaryOp::Absd => self.absolute_difference(a, b, ty),
            BinaryOp::Shl | BinaryOp::Shr => self.shift(op, a, b, ty),
            BinaryOp::And => self.mask(a, b),
            BinaryOp::Or => self.binary(Binary::Or, a, b),
            BinaryOp::Xor if ty == Type::Bool => self.binary(Binary::Ne, a, b),
            BinaryOp::Xor => self.binary(Binary::Xor, a, b),
            BinaryOp::Ne if ty.is_float() => self.float_ne(a, b),
            BinaryOp::Eq if ty.is_float() => {
                let differs = self.float_ne(a, b);
                self.unary(Unary::Not, differs)
            }
            BinaryOp::Eq => self.binary(Binary::Eq, a, b),
            BinaryOp::Ne => self.binary(Binary::Ne, a, b),
            BinaryOp::Lt => self.binary(Binary::Lt, a, b),
            BinaryOp::Le => self.binary(Binary::Le, a, b),
            BinaryOp::Math(function) => self.binary_math(function, a, b),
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

    /// A mask of low bits is a remainder, which affine form can often fold.
    fn mask(&mut self, a: ValueId, b: ValueId) -> ValueId {
        match self.const_int(b) {
            Some(mask) if self.ty(a) == Word::I32 && (1..1 << 30).contains(&mask) && (mask + 1) & mask == 0 => {
                self.remainder_by(a, mask + 1)
            }
            _ => self.and(a, b),
        }
    }

    fn absolute_difference(&mut self, a: ValueId, b: ValueId, ty: Type) -> ValueId {
        if ty.is_float() || is_narrow(ty) {
            let difference = self.binary(Binary::Sub, a, b);
            return self.unary(Unary::Abs, difference);
        }
        let (high, low) = (self.binary(Binary::Max, a, b), self.binary(Binary::Min, a, b));
        let difference = self.binary(Binary::Sub, high, low);
        self.bitcast(difference, Word::U32)
    }

    fn shift(&mut self, op: BinaryOp, value: ValueId, count: ValueId, ty: Type) -> ValueId {
        match self.const_int(count) {
            Some(count @ 0..31) if register_word(ty) == Word::I32 && op == BinaryOp::Shr => {
                self.divide_by(value, 1 << count)
            }
            Some(count @ 0..31) if register_word(ty) == Word::I32 => {
                let factor = self.int(1 << count);
                self.modular(Binary::Mul, value, factor, ty)
            }
            _ => {
                let count = self.binary_imm(Binary::And, count, 31);
                let count = self.bitcast(count, Word::U32);
                let shifted = self.binary(if op == BinaryOp::Shl { Binary::Shl } else { Binary::Shr }, value, count);
                self.wrap_to(shifted, ty)
            }
        }
    }
}
