//! Bounds inference: the region of every Func that one run needs.
//!
//! As in Halide, regions are propagated from consumers to producers, by interval arithmetic on the arguments of each
//! call. Here sizes and params are numbers, so regions are too.

mod analysis;
mod errors;
mod loops;
mod periodic;
mod static_params;

pub use analysis::IntervalAnalysis;
pub use loops::LoopBounds;
pub use periodic::is_periodic;
pub use static_params::StaticParams;
pub(crate) use static_params::index_operands;

use index_vec::{IndexVec, index_vec};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::diagnostic::{Diagnostic, Span};
use crate::evaluate;
use crate::interval::{Interval, Region, grow_to_contain, region_of};
use crate::{Arguments, ExprId, ExprKind, FuncId, LoopId, Pipeline, Source, VarId};
use analysis::{binding_for, bound_range};

/// None of these regions is empty. Only a Func without updates may have unbounded ones.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FuncRegions {
    /// What its consumers and the outputs read.
    pub needed: Region,
    /// What each stage's free variables run over: `needed`, and what later stages read.
    pub stages: Vec<Region>,
    /// Its storage: all that is needed, read by its own updates or written.
    pub stored: Region,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Regions(IndexVec<FuncId, Option<FuncRegions>>, FxHashMap<VarId, LoopBounds>);

impl Regions {
    /// `None` if nothing needs `func`.
    pub fn get(&self, func: FuncId) -> Option<&FuncRegions> {
        self.0.get(func)?.as_ref()
    }

    /// Of the sequential loop with this counter, and of all its copies. One that nothing needs has no steps.
    pub fn loop_bounds(&self, counter: VarId) -> LoopBounds {
        self.1.get(&counter).copied().unwrap_or(LoopBounds { steps: 0, counter: Interval::point(0) })
    }

    /// Restricts a Func's pure definition to `region`.
    pub fn narrow_definition(&mut self, func: FuncId, region: Region) {
        self.0[func].iter_mut().for_each(|regions| regions.stages[0].clone_from(&region));
    }
}

/// Refuses a run that would read outside an input or a table, or store a Func over an unbounded region.
pub fn infer(pipeline: &Pipeline, arguments: &Arguments) -> Result<Regions, Diagnostic> {
    infer_within(pipeline, arguments, &[])
}

/// Like [`infer`], given that no more of a Func is needed than its region in `limits`, if it has one there. Reads of
/// such a Func aren't checked.
pub fn infer_within(
    pipeline: &Pipeline,
    arguments: &Arguments,
    limits: &[Option<Region>],
) -> Result<Regions, Diagnostic> {
    let mut inference = Inference { limits, ..Inference::new(pipeline, arguments) };
    for output in &pipeline.outputs {
        let extents = evaluate::extents(pipeline, arguments, &output.extents)?;
        if !extents.contains(&0) {
            let read = Access { region: region_of(&extents), span: output.span, reader: None };
            inference.reads[output.func].push(read);
        }
    }
    inference.finish()
}

/// The regions needed to compute `func` over `region`.
pub fn infer_from(
    pipeline: &Pipeline,
    arguments: &Arguments,
    func: FuncId,
    region: &Region,
) -> Result<Regions, Diagnostic> {
    let mut inference = Inference::new(pipeline, arguments);
    inference.reads[func].push(Access { region: region.clone(), span: pipeline.funcs[func].span, reader: None });
    inference.finish()
}

/// The regions of the pure Funcs in `callees` that one stage needs to run over `region`. `callees` lists consumers
/// first.
pub fn infer_for_stage(
    pipeline: &Pipeline,
    arguments: &Arguments,
    (func, stage): (FuncId, usize),
    region: &Region,
    callees: &[FuncId],
) -> Result<Regions, Diagnostic> {
    let mut inference = Inference::new(pipeline, arguments);
    inference.visit_stage(func, stage, &mut region.clone(), &mut region.clone())?;
    let mut regions = index_vec![None; pipeline.funcs.len()];
    for &callee in callees {
        regions[callee] = inference.func_regions(callee)?;
    }
    Ok(Regions(regions, inference.loops))
}

