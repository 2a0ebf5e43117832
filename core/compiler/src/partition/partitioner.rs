//! Partitions a run for one budget: plans the tasks, compiles the parts, and repeats with smaller parts or after loop
//! fission until every buffer fits.

use rustc_hash::FxHashMap;
use tintype_ir::FuncId;
use tintype_ir::diagnostic::{Diagnostic, DiagnosticKind};
use tintype_ir::interval::Interval;
use tintype_ir::suggest::byte_size;
use tintype_plan::Plan;

use super::boxes;
use super::fission::Indivisible;
use super::grid::{Cutter, MAX_PARTS};
use super::link::Linker;
use super::order::{Event, events};
use super::part::PartPipeline;
use super::tasks::{Budget, Failure, plan_tasks};
use super::unbounded::{self, Unbounded};
use super::working::WorkingPipeline;
use crate::compile::{self, Options, ScheduleChoice};
use crate::fallback::HasWarnings;

const MAX_REWRITES: usize = 256;
/// A Func's parts stop shrinking unless each round cuts their oversize to this share.
const MIN_PROGRESS: f64 = 0.9;

pub struct Partitioner<'a> {
    pub working: WorkingPipeline<'a>,
    pub budget: Budget<'a>,
    pub options: &'a Options,
    pub func_names: &'a [String],
}

/// The plan, and the warnings beyond those of the unpartitioned run.
pub type Linked = (Plan, Vec<Diagnostic>);

