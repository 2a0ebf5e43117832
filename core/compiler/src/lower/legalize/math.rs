//! Lowers the math functions. Most are one operation of the kernel IR; the others are wrapped here, where WGSL
//! defines less than the language does or lacks the type.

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
            UnaryMath::Tanh => {
                // A device may divide sinh by cosh, which overflow. Beyond 10 the result rounds to 1 anyway.
                let clamped = self.clamp(value, Interval::new(-10, 10));
                let tanh = self.unary(op, clamped);
                self.propagate_nan(value, tanh)
            }
            _ => self.unary(op, value),
        }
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
