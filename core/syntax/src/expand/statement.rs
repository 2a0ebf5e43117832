//! Statement lists, `let`, and compile-time control flow.

use tintype_ir::Constant;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::suggest::pluralize;

use super::Expander;
use super::scope::Env;
use super::value::{Evaluated, Value};
use crate::ast::{Expr, ExprKind, Loop, Name, Statement, StatementKind};
use crate::diagnostics::{Failure, Fallible};
use crate::typeck::Operand;

/// `Some` once a statement has given the enclosing block its value.
pub(super) type Flow<'s> = Fallible<Option<Value<'s>>>;

impl<'s> Expander<'s> {
    /// Continues after a statement that fails. With `gives_value`, the last one may be a bare expression.
    pub(super) fn run(&mut self, statements: &'s [Statement<'s>], env: Env, gives_value: bool) -> Flow<'s> {
        let mut outcome = Ok(None);
        for (at, statement) in statements.iter().enumerate() {
            let is_last = at + 1 == statements.len();
            match self
                .with_limits(statement.span, |this| this.statement(statement, env, is_last, gives_value && is_last))
            {
                Ok(None) => {}
                Ok(value) => return outcome.map(|_| value),
                Err(failure) if self.exhausted => return Err(failure),
                Err(failure) => {
                    self.poisoned_names.extend(statement.defined_names().iter().map(|name| name.text));
                    outcome = Err(failure);
                }
            }
        }
        outcome
    }

    fn statement(&mut self, statement: &'s Statement<'s>, env: Env, is_last: bool, gives_value: bool) -> Flow<'s> {
        self.check_position(statement, env, is_last)?;
        match &statement.kind {
            StatementKind::Import(import) => self.import(import, statement.span, env)?,
            StatementKind::Input(input) => self.input(input, env)?,
            StatementKind::Param(param) => self.param(param, env)?,
            StatementKind::Table(table) => self.table(table, env)?,
            StatementKind::Output(output) => self.output(output, statement.span, env)?,
            StatementKind::Label(func, text) => self.label(func, text, env)?,
            StatementKind::Let(names, value) => self.let_statement(names, value, env)?,
            StatementKind::Var(names, value) => self.var_statement(names, value, statement.span, env)?,
            StatementKind::For(domain, body) => self.for_statement(domain, body, statement.span, env)?,
            StatementKind::Break => self.break_statement(statement.span)?,
            StatementKind::Def(def) => {
                self.defs.entry(def.name.span).or_insert(false);
                self.bind(env.declarations, def.name, Value::Def(def, self.scopes.snapshot(env.scope)))?;
            }
            StatementKind::Assign(assign) => self.assignment(assign, statement.span, env)?,
            StatementKind::Schedule { .. } => self.keep_schedule(statement, env)?,
            StatementKind::Repeat(head, body) => return self.repeat(head, body, env),
            StatementKind::If(branches) => return self.if_statement(branches, env, gives_value),
            StatementKind::Return(value) => return Ok(Some(self.evaluate(value, env)?.value)),
            StatementKind::Bare(value) if gives_value => return Ok(Some(self.evaluate(value, env)?.value)),
            StatementKind::Bare(value) => self.bare(value, env)?,
            StatementKind::Broken => return Err(Failure::Reported),
        }
        Ok(None)
    }

    fn check_position(&self, statement: &Statement, env: Env, is_last: bool) -> Fallible<()> {
        let error = |keyword: &str, rule: &str| {
            let span = Span { end: statement.span.start + keyword.len() as u32, ..statement.span };
            Err(Diagnostic::definition(span, format!("`{keyword}` {rule}")).into())
        };
        let top_only = match statement.span.file() {
            0 => "belongs at the top level, outside any `def`, block or schedule",
            _ => "belongs in the pipeline itself, and this file is imported",
        };
        let is_outside_defs = env.is_top || self.module_scopes.last() == Some(&env.func_scope);
        let in_schedule_itself = self.scheduling.as_ref().is_some_and(|scheduling| scheduling.scope == env.func_scope);
        match statement.kind {
            StatementKind::Input(_) if !env.is_top => error("input", top_only),
            StatementKind::Param(_) if !env.is_top => error("param", top_only),
            StatementKind::Output(..) if !env.is_top => error("output", top_only),
            StatementKind::Schedule { .. } if !env.is_top => error("schedule", top_only),
            StatementKind::Return(_) if is_outside_defs || in_schedule_itself => error("return", "belongs in a `def`"),
            StatementKind::Return(_) if !is_last => error("return", "must be the last statement of its block"),
            _ => Ok(()),
        }
    }

    fn let_statement(&mut self, names: &[Name<'s>], value: &'s Expr<'s>, env: Env) -> Fallible<()> {
        let evaluated = self.evaluate(value, env)?;
        if let [name] = *names {
            self.name_funcs_in(&evaluated.value, name.text, env);
            return self.bind(env.scope, name, evaluated.value);
        }
        let parts = self.destructure(&evaluated, names.len(), "let")?;
        names.iter().zip(parts).try_for_each(|(&name, part)| self.bind(env.scope, name, part))
    }

    /// The parts of a tuple that a `let` or a `var` gives `count` names.
    pub(super) fn destructure(&mut self, tuple: &Evaluated<'s>, count: usize, word: &str) -> Fallible<Vec<Value<'s>>> {
        let components = self.as_components(tuple)?;
        let parts = components.parts();
        if parts.len() != count {
            let message =
                format!("this is {}, and the `{word}` has {}", components.describe(), pluralize(count, "name"));
            return Err(Diagnostic::typing(tuple.span, message).into());
        }
        Ok(parts.into_iter().map(Value::Components).collect())
    }

    fn repeat(&mut self, head: &'s Loop<'s>, body: &'s [Statement<'s>], env: Env) -> Flow<'s> {
        let evaluated = self.evaluate(&head.range, env)?;
        let range = self.as_range(&evaluated)?;
        let [start, end] = [range.start, range.end].map(|end| {
            self.expect_fixed_interface(end, body)?;
            self.specialized_integer(end, "the range of a `repeat`")
        });
        let (start, end) = (start?, end?.saturating_add(range.inclusive.into()));
        for step in 0..end.saturating_sub(start) {
            let index = if range.reversed { end - 1 - step } else { start + step };
            let scope = self.scopes.child(env.scope);
            self.bind(scope, head.name, Operand::int(index, head.name.span).into())?;
            let scope = self.scopes.child(scope);
            if let Some(value) = self.run(body, Env { scope, declarations: scope, ..env }, false)? {
                return Ok(Some(value));
            }
        }
        Ok(None)
    }

    pub(super) fn if_statement(
        &mut self,
        branches: &'s [(Option<Expr<'s>>, Vec<Statement<'s>>)],
        env: Env,
        gives_value: bool,
    ) -> Flow<'s> {
        for (at, (condition, body)) in branches.iter().enumerate() {
            let operand = condition.as_ref().map(|condition| self.operand(condition, env)).transpose()?;
            if let Some(operand) = operand
                && let Some(value) = self.run_time_if(operand, &branches[at..], env, gives_value)?
            {
                return Ok(value);
            }
            if operand.map_or(Ok(true), |operand| self.takes_branch(operand, &branches[at..]))? {
                let scope = self.scopes.child(env.scope);
                return self.run(body, Env { scope, ..env }, gives_value);
            }
        }
        Ok(None)
    }

    /// Whether the first of `branches`, which has this condition, is taken.
    fn takes_branch(&mut self, condition: Operand, branches: &[(Option<Expr>, Vec<Statement>)]) -> Fallible<bool> {
        self.builder.expect_bool(condition, "a condition")?;
        branches.iter().try_for_each(|(_, body)| self.expect_fixed_interface(condition, body))?;
        let known = self.specialized(condition, "an `if` between statements").map_err(|error| {
            error.hint("to choose at run time, use `select(c, a, b)`, or end an update with `if c`")
        })?;
        Ok(known == Constant::Bool(true))
    }

    fn bare(&mut self, expr: &'s Expr<'s>, env: Env) -> Fallible<()> {
        if self.scheduling.is_some() {
            let evaluated = self.evaluate(expr, env)?;
            return match evaluated.value {
                Value::Stage(..) => Ok(()),
                _ => Err(self.mismatch(&evaluated, "a chain of directives", Some("such as `f.compute_root()`".into()))),
            };
        }
        let hint = match &expr.kind {
            ExprKind::Call(callee, _) if matches!(callee.kind, ExprKind::Member(..)) => match callee.kind {
                ExprKind::Member(_, Name { text: "realize", .. }) => "name a result with `output f[W, H]`",
                _ => "directives go in a `schedule { ... }` block",
            },
            _ if expr.head().is_some_and(|name| matches!(name.text, "print" | "print_when" | "require")) => {
                "it acts only where its value is used, as in `f(x) = print(g(x))`"
            }
            ExprKind::Name(Name { text: "break", .. }) => "`break` belongs in the braces of a `for`",
            _ => "define a Func with `f(x, y) = ...`, or name a value with `let`",
        };
        Err(Diagnostic::definition(expr.span, "nothing uses this value").hint(hint).into())
    }
}
