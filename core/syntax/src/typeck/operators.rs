//! Typing rules for the prefix and infix operators on scalars.

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::{ExprKind, Type, UnaryOp};

use super::{IrBuilder, Operand, OperandKind, TypeResult};
use crate::operator::{Operator, Prefix};

impl IrBuilder {
    pub fn prefix(&mut self, prefix: Prefix, operand: Operand, span: Span) -> TypeResult<Operand> {
        match prefix {
            Prefix::Negate => self.expect_number(operand, "-")?,
            Prefix::Not => self.expect_bool(operand, "the operand of `!`")?,
            Prefix::Invert => self.expect_integer(operand, "the operand of `~`")?,
        }
        let op = if prefix == Prefix::Negate { UnaryOp::Neg } else { UnaryOp::Not };
        match operand.kind {
            OperandKind::Constant(value) => {
                let kind = OperandKind::Constant(value.unary(op).ok_or_else(|| too_large(span))?);
                Ok(Operand { kind, span, ..operand })
            }
            OperandKind::Typed(expr) => {
                let result = self.push(ExprKind::Unary(op, expr), self.pipeline.exprs[expr].ty, span);
                Ok(self.arithmetic_result(result, self.type_of(operand), &[operand], span))
            }
        }
    }

    pub fn binary(&mut self, operator: Operator, left: Operand, right: Operand, span: Span) -> TypeResult<Operand> {
        let ty = self.operand_type(operator, left, right)?;
        if let (Some(first), Some(second)) = (left.as_constant(), right.as_constant()) {
            let [first, second] = operator.ir_operands([first, second]);
            let value = first.binary(operator.ir_op(), second).ok_or_else(|| too_large(span))?;
            return Ok(self.folded_result(Operand::constant(value, span), operator, left, right));
        }
        self.warn_of_high_bits(operator, left, right);
        let first = self.promote(left, ty)?;
        let second = match operator {
            Operator::Shl | Operator::Shr => self.index(right, "a shift's count")?,
            _ => self.promote(right, ty)?,
        };
        let [first, second] = operator.ir_operands([first, second]);
        let result = self.push_binary(operator.ir_op(), first, second, span);
        let operand = self.arithmetic_result(result, ty, &[left, right], span);
        Ok(Operand { warning: operand.warning.or(self.ratio_warning(result, left, right, span)), ..operand })
    }

    /// The type in which `operator` works, if it takes these operands.
    fn operand_type(&self, operator: Operator, left: Operand, right: Operand) -> TypeResult<Type> {
        use Operator::*;
        let symbol = operator.symbol();
        for operand in [left, right] {
            match operator {
                LogicalAnd | LogicalOr if self.type_of(operand) != Type::Bool => {
                    self.expect_bool(operand, &format!("an operand of `{symbol}`"))?;
                }
                Xor if self.type_of(operand).is_float() => {
                    let error = Diagnostic::typing(operand.span, "`^` is an exclusive or, and takes no floats");
                    return Err(error.hint("for a power, write `pow(a, b)`"));
                }
                And | Or if self.type_of(operand).is_float() => {
                    self.expect_integer(operand, &format!("an operand of `{symbol}`"))?;
                }
                Shl | Shr => self.expect_integer(operand, "an operand of a shift")?,
                Add | Sub | Mul | Div | Rem | Lt | Le | Gt | Ge => self.expect_number(operand, symbol)?,
                LogicalAnd | LogicalOr | And | Or | Xor | Eq | Ne => {}
            }
        }
        if matches!(operator, Shl | Shr) { Ok(self.type_of(left)) } else { self.common_type(&[left, right]) }
    }
}

pub(super) fn too_large(span: Span) -> Diagnostic {
    Diagnostic::overflow(span, "this constant is too large").hint("cast an operand to compute in a type that wraps")
}
