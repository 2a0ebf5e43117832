//! `iterate` and `iterate_until`: expands the step once, on a Func that stands for the state.

use std::ops::RangeInclusive;

use tintype_ir::FuncId;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::limits::MAX_NESTED_ITERATIONS;
use tintype_ir::suggest::pluralize;

use super::Expander;
use super::scope::{Key, ScopeSnapshot};
use super::value::{Evaluated, Value};
use crate::ast::Def;
use crate::diagnostics::Fallible;
use crate::typeck::{OpenIteration, OperandRange};

type Closure<'s> = (&'s Def<'s>, ScopeSnapshot);

impl<'s> Expander<'s> {
    /// `args` are the step, the first state, the rounds and then the ranges.
    pub(super) fn iterate(
        &mut self,
        done: Option<&Evaluated<'s>>,
        args: &[Evaluated<'s>],
        span: Span,
    ) -> Fallible<Value<'s>> {
        if self.scheduling.is_some() {
            return Err(Diagnostic::schedule(span, "a schedule can't iterate").hint("move this above it").into());
        }
        MAX_NESTED_ITERATIONS.check(self.open_iterations + 1, span)?;
        let done = done.map(|done| self.as_def(done, 2..=2, "def done(old, new)")).transpose()?;
        let step = self.as_def(&args[0], 1..=2, "def step(u)` or `def step(u, round)")?;
        let ranges = self.state_ranges(&args[1], &args[3..], span)?;
        let first = self.func_or_constant(&args[1], ranges.len(), "first")?;
        let round_name = step.0.params.get(1).map_or("round", |name| name.text);
        let rounds = self.as_operand(&args[2])?;
        let open = self.builder.begin_iteration(first, (rounds, round_name), &ranges, span)?;
        self.open_iterations += 1;
        let result = self.expand_rounds(open, (step, done), span);
        self.open_iterations -= 1;
        result.map(Value::Func)
    }

    fn expand_rounds(
        &mut self,
        mut open: OpenIteration,
        (step, done): (Closure<'s>, Option<Closure<'s>>),
        span: Span,
    ) -> Fallible<FuncId> {
        let old = self.builder.open_state(&mut open, step.0.params[0])?;
        let args = vec![Value::Func(old), self.builder.round_number(&open)?.into()];
        let returned = Evaluated { value: self.call_def(step, args, span)?, span: step.0.name.span };
        let next = self.func_or_constant(&returned, open.dimensions(), "next")?;
        self.builder.set_next(&mut open, next, step.0.name)?;

        // A schedule reaches these, and the Funcs in the step, through the result.
        let own = self.scopes.root();
        self.scopes.set(own, Key::Plain("first"), Value::Func(open.first()), span);
        if let Some(done) = done {
            let new = self.builder.new_state(&mut open, done.0.params[1])?;
            let verdict = self.call_def(done, vec![Value::Func(old), Value::Func(new)], span)?;
            let verdict = self.func_or_constant(&Evaluated { value: verdict, span: done.0.name.span }, 0, "done")?;
            let done = self.builder.set_done(&open, verdict, done.0.name)?;
            self.scopes.set(own, Key::Plain("done"), Value::Func(done), span);
            if let Some(inner) = self.members.get(&verdict).cloned() {
                self.members.insert(done, inner);
            }
        }
        let result = self.builder.end_iteration(open)?;
        let inner = self.members.get(&next).cloned().unwrap_or_default();
        self.members.insert(result, [vec![own], inner].concat());
        self.record_origin(result);
        Ok(result)
    }

    fn as_def(&self, evaluated: &Evaluated<'s>, params: RangeInclusive<usize>, usage: &str) -> Fallible<Closure<'s>> {
        let hint = format!("write `{usage}`, and pass its name");
        let Value::Def(def, snapshot) = evaluated.value else {
            return Err(self.mismatch(evaluated, "a `def`", Some(hint)));
        };
        if !params.contains(&def.params.len()) {
            let (name, count) = (def.name.text, pluralize(def.params.len(), "argument"));
            let error = Diagnostic::typing(evaluated.span, format!("`{name}` takes {count}, so it can't be used here"));
            return Err(error.label(def.name.span, "defined here").hint(hint).into());
        }
        Ok((def, snapshot))
    }

    /// A value stands for the Func of this `name` that has it everywhere.
    fn func_or_constant(&mut self, evaluated: &Evaluated<'s>, dimensions: usize, name: &str) -> Fallible<FuncId> {
        let Value::Components(value) = &evaluated.value else { return self.as_func(evaluated) };
        let func = self.builder.constant_func(name, dimensions, value, evaluated.span)?;
        self.source_order.sort_from(0, &mut self.builder.pipeline.funcs[func].reductions);
        Ok(func)
    }

    /// One for each dimension. Where none is `given`, it is that of `first`, if that has one.
    fn state_ranges(&mut self, first: &Evaluated, given: &[Evaluated], span: Span) -> Fallible<Vec<OperandRange>> {
        let ([given @ .., Evaluated { value: Value::Ellipsis, .. }] | given) = given;
        if matches!(first.value, Value::Components(_)) {
            return given.iter().map(|range| self.as_range(range)).collect();
        }
        let (func, written) = (self.as_func(first)?, self.source_text(first.span));
        let dimensions = self.builder.pipeline.funcs[func].vars.len();
        let is_whole = given.len() >= dimensions && given.iter().all(|it| !matches!(it.value, Value::Unbounded));
        let own = if is_whole { Vec::new() } else { self.builder.ranges(func, span)? };
        if given.len() > dimensions {
            self.builder.expect_dimensions(func, written, given.len(), "range", span)?;
        }
        let range = |dimension: usize| match given.get(dimension).filter(|it| !matches!(it.value, Value::Unbounded)) {
            Some(range) => self.as_range(range),
            None => own.get(dimension).copied().flatten().ok_or_else(|| {
                let count = pluralize(dimensions, "dimension");
                Diagnostic::typing(span, format!("`{written}` has {count}, and the state needs a range for each"))
                    .hint("they follow the rounds, as in `iterate(step, first, 10, 0..W, 0..H)`")
                    .into()
            }),
        };
        (0..dimensions).map(range).collect()
    }
}
