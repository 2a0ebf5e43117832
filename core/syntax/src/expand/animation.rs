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
        let name = self.source_name(source, env)?;
        let driver = Driver::named(&name).ok_or_else(|| unknown_driver(&name, source.span))?;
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
            let hint = if Driver::named(name).is_some() {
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

fn unknown_driver(name: &str, span: Span) -> Diagnostic {
    let error = Diagnostic::name(span, format!("a param can't come from `{name}`"));
    let respelled = [("mouse", "pointer"), ("time", "clock"), ("scroll", "wheel"), ("pointer.wheel", "wheel")];
    let respelled = respelled.into_iter().chain([("camera", "video"), ("keyboard", "key"), ("arrow", "")]);
    let meant = respelled.fold(name.to_lowercase(), |name, (theirs, ours)| name.replace(theirs, ours));
    let exact = Driver::named(&meant).or_else(|| Driver::named(&format!("key.{meant}"))).map(Driver::name);
    if meant.starts_with("key") {
        // Any short name is close to some letter's key, so those are no suggestions.
        let words = Driver::with_keys().map(Driver::name).filter(|name| name.len() > "key[0]".len());
        return with_suggestion(error, exact.or_else(|| closest(&meant, words))).hint(
            "the keys are `key.left`, `key.right`, `key.up`, `key.down`, `key.space`, `key.enter`, `key.a` to `key.z` \
             and `key[0]` to `key[9]`",
        );
    }
    let names = Driver::ALL.map(Driver::name);
    let hint = format!("it can come from {}, or a key such as `key.left`", quoted_list(names));
    with_suggestion(error, exact.or_else(|| closest(&meant, names))).hint(hint)
}
