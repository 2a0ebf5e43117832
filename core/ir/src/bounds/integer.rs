//! Interval arithmetic on `bool` and integers of at most 32 bits. An operation that can wrap gives its type's whole range.

use super::Interval;
use crate::{BinaryOp, Type, UnaryOp};

/// `exact` if all of it is in `ty`.
pub fn fit(ty: Type, exact: Interval) -> Interval {
    let whole = Interval::of_type(ty);
    if whole.contains(exact) { exact } else { whole }
}

pub fn unary(op: UnaryOp, ty: Type, a: Interval) -> Interval {
    let whole = Interval::of_type(ty);
    match op {
        UnaryOp::Neg => fit(ty, Interval::new(-a.hi, -a.lo)),
        UnaryOp::Not => Interval::new(whole.lo + whole.hi - a.hi, whole.lo + whole.hi - a.lo),
        // The least signed value is its own `abs`, but that is an overflow, which an index is assumed not to have.
        UnaryOp::Abs => Interval::new(magnitude(a).lo.min(whole.hi), magnitude(a).hi.min(whole.hi)),
        UnaryOp::Count(count) if a.lo >= 0 => {
            let [lo, hi] = (count.info().range)([a.lo as u64, a.hi as u64], ty.bits());
            Interval::new(lo.into(), hi.into())
        }
        _ => Interval::new(0, ty.bits().into()),
    }
}

/// Any operation but a comparison. `ty` is the result's type.
pub fn binary(op: BinaryOp, ty: Type, a: Interval, b: Interval) -> Interval {
    fit(ty, exact(op, ty, a, b))
}

/// An operation on `i32`s that is taken not to overflow.
pub fn saturating(op: BinaryOp, a: Interval, b: Interval) -> Interval {
    let (exact, whole) = (exact(op, Type::I32, a, b), Interval::UNBOUNDED);
    Interval::new(exact.lo.clamp(whole.lo, whole.hi), exact.hi.clamp(whole.lo, whole.hi))
}

pub fn exact(op: BinaryOp, ty: Type, a: Interval, b: Interval) -> Interval {
    let is_shift_count = Interval::from_extent(0, ty.bits().into()).contains(b);
    match op {
        BinaryOp::Add => Interval::new(a.lo + b.lo, a.hi + b.hi),
        BinaryOp::Sub => Interval::new(a.lo - b.hi, a.hi - b.lo),
        BinaryOp::Mul => corners(a, b, i64::saturating_mul),
        BinaryOp::Div => quotient(a, b),
        BinaryOp::Rem => remainder(a, b),
        BinaryOp::Min => corners(a, b, i64::min),
        BinaryOp::Max => corners(a, b, i64::max),
        BinaryOp::Absd => magnitude(Interval::new(a.lo - b.hi, a.hi - b.lo)),
        BinaryOp::Shl if is_shift_count => corners(a, b, |value, count| value << count),
        BinaryOp::Shr if is_shift_count => corners(a, b, |value, count| value >> count),
        BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => {
            bitwise(op, a, b).intersection(bitwise(op, b, a)).intersection(Interval::of_type(ty))
        }
        _ => Interval::of_type(ty),
    }
}

/// The result of a `function` that is monotonic in each operand while the other is fixed.
fn corners(a: Interval, b: Interval, function: impl Fn(i64, i64) -> i64) -> Interval {
    let along = |a| Interval::point(function(a, b.lo)).union(Interval::point(function(a, b.hi)));
    along(a.lo).union(along(a.hi))
}

fn magnitude(a: Interval) -> Interval {
    Interval::new(a.lo.max(-a.hi).max(0), a.hi.max(-a.lo))
}

fn quotient(a: Interval, b: Interval) -> Interval {
    let signs = [Interval::new(b.lo, -1), Interval::point(0), Interval::new(1, b.hi)];
    let divisors = signs.into_iter().map(|sign| sign.intersection(b)).filter(|part| part.extent() > 0);
    let quotients = divisors.map(|part| corners(a, part, |a, b| a.checked_div_euclid(b).unwrap_or(0)));
    quotients.reduce(Interval::union).expect("an interval has a sign")
}

fn remainder(a: Interval, b: Interval) -> Interval {
    let period = magnitude(b);
    if period.lo == period.hi && period.lo > 0 && a.lo.div_euclid(period.lo) == a.hi.div_euclid(period.lo) {
        Interval::new(a.lo.rem_euclid(period.lo), a.hi.rem_euclid(period.lo))
    } else if a.lo >= 0 && a.hi < period.lo {
        a
    } else {
        let greatest = (period.hi - 1).max(0);
        Interval::new(0, if a.lo >= 0 { greatest.min(a.hi) } else { greatest })
    }
}

/// What follows from `b` being all zeros or all ones above its low bits, which leaves the high bits of `a` alone.
fn bitwise(op: BinaryOp, a: Interval, b: Interval) -> Interval {
    let low = low_mask(b.hi.max(!b.lo));
    let kept = Interval::new(a.lo & !low, a.hi | low);
    let flipped = Interval::new(!kept.hi, !kept.lo);
    let when_non_negative = match op {
        BinaryOp::And => Interval::new(0, b.hi),
        BinaryOp::Or => Interval::new(a.lo, kept.hi.min(a.hi + b.hi)),
        _ => kept.intersection(Interval::new(a.lo - b.hi, a.hi + b.hi)),
    };
    let when_negative = match op {
        BinaryOp::And => Interval::new(kept.lo, a.hi),
        BinaryOp::Or => Interval::new(b.lo, -1),
        _ => flipped,
    };
    match (b.lo >= 0, b.hi < 0) {
        (true, _) => when_non_negative,
        (_, true) => when_negative,
        _ => when_non_negative.union(when_negative),
    }
}

/// The least `2^n - 1` that is at least the non-negative `value`.
fn low_mask(value: i64) -> i64 {
    (value as u64 + 1).next_power_of_two() as i64 - 1
}
