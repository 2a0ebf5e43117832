//! A forward analysis of each expression, valid for any sizes and params: what it depends on, and its value range.
//!
//! The ranges drive the overflow warning, and let a saturating cast skip widening where nothing can overflow.

use tintype_ir::interval::Range;
use tintype_ir::{BinaryOp, ExprId, ExprKind, ForLoop, FuncId, ParamId, ReductionKind, Source, Type, UnaryOp};

use super::IrBuilder;

/// The binding time of an expression, ignoring its variables. Later variants are known later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BindingTime {
    Constant,
    /// It reads sizes or params, or has a reduction, which may be too long to fold.
    PerRun,
    /// It reads a param that changes from frame to frame.
    PerFrame(ParamId),
    /// It has a `print` or a `require`, which only a kernel can run.
    Report,
    /// It has a sequential loop, which only a kernel can run.
    Loop,
    /// It calls this Func.
    Call(FuncId),
}

#[derive(Clone, Copy, Debug)]
pub struct ExprInfo {
    pub binding_time: BindingTime,
    pub range: Range,
    /// Whether the exact result may lie outside the expression's type.
    pub may_wrap: bool,
    /// Whether it is an integer that may derive from a `sum` or an update, with no wrapping cast in between.
    pub may_be_total: bool,
}

impl IrBuilder {
    pub(super) fn analyze_expr(&mut self, expr: ExprId) -> ExprId {
        let (node, operands) = (&self.pipeline.exprs[expr], self.pipeline.exprs.operands(expr));
        let own = match node.kind {
            ExprKind::Param(param) if self.pipeline.params[param].driver.is_some() => BindingTime::PerFrame(param),
            ExprKind::Size(_) | ExprKind::Param(_) | ExprKind::Reduce { .. } => BindingTime::PerRun,
            ExprKind::Report { .. } => BindingTime::Report,
            ExprKind::Local(_) | ExprKind::Loop { .. } => BindingTime::Loop,
            ExprKind::Call { func, .. } => BindingTime::Call(func),
            _ => BindingTime::Constant,
        };
        let binding_time = operands.iter().map(|operand| self.info[operand.index()].binding_time).fold(own, Ord::max);
        self.fuel_used += (operands.len() + node.free_vars.len()) / 8;
        let whole = Range::finite(node.ty);
        let exact = self.exact_range(expr).unwrap_or(whole);
        let may_wrap = !whole.contains(exact);
        let may_be_total = node.ty.is_integer() && self.may_be_total(expr);
        self.info.push(ExprInfo { binding_time, range: if may_wrap { whole } else { exact }, may_wrap, may_be_total });
        expr
    }

    fn may_be_total(&self, expr: ExprId) -> bool {
        let (exprs, is_total) = (&self.pipeline.exprs, |expr: &ExprId| self.info[expr.index()].may_be_total);
        match exprs[expr].kind {
            ExprKind::Reduce { reduction, .. } if exprs.reductions[reduction].kind == ReductionKind::Sum => true,
            ExprKind::Call { func: id, component, .. } => {
                let func = &self.pipeline.funcs[id];
                // A Func with no recorded range has an update, perhaps the one that is being built.
                func.is_computed()
                    && (!self.func_ranges.contains_key(&id) || is_total(&func.stages[0].values[component]))
            }
            ExprKind::Loop { .. } | ExprKind::Element { .. } => false,
            ExprKind::Cast(operand) => is_total(&operand) && !exprs[expr].ty.wraps_casts_of(exprs[operand].ty),
            _ => exprs.operands(expr).iter().any(is_total),
        }
    }

    pub(super) fn analyze_loop(&mut self, each: &ForLoop) {
        let (first, last) = (self.range(each.start).lo, self.range(each.end).hi - 1.0);
        self.loop_ranges.insert(each.var, Range::point(first).union(Range::point(last)));
    }

    pub(super) fn analyze_func(&mut self, id: FuncId) {
        let func = &self.pipeline.funcs[id];
        let ranges = match &func.source {
            Source::Input(_) | Source::State { .. } => return,
            Source::Table(table) => vec![Range::around(table.ty(), table.scalars())],
            Source::Computed => func.stages[0].values.iter().map(|&value| self.range(value)).collect(),
        };
        self.func_ranges.insert(id, ranges);
    }

