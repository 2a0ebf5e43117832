//! The schedule block, and the chains of directives in it.

use rustc_hash::FxHashMap;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::limits::{MAX_DERIVED_FUNCS, MAX_DIRECTIVES};
use tintype_ir::suggest::{closest, quoted_list, with_suggestion};
use tintype_ir::{Directive, DirectiveKind, FuncId, FuncRef, LoopName, WrittenSchedule};

use super::Expander;
use super::directive::{FORMS, Form};
use super::scope::{Env, ScopeId};
use super::value::{Evaluated, Value};
use crate::ast::{Expr, Name, Statement, StatementKind};
use crate::diagnostics::{Failure, Fallible};

pub struct Scheduling {
    pub scope: ScopeId,
    directives: Vec<Directive>,
    made_funcs: usize,
    /// How many lanes have been split from each loop name of a stage. All returned Funcs share one count.
    lanes: FxHashMap<(Option<(FuncId, usize)>, String), usize>,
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
        self.scheduling = Some(Scheduling { scope, directives: vec![], made_funcs: 0, lanes: FxHashMap::default() });
        // What is left of a schedule with faults still serves an editor.
        let _ = self.run(body, Env::inner(scope), false);
        if let Some(done) = self.scheduling.take() {
            self.builder.pipeline.schedule = Some(WrittenSchedule { auto: *auto, directives: done.directives });
        }
    }

    /// Outside a schedule, no name is a directive.
    pub(super) fn directive_named(&self, name: &str) -> Option<&'static Form> {
        FORMS.iter().find(|form| self.scheduling.is_some() && form.name == name)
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
        form: &Form,
        args: &'s [Expr<'s>],
        span: Span,
        env: Env,
    ) -> Fallible<Value<'s>> {
        let (func, stage) = self.stage(owner, env)?;
        form.check_count(args.len(), span)?;
        if form.name == "update" {
            let update = self.ordinal(func, "update", args.first(), span, env)?;
            return Ok(Value::Stage(func, update + 1));
        }
        let kinds = self.primitives((func, stage), form, args, span, env)?;
        let returns = kinds.iter().any(DirectiveKind::returns_func);
        self.consume_fuel(8 * args.len(), span)?;
        let Scheduling { directives, made_funcs, .. } = self.scheduling.as_mut().ok_or(Failure::Reported)?;
        *made_funcs += usize::from(returns);
        MAX_DERIVED_FUNCS.check(*made_funcs, span)?;
        MAX_DIRECTIVES.check(directives.len() + kinds.len(), span)?;
        let result =
            if returns { Value::Stage(FuncRef::Returned(directives.len()), 0) } else { Value::Stage(func, stage) };
        directives.extend(kinds.into_iter().map(|kind| Directive { func, stage, kind, span }));
        Ok(result)
    }

    /// The `n` of `update(n)` or `reduction(n)`. What a returned Func has is known only once the schedule is applied.
    pub(super) fn ordinal(
        &mut self,
        func: FuncRef,
        noun: &str,
        arg: Option<&'s Expr<'s>>,
        span: Span,
        env: Env,
    ) -> Fallible<usize> {
        let evaluated = arg.map(|arg| self.evaluate(arg, env)).transpose()?;
        let n =
            evaluated.map_or(Ok(0), |evaluated| self.constant_integer(&evaluated, &format!("`{noun}`'s argument")))?;
        let (name, count) = match func {
            FuncRef::Returned(_) => ("this Func".to_owned(), MAX_DIRECTIVES.max),
            FuncRef::Defined(func) => {
                let func = &self.builder.pipeline.funcs[func];
                let count = if noun == "update" { func.stages.len().saturating_sub(1) } else { func.reductions.len() };
                (format!("`{}`", func.name), count)
            }
        };
        usize::try_from(n).ok().filter(|&n| n < count).ok_or_else(|| {
            let error = Diagnostic::schedule(span, format!("{name} has no {noun} {n}"));
            let hint = match (func, count) {
                (_, 0) if noun == "update" => {
                    "it has none; for a `sum` or the like in it, use `reduction(0)`".to_owned()
                }
                (_, 0) => "it has none".to_owned(),
                (FuncRef::Returned(_), _) => format!("the first is `{noun}(0)`"),
                _ => format!("they count from 0, and its last is `{noun}({})`", count - 1),
            };
            error.hint(hint).into()
        })
    }

    /// The inner loop that `unroll(v, n)` or `vectorize(v, n)` makes: `v.lane`, then `v.lane2` and so on.
    pub(super) fn lane_of(&mut self, (func, stage): (FuncRef, usize), whole: &LoopName) -> Fallible<LoopName> {
        let owner = if let FuncRef::Defined(func) = func { Some((func, stage)) } else { None };
        let lanes = &mut self.scheduling.as_mut().ok_or(Failure::Reported)?.lanes;
        let count = lanes.entry((owner, whole.text.clone())).or_default();
        *count += 1;
        let number = if *count == 1 { String::new() } else { count.to_string() };
        Ok(LoopName { text: format!("{}.lane{number}", whole.text), span: whole.span })
    }

    /// The error for `f.name`, which is none of `members`, if a directive seems to be meant.
    pub(super) fn misused_directive(&self, Name { text, span }: Name, members: &[&str]) -> Option<Diagnostic> {
        let names = FORMS.iter().map(|form| form.name);
        let (message, hint) = match (FORMS.iter().find(|form| form.name == text), &self.scheduling) {
            (None, None) => return None,
            (Some(_), None) => {
                (format!("`{text}` is a directive"), "directives go in a `schedule { ... }` block".to_owned())
            }
            (Some(form), Some(_)) => (format!("`{text}` needs its brackets"), form.hint()),
            (None, Some(_)) => {
                let near = if text == "parallel" {
                    Some("gpu_blocks")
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
