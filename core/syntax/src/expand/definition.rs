//! Assignments: a Func's pure definition, its updates, and aliases.

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::limits::MAX_DIMENSIONS;
use tintype_ir::suggest::{closest, did_you_mean, pluralize};
use tintype_ir::{FuncId, VarId};

use super::Expander;
use super::family::{Lvalue, indexed_name};
use super::lookup::{defined_twice, keys};
use super::scope::{Env, Key, ScopeId};
use super::value::{Evaluated, Value};
use crate::ast::{Assign, Expr, ExprKind, Name};
use crate::diagnostics::{Failure, Fallible};
use crate::typeck::{Operand, Update};

/// The nesting depth charged for a definition, in proportion to its stack use.
const DEFINITION_DEPTH: usize = 4;

/// A definition or an update whose expressions are being evaluated.
pub struct OpenDefinition<'s> {
    pub name: &'s str,
    /// The variables written on the left of a definition, or all those of the Func being updated.
    vars: Vec<VarId>,
    /// The implicit variables that `...` stands for, if the left-hand side has it.
    implicit: Option<Vec<VarId>>,
    /// Whether a call may add implicit variables.
    may_grow: bool,
}

/// `f(args)` on the left of `=`.
#[derive(Clone, Copy)]
struct Lhs<'s> {
    func: &'s Expr<'s>,
    args: &'s [Expr<'s>],
    /// Which argument is `...`.
    ellipsis: Option<usize>,
}

impl<'s> Expander<'s> {
    pub(super) fn assignment(&mut self, assign: &'s Assign<'s>, span: Span, env: Env) -> Fallible<()> {
        let ExprKind::Call(func, args) = &assign.target.kind else {
            return self.local_assignment(assign, span, env).unwrap_or_else(|| self.alias(assign, env));
        };
        if self.scheduling.is_some() {
            let error = Diagnostic::schedule(assign.target.span, "a schedule can't define or update a Func");
            return Err(error.hint("move this above the `schedule` block").into());
        }
        let mut ellipsis = (0..args.len()).filter(|&at| matches!(args[at].kind, ExprKind::Ellipsis));
        let lhs = Lhs { func, args, ellipsis: ellipsis.next() };
        if let Some(second) = ellipsis.next() {
            return Err(Diagnostic::definition(
                args[second].span,
                "one `...` already stands for all further dimensions",
            )
            .into());
        }
        MAX_DIMENSIONS.check(args.len(), assign.target.span)?;
        let lvalue = self.lvalue(func, env)?;
        match self.existing_binding(&lvalue, env) {
            None => self.define(lvalue, lhs, assign, span, env),
            Some((Value::Func(func), _)) => {
                self.record_referent(lvalue.name.span, &Value::Func(func));
                self.update(func, lhs, assign, span, env)
            }
            Some((_, first)) => Err(defined_twice(lvalue.name.text, lvalue.span, first).into()),
        }
    }

    /// `name = func`.
    fn alias(&mut self, assign: &'s Assign<'s>, env: Env) -> Fallible<()> {
        let (target, written) = (assign.target.span, self.source_text(assign.target.span));
        if let ExprKind::Index(owner, indices) = &assign.target.kind
            && indices.iter().filter_map(Expr::as_name).any(|name| self.is_unbound(name.text, env))
            && (indices.len() > 1
                || self.scopes.find(env.scope, &[Key::Family(self.source_text(owner.span))]).is_none())
        {
            return Err(self.square_brackets_error(owner.span, target).into());
        }
        if assign.is_update() {
            let error = Diagnostic::definition(target, format!("an update needs arguments after `{written}`"));
            return Err(error
                .hint("only a Func can change; one with no dimensions is written `total() += ...`")
                .into());
        }
        let (lvalue, evaluated) = (self.lvalue(&assign.target, env), self.evaluate(&assign.value, env));
        match evaluated? {
            Evaluated { value: value @ (Value::Func(_) | Value::Family(_) | Value::Stage(..)), .. } => {
                self.assign(lvalue?, value, env)
            }
            Evaluated {
                value: Value::Components(_) | Value::Array(_) | Value::Range(_) | Value::String(_), ..
            } => {
                let is_bound = |name: &Name<'s>| self.scopes.find(env.scope, &[Key::Plain(name.text)]).is_some();
                if let Some(name) = assign.target.head().filter(|name| self.frame.is_some() && is_bound(name)) {
                    self.assignable(name, env)?;
                }
                let error =
                    Diagnostic::typing(target, format!("`{written} =` names a Func, and this is given a value"));
                let error =
                    error.hint(format!("write `let {written} = ...`, or define a Func: `{written}(x, y) = ...`"));
                Err(error.fix("Add `let`", [(Span { end: target.start, ..target }, "let ")]).into())
            }
            other => self.as_func(&other).and_then(|func| self.assign(lvalue?, Value::Func(func), env)),
        }
    }

    fn is_unbound(&self, name: &'s str, env: Env) -> bool {
        self.scopes.find(env.scope, &keys(name, false)).is_none() && !self.is_poisoned(name)
    }

