//! The expressions of a Func, and the ranges of the variables that they read.

use tintype_ir::bounds::Regions;
use tintype_ir::interval::Interval;
use tintype_ir::{Arguments, ExprId, ExprKind, ForLoop, FuncId, Pipeline, Stage, VarId, evaluate};

pub type Bindings = Vec<(VarId, Interval)>;

/// Those of all its stages, operands first.
pub fn nodes(pipeline: &Pipeline, func: FuncId) -> Vec<ExprId> {
    pipeline.exprs.reachable(pipeline.funcs[func].stages.iter().flat_map(Stage::roots))
}

/// Its calls of other Funcs, each with the callee and the arguments.
pub fn calls(pipeline: &Pipeline, func: FuncId) -> Vec<(ExprId, FuncId, &[ExprId])> {
    let call = |expr: ExprId| match &pipeline.exprs[expr].kind {
        ExprKind::Call { func: callee, args, .. } if *callee != func => Some((expr, *callee, args.as_slice())),
        _ => None,
    };
    nodes(pipeline, func).into_iter().filter_map(call).collect()
}

/// The loops of its updates and its reductions.
pub fn loops(pipeline: &Pipeline, func: FuncId) -> Vec<ForLoop> {
    let mut loops: Vec<ForLoop> = pipeline.funcs[func].stages.iter().flat_map(|stage| &stage.loops).copied().collect();
    for expr in nodes(pipeline, func) {
        if let ExprKind::Reduce { reduction, .. } = pipeline.exprs[expr].kind {
            loops.extend(&pipeline.exprs.reductions[reduction].loops);
        }
    }
    loops
}

/// It may be empty.
pub fn range(pipeline: &Pipeline, arguments: &Arguments, each: &ForLoop) -> Interval {
    let (start, count) = evaluate::loop_range(pipeline, arguments, each);
    Interval::from_extent(start.into(), count)
}

/// Its own variables, and then those of its loops. It has none if `regions` doesn't need it.
pub fn bindings(pipeline: &Pipeline, arguments: &Arguments, regions: &Regions, func: FuncId) -> Bindings {
    let Some(found) = regions.get(func) else { return Vec::new() };
    let mut bindings: Bindings = pipeline.funcs[func].vars.iter().copied().zip(found.stored.clone()).collect();
    for each in loops(pipeline, func) {
        let Interval { lo, hi } = range(pipeline, arguments, &each);
        let own = Interval::new(lo, hi.max(lo));
        match bindings.iter_mut().find(|binding| binding.0 == each.var) {
            Some(binding) => binding.1 = binding.1.union(own),
            None => bindings.push((each.var, own)),
        }
    }
    for expr in nodes(pipeline, func) {
        if let ExprKind::Loop { id, .. } = pipeline.exprs[expr].kind {
            let counter = pipeline.exprs.loops[id].counter.var;
            bindings.push((counter, regions.loop_bounds(counter).counter));
        }
    }
    bindings
}

pub fn binding(bindings: &Bindings, var: VarId) -> Option<Interval> {
    bindings.iter().find(|binding| binding.0 == var).map(|binding| binding.1)
}
