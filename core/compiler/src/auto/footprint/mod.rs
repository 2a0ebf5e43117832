//! Footprints: the box of a Func that a representative thread needs, and how it propagates to the Func's producers.

mod dimension;
pub mod stars;

pub use dimension::DimFootprint;

use smallvec::SmallVec;
use tintype_ir::interval::Interval;

use super::access::{Access, Index, Mask, Unknown};
use super::bit_map::BitMap;
use dimension::{ALIGNED, mix};
use stars::Margin;

const WARP: f32 = 32.0;
/// An unknown with fewer values than this is taken to have them all in every workgroup.
const MIN_SMOOTH_RANGE: i64 = 64;

/// `base + factor * range`, saturating at the ends of `i32`. These are estimates, which mustn't widen on overflow.
fn add_scaled(base: Interval, range: Interval, factor: i64) -> Interval {
    let (a, b) = (range.lo.saturating_mul(factor), range.hi.saturating_mul(factor));
    let saturate = |end: i64| end.clamp(i32::MIN.into(), i32::MAX.into());
    Interval::new(saturate(base.lo.saturating_add(a.min(b))), saturate(base.hi.saturating_add(a.max(b))))
}

pub type DimFootprints = SmallVec<[DimFootprint; 4]>;

#[derive(Clone, Debug)]
pub struct Footprint {
    /// The block of straight-line code that needs it.
    pub block: usize,
    pub dims: DimFootprints,
    /// How many points of the box are needed.
    pub count: f32,
    /// How many such boxes are needed, at unrelated bases.
    pub copies: f32,
    /// How often its points are read.
    pub uses: f32,
    /// How deep in inlined expressions it is.
    pub depth: u32,
}

/// The points of a box that aren't in the corners that star stencils leave out.
fn reachable(dims: &[DimFootprint]) -> f32 {
    match stars::steps(dims) {
        0 => volume(dims),
        steps => stars::points(dims, steps, steps),
    }
}

pub fn volume(dims: &[DimFootprint]) -> f32 {
    dims.iter().map(DimFootprint::extent).product()
}

impl Footprint {
    pub fn dense(block: usize, dims: DimFootprints) -> Self {
        Self { block, count: volume(&dims), dims, copies: 1.0, uses: 0.0, depth: 0 }
    }

    pub fn points(&self) -> f32 {
        self.count * self.copies
    }

    pub fn is_constant(&self) -> bool {
        self.dims.iter().all(|dim| dim.symbols[0] == 0)
    }

    /// How many different values of the variables in `mask` its points have.
    pub fn distinct(&self, mask: Mask) -> f32 {
        let used = self.dims.iter().enumerate().filter(|(index, _)| mask >> index.min(&31) & 1 == 1);
        used.map(|(_, dim)| dim.extent()).product::<f32>().min(self.count)
    }

    /// Merges `other` in, if value numbering will find their common subexpressions.
    pub fn merge(&mut self, other: &Footprint) -> bool {
        let mut pairs = self.dims.iter().zip(&other.dims);
        if self.block != other.block || !pairs.all(|(own, other)| own.symbols == other.symbols) {
            return false;
        }
        self.dims.iter_mut().zip(&other.dims).for_each(|(own, other)| own.include(other));
        (self.count, self.uses) = ((self.count + other.count).min(reachable(&self.dims)), self.uses + other.uses);
        (self.copies, self.depth) = (self.copies.max(other.copies), self.depth.max(other.depth));
        true
    }

    /// The footprint of `access`, given that this one has a dimension for each of the stage's variables.
    pub fn follow(&self, access: &Access) -> Footprint {
        let opaque = (0..access.indices.len()).fold(0, |all, position| all | self.opaque_variables(access, position));
        let is_opaque = |variable: usize| opaque >> variable.min(31) & 1 == 1;
        let (mut count, mut used, mut dims, mut unrelated) = (access.taps, 0, DimFootprints::new(), 1.0);
        for (position, (index, new_share)) in access.indices.iter().zip(&access.new_share).enumerate() {
            if let Some(map) = self.bit_map(access, position) {
                let mut from = self.dims[map.variable];
                if is_opaque(map.variable) {
                    (from.thread.hi, from.spread) = (from.thread.lo, None);
                } else {
                    used |= 1 << map.variable.min(31);
                }
                let (first, taps) =
                    (access.offsets[position][0] as u32 / index.divisor as u32, access.tap_bits[position]);
                dims.push(from.mapped(&map, first, taps / index.divisor as u32));
                count *= (1u64 << map.image(from.bits().unwrap_or(0)).count_ones()) as f32;
                continue;
            }
            let (mut dim, variants) =
                self.follow_index(index, access.offsets[position], &access.slopes[position], is_opaque);
            if let ([(variable, 1)], 1, None) = (&index.terms[..], index.divisor, index.unknown) {
                let [lo, hi] = access.offsets[position].map(|offset| offset as f32);
                let Margin { extent, steps } =
                    if is_opaque(*variable) { Margin::default() } else { self.dims[*variable].margin };
                dim.margin = Margin {
                    extent: extent + (hi - lo) * f32::from(access.is_star),
                    steps: steps + u32::from(access.is_star),
                };
            }
            dims.push(dim);
            unrelated *= variants;
            for &(variable, _) in index.terms.iter().filter(|term| !is_opaque(term.0)) {
                count *= 1.0 + (self.dims[variable].extent() - 1.0) * new_share;
                used |= 1 << variable.min(31);
            }
        }
        let (copies, mut reads) =
            (self.copies * access.repeats * self.distinct(opaque).max(1.0), self.distinct(used) * access.taps);
        if let Some((dimension, values)) = access.arm.filter(|&(dimension, _)| self.dims[dimension].symbols[0] == 0) {
            let own = self.dims[dimension].thread;
            let share = (own.hi.min(values.hi) - own.lo.max(values.lo) + 1).max(0) as f32 / own.extent() as f32;
            reads = reads.min(self.count * share * access.taps);
        }
        let count = (count.min(reads) / unrelated).max(reads.min(1.0)).min(reachable(&dims));
        Footprint {
            block: self.block,
            dims,
            count,
            copies: copies * unrelated,
            uses: reads / unrelated,
            depth: self.depth,
        }
    }

