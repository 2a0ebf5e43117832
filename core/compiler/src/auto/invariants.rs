//! Stores the costly Funcs that an iteration's step reads but that don't change with its rounds.
//!
//! The search prices each kernel as if it ran once, and so would inline them, to be evaluated again in every round.

use rustc_hash::FxHashSet;
use tintype_ir::bounds::Regions;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::interval::point_count;
use tintype_ir::{BinaryOp, ExprId, ExprKind, FuncId, Nesting, Source, UnaryOp};
use tintype_plan::Target;

use super::graph::fits_a_buffer;
use crate::schedule::{LoopLevel, Schedule};

/// In plain operations: a word from device memory, and a math function.
const LOAD_COST: f64 = 32.0;
const MATH_COST: f64 = 12.0;
/// A Func with this many times the points of the largest state is likely to be read sparsely.
const MAX_POINTS_PER_STATE: u64 = 16;
const ALWAYS_STORED_POINTS: u64 = 1 << 16;

pub fn store(
    schedule: &mut Schedule,
    regions: &Regions,
    pinned: &FxHashSet<FuncId>,
    target: &Target,
) -> Result<(), Diagnostic> {
    let pipeline = &schedule.pipeline;
    if pipeline.iterations.is_empty() {
        return Ok(());
    }
    let (nesting, order) = (Nesting::of(pipeline), pipeline.realization_order());
    let points = |func: FuncId| regions.get(func).map_or(0, |found| point_count(&found.stored));
    let states = pipeline.outputs[pipeline.declared_outputs().len()..].iter().map(|output| points(output.func));
    let max_points = states.max().unwrap_or(0).saturating_mul(MAX_POINTS_PER_STATE).max(ALWAYS_STORED_POINTS);
    let may_store = |func: FuncId| {
        let fits = regions.get(func).is_some_and(|found| fits_a_buffer(schedule, func, &found.stored, target));
        fits && points(func) <= max_points && schedule.of(func).compute.is_none() && !pinned.contains(&func)
    };
    let costs = inlined_costs(schedule, &order);
    // The Funcs that would be evaluated in more rounds than they change in.
    let (mut repeated, mut stored) = (FxHashSet::default(), Vec::new());
    for &func in order.iter().rev().filter(|&&func| pipeline.funcs[func].is_computed()) {
        let is_costly = costs[func.index()] > LOAD_COST * (pipeline.funcs[func].words() + 1) as f64;
        if repeated.contains(&func) && is_costly && may_store(func) {
            repeated.remove(&func);
            stored.push(func);
        }
        let is_repeated = repeated.contains(&func) && !is_root(schedule, func);
        let callees = pipeline.dependencies(func).into_iter();
        repeated.extend(callees.filter(|&callee| is_repeated || nesting.innermost(callee) != nesting.innermost(func)));
    }
    stored.into_iter().try_for_each(|func| schedule.compute_at(func, LoopLevel::Root).map(drop))
}

fn is_root(schedule: &Schedule, func: FuncId) -> bool {
    matches!(schedule.of(func).compute, Some((LoopLevel::Root, _)))
}

/// By Func: the cost of one point, if all that isn't yet at the root is inlined.
fn inlined_costs(schedule: &Schedule, order: &[FuncId]) -> Vec<f64> {
    let (exprs, mut costs) = (&schedule.pipeline.exprs, vec![0.0; schedule.pipeline.funcs.len()]);
    for &func in order {
        let definition = schedule.func(func);
        let operation = |node: ExprId| match exprs[node].kind {
            ExprKind::Const(_) | ExprKind::Size(_) | ExprKind::Param(_) | ExprKind::Var(_) => 0.0,
            // The components of a tuple share one evaluation.
            ExprKind::Call { func: callee, .. } => costs[callee.index()] / schedule.func(callee).types.len() as f64,
            ExprKind::Unary(UnaryOp::Math(_), _) | ExprKind::Binary(BinaryOp::Math(_), ..) => MATH_COST,
            ExprKind::Reduce { .. } | ExprKind::Loop { .. } => f64::INFINITY,
            _ => 1.0,
        };
        let cost = match (&definition.source, &definition.stages[..]) {
            (Source::Table(_), _) => 1.0,
            _ if !definition.is_computed() || is_root(schedule, func) => LOAD_COST * definition.words() as f64,
            (_, [only]) => exprs.reachable(only.roots()).into_iter().map(operation).sum(),
            _ => f64::INFINITY,
        };
        costs[func.index()] = cost;
    }
    costs
}
