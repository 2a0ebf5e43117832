//! Wrappers: Funcs that copy another, for `in` and for outputs that can't be computed in place.

use super::print::RewriteKind;
use super::{LoopLevel, Origin, Schedule};
use tintype_ir::FuncId;
use tintype_ir::bounds::Regions;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::evaluate;
use tintype_ir::rewrite::{call_components, copy_vars, definition, narrow_to_output, redirect_calls};

impl Schedule {
    /// `func.in(reader)`, or `func.in()`. Asking again gives the same wrapper.
    pub fn wrapper(&mut self, func: FuncId, reader: Option<FuncId>, span: Span) -> Result<FuncId, Diagnostic> {
        let origin = Origin::Wrapper { of: func, reader };
        if let Some(existing) = self.made_by(origin) {
            return Ok(existing);
        }
        let name = format!("{}.in({})", self.name(func), reader.map_or("", |reader| self.name(reader)));
        let wrapper = self.copy_of(func, name, Some(origin));
        self.record(func, 0, RewriteKind::In(reader), Some(wrapper));
        let Some(reader) = reader else {
            self.redirect_readers(func, wrapper);
            return Ok(wrapper);
        };
        let for_all = self.made_by(Origin::Wrapper { of: func, reader: None }).filter(|&other| other != reader);
        let sources: Vec<FuncId> = std::iter::once(func).chain(for_all).collect();
        let mut found = false;
        for member in self.family(reader).into_iter().filter(|&member| member != func) {
            found |= redirect_calls(&mut self.pipeline, member, &sources, wrapper);
        }
        if !found {
            let readers = self.readers(func).into_iter().filter(|&other| other != wrapper);
            let names: Vec<String> = readers.map(|other| format!("`{}`", self.name(other))).collect();
            let error =
                Diagnostic::schedule(span, format!("`{}` doesn't call `{}`", self.name(reader), self.name(func)));
            return Err(if names.is_empty() {
                error
            } else {
                error.hint(format!("it is called by {}", names.join(", ")))
            });
        }
        Ok(wrapper)
    }

    /// `func.in()`, as a copy that takes the place of `func` for the outputs too. `None` if `func` has wrappers.
    pub fn stand_in(&mut self, func: FuncId) -> Option<FuncId> {
        if self.is_wrapped(func) {
            return None;
        }
        let copy = self.wrapper(func, None, self.func(func).span).ok()?;
        self.of_mut(copy).storage_order = self.of(func).storage_order.clone();
        self.hand_over(func, copy);
        Some(copy)
    }

    pub fn is_wrapped(&self, func: FuncId) -> bool {
        self.rewrites.iter().any(|rewrite| rewrite.func == func && matches!(rewrite.kind, RewriteKind::In(_)))
    }

    fn hand_over(&mut self, func: FuncId, copy: FuncId) {
        self.pipeline.funcs[copy].label = Some(self.func(func).debug_name().to_owned());
        self.pipeline.outputs.iter_mut().filter(|output| output.func == func).for_each(|output| output.func = copy);
    }

    /// Lets `f.in()` stand in for each `f` that is computed inside it.
    pub(super) fn settle_stand_ins(&mut self) {
        for copy in self.pipeline.funcs.indices() {
            let Some(Origin::Wrapper { of, reader: None }) = self.of(copy).origin else { continue };
            let is_inside = match self.of(of).compute {
                Some((LoopLevel::At(host, _), _)) => host == copy,
                Some((LoopLevel::Inline, _)) => self.func(of).has_updates() || self.is_output(of),
                _ => false,
            };
            if is_inside {
                self.hand_over(of, copy);
            }
        }
    }

    pub(super) fn written_output(&mut self, func: FuncId, index: i64, span: Span) -> Result<FuncId, Diagnostic> {
        let is_own = |&index: &usize| self.pipeline.outputs.get(index).is_some_and(|output| output.func == func);
        let Some(index) = usize::try_from(index).ok().filter(is_own) else {
            return Err(Diagnostic::schedule(span, format!("output {index} is not `{}`", self.name(func)))
                .hint("outputs count from 0, in the order of their statements"));
        };
        Ok(self.copy_for_output(index))
    }

    fn copy_for_output(&mut self, index: usize) -> FuncId {
        let (func, name) = (self.pipeline.outputs[index].func, &self.pipeline.outputs[index].name);
        let copy = self.copy_of(func, format!("{name}.output"), None);
        self.set_level(copy, LoopLevel::Root);
        narrow_to_output(&mut self.pipeline, index, copy);
        self.record(func, 0, RewriteKind::Output(index), Some(copy));
        copy
    }

    /// Gives each output a Func of its own whose storage is exactly the output. True if that took any copies.
    pub fn isolate_outputs(&mut self, regions: &Regions) -> Result<bool, Diagnostic> {
        let mut copied = false;
        for index in 0..self.pipeline.outputs.len() {
            let output = self.pipeline.outputs[index].clone();
            let (func, name) = (output.func, self.name(output.func));
            if let Some((LoopLevel::Inline | LoopLevel::At(..), span)) = self.of(func).compute {
                return Err(Diagnostic::schedule(
                    span,
                    format!("`{name}` is an output, so it is computed at the root"),
                )
                .label(output.span, "made an output here")
                .hint(format!("to compute a copy elsewhere for its readers, schedule `{name}.in()`")));
            }
            let extents = evaluate::extents(&self.pipeline, &self.arguments, &output.extents)?;
            let fills_output = regions.get(func).is_none_or(|found| {
                found
                    .stored
                    .iter()
                    .zip(&extents)
                    .all(|(range, &extent)| range.lo == 0 && range.extent() == extent as i64)
            });
            let taken = self.pipeline.outputs[..index].iter().any(|earlier| earlier.func == func);
            let has_its_type = !self.pipeline.is_wider_than_output(index);
            if self.func(func).is_computed() {
                let span = self.func(func).span;
                self.of_mut(func).compute.get_or_insert((LoopLevel::Root, span));
                if fills_output && has_its_type && !taken && self.of(func).storage_order.is_sorted() {
                    continue;
                }
            }
            self.copy_for_output(index);
            copied = true;
        }
        Ok(copied)
    }

    pub(super) fn made_by(&self, origin: Origin) -> Option<FuncId> {
        self.pipeline.funcs.indices().find(|&func| self.of(func).origin == Some(origin))
    }

    pub fn readers(&self, func: FuncId) -> Vec<FuncId> {
        let calls =
            |reader: FuncId, stage| self.pipeline.stage_callees(reader, stage).iter().any(|call| call.0 == func);
        let reads = |&reader: &FuncId| (0..self.func(reader).stages.len()).any(|stage| calls(reader, stage));
        self.pipeline.funcs.indices().filter(reads).collect()
    }

    fn redirect_readers(&mut self, func: FuncId, wrapper: FuncId) {
        for reader in self.readers(func) {
            if !matches!(self.of(reader).origin, Some(Origin::Wrapper { of, .. }) if of == func) {
                redirect_calls(&mut self.pipeline, reader, &[func], wrapper);
            }
        }
    }

    fn copy_of(&mut self, func: FuncId, name: String, origin: Option<Origin>) -> FuncId {
        let original = self.func(func);
        let (span, types, vars) = (original.span, original.types.clone(), original.vars.clone());
        let (vars, place) = copy_vars(&mut self.pipeline, &vars);
        let values = call_components(&mut self.pipeline, func, &place, span);
        let copy = self.declare(name, span, vars, types);
        self.pipeline.funcs[copy].stages.push(definition(place, values, span));
        self.register(copy, origin);
        copy
    }
}
