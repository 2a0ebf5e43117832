//! The shapes that a kernel may start from, and those that are one step from another.

use super::design::{Shape, Sizes};
use super::graph::{Freedom, Graph};
use crate::schedule::mapping::thread_shape;
use tintype_ir::FuncId;

/// A dimension this short is usually channels, which a thread takes whole or not at all.
pub const SHORT_EXTENT: i64 = 4;
const MOST_POINTS: i64 = 128;
const MOST_THREADS: i64 = 512;
const MOST_STEPS: i64 = 64;

impl Graph {
    fn extents(&self, root: FuncId) -> Sizes {
        self.profile(root).region.iter().map(|range| range.extent()).collect()
    }

    /// A shape with tiles `across` by `down` along the first two long dimensions, and rows of `width` threads.
    pub fn shape(&self, root: FuncId, [across, down]: [i64; 2], width: i64) -> Shape {
        let (node, extents) = (self.node(root), self.extents(root));
        let (mut tile, mut wanted) = (node.least_tile.clone(), [across, down].into_iter());
        for &(dimension, _, extent) in &node.layout {
            let size = if extent > SHORT_EXTENT {
                wanted.next().unwrap_or(1)
            } else if across > 1 {
                extent
            } else {
                1
            };
            if size <= extent
                && size % tile[dimension] == 0
                && tile.iter().product::<i64>() / tile[dimension] * size <= MOST_POINTS / 2
            {
                tile[dimension] = size;
            }
        }
        let tiles: Vec<i64> =
            node.layout.iter().map(|&(dimension, _, extent)| (extent - 1) / tile[dimension] + 1).collect();
        let mut threads = extents;
        node.layout
            .iter()
            .zip(thread_shape(&tiles, width, 128, &self.target))
            .for_each(|(along, count)| threads[along.0] = count);
        Shape { tile, threads, steps: 4, ..Shape::default() }
    }

    /// The legal shapes one step from `shape`. With `has_loops`, the steps that are unrolled vary too.
    pub fn neighbours(&self, root: FuncId, shape: &Shape, has_loops: bool) -> Vec<Shape> {
        let (node, extents) = (self.node(root), self.extents(root));
        if node.freedom == Freedom::Fixed {
            let others = [shape.steps / 4, shape.steps / 2, shape.steps * 2]
                .into_iter()
                .filter(|steps| (4..=2 * MOST_STEPS).contains(steps));
            return others.map(|steps| Shape { steps, ..shape.clone() }).collect();
        }
        let mut found = Vec::new();
        let mut offer = |change: &dyn Fn(&mut Shape)| {
            let mut other = shape.clone();
            change(&mut other);
            if self.settle(root, &mut other, &extents) && other != *shape && !found.contains(&other) {
                found.push(other);
            }
        };
        let doubled = |size: i64| (size as u64 + 1).next_power_of_two() as i64;
        let halved = |size: i64| ((size as u64).next_power_of_two() as i64 / 2).max(1);
        if has_loops {
            offer(&|shape| shape.steps = (2 * shape.steps).min(MOST_STEPS));
            offer(&|shape| shape.steps = halved(shape.steps));
        }
        let open = || node.layout.iter().map(|along| along.0).filter(|&dimension| extents[dimension] > 1).take(4);
        for dimension in open() {
            let is_short = extents[dimension] <= SHORT_EXTENT;
            offer(&|shape| {
                shape.tile[dimension] = if is_short { extents[dimension] } else { doubled(shape.tile[dimension]) }
            });
            offer(&|shape| shape.tile[dimension] = if is_short { 1 } else { halved(shape.tile[dimension]) });
        }
        for dimension in open() {
            offer(&|shape| shape.threads[dimension] = doubled(shape.threads[dimension]));
            offer(&|shape| shape.threads[dimension] = halved(shape.threads[dimension]));
            for other in open().filter(|&other| other != dimension && shape.threads[other] > 1) {
                offer(&|shape| {
                    (shape.threads[dimension], shape.threads[other]) =
                        (doubled(shape.threads[dimension]), halved(shape.threads[other]))
                });
            }
            // The workgroup keeps its size in points.
            offer(&|shape| {
                (shape.tile[dimension], shape.threads[dimension]) =
                    (doubled(shape.tile[dimension]), halved(shape.threads[dimension]))
            });
            offer(&|shape| {
                (shape.tile[dimension], shape.threads[dimension]) =
                    (halved(shape.tile[dimension]), doubled(shape.threads[dimension]))
            });
        }
        found
    }

    /// Another Func's shape, if it suits `root`.
    pub fn borrowed(&self, root: FuncId, shape: &Shape) -> Option<Shape> {
        let (node, extents, mut shape) = (self.node(root), self.extents(root), shape.clone());
        (node.freedom != Freedom::Fixed && shape.tile.len() == extents.len() && self.settle(root, &mut shape, &extents))
            .then_some(shape)
    }

    /// Trims a shape to the Func's extents, and says whether it is legal then.
    fn settle(&self, root: FuncId, shape: &mut Shape, extents: &[i64]) -> bool {
        let (node, target, mut axis) = (self.node(root), &self.target, 0);
        for &(dimension, ..) in &node.layout {
            let (size, least) = (&mut shape.tile[dimension], node.least_tile[dimension]);
            if *size > extents[dimension].max(least) {
                *size = if least == 1 { extents[dimension] } else { return false };
            }
            let threads = &mut shape.threads[dimension];
            *threads = (*threads).min((extents[dimension] - 1) / *size + 1);
            if *size % least != 0
                || (*threads > 1 && target.limits.workgroup_size.get(axis).is_none_or(|&most| *threads > most.into()))
            {
                return false;
            }
            axis += usize::from(*threads > 1);
        }
        shape.tile.iter().product::<i64>() <= MOST_POINTS
            && shape.threads.iter().product::<i64>() <= MOST_THREADS.min(target.limits.workgroup_threads.into())
    }
}
