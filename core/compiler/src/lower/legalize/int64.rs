//! `i64` and `u64`, expanded into pairs of words, since WGSL has no 64-bit integers.
//!
//! An operation stays in one word where range analysis shows that its operands and its result fit.

use tintype_ir::interval::{Interval, Range};
use tintype_ir::{BinaryOp, BitCount, Scalar, Type, UnaryMath, UnaryOp};
use tintype_plan::{Binary, Unary, ValueId, Word};

use crate::lower::builder::Builder;

const TWO_TO_32: f32 = 4_294_967_296.0;
/// How many more bits of a quotient each estimate in floats gets right.
const ESTIMATE_BITS: u32 = 18;

impl Builder {
    pub fn cast_to_int64(&mut self, value: ValueId, from: Type, to: Type) -> ValueId {
        match from {
            Type::I64 | Type::U64 => value,
            Type::F16 | Type::F32 => self.float_to_int64(value, to),
            Type::U32 => {
                let zero = self.uint(0);
                self.pair([value, zero])
            }
            _ => {
                let value = self.cast(value, from, Type::I32);
                self.sign_extend(value)
            }
        }
    }

    /// `to` is not a 64-bit type.
    pub fn cast_from_int64(&mut self, value: ValueId, from: Type, to: Type) -> ValueId {
        if let Some(word) = self.as_i32(value, from) {
            return self.cast(word, Type::I32, to);
        }
        let [low, high] = self.halves(value);
        match to {
            Type::Bool => {
                let any = self.binary(Binary::Or, low, high);
                self.cast(any, Type::U32, to)
            }
            Type::F16 | Type::F32 => {
                let is_negative = self.is_negative(value, from);
                let magnitude = self.negated_if(is_negative, value);
                let float = self.rounded_to_float(magnitude);
                let negated = self.unary(Unary::Neg, float);
                let float = self.select(is_negative, negated, float);
                self.cast(float, Type::F32, to)
            }
            _ => self.cast(low, Type::U32, to),
        }
    }

    pub fn int64_unary(&mut self, op: UnaryOp, value: ValueId, ty: Type) -> ValueId {
        let [low, high] = self.halves(value);
        let count = match op {
            UnaryOp::Neg => {
                let zero = self.int64(0);
                return self.int64_binary(BinaryOp::Sub, zero, value, ty);
            }
            UnaryOp::Abs => {
                let (is_negative, negated) = (self.is_negative(value, ty), self.int64_unary(UnaryOp::Neg, value, ty));
                return self.select(is_negative, negated, value);
            }
            UnaryOp::Not => {
                let words = [low, high].map(|word| self.unary(Unary::Not, word));
                return self.pair(words);
            }
            UnaryOp::Count(count) => self.count_int64_bits(count, [low, high]),
            _ => unreachable!("{op:?} takes a float"),
        };
        self.cast_to_int64(count, Type::U32, ty)
    }

    /// `ty` is the type of `a`.
    pub fn int64_binary(&mut self, op: BinaryOp, a: ValueId, b: ValueId, ty: Type) -> ValueId {
        if let Some(result) = self.in_one_word(op, a, b, ty) {
            return result;
        }
        match op {
            BinaryOp::Add => self.add_pairs(a, b),
            BinaryOp::Sub => self.subtract_pairs(a, b),
            BinaryOp::Mul => self.multiply_pairs(a, b),
            BinaryOp::Div | BinaryOp::Rem => self.divide_pairs(a, b, ty)[usize::from(op == BinaryOp::Rem)],
            BinaryOp::Min | BinaryOp::Max => {
                let is_less = self.is_less(a, b, ty);
                if op == BinaryOp::Min { self.select(is_less, a, b) } else { self.select(is_less, b, a) }
            }
            BinaryOp::Absd => {
                let (is_less, difference) = (self.is_less(a, b, ty), self.subtract_pairs(a, b));
                self.negated_if(is_less, difference)
            }
            BinaryOp::Shl | BinaryOp::Shr => self.shift_pair(op, a, b, ty),
            BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => {
                let words = self.word_by_word(op, a, b);
                self.pair(words)
            }
            BinaryOp::Eq | BinaryOp::Ne => {
                let [low, high] = self.word_by_word(op, a, b);
                self.binary(if op == BinaryOp::Eq { Binary::And } else { Binary::Or }, low, high)
            }
            BinaryOp::Lt => self.is_less(a, b, ty),
            BinaryOp::Le => {
                let is_greater = self.is_less(b, a, ty);
                self.unary(Unary::Not, is_greater)
            }
            BinaryOp::Math(_) => unreachable!("{op:?} takes floats"),
        }
    }

