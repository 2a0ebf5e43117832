//! Calls of built-in functions: checks their arguments and passes them to the type checker.

use std::rc::Rc;

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::suggest::pluralize;
use tintype_ir::{Constant, ReductionKind, ReportKind};

use super::Expander;
use super::value::{Evaluated, Value};
use crate::builtins::{Builtin, Kind};
use crate::diagnostics::Fallible;
use crate::lexer::string;
use crate::operator::Prefix;
use crate::source_map::is_in_standard_module;
use crate::typeck::{Boundary, Components, MessageArg, Operand, OperandRange, Summary};

impl Builtin {
    pub(super) fn check_count(&self, given: usize, call: Span) -> Result<(), Diagnostic> {
        let (required, is_variadic) = (self.params.len(), self.is_variadic);
        let wanted = match self.kind {
            Kind::Select if given < required || given.is_multiple_of(2) => {
                "pairs of a condition and a value, then a last value".to_owned()
            }
            _ if given == required || (is_variadic && given > required) => return Ok(()),
            _ => format!("{}{}", if is_variadic { "at least " } else { "" }, pluralize(required, "argument")),
        };
        Err(self.misuse_error(&format!("takes {wanted}, and is given {given}"), call))
    }

    fn misuse_error(&self, complaint: &str, call: Span) -> Diagnostic {
        Diagnostic::typing(call, format!("`{}` {complaint}", self.name)).hint(format!("write `{}`", self.usage()))
    }
}

impl<'s> Expander<'s> {
    pub(super) fn call_builtin(
        &mut self,
        builtin: &Builtin,
        args: &[Evaluated<'s>],
        span: Span,
    ) -> Fallible<Value<'s>> {
        if !builtin.kind.takes_for() {
            builtin.check_count(args.len(), span)?;
        }
        let components = match builtin.kind {
            Kind::Summary(summary @ (Summary::Any | Summary::All)) if args.len() == 1 => {
                self.builder.summarize_parts(builtin.name, summary, &self.as_components(&args[0])?)?.into()
            }
            Kind::Reduction(kind @ (ReductionKind::Minimum | ReductionKind::Maximum)) if args.len() > 1 => {
                let name = if kind == ReductionKind::Minimum { "min" } else { "max" };
                let error = builtin.misuse_error("needs a `for`", span);
                return Err(error.hint(format!("to choose between values, write `{name}(a, b)`")).into());
            }
            Kind::Reduction(_) | Kind::Summary(_) => return Err(builtin.misuse_error("needs a `for`", span).into()),
            Kind::Vector(expand) => {
                let args = self.as_all_components(args)?;
                let mut operands = args.iter().flat_map(|arg| &arg.operands);
                operands.try_for_each(|&operand| self.builder.expect_number(operand, builtin.name))?;
                Components { span, ..expand(&mut self.builder, &args, span)? }
            }
            Kind::Extended if self.builder.is_boundary(self.as_func(&args[0])?) => return Ok(args[0].value.clone()),
            Kind::Extended => return self.boundary("repeat_edge", Boundary::RepeatEdge, args, span),
            Kind::Len => Operand::int(self.as_components(&args[0])?.shape.parts().len().max(1) as u64, span).into(),
            Kind::Dimensions => {
                Operand::int(self.builder.pipeline.funcs[self.as_func(&args[0])?].vars.len() as u64, span).into()
            }
            Kind::Extent => {
                let (func, written) = (self.as_func(&args[0])?, self.source_text(args[0].span));
                let dimension = self.constant_integer(&args[1], "the dimension in `extent`")?;
                if is_in_standard_module(span) {
                    self.builder.expect_origin(func, span)?;
                }
                self.builder.extent(func, written, dimension, span)?.into()
            }
            Kind::Boundary(boundary) => return self.boundary(builtin.name, boundary, args, span),
            Kind::Iterate => return self.iterate(None, args, span),
            Kind::IterateUntil => return self.iterate(Some(&args[0]), &args[1..], span),
            Kind::Grad => return self.gradient(&args[0], &args[1], span),
            Kind::Rev => {
                let range = self.as_range(&args[0])?;
                return Ok(Value::Range(Rc::new(OperandRange { reversed: !range.reversed, ..range })));
            }
            Kind::Function(function) => {
                let args = self.as_all_components(args)?;
                self.builder.componentwise(&Vec::from_iter(&args), span, &mut |builder, operands| {
                    builder.apply(function, builtin.name, operands, span)
                })?
            }
            Kind::Select => self.select(args, span)?,
            Kind::Mux => {
                let arms = self.as_all_components(&args[1..])?;
                self.builder.mux_componentwise(self.as_components(&args[0])?, &arms, span)?
            }
            Kind::Print => self.print(Operand::constant(Constant::Bool(true), span), args, span)?,
            Kind::PrintWhen => self.print(self.as_operand(&args[0])?, &args[1..], span)?,
            Kind::Require => self.require(args, span)?,
        };
        Ok(Value::Components(components))
    }

