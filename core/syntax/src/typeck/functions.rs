//! Typing rules for the built-in functions of scalars, and for `print` and `require`.

use std::borrow::Cow;
use std::cmp::Ordering;

use tintype_ir::diagnostic::Span;
use tintype_ir::{BinaryOp, Constant, ExprId, ExprKind, MessagePart, ReportKind, Type, UnaryOp};

use super::operators::too_large;
use super::{Components, IrBuilder, Operand, TypeResult};
use crate::operator::Operator;

/// The typing rule of a built-in function, and the IR that a call becomes. Only casts, `min` and `max` accept a `bool`.
#[derive(Clone, Copy)]
pub enum Function {
    Cast(Type),
    SaturatingCast(Type),
    /// `min` or `max`, of two or more.
    MinMax(BinaryOp),
    Abs,
    Absd,
    OfInteger(UnaryOp),
    /// The argument is converted to `f32`.
    OfFloat(UnaryOp),
    /// The arguments are converted to `f32`.
    OfTwoFloats(BinaryOp),
    /// The arguments are converted to `f32`, and the function builds the result from them.
    FloatSugar(fn(&mut IrBuilder, &[ExprId], Span) -> ExprId),
    /// The function gets the arguments as they are, and builds the result with the type-checked operations.
    NumberSugar(fn(&mut IrBuilder, &[Operand], Span) -> TypeResult<Operand>),
}

/// An argument of `print` or `require`.
pub enum MessageArg<'a> {
    Text(Cow<'a, str>),
    Components(Components),
}

impl IrBuilder {
    /// Applies the function called `name` to as many operands as it takes.
    pub fn apply(&mut self, function: Function, name: &str, operands: &[Operand], span: Span) -> TypeResult<Operand> {
        if let Function::MinMax(op) = function
            && operands.iter().all(|&operand| self.type_of(operand) == Type::Bool)
        {
            let operator = if op == BinaryOp::Min { Operator::LogicalAnd } else { Operator::LogicalOr };
            return self.fold_operands(operator, operands, span);
        }
        if !matches!(function, Function::Cast(_) | Function::SaturatingCast(_)) {
            operands.iter().try_for_each(|&operand| self.expect_number(operand, name))?;
        }
        let ty = match function {
            Function::Cast(ty) | Function::SaturatingCast(ty) => ty,
            _ => self.common_type(operands)?,
        };
        let result = match function {
            Function::Cast(_) => self.cast(operands[0], ty, span),
            Function::SaturatingCast(_) => self.saturating_cast(operands[0], ty, span),
            Function::MinMax(op) => return self.min_max(operands, std::iter::repeat(op), span),
            Function::Abs => return self.abs(operands[0], span),
            Function::Absd => {
                operands.iter().for_each(|&operand| self.warn_of_wrapping(operand, "compared"));
                let converted = self.promote_all(operands, ty)?;
                self.push_binary(BinaryOp::Absd, converted[0], converted[1], span)
            }
            Function::OfInteger(op) => {
                self.expect_integer(operands[0], &format!("the argument of `{name}`"))?;
                let operand = self.materialize(operands[0])?;
                self.push_unary(op, operand, span)
            }
            Function::OfFloat(op) => {
                let floats = self.floats(operands)?;
                self.push_unary(op, floats[0], span)
            }
            Function::OfTwoFloats(op) => {
                let floats = self.floats(operands)?;
                self.push_binary(op, floats[0], floats[1], span)
            }
            Function::FloatSugar(expand) => {
                let floats = self.floats(operands)?;
                expand(self, &floats, span)
            }
            Function::NumberSugar(expand) => return expand(self, operands, span),
        };
        Ok(self.result(result, ty, span))
    }

    fn floats(&mut self, operands: &[Operand]) -> TypeResult<Vec<ExprId>> {
        self.promote_all(operands, self.float_type(operands))
    }

    /// The type in which a function of floats works on `operands`: the widest float among them, and at least `f32`.
    pub fn float_type(&self, operands: &[Operand]) -> Type {
        let mut types = operands.iter().map(|&operand| self.type_of(operand));
        types.find(|ty| ty.is_float() && ty.is_64_bit()).unwrap_or(Type::F32)
    }

