//! The accesses that aren't contiguous: strided and upsampling loads, gathers, and masked or scattered writes.

use fearless_simd::prelude::*;

use super::atomic;
use super::block::{Block, Context, locate, vector_bytes};
use crate::code::{Call, Location};
use crate::op::Op;

/// The indices for a swizzle that gives each lane the four bytes from its offset on.
#[inline(always)]
fn bytes_from<S: Simd>(offsets: S::u32s) -> S::u8s {
    (offsets * 0x0101_0101 + 0x0302_0100).bitcast()
}

/// Loads lanes that are evenly spaced, or that repeat their elements. Above a narrow element is anything.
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
    let (span, at) = locate(context.cursors, source, step.wrapping_mul(block.first));
    if !pattern.is_dense() {
        macro_rules! of_size {
            ($size:literal) => {
                for i in 0..vectors {
                    let at = at.wrapping_add(step.wrapping_mul(i as u32 * lanes));
                    result.store(i, span.load_strided(simd, at, step as i32, $size));
                }
            };
        }
        return match pattern.size {
            1 => of_size!(1),
            2 => of_size!(2),
            _ => of_size!(4),
        };
    }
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
    match context.segment.streams[usize::from(call.args[0].stream)].pattern.size {
        1 => span.gather(simd, base, indices, 1, result),
        2 => span.gather(simd, base, indices, 2, result),
        _ => span.gather(simd, base, indices, 4, result),
    }
}

/// Stores lanes of 3, 8 or 12 bytes, from as many words as that takes.
#[inline(always)]
pub fn interleave<S: Simd>(simd: S, context: &Context, call: &Call, block: Block) {
    let step = context.segment.streams[usize::from(call.args[0].stream)].pattern.step() as u32;
    let (memory, at) = locate(context.cursors, call.args[0], step * block.first);
    let (a, b, c) = (call.args[1], call.args[2], call.args[3]);
    let (a, b, c) = (context.words::<S>(a, block), context.words::<S>(b, block), context.words::<S>(c, block));
    // A whole vector may be written only where all of its bytes are.
    let (lanes, temporaries) = (vector_bytes::<S>() / 4, context.cursors[0].span);
    let is_direct = step != 3 && block.lanes.is_multiple_of(lanes);
    let to = if is_direct { memory.rest(at) } else { temporaries };
    match step {
        3 => {
            let indices = S::u8s::from_fn(simd, |byte| (byte + byte / 3) as u8);
            for i in 0..block.vectors::<S>() {
                to.rest(3 * lanes * i as u32).store(0, a.load::<S, S::u8s>(simd, i).swizzle_dyn(indices));
            }
        }
        8 => {
            for i in 0..block.vectors::<S>() {
                let (low, high) = a.load::<S, S::u32s>(simd, i).interleave(b.load::<S, S::u32s>(simd, i));
                to.store(2 * i, low);
                to.store(2 * i + 1, high);
            }
        }
        _ => {
            for part in 0..3 {
                let words = S::u32s::from_fn(simd, |lane| lane as u32) + part * lanes;
                // A third of a small number.
                let sources = (words * 43) >> 7;
                let (indices, channel) = (bytes_from::<S>(sources << 2), words - sources * 3);
                for i in 0..block.vectors::<S>() {
                    let x = a.load::<S, S::u32s>(simd, i).swizzle_dyn(indices);
                    let y = b.load::<S, S::u32s>(simd, i).swizzle_dyn(indices);
                    let z = c.load::<S, S::u32s>(simd, i).swizzle_dyn(indices);
                    to.store(3 * i + part as usize, channel.simd_eq(0).select(x, channel.simd_eq(1).select(y, z)));
                }
            }
        }
    }
    if !is_direct {
        memory.rest(at).copy_from(temporaries.slice(0, step * block.lanes));
    }
}

/// A store, a scatter or an atomic, for the active lanes in order. An atomic's result is the old values.
#[inline(always)]
pub fn write<S: Simd>(simd: S, context: &Context, call: &Call, block: Block) {
    let pattern = context.segment.streams[usize::from(call.args[0].stream)].pattern;
    let (step, size, lanes) = (pattern.step() as u32, u32::from(pattern.size), vector_bytes::<S>() / 4);
    let (memory, base) = locate(context.cursors, call.args[0], step.wrapping_mul(block.first));
    let (values, indices) = (context.words::<S>(call.args[1], block), context.words::<S>(call.args[2], block));
    if call.op == Op::Store && size == 4 && context.segment.mask.is_none() {
        let values = values.slice(0, 4 * block.lanes);
        for (lane, [value, _]) in values.words_beside(values) {
            memory.set(base.wrapping_add(lane.wrapping_mul(step)), 4, value);
        }
        return;
    }
    let (offsets, iota) = (context.result::<S>(block), S::u32s::from_fn(simd, |lane| lane as u32));
    // No element is at this offset, which stands for a lane with nothing to do.
    let (skip, mut remaining) = (S::u32s::splat(simd, u32::MAX), 0);
    for i in 0..block.vectors::<S>() {
        let first = i as u32 * lanes;
        let mut vector = match call.op {
            Op::Store => (iota + first) * step + base,
            _ => indices.load::<S, S::u32s>(simd, i) * size + base,
        };
        if let Some(mask) = context.segment.mask {
            let is_active = S::mask32s::from_vector(context.words::<S>(mask, block).load(simd, i));
            if step == 4 && size == 4 && first + lanes <= block.lanes && is_active.all_true() {
                memory.rest(base + 4 * first).store(0, values.load::<S, S::u32s>(simd, i));
                offsets.store(i, skip);
                continue;
            }
            vector = is_active.select(vector, skip);
        }
        offsets.store(i, vector);
        remaining = block.lanes.min(first + lanes);
    }

    let (offsets, values) = (offsets.slice(0, 4 * remaining), values.slice(0, 4 * remaining));
    let is_contended =
        context.is_shared && matches!(context.locations[usize::from(pattern.memory)], Location::Buffer { .. });
    macro_rules! each {
        (|$lane:ident, $at:ident, $value:ident| $write:expr) => {
            for ($lane, [$at, $value]) in offsets.words_beside(values) {
                if $at != u32::MAX {
                    $write;
                }
            }
        };
    }
    macro_rules! update {
        ($combine:expr, $is_contended:expr) => {
            each!(|lane, at, value| offsets.set(
                4 * lane,
                4,
                atomic::update(memory, at, $combine, value, $is_contended)
            ))
        };
    }
    match (call.op, call.combine, size) {
        (Op::Atomic, Op::Add, _) if !is_contended => update!(Op::Add, false),
        (Op::Atomic, Op::FAdd, _) if !is_contended => update!(Op::FAdd, false),
        (Op::Atomic, combine, _) => update!(combine, is_contended),
        (.., 1) => each!(|_lane, at, value| memory.set(at, 1, value)),
        (.., 2) => each!(|_lane, at, value| memory.set(at, 2, value)),
        _ => each!(|_lane, at, value| memory.set(at, 4, value)),
    }
}
