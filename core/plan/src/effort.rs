//! The device memory that a plan takes.

use super::{BufferId, Plan, Role, Step, slots};

impl Plan {
    /// The device memory that a run takes, with the buffers that take turns sharing it.
    pub fn memory_bytes(&self) -> u64 {
        let lasting = self.buffers.items().iter().zip(self.passing_buffers()).filter(|(_, is_passing)| !is_passing);
        let slots = slots::assign(self).into_iter().map(|slot| slot.bytes);
        lasting.map(|(buffer, _)| buffer.bytes).chain(slots).fold(0, u64::saturating_add)
    }

    /// By buffer: whether it needs memory only from the first step that uses it to the last.
    pub(super) fn passing_buffers(&self) -> Vec<bool> {
        let mut is_passing: Vec<_> = self.buffers.items().iter().map(|each| each.role == Role::Intermediate).collect();
        for window in self.tiling.iter().flat_map(|tiling| &tiling.windows) {
            is_passing[window.buffer.index()] = window.is_streamed;
        }
        is_passing
    }

    pub(super) fn buffers_of(&self, step: Step) -> Vec<BufferId> {
        match step {
            Step::Dispatch(kernel) => self.kernels[kernel].bindings().map(|(buffer, _)| buffer).collect(),
            Step::Copy { from, to, .. } => vec![from, to],
        }
    }
}
