//! Footprints after steps of star stencils, whose taps lie on the axes. They lack most of the corners of their boxes.
//!
//! Each step adds points along one dimension at a time. So after n steps, a point is outside the thread's own box along
//! at most n dimensions, and its distances there come to at most n steps.

use smallvec::SmallVec;

use super::DimFootprint;

/// The part of a thread's extent along a dimension that star stencils have added, on both sides together.
#[derive(Clone, Copy, Debug, Default)]
pub struct Margin {
    pub extent: f32,
    /// How many stencils there were, along any dimension.
    pub steps: u32,
}

pub fn steps<'a>(dims: impl IntoIterator<Item = &'a DimFootprint>) -> u32 {
    dims.into_iter().map(|dim| dim.margin.steps).max().unwrap_or(0)
}

/// The points of `dims` that the first `taken` of their `steps` reach.
pub fn points<'a>(dims: impl IntoIterator<Item = &'a DimFootprint>, taken: u32, steps: u32) -> f32 {
    // By the number of dimensions along which a point is outside: the points that are one step out along each.
    let mut outside = SmallVec::<[f32; 6]>::from_slice(&[1.0]);
    for dim in dims {
        let margin = dim.margin.extent.min(dim.extent() - 1.0);
        let (core, step) = (dim.extent() - margin, margin / steps.max(1) as f32);
        outside.push(0.0);
        for count in (0..outside.len()).rev() {
            outside[count] = outside[count] * core + count.checked_sub(1).map_or(0.0, |fewer| outside[fewer] * step);
        }
    }
    let mut ways = 1.0;
    let each = outside.into_iter().zip(0..).map(|(points, count)| {
        let all = points * ways;
        ways *= taken.saturating_sub(count) as f32 / (count + 1) as f32;
        all
    });
    each.sum()
}

#[cfg(test)]
mod tests {
    use tintype_ir::interval::Interval;

    use super::*;

    #[test]
    fn the_count_is_that_of_the_points_within_so_many_steps_of_the_box() {
        let (tile, steps) = ([4i64, 3, 2], 3);
        let dims = tile.map(|size| DimFootprint {
            margin: Margin { extent: 6.0, steps },
            ..DimFootprint::constant(Interval::new(-3, size + 2))
        });
        let distances = |size: i64| (-3..size + 3).map(move |at| (-at).max(at - size + 1).max(0));
        let all = distances(4).flat_map(|x| distances(3).flat_map(move |y| distances(2).map(move |z| x + y + z)));
        assert_eq!(points(&dims, steps, steps), all.filter(|&distance| distance <= 3).count() as f32);
    }
}
