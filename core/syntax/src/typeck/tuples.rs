//! Tuples, and the operations that apply to them component by component.

use smallvec::SmallVec;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::limits::MAX_TUPLE_COMPONENTS;
use tintype_ir::{ExprId, ExprKind, FuncId};

use super::{IrBuilder, Operand, Shape, TypeResult};
use crate::operator::Operator;

/// A scalar, or the components of a tuple: its scalars in the order written, however they nest. Never empty.
#[derive(Clone, Debug)]
pub struct Components {
    pub operands: SmallVec<[Operand; 1]>,
    pub shape: Shape,
    pub span: Span,
}

impl From<Operand> for Components {
    fn from(operand: Operand) -> Self {
        Self { operands: [operand].into(), shape: Shape::Scalar, span: operand.span }
    }
}

impl Components {
    /// A scalar or a flat tuple.
    pub fn collect(span: Span, operands: impl Iterator<Item = TypeResult<Operand>>) -> TypeResult<Self> {
        let operands: SmallVec<_> = operands.collect::<TypeResult<_>>()?;
        Ok(Self { shape: Shape::flat(operands.len()), operands, span })
    }

    /// `(parts[0], parts[1], ...)`.
    pub fn tuple(parts: &[Components], span: Span) -> TypeResult<Self> {
        MAX_TUPLE_COMPONENTS.check(parts.iter().map(Self::count).sum(), span)?;
        let operands = parts.iter().flat_map(|part| part.operands.iter().copied()).collect();
        Ok(Self { operands, shape: Shape::Tuple(parts.iter().map(|part| part.shape.clone()).collect()), span })
    }

    /// The same components, nested as those of `other` are. Both have the same count.
    pub fn shaped_like(self, other: &Components) -> Self {
        Self { shape: other.shape.clone(), ..self }
    }

    pub fn count(&self) -> usize {
        self.operands.len()
    }

    pub fn is_tuple(&self) -> bool {
        self.shape != Shape::Scalar
    }

    /// One component. A scalar is broadcast to every index.
    pub fn component(&self, index: usize) -> Operand {
        self.operands[if self.is_tuple() { index } else { 0 }]
    }

    /// What `[0]`, `[1]` and so on give. A scalar has none.
    pub fn parts(&self) -> Vec<Components> {
        let mut rest = self.operands.iter().copied();
        let part = |shape: &Shape| {
            let operands = rest.by_ref().take(shape.scalar_count()).collect();
            Self { operands, shape: shape.clone(), span: self.span }
        };
        self.shape.parts().iter().map(part).collect()
    }

    pub fn single(&self) -> TypeResult<Operand> {
        if !self.is_tuple() {
            return Ok(self.operands[0]);
        }
        Err(Diagnostic::typing(self.span, format!("expected a single value, found {}", self.describe()))
            .hint("pick a part with `[0]`, or name the parts with `let (a, b) = ...`"))
    }

    pub fn describe(&self) -> String {
        self.shape.describe()
    }

    pub fn expect_shape_of(&self, other: &Components) -> TypeResult<()> {
        if self.shape == other.shape { Ok(()) } else { Err(self.shape_error(other)) }
    }

    fn shape_error(&self, other: &Components) -> Diagnostic {
        Diagnostic::typing(self.span, format!("expected {}, found {}", other.describe(), self.describe()))
            .label(other.span, "it must match this")
    }

    /// Repeats each scalar that stands where `other` has a tuple.
    pub fn broadcast_to(&self, other: &Components) -> TypeResult<Self> {
        if self.shape.broadcast(&other.shape).as_ref() != Some(&other.shape) {
            return Err(self.shape_error(other));
        }
        Ok(self.widened(&other.shape))
    }

    fn widened(&self, shape: &Shape) -> Self {
        let mut counts = Vec::new();
        self.shape.repeat_counts(shape, &mut counts);
        let repeated = self.operands.iter().zip(counts).flat_map(|(&it, count)| std::iter::repeat_n(it, count));
        Self { operands: repeated.collect(), shape: shape.clone(), span: self.span }
    }
}

impl IrBuilder {
    /// Makes calls of `to` nest as those of `from` do. Both have the same number of components.
    pub fn copy_shape(&mut self, from: FuncId, to: FuncId) {
        self.nested_funcs.insert(to, self.func_shape(from));
    }

