//! The seeded source of every choice.

use tintype_ir::{Scalar, Type};

pub struct Random(fastrand::Rng);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    /// From 0 up to, but not including, `count`.
    pub fn below(&mut self, count: usize) -> usize {
        self.0.u32(..count as u32) as usize
    }

    /// From `lo` to `hi`, both included.
    pub fn between(&mut self, lo: i64, hi: i64) -> i64 {
        self.0.i64(lo..=hi)
    }

    /// Any value of an integer type or `bool`. Those of 64 bits come in every length.
    pub fn integer(&mut self, ty: Type) -> i128 {
        let (lo, hi) = ty.integer_range();
        let shift = if ty.is_64_bit() { self.below(64) } else { 0 };
        Scalar::from_i128(ty, self.0.i128(lo..=hi) >> shift).to_i128()
    }

    pub fn percent(&mut self, chance: usize) -> bool {
        self.below(100) < chance
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        self.0.shuffle(items);
    }
}
