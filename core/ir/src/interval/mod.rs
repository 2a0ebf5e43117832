//! Interval arithmetic. Every range analysis in the compiler does its own walk, and takes its transfer functions from
//! here.
//!
//! [`Interval`] has `i64` ends, for indices and integers of up to 32 bits. [`Range`] has `f64` ends, for values of any
//! type. On both, the operators and `exact_binary` don't wrap, while `unary` and `binary` are the Func IR's operations
//! in a given [`Type`].
//!
//! A result contains every value that the operation can give for operands in the given intervals.

mod arithmetic;
mod range;
mod region;
mod typed;

pub use range::Range;
pub(crate) use region::grow_to_contain;
pub use region::{Region, point_count, region_of};

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Type;

/// The integers from `lo` to `hi`, inclusive. The operands of arithmetic must not be empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Interval {
    pub lo: i64,
    pub hi: i64,
}

impl Interval {
    /// All of `i32`.
    pub const UNBOUNDED: Interval = Interval { lo: i32::MIN as i64, hi: i32::MAX as i64 };

    pub const fn new(lo: i64, hi: i64) -> Self {
        Self { lo, hi }
    }

    pub const fn point(value: i64) -> Self {
        Self { lo: value, hi: value }
    }

    /// The `extent` integers from `start` on.
    pub fn from_extent(start: i64, extent: i64) -> Self {
        Self { lo: start, hi: start + extent - 1 }
    }

    /// The values of a loop index that counts up from 0. It is never empty: a loop that doesn't run gives `[0, 0]`.
    pub fn below(count: u32) -> Self {
        Self::from_extent(0, count.max(1).into())
    }

    /// Every value of `bool` or of an integer type other than `u64`.
    pub fn of_type(ty: Type) -> Self {
        let (lo, hi) = ty.integer_range();
        Self { lo: lo as i64, hi: hi as i64 }
    }

    #[inline]
    pub fn extent(self) -> i64 {
        self.hi - self.lo + 1
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.lo > self.hi
    }

    /// Whether it stops short of both ends of `i32`, as an index into storage must.
    pub fn is_bounded(self) -> bool {
        self.lo > Self::UNBOUNDED.lo && self.hi < Self::UNBOUNDED.hi
    }

    #[inline]
    pub fn contains(self, other: Interval) -> bool {
        self.lo <= other.lo && other.hi <= self.hi
    }

    /// The smallest interval that contains both.
    #[inline]
    pub fn union(self, other: Interval) -> Self {
        Self { lo: self.lo.min(other.lo), hi: self.hi.max(other.hi) }
    }

    /// What both contain, which may be empty.
    #[inline]
    pub fn intersection(self, other: Interval) -> Self {
        Self { lo: self.lo.max(other.lo), hi: self.hi.min(other.hi) }
    }

    /// The values after wrapping into `whole`, the interval of a type: all of it, if there may be an overflow.
    pub fn wrap(self, whole: Interval) -> Self {
        if whole.contains(self) { self } else { whole }
    }

    /// Like [`Self::wrap`], but exact if all the values overflow alike. It also gives the multiple of the modulus that
    /// was subtracted. `None` if the interval straddles a point where values wrap.
    pub fn wrap_uniformly(self, whole: Interval) -> Option<(Self, i64)> {
        let excess = self.lo.checked_sub(whole.lo)?.div_euclid(whole.extent()).checked_mul(whole.extent())?;
        let wrapped = Self::new(self.lo.checked_sub(excess)?, self.hi.checked_sub(excess)?);
        whole.contains(wrapped).then_some((wrapped, excess))
    }
}

/// As a range in the language, with an unbounded end left open.
impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return write!(f, "{0}..{0}", self.lo);
        }
        if self.lo > Self::UNBOUNDED.lo {
            write!(f, "{}", self.lo)?;
        }
        if self.hi < Self::UNBOUNDED.hi { write!(f, "..={}", self.hi) } else { f.write_str("..") }
    }
}