    /// Runs `work` inside `definition`, and also returns the implicit variables that `...` was inferred to stand for.
    fn in_definition<T>(
        &mut self,
        definition: OpenDefinition<'s>,
        work: impl FnOnce(&mut Self) -> Fallible<T>,
    ) -> Fallible<(T, Vec<VarId>)> {
        // A Func is the same whichever branch defines it.
        let (outer, branches) = (self.definition.replace(definition), std::mem::take(&mut self.builder.branches));
        self.depth += DEFINITION_DEPTH;
        let result = work(self);
        self.depth -= DEFINITION_DEPTH;
        self.builder.branches = branches;
        let own = std::mem::replace(&mut self.definition, outer);
        Ok((result?, own.and_then(|own| own.implicit).unwrap_or_default()))
    }

    fn define(
        &mut self,
        lvalue: Lvalue<'s>,
        lhs: Lhs<'s>,
        assign: &'s Assign<'s>,
        span: Span,
        env: Env,
    ) -> Fallible<()> {
        let name = indexed_name(lvalue.name.text, &lvalue.indices);
        if assign.is_update() {
            return Err(self.update_before_definition(&lvalue, &name, lhs.args.len(), env));
        }
        let scope = self.scopes.child(env.scope);
        let written = lhs.args.iter().filter(|arg| !matches!(arg.kind, ExprKind::Ellipsis));
        let mut vars = written.map(|arg| self.pure_variable(arg, &lvalue, scope, env)).collect::<Fallible<Vec<_>>>()?;
        let implicit = lhs.ellipsis.map(|_| vec![]);
        implicit.iter().for_each(|_| self.hide_rest(scope, span));
        let definition = OpenDefinition { name: lvalue.name.text, vars: vars.clone(), implicit, may_grow: true };
        let (value, implicit) =
            self.in_definition(definition, |this| this.components(&assign.value, Env { scope, ..env }))?;
        let ellipsis = lhs.ellipsis.unwrap_or(0);
        vars.splice(ellipsis..ellipsis, implicit);
        let func = self.builder.define((&name, lvalue.span), vars, &value, span)?;
        self.source_order.sort_from(0, &mut self.builder.pipeline.funcs[func].reductions);
        self.open_ended.extend(lhs.ellipsis.map(|_| func));
        self.record_origin(func);
        self.assign(lvalue, Value::Func(func), env)
    }

    fn update_before_definition(&self, lvalue: &Lvalue<'s>, name: &str, dimensions: usize, env: Env) -> Failure {
        if self.is_poisoned(lvalue.name.text) {
            return Failure::Reported;
        }
        let error = Diagnostic::name(lvalue.span, format!("`{name}` is updated before it is defined"));
        let hint =
            if lvalue.indices.is_empty() && self.scopes.find(env.scope, &[Key::Plain(lvalue.name.text)]).is_some() {
                "a `def` or a block can update only the Funcs that it defines".to_owned()
            } else {
                let vars = ["x", "y", "z", "w"][..dimensions.min(4)].join(", ");
                if let Some(near) = closest(lvalue.name.text, self.scopes.visible_names(env.scope)) {
                    return error
                        .hint(did_you_mean(near))
                        .fix(format!("Write `{near}`"), [(lvalue.name.span, near)])
                        .into();
                }
                format!("define it everywhere first, with no `for` or `if`, as in `{name}({vars}) = 0`")
            };
        error.hint(hint).into()
    }

    fn pure_variable(&mut self, arg: &'s Expr<'s>, lvalue: &Lvalue, scope: ScopeId, env: Env) -> Fallible<VarId> {
        let func = lvalue.name.text;
        let taken = arg.as_name().and_then(|name| self.scopes.own(env.func_scope, Key::Plain(name.text)));
        let error = match (arg.as_name(), taken) {
            (Some(name), None) => return self.bind_new_var(scope, name),
            _ if self.is_poisoned(func) => return Err(Failure::Reported),
            (Some(name), Some(taken)) => Diagnostic::name(
                arg.span,
                format!("a Func's variables are new names, and `{}` is already defined", name.text),
            )
            .label(taken.span, "defined here"),
            (None, _) => {
                Diagnostic::definition(arg.span, format!("the first definition of `{func}` takes a new name here"))
            }
        };
        Err(error.hint(format!("to set some points, define `{func}` everywhere and then update it")).into())
    }

    pub(super) fn bind_new_var(&mut self, scope: ScopeId, name: Name<'s>) -> Fallible<VarId> {
        let var = self.builder.new_var(name.text, name.span);
        self.bind_var(scope, name, var).map(|()| var)
    }

    pub(super) fn bind_var(&mut self, scope: ScopeId, name: Name<'s>, var: VarId) -> Fallible<()> {
        let operand = self.builder.var(var, name.span);
        self.bind(scope, name, operand.into())
    }

