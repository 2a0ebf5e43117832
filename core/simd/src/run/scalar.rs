//! The scalar machine: control flow, and the arithmetic that a strip's lanes have in common.

use super::{Machine, atomic};
use crate::Error;
use crate::code::ROWS;
use crate::memory::Span;
use crate::op::{Op, evaluate};

impl Machine<'_> {
    /// Runs from instruction `next` to a barrier or to the end, and says where to go on.
    pub(super) fn run_scalar(&mut self, mut next: usize, registers: &mut [u32]) -> Result<usize, Error> {
        let (code, mut high) = (self.code, 0);
        while let Some(instruction) = code.scalar.get(next) {
            next += 1;
            let (args, immediate) = (&instruction.args, instruction.immediate);
            let (a, b) = (registers[args[0] as usize], registers[args[1] as usize]);
            // Most instructions are this one, and a branch is cheaper than a jump through the table.
            if instruction.op == Op::MulAdd {
                registers[instruction.result as usize] = a.wrapping_mul(b).wrapping_add(registers[args[2] as usize]);
                continue;
            }
            let size = u32::from(instruction.size);
            let (memory, at) = (usize::from(instruction.memory), || a.wrapping_add(immediate).wrapping_mul(size));
            let mut jump_if = |condition: bool| next = if condition { immediate as usize } else { next };
            match instruction.op {
                Op::Load => registers[instruction.result as usize] = self.memories[memory].get(at(), size),
                Op::Store => self.memories[memory].set(at(), size, b),
                Op::Atomic => {
                    let is_contended = self.is_contended(instruction.memory);
                    registers[instruction.result as usize] =
                        atomic::update(self.memories[memory], at(), instruction.combine, b, is_contended);
                }
                Op::JumpIf => jump_if(a != 0),
                Op::JumpUnless => jump_if(a == 0),
                Op::JumpUnlessLess => jump_if(a as i32 >= b as i32),
                Op::Next => {
                    registers[args[0] as usize] = a + 1;
                    if a + 1 < b {
                        self.spend(next - immediate as usize)?;
                        next = immediate as usize;
                    }
                }
                Op::Trim if a as i32 >= b as i32 => {}
                Op::Trim => {
                    let mask = self.memories[usize::from(ROWS)].rest(4 * immediate);
                    (registers[args[0] as usize], registers[args[1] as usize]) = trim(mask, a, b);
                }
                Op::Segment => {
                    let segment = &code.segments[immediate as usize];
                    self.run_segment(segment, registers, a..b);
                    self.spend(segment.code.len() * (1 + (b - a) as usize / 64))?;
                }
                Op::Contract => {
                    let contraction = &code.contractions[immediate as usize];
                    registers[args[0] as usize] = self.contract(contraction, registers, a, b)?;
                }
                Op::Barrier => break,
                Op::High => registers[instruction.result as usize] = high,
                op => {
                    let result = evaluate(op, a, b, |index| registers[args[index] as usize]);
                    (registers[instruction.result as usize], high) = (result as u32, (result >> 32) as u32);
                }
            }
        }
        Ok(next)
    }
}

/// The lanes of `start..end` from the first that is set in `mask` to the last.
#[inline(never)]
fn trim(mask: Span, mut start: u32, mut end: u32) -> (u32, u32) {
    const STRIDE: u32 = 16;
    let are_clear = |first: u32| {
        let words = mask.slice(4 * first, 4 * STRIDE);
        (0..STRIDE).fold(0, |any, lane| any | words.get(4 * lane, 4)) == 0
    };
    while start + STRIDE <= end && are_clear(start) {
        start += STRIDE;
    }
    while start < end && mask.get(4 * start, 4) == 0 {
        start += 1;
    }
    while start + STRIDE <= end && are_clear(end - STRIDE) {
        end -= STRIDE;
    }
    while start < end && mask.get(4 * (end - 1), 4) == 0 {
        end -= 1;
    }
    (start, end)
}
