//! Saturating casts such as `u8_sat`, which saturate the exact result of the arithmetic inside them.

use rustc_hash::FxHashMap;
use tintype_ir::diagnostic::Span;
use tintype_ir::{BinaryOp, ExprId, ExprKind, Scalar, Type, UnaryOp};

use super::{IrBuilder, Operand, OperandKind};

impl IrBuilder {
    pub(super) fn saturating_cast(&mut self, operand: Operand, ty: Type, span: Span) -> ExprId {
        let from = self.type_of(operand);
        let mut expr = match operand.kind {
            OperandKind::Constant(value) => return self.push_scalar(value.saturate(ty), span),
            OperandKind::Typed(_) if !from.is_integer() => return self.cast(operand, ty, span),
            OperandKind::Typed(expr) => expr,
        };
        let (min, max) = ty.integer_range();
        let arithmetic = self.arithmetic_under(expr);
        if !from.is_64_bit() && arithmetic.iter().any(|node| self.info[node.index()].may_wrap) {
            expr = self.widen_to_i64(&arithmetic)[&expr];
        } else if !from.is_64_bit() && self.info[expr.index()].may_be_total {
            // A total may exceed its type in either direction, so it must be clamped at both ends.
            let has_both = |own: Type| own.integer_range().0 < min && own.integer_range().1 > max;
            expr = self.push_cast(expr, if has_both(from) { from } else { Type::I64 }, span);
        }
        let from = self.pipeline.exprs[expr].ty;
        let (from_min, from_max) = from.integer_range();
        for (op, end, is_needed) in [(BinaryOp::Min, max, from_max > max), (BinaryOp::Max, min, from_min < min)] {
            if is_needed {
                let end = self.push_scalar(Scalar::from_i128(from, end), span);
                expr = self.push_binary(op, expr, end, span);
            }
        }
        self.push_cast(expr, ty, span)
    }

    /// The arithmetic nodes under `root`, in topological order. Casts, calls and bitwise operators end the search.
    fn arithmetic_under(&mut self, root: ExprId) -> Vec<ExprId> {
        use BinaryOp::{Add, Div, Max, Min, Mul, Rem, Shl, Shr, Sub};
        let (mut found, mut pending) = (std::collections::BTreeSet::new(), vec![root]);
        while let Some(expr) = pending.pop() {
            let operands = match self.pipeline.exprs[expr].kind {
                ExprKind::Unary(UnaryOp::Neg | UnaryOp::Abs, only) | ExprKind::Binary(Shl | Shr, only, _) => vec![only],
                ExprKind::Binary(Add | Sub | Mul | Div | Rem | Min | Max, a, b)
                | ExprKind::Select { then: a, otherwise: b, .. } => vec![a, b],
                _ => continue,
            };
            if found.insert(expr) {
                pending.extend(operands);
            }
        }
        self.fuel_used += found.len();
        found.into_iter().collect()
    }

    /// Rebuilds `operators` in `i64`. Lowering narrows them to one word again where the ranges allow.
    fn widen_to_i64(&mut self, operators: &[ExprId]) -> FxHashMap<ExprId, ExprId> {
        let mut wide: FxHashMap<ExprId, ExprId> = FxHashMap::default();
        for &expr in operators {
            let (kind, span) = (self.pipeline.exprs[expr].kind.clone(), self.pipeline.exprs[expr].span);
            let mut widen =
                |operand| wide.get(&operand).copied().unwrap_or_else(|| self.push_cast(operand, Type::I64, span));
            let kind = match kind {
                ExprKind::Binary(op @ (BinaryOp::Shl | BinaryOp::Shr), value, count) => {
                    ExprKind::Binary(op, widen(value), count)
                }
                ExprKind::Select { condition, then, otherwise } => {
                    ExprKind::Select { condition, then: widen(then), otherwise: widen(otherwise) }
                }
                kind => kind.map_operands(widen),
            };
            wide.insert(expr, self.push(kind, Type::I64, span));
        }
        wide
    }
}
