//! Handles for 64-bit values, each of which stands for a pair of words.
//!
//! A handle lets the walk treat every value as one `ValueId`. No statement ever mentions a handle, only its words.

use tintype_ir::interval::Interval;
use tintype_plan::{Binary, Op, Unary, ValueId, Word};

use super::Builder;

#[derive(Clone, Copy)]
pub(super) struct Pair {
    /// `U32`s, the low one first.
    words: [ValueId; 2],
    /// The `I32` that it was sign-extended from.
    source: Option<ValueId>,
}

impl Builder {
    pub fn pair(&mut self, words: [ValueId; 2]) -> ValueId {
        let words = words.map(|word| {
            let (word, range) = (self.bitcast(word, Word::U32), self.range(word));
            if range.lo == range.hi { self.uint(range.lo as u32) } else { word }
        });
        let handle = self.create(Op::Bound, Word::U32);
        self.pairs.insert(handle, Pair { words, source: None });
        handle
    }

    pub fn sign_extend(&mut self, value: ValueId) -> ValueId {
        let sign = self.binary_imm(Binary::Shr, value, 31);
        let handle = self.pair([value, sign]);
        self.pairs.entry(handle).and_modify(|pair| pair.source = Some(value));
        handle
    }

    /// The pair that holds an `F64`.
    pub fn split_f64(&mut self, value: ValueId) -> ValueId {
        let words = [Unary::LowWord, Unary::HighWord].map(|op| self.convert(op, value, Word::U32));
        self.pair(words)
    }

    /// The `F64` that a pair holds.
    pub fn join_f64(&mut self, pair: ValueId) -> ValueId {
        let [low, high] = self.halves(pair);
        match (self.op(low), self.op(high)) {
            (Op::Unary(Unary::LowWord, whole), Op::Unary(Unary::HighWord, same)) if whole == same => whole,
            _ => self.intern(Op::Binary(Binary::JoinWords, low, high), Word::F64),
        }
    }

    pub fn is_pair(&self, value: ValueId) -> bool {
        !self.pairs.is_empty() && self.pairs.contains_key(&value)
    }

    pub fn halves(&self, pair: ValueId) -> [ValueId; 2] {
        self.pairs[&pair].words
    }

    /// A value's one or two words.
    pub fn words(&self, value: ValueId) -> Vec<ValueId> {
        if self.is_pair(value) { self.halves(value).into() } else { vec![value] }
    }

    /// An `I32` whose sign extension is the pair, if range analysis finds one.
    pub fn as_one_word(&mut self, pair: ValueId) -> Option<ValueId> {
        let Pair { words: [low, high], source } = self.pairs[&pair];
        let top_bit = Interval::new(i64::from(i32::MAX) + 1, u32::MAX.into());
        let is_extension = match self.const_bits(high) {
            Some(0) => self.range(low).hi < top_bit.lo,
            Some(u32::MAX) => self.is_within(low, top_bit),
            _ => false,
        };
        source.or_else(|| is_extension.then(|| self.bitcast(low, Word::I32)))
    }

    pub(super) fn select_pair(&mut self, condition: ValueId, then: ValueId, otherwise: ValueId) -> ValueId {
        if let (Some(then), Some(otherwise)) = (self.as_one_word(then), self.as_one_word(otherwise)) {
            let chosen = self.select(condition, then, otherwise);
            return self.sign_extend(chosen);
        }
        let words = [0, 1].map(|half| self.select(condition, self.halves(then)[half], self.halves(otherwise)[half]));
        self.pair(words)
    }
}
