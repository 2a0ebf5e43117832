//! How the compiler schedules a stage itself: by emitting directives, as an author would.
//!
//! The automatic scheduler and the default GPU mapping work with handles. [`StageScheduler`] turns each request into a
//! [`Directive`] and applies it, so the result has passed the same checks as a written schedule.

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::interval::Interval;
use tintype_ir::{Directive, DirectiveKind, FuncId, LoopKind, LoopName, LoopVar, Number};

use super::nest::{AxisId, LoopNest};
use super::{LoopLevel, Schedule};

pub struct StageScheduler<'a> {
    schedule: &'a mut Schedule,
    func: FuncId,
    stage: usize,
}

impl Schedule {
    pub(crate) fn bound_to(&mut self, func: FuncId, dimension: usize, range: Interval) -> Result<(), Diagnostic> {
        let (var, [min, extent]) =
            (self.dimension_var(func, dimension).into(), [range.lo, range.extent()].map(Number::Literal));
        self.emit(func, DirectiveKind::Bound { var, min, extent }).map(drop)
    }

    pub fn stage(&mut self, func: FuncId, stage: usize) -> StageScheduler<'_> {
        StageScheduler { schedule: self, func, stage }
    }

    /// Emits a directive that concerns a whole Func. Gives the Func that it returns.
    pub fn emit(&mut self, func: FuncId, kind: DirectiveKind) -> Result<FuncId, Diagnostic> {
        self.stage(func, 0).emit(kind)
    }

    pub fn compute_at(&mut self, func: FuncId, level: LoopLevel) -> Result<(), Diagnostic> {
        self.emit(func, level.compute_directive()).map(drop)
    }

    /// Emits `reorder_storage`. `order` has all the dimensions, innermost first.
    pub fn store_in_order(&mut self, func: FuncId, order: &[usize]) -> Result<(), Diagnostic> {
        self.emit(func, self.storage_directive(func, order)).map(drop)
    }

    pub(super) fn storage_directive(&self, func: FuncId, order: &[usize]) -> DirectiveKind {
        let vars = order.iter().map(|&dimension| self.dimension_var(func, dimension).into()).collect();
        DirectiveKind::ReorderStorage { vars }
    }
}

impl StageScheduler<'_> {
    pub fn nest(&self) -> &LoopNest {
        &self.schedule.of(self.func).nests[self.stage]
    }

    /// Gives the Func that the directive returns.
    pub fn emit(&mut self, kind: DirectiveKind) -> Result<FuncId, Diagnostic> {
        self.schedule.apply(&Directive::generated(self.func, self.stage, kind), &[])
    }

    pub fn var(&self, axis: AxisId) -> LoopVar {
        self.nest().axes[axis].var.clone()
    }

    /// Gives the outer and the inner loop. A name that another loop has taken gets a number.
    pub fn split(
        &mut self,
        axis: AxisId,
        outer: LoopVar,
        inner: LoopVar,
        factor: i64,
    ) -> Result<(AxisId, AxisId), Diagnostic> {
        let whole = self.nest().name(axis);
        let is_taken = |var: &LoopVar| *var != whole.var && self.nest().has_ever_had(var);
        let [outer, inner] = [outer, inner].map(|var| LoopName::from(var.first_unused(is_taken)));
        let position = self.nest().position(axis);
        self.emit(DirectiveKind::Split { whole, outer, inner, factor: Number::Literal(factor) })?;
        Ok(self.halves(position))
    }

    /// Splits a block loop as if before it was marked, and makes the serial outer part, which it gives, the outermost loop.
    pub fn split_off_outermost(&mut self, axis: AxisId, factor: i64) -> Result<AxisId, Diagnostic> {
        let var = self.var(axis);
        let (outer, _) = self.split(axis, var.derived("strip"), var, factor)?;
        self.schedule.of_mut(self.func).nests[self.stage].axes[outer].kind = LoopKind::Serial;
        let others = Vec::from_iter(self.nest().loops.iter().copied().filter(|&other| other != outer));
        self.move_innermost(&others).map(|()| outer)
    }

    /// `unroll(axis, lanes)` or `vectorize(axis, lanes)`. Gives the inner loop.
    pub fn split_lanes(&mut self, axis: AxisId, lanes: i64, kind: LoopKind) -> Result<AxisId, Diagnostic> {
        let directive = kind.split_directive(self.nest().name(axis), Number::Literal(lanes));
        let position = self.nest().position(axis);
        self.emit(directive.ok_or_else(|| Diagnostic::bug(format_args!("{kind:?} loops have no lanes")))?)?;
        Ok(self.halves(position).1)
    }

    /// The outer and the inner loop of a split of the loop that was at `position`.
    fn halves(&self, position: usize) -> (AxisId, AxisId) {
        (self.nest().loops[position + 1], self.nest().loops[position])
    }

    /// Fuses loops, innermost first, into one with the first one's name. `None` if there are none.
    pub fn fuse(&mut self, axes: &[AxisId]) -> Result<Option<AxisId>, Diagnostic> {
        let Some((&first, rest)) = axes.split_first() else { return Ok(None) };
        let fused = self.nest().name(first);
        for &outer in rest {
            let outer = self.nest().name(outer);
            self.emit(DirectiveKind::Fuse { inner: fused.clone(), outer, fused: fused.clone() })?;
        }
        Ok(self.nest().find(&fused.var))
    }

    pub fn reorder(&mut self, innermost_first: &[AxisId]) -> Result<(), Diagnostic> {
        let vars = innermost_first.iter().map(|&axis| self.nest().name(axis)).collect();
        self.emit(DirectiveKind::Reorder { vars }).map(drop)
    }

    /// Makes `axes` the innermost loops, in this order.
    pub fn move_innermost(&mut self, axes: &[AxisId]) -> Result<(), Diagnostic> {
        let others = self.nest().loops.iter().filter(|axis| !axes.contains(axis));
        self.reorder(&axes.iter().chain(others).copied().collect::<Vec<_>>())
    }

    pub fn mark(&mut self, axes: &[AxisId], kind: LoopKind) -> Result<(), Diagnostic> {
        let names = axes.iter().map(|&axis| self.nest().name(axis)).collect();
        kind.directives(names).into_iter().try_for_each(|directive| self.emit(directive).map(drop))
    }
}
