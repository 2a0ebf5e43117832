//! `i32` expressions as sums of scaled terms, for simplifying, comparing and inverting them.

use super::build::Builder;
use crate::{BinaryOp, ExprId, ExprKind, Type, UnaryOp};

/// How many `min`s and `max`es a comparison looks into.
const MAX_PROOF_DEPTH: u32 = 4;

#[derive(Clone, Default)]
pub struct Linear {
    /// The class of each term, with its coefficient, which is never 0.
    pub terms: Vec<(ExprId, i64)>,
    pub constant: i64,
}

impl Linear {
    /// `self + scale * other`.
    pub fn plus(mut self, scale: i64, other: &Self) -> Self {
        self.constant = self.constant.saturating_add(scale.saturating_mul(other.constant));
        for &(term, coefficient) in &other.terms {
            let added = scale.saturating_mul(coefficient);
            match self.terms.iter_mut().find(|own| own.0 == term) {
                Some(own) => own.1 = own.1.saturating_add(added),
                None => self.terms.push((term, added)),
            }
        }
        self.terms.retain(|term| term.1 != 0);
        self
    }

    pub fn without(mut self, term: ExprId) -> Self {
        self.terms.retain(|own| own.0 != term);
        self
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    fn fits_i32(&self) -> bool {
        self.terms.iter().map(|term| term.1).chain([self.constant]).all(|it| it.unsigned_abs() <= i32::MAX as u64)
    }
}

impl Builder<'_> {
    pub fn linear(&mut self, expr: ExprId) -> Linear {
        let class = self[expr].class;
        if let Some(known) = self.caches.linear.get(&class) {
            return known.clone();
        }
        let linear = self.expanded(expr).filter(Linear::fits_i32);
        let linear = linear.unwrap_or_else(|| Linear { terms: vec![(class, 1)], constant: 0 });
        self.caches.linear.insert(class, linear.clone());
        linear
    }

    fn expanded(&mut self, expr: ExprId) -> Option<Linear> {
        let zero = Linear::default();
        Some(match self[expr].kind {
            ExprKind::Const(value) => Linear { constant: value.to_i64(), ..zero },
            ExprKind::Unary(UnaryOp::Neg, operand) => zero.plus(-1, &self.linear(operand)),
            ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl), left, right) => {
                let (left, right) = (self.linear(left), self.linear(right));
                match (op, left.as_constant(), right.as_constant()) {
                    (BinaryOp::Add, ..) => left.plus(1, &right),
                    (BinaryOp::Sub, ..) => left.plus(-1, &right),
                    (BinaryOp::Mul, Some(scale), _) => zero.plus(scale, &right),
                    (BinaryOp::Mul, _, Some(scale)) => zero.plus(scale, &left),
                    (BinaryOp::Shl, _, Some(count @ 0..31)) => zero.plus(1 << count, &left),
                    _ => return None,
                }
            }
            _ => return None,
        })
    }

    pub fn expr_of(&mut self, linear: &Linear) -> ExprId {
        let mut terms = linear.terms.clone();
        crate::sort::by_key(&mut terms, |&(term, coefficient)| (coefficient < 0, term));
        let one = self.int(1);
        terms.insert(
            if terms.first().is_some_and(|first| first.1 < 0) { 0 } else { terms.len() },
            (one, linear.constant),
        );
        let zero = self.int(0);
        terms.into_iter().fold(zero, |sum, (term, coefficient)| {
            let scale = self.int(coefficient.saturating_abs());
            let scaled = self.binary(BinaryOp::Mul, scale, term);
            self.binary(if coefficient < 0 { BinaryOp::Sub } else { BinaryOp::Add }, sum, scaled)
        })
    }

    pub fn simplified(&mut self, expr: ExprId) -> ExprId {
        self.offset(expr, 0)
    }

    /// `left + scale * right`.
    pub fn plus(&mut self, left: ExprId, scale: i64, right: ExprId) -> ExprId {
        let sum = self.linear(left).plus(scale, &self.linear(right));
        self.expr_of(&sum)
    }

    pub fn offset(&mut self, expr: ExprId, by: i64) -> ExprId {
        let sum = self.linear(expr).plus(by, &Linear { terms: Vec::new(), constant: 1 });
        self.expr_of(&sum)
    }

    /// `left - right`, if that is a constant.
    pub fn difference(&mut self, left: ExprId, right: ExprId) -> Option<i64> {
        self.linear(left).plus(-1, &self.linear(right)).as_constant()
    }

    /// The number of integers from `first` to `last`, or less than 1 if there are none.
    pub fn count(&mut self, [first, last]: [ExprId; 2]) -> ExprId {
        let end = self.offset(last, 1);
        self.plus(end, -1, first)
    }

    /// Whether `left <= right` is proved for all sizes and params.
    pub fn is_at_most(&mut self, left: ExprId, right: ExprId) -> bool {
        let difference = self.linear(right).plus(-1, &self.linear(left));
        self.is_non_negative(&difference, MAX_PROOF_DEPTH)
    }

    fn is_non_negative(&mut self, linear: &Linear, depth: u32) -> bool {
        let mut least = linear.constant;
        let mut is_bounded = true;
        for &(term, coefficient) in &linear.terms {
            match self[term].kind {
                ExprKind::Size(_) if coefficient > 0 => {}
                ExprKind::Param(param) => {
                    let end = self.pipeline.params[param].extremes()[usize::from(coefficient < 0)];
                    least = least.saturating_add(coefficient.saturating_mul(end.to_i64()));
                }
                ExprKind::Binary(op @ (BinaryOp::Min | BinaryOp::Max), left, right) if depth > 0 => {
                    let mut holds_with = |operand: ExprId| {
                        let replaced = linear.clone().without(term).plus(coefficient, &self.linear(operand));
                        self.is_non_negative(&replaced, depth - 1)
                    };
                    let one_will_do = (op == BinaryOp::Max) == (coefficient > 0);
                    return if holds_with(left) == one_will_do { one_will_do } else { holds_with(right) };
                }
                _ => is_bounded = false,
            }
        }
        is_bounded && least >= 0
    }

    /// The `min` or the `max` of two numbers.
    pub fn extreme(&mut self, op: BinaryOp, left: ExprId, right: ExprId) -> ExprId {
        for (low, high) in [(left, right), (right, left)] {
            if self[left].ty == Type::I32 && self.is_at_most(low, high) {
                return if op == BinaryOp::Min { low } else { high };
            }
        }
        self.binary(op, left, right)
    }

    pub fn at_least_zero(&mut self, value: ExprId) -> ExprId {
        let zero = self.int(0);
        self.extreme(BinaryOp::Max, value, zero)
    }

    pub fn clamp(&mut self, value: ExprId, [first, last]: [ExprId; 2]) -> ExprId {
        let below = self.extreme(BinaryOp::Min, value, last);
        self.extreme(BinaryOp::Max, below, first)
    }

    pub fn is_within(&mut self, value: ExprId, [first, last]: [ExprId; 2]) -> ExprId {
        let conditions = [self.binary(BinaryOp::Le, first, value), self.binary(BinaryOp::Le, value, last)];
        self.all(&conditions)
    }
}
