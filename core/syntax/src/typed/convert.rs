//! Conversions: those that the language makes by itself, and casts.

use super::facts::Dependence;
use super::{Builder, Checked, Constant, Operand, Term};
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::{Arguments, BinaryOp, ExprId, ExprKind, Scalar, Type};

impl Builder {
    /// The type that `operands` take when they meet.
    pub(super) fn common_type(&self, operands: &[Operand]) -> Checked<Type> {
        let is_bool = |operand: &&Operand| self.type_of(**operand) == Type::Bool;
        if let Some(truth) = operands.iter().find(is_bool) {
            let Some(number) = operands.iter().find(|operand| !is_bool(operand)) else { return Ok(Type::Bool) };
            return Err(Diagnostic::error(truth.span, "a `bool` doesn't mix with numbers")
                .label(number.span, "this is a number")
                .hint("cast it: `i32(...)` of a `bool` is 0 or 1"));
        }
        let typed = operands.iter().filter(|operand| operand.as_constant().is_none());
        let widest = typed.map(|&operand| self.type_of(operand)).reduce(mixed).unwrap_or(Type::I32);
        let has_float = operands.iter().any(|&operand| self.type_of(operand).is_float());
        Ok(if has_float && !widest.is_float() { Type::F32 } else { widest })
    }

    /// Brings `operand` to a type that [`Self::common_type`] chose, or that it has already.
    pub(super) fn coerce(&mut self, operand: Operand, ty: Type) -> Checked<ExprId> {
        self.warn_of_conversion(operand, ty);
        match operand.term {
            Term::Constant(value) => Ok(self.push_scalar(fitted(value, ty, operand.span)?, operand.span)),
            Term::Typed(expr) => Ok(self.converted(expr, ty, operand.span)),
        }
    }

    /// Brings `operand` to the type in which arithmetic on a `ty` is done.
    pub(super) fn promote(&mut self, operand: Operand, ty: Type) -> Checked<ExprId> {
        self.coerce(operand, if ty == Type::F16 { Type::F32 } else { ty })
    }

    pub(super) fn promote_all(&mut self, operands: &[Operand], ty: Type) -> Checked<Vec<ExprId>> {
        operands.iter().map(|&operand| self.promote(operand, ty)).collect()
    }

    /// The result of an operation on operands that were [promoted](Self::promote) for `ty`.
    pub(super) fn result(&self, expr: ExprId, ty: Type, span: Span) -> Operand {
        let is_unrounded = ty == Type::F16 && self.pipeline.exprs[expr].ty == Type::F32;
        Operand { is_unrounded, ..Operand::typed(expr, span) }
    }

    /// The expression for a value where nothing decides its type.
    pub fn settle(&mut self, operand: Operand) -> Checked<ExprId> {
        self.coerce(operand, self.type_of(operand))
    }

    pub(super) fn converted(&mut self, expr: ExprId, ty: Type, span: Span) -> ExprId {
        match self.pipeline.exprs[expr].kind {
            _ if self.pipeline.exprs[expr].ty == ty => expr,
            ExprKind::Const(value) => self.push_scalar(value.cast(ty), span),
            _ => self.push(ExprKind::Cast(expr), ty, span),
        }
    }

    /// An integer of any type, as an `i32`. `what` names its role.
    pub fn index(&mut self, operand: Operand, what: &str) -> Checked<ExprId> {
        self.expect_integer(operand, what)?;
        self.coerce(Operand { hazard: None, ..operand }, Type::I32)
    }

    pub(super) fn expect_integer(&self, operand: Operand, what: &str) -> Checked<()> {
        let hint = match self.type_of(operand) {
            Type::Bool => "cast it: `i32(...)` of a `bool` is 0 or 1",
            Type::F16 | Type::F32 => "cast it: `i32(...)` truncates, and `i32(floor(...))` rounds down",
            _ => return Ok(()),
        };
        let message = format!("{what} must be an integer, and this is `{}`", self.type_of(operand));
        Err(Diagnostic::error(operand.span, message).hint(hint))
    }

    pub(super) fn expect_number(&self, operand: Operand, user: &str) -> Checked<()> {
        if self.type_of(operand) != Type::Bool {
            return Ok(());
        }
        Err(Diagnostic::error(operand.span, format!("`{user}` takes numbers, and this is a `bool`"))
            .hint("cast it: `i32(...)` of a `bool` is 0 or 1"))
    }

    pub fn expect_bool(&self, operand: Operand, what: &str) -> Checked<()> {
        match self.type_of(operand) {
            Type::Bool => Ok(()),
            ty => Err(Diagnostic::error(operand.span, format!("{what} must be a `bool`, and this is `{ty}`"))
                .hint("compare it, as in `... != 0`")),
        }
    }

