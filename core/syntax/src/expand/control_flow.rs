//! Run-time control flow in a block: `if`, `for` and `break`.
//!
//! An `if` is converted to selects. What can't be undone by one, namely a store, a loop, a `break` or a message, is
//! predicated on the conditions around it.

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::limits::MAX_FOR_LOOPS;
use tintype_ir::{Exit, ExprId, Scalar};

use super::Expander;
use super::locals::{Frame, Variable};
use super::scope::Env;
use super::statement::Flow;
use super::value::{Evaluated, Value};
use crate::ast::{Domain, Expr, ExprKind, Statement, StatementKind};
use crate::diagnostics::Fallible;
use crate::typeck::{Carried, Operand};

type Branches<'s> = &'s [(Option<Expr<'s>>, Vec<Statement<'s>>)];
type Body<'a, 's> = &'a mut dyn FnMut(&mut Expander<'s>, Env) -> Fallible<()>;

/// The nesting depth charged for a loop or a branch, in proportion to its stack use.
const CONTROL_DEPTH: usize = 4;

/// A `for` whose body is being run.
pub struct LoopBody<'s> {
    variables: Vec<Variable<'s>>,
    exits: Vec<Exit>,
    /// Whether the branch being run has reached a `break`.
    has_left: bool,
}

/// What some statements may do, from their text alone.
#[derive(Default)]
struct Effects<'s> {
    variables: Vec<Variable<'s>>,
    breaks: bool,
    /// The first definition or update of a Func.
    definition: Option<Span>,
}

