//! The kinds of update whose steps can be regrouped, and how their partial results are merged.

use tintype_ir::diagnostic::Span;
use tintype_ir::evaluate::neutral;
use tintype_ir::rewrite::{call_components, rewrite_stage};
use tintype_ir::{BinaryOp, ExprId, ExprKind, Exprs, FuncId, Pipeline, ReductionKind, Scalar, Stage, Type, UnaryOp};

use crate::schedule::algebra::{Key, Selection, selection};
use crate::schedule::dependence::accumulations;
use crate::schedule::merge_arg_reductions;

/// Where the order of steps matters, a partial result starts with the coordinates of the step that it is from, and ends
/// with whether there was one.
pub enum Merge {
    /// By component.
    Fold(Vec<BinaryOp>),
    /// `argmin` or `argmax`.
    Search(ReductionKind),
    /// The last step wins, or the one with the best key.
    Select(Selection),
}

impl Merge {
    pub fn of(pipeline: &mut Pipeline, func: FuncId, stage: usize) -> Option<Self> {
        if let Some(components) = accumulations(pipeline, func, stage) {
            return Some(Self::Fold(components.iter().map(|component| component.op).collect()));
        }
        let closed_form = pipeline.closed_forms.get(&func).map(|components| &pipeline.exprs[components[0]].kind);
        if let Some(&ExprKind::Reduce { reduction, .. }) = closed_form {
            return Some(pipeline.exprs.reductions[reduction].kind).filter(|kind| kind.is_search()).map(Self::Search);
        }
        // If a NaN replaces any key and any key a NaN, the result depends on every step after it.
        let found = selection(pipeline, func, stage)?;
        let is_ordered = |key: Key| !key.takes_nan && pipeline.funcs[func].types[key.component] != Type::F16;
        found.key.is_none_or(is_ordered).then_some(Self::Select(found))
    }

    /// A partial result of no steps, for an update of a Func with these `types` over so many `loops`.
    pub fn empty(&self, types: &[Type], loops: usize) -> Vec<Scalar> {
        let zero = |&ty: &Type| Scalar::from_i64(ty, 0);
        match self {
            Self::Fold(ops) => ops.iter().zip(types).map(|(&op, &ty)| neutral(op, ty)).collect(),
            Self::Search(_) => types.iter().map(zero).collect(),
            Self::Select(_) => [&vec![Type::I32; loops], types, &[Type::Bool]].concat().iter().map(zero).collect(),
        }
    }

    /// The `update` of `func` as one of `partial`, whose last variable is read by `number`.
    pub fn steps(
        &self,
        pipeline: &mut Pipeline,
        [func, partial]: [FuncId; 2],
        update: &Stage,
        number: ExprId,
    ) -> Stage {
        let (args, span) = ([&update.args[..], &[number]].concat(), update.span);
        let Self::Select(Selection { conditions, key, values }) = self else {
            let redirected = rewrite_stage(&mut pipeline.exprs, update, |exprs, expr| match exprs[expr].kind {
                ExprKind::Call { func: callee, component, .. } if callee == func => {
                    let call = ExprKind::Call { func: partial, args: args.clone(), component };
                    Some(exprs.push(call, exprs[expr].ty, exprs[expr].span))
                }
                _ => None,
            });
            return Stage { args, ..redirected };
        };
        let old = call_components(pipeline, partial, &args, span);
        let (exprs, loops) = (&mut pipeline.exprs, update.loops.len());
        let mut new: Vec<ExprId> = update.loops.iter().map(|each| exprs.var(each.var, span)).collect();
        new.extend(values.iter().zip(&old[loops..]).map(|(value, &old)| value.unwrap_or(old)));
        new.push(exprs.constant(Scalar::bool(true), span));
        let mut conditions = conditions.clone();
        if let Some(key) = key {
            conditions.push(exprs.binary(BinaryOp::Eq, key.expr, key.expr, span));
            conditions.push(replaces(exprs, Some(*key), &new[loops..], &old[loops..], span));
        }
        let condition = conditions.into_iter().reduce(|all, next| exprs.binary(BinaryOp::And, all, next, span));
        Stage { args, values: new, condition, ..update.clone() }
    }

    /// Two partial results of `update` as one.
    pub fn both(&self, exprs: &mut Exprs, update: &Stage, old: &[ExprId], new: &[ExprId]) -> Vec<ExprId> {
        let (span, loops) = (update.span, update.loops.len());
        if let Self::Fold(_) = self {
            return self.finish(exprs, update, old, new);
        }
        // The chunks of a grid interleave their steps, so only the coordinates tell which came first.
        let mut is_new_first = exprs.constant(Scalar::bool(false), span);
        for (at, each) in update.loops.iter().enumerate() {
            let (low, high) = if each.reversed { (old[at], new[at]) } else { (new[at], old[at]) };
            let [is_before, is_tied] = [BinaryOp::Lt, BinaryOp::Eq].map(|op| exprs.binary(op, low, high, span));
            let is_first_inside = exprs.binary(BinaryOp::And, is_tied, is_new_first, span);
            is_new_first = exprs.binary(BinaryOp::Or, is_before, is_first_inside, span);
        }
        let [earlier, later] = [(new, old), (old, new)].map(|(a, b)| choose(exprs, is_new_first, a, b, span));
        let Self::Select(Selection { key, .. }) = self else { return self.finish(exprs, update, &earlier, &later) };
        let wins = replaces(exprs, *key, &later[loops..], &earlier[loops..], span);
        choose(exprs, wins, &later, &earlier, span)
    }

    /// The Func's values after `update`, from those before it and the `total` of its steps.
    pub fn finish(&self, exprs: &mut Exprs, update: &Stage, old: &[ExprId], total: &[ExprId]) -> Vec<ExprId> {
        let span = update.span;
        match self {
            Self::Fold(ops) => (0..ops.len()).map(|it| exprs.binary(ops[it], old[it], total[it], span)).collect(),
            Self::Search(kind) => merge_arg_reductions(exprs, *kind, old, total, span),
            Self::Select(Selection { key, values, .. }) => {
                let (total, started) = (&total[update.loops.len()..], exprs.constant(Scalar::bool(true), span));
                let wins = replaces(exprs, *key, total, &[old, &[started]].concat(), span);
                let new = Vec::from_iter((0..old.len()).map(|it| values[it].map_or(old[it], |_| total[it])));
                choose(exprs, wins, &new, old, span)
            }
        }
    }
}

/// Whether the `later` of two selections wins. Each is its values, and then whether it has any.
fn replaces(exprs: &mut Exprs, key: Option<Key>, later: &[ExprId], earlier: &[ExprId], span: Span) -> ExprId {
    let started = later.len() - 1;
    let Some(key) = key else { return later[started] };
    let is_better = key.prefers(exprs, later[key.component], earlier[key.component], span);
    let is_first = exprs.push(ExprKind::Unary(UnaryOp::Not, earlier[started]), Type::Bool, span);
    let wins = exprs.binary(BinaryOp::Or, is_first, is_better, span);
    exprs.binary(BinaryOp::And, later[started], wins, span)
}

fn choose(exprs: &mut Exprs, condition: ExprId, then: &[ExprId], otherwise: &[ExprId], span: Span) -> Vec<ExprId> {
    let select = |(&then, &otherwise): (&ExprId, &ExprId)| {
        exprs.push(ExprKind::Select { condition, then, otherwise }, exprs[then].ty, span)
    };
    then.iter().zip(otherwise).map(select).collect()
}
