//! Evaluates indices that aren't affine at a few points, to learn how they move.

use smallvec::SmallVec;
use tintype_ir::interval::Interval;
use tintype_ir::{ExprId, Param, Scalar, VarId};

use super::constants::ConstantFolder;
use crate::schedule::Schedule;

/// Where each sample lies in the range of every variable and param. The first takes the params' defaults.
const SAMPLES: [f64; 3] = [0.45, 0.57, 0.29];
/// The steps over which a slope is measured, so that rounding to an integer hardly shows.
const STEPS: i64 = 32;
/// The operations that one evaluation may take, and that all may.
const FUEL: u32 = 1000;
const TOTAL_FUEL: u32 = 2_000_000;

/// By variable.
pub type Slopes = SmallVec<[f32; 4]>;

pub struct Sampler<'a> {
    exact: ConstantFolder<'a>,
    /// By sample.
    guessing: [ConstantFolder<'a>; 3],
    fuel: u32,
}

impl<'a> Sampler<'a> {
    pub fn new(schedule: &'a Schedule) -> Self {
        // Not this run's params: a plan outlives a change of those.
        let guess = |param: &Param, sample: usize| match param.range.filter(|_| sample > 0) {
            Some(range) => Scalar::from_f64(param.default.ty, range.low + (range.high - range.low) * SAMPLES[sample]),
            None => param.default,
        };
        let guessing = std::array::from_fn(|sample| {
            ConstantFolder::guessing(schedule, schedule.pipeline.params.iter().map(|it| guess(it, sample)).collect())
        });
        Self { exact: ConstantFolder::new(schedule), guessing, fuel: TOTAL_FUEL }
    }

    /// The value of an index, unless it depends on data or a uniform.
    pub fn value(&mut self, index: ExprId, vars: &[(VarId, i32)]) -> Option<u32> {
        evaluate(&mut self.exact, &mut self.fuel, index, vars)
    }

    /// How far an index typically moves with each of `vars`, where all data is 0. `others` are its other variables.
    pub fn slopes(&mut self, index: ExprId, vars: &[(VarId, Interval)], others: &[(VarId, Interval)]) -> Slopes {
        let mut slope = |position: usize, sample: usize| {
            let at = |&(var, range): &(VarId, Interval)| {
                (var, (range.lo + (range.extent() as f64 * SAMPLES[sample]) as i64) as i32)
            };
            let mut point: Vec<(VarId, i32)> = vars.iter().chain(others).map(at).collect();
            let steps = STEPS.min(vars[position].1.hi - i64::from(point[position].1)).max(1) as i32;
            let first = evaluate(&mut self.guessing[sample], &mut self.fuel, index, &point)?;
            point[position].1 = point[position].1.wrapping_add(steps);
            let last = evaluate(&mut self.guessing[sample], &mut self.fuel, index, &point)?;
            Some((last.wrapping_sub(first).cast_signed() as f32 / steps as f32).abs())
        };
        let median = |position| {
            let mut slopes = [0, 1, 2].map(|sample| slope(position, sample).unwrap_or(0.0));
            tintype_ir::sort::by(&mut slopes, f32::total_cmp);
            slopes[1]
        };
        (0..vars.len()).map(median).collect()
    }
}

fn evaluate(folder: &mut ConstantFolder, total: &mut u32, index: ExprId, vars: &[(VarId, i32)]) -> Option<u32> {
    *total = total.checked_sub(FUEL)?;
    folder.fuel = FUEL;
    let value = folder.value(index, vars);
    *total += folder.fuel;
    value.map(|value| value.word())
}
