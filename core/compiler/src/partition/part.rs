//! The pipeline of one part: a box of a root as its output, and the allocations that it reads as its inputs.
//!
//! Funcs keep their handles and their loops, so written directives still apply. Only the root moves, to start at 0.

use rustc_hash::FxHashMap;
use tintype_ir::bounds;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::interval::{Interval, Region};
use tintype_ir::rewrite::{copy_of, copy_vars, rewrite_stage};
use tintype_ir::{
    BinaryOp, ExprId, ExprKind, Exprs, Func, FuncId, Input, Output, OutputRole, Pipeline, Scalar, Source,
};

use super::tasks::{AllocationId, Task, TaskGraph};
use super::working::{FusionGroup, WorkingPipeline};
use super::{arg_reduction, directives};

pub struct PartPipeline {
    /// Its outputs are the components of the root.
    pub pipeline: Pipeline,
    /// By input: the allocation and the component behind it.
    pub inputs: Vec<Option<(AllocationId, usize)>>,
}

/// For each stored Func that a part reads: the inputs that replace it, one for each component, and the box that they
/// hold.
pub type PartInputs<'a> = FxHashMap<FuncId, (Vec<FuncId>, &'a Region)>;

impl PartPipeline {
    pub fn new(working: &WorkingPipeline, graph: &TaskGraph, task: &Task) -> Result<Self, Diagnostic> {
        let held = |id: &AllocationId| (graph.allocations[*id].func, &graph.allocations[*id].region);
        let ((root, region), sources) = (held(&task.destination), Vec::from_iter(task.sources.iter().map(held)));
        let (pipeline, part_inputs) = pipeline_of_box(working, &graph.groups[&root], region, &sources)?;
        let behind = |input: FuncId| {
            let component = |id: &AllocationId| part_inputs[&held(id).0].0.iter().position(|&it| it == input);
            task.sources.iter().find_map(|id| Some((*id, component(id)?)))
        };
        let inputs = pipeline.inputs().map(|(input, _)| behind(input)).collect();
        Ok(Self { pipeline, inputs })
    }
}