    fn range(&self, expr: ExprId) -> Range {
        self.info[expr.index()].range
    }

    /// The range before any wrapping; `None` if nothing is known beyond the type.
    fn exact_range(&self, expr: ExprId) -> Option<Range> {
        let node = &self.pipeline.exprs[expr];
        Some(match node.kind {
            ExprKind::Const(value) => Range::around(node.ty, [value]),
            ExprKind::Size(_) => Range::new(0, i32::MAX),
            ExprKind::Param(param) => Range::around(node.ty, self.pipeline.params[param].extremes()),
            ExprKind::Var(var) | ExprKind::Local(var) => *self.loop_ranges.get(&var)?,
            ExprKind::Loop { .. } | ExprKind::Element { .. } | ExprKind::Store { .. } => return None,
            _ if node.ty == Type::Bool => return None,
            // It may be NaN, which becomes 0.
            ExprKind::Cast(inner) if self.pipeline.exprs[inner].ty.is_float() && node.ty.is_integer() => {
                let Range { lo, hi } = self.range(inner);
                Range::new(lo.trunc(), hi.trunc()).union(Range::ZERO)
            }
            ExprKind::Cast(inner) | ExprKind::Report { value: inner, .. } => self.range(inner),
            ExprKind::Unary(op, operand) => unary_range(op, self.range(operand), node.ty)?,
            ExprKind::Binary(op, left, right) => {
                binary_range(op, self.range(left), self.range(right), self.pipeline.exprs[left].ty)?
            }
            ExprKind::Select { then, otherwise, .. } => self.range(then).union(self.range(otherwise)),
            ExprKind::Mux { ref arms, .. } => arms.iter().map(|&arm| self.range(arm)).reduce(Range::union)?,
            ExprKind::Call { func, component, .. } => self.func_ranges.get(&func)?[component],
            ExprKind::Reduce { reduction, component } => {
                let reduction = &self.pipeline.exprs.reductions[reduction];
                let counts = reduction.loops.iter().map(|it| self.range(it.end).hi - self.range(it.start).lo);
                let max_steps: f64 = counts.map(|count| count.max(0.0)).product();
                let term = self.range(*reduction.values.get(component)?);
                match reduction.kind {
                    ReductionKind::Sum => term * Range::new(0, max_steps),
                    ReductionKind::Product => {
                        let max = term.abs().hi.powf(max_steps).max(1.0);
                        Range::new(if term.lo < 0.0 { -max } else { 0.0 }, max)
                    }
                    ReductionKind::Minimum | ReductionKind::Maximum => term,
                    ReductionKind::Median | ReductionKind::NthSmallest => term,
                    ReductionKind::ArgMin | ReductionKind::ArgMax => return None,
                }
            }
        })
    }
}

/// Float functions are left unbounded, since a device only approximates them.
fn unary_range(op: UnaryOp, operand: Range, ty: Type) -> Option<Range> {
    match op {
        UnaryOp::Neg => Some(-operand),
        UnaryOp::Abs => Some(operand.abs()),
        UnaryOp::Bitcast => None,
        UnaryOp::Math(function) if function.is_rounding() => Some(operand.rounded()),
        _ => ty.is_integer().then(|| operand.unary(op, ty)),
    }
}

/// `ty` is the left operand's type. Only sums, products and left shifts are reported as overflowing it.
fn binary_range(op: BinaryOp, left: Range, right: Range, ty: Type) -> Option<Range> {
    let shift_count = || right.clamp(Range::new(0, 63));
    match op {
        BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Min | BinaryOp::Max | BinaryOp::Absd => {
            Some(left.exact_binary(op, right))
        }
        BinaryOp::Shl | BinaryOp::Shr => Some(left.exact_binary(op, shift_count())),
        BinaryOp::Div if ty.is_float() => Some(left / right),
        _ => ty.is_integer().then(|| left.binary(op, ty, right)),
    }
}
