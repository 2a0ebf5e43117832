//! The loops of a kernel with scans: a search for each dimension's [`Tiling`], and the directives for them.
//!
//! Two dimensions get threads: the one along the host's rows, and another that a scan runs along, or else the next.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::interval::Interval;
use tintype_ir::{FuncId, LoopKind};
use tintype_plan::{Layout, Target};

use crate::schedule::gpu_scan::{ScanGroup, Tiling};
use crate::schedule::mapping::{parallel_candidates, unroll_tile, word_aligned_tile};
use crate::schedule::nest::AxisId;
use crate::schedule::{LoopLevel, Schedule};

/// The elements in a vector of the narrowest type. Loops that start early do so by a multiple of it.
const ALIGNMENT: i64 = 16;
/// Threads that cover a dimension at once come in multiples of these: along rows, and across them.
const THREAD_MULTIPLES: [i64; 2] = [32, 8];
const VECTOR_BYTES: usize = 16;
const LANES: [i64; 10] = [1, 2, 4, 8, 12, 16, 20, 24, 32, 64];
const THREADS: [Share; 11] = {
    use Share::{All, Of};
    [Of(1), Of(2), Of(4), Of(8), Of(16), Of(32), Of(64), Of(128), Of(256), Of(512), All]
};
const ROUNDS: [Share; 8] = {
    use Share::{All, Of};
    [Of(1), Of(2), Of(4), Of(8), Of(16), Of(64), Of(256), All]
};

/// How much of a dimension a loop takes, of what the loops inside it leave.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Share {
    Of(i64),
    All,
}

/// For one of the two dimensions with threads.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Choice {
    lanes: i64,
    /// Whether those lanes are cut into stripes of a vector each.
    is_striped: bool,
    threads: Share,
    rounds: Share,
}

/// Dissimilar kernels to search from: rows by rounds or whole, columns by rounds, in tiles or whole, and a thread for
/// each column or row.
const STARTS: [[Choice; 2]; 7] = {
    use Share::{All, Of};
    const fn choice(lanes: i64, threads: Share, rounds: Share) -> Choice {
        Choice { lanes, is_striped: false, threads, rounds }
    }
    [
        [choice(8, Of(128), All), choice(1, Of(1), Of(1))],
        [choice(16, All, Of(1)), choice(2, Of(1), Of(8))],
        [choice(4, Of(8), Of(1)), choice(8, Of(16), All)],
        [choice(4, Of(32), Of(1)), choice(8, Of(8), Of(1))],
        [choice(1, Of(8), Of(1)), choice(32, All, Of(1))],
        [choice(4, Of(32), Of(1)), choice(8, Of(1), All)],
        [choice(16, Of(1), All), choice(1, Of(64), Of(1))],
    ]
};

pub type Tilings = SmallVec<[Tiling; 4]>;

/// What the search for one host's loops is given.
pub struct Space<'a> {
    pub group: &'a ScanGroup,
    /// The dimensions in memory up to the first long one, innermost first, and the other that may have threads.
    pub row: Vec<usize>,
    pub across: Option<usize>,
    /// By dimension, as are the rest: what the loops must cover, where the scans start outside what is needed.
    bounds: Vec<Option<Interval>>,
    pub extents: Vec<i64>,
    /// The lanes that fill whole words.
    min_lanes: Vec<i64>,
    is_scanned: Vec<bool>,
    /// The lanes along a row that fill a vector.
    vector_lanes: i64,
}

/// The outcome of a search.
pub struct Loops {
    bounds: Vec<Option<Interval>>,
    tilings: Tilings,
}

impl<'a> Space<'a> {
    pub fn new(schedule: &Schedule, host: FuncId, needed: &[Interval], group: &'a ScanGroup) -> Self {
        let bound = |(dimension, &own): (usize, &Interval)| {
            let covered = group.cover(schedule, dimension, own);
            let early = ((own.lo - covered.lo) as u64).next_multiple_of(ALIGNMENT as u64) as i64;
            (covered != own).then_some(Interval { lo: own.lo - early, ..covered })
        };
        let bounds: Vec<Option<Interval>> = needed.iter().enumerate().map(bound).collect();
        let extents: Vec<i64> = needed.iter().zip(&bounds).map(|(own, bound)| bound.unwrap_or(*own).extent()).collect();
        let is_scanned: Vec<bool> =
            (0..extents.len()).map(|dimension| group.scans().any(|scan| scan.2.dimension == dimension)).collect();

        let order = &schedule.of(host).storage_order;
        let layout = Layout::new(schedule.func(host).types[0], order.iter().map(|&it| extents[it] as u64).collect());
        let (row, outer) = order.split_at(layout.padded_dimension().map_or(0, |last| last + 1));
        let across =
            outer.iter().copied().max_by_key(|&it| (is_scanned[it], extents[it].min(32), std::cmp::Reverse(it)));
        let min_lanes = word_aligned_tile(schedule, host, &needed.iter().map(|it| it.extent()).collect::<Vec<_>>());
        let narrowest = schedule.func(host).types.iter().map(|ty| ty.bytes()).min().expect("a Func has a type");
        let vector_lanes = (VECTOR_BYTES / narrowest) as i64;
        Self { group, row: row.to_vec(), across, bounds, extents, min_lanes, is_scanned, vector_lanes }
    }

