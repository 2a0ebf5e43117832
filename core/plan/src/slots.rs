//! Memory reuse: a linear scan over live ranges lets transient buffers share allocations.

use crate::{BufferId, Plan, Step};

/// One allocation, and the buffers that take turns in it.
#[derive(Debug, Default)]
pub struct Slot {
    pub bytes: u64,
    pub buffers: Vec<BufferId>,
    /// The first step at which it is free.
    free_from: usize,
}

/// The steps from a buffer's first use to its last, both included.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LiveRange {
    pub buffer: BufferId,
    pub first: usize,
    pub last: usize,
}

/// Gives a slot to every intermediate or streamed buffer that some step uses.
pub fn assign(plan: &Plan) -> Vec<Slot> {
    let mut slots: Vec<Slot> = Vec::new();
    for LiveRange { buffer, first, last } in live_ranges(plan) {
        let bytes = plan.buffers[buffer].bytes;
        // Best fit: the smallest free slot that is large enough, or else the one that has to grow least.
        let free = (0..slots.len()).filter(|&slot| slots[slot].free_from <= first);
        let best = free.min_by_key(|&slot| (slots[slot].bytes < bytes, slots[slot].bytes.abs_diff(bytes)));
        let slot = match best {
            Some(slot) => &mut slots[slot],
            None => slots.push_mut(Slot::default()),
        };
        slot.bytes = slot.bytes.max(bytes);
        slot.buffers.push(buffer);
        slot.free_from = last + 1;
    }
    slots
}

/// Those of the transient buffers, in order of first use.
pub(crate) fn live_ranges(plan: &Plan) -> Vec<LiveRange> {
    let mut ranges: Vec<Option<LiveRange>> = vec![None; plan.buffers.len()];
    for (now, step) in plan.steps.iter().enumerate() {
        for buffer in plan.buffers_used_by(*step).into_iter().filter(|&id| plan.buffers[id].role.is_transient()) {
            ranges[buffer.index()].get_or_insert(LiveRange { buffer, first: now, last: now }).last = now;
        }
    }
    let mut ranges: Vec<_> = ranges.into_iter().flatten().collect();
    // What is used both inside a loop and outside it must last through all of its rounds.
    for start in (0..plan.steps.len()).filter(|&step| matches!(plan.steps[step], Step::Loop { .. })) {
        let end = plan.end_of_step(start) - 1;
        let is_inside = |step: usize| (start..=end).contains(&step);
        for range in ranges.iter_mut().filter(|range| is_inside(range.first) != is_inside(range.last)) {
            (range.first, range.last) = (range.first.min(start), range.last.max(end));
        }
    }
    tintype_ir::sort::by_key(&mut ranges, |range| range.first);
    ranges
}

impl Plan {
    /// The device memory that a run takes, with its transient buffers in slots.
    pub fn memory_bytes(&self) -> u64 {
        let persistent = self.buffers.iter().filter(|buffer| !buffer.role.is_transient());
        persistent.map(|buffer| buffer.bytes).fold(self.transient_bytes(), u64::saturating_add)
    }

    /// The part of that which the slots take.
    pub fn transient_bytes(&self) -> u64 {
        assign(self).into_iter().map(|slot| slot.bytes).fold(0, u64::saturating_add)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Buffer, Role};

    /// Each slot's size and buffers, for buffers of these sizes and steps that each use two of them.
    fn slots(sizes: &[u64], steps: &[(usize, usize)]) -> Vec<(u64, Vec<usize>)> {
        let mut plan = Plan::default();
        let buffer = |&bytes| plan.buffers.push(Buffer { name: String::new(), bytes, role: Role::Intermediate });
        let ids: Vec<_> = sizes.iter().map(buffer).collect();
        plan.steps =
            steps.iter().map(|&(from, to)| Step::Copy { from: ids[from], to: ids[to], offset_bytes: 0 }).collect();
        assign(&plan).iter().map(|slot| (slot.bytes, slot.buffers.iter().map(|id| id.index()).collect())).collect()
    }

    #[test]
    fn a_chain_needs_two_slots() {
        let chain = slots(&[16, 32, 48, 16, 16], &[(0, 1), (1, 2), (2, 3), (3, 4)]);
        assert_eq!(chain, [(48, vec![0, 2, 4]), (32, vec![1, 3])]);
    }

    #[test]
    fn a_buffer_keeps_its_slot_until_its_last_use() {
        let skip = slots(&[16, 16, 16, 16], &[(0, 1), (1, 2), (0, 3)]);
        assert_eq!(skip, [(16, vec![0]), (16, vec![1, 3]), (16, vec![2])]);
    }
}
