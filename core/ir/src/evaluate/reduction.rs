//! The identities of reductions, and how a search and a selection choose.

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

/// Puts the terms of a selection in ascending order, with -0 before 0 and NaN last.
pub fn sort_terms(terms: &mut [Scalar]) {
    // A whole image is too much for the shared, indirect sort.
    terms.sort_unstable_by(|a, b| {
        let (x, y) = (a.to_f64(), b.to_f64());
        x.is_nan().cmp(&y.is_nan()).then(x.total_cmp(&y)).then_with(|| a.to_i128().cmp(&b.to_i128()))
    });
}

/// The result of `nth_smallest`, or with no `rank` of `median`, unless there are no terms.
pub fn select(sorted: &[Scalar], rank: Option<i64>) -> Option<Scalar> {
    let last = sorted.len().checked_sub(1)?;
    Some(sorted[rank.map_or(sorted.len() / 2, |rank| rank.clamp(0, last as i64) as usize)])
}
