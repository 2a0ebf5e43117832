//! The Func IR's operations on values of any type. Only the 64-bit cases are defined here.

use super::operations;
use crate::{BinaryOp, Scalar, Type, UnaryOp};

impl Scalar {
    pub fn cast(self, to: Type) -> Scalar {
        if !self.ty.is_64_bit() && !to.is_64_bit() {
            Scalar::from_word(to, operations::cast(self.ty, to, self.word()))
        } else if self.ty.is_float() {
            Scalar::from_f64(to, self.to_f64())
        } else {
            Scalar::from_i128(to, self.to_i128())
        }
    }

    pub fn unary(self, op: UnaryOp) -> Scalar {
        if !self.ty.is_64_bit() {
            return Scalar::from_word(self.ty, operations::unary(op, self.ty, self.word()));
        }
        let value = match op {
            UnaryOp::Neg => -self.to_i128(),
            UnaryOp::Not => !self.to_i128(),
            UnaryOp::Abs => self.to_i128().abs(),
            UnaryOp::Count(count) => count.apply(self.bits, 64).into(),
            _ => unreachable!("{op:?} takes a float"),
        };
        Scalar::from_i128(self.ty, value)
    }

    pub fn binary(self, op: BinaryOp, other: Scalar) -> Scalar {
        let ty = op.result_type(self.ty);
        if !self.ty.is_64_bit() {
            return Scalar::from_word(ty, operations::binary(op, self.ty, self.word(), other.word()));
        }
        let (a, b) = (self.to_i128(), other.to_i128());
        let value = match op {
            BinaryOp::Add => a + b,
            BinaryOp::Sub => a - b,
            BinaryOp::Mul => a.wrapping_mul(b),
            BinaryOp::Div => a.checked_div_euclid(b).unwrap_or(0),
            BinaryOp::Rem => a.checked_rem_euclid(b).unwrap_or(0),
            BinaryOp::Min => a.min(b),
            BinaryOp::Max => a.max(b),
            BinaryOp::Absd => (a - b).abs(),
            BinaryOp::Shl => a << (b & 63),
            BinaryOp::Shr => a >> (b & 63),
            BinaryOp::And => a & b,
            BinaryOp::Or => a | b,
            BinaryOp::Xor => a ^ b,
            BinaryOp::Eq => (a == b).into(),
            BinaryOp::Ne => (a != b).into(),
            BinaryOp::Lt => (a < b).into(),
            BinaryOp::Le => (a <= b).into(),
            BinaryOp::Math(_) => unreachable!("{op:?} takes floats"),
        };
        Scalar::from_i128(ty, value)
    }
}
