//! Local arrays: making them, and replacing their elements.

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::limits::{MAX_ARRAY_LENGTH, MAX_FOR_LOOPS, MAX_TUPLE_COMPONENTS};
use tintype_ir::{Exit, ExprId, Scalar};

use super::Expander;
use super::scope::Env;
use super::value::{Evaluated, Value};
use crate::ast::{Assign, Domain, Expr, ExprKind};
use crate::diagnostics::Fallible;
use crate::operator::Operator;
use crate::typeck::{Carried, Components, LocalArray, Operand};

impl<'s> Expander<'s> {
    /// `[element for ...]`, or in a block `[a, b, c]`.
    pub(super) fn local_array(&mut self, items: &'s [Expr<'s>], span: Span, env: Env) -> Fallible<Value<'s>> {
        if let [Expr { kind: ExprKind::Over(element, domain), .. }] = items {
            return self.comprehension(element, domain, span, env).map(Value::Array);
        }
        if self.frame.is_none() || items.is_empty() {
            let error = Diagnostic::typing(span, "expected a value, found a list");
            return Err(error
                .hint("a list belongs in a table, `table t: i32 = [1, 2, 1]`; a tuple is written `(a, b)`")
                .into());
        }
        MAX_TUPLE_COMPONENTS.check(items.len(), span).map_err(|error| error.hint("or use a table"))?;
        let items = self.evaluate_all(items, env)?;
        let (items, length) = (self.as_all_components(&items)?, items.len() as u32);
        let counter = self.builder.counter_below(length, span)?;
        let element = self.builder.mux(counter.1, &items, span)?;
        Ok(Value::Array(self.builder.fill(counter, length, &element, span)?))
    }

    /// One counter runs through all the loops' steps, with the first loop innermost.
    fn comprehension(
        &mut self,
        element: &'s Expr<'s>,
        domain: &'s Domain<'s>,
        span: Span,
        env: Env,
    ) -> Fallible<LocalArray> {
        if let Some(condition) = &domain.condition {
            let error = Diagnostic::syntax(condition.span, "an array has a constant length, so it takes no `if`");
            return Err(error.hint("give the other elements a value with `select`").into());
        }
        MAX_FOR_LOOPS.check(domain.loops.len(), span)?;
        let (mut ranges, mut length) = (Vec::new(), 1i128);
        for each in &domain.loops {
            let evaluated = self.evaluate(&each.range, env)?;
            let range = self.as_range(&evaluated)?;
            let [start, end] =
                [range.start, range.end].map(|end| self.specialized_integer(end, "the range of an array"));
            let (start, end) = (start?, end?.saturating_add(range.inclusive.into()));
            if start >= end {
                return Err(Diagnostic::definition(evaluated.span, "an array needs at least one element").into());
            }
            let count = end.saturating_sub(start);
            ranges.push((
                if range.reversed { (Operator::Sub, end - 1) } else { (Operator::Add, start) },
                length,
                count,
            ));
            length = length.saturating_mul(count);
            MAX_ARRAY_LENGTH.check(usize::try_from(length).unwrap_or(usize::MAX), evaluated.span)?;
        }
        let (counter, scope) = (self.builder.counter_below(length as u32, span)?, self.scopes.child(env.scope));
        for (each, ((direction, first), stride, count)) in domain.loops.iter().zip(ranges) {
            let (mut value, span) = (counter.1, each.name.span);
            if stride > 1 {
                value = self.builder.binary(Operator::Div, value, Operand::int(stride, span), span)?;
            }
            if stride * count < length {
                value = self.builder.binary(Operator::Rem, value, Operand::int(count, span), span)?;
            }
            if (direction, first) != (Operator::Add, 0) {
                value = self.builder.binary(direction, Operand::int(first, span), value, span)?;
            }
            let value = Operand::typed(self.builder.materialize(value)?, span);
            self.bind(scope, each.name, value.into())?;
        }
        let element = self.evaluate(element, Env { scope, ..env })?;
        if let Value::Array(_) = element.value {
            let error = Diagnostic::typing(element.span, "an array can't hold arrays");
            return Err(error.hint("make one of `[e for i in 0..m, j in 0..n]`, and index it by `i + m * j`").into());
        }
        Ok(self.builder.fill(counter, length as u32, &self.as_components(&element)?, span)?)
    }

    pub(super) fn array_element(
        &mut self,
        array: &LocalArray,
        indices: &[Evaluated],
        span: Span,
    ) -> Fallible<Value<'s>> {
        let [index] = indices else { return Err(Diagnostic::typing(span, "an array takes one index").into()) };
        let index = self.builder.array_index(array, self.as_operand(index)?)?;
        Ok(Value::Components(self.builder.element(array, index, span)?))
    }

    /// `array`, with the scalars in which `new` differs from `old` stored at `index`, if `when` holds.
    pub(super) fn with_element(
        &mut self,
        name: &str,
        array: &LocalArray,
        [index, when]: [ExprId; 2],
        [old, new]: [&Components; 2],
    ) -> Fallible<LocalArray> {
        let (span, builder) = (new.span, &mut self.builder);
        let (mut arrays, old, new) =
            (builder.materialize_all(&array.parts)?, builder.materialize_all(old)?, builder.materialize_all(new)?);
        for (part, (_, new)) in arrays.iter_mut().zip(old.into_iter().zip(new)).filter(|(_, (old, new))| old != new) {
            *part =
                builder.store(Carried { name, value: *part, length: Some(array.length) }, [index, new, when], span)?;
        }
        let parts = array.parts.with_exprs(&mut arrays.into_iter());
        self.check_size(&parts, span).map(|()| LocalArray { parts, ..*array })
    }

    /// The array of the `var` called `name`, after an assignment to all of it. In a branch or a loop that is a copy.
    pub(super) fn assigned_array(
        &mut self,
        name: &str,
        old: &LocalArray,
        assign: &Assign,
        value: &Evaluated,
        is_unconditional: bool,
    ) -> Fallible<LocalArray> {
        let (span, length) = (value.span, old.length);
        let new = match &value.value {
            _ if assign.operator.is_some() => {
                let error =
                    Diagnostic::typing(assign.target.span, "arithmetic takes an array's elements, not the array");
                return Err(error.hint(format!("write a loop: `{name}[i] += ... for i in 0..{length}`")).into());
            }
            Value::Array(new) if new.length == length => new,
            _ => return Err(self.mismatch(value, &format!("an array of length {length}"), None)),
        };
        new.parts.expect_shape_of(&old.parts)?;
        let types =
            |array: &LocalArray| Vec::from_iter(array.parts.operands.iter().map(|&it| self.builder.type_of(it)));
        if is_unconditional && types(old) == types(new) {
            return Ok(new.clone());
        }
        let (counter, at) = self.builder.counter_below(length, span)?;
        let arrays = self.builder.materialize_all(&old.parts)?;
        let carried: Vec<Carried> =
            arrays.into_iter().map(|value| Carried { name, value, length: Some(length) }).collect();
        let (open, index) = (self.builder.open_loop(counter, &carried, span), self.builder.materialize(at)?);
        let current = LocalArray { parts: old.parts.with_exprs(&mut open.locals.iter().copied()), length };
        let (before, element) = (self.builder.element(&current, index, span)?, self.builder.element(new, index, span)?);
        let (element, always) =
            (self.builder.assigned(name, &before, &element)?, self.builder.push_scalar(Scalar::bool(true), span));
        let next = self.with_element(name, &current, [index, always], [&before, &element])?;
        let exits: Vec<Exit> = self.exit_unless_taken(&open.locals).into_iter().collect();
        let nexts = self.builder.materialize_all(&next.parts)?;
        Ok(LocalArray {
            parts: old.parts.with_exprs(&mut self.builder.close_loop(open, exits, &nexts).into_iter()),
            length,
        })
    }
}
