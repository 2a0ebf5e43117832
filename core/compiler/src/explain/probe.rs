//! Probes: pipelines that expose the values of intermediate Funcs as their outputs.

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::interval::{Interval, Region, region_of};
use tintype_ir::normalize::normalize;
use tintype_ir::rewrite::{call_components, definition, rewrite_stage};
use tintype_ir::{
    Arguments, BinaryOp, ExprKind, Func, FuncId, Input, Iteration, IterationId, Nesting, Output, OutputRole, Pipeline,
    Scalar, Source, Stage, Type, Var, evaluate,
};

/// It can't clash with a name in the source.
const OUTPUT: &str = "(shown)";
/// For a dimension that is unbounded, and that the first output lacks too.
const DEFAULT_EXTENT: i64 = 256;

/// The region over which to probe a Func: all of an input or a table, or else what the outputs need of it.
///
/// A dimension that is unused or unbounded takes the first output's extent.
pub fn probe_region(pipeline: &Pipeline, arguments: &Arguments, func: FuncId) -> Result<Region, Diagnostic> {
    match &pipeline.funcs[func].source {
        Source::Input(Input { extents, .. }) | Source::State { extents, .. } => {
            return Ok(region_of(&evaluate::extents(pipeline, arguments, extents)?));
        }
        Source::Table(table) => return Ok(region_of(table.extents())),
        Source::Computed => {}
    }
    let regions = normalize(pipeline, arguments)?.1;
    let output_extents = evaluate::extents(pipeline, arguments, &pipeline.outputs[0].extents)?;
    let interval = |dimension: usize| {
        let needed = regions.get(func).map(|regions| regions.needed[dimension]).filter(|needed| needed.is_bounded());
        let extent = output_extents.get(dimension).map_or(DEFAULT_EXTENT, |&extent| extent as i64);
        needed.unwrap_or(Interval::from_extent(0, extent))
    };
    Ok((0..pipeline.funcs[func].vars.len()).map(interval).collect())
}

/// A pipeline with the same inputs and params, whose only output is one component of `func` over `region`.
///
/// It has no schedule and no fed-back inputs, since both refer to the original outputs. A Func in an iteration's step
/// is shown as it is in round 0.
pub fn probe(original: &Pipeline, func: FuncId, component: usize, region: &Region) -> Pipeline {
    let mut ir = Pipeline { schedule: None, outputs: vec![], ..original.clone() };
    push_output(
        &mut ir,
        OUTPUT.into(),
        &Probe { func, component, ty: original.funcs[func].types[component], region: region.clone() },
    );
    for id in ir.funcs.indices() {
        if let Source::Input(input) = &mut ir.funcs[id].source {
            input.fed_by = None;
        }
    }
    ir
}

/// One component of a Func, over a region.
#[derive(Clone, Debug)]
pub struct Probe {
    pub func: FuncId,
    pub component: usize,
    /// The component's type, or a wider one that holds an exact total.
    pub ty: Type,
    pub region: Region,
}

/// A pipeline with the same inputs and params, whose last outputs are the `probes`. It has no schedule, and keeps the
/// original outputs only if an animation needs them.
///
/// It has no `print` and no `require` either, since a region holds points that a `select` would have passed over.
///
/// A Func in an iteration's step is shown as it is in round 0. Nothing else may then need that iteration's result.
pub fn probe_all(original: &Pipeline, probes: &[Probe]) -> Pipeline {
    let mut ir = Pipeline { schedule: None, ..original.clone() };
    if ir.inputs().all(|(_, input)| input.fed_by.is_none()) {
        ir.outputs.clear();
    }
    for stage in ir.funcs.iter_mut().flat_map(|func| &mut func.stages) {
        *stage = rewrite_stage(&mut ir.exprs, stage, |exprs, expr| match exprs[expr].kind {
            ExprKind::Report { value, .. } => Some(value),
            _ => None,
        });
    }
    probes.iter().enumerate().for_each(|(index, probe)| push_output(&mut ir, format!("(shown {index})"), probe));
    ir
}

fn push_output(ir: &mut Pipeline, name: String, &Probe { func, component, ty, ref region }: &Probe) {
    while let Some(iteration) = Nesting::of(ir).innermost(func) {
        stop_in_first_round(ir, iteration);
    }
    let span = ir.funcs[func].span;
    let (mut vars, mut args, mut shifted, mut extents) = (vec![], vec![], vec![], vec![]);
    for (dimension, interval) in region.iter().enumerate() {
        vars.push(ir.vars.push(Var { name: format!("_{dimension}"), span }));
        args.push(ir.exprs.var(vars[dimension], span));
        let min = ir.exprs.constant(Scalar::i32(interval.lo as i32), span);
        shifted.push(ir.exprs.binary(BinaryOp::Add, args[dimension], min, span));
        extents.push(ir.exprs.constant(Scalar::i32(interval.extent() as i32), span));
    }
    let call = ir.exprs.push(ExprKind::Call { func, args: shifted, component }, ir.funcs[func].types[component], span);
    let stages = vec![Stage { args, values: vec![ir.exprs.cast(call, ty)], loops: vec![], condition: None, span }];
    let source = Source::Computed;
    let shown =
        Func { name: name.clone(), label: None, span, vars, types: vec![ty], source, stages, reductions: vec![] };
    ir.outputs.push(Output { name, span, func: ir.funcs.push(shown), ty, extents, role: OutputRole::Array });
}

/// Turns an iteration's states into ordinary Funcs, so that its step is no longer in a loop.
fn stop_in_first_round(ir: &mut Pipeline, id: IterationId) {
    let Iteration { counter, ref carried, span, .. } = ir.iterations[id].clone();
    let copies = carried.iter().flat_map(|it| [(Some(it.state), it.first), (it.new, it.next)]);
    let copies = copies.filter_map(|(state, value)| Some((state?, Some(value))));
    for (state, value) in copies.chain([(counter, None)]) {
        let args: Vec<_> = ir.funcs[state].vars.iter().map(|&var| ir.exprs.var(var, span)).collect();
        let values = match value {
            Some(value) => call_components(ir, value, &args, span),
            None => vec![ir.exprs.constant(Scalar::i32(0), span)],
        };
        (ir.funcs[state].source, ir.funcs[state].stages) = (Source::Computed, vec![definition(args, values, span)]);
    }
    // The probe doesn't need its results, and its Funcs no longer belong to it.
    let iteration = &mut ir.iterations[id];
    iteration.carried.iter_mut().for_each(|it| (it.first, it.next) = (it.result, it.result));
    iteration.done = None;
}
