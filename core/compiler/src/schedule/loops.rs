//! The directives that transform one stage's loop nest, with their legality checks.

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::limits::MAX_STAGE_LOOPS;
use tintype_ir::{FuncId, LoopKind, LoopName, Number};

use super::Schedule;
use super::apply::resolve_distinct;
use super::dependence::{accumulations, can_be_atomic};
use super::nest::{AxisId, Dependence, LoopNest, Privatization};

/// One for each bank of workgroup memory.
pub(crate) const MAX_PRIVATE_COPIES: i64 = 32;

/// The stage that a directive applies to.
#[derive(Clone, Copy)]
pub(super) struct Subject {
    pub func: FuncId,
    pub stage: usize,
    /// The directive's, if it was written.
    pub span: Option<Span>,
}

impl Schedule {
    pub(super) fn nest(&self, subject: Subject) -> &LoopNest {
        &self.of(subject.func).nests[subject.stage]
    }

    pub(super) fn edit_nest(&mut self, subject: Subject) -> &mut LoopNest {
        let nest = &mut self.of_mut(subject.func).nests[subject.stage];
        nest.written_at = nest.written_at.or(subject.span);
        nest
    }

    pub(super) fn find_loop(&self, subject: Subject, LoopName { var, span }: &LoopName) -> Result<AxisId, Diagnostic> {
        let nest = self.nest(subject);
        nest.find(var).ok_or_else(|| {
            let stage = self.stage_name(subject.func, subject.stage);
            let mut error = Diagnostic::schedule(*span, format!("`{stage}` has no loop `{var}`"));
            let other_stage = self.of(subject.func).nests.iter().position(|other| other.find(var).is_some());
            if nest.has_ever_had(var) {
                error = error.hint(format!("an earlier directive has replaced `{var}`"));
            } else if let Some(stage) = other_stage {
                error = error.hint(format!("`{}` has one", self.stage_name(subject.func, stage)));
            }
            error.hint(format!("its loops, innermost first: {}", nest.names()))
        })
    }

