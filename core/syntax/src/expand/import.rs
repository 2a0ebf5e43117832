//! Imported modules, and which file an error or a piece of the IR is blamed on.

use tintype_ir::Iteration;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::suggest::{closest, quoted_list, with_suggestion};

use super::Expander;
use super::lookup::keys;
use super::scope::{Env, ScopeId};
use super::value::Value;
use crate::ast::{Import, Name};
use crate::diagnostics::{Failure, Fallible};
use crate::source_map::is_in_standard_module;

/// How much had been built when a call began.
pub struct Checkpoint {
    exprs: usize,
    reductions: usize,
    funcs: usize,
    vars: usize,
    warnings: usize,
}

impl<'s> Expander<'s> {
    /// Expands every imported file, once, in a scope of its own.
    pub(super) fn run_modules(&mut self) {
        for program in &self.modules.programs[..self.modules.programs.len() - 1] {
            let scope = self.scopes.root();
            self.module_scopes.push(scope);
            // Errors are reported where they arise.
            let _ = self.run(&program.statements, Env::inner(scope), false);
        }
    }

    pub(super) fn import(&mut self, import: &Import<'s>, span: Span, env: Env) -> Fallible<()> {
        let target = self
            .modules
            .targets
            .get(&import.name.span)
            .ok_or_else(|| Diagnostic::definition(span, "`import` belongs at the top level, outside any braces"))?;
        let scope = self.module_scopes[target.ok_or(Failure::Reported)?];
        self.bind(env.scope, import.name, Value::Module(scope))?;
        self.name_funcs_of_module(scope, import.name.text, env);
        Ok(())
    }

    /// `module.name`, where `scope` is that of the module.
    pub(super) fn module_member(
        &self,
        (module, scope): (&str, ScopeId),
        Name { text, span }: Name<'s>,
        is_indexed: bool,
    ) -> Fallible<Value<'s>> {
        let found = keys(text, is_indexed).into_iter().find_map(|key| self.scopes.own(scope, key));
        let error = |message| Diagnostic::name(span, message);
        Err(match found.map(|binding| &binding.value) {
            Some(Value::Module(_)) => error(format!("`{module}` only imports `{text}`")).hint("import it here too"),
            Some(_) if text.starts_with('_') => error(format!("`{text}` is private to `{module}`"))
                .hint("a name that starts with `_` can be used only in its own file"),
            Some(value) => return Ok(value.clone()),
            None if self.is_poisoned(text) => return Err(Failure::Reported),
            None => {
                let all = self.scopes.all_own(scope).into_iter().filter(|it| !matches!(it.1.value, Value::Module(_)));
                let names: Vec<&str> = all.map(|it| it.0.text()).filter(|name| !name.starts_with('_')).collect();
                let error = error(format!("`{module}` has nothing named `{text}` in it"));
                match closest(text, names.iter().copied()).or(names.iter().copied().find(|it| text.starts_with(it))) {
                    None if !names.is_empty() => error.hint(format!("it has {}", quoted_list(names))),
                    near => with_suggestion(error, near),
                }
            }
        }
        .into())
    }

    /// Shows the calls that led to a diagnostic. One inside a standard module moves to the caller's own code.
    pub(super) fn trace(&self, mut diagnostic: Diagnostic) -> Diagnostic {
        let own_call = self.calls.iter().rfind(|(_, call)| !is_in_standard_module(*call));
        if let Some((inside, &(def, call))) = diagnostic.span.filter(|&it| is_in_standard_module(it)).zip(own_call) {
            diagnostic.labels.insert(0, (inside, format!("here, inside `{}`", def.text)));
            (diagnostic.span, diagnostic.fixes) = (Some(call), vec![]);
        }
        if let Some(&(def, call)) = self.calls.first().filter(|first| diagnostic.span != Some(first.1)) {
            diagnostic.labels.push((call, format!("in this call of `{}`", def.text)));
        }
        diagnostic
    }

    pub(super) fn checkpoint(&self) -> Checkpoint {
        let (pipeline, warnings) = (&self.builder.pipeline, self.builder.warnings.warning_count());
        let (exprs, reductions) = (pipeline.exprs.len(), pipeline.exprs.reductions.len());
        Checkpoint { exprs, reductions, funcs: pipeline.funcs.len(), vars: pipeline.vars.len(), warnings }
    }

    /// Ends the `call` of a `def` in another file, while it is still among the calls under way.
    ///
    /// What a standard module built takes the span of the call, so that later phases point at the caller's own code.
    pub(super) fn blame_call(&mut self, call: Span, since: Checkpoint) {
        if is_in_standard_module(call) {
            return;
        }
        for warning in self.builder.warnings.take_warnings(since.warnings) {
            let is_untraced = warning.span.is_some_and(|span| span.file() != 0)
                && warning.labels.iter().all(|label| label.0.file() != 0);
            self.builder.warnings.add(if is_untraced { self.trace(warning) } else { warning });
        }
        let pipeline = &mut self.builder.pipeline;
        let mut blame = |span: &mut Span| *span = if is_in_standard_module(*span) { call } else { *span };
        pipeline.exprs.spans_from(since.exprs).for_each(&mut blame);
        pipeline.exprs.reductions.raw[since.reductions..].iter_mut().for_each(|it| blame(&mut it.span));
        pipeline.exprs.loops.iter_mut().for_each(|it| blame(&mut it.span));
        pipeline.vars.raw[since.vars..].iter_mut().for_each(|var| blame(&mut var.span));
        let is_new = |iteration: &&mut Iteration| iteration.counter.index() >= since.funcs;
        pipeline.iterations.iter_mut().filter(is_new).for_each(|iteration| blame(&mut iteration.span));
        for func in &mut pipeline.funcs.raw[since.funcs..] {
            blame(&mut func.span);
            func.stages.iter_mut().for_each(|stage| blame(&mut stage.span));
        }
    }
}
