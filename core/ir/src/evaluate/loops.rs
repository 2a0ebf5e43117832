//! The iteration order of a `for` list.

use super::loop_range;
use crate::{Arguments, ForLoop, Pipeline};

/// The values that one loop's variable takes.
#[derive(Clone, Copy, Debug)]
pub struct LoopValues {
    pub first: i32,
    /// 1, or -1 to run backwards.
    pub step: i32,
    pub count: u64,
}

impl LoopValues {
    pub fn of(pipeline: &Pipeline, arguments: &Arguments, each: &ForLoop) -> Self {
        let (start, count) = loop_range(pipeline, arguments, each);
        let (first, step) = if each.reversed { ((i64::from(start) + count - 1) as i32, -1) } else { (start, 1) };
        Self { first, step, count: count as u64 }
    }

    #[inline]
    pub fn at(self, position: u64) -> i32 {
        self.first.wrapping_add(self.step.wrapping_mul(position as i32))
    }
}

/// The number of steps in a nest of loops, saturating.
#[inline]
pub fn step_count(loops: &[LoopValues]) -> u64 {
    loops.iter().fold(1, |count, values| count.saturating_mul(values.count))
}

/// The variables' values at one step of a nest whose first loop is the innermost.
pub fn point_at(loops: &[LoopValues], mut step: u64) -> impl Iterator<Item = i32> {
    loops.iter().map(move |values| {
        let count = values.count.max(1);
        let position = step % count;
        step /= count;
        values.at(position)
    })
}
