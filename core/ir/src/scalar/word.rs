//! The Func IR's operations on values of up to 32 bits, each held in one [word](super::Scalar::word).
//!
//! These are always inlined, so that a loop over one operation and type compiles to just that case.

use super::{BinaryOp, Type, UnaryOp};

#[inline(always)]
pub fn cast(from: Type, to: Type, bits: u32) -> u32 {
    match (from.is_float(), to) {
        (true, Type::Bool) => (f32::from_bits(bits) != 0.0).into(),
        (true, Type::F16 | Type::F32) => round_to(to, f32::from_bits(bits)),
        (true, Type::U32) => f32::from_bits(bits) as u32,
        (true, _) => {
            let (min, max) = to.integer_range();
            (f32::from_bits(bits) as i32).clamp(min as i32, max as i32) as u32
        }
        (false, Type::Bool) => (bits != 0).into(),
        (false, Type::F16 | Type::F32) if from == Type::U32 => round_to(to, bits as f32),
        (false, Type::F16 | Type::F32) => round_to(to, bits as i32 as f32),
        (false, _) => wrap(to, bits),
    }
}

#[inline(always)]
pub fn unary(op: UnaryOp, ty: Type, bits: u32) -> u32 {
    if ty.is_float() {
        return round_to(ty, float_unary(op, f32::from_bits(bits)));
    }
    match op {
        UnaryOp::Not if ty == Type::Bool => bits ^ 1,
        UnaryOp::Not => wrap(ty, !bits),
        UnaryOp::Neg => wrap(ty, bits.wrapping_neg()),
        UnaryOp::Abs if ty.is_signed_integer() => wrap(ty, (bits as i32).unsigned_abs()),
        UnaryOp::Abs | UnaryOp::Bitcast => bits,
        UnaryOp::Count(count) => count.apply(bits.into(), ty.bits()),
        _ => unreachable!("{op:?} takes a float"),
    }
}

/// `ty` is the left operand's type.
#[inline(always)]
pub fn binary(op: BinaryOp, ty: Type, left: u32, right: u32) -> u32 {
    if ty.is_float() {
        return float_binary(op, ty, f32::from_bits(left), f32::from_bits(right));
    }
    let is_signed = ty.is_signed_integer();
    let is_less = if is_signed { (left as i32) < (right as i32) } else { left < right };
    let (min, max) = if is_less { (left, right) } else { (right, left) };
    match op {
        BinaryOp::Add => wrap(ty, left.wrapping_add(right)),
        BinaryOp::Sub => wrap(ty, left.wrapping_sub(right)),
        BinaryOp::Mul => wrap(ty, left.wrapping_mul(right)),
        BinaryOp::Div | BinaryOp::Rem if right == 0 => 0,
        BinaryOp::Div if is_signed => wrap(ty, (left as i32).wrapping_div_euclid(right as i32) as u32),
        BinaryOp::Div => left / right,
        BinaryOp::Rem if is_signed => (left as i32).wrapping_rem_euclid(right as i32) as u32,
        BinaryOp::Rem => left % right,
        BinaryOp::Min => min,
        BinaryOp::Max => max,
        BinaryOp::Absd => max.wrapping_sub(min),
        BinaryOp::Shl => wrap(ty, left.wrapping_shl(right)),
        BinaryOp::Shr if is_signed => (left as i32).wrapping_shr(right) as u32,
        BinaryOp::Shr => left.wrapping_shr(right),
        BinaryOp::And => left & right,
        BinaryOp::Or => left | right,
        BinaryOp::Xor => left ^ right,
        BinaryOp::Eq => (left == right).into(),
        BinaryOp::Ne => (left != right).into(),
        BinaryOp::Lt => is_less.into(),
        BinaryOp::Le => (is_less || left == right).into(),
        BinaryOp::Math(_) => unreachable!("{op:?} takes floats"),
    }
}

#[inline(always)]
fn wrap(ty: Type, bits: u32) -> u32 {
    let unused = 32 - ty.bits();
    if ty.is_signed_integer() { ((bits as i32) << unused >> unused) as u32 } else { bits << unused >> unused }
}

#[inline(always)]
fn round_to(ty: Type, value: f32) -> u32 {
    if ty == Type::F16 { half::f16::from_f32(value).to_f32().to_bits() } else { value.to_bits() }
}

#[inline(always)]
fn float_unary(op: UnaryOp, value: f32) -> f32 {
    match op {
        UnaryOp::Neg => -value,
        UnaryOp::Abs => value.abs(),
        UnaryOp::Fract => value.fract(),
        UnaryOp::Bitcast => value,
        UnaryOp::Math(function) => (function.info().evaluate)(value),
        UnaryOp::Not | UnaryOp::Count(_) => {
            unreachable!("{op:?} takes an integer")
        }
    }
}

/// With the sign of `b`, and exact if `b` is whole.
fn remainder(a: f32, b: f32) -> f32 {
    if b.fract() != 0.0 {
        return a - b * (a / b).floor();
    }
    let truncated = a % b;
    if truncated != 0.0 && (truncated < 0.0) != (b < 0.0) { truncated + b } else { truncated + 0.0 }
}

#[inline(always)]
fn float_binary(op: BinaryOp, ty: Type, a: f32, b: f32) -> u32 {
    let value = match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a * b,
        BinaryOp::Div => a / b,
        BinaryOp::Rem => remainder(a, b),
        BinaryOp::Min => a.min(b),
        BinaryOp::Max => a.max(b),
        BinaryOp::Absd => (a - b).abs(),
        BinaryOp::Math(function) => (function.info().evaluate)(a, b),
        BinaryOp::Eq => return (a == b).into(),
        BinaryOp::Ne => return (a != b).into(),
        BinaryOp::Lt => return (a < b).into(),
        BinaryOp::Le => return (a <= b).into(),
        BinaryOp::Shl | BinaryOp::Shr | BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => {
            unreachable!("{op:?} takes integers")
        }
    };
    round_to(ty, value)
}
