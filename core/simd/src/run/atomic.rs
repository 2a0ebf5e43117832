//! Atomic operations.

use std::sync::atomic::Ordering::Relaxed;

use crate::memory::Span;
use crate::op::{Op, apply};

/// Combines `value` into the word at a byte offset, and gives what it was. Only a contended word takes an atomic
/// instruction.
#[inline(always)]
pub fn update(memory: Span, at: u32, combine: Op, value: u32, is_contended: bool) -> u32 {
    let combined = |old: u32| match combine {
        Op::Add => old.wrapping_add(value),
        Op::FAdd => (f32::from_bits(old) + f32::from_bits(value)).to_bits(),
        _ => apply(combine, [old, value, 0, 0]) as u32,
    };
    if !is_contended {
        let old = memory.get(at, 4);
        memory.set(at, 4, combined(old));
        old
    } else if combine == Op::Add {
        memory.atomic(at).fetch_add(value, Relaxed)
    } else {
        // Most minima and maxima change nothing, and then the line stays shared.
        let changed = |old| Some(combined(old)).filter(|&new| new != old);
        memory.atomic(at).try_update(Relaxed, Relaxed, changed).unwrap_or_else(|old| old)
    }
}
