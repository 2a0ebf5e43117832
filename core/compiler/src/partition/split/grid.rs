//! A box that is cut into cells.

use tintype_ir::interval::{Interval, Region};

/// A box that is cut along each dimension. Its cells are numbered with the first dimension running fastest.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Grid {
    /// For each dimension, in ascending order: where each slice starts, and then where the last one ends.
    pub bounds: Vec<Vec<i64>>,
}

impl Grid {
    /// From the extents of the chunks along each dimension. Empty chunks are left out.
    pub fn of_chunks(chunks: &[Vec<usize>]) -> Self {
        let along = |extents: &Vec<usize>| {
            let mut bounds = vec![0];
            for &extent in extents.iter().filter(|&&extent| extent > 0) {
                bounds.push(bounds[bounds.len() - 1] + extent as i64);
            }
            bounds
        };
        Self { bounds: chunks.iter().map(along).collect() }
    }

    /// The number of cells.
    pub fn count(&self) -> u64 {
        self.bounds.iter().fold(1, |count, bounds| count.saturating_mul(bounds.len() as u64 - 1))
    }

    pub fn cell(&self, index: u64) -> Region {
        self.bounds.iter().zip(self.position(index)).map(|(bounds, at)| slice(bounds, at)).collect()
    }

    /// Along each dimension, the number of a cell's slice.
    pub(super) fn position(&self, mut index: u64) -> Vec<usize> {
        let along = |bounds: &Vec<i64>| {
            let count = bounds.len() as u64 - 1;
            let at = index % count;
            index /= count;
            at as usize
        };
        self.bounds.iter().map(along).collect()
    }

    /// Whether it is well formed, and covers just an array of these extents.
    pub(super) fn covers(&self, extents: &[usize]) -> bool {
        let along = |(bounds, &extent): (&Vec<i64>, &usize)| {
            (bounds.first(), bounds.last()) == (Some(&0), Some(&(extent as i64))) && bounds.is_sorted_by(|a, b| a < b)
        };
        self.bounds.len() == extents.len() && self.bounds.iter().zip(extents).all(along)
    }

    /// The points in its largest cell.
    pub(super) fn cell_points(&self) -> f64 {
        self.bounds.iter().map(|bounds| longest(bounds) as f64).product()
    }
}

pub fn slice(bounds: &[i64], at: usize) -> Interval {
    Interval::new(bounds[at], bounds[at + 1] - 1)
}

pub fn whole(bounds: &[i64]) -> Interval {
    Interval::new(bounds[0], bounds[bounds.len() - 1] - 1)
}

/// The extent of the longest slice.
pub fn longest(bounds: &[i64]) -> i64 {
    bounds.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(0)
}

/// The bounds that cut `range` at the multiples of `step`. A short margin below 0 joins the slice after it.
pub fn regular(range: Interval, step: i64) -> Vec<i64> {
    let cuts = (range.lo.div_euclid(step) + 1..=range.hi.div_euclid(step)).map(|multiple| multiple * step);
    cut_at(range, cuts.filter(|&cut| cut > 0 || cut - range.lo >= step))
}

/// The bounds that cut `range` at those of the ascending `cuts` that are inside it.
pub fn cut_at(range: Interval, cuts: impl Iterator<Item = i64>) -> Vec<i64> {
    let inside = cuts.filter(|&cut| range.lo < cut && cut <= range.hi);
    [range.lo].into_iter().chain(inside).chain([range.hi + 1]).collect()
}
