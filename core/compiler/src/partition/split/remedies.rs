//! Adds roots where a piece's boxes would be far larger than what it computes.

use tintype_ir::bounds::{IntervalAnalysis, Regions};
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::interval::{Interval, Region};
use tintype_ir::rewrite::{copy_vars, definition, rewrite_stage, substitute_vars};
use tintype_ir::{ExprId, ExprKind, Exprs, Func, FuncId, Pipeline, Source};

use super::super::boxes::{hull, points};
use super::cutting::Cutting;
use super::planner::Planner;
use super::scope;

/// Calls are only parted if their hull is this many times the largest of them.
const MAX_SPREAD: f64 = 2.0;
/// A pyramid's coarse levels are stored once their halo makes a box of this many chunks.
const MAX_HALO_CHUNKS: f64 = 4.0;
/// A level is coarse if it has one point for this many of the source's.
const COARSENESS: f64 = 64.0;

/// A caller, its call, and the box that this reads.
type Reach = (FuncId, ExprId, Region);

impl Planner<'_> {
    /// False if it changed nothing.
    pub fn remedy(&mut self, cuttings: &[Cutting]) -> Result<bool, Diagnostic> {
        for cutting in cuttings {
            for (sample, position) in cutting.samples().into_iter().enumerate() {
                let (cell, arguments) = (cutting.cell(&position), self.working.arguments);
                let narrowed = cutting.narrowed(&self.working.pipeline, arguments, &cell);
                let needs = cutting.needs(&narrowed, arguments, &cell)?;
                let far = self.far_calls(&narrowed, cutting, &needs);
                let coarse = if sample == 0 && far.is_empty() { self.coarse_levels(cutting, &needs) } else { vec![] };
                if !far.is_empty() || !coarse.is_empty() {
                    self.working.roots.extend(coarse);
                    far.into_iter().for_each(|(caller, call, _)| self.store_call(caller, call));
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Of the first Func that is read at places far apart, as in `f(x) + f(W - 1 - x)`: the calls at all but one place.
    fn far_calls(&self, pipeline: &Pipeline, cutting: &Cutting, needs: &Regions) -> Vec<Reach> {
        let (group, arguments) = (&cutting.group, self.working.arguments);
        let (mut intervals, mut reaches) = (IntervalAnalysis::new(pipeline, arguments), Vec::new());
        for &caller in group.computed.iter().filter(|&&func| needs.get(func).is_some()) {
            let bindings = scope::bindings(pipeline, arguments, needs, caller);
            for (call, callee, args) in scope::calls(pipeline, caller) {
                if self.cuts.get(&callee).is_some_and(|cuts| cuts.aligned.iter().any(Option::is_some)) {
                    let region = args.iter().map(|&arg| intervals.of(arg, &bindings)).collect();
                    reaches.push((callee, (caller, call, region)));
                }
            }
        }
        for &callee in group.computed.iter().chain(&group.stored) {
            let mut far: Vec<Reach> = reaches.iter().filter(|it| it.0 == callee).map(|it| it.1.clone()).collect();
            let largest = far.iter().rev().map(|reach| &reach.2).max_by(|a, b| points(a).total_cmp(&points(b)));
            let (Some(mut near), Some(all)) = (largest.cloned(), needs.get(callee)) else { continue };
            if points(&all.needed) <= MAX_SPREAD * points(&near) {
                continue;
            }
            let is_near = |a: &Region, b: &Region| {
                let gap = |each: usize| -Interval::intersection(a[each], b[each]).extent();
                let cell = |each: usize| self.alignment(callee, each).map(|it| self.chunks.cell_extent(it));
                (0..a.len()).all(|each| cell(each).is_none_or(|cell| gap(each) < cell))
            };
            while let Some(at) = far.iter().position(|reach| is_near(&reach.2, &near)) {
                near = hull(&near, &far.swap_remove(at).2);
            }
            far.retain(|&(_, call, _)| pipeline.exprs.free_local(call).is_none() && self.may_store(callee));
            if !far.is_empty() {
                return far;
            }
        }
        Vec::new()
    }

    /// Makes a root of one call, as a Func of the variables that it depends on.
    fn store_call(&mut self, caller: FuncId, call: ExprId) {
        let pipeline = &mut self.working.pipeline;
        let node = pipeline.exprs[call].clone();
        let ExprKind::Call { func: callee, .. } = node.kind else { return };
        let (vars, args) = copy_vars(pipeline, &node.free_vars);
        let renaming = node.free_vars.iter().copied().zip(args.iter().copied()).collect();
        let stages = vec![substitute_vars(&mut pipeline.exprs, &definition(args, vec![call], node.span), &renaming)];
        let (name, types, span) = (pipeline.funcs[callee].name.clone(), vec![node.ty], node.span);
        let (source, reductions) = (Source::Computed, pipeline.funcs[caller].reductions.clone());
        let func = pipeline.funcs.push(Func { name, label: None, span, vars, types, source, stages, reductions });
        let mut redirect = |exprs: &mut Exprs, expr: ExprId| {
            let is_same = exprs[expr].class == node.class;
            let args = is_same.then(|| node.free_vars.iter().map(|&var| exprs.var(var, span)).collect())?;
            Some(exprs.push(ExprKind::Call { func, args, component: 0 }, node.ty, span))
        };
        for stage in &mut pipeline.funcs[caller].stages {
            *stage = rewrite_stage(&mut pipeline.exprs, stage, &mut redirect);
        }
        if let Some(values) = pipeline.closed_forms.get_mut(&caller) {
            *values = rewrite_stage(&mut pipeline.exprs, &definition(vec![], values.clone(), span), redirect).values;
        }
        self.working.roots.insert(func);
    }

    /// The first coarse levels of a pyramid whose deeper ones make a large halo.
    fn coarse_levels(&self, cutting: &Cutting, needs: &Regions) -> Vec<FuncId> {
        let scale = |func: FuncId| {
            let scales = self.cuts.get(&func)?.aligned.iter().flatten().map(|alignment| alignment.scale);
            scales.reduce(|all, scale| all * scale)
        };
        let is_wide = |&source: &FuncId| {
            needs.get(source).is_some_and(|found| points(&found.needed) > MAX_HALO_CHUNKS * self.chunks.points)
        };
        let finest = cutting.group.stored.iter().copied().filter(is_wide).filter_map(scale).reduce(f64::min);
        let Some(finest) = finest else { return Vec::new() };
        let is_coarse = |func: FuncId| scale(func).is_some_and(|scale| scale >= COARSENESS * finest);
        let is_first = |&func: &FuncId| is_coarse(func) && !self.working.callees(func).any(is_coarse);
        cutting.group.computed[1..].iter().copied().filter(is_first).filter(|&func| self.may_store(func)).collect()
    }
}
