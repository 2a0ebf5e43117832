//! Tuples, and the operations that apply to them component by component.

use smallvec::SmallVec;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::suggest::pluralize;
use tintype_ir::{ExprId, ExprKind};

use super::{IrBuilder, Operand, TypeResult};
use crate::operator::Operator;

/// A scalar, or the components of a tuple. Never empty.
#[derive(Clone, Debug)]
pub struct Components {
    pub operands: SmallVec<[Operand; 1]>,
    pub span: Span,
}

impl From<Operand> for Components {
    fn from(operand: Operand) -> Self {
        Self { operands: [operand].into(), span: operand.span }
    }
}

impl Components {
    pub fn collect(span: Span, operands: impl Iterator<Item = TypeResult<Operand>>) -> TypeResult<Self> {
        Ok(Self { operands: operands.collect::<TypeResult<_>>()?, span })
    }

    pub fn count(&self) -> usize {
        self.operands.len()
    }

    pub fn is_tuple(&self) -> bool {
        self.count() > 1
    }

    /// One component. A scalar is broadcast to every index.
    pub fn component(&self, index: usize) -> Operand {
        self.operands[if self.is_tuple() { index } else { 0 }]
    }

    pub fn single(&self) -> TypeResult<Operand> {
        match self.operands[..] {
            [operand] => Ok(operand),
            _ => Err(Diagnostic::typing(self.span, format!("expected a single value, found {}", self.describe()))
                .hint("pick a part with `[0]`, or name the parts with `let (a, b) = ...`")),
        }
    }

    pub fn describe(&self) -> String {
        if self.is_tuple() {
            format!("a tuple of {}", pluralize(self.count(), "part"))
        } else {
            "a single value".into()
        }
    }

    pub(super) fn expect_shape_of(&self, other: &Components) -> TypeResult<()> {
        if self.count() == other.count() {
            return Ok(());
        }
        Err(Diagnostic::typing(self.span, format!("expected {}, found {}", other.describe(), self.describe()))
            .label(other.span, "it must match this"))
    }
}

impl IrBuilder {
    pub fn binary_componentwise(
        &mut self,
        operator: Operator,
        left: &Components,
        right: &Components,
        span: Span,
    ) -> TypeResult<Components> {
        let takes_tuples = matches!(operator, Operator::Add | Operator::Sub | Operator::Mul | Operator::Div);
        if !takes_tuples {
            return Ok(self.binary(operator, left.single()?, right.single()?, span)?.into());
        }
        if left.is_tuple() && right.is_tuple() {
            right.expect_shape_of(left)?;
        }
        let count = left.count().max(right.count());
        self.fuel_used += count;
        Components::collect(
            span,
            (0..count).map(|index| self.binary(operator, left.component(index), right.component(index), span)),
        )
    }

    /// The arm of the first condition that holds. There is one arm more than there are conditions.
    pub fn select(&mut self, conditions: &[Operand], arms: &[Components], span: Span) -> TypeResult<Components> {
        let conditions: Vec<ExprId> = conditions.iter().map(|&it| self.condition(it)).collect::<TypeResult<_>>()?;
        self.choose(arms, span, |builder, arms| {
            let (last, ty) = (arms[conditions.len()], builder.pipeline.exprs[arms[0]].ty);
            conditions.iter().zip(arms).rfold(last, |otherwise, (&condition, then)| {
                builder.push(ExprKind::Select { condition, then, otherwise }, ty, span)
            })
        })
    }

    pub fn mux(&mut self, index: Operand, arms: &[Components], span: Span) -> TypeResult<Components> {
        let index = self.index(index, "the index of a `mux`")?;
        self.choose(arms, span, |builder, arms| {
            let ty = builder.pipeline.exprs[arms[0]].ty;
            builder.push(ExprKind::Mux { index, arms }, ty, span)
        })
    }

    /// For each tuple component, converts the arms to a common type and calls `pick` to build the selection.
    fn choose(
        &mut self,
        arms: &[Components],
        span: Span,
        pick: impl Fn(&mut Self, Vec<ExprId>) -> ExprId,
    ) -> TypeResult<Components> {
        arms.iter().try_for_each(|arm| arm.expect_shape_of(&arms[0]))?;
        let components = (0..arms[0].count()).map(|index| {
            let operands: Vec<Operand> = arms.iter().map(|arm| arm.component(index)).collect();
            let ty = self.common_type(&operands)?;
            let converted = self.promote_all(&operands, ty)?;
            let picked = pick(self, converted);
            Ok(self.result(picked, ty, span))
        });
        Components::collect(span, components)
    }
}
