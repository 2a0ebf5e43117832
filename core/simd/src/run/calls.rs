//! The vector machine's calls: operations from memory to memory, which loop over a block's vectors.

use fearless_simd::prelude::*;

use super::block::{Block, Context};
use super::{accesses, math};
use crate::code::Call;
use crate::op::{MAX_U32_FLOAT, Op, apply};

#[inline(always)]
pub fn run<S: Simd>(simd: S, context: &Context, call: &Call, block: Block) {
    // Each is a function of its own, which keeps their prologues short.
    macro_rules! outlined {
        ($function:path) => {{
            #[inline(never)]
            fn outlined<S: Simd>(simd: S, context: &Context, call: &Call, block: Block) {
                simd.vectorize(
                    #[inline(always)]
                    move || $function(simd, context, call, block),
                );
            }
            outlined(simd, context, call, block)
        }};
    }
    match call.op {
        Op::Load => outlined!(accesses::load),
        Op::Gather => outlined!(accesses::gather),
        Op::Interleave => outlined!(accesses::interleave),
        Op::Store | Op::Scatter | Op::Atomic => outlined!(accesses::write),
        _ => outlined!(compute),
    }
}

#[inline(always)]
fn compute<S: Simd>(simd: S, context: &Context, call: &Call, block: Block) {
    let (result, a, b) = (context.result::<S>(block), call.args[0], call.args[1]);
    let (a, b) = (context.words::<S>(a, block), context.words::<S>(b, block));
    macro_rules! each {
        ($ty:ident, |$x:ident $(, $y:ident)?| $value:expr) => {
            for i in 0..block.vectors::<S>() {
                let $x: S::$ty = a.load(simd, i);
                $(let $y: S::$ty = b.load(simd, i);)?
                result.store(i, $value);
            }
        };
    }
    match call.op {
        Op::Exp => each!(f32s, |x| math::exp::<S>(x)),
        Op::Exp2 => each!(f32s, |x| math::exp2::<S>(x)),
        Op::Log | Op::Log2 => each!(f32s, |x| math::log::<S>(x, call.op == Op::Log2)),
        Op::Sin | Op::Cos => {
            let mut is_far = S::mask32s::splat(simd, false);
            each!(f32s, |x| {
                is_far |= x.abs().simd_gt(math::MAX_ANGLE);
                math::sin::<S>(x, u32::from(call.op == Op::Cos))
            });
            if is_far.any_true() {
                lane_by_lane::<S>(context, call, block, |x| f32::from_bits(x).abs() > math::MAX_ANGLE);
            }
        }
        Op::Tanh => each!(f32s, |x| math::tanh::<S>(x)),
        Op::Pow => each!(f32s, |x, y| math::pow::<S>(x, y)),
        Op::Atan2 => each!(f32s, |y, x| math::atan2::<S>(y, x)),
        Op::FromU32 => each!(u32s, |x| S::f32s::float_from(x)),
        Op::ToU32 => each!(f32s, |x| S::u32s::truncate_from(x.max_precise(0.0).min(MAX_U32_FLOAT))),
        Op::PackHalf => each!(u32s, |x| math::pack_half::<S>(x)),
        Op::UnpackHalf => each!(u32s, |x| math::unpack_half::<S>(x)),
        Op::UDiv => each!(u32s, |x, y| math::divide::<S>(x, y)),
        Op::Shl => each!(u32s, |x, y| x << (y & 31)),
        Op::Shr => each!(i32s, |x, y| x >> (y & 31)),
        Op::UShr => each!(u32s, |x, y| x >> (y & 31)),
        Op::Popcount => each!(u32s, |x| x.count_ones()),
        Op::DAdd
        | Op::DSub
        | Op::DMul
        | Op::DDiv
        | Op::DSqrt
        | Op::DEq
        | Op::DLt
        | Op::DLe
        | Op::DFromF32
        | Op::DToF32 => {
            compute_doubles(simd, context, call, block);
        }
        _ => lane_by_lane::<S>(context, call, block, |_| true),
    }
}

#[inline(always)]
fn compute_doubles<S: Simd>(simd: S, context: &Context, call: &Call, block: Block) {
    let (low, high) = (context.result::<S>(block), context.words::<S>(call.high, block));
    let [a, b, c, d] = call.args;
    let args = [
        context.words::<S>(a, block),
        context.words::<S>(b, block),
        context.words::<S>(c, block),
        context.words::<S>(d, block),
    ];
    for i in 0..block.vectors::<S>() {
        let (x0, x1) = args[0].load::<S, S::u32s>(simd, i).interleave(args[1].load::<S, S::u32s>(simd, i));
        let (y0, y1) = args[2].load::<S, S::u32s>(simd, i).interleave(args[3].load::<S, S::u32s>(simd, i));
        let [x0, x1, y0, y1]: [S::f64s; 4] = [x0.bitcast(), x1.bitcast(), y0.bitcast(), y1.bitcast()];
        let (first, second): (S::f64s, S::f64s) = match call.op {
            Op::DAdd => (x0 + y0, x1 + y1),
            Op::DSub => (x0 - y0, x1 - y1),
            Op::DMul => (x0 * y0, x1 * y1),
            Op::DDiv => (x0 / y0, x1 / y1),
            Op::DSqrt => (x0.sqrt(), x1.sqrt()),
            Op::DEq => (x0.simd_eq(y0).to_vector().bitcast(), x1.simd_eq(y1).to_vector().bitcast()),
            Op::DLt => (x0.simd_lt(y0).to_vector().bitcast(), x1.simd_lt(y1).to_vector().bitcast()),
            Op::DLe => (x0.simd_le(y0).to_vector().bitcast(), x1.simd_le(y1).to_vector().bitcast()),
            Op::DFromF32 => args[0].load::<S, S::f32s>(simd, i).widen(),
            _ => {
                low.store(i, x0.narrow(x1));
                continue;
            }
        };
        let words = first.bitcast::<S::u32s>().deinterleave(second.bitcast::<S::u32s>());
        high.store(i, words.1);
        low.store(i, words.0);
    }
}

/// Computes the lanes whose first argument is `wanted`, as the scalar machine would.
#[inline(never)]
fn lane_by_lane<S: Simd>(context: &Context, call: &Call, block: Block, wanted: fn(u32) -> bool) {
    let (low, high) = (context.result::<S>(block), context.words::<S>(call.high, block));
    let args = call.args.map(|arg| context.words::<S>(arg, block));
    for at in (0..block.lanes).map(|lane| 4 * lane).filter(|&at| wanted(args[0].get(at, 4))) {
        let result = apply(call.op, args.map(|arg| arg.get(at, 4)));
        high.set(at, 4, (result >> 32) as u32);
        low.set(at, 4, result as u32);
    }
}
