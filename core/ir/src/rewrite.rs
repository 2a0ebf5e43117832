//! Edits of the Func IR. Expressions are immutable, so an edit rebuilds the nodes above a change and shares the rest.

use rustc_hash::FxHashMap;

use crate::diagnostic::Span;
use crate::{
    BinaryOp, ExprId, ExprKind, Exprs, Func, FuncId, Loop, LoopId, MessagePart, Output, Pipeline, Reduction,
    ReductionId, ReportKind, Source, Stage, Type, Var, VarId,
};

/// Rebuilds `stage` bottom-up. `replace` sees each node after its operands were replaced.
pub fn rewrite_stage(
    exprs: &mut Exprs,
    stage: &Stage,
    mut replace: impl FnMut(&mut Exprs, ExprId) -> Option<ExprId>,
) -> Stage {
    map_stage(exprs, stage, |exprs, _, new| replace(exprs, new).unwrap_or(new))
}

/// Like [`rewrite_stage`], but `replace` is given each node both as it was and after its operands were replaced.
pub fn map_stage(
    exprs: &mut Exprs,
    stage: &Stage,
    mut replace: impl FnMut(&mut Exprs, ExprId, ExprId) -> ExprId,
) -> Stage {
    let mut rebuilt: FxHashMap<ExprId, ExprId> = FxHashMap::default();
    let mut reductions: FxHashMap<ReductionId, ReductionId> = FxHashMap::default();
    let mut loops: FxHashMap<LoopId, LoopId> = FxHashMap::default();
    for old in exprs.reachable(stage.roots()) {
        let mut kind = exprs[old].kind.map_operands(|operand| rebuilt[&operand]);
        if let ExprKind::Reduce { reduction, .. } = &mut kind {
            *reduction = *reductions.entry(*reduction).or_insert_with(|| rebuild(exprs, *reduction, &rebuilt));
        }
        if let ExprKind::Loop { id, .. } = &mut kind {
            *id = *loops.entry(*id).or_insert_with(|| {
                let new = exprs.loops[*id].map_operands(&mut |operand| rebuilt[&operand]);
                rebuilt_loop(exprs, *id, new)
            });
        }
        let new = if kind == exprs[old].kind { old } else { exprs.push(kind, exprs[old].ty, exprs[old].span) };
        rebuilt.insert(old, replace(exprs, old, new));
    }
    Stage {
        args: stage.args.iter().map(|index| rebuilt[index]).collect(),
        values: stage.values.iter().map(|value| rebuilt[value]).collect(),
        condition: stage.condition.map(|condition| rebuilt[&condition]),
        ..stage.clone()
    }
}

fn rebuild(exprs: &mut Exprs, id: ReductionId, rebuilt: &FxHashMap<ExprId, ExprId>) -> ReductionId {
    let old = &exprs.reductions[id];
    let new = Reduction {
        filter: old.filter.map(|filter| rebuilt[&filter]),
        values: old.values.iter().map(|value| rebuilt[value]).collect(),
        ..old.clone()
    };
    if new == *old { id } else { exprs.reductions.push(new) }
}

/// Adds `new`, unless it is the same as `old`.
pub fn rebuilt_loop(exprs: &mut Exprs, old: LoopId, new: Loop) -> LoopId {
    if new == exprs.loops[old] { old } else { exprs.loops.push(new) }
}

pub fn substitute_vars(exprs: &mut Exprs, stage: &Stage, values: &FxHashMap<VarId, ExprId>) -> Stage {
    rewrite_stage(exprs, stage, |exprs, expr| match exprs[expr].kind {
        ExprKind::Var(var) => values.get(&var).copied(),
        _ => None,
    })
}

/// Makes `reader` call `to` wherever it called one of `from`. False if it called none.
pub fn redirect_calls(pipeline: &mut Pipeline, reader: FuncId, from: &[FuncId], to: FuncId) -> bool {
    let mut found = false;
    for stage in &mut pipeline.funcs[reader].stages {
        *stage = rewrite_stage(&mut pipeline.exprs, stage, |exprs, expr| match &exprs[expr].kind {
            ExprKind::Call { func, args, component } if from.contains(func) => {
                found = true;
                let call = ExprKind::Call { func: to, args: args.clone(), component: *component };
                Some(exprs.push(call, exprs[expr].ty, exprs[expr].span))
            }
            _ => None,
        });
    }
    found
}

