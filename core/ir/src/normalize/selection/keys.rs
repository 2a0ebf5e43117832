//! Sort keys: unsigned integers of a register's width, whose order is that of the values, with NaN last.
//!
//! A value of `n` bits has a key below `2^n`, and the map is a bijection, so a selected key gives back the very value.

use super::Emitter;
use crate::{BinaryOp, ExprId, ExprKind, Scalar, Type, UnaryOp};

pub fn key_type(ty: Type) -> Type {
    if ty.is_64_bit() { Type::U64 } else { Type::U32 }
}

/// That of NaN, or of the greatest integer.
pub fn last_key(ty: Type) -> i128 {
    (1 << ty.bits()) - 1
}

fn sign_bit(ty: Type) -> i128 {
    1 << (ty.bits() - 1)
}

/// How many NaNs have the sign bit set, and so would come before minus infinity.
fn negative_nans(ty: Type) -> i128 {
    last_key(ty) - i128::from(Scalar::from_f64(ty, f64::NEG_INFINITY).bits)
}

impl Emitter<'_> {
    /// `term` without the casts from integers that keep its order. Narrower keys take fewer passes.
    pub(super) fn narrowest(&self, mut term: ExprId) -> ExprId {
        while let ExprKind::Cast(operand) = self.exprs[term].kind {
            let (from, to) = (self.exprs[operand].ty, self.exprs[term].ty);
            let holds =
                || to.integer_range().0 <= from.integer_range().0 && from.integer_range().1 <= to.integer_range().1;
            let is_exact = from.is_integer() && from.bits() < to.bits() && (to.is_float() || holds());
            if !is_exact || to == Type::F16 {
                break;
            }
            term = operand;
        }
        term
    }

    pub(super) fn key(&mut self, value: ExprId) -> ExprId {
        let ty = self.exprs[value].ty;
        if !ty.is_float() {
            let unsigned = self.exprs.cast(value, key_type(ty));
            return if ty.is_signed_integer() { self.op_with(BinaryOp::Add, unsigned, sign_bit(ty)) } else { unsigned };
        }
        let bits = self.bitcast(value);
        let ordered = self.flip(bits, bits, ty);
        // This wraps them round to the end.
        self.op_with(BinaryOp::Sub, ordered, negative_nans(ty))
    }

    pub(super) fn value_of_key(&mut self, key: ExprId, ty: Type) -> ExprId {
        if !ty.is_float() {
            let unsigned = if ty.is_signed_integer() { self.op_with(BinaryOp::Sub, key, sign_bit(ty)) } else { key };
            return self.exprs.cast(unsigned, ty);
        }
        let ordered = self.op_with(BinaryOp::Add, key, negative_nans(ty));
        let sign = self.op_with(BinaryOp::Xor, ordered, sign_bit(ty));
        let bits = self.flip(ordered, sign, ty);
        self.bitcast(bits)
    }

    /// Flips all of `bits` if the top bit of `sign` is set, and otherwise only their top bit.
    fn flip(&mut self, bits: ExprId, sign: ExprId, ty: Type) -> ExprId {
        let signed = self.exprs.cast(sign, Type::integer(ty.bits(), true));
        let spread = self.op_with(BinaryOp::Shr, signed, i128::from(ty.bits()) - 1);
        let spread = self.exprs.cast(spread, key_type(ty));
        let mask = self.op_with(BinaryOp::Or, spread, sign_bit(ty));
        self.op(BinaryOp::Xor, bits, mask)
    }

    fn bitcast(&mut self, value: ExprId) -> ExprId {
        let ty = UnaryOp::Bitcast.result_type(self.exprs[value].ty);
        self.exprs.push(ExprKind::Unary(UnaryOp::Bitcast, value), ty, self.span)
    }
}
