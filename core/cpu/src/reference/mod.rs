//! The `reference` back end: the Func IR evaluated on the CPU, a Func's region at a time, ignoring the schedule.
//!
//! It is the judge in tests, and the fallback where there is no GPU.

mod hoist;
mod lanes;
mod machine;
mod placement;
mod progress;
mod routine;
mod storage;
mod translate;

use machine::Machine;
use placement::{Placement, Placer, last_reads};
use progress::Meter;
use routine::Routine;
use storage::Storage;
use tintype_ir::array::Array;
use tintype_ir::bounds::{self, Regions};
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::evaluate;
use tintype_ir::interval::{Region, point_count, region_of};
use tintype_ir::normalize::normalize;
use tintype_ir::rewrite::copy_output;
use tintype_ir::{Arguments, FuncId, Output, Pipeline, Scalar, Source};
use tintype_plan::Messages;
use translate::Translator;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// In the order of [`Pipeline::outputs`].
    pub outputs: Vec<Array>,
    pub messages: Messages,
}

/// Runs a pipeline on `inputs`, which are in the order of [`Pipeline::inputs`].
pub fn run(pipeline: &Pipeline, arguments: &Arguments, inputs: &[&Array]) -> Result<Outcome, Diagnostic> {
    run_with_progress(pipeline, arguments, inputs, &|_, _| {})
}

/// Like [`run`], and tells `progress` now and then how many operations are done, and about how many there are.
pub fn run_with_progress(
    pipeline: &Pipeline,
    arguments: &Arguments,
    inputs: &[&Array],
    progress: &dyn Fn(f64, f64),
) -> Result<Outcome, Diagnostic> {
    run_within(Budget::DEFAULT, pipeline, arguments, inputs, progress)
}

/// The most 32-bit words that are stored for one pure Func.
#[derive(Clone, Copy)]
struct Budget {
    whole: u64,
    /// For a Func that exceeds `whole`, and is computed for each tile of a consumer.
    per_tile: u64,
    /// A tile of this many points is not split further; what still doesn't fit is evaluated on demand.
    least_tile: u64,
}

impl Budget {
    const DEFAULT: Budget = Budget { whole: 1 << 26, per_tile: 1 << 22, least_tile: 1 << 10 };
}

fn run_within(
    budget: Budget,
    pipeline: &Pipeline,
    arguments: &Arguments,
    inputs: &[&Array],
    progress: &dyn Fn(f64, f64),
) -> Result<Outcome, Diagnostic> {
    check_inputs(pipeline, arguments, inputs)?;
    let mut normalized = normalize(pipeline, arguments)?.0;
    for index in 0..pipeline.outputs.len() {
        if normalized.is_wider_than_output(index) {
            copy_output(normalized.to_mut(), index);
        }
    }
    let pipeline = &*hoist::hoist_reductions(&normalized, arguments);
    let regions = bounds::infer(pipeline, arguments)?;
    let mut order = pipeline.realization_order();
    order.retain(|&func| regions.get(func).is_some());

    let translator = Translator::new(pipeline, arguments);
    let routines_of = |func| regions.get(func).map_or(Vec::new(), |_| translator.routines(func));
    let routines: Vec<Vec<Routine>> = pipeline.funcs.indices().map(routines_of).collect();
    let extents = pipeline.outputs.iter().map(|output| evaluate::extents(pipeline, arguments, &output.extents));
    let extents: Vec<Vec<usize>> = extents.collect::<Result<_, _>>()?;

    let mut placer = Placer::new(pipeline, &routines);
    for (output, extents) in pipeline.outputs.iter().zip(&extents) {
        placer.count_calls(output.func, point_count(&region_of(extents)));
    }
    let mut placements = vec![Placement::Stored; pipeline.funcs.len()];
    for &func in order.iter().rev() {
        placements[func.index()] = placer.place(func, &regions, budget.whole);
    }
    let machine = Machine::new(pipeline, &routines, Meter::start(progress, placer.operations));
    Run { pipeline, arguments, budget, routines: &routines, order: &order, placements, machine }
        .all(&regions, inputs, extents)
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
    budget: Budget,
    routines: &'a [Vec<Routine>],
    /// The Funcs that are needed, producers first.
    order: &'a [FuncId],
    /// By Func.
    placements: Vec<Placement>,
    machine: Machine<'a>,
}

