//! A forward analysis of each expression, valid for any sizes and params: what it depends on, and its value range.
//!
//! The ranges drive the overflow warning, and let a saturating cast skip widening where nothing can overflow.

use tintype_ir::{BinaryOp, ExprId, ExprKind, ForLoop, FuncId, ParamId, ReductionKind, Scalar, Source, Type, UnaryOp};

use super::IrBuilder;

/// The binding time of an expression, ignoring its variables. Later variants are known later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dependence {
    Nothing,
    /// Sizes, params, or a loop that may be long.
    Run,
    /// A param that changes from frame to frame.
    Driven(ParamId),
    Report,
    Call(FuncId),
}

#[derive(Clone, Copy, Debug)]
pub struct Values {
    pub least: f64,
    pub most: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct ExprInfo {
    pub dependence: Dependence,
    pub values: Values,
    /// Whether the exact result may lie outside the expression's type.
    pub may_wrap: bool,
    /// Whether it is an integer that may derive from a `sum` or an update, with no wrapping cast in between.
    pub may_be_total: bool,
}

impl Values {
    fn of_type(ty: Type) -> Self {
        Self::spanning([Scalar::lowest(ty).to_f64(), Scalar::highest(ty).to_f64()])
    }

    fn spanning(values: impl IntoIterator<Item = f64>) -> Self {
        let none = Self { least: f64::INFINITY, most: f64::NEG_INFINITY };
        values.into_iter().fold(none, |so_far, it| Self { least: so_far.least.min(it), most: so_far.most.max(it) })
    }

    fn ends(self) -> [f64; 2] {
        [self.least, self.most]
    }

    fn magnitude(self) -> f64 {
        self.least.abs().max(self.most.abs())
    }

    /// For an operation that is monotonic in each operand.
    fn corners(self, other: Self, op: impl Fn(f64, f64) -> f64) -> Self {
        Self::spanning(self.ends().map(|left| other.ends().map(|right| op(left, right))).into_iter().flatten())
    }
}

impl IrBuilder {
    pub(super) fn analyze_expr(&mut self, expr: ExprId) -> ExprId {
        let (node, operands) = (&self.pipeline.exprs[expr], self.pipeline.exprs.operands(expr));
        let own = match node.kind {
            ExprKind::Param(param) if self.pipeline.params[param].driver.is_some() => Dependence::Driven(param),
            ExprKind::Size(_) | ExprKind::Param(_) | ExprKind::Reduce { .. } => Dependence::Run,
            ExprKind::Report { .. } => Dependence::Report,
            ExprKind::Call { func, .. } => Dependence::Call(func),
            _ => Dependence::Nothing,
        };
        let dependence = operands.iter().map(|operand| self.info[operand.index()].dependence).fold(own, Ord::max);
        self.fuel_used += (operands.len() + node.free_vars.len()) / 8;
        let whole = Values::of_type(node.ty);
        let exact = self.exact_values(expr).unwrap_or(whole);
        let may_wrap = exact.least < whole.least || exact.most > whole.most;
        let may_be_total = node.ty.is_integer() && self.may_be_total(expr);
        self.info.push(ExprInfo { dependence, values: if may_wrap { whole } else { exact }, may_wrap, may_be_total });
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
                    && (!self.func_values.contains_key(&id) || is_total(&func.stages[0].values[component]))
            }
            ExprKind::Cast(operand) => is_total(&operand) && !exprs[expr].ty.wraps_casts_of(exprs[operand].ty),
            _ => exprs.operands(expr).iter().any(is_total),
        }
    }

    pub(super) fn analyze_loop(&mut self, each: &ForLoop) {
        let values = Values::spanning([self.values(each.start).least, self.values(each.end).most - 1.0]);
        self.loop_values.insert(each.var, values);
    }

    pub(super) fn analyze_func(&mut self, id: FuncId) {
        let func = &self.pipeline.funcs[id];
        let values = match &func.source {
            Source::Input(_) => return,
            Source::Table(table) => vec![Values::spanning((0..table.len()).map(|at| table.get(at).to_f64()))],
            Source::Computed => func.stages[0].values.iter().map(|&value| self.values(value)).collect(),
        };
        self.func_values.insert(id, values);
    }

    fn values(&self, expr: ExprId) -> Values {
        self.info[expr.index()].values
    }

    /// The values before any wrapping; `None` if nothing is known beyond the type.
    fn exact_values(&self, expr: ExprId) -> Option<Values> {
        let node = &self.pipeline.exprs[expr];
        let any_of = |arms: &[ExprId]| Values::spanning(arms.iter().flat_map(|&arm| self.values(arm).ends()));
        Some(match node.kind {
            ExprKind::Const(value) => Values::spanning([value.to_f64()]),
            ExprKind::Size(_) => Values::spanning([0.0, i32::MAX.into()]),
            ExprKind::Param(param) => self.pipeline.params[param].range.map(|range| {
                let excluded = node.ty.is_integer() && !range.includes_high;
                Values::spanning([range.low, range.high - f64::from(excluded)])
            })?,
            ExprKind::Var(var) => *self.loop_values.get(&var)?,
            ExprKind::Cast(_) if node.ty == Type::Bool => return None,
            // It may be NaN, which becomes 0.
            ExprKind::Cast(inner) if self.pipeline.exprs[inner].ty.is_float() && node.ty.is_integer() => {
                Values::spanning(self.values(inner).ends().map(f64::trunc).into_iter().chain([0.0]))
            }
            ExprKind::Cast(inner) | ExprKind::Report { value: inner, .. } => self.values(inner),
            ExprKind::Unary(op, operand) => unary_values(op, self.values(operand), node.ty)?,
            ExprKind::Binary(op, left, right) => binary_values(op, self.values(left), self.values(right), node.ty)?,
            ExprKind::Select { then, otherwise, .. } => any_of(&[then, otherwise]),
            ExprKind::Mux { ref arms, .. } => any_of(arms),
            ExprKind::Call { func, component, .. } => self.func_values.get(&func)?[component],
            ExprKind::Reduce { reduction, component } => {
                let reduction = &self.pipeline.exprs.reductions[reduction];
                let counts = reduction.loops.iter().map(|it| self.values(it.end).most - self.values(it.start).least);
                let count: f64 = counts.map(|count| count.max(0.0)).product();
                let each = self.values(*reduction.values.get(component)?);
                match reduction.kind {
                    ReductionKind::Sum => Values::spanning([0.0, each.least * count, each.most * count]),
                    ReductionKind::Product => {
                        let most = each.magnitude().powf(count).max(1.0);
                        Values::spanning([if each.least < 0.0 { -most } else { 0.0 }, most])
                    }
                    ReductionKind::Minimum | ReductionKind::Maximum => each,
                    ReductionKind::ArgMin | ReductionKind::ArgMax => return None,
                }
            }
        })
    }
}