/// The regions that one part of a partitioned run needs, as far back as the Funcs that are already `stored`.
///
/// `computed` lists consumers first, and starts with the Func that `region` is of. They call only each other and
/// `stored`.
pub fn infer_for_part(
    pipeline: &Pipeline,
    arguments: &Arguments,
    region: &Region,
    computed: &[FuncId],
    stored: &[FuncId],
) -> Result<Regions, Diagnostic> {
    let mut inference = Inference { refines_periodic_indices: true, ..Inference::new(pipeline, arguments) };
    let span = pipeline.funcs[computed[0]].span;
    inference.reads[computed[0].index()].push(Access { region: region.clone(), span, reader: None });
    let mut regions = index_vec![None; pipeline.funcs.len()];
    for &func in computed {
        regions[func] = inference.func_regions(func)?;
    }
    for &func in stored {
        let Some(needed) = inference.needed(func) else { continue };
        regions[func] = Some(FuncRegions { stored: needed.clone(), needed, stages: vec![] });
    }
    Ok(Regions(regions, inference.loops))
}

/// A call, a write, or an `output` statement.
#[derive(Clone)]
struct Access {
    region: Region,
    span: Span,
    reader: Option<FuncId>,
}

struct Inference<'a> {
    pipeline: &'a Pipeline,
    arguments: &'a Arguments,
    intervals: IntervalAnalysis<'a>,
    /// For each Func, the reads by others that have been found so far.
    reads: IndexVec<FuncId, Vec<Access>>,
    /// Whether to bisect [periodic](is_periodic) indices.
    refines_periodic_indices: bool,
    /// By Func: a region that is known to hold all that is needed of it.
    limits: &'a [Option<Region>],
    /// By counter.
    loops: FxHashMap<VarId, LoopBounds>,
}

impl<'a> Inference<'a> {
    fn new(pipeline: &'a Pipeline, arguments: &'a Arguments) -> Self {
        let reads = index_vec![Vec::new(); pipeline.funcs.len()];
        Self {
            pipeline,
            arguments,
            intervals: IntervalAnalysis::new(pipeline, arguments),
            reads,
            refines_periodic_indices: false,
            limits: &[],
            loops: FxHashMap::default(),
        }
    }

    fn finish(mut self) -> Result<Regions, Diagnostic> {
        let mut regions = index_vec![None; self.pipeline.funcs.len()];
        for func in self.pipeline.realization_order().into_iter().rev() {
            regions[func] = self.func_regions(func)?;
        }
        Ok(Regions(regions, self.loops))
    }

    fn limit(&self, func: FuncId) -> Option<&Region> {
        self.limits.get(func.index())?.as_ref()
    }

    /// The bounding box of the reads of `func` found so far, if there are any.
    fn needed(&self, func: FuncId) -> Option<Region> {
        let (first, others) = self.reads[func].split_first()?;
        let mut needed = first.region.clone();
        others.iter().for_each(|read| grow_to_contain(&mut needed, &read.region));
        for (range, &limit) in needed.iter_mut().zip(self.limit(func).into_iter().flatten()) {
            *range = range.clamp(limit);
        }
        Some(needed)
    }

