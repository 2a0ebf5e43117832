//! The plan itself, as lowering builds it and before it is verified.

use index_vec::IndexVec;
use serde::{Deserialize, Serialize};

use crate::{Buffer, BufferId, Kernel, Log, Signature};

/// A run fills the uniform buffer with [the params' words](Signature::uniform_words), then takes the steps in order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    pub signature: Signature,
    pub buffers: IndexVec<BufferId, Buffer>,
    pub kernels: Vec<Kernel>,
    pub steps: Vec<Step>,
    pub log: Option<Log>,
    /// The names of the Funcs in `Stmt::Evaluated`, by handle. They include those that the schedule made.
    pub func_names: Vec<String>,
    /// Whether the run was too large for the device, and was cut into parts.
    pub is_partitioned: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    /// Runs the kernel at this index over its grid.
    Dispatch(usize),
    /// Copies all of `from` into `to`, for a kernel that reads more buffers than it may bind.
    Copy {
        from: BufferId,
        to: BufferId,
        offset_bytes: u64,
    },
    /// Opens a loop. Rounds 0, 2, 4, ... take the steps as far as its `OddRounds`, and the others
    /// those from there to its `EndLoop`, so that two buffers can swap roles.
    ///
    /// Once the first word of `until` isn't 0, the loop's steps change nothing, so a host may leave it after any round.
    Loop {
        rounds: u32,
        until: Option<BufferId>,
    },
    OddRounds,
    EndLoop,
}

impl Plan {
    pub fn buffers_used_by(&self, step: Step) -> Vec<BufferId> {
        match step {
            Step::Dispatch(kernel) => self.kernels[kernel].bindings().map(|(buffer, _)| buffer).collect(),
            Step::Copy { from, to, .. } => vec![from, to],
            Step::Loop { until, .. } => until.into_iter().collect(),
            Step::OddRounds | Step::EndLoop => Vec::new(),
        }
    }
}
