//! `iterate`: a loop over whole Funcs, whose step is a part of the pipeline's own call graph.
//!
//! The step is expanded once, and reads a [`Source::State`] in place of the round before. So the graph has no cycle, and
//! a Func is inside the loop exactly if it depends on that state.

use std::ops::Range;

use index_vec::{IndexVec, index_vec};
use serde::{Deserialize, Serialize};

use super::{ExprId, FuncId, Output, Pipeline, Source};
use crate::define_id;
use crate::diagnostic::{Diagnostic, Span};

define_id!(#[derive(Serialize, Deserialize)] pub IterationId);

/// One that is inside another's step has a higher id than that.
#[derive(Clone, Debug)]
pub struct Iteration {
    pub span: Span,
    /// A static `i32` expression. Below 1 there are none.
    pub rounds: ExprId,
    /// A state of no dimensions: the `i32` number of the round.
    pub counter: FuncId,
    pub carried: Vec<Carried>,
    /// A `bool` of no dimensions. The first round in which it is true is the last.
    pub done: Option<FuncId>,
    /// The [outputs](Pipeline::iteration_outputs) that [`normalize`](crate::normalize) has added for it.
    pub outputs: Range<usize>,
}

/// A loop-carried Func. All of these have the same types, and start at 0 in each dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Carried {
    /// Its value before round 0. A pure Func, which nothing calls.
    pub first: FuncId,
    /// The state at the start of a round.
    pub state: FuncId,
    /// Its value after a round. If it is a tuple, a pure Func which nothing calls.
    pub next: FuncId,
    /// The state at the end of a round, for `done`.
    pub new: Option<FuncId>,
    /// The state after the last round.
    pub result: FuncId,
    /// Like `result`, with a last dimension for the round: the `state` of each, as reverse-mode gradients need it.
    pub history: Option<FuncId>,
}

impl Pipeline {
    /// The iteration that `func` is a result or a history of.
    pub fn finished_iteration(&self, func: FuncId) -> Option<IterationId> {
        let Source::State { iteration, .. } = self.funcs[func].source else { return None };
        let mut carried = self.iterations.get(iteration)?.carried.iter();
        carried.any(|it| it.result == func || it.history == Some(func)).then_some(iteration)
    }

    /// What an iteration stores: each `first`, each `next`, and then `done`. A schedule may have replaced them by copies,
    /// or a `first` by the result of another iteration, whose buffer this one then takes over.
    pub fn iteration_outputs(&self, id: IterationId) -> Vec<FuncId> {
        let Iteration { carried, done, outputs, .. } = &self.iterations[id];
        if !outputs.is_empty() {
            return self.outputs[outputs.clone()].iter().map(|output| output.func).collect();
        }
        carried.iter().map(|it| it.first).chain(carried.iter().map(|it| it.next)).chain(*done).collect()
    }

    /// The Funcs that `func` depends on without calling them, since an iteration fills it from them. A `state` has none,
    /// which keeps the graph acyclic.
    pub fn iterated_from(&self, func: FuncId) -> Vec<FuncId> {
        let Source::State { iteration, .. } = self.funcs[func].source else { return Vec::new() };
        let carried = self.iterations.get(iteration).map_or(&[][..], |it| &it.carried);
        if carried.iter().any(|it| it.new == Some(func)) {
            return self.iteration_outputs(iteration).into_iter().skip(carried.len()).take(carried.len()).collect();
        }
        self.finished_iteration(func).map_or(Vec::new(), |id| self.iteration_outputs(id))
    }

    /// Those that the caller gets. The rest belong to iterations.
    pub fn declared_outputs(&self) -> &[Output] {
        let added: usize = self.iterations.iter().map(|iteration| iteration.outputs.len()).sum();
        &self.outputs[..self.outputs.len() - added]
    }

    /// The name by which messages and views refer to an iteration: that of its result.
    pub fn iteration_name(&self, id: IterationId) -> &str {
        self.funcs[self.iterations[id].carried[0].result].debug_name()
    }

