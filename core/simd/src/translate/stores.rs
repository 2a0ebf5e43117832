//! What can be done with the stores of one segment: forwarding to loads, dropping those that are overwritten, and
//! merging those that interleave.

use tintype_ir::interval::Interval;

use super::graph::{Graph, Key, NodeId, ZERO};
use crate::code::Pattern;
use crate::op::Op;

/// How many earlier accesses are searched.
const WINDOW: usize = 96;

impl Graph {
    /// The latest access that may alias `key` and passes `filter`, if that is a store to the very same elements.
    fn last_store_at(&self, key: &Key, filter: fn(&Key) -> bool) -> Option<NodeId> {
        let mut recent = self.open_accesses().iter().rev().take(WINDOW);
        let &last = recent.find(|&&id| filter(&self[id].key) && self[id].key.may_alias(key))?;
        let Key { op, args: [base, ..], pattern, .. } = self[last].key;
        let is_same =
            op == Op::Store && matches!(key.op, Op::Load | Op::Store) && (base, pattern) == (key.args[0], key.pattern);
        // With no stride, lanes overwrite each other.
        (is_same && pattern.scale != 0).then_some(last)
    }

    /// What a load would give, if the segment has just stored it.
    pub fn forwarded(&self, load: &Key) -> Option<NodeId> {
        let value = self[self.last_store_at(load, Key::writes)?].key.args[1];
        // Control flow counts on a load being a vector.
        (load.pattern.size == 4 && self.is_vector(value)).then_some(value)
    }

    pub fn store(&mut self, key: Key) -> NodeId {
        if let Some(overwritten) = self.last_store_at(&key, |_| true) {
            self.nodes[overwritten].key = Key::default();
        }
        let merged = self.interleaved(&key);
        self.pin(merged.unwrap_or(key), true, Interval::UNBOUNDED)
    }

    /// If `last` completes a group of stores that fill their stride, removes the others and gives one for all.
    fn interleaved(&mut self, last: &Key) -> Option<Key> {
        let (pattern, count) = (last.pattern, last.pattern.scale);
        if last.op != Op::Store
            || !(2..=4).contains(&count)
            || matches!(pattern.step(), 6 | 16)
            || self.lanes().mask.is_some()
        {
            return None;
        }
        // The earlier ones move down, but only past stores that are known to be elsewhere.
        let mut near = [None; 7];
        for &id in
            self.open_accesses().iter().rev().take(WINDOW).filter(|&&id| self[id].key.pattern.memory == pattern.memory)
        {
            let Key { op, args: [base, ..], pattern: own, .. } = self[id].key;
            if !matches!(op, Op::Store | Op::Interleave) || base != last.args[0] || own.scale != count {
                break;
            }
            let distance = own.offset.wrapping_sub(pattern.offset);
            match (op, near.get_mut(distance.wrapping_add(3) as usize)) {
                (Op::Store, Some(place)) => _ = place.get_or_insert(id),
                (Op::Interleave, _) if distance.unsigned_abs() < 8 => break,
                _ => {}
            }
        }
        let count = count as usize;
        let first = (4 - count..=3).find(|&first| (first..first + count).all(|at| at == 3 || near[at].is_some()))?;
        let (mut args, bits) = ([last.args[0], ZERO, ZERO, ZERO], 8 * u32::from(pattern.size));
        for element in 0..count {
            let mut value = match near[first + element].filter(|_| first + element != 3) {
                Some(id) => std::mem::take(&mut self.nodes[id].key).args[1],
                None => last.args[1],
            };
            let position = element as u32 * bits;
            value = self.with(Op::And, value, u32::MAX >> (32 - bits));
            value = self.with(Op::Shl, value, position % 32);
            let word = &mut args[1 + position as usize / 32];
            *word = self.apply(Op::Add, &[value, *word]);
        }
        let pattern = Pattern { offset: pattern.offset.wrapping_add(first as i32 - 3), ..pattern };
        Some(Key { pattern, ..Key::new(Op::Interleave, &args) })
    }
}
