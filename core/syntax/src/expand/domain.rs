//! `for` lists, and the reductions that are written with them.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::Expander;
use super::built_in::{self, BUILT_INS, Kind};
use super::lookup::keys;
use super::scope::{Env, Key};
use super::value::Value;
use crate::faults::Fallible;
use crate::parser::tree::{Domain, Expr};
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::limits::LOOPS;
use tintype_ir::suggest::{closest, listed, suggesting};
use tintype_ir::{ForLoop, ReductionId, ReductionKind};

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

    /// Moves the reductions of an argument to the point that expansion has reached.
    pub fn place(&mut self, reductions: Range<usize>) {
        let mut moved: Vec<usize> = reductions.collect();
        moved.sort_by_key(|&at| self.ranks[at]);
        for at in moved {
            self.ranks[at] = self.next();
        }
    }

    /// Sorts a new stage's reductions, which start at `first`, and drops repeats.
    pub fn sort_from(&self, first: usize, reductions: &mut Vec<ReductionId>) {
        if first < reductions.len() {
            reductions[first..].sort_by_key(|reduction| self.ranks[reduction.index()]);
            let mut seen = FxHashSet::default();
            reductions.retain(|&reduction| seen.insert(reduction));
        }
    }
}

impl<'s> Expander<'s> {
    /// The loops, and `inner` with their names added. Their ranges are read in `outer`.
    pub(super) fn loops(&mut self, domain: &'s Domain<'s>, outer: Env, inner: Env) -> Fallible<(Vec<ForLoop>, Env)> {
        let body = self.scopes.child(inner.scope);
        let mut vars = Vec::new();
        for each in &domain.loops {
            LOOPS.check(vars.len() + 1, each.name.span)?;
            vars.push(self.bind_new_var(body, each.name)?);
        }
        // A range may use none of the new variables. Those that hide nothing are shown to it, for a better refusal.
        let ends = self.scopes.child(outer.scope);
        for scope in if inner.scope == outer.scope { vec![body] } else { vec![inner.scope, body] } {
            let new = self.scopes.all_own(scope).into_iter().map(|(key, it)| (key.text(), it.value.clone(), it.span));
            for (name, value, span) in new.collect::<Vec<_>>() {
                if self.scopes.find(outer.scope, &keys(name, false)).is_none() && built_in::find(name).is_none() {
                    self.scopes.set(ends, Key::Plain(name), value, span);
                }
            }
        }
        let loops = domain.loops.iter().zip(vars).map(|(each, var)| {
            let found = self.evaluate(&each.range, Env { scope: ends, ..outer })?;
            Ok(self.builder.for_loop(var, &self.as_range(&found)?)?)
        });
        Ok((loops.collect::<Fallible<_>>()?, Env { scope: body, ..inner }))
    }

    /// `callee(body for ...)`.
    pub(super) fn reduction(
        &mut self,
        callee: &'s Expr<'s>,
        body: &'s Expr<'s>,
        domain: &'s Domain<'s>,
        span: Span,
        env: Env,
    ) -> Fallible<Value<'s>> {
        let kind = self.reduction_kind(callee, env)?;
        let rank = self.source_order.next();
        let (loops, inner) = self.loops(domain, env, env)?;
        let values = self.parts(body, inner);
        let filter = domain.condition.as_ref().map(|filter| self.operand(filter, inner)).transpose();
        let reduced = self.builder.reduce(kind, &values?, loops, filter?, span)?;
        self.source_order.ranks.push(rank);
        Ok(Value::Parts(reduced))
    }

    /// Nothing else takes a `for`, so a reduction's name works even where the program hides it.
    fn reduction_kind(&mut self, callee: &'s Expr<'s>, env: Env) -> Fallible<(&'static str, ReductionKind)> {
        let written = self.written(callee.span);
        let passed = self.scopes.find(env.scope, &[Key::Plain(written)]).and_then(|binding| match binding.value {
            Value::BuiltIn(built_in) => Some(built_in),
            _ => None,
        });
        if let Some(built_in) = passed.or_else(|| built_in::find(written))
            && let Kind::Reduction(kind) = built_in.kind
        {
            return Ok((built_in.name, kind));
        }
        let all = BUILT_INS.iter().filter(|it| matches!(it.kind, Kind::Reduction(_))).map(|it| it.name);
        let near = all.clone().find(|name| name.starts_with(written)).or_else(|| closest(written, all.clone()));
        let error = Diagnostic::error(callee.span, format!("`{written}` is not a reduction, so it takes no `for`"));
        Err(if near.is_some() {
            suggesting(error, near)
        } else {
            error.hint(format!("the reductions are {}", listed(all)))
        }
        .into())
    }
}
