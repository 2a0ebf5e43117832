//! Evaluates expressions other than calls.

use std::rc::Rc;

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::limits::{MAX_EXPRESSION_DEPTH, MAX_TUPLE_COMPONENTS};
use tintype_ir::{Constant, FuncId, Type};

use super::Expander;
use super::locals::Frame;
use super::scope::Env;
use super::value::{Evaluated, Value};
use crate::ast::{Expr, ExprKind, Statement, StatementKind};
use crate::diagnostics::Fallible;
use crate::operator::{Operator, Prefix};
use crate::typeck::{Components, Operand, OperandKind, OperandRange, TypeResult};

impl<'s> Expander<'s> {
    /// Reports its own errors, so that a caller can go on to check sibling expressions.
    pub(super) fn evaluate(&mut self, expr: &'s Expr<'s>, env: Env) -> Fallible<Evaluated<'s>> {
        self.evaluate_as(expr, false, env)
    }

    fn evaluate_as(&mut self, expr: &'s Expr<'s>, is_indexed: bool, env: Env) -> Fallible<Evaluated<'s>> {
        self.with_limits(expr.span, |this| {
            let value = this.value_of(expr, is_indexed, env)?;
            if let Value::Components(components) = &value {
                this.check_size(components, expr.span)?;
            }
            if let Some(name) = this.probe.as_ref().and_then(|_| hover_name(expr, &value)) {
                this.record_referent(name, &value);
            }
            Ok(Evaluated { value, span: expr.span })
        })
    }

    pub(super) fn evaluate_all(&mut self, exprs: &'s [Expr<'s>], env: Env) -> Fallible<Vec<Evaluated<'s>>> {
        let all: Vec<Fallible<Evaluated>> = exprs.iter().map(|expr| self.evaluate(expr, env)).collect();
        all.into_iter().collect()
    }

    pub(super) fn components(&mut self, expr: &'s Expr<'s>, env: Env) -> Fallible<Components> {
        let evaluated = self.evaluate(expr, env)?;
        self.as_components(&evaluated).map_err(|failure| self.report(failure))
    }

    pub(super) fn operand(&mut self, expr: &'s Expr<'s>, env: Env) -> Fallible<Operand> {
        let components = self.components(expr, env)?;
        self.single(&components).map_err(|error| self.report(error.into()))
    }

    fn single(&self, components: &Components) -> TypeResult<Operand> {
        let are_bools = || components.operands.iter().all(|&operand| self.builder.type_of(operand) == Type::Bool);
        components.single().map_err(|mut error| {
            if are_bools() {
                error.hints = vec!["tuples compare part by part; put it in `all(...)` or `any(...)`".into()];
            }
            error
        })
    }

    pub(super) fn func(&mut self, expr: &'s Expr<'s>, env: Env) -> Fallible<FuncId> {
        let evaluated = self.evaluate(expr, env)?;
        self.as_func(&evaluated)
    }

    pub(super) fn expect_constant(&mut self, operand: Operand, what: &str) -> TypeResult<Constant> {
        self.builder.constant_value(operand).ok_or_else(|| {
            let message = format!("{what} must be a constant, and `{}` is not", self.source_text(operand.span));
            Diagnostic::definition(operand.span, message)
        })
    }

    pub(super) fn expect_constant_integer(&mut self, operand: Operand, what: &str) -> TypeResult<i128> {
        let value = self.expect_constant(operand, what)?;
        value
            .as_integer()
            .ok_or_else(|| Diagnostic::typing(operand.span, format!("{what} needs an integer, not {value}")))
    }

    pub(super) fn constant_integer(&mut self, evaluated: &Evaluated, what: &str) -> Fallible<i128> {
        Ok(self.expect_constant_integer(self.as_operand(evaluated)?, what)?)
    }

    pub(super) fn check_size(&mut self, components: &Components, span: Span) -> Fallible<()> {
        for operand in &components.operands {
            if let OperandKind::Typed(expr) = operand.kind {
                let expr = &self.builder.pipeline.exprs[expr];
                MAX_EXPRESSION_DEPTH.check(expr.depth as usize, span)?;
                self.consume_fuel(expr.free_vars.len() / 8, span)?;
            }
        }
        self.consume_fuel(components.count() - 1, span)
    }

    fn value_of(&mut self, expr: &'s Expr<'s>, is_indexed: bool, env: Env) -> Fallible<Value<'s>> {
        let span = expr.span;
        match &expr.kind {
            ExprKind::Constant(value) => Ok(Operand::constant(*value, span).into()),
            ExprKind::String(text) => Ok(Value::String(text)),
            ExprKind::Ellipsis => Ok(Value::Ellipsis),
            ExprKind::Unbounded => Ok(Value::Unbounded),
            ExprKind::Name(name) => self.look_up(*name, is_indexed, env),
            ExprKind::Member(owner, name) => {
                self.evaluate(owner, env).and_then(|it| self.member(&it, *name, is_indexed))
            }
            ExprKind::Group(inner) => self.group(inner, env),
            ExprKind::Tuple(components) => self.tuple(components, span, env),
            ExprKind::Block(statements) => self.block(statements, span, env),
            ExprKind::Prefix(prefix, operand) => self.prefixed(*prefix, operand, span, env),
            ExprKind::Chain(first, rest) => self.chain(first, rest, env),
            ExprKind::Range { start, end, inclusive } => self.range(start, end, *inclusive, env),
            ExprKind::Call(callee, args) => self.call(callee, args, span, env),
            ExprKind::Index(owner, indices) => self.indexed(owner, indices, span, env),
            ExprKind::List(items) => self.local_array(items, span, env),
            ExprKind::Over(..) => Err(Diagnostic::syntax(span, "a reduction takes this as its last argument").into()),
        }
    }

    fn group(&mut self, inner: &'s Expr<'s>, env: Env) -> Fallible<Value<'s>> {
        let mut value = self.evaluate(inner, env)?.value;
        if let Value::Components(components) = &mut value {
            components.operands.iter_mut().for_each(|operand| *operand = operand.parenthesised());
        }
        Ok(value)
    }

    fn tuple(&mut self, components: &'s [Expr<'s>], span: Span, env: Env) -> Fallible<Value<'s>> {
        MAX_TUPLE_COMPONENTS.check(components.len(), span)?;
        let evaluated = self.evaluate_all(components, env)?;
        Ok(Value::Components(Components::tuple(&self.as_all_components(&evaluated)?, span)?))
    }

    fn range(&mut self, start: &'s Expr<'s>, end: &'s Expr<'s>, inclusive: bool, env: Env) -> Fallible<Value<'s>> {
        let (start, end) = (self.operand(start, env), self.operand(end, env));
        Ok(Value::Range(Rc::new(OperandRange { start: start?, end: end?, inclusive, reversed: false })))
    }

    fn block(&mut self, statements: &'s [Statement<'s>], span: Span, env: Env) -> Fallible<Value<'s>> {
        let no_value =
            || Diagnostic::definition(Span { start: span.end - 1, ..span }, "this block ends without a value");
        // Checked first: if the `let` absorbed the block's value as a continuation line, its own error would mislead.
        if let Some(Statement { kind: StatementKind::Let(..), .. }) = statements.last() {
            let hint =
                "end it with an expression; one that starts with `-` needs a `;` before it, or it continues the `let`";
            return Err(no_value().hint(hint).into());
        }
        let scope = self.scopes.child(env.scope);
        let outer = self.frame.replace(Frame::new(scope, self.builder.branches.len()));
        let value = self.run(statements, Env::inner(scope), true);
        self.frame = outer;
        let value = value?.ok_or_else(|| no_value().hint("end it with an expression, or with `return` and a Func"))?;
        if let (&Value::Func(func), false) = (&value, self.scopes.is_empty(scope)) {
            let scopes = self.members.entry(func).or_default();
            scopes.push(scope);
            let searched = scopes.len();
            self.consume_fuel(searched, span)?;
        }
        Ok(value)
    }

    fn prefixed(&mut self, prefix: Prefix, operand: &'s Expr<'s>, span: Span, env: Env) -> Fallible<Value<'s>> {
        let components = self.components(operand, env)?;
        let results = components.operands.iter().map(|&operand| self.builder.prefix(prefix, operand, span));
        Ok(Value::Components(Components::collect(span, results)?.shaped_like(&components)))
    }

    fn chain(&mut self, first: &'s Expr<'s>, rest: &'s [(Operator, Expr<'s>)], env: Env) -> Fallible<Value<'s>> {
        let mut result = self.components(first, env);
        let mut is_negation = matches!(first.kind, ExprKind::Prefix(Prefix::Negate, _));
        for (operator, right) in rest {
            let right = self.components(right, env);
            result = result
                .and_then(|left| self.infix(*operator, &left, &right?, is_negation))
                .map_err(|failure| self.report(failure));
            is_negation = false;
        }
        result.map(Value::Components)
    }

    fn infix(
        &mut self,
        operator: Operator,
        left: &Components,
        right: &Components,
        left_is_negation: bool,
    ) -> Fallible<Components> {
        if left_is_negation && operator == Operator::Div {
            self.builder.warn_of_negated_quotient(left.component(0), right.component(0));
        }
        let result = self.builder.binary_componentwise(operator, left, right, left.span.to(right.span))?;
        self.check_size(&result, right.span).map(|()| result)
    }

    fn indexed(&mut self, owner: &'s Expr<'s>, indices: &'s [Expr<'s>], span: Span, env: Env) -> Fallible<Value<'s>> {
        let owner = self.evaluate_as(owner, true, env)?;
        if let Value::Func(_) = owner.value {
            return Err(self.square_brackets_error(owner.span, span).into());
        }
        let indices = self.evaluate_all(indices, env)?;
        match (&owner.value, &indices[..]) {
            (&Value::Family(family), _) => self.pick(family, &indices, span),
            (Value::Array(array), _) => self.array_element(array, &indices, span),
            (Value::Components(components), [index]) if components.is_tuple() => {
                self.tuple_part(components, index, span)
            }
            (Value::Components(components), _) if components.is_tuple() => {
                Err(Diagnostic::typing(span, "a tuple takes one index").into())
            }
            _ => Err(self.mismatch(&owner, "a tuple before the `[`", None)),
        }
    }

    /// `tuple[index]`. An index that is no constant makes a `mux`.
    pub(super) fn tuple_part(&mut self, tuple: &Components, index: &Evaluated, span: Span) -> Fallible<Value<'s>> {
        let (index, mut parts) = (self.as_operand(index)?, tuple.parts());
        self.builder.expect_integer(index, "the index of a tuple")?;
        let Some(at) = self.builder.constant_value(index).and_then(Constant::as_integer) else {
            if let Some(other) = parts.iter().find(|part| part.shape != parts[0].shape) {
                let message = "an index that is known only at run time needs parts that are alike";
                let found = format!("one is {}, and another {}", parts[0].describe(), other.describe());
                return Err(Diagnostic::typing(index.span, message).label(tuple.span, found).into());
            }
            return Ok(Value::Components(self.builder.mux(index, &parts, span)?));
        };
        let at = usize::try_from(at).ok().filter(|&at| at < parts.len()).ok_or_else(|| {
            Diagnostic::typing(index.span, format!("{} has no part {at}", tuple.describe()))
                .hint(format!("its parts are 0 to {}", parts.len() - 1))
        })?;
        Ok(Value::Components(parts.swap_remove(at)))
    }

    /// The error for Python's `f[x, y]`.
    pub(super) fn square_brackets_error(&self, func: Span, whole: Span) -> Diagnostic {
        let args =
            self.source_text(Span { start: func.end, ..whole }).trim().trim_start_matches('[').trim_end_matches(']');
        let hint = format!(
            "write `{}({args})`; square brackets hold a constant index, as in `level[2](x, y)`",
            self.source_text(func)
        );
        let open = func.end as usize + self.sources.after(func).find('[').unwrap_or(0);
        let edits = [((open..open + 1).into(), "("), (Span { start: whole.end - 1, ..whole }, ")")];
        let error = Diagnostic::syntax(whole, "a Func takes its coordinates in round brackets");
        error.hint(hint).fix("Use round brackets", edits)
    }
}

/// The name whose hover should show `value`: `level` for `level[2]`, and `min` for `min(a, b)`.
fn hover_name(expr: &Expr, value: &Value) -> Option<Span> {
    match &expr.kind {
        ExprKind::Name(name) | ExprKind::Member(_, name) => Some(name.span),
        ExprKind::Index(owner, _) if !matches!(value, Value::Components(_)) => hover_name(owner, value),
        ExprKind::Call(callee, _) => callee.as_name().map(|name| name.span),
        _ => None,
    }
}