    /// A new loop may take the name of one that it replaces, but of no other.
    pub(super) fn check_new_name(
        &self,
        subject: Subject,
        name: &LoopName,
        replaced: &[AxisId],
    ) -> Result<(), Diagnostic> {
        match self.nest(subject).find(&name.var) {
            Some(existing) if !replaced.contains(&existing) => {
                let stage = self.stage_name(subject.func, subject.stage);
                Err(Diagnostic::schedule(name.span, format!("`{stage}` already has a loop `{}`", name.var))
                    .hint("give the new loop another name"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn split(
        &mut self,
        subject: Subject,
        whole: &LoopName,
        [outer, inner]: [&LoopName; 2],
        factor: Number,
    ) -> Result<(), Diagnostic> {
        let axis = self.find_loop(subject, whole)?;
        let factor = self.positive(factor, "a split's factor")?;
        // The compiler adds only a few loops, and must be able to add them to any written nest.
        if let Some(span) = subject.span {
            MAX_STAGE_LOOPS.check(self.nest(subject).loops.len() + 1, span)?;
        }
        if outer.var == inner.var {
            return Err(Diagnostic::schedule(inner.span, format!("both parts of the split are named `{}`", inner.var)));
        }
        self.check_new_name(subject, outer, &[axis])?;
        self.check_new_name(subject, inner, &[axis])?;
        let nest = self.edit_nest(subject);
        let (outer_axis, inner_axis) = nest.split(axis, outer.var.clone(), inner.var.clone(), factor);
        for (axis, name) in [(outer_axis, outer), (inner_axis, inner)] {
            if name.var != whole.var {
                nest.axes[axis].has_generated_name = name.span.is_none();
            }
        }
        Ok(())
    }

    /// `unroll(v, n)` and `vectorize(v, n)`.
    pub(super) fn split_lanes(
        &mut self,
        subject: Subject,
        whole: &LoopName,
        lanes: Number,
        kind: LoopKind,
    ) -> Result<(), Diagnostic> {
        let nest = self.nest(subject);
        let lane = LoopName::from(nest.lane_var(&whole.var, nest.axes.len()));
        self.split(subject, whole, [whole, &lane], lanes)?;
        self.mark(subject, [&lane], kind)
    }

    pub(super) fn mark<'n>(
        &mut self,
        subject: Subject,
        names: impl IntoIterator<Item = &'n LoopName>,
        kind: LoopKind,
    ) -> Result<(), Diagnostic> {
        for name in names {
            let axis = self.find_loop(subject, name)?;
            let axis = &mut self.edit_nest(subject).axes[axis];
            (axis.kind, axis.marked_at) = (kind, subject.span);
        }
        Ok(())
    }

    pub(super) fn gpu_single_block(&mut self, subject: Subject, name: &LoopName) -> Result<(), Diagnostic> {
        let (nest, stage) = (self.nest(subject), self.stage_name(subject.func, subject.stage));
        if subject.stage > 0 {
            let hint = format!("compute `{0}` inside `{0}.in()`, and give that the block", self.name(subject.func));
            return Err(Diagnostic::schedule(subject.span, "`gpu_single_block` is not for updates").hint(hint));
        }
        if nest.single_block.is_some() {
            return Err(Diagnostic::schedule(subject.span, format!("`{stage}` already has a `gpu_single_block`")));
        }
        if nest.has_ever_had(&name.var) {
            let message = format!("`{stage}` has already had a loop `{}`", name.var);
            return Err(Diagnostic::schedule(name.span, message).hint("give the new loop another name"));
        }
        self.edit_nest(subject).add_single_block(name.var.clone());
        self.mark(subject, [name], LoopKind::GpuBlocks)
    }

    pub(super) fn fuse(
        &mut self,
        subject: Subject,
        inner: &LoopName,
        outer: &LoopName,
        fused: &LoopName,
    ) -> Result<(), Diagnostic> {
        let pair = [self.find_loop(subject, inner)?, self.find_loop(subject, outer)?];
        if pair[0] == pair[1] {
            return Err(Diagnostic::schedule(outer.span, format!("`{}` can't be fused with itself", outer.var)));
        }
        self.check_new_name(subject, fused, &pair)?;
        let carried = self.nest(subject).carried_loops();
        if pair.iter().all(|axis| carried.contains(axis)) && !carried.windows(2).any(|adjacent| adjacent == pair) {
            self.check_interchange(subject, pair)?;
        }
        self.edit_nest(subject).fuse(pair[0], pair[1], fused.var.clone());
        Ok(())
    }

    pub(super) fn reorder(&mut self, subject: Subject, names: &[LoopName]) -> Result<(), Diagnostic> {
        let axes = resolve_distinct(names, |name| self.find_loop(subject, name))?;
        let before = self.nest(subject).carried_loops();
        self.edit_nest(subject).reorder(&axes);
        let after = self.nest(subject).carried_loops();
        match before.into_iter().zip(after).find(|(old, new)| old != new) {
            Some((old, new)) => self.check_interchange(subject, [old, new]),
            None => Ok(()),
        }
    }

    /// Loops that carry a dependence may be interchanged only in an accumulation.
    fn check_interchange(&self, subject: Subject, pair: [AxisId; 2]) -> Result<(), Diagnostic> {
        if accumulations(&self.pipeline, subject.func, subject.stage).is_some() {
            return Ok(());
        }
        let [a, b] = pair.map(|axis| &self.nest(subject).axes[axis].var);
        let stage = self.stage_name(subject.func, subject.stage);
        let message = format!("this changes the order of the steps of `{a}` and `{b}` in `{stage}`");
        Err(Diagnostic::schedule(subject.span, message)
            .label(self.func(subject.func).stages[subject.stage].span, "a step here may depend on earlier ones")
            .hint("keep the `for` loops in their order; free variables may go anywhere among them"))
    }

    pub(super) fn atomic(&mut self, subject: Subject, directive: &str) -> Result<(), Diagnostic> {
        if self.nest(subject).axes.iter().all(|axis| axis.dependence != Dependence::Carried) {
            return Ok(());
        }
        let Subject { func, stage, span } = subject;
        let components = accumulations(&self.pipeline, func, stage)
            .ok_or_else(|| self.not_an_accumulation(func, stage, directive, span))?;
        if !can_be_atomic(&components, &self.func(func).types) {
            let reason = "has 64 bits, so only `+` and bitwise operators can be atomic";
            return Err(Diagnostic::schedule(span, format!("`{}` {reason}", self.stage_name(func, stage)))
                .hint("`rfactor` runs such an update in parallel"));
        }
        self.edit_nest(subject).atomic = true;
        Ok(())
    }

    pub(super) fn privatize(&mut self, subject: Subject, privatization: Privatization) -> Result<(), Diagnostic> {
        let copies = privatization.copies();
        if copies > MAX_PRIVATE_COPIES {
            let message = format!("`gpu_privatize` makes at most {MAX_PRIVATE_COPIES} copies, and this is {copies}");
            return Err(Diagnostic::schedule(subject.span, message));
        }
        self.atomic(subject, privatization.directive().spec().name)?;
        if self.nest(subject).atomic {
            self.edit_nest(subject).privatization = Some(privatization);
        }
        Ok(())
    }

    pub(super) fn not_an_accumulation(
        &self,
        func: FuncId,
        stage: usize,
        directive: &str,
        span: Option<Span>,
    ) -> Diagnostic {
        let (stage_name, name) = (self.stage_name(func, stage), self.name(func));
        let message = format!("`{directive}` can't apply to `{stage_name}`, whose steps must stay in order");
        Diagnostic::schedule(span, message)
            .label(self.func(func).stages[stage].span, "this update")
            .hint(format!("it must combine the old value by `+`, `*`, `min` or `max`, and read `{name}` nowhere else"))
    }
}
