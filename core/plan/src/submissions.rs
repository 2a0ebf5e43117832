//! Batches a plan's steps into submissions: short enough for the watchdog, and broken where buffers are streamed.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::slots::{LiveRange, live_ranges};
use crate::{Cursor, Plan, PortBuffer, Step, Watchdog};

/// A step costs a laptop about 10 µs, however little it does.
const MIN_STEP_OPERATIONS: u64 = 1 << 22;
/// A laptop copies a byte in the time of this many operations.
const OPERATIONS_PER_BYTE: u64 = 16;
/// Bounds the commands that a host holds at once, however many rounds a loop has.
const MAX_BATCH_STEPS: u64 = 4096;

/// Steps that go to the device together. They hold whole loops.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Submission {
    pub steps: Range<usize>,
    /// Their [duration](crate::Kernel::duration).
    pub operations: u64,
    /// The streamed inputs that its first step is the first to use.
    pub uploads: Vec<PortBuffer>,
    /// The streamed outputs that its last step is the last to use.
    pub downloads: Vec<PortBuffer>,
    /// Set if it is one loop that is too long to go whole, or is worth polling: the most steps to send at a time. Such
    /// a submission is neither the first nor the last.
    pub batch_steps: Option<usize>,
}

impl Plan {
    /// As few as possible, and at least one.
    pub fn submissions(&self, watchdog: &Watchdog) -> Vec<Submission> {
        let durations: Vec<u64> = self.kernels.iter().map(|kernel| kernel.duration(watchdog)).collect();
        let cost = |index: usize| {
            MIN_STEP_OPERATIONS.max(match self.steps[index] {
                Step::Dispatch(kernel) => durations[kernel],
                Step::Copy { from, .. } => self.buffers[from].bytes.saturating_mul(OPERATIONS_PER_BYTE),
                Step::Loop { .. } | Step::OddRounds | Step::EndLoop => 0,
            })
        };
        let is_polled =
            |step: &Step| matches!(*step, Step::Loop { rounds, until: Some(_) } if rounds > Cursor::MIN_POLL_INTERVAL);
        let (repetitions, mut transfers) = (self.repetitions(), self.transfers());
        let (mut submissions, mut start) = (Vec::<Submission>::new(), 0);
        while start < self.steps.len() {
            let (steps, (uploads, downloads)) = (start..self.end_of_step(start), std::mem::take(&mut transfers[start]));
            start = steps.end;
            let operations =
                steps.clone().map(|it| cost(it).saturating_mul(repetitions[it])).fold(0, u64::saturating_add);
            let is_batched = steps.len() > 1
                && (operations > watchdog.kernel_operations || self.steps[steps.clone()].iter().any(is_polled));
            let batch_steps = steps.clone().map(cost).max().filter(|_| is_batched);
            let batch_steps =
                batch_steps.map(|most| (watchdog.kernel_operations / most).clamp(1, MAX_BATCH_STEPS) as usize);
            let can_extend = |last: &&mut Submission| {
                let has_time = last.operations.saturating_add(operations) <= watchdog.kernel_operations;
                has_time
                    && last.downloads.is_empty()
                    && uploads.is_empty()
                    && last.batch_steps.or(batch_steps).is_none()
            };
            match submissions.last_mut().filter(can_extend) {
                Some(last) => {
                    last.steps.end = steps.end;
                    last.operations = last.operations.saturating_add(operations);
                    last.downloads = downloads;
                }
                None => submissions.push(Submission { steps, operations, uploads, downloads, batch_steps }),
            }
        }
        if submissions.first().is_none_or(|first| first.batch_steps.is_some()) {
            submissions.insert(0, Submission::default());
        }
        if submissions.last().is_some_and(|last| last.batch_steps.is_some()) {
            submissions.push(Submission { steps: start..start, ..Submission::default() });
        }
        submissions
    }

    /// For each step: the streamed buffers to upload before it, and those to download after it.
    fn transfers(&self) -> Vec<(Vec<PortBuffer>, Vec<PortBuffer>)> {
        let mut transfers = vec![(Vec::new(), Vec::new()); self.steps.len()];
        for LiveRange { buffer, first, last } in live_ranges(self) {
            match self.port_buffer(buffer) {
                Some(input) if input.port < self.signature.inputs.len() => transfers[first].0.push(input),
                Some(output) => transfers[last].1.push(output),
                None => {}
            }
        }
        transfers
    }
}
