//! The vector machine. Its accumulator is a block of vectors that stays in registers from one instruction to the next.
//!
//! That holds only while every index into the accumulator is a constant after unrolling, and while the accumulator is
//! dead across every call, so that the compiler never has to spill it.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::block::{Block, Context, locate, unrolled, vector_bytes};
use super::calls;
use crate::code::{Instruction, Opcode, block_vectors};
use crate::op::MAX_I32_FLOAT;

/// Runs a segment over these lanes: in the largest blocks, and what is left in the smallest that holds it.
#[inline(always)]
pub fn run<S: Simd>(simd: S, context: &mut Context, lanes: Range<u32>) {
    let vector_lanes = vector_bytes::<S>() / 4;
    let vectors = const { block_vectors(vector_bytes::<S>() / 4) };
    if vectors == 8 {
        return run_blocks::<S, 8>(simd, context, lanes);
    }
    let left = (lanes.end - lanes.start) % (vectors * vector_lanes);
    let middle = lanes.end - if left > 8 * vector_lanes { 0 } else { left };
    if lanes.start < middle {
        match vectors {
            12 => run_blocks::<S, 12>(simd, context, lanes.start..middle),
            _ => run_blocks::<S, 16>(simd, context, lanes.start..middle),
        }
    }
    match (lanes.end - middle).div_ceil(vector_lanes) {
        0 => {}
        1..=4 => run_blocks::<S, 4>(simd, context, middle..lanes.end),
        _ => run_blocks::<S, 8>(simd, context, middle..lanes.end),
    }
}

#[inline(never)]
fn run_blocks<S: Simd, const N: usize>(simd: S, context: &mut Context, lanes: Range<u32>) {
    // No code is made for the sizes that an instruction set doesn't use.
    if const { is_used(N as u32, block_vectors(vector_bytes::<S>() / 4)) } {
        simd.vectorize(
            #[inline(always)]
            || {
                let (block_lanes, mut first) = (N as u32 * vector_bytes::<S>() / 4, lanes.start);
                while first < lanes.end {
                    // The temporaries don't move with the lanes.
                    context.cursors[0].bias = (4 * first).wrapping_neg();
                    run_block::<S, N>(simd, context, Block { first, lanes: block_lanes.min(lanes.end - first) });
                    first += block_lanes;
                }
            },
        );
    }
}

const fn is_used(vectors: u32, most: u32) -> bool {
    vectors == most || (most > 8 && vectors <= 8)
}

