//! [Folding](super::fold) for the operations that take or give an `F64`, with every value's bits in a `u64`.

use tintype_ir::UnaryMath;

use super::{Binary, Unary, Word, fold};

/// Applies any `op` to the bits of a `from`, giving the bits of a `to`.
pub fn unary(op: Unary, from: Word, to: Word, bits: u64) -> u64 {
    let number = match from {
        Word::F64 => f64::from_bits(bits),
        _ if to != Word::F64 => return fold::unary(op, from, to, bits as u32).into(),
        Word::F32 => f32::from_bits(bits as u32).into(),
        _ => from.integer(bits as u32) as f64,
    };
    match (op, to) {
        (Unary::LowWord, _) => bits & 0xffff_ffff,
        (Unary::HighWord, _) => bits >> 32,
        (Unary::Neg, _) => (-number).to_bits(),
        (Unary::Abs, _) => number.abs().to_bits(),
        (Unary::Math(UnaryMath::Sqrt), _) => number.sqrt().to_bits(),
        (_, Word::F64) => number.to_bits(),
        (_, Word::F32) => (number as f32).to_bits().into(),
        (_, Word::I32) => (number as i32 as u32).into(),
        _ => (number as u32).into(),
    }
}

/// Applies any `op` to the bits of two operands, of which the left has type `ty`.
pub fn binary(op: Binary, ty: Word, left: u64, right: u64) -> u64 {
    let (a, b) = (f64::from_bits(left), f64::from_bits(right));
    match op {
        Binary::JoinWords => right << 32 | left,
        _ if ty != Word::F64 => fold::binary(op, ty, left as u32, right as u32).into(),
        Binary::Add => (a + b).to_bits(),
        Binary::Sub => (a - b).to_bits(),
        Binary::Mul => (a * b).to_bits(),
        Binary::Div => (a / b).to_bits(),
        Binary::Eq => (a == b).into(),
        Binary::Lt => (a < b).into(),
        Binary::Le => (a <= b).into(),
        _ => unreachable!("an `F64` has no such operation"),
    }
}
