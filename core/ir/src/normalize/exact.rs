//! Integer operations in the narrowest type that holds their exact results.

use super::ranges::exact_range;
use crate::interval::Range;
use crate::{BinaryOp, ExprId, ExprKind, Exprs, Type, UnaryOp};

/// An expression whose type is wide enough for its exact value, and the range of that value.
#[derive(Clone, Copy)]
pub struct ExactValue {
    pub expr: ExprId,
    pub range: Range,
}

/// `own` if it holds all of `range`, and otherwise the type to widen it to.
pub fn widened_type(range: Range, own: Type) -> Type {
    match [own, Type::I32].into_iter().find(|&ty| ty.bits() >= own.bits() && Range::of_type(ty).contains(range)) {
        Some(ty) => ty,
        None if own.is_64_bit() => own,
        None if range.lo >= 0.0 && range.hi >= Range::of_type(Type::I64).hi => Type::U64,
        None => Type::I64,
    }
}

/// Whether the low bits of the result depend only on those of the operands.
pub fn is_modular(kind: &ExprKind) -> bool {
    use BinaryOp::{Add, And, Mul, Or, Shl, Sub, Xor};
    match *kind {
        ExprKind::Binary(op, ..) => matches!(op, Add | Sub | Mul | Shl | And | Or | Xor),
        ExprKind::Unary(op, _) => matches!(op, UnaryOp::Neg | UnaryOp::Not),
        _ => true,
    }
}

/// `old` with a new kind and type. The node is reused if they haven't changed.
pub fn rebuilt(exprs: &mut Exprs, old: ExprId, kind: ExprKind, ty: Type) -> ExprId {
    if (&kind, ty) == (&exprs[old].kind, exprs[old].ty) { old } else { exprs.push(kind, ty, exprs[old].span) }
}

/// Rebuilds the operation `old` on the values that `of` gives for its operands, in a type that holds its exact result.
/// Conditions, `mux` indices, shift counts and printed values are not widened.
pub fn apply(exprs: &mut Exprs, old: ExprId, of: impl Fn(ExprId) -> ExactValue) -> ExactValue {
    let (kind, own) = (exprs[old].kind.clone(), exprs[old].ty);
    let values = match kind {
        ExprKind::Cast(operand) if !own.is_integer() => {
            return ExactValue {
                expr: rebuilt(exprs, old, ExprKind::Cast(of(operand).expr), own),
                range: of(operand).range,
            };
        }
        ExprKind::Cast(operand) => {
            let ExactValue { expr, range } = of(operand);
            let ty = widened_type(range, own);
            let expr = if exprs[expr].ty == ty { expr } else { rebuilt(exprs, old, ExprKind::Cast(expr), ty) };
            return ExactValue { expr, range };
        }
        ExprKind::Unary(_, a) | ExprKind::Binary(BinaryOp::Shl | BinaryOp::Shr, a, _) => vec![a],
        ExprKind::Report { value, .. } => vec![value],
        ExprKind::Binary(_, a, b) | ExprKind::Select { then: a, otherwise: b, .. } => vec![a, b],
        ExprKind::Mux { ref arms, .. } => arms.clone(),
        _ => unreachable!("{kind:?} is no operation"),
    };
    let range = if own == Type::Bool { Range::of_type(own) } else { exact_range(&kind, |operand| of(operand).range) };
    let operands = values.iter().map(|&operand| of(operand).range).reduce(Range::union).unwrap_or(range);
    let needed = match kind {
        _ if is_modular(&kind) => range,
        ExprKind::Binary(op, ..) if op.compares() || op == BinaryOp::Absd => operands,
        _ => range.union(operands),
    };
    let working = widened_type(needed, exprs[values[0]].ty);
    let mut widened = |operand: ExprId| exprs.cast(of(operand).expr, working);
    let (kind, ty) = match kind {
        ExprKind::Binary(op @ (BinaryOp::Shl | BinaryOp::Shr), value, count) => {
            let value = widened(value);
            (ExprKind::Binary(op, value, exprs.cast(of(count).expr, Type::I32)), working)
        }
        ExprKind::Binary(op, ..) => (kind.map_operands(widened), op.result_type(working)),
        ExprKind::Mux { index, arms } => {
            let arms = arms.into_iter().map(widened).collect();
            (ExprKind::Mux { index: exprs.cast(of(index).expr, Type::I32), arms }, working)
        }
        _ => (kind.map_operands(|it| if values.contains(&it) { widened(it) } else { of(it).expr }), working),
    };
    let result = rebuilt(exprs, old, kind, ty);
    ExactValue { expr: exprs.cast(result, widened_type(range, own)), range }
}
