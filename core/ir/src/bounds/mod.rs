//! Bounds inference: the region of every Func that one run needs, found from the outputs backwards.

mod faults;
mod part;
mod static_params;
mod values;

pub use part::{infer_for_part, is_periodic};
pub use static_params::StaticParams;
pub use values::IntervalAnalysis;

use rustc_hash::FxHashSet;

use crate::diagnostic::{Diagnostic, Span};
use crate::evaluate;
use crate::interval::{Interval, Region, grow_to_contain, region_of};
use crate::{Arguments, ExprId, ExprKind, FuncId, Pipeline, Source, VarId};

/// None of these regions is empty. Only a Func without updates may have unbounded ones.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FuncRegions {
    /// What its consumers and the outputs read.
    pub needed: Region,
    /// What each stage's free variables run over: `needed`, and what later stages read.
    pub stages: Vec<Region>,
    /// All that is needed, read by its own updates or written.
    pub stored: Region,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Regions(Vec<Option<FuncRegions>>);

impl Regions {
    /// `None` if nothing needs `func`.
    pub fn get(&self, func: FuncId) -> Option<&FuncRegions> {
        self.0.get(func.index())?.as_ref()
    }

    /// Has a Func's first definition run over `region` alone.
    pub fn narrow_definition(&mut self, func: FuncId, region: Region) {
        self.0[func.index()].iter_mut().for_each(|regions| regions.stages[0].clone_from(&region));
    }
}

/// Refuses a run that would read outside an input or a table, or store a Func over an unbounded region.
pub fn infer(pipeline: &Pipeline, arguments: &Arguments) -> Result<Regions, Diagnostic> {
    let mut inference = Inference::new(pipeline, arguments);
    for output in &pipeline.outputs {
        let extents = evaluate::extents(pipeline, arguments, &output.extents)?;
        if !extents.contains(&0) {
            let read = Read { region: region_of(&extents), span: output.span, reader: None };
            inference.reads[output.func.index()].push(read);
        }
    }
    inference.finish()
}

/// The regions that one part of `func` needs.
pub fn infer_from(
    pipeline: &Pipeline,
    arguments: &Arguments,
    func: FuncId,
    part: &Region,
) -> Result<Regions, Diagnostic> {
    let mut inference = Inference::new(pipeline, arguments);
    inference.reads[func.index()].push(Read { region: part.clone(), span: pipeline.funcs[func].span, reader: None });
    inference.finish()
}

/// The regions of the pure Funcs in `callees`, which lists consumers first, that one stage needs to run over `tile`.
pub fn infer_for_tile(
    pipeline: &Pipeline,
    arguments: &Arguments,
    (func, stage): (FuncId, usize),
    tile: &Region,
    callees: &[FuncId],
) -> Result<Regions, Diagnostic> {
    let mut inference = Inference::new(pipeline, arguments);
    inference.visit_stage(func, stage, &mut tile.clone(), &mut tile.clone())?;
    let mut regions = vec![None; pipeline.funcs.len()];
    for &callee in callees {
        regions[callee.index()] = inference.func_regions(callee)?;
    }
    Ok(Regions(regions))
}

/// A call, or an `output` statement.
#[derive(Clone)]
struct Read {
    region: Region,
    span: Span,
    reader: Option<FuncId>,
}

struct Inference<'a> {
    pipeline: &'a Pipeline,
    arguments: &'a Arguments,
    intervals: IntervalAnalysis<'a>,
    /// For each Func, the reads by others that have been found so far.
    reads: Vec<Vec<Read>>,
    /// Whether to take more care over an index that [is folded](is_periodic).
    unfolds: bool,
}

impl<'a> Inference<'a> {
    fn new(pipeline: &'a Pipeline, arguments: &'a Arguments) -> Self {
        let reads = vec![Vec::new(); pipeline.funcs.len()];
        Self { pipeline, arguments, intervals: IntervalAnalysis::new(pipeline, arguments), reads, unfolds: false }
    }

