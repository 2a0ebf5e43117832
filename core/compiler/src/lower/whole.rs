//! Which quotients, roots and powers must be exact when they are whole: those that something rounds or truncates.

use rustc_hash::FxHashSet;
use tintype_ir::{BinaryMath, BinaryOp, ExprId, ExprKind, Pipeline, UnaryMath, UnaryOp};

/// Their classes. It looks at every expression, since a reader may be in another piece of a run in tiles.
pub fn seen_whole(pipeline: &Pipeline) -> FxHashSet<ExprId> {
    use UnaryMath::{Ceil, Floor, Sqrt, Trunc};
    use UnaryOp::{Abs, Fract, Math, Neg};
    let exprs = &pipeline.exprs;
    let truncated = |expr: ExprId| match exprs[expr].kind {
        ExprKind::Unary(Math(Floor | Ceil | Trunc) | Fract, operand) | ExprKind::Binary(BinaryOp::Rem, operand, _) => {
            Some(operand)
        }
        ExprKind::Cast(operand) if exprs[expr].ty.is_integer() => Some(operand),
        _ => None,
    };
    let is_fraction =
        |expr: &ExprId| matches!(exprs[*expr].kind, ExprKind::Const(value) if value.to_f64().fract() != 0.0);
    let mut pending: Vec<ExprId> = (0..exprs.len()).map(ExprId::from_index).filter_map(truncated).collect();
    let mut seen = FxHashSet::default();
    while let Some(expr) = pending.pop() {
        let operands = exprs.operands(expr);
        let is_arithmetic =
            matches!(exprs[expr].kind, ExprKind::Binary(op, ..) if op != BinaryOp::Min && op != BinaryOp::Max);
        if !exprs[expr].ty.is_float() || (is_arithmetic && operands.iter().any(is_fraction)) {
            continue;
        }
        if !seen.insert(exprs[expr].class) {
            continue;
        }
        match exprs[expr].kind {
            ExprKind::Call { func, component, .. } => {
                pending.extend(pipeline.funcs[func].stages.iter().map(|stage| stage.values[component]));
            }
            ExprKind::Unary(op, _) if !matches!(op, Neg | Abs | Math(Sqrt)) => {}
            ExprKind::Binary(BinaryOp::Math(function), ..) if function != BinaryMath::Pow => {}
            // The terms of a sum or a product are seldom all whole, and are what a pipeline spends its time on.
            ExprKind::Reduce { .. } => {}
            _ => pending.extend(operands),
        }
    }
    seen
}