    fn select(&mut self, args: &[Evaluated<'s>], span: Span) -> Fallible<Components> {
        let (pairs, last) = args.as_chunks::<2>();
        let conditions =
            pairs.iter().map(|[condition, _]| self.as_components(condition)).collect::<Fallible<Vec<_>>>()?;
        let arms = pairs.iter().map(|[_, arm]| arm).chain(last).map(|arm| self.as_components(arm));
        Ok(self.builder.select_componentwise(&conditions, &arms.collect::<Fallible<Vec<_>>>()?, span)?)
    }

    fn message_args(&self, args: &[Evaluated<'s>]) -> Fallible<Vec<MessageArg<'s>>> {
        let message_args = args.iter().map(|arg| match arg.value {
            Value::String(text) => Ok(MessageArg::Text(string::value(text))),
            _ => self.as_components(arg).map(MessageArg::Components),
        });
        message_args.collect()
    }

    /// The value that a `print` or a `require` gives.
    fn returned_value(&self, arg: &Evaluated) -> Fallible<Components> {
        let Value::String(_) = arg.value else { return self.as_components(arg) };
        Err(self.mismatch(arg, "the value to give", Some("the value comes first, and the strings after it".into())))
    }

    fn print(&mut self, when: Operand, args: &[Evaluated<'s>], span: Span) -> Fallible<Components> {
        Ok(self.builder.report(
            ReportKind::Print,
            when,
            &self.returned_value(&args[0])?,
            &self.message_args(args)?,
            span,
        )?)
    }

    fn require(&mut self, args: &[Evaluated<'s>], span: Span) -> Fallible<Components> {
        let holds = self.as_operand(&args[0])?;
        self.builder.expect_bool(holds, "a condition")?;
        let fails = self.builder.prefix(Prefix::Not, holds, holds.span)?;
        let message = match &args[2..] {
            [] => vec![MessageArg::Text(self.source_text(holds.span).into()), MessageArg::Text("is false".into())],
            message => self.message_args(message)?,
        };
        Ok(self.builder.report(ReportKind::Failure, fails, &self.returned_value(&args[1])?, &message, span)?)
    }

    fn boundary(&mut self, name: &str, boundary: Boundary, args: &[Evaluated<'s>], span: Span) -> Fallible<Value<'s>> {
        let (source, written) = (self.as_func(&args[0])?, self.source_text(args[0].span));
        let exterior = (boundary == Boundary::ConstantExterior).then(|| self.as_components(&args[1])).transpose()?;
        let given = &args[1 + usize::from(exterior.is_some())..];
        let ranges = match given {
            [] => self.builder.default_ranges(source, span)?.ok_or_else(|| {
                let value = if exterior.is_some() { " 0," } else { "" };
                Diagnostic::typing(span, format!("`{written}` is a Func, which has no edges, so `{name}` needs ranges"))
                    .hint(format!("give one for each leading dimension: `{name}({written},{value} 0..W, 0..H)`"))
            })?,
            [leading @ .., Evaluated { value: Value::Ellipsis, .. }] | leading => {
                let is_bounded = |arg: &Evaluated| !matches!(arg.value, Value::Unbounded);
                leading
                    .iter()
                    .map(|arg| is_bounded(arg).then(|| self.as_range(arg)).transpose())
                    .collect::<Fallible<_>>()?
            }
        };
        if ranges.len() > self.builder.pipeline.funcs[source].vars.len() {
            self.builder.expect_dimensions(source, written, ranges.len(), "range", span)?;
        }
        let func = self.builder.boundary_condition((name, boundary), source, &ranges, exterior, span)?;
        self.record_origin(func);
        Ok(Value::Func(func))
    }
}