    /// All of the Func's readers must have been visited.
    fn func_regions(&mut self, id: FuncId) -> Result<Option<FuncRegions>, Diagnostic> {
        let Some(needed) = self.needed(id) else { return Ok(None) };
        let func = &self.pipeline.funcs[id];
        match &func.source {
            _ if self.limit(id).is_some() => {}
            Source::Input(input) => {
                self.check_within_extents(
                    id,
                    &needed,
                    &evaluate::extents(self.pipeline, self.arguments, &input.extents)?,
                )?;
            }
            Source::Table(table) => self.check_within_extents(id, &needed, table.extents())?,
            Source::State { extents, .. } => {
                self.check_state(id, &needed, &evaluate::extents(self.pipeline, self.arguments, extents)?)?;
            }
            Source::Computed if func.has_updates() => {
                self.reads[id].iter().try_for_each(|read| self.check_bounded(id, read))?;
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

    /// Records what a stage reads when it runs over `live`. Its reads of its own Func grow `live`, and its writes grow
    /// `stored`.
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
        let calls = self.collect_calls(stage.roots().collect(), &mut bindings)?;
        let scope = self.intervals.scope(bindings);

        if index > 0 {
            let region = stage.args.iter().map(|&arg| self.intervals.index_interval(scope, arg)).collect();
            let write = Access { region, span: stage.span, reader: Some(id) };
            self.check_bounded(id, &write)?;
            grow_to_contain(stored, &write.region);
        }
        for call in calls {
            let call = &self.pipeline.exprs[call];
            let ExprKind::Call { func: callee, args, .. } = &call.kind else { continue };
            let index =
                |&arg| if *callee == id { self.intervals.index_interval(scope, arg) } else { self.index(scope, arg) };
            let region = args.iter().map(index).collect();
            let read = Access { region, span: call.span, reader: Some(id) };
            if *callee == id {
                self.check_bounded(id, &read)?;
                grow_to_contain(live, &read.region);
            } else {
                self.reads[*callee].push(read);
            }
        }
        Ok(())
    }

    /// The calls that evaluating the `pending` expressions makes. Adds the variables of the reductions and
    /// loops around them.
    fn collect_calls(
        &mut self,
        mut pending: Vec<ExprId>,
        bindings: &mut Vec<(VarId, Interval)>,
    ) -> Result<Vec<ExprId>, Diagnostic> {
        let exprs = &self.pipeline.exprs;
        let mut seen = FxHashSet::default();
        let (mut calls, mut waiting, mut entered) = (Vec::new(), Vec::new(), FxHashSet::default());
        loop {
            let Some(expr) = pending.pop() else {
                // A loop waits for those around it, which have greater ids.
                waiting.sort_unstable();
                let Some(expr) = waiting.pop() else { break };
                if let ExprKind::Loop { id, .. } = exprs[expr].kind
                    && entered.insert(id)
                {
                    let runs = self.enter_loop(expr, id, bindings)?;
                    pending.extend(exprs.loops[id].entry().chain(exprs.loops[id].body().filter(|_| runs)));
                }
                continue;
            };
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
                ExprKind::Loop { .. } => {
                    waiting.push(expr);
                    continue;
                }
                _ => {}
            }
            pending.extend(exprs.operands(expr));
        }
        calls.sort_unstable();
        Ok(calls)
    }

    /// Binds a loop's counter and states, and says whether it may take a step. Copies of a loop share their variables.
    fn enter_loop(
        &mut self,
        expr: ExprId,
        id: LoopId,
        bindings: &mut Vec<(VarId, Interval)>,
    ) -> Result<bool, Diagnostic> {
        let (exprs, scope) = (&self.pipeline.exprs, self.intervals.scope(bindings.clone()));
        let (each, ranges) = (&exprs.loops[id], self.intervals.loop_ranges(scope, expr, id));
        self.check_trip_count(each, ranges.bounds)?;
        let types = each.states.iter().map(|state| exprs[state.next].ty).chain([crate::Type::I32]);
        for ((var, own), ty) in ranges.bindings(exprs, each).into_iter().zip(types) {
            match bindings.iter_mut().find(|binding| binding.0 == var) {
                Some((_, other)) => *other = binding_for(bound_range(*other, ty).union(bound_range(own, ty)), ty),
                None => bindings.push((var, own)),
            }
        }
        let LoopBounds { steps, counter } = ranges.bounds;
        let known = self.loops.entry(each.counter.var).or_insert(ranges.bounds);
        *known = LoopBounds { steps: steps.max(known.steps), counter: counter.union(known.counter) };
        Ok(steps > 0)
    }
}
