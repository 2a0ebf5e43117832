//! How long kernels and submissions keep a device busy, so that none outlasts its watchdog.

use std::ops::Range;

use super::{Kernel, Limits, Plan, Step, Stmt};

/// A step costs a laptop about 10 µs, however little it does.
const STEP_OPERATIONS: u64 = 1 << 22;
/// A laptop copies a byte in the time of this many operations.
const OPERATIONS_PER_BYTE: u64 = 16;

/// Steps that go to the device together.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Submission {
    pub steps: Range<usize>,
    /// Their time, as the operations that the device would run in it with all its threads busy.
    pub operations: u64,
}

impl Plan {
    /// Divides the steps among as few submissions as `limits` allow, and at least one. A step for which `starts_one`
    /// holds is the first of its submission.
    pub fn submissions(&self, limits: &Limits, starts_one: impl Fn(usize) -> bool) -> Vec<Submission> {
        let durations: Vec<u64> = self.kernels.iter().map(|kernel| kernel.duration(limits)).collect();
        let mut submissions: Vec<Submission> = Vec::new();
        for (index, &step) in self.steps.iter().enumerate() {
            let operations = STEP_OPERATIONS.max(match step {
                Step::Dispatch(kernel) => durations[kernel],
                Step::Copy { from, .. } => self.buffers[from].bytes.saturating_mul(OPERATIONS_PER_BYTE),
            });
            let has_room =
                |last: &&mut Submission| last.operations.saturating_add(operations) <= limits.kernel_operations;
            match submissions.last_mut().filter(|last| has_room(last) && !starts_one(index)) {
                Some(last) => {
                    (last.steps.end, last.operations) = (index + 1, last.operations.saturating_add(operations))
                }
                None => submissions.push(Submission { steps: index..index + 1, operations }),
            }
        }
        submissions.resize_with(submissions.len().max(1), Submission::default);
        submissions
    }
}

impl Kernel {
    pub fn workgroups(&self) -> u64 {
        self.grid.iter().fold(1, |total, &count| total.saturating_mul(count.into()))
    }

    pub fn workgroup_threads(&self) -> u64 {
        self.workgroup_size.iter().fold(1, |total, &count| total.saturating_mul(count.into()))
    }

    /// The statements that a thread runs, if it takes the longer side of every branch.
    pub fn thread_operations(&self) -> u64 {
        if self.workgroups() == 0 { 0 } else { operations(&self.body) }
    }

    /// The same for all its threads together.
    pub fn operations(&self) -> u64 {
        self.thread_operations().saturating_mul(self.workgroups()).saturating_mul(self.workgroup_threads())
    }

    /// Whether one dispatch of it may outlast the watchdog.
    pub fn is_too_long(&self, limits: &Limits) -> bool {
        self.operations() > limits.kernel_operations || self.thread_operations() > limits.thread_operations
    }

    /// As in [`Submission::operations`]. A few long threads leave most of the device idle.
    pub fn duration(&self, limits: &Limits) -> u64 {
        let idle_factor = limits.kernel_operations / limits.thread_operations.max(1);
        self.operations().max(self.thread_operations().saturating_mul(idle_factor))
    }
}

impl Stmt {
    /// As in [`Kernel::thread_operations`].
    pub fn operations(&self) -> u64 {
        let rounds = if let Stmt::For { count, .. } = self { u64::from(*count) } else { 1 };
        let inner = self.inner_blocks().map(|block| operations(block)).max().unwrap_or(0);
        inner.saturating_add(1).saturating_mul(rounds)
    }
}

fn operations(block: &[Stmt]) -> u64 {
    block.iter().map(Stmt::operations).fold(0, u64::saturating_add)
}