    fn finish(mut self) -> Result<Regions, Diagnostic> {
        let mut regions = vec![None; self.pipeline.funcs.len()];
        for func in self.pipeline.realization_order().into_iter().rev() {
            regions[func.index()] = self.func_regions(func)?;
        }
        Ok(Regions(regions))
    }

    /// All of the Func's readers must have been visited.
    fn func_regions(&mut self, id: FuncId) -> Result<Option<FuncRegions>, Diagnostic> {
        let Some((first, others)) = self.reads[id.index()].split_first() else { return Ok(None) };
        let mut needed = first.region.clone();
        others.iter().for_each(|read| grow_to_contain(&mut needed, &read.region));

        let func = &self.pipeline.funcs[id];
        match &func.source {
            Source::Input(input) => {
                self.check_held(id, &needed, &evaluate::extents(self.pipeline, self.arguments, &input.extents)?)?;
            }
            Source::Table(table) => self.check_held(id, &needed, table.extents())?,
            Source::Computed if func.has_updates() => {
                self.reads[id.index()].iter().try_for_each(|read| self.check_bounded(id, read))?;
            }
            Source::Computed => {}
        }

        let mut stages = vec![Region::new(); func.stages.len()];
        let (mut live, mut stored) = (needed.clone(), needed.clone());
        for stage in (0..stages.len()).rev() {
            stages[stage] = live.clone();
            self.visit_stage(id, stage, &mut live, &mut stored)?;
        }
        grow_to_contain(&mut stored, &live);
        Ok(Some(FuncRegions { needed, stages, stored }))
    }

    /// Records what a stage reads when it runs over `live`. Its reads of the Func widen `live`, and its writes `stored`.
    fn visit_stage(
        &mut self,
        id: FuncId,
        index: usize,
        live: &mut Region,
        stored: &mut Region,
    ) -> Result<(), Diagnostic> {
        let func = &self.pipeline.funcs[id];
        let stage = &func.stages[index];
        let Some(mut bindings) = self.intervals.loop_bindings(&stage.loops) else { return Ok(()) };
        bindings.extend(func.vars.iter().copied().zip(live.iter().copied()));
        let calls = self.calls_under(stage.roots().collect(), &mut bindings);
        let scope = self.intervals.scope(bindings);

        if index > 0 {
            let region = stage.args.iter().map(|&arg| self.intervals.in_scope(scope, arg)).collect();
            let write = Read { region, span: stage.span, reader: Some(id) };
            self.check_bounded(id, &write)?;
            grow_to_contain(stored, &write.region);
        }
        for call in calls {
            let call = &self.pipeline.exprs[call];
            let ExprKind::Call { func: callee, args, .. } = &call.kind else { continue };
            let index = |&arg| if *callee == id { self.intervals.in_scope(scope, arg) } else { self.index(scope, arg) };
            let region = args.iter().map(index).collect();
            let read = Read { region, span: call.span, reader: Some(id) };
            if *callee == id {
                self.check_bounded(id, &read)?;
                grow_to_contain(live, &read.region);
            } else {
                self.reads[callee.index()].push(read);
            }
        }
        Ok(())
    }

    /// The calls that evaluating the `pending` expressions makes. Adds the variables of the reductions around them.
    fn calls_under(&self, mut pending: Vec<ExprId>, bindings: &mut Vec<(VarId, Interval)>) -> Vec<ExprId> {
        let exprs = &self.pipeline.exprs;
        let mut seen = FxHashSet::default();
        let mut calls = Vec::new();
        while let Some(expr) = pending.pop() {
            if !seen.insert(expr) {
                continue;
            }
            match exprs[expr].kind {
                ExprKind::Call { .. } => calls.push(expr),
                ExprKind::Reduce { reduction, .. } => {
                    let Some(loops) = self.intervals.loop_bindings(&exprs.reductions[reduction].loops) else {
                        continue;
                    };
                    bindings.extend(loops);
                }
                _ => {}
            }
            pending.extend(exprs.operands(expr));
        }
        calls.sort_unstable();
        calls
    }
}
