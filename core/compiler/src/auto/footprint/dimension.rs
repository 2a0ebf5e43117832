//! A footprint along one dimension: a range of coordinates, or those that differ in some bits.

use tintype_ir::interval::Interval;

use super::stars::Margin;
use crate::auto::bit_map::{BitMap, lowest_bits};

/// The alignment of a constant.
pub const ALIGNED: u32 = 16;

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
    /// The bits in which the thread's coordinates differ, unless those are consecutive. `thread` then only has the
    /// first of them and their number.
    pub spread: Option<u32>,
    /// The bits of the base that vary across a warp, where a map of bits or a spread has moved them.
    pub lane_bits: Option<u32>,
    /// It follows from an index that isn't affine, and the workgroup's ranges are those of a typical workgroup.
    pub is_gathered: bool,
    /// Lowering finds no bound for the workgroup, but for the Func's region.
    pub is_unbounded: bool,
    pub margin: Margin,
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
            spread: None,
            lane_bits: None,
            is_gathered: false,
            is_unbounded: false,
            margin: Margin::default(),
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
        let (lanes, stride, Self { iteration, workgroup, .. }) = (lanes as f32, size as f32, self);
        Self { symbols, alignment, lanes, stride, iteration, workgroup, ..Self::constant(own) }
    }

    /// The same tiles, with each thread's points differing in the bits `spread`, and the threads in the lowest others.
    pub fn spread_over(self, spread: Option<u32>) -> Self {
        let Some(spread) = spread else { return self };
        let threads = (self.workgroup.extent() / self.thread.extent()).max(1) as u32;
        let bits = spread | lowest_bits(!spread, threads.next_power_of_two().ilog2());
        let all = Interval::from_extent(self.workgroup.lo, self.workgroup.extent().max(2 << bits.ilog2()));
        let lanes = lowest_bits(!spread, (self.lanes as u32).next_power_of_two().ilog2());
        Self { iteration: all, workgroup: all, ..self.with_bits(self.thread.lo as u32, spread, lanes) }
    }

    /// The thread's points are those that differ from `first` in `bits`.
    fn with_bits(self, first: u32, bits: u32, lane_bits: u32) -> Self {
        Self {
            thread: Interval::from_extent((first & !bits).cast_signed().into(), 1 << bits.count_ones()),
            spread: (bits & bits.wrapping_add(1) != 0).then_some(bits),
            alignment: if self.symbols[0] == 0 { ALIGNED } else { bits.trailing_ones() },
            lanes: (1u32 << lane_bits.count_ones().min(5)) as f32,
            stride: (lane_bits & lane_bits.wrapping_neg()) as f32,
            lane_bits: Some(lane_bits),
            ..self
        }
    }

    /// The bits in which the thread's coordinates differ, if they are all that differ in those.
    pub(super) fn bits(&self) -> Option<u32> {
        let extent = self.thread.extent();
        let is_aligned = self.alignment.min(self.thread.lo.trailing_zeros()) >= extent.trailing_zeros();
        self.spread.or((extent.count_ones() == 1 && is_aligned).then(|| (extent - 1) as u32))
    }

    /// The bits of the base that vary across a warp.
    fn varying_bits(&self) -> u32 {
        let [lanes, stride] = [self.lanes, self.stride].map(|count| (count.min(1e6) as u32).next_power_of_two());
        self.lane_bits.unwrap_or((lanes - 1).wrapping_mul(stride))
    }

    /// Its image under `map`, with `first` flipped, and with any of `taps` flipped too.
    pub(super) fn mapped(&self, map: &BitMap, first: u32, taps: u32) -> Self {
        let own = self.bits().unwrap_or(0);
        let [iteration, workgroup] =
            [self.iteration, self.workgroup].map(|range| bits_below((range.extent() - 1) as u32));
        let symbol = |symbol: u32, covered: u32| match map.fingerprint() {
            _ if symbol == 0 || map.image(!covered) == 0 => 0,
            Some(fingerprint) => mix(symbol, fingerprint),
            None => symbol,
        };
        let symbols =
            [symbol(self.symbols[0], own), symbol(self.symbols[1], iteration), symbol(self.symbols[2], workgroup)];
        let [iteration, workgroup] = [iteration, workgroup].map(|covered| {
            let bits = bits_below(map.image(covered) | taps);
            Interval::from_extent((first & !bits).into(), i64::from(bits) + 1)
        });
        let (first, bits) = (map.image(self.thread.lo as u32) ^ first, map.image(own) | taps);
        Self { symbols, iteration, workgroup, ..*self }.with_bits(first, bits, map.image(self.varying_bits()) & !bits)
    }

    /// Adds the points of `other`, which has the same base.
    pub(super) fn include(&mut self, other: &Self) {
        (self.iteration, self.workgroup) =
            (self.iteration.union(other.iteration), self.workgroup.union(other.workgroup));
        self.is_unbounded |= other.is_unbounded;
        let is_mapped = self.lane_bits.is_some() || other.lane_bits.is_some();
        match self.bits().zip(other.bits()).filter(|_| is_mapped) {
            Some((own, others)) => {
                let bits = own | others | (self.thread.lo ^ other.thread.lo) as u32;
                *self = self.with_bits(self.thread.lo as u32, bits, self.varying_bits() & !bits);
            }
            None => {
                let core = (self.extent() - self.margin.extent).max(other.extent() - other.margin.extent);
                let steps = self.margin.steps.max(other.margin.steps);
                self.thread = self.thread.union(other.thread);
                self.margin =
                    Margin { extent: (self.extent() - core).min(self.margin.extent.max(other.margin.extent)), steps };
            }
        }
    }

    pub fn extent(&self) -> f32 {
        self.thread.extent() as f32
    }
}

pub fn mix(symbol: u32, other: u32) -> u32 {
    (symbol.rotate_left(5) ^ other).wrapping_mul(0x9e37_79b9) | 1
}

/// All bits up to the top one of `bits`.
fn bits_below(bits: u32) -> u32 {
    u32::MAX.unbounded_shr(bits.leading_zeros())
}
