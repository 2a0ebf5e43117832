//! The `reference` back end: evaluates the Func IR on the CPU, and ignores the schedule. It is the oracle in tests, and
//! the fallback where there is no GPU.
//!
//! Funcs are computed one after another, producers first, each over its whole region. Every stage is translated to
//! register bytecode, whose instructions work on a batch of points at once.
//!
//! | Module | Holds |
//! | --- | --- |
//! | `hoist` | Loop-invariant code motion for long reductions |
//! | `bytecode`, `translate`, `translate_loop` | The bytecode, and its translation from a stage |
//! | `materialize` | Which Funcs are stored, and for how long |
//! | `memo` | The values of costly Funcs that aren't stored |
//! | `vm`, `lanes`, `storage` | The virtual machine, its vector registers and its memory |
//! | `iterations` | The rounds of `iterate` |
//! | `progress` | Counts of work, for progress reports |

mod bytecode;
mod hoist;
mod iterations;
mod lanes;
mod materialize;
mod memo;
mod progress;
mod selection;
mod storage;
mod translate;
mod translate_loop;
mod vm;

use index_vec::{IndexVec, index_vec};
use tintype_ir::array::Array;
use tintype_ir::bounds::{self, Regions};
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::evaluate;
use tintype_ir::interval::{Region, point_count, region_of};
use tintype_ir::normalize::normalize_arithmetic;
use tintype_ir::rewrite::copy_output;
use tintype_ir::{Arguments, FuncId, Nesting, Output, Pipeline, Scalar, Source, Task};

use crate::Outcome;
use bytecode::{Routine, Routines};
use materialize::{Materialization, StoragePlanner, last_uses, memoized};
use memo::Memo;
use progress::ProgressMeter;
use storage::Storage;
use translate::Translator;
use vm::Vm;

/// Runs a pipeline on `inputs`, which are in the order of [`Pipeline::inputs`].
pub fn run(pipeline: &Pipeline, arguments: &Arguments, inputs: &[&Array]) -> Result<Outcome, Diagnostic> {
    run_with_progress(pipeline, arguments, inputs, &|_, _| {})
}

/// Like [`run`], and periodically calls `progress` with the number of operations done and an estimate of the total.
pub fn run_with_progress(
    pipeline: &Pipeline,
    arguments: &Arguments,
    inputs: &[&Array],
    progress: &dyn Fn(f64, f64),
) -> Result<Outcome, Diagnostic> {
    run_within(MemoryBudget::DEFAULT, pipeline, arguments, inputs, progress)
}

/// The most 32-bit words that are stored for one pure Func.
#[derive(Clone, Copy)]
struct MemoryBudget {
    whole: u64,
    /// For a Func that exceeds `whole`, and so is computed anew for each chunk of a consumer.
    per_chunk: u64,
    /// A chunk this small is not split further. What still doesn't fit is evaluated on demand.
    min_chunk_points: u64,
}

impl MemoryBudget {
    const DEFAULT: MemoryBudget = MemoryBudget { whole: 1 << 26, per_chunk: 1 << 22, min_chunk_points: 1 << 10 };
}

