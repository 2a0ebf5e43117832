//! Intervals of integers, and boxes of them.

use std::fmt;

use crate::Type;

/// The integers from `lo` to `hi`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Interval {
    pub lo: i64,
    pub hi: i64,
}

/// An interval for each dimension.
pub type Region = Vec<Interval>;

impl Interval {
    /// All of `i32`.
    pub const UNBOUNDED: Interval = Interval { lo: i32::MIN as i64, hi: i32::MAX as i64 };

    pub fn new(lo: i64, hi: i64) -> Self {
        Self { lo, hi }
    }

    pub fn point(value: i64) -> Self {
        Self { lo: value, hi: value }
    }

    /// The `extent` integers from `start` on.
    pub fn from_extent(start: i64, extent: i64) -> Self {
        Self { lo: start, hi: start + extent - 1 }
    }

    /// Every value of `bool` or of an integer type of at most 32 bits.
    pub fn of_type(ty: Type) -> Self {
        let (lo, hi) = ty.integer_range();
        Self { lo: lo as i64, hi: hi as i64 }
    }

    pub fn extent(self) -> i64 {
        self.hi - self.lo + 1
    }

    /// Whether it stops short of both ends of `i32`, as an index into storage must.
    pub fn is_bounded(self) -> bool {
        self.lo > Self::UNBOUNDED.lo && self.hi < Self::UNBOUNDED.hi
    }

    pub fn contains(self, other: Interval) -> bool {
        self.lo <= other.lo && other.hi <= self.hi
    }

    /// The smallest interval that contains both.
    pub fn union(self, other: Interval) -> Self {
        Self { lo: self.lo.min(other.lo), hi: self.hi.max(other.hi) }
    }

    /// What both contain. Its extent is not positive if they don't meet.
    pub fn intersection(self, other: Interval) -> Self {
        Self { lo: self.lo.max(other.lo), hi: self.hi.min(other.hi) }
    }
}

/// As a range in the language, with an unbounded end left open.
impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.extent() <= 0 {
            return write!(f, "{0}..{0}", self.lo);
        }
        if self.lo > Self::UNBOUNDED.lo {
            write!(f, "{}", self.lo)?;
        }
        if self.hi < Self::UNBOUNDED.hi { write!(f, "..={}", self.hi) } else { f.write_str("..") }
    }
}

/// The region from 0 to `extents`.
pub fn region_of(extents: &[usize]) -> Region {
    extents.iter().map(|&extent| Interval::from_extent(0, extent as i64)).collect()
}

/// The number of points in a region, saturating.
pub fn point_count(region: &[Interval]) -> u64 {
    region.iter().fold(1, |count, interval| count.saturating_mul(interval.extent().max(0) as u64))
}

/// Grows `region` to contain `other`.
pub(crate) fn widen(region: &mut [Interval], other: &[Interval]) {
    for (interval, &other) in region.iter_mut().zip(other) {
        *interval = interval.union(other);
    }
}