#[inline(always)]
fn run_block<S: Simd, const N: usize>(simd: S, context: &Context, block: Block) {
    let (cursors, registers) = (&*context.cursors, context.registers);
    let block_lanes = N as u32 * vector_bytes::<S>() / 4;
    let zero = S::u32s::splat(simd, 0);
    let (mut acc, temporaries) = ([zero; N], cursors[0].span);

    // The block of an operand whose lanes are this many bytes apart.
    macro_rules! bytes {
        ($operand:expr, $step:expr) => {{
            let (span, at) = locate(cursors, *$operand, $step * block.first);
            span.slice(at, $step * block_lanes)
        }};
    }
    // `fetch` finds an operand, and `vector` then gives one of its vectors.
    macro_rules! fetch {
        (M $operand:expr) => {
            bytes!($operand, 4)
        };
        (K $operand:expr) => {
            S::u32s::splat(simd, registers[$operand.offset as usize])
        };
    }
    macro_rules! vector {
        (M $fetched:ident, $i:expr) => {
            $fetched.load::<S, S::u32s>(simd, $i)
        };
        (K $fetched:ident, $i:expr) => {
            $fetched
        };
    }
    // Replaces each vector `$x` of the accumulator. It and the operands are taken as vectors of type `$ty`.
    macro_rules! each {
        ($ty:ident, |$x:ident $(, $name:ident: $kind:ident($operand:expr))*| $result:expr) => {{
            $(let $name = fetch!($kind $operand);)*
            unrolled!(i < N => {
                let $x: S::$ty = acc[i].bitcast();
                $(let $name: S::$ty = vector!($kind $name, i).bitcast();)*
                acc[i] = $result.bitcast();
            })
        }};
    }
    // The same with an operand `$m` of 1 or 2 bytes a lane.
    macro_rules! each_narrow {
        ($size:tt, $operand:expr, |$x:ident, $m:ident| $result:expr) => {{
            let bytes = bytes!($operand, $size);
            unrolled!(i < N * $size / 4 => {
                let parts = widened!($size, bytes, i);
                unrolled!(j < 4 / $size => {
                    let ($x, $m) = (acc[4 / $size * i + j], parts[j % (4 / $size)]);
                    acc[4 / $size * i + j] = $result.bitcast();
                });
            })
        }};
    }
    macro_rules! widened {
        (1, $bytes:ident, $i:ident) => {{
            let (low, high) = $bytes.load::<S, S::u8s>(simd, $i).widen();
            let (low, high) = (low.widen(), high.widen());
            [low.0, low.1, high.0, high.1]
        }};
        (2, $bytes:ident, $i:ident) => {
            <[S::u32s; 2]>::from($bytes.load::<S, S::u16s>(simd, $i).widen())
        };
    }
    // Writes the lanes in the range, which `$pack` has put in the first vectors of the accumulator.
    macro_rules! store {
        ($operand:expr, $size:literal, |$i:ident| $pack:expr) => {{
            let (span, at) = locate(cursors, *$operand, $size * block.first);
            let is_whole = block.lanes == block_lanes;
            let (to, to_at) = if is_whole { (span, at) } else { (temporaries, 0) };
            let to = to.slice(to_at, $size * block_lanes);
            unrolled!($i < N * $size / 4 => to.store($i, $pack));
            if !is_whole {
                span.rest(at).copy_from(to.slice(0, $size * block.lanes));
                unrolled!(i < N => acc[i] = if $size == 4 { to.load(simd, i) } else { zero });
            }
        }};
    }

    let mut code = context.segment.code.iter();
    // Operands are references, so that an instruction reads only the fields that it needs.
    while let Some(mut instruction) = code.next() {
        let &Instruction { opcode, ref a, ref b, .. } = instruction;
        // For the terms of a sum: goes on while the next instruction has the same opcode, with no dispatch.
        macro_rules! repeatedly {
            (|$a:ident, $b:ident| $step:expr) => {{
                let (mut $a, mut $b) = (a, b);
                loop {
                    $step;
                    let Some(next) = code.as_slice().first().filter(|next| next.opcode == opcode) else { break };
                    if instruction.save != 0 {
                        break;
                    }
                    (instruction, $a, $b) = (next, &next.a, &next.b);
                    code.next();
                }
            }};
        }
        match opcode {
            Opcode::LoadM => each!(u32s, |_x, m: M(a)| m),
            Opcode::LoadK => each!(u32s, |_x, k: K(a)| k),
            Opcode::LoadSumMM => each!(u32s, |_x, m: M(a), n: M(b)| m + n),
            Opcode::LoadFSumMM => each!(f32s, |_x, m: M(a), n: M(b)| m + n),
            Opcode::LoadFSumMK => each!(f32s, |_x, m: M(a), k: K(b)| m + k),
            Opcode::LoadFDifferenceMM => each!(f32s, |_x, m: M(a), n: M(b)| m - n),
            Opcode::LoadFProductMM => each!(f32s, |_x, m: M(a), n: M(b)| m * n),
            Opcode::LoadFProductMK => each!(f32s, |_x, m: M(a), k: K(b)| m * k),
            Opcode::LoadDifferenceMM => each!(u32s, |_x, m: M(a), n: M(b)| m - n),
            Opcode::Load1 => each_narrow!(1, a, |_x, m| m),
            Opcode::Load2 => each_narrow!(2, a, |_x, m| m),
            Opcode::FLoad1 => each_narrow!(1, a, |_x, m| float::<S>(m)),
            Opcode::FLoad2 => each_narrow!(2, a, |_x, m| float::<S>(m)),
            Opcode::Add1 => repeatedly!(|a, _b| each_narrow!(1, a, |x, m| x + m)),
            Opcode::Add2 => repeatedly!(|a, _b| each_narrow!(2, a, |x, m| x + m)),
            Opcode::AddProduct1K => {
                let k = fetch!(K b);
                each_narrow!(1, a, |x, m| x + m * k);
            }
            Opcode::AddProduct2K => {
                let k = fetch!(K b);
                each_narrow!(2, a, |x, m| x + m * k);
            }
            Opcode::FAddProduct1K => {
                let k: S::f32s = fetch!(K b).bitcast();
                each_narrow!(1, a, |x, m| float::<S>(m).mul_add(k, x.bitcast::<S::f32s>()));
            }
            Opcode::FAddProduct2K => {
                let k: S::f32s = fetch!(K b).bitcast();
                each_narrow!(2, a, |x, m| float::<S>(m).mul_add(k, x.bitcast::<S::f32s>()));
            }
            Opcode::Load8 => {
                let bytes = bytes!(a, 8);
                unrolled!(i < N => acc[i] = vector!(M bytes, 2 * i).unzip_low(vector!(M bytes, 2 * i + 1)));
            }
            Opcode::Save => {
                let to = bytes!(a, 4);
                unrolled!(i < N => to.store(i, acc[i]));
            }
            Opcode::Store1 => {
                store!(a, 1, |i| acc[4 * i].narrow(acc[4 * i + 1]).narrow(acc[4 * i + 2].narrow(acc[4 * i + 3])));
            }
            Opcode::Store2 => store!(a, 2, |i| acc[2 * i].narrow(acc[2 * i + 1])),
            Opcode::Store4 => store!(a, 4, |i| acc[i]),
            Opcode::SkipIfNone => {
                let (truths, mut any) = (fetch!(M a), zero);
                unrolled!(i < N => any |= vector!(M truths, i));
                if any.simd_eq(0).all_true() {
                    return;
                }
            }
            Opcode::Call => {
                calls::run(simd, context, &context.segment.calls[a.offset as usize], block);
                let result = temporaries.slice(0, 4 * block_lanes);
                // What an earlier call left past the last lane might be subnormal as a float, which is slow on Intel.
                for i in block.vectors::<S>()..N {
                    result.store(i, zero);
                }
                unrolled!(i < N => acc[i] = vector!(M result, i));
            }

            Opcode::AddM => repeatedly!(|a, _b| each!(u32s, |x, m: M(a)| x + m)),
            Opcode::AddK => each!(u32s, |x, k: K(a)| x + k),
            Opcode::SubM => each!(u32s, |x, m: M(a)| x - m),
            Opcode::SubK => each!(u32s, |x, k: K(a)| x - k),
            Opcode::SubFromM => each!(u32s, |x, m: M(a)| m - x),
            Opcode::SubFromK => each!(u32s, |x, k: K(a)| k - x),
            Opcode::MulM => each!(u32s, |x, m: M(a)| x * m),
            Opcode::MulK => each!(u32s, |x, k: K(a)| x * k),
            Opcode::MinM => each!(i32s, |x, m: M(a)| x.min(m)),
            Opcode::MinK => each!(i32s, |x, k: K(a)| x.min(k)),
            Opcode::MaxM => each!(i32s, |x, m: M(a)| x.max(m)),
            Opcode::MaxK => each!(i32s, |x, k: K(a)| x.max(k)),
            Opcode::UMinM => each!(u32s, |x, m: M(a)| x.min(m)),
            Opcode::UMinK => each!(u32s, |x, k: K(a)| x.min(k)),
            Opcode::UMaxM => each!(u32s, |x, m: M(a)| x.max(m)),
            Opcode::UMaxK => each!(u32s, |x, k: K(a)| x.max(k)),
            Opcode::AndM => each!(u32s, |x, m: M(a)| x & m),
            Opcode::AndK => each!(u32s, |x, k: K(a)| x & k),
            Opcode::OrM => each!(u32s, |x, m: M(a)| x | m),
            Opcode::OrK => each!(u32s, |x, k: K(a)| x | k),
            Opcode::XorM => each!(u32s, |x, m: M(a)| x ^ m),
            Opcode::XorK => each!(u32s, |x, k: K(a)| x ^ k),
            Opcode::ShlK => {
                let count = registers[a.offset as usize] & 31;
                each!(u32s, |x| x << count);
            }
            Opcode::ShrK => {
                let count = registers[a.offset as usize] & 31;
                each!(i32s, |x| x >> count);
            }
            Opcode::UShrK => {
                let count = registers[a.offset as usize] & 31;
                each!(u32s, |x| x >> count);
            }
            Opcode::EqM => each!(u32s, |x, m: M(a)| x.simd_eq(m).to_vector()),
            Opcode::EqK => each!(u32s, |x, k: K(a)| x.simd_eq(k).to_vector()),
            Opcode::LtM => each!(i32s, |x, m: M(a)| x.simd_lt(m).to_vector()),
            Opcode::LtK => each!(i32s, |x, k: K(a)| x.simd_lt(k).to_vector()),
            Opcode::GtM => each!(i32s, |x, m: M(a)| m.simd_lt(x).to_vector()),
            Opcode::GtK => each!(i32s, |x, k: K(a)| k.simd_lt(x).to_vector()),
            Opcode::ULtM => each!(u32s, |x, m: M(a)| x.simd_lt(m).to_vector()),
            Opcode::ULtK => each!(u32s, |x, k: K(a)| x.simd_lt(k).to_vector()),
            Opcode::UGtM => each!(u32s, |x, m: M(a)| m.simd_lt(x).to_vector()),
            Opcode::UGtK => each!(u32s, |x, k: K(a)| k.simd_lt(x).to_vector()),
            Opcode::Abs => each!(i32s, |x| x.abs()),
            Opcode::AddProductMM => each!(u32s, |x, m: M(a), n: M(b)| x + m * n),
            Opcode::AddProductMK => repeatedly!(|a, b| each!(u32s, |x, m: M(a), k: K(b)| x + m * k)),
            Opcode::MinMaxKK => each!(i32s, |x, k: K(a), l: K(b)| x.min(k).max(l)),
            Opcode::AddShrKK => {
                let count = registers[b.offset as usize] & 31;
                each!(i32s, |x, k: K(a)| (x + k) >> count);
            }
            Opcode::MulShrKK => {
                let count = registers[b.offset as usize] & 31;
                each!(i32s, |x, k: K(a)| (x * k) >> count);
            }
            Opcode::MulUShrKK => {
                let count = registers[b.offset as usize] & 31;
                each!(u32s, |x, k: K(a)| (x * k) >> count);
            }

            Opcode::FAddM => repeatedly!(|a, _b| each!(f32s, |x, m: M(a)| x + m)),
            Opcode::FAddK => each!(f32s, |x, k: K(a)| x + k),
            Opcode::FSubM => each!(f32s, |x, m: M(a)| x - m),
            Opcode::FSubK => each!(f32s, |x, k: K(a)| x - k),
            Opcode::FSubFromM => each!(f32s, |x, m: M(a)| m - x),
            Opcode::FSubFromK => each!(f32s, |x, k: K(a)| k - x),
            Opcode::FMulM => each!(f32s, |x, m: M(a)| x * m),
            Opcode::FMulK => each!(f32s, |x, k: K(a)| x * k),
            Opcode::FDivM => each!(f32s, |x, m: M(a)| x / m),
            Opcode::FDivK => each!(f32s, |x, k: K(a)| x / k),
            Opcode::FDivIntoM => each!(f32s, |x, m: M(a)| m / x),
            Opcode::FDivIntoK => each!(f32s, |x, k: K(a)| k / x),
            Opcode::FMinM => repeatedly!(|a, _b| each!(f32s, |x, m: M(a)| x.min_precise(m))),
            Opcode::FMaxM => repeatedly!(|a, _b| each!(f32s, |x, m: M(a)| x.max_precise(m))),
            // With a scalar that isn't NaN, these are single instructions on x86 and in wasm.
            Opcode::FMinK | Opcode::FMaxK if f32::from_bits(registers[a.offset as usize]).is_nan() => {}
            Opcode::FMinK => each!(f32s, |x, k: K(a)| at_most::<S>(x, k)),
            Opcode::FMaxK => each!(f32s, |x, k: K(a)| k.simd_lt(x).select(x, k)),
            Opcode::FEqM => each!(f32s, |x, m: M(a)| x.simd_eq(m).to_vector()),
            Opcode::FEqK => each!(f32s, |x, k: K(a)| x.simd_eq(k).to_vector()),
            Opcode::FLtM => each!(f32s, |x, m: M(a)| x.simd_lt(m).to_vector()),
            Opcode::FLtK => each!(f32s, |x, k: K(a)| x.simd_lt(k).to_vector()),
            Opcode::FGtM => each!(f32s, |x, m: M(a)| m.simd_lt(x).to_vector()),
            Opcode::FGtK => each!(f32s, |x, k: K(a)| k.simd_lt(x).to_vector()),
            Opcode::FLeM => each!(f32s, |x, m: M(a)| x.simd_le(m).to_vector()),
            Opcode::FLeK => each!(f32s, |x, k: K(a)| x.simd_le(k).to_vector()),
            Opcode::FGeM => each!(f32s, |x, m: M(a)| m.simd_le(x).to_vector()),
            Opcode::FGeK => each!(f32s, |x, k: K(a)| k.simd_le(x).to_vector()),
            Opcode::FSquare => each!(f32s, |x| x * x),
            Opcode::FSquareAddM => each!(f32s, |x, m: M(a)| x.mul_add(x, m)),
            Opcode::FAddSquaredDifferenceMM => {
                repeatedly!(|a, b| each!(f32s, |x, m: M(a), n: M(b)| (m - n).mul_add(m - n, x)))
            }
            Opcode::FAddSquaredSumMK => {
                repeatedly!(|a, b| each!(f32s, |x, m: M(a), k: K(b)| (m + k).mul_add(m + k, x)))
            }
            Opcode::FAddProductMM => repeatedly!(|a, b| each!(f32s, |x, m: M(a), n: M(b)| m.mul_add(n, x))),
            Opcode::FAddProductMK => repeatedly!(|a, b| each!(f32s, |x, m: M(a), k: K(b)| m.mul_add(k, x))),
            Opcode::FMulAddMM => each!(f32s, |x, m: M(a), n: M(b)| x.mul_add(m, n)),
            Opcode::FMulAddMK => each!(f32s, |x, m: M(a), k: K(b)| x.mul_add(m, k)),
            Opcode::FMulAddKM => each!(f32s, |x, k: K(a), m: M(b)| x.mul_add(k, m)),
            Opcode::FMulAddKK => each!(f32s, |x, k: K(a), l: K(b)| x.mul_add(k, l)),
            Opcode::Floor => each!(f32s, |x| x.floor()),
            Opcode::Ceil => each!(f32s, |x| x.ceil()),
            Opcode::Round => each!(f32s, |x| x.round_ties_even()),
            Opcode::Trunc => each!(f32s, |x| x.trunc()),
            Opcode::Sqrt => each!(f32s, |x| x.sqrt()),
            Opcode::FromI32 => each!(i32s, |x| S::f32s::float_from(x)),
            Opcode::ToI32 => each!(f32s, |x| truncate::<S>(x)),
            Opcode::SaturateToI32 => each!(f32s, |x| S::i32s::truncate_from_precise(x)),
            Opcode::ZeroNan => each!(f32s, |x| x.simd_eq(x).select(x, zero.bitcast::<S::f32s>())),
            Opcode::FMaxFMinKK => {
                if !f32::from_bits(registers[a.offset as usize]).is_nan() {
                    each!(f32s, |x, k: K(a)| k.simd_lt(x).select(x, k));
                }
                if !f32::from_bits(registers[b.offset as usize]).is_nan() {
                    each!(f32s, |x, k: K(b)| at_most::<S>(x, k));
                }
            }
            Opcode::ToI32UMinK => each!(u32s, |x, k: K(b)| truncate::<S>(x.bitcast()).bitcast::<S::u32s>().min(k)),

            Opcode::SelectMM => each!(u32s, |x, m: M(a), n: M(b)| mask::<S>(x).select(m, n)),
            Opcode::SelectMK => each!(u32s, |x, m: M(a), k: K(b)| mask::<S>(x).select(m, k)),
            Opcode::SelectKM => each!(u32s, |x, k: K(a), m: M(b)| mask::<S>(x).select(k, m)),
            Opcode::SelectKK => each!(u32s, |x, k: K(a), l: K(b)| mask::<S>(x).select(k, l)),
            Opcode::ReplaceIfMM => each!(u32s, |x, c: M(a), m: M(b)| mask::<S>(c).select(m, x)),
            Opcode::ReplaceIfMK => each!(u32s, |x, c: M(a), k: K(b)| mask::<S>(c).select(k, x)),
            Opcode::ReplaceUnlessMM => each!(u32s, |x, c: M(a), m: M(b)| mask::<S>(c).select(x, m)),
            Opcode::ReplaceUnlessMK => each!(u32s, |x, c: M(a), k: K(b)| mask::<S>(c).select(x, k)),
            Opcode::ReplaceIfKM | Opcode::ReplaceUnlessKM => {
                if (registers[a.offset as usize] != 0) == (opcode == Opcode::ReplaceIfKM) {
                    each!(u32s, |_x, m: M(b)| m);
                }
            }
            Opcode::ReplaceIfKK | Opcode::ReplaceUnlessKK => {
                if (registers[a.offset as usize] != 0) == (opcode == Opcode::ReplaceIfKK) {
                    each!(u32s, |_x, k: K(b)| k);
                }
            }
        }
        if instruction.save != 0 {
            let to = temporaries.slice(instruction.save, 4 * block_lanes);
            unrolled!(i < N => to.store(i, acc[i]));
        }
    }
}

/// `most` must not be NaN.
#[inline(always)]
fn at_most<S: Simd>(x: S::f32s, most: S::f32s) -> S::f32s {
    x.simd_lt(most).select(x, most)
}

/// What is too negative converts to the least integer everywhere.
#[inline(always)]
fn truncate<S: Simd>(x: S::f32s) -> S::i32s {
    S::i32s::truncate_from(at_most::<S>(x, S::f32s::splat(x.token(), MAX_I32_FLOAT)))
}

#[inline(always)]
fn float<S: Simd>(small: S::u32s) -> S::f32s {
    S::f32s::float_from(small.bitcast::<S::i32s>())
}

#[inline(always)]
fn mask<S: Simd>(truths: S::u32s) -> S::mask32s {
    S::mask32s::from_vector(truths.bitcast())
}