fn run_within(
    budget: MemoryBudget,
    pipeline: &Pipeline,
    arguments: &Arguments,
    inputs: &[&Array],
    progress: &dyn Fn(f64, f64),
) -> Result<Outcome, Diagnostic> {
    check_inputs(pipeline, arguments, inputs)?;
    let mut normalized = normalize_arithmetic(pipeline, arguments)?.0;
    for index in 0..normalized.outputs.len() {
        // An iteration takes over the storage of its outputs, so that must be exact and their own.
        if index >= pipeline.declared_outputs().len() || normalized.is_wider_than_output(index) {
            copy_output(normalized.to_mut(), index);
        }
    }
    let pipeline = &*hoist::hoist_reductions(&normalized, arguments);
    let regions = bounds::infer(pipeline, arguments)?;
    let mut order = pipeline.realization_order();
    order.retain(|&func| regions.get(func).is_some());
    let tasks = Nesting::of(pipeline).tasks(pipeline, &order);
    let order: Vec<FuncId> = tasks.iter().flat_map(Task::funcs).collect();

    let translator = Translator::new(pipeline, arguments, &regions);
    let routines_of = |func| regions.get(func).map_or(Vec::new(), |_| translator.routines(func));
    let routines: Routines = pipeline.funcs.indices().map(routines_of).collect();
    let extents = pipeline.outputs.iter().map(|output| evaluate::extents(pipeline, arguments, &output.extents));
    let extents: Vec<Vec<usize>> = extents.collect::<Result<_, _>>()?;

    let mut planner = StoragePlanner::new(pipeline, &routines);
    for (output, extents) in pipeline.outputs.iter().zip(&extents) {
        planner.count_calls(output.func, point_count(&region_of(extents)));
    }
    let (mut materializations, mut work) = (index_vec![Materialization::Stored; pipeline.funcs.len()], planner.clone());
    for &func in order.iter().rev() {
        materializations[func] = planner.decide(func, &regions, budget.whole);
    }
    let declared = pipeline.declared_outputs().len();
    pipeline.outputs[declared..].iter().for_each(|output| materializations[output.func] = Materialization::Stored);
    let memoized = memoized(&order, &routines, &materializations);
    let repetitions = iterations::repetitions(pipeline, arguments, &tasks);
    for (&func, times) in order.iter().zip(repetitions).rev() {
        let (Some(found), before) = (regions.get(func), work.operations) else { continue };
        // Each place that calls a Func asks for much the same points.
        work.count_func(func, found, materializations[func], memoized.get(&func).copied().unwrap_or(1));
        work.operations += (work.operations - before) * (times - 1.0);
    }
    let mut vm = Vm::new(pipeline, &routines, ProgressMeter::start(progress, work.operations));
    memoized.into_keys().for_each(|func| vm.memos[func] = Some(Memo::default()));
    Run { pipeline, arguments, budget, routines: &routines, order: &order, materializations, vm }.all(
        &tasks,
        &regions,
        inputs,
        &extents[..declared],
    )
}

fn check_inputs(pipeline: &Pipeline, arguments: &Arguments, inputs: &[&Array]) -> Result<(), Diagnostic> {
    for (position, (id, input)) in pipeline.inputs().enumerate() {
        let (func, extents) = (&pipeline.funcs[id], evaluate::extents(pipeline, arguments, &input.extents)?);
        if inputs.get(position).is_none_or(|data| data.ty() != func.types[0] || data.extents() != extents) {
            let message = format!("`{}` needs data of type {} with the extents {extents:?}", func.name, func.types[0]);
            return Err(Diagnostic::argument(func.span, message));
        }
    }
    Ok(())
}

struct Run<'a> {
    pipeline: &'a Pipeline,
    arguments: &'a Arguments,
    budget: MemoryBudget,
    routines: &'a Routines,
    /// The Funcs that are needed, producers first.
    order: &'a [FuncId],
    materializations: IndexVec<FuncId, Materialization>,
    vm: Vm<'a>,
}

