//! Ranges, `for` loops and reductions.

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::{ExprKind, ForLoop, Reduction, ReductionKind, Type, VarId};

use super::{Components, IrBuilder, Operand, TypeResult};
use crate::operator::Operator;

/// `start..end` or `start..=end`, perhaps in `rev`.
#[derive(Clone, Copy, Debug)]
pub struct OperandRange {
    pub start: Operand,
    pub end: Operand,
    pub inclusive: bool,
    pub reversed: bool,
}

impl IrBuilder {
    /// The first value of a range and the one after its last, as `i32`s or untyped integers.
    pub(super) fn half_open(&mut self, range: &OperandRange) -> TypeResult<(Operand, Operand)> {
        let (start, end) = (self.range_end(range.start)?, self.range_end(range.end)?);
        Ok((
            start,
            if range.inclusive { self.binary(Operator::Add, end, Operand::int(1, end.span), end.span)? } else { end },
        ))
    }

    pub(super) fn range_end(&mut self, end: Operand) -> TypeResult<Operand> {
        let expr = self.index(end, "a range's end")?;
        Ok(if end.as_constant().is_some() { end } else { Operand::typed(expr, end.span) })
    }

    pub fn for_loop(&mut self, var: VarId, range: &OperandRange) -> TypeResult<ForLoop> {
        let (start, end) = self.half_open(range)?;
        let [start, end] = [start, end].map(|end| {
            self.uniform(end, "a range's end")
                .map_err(|error| error.hint("run over the widest range, and skip steps with `if`"))
        });
        let each = ForLoop { var, start: start?, end: end?, reversed: range.reversed };
        self.analyze_loop(&each);
        Ok(each)
    }

    /// The `k` of `nth_smallest`. Its arithmetic is exact, so that `W * H * 99 / 100` holds for any picture.
    pub fn rank(&mut self, k: Operand) -> TypeResult<Operand> {
        self.expect_integer(k, "the position in `nth_smallest`")
            .map_err(|error| error.hint("it counts from 0, so a percentile is at `count * 99 / 100`"))?;
        if k.as_constant().is_some_and(|k| k.to_f64() < 0.0) {
            let error = Diagnostic::typing(k.span, "the position in `nth_smallest` can't be negative");
            return Err(error.hint("it counts up from 0, so the greatest is at `count - 1`"));
        }
        Ok(Operand::typed(self.saturating_cast(k, Type::I32, k.span), k.span))
    }

    /// `name(values for loops if filter)`. The values of `nth_smallest` are its term and its [rank](Self::rank).
    pub fn reduce(
        &mut self,
        (name, kind): (&str, ReductionKind),
        values: &Components,
        loops: Vec<ForLoop>,
        filter: Option<Operand>,
        span: Span,
    ) -> TypeResult<Components> {
        if values.is_tuple() && kind.is_search() {
            let error = Diagnostic::typing(values.span, format!("`{name}` takes a single value, and this is a tuple"));
            return Err(error.hint("pick a part with `[0]`"));
        }
        if kind.picks_a_term() && self.type_of(values.operands[0]) == Type::Bool {
            let mut numbers = values.clone();
            numbers.operands[0] = self.converted(values.operands[0], Type::U8);
            let picked = self.reduce((name, kind), &numbers, loops, filter, span)?.single()?;
            return Ok(self.converted(picked, Type::Bool).into());
        }
        values.operands.iter().try_for_each(|&operand| self.expect_number(operand, name))?;
        let index_count = if matches!(kind, ReductionKind::ArgMin | ReductionKind::ArgMax) { loops.len() } else { 0 };
        let mut types = vec![Type::I32; index_count];
        let terms = if kind.picks_a_term() { &values.operands[..1] } else { &values.operands };
        types.extend(terms.iter().map(|&operand| self.type_of(operand)));
        let filter = filter.map(|filter| self.condition(filter)).transpose()?;
        let (written, operands) = (values, &values.operands);
        let values: Vec<_> =
            operands.iter().map(|&it| self.promote(it, self.type_of(it))).collect::<TypeResult<_>>()?;
        let ir_types: Vec<Type> =
            types[..index_count].iter().copied().chain(values.iter().map(|&it| self.pipeline.exprs[it].ty)).collect();
        let reduction = self.pipeline.exprs.reductions.push(Reduction { kind, loops, filter, values, span });
        let components = types.into_iter().enumerate().map(|(component, ty)| {
            let result = self.push(ExprKind::Reduce { reduction, component }, ir_types[component], span);
            Ok(self.arithmetic_result(result, ty, &operands[component.saturating_sub(index_count)..][..1], span))
        });
        let result = Components::collect(span, components)?;
        Ok(if kind.is_search() || kind.picks_a_term() { result } else { result.shaped_like(written) })
    }
}
