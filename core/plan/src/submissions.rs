//! Batches a plan's steps into submissions: short enough for the watchdog, and broken where buffers are streamed.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::slots::{LiveRange, live_ranges};
use crate::{Plan, PortBuffer, Step, Watchdog};

/// A step costs a laptop about 10 µs, however little it does.
const MIN_STEP_OPERATIONS: u64 = 1 << 22;
/// A laptop copies a byte in the time of this many operations.
const OPERATIONS_PER_BYTE: u64 = 16;

/// Steps that go to the device together.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Submission {
    pub steps: Range<usize>,
    /// Their [duration](crate::Kernel::duration).
    pub operations: u64,
    /// The streamed inputs that its first step is the first to use.
    pub uploads: Vec<PortBuffer>,
    /// The streamed outputs that its last step is the last to use.
    pub downloads: Vec<PortBuffer>,
}

impl Plan {
    /// As few as possible, and at least one.
    pub fn submissions(&self, watchdog: &Watchdog) -> Vec<Submission> {
        let durations: Vec<u64> = self.kernels.iter().map(|kernel| kernel.duration(watchdog)).collect();
        let mut submissions: Vec<Submission> = Vec::new();
        for (index, (&step, (uploads, downloads))) in self.steps.iter().zip(self.transfers()).enumerate() {
            let operations = MIN_STEP_OPERATIONS.max(match step {
                Step::Dispatch(kernel) => durations[kernel],
                Step::Copy { from, .. } => self.buffers[from].bytes.saturating_mul(OPERATIONS_PER_BYTE),
            });
            let can_extend = |last: &&mut Submission| {
                let has_time = last.operations.saturating_add(operations) <= watchdog.kernel_operations;
                has_time && last.downloads.is_empty() && uploads.is_empty()
            };
            match submissions.last_mut().filter(can_extend) {
                Some(last) => {
                    last.steps.end = index + 1;
                    last.operations = last.operations.saturating_add(operations);
                    last.downloads = downloads;
                }
                None => submissions.push(Submission { steps: index..index + 1, operations, uploads, downloads }),
            }
        }
        submissions.resize_with(submissions.len().max(1), Submission::default);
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
