//! Intervals with `f64` ends, and arithmetic on them that neither wraps nor rounds to a type.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::Interval;
use crate::{BinaryOp, Scalar, Type, UnaryOp};

/// Below this magnitude, an `f64` holds every integer.
const MAX_EXACT_INTEGER: f64 = (1u64 << 53) as f64;

/// The numbers from `lo` to `hi`, inclusive. NaN is in no range. Ends beyond 2^53 are rounded outwards.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub lo: f64,
    pub hi: f64,
}

impl From<Interval> for Range {
    fn from(interval: Interval) -> Self {
        Self { lo: interval.lo as f64, hi: interval.hi as f64 }
    }
}

impl Range {
    pub const ALL: Range = Range { lo: f64::NEG_INFINITY, hi: f64::INFINITY };
    pub const ZERO: Range = Range { lo: 0.0, hi: 0.0 };

    pub fn new(lo: impl Into<f64>, hi: impl Into<f64>) -> Self {
        Self { lo: lo.into(), hi: hi.into() }
    }

    pub fn point(value: f64) -> Self {
        Self::new(value, value)
    }

    /// Every value of `ty`, infinities included.
    pub fn of_type(ty: Type) -> Self {
        if ty.is_float() {
            return Self::ALL;
        }
        let (lo, hi) = ty.integer_range();
        Self::new(lo as f64, hi as f64)
    }

    /// Every finite value of `ty`.
    pub fn finite(ty: Type) -> Self {
        Self::new(Scalar::lowest(ty).to_f64(), Scalar::highest(ty).to_f64())
    }

    /// The smallest range that contains the `values`, which have type `ty`. With no numbers among them, all of `ty`.
    pub fn around(ty: Type, values: impl IntoIterator<Item = Scalar>) -> Self {
        let numbers = values.into_iter().map(Scalar::to_f64).filter(|value| !value.is_nan());
        let range = numbers.map(Self::point).reduce(Self::union).unwrap_or_else(|| Self::of_type(ty));
        if ty.is_int64() { range.round_outwards().clamp(Self::of_type(ty)) } else { range }
    }

    /// The ends must be whole.
    pub fn interval(self) -> Interval {
        Interval::new(self.lo as i64, self.hi as i64)
    }

    pub fn is_point(self) -> bool {
        self.lo == self.hi
    }

    pub fn contains(self, other: Range) -> bool {
        self.lo <= other.lo && other.hi <= self.hi
    }

    /// The smallest range that contains both.
    pub fn union(self, other: Range) -> Self {
        Self::new(self.lo.min(other.lo), self.hi.max(other.hi))
    }

    pub fn min(self, other: Range) -> Self {
        Self::new(self.lo.min(other.lo), self.hi.min(other.hi))
    }

    pub fn max(self, other: Range) -> Self {
        Self::new(self.lo.max(other.lo), self.hi.max(other.hi))
    }

    /// Clamps each value to `bounds`.
    pub fn clamp(self, bounds: Range) -> Self {
        Self::new(self.lo.clamp(bounds.lo, bounds.hi), self.hi.clamp(bounds.lo, bounds.hi))
    }

    pub fn abs(self) -> Self {
        Self::new(self.lo.max(-self.hi).max(0.0), self.hi.max(-self.lo))
    }

    /// The result of rounding to a whole number, in any direction.
    pub fn rounded(self) -> Self {
        Self::new(self.lo.floor(), self.hi.ceil())
    }

    /// The result of an operation on integers of unlimited width. Bit counts are those of at most 64 bits.
    pub fn exact_unary(self, op: UnaryOp) -> Self {
        match op {
            UnaryOp::Neg => -self,
            UnaryOp::Not => Self::point(-1.0) - self,
            UnaryOp::Abs => self.abs(),
            _ => Self::new(0, 64),
        }
    }

    /// The result of any operation but a comparison, on integers of unlimited width.
    pub fn exact_binary(self, op: BinaryOp, other: Range) -> Self {
        let are_ends_exact = self.abs().hi.max(other.abs().hi) < MAX_EXACT_INTEGER;
        let is_shift_count = Self::new(0, 63).contains(other);
        match op {
            BinaryOp::Add => self + other,
            BinaryOp::Sub => self - other,
            BinaryOp::Mul => self * other,
            BinaryOp::Min => self.min(other),
            BinaryOp::Max => self.max(other),
            BinaryOp::Absd => (self - other).abs(),
            BinaryOp::Shl if is_shift_count => self.corners(other, |value, count| value * count.exp2()),
            BinaryOp::Shr if is_shift_count => self.corners(other, |value, count| (value / count.exp2()).floor()),
            BinaryOp::Shl | BinaryOp::Shr => Self::ALL,
            _ if are_ends_exact => {
                Self::from(self.interval().exact_binary(op, Type::I64, other.interval())).round_outwards()
            }
            // What follows is coarser than `Interval`'s rules, which need every bit of the ends.
            BinaryOp::Div if other.lo > 0.0 => {
                let quotient = self / other;
                Self::new(if self.lo >= 0.0 { 0.0 } else { quotient.lo.floor() - 1.0 }, quotient.hi.floor() + 1.0)
            }
            BinaryOp::Div if self.lo >= 0.0 && other.lo >= 0.0 => Self::new(0, self.hi),
            BinaryOp::Div => self.union(-self),
            BinaryOp::Rem => Self::new(0, (other.abs().hi - 1.0).max(0.0)).round_outwards(),
            BinaryOp::And => {
                let masks = [self, other].into_iter().filter(|each| each.lo >= 0.0);
                masks.map(|each| each.hi).reduce(f64::min).map_or(Self::ALL, |hi| Self::new(0, hi))
            }
            _ => Self::ALL,
        }
    }

    /// Moves each end that may be a rounded integer outwards, by more than a few roundings could have moved it in.
    pub(super) fn round_outwards(self) -> Self {
        let slack = |end: f64| {
            if end.abs() >= MAX_EXACT_INTEGER && end.is_finite() { end.abs() * 4.0 * f64::EPSILON } else { 0.0 }
        };
        Self::new(self.lo - slack(self.lo), self.hi + slack(self.hi))
    }

    /// The result of a `function` that is monotonic in each operand while the other is fixed.
    fn corners(self, other: Range, function: impl Fn(f64, f64) -> f64) -> Self {
        // An infinite end stands for a missing bound, so 0 times it is 0.
        let at = |a, b| Self::point(Some(function(a, b)).filter(|end| !end.is_nan()).unwrap_or(0.0));
        let along = |a| at(a, other.lo).union(at(a, other.hi));
        along(self.lo).union(along(self.hi)).round_outwards()
    }
}

impl Neg for Range {
    type Output = Self;
    fn neg(self) -> Self {
        Self::new(-self.hi, -self.lo)
    }
}

impl Add for Range {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        self.corners(other, |a, b| a + b)
    }
}

impl Sub for Range {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self.corners(other, |a, b| a - b)
    }
}

impl Mul for Range {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        self.corners(other, |a, b| a * b)
    }
}

/// Real division, which is unbounded if the divisor may be 0.
impl Div for Range {
    type Output = Self;
    fn div(self, divisor: Self) -> Self {
        if divisor.contains(Self::ZERO) { Self::ALL } else { self.corners(divisor, |a, b| a / b) }
    }
}