    /// The loops that `price` finds cheapest, by coordinate descent, and their price. It gives `None` for illegal ones.
    pub fn search(&self, target: &Target, price: impl Fn(&[Tiling]) -> Option<f32>) -> Option<(f32, Loops)> {
        // Small extents make many choices alike.
        let mut known: FxHashMap<Tilings, f32> = FxHashMap::default();
        let mut price = |choices: [Choice; 2]| {
            let price = |tilings: &Tilings| price(tilings).unwrap_or(f32::INFINITY);
            self.tilings(choices, target).map_or(f32::INFINITY, |it| *known.entry(it).or_insert_with_key(price))
        };
        let mut visited: Vec<[Choice; 2]> = Vec::new();
        let descend = |start: [Choice; 2]| {
            let mut best = (price(start), start);
            while !visited.contains(&best.1) {
                visited.push(best.1);
                for side in (0..1 + usize::from(self.across.is_some())).rev() {
                    let mut try_other = |change: &dyn Fn(Choice) -> Choice| {
                        let mut other = best.1;
                        other[side] = change(other[side]);
                        best = Some((price(other), other)).filter(|other| other.0 < best.0).unwrap_or(best);
                    };
                    for (lanes, threads) in LANES.into_iter().flat_map(|lanes| THREADS.map(|threads| (lanes, threads)))
                    {
                        try_other(&|own| Choice { lanes, is_striped: false, threads, ..own });
                        if side == 0 && lanes > self.vector_lanes {
                            try_other(&|own| Choice { lanes, is_striped: true, threads, ..own });
                        }
                    }
                    ROUNDS.into_iter().for_each(|rounds| try_other(&|own| Choice { rounds, ..own }));
                }
            }
            best
        };
        let (seconds, choices) = STARTS.map(descend).into_iter().min_by(|a, b| a.0.total_cmp(&b.0))?;
        let tilings = self.tilings(choices, target).filter(|_| seconds.is_finite())?;
        Some((seconds, Loops { bounds: self.bounds.clone(), tilings }))
    }

    /// `None` if no workgroup holds that many threads, or a word would be shared.
    fn tilings(&self, choices: [Choice; 2], target: &Target) -> Option<Tilings> {
        let mut tilings: Tilings = self.extents.iter().map(|&blocks| Tiling { blocks, ..Tiling::POINT }).collect();
        let (&along, short) = self.row.split_last()?;
        short.iter().for_each(|&it| tilings[it] = Tiling { lanes: self.extents[it], ..Tiling::POINT });
        let mut all_threads = 1;
        for (side, dimension) in [along].into_iter().chain(self.across).enumerate() {
            let (Choice { lanes, is_striped, threads, rounds }, extent) =
                (choices[side], self.extents[dimension] as u64);
            let (lanes, multiple) = ((lanes as u64).min(extent.next_power_of_two()), THREAD_MULTIPLES[side] as u64);
            let lanes = lanes.next_multiple_of(self.min_lanes[dimension] as u64);
            let wanted = extent.div_ceil(lanes);
            let all = if wanted < multiple { wanted.next_power_of_two() } else { wanted.next_multiple_of(multiple) };
            let threads = threads.of(all);
            let tiles = wanted.div_ceil(threads);
            let blocks = tiles.div_ceil(if self.is_scanned[dimension] { rounds.of(tiles) } else { 1 });
            let [lanes, threads, rounds, blocks] = [lanes, threads, tiles.div_ceil(blocks), blocks].map(|it| it as i64);
            let stripes =
                if is_striped && threads > 1 && lanes % self.vector_lanes == 0 { lanes / self.vector_lanes } else { 1 };
            tilings[dimension] = Tiling { lanes: lanes / stripes, threads, stripes, rounds, blocks };
            all_threads *= threads;
        }
        (all_threads <= target.limits.workgroup_threads.min(target.limits.workgroup_size[1]).into()).then_some(tilings)
    }
}

impl Share {
    fn of(self, all: u64) -> u64 {
        if let Share::Of(part) = self { all.min(part as u64) } else { all }
    }
}

impl Loops {
    /// Gives the level at which the scans are computed.
    pub fn emit(&self, schedule: &mut Schedule, host: FuncId) -> Result<LoopLevel, Diagnostic> {
        for (dimension, bound) in self.bounds.iter().enumerate() {
            let Some(range) = bound else { continue };
            schedule.bound_to(host, dimension, *range)?;
        }
        let order = schedule.of(host).storage_order.clone();
        let stage = &mut schedule.stage(host, 0);
        let lanes = unroll_tile(stage, &self.tilings.iter().map(|tiling| tiling.lanes).collect::<Vec<_>>())?;
        let by_dimension = parallel_candidates(stage.nest());
        let [mut threads, mut stripes, mut rounds, mut blocks]: [Vec<AxisId>; 4] = Default::default();
        let is_single_thread = self.tilings.iter().all(|tiling| tiling.threads == 1);
        for dimension in order {
            let (tiling, mut axis) = (self.tilings[dimension], by_dimension[dimension]);
            let (var, has_threads) = (stage.var(axis), tiling.threads > 1 || (is_single_thread && threads.is_empty()));
            let splits = [
                has_threads.then_some((&mut threads, "thread", tiling.threads)),
                (tiling.stripes > 1).then_some((&mut stripes, "stripe", tiling.stripes)),
                (tiling.rounds > 1).then_some((&mut rounds, "round", tiling.rounds)),
            ];
            for (loops, name, factor) in splits.into_iter().flatten() {
                let (outer, inner) = stage.split(axis, var.clone(), var.derived(name), factor)?;
                loops.push(inner);
                axis = outer;
            }
            blocks.push(axis);
        }
        stage.mark(&stripes, LoopKind::Unrolled)?;
        stage.mark(&threads, LoopKind::GpuThreads)?;
        stage.mark(&blocks, LoopKind::GpuBlocks)?;
        let level = LoopLevel::At(host, stage.var(threads[0]));
        stage.reorder(&[lanes.into_iter().map(|lane| lane.1).collect(), stripes, threads, rounds, blocks].concat())?;
        Ok(level)
    }
}
