//! Lists the passes in order. Those of an iteration's step come once for each round, and read the round before.

use rustc_hash::FxHashMap;
use tintype_ir::bounds::Regions;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{Arguments, FuncId, Nesting, Pipeline, Task, evaluate};

use super::cutting::Cutting;
use super::{Pass, Source};

const MAX_PASSES: usize = 10_000;

/// Refuses the iterations whose passes can't be listed before they run.
pub fn check(pipeline: &Pipeline, arguments: &Arguments, regions: &Regions) -> Result<(), Diagnostic> {
    for (id, iteration) in pipeline.iterations.iter_enumerated() {
        let outputs = &pipeline.outputs[iteration.outputs.clone()];
        let (reason, hint) = if outputs.iter().all(|output| regions.get(output.func).is_none()) {
            continue;
        } else if iteration.carried.iter().any(|carried| carried.history.is_some()) {
            ("its gradient keeps the state of every round", "use `repeat` for the rounds")
        } else if iteration.done.is_some() && evaluate::rounds(pipeline, arguments, id) > 0 {
            ("its number of rounds depends on the data", "use `iterate`, with a fixed number of rounds")
        } else {
            continue;
        };
        let message = format!("`{}` can't be cut into chunks: {reason}", pipeline.iteration_name(id));
        return Err(Diagnostic::unsupported(iteration.span, message).hint(hint));
    }
    Ok(())
}

/// It also gives where each stored Func is in the end.
pub fn passes(
    pipeline: &Pipeline,
    arguments: &Arguments,
    regions: &Regions,
    cuttings: &[Cutting],
) -> Result<(Vec<Pass>, FxHashMap<FuncId, Source>), Diagnostic> {
    let mut order = pipeline.realization_order();
    order.retain(|&func| regions.get(func).is_some() || pipeline.finished_iteration(func).is_some());
    let sources = pipeline.inputs().enumerate().map(|(index, (func, _))| (func, Source::Input(index))).collect();
    let mut lister = Lister { pipeline, arguments, cuttings, passes: Vec::new(), sources, rounds: Vec::new() };
    lister.list(&Nesting::of(pipeline).tasks(pipeline, &order))?;
    Ok((lister.passes, lister.sources))
}

struct Lister<'a> {
    pipeline: &'a Pipeline,
    arguments: &'a Arguments,
    cuttings: &'a [Cutting],
    passes: Vec<Pass>,
    /// Where each stored Func is now.
    sources: FxHashMap<FuncId, Source>,
    /// The counters of the iterations that are under way.
    rounds: Vec<(FuncId, i32)>,
}

impl Lister<'_> {
    fn list(&mut self, tasks: &[Task]) -> Result<(), Diagnostic> {
        for task in tasks {
            let (id, step) = match task {
                Task::Func(func) => {
                    self.add(*func);
                    continue;
                }
                Task::Iteration(id, step) => (*id, step),
            };
            let (iteration, outputs) = (&self.pipeline.iterations[id], self.pipeline.iteration_outputs(id));
            let (mut latest, nexts) = outputs.split_at(iteration.carried.len());
            for round in 0..evaluate::rounds(self.pipeline, self.arguments, id) {
                if self.passes.len().max(round as usize) > MAX_PASSES {
                    let name = self.pipeline.iteration_name(id);
                    let message =
                        format!("`{name}` can't be cut into chunks: its rounds take over {MAX_PASSES} passes");
                    return Err(Diagnostic::unsupported(iteration.span, message).hint("apply fewer rounds at a time"));
                }
                iteration.carried.iter().zip(latest).for_each(|(carried, &from)| self.rename(from, carried.state));
                self.rounds.push((iteration.counter, round as i32));
                self.list(step)?;
                self.rounds.pop();
                latest = nexts;
            }
            iteration.carried.iter().zip(latest).for_each(|(carried, &from)| self.rename(from, carried.result));
        }
        Ok(())
    }

    fn rename(&mut self, from: FuncId, to: FuncId) {
        if let Some(&source) = self.sources.get(&from) {
            self.sources.insert(to, source);
        }
    }

    /// If it is a root.
    fn add(&mut self, func: FuncId) {
        let Some(index) = self.cuttings.iter().position(|cutting| cutting.root() == func) else { return };
        let (cutting, own) = (&self.cuttings[index], &self.pipeline.funcs[func]);
        self.sources.insert(func, Source::Pass(self.passes.len()));
        self.passes.push(Pass {
            name: own.name.clone(),
            types: own.types.clone(),
            grid: cutting.grid.clone(),
            cutting: index,
            sources: (0..cutting.group.stored.len()).map(|at| self.sources.get(&cutting.source(at)).copied()).collect(),
            rounds: self.rounds.clone(),
        });
    }
}