impl Run<'_> {
    fn all(
        mut self,
        tasks: &[Task],
        regions: &Regions,
        inputs: &[&Array],
        extents: &[Vec<usize>],
    ) -> Result<Outcome, Diagnostic> {
        let pipeline = self.pipeline;
        let (declared, states) = pipeline.outputs.split_at(extents.len());
        let mut outputs: Vec<Option<Array>> = vec![None; extents.len()];
        let mut last_uses = last_uses(self.order, self.routines, &self.materializations).into_iter();
        for task in tasks {
            self.run_task(task, regions, inputs)?;
            for (index, output) in declared.iter().enumerate() {
                if matches!(*task, Task::Func(func) if func == output.func) && !extents[index].contains(&0) {
                    outputs[index] = Some(self.output(output, &extents[index])?);
                }
            }
            // No Func calls an iteration's outputs: it takes them.
            let dead = last_uses.by_ref().take(task.funcs().len()).flatten();
            for func in dead.filter(|&func| states.iter().all(|state| state.func != func)) {
                (self.vm.storage[func], self.vm.memos[func]) = (None, None);
            }
        }
        let outputs = outputs.into_iter().zip(&pipeline.outputs).zip(extents).map(|((array, output), extents)| {
            let ty = pipeline.funcs[output.func].types[0];
            array.unwrap_or_else(|| Array::from_fn(ty, extents.clone(), |_| Scalar { ty, bits: 0 }))
        });
        Ok(Outcome { outputs: outputs.collect(), messages: self.vm.messages })
    }

    fn run_task(&mut self, task: &Task, regions: &Regions, inputs: &[&Array]) -> Result<(), Diagnostic> {
        match *task {
            Task::Func(func) if self.materializations[func] == Materialization::Stored => {
                self.store(func, regions, inputs)
            }
            Task::Func(_) => Ok(()),
            Task::Iteration(id, ref round) => self.iterate(id, round, regions, inputs),
        }
    }

    fn store(&mut self, id: FuncId, regions: &Regions, inputs: &[&Array]) -> Result<(), Diagnostic> {
        let (func, regions) = (&self.pipeline.funcs[id], regions.get(id).expect("the order has only needed Funcs"));
        self.vm.storage[id] = Some(match &func.source {
            Source::Computed => Storage::zeroed(func, &self.routines[id], &regions.stored)?,
            Source::State { .. } => return Ok(()),
            Source::Table(table) => Storage::from_array(func, table)?,
            Source::Input(_) => {
                let position = self.pipeline.inputs().take_while(|&(input, _)| input != id).count();
                Storage::from_array(func, inputs[position])?
            }
        });
        regions.stages.iter().enumerate().try_for_each(|(stage, region)| self.run_stage(id, stage, region.clone()))
    }

    fn output(&mut self, output: &Output, extents: &[usize]) -> Result<Array, Diagnostic> {
        let (func, id) = (&self.pipeline.funcs[output.func], output.func);
        let is_stored = self.materializations[id] == Materialization::Stored;
        if !is_stored {
            self.vm.storage[id] = Some(Storage::zeroed(func, &[], &region_of(extents))?);
            self.run_stage(output.func, 0, region_of(extents))?;
        }
        let storage = self.vm.storage[id].as_ref().expect("the output was just computed");
        let array = storage.to_array(func.types[0], extents.to_vec());
        self.vm.storage[id].take_if(|_| !is_stored);
        Ok(array)
    }

    /// Runs a stage. If it calls Funcs that are too large to store whole, `region` is bisected into chunks until their
    /// footprints fit.
    fn run_stage(&mut self, func: FuncId, stage: usize, region: Region) -> Result<(), Diagnostic> {
        let callees = self.unstored_callees(func, stage);
        if callees.iter().all(|&callee| self.materializations[callee] == Materialization::OnDemand) {
            self.vm.run_stage(func, stage, &region);
            return Ok(());
        }
        let mut chunks = vec![region];
        while let Some(chunk) = chunks.pop() {
            let regions = bounds::infer_for_stage(self.pipeline, self.arguments, (func, stage), &chunk, &callees)?;
            let mut planner = StoragePlanner::new(self.pipeline, self.routines);
            planner.count_stage(func, stage, &chunk);
            let needed = callees.iter().filter(|&&callee| regions.get(callee).is_some());
            let mut decided: Vec<(FuncId, Materialization)> =
                needed.map(|&callee| (callee, planner.decide(callee, &regions, self.budget.per_chunk))).collect();
            let overflows = decided.iter().any(|&(_, materialization)| materialization == Materialization::PerChunk);
            if let Some(halves) = self.halves(func, stage, &chunk).filter(|_| overflows) {
                chunks.extend(halves);
                continue;
            }
            decided.retain(|&(_, materialization)| materialization == Materialization::Stored);
            for &(callee, _) in decided.iter().rev() {
                let region = &regions.get(callee).expect("only needed Funcs were decided on").stored;
                self.vm.storage[callee] = Some(Storage::zeroed(&self.pipeline.funcs[callee], &[], region)?);
                self.vm.run_stage(callee, 0, region);
            }
            self.vm.run_stage(func, stage, &chunk);
            decided.iter().for_each(|&(callee, _)| self.vm.storage[callee] = None);
        }
        Ok(())
    }

    /// The Funcs without storage that a stage calls, directly or through each other. Consumers come first.
    fn unstored_callees(&self, func: FuncId, stage: usize) -> Vec<FuncId> {
        let mut is_called = index_vec![false; self.routines.len()];
        let mark = |is_called: &mut IndexVec<FuncId, bool>, routine: &Routine| {
            routine.calls.iter().for_each(|&(callee, _)| is_called[callee] = true);
        };
        mark(&mut is_called, &self.routines[func][stage]);
        let mut callees = Vec::new();
        for &callee in self.order.iter().rev() {
            if is_called[callee] && self.materializations[callee] != Materialization::Stored {
                mark(&mut is_called, &self.routines[callee][0]);
                callees.push(callee);
            }
        }
        callees
    }

    /// Bisects a chunk along its longest free dimension, unless it is small already. The upper half comes first.
    fn halves(&self, func: FuncId, stage: usize, chunk: &Region) -> Option<[Region; 2]> {
        let free = (0..chunk.len()).filter(|&dimension| self.pipeline.is_free(func, stage, dimension));
        let points = point_count(&free.clone().map(|dimension| chunk[dimension]).collect::<Region>());
        let longest = free.max_by_key(|&dimension| chunk[dimension].extent())?;
        let (mut lower, mut upper) = (chunk.clone(), chunk.clone());
        upper[longest].lo += chunk[longest].extent() / 2;
        lower[longest].hi = upper[longest].lo - 1;
        (points > self.budget.min_chunk_points).then_some([upper, lower])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_budget_changes_no_result() {
        let source = "
            gap(x, y, d) = (x * x + y * d) % 97
            patch(x, y, d) = sum(gap(x + i, y - i, d) for i in -2..=2)
            total(x, y) = patch(y, x, 0)
            total(x, y) += patch(x, y, d) * d for d in 0..5
            total(i, y) += total(i - 1, y) + gap(i, y, 1) for i in 1..40
            output total[40, 30]
            output gap[40, 30, 2]";
        let pipeline = tintype_syntax::parse(source).pipeline.unwrap();
        let outcome = |budget| run_within(budget, &pipeline, &Arguments::default(), &[], &|_, _| {}).unwrap();
        for per_chunk in [0, 300, 2000] {
            assert_eq!(
                outcome(MemoryBudget { whole: 2000, per_chunk, min_chunk_points: 8 }),
                outcome(MemoryBudget::DEFAULT)
            );
        }
    }

    #[test]
    fn progress_ends_near_the_total_that_it_began_with() {
        let source = "
            far(x) = sum(x * i for i in 0..9)
            row(x) = sum(sum((x + i) % (j + 1) for j in 0..20) + far(x * 1000) for i in 0..30)
            row(x) += k * x for k in 0..700
            output row[9000]";
        let (pipeline, reports) =
            (tintype_syntax::parse(source).pipeline.unwrap(), std::cell::RefCell::new(Vec::new()));
        let record = |done: f64, total: f64| reports.borrow_mut().push(done / total);
        run_with_progress(&pipeline, &Arguments::default(), &[], &record).unwrap();
        let reports = reports.into_inner();
        assert!(
            reports[0] == 0.0 && reports.is_sorted() && (0.95..=1.0).contains(reports.last().unwrap()),
            "{reports:?}"
        );
    }
}
