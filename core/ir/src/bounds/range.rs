//! Interval arithmetic on values of any type.
//!
//! The ends of a float's range come from the operations that the reference runs, and aren't widened for other ways
//! of rounding: an index made from a float is clamped where it is used. NaN is in no range.

use super::{Interval, integer, wide};
use crate::math::{BinaryShape, UnaryShape};
use crate::{BinaryOp, Scalar, Type, UnaryOp};

/// The values from `lo` to `hi`. The ends of a 64-bit integer's range are rounded outwards.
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
    pub fn new(lo: impl Into<f64>, hi: impl Into<f64>) -> Self {
        Self { lo: lo.into(), hi: hi.into() }
    }

    pub fn of_type(ty: Type) -> Self {
        if ty.is_float() {
            return Self::new(f64::NEG_INFINITY, f64::INFINITY);
        }
        let (lo, hi) = ty.integer_range();
        Self::new(lo as f64, hi as f64)
    }

    pub fn contains(self, other: Range) -> bool {
        self.lo <= other.lo && other.hi <= self.hi
    }

    /// The range of an integer type in which this one wraps.
    pub fn fit(self, ty: Type) -> Self {
        let whole = Self::of_type(ty);
        // A 64-bit type's greatest value is rounded up, to one that it lacks.
        if whole.contains(self) && !(ty.is_64_bit() && self.hi == whole.hi) { self } else { whole }
    }

    /// The smallest range that holds the `values` of type `ty`.
    pub fn around(ty: Type, values: impl IntoIterator<Item = Scalar>) -> Self {
        let numbers = values.into_iter().map(Scalar::to_f64).filter(|value| !value.is_nan());
        let range = numbers.map(|value| Self::new(value, value)).reduce(Self::union).unwrap_or(Self::of_type(ty));
        if ty.is_64_bit() { wide::outwards(range).clamp(Self::of_type(ty).lo, Self::of_type(ty).hi) } else { range }
    }

    pub fn union(self, other: Range) -> Self {
        Self::new(self.lo.min(other.lo), self.hi.max(other.hi))
    }

    pub fn interval(self) -> Interval {
        Interval::new(self.lo as i64, self.hi as i64)
    }

    pub fn cast(self, from: Type, to: Type) -> Self {
        if to == Type::Bool {
            self.compare(BinaryOp::Ne, Self::new(0, 0))
        } else if from.is_float() || to.is_float() {
            Self::around(to, self.ends(from).map(|end| end.cast(to)))
        } else {
            self.fit(to)
        }
    }

    pub fn unary(self, op: UnaryOp, ty: Type) -> Self {
        let monotonic = |domain: Range| Self::around(ty, domain.ends(ty).map(|end| end.unary(op)));
        match op {
            _ if self.lo == self.hi => monotonic(self),
            _ if ty.is_64_bit() => wide::unary(op, self).fit(ty),
            _ if !ty.is_float() => integer::unary(op, ty, self.interval()).into(),
            UnaryOp::Abs => monotonic(self.magnitude()),
            UnaryOp::Math(function) => match function.info().shape {
                UnaryShape::Monotonic { domain: [lo, hi] } => monotonic(self.clamp(lo.into(), hi.into())),
                UnaryShape::Even => monotonic(self.magnitude()),
                UnaryShape::Poles { first } if self.magnitude().hi >= first.into() => Self::of_type(ty),
                UnaryShape::Poles { .. } | UnaryShape::Rounding => monotonic(self),
                UnaryShape::Bounded { range: [lo, hi] } => Self::new(lo, hi).cast(Type::F32, ty),
            },
            UnaryOp::Fract if self.lo.trunc() != self.hi.trunc() => {
                let most = 1f32.next_down();
                Self::new(if self.lo < 0.0 { -most } else { 0.0 }, if self.hi > 0.0 { most } else { 0.0 })
            }
            _ => monotonic(self),
        }
    }

    /// `ty` is the type of `self`, and `result` that of the result.
    pub fn binary(self, op: BinaryOp, ty: Type, other: Range, result: Type) -> Self {
        let other_ty = if matches!(op, BinaryOp::Shl | BinaryOp::Shr) { Type::I32 } else { ty };
        let corners = || {
            let along = |left| other.ends(other_ty).map(|right| Scalar::binary(left, op, right));
            Self::around(result, self.ends(ty).into_iter().flat_map(along))
        };
        match op {
            _ if op.compares() => self.compare(op, other),
            _ if self.lo == self.hi && other.lo == other.hi => corners(),
            _ if ty.is_64_bit() => wide::binary(op, self, other).fit(result),
            _ if !ty.is_float() => integer::binary(op, result, self.interval(), other.interval()).into(),
            BinaryOp::Div if other.lo <= 0.0 && other.hi >= 0.0 => Self::of_type(ty),
            BinaryOp::Rem if self.lo >= 0.0 && self.hi < other.lo => self,
            BinaryOp::Rem => other.union(Self::new(0, 0)),
            BinaryOp::Absd => self.binary(BinaryOp::Sub, ty, other, ty).magnitude(),
            BinaryOp::Math(function) => match function.info().shape {
                BinaryShape::Power if self.lo < 0.0 => self.power_of_negative(op, ty, other),
                BinaryShape::Power if self.lo == 0.0 && other.lo < 0.0 => Self::new(0, f64::INFINITY),
                BinaryShape::Power => corners(),
                BinaryShape::Bounded { range: [lo, hi] } => Self::new(lo, hi).cast(Type::F32, ty),
            },
            _ => corners(),
        }
    }

    /// The product of a value with itself.
    pub fn square(self, ty: Type) -> Self {
        let factor = if self.lo == self.hi { self } else { self.magnitude() };
        factor.binary(BinaryOp::Mul, ty, factor, ty)
    }

    /// The sum of `count` values.
    pub fn times(self, ty: Type, count: u64) -> Self {
        let exact = Self::new(self.lo * count as f64, self.hi * count as f64);
        if ty.is_float() { Self::around(ty, exact.ends(ty)) } else { wide::outwards(exact).fit(ty) }
    }

    fn power_of_negative(self, power: BinaryOp, ty: Type, exponent: Range) -> Self {
        let size = self.magnitude().binary(power, ty, exponent, ty);
        let never_odd = exponent.lo == exponent.hi && exponent.lo.abs() % 2.0 != 1.0;
        if never_odd { size } else { Self::new(-size.hi, size.hi) }
    }

    fn compare(self, op: BinaryOp, other: Range) -> Self {
        let same_point = self.lo == self.hi && self == other;
        let apart = self.hi < other.lo || other.hi < self.lo;
        let (always, never) = match op {
            BinaryOp::Eq => (same_point, apart),
            BinaryOp::Ne => (apart, same_point),
            BinaryOp::Lt => (self.hi < other.lo, self.lo >= other.hi),
            _ => (self.hi <= other.lo, self.lo > other.hi),
        };
        Self::new(u8::from(always), u8::from(!never))
    }

    pub fn magnitude(self) -> Self {
        Self::new(self.lo.max(-self.hi).max(0.0), self.hi.max(-self.lo))
    }

    fn clamp(self, lo: f64, hi: f64) -> Self {
        Self::new(self.lo.clamp(lo, hi), self.hi.clamp(lo, hi))
    }

    fn ends(self, ty: Type) -> [Scalar; 2] {
        [self.lo, self.hi].map(|end| Scalar::from_f64(ty, end))
    }
}
