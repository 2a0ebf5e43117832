//! Builds an [`Iteration`]. Its Funcs start at 0, so ranges that don't are met by Funcs that shift them.

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::suggest::pluralize;
use tintype_ir::{BinaryOp, Carried, Constant, ExprId, FuncId, Iteration, IterationId, Source, Type};

use super::{Components, IrBuilder, Operand, OperandRange, TypeResult};
use crate::ast::Name;
use crate::operator::Operator;

/// An iteration whose step is being expanded.
pub struct OpenIteration {
    id: IterationId,
    span: Span,
    ranges: Vec<OperandRange>,
    /// By dimension, unless it is 0.
    starts: Vec<Option<Operand>>,
    extents: Vec<ExprId>,
    /// The Funcs that aren't known yet stand as `first`.
    carried: Carried,
}

impl OpenIteration {
    pub fn first(&self) -> FuncId {
        self.carried.first
    }

    pub fn dimensions(&self) -> usize {
        self.extents.len()
    }

    fn is_shifted(&self) -> bool {
        self.starts.iter().any(Option::is_some)
    }
}

impl IrBuilder {
    /// `ranges` has one for each dimension of `first`.
    pub fn begin_iteration(
        &mut self,
        first: FuncId,
        (rounds, round_name): (Operand, &str),
        ranges: &[OperandRange],
        span: Span,
    ) -> TypeResult<OpenIteration> {
        let rounds = self.uniform(rounds, "the number of rounds")?;
        let (mut starts, mut extents) = (Vec::new(), Vec::new());
        for range in ranges {
            let (start, mut extent) = self.half_open(range)?;
            self.uniform(start, "a range's end")?;
            self.uniform(extent, "a range's end")?;
            let start = Some(start).filter(|start| !matches!(start.as_constant(), Some(Constant::Int(0))));
            if let Some(start) = start {
                extent = self.binary(Operator::Sub, extent, start, extent.span)?;
            }
            let extent = self.min_max(&[extent, Operand::int(0, span)], [BinaryOp::Max], extent.span)?;
            extents.push(self.uniform(extent, "a range's end")?);
            starts.push(start);
        }
        let first = self.shifted(("first", span), first, &starts, Operator::Add)?;
        let id = self.pipeline.iterations.next_idx();
        let counter = self.state_func(id, (round_name, span), vec![Type::I32], Vec::new())?;
        let carried = Carried { first, state: first, next: first, new: None, result: first, history: None };
        self.pipeline.iterations.push(Iteration {
            span,
            rounds,
            counter,
            carried: vec![carried],
            done: None,
            outputs: 0..0,
        });
        Ok(OpenIteration { id, span, ranges: ranges.to_vec(), starts, extents, carried })
    }

    /// Adds a Func that `iteration` stores.
    pub fn state_func(
        &mut self,
        iteration: IterationId,
        (name, span): (&str, Span),
        types: Vec<Type>,
        extents: Vec<ExprId>,
    ) -> TypeResult<FuncId> {
        let vars = self.unnamed_vars(extents.len(), span);
        self.add_func(name, span, vars, types, Source::State { iteration, extents })
    }

    /// The round, from 0. The clamp changes nothing, but gives it bounds.
    pub fn round_number(&mut self, open: &OpenIteration) -> TypeResult<Operand> {
        let (Iteration { counter, rounds, .. }, span) = (self.pipeline.iterations[open.id].clone(), open.span);
        let (round, zero) = (self.call(counter, &[], span)?.single()?, Operand::int(0, span));
        let last = self.binary(Operator::Sub, Operand::typed(rounds, span), Operand::int(1, span), span)?;
        self.clamp(round, zero, last, span)
    }

    /// The state at the start of a round, as the step sees it.
    pub fn open_state(&mut self, open: &mut OpenIteration, name: Name) -> TypeResult<FuncId> {
        let (state, view) = self.state_and_view(open, (name.text, name.span))?;
        open.carried.state = state;
        Ok(view)
    }

    /// The state at the end of a round, as `done` sees it.
    pub fn new_state(&mut self, open: &mut OpenIteration, name: Name) -> TypeResult<FuncId> {
        let (state, view) = self.state_and_view(open, (name.text, name.span))?;
        open.carried.new = Some(state);
        Ok(view)
    }

