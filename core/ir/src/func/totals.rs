//! Updates that add to what their Func already holds: sums, histograms and running totals.

use rustc_hash::FxHashSet;

use super::{ExprId, ExprKind, FuncId, Pipeline};
use crate::BinaryOp;

/// The most float additions in a row whose rounding, at its worst, stays well within a part in 100,000.
pub const MAX_UNCOMPENSATED_ADDITIONS: i64 = 256;
/// Shared nodes could make a sum of any length.
const MAX_ADDENDS: usize = 64;

/// An operand of the `+`s and `-`s that make up an update's new value.
#[derive(Clone, Copy, Debug)]
pub struct Addend {
    pub expr: ExprId,
    pub is_subtracted: bool,
    /// It is a read of the part that is being updated. No other addend reads that part.
    pub is_carried: bool,
}

impl Pipeline {
    /// The addends of one part of an update over a `for`, if it builds a total: at least one of them is carried.
    ///
    /// An `f16`'s update rounds its sum and widens its reads, and those casts are looked through.
    pub fn addends(&self, func: FuncId, stage: usize, component: usize) -> Option<Vec<Addend>> {
        let (exprs, stage) = (&self.exprs, &self.funcs[func].stages[stage]);
        let value = self.without_float_cast(stage.values[component]);
        if stage.loops.is_empty() || !matches!(exprs[value].kind, ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, ..)) {
            return None;
        }
        let is_own = |expr: ExprId| matches!(exprs[expr].kind, ExprKind::Call { func: f, component: p, .. } if (f, p) == (func, component));
        let mut readers = FxHashSet::default();
        for expr in exprs.reachable([value]) {
            if is_own(expr) || exprs.operands(expr).iter().any(|operand| readers.contains(operand)) {
                readers.insert(expr);
            }
        }
        let (mut addends, mut pending) = (Vec::new(), vec![(value, false)]);
        while let Some((expr, is_subtracted)) = pending.pop() {
            let is_carried = readers.contains(&expr);
            match exprs[expr].kind {
                ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), left, right) if is_carried => {
                    pending.extend([(right, is_subtracted != (op == BinaryOp::Sub)), (left, is_subtracted)]);
                }
                _ if is_carried && !is_own(self.without_float_cast(expr)) => return None,
                _ if addends.len() == MAX_ADDENDS => return None,
                _ => addends.push(Addend { expr, is_subtracted, is_carried }),
            }
        }
        addends.iter().any(|addend| addend.is_carried).then_some(addends)
    }

    /// `expr`, or its operand if it converts one float type to another.
    pub fn without_float_cast(&self, expr: ExprId) -> ExprId {
        match self.exprs[expr].kind {
            ExprKind::Cast(operand) if self.exprs[expr].ty.is_float() && self.exprs[operand].ty.is_float() => operand,
            _ => expr,
        }
    }
}
