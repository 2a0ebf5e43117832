//! Which float quotients, roots and powers must be exact when their true value is an integer.
//!
//! A GPU's are off by an ulp or so, which matters only if something then truncates: `floor(6.0 / 3.0)` must be 2. So
//! this follows operands backwards from each truncation, as long as they could be integers.

use rustc_hash::FxHashSet;
use tintype_ir::{BinaryMath, BinaryOp, ExprId, ExprKind, Pipeline, UnaryMath, UnaryOp};

/// Gives their classes. It covers unneeded Funcs too, since a consumer may be in another part of a partitioned run.
pub fn find_exact_at_integers(pipeline: &Pipeline) -> FxHashSet<ExprId> {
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
            // A reduction's terms are seldom all integers, and they are where a pipeline spends its time.
            ExprKind::Reduce { .. } => {}
            ExprKind::Local(var) => {
                let states = exprs.loops.iter().flat_map(|each| &each.states).filter(|state| state.var == var);
                pending.extend(states.flat_map(|state| state.first.into_iter().chain([state.next])));
            }
            ExprKind::Loop { id, component } => {
                pending.extend(exprs.loops[id].outcomes(component).chain(exprs.loops[id].states[component].first));
            }
            _ => pending.extend(operands),
        }
    }
    seen
}
