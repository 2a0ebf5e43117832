//! Finds the totals by a forward pass. A backward pass, like a demanded-bits analysis, then finds those whose high bits
//! can affect a result. Only they need to be exact.

use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};

use crate::{
    BinaryOp, ExprId, ExprKind, Exprs, Func, FuncId, MessagePart, Pipeline, ReductionId, ReductionKind, Type, UnaryOp,
};

/// One component of a Func's value.
pub type FuncComponent = (FuncId, usize);

/// How an operation uses its operands.
#[derive(Default)]
pub struct OperandUse {
    /// If one of these is a total, so is the result.
    pub propagated: SmallVec<[ExprId; 4]>,
    /// The result depends on the high bits of these.
    pub demanded: SmallVec<[ExprId; 4]>,
}

impl OperandUse {
    pub fn of(exprs: &Exprs, expr: ExprId) -> Self {
        use BinaryOp::{Absd, Add, Div, Max, Min, Mul, Rem, Shl, Shr, Sub};
        let propagates = |propagated| OperandUse { propagated, ..OperandUse::default() };
        let demands = |demanded| OperandUse { demanded, ..OperandUse::default() };
        let both = |operands: SmallVec<_>| OperandUse { propagated: operands.clone(), demanded: operands };
        let ty = exprs[expr].ty;
        match exprs[expr].kind {
            ExprKind::Cast(operand) if ty.wraps_casts_of(exprs[operand].ty) => OperandUse::default(),
            ExprKind::Cast(operand) if !ty.is_integer() => demands(smallvec![operand]),
            ExprKind::Cast(operand) if ty.bits() == exprs[operand].ty.bits() => propagates(smallvec![operand]),
            ExprKind::Cast(a) | ExprKind::Unary(UnaryOp::Abs, a) | ExprKind::Binary(Shr, a, _) => both(smallvec![a]),
            ExprKind::Unary(UnaryOp::Neg, a) | ExprKind::Binary(Shl, a, _) => propagates(smallvec![a]),
            ExprKind::Binary(Add | Sub | Mul, a, b) | ExprKind::Select { then: a, otherwise: b, .. } => {
                propagates(smallvec![a, b])
            }
            ExprKind::Binary(Div | Rem | Min | Max | Absd, a, b) => both(smallvec![a, b]),
            ExprKind::Binary(op, a, b) if op.compares() => demands(smallvec![a, b]),
            ExprKind::Mux { ref arms, .. } => propagates(SmallVec::from_slice(arms)),
            ExprKind::Loop { id, .. } => demands(exprs.loops[id].entry().take(2).collect()),
            ExprKind::Call { ref args, .. } => demands(SmallVec::from_slice(args)),
            ExprKind::Reduce { reduction, component } => {
                match (exprs.reductions[reduction].kind, &exprs.reductions[reduction]) {
                    (ReductionKind::Sum, it) => propagates(smallvec![it.values[component]]),
                    (ReductionKind::Product, _) => OperandUse::default(),
                    (ReductionKind::ArgMin | ReductionKind::ArgMax, it) if component < it.loops.len() => {
                        demands(smallvec![it.values[0]])
                    }
                    (_, it) => both(smallvec![it.values[0]]),
                }
            }
            ExprKind::Report { value, ref message, .. } => {
                let shown = |item: &MessagePart| {
                    if let MessagePart::Value(shown) = *item { Some(shown) } else { None }
                };
                OperandUse { propagated: smallvec![value], demanded: message.iter().filter_map(shown).collect() }
            }
            _ => OperandUse::default(),
        }
    }
}

/// Nothing is wider than 64 bits, so those types have no totals to widen.
fn can_widen(ty: Type) -> bool {
    ty.is_integer() && !ty.is_64_bit()
}

#[derive(Default)]
pub struct Totals {
    exprs: FxHashSet<ExprId>,
    funcs: FxHashSet<FuncComponent>,
    /// The totals whose high bits matter, and the operations that pass them on.
    exact_exprs: FxHashSet<ExprId>,
    exact_funcs: FxHashSet<FuncComponent>,
    exact_sums: FxHashSet<(ReductionId, usize)>,
}

impl Totals {
    /// `order` has the needed Funcs, producers first, each with all its expressions.
    pub fn find(pipeline: &Pipeline, order: &[(FuncId, Vec<ExprId>)]) -> Self {
        let mut totals = Totals::default();
        for (func, exprs) in order {
            // Iterate to a fixed point: an update may read a component that a later update makes a total.
            while totals.mark(pipeline, *func, exprs) && pipeline.funcs[*func].has_updates() {}
        }
        if !totals.exprs.is_empty() {
            totals.demand(pipeline, order);
        }
        totals
    }

    pub fn contains(&self, expr: ExprId) -> bool {
        self.exprs.contains(&expr)
    }

    pub fn contains_func(&self, component: FuncComponent) -> bool {
        self.funcs.contains(&component)
    }

    pub fn is_exact(&self, expr: ExprId) -> bool {
        self.exact_exprs.contains(&expr)
    }

    pub fn is_exact_func(&self, component: FuncComponent) -> bool {
        self.exact_funcs.contains(&component)
    }

    pub fn is_exact_sum(&self, reduction: ReductionId, component: usize) -> bool {
        self.exact_sums.contains(&(reduction, component))
    }

