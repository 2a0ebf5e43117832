//! Chooses the tile of points that one thread computes, and how a stage's `for` loops run.

use rustc_hash::FxHashMap;

use super::coordinate::{Coordinate, Motion};
use super::cost::Profile;
use super::demand::{Bindings, Point, Reader, grid};
use crate::bounds::Interval;
use crate::ir::{ExprKind, FuncId};
use crate::schedule::Schedule;
use crate::schedule::mapping::row_tile;

/// An update with at most this many steps is unrolled, like a short reduction.
const SHORT_UPDATE: i64 = 32;
/// A dimension this short is usually channels, which a thread takes whole.
const SHORT_EXTENT: i64 = 4;
pub const MOST_POINTS: i64 = 64;
/// The most operations that a tile is sized for, before its producers' overlap.
const TILE_OPERATIONS: f64 = 3000.0;
/// How many points of producers are looked at for reuse.
const PROBE_POINTS: usize = 600;

/// How a stage's `for` loops run inside a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stepping {
    Unrolled,
    /// In a loop, this many steps of the innermost at a time.
    Rolled(i64),
}

pub fn stepping(schedule: &Schedule, func: FuncId, stage: usize, profile: &Profile, points: usize) -> Stepping {
    let loops = &schedule.func(func).stages[stage].loops;
    let step_cost = (profile.stages[stage].operations + profile.stages[stage].loads) * points as f64;
    let steps = schedule.steps(loops);
    if loops.is_empty() || (steps <= SHORT_UPDATE && step_cost * steps as f64 <= TILE_OPERATIONS) {
        return Stepping::Unrolled;
    }
    // Four steps at a time let loads along the loop be wide.
    Stepping::Rolled(if schedule.range(&loops[0]).1 % 4 == 0 && step_cost * 4.0 <= TILE_OPERATIONS / 2.0 {
        4
    } else {
        1
    })
}

/// The calls of one stage, for the steps that are lowered together.
pub fn reader<'a>(
    schedule: &'a Schedule,
    func: FuncId,
    stage: usize,
    profile: &'a Profile,
    stepping: Stepping,
) -> Reader<'a> {
    let loops = &schedule.func(func).stages[stage].loops;
    let sample = |(place, each)| {
        let (start, count) = schedule.range(each);
        match stepping {
            Stepping::Unrolled => (Interval::from_extent(start.into(), count), Motion::Constant),
            Stepping::Rolled(together) => {
                let together = if place == 0 { together } else { 1 };
                (Interval::from_extent(i64::from(start) + count / 2 / together * together, together), Motion::Regular)
            }
        }
    };
    let bind = |step: Point| loops.iter().map(|each| each.var).zip(step).collect::<Bindings>();
    let steps = if schedule.steps(loops) == 0 {
        vec![]
    } else {
        grid(1 + func.index() as u32 * 64, loops.iter().enumerate().map(sample))
    };
    Reader { schedule, func, work: &profile.stages[stage], steps: steps.into_iter().map(bind).collect() }
}

/// What lies upstream of one point.
struct Probe {
    /// By dimension: the next point along it needs much of the same.
    shares: Vec<bool>,
    cost: f64,
    has_long_loop: bool,
}

