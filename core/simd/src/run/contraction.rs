//! The microkernel for contractions, which keeps a tile of sums in registers through many steps of their loop.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::Machine;
use super::block::{unrolled, vector_bytes};
use crate::Error;
use crate::code::{CONTRACTION_ROWS, CONTRACTION_STEPS, Contraction, Factor, ROWS, STAGING};
use crate::instruction_set::with_token;
use crate::memory::Span;

/// Some sums, and the steps to add to them.
struct Tile<'a> {
    sums: [Span<'a>; CONTRACTION_ROWS],
    /// The scalars, in a row of [`CONTRACTION_STEPS`] for each sum.
    scalars: Span<'a>,
    /// The vectors' memory, their first byte in it, and the bytes from one step's to the next's.
    vectors: Span<'a>,
    at: u32,
    stride: u32,
    steps: u32,
    lanes: u32,
}

impl Factor {
    /// Its byte at a step, for a lane.
    #[inline]
    fn at(&self, registers: &[u32], step: u32, lane: u32) -> u32 {
        let index =
            registers[self.base as usize].wrapping_add(self.offset).wrapping_add(self.stride.wrapping_mul(step));
        index.wrapping_add(lane).wrapping_mul(4)
    }
}

impl Machine<'_> {
    /// Takes the steps from `index` on until one that it can't, and gives that one's index.
    #[inline(never)]
    pub(super) fn contract(
        &mut self,
        contraction: &Contraction,
        registers: &[u32],
        mut index: u32,
        count: u32,
    ) -> Result<u32, Error> {
        let [start, end] = contraction.lanes.map(|register| registers[register as usize]);
        // Whole tiles are read, which at the end of a buffer they can't be.
        let reach = u64::from(4 * (end - start).next_multiple_of(MAX_WIDTH as u32 * self.code.geometry.vector_lanes));
        loop {
            let mut steps = (count.min(index | contraction.period_mask) - index).min(CONTRACTION_STEPS);
            for (vector, _) in &contraction.products {
                let len = u64::from(self.memories[usize::from(vector.memory)].len());
                let fits = |step: u32| u64::from(vector.at(registers, step, start)) + reach <= len;
                while steps > 0 && !(fits(index) && fits(index + steps - 1)) {
                    steps = if fits(index) { steps - 1 } else { 0 };
                }
            }
            if steps == 0 {
                return Ok(index);
            }
            for (vector, sums) in &contraction.products {
                self.add_products(vector, sums, registers, index..index + steps, start..end);
                self.spend(sums.len() * steps as usize * (1 + (end - start) as usize / 64))?;
            }
            index += steps;
        }
    }

    fn add_products(
        &self,
        vector: &Factor,
        mut sums: &[(u32, Factor)],
        registers: &[u32],
        steps: Range<u32>,
        lanes: Range<u32>,
    ) {
        let (rows, scalars) = (self.memories[usize::from(ROWS)], self.memories[usize::from(STAGING)]);
        let mut tile = Tile {
            sums: [rows; CONTRACTION_ROWS],
            scalars,
            vectors: self.memories[usize::from(vector.memory)],
            at: vector.at(registers, steps.start, lanes.start),
            stride: vector.stride.wrapping_mul(4),
            steps: steps.end - steps.start,
            lanes: lanes.end - lanes.start,
        };
        while !sums.is_empty() {
            let height = match sums.len() {
                6 | 7 | 10.. if HAS_TALL_TILES => 6,
                4.. => 4,
                2.. => 2,
                _ => 1,
            };
            for (row, (word, scalar)) in sums[..height].iter().enumerate() {
                tile.sums[row] = rows.rest(4 * (word + lanes.start));
                let packed = scalars.slice(4 * CONTRACTION_STEPS * row as u32, 4 * tile.steps);
                let (memory, at) = (self.memories[usize::from(scalar.memory)], scalar.at(registers, steps.start, 0));
                if scalar.stride == 1 {
                    packed.copy_from(memory.slice(at, packed.len()));
                } else {
                    let element =
                        |step: u32| memory.get(at.wrapping_add(step.wrapping_mul(scalar.stride).wrapping_mul(4)), 4);
                    (0..tile.steps).for_each(|step| packed.set(4 * step, 4, element(step)));
                }
            }
            with_token!(self.instruction_set, simd => multiply(simd, &tile, height));
            sums = &sums[height..];
        }
    }
}

/// The vectors across the widest tile. A row has room for that many from any lane on.
const MAX_WIDTH: usize = 8;
/// Twelve sums leave too few of 16 registers where a multiply-add is two instructions.
const HAS_TALL_TILES: bool = !cfg!(target_family = "wasm");

#[inline(never)]
fn multiply<S: Simd>(simd: S, tile: &Tile, height: usize) {
    simd.vectorize(
        #[inline(always)]
        || match height {
            6 if HAS_TALL_TILES => multiply_tiles::<S, 6, 2>(simd, tile),
            4 => multiply_tiles::<S, 4, 2>(simd, tile),
            2 => multiply_tiles::<S, 2, 4>(simd, tile),
            _ => multiply_tiles::<S, 1, MAX_WIDTH>(simd, tile),
        },
    );
}

#[inline(always)]
fn multiply_tiles<S: Simd, const HEIGHT: usize, const WIDTH: usize>(simd: S, tile: &Tile) {
    let (bytes, vector_lanes) = (WIDTH as u32 * vector_bytes::<S>(), vector_bytes::<S>() / 4);
    let (scalars, zero) = (tile.scalars.slice(0, 4 * CONTRACTION_STEPS * HEIGHT as u32), S::f32s::splat(simd, 0.0));
    let iota = S::i32s::from_fn(simd, |lane| lane as i32);
    for first in (0..tile.lanes).step_by(bytes as usize / 4) {
        let mut sums = [[zero; WIDTH]; HEIGHT];
        unrolled!(row < HEIGHT => {
            let old = tile.sums[row].slice(4 * first, bytes);
            unrolled!(i < WIDTH => sums[row][i] = old.load(simd, i));
        });
        let mut at = tile.at + 4 * first;
        for step in 0..tile.steps.min(CONTRACTION_STEPS) {
            let vectors = tile.vectors.slice(at, bytes);
            at = at.wrapping_add(tile.stride);
            unrolled!(row < HEIGHT => {
                let scalar = f32::from_bits(scalars.rest(4 * CONTRACTION_STEPS * row as u32).get(4 * step, 4));
                unrolled!(i < WIDTH => {
                    sums[row][i] = vectors.load::<S, S::f32s>(simd, i).mul_add(scalar, sums[row][i]);
                });
            });
        }
        unrolled!(row < HEIGHT => {
            let old = tile.sums[row].slice(4 * first, bytes);
            unrolled!(i < WIDTH => {
                let is_inside = iota.simd_lt(tile.lanes as i32 - (first + i as u32 * vector_lanes) as i32);
                old.store(i, is_inside.select(sums[row][i], old.load::<S, S::f32s>(simd, i)));
            });
        });
    }
}