    /// `next` is what the `def` `step` has returned.
    pub fn set_next(&mut self, open: &mut OpenIteration, next: FuncId, step: Name) -> TypeResult<()> {
        let (state, returned) = (&self.pipeline.funcs[open.first()], &self.pipeline.funcs[next]);
        let error = |wanted: String, found: String| {
            let message = format!("the state {wanted}, and what `{}` gives {found}", step.text);
            Diagnostic::typing(open.span, message).label(returned.span, "it gives this")
        };
        if returned.vars.len() != state.vars.len() {
            let [wanted, found] =
                [state, returned].map(|func| format!("has {}", pluralize(func.vars.len(), "dimension")));
            return Err(error(wanted, found));
        }
        if returned.types != state.types {
            let [wanted, found] = [state, returned].map(|func| format!("is `{}`", describe(&func.types)));
            return Err(error(wanted, found).hint("the first state sets the type, so cast either that or the new one"));
        }
        // The iteration takes over the storage of `next`, so that must be the step's own.
        let is_own = next > open.carried.state && returned.is_computed() && !open.is_shifted();
        let is_plain = returned.types.len() == 1 || !(returned.has_updates() || self.first_use.contains_key(&next));
        open.carried.next = match is_own && is_plain {
            true => next,
            false => self.shifted(("next", open.span), next, &open.starts, Operator::Add)?,
        };
        self.first_use.entry(open.carried.next).or_insert((open.carried.state, open.span));
        Ok(())
    }

    /// `verdict` is what the `def` `done` has returned. Gives the Func that the iteration stores.
    pub fn set_done(&mut self, open: &OpenIteration, verdict: FuncId, done: Name) -> TypeResult<FuncId> {
        let func = &self.pipeline.funcs[verdict];
        if func.types != [Type::Bool] || !func.vars.is_empty() {
            let found = if func.vars.is_empty() { format!("`{}`", describe(&func.types)) } else { "a Func".into() };
            return Err(Diagnostic::typing(
                open.span,
                format!("`{}` must give one `bool`, and gives {found}", done.text),
            )
            .label(done.span, "defined here")
            .hint("as in `all(old(x, y) == new(x, y) for x in 0..W, y in 0..H)`"));
        }
        let is_own = Some(verdict) > open.carried.new && func.is_computed();
        let stored = if is_own { verdict } else { self.shifted(("done", open.span), verdict, &[], Operator::Add)? };
        self.first_use.entry(stored).or_insert((open.carried.state, open.span));
        self.pipeline.iterations[open.id].done = Some(stored);
        Ok(stored)
    }

    /// Gives the result.
    pub fn end_iteration(&mut self, open: OpenIteration) -> TypeResult<FuncId> {
        let (result, view) = self.state_and_view(&open, ("result", open.span))?;
        self.pipeline.iterations[open.id].carried = vec![Carried { result, ..open.carried }];
        Ok(view)
    }

    /// The Func of this many dimensions that has `value` everywhere.
    pub fn constant_func(
        &mut self,
        name: &str,
        dimensions: usize,
        value: &Components,
        span: Span,
    ) -> TypeResult<FuncId> {
        let vars = self.unnamed_vars(dimensions, span);
        self.define((name, span), vars, value, span)
    }

    /// A new state, and the Func that reads it over the written ranges, which may be the same.
    fn state_and_view(&mut self, open: &OpenIteration, name: (&str, Span)) -> TypeResult<(FuncId, FuncId)> {
        let types = self.pipeline.funcs[open.first()].types.clone();
        let state = self.state_func(open.id, name, types, open.extents.clone())?;
        self.copy_shape(open.first(), state);
        let view = if open.is_shifted() { self.shifted(name, state, &open.starts, Operator::Sub)? } else { state };
        self.set_ranges(
            view,
            open.ranges.iter().map(|&range| Some(OperandRange { reversed: false, ..range })).collect(),
        );
        Ok((state, view))
    }

    /// A new Func: `func`, with `starts` added to its arguments or subtracted from them.
    fn shifted(
        &mut self,
        (name, span): (&str, Span),
        func: FuncId,
        starts: &[Option<Operand>],
        operator: Operator,
    ) -> TypeResult<FuncId> {
        let names = self.pipeline.funcs[func].vars.iter().map(|&var| self.pipeline.vars[var].name.clone());
        let vars: Vec<_> = Vec::from_iter(names).into_iter().map(|name| self.new_var(name, span)).collect();
        let mut args: Vec<Operand> = vars.iter().map(|&var| self.var(var, span)).collect();
        for (arg, start) in args.iter_mut().zip(starts) {
            if let Some(start) = *start {
                *arg = self.binary(operator, *arg, start, span)?;
            }
        }
        let value = self.call(func, &args, span)?;
        self.define((name, span), vars, &value, span)
    }
}

fn describe(types: &[Type]) -> String {
    let names = Vec::from_iter(types.iter().map(|ty| ty.name())).join(", ");
    if types.len() == 1 { names } else { format!("({names})") }
}
