//! Footprints: the box of a Func that a representative thread needs, and how it propagates to the Func's producers.

use smallvec::SmallVec;
use tintype_ir::interval::Interval;

use super::access::{Access, Index, Mask};

const WARP: f32 = 32.0;
/// The alignment of a constant.
const ALIGNED: u32 = 16;

/// `base + factor * range`, saturating at the ends of `i32`. These are estimates, which mustn't widen on overflow.
fn add_scaled(base: Interval, range: Interval, factor: i64) -> Interval {
    let (a, b) = (range.lo.saturating_mul(factor), range.hi.saturating_mul(factor));
    let saturate = |end: i64| end.clamp(i32::MIN.into(), i32::MAX.into());
    Interval::new(saturate(base.lo.saturating_add(a.min(b))), saturate(base.hi.saturating_add(a.max(b))))
}

/// A footprint along one dimension.
#[derive(Clone, Copy, Debug)]
pub struct DimFootprint {
    /// For the thread, for its workgroup in one iteration of the enclosing loop, and for its workgroup in all.
    pub thread: Interval,
    pub iteration: Interval,
    pub workgroup: Interval,
    /// Hashes of the symbolic base of each of those. Ranges with the same base can be compared, and 0 means no base.
    pub symbols: [u32; 3],
    /// The thread's base is a multiple of 2 to this power.
    pub alignment: u32,
    /// How many values that base takes across a warp, and how far apart they are.
    pub lanes: f32,
    pub stride: f32,
    pub is_scattered: bool,
}

impl DimFootprint {
    pub fn constant(range: Interval) -> Self {
        Self {
            thread: range,
            iteration: range,
            workgroup: range,
            symbols: [0; 3],
            alignment: ALIGNED,
            lanes: 1.0,
            stride: 0.0,
            is_scattered: false,
        }
    }

    /// The workgroup's range distributed over `lanes` threads of a warp, `size` points each. `symbol` is their new
    /// base.
    pub fn distributed(self, size: i64, lanes: i64, symbol: u32) -> Self {
        let own = Interval::new(self.iteration.lo, self.iteration.lo + size.min(self.iteration.extent()) - 1);
        if size >= self.iteration.extent() && self.symbols[1] == 0 {
            return Self { workgroup: self.workgroup, symbols: [0, 0, self.symbols[2]], ..Self::constant(own) };
        }
        let alignment =
            if size >= self.iteration.extent() { self.alignment } else { self.alignment.min(size.trailing_zeros()) };
        let symbols = [symbol, self.symbols[1], self.symbols[2]];
        Self { thread: own, symbols, alignment, lanes: lanes as f32, stride: size as f32, is_scattered: false, ..self }
    }

    pub fn extent(&self) -> f32 {
        self.thread.extent() as f32
    }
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

fn mix(symbol: u32, other: u32) -> u32 {
    (symbol.rotate_left(5) ^ other).wrapping_mul(0x9e37_79b9) | 1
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
        for (own, other) in self.dims.iter_mut().zip(&other.dims) {
            (own.thread, own.iteration, own.workgroup) = (
                own.thread.union(other.thread),
                own.iteration.union(other.iteration),
                own.workgroup.union(other.workgroup),
            );
        }
        (self.count, self.uses) = ((self.count + other.count).min(volume(&self.dims)), self.uses + other.uses);
        (self.copies, self.depth) = (self.copies.max(other.copies), self.depth.max(other.depth));
        true
    }

    /// The footprint of `access`, given that this one has a dimension for each of the stage's variables.
    pub fn follow(&self, access: &Access) -> Footprint {
        let opaque =
            access.indices.iter().flat_map(|index| index.unknown).fold(0, |all, unknown| all | unknown.depends_on);
        let is_opaque = |variable: usize| opaque >> variable.min(31) & 1 == 1;
        let (mut count, mut used, mut dims, mut unrelated) = (access.taps, 0, DimFootprints::new(), 1.0);
        for ((index, &offsets), new_share) in access.indices.iter().zip(&access.offsets).zip(&access.new_share) {
            let (dim, variants) = self.follow_index(index, offsets, is_opaque);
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
        let count = (count.min(reads) / unrelated).max(reads.min(1.0)).min(volume(&dims));
        Footprint {
            block: self.block,
            dims,
            count,
            copies: copies * unrelated,
            uses: reads / unrelated,
            depth: self.depth,
        }
    }

    /// Also gives the number of unrelated bases: `x / 2` and `(x + 1) / 2` are two, unless `x` is known to be even.
    fn follow_index(&self, index: &Index, offsets: [i32; 2], is_opaque: impl Fn(usize) -> bool) -> (DimFootprint, f32) {
        let mut dim = DimFootprint::constant(Interval::new(offsets[0].into(), offsets[1].into()));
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
            if from.lanes > dim.lanes || dim.stride == 0.0 {
                (dim.lanes, dim.stride) = (from.lanes, from.stride * factor.unsigned_abs() as f32);
            }
        }
        if let Some(unknown) = index.unknown {
            let sources =
                || self.dims.iter().enumerate().filter(|(index, _)| unknown.depends_on >> index.min(&31) & 1 == 1);
            let symbol = sources().fold(unknown.class.index() as u32, |all, (_, from)| mix(all, from.symbols[0]));
            (dim.symbols[0], dim.alignment) = (mix(dim.symbols[0], symbol), 0);
            dim.iteration = add_scaled(dim.iteration, unknown.range, 1);
            dim.workgroup = add_scaled(dim.workgroup, unknown.range, 1);
            let lanes =
                sources().map(|(_, from)| from.lanes).product::<f32>().min(unknown.range.extent() as f32).min(WARP);
            if lanes > dim.lanes {
                let stride = sources().map(|(_, from)| from.stride).fold(1.0, f32::max);
                (dim.lanes, dim.stride) =
                    (lanes, if unknown.is_data { unknown.range.extent() as f32 / lanes } else { stride });
            }
            dim.is_scattered |= unknown.is_data && lanes > 1.0;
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
