//! What a plan asks of a device: memory, and roughly how long each kernel keeps it busy.

use super::{Block, BufferId, Kernel, Plan, Role, Step, Stmt, slots};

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

impl Kernel {
    /// The statements that all its threads run, if each takes the longer side of every branch.
    pub fn operations(&self) -> u64 {
        let threads = self.grid.iter().chain(&self.workgroup_size);
        threads.fold(operations(&self.body), |total, &count| total.saturating_mul(count.into()))
    }
}

fn operations(block: &Block) -> u64 {
    let statement = |stmt: &Stmt| {
        let rounds = if let Stmt::For { count, .. } = stmt { u64::from(*count) } else { 1 };
        stmt.inner_blocks().map(operations).max().unwrap_or(0).saturating_add(1).saturating_mul(rounds)
    };
    block.iter().map(statement).fold(0, u64::saturating_add)
}