    pub(super) fn func_shape(&self, func: FuncId) -> Shape {
        self.nested_funcs.get(&func).cloned().unwrap_or_else(|| Shape::flat(self.pipeline.funcs[func].types.len()))
    }

    /// Broadcasts `args` to one shape, and calls `scalar` for each component, with an operand from each of them.
    pub fn componentwise(
        &mut self,
        args: &[&Components],
        span: Span,
        scalar: &mut dyn FnMut(&mut Self, &[Operand]) -> TypeResult<Operand>,
    ) -> TypeResult<Components> {
        let Some(first) = args.iter().find(|arg| arg.is_tuple()) else {
            let operands: SmallVec<[Operand; 4]> = args.iter().map(|arg| arg.operands[0]).collect();
            return Ok(Components { span, ..scalar(self, &operands)?.into() });
        };
        let mut shape = first.shape.clone();
        for arg in args {
            let mismatch = || arg.shape_error(&first.widened(&shape));
            shape = shape.broadcast(&arg.shape).ok_or_else(mismatch)?;
        }
        let count = shape.scalar_count();
        MAX_TUPLE_COMPONENTS.check(count, span)?;
        self.consume_fuel(count * args.len() / 2, span)?;
        let args: Vec<Components> = args.iter().map(|arg| arg.widened(&shape)).collect();
        let results = (0..count).map(|at| scalar(self, &Vec::from_iter(args.iter().map(|arg| arg.operands[at]))));
        Ok(Components { operands: results.collect::<TypeResult<_>>()?, shape, span })
    }

    pub fn binary_componentwise(
        &mut self,
        operator: Operator,
        left: &Components,
        right: &Components,
        span: Span,
    ) -> TypeResult<Components> {
        self.componentwise(&[left, right], span, &mut |this, pair| this.binary(operator, pair[0], pair[1], span))
    }

    /// The arm of the first condition that holds. There is one arm more than there are conditions.
    pub fn select(&mut self, conditions: &[Operand], arms: &[Components], span: Span) -> TypeResult<Components> {
        self.select_componentwise(&Vec::from_iter(conditions.iter().map(|&it| it.into())), arms, span)
    }

    /// Like [`Self::select`], but a condition may be a tuple, which chooses for each component.
    pub fn select_componentwise(
        &mut self,
        conditions: &[Components],
        arms: &[Components],
        span: Span,
    ) -> TypeResult<Components> {
        self.choose(conditions, arms, span, Self::condition, |builder, conditions, arms| {
            let (last, ty) = (arms[conditions.len()], builder.pipeline.exprs[arms[0]].ty);
            conditions.iter().zip(arms).rfold(last, |otherwise, (&condition, then)| {
                builder.push(ExprKind::Select { condition, then, otherwise }, ty, span)
            })
        })
    }

    pub fn mux(&mut self, index: Operand, arms: &[Components], span: Span) -> TypeResult<Components> {
        self.mux_componentwise(index.into(), arms, span)
    }

    /// Like [`Self::mux`], but the index may be a tuple, which chooses for each component.
    pub fn mux_componentwise(&mut self, index: Components, arms: &[Components], span: Span) -> TypeResult<Components> {
        let convert = |builder: &mut Self, index| builder.index(index, "the index of a `mux`");
        self.choose(&[index], arms, span, convert, |builder, index, arms| {
            let ty = builder.pipeline.exprs[arms[0]].ty;
            builder.push(ExprKind::Mux { index: index[0], arms }, ty, span)
        })
    }

    /// For each tuple component, converts the arms to a common type and calls `pick` to build the selection.
    fn choose(
        &mut self,
        choosers: &[Components],
        arms: &[Components],
        span: Span,
        convert: fn(&mut Self, Operand) -> TypeResult<ExprId>,
        pick: impl Fn(&mut Self, &[ExprId], Vec<ExprId>) -> ExprId,
    ) -> TypeResult<Components> {
        let args: Vec<&Components> = arms.iter().chain(choosers).collect();
        self.componentwise(&args, span, &mut |this, operands| {
            let (arms, choosers) = operands.split_at(arms.len());
            let choosers: Vec<ExprId> = choosers.iter().map(|&it| convert(this, it)).collect::<TypeResult<_>>()?;
            let ty = this.common_type(arms)?;
            let converted = this.promote_all(arms, ty)?;
            let picked = pick(this, &choosers, converted);
            Ok(this.result(picked, ty, span))
        })
    }
}