    /// Whether it found a new total among the Func's components.
    fn mark(&mut self, pipeline: &Pipeline, func: FuncId, func_exprs: &[ExprId]) -> bool {
        let (exprs, definition) = (&pipeline.exprs, &pipeline.funcs[func]);
        for &expr in func_exprs.iter().filter(|&&expr| can_widen(exprs[expr].ty)) {
            let is_total = match exprs[expr].kind {
                ExprKind::Call { func, component, .. } => self.contains_func((func, component)),
                ExprKind::Reduce { reduction, .. } if exprs.reductions[reduction].kind == ReductionKind::Sum => true,
                _ => {
                    !self.exprs.is_empty()
                        && OperandUse::of(exprs, expr).propagated.iter().any(|&operand| self.contains(operand))
                }
            };
            self.exprs.extend(is_total.then_some(expr));
        }
        let before = self.funcs.len();
        for component in (0..definition.types.len()).filter(|&component| can_widen(definition.types[component])) {
            let stores_total = |stage: usize| {
                self.contains(definition.stages[stage].values[component])
                    || pipeline.addends(func, stage, component).is_some()
            };
            let is_total = (0..definition.stages.len()).any(stores_total);
            self.funcs.extend(is_total.then_some((func, component)));
        }
        self.funcs.len() > before
    }

    fn demand(&mut self, pipeline: &Pipeline, order: &[(FuncId, Vec<ExprId>)]) {
        let (exprs, mut pending) = (&pipeline.exprs, Vec::new());
        let truncated = truncated_shifts(pipeline, order);
        for (func, func_exprs) in order {
            for &expr in func_exprs.iter().filter(|expr| !truncated.contains(expr)) {
                let OperandUse { propagated, demanded } = OperandUse::of(exprs, expr);
                pending.extend(propagated.iter().any(|operand| demanded.contains(operand)).then_some(expr));
                pending.extend(demanded);
            }
            pending.extend(pipeline.funcs[*func].stages.iter().flat_map(|stage| &stage.args));
        }
        // An output that chooses between a total and an ordinary value is not checked for overflow.
        let is_ordinary = |arm: &ExprId| !self.contains(*arm) && !matches!(exprs[*arm].kind, ExprKind::Const(_));
        let is_mixed = |value: ExprId| {
            matches!(exprs[value].kind, ExprKind::Select { .. } | ExprKind::Mux { .. })
                && OperandUse::of(exprs, value).propagated.iter().any(is_ordinary)
        };
        let is_checked = |&(func, component): &FuncComponent| {
            let Func { types, stages, .. } = &pipeline.funcs[func];
            types[component].is_signed_integer() && !stages.iter().all(|stage| is_mixed(stage.values[component]))
        };
        let components = |func: FuncId| (0..pipeline.funcs[func].types.len()).map(move |component| (func, component));
        let stored = pipeline.outputs.iter().flat_map(|output| components(output.func));
        for component in stored.filter(is_checked).collect::<Vec<_>>() {
            self.demand_func(pipeline, component, &mut pending);
        }
        while let Some(expr) = pending.pop() {
            if self.contains(expr) && self.exact_exprs.insert(expr) {
                if let ExprKind::Reduce { reduction, component } = exprs[expr].kind {
                    self.exact_sums.insert((reduction, component));
                }
                match exprs[expr].kind {
                    ExprKind::Call { func, component, .. } => {
                        self.demand_func(pipeline, (func, component), &mut pending)
                    }
                    _ => pending.extend(OperandUse::of(exprs, expr).propagated),
                }
            }
        }
    }

    fn demand_func(&mut self, pipeline: &Pipeline, (func, component): FuncComponent, pending: &mut Vec<ExprId>) {
        if self.contains_func((func, component)) && self.exact_funcs.insert((func, component)) {
            pending.extend(pipeline.funcs[func].stages.iter().map(|stage| stage.values[component]));
        }
    }
}

/// The right shifts whose every user is a narrowing cast, as in fixed-point arithmetic. They don't demand their
/// operand's high bits: `u8(total >> 8)` needs only the low 16.
fn truncated_shifts(pipeline: &Pipeline, order: &[(FuncId, Vec<ExprId>)]) -> FxHashSet<ExprId> {
    let exprs = &pipeline.exprs;
    let dropped_bits = |expr: ExprId| {
        let ExprKind::Binary(op, _, by) = exprs[expr].kind else { return None };
        let ExprKind::Const(by) = exprs[by].kind else { return None };
        match op {
            BinaryOp::Shr if by.bits < 32 => Some(by.word()),
            BinaryOp::Div if by.to_i64() > 0 && by.bits.is_power_of_two() => Some(by.bits.ilog2()),
            _ => None,
        }
    };
    let (mut truncated, mut kept) = (FxHashSet::default(), FxHashSet::default());
    for (func, func_exprs) in order {
        kept.extend(pipeline.funcs[*func].stages.iter().flat_map(|stage| stage.roots()));
        for &user in func_exprs {
            let is_cast = matches!(exprs[user].kind, ExprKind::Cast(_)) && exprs[user].ty.is_integer();
            for (operand, dropped) in exprs.operands(user).into_iter().filter_map(|it| Some((it, dropped_bits(it)?))) {
                let fits = is_cast && dropped + exprs[user].ty.bits() <= exprs[operand].ty.bits();
                if fits { &mut truncated } else { &mut kept }.insert(operand);
            }
        }
    }
    &truncated - &kept
}
