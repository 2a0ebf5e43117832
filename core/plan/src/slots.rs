//! Lets intermediate buffers whose lives don't overlap share memory.

use super::{BufferId, Plan};

/// One allocation, and the buffers that take turns in it.
#[derive(Debug, Default)]
pub struct Slot {
    pub bytes: u64,
    pub tenants: Vec<BufferId>,
    /// The first step at which it is vacant.
    free_from: usize,
}

/// Houses every intermediate buffer that some step uses.
pub fn assign(plan: &Plan) -> Vec<Slot> {
    let mut slots: Vec<Slot> = Vec::new();
    for (buffer, first, last) in lives(plan) {
        let bytes = plan.buffers[buffer].bytes;
        // The smallest vacant slot that fits, or else the one that has to grow least.
        let vacant = (0..slots.len()).filter(|&slot| slots[slot].free_from <= first);
        let best = vacant.min_by_key(|&slot| (slots[slot].bytes < bytes, slots[slot].bytes.abs_diff(bytes)));
        let slot = match best {
            Some(slot) => &mut slots[slot],
            None => slots.push_mut(Slot::default()),
        };
        slot.bytes = slot.bytes.max(bytes);
        slot.tenants.push(buffer);
        slot.free_from = last + 1;
    }
    slots
}

/// The intermediate buffers and streamed windows with their first and last steps, in order of first use.
pub fn lives(plan: &Plan) -> Vec<(BufferId, usize, usize)> {
    let is_passing = plan.passing_buffers();
    let mut lives: Vec<Option<(BufferId, usize, usize)>> = vec![None; plan.buffers.len()];
    for (now, step) in plan.steps.iter().enumerate() {
        for buffer in plan.buffers_of(*step).into_iter().filter(|buffer| is_passing[buffer.index()]) {
            let (_, _, last) = lives[buffer.index()].get_or_insert((buffer, now, now));
            *last = now;
        }
    }
    let mut lives: Vec<_> = lives.into_iter().flatten().collect();
    lives.sort_by_key(|&(_, first, _)| first);
    lives
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Buffer, Role, Step};

    /// Each slot's size and tenants, for buffers of these sizes and steps that each use two of them.
    fn slots(sizes: &[u64], steps: &[(usize, usize)]) -> Vec<(u64, Vec<usize>)> {
        let mut plan = Plan::default();
        let buffer = |&bytes| plan.buffers.push(Buffer { name: String::new(), bytes, role: Role::Intermediate });
        let ids: Vec<_> = sizes.iter().map(buffer).collect();
        plan.steps =
            steps.iter().map(|&(from, to)| Step::Copy { from: ids[from], to: ids[to], offset_bytes: 0 }).collect();
        assign(&plan).iter().map(|slot| (slot.bytes, slot.tenants.iter().map(|id| id.index()).collect())).collect()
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