    pub fn condition(&mut self, operand: Operand) -> Checked<ExprId> {
        self.expect_bool(operand, "a condition")?;
        self.settle(operand)
    }

    /// An `i32` that is the same at every point of a run.
    pub fn uniform(&mut self, operand: Operand, what: &str) -> Checked<ExprId> {
        let expr = self.index(operand, what)?;
        let culprit = match (self.pipeline.exprs[expr].free_vars.first(), self.facts[expr.index()].dependence) {
            (Some(&var), _) => format!("depends on `{}`", self.pipeline.vars[var].name),
            (_, Dependence::Call(func)) => format!("calls `{}`", self.pipeline.funcs[func].name),
            (_, Dependence::Report) => "holds a `print` or a `require`".to_owned(),
            (_, Dependence::Driven(param)) => {
                let name = &self.pipeline.params[param].name;
                let message = format!("{what} can't depend on `{name}`, which changes from frame to frame");
                return Err(Diagnostic::error(operand.span, message).hint("one plan serves all frames"));
            }
            (_, Dependence::Nothing | Dependence::Run) => return Ok(expr),
        };
        let message = format!("{what} may depend only on constants, sizes and params, and this {culprit}");
        Err(Diagnostic::error(operand.span, message))
    }

    /// The value of an operand that depends on nothing, typed or not.
    pub fn known(&mut self, operand: Operand) -> Option<Constant> {
        let Term::Typed(expr) = operand.term else { return operand.as_constant() };
        let is_closed = self.pipeline.exprs[expr].free_vars.is_empty();
        (is_closed && self.facts[expr.index()].dependence == Dependence::Nothing).then(|| {
            self.steps += self.pipeline.exprs.reachable([expr]).len();
            Constant::from_scalar(tintype_ir::evaluate::constant(&self.pipeline, &Arguments::default(), expr))
        })
    }

    /// A constant as the declared type of a param or a table.
    pub fn declared(&mut self, operand: Operand, value: Constant, ty: Type) -> Checked<Scalar> {
        self.warn_of_conversion(operand, ty);
        fitted(value, ty, operand.span)
    }

    pub(super) fn cast(&mut self, operand: Operand, ty: Type, span: Span) -> ExprId {
        let mut expr = match operand.term {
            Term::Constant(value) => return self.push_scalar(value.cast(ty), span),
            Term::Typed(expr) => expr,
        };
        self.warn_of_conversion(operand, ty);
        // A cast to an integer's own width asks for wrapping, where arithmetic would otherwise be exact.
        let from = self.pipeline.exprs[expr].ty;
        if from.is_integer() && ty.is_integer() && from.bits() == ty.bits() && self.may_be_exact(expr) {
            expr = self.push(ExprKind::Cast(expr), from, span);
        }
        self.converted(expr, ty, span)
    }

    /// Whether it may be a total, or arithmetic in an index.
    pub(super) fn may_be_exact(&self, mut expr: ExprId) -> bool {
        while let ExprKind::Binary(BinaryOp::Min | BinaryOp::Max, clamped, end) = self.pipeline.exprs[expr].kind
            && matches!(self.pipeline.exprs[end].kind, ExprKind::Const(_))
        {
            expr = clamped;
        }
        match self.pipeline.exprs[expr].kind {
            ExprKind::Const(_) | ExprKind::Size(_) | ExprKind::Param(_) | ExprKind::Var(_) => false,
            ExprKind::Call { .. } | ExprKind::Cast(_) => self.facts[expr.index()].may_be_total,
            _ => true,
        }
    }
}

/// The type of two numbers together.
fn mixed(left: Type, right: Type) -> Type {
    let is_signed = left.is_signed_integer() || right.is_signed_integer();
    match (left, right) {
        (Type::F32, _) | (_, Type::F32) => Type::F32,
        (Type::F16, _) | (_, Type::F16) => Type::F16,
        _ => Type::integer(left.bits().max(right.bits()), is_signed),
    }
}

fn fitted(value: Constant, ty: Type, span: Span) -> Checked<Scalar> {
    value.fit(ty).ok_or_else(|| {
        let error = Diagnostic::error(span, format!("{value} doesn't fit `{ty}`"));
        let holder =
            [Type::U16, Type::I16, Type::I32, Type::U32, Type::I64, Type::U64, Type::F32].into_iter().find(|&wider| {
                (wider.bits() >= ty.bits() || wider.is_float())
                    && (wider.is_float() || !ty.is_float())
                    && value.fit(wider).is_some()
            });
        let range = format!("`{ty}` holds {} to {}", Scalar::lowest(ty), Scalar::highest(ty));
        match holder {
            Some(wider) => error.hint(format!("{range}; `{wider}` would hold it")),
            None => error.hint(range),
        }
    })
}
