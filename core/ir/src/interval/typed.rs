//! The transfer functions of the Func IR's operations, which wrap or round to their types.
//!
//! An integer operation that may overflow gives its type's whole range. The ends of a float's range are computed as the
//! reference would, with no margin for a device that rounds otherwise: lowering clamps any index made from a float.

use super::{Interval, Range};
use crate::math::{BinaryShape, UnaryShape};
use crate::{BinaryOp, Scalar, Type, UnaryOp};

/// For `bool` and integers of at most 32 bits.
impl Interval {
    pub fn unary(self, op: UnaryOp, ty: Type) -> Self {
        let whole = Self::of_type(ty);
        match op {
            UnaryOp::Neg => (-self).wrap(whole),
            UnaryOp::Not => Self::point(whole.lo + whole.hi) - self,
            // `abs` of the minimum wraps to the minimum. That is an overflow, which an index is assumed not to have.
            UnaryOp::Abs => self.abs().clamp(whole),
            UnaryOp::Count(count) if self.lo >= 0 => {
                let [lo, hi] = (count.info().range)([self.lo as u64, self.hi as u64], ty.bits());
                Self::new(lo.into(), hi.into())
            }
            _ => Self::new(0, ty.bits().into()),
        }
    }

    /// Any operation but a comparison. `ty` is the result's type.
    pub fn binary(self, op: BinaryOp, ty: Type, other: Self) -> Self {
        self.exact_binary(op, ty, other).wrap(Self::of_type(ty))
    }

    /// Like [`Self::binary`], before the result wraps.
    pub fn exact_binary(self, op: BinaryOp, ty: Type, other: Self) -> Self {
        let whole = Self::of_type(ty);
        let is_shift_count = Self::below(ty.bits()).contains(other);
        match op {
            BinaryOp::Add => self + other,
            BinaryOp::Sub => self - other,
            BinaryOp::Mul => self * other,
            BinaryOp::Div => self.div_euclid(other),
            BinaryOp::Rem => self.rem_euclid(other),
            BinaryOp::Min => self.min(other),
            BinaryOp::Max => self.max(other),
            BinaryOp::Absd => (self - other).abs(),
            BinaryOp::Shl if is_shift_count => self << other,
            BinaryOp::Shr if is_shift_count => self >> other,
            BinaryOp::And => (self & other).intersection(whole),
            BinaryOp::Or => (self | other).intersection(whole),
            BinaryOp::Xor => (self ^ other).intersection(whole),
            _ => whole,
        }
    }
}

impl Range {
    /// The values after wrapping into an integer type: all of it, if there may be an overflow.
    pub fn wrap(self, ty: Type) -> Self {
        let whole = Self::of_type(ty);
        // A 64-bit type's maximum rounds up to an `f64` that is outside the type.
        if whole.contains(self) && !(ty.is_int64() && self.hi == whole.hi) { self } else { whole }
    }

    pub fn cast(self, from: Type, to: Type) -> Self {
        if to == Type::Bool {
            self.compare(BinaryOp::Ne, Self::ZERO)
        } else if from.is_float() || to.is_float() {
            Self::around(to, self.ends(from).map(|end| end.cast(to)))
        } else {
            self.wrap(to)
        }
    }

    pub fn unary(self, op: UnaryOp, ty: Type) -> Self {
        let monotonic = |domain: Range| Self::around(ty, domain.ends(ty).map(|end| end.unary(op)));
        match op {
            UnaryOp::Bitcast => Self::of_type(ty),
            _ if self.is_point() => monotonic(self),
            _ if ty.is_int64() => self.exact_unary(op).wrap(ty),
            _ if !ty.is_float() => self.interval().unary(op, ty).into(),
            UnaryOp::Abs => monotonic(self.abs()),
            UnaryOp::Math(function) => match function.info().shape {
                UnaryShape::Monotonic { domain: [lo, hi] } => monotonic(self.clamp(Self::new(lo, hi))),
                UnaryShape::Even => monotonic(self.abs()),
                UnaryShape::Poles { first } if self.abs().hi >= first.into() => Self::of_type(ty),
                UnaryShape::Poles { .. } | UnaryShape::Rounding => monotonic(self),
                UnaryShape::Bounded { range: [lo, hi] } => Self::new(lo, hi).cast(Type::F32, ty),
            },
            UnaryOp::Fract if self.lo.trunc() != self.hi.trunc() => {
                let max = if ty == Type::F64 { 1f64.next_down() } else { 1f32.next_down().into() };
                Self::new(if self.lo < 0.0 { -max } else { 0.0 }, if self.hi > 0.0 { max } else { 0.0 })
            }
            _ => monotonic(self),
        }
    }

