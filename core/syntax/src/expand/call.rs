//! Calls of Funcs and of `def`s.

use std::rc::Rc;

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
/// The name under which a `def`'s further arguments are bound.
const REST: &str = "...";

impl<'s> Expander<'s> {
    pub(super) fn call(
        &mut self,
        callee: &'s Expr<'s>,
        args: &'s [Expr<'s>],
        span: Span,
        env: Env,
    ) -> Fallible<Value<'s>> {
        if let [leading @ .., Expr { kind: ExprKind::Over(body, domain), .. }] = args {
            return self.reduction(callee, leading, (body, domain), span, env);
        }
        if let ExprKind::Member(owner, name) = &callee.kind
            && let Some(form) = self.directive_named(name.text)
        {
            return self.directive(owner, form, args, Span { start: name.span.start, ..span }, env);
        }
        match self.evaluate(callee, env) {
            Ok(Evaluated { value: Value::Def(def, snapshot), .. }) => self.expand_def(def, snapshot, args, span, env),
            Ok(callee) => self.arguments(args, env).and_then(|args| self.apply(&callee, &args, span)),
            // The arguments of a misspelt directive are loops, which have no values.
            Err(failure) if self.scheduling.is_some() || matches!(callee.kind, ExprKind::Member(..)) => Err(failure),
            Err(failure) => self.evaluate_all(args, env).and(Err(failure)),
        }
    }

    /// What `arg` stands for, if it is the `...` of the enclosing `def`'s parameters.
    fn rest(&self, arg: &Expr, env: Env) -> Option<Rc<[Evaluated<'s>]>> {
        let ExprKind::Ellipsis = arg.kind else { return None };
        match &self.scopes.find(env.scope, &[Key::Plain(REST)])?.value {
            Value::Rest(rest) => Some(rest.clone()),
            _ => None,
        }
    }

    /// Makes `...` stand for further dimensions in `scope`, that of a definition with `...` on its left.
    pub(super) fn hide_rest(&mut self, scope: ScopeId, span: Span) {
        if self.scopes.find(scope, &[Key::Plain(REST)]).is_some() {
            self.scopes.set(scope, Key::Plain(REST), Value::Ellipsis, span);
        }
    }

    fn arguments(&mut self, args: &'s [Expr<'s>], env: Env) -> Fallible<Vec<Evaluated<'s>>> {
        let mut spliced = Vec::new();
        for (arg, evaluated) in args.iter().zip(self.evaluate_all(args, env)?) {
            match self.rest(arg, env) {
                Some(rest) => spliced.extend_from_slice(&rest),
                None => spliced.push(evaluated),
            }
        }
        self.consume_fuel(
            spliced.len().saturating_sub(args.len()),
            args.first().map_or_else(Span::default, |it| it.span),
        )?;
        Ok(spliced)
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
        let scope = self.scopes.child_of(snapshot);
        self.bind_arguments(def, scope, args, span, env)?;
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

    fn bind_arguments(
        &mut self,
        def: &Def<'s>,
        scope: ScopeId,
        args: &'s [Expr<'s>],
        span: Span,
        env: Env,
    ) -> Fallible<()> {
        let (named, rest) = def.params.split_at(def.params.len() - usize::from(is_variadic(def)));
        let given = args.iter().map(|arg| self.rest(arg, env).map_or(1, |rest| rest.len())).sum();
        if given < named.len() || (given > named.len() && rest.is_empty()) {
            return Err(wrong_argument_count(def, given, span).into());
        }
        let (mut params, mut further, mut bound) = (named.iter(), Vec::new(), Ok(()));
        for arg in args.chunks(1) {
            let earlier = self.source_order.count();
            let evaluated = self.arguments(arg, env).map_err(|failure| bound = Err(failure));
            for each in evaluated.map_or(vec![None], |all| all.into_iter().map(Some).collect()) {
                match (params.next(), each) {
                    (Some(&param), Some(each)) => {
                        bound = bound.and(self.bind(scope, param, each.value));
                        if let Some(binding) = self.scopes.own(scope, Key::Plain(param.text)) {
                            binding.unranked_reductions.set(earlier..self.source_order.count());
                        }
                    }
                    (_, each) => further.extend(each),
                }
            }
        }
        bound.and_then(|()| rest.first().map_or(Ok(()), |&rest| self.bind(scope, rest, Value::Rest(further.into()))))
    }
}

fn is_variadic(def: &Def) -> bool {
    def.params.last().is_some_and(|last| last.text == REST)
}

fn wrong_argument_count(def: &Def, given: usize, call: Span) -> Diagnostic {
    let params: Vec<&str> = def.params.iter().map(|param| param.text).collect();
    let (least, count) = if is_variadic(def) { ("at least ", params.len() - 1) } else { ("", params.len()) };
    let message = format!("`{}` takes {least}{}, and is given {given}", def.name.text, pluralize(count, "argument"));
    Diagnostic::typing(call, message)
        .label(def.name.span, format!("defined as `{}({})`", def.name.text, params.join(", ")))
}