/// A new variable, and an expression that reads it.
pub fn new_var(pipeline: &mut Pipeline, name: &str, span: Span) -> (VarId, ExprId) {
    let var = pipeline.vars.push(Var { name: name.into(), span });
    (var, pipeline.exprs.var(var, span))
}

/// New variables with the names of `originals`, and the expressions that read them.
pub fn copy_vars(pipeline: &mut Pipeline, originals: &[VarId]) -> (Vec<VarId>, Vec<ExprId>) {
    let copy = |&original: &VarId| {
        let Var { name, span } = pipeline.vars[original].clone();
        new_var(pipeline, &name, span)
    };
    originals.iter().map(copy).unzip()
}

/// A call for each component of `func` at `args`.
pub fn call_components(pipeline: &mut Pipeline, func: FuncId, args: &[ExprId], span: Span) -> Vec<ExprId> {
    let types = pipeline.funcs[func].types.iter().enumerate();
    types
        .map(|(component, &ty)| pipeline.exprs.push(ExprKind::Call { func, args: args.to_vec(), component }, ty, span))
        .collect()
}

/// A new Func that copies `func`, or one component of it.
pub fn copy_of(pipeline: &mut Pipeline, func: FuncId, name: String, component: Option<usize>) -> FuncId {
    let original = pipeline.funcs[func].clone();
    let (vars, args) = copy_vars(pipeline, &original.vars);
    let components = call_components(pipeline, func, &args, original.span);
    let values = component.map_or(components.clone(), |component| vec![components[component]]);
    let types = values.iter().map(|&value| pipeline.exprs[value].ty).collect();
    let stages = vec![definition(args, values, original.span)];
    pipeline.funcs.push(Func { name, vars, types, source: Source::Computed, stages, reductions: vec![], ..original })
}

/// Makes the pure `func` the Func of the output at `index`, and narrows its value to that output's type. An unsigned
/// total wraps, and a signed one that doesn't fit fails the run.
pub fn narrow_to_output(pipeline: &mut Pipeline, index: usize, func: FuncId) {
    let ty = pipeline.outputs[index].ty;
    narrow_component(pipeline, index, (func, 0), ty);
    pipeline.outputs[index].func = func;
}

pub(crate) fn narrow_component(pipeline: &mut Pipeline, output: usize, (func, component): (FuncId, usize), ty: Type) {
    let (Output { ref name, span, .. }, exprs) = (pipeline.outputs[output].clone(), &mut pipeline.exprs);
    let wide = pipeline.funcs[func].stages[0].values[component];
    let mut value = exprs.cast(wide, ty);
    if ty.is_signed_integer() && value != wide {
        let round_trip = exprs.cast(value, exprs[wide].ty);
        let when = exprs.binary(BinaryOp::Ne, round_trip, wide, span);
        let advice =
            format!("and doesn't fit `{ty}`; add up `i64` terms, or put the total in `{ty}(...)` to let it wrap");
        let message =
            vec![MessagePart::Text(format!("`{name}` comes to")), MessagePart::Value(wide), MessagePart::Text(advice)];
        value = exprs.push(ExprKind::Report { kind: ReportKind::Failure, when, value, message }, ty, span);
    }
    (pipeline.funcs[func].types[component], pipeline.funcs[func].stages[0].values[component]) = (ty, value);
}

/// Gives the output at `index` a copy of its Func.
pub fn copy_output(pipeline: &mut Pipeline, index: usize) -> FuncId {
    let (name, func) = (format!("{}.output", pipeline.outputs[index].name), pipeline.outputs[index].func);
    let copy = copy_of(pipeline, func, name, None);
    narrow_to_output(pipeline, index, copy);
    copy
}

/// A pure definition.
pub fn definition(args: Vec<ExprId>, values: Vec<ExprId>, span: Span) -> Stage {
    Stage { args, values, loops: vec![], condition: None, span }
}
