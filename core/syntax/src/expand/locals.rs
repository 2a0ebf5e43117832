//! Local state: `var`s and assignments to them.
//!
//! A `var` is a binding whose value the expander replaces at each assignment, which gives SSA form directly. Only the
//! statements of its own block may change it, so an expression has no side effects.

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::{BinaryOp, Constant, ExprId, Scalar, Type};

use super::Expander;
use super::control_flow::LoopBody;
use super::scope::{Env, Key, ScopeId};
use super::value::{Evaluated, Value};
use crate::ast::{Assign, Expr, ExprKind, Name};
use crate::diagnostics::{Failure, Fallible};
use crate::typeck::{Carried, Components, LocalArray, Operand};

/// The block whose statements are being run.
pub struct Frame<'s> {
    scope: ScopeId,
    /// The number of its run-time `if`s and `for`s that are open.
    pub depth: usize,
    /// The first of the builder's branches that was opened inside the innermost `for`, or else inside the block.
    pub first_branch: usize,
    pub innermost_loop: Option<LoopBody<'s>>,
}

/// Marks a binding as a `var`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Variable<'s> {
    pub name: &'s str,
    scope: ScopeId,
    /// The frame's scope and depth at its declaration.
    frame: (ScopeId, usize),
}

impl Frame<'_> {
    pub fn new(scope: ScopeId, first_branch: usize) -> Self {
        Self { scope, depth: 0, first_branch, innermost_loop: None }
    }
}