    /// Refuses an output that has another value in each round of an iteration.
    pub fn check_outputs_are_final(&self) -> Result<(), Diagnostic> {
        let nesting = Nesting::of(self);
        for output in self.declared_outputs() {
            let Some(id) = nesting.innermost(output.func) else { continue };
            let (name, iteration) = (&self.funcs[output.func].name, self.iteration_name(id));
            let message = format!("`{name}` changes with each round of `{iteration}`, so it has no value outside them");
            return Err(Diagnostic::definition(output.span, message)
                .label(self.iterations[id].span, "the rounds are here")
                .hint("make what you need a part of the state, or call the step again on the result"));
        }
        Ok(())
    }
}

/// Loop-invariant code motion: the iteration in whose rounds each Func must be computed.
pub struct Nesting(IndexVec<FuncId, Option<IterationId>>);

/// A step of a run, in the order of execution.
pub enum Task {
    Func(FuncId),
    /// The tasks of one round.
    Iteration(IterationId, Vec<Task>),
}

impl Nesting {
    pub fn of(pipeline: &Pipeline) -> Self {
        if pipeline.iterations.is_empty() {
            return Self(IndexVec::new());
        }
        // By Func: the iterations whose rounds it changes with.
        let mut varies: IndexVec<FuncId, Vec<IterationId>> = index_vec![Vec::new(); pipeline.funcs.len()];
        for (id, iteration) in pipeline.iterations.iter_enumerated() {
            let outputs = pipeline.iteration_outputs(id);
            outputs[iteration.carried.len()..].iter().for_each(|&func| varies[func].push(id));
        }
        for func in pipeline.topological_order(pipeline.funcs.indices()) {
            let (mut own, finished) = (std::mem::take(&mut varies[func]), pipeline.finished_iteration(func));
            if let Source::State { iteration, .. } = pipeline.funcs[func].source {
                own.push(iteration);
            }
            own.extend(pipeline.dependencies(func).into_iter().flat_map(|other| &varies[other]));
            own.retain(|&id| Some(id) != finished);
            crate::sort::by_key(&mut own, |&id| id);
            own.dedup();
            varies[func] = own;
        }
        let mut innermost: IndexVec<FuncId, _> = varies.iter().map(|ids| ids.last().copied()).collect();
        // The rounds overwrite `first`, so it is computed each time that they start.
        for (id, Iteration { carried, .. }) in pipeline.iterations.iter_enumerated() {
            for &first in &pipeline.iteration_outputs(id)[..carried.len()] {
                innermost[first] = innermost[carried[0].result];
            }
        }
        Self(innermost)
    }

    /// `None` for a Func that is computed once.
    pub fn innermost(&self, func: FuncId) -> Option<IterationId> {
        self.0.get(func).copied().flatten()
    }

    /// Groups the Funcs of a topological `order` into loops, each of which runs just before its results are needed.
    pub fn tasks(&self, pipeline: &Pipeline, order: &[FuncId]) -> Vec<Task> {
        self.tasks_in(None, pipeline, order)
    }

    fn tasks_in(&self, around: Option<IterationId>, pipeline: &Pipeline, order: &[FuncId]) -> Vec<Task> {
        let (mut tasks, mut finished) = (Vec::new(), Vec::new());
        for &func in order.iter().filter(|&&func| self.innermost(func) == around) {
            if let Some(id) = pipeline.finished_iteration(func).filter(|id| !finished.contains(id)) {
                finished.push(id);
                tasks.push(Task::Iteration(id, self.tasks_in(Some(id), pipeline, order)));
            }
            tasks.push(Task::Func(func));
        }
        tasks
    }
}

impl Task {
    /// Its Funcs, in order.
    pub fn funcs(&self) -> Vec<FuncId> {
        match self {
            &Task::Func(func) => vec![func],
            Task::Iteration(_, round) => round.iter().flat_map(Task::funcs).collect(),
        }
    }
}