    /// 1 if adding to `before` wrapped and gave `after`, and otherwise 0.
    pub fn carry(&mut self, before: ValueId, after: ValueId) -> ValueId {
        let wrapped = self.binary(Binary::Lt, after, before);
        self.cast(wrapped, Type::Bool, Type::U32)
    }

    fn int64(&mut self, value: i64) -> ValueId {
        self.scalar(Scalar::from_i64(Type::I64, value))
    }

    /// An `I32` that equals `value`, if range analysis finds one.
    fn as_i32(&mut self, value: ValueId, ty: Type) -> Option<ValueId> {
        self.as_one_word(value).filter(|&word| ty == Type::I64 || self.range(word).lo >= 0)
    }

    fn in_one_word(&mut self, op: BinaryOp, a: ValueId, b: ValueId, ty: Type) -> Option<ValueId> {
        let is_shift = matches!(op, BinaryOp::Shl | BinaryOp::Shr);
        let a = self.as_i32(a, ty)?;
        let b = if is_shift { self.is_within(b, Interval::new(0, 31)).then_some(b) } else { self.as_i32(b, ty) }?;
        if op.compares() {
            return Some(self.apply_binary(op, a, b, Type::I32));
        }
        let exact = Range::from(self.range(a)).exact_binary(op, self.range(b).into());
        Range::of_type(Type::I32).contains(exact).then(|| {
            let result = self.apply_binary(op, a, b, Type::I32);
            let result = self.bitcast(result, Word::I32);
            self.sign_extend(result)
        })
    }

    fn word_by_word(&mut self, op: BinaryOp, a: ValueId, b: ValueId) -> [ValueId; 2] {
        [0, 1].map(|half| self.apply_binary(op, self.halves(a)[half], self.halves(b)[half], Type::U32))
    }

    fn is_negative(&mut self, value: ValueId, ty: Type) -> ValueId {
        let high = self.bitcast(self.halves(value)[1], Word::I32);
        if ty == Type::I64 { self.binary_imm(Binary::Lt, high, 0) } else { self.boolean(false) }
    }

    fn negated_if(&mut self, condition: ValueId, value: ValueId) -> ValueId {
        let zero = self.int64(0);
        let negated = self.subtract_pairs(zero, value);
        self.select(condition, negated, value)
    }

    fn is_less(&mut self, a: ValueId, b: ValueId, ty: Type) -> ValueId {
        let top = if ty == Type::I64 { Word::I32 } else { Word::U32 };
        let [a_high, b_high] = [a, b].map(|value| self.bitcast(self.halves(value)[1], top));
        let by_low = self.binary(Binary::Lt, self.halves(a)[0], self.halves(b)[0]);
        let (by_high, is_tied) = (self.binary(Binary::Lt, a_high, b_high), self.binary(Binary::Eq, a_high, b_high));
        self.select(is_tied, by_low, by_high)
    }

    fn add_pairs(&mut self, a: ValueId, b: ValueId) -> ValueId {
        let [low, high] = self.word_by_word(BinaryOp::Add, a, b);
        let max = self.range(self.halves(a)[0]).hi + self.range(self.halves(b)[0]).hi;
        let carry = if max > u32::MAX.into() { self.carry(self.halves(a)[0], low) } else { self.uint(0) };
        let high = self.binary(Binary::Add, high, carry);
        self.pair([low, high])
    }

    fn subtract_pairs(&mut self, a: ValueId, b: ValueId) -> ValueId {
        let [low, high] = self.word_by_word(BinaryOp::Sub, a, b);
        let borrow = self.carry(self.halves(b)[0], self.halves(a)[0]);
        let high = self.binary(Binary::Sub, high, borrow);
        self.pair([low, high])
    }

    fn multiply_pairs(&mut self, a: ValueId, b: ValueId) -> ValueId {
        let ([a_low, a_high], [b_low, b_high]) = (self.halves(a), self.halves(b));
        let (low, mut high) = (self.binary(Binary::Mul, a_low, b_low), self.multiply_high(a_low, b_low));
        for (one, other) in [(a_low, b_high), (a_high, b_low)] {
            high = self.multiply_add(one, other, high);
        }
        self.pair([low, high])
    }

    /// The high word of the product of two `U32`s, from the products of their 16-bit digits.
    fn multiply_high(&mut self, a: ValueId, b: ValueId) -> ValueId {
        let ([a0, a1], [b0, b1]) = (self.digits(a), self.digits(b));
        let lowest = self.binary(Binary::Mul, a0, b0);
        let [_, carried] = self.digits(lowest);
        let first = self.multiply_add(a1, b0, carried);
        let [kept, carried] = self.digits(first);
        let second = self.multiply_add(a0, b1, kept);
        let [_, also_carried] = self.digits(second);
        let high = self.multiply_add(a1, b1, carried);
        self.binary(Binary::Add, high, also_carried)
    }

