//! Intervals whose ends are values of the kernel, as they are wherever a region depends on loop indices.

use tintype_ir::interval::Interval;
use tintype_plan::{Binary, ValueId};

use crate::lower::builder::Builder;

/// Includes both ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SymbolicInterval {
    pub lo: ValueId,
    pub hi: ValueId,
}

impl SymbolicInterval {
    pub fn point(value: ValueId) -> Self {
        Self { lo: value, hi: value }
    }

    pub fn constant(build: &mut Builder, range: Interval) -> Self {
        Self { lo: build.int(range.lo), hi: build.int(range.hi) }
    }

    pub fn as_point(self) -> Option<ValueId> {
        (self.lo == self.hi).then_some(self.lo)
    }

    /// The image under a function that never decreases.
    pub fn map(self, mut end: impl FnMut(ValueId) -> ValueId) -> Self {
        let lo = end(self.lo);
        Self { lo, hi: if self.lo == self.hi { lo } else { end(self.hi) } }
    }

    /// Applies `op` to both low ends and to both high ends.
    pub fn zip(self, build: &mut Builder, op: Binary, other: Self) -> Self {
        Self { lo: build.binary(op, self.lo, other.lo), hi: build.binary(op, self.hi, other.hi) }
    }

    pub fn reversed(self) -> Self {
        Self { lo: self.hi, hi: self.lo }
    }

    pub fn union(self, build: &mut Builder, other: Self) -> Self {
        Self { lo: build.binary(Binary::Min, self.lo, other.lo), hi: build.binary(Binary::Max, self.hi, other.hi) }
    }

    pub fn intersection(self, build: &mut Builder, other: Self) -> Self {
        self.reversed().union(build, other.reversed()).reversed()
    }

    pub fn remainders(self, build: &mut Builder, divisor: i64) -> Self {
        match self.map(|end| build.divide_by(end, divisor)).as_point() {
            Some(_) => self.map(|end| build.remainder_by(end, divisor)),
            None => Self::constant(build, Interval::from_extent(0, divisor)),
        }
    }

    /// The aligned blocks of `size` coordinates that it touches.
    pub fn rounded_out(self, build: &mut Builder, size: i64) -> Self {
        let Self { lo, hi } = self.map(|end| build.divide_by(end, size));
        Self { lo: build.scale_and_offset(lo, size, 0), hi: build.scale_and_offset(hi, size, size - 1) }
    }

    /// A constant interval that contains it, whatever its ends turn out to be.
    pub fn hull(self, build: &Builder) -> Interval {
        build.range(self.lo).union(build.range(self.hi))
    }
}

/// What the loops over one dimension of a Func cover: `count` coordinates from `origin`.
///
/// The count is constant, so it may exceed what is needed. Guards skip the coordinates outside the intervals.
#[derive(Clone, Copy, Debug)]
pub struct DimensionRange {
    pub origin: ValueId,
    pub count: i64,
    /// What the consumer needs in this iteration of its loop.
    pub footprint: Option<SymbolicInterval>,
    /// What the whole run needs.
    pub region: Option<SymbolicInterval>,
}

impl DimensionRange {
    pub fn unguarded(origin: ValueId, count: i64) -> Self {
        Self { origin, count, footprint: None, region: None }
    }

    pub fn constant(build: &mut Builder, range: Interval) -> Self {
        Self::unguarded(build.int(range.lo), range.extent())
    }

    pub fn guarded_by(&self) -> impl Iterator<Item = SymbolicInterval> {
        self.footprint.into_iter().chain(self.region)
    }
}