    /// The map by which to follow an index: its own, or that of a shift of coordinates that aren't consecutive.
    fn bit_map(&self, access: &Access, position: usize) -> Option<BitMap> {
        let index = &access.indices[position];
        let is_moved =
            index.terms.iter().any(|term| self.dims[term.0].lane_bits.is_some() && self.dims[term.0].bits().is_some());
        (index.bits.is_some() || is_moved).then(|| access.bit_map(position)).flatten()
    }

    /// The variables for each of whose values an index has an unrelated base.
    fn opaque_variables(&self, access: &Access, position: usize) -> Mask {
        let index = &access.indices[position];
        let unaligned =
            index.bits.iter().map(|map| map.variable).filter(|&variable| self.dims[variable].bits().is_none());
        let is_spread = |&variable: &usize| self.dims[variable].spread.is_some() && access.bit_map(position).is_none();
        let variables = unaligned.chain(index.terms.iter().map(|term| term.0).filter(is_spread));
        variables.fold(
            index.unknown.filter(|_| index.bits.is_none()).map_or(0, |unknown| unknown.depends_on),
            |all, variable| all | 1 << variable.min(31),
        )
    }

    /// Also gives the number of unrelated bases: `x / 2` and `(x + 1) / 2` are two, unless `x` is known to be even.
    fn follow_index(
        &self,
        index: &Index,
        offsets: [i32; 2],
        slopes: &[f32],
        is_opaque: impl Fn(usize) -> bool,
    ) -> (DimFootprint, f32) {
        let mut dim = DimFootprint::constant(Interval::new(offsets[0].into(), offsets[1].into()));
        dim.is_unbounded = index.wraps;
        for &(variable, factor) in &index.terms {
            let from = &self.dims[variable];
            let own = if is_opaque(variable) { Interval::new(from.thread.lo, from.thread.lo) } else { from.thread };
            dim.thread = add_scaled(dim.thread, own, factor.into());
            dim.iteration = add_scaled(dim.iteration, from.iteration, factor.into());
            dim.workgroup = add_scaled(dim.workgroup, from.workgroup, factor.into());
            for (symbol, &from) in dim.symbols.iter_mut().zip(&from.symbols).filter(|pair| *pair.1 != 0) {
                *symbol = symbol.wrapping_add(from.wrapping_mul(factor as u32));
            }
            dim.alignment = dim.alignment.min(from.alignment + factor.trailing_zeros());
            dim.is_scattered |= from.is_scattered;
            dim.is_gathered |= from.is_gathered;
            dim.is_unbounded |= from.is_unbounded;
            if from.lanes > dim.lanes || dim.stride == 0.0 {
                (dim.lanes, dim.stride) = (from.lanes, from.stride * factor.unsigned_abs() as f32);
            }
        }
        if let Some(unknown) = index.unknown {
            self.add_unknown(&mut dim, unknown, slopes);
        }
        let mut variants = 1;
        if index.divisor > 1 {
            let (divisor, numerators) = (i64::from(index.divisor), dim.thread.extent());
            let divided = |range: Interval| Interval::new(range.lo.div_euclid(divisor), range.hi.div_euclid(divisor));
            (dim.thread, dim.iteration, dim.workgroup) =
                (divided(dim.thread), divided(dim.iteration), divided(dim.workgroup));
            dim.symbols = dim.symbols.map(|symbol| if symbol == 0 { 0 } else { mix(symbol, index.divisor as u32) });
            let is_exact = index.divisor.count_ones() == 1 && dim.alignment >= divisor.trailing_zeros();
            if !is_exact && dim.symbols[0] != 0 {
                let unit = 1 << dim.alignment.min(divisor.trailing_zeros());
                let whole_steps = (i64::from(offsets[1]) - i64::from(offsets[0])) / divisor * divisor;
                variants =
                    ((numerators - whole_steps * i64::from(divisor > 2) - 1) / unit + 1).clamp(1, divisor / unit);
                dim.thread.hi = dim.thread.lo + (numerators - 1) / divisor;
            }
            dim.alignment = if dim.symbols[0] == 0 {
                ALIGNED
            } else if is_exact {
                dim.alignment - divisor.trailing_zeros()
            } else {
                0
            };
            dim.stride /= divisor as f32;
        }
        (dim, variants as f32)
    }

