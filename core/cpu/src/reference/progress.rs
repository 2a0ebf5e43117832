//! Counts a run's operations, which are instructions times the points that they work on.

use tintype_ir::evaluate::step_count;

use super::bytecode::{Instruction, Routine};

/// A few milliseconds' work.
const OPERATIONS_PER_REPORT: u64 = 1 << 20;

/// Passes the number of operations done so far, and the total, to `report`.
pub struct ProgressMeter<'a> {
    report: &'a dyn Fn(f64, f64),
    total: f64,
    reported: f64,
    unreported: u64,
}

impl<'a> ProgressMeter<'a> {
    pub fn start(report: &'a dyn Fn(f64, f64), total: f64) -> Self {
        report(0.0, total);
        Self { report, total, reported: 0.0, unreported: 0 }
    }

    #[inline]
    pub fn count(&mut self, instructions: usize, points: usize) {
        self.unreported += instructions as u64 * points as u64;
        if self.unreported >= OPERATIONS_PER_REPORT {
            self.reported += std::mem::take(&mut self.unreported) as f64;
            (self.report)(self.reported, self.total.max(self.reported));
        }
    }
}

impl Routine {
    /// The number of instructions, counting each loop body once, plus one for the store of the result.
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
                    times *= step_count(&loops.sequences) as f64;
                }
                Instruction::Repeat(..) => times = enclosing.pop().expect("the loops were entered"),
                _ => {}
            }
        }
        total
    }
}
