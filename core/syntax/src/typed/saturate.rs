//! `u8_sat` and its kin, which saturate the exact result of the arithmetic inside them.

use rustc_hash::FxHashMap;

use super::{Builder, Operand, Term};
use tintype_ir::diagnostic::Span;
use tintype_ir::{BinaryOp, ExprId, ExprKind, Scalar, Type, UnaryOp};

impl Builder {
    pub(super) fn saturating_cast(&mut self, operand: Operand, ty: Type, span: Span) -> ExprId {
        let from = self.type_of(operand);
        let mut expr = match operand.term {
            Term::Constant(value) => return self.push_scalar(value.saturate(ty), span),
            Term::Typed(_) if !from.is_integer() => return self.cast(operand, ty, span),
            Term::Typed(expr) => expr,
        };
        let (least, most) = ty.integer_range();
        let arithmetic = self.arithmetic_under(expr);
        if !from.is_64_bit() && arithmetic.iter().any(|node| self.facts[node.index()].may_wrap) {
            expr = self.in_64_bits(&arithmetic)[&expr];
        } else if !from.is_64_bit() && self.facts[expr.index()].may_be_total {
            // A total may lie beyond either end of its type, so both must be compared.
            let has_both = |own: Type| own.integer_range().0 < least && own.integer_range().1 > most;
            expr = self.converted(expr, if has_both(from) { from } else { Type::I64 }, span);
        }
        let from = self.pipeline.exprs[expr].ty;
        let (from_least, from_most) = from.integer_range();
        for (op, end, is_needed) in
            [(BinaryOp::Min, most, from_most > most), (BinaryOp::Max, least, from_least < least)]
        {
            if is_needed {
                let end = self.push_scalar(Scalar::from_i128(from, end), span);
                expr = self.push_binary(op, expr, end, span);
            }
        }
        self.converted(expr, ty, span)
    }

    /// The operators whose results make up `root`, operands first. Casts, calls and bitwise operators end the search.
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
        self.steps += found.len();
        found.into_iter().collect()
    }

    /// The same operators on `i64`s. Lowering keeps to one word wherever the ranges allow.
    fn in_64_bits(&mut self, operators: &[ExprId]) -> FxHashMap<ExprId, ExprId> {
        let mut wide: FxHashMap<ExprId, ExprId> = FxHashMap::default();
        for &expr in operators {
            let (kind, span) = (self.pipeline.exprs[expr].kind.clone(), self.pipeline.exprs[expr].span);
            let mut widen =
                |operand| wide.get(&operand).copied().unwrap_or_else(|| self.converted(operand, Type::I64, span));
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
