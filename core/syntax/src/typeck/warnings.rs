//! Warnings about arithmetic that is legal but seldom meant.

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::{BinaryOp, Constant, ExprId, ExprKind, Type};

use super::{IrBuilder, Operand};
use crate::operator::Operator;

/// A constant divisor this large is more likely a picture's side, or 255, than the size of a block.
const MIN_EXTENT: f64 = 100.0;

/// A warning that is attached to an operand, and issued only if a later use makes the problem visible.
#[derive(Clone, Copy, Debug)]
pub enum DeferredWarning {
    /// The narrow arithmetic at `whole` can wrap, and would not if its `first` operand were wider.
    Wraps { whole: Span, first: Span },
    /// The quotient of constants here has lost a fraction.
    LostFraction(Span),
    /// The quotient here, such as `x / W`, was probably meant to run from 0 to 1.
    IntegerRatio(Span),
}

impl Operand {
    /// Parentheses silence only the lost-fraction warning, since `(a + b) / 2` and `v * (x / W)` need them anyway.
    pub fn parenthesised(self) -> Self {
        Self { warning: self.warning.filter(|warning| !matches!(warning, DeferredWarning::LostFraction(_))), ..self }
    }

    pub(super) fn is_integer_ratio(self) -> bool {
        matches!(self.warning, Some(DeferredWarning::IntegerRatio(_)))
    }
}

impl IrBuilder {
    /// Like [`result`](Self::result), with a deferred warning if it may overflow. A total is exact, but inherits its
    /// terms' warning.
    pub(super) fn arithmetic_result(&self, expr: ExprId, ty: Type, operands: &[Operand], span: Span) -> Operand {
        let info = self.info[expr.index()];
        let inner = operands
            .iter()
            .find_map(|operand| operand.warning.filter(|it| matches!(it, DeferredWarning::Wraps { .. })));
        let first = match inner {
            Some(DeferredWarning::Wraps { first, .. }) => Some(first),
            _ => operands.iter().find(|operand| operand.as_constant().is_none()).map(|operand| operand.span),
        };
        let warning = match first {
            _ if !ty.is_integer() || ty.bits() >= 32 => None,
            _ if info.may_be_total => inner,
            Some(first) if info.may_wrap => Some(DeferredWarning::Wraps { whole: span, first }),
            _ => None,
        };
        Operand { warning, ..self.result(expr, ty, span) }
    }

    /// The ratio warning, new or inherited, for the integer operation `expr`.
    pub(super) fn ratio_warning(
        &self,
        expr: ExprId,
        left: Operand,
        right: Operand,
        span: Span,
    ) -> Option<DeferredWarning> {
        let node = &self.pipeline.exprs[expr];
        match node.kind {
            _ if node.ty.is_float() => None,
            ExprKind::Binary(BinaryOp::Div, _, divisor) if self.looks_like_extent(divisor) => {
                Some(DeferredWarning::IntegerRatio(span))
            }
            ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, ..) => {
                if left.is_integer_ratio() {
                    left.warning
                } else {
                    right.warning.filter(|_| right.is_integer_ratio())
                }
            }
            _ => None,
        }
    }

    fn looks_like_extent(&self, expr: ExprId) -> bool {
        match self.pipeline.exprs[expr].kind {
            ExprKind::Size(_) => true,
            ExprKind::Const(_) => self.info[expr.index()].range.lo >= MIN_EXTENT,
            ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, first, _) => self.looks_like_extent(first),
            _ => false,
        }
    }

    /// Attaches the deferred warning, new or inherited, to the `result` of folding two constants.
    pub(super) fn folded_result(
        &mut self,
        result: Operand,
        operator: Operator,
        left: Operand,
        right: Operand,
    ) -> Operand {
        if self.type_of(result).is_float() {
            self.warn_of_conversion(left, Type::F32);
            self.warn_of_conversion(right, Type::F32);
            return result;
        }
        let lost = (operator == Operator::Div && is_inexact(left, right))
            .then_some(DeferredWarning::LostFraction(result.span));
        Operand { warning: left.warning.or(right.warning).or(lost).filter(|_| !operator.compares()), ..result }
    }

    pub(super) fn warn_of_conversion(&mut self, operand: Operand, to: Type) {
        match operand.warning {
            Some(DeferredWarning::Wraps { .. }) if to.is_float() || to.bits() > self.type_of(operand).bits() => {
                self.warn_of_wrapping(operand, &format!("widened to `{to}`"));
            }
            Some(DeferredWarning::LostFraction(span) | DeferredWarning::IntegerRatio(span)) if to.is_float() => {
                let hint = if operand.is_integer_ratio() {
                    "write one side as a float, as in `f32(x) / W`; or keep it whole with `f32(x / W)`"
                } else {
                    "write one side as a float, as in `1.0 / 2`; or keep it whole with parentheses, `(1 / 2)`"
                };
                let message = "this quotient of integers loses its fraction before it becomes a float";
                self.warnings.add(Diagnostic::typing(span, message).into_warning().hint(hint));
            }
            _ => {}
        }
    }

    pub(super) fn warn_of_high_bits(&mut self, operator: Operator, left: Operand, right: Operand) {
        match operator {
            Operator::Lt | Operator::Le | Operator::Gt | Operator::Ge => {
                [left, right].into_iter().for_each(|operand| self.warn_of_wrapping(operand, "compared"));
            }
            Operator::Div => self.warn_of_wrapping(left, "divided"),
            Operator::Shr => self.warn_of_wrapping(left, "shifted right"),
            _ => {}
        }
    }

    pub(super) fn warn_of_wrapping(&mut self, operand: Operand, usage: &str) {
        let Some(DeferredWarning::Wraps { whole: span, first }) = operand.warning else { return };
        let ty = self.type_of(operand);
        let warning = Diagnostic::overflow(span, format!("this `{ty}` arithmetic can wrap before it is {usage}"))
            .into_warning()
            .hint(format!("widen an operand first, with `i32(...)`; if it is meant to wrap, put it in `{ty}(...)`"));
        let wrapped_in = |span: Span, name: &str| {
            [(Span { end: span.start, ..span }, format!("{name}(")), (Span { start: span.end, ..span }, ")".into())]
        };
        let warning = warning.fix("Compute it in `i32`", wrapped_in(first, "i32"));
        self.warnings.add(warning.fix("Let it wrap", wrapped_in(span, ty.name())));
    }

    /// For `-n / d` written with no parentheses, where `negated` is `-n`.
    pub fn warn_of_negated_quotient(&mut self, negated: Operand, divisor: Operand) {
        let may_round = match (negated.as_constant(), divisor.as_constant()) {
            (Some(_), Some(_)) => is_inexact(negated, divisor),
            _ => self.type_of(negated).is_integer() && self.type_of(divisor).is_integer(),
        };
        if may_round {
            self.warnings.add(
                Diagnostic::typing(negated.span.to(divisor.span), "this negates first and rounds down: `-5 / 2` is -3")
                    .into_warning()
                    .hint("write `-(n / 2)` to divide first, or `(-n) / 2` to keep this meaning"),
            );
        }
    }
}

fn is_inexact(dividend: Operand, divisor: Operand) -> bool {
    match (dividend.as_constant(), divisor.as_constant()) {
        (Some(Constant::Int(dividend)), Some(Constant::Int(divisor))) => {
            dividend.checked_rem(divisor).is_some_and(|rest| rest != 0)
        }
        _ => false,
    }
}
