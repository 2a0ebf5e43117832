//! The built-in functions that have no IR node, each expanded to the operations that define it.

use tintype_ir::diagnostic::Span;
use tintype_ir::{BinaryOp, ExprId, Scalar, Type, UnaryMath, UnaryOp};

use crate::typeck::{IrBuilder, Operand, TypeResult};

pub fn clamp(builder: &mut IrBuilder, args: &[Operand], span: Span) -> TypeResult<Operand> {
    builder.clamp(args[0], args[1], args[2], span)
}

pub fn hypot(builder: &mut IrBuilder, args: &[ExprId], span: Span) -> ExprId {
    let [first, second] = [args[0], args[1]].map(|side| builder.push_binary(BinaryOp::Mul, side, side, span));
    let sum = builder.push_binary(BinaryOp::Add, first, second, span);
    builder.push_unary(UnaryOp::Math(UnaryMath::Sqrt), sum, span)
}

/// `a * (1 - t) + b * t`, which is exact at both ends.
pub fn lerp(builder: &mut IrBuilder, args: &[ExprId], span: Span) -> ExprId {
    let one = builder.push_scalar(Scalar::from_f64(Type::F32, 1.0), span);
    let complement = builder.push_binary(BinaryOp::Sub, one, args[2], span);
    let from = builder.push_binary(BinaryOp::Mul, args[0], complement, span);
    let to = builder.push_binary(BinaryOp::Mul, args[1], args[2], span);
    builder.push_binary(BinaryOp::Add, from, to, span)
}

pub fn is_nan(builder: &mut IrBuilder, args: &[ExprId], span: Span) -> ExprId {
    builder.push_binary(BinaryOp::Ne, args[0], args[0], span)
}

pub fn is_inf(builder: &mut IrBuilder, args: &[ExprId], span: Span) -> ExprId {
    compare_with_infinity(builder, BinaryOp::Eq, args[0], span)
}

pub fn is_finite(builder: &mut IrBuilder, args: &[ExprId], span: Span) -> ExprId {
    compare_with_infinity(builder, BinaryOp::Lt, args[0], span)
}

fn compare_with_infinity(builder: &mut IrBuilder, op: BinaryOp, value: ExprId, span: Span) -> ExprId {
    let magnitude = builder.push_unary(UnaryOp::Abs, value, span);
    let infinity = builder.push_scalar(Scalar::from_f64(Type::F32, f64::INFINITY), span);
    builder.push_binary(op, magnitude, infinity, span)
}
