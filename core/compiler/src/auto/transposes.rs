//! Transposes and other changes of layout, which read along one dimension and write along another.
//!
//! A thread takes a vector along each, and neighbouring workgroups go along the rows that they read, so that whole
//! sectors of memory are used on both sides.

use tintype_ir::FuncId;

use super::access::Access;
use super::choices::{KernelShape, Sizes};
use super::graph::Graph;
use super::shapes::MAX_CHANNELS;

/// The most points that a thread takes along each of the two dimensions.
const MAX_RUN: i64 = 8;
/// The threads along the dimension that is written, and along the one that is read.
const THREADS: [i64; 2] = [8, 16];

impl Graph {
    /// The innermost dimension in memory, channels aside.
    fn row_dimension(&self, func: FuncId) -> Option<usize> {
        self.node(func).layout.iter().find(|along| along.extent > MAX_CHANNELS).map(|along| along.dimension)
    }

    /// The dimension of `func` along which a producer's rows run, unless its own do. Needs that of each inlined one.
    pub fn find_transposed(&self, func: FuncId) -> Option<usize> {
        let (profile, own) = (self.profile(func), self.row_dimension(func)?);
        let [stage] = &profile.stages[..] else { return None };
        let along_rows = |access: &Access| {
            let inherited = self.node(access.callee).transposed.filter(|_| self.is_inlined(access.callee));
            let row = inherited.or_else(|| self.row_dimension(access.callee))?;
            let &[(dimension, 1 | -1)] = &access.indices[row].terms[..] else { return None };
            let is_large = 2.0 * self.profile(access.callee).volume >= profile.volume;
            (is_large && dimension != own && profile.region[dimension].extent() > MAX_CHANNELS).then_some(dimension)
        };
        stage.accesses.iter().find_map(along_rows)
    }

    pub fn transposing_shape(&self, root: FuncId) -> Option<KernelShape> {
        let dimensions = [self.row_dimension(root)?, self.node(root).transposed?];
        let (profile, mut shape) = (self.profile(root), self.shape(root, [2, 1], 32));
        let channels = self.extents(root).into_iter().filter(|&extent| extent <= MAX_CHANNELS).product::<i64>();
        let run = ((16.0 * profile.words / profile.point_bytes) as i64).min(if channels > 1 { 4 } else { MAX_RUN });
        shape.threads = Sizes::from_elem(1, shape.tile.len());
        for (dimension, threads) in dimensions.into_iter().zip(THREADS) {
            (shape.tile[dimension], shape.threads[dimension]) = (run, threads);
        }
        self.adapted(root, &shape)
    }
}
