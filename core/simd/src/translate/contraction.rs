//! Recognises a loop that only adds products to private sums, each of a contiguous vector and a scalar from memory.
//!
//! The microkernel then goes at the top of the loop, and takes as many steps as it can. The loop's own code remains for
//! the others, such as those at which a long total folds in its residual.

use super::graph::{Graph, Item, Key, Label, NodeId, ZERO};
use crate::code::{Contraction, Factor, ROWS};
use crate::op::Op;

/// A shorter loop doesn't repay setting the microkernel up.
const MIN_STEPS: u32 = 4;
/// Bounds the search through sums that share terms.
const MAX_ADDITIONS: u32 = 512;

impl Graph {
    /// Looks at the innermost scope, which is a loop's body so far. More follows only if `rare` holds.
    pub fn try_contraction(&mut self, index: NodeId, count: NodeId, exit: Label, rare: Option<NodeId>) -> Option<()> {
        let period_mask = rare.map_or(Some(u32::MAX), |condition| self.period_mask(condition, index))?;
        let (segment, lanes) = (self.only_segment()?, self.lanes());
        if lanes.mask.is_some() || (self.number(count)? as u32).min(period_mask) < MIN_STEPS {
            return None;
        }
        let mut products: Vec<(Factor, Vec<(u32, Factor)>)> = Vec::new();
        let stores: Vec<NodeId> =
            self.segments[segment].accesses.iter().copied().filter(|&id| self[id].key.writes()).collect();
        let mut additions = 0;
        for (position, &store) in stores.iter().enumerate() {
            let Key { op, args: [base, value, ..], pattern, .. } = self[store].key;
            if op != Op::Store || pattern.memory != ROWS || base != ZERO {
                return None;
            }
            let previous = stores[..position].iter().rfind(|&&earlier| self[earlier].key.pattern == pattern);
            let (mut pending, mut totals) = (vec![value], 0);
            while let Some(term) = pending.pop() {
                let key @ Key { op, args: [a, b, ..], .. } = self[term].key;
                match op {
                    Op::FAdd if additions < MAX_ADDITIONS => {
                        pending.extend([b, a]);
                        additions += 1;
                    }
                    // It must be the sum as it is now.
                    Op::Load if key.pattern == pattern && a == ZERO && term > *previous.unwrap_or(&index) => {
                        totals += 1
                    }
                    Op::FMul if !self.is_vector(b) => {
                        let (vector, sum) =
                            (self.factor(a, index, 1)?, (pattern.offset as u32, self.factor(b, index, 0)?));
                        // A tile's sums are distinct.
                        let joins = |(own, sums): &&mut (Factor, Vec<(u32, Factor)>)| {
                            *own == vector && sums.iter().all(|it| it.0 != sum.0)
                        };
                        match products.iter_mut().find(joins) {
                            Some((_, sums)) => sums.push(sum),
                            None => products.push((vector, vec![sum])),
                        }
                    }
                    _ => return None,
                }
            }
            if totals != 1 {
                return None;
            }
        }
        if products.is_empty() {
            return None;
        }
        let lanes = [lanes.start as u32, lanes.end as u32];
        let number = self.contractions.len();
        self.contractions.push(Contraction { products, lanes, period_mask });
        self.insert_at_top(&[
            Item::Control(Op::Contract, [index, count], number),
            Item::Control(Op::JumpUnlessLess, [index, count], exit),
        ]);
        Some(())
    }

    /// The `mask` of a condition `index & mask == mask`, where that is some low bits.
    fn period_mask(&self, condition: NodeId, index: NodeId) -> Option<u32> {
        let Key { op, args: [low_bits, mask, ..], .. } = self[condition].key;
        let number =
            self.number(mask).filter(|&number| op == Op::Eq && (number as u32).wrapping_add(1).is_power_of_two())?;
        // Where the loop is no longer than one period, the masking has folded away.
        (low_bits == index || self[low_bits].key == Key::new(Op::And, &[index, mask])).then_some(number as u32)
    }

    /// A load of words that are `scale` apart along the lanes, at an index that is linear in the loop's.
    fn factor(&mut self, load: NodeId, index: NodeId, scale: i32) -> Option<Factor> {
        let Key { op, args: [base, ..], pattern, .. } = self[load].key;
        let is_plain = pattern.size == 4 && pattern.scale == scale && pattern.shift == 0 && !pattern.is_clamped;
        if op != Op::Load || pattern.memory == ROWS || !is_plain {
            return None;
        }
        let mut form = self.form(base, 1);
        let stride = form.terms.iter().find(|term| term.0 == index).map_or(0, |term| term.1);
        form.add_term(index, stride.wrapping_neg());
        if form.terms.iter().any(|term| self[term.0].depth >= self[index].depth) {
            return None;
        }
        let base = self.sum(&form.terms, form.constant) as u32;
        Some(Factor { memory: pattern.memory, base, offset: pattern.offset as u32, stride: stride as u32 })
    }
}
