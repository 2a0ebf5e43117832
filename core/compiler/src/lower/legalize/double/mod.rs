//! `f64`. A value is a pair of words, as an `i64` is, so memory, params, shuffles and selects need nothing more. Only
//! arithmetic joins the words into an `F64`.

mod functions;
mod number;

use tintype_ir::{BinaryMath, BinaryOp, Scalar, Type, UnaryMath, UnaryOp};
use tintype_plan::{Binary, Unary, ValueId, Word};

use crate::lower::builder::Builder;
use number::Double;

const TWO_TO_32: f64 = 4_294_967_296.0;
/// The high word of infinity.
const EXPONENT_MASK: i64 = 0x7ff0_0000;
/// The bits of the low word that an `f32` has no room for.
const BELOW_F32: i64 = (1 << 29) - 1;

impl Builder {
    pub fn cast_to_f64(&mut self, value: ValueId, from: Type) -> ValueId {
        if from.is_int64() {
            let ([low, high], top) = (self.halves(value), Type::integer(32, from.is_signed_integer()));
            let high = self.cast(high, Type::U32, top);
            let parts = [self.cast_to_f64(low, Type::U32), self.cast_to_f64(high, top)];
            return self.with_doubles(parts, |[low, high]| (high * TWO_TO_32 + low).pair);
        }
        let value = if from == Type::Bool { self.cast(value, from, Type::I32) } else { value };
        let double = self.convert(Unary::Convert, value, Word::F64);
        self.split_f64(double)
    }

    pub fn cast_from_f64(&mut self, value: ValueId, to: Type) -> ValueId {
        let word = match to {
            Type::Bool => {
                let zero = self.zero(Type::F64);
                return self.f64_binary(BinaryOp::Ne, value, zero);
            }
            Type::F32 => Word::F32,
            Type::F16 => {
                let narrowed = self.rounded_to_odd(value);
                let single = self.cast_from_f64(narrowed, Type::F32);
                return self.cast(single, Type::F32, to);
            }
            Type::I64 | Type::U64 => return self.f64_to_int64(value, to),
            _ => super::register_word(to),
        };
        let value = if to.is_float() { value } else { self.saturated(value, to) };
        let double = self.join_f64(value);
        let converted = self.convert(Unary::Convert, double, word);
        if to.is_float() { converted } else { self.wrap_to(converted, to) }
    }

    pub fn f64_unary(&mut self, op: UnaryOp, value: ValueId) -> ValueId {
        self.with_doubles([value], |[value]| {
            let result = match op {
                UnaryOp::Neg => -value,
                UnaryOp::Abs => value.abs(),
                UnaryOp::Fract => value - value.trunc(),
                UnaryOp::Math(function) => functions::unary(function, value),
                _ => unreachable!("an `f64` has no such operation"),
            };
            result.pair
        })
    }

    pub fn f64_binary(&mut self, op: BinaryOp, a: ValueId, b: ValueId) -> ValueId {
        let is_same = self.halves(a) == self.halves(b);
        self.with_doubles([a, b], |[a, b]| match op {
            BinaryOp::Add => (a + b).pair,
            BinaryOp::Sub => (a - b).pair,
            BinaryOp::Mul => (a * b).pair,
            BinaryOp::Div => (a / b).pair,
            BinaryOp::Rem => (a - b * exact_quotient(a, b).floor()).pair,
            BinaryOp::Min => (b.lt(a) | a.is_nan()).select(b, a).pair,
            BinaryOp::Max => (a.lt(b) | a.is_nan()).select(b, a).pair,
            BinaryOp::Absd => (a - b).abs().pair,
            // A shader compiler may assume that a value equals itself.
            BinaryOp::Eq if is_same => (!a.is_nan()).value,
            BinaryOp::Ne if is_same => a.is_nan().value,
            BinaryOp::Eq => a.eq(b).value,
            BinaryOp::Ne => (!a.eq(b)).value,
            BinaryOp::Lt => a.lt(b).value,
            BinaryOp::Le => a.le(b).value,
            BinaryOp::Math(BinaryMath::Pow) => functions::pow(a, b).pair,
            BinaryOp::Math(BinaryMath::Atan2) => functions::atan2(a, b).pair,
            _ => unreachable!("an `f64` has no such operation"),
        })
    }

    pub(super) fn exact_f64_quotient(&mut self, a: ValueId, b: ValueId) -> ValueId {
        self.with_doubles([a, b], |[a, b]| exact_quotient(a, b).pair)
    }

    pub(super) fn exact_f64_sqrt(&mut self, square: ValueId) -> ValueId {
        self.with_doubles([square], |[square]| {
            let root = square.sqrt();
            let nearest = root.round();
            (nearest * nearest).eq(square).select(nearest, root).pair
        })
    }

    pub(super) fn is_f64_nan(&mut self, value: ValueId) -> ValueId {
        let (magnitude, infinity) = (self.high_magnitude(value), self.uint(EXPONENT_MASK as u32));
        let sticky = self.binary_imm(Binary::Min, self.halves(value)[0], 1);
        let magnitude = self.binary(Binary::Or, magnitude, sticky);
        self.binary(Binary::Lt, infinity, magnitude)
    }

    pub(super) fn is_f64_finite(&mut self, value: ValueId) -> ValueId {
        let magnitude = self.high_magnitude(value);
        self.binary_imm(Binary::Lt, magnitude, EXPONENT_MASK)
    }

    fn high_magnitude(&mut self, value: ValueId) -> ValueId {
        self.binary_imm(Binary::And, self.halves(value)[1], i32::MAX.into())
    }

    /// To an `f32`'s precision, with a sticky last bit, so that rounding again to `f16` is as good as rounding once.
    fn rounded_to_odd(&mut self, value: ValueId) -> ValueId {
        let [low, high] = self.halves(value);
        let dropped = self.binary_imm(Binary::And, low, BELOW_F32);
        let carried = self.binary_imm(Binary::Add, dropped, BELOW_F32);
        let sticky = self.binary(Binary::Or, low, carried);
        let low = self.binary_imm(Binary::And, sticky, !BELOW_F32);
        self.pair([low, high])
    }

    /// Clamped to the range of the integer type `to`, with NaN as 0.
    fn saturated(&mut self, value: ValueId, to: Type) -> ValueId {
        let [low, high] = [Scalar::lowest(to), Scalar::highest(to)].map(Scalar::to_f64);
        self.with_doubles([value], |[value]| value.is_nan().select(value.constant(0.0), value.clamp(low, high)).pair)
    }

    fn f64_to_int64(&mut self, value: ValueId, to: Type) -> ValueId {
        let saturated = self.saturated(value, to);
        let whole = self.f64_unary(UnaryOp::Math(UnaryMath::Trunc), saturated);
        let high = self.with_doubles([whole], |[whole]| (whole * TWO_TO_32.recip()).floor().pair);
        // The type's maximum rounds up, so at that end both words saturate.
        let top = Type::integer(32, to.is_signed_integer());
        let high = self.saturated(high, top);
        let low = self.with_doubles([whole, high], |[whole, high]| (whole - high * TWO_TO_32).pair);
        let words = [self.cast_from_f64(low, Type::U32), self.cast_from_f64(high, top)];
        self.pair(words)
    }
}

/// `a / b`, exact if that is an integer. A device may multiply by a reciprocal, and fall just short.
fn exact_quotient<'a>(a: Double<'a>, b: Double<'a>) -> Double<'a> {
    let quotient = a / b;
    let nearest = quotient.round();
    (nearest * b).eq(a).select(nearest, quotient)
}
