//! Counts a run's operations, which are instructions times the points that they work on.

use super::routine::{Instruction, Routine};
use tintype_ir::evaluate::step_count;

/// A few milliseconds' work.
const REPORT_EVERY: u64 = 1 << 20;

/// Tells `report` the operations done so far and the total.
pub struct Meter<'a> {
    report: &'a dyn Fn(f64, f64),
    total: f64,
    reported: f64,
    unreported: u64,
}

impl<'a> Meter<'a> {
    pub fn start(report: &'a dyn Fn(f64, f64), total: f64) -> Self {
        report(0.0, total);
        Self { report, total, reported: 0.0, unreported: 0 }
    }

    #[inline]
    pub fn count(&mut self, instructions: usize, points: usize) {
        self.unreported += instructions as u64 * points as u64;
        if self.unreported >= REPORT_EVERY {
            self.reported += std::mem::take(&mut self.unreported) as f64;
            (self.report)(self.reported, self.total);
        }
    }
}

impl Routine {
    /// With its loops' bodies once each, and the store of its result.
    pub fn length(&self) -> usize {
        self.instructions.len() + 1
    }

    /// The operations of one step at one point, without those of the Funcs that it calls.
    pub fn operations(&self) -> f64 {
        let (mut total, mut enclosing, mut times) = (1.0, Vec::new(), 1.0);
        for instruction in &self.instructions {
            total += times;
            match instruction {
                Instruction::Enter(loops) => {
                    enclosing.push(times);
                    times *= step_count(&loops.axes) as f64;
                }
                Instruction::Repeat(..) => times = enclosing.pop().expect("the loops were entered"),
                _ => {}
            }
        }
        total
    }
}