    /// `ty` is the type of `self`.
    pub fn binary(self, op: BinaryOp, ty: Type, other: Range) -> Self {
        let result_ty = op.result_type(ty);
        let other_ty = if matches!(op, BinaryOp::Shl | BinaryOp::Shr) { Type::I32 } else { ty };
        let corners = || {
            let along = |left| other.ends(other_ty).map(|right| Scalar::binary(left, op, right));
            Self::around(result_ty, self.ends(ty).into_iter().flat_map(along))
        };
        match op {
            _ if op.compares() => self.compare(op, other),
            _ if self.is_point() && other.is_point() => corners(),
            _ if ty.is_int64() => self.exact_binary(op, other).wrap(result_ty),
            _ if !ty.is_float() => self.interval().binary(op, result_ty, other.interval()).into(),
            BinaryOp::Div if other.contains(Self::ZERO) => Self::of_type(ty),
            BinaryOp::Rem if self.lo >= 0.0 && self.hi < other.lo => self,
            BinaryOp::Rem => other.union(Self::ZERO),
            BinaryOp::Absd => self.binary(BinaryOp::Sub, ty, other).abs(),
            BinaryOp::Math(function) => match function.info().shape {
                BinaryShape::Power if self.lo < 0.0 => self.power_of_negative(op, ty, other),
                BinaryShape::Power if self.lo == 0.0 && other.lo < 0.0 => Self::new(0, f64::INFINITY),
                BinaryShape::Power => corners(),
                BinaryShape::Bounded { range: [lo, hi] } => Self::new(lo, hi).cast(Type::F32, ty),
            },
            _ => corners(),
        }
    }

    /// The product of a value with itself, which unlike that of two values is never negative.
    pub fn square(self, ty: Type) -> Self {
        let factor = if self.is_point() { self } else { self.abs() };
        factor.binary(BinaryOp::Mul, ty, factor)
    }

    /// The sum of `count` values in the range.
    pub fn sum_of(self, ty: Type, count: u64) -> Self {
        let exact = Self::new(self.lo * count as f64, self.hi * count as f64);
        if ty.is_float() { Self::around(ty, exact.ends(ty)) } else { exact.round_outwards().wrap(ty) }
    }

    /// The product of `count` values in the range, by repeated squaring. `count` is at least 1.
    pub fn product_of(self, ty: Type, count: u64) -> Self {
        if count == 1 {
            return self;
        }
        let half = self.product_of(ty, count / 2);
        let even = half.binary(BinaryOp::Mul, ty, half);
        if count.is_multiple_of(2) { even } else { even.binary(BinaryOp::Mul, ty, self) }
    }

    fn power_of_negative(self, power: BinaryOp, ty: Type, exponent: Range) -> Self {
        let magnitude = self.abs().binary(power, ty, exponent);
        let is_never_odd = exponent.is_point() && exponent.lo.abs() % 2.0 != 1.0;
        if is_never_odd { magnitude } else { Self::new(-magnitude.hi, magnitude.hi) }
    }

    fn compare(self, op: BinaryOp, other: Range) -> Self {
        let are_equal = self.is_point() && self == other;
        let are_disjoint = self.hi < other.lo || other.hi < self.lo;
        let (always, never) = match op {
            BinaryOp::Eq => (are_equal, are_disjoint),
            BinaryOp::Ne => (are_disjoint, are_equal),
            BinaryOp::Lt => (self.hi < other.lo, self.lo >= other.hi),
            _ => (self.hi <= other.lo, self.lo > other.hi),
        };
        Self::new(u8::from(always), u8::from(!never))
    }

    fn ends(self, ty: Type) -> [Scalar; 2] {
        [self.lo, self.hi].map(|end| Scalar::from_f64(ty, end))
    }
}
