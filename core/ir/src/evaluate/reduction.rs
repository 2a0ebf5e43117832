//! The identities of reductions, and how a search chooses.

use crate::{BinaryOp, ReductionKind, Scalar, Type};

/// The neutral element of `op`. For a float minimum or maximum it is NaN, which those skip.
pub fn neutral(op: BinaryOp, ty: Type) -> Scalar {
    match op {
        BinaryOp::Mul => Scalar::from_i64(ty, 1),
        BinaryOp::Min | BinaryOp::Max if ty.is_float() => Scalar::from_f64(ty, f64::NAN),
        BinaryOp::Min => Scalar::highest(ty),
        BinaryOp::Max => Scalar::lowest(ty),
        BinaryOp::And => Scalar::from_i64(ty, -1),
        _ => Scalar::from_i64(ty, 0),
    }
}

/// The result of an empty reduction of values of type `ty`.
pub fn identity(kind: ReductionKind, ty: Type) -> Scalar {
    neutral(kind.combiner(), ty)
}

/// Whether an `argmin` or `argmax` prefers `value` to the `best` so far. The first of a tie wins, and NaN always loses.
pub(super) fn improves_on(kind: ReductionKind, value: Scalar, best: Scalar) -> bool {
    let (smaller, larger) = if kind == ReductionKind::ArgMin { (value, best) } else { (best, value) };
    smaller.binary(BinaryOp::Lt, larger).bits != 0 || (best.to_f64().is_nan() && !value.to_f64().is_nan())
}
