//! The built-in functions that have no IR node, each expanded to the operations that define it.

use tintype_ir::diagnostic::Span;
use tintype_ir::{BinaryOp, ExprId, ExprKind, Scalar, UnaryMath, UnaryOp};

use crate::operator::Operator;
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
    let one = builder.push_scalar(Scalar::from_f64(builder.pipeline.exprs[args[0]].ty, 1.0), span);
    let complement = builder.push_binary(BinaryOp::Sub, one, args[2], span);
    let from = builder.push_binary(BinaryOp::Mul, args[0], complement, span);
    let to = builder.push_binary(BinaryOp::Mul, args[1], args[2], span);
    builder.push_binary(BinaryOp::Add, from, to, span)
}

/// The sign of NaN is 0, so that the result has bounds and can be a step in an index.
pub fn sign(builder: &mut IrBuilder, args: &[Operand], span: Span) -> TypeResult<Operand> {
    let (value, ty) = (args[0], builder.type_of(args[0]));
    if ty.is_integer() {
        let low = if ty.is_signed_integer() { -1 } else { 0 };
        return builder.clamp(value, Operand::int(low, span), Operand::int(1, span), span);
    }
    let zero = Operand::int(0, span);
    let sides = [builder.binary(Operator::Gt, value, zero, span)?, builder.binary(Operator::Lt, value, zero, span)?];
    let arms = [1, -1, 0].map(|arm| builder.converted(Operand::int(arm, span), ty).into());
    builder.select(&sides, &arms, span)?.single()
}

pub fn step(builder: &mut IrBuilder, args: &[ExprId], span: Span) -> ExprId {
    let is_past = builder.push_binary(BinaryOp::Le, args[0], args[1], span);
    builder.push(ExprKind::Cast(is_past), builder.pipeline.exprs[args[0]].ty, span)
}

/// `t * t * (3 - 2 * t)`, where `t` runs from 0 to 1 between the edges.
pub fn smoothstep(builder: &mut IrBuilder, args: &[ExprId], span: Span) -> ExprId {
    use BinaryOp::{Div, Max, Min, Mul, Sub};
    let ty = builder.pipeline.exprs[args[0]].ty;
    let [zero, one, two, three] = [0, 1, 2, 3].map(|number| builder.push_scalar(Scalar::from_i64(ty, number), span));
    let mut op = |op, left, right| builder.push_binary(op, left, right, span);
    let (distance, width) = (op(Sub, args[2], args[0]), op(Sub, args[1], args[0]));
    let ratio = op(Div, distance, width);
    let raised = op(Max, ratio, zero);
    let t = op(Min, raised, one);
    let (square, doubled) = (op(Mul, t, t), op(Mul, two, t));
    let rest = op(Sub, three, doubled);
    op(Mul, square, rest)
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
    let infinity = builder.push_scalar(Scalar::from_f64(builder.pipeline.exprs[value].ty, f64::INFINITY), span);
    builder.push_binary(op, magnitude, infinity, span)
}
