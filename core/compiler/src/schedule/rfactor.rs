//! `rfactor`: splits an associative update into a partial result for each iteration of a loop, and a merge of those.

use rustc_hash::FxHashMap;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::evaluate::{LoopValues, neutral};
use tintype_ir::interval::Interval;
use tintype_ir::rewrite::{call_components, copy_vars, definition, new_var, rewrite_stage, substitute_vars};
use tintype_ir::{BinaryOp, ExprId, ExprKind, Exprs, ForLoop, FuncId, LoopVar, ReductionKind, Scalar, Stage, VarId};

use super::dependence::{Accumulation, accumulations, default_nest};
use super::lift::merge_arg_reductions;
use super::nest::{AxisId, Dependence, Domain, LoopNest, Transform};
use super::{Origin, Schedule};

/// How partial results are merged.
enum Combiner {
    Accumulate(Vec<Accumulation>),
    /// `argmin` or `argmax`. The first wins a tie, so only the outermost loop can be factored.
    ArgReduction(ReductionKind),
}

/// Builds `i32` expressions that all have one span.
pub(crate) struct IndexBuilder<'a> {
    pub exprs: &'a mut Exprs,
    pub span: Span,
}

impl IndexBuilder<'_> {
    pub fn number(&mut self, value: i64) -> ExprId {
        self.exprs.constant(Scalar::i32(value as i32), self.span)
    }

    pub fn with(&mut self, op: BinaryOp, left: ExprId, right: i64) -> ExprId {
        let right = self.number(right);
        self.exprs.binary(op, left, right, self.span)
    }

    pub fn clamp(&mut self, index: ExprId, range: Interval) -> ExprId {
        let capped = self.with(BinaryOp::Min, index, range.hi);
        self.with(BinaryOp::Max, capped, range.lo)
    }

    pub fn counting(&mut self, var: VarId, extent: i64) -> ForLoop {
        ForLoop { var, start: self.number(0), end: self.number(extent), reversed: false }
    }
}

impl Schedule {
    /// Gives the partial Func, whose last variable `var` stands for the loop `kept`.
    pub(super) fn rfactor(
        &mut self,
        func: FuncId,
        stage: usize,
        kept: AxisId,
        var: &LoopVar,
        span: Span,
    ) -> Result<FuncId, Diagnostic> {
        let nest = self.of(func).nests[stage].clone();
        let update = self.func(func).stages[stage].clone();
        let extents = nest.extents(|domain| match domain {
            Domain::For(index) => self.range(&update.loops[index]).1,
            Domain::Dimension(_) => 1,
        });
        self.check_rfactor(func, stage, kept, var, &extents)
            .map_err(|error| Diagnostic { span: Some(span), ..error })?;
        let combiner = match (accumulations(&self.pipeline, func, stage), self.of(func).arg_reduction) {
            (Some(components), _) => Combiner::Accumulate(components),
            (None, Some(kind)) if nest.carried_loops().last() == Some(&kept) => Combiner::ArgReduction(kind),
            _ => return Err(self.not_an_accumulation(func, stage, "rfactor", Some(span))),
        };

        let own_vars = self.func(func).vars.clone();
        let (mut vars, mut args) = copy_vars(&mut self.pipeline, &own_vars);
        let (last_var, last_index) = new_var(&mut self.pipeline, var.as_str(), span);
        let mut replacements: FxHashMap<VarId, ExprId> = own_vars.iter().copied().zip(args.iter().copied()).collect();
        vars.push(last_var);
        args.push(last_index);

        let mut indices = FxHashMap::from_iter([(kept, last_index)]);
        let mut loops = Vec::new();
        for &axis in nest.loops.iter().filter(|&&axis| axis != kept && nest.axes[axis].dependence != Dependence::Free) {
            let (var, index) = new_var(&mut self.pipeline, nest.axes[axis].var.as_str(), span);
            indices.insert(axis, index);
            loops.push(IndexBuilder { exprs: &mut self.pipeline.exprs, span }.counting(var, extents[axis.index()]));
        }
        let guards = self.undo_transforms(&nest, &update, &extents, indices, &mut replacements, span);

        let name = self.partial_name(func, var);
        let partial = self.declare(name, self.func(func).span, vars, self.func(func).types.clone());
        let partial_args: Vec<ExprId> = update.args.iter().copied().chain([last_index]).collect();
        let old = call_components(&mut self.pipeline, partial, &partial_args, update.span);
        let (initial, values) = self.partial_values(func, &update, &combiner, &old);
        let exprs = &mut self.pipeline.exprs;
        let condition = (guards.into_iter().chain(update.condition))
            .reduce(|all, next| exprs.binary(BinaryOp::And, all, next, span));
        let steps = Stage { args: partial_args, values, loops, condition, span: update.span };
        let steps = substitute_vars(exprs, &steps, &replacements);
        self.pipeline.funcs[partial].stages = vec![definition(args, initial, update.span), steps];
        self.register(partial, Some(Origin::Partial { of: func }));

        // With no steps at all, the merge has none either, and the partial Func goes unused.
        let merged = if self.steps(&update.loops) == 0 { 0 } else { extents[kept.index()] };
        self.merge(func, stage, partial, &combiner, (nest.axes[kept].var.as_str(), merged));
        self.of_mut(func).nests[stage] = merge_nest(default_nest(&self.pipeline, &self.arguments, func, stage), &nest);

        Ok(partial)
    }

