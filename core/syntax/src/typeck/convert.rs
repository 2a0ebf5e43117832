//! Implicit conversions, casts, and checks of operand types.

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::{Arguments, BinaryOp, Constant, ExprId, ExprKind, Scalar, Type};

use super::analysis::BindingTime;
use super::{IrBuilder, Operand, OperandKind, TypeResult};

impl IrBuilder {
    /// The type to which `operands` are implicitly converted when they are combined.
    pub(super) fn common_type(&self, operands: &[Operand]) -> TypeResult<Type> {
        let is_bool = |operand: &&Operand| self.type_of(**operand) == Type::Bool;
        if let Some(boolean) = operands.iter().find(is_bool) {
            let Some(number) = operands.iter().find(|operand| !is_bool(operand)) else { return Ok(Type::Bool) };
            return Err(Diagnostic::typing(boolean.span, "a `bool` doesn't mix with numbers")
                .label(number.span, "this is a number")
                .hint("cast it: `i32(...)` of a `bool` is 0 or 1"));
        }
        let typed = operands.iter().filter(|operand| operand.as_constant().is_none());
        let widest = typed.map(|&operand| self.type_of(operand)).reduce(promoted_type).unwrap_or(Type::I32);
        let has_float = operands.iter().any(|&operand| self.type_of(operand).is_float());
        Ok(if has_float && !widest.is_float() { Type::F32 } else { widest })
    }

    /// Converts `operand` implicitly to `ty`, which is its own type or one that [`Self::common_type`] chose.
    pub(super) fn coerce(&mut self, operand: Operand, ty: Type) -> TypeResult<ExprId> {
        self.warn_of_conversion(operand, ty);
        match operand.kind {
            OperandKind::Constant(value) => {
                Ok(self.push_scalar(checked_conversion(value, ty, operand.span)?, operand.span))
            }
            OperandKind::Typed(expr) => Ok(self.push_cast(expr, ty, operand.span)),
        }
    }

    /// Converts `operand` to the type in which arithmetic on `ty` is done: `f32` for `f16`, and otherwise `ty`.
    pub(super) fn promote(&mut self, operand: Operand, ty: Type) -> TypeResult<ExprId> {
        self.coerce(operand, if ty == Type::F16 { Type::F32 } else { ty })
    }

    pub(super) fn promote_all(&mut self, operands: &[Operand], ty: Type) -> TypeResult<Vec<ExprId>> {
        operands.iter().map(|&operand| self.promote(operand, ty)).collect()
    }

    /// The result of an operation on operands that were [promoted](Self::promote) for `ty`.
    pub(super) fn result(&self, expr: ExprId, ty: Type, span: Span) -> Operand {
        let is_unrounded = ty == Type::F16 && self.pipeline.exprs[expr].ty == Type::F32;
        Operand { is_unrounded, ..Operand::typed(expr, span) }
    }

    /// The IR node for an operand whose context imposes no type. A constant gets its default type.
    pub fn materialize(&mut self, operand: Operand) -> TypeResult<ExprId> {
        self.coerce(operand, self.type_of(operand))
    }

    pub(super) fn push_cast(&mut self, expr: ExprId, ty: Type, span: Span) -> ExprId {
        match self.pipeline.exprs[expr].kind {
            _ if self.pipeline.exprs[expr].ty == ty => expr,
            ExprKind::Const(value) => self.push_scalar(value.cast(ty), span),
            _ => self.push(ExprKind::Cast(expr), ty, span),
        }
    }

    /// An integer of any type, as an `i32`. `what` names its role.
    pub fn index(&mut self, operand: Operand, what: &str) -> TypeResult<ExprId> {
        self.expect_integer(operand, what)?;
        self.coerce(Operand { warning: None, ..operand }, Type::I32)
    }

    pub fn expect_integer(&self, operand: Operand, what: &str) -> TypeResult<()> {
        let hint = match self.type_of(operand) {
            Type::Bool => "cast it: `i32(...)` of a `bool` is 0 or 1",
            ty if ty.is_float() => "cast it: `i32(...)` truncates, and `i32(floor(...))` rounds down",
            _ => return Ok(()),
        };
        let message = format!("{what} must be an integer, and this is `{}`", self.type_of(operand));
        Err(Diagnostic::typing(operand.span, message).hint(hint))
    }

    pub fn expect_number(&self, operand: Operand, user: &str) -> TypeResult<()> {
        if self.type_of(operand) != Type::Bool {
            return Ok(());
        }
        Err(Diagnostic::typing(operand.span, format!("`{user}` takes numbers, and this is a `bool`"))
            .hint("cast it: `i32(...)` of a `bool` is 0 or 1"))
    }

    pub fn expect_bool(&self, operand: Operand, what: &str) -> TypeResult<()> {
        match self.type_of(operand) {
            Type::Bool => Ok(()),
            ty => Err(Diagnostic::typing(operand.span, format!("{what} must be a `bool`, and this is `{ty}`"))
                .hint("compare it, as in `... != 0`")),
        }
    }

    pub fn condition(&mut self, operand: Operand) -> TypeResult<ExprId> {
        self.expect_bool(operand, "a condition")?;
        self.materialize(operand)
    }

