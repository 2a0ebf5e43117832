//! The accesses that aren't contiguous: strided and upsampling loads, gathers, and masked or scattered writes.

use fearless_simd::prelude::*;

use super::atomic;
use super::block::{Block, Context, locate, vector_bytes};
use crate::code::{Call, Location};
use crate::memory::Span;
use crate::op::Op;

/// The indices for a swizzle that gives each lane the four bytes from its offset on.
#[inline(always)]
fn bytes_from<S: Simd>(offsets: S::u32s) -> S::u8s {
    (offsets * 0x0101_0101 + 0x0302_0100).bitcast()
}

/// Loads lanes that are 3, 6, 12 or 16 bytes apart, or that repeat their elements. Above a narrow element is anything.
#[inline(always)]
pub fn load<S: Simd>(simd: S, context: &Context, call: &Call, block: Block) {
    let (source, result) = (call.args[0], context.result::<S>(block));
    let stream = &context.segment.streams[usize::from(source.stream)];
    let (pattern, lanes, vectors) = (stream.pattern, vector_bytes::<S>() / 4, block.vectors::<S>());
    let iota = S::u32s::from_fn(simd, |lane| lane as u32);
    if pattern.shift > 0 {
        let (shift, size) = (u32::from(pattern.shift), u32::from(pattern.size));
        let start = context.registers[stream.registers[1] as usize].wrapping_add(block.first);
        let (span, origin) = locate(context.cursors, source, 0);
        for i in 0..vectors {
            let position = start.wrapping_add(i as u32 * lanes);
            let at = origin.wrapping_add(((position as i32 >> shift) as u32).wrapping_mul(size));
            let offsets = ((iota + (position & ((1 << shift) - 1))) >> shift) << size.ilog2();
            let bytes: S::u8s = span.slice(at, 4 * lanes).load(simd, 0);
            result.store(i, bytes.swizzle_dyn(bytes_from::<S>(offsets)));
        }
        return;
    }
    let step = pattern.step() as u32;
    let (span, at) = locate(context.cursors, source, step * block.first);
    macro_rules! each {
        (|$($part:ident = $index:literal),+| $value:expr) => {
            for i in 0..vectors {
                let bytes = span.rest(at + i as u32 * step * lanes);
                $(let $part: S::u32s = bytes.load(simd, $index);)+
                result.store(i, $value);
            }
        };
    }
    match step {
        3 => {
            let indices = bytes_from::<S>(iota * 3);
            each!(|a = 0| a.swizzle_dyn(indices));
        }
        6 => {
            let indices = bytes_from::<S>(iota * 6);
            each!(|a = 0, b = 1| a.concat_swizzle_dyn(b, indices));
        }
        12 => {
            // The words that are wanted lie at different places in the three vectors, so a blend brings them together.
            let phase = S::u32s::from_fn(simd, |lane| lane as u32 % 3);
            let (is_in_a, is_in_b) = (phase.simd_eq(0), phase.simd_eq(3 - lanes % 3));
            let indices = bytes_from::<S>(((iota * 3) & (lanes - 1)) << 2);
            each!(|a = 0, b = 1, c = 2| is_in_a.select(a, is_in_b.select(b, c)).swizzle_dyn(indices));
        }
        _ => each!(|a = 0, b = 1, c = 2, d = 3| a.unzip_low(b).unzip_low(c.unzip_low(d))),
    }
}

/// Above a narrow element is anything.
#[inline(always)]
pub fn gather<S: Simd>(simd: S, context: &Context, call: &Call, block: Block) {
    let (indices, result) = (context.words::<S>(call.args[2], block), context.result::<S>(block));
    let (span, base) = locate(context.cursors, call.args[0], 0);
    macro_rules! of_size {
        ($size:literal) => {
            for i in 0..block.vectors::<S>() {
                result.store(i, span.gather(simd, indices.load::<S, S::u32s>(simd, i) * $size + base, $size));
            }
        };
    }
    match context.segment.streams[usize::from(call.args[0].stream)].pattern.size {
        1 => of_size!(1),
        2 => of_size!(2),
        _ => of_size!(4),
    }
}

/// A store, a scatter or an atomic, for the active lanes in order.
#[inline(always)]
pub fn write<S: Simd>(simd: S, context: &Context, call: &Call, block: Block) {
    let pattern = context.segment.streams[usize::from(call.args[0].stream)].pattern;
    let (step, size) = (pattern.step() as u32, u32::from(pattern.size));
    let (memory, base) = locate(context.cursors, call.args[0], step.wrapping_mul(block.first));
    let values = context.words::<S>(call.args[1], block);
    let indices = (call.op != Op::Store).then(|| context.words::<S>(call.args[2], block));
    let mask = context.segment.mask.map(|mask| context.words::<S>(mask, block));
    let is_buffer = matches!(context.locations[usize::from(pattern.memory)], Location::Buffer { .. });
    let lanes = vector_bytes::<S>() / 4;

    for i in 0..block.vectors::<S>() {
        let first = i as u32 * lanes;
        let mut active = u32::MAX >> (32 - lanes.min(block.lanes - first));
        if let Some(mask) = mask {
            active &= S::mask32s::from_vector(mask.load(simd, i)).to_bitmask() as u32;
        }
        let (is_whole, at) = (active == u32::MAX >> (32 - lanes), base.wrapping_add(first.wrapping_mul(step)));
        let values = values.slice(4 * first, 4 * lanes);
        if call.op == Op::Store && is_whole && size == 4 && step == 4 {
            memory.slice(at, 4 * lanes).copy_from(values);
            continue;
        }
        let mut offsets = match indices {
            Some(indices) => indices.load::<S, S::u32s>(simd, i) << size.ilog2(),
            None => S::u32s::from_fn(simd, |lane| lane as u32) * step,
        };
        offsets += at;
        let offsets = offsets.as_slice();
        match (call.op, size) {
            (Op::Atomic, _) => {
                let is_contended = context.is_shared && is_buffer;
                let olds = context.result::<S>(block).slice(4 * first, 4 * lanes);
                for_active(active, |lane| {
                    let old = atomic::update(memory, offsets[lane], call.combine, word(values, lane), is_contended);
                    olds.set(4 * lane as u32, 4, old);
                });
            }
            (_, 1) => for_active(active, |lane| memory.set(offsets[lane], 1, word(values, lane))),
            (_, 2) => for_active(active, |lane| memory.set(offsets[lane], 2, word(values, lane))),
            _ => for_active(active, |lane| memory.set(offsets[lane], 4, word(values, lane))),
        }
    }
}

#[inline(always)]
fn word(words: Span, lane: usize) -> u32 {
    words.get(4 * lane as u32, 4)
}

#[inline(always)]
fn for_active(mut lanes: u32, visit: impl Fn(usize)) {
    while lanes != 0 {
        visit(lanes.trailing_zeros() as usize);
        lanes &= lanes - 1;
    }
}
