//! Widens the `i32` arithmetic inside indices, so that it is exact. Refuses an index, or arithmetic on sizes alone,
//! whose result overflows `i32`.

use rustc_hash::{FxHashMap, FxHashSet};

use super::exact::{self, ExactValue, is_modular, rebuilt};
use super::ranges::{BOUNDED_I32, exact_range};
use super::widen::Widener;
use crate::diagnostic::Diagnostic;
use crate::interval::Range;
use crate::{BinaryOp, ExprId, ExprKind, FuncId, Type, UnaryOp};

#[derive(Clone, Copy)]
pub struct IndexValue {
    pub exact: ExactValue,
    /// Whether its range derives from loops, sizes and narrow data, and not from an arbitrary `i32`.
    is_bounded: bool,
}

impl Widener<'_> {
    /// Rebuilds an argument of a call, or of the left-hand side of an update.
    pub fn index(&mut self, old: ExprId) -> Result<ExprId, Diagnostic> {
        let IndexValue { exact: ExactValue { expr, range }, is_bounded } = self.index_value(old, false);
        if is_bounded && self.knows_regions && !Range::of_type(Type::I32).contains(range) {
            let reached = if range.hi > -range.lo { range.hi } else { range.lo };
            let message = format!("this index can reach {reached:.0}, which doesn't fit `i32`");
            let hint = "keep it in range with `clamp` or `%`; if it is meant to wrap, put it in `i32(...)`";
            return Err(Diagnostic::overflow(self.old.exprs[old].span, message).hint(hint));
        }
        Ok(self.new.exprs.cast(expr, Type::I32))
    }

    /// `is_demanded` says whether its user depends on the result's high bits.
    fn index_value(&mut self, old: ExprId, is_demanded: bool) -> IndexValue {
        let (exprs, node) = (&self.old.exprs, &self.old.exprs[old]);
        let is_leaf = match node.kind {
            ExprKind::Cast(operand) => exprs[operand].ty == node.ty,
            ExprKind::Unary(..) | ExprKind::Binary(..) | ExprKind::Select { .. } | ExprKind::Mux { .. } => false,
            _ => true,
        };
        if is_leaf || exprs.operands(old).iter().chain([&old]).any(|&it| self.ranges.totals.contains(it)) {
            let exact = if node.ty == Type::I32 { self.exact(old) } else { self.as_typed(old, self.value(old)) };
            return IndexValue { exact, is_bounded: BOUNDED_I32.contains(exact.range) };
        }
        if let Some(&known) = self.indices.get(&(old, is_demanded)) {
            return known;
        }
        let demands = is_demanded || !is_modular(&node.kind) || node.ty != Type::I32;
        let operands: FxHashMap<ExprId, IndexValue> =
            exprs.operands(old).into_iter().map(|operand| (operand, self.index_value(operand, demands))).collect();
        let is_bounded = operands.values().all(|operand| operand.is_bounded);
        let is_wide = operands.iter().any(|(&it, new)| self.new.exprs[new.exact.expr].ty != exprs[it].ty);
        let is_exact = match node.kind {
            ExprKind::Cast(operand) => exprs[operand].ty == Type::I32 && !node.ty.wraps_casts_of(Type::I32) && is_wide,
            ExprKind::Binary(op, left, _) if op.compares() => exprs[left].ty == Type::I32,
            ExprKind::Unary(UnaryOp::Count(_), _) => false,
            _ if node.ty != Type::I32 => false,
            // As in bounds inference, a sum with an arbitrary `i32` is assumed not to overflow.
            ExprKind::Binary(BinaryOp::Mul | BinaryOp::Shl, ..) => is_bounded || is_wide || is_demanded,
            _ => is_bounded || is_wide,
        };
        let exact = if is_exact && node.ty != Type::U32 {
            exact::apply(&mut self.new.exprs, old, |operand| operands[&operand].exact)
        } else {
            let kind = node.kind.map_operands(|it| self.new.exprs.cast(operands[&it].exact.expr, exprs[it].ty));
            let expr = rebuilt(&mut self.new.exprs, old, kind, node.ty);
            let is_arithmetic = node.ty == Type::I32 && matches!(node.kind, ExprKind::Binary(..));
            let range = is_arithmetic.then(|| exact_range(&node.kind, |it| operands[&it].exact.range).wrap(Type::I32));
            ExactValue { expr, range: range.unwrap_or(self.ranges.of(old)) }
        };
        let is_bounded = BOUNDED_I32.contains(exact.range) || (is_bounded && is_exact);
        *self.indices.entry((old, is_demanded)).or_insert(IndexValue { exact, is_bounded })
    }

    fn as_typed(&self, old: ExprId, expr: ExprId) -> ExactValue {
        ExactValue { expr, range: self.ranges.wrapped(old) }
    }

    /// Refuses a value such as `W * H * 3` that doesn't fit, unless a cast asks for it to wrap.
    pub fn check_sizes(&self, func: FuncId, func_exprs: &[ExprId]) -> Result<(), Diagnostic> {
        let exprs = &self.old.exprs;
        let overflow = |expr: ExprId| {
            let is_arithmetic = matches!(exprs[expr].kind, ExprKind::Binary(..)) && exprs[expr].ty == Type::I32;
            let range = is_arithmetic.then(|| exact_range(&exprs[expr].kind, |operand| self.ranges.of(operand)))?;
            (range.is_point() && !Range::of_type(Type::I32).contains(range) && self.depends_only_on_sizes(expr))
                .then_some(range.lo)
        };
        if !self.knows_regions
            || func_exprs.iter().all(|&expr| !exprs[expr].free_vars.is_empty() || overflow(expr).is_none())
        {
            return Ok(());
        }
        let stages = self.old.funcs[func].stages.iter();
        let mut pending: Vec<ExprId> = stages.flat_map(|it| it.values.iter().chain(&it.condition)).copied().collect();
        let mut seen = FxHashSet::default();
        while let Some(expr) = pending.pop() {
            if let Some(value) = overflow(expr) {
                let message = format!("at these sizes this is {value}, which doesn't fit `i32`");
                let hint = "widen a size first, as in `i64(W) * H` or `f32(W) * H`";
                return Err(Diagnostic::overflow(exprs[expr].span, message).hint(hint));
            }
            match exprs[expr].kind {
                _ if !seen.insert(expr) => {}
                ExprKind::Call { .. } => {}
                ExprKind::Cast(operand) if exprs[expr].ty.wraps_casts_of(exprs[operand].ty) => {}
                ExprKind::Reduce { reduction, .. } => {
                    pending
                        .extend(exprs.reductions[reduction].values.iter().chain(&exprs.reductions[reduction].filter));
                }
                _ => pending.extend(exprs.operands(expr)),
            }
        }
        Ok(())
    }

    fn depends_only_on_sizes(&self, expr: ExprId) -> bool {
        let kinds = || self.old.exprs.reachable([expr]).into_iter().map(|inner| &self.old.exprs[inner].kind);
        kinds().any(|kind| matches!(kind, ExprKind::Size(_)))
            && !kinds().any(|kind| matches!(kind, ExprKind::Param(_) | ExprKind::Var(_) | ExprKind::Call { .. }))
            && !kinds().any(|kind| matches!(kind, ExprKind::Local(_)))
    }
}
