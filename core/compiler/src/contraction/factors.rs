//! Recognises a product in a fold's step, however its factors and conditions are spelled.

use tintype_ir::{BinaryOp, ExprKind, Scalar, Type, UnaryOp};

use super::{Axes, Fold, Step, Term, TermId, Trace};

/// A longer conjunction keeps some parts together.
const MAX_CONJUNCTS: usize = 16;

impl Trace {
    pub(super) fn conjuncts(&self, condition: TermId) -> Vec<TermId> {
        let (mut found, mut pending) = (Vec::new(), vec![condition]);
        while let Some(part) = pending.pop() {
            match &self.terms[part] {
                Term { kind: ExprKind::Binary(BinaryOp::And, ..), operands, .. }
                    if found.len() + pending.len() < MAX_CONJUNCTS =>
                {
                    pending.extend(operands);
                }
                _ => found.push(part),
            }
        }
        found
    }

    /// Makes `fold` a product, if `value` is two `f16` factors and others that its loops don't change.
    pub(super) fn factorize(&self, fold: &mut Fold, value: TermId) -> bool {
        let (terms, mut product) = (&self.terms, fold.clone());
        let varies = |term: TermId| terms[term].axes.meets(Axes::loops(fold.level));
        let is_zero = |term: TermId| terms[term].kind == ExprKind::Const(Scalar::from_i64(Type::F32, 0));
        let (mut factors, mut pending) = (Vec::new(), vec![value]);
        while let Some(term) = pending.pop().filter(|_| factors.len() <= 2) {
            match (&terms[term].kind, &terms[term].operands[..]) {
                _ if !varies(term) => product.scales.push((BinaryOp::Mul, term)),
                _ if terms[term].is_half => factors.push(term),
                (ExprKind::Binary(BinaryOp::Mul, ..), &[left, right]) => pending.extend([right, left]),
                (ExprKind::Binary(BinaryOp::Div, ..), &[dividend, divisor]) if !varies(divisor) => {
                    product.scales.push((BinaryOp::Div, divisor));
                    pending.push(dividend);
                }
                (ExprKind::Unary(UnaryOp::Neg, _), &[operand]) => {
                    product.is_negated ^= true;
                    pending.push(operand);
                }
                (ExprKind::Select { .. }, &[condition, then, otherwise]) if is_zero(otherwise) => {
                    product.filters.extend(self.conjuncts(condition));
                    pending.push(then);
                }
                _ => return false,
            }
        }
        let (BinaryOp::Add, Ok(factors)) = (fold.op, factors.try_into()) else { return false };
        *fold = Fold { step: Step::Product(factors), ..product };
        true
    }
}