    /// Checks that `operand` is an integer that depends only on constants, sizes and params, and converts it to `i32`.
    pub fn uniform(&mut self, operand: Operand, what: &str) -> TypeResult<ExprId> {
        let expr = self.index(operand, what)?;
        self.expect_uniform(expr, operand.span, what)
    }

    pub(super) fn expect_uniform(&self, expr: ExprId, span: Span, what: &str) -> TypeResult<ExprId> {
        let reason = match (self.pipeline.exprs[expr].free_vars.first(), self.info[expr.index()].binding_time) {
            (Some(&var), _) => format!("depends on `{}`", self.pipeline.vars[var].name),
            (_, BindingTime::Call(func)) => format!("calls `{}`", self.pipeline.funcs[func].name),
            (_, BindingTime::Report) => "holds a `print` or a `require`".to_owned(),
            (_, BindingTime::Loop) => "holds a `for` block or an array".to_owned(),
            (_, BindingTime::PerFrame(param)) => {
                let name = &self.pipeline.params[param].name;
                let message = format!("{what} can't depend on `{name}`, which changes from frame to frame");
                return Err(Diagnostic::definition(span, message).hint("one plan serves all frames"));
            }
            (_, BindingTime::Constant | BindingTime::PerRun) => return Ok(expr),
        };
        let message = format!("{what} may depend only on constants, sizes and params, and this {reason}");
        Err(Diagnostic::definition(span, message))
    }

    /// Folds an operand, typed or not, if it is a compile-time constant.
    pub fn constant_value(&mut self, operand: Operand) -> Option<Constant> {
        let OperandKind::Typed(expr) = operand.kind else { return operand.as_constant() };
        let is_closed = self.pipeline.exprs[expr].free_vars.is_empty();
        (is_closed && self.info[expr.index()].binding_time == BindingTime::Constant).then(|| {
            self.fuel_used += self.pipeline.exprs.reachable([expr]).len();
            Constant::from_scalar(tintype_ir::evaluate::constant(&self.pipeline, &Arguments::default(), expr))
        })
    }

    /// Converts a constant to the declared type of a param or a table.
    pub fn convert_declared(&mut self, operand: Operand, value: Constant, ty: Type) -> TypeResult<Scalar> {
        self.warn_of_conversion(operand, ty);
        checked_conversion(value, ty, operand.span)
    }

    pub(super) fn cast(&mut self, operand: Operand, ty: Type, span: Span) -> ExprId {
        let mut expr = match operand.kind {
            OperandKind::Constant(value) => return self.push_scalar(value.cast(ty), span),
            OperandKind::Typed(expr) => expr,
        };
        if !operand.is_integer_ratio() {
            self.warn_of_conversion(operand, ty);
        }
        // A cast between integers of one width requests wrapping. Keep a `Cast` node so that `normalize` doesn't widen
        // the operand.
        let from = self.pipeline.exprs[expr].ty;
        if from.is_integer() && ty.is_integer() && from.bits() == ty.bits() && self.may_be_exact(expr) {
            expr = self.push(ExprKind::Cast(expr), from, span);
        }
        self.push_cast(expr, ty, span)
    }

    /// Whether `normalize` might widen it to keep it exact: a total, or arithmetic in an index.
    pub(super) fn may_be_exact(&self, mut expr: ExprId) -> bool {
        while let ExprKind::Binary(BinaryOp::Min | BinaryOp::Max, clamped, end) = self.pipeline.exprs[expr].kind
            && matches!(self.pipeline.exprs[end].kind, ExprKind::Const(_))
        {
            expr = clamped;
        }
        match self.pipeline.exprs[expr].kind {
            ExprKind::Const(_) | ExprKind::Size(_) | ExprKind::Param(_) | ExprKind::Var(_) => false,
            ExprKind::Call { .. } | ExprKind::Cast(_) => self.info[expr.index()].may_be_total,
            _ => true,
        }
    }
}

/// The common type of two numeric types.
fn promoted_type(left: Type, right: Type) -> Type {
    let is_signed = left.is_signed_integer() || right.is_signed_integer();
    match (left, right) {
        (Type::F64, _) | (_, Type::F64) => Type::F64,
        (Type::F32, _) | (_, Type::F32) => Type::F32,
        (Type::F16, _) | (_, Type::F16) => Type::F16,
        _ => Type::integer(left.bits().max(right.bits()), is_signed),
    }
}

fn checked_conversion(value: Constant, ty: Type, span: Span) -> TypeResult<Scalar> {
    value.fit(ty).ok_or_else(|| {
        let error = Diagnostic::overflow(span, format!("{value} doesn't fit `{ty}`"));
        let wider_type = [Type::U16, Type::I16, Type::I32, Type::U32, Type::I64, Type::U64, Type::F32, Type::F64]
            .into_iter()
            .find(|&wider| {
                (wider.bits() >= ty.bits() || wider.is_float())
                    && (wider.is_float() || !ty.is_float())
                    && value.fit(wider).is_some()
            });
        let range = format!("`{ty}` holds {} to {}", Scalar::lowest(ty), Scalar::highest(ty));
        match wider_type {
            Some(wider) => error.hint(format!("{range}; `{wider}` would hold it")),
            None => error.hint(range),
        }
    })
}
