//! The intervals of the kernel IR's integer operations, for the range analyses of lowering, the verifier and CUDA.
//!
//! A result is exact, as if nothing wrapped. It holds for the wrapped value only if it fits the result's type.

use tintype_ir::Type;
use tintype_ir::interval::Interval;

use super::{Binary, Unary, Word};

impl Word {
    /// Every value of the type. The bits of a float count as an `I32`.
    pub fn interval(self) -> Interval {
        Interval::of_type(match self {
            Word::Bool => Type::Bool,
            Word::U32 => Type::U32,
            Word::I32 | Word::F32 | Word::F64 => Type::I32,
        })
    }

    /// The integer that `bits` stand for.
    pub fn integer(self, bits: u32) -> i64 {
        if self == Word::I32 { (bits as i32).into() } else { bits.into() }
    }
}

impl Unary {
    /// The interval of an integer result, if anything is known of it. `operand` gives `None` for a float, and is only
    /// called if the result depends on it.
    pub fn interval(self, operand: impl FnOnce() -> Option<Interval>) -> Option<Interval> {
        match self {
            Unary::Neg => Some(-operand()?),
            Unary::Not => Some(!operand()?),
            Unary::Abs => Some(operand()?.abs()),
            Unary::Bitcast => operand(),
            Unary::Count(_) => Some(Interval::new(0, 32)),
            Unary::PackHalf => Some(Interval::of_type(Type::U16)),
            _ => None,
        }
    }
}

impl Binary {
    /// The interval of an integer result, if anything is known of it.
    ///
    /// A divisor or a shift count is taken to be valid: the verifier proves that it is, or clamps it.
    pub fn interval(self, left: Interval, right: Interval) -> Option<Interval> {
        let (divisor, count) = (|| right.max(Interval::point(1)), || right.clamp(Interval::below(32)));
        Some(match self {
            Binary::Add => left + right,
            Binary::Sub => left - right,
            Binary::Mul => left * right,
            Binary::Div => left.div_euclid(divisor()),
            Binary::Rem => left.rem_euclid(divisor()),
            Binary::Min => left.min(right),
            Binary::Max => left.max(right),
            Binary::Shl => left << count(),
            Binary::Shr => left >> count(),
            Binary::And => left & right,
            Binary::Or => left | right,
            Binary::Xor => left ^ right,
            Binary::Eq | Binary::Ne | Binary::Lt | Binary::Le | Binary::Math(_) | Binary::JoinWords => return None,
        })
    }
}
