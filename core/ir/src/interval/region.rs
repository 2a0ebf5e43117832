//! Boxes of integer points.

use super::Interval;

/// An interval for each dimension.
pub type Region = Vec<Interval>;

/// The region from the origin to `extents`.
pub fn region_of(extents: &[usize]) -> Region {
    extents.iter().map(|&extent| Interval::from_extent(0, extent as i64)).collect()
}

/// The number of points in a region, saturating.
pub fn point_count(region: &[Interval]) -> u64 {
    region.iter().fold(1, |count, interval| count.saturating_mul(interval.extent().max(0) as u64))
}

pub(crate) fn grow_to_contain(region: &mut [Interval], other: &[Interval]) {
    for (interval, &other) in region.iter_mut().zip(other) {
        *interval = interval.union(other);
    }
}