impl<'s> Expander<'s> {
    pub(super) fn var_statement(
        &mut self,
        names: &[Name<'s>],
        value: &'s Expr<'s>,
        span: Span,
        env: Env,
    ) -> Fallible<()> {
        let Some(frame) = self.frame.as_ref().map(|frame| (frame.scope, frame.depth)) else {
            let keyword = Span { end: span.start + "var".len() as u32, ..span };
            let error = Diagnostic::definition(keyword, "`var` belongs in a block, as in `f(x) = { var n = 0 ... }`");
            return Err(error.hint("name a value with `let`").fix("Write `let`", [(keyword, "let")]).into());
        };
        let evaluated = self.evaluate(value, env)?;
        let value = match evaluated.value {
            array @ Value::Array(_) => array,
            _ => {
                let first = self.as_components(&evaluated)?;
                Value::Components(first.with_exprs(&mut self.builder.materialize_all(&first)?.into_iter()))
            }
        };
        let values = match names.len() {
            1 => vec![value],
            count => self.destructure(&Evaluated { value, span: evaluated.span }, count, "var")?,
        };
        for (&name, value) in names.iter().zip(values) {
            self.bind(env.scope, name, value)?;
            self.scopes.own_mut(env.scope, Key::Plain(name.text)).variable =
                Some(Variable { name: name.text, scope: env.scope, frame });
        }
        Ok(())
    }

    /// The `var` of the current block that `name` refers to.
    pub(super) fn variable(&self, name: &'s str, env: Env) -> Option<Variable<'s>> {
        let variable = self.scopes.find(env.scope, &[Key::Plain(name)])?.variable?;
        (variable.frame.0 == self.frame.as_ref()?.scope).then_some(variable)
    }

    fn value_of_variable(&mut self, variable: Variable<'s>) -> &mut Value<'s> {
        &mut self.scopes.own_mut(variable.scope, Key::Plain(variable.name)).value
    }

    /// Every scalar and array that `variables` now hold.
    pub(super) fn carried(&mut self, variables: &[Variable<'s>]) -> Fallible<Vec<Carried<'s>>> {
        let mut all = Vec::new();
        for &variable in variables {
            let (parts, length) = match self.value_of_variable(variable).clone() {
                Value::Array(array) => (array.parts, Some(array.length)),
                Value::Components(components) => (components, None),
                _ => unreachable!("a `var` holds values or an array"),
            };
            let values = self.builder.materialize_all(&parts)?;
            all.extend(values.into_iter().map(|value| Carried { name: variable.name, value, length }));
        }
        Ok(all)
    }

    /// The inverse of [`Self::carried`].
    pub(super) fn set_variables(&mut self, variables: &[Variable<'s>], values: &[ExprId]) {
        let mut values = values.iter().copied();
        for &variable in variables {
            if let Value::Components(parts) | Value::Array(LocalArray { parts, .. }) = self.value_of_variable(variable)
            {
                *parts = parts.with_exprs(&mut values);
            }
        }
    }

    /// `None` if it is no assignment to local state, and so defines, updates or names a Func.
    pub(super) fn local_assignment(&mut self, assign: &'s Assign<'s>, span: Span, env: Env) -> Option<Fallible<()>> {
        let names = assign.target.assigned_names();
        let is_local = |name: &Name<'s>| match self.scopes.find(env.scope, &[Key::Plain(name.text)]) {
            Some(binding) if binding.variable.is_some() => true,
            // A plain `name = func` may reuse the name of an outer value.
            Some(binding) => match binding.value {
                Value::Components(_) => assign.is_update(),
                Value::Array(_) => true,
                _ => false,
            },
            None => assign.is_update() && self.is_poisoned(name.text),
        };
        let is_tuple = matches!(assign.target.kind, ExprKind::Tuple(_));
        (self.frame.is_some() && (is_tuple || names.iter().any(is_local))).then(|| {
            let variables: Vec<Variable> =
                names.iter().map(|&name| self.assignable(name, env)).collect::<Fallible<_>>()?;
            self.over_domain(&assign.domain, &variables, span, env, &mut |this, env| {
                let value = this.evaluate(&assign.value, env)?;
                let mut places = Vec::new();
                this.places(&assign.target, value, env, &mut places)?;
                places.into_iter().try_for_each(|(variable, indices, value)| {
                    let old = Evaluated { value: this.value_of_variable(variable).clone(), span: assign.target.span };
                    *this.value_of_variable(variable) = this.updated(variable, old, &indices, assign, &value)?;
                    Ok(())
                })
            })
        })
    }

    pub(super) fn assignable(&self, name: Name<'s>, env: Env) -> Fallible<Variable<'s>> {
        let text = name.text;
        let error = match (self.variable(text, env), self.scopes.find(env.scope, &[Key::Plain(text)])) {
            (Some(variable), _) => return Ok(variable),
            (_, None) if self.is_poisoned(text) => return Err(Failure::Reported),
            (_, None) => Diagnostic::name(name.span, format!("`{text}` is not defined"))
                .hint(format!("declare it first: `var {text} = ...`")),
            (_, Some(binding)) if binding.variable.is_some() => Diagnostic::definition(
                name.span,
                format!("`{text}` belongs to an outer block, so this one can't change it"),
            )
            .label(binding.span, "declared here")
            .hint("end this block with the new value, and assign that"),
            (_, Some(binding)) => {
                Diagnostic::definition(name.span, format!("`{text}` is no `var`, so it can't change"))
                    .label(binding.span, "defined here")
                    .hint("declare it with `var`, or copy it into one")
            }
        };
        Err(error.into())
    }

    /// Pairs each place in `target` with its share of `value`. All are evaluated before any is assigned.
    fn places(
        &mut self,
        target: &'s Expr<'s>,
        value: Evaluated<'s>,
        env: Env,
        found: &mut Vec<(Variable<'s>, Vec<Evaluated<'s>>, Evaluated<'s>)>,
    ) -> Fallible<()> {
        match &target.kind {
            ExprKind::Name(name) => {
                let variable = self.assignable(*name, env)?;
                self.evaluate(target, env)?;
                found.push((variable, Vec::new(), value));
            }
            ExprKind::Index(owner, indices) if !matches!(owner.kind, ExprKind::Tuple(_)) => {
                let [index] = &indices[..] else {
                    return Err(Diagnostic::typing(target.span, "a tuple or an array takes one index").into());
                };
                self.places(owner, value, env, found)?;
                let index = self.evaluate(index, env)?;
                found.last_mut().into_iter().for_each(|place| place.1.push(index.clone()));
            }
            ExprKind::Tuple(targets) => {
                let whole = self.as_components(&value)?;
                if whole.parts().len() != targets.len() {
                    let message =
                        format!("this is {}, and the left side has {} parts", whole.describe(), targets.len());
                    return Err(Diagnostic::typing(value.span, message).into());
                }
                for (target, part) in targets.iter().zip(whole.parts()) {
                    self.places(target, Evaluated { value: Value::Components(part), span: value.span }, env, found)?;
                }
            }
            _ => return Err(Diagnostic::syntax(target.span, "expected a `var`, or a part of one").into()),
        }
        Ok(())
    }

    /// `old`, after the assignment of `value` to the part of it that `indices` pick.
    fn updated(
        &mut self,
        variable: Variable<'s>,
        old: Evaluated<'s>,
        indices: &[Evaluated<'s>],
        assign: &Assign,
        value: &Evaluated<'s>,
    ) -> Fallible<Value<'s>> {
        let (span, first_branch) = (old.span, self.frame.as_ref().map_or(0, |frame| frame.first_branch));
        let updated_part = |this: &mut Self, part: &Components| -> Fallible<Components> {
            let part = Evaluated { value: Value::Components(part.clone()), span };
            let value = this.updated(variable, part, &indices[1..], assign, value)?;
            this.as_components(&Evaluated { value, span })
        };
        Ok(match (&old.value, indices.first()) {
            (Value::Array(array), Some(index)) => {
                let index = self.builder.array_index(array, self.as_operand(index)?)?;
                let element = self.builder.element(array, index, span)?;
                let (new, when) = (updated_part(self, &element)?, self.builder.path_or_true(first_branch, span));
                Value::Array(self.with_element(variable.name, array, [index, when], [&element, &new])?)
            }
            (Value::Array(array), None) => {
                let is_unconditional = self.frame.as_ref().is_some_and(|frame| frame.depth == variable.frame.1);
                Value::Array(self.assigned_array(variable.name, array, assign, value, is_unconditional)?)
            }
            (Value::Components(tuple), Some(index)) if tuple.is_tuple() => {
                // This checks the index.
                self.tuple_part(tuple, index, span)?;
                let (index, mut parts) = (self.as_operand(index)?, tuple.parts());
                let constant = self.builder.constant_value(index).and_then(Constant::as_integer);
                for at in (0..parts.len()).filter(|&at| constant.is_none_or(|constant| constant == at as i128)) {
                    let mut new = updated_part(self, &parts[at])?;
                    if constant.is_none() {
                        let is_picked = self.picks(index, at, parts.len())?;
                        let [then, otherwise] = [&new, &parts[at]].map(|it| self.builder.materialize_all(it));
                        let merged = then?.into_iter().zip(otherwise?);
                        new = new.with_exprs(&mut merged.map(|(a, b)| self.builder.merge(is_picked, a, b)));
                    }
                    parts[at] = new;
                }
                Value::Components(Components::tuple(&parts, tuple.span)?)
            }
            (Value::Components(components), None) => {
                let mut new = self.as_components(value)?;
                if let Some(operator) = assign.operator {
                    new = self.builder.binary_componentwise(operator, &self.as_components(&old)?, &new, value.span)?;
                }
                self.check_size(&new, value.span)?;
                Value::Components(self.builder.assigned(variable.name, components, &new)?)
            }
            _ => return Err(self.mismatch(&old, "a tuple or an array before the `[`", None)),
        })
    }

    /// Whether a `mux` of `count` arms takes the one `at`. As a `u32`, a negative index is past the last.
    fn picks(&mut self, index: Operand, at: usize, count: usize) -> Fallible<ExprId> {
        let (span, index) = (index.span, self.builder.index(index, "the index of a tuple")?);
        let index = self.builder.push(tintype_ir::ExprKind::Cast(index), Type::U32, span);
        let position = self.builder.push_scalar(Scalar::from_i64(Type::U32, at as i64), span);
        Ok(self.builder.push_binary(if at + 1 == count { BinaryOp::Le } else { BinaryOp::Eq }, position, index, span))
    }
}
