//! What the kernel IR's operations compute, for constant folding and the interpreter alike.

use super::{Binary, Unary, Word};

/// Applies `op` to the bits of a `from`, giving the bits of a `to`.
pub fn unary(op: Unary, from: Word, to: Word, bits: u32) -> u32 {
    let float = f32::from_bits(bits);
    let real = |function: fn(f32) -> f32| function(float).to_bits();
    match op {
        Unary::Neg if from == Word::F32 => (-float).to_bits(),
        Unary::Neg => bits.wrapping_neg(),
        Unary::Not if from == Word::Bool => bits ^ 1,
        Unary::Not => !bits,
        Unary::Abs if from == Word::F32 => real(f32::abs),
        Unary::Abs => (bits as i32).unsigned_abs(),
        Unary::Count(count) => count.apply(bits.into(), 32),
        Unary::Math(function) => real(function.info().evaluate),
        // WGSL saturates at the largest integer that an `f32` holds exactly.
        Unary::Convert => match (from, to) {
            (Word::F32, Word::I32) => (float as i32).min(2_147_483_520) as u32,
            (Word::F32, _) => (float as u32).min(4_294_967_040),
            (Word::I32, _) => (bits as i32 as f32).to_bits(),
            _ => (bits as f32).to_bits(),
        },
        Unary::Bitcast => bits,
        Unary::PackHalf => half::f16::from_f32(float).to_bits().into(),
        Unary::Subgroup(_) => bits,
        Unary::UnpackHalf => half::f16::from_bits(bits as u16).to_f32().to_bits(),
        Unary::LowWord | Unary::HighWord => unreachable!("{op:?} takes an F64"),
    }
}

/// Applies `op` to the bits of two operands, of which the left has type `ty`.
pub fn binary(op: Binary, ty: Word, left: u32, right: u32) -> u32 {
    if ty == Word::F32 {
        return float_binary(op, f32::from_bits(left), f32::from_bits(right));
    }
    let widen = |bits: u32| if ty == Word::I32 { i64::from(bits as i32) } else { i64::from(bits) };
    let (a, b) = (widen(left), widen(right));
    match op {
        Binary::Add => left.wrapping_add(right),
        Binary::Sub => left.wrapping_sub(right),
        Binary::Mul => left.wrapping_mul(right),
        Binary::Div => left.checked_div(right).unwrap_or(0),
        Binary::Rem => left.checked_rem(right).unwrap_or(0),
        Binary::Min => a.min(b) as u32,
        Binary::Max => a.max(b) as u32,
        Binary::Shl => left << (right & 31),
        Binary::Shr => (a >> (right & 31)) as u32,
        Binary::And => left & right,
        Binary::Or => left | right,
        Binary::Xor => left ^ right,
        Binary::Eq => (a == b).into(),
        Binary::Ne => (a != b).into(),
        Binary::Lt => (a < b).into(),
        Binary::Le => (a <= b).into(),
        Binary::Math(_) | Binary::JoinWords => unreachable!("{op:?} gives a float"),
    }
}

fn float_binary(op: Binary, a: f32, b: f32) -> u32 {
    match op {
        Binary::Add => (a + b).to_bits(),
        Binary::Sub => (a - b).to_bits(),
        Binary::Mul => (a * b).to_bits(),
        Binary::Div => (a / b).to_bits(),
        Binary::Min => a.min(b).to_bits(),
        Binary::Max => a.max(b).to_bits(),
        Binary::Eq => (a == b).into(),
        Binary::Ne => (a != b).into(),
        Binary::Lt => (a < b).into(),
        Binary::Le => (a <= b).into(),
        Binary::Math(function) => (function.info().evaluate)(a, b).to_bits(),
        Binary::Rem | Binary::Shl | Binary::Shr | Binary::And | Binary::Or | Binary::Xor | Binary::JoinWords => {
            unreachable!("{op:?} takes integers")
        }
    }
}
