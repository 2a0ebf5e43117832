//! Recognises updates that accumulate a total: sums, histograms and prefix sums.

use rustc_hash::FxHashSet;

use super::{ExprId, ExprKind, FuncId, Pipeline};
use crate::BinaryOp;

/// A longer float total uses compensated summation. Up to here, the worst rounding error stays well below 1e-5.
pub const MAX_UNCOMPENSATED_ADDITIONS: i64 = 256;
/// Bounds the flattening of a sum, which shared nodes could make exponentially long.
const MAX_ADDENDS: usize = 64;

/// An operand of the `+`s and `-`s that make up an update's new value.
#[derive(Clone, Copy, Debug)]
pub struct Addend {
    pub expr: ExprId,
    pub is_subtracted: bool,
    /// Whether it is the loop-carried value: a read of the component being updated. No other addend depends on that
    /// component.
    pub is_carried: bool,
}

impl Pipeline {
    /// The addends of one component of an update over a `for`, if it accumulates a total: that is, if at least one is
    /// loop-carried.
    ///
    /// An `f16` update widens its reads and rounds its sum. Those casts are ignored.
    pub fn addends(&self, func: FuncId, stage: usize, component: usize) -> Option<Vec<Addend>> {
        let (exprs, stage) = (&self.exprs, &self.funcs[func].stages[stage]);
        let value = self.without_float_cast(stage.values[component]);
        if stage.loops.is_empty() || !matches!(exprs[value].kind, ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, ..)) {
            return None;
        }
        let is_self_read = |expr: ExprId| match exprs[expr].kind {
            ExprKind::Call { func: callee, component: read, .. } => (callee, read) == (func, component),
            _ => false,
        };
        let mut dependents = FxHashSet::default();
        for expr in exprs.reachable([value]) {
            if is_self_read(expr) || exprs.operands(expr).iter().any(|operand| dependents.contains(operand)) {
                dependents.insert(expr);
            }
        }
        let (mut addends, mut pending) = (Vec::new(), vec![(value, false)]);
        while let Some((expr, is_subtracted)) = pending.pop() {
            let is_carried = dependents.contains(&expr);
            match exprs[expr].kind {
                ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), left, right) if is_carried => {
                    pending.extend([(right, is_subtracted != (op == BinaryOp::Sub)), (left, is_subtracted)]);
                }
                _ if is_carried && !is_self_read(self.without_float_cast(expr)) => return None,
                _ if addends.len() == MAX_ADDENDS => return None,
                _ => addends.push(Addend { expr, is_subtracted, is_carried }),
            }
        }
        addends.iter().any(|addend| addend.is_carried).then_some(addends)
    }

    /// `expr`, or its operand if it converts between `f16` and `f32`.
    pub(crate) fn without_float_cast(&self, expr: ExprId) -> ExprId {
        match self.exprs[expr].kind {
            ExprKind::Cast(operand) if [expr, operand].iter().all(|&it| self.exprs[it].ty.computes_in_f32()) => operand,
            _ => expr,
        }
    }
}
