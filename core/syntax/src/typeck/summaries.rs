//! `mean`, `any` and `all`, each made of a `sum`, which every scheduling technique knows.

use tintype_ir::diagnostic::Span;
use tintype_ir::{BinaryOp, ExprKind, ForLoop, ReductionKind, Scalar, Type};

use super::{Components, IrBuilder, Operand, Shape, TypeResult};
use crate::operator::{Operator, Prefix};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Summary {
    Mean,
    Any,
    All,
}

impl IrBuilder {
    /// `name(values for loops if filter)`.
    pub fn summarize(
        &mut self,
        (name, summary): (&str, Summary),
        values: &Components,
        loops: Vec<ForLoop>,
        filter: Option<Operand>,
        span: Span,
    ) -> TypeResult<Components> {
        if summary == Summary::Mean {
            return self.mean(values, loops, filter, span);
        }
        // `any` counts the terms that hold, and `all` those that don't.
        let counted = self.componentwise(&[values], values.span, &mut |this, term| {
            this.expect_bool(term[0], &format!("a term of `{name}`"))?;
            let counts = if summary == Summary::All { this.prefix(Prefix::Not, term[0], span)? } else { term[0] };
            Ok(this.converted(counts, Type::I32))
        })?;
        let counts = self.reduce((name, ReductionKind::Sum), &counted, loops, filter, span)?;
        let test = if summary == Summary::All { Operator::Eq } else { Operator::Ne };
        self.binary_componentwise(test, &counts, &Operand::int(0, span).into(), span)
    }

    /// `any(tuple)` or `all(tuple)`.
    pub fn summarize_parts(&mut self, name: &str, summary: Summary, tuple: &Components) -> TypeResult<Operand> {
        tuple.operands.iter().try_for_each(|&part| self.expect_bool(part, &format!("each part in `{name}`")))?;
        let operator = if summary == Summary::All { Operator::LogicalAnd } else { Operator::LogicalOr };
        self.fold_operands(operator, &tuple.operands, tuple.span)
    }

    /// `operands[0] operator operands[1] operator ...`
    pub fn fold_operands(&mut self, operator: Operator, operands: &[Operand], span: Span) -> TypeResult<Operand> {
        operands[1..].iter().try_fold(operands[0], |so_far, &next| self.binary(operator, so_far, next, span))
    }

    /// An explicit cast.
    pub fn converted(&mut self, operand: Operand, ty: Type) -> Operand {
        Operand::typed(self.cast(operand, ty, operand.span), operand.span)
    }

    fn mean(
        &mut self,
        values: &Components,
        loops: Vec<ForLoop>,
        filter: Option<Operand>,
        span: Span,
    ) -> TypeResult<Components> {
        let mut terms = values.clone();
        for term in &mut terms.operands {
            match self.type_of(*term) {
                Type::Bool => *term = self.converted(*term, Type::I32),
                // Nothing is wider, so their total could wrap.
                Type::I64 | Type::U64 => *term = self.converted(*term, Type::F32),
                _ => {}
            }
        }
        // What passes a filter is counted in the same loops.
        terms.operands.extend(filter.map(|_| Operand::int(1, span)));
        terms.shape = Shape::flat(terms.count());
        let mut totals = self.reduce(("mean", ReductionKind::Sum), &terms, loops.clone(), filter, span)?;
        let counted = filter.and_then(|_| totals.operands.pop());
        self.componentwise(&[&totals.shaped_like(values)], span, &mut |this, total| {
            let (ty, float) = (this.type_of(total[0]), this.float_type(total));
            let count = match counted {
                Some(counted) => this.converted(counted, float),
                None => this.step_count(&loops, float, span)?,
            };
            let [total, divisor] = [this.promote(total[0], float)?, this.materialize(count)?];
            let mut mean = this.push_binary(BinaryOp::Div, total, divisor, span);
            // A compiler may take 0 over anything to be 0.
            if this.constant_value(count).is_none_or(|count| count.to_f64() == 0.0) {
                let [zero, nan] = [0.0, f64::NAN].map(|it| this.push_scalar(Scalar::from_f64(float, it), span));
                let condition = this.push_binary(BinaryOp::Eq, divisor, zero, span);
                mean = this.push(ExprKind::Select { condition, then: nan, otherwise: mean }, float, span);
            }
            Ok(this.result(mean, ty, span))
        })
    }

    /// The number of steps in a nest of loops, as a float, since it may not fit an `i32`.
    fn step_count(&mut self, loops: &[ForLoop], float: Type, span: Span) -> TypeResult<Operand> {
        let mut counts = Vec::new();
        for each in loops {
            let [start, end] = [each.start, each.end].map(|end| Operand::typed(end, span));
            let count = self.binary(Operator::Sub, end, start, span)?;
            let count = self.min_max(&[count, Operand::int(0, span)], [BinaryOp::Max], span)?;
            counts.push(self.converted(count, float));
        }
        let count = self.fold_operands(Operator::Mul, &counts, span)?;
        Ok(match self.constant_value(count) {
            Some(known) => self.converted(Operand::constant(known, span), float),
            None => count,
        })
    }
}
