//! Edits of the Func IR that make a pipeline's backward pass, and that let a param's value stay on a device.

use std::collections::HashMap;

use tintype_runtime::compiler::ir::grad::{Gradients, Variable};
use tintype_runtime::compiler::ir::rewrite::{definition, map_stage, new_var};
use tintype_runtime::compiler::ir::{
    BinaryOp, ExprId, ExprKind, ForLoop, Func, FuncId, Input, Output, OutputRole, Pipeline, Reduction, ReductionKind,
    Source, Stage,
};
use tintype_runtime::{Diagnostic, Scalar, Span, Type};

/// Makes each of these params a further input with no dimensions. It stays declared, and nothing reads it.
pub fn params_as_inputs(pipeline: &mut Pipeline, params: &[usize]) -> Result<(), Diagnostic> {
    let in_extents = pipeline.exprs.reachable(pipeline.static_exprs());
    let mut inputs = HashMap::new();
    for id in pipeline.params.indices().filter(|id| params.contains(&id.index())) {
        let param = pipeline.params[id].clone();
        if pipeline.structural_params.contains(&id)
            || in_extents.iter().any(|&expr| pipeline.exprs[expr].kind == ExprKind::Param(id))
        {
            let message = format!("`{}` decides an extent, a range or the structure, so the host needs it", param.name);
            return Err(Diagnostic::unsupported(param.span, message));
        }
        inputs.insert(id, add_input(pipeline, format!("{}.value", param.name), param.default.ty, vec![], param.span));
    }
    for func in &mut pipeline.funcs {
        for stage in &mut func.stages {
            *stage =
                map_stage(&mut pipeline.exprs, stage, |exprs, old, new| match (&exprs[old].kind, &exprs[new].kind) {
                    (ExprKind::Param(param), _) if inputs.contains_key(param) => {
                        let call = ExprKind::Call { func: inputs[param], args: vec![], component: 0 };
                        exprs.push(call, exprs[old].ty, exprs[old].span)
                    }
                    // A schedule names reductions by their places in this list.
                    (ExprKind::Reduce { reduction: before, .. }, ExprKind::Reduce { reduction: after, .. }) => {
                        func.reductions.iter_mut().filter(|it| **it == *before).for_each(|it| *it = *after);
                        new
                    }
                    _ => new,
                });
        }
    }
    Ok(())
}

/// Makes it a vector-Jacobian product. Each float output becomes a further input, which takes a loss's slope by that
/// output. The new outputs are the loss's slopes by `wanted`, which counts the inputs and then the params.
pub fn backward(pipeline: &mut Pipeline, wanted: &[usize]) -> Result<(), Diagnostic> {
    let inputs = pipeline.inputs().map(|(id, input)| (Variable::Func(id), input.extents.clone()));
    let variables: Vec<_> = inputs.chain(pipeline.params.indices().map(|id| (Variable::Param(id), vec![]))).collect();
    let outputs: Vec<_> = std::mem::take(&mut pipeline.outputs).into_iter().filter(|it| it.ty.is_float()).collect();
    let span = outputs.first().ok_or_else(|| Diagnostic::typing(None, "only a float output has a slope"))?.span;
    let ty = if outputs.iter().any(|output| output.ty == Type::F64) { Type::F64 } else { Type::F32 };
    // It names loops of the forward pass, which are now fused with other readers.
    pipeline.schedule = None;
    for func in &mut pipeline.funcs {
        if let Source::Input(input) = &mut func.source {
            input.fed_by = None;
        }
    }

    let terms: Vec<ExprId> = outputs.iter().map(|output| weighted_total(pipeline, output, ty)).collect();
    let total = terms[1..].iter().fold(terms[0], |sum, &term| pipeline.exprs.binary(BinaryOp::Add, sum, term, span));
    let loss = add_scalar(pipeline, "backward.loss".into(), total, span);
    let mut gradients = Gradients::default();
    for (variable, extents) in wanted.iter().filter_map(|&index| variables.get(index).cloned()) {
        let (name, span) = match variable {
            Variable::Func(id) => (pipeline.funcs[id].name.clone(), pipeline.funcs[id].span),
            Variable::Param(id) => (pipeline.params[id].name.clone(), pipeline.params[id].span),
        };
        let func = gradients.add(pipeline, loss, variable, span)?;
        let (name, ty) = (format!("grad({name})"), pipeline.funcs[func].types[0]);
        pipeline.outputs.push(Output { name, span, func, ty, extents, role: OutputRole::Array });
    }
    Ok(())
}

/// The dot product of an output and a new input of its shape.
fn weighted_total(pipeline: &mut Pipeline, output: &Output, ty: Type) -> ExprId {
    let span = output.span;
    let weights = add_input(pipeline, format!("{}.slope", output.name), output.ty, output.extents.clone(), span);
    let (vars, args): (Vec<_>, Vec<_>) =
        (0..output.extents.len()).map(|at| new_var(pipeline, &format!("i{at}"), span)).unzip();
    let exprs = &mut pipeline.exprs;
    let [value, weight] = [output.func, weights].map(|func| {
        let call = exprs.push(ExprKind::Call { func, args: args.clone(), component: 0 }, output.ty, span);
        exprs.cast(call, ty)
    });
    let mut total = exprs.binary(BinaryOp::Mul, value, weight, span);
    if !vars.is_empty() {
        let start = exprs.constant(Scalar::i32(0), span);
        let loops = vars.iter().zip(&output.extents).map(|(&var, &end)| ForLoop { var, start, end, reversed: false });
        let sum =
            Reduction { kind: ReductionKind::Sum, loops: loops.collect(), filter: None, values: vec![total], span };
        let reduction = exprs.reductions.push(sum);
        total = exprs.push(ExprKind::Reduce { reduction, component: 0 }, ty, span);
    }
    total
}

fn add_input(pipeline: &mut Pipeline, name: String, ty: Type, extents: Vec<ExprId>, span: Span) -> FuncId {
    let vars = (0..extents.len()).map(|at| new_var(pipeline, &format!("_{at}"), span).0).collect();
    let source = Source::Input(Input { extents, default: None, range: None, fed_by: None, is_as_stored: false });
    add(pipeline, Func { name, label: None, span, vars, types: vec![ty], source, stages: vec![], reductions: vec![] })
}

fn add_scalar(pipeline: &mut Pipeline, name: String, value: ExprId, span: Span) -> FuncId {
    let (types, stages): (_, Vec<Stage>) =
        (vec![pipeline.exprs[value].ty], vec![definition(vec![], vec![value], span)]);
    let source = Source::Computed;
    add(pipeline, Func { name, label: None, span, vars: vec![], types, source, stages, reductions: vec![] })
}

/// A second derivative adds Funcs beside those of the first, and calls tell inputs apart by name.
fn add(pipeline: &mut Pipeline, mut func: Func) -> FuncId {
    while pipeline.funcs.iter().any(|other| other.name == func.name) {
        func.name.push('\'');
    }
    let id = pipeline.funcs.push(func);
    pipeline.nameless.push(id);
    id
}