    fn add_unknown(&self, dim: &mut DimFootprint, unknown: Unknown, slopes: &[f32]) {
        let is_source = |&(variable, _): &(usize, _)| unknown.depends_on >> variable.min(31) & 1 == 1;
        let sources = || self.dims.iter().enumerate().filter(is_source).map(|(_, from)| from);
        let symbol =
            |level: usize| sources().fold(unknown.class.index() as u32, |all, from| mix(all, from.symbols[level]));
        let reach = |along: fn(&DimFootprint) -> f32| {
            let moves: f32 = self.dims.iter().zip(slopes).map(|(from, slope)| slope * along(from)).sum();
            (1.0 + moves).min(unknown.range.extent() as f32)
        };
        (dim.symbols[0], dim.alignment) = (mix(dim.symbols[0], symbol(0)), 0);
        let lanes = sources().map(|from| from.lanes).product::<f32>().min(unknown.range.extent() as f32).min(WARP);
        let is_smooth = slopes.iter().any(|&slope| slope > 0.0) && unknown.range.extent() >= MIN_SMOOTH_RANGE;
        if is_smooth {
            let typical = |reach: f32| Interval::new(0, reach.ceil() as i64 + 1);
            dim.iteration = add_scaled(dim.iteration, typical(reach(|from| from.iteration.extent() as f32 - 1.0)), 1);
            dim.workgroup = add_scaled(dim.workgroup, typical(reach(|from| from.workgroup.extent() as f32 - 1.0)), 1);
            (dim.symbols[1], dim.symbols[2]) = (mix(dim.symbols[1], symbol(1)), mix(dim.symbols[2], symbol(2)));
            dim.is_unbounded |= !unknown.is_monotonic || sources().any(|from| from.is_unbounded);
            let across_warp = reach(|from| (from.lanes - 1.0) * from.stride);
            if lanes > dim.lanes {
                (dim.lanes, dim.stride, dim.is_gathered) = (lanes, across_warp / lanes, true);
            }
            return;
        }
        dim.iteration = add_scaled(dim.iteration, unknown.range, 1);
        dim.workgroup = add_scaled(dim.workgroup, unknown.range, 1);
        if lanes > dim.lanes {
            let stride = sources().map(|from| from.stride).fold(1.0, f32::max);
            (dim.lanes, dim.stride) =
                (lanes, if unknown.is_data { unknown.range.extent() as f32 / lanes } else { stride });
        }
        dim.is_scattered |= unknown.is_data && lanes > 1.0;
    }
}

/// The box around what a workgroup needs of a Func, in one iteration or in all. `region` is all of the Func.
pub fn workgroup_box(footprints: &[Footprint], region: &[Interval], for_iteration: bool) -> DimFootprints {
    let along = |(dimension, &all): (usize, &Interval)| {
        let mut dim = footprints[0].dims[dimension];
        let (mut is_iteration_known, mut is_workgroup_known) = (for_iteration, true);
        for other in footprints[1..].iter().map(|footprint| &footprint.dims[dimension]) {
            (dim.iteration, dim.workgroup) =
                (dim.iteration.union(other.iteration), dim.workgroup.union(other.workgroup));
            is_iteration_known &= dim.symbols[1] == other.symbols[1];
            is_workgroup_known &= dim.symbols[2] == other.symbols[2];
        }
        if !is_workgroup_known || dim.workgroup.extent() > all.extent() {
            (dim.workgroup, dim.symbols[2]) = (all, 0);
        }
        if !is_iteration_known || dim.iteration.extent() >= dim.workgroup.extent() {
            (dim.iteration, dim.symbols[1]) = (dim.workgroup, dim.symbols[2]);
        }
        // A workgroup's corner is aligned, unless its box is narrow or a loop moves it by odd steps.
        if dim.symbols[1] == dim.symbols[2] {
            let is_narrow = dim.symbols[2] != 0 && dim.workgroup.extent() < 4;
            dim.alignment = if is_narrow { 0 } else { ALIGNED };
        }
        dim
    };
    region.iter().enumerate().map(along).collect()
}