    fn update(&mut self, func: FuncId, lhs: Lhs<'s>, assign: &'s Assign<'s>, span: Span, env: Env) -> Fallible<()> {
        let name = self.source_text(lhs.func.span);
        self.builder.begin_update(func, name, lhs.func.span)?;
        let vars = self.builder.pipeline.funcs[func].vars.clone();
        let written = lhs.args.len() - usize::from(lhs.ellipsis.is_some());
        let implicit = lhs.ellipsis.map(|ellipsis| ellipsis..ellipsis + vars.len().saturating_sub(written));
        let count = written + implicit.as_ref().map_or(0, ExactSizeIterator::len);
        self.builder.expect_dimensions(func, name, count, "argument", assign.target.span)?;

        let may_grow = self.open_ended.remove(&func);
        let definition =
            OpenDefinition { name, implicit: implicit.clone().map(|at| vars[at].to_vec()), vars, may_grow };
        let (update, grown) =
            self.in_definition(definition, |this| this.evaluate_update(func, lhs, assign, span, env))?;
        // Check again: the right-hand side may have defined a Func that calls this one.
        self.builder.begin_update(func, name, lhs.func.span)?;
        if let Some(implicit) = implicit.filter(|implicit| grown.len() > implicit.len()) {
            for (dimension, &var) in (implicit.end..).zip(&grown[implicit.len()..]) {
                self.builder.add_dimension(func, dimension, var, span)?;
            }
            return self.update(func, lhs, assign, span, env);
        }
        let earlier = self.builder.pipeline.funcs[func].reductions.len();
        self.builder.update(update)?;
        self.source_order.sort_from(earlier, &mut self.builder.pipeline.funcs[func].reductions);
        Ok(())
    }

    fn evaluate_update(
        &mut self,
        func: FuncId,
        lhs: Lhs<'s>,
        assign: &'s Assign<'s>,
        span: Span,
        env: Env,
    ) -> Fallible<Update> {
        let vars = self.builder.pipeline.funcs[func].vars.clone();
        let free = self.scopes.child(env.scope);
        lhs.ellipsis.iter().for_each(|_| self.hide_rest(free, span));
        for (at, arg) in lhs.args.iter().enumerate() {
            let is_after_ellipsis = lhs.ellipsis.is_some_and(|ellipsis| at > ellipsis);
            let dimension = if is_after_ellipsis { vars.len() + at - lhs.args.len() } else { at };
            if let Some(name) =
                arg.as_name().filter(|name| name.text == self.builder.pipeline.vars[vars[dimension]].name)
            {
                self.bind_var(free, name, vars[dimension])?;
            }
        }
        let (loops, inner) = self.loops(&assign.domain, env, Env { scope: free, ..env })?;
        let (args, value) = (self.evaluate_all(lhs.args, inner), self.components(&assign.value, inner));
        let condition = assign.domain.condition.as_ref().map(|condition| self.operand(condition, inner)).transpose();
        let mut value = value?;
        let (args, condition) = (args?, condition?);
        let args = self.coordinates(func, lhs.func.span, &args, assign.target.span)?;
        if let Some(operator) = assign.operator {
            let old = self.builder.call(func, &args, assign.target.span)?;
            value = self.builder.binary_componentwise(operator, &old, &value, value.span)?;
        }
        Ok(Update { func, args, value, loops, condition, span })
    }

    /// The `count` variables that `...` stands for in a call.
    pub(super) fn implicit_vars(&mut self, count: usize, span: Span) -> Fallible<Vec<Operand>> {
        if count == 0 {
            return Ok(vec![]);
        }
        let Some(OpenDefinition { name, vars, implicit: Some(implicit), may_grow }) = &mut self.definition else {
            let error =
                Diagnostic::definition(span, "`...` stands for the further dimensions of the Func being defined");
            return Err(error.hint("write it on the left too: `f(x, y, ...) = g(x, y, ...)`").into());
        };
        if implicit.len() < count && !*may_grow {
            let (wanted, available) = (pluralize(count, "further dimension"), implicit.len());
            return Err(
                Diagnostic::typing(span, format!("this call needs {wanted}, and `{name}` has {available}")).into()
            );
        }
        while implicit.len() < count {
            let all_vars = &self.builder.pipeline.vars;
            let is_taken = |name: &String| vars.iter().chain(&*implicit).any(|&var| all_vars[var].name == *name);
            let name = (0..).map(|n| format!("_{n}")).find(|name| !is_taken(name)).unwrap_or_default();
            implicit.push(self.builder.new_var(name, span));
        }
        Ok(implicit[..count].iter().map(|&var| self.builder.var(var, span)).collect())
    }

    /// The error for a variable of the Func being updated that the update doesn't leave free.
    pub(super) fn unbound_pure_variable(&self, Name { text, span }: Name) -> Option<Diagnostic> {
        let OpenDefinition { name, vars, .. } = self.definition.as_ref().filter(|_| self.calls.is_empty())?;
        let position = vars.iter().position(|&var| self.builder.pipeline.vars[var].name == text)? + 1;
        Some(Diagnostic::definition(span, format!("`{text}` is not free in this update of `{name}`")).hint(format!(
            "it is free only when it stands alone as argument {position} on the left; or give it a range: `for {text} in a..b`"
        )))
    }
}
