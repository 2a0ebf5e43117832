//! Loop-invariant code motion: moves each long reduction that ignores some of its Func's variables to a Func of its
//! own.
//!
//! Otherwise `img(x, y) / sum(...)` would add up the whole image again for every batch of pixels.

use std::borrow::Cow;

use tintype_ir::evaluate;
use tintype_ir::rewrite::{copy_vars, definition, rewrite_stage, substitute_vars};
use tintype_ir::{Arguments, ExprId, ExprKind, Func, FuncId, Pipeline, Source};

const MIN_HOISTED_STEPS: i64 = 64;

pub fn hoist_reductions<'a>(pipeline: &'a Pipeline, arguments: &Arguments) -> Cow<'a, Pipeline> {
    let mut hoisted = Cow::Borrowed(pipeline);
    for func in pipeline.funcs.indices() {
        for stage in 0..pipeline.funcs[func].stages.len() {
            while let Some(expr) = repeated_reduction(&hoisted, arguments, func, stage) {
                hoist(hoisted.to_mut(), func, stage, expr);
            }
        }
    }
    hoisted
}

fn repeated_reduction(pipeline: &Pipeline, arguments: &Arguments, func: FuncId, stage: usize) -> Option<ExprId> {
    let (exprs, func) = (&pipeline.exprs, &pipeline.funcs[func]);
    exprs.reachable(func.stages[stage].roots()).into_iter().find(|&expr| {
        let ExprKind::Reduce { reduction, .. } = exprs[expr].kind else { return false };
        let counts =
            exprs.reductions[reduction].loops.iter().map(|each| evaluate::loop_range(pipeline, arguments, each).1);
        let used = &exprs[expr].free_vars;
        used.len() < func.vars.len()
            && used.iter().all(|var| func.vars.contains(var))
            && counts.fold(1, i64::saturating_mul) >= MIN_HOISTED_STEPS
    })
}

fn hoist(pipeline: &mut Pipeline, func: FuncId, stage: usize, expr: ExprId) {
    let node = pipeline.exprs[expr].clone();
    let (vars, own_args) = copy_vars(pipeline, &node.free_vars);
    let renaming = node.free_vars.iter().copied().zip(own_args.iter().copied()).collect();
    let body = substitute_vars(&mut pipeline.exprs, &definition(own_args, vec![expr], node.span), &renaming);
    let hoisted = pipeline.funcs.push(Func {
        name: pipeline.funcs[func].name.clone(),
        label: None,
        span: node.span,
        vars,
        types: vec![node.ty],
        source: Source::Computed,
        stages: vec![body],
        reductions: Vec::new(),
    });
    let args = node.free_vars.iter().map(|&var| pipeline.exprs.var(var, node.span)).collect();
    let call = pipeline.exprs.push(ExprKind::Call { func: hoisted, args, component: 0 }, node.ty, node.span);
    let stage = &mut pipeline.funcs[func].stages[stage];
    *stage = rewrite_stage(&mut pipeline.exprs, stage, |_, found| (found == expr).then_some(call));
}
