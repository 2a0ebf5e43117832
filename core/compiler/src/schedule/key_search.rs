//! `best_key` and `last_nan`: the Funcs that `gather` needs where steps compete by a key. Asking for one again gives
//! the same Func.

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::evaluate::neutral;
use tintype_ir::{BinaryOp, DirectiveKind, ExprId, ExprKind, Exprs, FuncId, Primitive, Scalar, Stage, Type, UnaryOp};

use super::algebra::Selection;
use super::loops::Subject;
use super::{LoopLevel, Origin, Schedule};

impl Schedule {
    pub(super) fn best_key(&mut self, subject: Subject) -> Result<FuncId, Diagnostic> {
        let Subject { func, stage, span } = subject;
        let origin = Origin::KeySearch { of: func, stage, directive: Primitive::BestKey };
        if let Some(existing) = self.find_by_origin(origin) {
            return Ok(existing);
        }
        let selection = self.checked_selection(subject, "best_key")?;
        let Some(key) = selection.key.filter(|_| self.scatters(func, stage)) else {
            let message =
                format!("`{}` doesn't scatter by a key, so it has no `best_key`", self.stage_name(func, stage));
            return Err(Diagnostic::schedule(span, message));
        };
        for callee in self.callees_to_store(key.expr).expect("the selection was checked") {
            self.compute_at(callee, LoopLevel::Root)?;
        }
        let (conditions, exprs) = (self.contenders(subject, &selection)?, &mut self.pipeline.exprs);
        let ty = if exprs[key.expr].ty == Type::F16 { Type::F32 } else { exprs[key.expr].ty };
        let term = exprs.cast(key.expr, ty);
        let best = self.fold_steps(subject, "best", (key.op, neutral(key.op, ty)), term, conditions);
        self.register(best, Some(origin));
        Ok(best)
    }

    pub(super) fn last_nan(&mut self, subject: Subject) -> Result<FuncId, Diagnostic> {
        let Subject { func, stage, span } = subject;
        let origin = Origin::KeySearch { of: func, stage, directive: Primitive::LastNan };
        if let Some(existing) = self.find_by_origin(origin) {
            return Ok(existing);
        }
        let Selection { mut conditions, key, .. } = self.checked_selection(subject, "last_nan")?;
        let Some(key) = key.filter(|key| key.takes_nan) else {
            let message =
                format!("no NaN replaces a key in `{}`, so it has no `last_nan`", self.stage_name(func, stage));
            return Err(Diagnostic::schedule(span, message));
        };
        let Stage { loops, span, .. } = self.func(func).stages[stage].clone();
        let (number, widened) = (self.step_number(&loops, span), self.pipeline.exprs.cast(key.expr, Type::F32));
        conditions.push(self.pipeline.exprs.binary(BinaryOp::Ne, widened, widened, span));
        let last = self.fold_steps(subject, "last_nan", (BinaryOp::Max, Scalar::i32(-1)), number, conditions);
        self.register(last, Some(origin));
        Ok(last)
    }

    /// The conditions for a step to compete. If a NaN replaces any key, no step before the last NaN does.
    pub(super) fn contenders(&mut self, subject: Subject, selection: &Selection) -> Result<Vec<ExprId>, Diagnostic> {
        let mut conditions = selection.conditions.clone();
        if selection.key.is_some_and(|key| key.takes_nan) {
            let Stage { args, loops, span, .. } = self.func(subject.func).stages[subject.stage].clone();
            let (last_nan, number) = (self.last_nan_at(subject, selection, &args)?, self.step_number(&loops, span));
            conditions.push(self.pipeline.exprs.binary(BinaryOp::Le, last_nan, number, span));
        }
        Ok(conditions)
    }

    /// The condition that the winner at `place`, whose key is `best`, replaces the value from before the first step.
    pub(super) fn replaces(
        &mut self,
        subject: Subject,
        selection: &Selection,
        place: &[ExprId],
        [best, old]: [ExprId; 2],
    ) -> Result<ExprId, Diagnostic> {
        let span = self.func(subject.func).stages[subject.stage].span;
        let key = selection.key.expect("the steps compete by a key");
        let improves = key.prefers(&mut self.pipeline.exprs, best, old, span);
        if !key.takes_nan {
            return Ok(improves);
        }
        let (last_nan, exprs) = (self.last_nan_at(subject, selection, place)?, &mut self.pipeline.exprs);
        let zero = exprs.constant(Scalar::i32(0), span);
        let met_nan = exprs.binary(BinaryOp::Le, zero, last_nan, span);
        Ok(exprs.binary(BinaryOp::Or, met_nan, improves, span))
    }

    fn last_nan_at(&mut self, subject: Subject, selection: &Selection, place: &[ExprId]) -> Result<ExprId, Diagnostic> {
        let last = self.stage(subject.func, subject.stage).emit(DirectiveKind::LastNan)?;
        Ok(self.call_search(subject, selection, last, place))
    }

    /// Two kernels evaluate a scattered key, and must agree to the last bit. Drivers fuse and regroup float operations,
    /// so that is certain only of a single one on stored values. Gives the Funcs to store for that, if it is possible.
    pub(crate) fn callees_to_store(&self, key: ExprId) -> Option<Vec<FuncId>> {
        let exprs = &self.pipeline.exprs;
        let rounds = |&callee: &FuncId| {
            let funcs = self.pipeline.topological_order([callee].into_iter());
            funcs.iter().flat_map(|&func| &self.func(func).stages).any(|stage| roundings(exprs, stage.roots()) > 0)
        };
        let callee = |expr: ExprId| if let ExprKind::Call { func, .. } = exprs[expr].kind { Some(func) } else { None };
        let callees: Vec<FuncId> = exprs.reachable([key]).into_iter().filter_map(callee).filter(rounds).collect();
        let may_be_stored = |&func: &FuncId| matches!(self.of(func).compute, None | Some((LoopLevel::Root, _)));
        (roundings(exprs, [key]) <= 1 && callees.iter().all(may_be_stored)).then_some(callees)
    }
}

/// How many float operations under `roots` round their results. A reduction counts as two.
fn roundings(exprs: &Exprs, roots: impl IntoIterator<Item = ExprId>) -> u32 {
    let count = |expr: ExprId| match exprs[expr].kind {
        _ if !exprs[expr].ty.is_float() => 0,
        ExprKind::Unary(UnaryOp::Neg | UnaryOp::Abs, _) | ExprKind::Binary(BinaryOp::Min | BinaryOp::Max, ..) => 0,
        ExprKind::Unary(..) | ExprKind::Binary(..) => 1,
        ExprKind::Reduce { .. } | ExprKind::Loop { .. } => 2,
        _ => 0,
    };
    exprs.reachable(roots).into_iter().map(count).sum()
}
