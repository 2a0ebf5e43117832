//! The transfer functions of integer operations that don't wrap. Ends saturate at those of `i64`.

use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Neg, Not, Shl, Shr, Sub};

use super::Interval;

impl Interval {
    /// The result of a `function` that is monotonic in each operand while the other is fixed.
    #[inline]
    fn corners(self, other: Self, function: impl Fn(i64, i64) -> i64) -> Self {
        let along = |left| Self::point(function(left, other.lo)).union(Self::point(function(left, other.hi)));
        along(self.lo).union(along(self.hi))
    }

    pub fn min(self, other: Self) -> Self {
        Self::new(self.lo.min(other.lo), self.hi.min(other.hi))
    }

    pub fn max(self, other: Self) -> Self {
        Self::new(self.lo.max(other.lo), self.hi.max(other.hi))
    }

    /// Clamps each value to `bounds`. Unlike an intersection, it is never empty.
    pub fn clamp(self, bounds: Self) -> Self {
        Self::new(self.lo.clamp(bounds.lo, bounds.hi), self.hi.clamp(bounds.lo, bounds.hi))
    }

    pub fn abs(self) -> Self {
        self.max(-self).max(Self::point(0))
    }

    /// Euclidean division, in which a divisor of 0 gives 0.
    pub fn div_euclid(self, divisor: Self) -> Self {
        let signs = [Self::new(divisor.lo, -1), Self::point(0), Self::new(1, divisor.hi)];
        let divisors = signs.into_iter().map(|sign| sign.intersection(divisor)).filter(|each| !each.is_empty());
        let quotients = divisors.map(|each| self.corners(each, |a, b| a.checked_div_euclid(b).unwrap_or(0)));
        quotients.reduce(Self::union).expect("the divisor is not empty")
    }

    /// The Euclidean remainder, in which a divisor of 0 gives 0.
    pub fn rem_euclid(self, divisor: Self) -> Self {
        let period = divisor.abs();
        if period.lo == period.hi && period.lo > 0 && self.lo.div_euclid(period.lo) == self.hi.div_euclid(period.lo) {
            Self::new(self.lo.rem_euclid(period.lo), self.hi.rem_euclid(period.lo))
        } else if self.lo >= 0 && self.hi < period.lo {
            self
        } else {
            let hi = (period.hi - 1).max(0);
            Self::new(0, if self.lo >= 0 { hi.min(self.hi) } else { hi })
        }
    }

    /// Bounds a bitwise operation, given its results where one operand is non-negative and where it is negative.
    ///
    /// Above its low bits that operand is all zeros or all ones, so the other's high bits are kept or flipped. `rules`
    /// takes the other operand, the one whose sign is split on, and the values with the other's high bits.
    fn bitwise(self, other: Self, rules: impl Fn(Self, Self, Self) -> [Self; 2]) -> Self {
        let by_sign_of = |a: Self, b: Self| {
            let low_bits = (u64::MAX.unbounded_shr(b.hi.max(!b.lo).leading_zeros())) as i64;
            let [non_negative, negative] = rules(a, b, Self::new(a.lo & !low_bits, a.hi | low_bits));
            match (b.lo >= 0, b.hi < 0) {
                (true, _) => non_negative,
                (_, true) => negative,
                _ => non_negative.union(negative),
            }
        };
        by_sign_of(self, other).intersection(by_sign_of(other, self))
    }
}

impl Neg for Interval {
    type Output = Self;
    #[inline]
    fn neg(self) -> Self {
        Self::new(self.hi.saturating_neg(), self.lo.saturating_neg())
    }
}

/// Two's complement: `-1 - x`.
impl Not for Interval {
    type Output = Self;
    fn not(self) -> Self {
        Self::new(!self.hi, !self.lo)
    }
}

impl Add for Interval {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        Self::new(self.lo.saturating_add(other.lo), self.hi.saturating_add(other.hi))
    }
}

impl Sub for Interval {
    type Output = Self;
    #[inline]
    fn sub(self, other: Self) -> Self {
        Self::new(self.lo.saturating_sub(other.hi), self.hi.saturating_sub(other.lo))
    }
}

impl Mul<i64> for Interval {
    type Output = Self;
    #[inline]
    fn mul(self, factor: i64) -> Self {
        Self::point(self.lo.saturating_mul(factor)).union(Self::point(self.hi.saturating_mul(factor)))
    }
}

impl Mul for Interval {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        self.corners(other, i64::saturating_mul)
    }
}

/// The counts must be in `0..63`.
impl Shl for Interval {
    type Output = Self;
    fn shl(self, count: Self) -> Self {
        self.corners(count, |value, count| value.saturating_mul(1 << count))
    }
}

/// The counts must be in `0..64`.
impl Shr for Interval {
    type Output = Self;
    fn shr(self, count: Self) -> Self {
        self.corners(count, |value, count| value >> count)
    }
}

impl BitAnd for Interval {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        self.bitwise(other, |a, b, same_high_bits| [Self::new(0, b.hi), Self::new(same_high_bits.lo, a.hi)])
    }
}

impl BitOr for Interval {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        self.bitwise(other, |a, b, same_high_bits| {
            [Self::new(a.lo, same_high_bits.hi.min(a.hi.saturating_add(b.hi))), Self::new(b.lo, -1)]
        })
    }
}

impl BitXor for Interval {
    type Output = Self;
    fn bitxor(self, other: Self) -> Self {
        self.bitwise(other, |a, b, same_high_bits| {
            let near = Self::new(a.lo.saturating_sub(b.hi), a.hi.saturating_add(b.hi));
            [same_high_bits.intersection(near), !same_high_bits]
        })
    }
}