    fn multiply_add(&mut self, a: ValueId, b: ValueId, addend: ValueId) -> ValueId {
        let product = self.binary(Binary::Mul, a, b);
        self.binary(Binary::Add, product, addend)
    }

    /// A `U32`'s low and high 16 bits.
    fn digits(&mut self, word: ValueId) -> [ValueId; 2] {
        let high = if self.range(word).hi <= 0xffff { self.uint(0) } else { self.binary_imm(Binary::Shr, word, 16) };
        [self.binary_imm(Binary::And, word, 0xffff), high]
    }

    fn shift_pair(&mut self, op: BinaryOp, value: ValueId, count: ValueId, ty: Type) -> ValueId {
        let ([low, high], count) = (self.halves(value), self.bitcast(count, Word::U32));
        let (within, across) = (self.binary_imm(Binary::And, count, 31), self.binary_imm(Binary::And, count, 32));
        let is_across = self.binary_imm(Binary::Ne, across, 0);
        let (towards, away, leading, trailing) = match op {
            BinaryOp::Shl => (Binary::Shl, Binary::Shr, high, low),
            _ => (Binary::Shr, Binary::Shl, low, high),
        };
        // In two steps, since a shift by 32 is not defined.
        let (once, rest) = (self.binary_imm(away, trailing, 1), self.binary_imm(Binary::Xor, within, 31));
        let (crossing, staying) = (self.binary(away, once, rest), self.binary(towards, leading, within));
        let leading = self.binary(Binary::Or, staying, crossing);

        let keeps_sign = op == BinaryOp::Shr && ty == Type::I64;
        let trailing = self.bitcast(trailing, if keeps_sign { Word::I32 } else { Word::U32 });
        let fill = if keeps_sign { self.binary_imm(Binary::Shr, trailing, 31) } else { self.uint(0) };
        let trailing = self.binary(towards, trailing, within);
        let [trailing, fill] = [trailing, fill].map(|word| self.bitcast(word, Word::U32));
        let (leading, trailing) = (self.select(is_across, trailing, leading), self.select(is_across, fill, trailing));
        self.pair(if op == BinaryOp::Shl { [trailing, leading] } else { [leading, trailing] })
    }

    /// The Euclidean quotient and remainder, which are both 0 for a divisor of 0.
    fn divide_pairs(&mut self, a: ValueId, b: ValueId, ty: Type) -> [ValueId; 2] {
        if let [Some(small), Some(0)] = self.halves(b).map(|word| self.const_bits(word))
            && small.is_power_of_two()
        {
            let (count, mask) = (self.uint(small.ilog2()), self.int64((small - 1).into()));
            return [self.shift_pair(BinaryOp::Shr, a, count, ty), self.int64_binary(BinaryOp::And, a, mask, ty)];
        }
        let (zero, one, is_negative) = (self.int64(0), self.int64(1), self.is_negative(b, ty));
        let (by_zero, magnitude) = (self.int64_binary(BinaryOp::Eq, b, zero, ty), self.negated_if(is_negative, b));
        let divisor = self.select(by_zero, one, magnitude);
        // Complementing a negative dividend, and then its quotient, turns rounding to zero into rounding down.
        let (minus_one, is_below_zero) = (self.int64(-1), self.is_negative(a, ty));
        let sign = self.select(is_below_zero, minus_one, zero);
        let folded = self.int64_binary(BinaryOp::Xor, a, sign, Type::I64);
        let quotient = match self.halves(divisor).map(|word| self.const_bits(word)) {
            [Some(small @ ..=0xffff), Some(0)] => self.long_division(folded, small.into()),
            _ => self.estimated_division(folded, divisor),
        };
        let quotient = self.int64_binary(BinaryOp::Xor, quotient, sign, Type::I64);
        let multiple = self.multiply_pairs(quotient, divisor);
        let results = [self.negated_if(is_negative, quotient), self.subtract_pairs(a, multiple)];
        results.map(|result| self.select(by_zero, zero, result))
    }

