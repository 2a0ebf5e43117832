//! `for` lists, and the reductions that are written with them.

use std::ops::Range;

use rustc_hash::FxHashSet;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::limits::MAX_FOR_LOOPS;
use tintype_ir::suggest::{closest, quoted_list, with_suggestion};
use tintype_ir::{ForLoop, ReductionId};

use super::Expander;
use super::lookup::keys;
use super::scope::{Env, Key};
use super::value::Value;
use crate::ast::{Domain, Expr};
use crate::builtins::{self, Builtin, Kind};
use crate::diagnostics::Fallible;
use crate::typeck::Components;

/// `body for ...`
type Over<'s> = (&'s Expr<'s>, &'s Domain<'s>);

/// Ranks reductions by where they would be written if every `def` were pasted in place.
#[derive(Default)]
pub struct SourceOrder {
    /// One for each reduction.
    ranks: Vec<usize>,
    last: usize,
}

impl SourceOrder {
    fn next(&mut self) -> usize {
        self.last += 1;
        self.last
    }

    pub fn count(&self) -> usize {
        self.ranks.len()
    }

    /// Ranks the reductions in a `def`'s argument as if they were written at the current position.
    pub fn rank_here(&mut self, reductions: Range<usize>) {
        let mut moved: Vec<usize> = reductions.collect();
        tintype_ir::sort::by_key(&mut moved, |&at| self.ranks[at]);
        for at in moved {
            self.ranks[at] = self.next();
        }
    }

    /// Sorts a new stage's reductions, which start at `first`, and drops repeats.
    pub fn sort_from(&self, first: usize, reductions: &mut Vec<ReductionId>) {
        if first < reductions.len() {
            tintype_ir::sort::by_key(&mut reductions[first..], |reduction| self.ranks[reduction.index()]);
            let mut seen = FxHashSet::default();
            reductions.retain(|&reduction| seen.insert(reduction));
        }
    }
}

impl<'s> Expander<'s> {
    /// Returns the loops, and `inner` extended with their variables. The ranges are evaluated in `outer`.
    pub(super) fn loops(&mut self, domain: &'s Domain<'s>, outer: Env, inner: Env) -> Fallible<(Vec<ForLoop>, Env)> {
        let body = self.scopes.child(inner.scope);
        let mut vars = Vec::new();
        for each in &domain.loops {
            MAX_FOR_LOOPS.check(vars.len() + 1, each.name.span)?;
            vars.push(self.bind_new_var(body, each.name)?);
        }
        // A range can't use the new variables. Those that shadow nothing are bound anyway, for a better error than "not
        // defined".
        let ends = self.scopes.child(outer.scope);
        for scope in if inner.scope == outer.scope { vec![body] } else { vec![inner.scope, body] } {
            let new = self.scopes.all_own(scope).into_iter().map(|(key, it)| (key.text(), it.value.clone(), it.span));
            for (name, value, span) in new.collect::<Vec<_>>() {
                if self.scopes.find(outer.scope, &keys(name, false)).is_none() && builtins::find(name).is_none() {
                    self.scopes.set(ends, Key::Plain(name), value, span);
                }
            }
        }
        let loops = domain.loops.iter().zip(vars).map(|(each, var)| {
            let evaluated = self.evaluate(&each.range, Env { scope: ends, ..outer })?;
            Ok(self.builder.for_loop(var, &self.as_range(&evaluated)?)?)
        });
        Ok((loops.collect::<Fallible<_>>()?, Env { scope: body, ..inner }))
    }

    /// `callee(leading, body for ...)`.
    pub(super) fn reduction(
        &mut self,
        callee: &'s Expr<'s>,
        leading: &'s [Expr<'s>],
        over: Over<'s>,
        span: Span,
        env: Env,
    ) -> Fallible<Value<'s>> {
        let builtin = self.reduction_named(callee, env)?;
        builtin.check_count(leading.len() + 1, span)?;
        let k = leading.first().map(|k| self.components(k, env)).transpose()?;
        let (first, terms) = self.reduce_once(builtin, k.as_ref(), over, 0, span, env)?;
        if !builtin.kind.takes_one_component() || !terms.is_tuple() {
            return Ok(Value::Components(first));
        }
        // Each component is a reduction of its own, and needs its own variables, so the text is expanded again.
        let others = (1..terms.count()).map(|at| self.reduce_once(builtin, k.as_ref(), over, at, span, env));
        let mut operands = first.operands;
        for other in others {
            operands.extend(other?.0.operands);
        }
        Ok(Value::Components(Components { operands, span, ..terms }))
    }

    /// Gives the result and the terms. Of a reduction that takes one component at a time, the result is `component`'s.
    fn reduce_once(
        &mut self,
        builtin: &Builtin,
        k: Option<&Components>,
        (body, domain): Over<'s>,
        component: usize,
        span: Span,
        env: Env,
    ) -> Fallible<(Components, Components)> {
        let rank = self.source_order.next();
        let (loops, inner) = self.loops(domain, env, env)?;
        let terms = self.components(body, inner);
        let filter = domain.condition.as_ref().map(|filter| self.operand(filter, inner)).transpose();
        let (mut terms, filter, name) = (terms?, filter?, builtin.name);
        let mut position = None;
        if let Some(k) = k {
            terms = self.builder.componentwise(&[&terms, k], terms.span, &mut |_, pair| Ok(pair[0]))?;
            position = Some(self.builder.rank(k.broadcast_to(&terms)?.component(component))?);
        }
        let values = match builtin.kind.takes_one_component() {
            true => Components::collect(terms.span, [terms.component(component)].into_iter().chain(position).map(Ok))?,
            false => terms.clone(),
        };
        let reduced = match builtin.kind {
            Kind::Reduction(kind) => self.builder.reduce((name, kind), &values, loops, filter, span),
            Kind::Summary(summary) => self.builder.summarize((name, summary), &values, loops, filter, span),
            _ => unreachable!("`{name}` takes no `for`"),
        };
        self.source_order.ranks.resize(self.builder.pipeline.exprs.reductions.len(), rank);
        Ok((reduced?, terms))
    }

    /// Only reductions take a `for`, so their names resolve here even where the program shadows them.
    fn reduction_named(&mut self, callee: &'s Expr<'s>, env: Env) -> Fallible<&'static Builtin> {
        let written = self.source_text(callee.span);
        let passed = self.scopes.find(env.scope, &[Key::Plain(written)]).and_then(|binding| match binding.value {
            Value::Builtin(builtin) => Some(builtin),
            _ => None,
        });
        if let Some(builtin) = passed.or_else(|| builtins::find(written)).filter(|it| it.kind.takes_for()) {
            return Ok(builtin);
        }
        let all = builtins::all().iter().filter(|it| it.kind.takes_for()).map(|it| it.name);
        let near = all.clone().find(|name| name.starts_with(written)).or_else(|| closest(written, all.clone()));
        let error = Diagnostic::syntax(callee.span, format!("`{written}` is not a reduction, so it takes no `for`"));
        Err(if near.is_some() {
            with_suggestion(error, near)
        } else {
            error.hint(format!("the reductions are {}", quoted_list(all)))
        }
        .into())
    }
}
