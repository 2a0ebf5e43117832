//! Operations that take a tuple as readily as a single value, and work part by part.

use smallvec::SmallVec;

use super::{Builder, Checked, Operand, Operator};
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::suggest::counted;
use tintype_ir::{ExprId, ExprKind};

/// A single value, or the parts of a tuple. Never empty.
#[derive(Clone, Debug)]
pub struct Parts {
    pub operands: SmallVec<[Operand; 1]>,
    pub span: Span,
}

impl From<Operand> for Parts {
    fn from(operand: Operand) -> Self {
        Self { operands: [operand].into(), span: operand.span }
    }
}

impl Parts {
    pub fn collect(span: Span, operands: impl Iterator<Item = Checked<Operand>>) -> Checked<Self> {
        Ok(Self { operands: operands.collect::<Checked<_>>()?, span })
    }

    pub fn count(&self) -> usize {
        self.operands.len()
    }

    pub fn is_tuple(&self) -> bool {
        self.count() > 1
    }

    /// One part; a single value goes with each.
    pub fn part(&self, index: usize) -> Operand {
        self.operands[if self.is_tuple() { index } else { 0 }]
    }

    pub fn single(&self) -> Checked<Operand> {
        match self.operands[..] {
            [operand] => Ok(operand),
            _ => Err(Diagnostic::error(self.span, format!("expected a single value, found {}", self.describe()))
                .hint("pick a part with `[0]`, or name the parts with `let (a, b) = ...`")),
        }
    }

    pub fn describe(&self) -> String {
        if self.is_tuple() { format!("a tuple of {}", counted(self.count(), "part")) } else { "a single value".into() }
    }

    pub(super) fn expect_shape_of(&self, other: &Parts) -> Checked<()> {
        if self.count() == other.count() {
            return Ok(());
        }
        Err(Diagnostic::error(self.span, format!("expected {}, found {}", other.describe(), self.describe()))
            .label(other.span, "it must match this"))
    }
}

impl Builder {
    pub fn binary_parts(&mut self, operator: Operator, left: &Parts, right: &Parts, span: Span) -> Checked<Parts> {
        let takes_tuples = matches!(operator, Operator::Add | Operator::Sub | Operator::Mul | Operator::Div);
        if !takes_tuples {
            return Ok(self.binary(operator, left.single()?, right.single()?, span)?.into());
        }
        if left.is_tuple() && right.is_tuple() {
            right.expect_shape_of(left)?;
        }
        let count = left.count().max(right.count());
        self.steps += count;
        Parts::collect(span, (0..count).map(|part| self.binary(operator, left.part(part), right.part(part), span)))
    }

    /// The arm of the first condition that holds. There is one arm more than there are conditions.
    pub fn select(&mut self, conditions: &[Operand], arms: &[Parts], span: Span) -> Checked<Parts> {
        let conditions: Vec<ExprId> = conditions.iter().map(|&it| self.condition(it)).collect::<Checked<_>>()?;
        self.choose(arms, span, |builder, arms| {
            let (last, ty) = (arms[conditions.len()], builder.pipeline.exprs[arms[0]].ty);
            conditions.iter().zip(arms).rfold(last, |otherwise, (&condition, then)| {
                builder.push(ExprKind::Select { condition, then, otherwise }, ty, span)
            })
        })
    }

    pub fn mux(&mut self, index: Operand, arms: &[Parts], span: Span) -> Checked<Parts> {
        let index = self.index(index, "the index of a `mux`")?;
        self.choose(arms, span, |builder, arms| {
            let ty = builder.pipeline.exprs[arms[0]].ty;
            builder.push(ExprKind::Mux { index, arms }, ty, span)
        })
    }

    /// Has `pick` choose among the arms for each part in turn, once they have one type.
    fn choose(
        &mut self,
        arms: &[Parts],
        span: Span,
        pick: impl Fn(&mut Self, Vec<ExprId>) -> ExprId,
    ) -> Checked<Parts> {
        arms.iter().try_for_each(|arm| arm.expect_shape_of(&arms[0]))?;
        let parts = (0..arms[0].count()).map(|part| {
            let operands: Vec<Operand> = arms.iter().map(|arm| arm.part(part)).collect();
            let ty = self.common_type(&operands)?;
            let agreed = self.promote_all(&operands, ty)?;
            let picked = pick(self, agreed);
            Ok(self.result(picked, ty, span))
        });
        Parts::collect(span, parts)
    }
}
