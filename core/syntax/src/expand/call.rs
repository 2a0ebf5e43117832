//! Calls of Funcs and of `def`s.

use tintype_ir::FuncId;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::suggest::pluralize;

use super::Expander;
use super::family::DynamicMember;
use super::scope::{Env, Key, ScopeId, ScopeSnapshot};
use super::value::{Evaluated, Value};
use crate::ast::{Def, Expr, ExprKind};
use crate::diagnostics::Fallible;
use crate::typeck::{Components, Operand};

/// The nesting depth charged for a `def` call, in proportion to its stack use.
const CALL_DEPTH: usize = 3;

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
            Ok(Evaluated { value: Value::Def(def, snapshot), .. }) => self.expand_def(def, snapshot, args, span, env),
            Ok(callee) => self.evaluate_all(args, env).and_then(|args| self.apply(&callee, &args, span)),
            // The arguments of a misspelt directive are loops, which have no values.
            Err(failure) if self.scheduling.is_some() || matches!(callee.kind, ExprKind::Member(..)) => Err(failure),
            Err(failure) => self.evaluate_all(args, env).and(Err(failure)),
        }
    }

    fn apply(&mut self, callee: &Evaluated<'s>, args: &[Evaluated<'s>], span: Span) -> Fallible<Value<'s>> {
        match &callee.value {
            &Value::Func(func) => self.call_func(func, callee.span, args, span).map(Value::Components),
            Value::DynamicMember(member) => {
                self.call_dynamic_member(member, callee.span, args, span).map(Value::Components)
            }
            Value::Builtin(builtin) => self.call_builtin(builtin, args, span),
            _ => {
                let hint = match crate::builtins::find(self.source_text(callee.span)) {
                    Some(builtin) => format!("this program's own `{}` hides the built-in function", builtin.name),
                    None => "to multiply, put `*` between them".to_owned(),
                };
                Err(self.mismatch(callee, "something to call", Some(hint)))
            }
        }
    }

    fn call_func(&mut self, func: FuncId, name: Span, args: &[Evaluated<'s>], span: Span) -> Fallible<Components> {
        let coordinates = self.coordinates(func, name, args, span)?;
        Ok(self.builder.call(func, &coordinates, span)?)
    }

    fn call_dynamic_member(
        &mut self,
        member: &DynamicMember,
        name: Span,
        args: &[Evaluated<'s>],
        span: Span,
    ) -> Fallible<Components> {
        let arms = member.funcs.iter().map(|&func| self.call_func(func, name, args, span));
        let arms = arms.collect::<Fallible<Vec<_>>>()?;
        Ok(self.builder.mux(member.position, &arms, span)?)
    }

    /// One operand for each dimension of `func`, with `...` written out.
    pub(super) fn coordinates(
        &mut self,
        func: FuncId,
        name: Span,
        args: &[Evaluated<'s>],
        span: Span,
    ) -> Fallible<Vec<Operand>> {
        let is_ellipsis = |arg: &Evaluated| matches!(arg.value, Value::Ellipsis);
        let coordinates = match args.iter().position(is_ellipsis) {
            None => self.as_operands(args)?,
            Some(ellipsis) => {
                let implicit = (self.builder.pipeline.funcs[func].vars.len() + 1).saturating_sub(args.len());
                let (before, after) = (self.as_operands(&args[..ellipsis])?, self.as_operands(&args[ellipsis + 1..])?);
                [before, self.implicit_vars(implicit, args[ellipsis].span)?, after].concat()
            }
        };
        self.builder.expect_dimensions(func, self.source_text(name), coordinates.len(), "argument", span)?;
        Ok(coordinates)
    }

    fn expand_def(
        &mut self,
        def: &'s Def<'s>,
        snapshot: ScopeSnapshot,
        args: &'s [Expr<'s>],
        span: Span,
        env: Env,
    ) -> Fallible<Value<'s>> {
        self.defs.insert(def.name.span, true);
        if args.len() != def.params.len() {
            return Err(wrong_argument_count(def, args.len(), span).into());
        }
        let scope = self.scopes.child_of(snapshot);
        let mut bound = Ok(());
        for (&param, arg) in def.params.iter().zip(args) {
            let earlier = self.source_order.count();
            let outcome = self.evaluate(arg, env).and_then(|arg| self.bind(scope, param, arg.value));
            bound = bound.and(outcome);
            if let Some(binding) = self.scopes.own(scope, Key::Plain(param.text)) {
                binding.unranked_reductions.set(earlier..self.source_order.count());
            }
        }
        bound?;
        self.expand_body(def, scope, span)
    }

    /// Calls a `def` for a built-in function, which has the arguments' values.
    pub(super) fn call_def(
        &mut self,
        (def, snapshot): (&'s Def<'s>, ScopeSnapshot),
        args: Vec<Value<'s>>,
        span: Span,
    ) -> Fallible<Value<'s>> {
        self.defs.insert(def.name.span, true);
        let scope = self.scopes.child_of(snapshot);
        def.params.iter().zip(args).try_for_each(|(&param, arg)| self.bind(scope, param, arg))?;
        self.expand_body(def, scope, span)
    }

    fn expand_body(&mut self, def: &'s Def<'s>, scope: ScopeId, span: Span) -> Fallible<Value<'s>> {
        self.calls.push((def.name, span));
        self.depth += CALL_DEPTH;
        let checkpoint = self.checkpoint();
        let result = self.evaluate(&def.body, Env::inner(scope));
        if def.name.span.file() != span.file() {
            self.blame_call(span, checkpoint);
        }
        self.depth -= CALL_DEPTH;
        self.calls.pop();
        Ok(result?.value)
    }
}

fn wrong_argument_count(def: &Def, given: usize, call: Span) -> Diagnostic {
    let params: Vec<&str> = def.params.iter().map(|param| param.text).collect();
    let message = format!("`{}` takes {}, and is given {given}", def.name.text, pluralize(params.len(), "argument"));
    Diagnostic::typing(call, message)
        .label(def.name.span, format!("defined as `{}({})`", def.name.text, params.join(", ")))
}
