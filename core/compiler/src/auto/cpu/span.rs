//! One coordinate of a read, as a function of some variables: those of a stage, or the dimensions of a kernel's tile.

use tintype_ir::interval::Interval;

use crate::auto::access::{Index, Mask};

/// Later variables count as the last.
const VARIABLES: usize = 12;
/// More than any region's extent.
const FAR: f32 = 1e10;

#[derive(Clone, Copy)]
pub struct Span {
    slopes: [f32; VARIABLES],
    /// The variables that it follows, and not by a slope alone.
    pub irregular: Mask,
    /// Lowering can't bound it tightly over a tile.
    pub is_loose: bool,
    /// A hash of its non-affine parts, or 0 if it has none.
    key: u32,
    /// The offsets that straight-line code reads, their least distance, and how many values its non-affine parts take.
    near: [f32; 2],
    step: f32,
    variants: f32,
    /// The offsets, with those that loops and data add.
    far: [f32; 2],
}

fn mix(key: u32, other: u32) -> u32 {
    (key.rotate_left(5) ^ other).wrapping_mul(0x9e37_79b9) | 1
}

fn add_scaled(sum: &mut [f32; 2], [lo, hi]: [f32; 2], factor: f32) {
    let (a, b) = (lo * factor, hi * factor);
    *sum = [sum[0] + a.min(b), sum[1] + a.max(b)];
}

impl Span {
    /// Each value of `range`, in unrolled code.
    pub fn constant(range: Interval) -> Self {
        let (near, step) = ([range.lo as f32, range.hi as f32], if range.lo < range.hi { 1.0 } else { FAR });
        Self { slopes: [0.0; VARIABLES], irregular: 0, is_loose: false, key: 0, near, step, variants: 1.0, far: near }
    }

    /// A variable, each of whose steps takes so many `unrolled` points.
    pub fn variable(variable: usize, unrolled: i64) -> Self {
        let mut span = Self::constant(Interval::from_extent(0, unrolled));
        span.slopes[variable.min(VARIABLES - 1)] = unrolled as f32;
        span
    }

    /// The counter of an inner loop, which `key` tells from the others.
    pub fn counter(range: Interval, key: u32) -> Self {
        Self { key: mix(key, 0), far: Self::constant(range).far, ..Self::constant(Interval::point(0)) }
    }

    /// An index that follows these variables in an unknown way.
    pub fn scattered(irregular: Mask) -> Self {
        Self { irregular, key: 1, ..Self::constant(Interval::point(0)) }
    }

    /// An index of a call, given the spans of its stage's variables. `slopes` are those of its unknown.
    pub fn of_index(index: &Index, [lo, hi]: [i32; 2], slopes: &[f32], variables: &[Self]) -> Self {
        let mut span = Self::constant(Interval::new(lo.into(), hi.into()));
        index.terms.iter().for_each(|&(variable, factor)| span.add(&variables[variable], factor as f32));
        if let Some(unknown) = index.unknown {
            span.key = mix(span.key, unknown.class.index() as u32);
            for (variable, source) in variables.iter().enumerate() {
                if unknown.depends_on >> variable.min(31) & 1 == 0 {
                    continue;
                }
                span.key =
                    [source.key, source.near[0].to_bits(), source.near[1].to_bits()].into_iter().fold(span.key, mix);
                span.irregular |= source.varies_with();
                span.variants *= source.points();
                if let Some(&slope) = slopes.get(variable).filter(|_| unknown.is_monotonic) {
                    span.add(&Self { near: [0.0; 2], step: FAR, variants: 1.0, ..*source }, slope);
                }
            }
            let range = if unknown.is_monotonic { Interval::new(-1, 1) } else { unknown.range };
            add_scaled(&mut span.far, Self::constant(range).far, 1.0);
            span.is_loose |= !unknown.is_monotonic;
        }
        if index.wraps {
            (span.is_loose, span.far) = (true, [-FAR, FAR]);
        }
        if index.divisor > 1 {
            let parts = span.slopes.iter_mut().chain(&mut span.near).chain(&mut span.far).chain([&mut span.step]);
            parts.for_each(|part| *part /= index.divisor as f32);
            if span.key == 0 && !span.has_fractional_slope() {
                (span.near, span.far, span.step) =
                    (span.near.map(f32::floor), span.far.map(f32::floor), span.step.max(1.0));
            }
        }
        span
    }

    fn add(&mut self, other: &Self, factor: f32) {
        self.slopes.iter_mut().zip(other.slopes).for_each(|(own, slope)| *own += slope * factor);
        add_scaled(&mut self.near, other.near, factor);
        add_scaled(&mut self.far, other.far, factor);
        self.step = self.step.min(other.step * factor.abs().max(1.0));
        self.variants *= other.variants;
        self.irregular |= other.irregular;
        self.is_loose |= other.is_loose;
        self.key = self.key.wrapping_add(other.key.wrapping_mul(factor.to_bits() | 1));
    }

    /// The same range in terms of other variables, given the span of each of its own.
    pub fn substituted(&self, variables: &[Self]) -> Self {
        let mut span = Self { slopes: [0.0; VARIABLES], ..*self };
        variables.iter().zip(self.slopes).filter(|it| it.1 != 0.0).for_each(|(source, slope)| span.add(source, slope));
        span
    }

    pub fn slope(&self, variable: usize) -> f32 {
        self.slopes[variable.min(VARIABLES - 1)]
    }

    fn has_fractional_slope(&self) -> bool {
        self.slopes.iter().any(|slope| slope.fract() != 0.0)
    }

    pub fn varies_with(&self) -> Mask {
        (0..)
            .zip(self.slopes)
            .fold(self.irregular, |mask, (variable, slope)| mask | u32::from(slope != 0.0) << variable)
    }

    pub fn is_constant(&self) -> bool {
        self.key == 0 && self.varies_with() == 0
    }

    /// How many different values straight-line code takes.
    pub fn points(&self) -> f32 {
        (((self.near[1] - self.near[0]) / self.step).floor() + 1.0) * self.variants
    }

    /// The share of its values that lie in `range`, if those are constants.
    pub fn share_in(&self, range: Interval) -> f32 {
        let inside = self.near[1].min(range.hi as f32) - self.near[0].max(range.lo as f32) + 1.0;
        if self.is_constant() { inside.max(0.0) / (self.near[1] - self.near[0] + 1.0) } else { 1.0 }
    }

    /// Whether the two stay at a fixed distance.
    pub fn moves_with(&self, other: &Self) -> bool {
        self.slopes == other.slopes
    }

    /// Whether value numbering finds the points that the two have in common.
    pub fn shares_points_with(&self, other: &Self) -> bool {
        self.key == other.key && self.moves_with(other)
    }

    /// Adds the offsets of a span that it [moves with](Self::moves_with).
    pub fn include(&mut self, other: &Self) {
        let gap = (self.near[0] - other.near[0]).abs();
        self.step = self.step.min(other.step).min(if gap > 0.0 { gap } else { FAR });
        self.near = [self.near[0].min(other.near[0]), self.near[1].max(other.near[1])];
        self.far = [self.far[0].min(other.far[0]), self.far[1].max(other.far[1])];
        self.is_loose |= other.is_loose;
    }

    /// How many coordinates it covers while the first variables take so many steps, and the others one.
    pub fn extent(&self, steps: &[i64]) -> f32 {
        let moved: f32 = steps.iter().zip(self.slopes).map(|(&steps, slope)| (steps - 1) as f32 * slope.abs()).sum();
        (moved + self.far[1] - self.far[0]).ceil() + 1.0
    }
}
