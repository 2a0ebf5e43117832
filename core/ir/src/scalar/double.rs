//! The Func IR's operations on `f64`s.

use super::{BinaryOp, Constant, Scalar, Type, UnaryOp};

pub fn unary(op: UnaryOp, value: f64) -> Scalar {
    let result = match op {
        UnaryOp::Math(function) => (function.info().evaluate_f64)(value),
        UnaryOp::Neg => -value,
        UnaryOp::Abs => value.abs(),
        UnaryOp::Fract => value.fract(),
        _ => unreachable!("an `f64` has no such operation"),
    };
    Scalar::from_f64(Type::F64, result)
}

pub fn binary(op: BinaryOp, a: f64, b: f64) -> Scalar {
    let result = match op {
        BinaryOp::Math(function) => (function.info().evaluate_f64)(a, b),
        BinaryOp::Min => a.min(b),
        BinaryOp::Max => a.max(b),
        BinaryOp::Absd => (a - b).abs(),
        _ => {
            let exact = Constant::Float(a).binary(op, Constant::Float(b));
            return exact.expect("the operation suits an `f64`").cast(op.result_type(Type::F64));
        }
    };
    Scalar::from_f64(Type::F64, result)
}

/// `half` may round to `f32` first, so the bits that an `f32` would drop become a sticky last bit.
pub fn to_f16(value: f64) -> half::f16 {
    const DROPPED: u64 = (1 << (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS)) - 1;
    let bits = value.to_bits();
    half::f16::from_f64(f64::from_bits((bits | ((bits & DROPPED) + DROPPED)) & !DROPPED))
}