/// The pipeline that computes the root of `group` over `region`, from a box of each of the `sources`.
pub fn pipeline_of_box<'a>(
    working: &WorkingPipeline,
    group: &FusionGroup,
    region: &Region,
    sources: &[(FuncId, &'a Region)],
) -> Result<(Pipeline, PartInputs<'a>), Diagnostic> {
    let (root, mut pipeline, mut part_inputs) = (group.computed[0], working.pipeline.clone(), PartInputs::default());
    let needs = working.needs(group, region)?;
    for &(func, held) in sources {
        let components = 0..working.func(func).types.len();
        let components = components.map(|component| add_input(&mut pipeline, func, component, held)).collect();
        part_inputs.insert(func, (components, held));
    }
    arg_reduction::restore(&mut pipeline, root, working.original(root));
    move_to_zero(&mut pipeline, root, region);
    for &func in &group.computed {
        // Its values keep the bounds of the original definition, whatever box its calls are confined to.
        if let (true, [only]) = (func != root, &working.func(func).stages[..]) {
            pipeline.closed_forms.insert(func, only.values.clone());
        }
        for stage in &mut pipeline.funcs[func].stages {
            *stage = rewrite_stage(&mut pipeline.exprs, stage, |exprs, expr| {
                let ExprKind::Call { func: callee, mut args, component } = exprs[expr].kind.clone() else {
                    return None;
                };
                let needed = &needs.get(callee).filter(|_| callee != func)?.needed;
                confine_folds(exprs, &mut args, needed);
                let call = match part_inputs.get(&callee) {
                    Some((components, held)) => ExprKind::Call {
                        func: components[component],
                        args: shifted(exprs, &args, held, -1),
                        component: 0,
                    },
                    None => ExprKind::Call { func: callee, args, component },
                };
                (call != exprs[expr].kind).then(|| exprs.push(call, exprs[expr].ty, exprs[expr].span))
            });
        }
    }
    pipeline.iterations.clear();
    pipeline.outputs = outputs(&mut pipeline, root, region);
    pipeline.schedule = directives::for_part(working, group, &part_inputs);
    Ok((pipeline, part_inputs))
}

fn add_input(pipeline: &mut Pipeline, func: FuncId, component: usize, region: &Region) -> FuncId {
    let original = pipeline.funcs[func].clone();
    let (span, ty) = (original.span, original.types[component]);
    let (vars, own_args) = copy_vars(pipeline, &original.vars);
    let extents = extents(&mut pipeline.exprs, region, span);
    let source = Source::Input(Input { extents, default: None, range: None, fed_by: None, is_as_stored: false });
    let input =
        pipeline.funcs.push(Func { vars, types: vec![ty], source, stages: vec![], reductions: vec![], ..original });
    // An index may be made from its values, so they keep the bounds that they had.
    let args = shifted(&mut pipeline.exprs, &own_args, region, 1);
    let value = pipeline.exprs.push(ExprKind::Call { func, args, component }, ty, span);
    pipeline.closed_forms.insert(input, vec![value]);
    input
}

/// Translates `func` so that the corner of `region` is at 0.
fn move_to_zero(pipeline: &mut Pipeline, func: FuncId, region: &Region) {
    pipeline.closed_forms.remove(&func);
    let (vars, own) = (pipeline.funcs[func].vars.clone(), pipeline.funcs[func].stages[0].args.clone());
    let moved = shifted(&mut pipeline.exprs, &own, region, 1);
    for index in 0..pipeline.funcs[func].stages.len() {
        let is_free: Vec<bool> = (0..vars.len()).map(|dimension| pipeline.is_free(func, index, dimension)).collect();
        let back = |exprs: &mut Exprs, args: &[ExprId]| -> Vec<ExprId> {
            let args = shifted(exprs, args, region, -1);
            (0..args.len()).map(|dimension| if is_free[dimension] { own[dimension] } else { args[dimension] }).collect()
        };
        let stage = &mut pipeline.funcs[func].stages[index];
        *stage = rewrite_stage(&mut pipeline.exprs, stage, |exprs, expr| match exprs[expr].kind.clone() {
            ExprKind::Var(var) => vars.iter().position(|&each| each == var).map(|dimension| moved[dimension]),
            ExprKind::Call { func: callee, args, component } if callee == func => {
                let call = ExprKind::Call { func, args: back(exprs, &args), component };
                Some(exprs.push(call, exprs[expr].ty, exprs[expr].span))
            }
            _ => None,
        });
        stage.args = back(&mut pipeline.exprs, &stage.args);
    }
}

/// Adds clamps that change no value, so that bounds inference finds the regions that the part was planned with.
fn confine_folds(exprs: &mut Exprs, args: &mut [ExprId], needed: &Region) {
    for (arg, range) in args.iter_mut().zip(needed) {
        if range.is_bounded() && bounds::is_periodic(exprs, *arg) {
            for (op, end) in [(BinaryOp::Max, range.lo), (BinaryOp::Min, range.hi)] {
                *arg = with_number(exprs, op, *arg, end);
            }
        }
    }
}

fn outputs(pipeline: &mut Pipeline, root: FuncId, region: &Region) -> Vec<Output> {
    let (name, span, components) = {
        let func = &pipeline.funcs[root];
        (func.name.clone(), func.span, func.types.len())
    };
    let extents = extents(&mut pipeline.exprs, region, span);
    let output = |component: usize| {
        let func = if components == 1 {
            root
        } else {
            copy_of(pipeline, root, format!("{name}[{component}]"), Some(component))
        };
        Output {
            name: name.clone(),
            span,
            func,
            ty: pipeline.funcs[func].types[0],
            extents: extents.clone(),
            role: OutputRole::Array,
        }
    };
    (0..components).map(output).collect()
}

fn extents(exprs: &mut Exprs, region: &Region, span: Span) -> Vec<ExprId> {
    region.iter().map(|range| exprs.constant(Scalar::i32(range.extent() as i32), span)).collect()
}

/// `args`, plus `sign` times the corner of `region`.
fn shifted(exprs: &mut Exprs, args: &[ExprId], region: &Region, sign: i64) -> Vec<ExprId> {
    let shift = |(&arg, range): (&ExprId, &Interval)| match range.lo {
        0 => arg,
        lo => with_number(exprs, BinaryOp::Add, arg, sign * lo),
    };
    args.iter().zip(region).map(shift).collect()
}

fn with_number(exprs: &mut Exprs, op: BinaryOp, expr: ExprId, number: i64) -> ExprId {
    let span = exprs[expr].span;
    let number = exprs.constant(Scalar::i32(number as i32), span);
    exprs.binary(op, expr, number, span)
}
