//! `argmin` and `argmax` after loop fission. As an update their steps would have to run in one thread, so each part
//! turns its range back into a reduction, and merges the result with that of the earlier ranges.

use tintype_ir::rewrite::{call_components, copy_vars, substitute_vars};
use tintype_ir::{
    BinaryOp, ExprId, ExprKind, ForLoop, FuncId, Pipeline, Reduction, ReductionKind, Scalar, Stage, Type,
};

use crate::schedule::merge_arg_reductions;

/// Rewrites `func`'s update if `original`, whose steps it takes, was made from such a reduction.
pub fn restore(pipeline: &mut Pipeline, func: FuncId, original: FuncId) {
    let closed_form = pipeline.closed_forms.get(&original).map(|components| &pipeline.exprs[components[0]].kind);
    let Some(&ExprKind::Reduce { reduction, .. }) = closed_form else { return };
    let whole = pipeline.exprs.reductions[reduction].clone();
    // An update with no loops only merges partial results.
    if whole.kind.fold().is_some() || pipeline.funcs[func].stages[1].loops.is_empty() {
        return;
    }
    let update = pipeline.funcs[func].stages[1].clone();
    let (kind, span) = (whole.kind, whole.span);
    let mut found = reduce(pipeline, func, Reduction { loops: update.loops.clone(), ..whole });
    found.push(takes_a_step(pipeline, func, &update));
    let earlier = call_components(pipeline, func, &update.args, span);
    let values = merge_arg_reductions(&mut pipeline.exprs, kind, &earlier, &found, span);
    pipeline.funcs[func].stages[1] = Stage { values, loops: vec![], condition: None, ..update };
}

fn takes_a_step(pipeline: &mut Pipeline, func: FuncId, update: &Stage) -> ExprId {
    let span = update.span;
    if update.condition.is_none() {
        return pipeline.exprs.constant(Scalar::bool(true), span);
    }
    let old: Vec<_> = update.loops.iter().map(|each| each.var).collect();
    let (vars, reads) = copy_vars(pipeline, &old);
    let filter = substitute_vars(&mut pipeline.exprs, update, &old.into_iter().zip(reads).collect()).condition;
    let loops = update.loops.iter().zip(vars).map(|(&each, var)| ForLoop { var, ..each }).collect();
    let one = pipeline.exprs.constant(Scalar::i32(1), span);
    let count = reduce(pipeline, func, Reduction { kind: ReductionKind::Sum, loops, filter, values: vec![one], span });
    pipeline.exprs.binary(BinaryOp::Le, one, count[0], span)
}

/// Adds the reduction to `func`, and gives its components.
fn reduce(pipeline: &mut Pipeline, func: FuncId, new: Reduction) -> Vec<ExprId> {
    let (exprs, span) = (&mut pipeline.exprs, new.span);
    let indices = if new.kind.fold().is_none() { new.loops.len() } else { 0 };
    let types: Vec<Type> = std::iter::repeat_n(Type::I32, indices).chain([exprs[new.values[0]].ty]).collect();
    let reduction = exprs.reductions.push(new);
    pipeline.funcs[func].reductions.push(reduction);
    types
        .into_iter()
        .enumerate()
        .map(|(component, ty)| exprs.push(ExprKind::Reduce { reduction, component }, ty, span))
        .collect()
}
