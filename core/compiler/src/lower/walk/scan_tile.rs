//! The box of a scanned Func's points that one thread keeps, and where they lie in a stage's range.

use tintype_ir::{Func, VarId};
use tintype_plan::{Binary, ValueId};

use crate::lower::builder::{Builder, Values};
use crate::lower::state::Env;
use crate::schedule::Schedule;
use crate::schedule::gpu_scan::ScannedFunc;
use crate::schedule::recurrence::{Direction, ScanStage};
use crate::schedule::sweep::Place;

/// The points along a scan, in the order of its steps.
pub type Line = Vec<usize>;

/// Points are numbered with the first dimension innermost.
pub struct Tile {
    /// Both by dimension.
    pub origins: Values,
    pub counts: Vec<i64>,
}

impl Tile {
    pub fn len(&self) -> usize {
        self.stride(self.counts.len())
    }

    fn stride(&self, dimension: usize) -> usize {
        self.counts[..dimension].iter().product::<i64>() as usize
    }

    fn lane(&self, point: usize, dimension: usize) -> i64 {
        (point / self.stride(dimension)) as i64 % self.counts[dimension]
    }

    fn coordinate(&self, build: &mut Builder, point: usize, dimension: usize) -> ValueId {
        build.offset(self.origins[dimension], self.lane(point, dimension))
    }

    pub fn coordinates(&self, build: &mut Builder, point: usize) -> Values {
        (0..self.counts.len()).map(|dimension| self.coordinate(build, point, dimension)).collect()
    }

    pub fn lines(&self, Direction { dimension, is_backward }: Direction) -> Vec<Line> {
        let (stride, count) = (self.stride(dimension), self.counts[dimension] as usize);
        let lane = |step: usize| if is_backward { count - 1 - step } else { step };
        let starts = (0..self.len()).filter(|&point| self.lane(point, dimension) == 0);
        starts.map(|start| (0..count).map(|step| start + stride * lane(step)).collect()).collect()
    }

    /// Binds the stage's variables to the values with which it writes at `point`.
    pub fn env(&self, build: &mut Builder, func: &Func, stage: &ScanStage, point: usize) -> Env {
        let coordinates = self.coordinates(build, point);
        let binding = |((place, &var), coordinate): ((&Place, &VarId), ValueId)| match *place {
            Place::Free => Some((var, coordinate)),
            Place::Loop { each, is_negated, offset } => {
                let sign = if is_negated { -1 } else { 1 };
                Some((each.var, build.scale_and_offset(coordinate, sign, -sign * offset)))
            }
            Place::Fixed(_) => None,
        };
        Env::new(stage.places.iter().zip(&func.vars).zip(coordinates).filter_map(binding))
    }

    /// The condition that the stage writes at `point`. It may go either way outside the Func's region.
    pub fn is_written(
        &self,
        build: &mut Builder,
        schedule: &Schedule,
        scanned: &ScannedFunc,
        stage: &ScanStage,
        point: usize,
    ) -> ValueId {
        let mut conditions = Vec::new();
        for (dimension, (&place, region)) in stage.places.iter().zip(&scanned.region).enumerate() {
            let Some(range) = schedule.coordinates(place) else { continue };
            let (coordinate, lo) = (self.coordinate(build, point, dimension), build.int(range.lo));
            conditions.extend((range.lo > region.lo).then(|| build.binary(Binary::Le, lo, coordinate)));
            conditions.extend((range.hi < region.hi).then(|| build.binary_imm(Binary::Le, coordinate, range.hi)));
        }
        build.all(conditions)
    }

    /// The condition that `point` comes no more than `margin` steps before the first of a scan.
    pub fn has_started(
        &self,
        build: &mut Builder,
        schedule: &Schedule,
        stage: &ScanStage,
        point: usize,
        margin: i64,
    ) -> ValueId {
        let Direction { dimension, is_backward } = stage.direction.expect("a scan has a direction");
        let range = schedule.coordinates(stage.places[dimension]).expect("a scan's dimension isn't free");
        let coordinate = self.coordinate(build, point, dimension);
        if is_backward {
            return build.binary_imm(Binary::Le, coordinate, range.hi + margin);
        }
        let first = build.int(range.lo - margin);
        build.binary(Binary::Le, first, coordinate)
    }
}