/// Follows a point and its neighbour along each dimension upstream. `upstream` has consumers first.
fn probe(schedule: &Schedule, profiles: &[Profile], func: FuncId, region: &[Interval], upstream: &[FuncId]) -> Probe {
    let centre = |(dimension, range): (u32, &Interval)| {
        Coordinate::moving(range.lo + range.extent() / 8 * 4, u32::MAX - dimension, 4)
    };
    let base: Point = (0..).zip(region).map(centre).collect();
    // Bit 0 marks what the point needs, and bit `d + 1` what its neighbour along `d` does.
    let mut seeds = FxHashMap::from_iter([(base.clone(), 1u32)]);
    for dimension in 0..base.len().min(16) {
        let mut neighbour = base.clone();
        neighbour[dimension].value += 1;
        seeds.insert(neighbour, 2 << dimension);
    }
    let mut needs: FxHashMap<FuncId, FxHashMap<Point, u32>> = FxHashMap::from_iter([(func, seeds)]);
    let (mut shared, mut total, mut seen) = (vec![0; base.len()], 0, 0);
    let mut probe = Probe { shares: Vec::new(), cost: 0.0, has_long_loop: false };
    for &next in std::iter::once(&func).chain(upstream) {
        let Some(points) = needs.remove(&next) else { continue };
        let varies = |point: &Point| point.iter().any(|coordinate| coordinate.motion != Motion::Constant);
        let own: Vec<u32> =
            points.iter().filter(|(point, marks)| *marks & 1 == 1 && varies(point)).map(|found| *found.1).collect();
        total += own.len();
        for (dimension, count) in shared.iter_mut().enumerate().take(16) {
            *count += own.iter().filter(|&&marks| marks & 2 << dimension != 0).count();
        }
        seen += points.len();
        let (profile, is_stored) = (&profiles[next.index()], next != func && schedule.of(next).compute.is_some());
        if seen > PROBE_POINTS
            || is_stored
            || !(0..points.keys().next().map_or(0, Point::len))
                .all(|d| next == func || schedule.is_always_free(next, d))
        {
            continue;
        }
        for (stage, work) in profile.stages.iter().enumerate() {
            let stepping = stepping(schedule, next, stage, profile, 16);
            let reader = reader(schedule, next, stage, profile, stepping);
            // Past a 3 x 3 stencil, a producer is stored if it is costly.
            if (1..=9).contains(&own.len()) {
                probe.cost += (work.operations + work.loads) * reader.steps.len() as f64;
                probe.has_long_loop |= stepping != Stepping::Unrolled;
            }
            for (point, &marks) in &points {
                reader.reads(point, |callee, read| *needs.entry(callee).or_default().entry(read).or_default() |= marks);
            }
        }
    }
    probe.shares = shared.into_iter().map(|count| count * 8 >= total.max(1)).collect();
    probe
}

/// The tile for the first stage of a root Func: as large as reuse rewards, while `least_threads` are left.
pub fn thread_tile(
    schedule: &Schedule,
    profiles: &[Profile],
    func: FuncId,
    region: &[Interval],
    upstream: &[FuncId],
    least_threads: f64,
) -> Vec<i64> {
    let extents: Vec<i64> = region.iter().map(|range| range.extent()).collect();
    let mut tile = row_tile(schedule, func, &extents, 4);
    if profiles[func.index()].volume < 2.0 * least_threads {
        return tile;
    }
    let probe = probe(schedule, profiles, func, region, upstream);
    let mut grow = |wanted: &dyn Fn(usize) -> i64| {
        let larger: Vec<i64> = tile.iter().enumerate().map(|(dimension, &size)| size.max(wanted(dimension))).collect();
        let points: i64 = larger.iter().product();
        let threads: f64 =
            larger.iter().zip(&extents).map(|(&size, &extent)| ((extent - 1) / size + 1) as f64).product();
        if points <= MOST_POINTS && points as f64 * probe.cost <= TILE_OPERATIONS && threads >= least_threads {
            tile = larger;
        }
    };
    let order = &schedule.of(func).storage_order;
    let is_channel = |dimension: usize| extents[dimension] <= SHORT_EXTENT;
    for &channel in order.iter().filter(|&&d| is_channel(d) && (probe.shares[d] || is_selector(schedule, func, d))) {
        grow(&|dimension| if dimension == channel { extents[channel] } else { 1 });
    }
    let mut long = order.iter().copied().filter(|&dimension| !is_channel(dimension));
    let (across, down) = (long.next(), long.find(|&dimension| probe.shares[dimension]));
    let along = |axis: Option<usize>, size: i64| move |dimension: usize| if Some(dimension) == axis { size } else { 1 };
    let narrowest = schedule.func(func).types.iter().map(|ty| ty.bytes()).min().unwrap_or(4);
    let [four, wide] = [4 * narrowest, 16].map(|bytes| row_tile(schedule, func, &extents, bytes));
    grow(&|dimension| four[dimension]);
    grow(&along(down, 2));
    grow(&|dimension| wide[dimension]);
    grow(&along(down, 4));
    if probe.has_long_loop {
        grow(&along(down, 8));
        grow(&along(across.filter(|&dimension| probe.shares[dimension]), 8));
    }
    tile
}

/// Whether the Func chooses between expressions by this variable, which unrolling settles.
fn is_selector(schedule: &Schedule, func: FuncId, dimension: usize) -> bool {
    let (exprs, definition) = (&schedule.pipeline.exprs, schedule.func(func));
    exprs.reachable(definition.stages[0].roots()).into_iter().any(|expr| match exprs[expr].kind {
        ExprKind::Mux { index: choice, .. } | ExprKind::Select { condition: choice, .. } => {
            exprs[choice].free_vars[..] == [definition.vars[dimension]]
        }
        _ => false,
    })
}
