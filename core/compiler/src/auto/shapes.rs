//! The search space of kernel shapes: starting points, and the neighbours of each for hill climbing.

use num_integer::lcm;
use tintype_ir::FuncId;

use super::choices::{KernelShape, Sizes};
use super::graph::{Constraint, Graph};
use super::memory::StoredDim;
use crate::schedule::mapping::thread_shape;

/// A dimension this short is usually channels, which a thread takes whole or not at all.
pub const MAX_CHANNELS: i64 = 4;
/// One this short may be the fields of a cell, such as the directions of a lattice.
const MAX_FIELDS: i64 = 32;
const MAX_POINTS: i64 = 128;
const MAX_THREADS: i64 = 512;
const MAX_UNROLL: i64 = 64;

impl Graph {
    /// A shape with tiles `across` by `down` along the first two long dimensions, and rows of `width` threads.
    pub fn shape(&self, root: FuncId, [across, down]: [i64; 2], width: i64) -> KernelShape {
        let node = self.node(root);
        let (mut tile, mut wanted) = (node.min_tile.clone(), [across, down].into_iter());
        for &StoredDim { dimension, extent, .. } in &node.layout {
            let size = if extent > MAX_CHANNELS {
                wanted.next().unwrap_or(1)
            } else if across > 1 {
                extent
            } else {
                1
            };
            if size <= extent
                && size % tile[dimension] == 0
                && tile.iter().product::<i64>() / tile[dimension] * size <= MAX_POINTS / 2
            {
                tile[dimension] = size;
            }
        }
        self.with_threads(root, tile, width)
    }

    fn with_threads(&self, root: FuncId, tile: Sizes, width: i64) -> KernelShape {
        let node = self.node(root);
        let tiles: Vec<i64> =
            node.layout.iter().map(|&StoredDim { dimension, extent, .. }| (extent - 1) / tile[dimension] + 1).collect();
        let mut threads = self.extents(root);
        node.layout
            .iter()
            .zip(thread_shape(&tiles, width, 128, &self.target))
            .for_each(|(along, count)| threads[along.dimension] = count);
        KernelShape { tile, threads, unroll: 4, ..KernelShape::default() }
    }

    /// The shapes that suit the way in which `root` reads, and that hill climbing wouldn't reach.
    pub fn special_shapes(&self, root: FuncId) -> impl Iterator<Item = KernelShape> {
        [self.butterfly_shape(root), self.block_shape(root), self.transposing_shape(root)].into_iter().flatten()
    }

    /// A shape in which a thread takes a whole block, if the root reads one by dividing its coordinates, and all of a
    /// dimension that is too long for channels, but still short.
    fn block_shape(&self, root: FuncId) -> Option<KernelShape> {
        let mut tile = self.node(root).min_tile.clone();
        let indices = self.profile(root).stages[0].accesses.iter().flat_map(|access| &access.indices);
        for index in indices.filter(|index| index.divisor > 2) {
            if let [(dimension, 1)] = index.terms[..] {
                tile[dimension] = lcm(tile[dimension], index.divisor.into()).min(MAX_POINTS);
            }
        }
        let short = self
            .extents(root)
            .into_iter()
            .enumerate()
            .filter(|(_, extent)| (MAX_CHANNELS + 1..=MAX_FIELDS).contains(extent));
        short.take(1).for_each(|(dimension, extent)| tile[dimension] = extent);
        let is_block = tile != self.node(root).min_tile;
        is_block.then(|| self.adapted(root, &self.with_threads(root, tile, 32))).flatten()
    }

    /// The legal shapes one move from `shape`. With `has_loops`, the unroll factor varies too.
    pub fn neighbours(&self, root: FuncId, shape: &KernelShape, has_loops: bool) -> Vec<KernelShape> {
        let (node, extents) = (self.node(root), self.extents(root));
        if node.constraint == Constraint::FixedLoops {
            let others = [shape.unroll / 4, shape.unroll / 2, shape.unroll * 2]
                .into_iter()
                .filter(|unroll| (4..=2 * MAX_UNROLL).contains(unroll));
            return others.map(|unroll| KernelShape { unroll, ..shape.clone() }).collect();
        }
        let mut found = Vec::new();
        let mut offer = |change: &dyn Fn(&mut KernelShape)| {
            let mut other = shape.clone();
            change(&mut other);
            if self.legalize(root, &mut other, &extents) && other != *shape && !found.contains(&other) {
                found.push(other);
            }
        };
        let doubled = |size: i64| (size as u64 + 1).next_power_of_two() as i64;
        let halved = |size: i64| ((size as u64).next_power_of_two() as i64 / 2).max(1);
        if has_loops {
            offer(&|shape| shape.unroll = (2 * shape.unroll).min(MAX_UNROLL));
            offer(&|shape| shape.unroll = halved(shape.unroll));
        }
        let long_dimensions =
            || node.layout.iter().map(|along| along.dimension).filter(|&dimension| extents[dimension] > 1).take(4);
        for dimension in long_dimensions() {
            let is_short = extents[dimension] <= MAX_CHANNELS;
            offer(&|shape| {
                shape.tile[dimension] = if is_short { extents[dimension] } else { doubled(shape.tile[dimension]) }
            });
            offer(&|shape| shape.tile[dimension] = if is_short { 1 } else { halved(shape.tile[dimension]) });
        }
        for dimension in long_dimensions() {
            offer(&|shape| shape.threads[dimension] = doubled(shape.threads[dimension]));
            offer(&|shape| shape.threads[dimension] = halved(shape.threads[dimension]));
            for other in long_dimensions().filter(|&other| other != dimension && shape.threads[other] > 1) {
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

    /// Another Func's shape, adapted to `root` if it can be.
    pub fn adapted(&self, root: FuncId, shape: &KernelShape) -> Option<KernelShape> {
        let (node, extents, mut shape) = (self.node(root), self.extents(root), shape.clone());
        (node.constraint != Constraint::FixedLoops
            && shape.tile.len() == extents.len()
            && self.legalize(root, &mut shape, &extents))
        .then_some(shape)
    }

    /// Clamps a shape to the Func's extents, and says whether it is then legal.
    fn legalize(&self, root: FuncId, shape: &mut KernelShape, extents: &[i64]) -> bool {
        let (node, target, mut axis) = (self.node(root), &self.target, 0);
        for &StoredDim { dimension, .. } in &node.layout {
            let (size, min) = (&mut shape.tile[dimension], node.min_tile[dimension]);
            if *size > extents[dimension].max(min) {
                *size = if min == 1 { extents[dimension] } else { return false };
            }
            let threads = &mut shape.threads[dimension];
            *threads = (*threads).min((extents[dimension] - 1) / *size + 1);
            if *size % min != 0
                || (*threads > 1 && target.limits.workgroup_size.get(axis).is_none_or(|&max| *threads > max.into()))
            {
                return false;
            }
            axis += usize::from(*threads > 1);
        }
        shape.tile.iter().product::<i64>() <= MAX_POINTS && shape.threads.iter().product::<i64>() <= self.max_threads()
    }

    pub fn max_threads(&self) -> i64 {
        MAX_THREADS.min(self.target.limits.workgroup_threads.into())
    }
}
