//! Dependence analysis of updates, which decides the loops that can be reordered or run in parallel.

use tintype_ir::{Arguments, BinaryOp, ExprId, ExprKind, Exprs, FuncId, Loop, LoopVar, Pipeline, Stage, Type};

use super::injectivity::independent_vars;
use super::nest::{Dependence, Domain, LoopNest};

/// One component of an associative, commutative update `f(args) = f(args) op terms`.
#[derive(Clone, Debug)]
pub struct Accumulation {
    pub op: BinaryOp,
    /// Each with whether it is subtracted. None of them reads the Func.
    pub terms: Vec<(ExprId, bool)>,
}

/// Whether each component has an atomic form for its type. A 64-bit value is updated a word at a time, which suits only
/// some operators on integers.
pub fn can_be_atomic(components: &[Accumulation], types: &[Type]) -> bool {
    let needs_both_words = |op| matches!(op, BinaryOp::Mul | BinaryOp::Min | BinaryOp::Max);
    components
        .iter()
        .zip(types)
        .all(|(component, ty)| !ty.is_64_bit() || (ty.is_int64() && !needs_both_words(component.op)))
}

/// The loops of a stage before any directive: its `for` names, then its free variables.
pub fn default_nest(pipeline: &Pipeline, arguments: &Arguments, func: FuncId, stage: usize) -> LoopNest {
    let definition = &pipeline.funcs[func];
    let mut nest = LoopNest::default();
    let independent = independent_vars(pipeline, arguments, func, &definition.stages[stage]);
    for (index, each) in definition.stages[stage].loops.iter().enumerate() {
        let dependence = if independent.contains(&each.var) { Dependence::Independent } else { Dependence::Carried };
        nest.add_loop(Domain::For(index), LoopVar::new(&pipeline.vars[each.var].name), dependence);
    }
    for (dimension, &var) in definition.vars.iter().enumerate() {
        if pipeline.is_free(func, stage, dimension) {
            nest.add_loop(Domain::Dimension(dimension), LoopVar::new(&pipeline.vars[var].name), Dependence::Free);
        }
    }
    nest.rename_shadowed_loops();
    nest
}

pub fn self_reads(exprs: &Exprs, func: FuncId, roots: impl IntoIterator<Item = ExprId>) -> Vec<&[ExprId]> {
    let read = |expr: ExprId| match &exprs[expr].kind {
        ExprKind::Call { func: callee, args, .. } if *callee == func => Some(args.as_slice()),
        _ => None,
    };
    exprs.reachable(roots).into_iter().filter_map(read).collect()
}

/// True if no Func, input or table is called under `roots`, and no loop's state or counter is read.
pub fn is_data_free(exprs: &Exprs, roots: impl IntoIterator<Item = ExprId>) -> bool {
    exprs
        .reachable(roots)
        .into_iter()
        .all(|expr| !matches!(exprs[expr].kind, ExprKind::Call { .. } | ExprKind::Local(_) | ExprKind::Loop { .. }))
}

/// Whether data may decide how many steps a sequential loop takes.
pub fn branches_on_data(exprs: &Exprs, each: &Loop) -> bool {
    !each.exits.is_empty() || !is_data_free(exprs, [each.counter.start, each.counter.end])
}

/// Each component of the update as an accumulation, if they all are.
pub fn accumulations(pipeline: &Pipeline, func: FuncId, stage: usize) -> Option<Vec<Accumulation>> {
    let (exprs, stage) = (&pipeline.exprs, &pipeline.funcs[func].stages[stage]);
    if !self_reads(exprs, func, stage.args.iter().chain(&stage.condition).copied()).is_empty() {
        return None;
    }
    stage
        .values
        .iter()
        .enumerate()
        .map(|(component, &value)| accumulation(exprs, func, stage, component, value))
        .collect()
}

pub(super) fn accumulation(
    exprs: &Exprs,
    func: FuncId,
    stage: &Stage,
    component: usize,
    value: ExprId,
) -> Option<Accumulation> {
    use BinaryOp::{Add, And, Max, Min, Mul, Or, Sub, Xor};
    let operator_class = |op: BinaryOp| if op == Sub { Add } else { op };
    let ExprKind::Binary(op @ (Add | Sub | Mul | Min | Max | And | Or | Xor), ..) = exprs[value].kind else {
        return None;
    };
    let reads_self = |expr: ExprId| !self_reads(exprs, func, [expr]).is_empty();
    let mut terms = Vec::new();
    let mut rest = value;
    while let ExprKind::Binary(next, left, right) = exprs[rest].kind {
        match (operator_class(next) == operator_class(op), reads_self(left), reads_self(right)) {
            (true, true, false) => {
                terms.push((right, next == Sub));
                rest = left;
            }
            (true, false, true) if next != Sub => {
                terms.push((left, false));
                rest = right;
            }
            _ => return None,
        }
    }
    let ExprKind::Call { func: callee, ref args, component: read } = exprs[rest].kind else { return None };
    let is_same_element = args.iter().zip(&stage.args).all(|(&arg, &index)| exprs[arg].class == exprs[index].class);
    (callee == func && read == component && is_same_element).then_some(Accumulation { op: operator_class(op), terms })
}