    /// By a divisor of 16 bits, a digit at a time.
    fn long_division(&mut self, dividend: ValueId, divisor: i64) -> ValueId {
        let [low, high] = self.halves(dividend);
        let (mut rest, mut quotient) = (self.binary_imm(Binary::Rem, high, divisor), self.uint(0));
        let radix = self.uint(1 << 16);
        for digit in self.digits(low).into_iter().rev() {
            let partial = self.multiply_add(rest, radix, digit);
            let next = self.binary_imm(Binary::Div, partial, divisor);
            (rest, quotient) =
                (self.binary_imm(Binary::Rem, partial, divisor), self.multiply_add(quotient, radix, next));
        }
        let high = self.binary_imm(Binary::Div, high, divisor);
        self.pair([quotient, high])
    }

    /// Subtracts multiples that are underestimated in floats, until less than twice the divisor is left.
    fn estimated_division(&mut self, mut rest: ValueId, divisor: ValueId) -> ValueId {
        let (under_one, approximate) =
            (self.float(1.0 - 0.5f32.powi(ESTIMATE_BITS as i32 + 1)), self.approximate_float(divisor));
        let reciprocal = self.binary(Binary::Div, under_one, approximate);
        let [low, high] = self.halves(divisor).map(|word| self.range(word).lo as u64);
        let max = ((self.range(self.halves(rest)[1]).hi as u64) << 32 | 0xffff_ffff) / (high << 32 | low).max(1);
        let mut quotient = self.int64(0);
        for _ in 0..=(64 - max.leading_zeros()) / ESTIMATE_BITS {
            let approximate = self.approximate_float(rest);
            let estimate = self.binary(Binary::Mul, approximate, reciprocal);
            let estimate = self.truncated(estimate);
            let multiple = self.multiply_pairs(estimate, divisor);
            (quotient, rest) = (self.add_pairs(quotient, estimate), self.subtract_pairs(rest, multiple));
        }
        let (is_done, one) = (self.is_less(rest, divisor, Type::U64), self.int64(1));
        let next = self.add_pairs(quotient, one);
        self.select(is_done, quotient, next)
    }

    /// A `u64` as a float, to within two roundings.
    fn approximate_float(&mut self, value: ValueId) -> ValueId {
        let [low, high] = self.halves(value).map(|word| self.convert(Unary::Convert, word, Word::F32));
        let scale = self.float(TWO_TO_32);
        self.multiply_add(high, scale, low)
    }

    /// The float nearest to a `u64`: its top 32 bits are converted, with a sticky bit for those below.
    fn rounded_to_float(&mut self, value: ValueId) -> ValueId {
        let zeros = self.unary(Unary::Count(BitCount::LeadingZeros), self.halves(value)[1]);
        let normalized = self.shift_pair(BinaryOp::Shl, value, zeros, Type::U64);
        let [below, top] = self.halves(normalized);
        let sticky = self.binary_imm(Binary::Min, below, 1);
        let top = self.binary(Binary::Or, top, sticky);
        // WGSL lets a conversion round either way, so two exact ones are added.
        let [lower, upper] = self.digits(top).map(|digit| self.convert(Unary::Convert, digit, Word::F32));
        let shift = self.float(65536.0);
        let (float, biased) = (self.multiply_add(upper, shift, lower), self.uint(127 + 32));
        let exponent = self.binary(Binary::Sub, biased, zeros);
        let scale = self.binary_imm(Binary::Shl, exponent, 23);
        let scale = self.bitcast(scale, Word::F32);
        self.binary(Binary::Mul, float, scale)
    }

    /// A float from 0 up to 2^64, as a `u64`.
    fn truncated(&mut self, value: ValueId) -> ValueId {
        let high = self.times(value, 1.0 / TWO_TO_32);
        let high = self.unary(Unary::Math(UnaryMath::Trunc), high);
        let above = self.times(high, TWO_TO_32);
        let low = self.binary(Binary::Sub, value, above);
        let words = [low, high].map(|word| self.convert(Unary::Convert, word, Word::U32));
        self.pair(words)
    }

    fn float_to_int64(&mut self, value: ValueId, to: Type) -> ValueId {
        let (magnitude, is_negative) = (self.unary(Unary::Abs, value), self.binary_imm(Binary::Lt, value, 0));
        let integer = self.truncated(magnitude);
        let mut result = self.negated_if(is_negative, integer);
        let [lowest, highest] = [Scalar::lowest(to), Scalar::highest(to)];
        let [least, beyond] = [lowest, highest].map(|end| self.float(end.to_f64() as f32));
        let cases = [
            (self.binary(Binary::Le, value, least), lowest),
            (self.binary(Binary::Le, beyond, value), highest),
            (self.is_nan(value), Scalar::from_i64(to, 0)),
        ];
        for (applies, special) in cases {
            let special = self.scalar(special);
            result = self.select(applies, special, result);
        }
        result
    }
}
