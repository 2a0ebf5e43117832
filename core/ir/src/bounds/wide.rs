//! The ranges of integer operations that don't wrap, at any magnitude.

use super::range::Range;
use super::{Interval, integer};
use crate::{BinaryOp, Type, UnaryOp};

/// Below this, an `f64` holds every integer.
const EXACT: f64 = (1u64 << 53) as f64;
pub const ANY: Range = Range { lo: f64::NEG_INFINITY, hi: f64::INFINITY };

/// Moves each end that may have been rounded by more than any few roundings could.
pub fn outwards(range: Range) -> Range {
    let slack = |end: f64| if end.abs() >= EXACT && end.is_finite() { end.abs() * 4.0 * f64::EPSILON } else { 0.0 };
    Range::new(range.lo - slack(range.lo), range.hi + slack(range.hi))
}

pub fn unary(op: UnaryOp, a: Range) -> Range {
    match op {
        UnaryOp::Neg => Range::new(-a.hi, -a.lo),
        UnaryOp::Not => outwards(Range::new(-a.hi - 1.0, -a.lo - 1.0)),
        UnaryOp::Abs => a.magnitude(),
        _ => Range::new(0, 64),
    }
}

/// Any operation but a comparison.
pub fn binary(op: BinaryOp, a: Range, b: Range) -> Range {
    let corners = |function: fn(f64, f64) -> f64| {
        // Only 0 times infinity is NaN.
        let ends = [(a.lo, b.lo), (a.lo, b.hi), (a.hi, b.lo), (a.hi, b.hi)].map(|(a, b)| function(a, b));
        let ends = ends.map(|end| if end.is_nan() { 0.0 } else { end });
        outwards(Range::new(ends.into_iter().fold(ANY.hi, f64::min), ends.into_iter().fold(ANY.lo, f64::max)))
    };
    let (is_exact, is_count) = (a.magnitude().hi.max(b.magnitude().hi) < EXACT, Range::new(0, 63).contains(b));
    match op {
        BinaryOp::Add => corners(|a, b| a + b),
        BinaryOp::Sub => corners(|a, b| a - b),
        BinaryOp::Mul => corners(|a, b| a * b),
        BinaryOp::Min => Range::new(a.lo.min(b.lo), a.hi.min(b.hi)),
        BinaryOp::Max => Range::new(a.lo.max(b.lo), a.hi.max(b.hi)),
        BinaryOp::Absd => corners(|a, b| a - b).magnitude(),
        BinaryOp::Shl if is_count => corners(|value, count| value * count.exp2()),
        BinaryOp::Shr if is_count => corners(|value, count| (value / count.exp2()).floor()),
        BinaryOp::Shl | BinaryOp::Shr => ANY,
        _ if is_exact => {
            let Interval { lo, hi } = integer::exact(op, Type::I64, a.interval(), b.interval());
            outwards(Range::new(lo as f64, hi as f64))
        }
        BinaryOp::Div if b.lo > 0.0 => {
            let quotient = corners(|a, b| a / b);
            Range::new(if a.lo >= 0.0 { 0.0 } else { quotient.lo.floor() - 1.0 }, quotient.hi.floor() + 1.0)
        }
        BinaryOp::Div if a.lo >= 0.0 && b.lo >= 0.0 => Range::new(0, a.hi),
        BinaryOp::Div => Range::new(-a.magnitude().hi, a.magnitude().hi),
        BinaryOp::Rem => outwards(Range::new(0, (b.magnitude().hi - 1.0).max(0.0))),
        BinaryOp::And => {
            let masks = [a, b].into_iter().filter(|each| each.lo >= 0.0);
            masks.map(|each| each.hi).reduce(f64::min).map_or(ANY, |most| Range::new(0, most))
        }
        _ => ANY,
    }
}
