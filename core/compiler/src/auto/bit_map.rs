//! Indices that only move or drop the bits of one variable, as those of butterflies and of blocks do.
//!
//! `i ^ 16`, `i / 8 * 8`, `i % 8`, a Stockham pass's index and a bit reversal all are such, plus a constant. They are
//! recognised by their values, so their spelling doesn't matter. A mistake costs only speed.

use smallvec::SmallVec;

/// Multiples of this, reduced to the variable's range, are the values at which a map is checked.
const PROBE: i64 = 0x9e37_79b1;
const PROBES: i64 = 6;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BitMap {
    pub variable: usize,
    /// Sets of bits, with how far each moves up.
    moves: SmallVec<[(u32, i32); 2]>,
}

impl BitMap {
    pub fn shift(variable: usize, by: i32) -> Self {
        Self { variable, moves: SmallVec::from_slice(&[(u32::MAX, by)]) }
    }

    /// The map for which `index(v) = map.image(v) ^ index(0)` over `0..extent`, with `index(0)`.
    pub fn fit(variable: usize, extent: i64, mut index: impl FnMut(i64) -> Option<u32>) -> Option<(Self, u32)> {
        let (first, top) = (index(0)?, (extent - 1).checked_ilog2()?);
        let (mut map, mut taken) = (Self { variable, moves: SmallVec::new() }, 0);
        for bit in 0..=top {
            let image = index(1 << bit)? ^ first;
            if image.count_ones() > 1 || image & taken != 0 {
                return None;
            }
            // The bits that the variable lacks go with its top one.
            let (bits, by) =
                (if bit == top { u32::MAX << bit } else { 1 << bit }, image.trailing_zeros() as i32 - bit as i32);
            match map.moves.iter_mut().find(|moved| moved.1 == by) {
                _ if image == 0 => {}
                Some(moved) => moved.0 |= bits,
                None => map.moves.push((bits, by)),
            }
            taken |= image;
        }
        let mut probes = (1..=PROBES).map(|number| number * PROBE % extent).chain([extent - 1]);
        let holds = probes.all(|value| index(value) == Some(map.image(value as u32) ^ first));
        (holds && first.cast_signed() >= 0).then_some((map, first))
    }

    pub fn image(&self, bits: u32) -> u32 {
        let moved = |&(mask, by): &(u32, i32)| if by < 0 { (bits & mask) >> -by } else { (bits & mask) << by };
        self.moves.iter().map(moved).fold(0, |all, bits| all | bits)
    }

    /// The bits whose images are among `bits`.
    pub fn preimage(&self, bits: u32) -> u32 {
        let moved = |&(mask, by): &(u32, i32)| mask & if by < 0 { bits << -by } else { bits >> by };
        self.moves.iter().map(moved).fold(0, |all, bits| all | bits)
    }

    /// A number that tells maps apart, and is `None` for the identity.
    pub fn fingerprint(&self) -> Option<u32> {
        let mix = |all: u32, &(mask, by): &(u32, i32)| (all ^ mask).wrapping_mul(0x9e37_79b9).wrapping_add(by as u32);
        (self.moves[..] != [(u32::MAX, 0)]).then(|| self.moves.iter().fold(0, mix))
    }
}

/// The set bits of `bits`, each on its own, lowest first.
pub fn each_bit(bits: u32) -> impl Iterator<Item = u32> {
    let rests = std::iter::successors(Some(bits), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|&rest| rest != 0).map(|rest| rest & rest.wrapping_neg())
}

/// The lowest `count` set bits of `bits`.
pub fn lowest_bits(bits: u32, count: u32) -> u32 {
    each_bit(bits).take(count as usize).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fit(index: impl Fn(i64) -> i64) -> Option<(BitMap, u32)> {
        BitMap::fit(0, 1024, |i| Some(index(i) as u32))
    }

    #[test]
    fn butterflies_are_bit_maps_however_they_are_spelled() {
        assert_eq!(fit(|i| i ^ 16), Some((BitMap::shift(0, 0), 16)));
        assert_eq!(fit(|i| i / 32 * 32 + i % 16), fit(|i| i & !16));
        let (stockham, first) = fit(|i| i / 32 * 16 + i % 16 + 512).unwrap();
        assert_eq!((stockham.image(0b11_1111), stockham.preimage(16), first), (0b1_1111, 32, 512));
    }

    #[test]
    fn sums_that_carry_are_not() {
        assert_eq!([fit(|i| (i + 1) % 1024), fit(|i| i / 3), fit(|i| i.min(1000))], [None, None, None]);
    }
}
