//! Wrappers: Funcs that copy another, for `in` and for outputs that can't be computed straight into their buffer.

use tintype_ir::bounds::Regions;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::evaluate;
use tintype_ir::rewrite::{call_components, copy_vars, definition, narrow_to_output, redirect_calls};
use tintype_ir::{DirectiveKind, FuncId, Number, Source};

use super::{LoopLevel, Origin, Rewrite, Schedule};

impl Schedule {
    /// `func.in(reader)`, or `func.in()`. Asking again gives the same wrapper.
    pub(super) fn wrapper(&mut self, func: FuncId, reader: Option<FuncId>, span: Span) -> Result<FuncId, Diagnostic> {
        let origin = Origin::Wrapper { of: func, reader };
        if let Some(existing) = self.find_by_origin(origin) {
            return Ok(existing);
        }
        let name = format!("{}.in({})", self.name(func), reader.map_or("", |reader| self.name(reader)));
        let wrapper = self.copy_of(func, name, Some(origin));

        let Some(reader) = reader else {
            self.redirect_readers(func, wrapper);
            return Ok(wrapper);
        };
        let for_all = self.find_by_origin(Origin::Wrapper { of: func, reader: None }).filter(|&other| other != reader);
        let sources: Vec<FuncId> = std::iter::once(func).chain(for_all).collect();
        let mut found = false;
        for member in self.with_derived_funcs(reader).into_iter().filter(|&member| member != func) {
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

    /// Emits `func.in()`, for a wrapper that is to have the buffer while `func` is computed inside it. `None` if
    /// `func` has wrappers already. Call [`promote_wrappers`](Self::promote_wrappers) once `func` is placed.
    pub(crate) fn wrap_for_storage(&mut self, func: FuncId) -> Result<Option<FuncId>, Diagnostic> {
        if self.is_wrapped(func) {
            return Ok(None);
        }
        let wrapper = self.emit(func, DirectiveKind::InAll)?;
        self.store_in_order(wrapper, &self.of(func).storage_order.clone())?;
        Ok(Some(wrapper))
    }

    pub(crate) fn is_wrapped(&self, func: FuncId) -> bool {
        self.funcs.iter().any(|other| matches!(other.origin, Some(Origin::Wrapper { of, .. }) if of == func))
    }

    /// Gives `f.in()` the debug name and the outputs of each `f` that is computed inside it.
    pub(crate) fn promote_wrappers(&mut self) {
        for wrapper in self.pipeline.funcs.indices() {
            let Some(Origin::Wrapper { of: func, reader: None }) = self.of(wrapper).origin else { continue };
            let is_inside = match self.of(func).compute {
                Some((LoopLevel::At(host, _), _)) => host == wrapper,
                Some((LoopLevel::Inline, _)) => self.func(func).has_updates() || self.is_output(func),
                _ => false,
            };
            if is_inside {
                self.pipeline.funcs[wrapper].label = Some(self.func(func).debug_name().to_owned());
                let outputs = self.pipeline.outputs.iter_mut().filter(|output| output.func == func);
                outputs.for_each(|output| output.func = wrapper);
            }
        }
    }

    pub(super) fn output_copy(&mut self, func: FuncId, index: i64, span: Span) -> Result<FuncId, Diagnostic> {
        let is_own = |&index: &usize| self.pipeline.outputs.get(index).is_some_and(|output| output.func == func);
        let Some(index) = usize::try_from(index).ok().filter(is_own) else {
            return Err(Diagnostic::schedule(span, format!("output {index} is not `{}`", self.name(func)))
                .hint("outputs count from 0, in the order of their statements"));
        };
        let copy = self.copy_of(func, format!("{}.output", self.pipeline.outputs[index].name), None);
        self.compute_at(copy, LoopLevel::Root)?;
        narrow_to_output(&mut self.pipeline, index, copy);
        Ok(copy)
    }

    /// The Func that `func.output(n)` has made, if any.
    pub(crate) fn copied_to_output(&self, func: FuncId) -> Option<FuncId> {
        let is_copy = |rewrite: &&Rewrite| rewrite.func == func && matches!(rewrite.kind, DirectiveKind::Output { .. });
        self.rewrites.iter().find(is_copy)?.created
    }

    /// Gives each output a Func of its own whose storage is exactly the output, and returns the regions after that.
    pub(crate) fn isolate_outputs(&mut self, regions: Regions) -> Result<Regions, Diagnostic> {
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
            } else if !taken && self.is_result_with(func, &extents)? {
                continue;
            }
            self.emit(func, DirectiveKind::Output { number: Number::Literal(index as i64) })?;
            copied = true;
        }
        if copied { self.infer_regions() } else { Ok(regions) }
    }

    /// Whether `func` is an iteration's result with these extents. Its last round can then write the output's buffer.
    fn is_result_with(&self, func: FuncId, extents: &[usize]) -> Result<bool, Diagnostic> {
        let Source::State { iteration, extents: own } = &self.func(func).source else { return Ok(false) };
        Ok(self.pipeline.iterations[*iteration].carried.iter().any(|carried| carried.result == func)
            && evaluate::extents(&self.pipeline, &self.arguments, own)? == extents)
    }

    pub(super) fn find_by_origin(&self, origin: Origin) -> Option<FuncId> {
        self.pipeline.funcs.indices().find(|&func| self.of(func).origin == Some(origin))
    }

    pub(super) fn readers(&self, func: FuncId) -> Vec<FuncId> {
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
        let (vars, args) = copy_vars(&mut self.pipeline, &vars);
        let values = call_components(&mut self.pipeline, func, &args, span);
        let copy = self.declare(name, span, vars, types);
        self.pipeline.funcs[copy].stages.push(definition(args, values, span));
        self.register(copy, origin);
        copy
    }
}
