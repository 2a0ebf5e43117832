//! The reverse pass over the call graph: each Func's seeds are found once all of its readers' are.

use rustc_hash::{FxHashMap, FxHashSet};

use super::build::Builder;
use super::iteration::{Rewind, results, step_funcs};
use super::read::{Flow, Read, Seed};
use super::{Fallible, Variable, backward, updates};
use crate::diagnostic::Diagnostic;
use crate::limits::MAX_OPERATIONS;
use crate::{ExprId, ExprKind, FuncId, IterationId};

/// What doesn't depend on the variable. The first part of each key is the loss.
#[derive(Default)]
pub struct Shared {
    seeds: FxHashMap<(FuncId, FuncId), Vec<Seed>>,
    pub rewinds: FxHashMap<(FuncId, IterationId), Rewind>,
}

impl Shared {
    /// Whether a gradient of `loss` has gone back through `func`.
    pub fn has_passed(&self, loss: FuncId, func: FuncId) -> bool {
        self.seeds.contains_key(&(loss, func))
    }
}

/// The reads that no adjoint has taken yet, by their source.
#[derive(Default)]
pub struct Pending(FxHashMap<Variable, Vec<Read>>);

impl Pending {
    pub fn add(&mut self, read: Read) {
        self.0.entry(read.source).or_default().push(read);
    }

    pub fn has(&self, source: Variable) -> bool {
        self.0.contains_key(&source)
    }

    pub fn take(&mut self, source: Variable) -> Vec<Read> {
        self.0.remove(&source).unwrap_or_default()
    }

    pub fn into_sources(self) -> Vec<(Variable, Vec<Read>)> {
        let mut sources: Vec<_> = self.0.into_iter().collect();
        crate::sort::by_key(&mut sources, |source| source.0);
        sources
    }
}

pub struct Sweep<'b, 'a> {
    pub build: &'b mut Builder<'a>,
    pub shared: &'b mut Shared,
    pub loss: FuncId,
    pub variable: Variable,
}

impl Sweep<'_, '_> {
    /// Takes the `pending` reads of the Funcs in `order`, which has producers first, back to reads of `wanted`.
    pub fn run(&mut self, order: &[FuncId], mut wanted: FxHashSet<Variable>, pending: &mut Pending) -> Fallible<()> {
        let active = self.active_funcs(order, &wanted)?;
        let is_known = |func: FuncId| self.shared.has_passed(self.loss, func);
        wanted.extend(active.iter().filter(|&&func| !is_known(func)).map(|&func| Variable::Func(func)));
        for (position, &func) in active.iter().enumerate().rev() {
            let is_new = wanted.remove(&Variable::Func(func));
            if let Some(id) = self.build.pipeline.finished_iteration(func) {
                if active[..position].iter().all(|&other| self.build.pipeline.finished_iteration(other) != Some(id)) {
                    self.iteration(id, &wanted, pending)?;
                }
                continue;
            }
            self.build.name = Variable::Func(func).name(self.build.pipeline);
            if is_new {
                let seeds = self.build.seeds(func, pending.take(Variable::Func(func)))?;
                self.shared.seeds.insert((self.loss, func), seeds);
            }
            for seed in &self.shared.seeds[&(self.loss, func)] {
                backward::reads(self.build, seed, &wanted)?.into_iter().for_each(|read| pending.add(read));
            }
        }
        Ok(())
    }

    /// Those of `order` that may have a slope with respect to `variables`, without the steps of iterations.
    fn active_funcs(&self, order: &[FuncId], variables: &FxHashSet<Variable>) -> Fallible<Vec<FuncId>> {
        let (pipeline, mut variables) = (&*self.build.pipeline, variables.clone());
        let (mut active, mut in_steps) = (Vec::new(), FxHashSet::default());
        for &func in order {
            let is_active = if let Some(id) = pipeline.finished_iteration(func) {
                let (iteration, step) = (&pipeline.iterations[id], step_funcs(pipeline, id));
                if let Some(&inside) = step.iter().find(|&&it| Variable::Func(it) == self.variable) {
                    let message =
                        format!("`{}` changes with each round, so it has no one slope", pipeline.funcs[inside].name);
                    return Err(Diagnostic::definition(iteration.span, message));
                }
                in_steps.extend(step);
                !results(iteration).any(|it| Variable::Func(it) == self.variable)
                    && pipeline.iterated_from(func).into_iter().any(|it| variables.contains(&Variable::Func(it)))
            } else {
                let values: Vec<ExprId> = pipeline.funcs[func].stages.iter().flat_map(|it| it.values.clone()).collect();
                let exprs = backward::active_exprs(&pipeline.exprs, &values, &variables);
                values.iter().any(|value| exprs.contains(value))
            };
            active.extend((is_active && variables.insert(Variable::Func(func))).then_some(func));
        }
        active.retain(|func| !in_steps.contains(func));
        Ok(active)
    }
}

impl Builder<'_> {
    /// Whether `func` only passes on another's values, as a boundary condition does.
    pub fn only_passes_on(&self, func: FuncId) -> bool {
        let is_call = |expr: ExprId| matches!(self[expr].kind, ExprKind::Call { .. });
        let passes_on = |&value: &ExprId| match self[value].kind {
            ExprKind::Select { then, .. } => is_call(then),
            _ => is_call(value),
        };
        matches!(&self.pipeline.funcs[func].stages[..], [definition] if definition.values.iter().all(passes_on))
    }

    /// The seeds of `func`, given all `reads` of it. A pure Func is inlined into a read where its adjoint would have no
    /// bounds, and so is a boundary condition that data indexes, whose adjoint could be far larger than its source.
    fn seeds(&mut self, func: FuncId, reads: Vec<Read>) -> Fallible<Vec<Seed>> {
        let (vars, stages) = (self.pipeline.funcs[func].vars.clone(), self.pipeline.funcs[func].stages.clone());
        let (mut seeds, mut stored, definition) = (Vec::new(), Vec::new(), self.without_reports(&stages[0]));
        for read in reads {
            let is_inlined = stages.len() == 1
                && ((self.only_passes_on(func) && read.args.iter().any(|&arg| self.is_opaque(arg)))
                    || self.domain(std::slice::from_ref(&read)).is_err());
            if !is_inlined {
                stored.push(read);
                continue;
            }
            MAX_OPERATIONS.check(self.pipeline.exprs.len(), definition.span)?;
            let values = self.substitute(&definition.values, &vars.iter().copied().zip(read.args).collect());
            let flows = read.values.into_iter().map(|value| Flow { value, guard: read.guard, masking: read.masking });
            seeds.push(Seed { roots: values.into_iter().zip(flows).collect(), axes: read.axes, stored: Vec::new() });
        }
        if !stored.is_empty() {
            seeds.extend(updates::seeds(self, func, &stored)?);
        }
        Ok(seeds)
    }
}