fn unary_values(op: UnaryOp, operand: Values, ty: Type) -> Option<Values> {
    Some(match op {
        UnaryOp::Neg => Values::spanning(operand.ends().map(|end| -end)),
        UnaryOp::Abs => Values::spanning([0.0, operand.magnitude()]),
        UnaryOp::Count(_) => Values::spanning([0.0, ty.bits().into()]),
        UnaryOp::Math(function) if function.is_rounding() => {
            Values::spanning([operand.least.floor(), operand.most.ceil()])
        }
        _ => return None,
    })
}

fn binary_values(op: BinaryOp, left: Values, right: Values, ty: Type) -> Option<Values> {
    let whole = |value: f64| if ty.is_float() { value } else { value.floor() };
    let scale = |count: f64| count.clamp(0.0, 63.0).exp2();
    let never_negative = || [left, right].into_iter().filter(|values| values.least >= 0.0);
    Some(match op {
        BinaryOp::Add => left.corners(right, |a, b| a + b),
        BinaryOp::Sub => left.corners(right, |a, b| a - b),
        BinaryOp::Mul => left.corners(right, |a, b| a * b),
        BinaryOp::Min => left.corners(right, f64::min),
        BinaryOp::Max => left.corners(right, f64::max),
        BinaryOp::Shl => left.corners(right, |a, b| a * scale(b)),
        BinaryOp::Shr => left.corners(right, |a, b| whole(a / scale(b))),
        BinaryOp::Div if right.least > 0.0 => left.corners(right, |a, b| whole(a / b)),
        BinaryOp::Div if right.least == 0.0 && ty.is_integer() => Values::spanning([0.0, left.least, left.most]),
        BinaryOp::Rem if ty.is_integer() => Values::spanning([0.0, (right.magnitude() - 1.0).max(0.0)]),
        BinaryOp::Absd => Values::spanning([0.0, left.corners(right, |a, b| a - b).magnitude()]),
        BinaryOp::And => Values::spanning([0.0, never_negative().map(|values| values.most).reduce(f64::min)?]),
        BinaryOp::Or | BinaryOp::Xor if never_negative().count() == 2 => {
            Values::spanning([0.0, (left.most.max(right.most) + 1.0).log2().ceil().exp2() - 1.0])
        }
        _ => return None,
    })
}