impl Run<'_> {
    fn all(mut self, regions: &Regions, inputs: &[&Array], extents: Vec<Vec<usize>>) -> Result<Outcome, Diagnostic> {
        let pipeline = self.pipeline;
        let mut outputs: Vec<Option<Array>> = vec![None; extents.len()];
        for (&func, finished) in self.order.iter().zip(last_reads(self.order, self.routines, &self.placements)) {
            if self.placements[func.index()] == Placement::Stored {
                self.store(func, regions, inputs)?;
            }
            for (index, output) in pipeline.outputs.iter().enumerate() {
                if output.func == func && !extents[index].contains(&0) {
                    outputs[index] = Some(self.output(output, &extents[index])?);
                }
            }
            finished.iter().for_each(|func| self.machine.storage[func.index()] = None);
        }
        let outputs = outputs.into_iter().zip(&pipeline.outputs).zip(extents).map(|((array, output), extents)| {
            let ty = pipeline.funcs[output.func].types[0];
            array.unwrap_or_else(|| Array::from_fn(ty, extents, |_| Scalar { ty, bits: 0 }))
        });
        Ok(Outcome { outputs: outputs.collect(), messages: self.machine.messages })
    }

    fn store(&mut self, id: FuncId, regions: &Regions, inputs: &[&Array]) -> Result<(), Diagnostic> {
        let (func, regions) = (&self.pipeline.funcs[id], regions.get(id).expect("the order has only needed Funcs"));
        self.machine.storage[id.index()] = Some(match &func.source {
            Source::Computed => Storage::zeroed(func, &self.routines[id.index()], &regions.stored)?,
            Source::Table(table) => Storage::from_array(func, table)?,
            Source::Input(_) => {
                let position = self.pipeline.inputs().take_while(|&(input, _)| input != id).count();
                Storage::from_array(func, inputs[position])?
            }
        });
        regions.stages.iter().enumerate().try_for_each(|(stage, region)| self.run_stage(id, stage, region.clone()))
    }

    fn output(&mut self, output: &Output, extents: &[usize]) -> Result<Array, Diagnostic> {
        let (func, slot) = (&self.pipeline.funcs[output.func], output.func.index());
        let is_stored = self.placements[slot] == Placement::Stored;
        if !is_stored {
            self.machine.storage[slot] = Some(Storage::zeroed(func, &[], &region_of(extents))?);
            self.run_stage(output.func, 0, region_of(extents))?;
        }
        let storage = self.machine.storage[slot].as_ref().expect("the output was just computed");
        let array = storage.to_array(func.types[0], extents.to_vec());
        self.machine.storage[slot].take_if(|_| !is_stored);
        Ok(array)
    }

    /// Halves `region` into tiles until the Funcs that are too large to store whole fit for each.
    fn run_stage(&mut self, func: FuncId, stage: usize, region: Region) -> Result<(), Diagnostic> {
        let callees = self.unstored_callees(func, stage);
        if callees.iter().all(|callee| self.placements[callee.index()] == Placement::OnDemand) {
            self.machine.run_stage(func, stage, &region);
            return Ok(());
        }
        let mut tiles = vec![region];
        while let Some(tile) = tiles.pop() {
            let regions = bounds::infer_for_tile(self.pipeline, self.arguments, (func, stage), &tile, &callees)?;
            let mut placer = Placer::new(self.pipeline, self.routines);
            placer.count_stage(func, stage, &tile);
            let needed = callees.iter().filter(|&&callee| regions.get(callee).is_some());
            let mut placed: Vec<(FuncId, Placement)> =
                needed.map(|&callee| (callee, placer.place(callee, &regions, self.budget.per_tile))).collect();
            let overflows = placed.iter().any(|&(_, placement)| placement == Placement::TooLarge);
            if let Some(halves) = self.halves(func, stage, &tile).filter(|_| overflows) {
                tiles.extend(halves);
                continue;
            }
            placed.retain(|&(_, placement)| placement == Placement::Stored);
            for &(callee, _) in placed.iter().rev() {
                let region = &regions.get(callee).expect("only needed Funcs were placed").stored;
                self.machine.storage[callee.index()] =
                    Some(Storage::zeroed(&self.pipeline.funcs[callee], &[], region)?);
                self.machine.run_stage(callee, 0, region);
            }
            self.machine.run_stage(func, stage, &tile);
            placed.iter().for_each(|(callee, _)| self.machine.storage[callee.index()] = None);
        }
        Ok(())
    }

    /// The Funcs that run whenever a stage does, consumers first.
    fn unstored_callees(&self, func: FuncId, stage: usize) -> Vec<FuncId> {
        let mut is_called = vec![false; self.routines.len()];
        let mark = |is_called: &mut [bool], routine: &Routine| {
            routine.calls.iter().for_each(|(callee, _)| is_called[callee.index()] = true);
        };
        mark(&mut is_called, &self.routines[func.index()][stage]);
        let mut callees = Vec::new();
        for &callee in self.order.iter().rev() {
            if is_called[callee.index()] && self.placements[callee.index()] != Placement::Stored {
                mark(&mut is_called, &self.routines[callee.index()][0]);
                callees.push(callee);
            }
        }
        callees
    }

    /// Splits a tile across its longest free dimension, unless it is small already. The upper half comes first.
    fn halves(&self, func: FuncId, stage: usize, tile: &Region) -> Option<[Region; 2]> {
        let free = (0..tile.len()).filter(|&dimension| self.pipeline.is_free(func, stage, dimension));
        let points = point_count(&free.clone().map(|dimension| tile[dimension]).collect::<Region>());
        let longest = free.max_by_key(|&dimension| tile[dimension].extent())?;
        let (mut lower, mut upper) = (tile.clone(), tile.clone());
        upper[longest].lo += tile[longest].extent() / 2;
        lower[longest].hi = upper[longest].lo - 1;
        (points > self.budget.least_tile).then_some([upper, lower])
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
        for per_tile in [0, 300, 2000] {
            assert_eq!(outcome(Budget { whole: 2000, per_tile, least_tile: 8 }), outcome(Budget::DEFAULT));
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
