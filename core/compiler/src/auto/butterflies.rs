//! Which points a thread should own in a chain of butterflies, so that several passes stay in its registers.
//!
//! The two points of a butterfly differ in one bit of their index, and read the same two points. So a thread that owns
//! the points that differ in the bits of the last k passes needs as many of the pass before those as it computes.

use smallvec::SmallVec;
use tintype_ir::FuncId;

use super::bit_map::{each_bit, lowest_bits};
use super::choices::{KernelShape, Sizes};
use super::graph::Graph;
use super::profile::Profile;

/// No thread's tile has more.
const MAX_BITS: usize = 8;
/// The points of a thread, in the shape that the search starts from.
const FIRST_POINTS: i64 = 16;
const FIRST_THREADS: i64 = 128;
/// Threads side by side along a row, to fill the sectors of memory where the butterflies run down columns.
const ROW_THREADS: i64 = 8;

/// By dimension: the bits in which the coordinates of a thread's tile differ, unless they are one vector's.
pub type Spread = SmallVec<[Option<u32>; 4]>;

/// The bits of a Func's coordinates, by dimension, that its own butterflies join, and then those of the passes before.
#[derive(Clone, Default)]
pub struct Butterflies(SmallVec<[(usize, u32); MAX_BITS]>);

impl Butterflies {
    pub fn of<'a>(profile: &Profile, of_callee: impl Fn(FuncId) -> &'a Butterflies) -> Self {
        let [stage] = &profile.stages[..] else { return Self::default() };
        let (mut own, mut earlier) = (Vec::new(), Vec::new());
        for access in &stage.accesses {
            let maps: Vec<_> = (0..access.indices.len()).map(|position| access.bit_map(position)).collect();
            for (position, map) in maps.iter().enumerate() {
                let Some(map) = map.as_ref().filter(|_| access.indices[position].bits.is_some()) else { continue };
                let (all, taps, first) = (u32::MAX, access.tap_bits[position], access.offsets[position][0] as u32);
                // Points that differ in a bit that no index keeps read the same; those of `i ^ bit` read each other's.
                let kept = maps.iter().flatten().filter(|other| other.variable == map.variable);
                let dropped = !kept.fold(0, |bits, other| bits | other.preimage(all));
                let swapped = map.preimage(taps | first.checked_ilog2().map_or(0, |top| 1 << top));
                let joined = swapped | lowest_bits(dropped, taps.count_ones());
                own.extend(each_bit(joined).map(|bit| (map.variable, bit)));
            }
            let inherit = |&(dimension, bit): &(usize, u32)| {
                maps[dimension].as_ref().map(|map| (map.variable, map.preimage(bit)))
            };
            let inherited: Vec<_> = of_callee(access.callee).0.iter().filter_map(inherit).collect();
            earlier = std::cmp::max_by_key(inherited, earlier, Vec::len);
        }
        let mut bits = SmallVec::new();
        for (dimension, bit) in own.into_iter().chain(earlier) {
            let exists = bit != 0 && i64::from(bit) < profile.region[dimension].extent();
            if exists && bits.len() < MAX_BITS && !bits.contains(&(dimension, bit)) {
                bits.push((dimension, bit));
            }
        }
        Self(bits)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The [`Spread`] of a thread's `size` of `extent` coordinates, which come in runs of at least `run`.
    pub fn spread(&self, dimension: usize, size: i64, extent: i64, run: i64) -> Option<u32> {
        let count = (size.count_ones() == 1 && run.count_ones() == 1).then(|| size.ilog2())?;
        let mut bits = run as u32 - 1;
        for &(_, bit) in self.0.iter().filter(|own| own.0 == dimension && extent % (2 * i64::from(own.1)) == 0) {
            bits |= if bits.count_ones() < count { bit } else { 0 };
        }
        bits |= lowest_bits(!bits, count.saturating_sub(bits.count_ones()));
        (!(bits + 1).is_power_of_two()).then_some(bits)
    }

    /// Doubles `tile` along the butterflies' dimensions, pass by pass, until it is enough or they are used up.
    pub fn grow(&self, tile: &mut [i64], extents: &[i64], is_enough: impl Fn(&[i64]) -> bool) {
        for &(dimension, _) in &self.0 {
            if !is_enough(tile) && extents[dimension] % (2 * tile[dimension]) == 0 {
                tile[dimension] *= 2;
            }
        }
    }
}

impl Graph {
    pub fn root_spread(&self, root: FuncId, tile: &[i64]) -> Spread {
        let (node, extents) = (self.node(root), self.extents(root));
        let along = |dimension| {
            node.butterflies.spread(dimension, tile[dimension], extents[dimension], node.min_tile[dimension])
        };
        (0..tile.len()).map(along).collect()
    }

    /// A shape in which a thread takes several passes, and a workgroup as much of each transform as it can.
    pub fn butterfly_shape(&self, root: FuncId) -> Option<KernelShape> {
        let (node, extents) = (self.node(root), self.extents(root));
        let &(main, _) = node.butterflies.0.first()?;
        let mut tile = self.shape(root, [2, 1], 32).tile;
        for dimension in (0..tile.len()).filter(|&dimension| extents[dimension] > 4) {
            tile[dimension] = node.min_tile[dimension];
        }
        let channels: i64 = tile.iter().product::<i64>() / tile[main];
        node.butterflies.grow(&mut tile, &extents, |tile| tile.iter().product::<i64>() >= FIRST_POINTS * channels);
        let tiles: Sizes = extents.iter().zip(&tile).map(|(extent, size)| (extent - 1) / size + 1).collect();
        let (mut threads, most) = (Sizes::from_elem(1, tile.len()), self.max_threads());
        threads[main] = tiles[main].min(if tiles[main] <= most { most } else { FIRST_THREADS });
        let mut order =
            node.layout.iter().map(|along| along.dimension).filter(|&dimension| tiles[dimension] > 1).peekable();
        let wanted =
            if order.peek() == Some(&main) { FIRST_THREADS } else { (ROW_THREADS * threads[main]).max(FIRST_THREADS) };
        for dimension in order.filter(|&dimension| dimension != main) {
            threads[dimension] = (wanted.min(most) / threads.iter().product::<i64>()).clamp(1, tiles[dimension]);
        }
        self.adapted(root, &KernelShape { tile, threads, unroll: 4, ..KernelShape::default() })
    }
}
