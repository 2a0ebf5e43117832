//! `i32` arithmetic in an index, which is exact, and on sizes alone, which must fit.

use rustc_hash::{FxHashMap, FxHashSet};

use super::exact::{self, Exact, is_modular, rebuilt};
use super::ranges::{BOUNDED, exact_range};
use super::widen::Widener;
use crate::diagnostic::Diagnostic;
use crate::interval::Range;
use crate::{BinaryOp, ExprId, ExprKind, FuncId, Type, UnaryOp};

#[derive(Clone, Copy)]
pub struct Index {
    pub exact: Exact,
    /// Its range comes from loops, sizes and narrow data, and not from an `i32` that may be any at all.
    is_bounded: bool,
}

impl Widener<'_> {
    /// An argument of a call, or the place of an update.
    pub fn index(&mut self, old: ExprId) -> Result<ExprId, Diagnostic> {
        let Index { exact: Exact { expr, range }, is_bounded } = self.in_index(old, false);
        if is_bounded && self.knows_regions && !Range::of_type(Type::I32).contains(range) {
            let reached = if range.hi > -range.lo { range.hi } else { range.lo };
            let message = format!("this index can reach {reached:.0}, which doesn't fit `i32`");
            let hint = "keep it in range with `clamp` or `%`; if it is meant to wrap, put it in `i32(...)`";
            return Err(Diagnostic::overflow(self.old.exprs[old].span, message).hint(hint));
        }
        Ok(self.new.exprs.cast(expr, Type::I32))
    }

    /// `is_inspected` says that the high bits of the result matter to what uses it.
    fn in_index(&mut self, old: ExprId, is_inspected: bool) -> Index {
        let (exprs, node) = (&self.old.exprs, &self.old.exprs[old]);
        let is_leaf = match node.kind {
            ExprKind::Cast(operand) => exprs[operand].ty == node.ty,
            ExprKind::Unary(..) | ExprKind::Binary(..) | ExprKind::Select { .. } | ExprKind::Mux { .. } => false,
            _ => true,
        };
        if is_leaf || exprs.operands(old).iter().chain([&old]).any(|&it| self.ranges.totals.has(it)) {
            let exact = if node.ty == Type::I32 { self.exact(old) } else { self.as_typed(old, self.value(old)) };
            return Index { exact, is_bounded: BOUNDED.contains(exact.range) };
        }
        if let Some(&known) = self.indices.get(&(old, is_inspected)) {
            return known;
        }
        let inspects = is_inspected || !is_modular(&node.kind) || node.ty != Type::I32;
        let operands: FxHashMap<ExprId, Index> =
            exprs.operands(old).into_iter().map(|operand| (operand, self.in_index(operand, inspects))).collect();
        let is_bounded = operands.values().all(|operand| operand.is_bounded);
        let is_wide = operands.iter().any(|(&it, new)| self.new.exprs[new.exact.expr].ty != exprs[it].ty);
        let is_exact = match node.kind {
            ExprKind::Cast(operand) => exprs[operand].ty == Type::I32 && !node.ty.wraps_casts_of(Type::I32) && is_wide,
            ExprKind::Binary(op, left, _) if op.compares() => exprs[left].ty == Type::I32,
            ExprKind::Unary(UnaryOp::Count(_), _) => false,
            _ if node.ty != Type::I32 => false,
            // A sum with an `i32` that may be any is taken not to overflow, as bounds inference takes it.
            ExprKind::Binary(BinaryOp::Mul | BinaryOp::Shl, ..) => is_bounded || is_wide || is_inspected,
            _ => is_bounded || is_wide,
        };
        let exact = if is_exact && node.ty != Type::U32 {
            exact::apply(&mut self.new.exprs, old, |operand| operands[&operand].exact)
        } else {
            let kind = node.kind.map_operands(|it| self.new.exprs.cast(operands[&it].exact.expr, exprs[it].ty));
            let expr = rebuilt(&mut self.new.exprs, old, kind, node.ty);
            let is_arithmetic = node.ty == Type::I32 && matches!(node.kind, ExprKind::Binary(..));
            let range = is_arithmetic.then(|| exact_range(&node.kind, |it| operands[&it].exact.range).wrap(Type::I32));
            Exact { expr, range: range.unwrap_or(self.ranges.of(old)) }
        };
        let is_bounded = BOUNDED.contains(exact.range) || (is_bounded && is_exact);
        *self.indices.entry((old, is_inspected)).or_insert(Index { exact, is_bounded })
    }

    fn as_typed(&self, old: ExprId, expr: ExprId) -> Exact {
        Exact { expr, range: self.ranges.wrapped(old) }
    }

    /// Refuses a value such as `W * H * 3` that doesn't fit, unless a cast asks for it to wrap.
    pub fn check_sizes(&self, func: FuncId, own: &[ExprId]) -> Result<(), Diagnostic> {
        let exprs = &self.old.exprs;
        let overflow = |expr: ExprId| {
            let is_arithmetic = matches!(exprs[expr].kind, ExprKind::Binary(..)) && exprs[expr].ty == Type::I32;
            let range = is_arithmetic.then(|| exact_range(&exprs[expr].kind, |operand| self.ranges.of(operand)))?;
            (range.lo == range.hi && !Range::of_type(Type::I32).contains(range) && self.is_of_sizes(expr))
                .then_some(range.lo)
        };
        if !self.knows_regions || own.iter().all(|&expr| !exprs[expr].free_vars.is_empty() || overflow(expr).is_none())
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

    fn is_of_sizes(&self, expr: ExprId) -> bool {
        let kinds = || self.old.exprs.reachable([expr]).into_iter().map(|inner| &self.old.exprs[inner].kind);
        kinds().any(|kind| matches!(kind, ExprKind::Size(_)))
            && !kinds().any(|kind| matches!(kind, ExprKind::Param(_) | ExprKind::Var(_) | ExprKind::Call { .. }))
    }
}