    /// The name of the Func that `rfactor(_, var)` derives from `func`.
    pub(crate) fn partial_name(&self, func: FuncId, var: &LoopVar) -> String {
        format!("{}.{var}", self.name(func))
    }

    /// A partial result's initial values, and its values after a step from `old`.
    fn partial_values(
        &mut self,
        func: FuncId,
        update: &Stage,
        combiner: &Combiner,
        old: &[ExprId],
    ) -> (Vec<ExprId>, Vec<ExprId>) {
        let (exprs, span) = (&mut self.pipeline.exprs, update.span);
        let Combiner::Accumulate(components) = combiner else {
            let redirected = rewrite_stage(exprs, update, |exprs, expr| match exprs[expr].kind {
                ExprKind::Call { func: callee, component, .. } if callee == func => Some(old[component]),
                _ => None,
            });
            return (self.func(func).stages[0].values.clone(), redirected.values);
        };
        let both = |(component, &old): (&Accumulation, &ExprId)| {
            (exprs.constant(neutral(component.op, exprs[old].ty), span), accumulate(exprs, component, old, span))
        };
        components.iter().zip(old).map(both).unzip()
    }

    fn check_rfactor(
        &self,
        func: FuncId,
        stage: usize,
        kept: AxisId,
        var: &LoopVar,
        extents: &[i64],
    ) -> Result<(), Diagnostic> {
        let (nest, stage_name) = (&self.of(func).nests[stage], self.stage_name(func, stage));
        let is_free = |axis: AxisId| nest.axes[axis].dependence == Dependence::Free;
        let mixes = |transform: &Transform| match *transform {
            Transform::Fuse { inner, outer, .. } => is_free(inner) != is_free(outer),
            Transform::Split { .. } => false,
        };
        let names_var = |&own: &VarId| self.pipeline.vars[own].name == var.as_str();
        let other_loop = nest.find(var).is_some_and(|axis| axis != kept && !is_free(axis));
        let message = if is_free(kept) {
            format!("`rfactor` takes a `for` loop, and `{}` is a free variable of `{stage_name}`", nest.axes[kept].var)
        } else if nest.transforms.iter().any(mixes) {
            format!("`rfactor` can't follow a `fuse` of a free variable with a `for` loop of `{stage_name}`")
        } else if self.func(func).vars.iter().any(names_var) || other_loop {
            format!("`{stage_name}` already has a `{var}`, so the new variable needs another name")
        } else if extents.iter().any(|&extent| extent > i64::from(i32::MAX)) {
            format!("a fused loop of `{stage_name}` has more steps than an `i32` holds")
        } else {
            return Ok(());
        };
        Err(Diagnostic::schedule(None, message))
    }

