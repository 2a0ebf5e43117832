//! Which `i32` arithmetic must go through `u32`: it wraps in Tintype, and Halide assumes that it never overflows.

use rustc_hash::FxHashSet;
use tintype_ir::bounds::IntervalAnalysis;
use tintype_ir::evaluate;
use tintype_ir::interval::Interval;
use tintype_ir::{
    Arguments, BinaryOp, Driver, ExprId, ExprKind, Func, ParamId, Pipeline, ReductionKind, Type, UnaryOp,
};

/// A copy whose intervals hold for every value of the params that aren't `fixed`, as they do for a driven param.
pub fn with_any_params(pipeline: &Pipeline, fixed: &FxHashSet<ParamId>) -> Pipeline {
    let mut copy = pipeline.clone();
    for param in pipeline.params.indices().filter(|param| !fixed.contains(param)) {
        copy.params[param].driver = Some(Driver::Clock);
    }
    copy
}

/// The classes of a stage's expressions that may wrap, where its Func's variables run over `region`.
/// Indices are left alone, as the language assumes of them what Halide does.
pub fn wrapping(
    (pipeline, arguments): (&Pipeline, &Arguments),
    intervals: &mut IntervalAnalysis,
    (func, stage): (&Func, usize),
    region: &[Interval],
) -> FxHashSet<ExprId> {
    let (exprs, stage) = (&pipeline.exprs, &func.stages[stage]);
    let (mut values, mut loops) = (FxHashSet::default(), stage.loops.clone());
    let mut pending: Vec<ExprId> = stage.values.iter().chain(&stage.condition).copied().collect();
    while let Some(expr) = pending.pop() {
        if !matches!(exprs[expr].kind, ExprKind::Call { .. }) && values.insert(expr) {
            pending.extend(exprs.operands(expr));
        }
        if let ExprKind::Reduce { reduction, .. } = exprs[expr].kind {
            loops.extend(&exprs.reductions[reduction].loops);
        }
    }
    let ranges = loops.iter().map(|each| {
        let (start, steps) = evaluate::loop_range(pipeline, arguments, each);
        (each.var, Interval::from_extent(start.into(), steps.max(1)))
    });
    let vars: Vec<_> = func.vars.iter().copied().zip(region.iter().copied()).chain(ranges).collect();
    let can_overflow = |expr: ExprId| match exprs[expr].kind {
        ExprKind::Unary(op, _) => op == UnaryOp::Neg,
        ExprKind::Binary(op, ..) => matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl),
        ExprKind::Reduce { reduction, .. } => {
            matches!(exprs.reductions[reduction].kind, ReductionKind::Sum | ReductionKind::Product)
        }
        _ => false,
    };
    let candidates = values.into_iter().filter(|&expr| exprs[expr].ty == Type::I32 && can_overflow(expr));
    candidates.filter(|&expr| !intervals.of(expr, &vars).is_bounded()).map(|expr| exprs[expr].class).collect()
}
