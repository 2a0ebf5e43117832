//! Calls of Funcs and of `def`s.

use super::Expander;
use super::family::Choice;
use super::scope::{Env, Key, Vantage};
use super::value::{Found, Value};
use crate::faults::Fallible;
use crate::parser::tree::{Def, Expr, ExprKind};
use crate::typed::{Operand, Parts};
use tintype_ir::FuncId;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::suggest::counted;

/// What a `def` counts as against the limit on nesting, in proportion to the stack that it takes.
const CALL_LEVELS: usize = 3;

impl<'s> Expander<'s> {
    pub(super) fn call(
        &mut self,
        callee: &'s Expr<'s>,
        args: &'s [Expr<'s>],
        span: Span,
        env: Env,
    ) -> Fallible<Value<'s>> {
        if let [Expr { kind: ExprKind::Over(body, domain), .. }] = args {
            return self.reduction(callee, body, domain, span, env);
        }
        if let ExprKind::Member(owner, name) = &callee.kind
            && let Some(form) = self.directive_named(name.text)
        {
            return self.directive(owner, form, args, Span { start: name.span.start, ..span }, env);
        }
        match self.evaluate(callee, env) {
            Ok(Found { value: Value::Def(def, vantage), .. }) => self.expand_def(def, vantage, args, span, env),
            Ok(callee) => self.evaluate_all(args, env).and_then(|args| self.apply(&callee, &args, span)),
            // The arguments of a misspelt directive are loops, which have no values.
            Err(fault) if self.scheduling.is_some() || matches!(callee.kind, ExprKind::Member(..)) => Err(fault),
            Err(fault) => self.evaluate_all(args, env).and(Err(fault)),
        }
    }

    fn apply(&mut self, callee: &Found<'s>, args: &[Found<'s>], span: Span) -> Fallible<Value<'s>> {
        match &callee.value {
            &Value::Func(func) => self.call_func(func, callee.span, args, span).map(Value::Parts),
            Value::Choice(choice) => self.call_choice(choice, callee.span, args, span).map(Value::Parts),
            Value::BuiltIn(built_in) => self.call_built_in(built_in, args, span),
            _ => {
                let hint = match super::built_in::find(self.written(callee.span)) {
                    Some(built_in) => format!("this program's own `{}` hides the built-in function", built_in.name),
                    None => "to multiply, put `*` between them".to_owned(),
                };
                Err(self.mismatch(callee, "something to call", Some(hint)))
            }
        }
    }

    fn call_func(&mut self, func: FuncId, name: Span, args: &[Found<'s>], span: Span) -> Fallible<Parts> {
        let coordinates = self.coordinates(func, name, args, span)?;
        Ok(self.builder.call(func, &coordinates, span)?)
    }

    fn call_choice(&mut self, choice: &Choice, name: Span, args: &[Found<'s>], span: Span) -> Fallible<Parts> {
        let arms = choice.funcs.iter().map(|&func| self.call_func(func, name, args, span));
        let arms = arms.collect::<Fallible<Vec<_>>>()?;
        Ok(self.builder.mux(choice.position, &arms, span)?)
    }

    /// One operand for each dimension of `func`, with `...` written out.
    pub(super) fn coordinates(
        &mut self,
        func: FuncId,
        name: Span,
        args: &[Found<'s>],
        span: Span,
    ) -> Fallible<Vec<Operand>> {
        let is_dots = |arg: &Found| matches!(arg.value, Value::Further);
        let coordinates = match args.iter().position(is_dots) {
            None => self.as_operands(args)?,
            Some(dots) => {
                let further = (self.builder.pipeline.funcs[func].vars.len() + 1).saturating_sub(args.len());
                let (before, after) = (self.as_operands(&args[..dots])?, self.as_operands(&args[dots + 1..])?);
                [before, self.further_vars(further, args[dots].span)?, after].concat()
            }
        };
        self.builder.expect_dimensions(func, self.written(name), coordinates.len(), "argument", span)?;
        Ok(coordinates)
    }

    fn expand_def(
        &mut self,
        def: &'s Def<'s>,
        vantage: Vantage,
        args: &'s [Expr<'s>],
        span: Span,
        env: Env,
    ) -> Fallible<Value<'s>> {
        self.defs.insert(def.name.span, true);
        if args.len() != def.params.len() {
            return Err(wrong_argument_count(def, args.len(), span).into());
        }
        let scope = self.scopes.child_of(vantage);
        let mut bound = Ok(());
        for (&param, arg) in def.params.iter().zip(args) {
            let earlier = self.source_order.count();
            let outcome = self.evaluate(arg, env).and_then(|arg| self.bind(scope, param, arg.value));
            bound = bound.and(outcome);
            if let Some(binding) = self.scopes.own(scope, Key::Plain(param.text)) {
                binding.unplaced.set(earlier..self.source_order.count());
            }
        }
        bound?;
        self.calls.push((def.name, span));
        self.depth += CALL_LEVELS;
        let result = self.evaluate(&def.body, Env::inner(scope));
        self.depth -= CALL_LEVELS;
        self.calls.pop();
        Ok(result?.value)
    }
}

fn wrong_argument_count(def: &Def, given: usize, call: Span) -> Diagnostic {
    let params: Vec<&str> = def.params.iter().map(|param| param.text).collect();
    let message = format!("`{}` takes {}, and is given {given}", def.name.text, counted(params.len(), "argument"));
    Diagnostic::error(call, message)
        .label(def.name.span, format!("defined as `{}({})`", def.name.text, params.join(", ")))
}