    /// Expresses the update's `for` names in terms of its present loops, and gives the guards for the splits' tails.
    fn undo_transforms(
        &mut self,
        nest: &LoopNest,
        update: &Stage,
        extents: &[i64],
        mut indices: FxHashMap<AxisId, ExprId>,
        replacements: &mut FxHashMap<VarId, ExprId>,
        span: Span,
    ) -> Vec<ExprId> {
        let ranges: Vec<LoopValues> = update.loops.iter().map(|each| self.sequence(each)).collect();
        let mut build = IndexBuilder { exprs: &mut self.pipeline.exprs, span };
        let mut guards = Vec::new();
        for &transform in nest.transforms.iter().rev() {
            match transform {
                Transform::Split { whole, outer, inner, factor } if indices.contains_key(&outer) => {
                    let start = build.with(BinaryOp::Mul, indices[&outer], factor);
                    let mut index = build.exprs.binary(BinaryOp::Add, start, indices[&inner], span);
                    let extent = extents[whole.index()];
                    if extent % factor != 0 {
                        guards.push(build.with(BinaryOp::Lt, index, extent));
                        // Bounds inference ignores conditions, so the index is clamped to keep the tail from widening
                        // any region.
                        index = build.with(BinaryOp::Min, index, extent - 1);
                    }
                    indices.insert(whole, index);
                }
                Transform::Fuse { inner, outer, fused } if indices.contains_key(&fused) => {
                    for (axis, op) in [(inner, BinaryOp::Rem), (outer, BinaryOp::Div)] {
                        indices.insert(axis, build.with(op, indices[&fused], extents[inner.index()]));
                    }
                }
                _ => {}
            }
        }
        for &(domain, axis) in &nest.domains {
            if let Domain::For(index) = domain {
                let op = if ranges[index].step < 0 { BinaryOp::Sub } else { BinaryOp::Add };
                let from = build.number(ranges[index].first.into());
                let value = build.exprs.binary(op, from, indices[&axis], span);
                replacements.insert(update.loops[index].var, value);
            }
        }
        guards
    }

    /// Replaces the update by one that gathers the partial results.
    fn merge(&mut self, func: FuncId, stage: usize, partial: FuncId, combiner: &Combiner, kept: (&str, i64)) {
        let span = self.func(func).stages[stage].span;
        let args = self.func(func).stages[0].args.clone();
        let (var, index) = new_var(&mut self.pipeline, kept.0, span);
        let old = call_components(&mut self.pipeline, func, &args, span);
        let partial_args: Vec<ExprId> = args.iter().copied().chain([index]).collect();
        let partials = call_components(&mut self.pipeline, partial, &partial_args, span);
        let exprs = &mut self.pipeline.exprs;
        let values = match combiner {
            Combiner::Accumulate(components) => (0..components.len())
                .map(|component| exprs.binary(components[component].op, old[component], partials[component], span))
                .collect(),
            Combiner::ArgReduction(kind) => merge_arg_reductions(exprs, *kind, &old, &partials, span),
        };
        let loops = vec![IndexBuilder { exprs, span }.counting(var, kept.1)];
        self.pipeline.funcs[func].stages[stage] = Stage { args, values, loops, condition: None, span };
    }
}

pub(super) fn accumulate(exprs: &mut Exprs, component: &Accumulation, old: ExprId, span: Span) -> ExprId {
    let step = |total, &(term, subtracted)| {
        exprs.binary(if subtracted { BinaryOp::Sub } else { component.op }, total, term, span)
    };
    component.terms.iter().rev().fold(old, step)
}

/// Carries what was scheduled on the free variables over to the merge's loops.
fn merge_nest(mut merge: LoopNest, old: &LoopNest) -> LoopNest {
    let free_domains = old.domains.iter().filter(|(domain, _)| matches!(domain, Domain::Dimension(_)));
    let mut moved: FxHashMap<AxisId, AxisId> =
        free_domains.filter_map(|&(domain, axis)| Some((axis, merge.axis_of(domain)?))).collect();
    let name = |axis: AxisId| old.axes[axis].var.clone();
    for &transform in &old.transforms {
        match transform {
            Transform::Split { whole, outer, inner, factor } if moved.contains_key(&whole) => {
                let components = merge.split(moved[&whole], name(outer), name(inner), factor);
                moved.extend([(outer, components.0), (inner, components.1)]);
            }
            Transform::Fuse { inner, outer, fused } if moved.contains_key(&inner) => {
                moved.insert(fused, merge.fuse(moved[&inner], moved[&outer], name(fused)));
            }
            _ => {}
        }
    }
    let kept: Vec<(AxisId, AxisId)> = old.loops.iter().filter_map(|axis| Some((*axis, *moved.get(axis)?))).collect();
    merge.reorder(&kept.iter().map(|&(_, new)| new).collect::<Vec<_>>());
    for (from, to) in kept {
        merge.axes[to] = old.axes[from].clone();
    }
    merge.rename_shadowed_loops();
    let untouched = merge.transforms.is_empty() && merge.axes.iter().all(|axis| axis.marked_at.is_none());
    merge.written_at = old.written_at.filter(|_| !untouched || old.single_thread || old.atomic);
    (merge.is_merge, merge.inherited) = (true, merge.transforms.len());
    (merge.atomic, merge.single_thread) = (old.atomic, old.single_thread);
    merge
}