impl<'s> Expander<'s> {
    fn open_frame(&mut self) -> &mut Frame<'s> {
        self.frame.as_mut().expect("only a block has run-time control flow")
    }

    fn find_effects(&mut self, statements: &'s [Statement<'s>], env: Env, effects: &mut Effects<'s>) -> Fallible<()> {
        for statement in statements {
            self.consume_fuel(1, statement.span)?;
            match &statement.kind {
                StatementKind::Break => effects.breaks = true,
                StatementKind::Assign(assign) if matches!(assign.target.kind, ExprKind::Call(..)) => {
                    effects.definition.get_or_insert(assign.target.span);
                }
                StatementKind::Assign(assign) => {
                    for variable in assign.target.assigned_names().iter().filter_map(|it| self.variable(it.text, env)) {
                        if !effects.variables.contains(&variable) {
                            effects.variables.push(variable);
                        }
                    }
                }
                StatementKind::Repeat(_, body) | StatementKind::For(_, body) => {
                    self.find_effects(body, env, effects)?
                }
                StatementKind::If(branches) => {
                    branches.iter().try_for_each(|(_, body)| self.find_effects(body, env, effects))?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Runs the first of `branches`, which has this `condition`, and the others as its `else`. `None` if expansion must
    /// choose one of them instead.
    pub(super) fn run_time_if(
        &mut self,
        condition: Operand,
        branches: Branches<'s>,
        env: Env,
        gives_value: bool,
    ) -> Fallible<Option<Option<Value<'s>>>> {
        if self.frame.is_none() || self.builder.constant_value(condition).is_some() {
            return Ok(None);
        }
        let (span, condition, mut effects) = (condition.span, self.builder.condition(condition)?, Effects::default());
        branches.iter().try_for_each(|(_, body)| self.find_effects(body, env, &mut effects))?;
        let ((is_static, reads_size), changes_state) =
            (self.builder.static_condition(condition), effects.breaks || !effects.variables.is_empty());
        if is_static && (reads_size || !changes_state) {
            return Ok(None);
        }
        if let Some(definition) = effects.definition.filter(|_| !changes_state && !gives_value) {
            return Err(Diagnostic::definition(
                definition,
                "an `if` that is decided at run time can't define or update a Func",
            )
            .label(span, "this is known only at run time")
            .hint("choose with `select(c, a, b)`, or end an update with `if c`")
            .into());
        }
        let values = self.branch(condition, &effects.variables, &mut |this, holds| {
            let env = Env::inner(this.scopes.child(env.scope));
            if holds {
                this.run(&branches[0].1, env, gives_value)
            } else {
                this.if_statement(&branches[1..], env, gives_value)
            }
        })?;
        match values {
            [None, None] => Ok(Some(None)),
            [Some(then), Some(otherwise)] if gives_value => {
                let arms = self.as_all_components(&[then, otherwise].map(|value| Evaluated { value, span }))?;
                Ok(Some(Some(Value::Components(self.builder.select(
                    &[Operand::typed(condition, span)],
                    &arms,
                    span,
                )?))))
            }
            _ if gives_value => Err(Diagnostic::definition(span, "only some branches of this `if` give a value")
                .hint("end each with one, and add an `else`")
                .into()),
            _ => Err(Diagnostic::definition(span, "`return` can't leave an `if` that is decided at run time")
                .hint("put the rest of the block in its `else`, or assign the result to a `var`")
                .into()),
        }
    }

    /// Runs `arm` for each outcome of `condition`, and merges the `variables`.
    fn branch(
        &mut self,
        condition: ExprId,
        variables: &[Variable<'s>],
        arm: &mut dyn FnMut(&mut Self, bool) -> Flow<'s>,
    ) -> Fallible<[Option<Value<'s>>; 2]> {
        let (before, had_left) = (self.carried(variables)?, self.replace_has_left(false));
        let mut run = |this: &mut Self, holds: bool| {
            let condition = if holds { condition } else { this.builder.not(condition) };
            this.builder.branches.push(condition);
            let span = this.builder.pipeline.exprs[condition].span;
            let value = this.nested(span, &mut |this| arm(this, holds));
            this.builder.branches.pop();
            (value, this.carried(variables), this.replace_has_left(false))
        };
        let (then_value, then, then_left) = run(self, true);
        let then = then?;
        // An array's stores are predicated, so it passes through both arms.
        let restored =
            before.iter().zip(&then).map(|(old, new)| if old.length.is_some() { new.value } else { old.value });
        self.set_variables(variables, &restored.collect::<Vec<_>>());
        let (otherwise_value, otherwise, otherwise_left) = run(self, false);
        let merge = |(then, otherwise): (&Carried, Carried)| match (then_left || then.length.is_some(), otherwise_left)
        {
            (true, _) => otherwise.value,
            (false, true) => then.value,
            (false, false) => self.builder.merge(condition, then.value, otherwise.value),
        };
        let merged: Vec<ExprId> = then.iter().zip(otherwise?).map(merge).collect();
        self.set_variables(variables, &merged);
        self.replace_has_left(had_left || (then_left && otherwise_left));
        Ok([then_value?, otherwise_value?])
    }

    fn nested(&mut self, span: Span, work: &mut dyn FnMut(&mut Self) -> Flow<'s>) -> Flow<'s> {
        (self.open_frame().depth, self.depth) = (self.open_frame().depth + 1, self.depth + CONTROL_DEPTH);
        let result = self.with_limits(span, work);
        (self.open_frame().depth, self.depth) = (self.open_frame().depth - 1, self.depth - CONTROL_DEPTH);
        result
    }

    fn replace_has_left(&mut self, has_left: bool) -> bool {
        let body = self.open_frame().innermost_loop.as_mut();
        body.is_some_and(|body| std::mem::replace(&mut body.has_left, has_left))
    }

    pub(super) fn for_statement(
        &mut self,
        domain: &'s Domain<'s>,
        body: &'s [Statement<'s>],
        span: Span,
        env: Env,
    ) -> Fallible<()> {
        let (keyword, mut effects) = (Span { end: span.start + "for".len() as u32, ..span }, Effects::default());
        self.find_effects(body, env, &mut effects)?;
        if self.frame.is_none() || (effects.variables.is_empty() && effects.definition.is_some()) {
            return Err(Diagnostic::definition(
                keyword,
                "a `for` with braces changes the `var`s of a block, and no Func",
            )
            .hint("to update a Func, put the `for` after it: `f(i) += g(i) for i in 0..n`")
            .hint("to repeat statements, write `repeat j in a..b { ... }`")
            .into());
        }
        self.over_domain(domain, &effects.variables, keyword, env, &mut |this, env| {
            let scope = this.scopes.child(env.scope);
            match this.run(body, Env { scope, declarations: scope, ..env }, false)? {
                None => Ok(()),
                Some(_) => Err(Diagnostic::definition(keyword, "`return` can't leave a `for`")
                    .hint("assign the result to a `var`, and `break`")
                    .into()),
            }
        })
    }

    /// Runs `body` at each step of `domain` at which its condition holds. It may change only `variables`.
    pub(super) fn over_domain(
        &mut self,
        domain: &'s Domain<'s>,
        variables: &[Variable<'s>],
        span: Span,
        env: Env,
        body: Body<'_, 's>,
    ) -> Fallible<()> {
        let mut filtered = |this: &mut Self, env: Env| {
            let Some(condition) = &domain.condition else { return body(this, env) };
            let condition = this.operand(condition, env)?;
            let condition = this.builder.condition(condition)?;
            let mut arm = |this: &mut Self, holds: bool| if holds { body(this, env).map(|()| None) } else { Ok(None) };
            this.branch(condition, variables, &mut arm).map(drop)
        };
        if domain.loops.is_empty() {
            filtered(self, env)
        } else {
            self.run_loops(domain, variables, span, env, &mut filtered)
        }
    }

    fn run_loops(
        &mut self,
        domain: &'s Domain<'s>,
        variables: &[Variable<'s>],
        span: Span,
        env: Env,
        body: Body<'_, 's>,
    ) -> Fallible<()> {
        MAX_FOR_LOOPS.check(domain.loops.len(), span)?;
        let (scope, mut counters) = (self.scopes.child(env.scope), Vec::new());
        for each in &domain.loops {
            let range = self.evaluate(&each.range, env)?;
            let (counter, value) = self.builder.counter(each.name.text, &self.as_range(&range)?, each.name.span)?;
            self.bind(scope, each.name, value.into())?;
            counters.push(counter);
        }
        // A `break` leaves all the loops of one `for`, so the inner ones tell the outer by a last state.
        let [no, yes] = [false, true].map(|value| self.builder.push_scalar(Scalar::bool(value), span));
        let (mut carried, is_nest) = (self.carried(variables)?, counters.len() > 1);
        carried.extend(is_nest.then_some(Carried { name: "ended", value: no, length: None }));
        let mut loops = Vec::new();
        for counter in counters.into_iter().rev() {
            let open = self.builder.open_loop(counter, &carried, span);
            carried.iter_mut().zip(&open.locals).for_each(|(state, &local)| state.value = local);
            loops.push(open);
        }
        self.set_variables(variables, &Vec::from_iter(carried.iter().map(|state| state.value)));

        let (first_branch, own) =
            (self.builder.branches.len(), LoopBody { variables: variables.to_vec(), exits: vec![], has_left: false });
        let frame = self.open_frame();
        let outer = (std::mem::replace(&mut frame.first_branch, first_branch), frame.innermost_loop.replace(own));
        let outcome = self.nested(span, &mut |this| body(this, Env::inner(scope)).map(|()| None));
        let frame = self.open_frame();
        frame.first_branch = outer.0;
        let mut exits = std::mem::replace(&mut frame.innermost_loop, outer.1).map_or(Vec::new(), |own| own.exits);

        let mut values: Vec<ExprId> = self.carried(variables)?.iter().map(|state| state.value).collect();
        let ends_early = is_nest && !exits.is_empty();
        if is_nest {
            exits.iter_mut().for_each(|exit| exit.values.push(yes));
            values.push(no);
        }
        while let Some(open) = loops.pop() {
            if loops.is_empty() {
                exits.splice(0..0, self.exit_unless_taken(&open.locals));
            }
            values = self.builder.close_loop(open, exits, &values);
            exits = values
                .last()
                .filter(|_| ends_early)
                .map(|&when| Exit { when, values: values.clone() })
                .into_iter()
                .collect();
        }
        self.set_variables(variables, &values);
        outcome.map(drop)
    }

    /// For a loop in a branch: the exit that leaves its states, `locals`, unchanged if the branch isn't taken.
    pub(super) fn exit_unless_taken(&mut self, locals: &[ExprId]) -> Option<Exit> {
        let first_branch = self.open_frame().first_branch;
        self.builder
            .path(first_branch)
            .map(|is_taken| Exit { when: self.builder.not(is_taken), values: locals.to_vec() })
    }

    pub(super) fn break_statement(&mut self, span: Span) -> Fallible<()> {
        let Some(Frame { first_branch, innermost_loop: Some(body), .. }) = &self.frame else {
            let error = Diagnostic::definition(span, "`break` can't leave a block whose value is used");
            return Err(error.hint("put it directly in the `for`, or in an `if` there").into());
        };
        let (first_branch, variables) = (*first_branch, body.variables.clone());
        let values = self.carried(&variables)?.iter().map(|state| state.value).collect();
        let exit = Exit { when: self.builder.path_or_true(first_branch, span), values };
        self.replace_has_left(true);
        self.open_frame().innermost_loop.iter_mut().for_each(|body| body.exits.push(exit.clone()));
        Ok(())
    }
}
