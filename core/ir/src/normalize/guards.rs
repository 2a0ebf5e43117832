//! Removes the guards and clamps of gradients that a run's sizes make needless.
//!
//! A gradient is 0 outside what the loss reads, but is seldom asked for there. Without the guards, the scheduler sees
//! the plain stencil or matrix product.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::bounds::{self, IntervalAnalysis, Regions, StaticParams};
use crate::interval::Interval;
use crate::rewrite::map_stage;
use crate::{Arguments, BinaryOp, ExprId, ExprKind, Exprs, FuncId, Pipeline, Reduction, Scalar, Type, evaluate};

pub fn remove_needless_guards<'a>(mut pipeline: Cow<'a, Pipeline>, arguments: &Arguments) -> Cow<'a, Pipeline> {
    if pipeline.adjoints.is_empty() {
        return pipeline;
    }
    // A term of an empty loop has no point to clamp its reads to, so those go before bounds are inferred.
    simplify(pipeline.to_mut(), arguments, None);
    if let Ok(regions) = bounds::infer(&pipeline, arguments) {
        simplify(pipeline.to_mut(), arguments, Some(&regions));
    }
    pipeline
}

fn simplify(pipeline: &mut Pipeline, arguments: &Arguments, regions: Option<&Regions>) {
    let (mut intervals, params) = (IntervalAnalysis::new(pipeline, arguments), StaticParams::of(pipeline));
    let mut decisions = Vec::new();
    for &func in &pipeline.adjoints {
        for stage in 0..pipeline.funcs[func].stages.len() {
            let region = regions.and_then(|regions| regions.get(func)).map_or(&[][..], |it| &it.stages[stage]);
            decisions.push((
                func,
                stage,
                decide((pipeline, arguments), &mut intervals, &params, (func, stage), region),
            ));
        }
    }
    for (func, index, decided) in decisions {
        let (exprs, stage) = (&mut pipeline.exprs, &mut pipeline.funcs[func].stages[index]);
        *stage = map_stage(exprs, stage, |exprs, old, new| folded(exprs, new, decided.get(&old).copied()));
        match (stage.condition.and_then(|condition| truth(exprs, condition)), stage.loops.first_mut()) {
            (Some(true), _) => stage.condition = None,
            (Some(false), Some(each)) => each.end = each.start,
            _ => {}
        }
    }
}

/// For each comparison, `min` and `max` of indices that always goes one way: whether its left side is the lesser.
fn decide(
    (pipeline, arguments): (&Pipeline, &Arguments),
    intervals: &mut IntervalAnalysis,
    params: &StaticParams,
    (func, stage): (FuncId, usize),
    region: &[Interval],
) -> FxHashMap<ExprId, bool> {
    let (exprs, func) = (&pipeline.exprs, &pipeline.funcs[func]);
    let (nodes, mut loops) = (exprs.reachable(func.stages[stage].roots()), func.stages[stage].loops.clone());
    for &node in &nodes {
        if let ExprKind::Reduce { reduction, .. } = exprs[node].kind {
            loops.extend(&exprs.reductions[reduction].loops);
        }
    }
    let mut vars: Vec<_> = func.vars.iter().copied().zip(region.iter().copied()).collect();
    for each in &loops {
        let (start, count) = evaluate::loop_range(pipeline, arguments, each);
        vars.push((each.var, Interval::from_extent(start.into(), count.max(1))));
    }
    let (mut indices, mut decided) = (FxHashSet::default(), FxHashMap::default());
    for node in nodes {
        let is_index = match exprs[node].kind {
            ExprKind::Param(param) => params.is_static(param) || pipeline.params[param].driver.is_some(),
            ExprKind::Const(_) | ExprKind::Size(_) | ExprKind::Var(_) => true,
            ExprKind::Cast(_) | ExprKind::Unary(..) | ExprKind::Binary(..) | ExprKind::Select { .. } => {
                exprs.operands(node).iter().all(|operand| indices.contains(operand))
            }
            _ => false,
        };
        indices.extend(is_index.then_some(node));
        if let ExprKind::Binary(op @ (BinaryOp::Le | BinaryOp::Min | BinaryOp::Max), left, right) = exprs[node].kind
            && is_index
            && exprs[left].ty == Type::I32
        {
            let (left, right) = (intervals.of(left, &vars), intervals.of(right, &vars));
            let is_greater = left.lo > right.hi || (left.lo == right.hi && op != BinaryOp::Le);
            if left.is_bounded() && right.is_bounded() && (left.hi <= right.lo || is_greater) {
                decided.insert(node, left.hi <= right.lo);
            }
        }
    }
    decided
}

fn truth(exprs: &Exprs, condition: ExprId) -> Option<bool> {
    match exprs[condition].kind {
        ExprKind::Const(value) if value.ty == Type::Bool => Some(value.bits != 0),
        _ => None,
    }
}

fn folded(exprs: &mut Exprs, expr: ExprId, is_left_lesser: Option<bool>) -> ExprId {
    let span = exprs[expr].span;
    match (exprs[expr].kind.clone(), is_left_lesser) {
        (ExprKind::Binary(BinaryOp::Le, ..), Some(holds)) => exprs.constant(Scalar::bool(holds), span),
        (ExprKind::Binary(op, left, right), Some(is_lesser)) => {
            [right, left][usize::from(is_lesser == (op == BinaryOp::Min))]
        }
        (ExprKind::Binary(BinaryOp::And, left, right), _) => match (truth(exprs, left), truth(exprs, right)) {
            (Some(true), _) | (_, Some(false)) => right,
            (Some(false), _) | (_, Some(true)) => left,
            _ => expr,
        },
        (ExprKind::Select { condition, then, otherwise }, _) => {
            truth(exprs, condition).map_or(expr, |holds| if holds { then } else { otherwise })
        }
        (ExprKind::Reduce { reduction, .. }, _) => {
            let Reduction { filter, .. } = exprs.reductions[reduction];
            exprs.reductions[reduction].filter = filter.filter(|&filter| truth(exprs, filter) != Some(true));
            expr
        }
        _ => expr,
    }
}
