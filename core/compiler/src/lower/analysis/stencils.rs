//! Finds the inlined stencils whose neighbouring points are evaluated together.

use index_vec::IndexVec;
use rustc_hash::FxHashSet;
use tintype_ir::{BinaryOp, ExprId, ExprKind, Exprs, FuncId};

use super::StageInfo;
use crate::schedule::{PlacedSchedule, Placement};

/// A reader with a larger offset may well skip the points in between.
const MAX_OFFSET: u64 = 4;

/// The inlined Funcs that read next to their own point, themselves or through others, and that nothing reads from afar.
pub fn find_dense_stencils(placed: &PlacedSchedule, stages: &IndexVec<FuncId, Vec<StageInfo>>) -> FxHashSet<FuncId> {
    let exprs = &placed.schedule.pipeline.exprs;
    let is_inlined = |func: FuncId| placed.placement(func) == Placement::Inline;
    let calls = |func: FuncId| {
        stages[func].iter().flat_map(|stage| &stage.calls).filter_map(|&call| match &exprs[call].kind {
            ExprKind::Call { func: callee, args, .. } => Some((*callee, args.iter().map(|&arg| offset(exprs, arg)))),
            _ => None,
        })
    };
    let (mut stencils, mut read_from_afar) = (FxHashSet::default(), FxHashSet::default());
    for &func in placed.order.iter().filter(|&&func| is_inlined(func)) {
        if calls(func).any(|(callee, mut offsets)| stencils.contains(&callee) || offsets.any(|it| it == Some(1))) {
            stencils.insert(func);
        }
    }
    for &func in placed.order.iter().rev() {
        let is_passed_on = is_inlined(func) && read_from_afar.contains(&func);
        for (callee, mut offsets) in calls(func) {
            if is_passed_on || offsets.any(|offset| offset.is_none_or(|offset| offset > MAX_OFFSET)) {
                read_from_afar.insert(callee);
            }
        }
    }
    &stencils - &read_from_afar
}

/// The size of what an index adds or subtracts, unless that isn't known. A variable, as of a reduction, counts as 1.
fn offset(exprs: &Exprs, index: ExprId) -> Option<u64> {
    let ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, left, right) = exprs[index].kind else { return Some(0) };
    match (&exprs[left].kind, &exprs[right].kind) {
        (ExprKind::Var(_), ExprKind::Var(_)) => Some(1),
        (ExprKind::Var(_), ExprKind::Const(step)) => Some(step.to_i64().unsigned_abs()),
        (_, ExprKind::Const(_)) => offset(exprs, left),
        _ => None,
    }
}
