//! Rewrites an accumulation as `f = f op term`, by gathering what is combined with the old value into one term.

use tintype_ir::evaluate::neutral;
use tintype_ir::{BinaryOp, ExprId, ExprKind, Exprs, Pipeline, Type};

use super::{Key, MAX_OPERATIONS, Selection, Update, conjunction};
use crate::schedule::dependence::accumulations;

/// An operand that is combined with the old value.
#[derive(Clone, Copy)]
struct Term {
    op: BinaryOp,
    expr: ExprId,
}

/// Rewrites each update that is an accumulation in another spelling.
pub fn canonicalize(pipeline: &mut Pipeline) {
    for func in pipeline.funcs.indices() {
        for stage in 1..pipeline.funcs[func].stages.len() {
            if accumulations(pipeline, func, stage).is_none()
                && let Some((values, condition)) = Update::of(pipeline, func, stage).and_then(Update::accumulation)
            {
                let stage = &mut pipeline.funcs[func].stages[stage];
                (stage.values, stage.condition) = (values, condition);
            }
        }
    }
}

impl Update<'_> {
    /// The update's values and its condition, in the form of an accumulation.
    fn accumulation(mut self) -> Option<(Vec<ExprId>, Option<ExprId>)> {
        let mut terms = vec![None; self.old.len()];
        if self.comparisons.is_empty() {
            for (component, term) in terms.iter_mut().enumerate() {
                *term = self.term(self.values[component], component, false, &mut { MAX_OPERATIONS })?;
            }
        } else {
            let Selection { key, values, .. } = self.selection()?;
            let key = key.filter(|_| values.iter().flatten().count() == 1)?;
            terms[key.component] = Some(self.extremum(key)?);
        }
        let combine = |(term, &old): (Option<Term>, &ExprId)| {
            let ty = self.exprs[old].ty;
            let op = term.map_or(if ty == Type::Bool { BinaryOp::Or } else { BinaryOp::Add }, |term| term.op);
            let operand = term.map_or_else(|| self.exprs.constant(neutral(op, ty), self.span), |term| term.expr);
            self.exprs.binary(op, old, operand, self.span)
        };
        let values = terms.into_iter().zip(&self.old).map(combine).collect();
        let conditions = self.spelled_conditions();
        Some((values, conjunction(self.exprs, conditions)))
    }

    /// Keeping the better key is `min` or `max`, unless a NaN would tell them apart.
    fn extremum(&self, key: Key) -> Option<Term> {
        let is_same = !key.takes_nan && self.starts_as_number[key.component] && self.exprs[key.expr].ty != Type::F16;
        is_same.then_some(Term { op: key.op, expr: key.expr })
    }

    /// What `value` combines the old value with, or its negation if `is_negated`. The inner `None` is nothing.
    fn term(&mut self, value: ExprId, component: usize, is_negated: bool, fuel: &mut u32) -> Option<Option<Term>> {
        use BinaryOp::{Add, And, Max, Min, Mul, Or, Sub, Xor};
        *fuel = fuel.checked_sub(1)?;
        let (ty, span) = (self.exprs[value].ty, self.exprs[value].span);
        let or_neutral = |exprs: &mut Exprs, term: Option<Term>, op: BinaryOp| match term {
            Some(term) => (term.op == op).then_some(term.expr),
            None => Some(exprs.constant(neutral(op, ty), span)),
        };
        match self.exprs[value].kind {
            _ if self.is_old(value, component) => (!is_negated).then_some(None),
            ExprKind::Binary(op @ (Add | Sub | Mul | Min | Max | And | Or | Xor), left, right) => {
                let (class, old_is_left) = (if op == Sub { Add } else { op }, self.reads_func(left));
                if old_is_left == self.reads_func(right) || (is_negated && class != Add) {
                    return None;
                }
                let (inner, flips) = if old_is_left { (left, false) } else { (right, op == Sub) };
                let expr = match self.term(inner, component, is_negated != flips, fuel)? {
                    None if op != Sub => {
                        if old_is_left {
                            right
                        } else {
                            left
                        }
                    }
                    rest => {
                        let rest = or_neutral(self.exprs, rest, class)?;
                        let [a, b] = if old_is_left { [rest, right] } else { [left, rest] };
                        self.exprs.binary(op, a, b, span)
                    }
                };
                Some(Some(Term { op: class, expr }))
            }
            ExprKind::Select { condition, then, otherwise } if self.reads_func(condition) => {
                let (outcome, new) = if self.is_old(otherwise, component) { (true, then) } else { (false, otherwise) };
                let key = self.key((condition, outcome)).filter(|key| key.component == component)?;
                let keeps_old = outcome || self.is_old(then, component);
                (keeps_old && !is_negated && self.are_equal(key.expr, new)).then(|| self.extremum(key))?.map(Some)
            }
            ExprKind::Select { condition, then, otherwise } => {
                let then = self.term(then, component, is_negated, fuel)?;
                let otherwise = self.term(otherwise, component, is_negated, fuel)?;
                let Some(Term { op, .. }) = then.or(otherwise) else { return Some(None) };
                let (then, otherwise) = (or_neutral(self.exprs, then, op)?, or_neutral(self.exprs, otherwise, op)?);
                Some(Some(Term {
                    op,
                    expr: self.exprs.push(ExprKind::Select { condition, then, otherwise }, ty, span),
                }))
            }
            _ => None,
        }
    }
}