    pub fn clamp(&mut self, value: Operand, low: Operand, high: Operand, span: Span) -> TypeResult<Operand> {
        use BinaryOp::{Max, Min};
        if !self.type_of(value).is_float() {
            return self.min_max(&[value, high, low], [Min, Max], span);
        }
        // NaN becomes `low`, as in a GPU's own clamp, and `low` wins if the ends are crossed.
        let order = low.as_constant().zip(high.as_constant()).and_then(|(low, high)| low.order(high));
        let count = if order.is_some_and(Ordering::is_le) { 3 } else { 4 };
        self.min_max(&[value, low, high, low][..count], [Max, Min, Max], span)
    }

    /// Folds the operands from the left, with each of `ops` in turn. If all are untyped constants, so is the result.
    pub(super) fn min_max(
        &mut self,
        operands: &[Operand],
        ops: impl IntoIterator<Item = BinaryOp>,
        span: Span,
    ) -> TypeResult<Operand> {
        let ty = self.common_type(operands)?;
        if let Some(constants) = operands.iter().map(|operand| operand.as_constant()).collect::<Option<Vec<_>>>() {
            let chosen = constants[1..].iter().zip(ops).fold(constants[0], |best, (&next, op)| {
                let better = if op == BinaryOp::Min { Ordering::Less } else { Ordering::Greater };
                if next.order(best) == Some(better) || best.to_f64().is_nan() { next } else { best }
            });
            return Ok(Operand::constant(if ty.is_float() { Constant::Float(chosen.to_f64()) } else { chosen }, span));
        }
        operands.iter().for_each(|&operand| self.warn_of_wrapping(operand, "compared"));
        let converted = self.promote_all(operands, ty)?;
        let result = converted[1..]
            .iter()
            .zip(ops)
            .fold(converted[0], |best, (&next, op)| self.push_binary(op, best, next, span));
        Ok(self.result(result, ty, span))
    }

    fn abs(&mut self, operand: Operand, span: Span) -> TypeResult<Operand> {
        if let Some(value) = operand.as_constant() {
            let size = if value.to_f64() < 0.0 { value.unary(UnaryOp::Neg) } else { Some(value) };
            return Ok(Operand::constant(size.ok_or_else(|| too_large(span))?, span));
        }
        self.warn_of_wrapping(operand, "made positive");
        let ty = self.type_of(operand);
        let mut expr = self.promote(operand, ty)?;
        // The difference of unsigned totals is exact, and so may be negative.
        if ty.is_float() || ty.is_signed_integer() || self.info[expr.index()].may_be_total {
            expr = self.push_unary(UnaryOp::Abs, expr, span);
        }
        Ok(self.result(expr, ty, span))
    }

    /// Gives `value`, and reports a message of `args` wherever `when` holds.
    pub fn report(
        &mut self,
        kind: ReportKind,
        when: Operand,
        value: &Components,
        args: &[MessageArg],
        span: Span,
    ) -> TypeResult<Components> {
        let when = self.condition(when)?;
        let when = self.path(0).map_or(when, |is_taken| self.push_binary(BinaryOp::And, is_taken, when, span));
        let mut message = Vec::new();
        for arg in args {
            match arg {
                MessageArg::Text(text) => {
                    self.consume_fuel(value.count() * text.len() / 16, span)?;
                    message.push(MessagePart::Text(text.to_string()));
                }
                MessageArg::Components(components) => {
                    self.consume_fuel(value.count() * components.count(), span)?;
                    for &operand in &components.operands {
                        message.push(MessagePart::Value(self.promote(operand, self.type_of(operand))?));
                    }
                }
            }
        }
        let components = value.operands.iter().map(|&operand| {
            let ty = self.type_of(operand);
            let value = self.promote(operand, ty)?;
            let report = ExprKind::Report { kind, when, value, message: message.clone() };
            let report = self.push(report, self.pipeline.exprs[value].ty, span);
            Ok(self.result(report, ty, span))
        });
        Ok(Components::collect(span, components)?.shaped_like(value))
    }
}
