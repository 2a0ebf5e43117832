//! `split_off`: moves the stages before an update into a Func of their own, so that each part can have its own place.

use tintype_ir::FuncId;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::rewrite::{call_components, copy_vars, definition, redirect_calls, substitute_vars};

use super::loops::Subject;
use super::{Origin, Schedule};

impl Schedule {
    /// Gives the Func of the earlier stages, whose values become the first definition of the subject's.
    pub(super) fn split_off(&mut self, Subject { func, stage, span }: Subject) -> Result<FuncId, Diagnostic> {
        let (whole, own) = (self.func(func).clone(), self.of(func));
        if stage == 0 {
            let hint = format!("apply it to an update, as in `{}.split_off()`", self.stage_name(func, 1));
            return Err(Diagnostic::schedule(span, "no stage comes before a first definition").hint(hint));
        }
        let is_scheduled = |earlier: &usize| own.nests[*earlier].written_at.is_some() || own.nests[*earlier].is_merge;
        if let Some(earlier) = (0..stage).find(is_scheduled).or(own.inlines_definition.then_some(1)) {
            let message =
                format!("`split_off` must come before the directives for `{}`", self.stage_name(func, earlier));
            return Err(Diagnostic::schedule(span, message));
        }

        let (vars, point) = copy_vars(&mut self.pipeline, &whole.vars);
        let copies = whole.vars.iter().copied().zip(point).collect();
        let stages =
            whole.stages[..stage].iter().map(|it| substitute_vars(&mut self.pipeline.exprs, it, &copies)).collect();
        let before = self.declare(format!("{}.before({})", whole.name, stage - 1), whole.span, vars, whole.types);
        self.pipeline.funcs[before].stages = stages;
        redirect_calls(&mut self.pipeline, before, &[func], before);
        self.register(before, Some(Origin::Partial { of: func }));

        let (args, span) = (whole.stages[0].args.clone(), whole.stages[stage].span);
        let values = call_components(&mut self.pipeline, before, &args, span);
        self.pipeline.funcs[func].stages.splice(..stage, [definition(args, values, span)]);
        self.of_mut(func).nests.drain(1..stage);
        Ok(before)
    }
}