impl Partitioner<'_> {
    pub fn run(mut self) -> Result<Linked, Diagnostic> {
        // The oversize of each Func whose parts were too large; `None` once shrinking them has stopped helping.
        let mut oversizes: FxHashMap<FuncId, Option<f64>> = FxHashMap::default();
        let (mut refusal, mut rewrites) = (None, 0);
        self.working.limit_fan_in(&self.budget)?;
        for _ in 0..MAX_REWRITES {
            let graph = match plan_tasks(&self.working, &self.budget) {
                Ok(graph) => graph,
                Err(Failure::Error(error)) if error.kind == DiagnosticKind::Limit => {
                    return Err(refusal.unwrap_or(error));
                }
                Err(Failure::Error(error)) => return Err(error),
                Err(Failure::Indivisible(indivisible)) => {
                    let cause = self.refusal(&indivisible)?;
                    if !self.working.apply_fission(&indivisible, self.budget.bytes)? {
                        return Err(cause);
                    }
                    self.working.apply_fission_to_all(self.budget.bytes)?;
                    (refusal, rewrites) = (Some(cause), rewrites + 1);
                    continue;
                }
            };
            let mut linker = Linker::new(&self.working, &graph, &self.budget, self.func_names, &self.options.target);
            let (mut warnings, mut worst) = (Vec::new(), FxHashMap::<FuncId, (f64, f64)>::default());
            for event in events(&graph, &self.working) {
                let task = match event {
                    Event::Task(task) => &graph.tasks[task],
                    Event::OpenIteration(id) => {
                        linker.open_iteration(id, &self.options.target);
                        continue;
                    }
                    Event::CloseIteration => {
                        linker.close_iteration(&self.options.target);
                        continue;
                    }
                };
                let destination = &graph.allocations[task.destination];
                if task.is_copy {
                    linker.add_copy(task, &self.options.target);
                    continue;
                }
                let is_final = oversizes.get(&destination.func) == Some(&None);
                let part = PartPipeline::new(&self.working, &graph, task)?;
                let compiled = self.compile(&part, is_final, &mut warnings).map_err(|mut error| {
                    if is_final && error.kind == DiagnosticKind::Limit {
                        error.message =
                            format!("`{}` can't run in tiles: {}", part.pipeline.outputs[0].name, error.message);
                    }
                    error
                })?;
                let oversize = compiled.oversize(&self.options.target);
                if !is_final && oversize > worst.get(&destination.func).map_or(1.0, |worst| worst.0) {
                    worst.insert(destination.func, (oversize, boxes::points(&destination.region)));
                }
                // A part with no plan is oversized, so this round's linker is dropped anyway.
                if let Some(plan) = compiled.plan() {
                    linker.add_part(task, &part.inputs, plan, &self.options.target);
                }
            }
            if worst.is_empty() {
                return Ok((linker.finish(), warnings));
            }
            for (func, (oversize, points)) in worst {
                let helps =
                    oversizes.get(&func).is_none_or(|last| last.is_some_and(|last| oversize <= MIN_PROGRESS * last));
                oversizes.insert(func, helps.then_some(oversize));
                let fewest = points / (MAX_PARTS / 16) as f64;
                self.budget
                    .max_points
                    .insert(func, if helps { (MIN_PROGRESS * points / oversize).max(fewest) } else { f64::INFINITY });
            }
        }
        // A long chain of fissions may use all the rounds. Sizes alone converge in a few.
        match refusal.filter(|_| rewrites > MAX_REWRITES / 2) {
            Some(refusal) => Err(refusal),
            None => Err(Diagnostic::bug("the tiles never settled")),
        }
    }

    /// Until it `is_final`, the scheduler may store what it likes, since smaller parts are cheaper than recomputation.
    fn compile(
        &self,
        part: &PartPipeline,
        is_final: bool,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Unbounded, Diagnostic> {
        let (options, arguments) = (*self.options, self.working.arguments);
        let compile = |schedule| match is_final {
            true => compile::compile(&part.pipeline, arguments, &Options { schedule, ..options }).map(Unbounded::from),
            false => unbounded::compile(&part.pipeline, arguments, &Options { schedule, ..options }),
        };
        let mut compiled = compile(options.schedule).or_else(|error| {
            let is_written = options.schedule == ScheduleChoice::File && part.pipeline.schedule.is_some();
            if !is_written || !matches!(error.kind, DiagnosticKind::Schedule | DiagnosticKind::Limit) {
                return Err(error);
            }
            let output = &part.pipeline.outputs[0];
            let message = format!("the tiles of `{}` are scheduled automatically", output.name);
            let warning = Diagnostic::schedule(error.span.or(Some(output.span)), message).into_warning();
            if !warnings.iter().any(|other| other.message == warning.message) {
                warnings.push(warning.hint(format!("the written schedule doesn't suit them: {}", error.message)));
            }
            compile(ScheduleChoice::Auto)
        })?;
        if !warnings.iter().any(Diagnostic::is_bug) {
            warnings.extend(compiled.warnings_mut().iter().find(|warning| warning.is_bug()).cloned());
        }
        Ok(compiled)
    }

    fn refusal(&self, Indivisible { group, region }: &Indivisible) -> Result<Diagnostic, Diagnostic> {
        let (working, root) = (&self.working, self.working.func(group.computed[0]));
        let cutter = Cutter { working, group, bytes: self.budget.bytes, max_points: f64::INFINITY };
        let corner = |end: fn(&Interval) -> i64| {
            let thin = cutter.smallest(region).into_iter().zip(region);
            thin.map(|(thin, all)| if thin == *all { thin } else { Interval::point(end(all)) }).collect()
        };
        let mut largest = (0, group.computed[0], region.clone());
        for part in [cutter.smallest(region), corner(|range| range.lo), corner(|range| range.hi)] {
            let needs = working.needs(group, &part)?;
            for &func in group.stored.iter().chain(&group.computed[..1]) {
                let Some(found) = needs.get(func).map(|found| (working.bytes(func, &found.stored), &found.stored))
                else {
                    continue;
                };
                if found.0 > largest.0 {
                    largest = (found.0, func, found.1.clone());
                }
            }
        }
        let ((bytes, func, held), limit) = (largest, byte_size(self.budget.bytes));
        let (name, held, size) = (&working.func(func).name, boxes::show(&held), byte_size(bytes));
        let (reason, hint) = if bytes <= self.budget.bytes {
            let all = byte_size(working.bytes(group.computed[0], region));
            let reason = format!("it takes {all}, and would need over {MAX_PARTS} tiles of at most {limit}");
            (reason, "what a tile reads has to fit as well, with its margins")
        } else if working.original(func) == working.original(group.computed[0]) {
            let reason =
                format!("its updates need {held} at once, which takes {size}, but a buffer holds at most {limit}");
            (reason, "a Func is cut along the variables that its updates leave free")
        } else {
            let reason =
                format!("one point reads `{name}` over {held}, which takes {size}, but a buffer holds at most {limit}");
            (reason, "a tile reads one box of each Func, so bound how far the indices reach with `clamp`")
        };
        let error = Diagnostic::limit(root.span, format!("`{}` can't run in tiles: {reason}", root.name));
        Ok(error.hint(hint).hint("or use smaller sizes, or a device with larger limits"))
    }
}
