//! Predicts each decision from what followed the same contexts before. It has only integers, so that every machine
//! predicts alike.

use crate::syntax::{CONTEXTS, ROLES, Syntax, hash};
use crate::trees::{LEAVES, Trees};

/// Of each context's hash table.
const SLOT_BITS: u32 = 17;
/// A slot serves this many levels of a tree.
const LEVELS: u32 = 4;
/// Log-odds are in 256ths, and within this.
const MAX_ODDS: i32 = 2047;
/// One for each context, and one for the node alone.
const INPUTS: usize = CONTEXTS + 1;

/// A check of the context's hash, and then for each node its latest decisions, after a leading 1.
type Slot = [u8; 1 << LEVELS];

pub struct Model {
    syntax: Syntax,
    trees: Trees,
    slots: Box<[Slot; CONTEXTS << SLOT_BITS]>,
    /// By role, context and history: the probability of `true`, in 16 bits.
    by_history: Box<[[[u16; 256]; CONTEXTS]; ROLES]>,
    by_node: Vec<u16>,
    /// The mixer's, in 65,536ths: by role, and by which contexts have been seen before.
    weights: Box<[[[i32; INPUTS]; 8 << CONTEXTS]; ROLES]>,
    /// From a probability in 12 bits to its log-odds.
    stretch: Box<[i16; 4096]>,
    /// From log-odds plus `MAX_ODDS` to a probability in 16 bits.
    squash: Box<[u16; 4096]>,
}

fn filled<T: Clone, const N: usize>(value: T) -> Box<[T; N]> {
    vec![value; N].try_into().unwrap_or_else(|_| unreachable!("it has that length"))
}

impl Model {
    pub fn new(trees: Trees, code_bytes: usize) -> Self {
        let (mut stretch, mut squash) = (filled(MAX_ODDS as i16), filled(0));
        // The odds against, in 2^-24: they start at e^8, and fall by e^(1/256) a step.
        let (mut against, mut stretched) = (2969_u64 << 24, 0);
        for (odds, probability) in (-MAX_ODDS as i16..).zip(squash.iter_mut()) {
            *probability = ((1 << 40) / (against + (1 << 24))) as u16;
            while stretched < usize::from(*probability >> 4) {
                stretch[stretched] = odds;
                stretched += 1;
            }
            against = (against * 16_711_808) >> 24;
        }
        Self {
            syntax: Syntax::new(code_bytes),
            slots: filled([0; 1 << LEVELS]),
            by_history: filled([[1 << 15; 256]; CONTEXTS]),
            by_node: vec![1 << 15; trees.branches.len()],
            weights: filled([[20_000; INPUTS]; 8 << CONTEXTS]),
            trees,
            stretch,
            squash,
        }
    }

    pub fn kind(&self) -> usize {
        self.syntax.kind()
    }

    /// Walks to the next byte. `decide` takes the probability of each decision, and gives the decision.
    #[inline(always)]
    pub fn code(&mut self, mut decide: impl FnMut(u32) -> bool) -> u8 {
        let (mut node, role) = (self.trees.roots[self.syntax.kind()], self.syntax.role() as usize);
        let (mut contexts, by_history) = (self.syntax.contexts(), &mut self.by_history[role]);
        let (mut path, trust) = (self.syntax.kind(), self.syntax.repeat.trust() as usize);
        while node >= LEAVES {
            contexts = contexts.map(|context| hash(context, path as u32));
            let slots: [usize; CONTEXTS] = std::array::from_fn(|index| {
                let at = index << SLOT_BITS | (contexts[index] >> (32 - SLOT_BITS)) as usize;
                let (slot, check) = (&mut self.slots[at], (contexts[index] >> 7) as u8 | 1);
                // A branch here would be unpredictable.
                let kept = u128::from(slot[0] == check).wrapping_neg();
                let empty = u128::from_le_bytes([1; 1 << LEVELS]) | u128::from(check);
                *slot = (u128::from_le_bytes(*slot) & kept | empty & !kept).to_le_bytes();
                at
            });
            path = 1;
            while path < 1 << LEVELS && node >= LEAVES {
                let histories = slots.map(|at| self.slots[at][path]);
                let (mut inputs, mut seen) = ([0; INPUTS], trust << CONTEXTS);
                let stretch = |probability: u16| i32::from(self.stretch[usize::from(probability >> 4)]);
                for (index, &history) in histories.iter().enumerate() {
                    inputs[index] = stretch(by_history[index][usize::from(history)]);
                    seen |= usize::from(history > 1) << index;
                }
                let by_node = &mut self.by_node[node as usize];
                inputs[CONTEXTS] = stretch(*by_node);
                let weights = &mut self.weights[role][seen];
                let odds = inputs.iter().zip(&*weights).map(|(input, weight)| input * (weight >> 4)).sum::<i32>() >> 12;
                let probability = self.squash[(odds.clamp(-MAX_ODDS, MAX_ODDS) + MAX_ODDS) as usize];

                let bit = decide(probability.into());
                let target = i32::from(bit) * 0xffff;
                let error = (target - i32::from(probability)) >> 4;
                weights.iter_mut().zip(inputs).for_each(|(weight, input)| *weight += (input * error + 0x400) >> 11);
                let learn =
                    |old: &mut u16, rate: u32| *old = (i32::from(*old) + ((target - i32::from(*old)) >> rate)) as u16;
                learn(by_node, 3);
                for (index, &history) in histories.iter().enumerate() {
                    learn(&mut by_history[index][usize::from(history)], 7);
                    self.slots[slots[index]][path] = history << 1 | history & 0x80 | u8::from(bit);
                }
                (node, path) = (self.trees.branches[node as usize][usize::from(bit)], path << 1 | usize::from(bit));
            }
        }
        self.syntax.advance(node as u8);
        node as u8
    }
}
