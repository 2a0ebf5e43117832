//! Has gradients read copies of the pure Funcs that `print` or `require`, with neither.
//!
//! A gradient reads whole boxes, and so also the points that the loss passes over, where a `require` must not fire.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::rewrite::{copy_vars, rewrite_stage, substitute_vars};
use crate::{ExprKind, Exprs, Func, FuncId, Pipeline, Stage};

pub fn silence_gradients(mut pipeline: Cow<'_, Pipeline>) -> Cow<'_, Pipeline> {
    let reports = |exprs: &Exprs| exprs.indices().any(|expr| matches!(exprs[expr].kind, ExprKind::Report { .. }));
    if pipeline.adjoints.is_empty() || !reports(&pipeline.exprs) {
        return pipeline;
    }
    let (own, mut copies) = (pipeline.to_mut(), FxHashMap::default());
    let adjoints: FxHashSet<FuncId> = own.adjoints.iter().copied().collect();
    for func in own.topological_order(own.adjoints.iter().copied()) {
        let original = own.funcs[func].clone();
        let stages: Vec<Stage> = original.stages.iter().map(|stage| silent(&mut own.exprs, stage, &copies)).collect();
        if adjoints.contains(&func) {
            own.funcs[func].stages = stages;
        } else if let [stage] = &stages[..]
            && stage.values != original.stages[0].values
        {
            let (vars, args) = copy_vars(own, &original.vars);
            let stages =
                vec![substitute_vars(&mut own.exprs, stage, &original.vars.iter().copied().zip(args).collect())];
            let name = format!("{}.silent", original.name);
            let copy = own.funcs.push(Func { name, label: None, vars, stages, ..original });
            own.nameless.push(copy);
            copies.insert(func, copy);
        }
    }
    pipeline
}

fn silent(exprs: &mut Exprs, stage: &Stage, copies: &FxHashMap<FuncId, FuncId>) -> Stage {
    rewrite_stage(exprs, stage, |exprs, expr| match exprs[expr].kind {
        ExprKind::Report { value, .. } => Some(value),
        ExprKind::Call { func, ref args, component } => {
            let call = ExprKind::Call { func: *copies.get(&func)?, args: args.clone(), component };
            Some(exprs.push(call, exprs[expr].ty, exprs[expr].span))
        }
        _ => None,
    })
}
