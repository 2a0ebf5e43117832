//! The schedule block, and the chains of directives in it.

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::limits::{MAX_DERIVED_FUNCS, MAX_DIRECTIVES};
use tintype_ir::suggest::{closest, quoted_list, with_suggestion};
use tintype_ir::{Directive, DirectiveSpec, Expansion, FuncRef, Primitive, WrittenSchedule};

use super::Expander;
use super::directive::{Counted, DirectiveCall, overload, usage_hint};
use super::scope::{Env, ScopeId};
use super::value::{Evaluated, Value};
use crate::ast::{Expr, Name, Statement, StatementKind};
use crate::diagnostics::{Failure, Fallible};

pub struct Scheduling {
    pub scope: ScopeId,
    directives: Vec<Directive>,
    derived_funcs: usize,
}

impl<'s> Expander<'s> {
    pub(super) fn keep_schedule(&mut self, statement: &'s Statement<'s>, env: Env) -> Fallible<()> {
        let keyword = |block: &Statement| Span { end: block.span.start + "schedule".len() as u32, ..block.span };
        if let Some((first, _)) = self.schedule_block {
            return Err(Diagnostic::schedule(keyword(statement), "a pipeline has at most one schedule")
                .label(keyword(first), "the first is here")
                .hint("put all the directives in one block")
                .into());
        }
        self.schedule_block = Some((statement, env));
        Ok(())
    }

    pub(super) fn run_schedule(&mut self) {
        let Some((Statement { kind: StatementKind::Schedule { auto, body }, .. }, env)) = self.schedule_block else {
            return;
        };
        self.namer.name_unreachable_funcs(&mut self.builder.pipeline);
        let scope = self.scopes.child(env.scope);
        self.scheduling = Some(Scheduling { scope, directives: vec![], derived_funcs: 0 });
        let had_errors = self.diagnostics.has_errors();
        // The errors have been recorded, and an editor can still use the directives that had none.
        let _ = self.run(body, Env::inner(scope), false);
        // It may name Funcs that only other sizes give, so each run's own expansion judges it.
        if !had_errors && self.builder.has_decided() && self.builder.values.stand_in_size.is_some() {
            self.diagnostics.clear_errors();
        }
        if let Some(done) = self.scheduling.take() {
            self.builder.pipeline.schedule = Some(WrittenSchedule { auto: *auto, directives: done.directives });
        }
    }

    /// Outside a schedule, no name is a directive.
    pub(super) fn directive_named(&self, name: &str) -> Option<&'static DirectiveSpec> {
        self.scheduling.as_ref().and_then(|_| DirectiveSpec::named(name))
    }

    pub(super) fn stage(&mut self, expr: &'s Expr<'s>, env: Env) -> Fallible<(FuncRef, usize)> {
        match self.evaluate(expr, env)? {
            Evaluated { value: Value::Stage(func, stage), .. } => Ok((func, stage)),
            Evaluated { value: Value::String(literal), span } => {
                let name = crate::lexer::string::value(literal);
                let evaluated = self.builder.pipeline.funcs.iter_enumerated().find(|(_, func)| func.name == name);
                let missing = || {
                    Diagnostic::schedule(span, format!("no Func is called {literal}"))
                        .hint("a string gives a Func's name as the loop nest shows it")
                };
                Ok((FuncRef::Defined(evaluated.ok_or_else(missing)?.0), 0))
            }
            evaluated => Ok((FuncRef::Defined(self.as_func(&evaluated)?), 0)),
        }
    }

    /// `owner.name(args)`, where `span` leaves the owner out.
    pub(super) fn directive(
        &mut self,
        owner: &'s Expr<'s>,
        spec: &DirectiveSpec,
        args: &'s [Expr<'s>],
        span: Span,
        env: Env,
    ) -> Fallible<Value<'s>> {
        let (func, stage) = self.stage(owner, env)?;
        let call = DirectiveCall { spec: overload(spec, args.len(), span)?, func, args, span, env };
        let kinds = match call.spec.expansion {
            Expansion::Update => return Ok(Value::Stage(func, self.ordinal(call, Counted::Updates)? + 1)),
            Expansion::Tile { on_gpu, .. } => self.tile(call, on_gpu)?,
            Expansion::Primitive { .. } => vec![self.primitive_directive(call)?],
        };
        let returns = call.spec.returns_func();
        self.consume_fuel(8 * args.len(), span)?;
        let Scheduling { directives, derived_funcs, .. } = self.scheduling.as_mut().ok_or(Failure::Reported)?;
        *derived_funcs += usize::from(returns);
        MAX_DERIVED_FUNCS.check(*derived_funcs, span)?;
        MAX_DIRECTIVES.check(directives.len() + kinds.len(), span)?;
        let result =
            if returns { Value::Stage(FuncRef::Returned(directives.len()), 0) } else { Value::Stage(func, stage) };
        directives.extend(kinds.into_iter().map(|kind| Directive { func, stage, kind, span: Some(span) }));
        Ok(result)
    }

    /// The error for `f.name`, which is none of `members`, if a directive seems to be meant.
    pub(super) fn misused_directive(&self, Name { text, span }: Name, members: &[&str]) -> Option<Diagnostic> {
        let names = DirectiveSpec::distinct().map(|spec| spec.name);
        let (message, hint) = match (DirectiveSpec::named(text), &self.scheduling) {
            (None, None) => return None,
            (Some(_), None) => {
                (format!("`{text}` is a directive"), "directives go in a `schedule { ... }` block".to_owned())
            }
            (Some(spec), Some(_)) => (format!("`{text}` needs its brackets"), usage_hint(spec)),
            (None, Some(_)) => {
                let near = if text == "parallel" {
                    Some(Primitive::GpuBlocks.spec().name)
                } else {
                    closest(text, names.clone().chain(members.iter().copied()))
                };
                let message = format!("`{text}` is neither a directive nor an inner Func");
                let hint = match near {
                    Some(_) => return Some(with_suggestion(Diagnostic::schedule(span, message), near)),
                    None if members.is_empty() => {
                        format!("the directives are {}", names.collect::<Vec<_>>().join(", "))
                    }
                    None => format!("the `def` that made this Func defines {}", quoted_list(members)),
                };
                (message, hint)
            }
        };
        Some(Diagnostic::schedule(span, message).hint(hint))
    }
}
