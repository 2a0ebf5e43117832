//! `from` clauses: what animates a param, and which output feeds back into an input.

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::suggest::{closest, pluralize, quoted_list, with_suggestion};
use tintype_ir::{Driver, FuncId, Source, Type};

use super::Expander;
use super::scope::Env;
use crate::ast::{Declaration, Expr, ExprKind};
use crate::diagnostics::{Failure, Fallible};

/// An input, and the output that its `from` names.
pub struct Feedback {
    input: FuncId,
    output: String,
    span: Span,
}

impl<'s> Expander<'s> {
    pub(super) fn driver(&mut self, param: &Declaration, source: &'s Expr<'s>, ty: Type, env: Env) -> Fallible<Driver> {
        let (name, names) = (self.source_name(source, env)?, Driver::ALL.map(Driver::name));
        let Some(driver) = Driver::ALL.into_iter().find(|driver| driver.name() == name) else {
            let error = Diagnostic::name(source.span, format!("a param can't come from `{name}`"));
            let meant = name.replace("mouse", "pointer").replace("time", "clock");
            let near = names.into_iter().find(|name| *name == meant).or_else(|| closest(&meant, names));
            return Err(with_suggestion(error, near).hint(format!("it can come from {}", quoted_list(names))).into());
        };
        if driver.types().contains(&ty) {
            return Ok(driver);
        }
        let types: Vec<String> = driver.types().iter().map(|ty| format!("`{ty}`")).collect();
        let message = format!("a param from `{name}` must be {}, not `{ty}`", types.join(" or "));
        Err(Diagnostic::typing(param.ty.span, message).replace_with(driver.types()[0].name()).into())
    }

    pub(super) fn record_feedback(&mut self, input: FuncId, source: &'s Expr<'s>, env: Env) -> Fallible<()> {
        let output = self.source_name(source, env)?;
        self.feedbacks.push(Feedback { input, output, span: source.span });
        Ok(())
    }

    fn source_name(&mut self, source: &'s Expr<'s>, env: Env) -> Fallible<String> {
        if matches!(source.kind, ExprKind::Name(_) | ExprKind::Member(..) | ExprKind::Index(..)) {
            return self.path(source, env);
        }
        let hint = "write `from clock` for a param, or `from next` for an input that the output `next` feeds";
        Err(Diagnostic::syntax(source.span, "`from` takes a name alone").hint(hint).into())
    }

    pub(super) fn connect_feedbacks(&mut self) {
        for feedback in std::mem::take(&mut self.feedbacks) {
            match self.feeding_output(&feedback) {
                Ok(output) => {
                    if let Source::Input(input) = &mut self.builder.pipeline.funcs[feedback.input].source {
                        input.fed_by = Some(output);
                    }
                }
                Err(failure) => _ = self.report(failure),
            }
        }
    }

    /// Checks the type and the rank. Extents are checked later, once the sizes are bound.
    fn feeding_output(&self, Feedback { input, output: name, span }: &Feedback) -> Fallible<usize> {
        let (outputs, funcs) = (&self.builder.pipeline.outputs, &self.builder.pipeline.funcs);
        let Some(index) = outputs.iter().position(|output| output.name == *name) else {
            // The `output` statement may be one that failed.
            if self.diagnostics.has_errors() {
                return Err(Failure::Reported);
            }
            let error = Diagnostic::name(*span, format!("`{name}` is not an output, so it can't feed an input"));
            let hint = if Driver::ALL.iter().any(|driver| driver.name() == name) {
                format!("`from {name}` belongs to a `param`")
            } else {
                format!("add `output {name}[...]`, with the extents of `{}`", funcs[*input].name)
            };
            return Err(with_suggestion(error, closest(name, outputs.iter().map(|it| &*it.name))).hint(hint).into());
        };
        let [expected, given] =
            [*input, outputs[index].func].map(|func| (funcs[func].types[0], funcs[func].vars.len()));
        if expected == given {
            return Ok(index);
        }
        let [expected, given] =
            [expected, given].map(|(ty, rank)| format!("`{ty}` in {}", pluralize(rank, "dimension")));
        Err(Diagnostic::typing(*span, format!("`{name}` can't feed `{}`, which is {expected}", funcs[*input].name))
            .label(outputs[index].span, format!("this is {given}"))
            .hint("an input and the output that feeds it have the same type and extents")
            .into())
    }
}
