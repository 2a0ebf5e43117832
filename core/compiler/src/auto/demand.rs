//! Follows one sample thread's points back through the calls, to count what it would evaluate and load.
//!
//! Counting distinct points, as lowering's value numbering will, shows how much a tile's neighbours share.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::coordinate::{Coordinate, Motion};
use super::cost::Work;
use crate::bounds::{Interval, Region};
use crate::ir::{FuncId, VarId};
use crate::schedule::Schedule;

/// The most steps of one call's reductions that are followed.
const MOST_STEPS: i64 = 256;

pub type Point = SmallVec<[Coordinate; 4]>;
pub type Bindings = SmallVec<[(VarId, Coordinate); 8]>;

/// What one place in a kernel needs of a Func.
#[derive(Clone, Default)]
pub struct Demand {
    /// For one thread.
    pub points: FxHashSet<Point>,
    /// For its whole workgroup; empty if that isn't followed.
    pub block: Region,
    /// How deep in inlined expressions it is.
    pub depth: u32,
}

impl Demand {
    pub fn motion(&self) -> Motion {
        self.points.iter().flatten().map(|coordinate| coordinate.motion).max().unwrap_or(Motion::Constant)
    }

    /// The box around the points.
    pub fn hull(&self) -> Region {
        let mut hull = Region::new();
        self.points.iter().for_each(|point| widen(&mut hull, point));
        hull
    }

    pub fn absorb(&mut self, other: Demand) {
        self.points.extend(other.points);
        corners(&other.block).for_each(|corner| widen(&mut self.block, &corner));
        self.depth = self.depth.max(other.depth);
    }
}

fn widen(region: &mut Region, point: &Point) {
    let ranges = point.iter().map(|coordinate| Interval::point(coordinate.value.into()));
    *region =
        ranges.enumerate().map(|(index, range)| region.get(index).map_or(range, |old| old.union(range))).collect();
}

fn corners(region: &Region) -> impl Iterator<Item = Point> {
    let corner = |end: fn(&Interval) -> i64| region.iter().map(|range| Coordinate::moving(end(range), 0, 1)).collect();
    [corner(|range| range.lo), corner(|range| range.hi)].into_iter().take(if region.is_empty() { 0 } else { 2 })
}

/// Every point of a tile, given each dimension's range and motion. One that moves does so by whole tiles.
pub fn grid(symbol: u32, ranges: impl IntoIterator<Item = (Interval, Motion)>) -> Vec<Point> {
    let extend = |points: Vec<Point>, (range, motion): (Interval, Motion)| {
        let symbol = symbol + points[0].len() as u32;
        let along = (range.lo..=range.hi).map(|value| match motion {
            Motion::Constant => Coordinate::constant(value as i32),
            _ => Coordinate::moving(value, symbol, range.extent() as u32),
        });
        along.flat_map(|last| points.iter().map(move |point| point.iter().copied().chain([last]).collect())).collect()
    };
    ranges.into_iter().fold(vec![Point::new()], extend)
}

/// One stage's calls, for some values of its `for` names.
pub struct Reader<'a> {
    pub schedule: &'a Schedule,
    pub func: FuncId,
    pub work: &'a Work,
    pub steps: Vec<Bindings>,
}

impl Reader<'_> {
    /// Passes each point that `point` calls to `found`.
    pub fn reads(&self, point: &Point, mut found: impl FnMut(FuncId, Point)) {
        let own = self.schedule.func(self.func).vars.iter().copied().zip(point.iter().copied());
        for step in &self.steps {
            let mut bindings: Bindings = own.clone().chain(step.iter().copied()).collect();
            let outer = bindings.len();
            for access in &self.work.accesses {
                let count = access.loops.iter().fold(1i64, |count, (_, range)| count.saturating_mul(range.extent()));
                for mut index in 0..count.min(MOST_STEPS) {
                    bindings.truncate(outer);
                    for &(var, range) in &access.loops {
                        let value = (range.lo + index % range.extent()) as i32;
                        bindings.push((var, Coordinate::constant(value)));
                        index /= range.extent();
                    }
                    found(
                        access.callee,
                        access.args.iter().map(|&arg| Coordinate::of(self.schedule, arg, &bindings)).collect(),
                    );
                }
            }
        }
    }

    /// What `demand` on this stage needs of each callee.
    pub fn follow(&self, demand: &Demand) -> Vec<(FuncId, Demand)> {
        let mut needs: Vec<(FuncId, Demand)> = Vec::new();
        let mut add = |callee: FuncId, change: &mut dyn FnMut(&mut Demand)| {
            let place = needs.iter().position(|need| need.0 == callee).unwrap_or_else(|| {
                needs.push((callee, Demand { depth: demand.depth + self.work.depth + 5, ..Demand::default() }));
                needs.len() - 1
            });
            change(&mut needs[place].1);
        };
        for point in &demand.points {
            self.reads(point, |callee, mut read| {
                add(callee, &mut |need| need.points.extend([std::mem::take(&mut read)]))
            });
        }
        for corner in corners(&demand.block) {
            self.reads(&corner, |callee, read| add(callee, &mut |need| widen(&mut need.block, &read)));
        }
        needs
    }
}
