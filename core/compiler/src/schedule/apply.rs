//! Carries out written directives one by one, refusing each that is wrong in itself.

use super::dependence::accumulations;
use super::nest::{AxisId, Dependence, LoopNest};
use super::{LoopLevel, Schedule};
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::evaluate;
use tintype_ir::interval::Interval;
use tintype_ir::{Directive, DirectiveKind, ExprId, FuncId, FuncRef, LoopName};

/// A stage that a directive changes.
#[derive(Clone, Copy)]
struct Target {
    func: FuncId,
    stage: usize,
    span: Span,
}

impl Schedule {
    pub fn apply_all(&mut self, directives: &[Directive]) -> Result<(), Diagnostic> {
        let mut returned: Vec<FuncId> = Vec::with_capacity(directives.len());
        for directive in directives {
            let resolve = |func: FuncRef| match func {
                FuncRef::Defined(func) => func,
                FuncRef::Returned(index) => returned[index],
            };
            let result = self.apply(directive, &resolve)?;
            returned.push(result);
        }
        self.settle_stand_ins();
        Ok(())
    }

    /// Gives the Func that the directive returns.
    pub(super) fn apply(
        &mut self,
        directive: &Directive,
        resolve: &dyn Fn(FuncRef) -> FuncId,
    ) -> Result<FuncId, Diagnostic> {
        let (func, span) = (resolve(directive.func), directive.span);
        if let DirectiveKind::In(reader) = directive.kind {
            return self.wrapper(func, reader.map(resolve), span);
        }
        if let DirectiveKind::Output(index) = directive.kind {
            return self.written_output(func, self.number(index), span);
        }
        let target = Target { func, stage: directive.stage, span };
        self.check_target(target)?;
        let at = |host: FuncRef, name: &LoopName| Some((LoopLevel::At(resolve(host), name.text.clone()), span));
        match &directive.kind {
            DirectiveKind::ComputeRoot => self.of_mut(func).compute = Some((LoopLevel::Root, span)),
            DirectiveKind::ComputeInline => self.of_mut(func).compute = Some((LoopLevel::Inline, span)),
            DirectiveKind::ComputeAt(host, name) => self.of_mut(func).compute = at(*host, name),
            DirectiveKind::StoreRoot => self.of_mut(func).store = Some((LoopLevel::Root, span)),
            DirectiveKind::StoreAt(host, name) => self.of_mut(func).store = at(*host, name),
            DirectiveKind::Split { whole, outer, inner, factor } => {
                self.split(target, whole, [outer, inner], *factor)?
            }
            DirectiveKind::Fuse { inner, outer, fused } => self.fuse(target, inner, outer, fused)?,
            DirectiveKind::Reorder(names) => self.reorder(target, names)?,
            DirectiveKind::Mark(name, kind) => {
                let axis = self.find_loop(target, name)?;
                let axis = &mut self.edit(target).axes[axis];
                (axis.kind, axis.marked_at) = (*kind, Some(span));
            }
            DirectiveKind::GpuSingleThread => self.edit(target).single_thread = true,
            DirectiveKind::GpuShare => self.of_mut(func).shared = Some(span),
            DirectiveKind::GpuPrefetch => self.of_mut(func).prefetched = Some(span),
            DirectiveKind::InlineDefinition | DirectiveKind::Scan(_) if target.stage != 1 => {
                let hint = format!("apply it to `{}`", self.stage_name(func, 1));
                return Err(Diagnostic::schedule(span, "this directive is for a Func's first update").hint(hint));
            }
            DirectiveKind::InlineDefinition => self.inline_definition(func, span)?,
            DirectiveKind::Scan(steps) => return self.scan(func, self.positive(*steps, "a scan's block")?, span),
            DirectiveKind::Atomic => self.atomic(target)?,
            DirectiveKind::Bound { var, min, extent } => self.bound(target, var, *min, *extent)?,
            DirectiveKind::ReorderStorage(names) => self.reorder_storage(func, names)?,
            DirectiveKind::Rfactor { kept, var } => {
                let axis = self.find_loop(target, kept)?;
                return self.rfactor(func, target.stage, axis, &var.text, span);
            }
            DirectiveKind::Reduction(index) => return self.written_reduction(func, *index, span),
            DirectiveKind::In(_) | DirectiveKind::Output(_) => unreachable!("handled above"),
        }
        Ok(func)
    }

    fn check_target(&self, Target { func, stage, span }: Target) -> Result<(), Diagnostic> {
        let (name, stages) = (self.name(func), self.func(func).stages.len());
        if stages == 0 {
            return Err(Diagnostic::schedule(span, format!("`{name}` is data, not a Func, so it has no schedule"))
                .hint(format!("schedule a copy of it: `{name}.in()`")));
        }
        if stage >= stages {
            let hint = match stages {
                1 => format!("`{name}` has only its first definition; a reduction in it is `{name}.reduction(0)`"),
                _ => format!("updates count from 0, so its last is `update({})`", stages - 2),
            };
            return Err(Diagnostic::schedule(span, format!("`{name}` has no `update({})`", stage - 1)).hint(hint));
        }
        Ok(())
    }

    /// A stage as a schedule names it.
    pub fn stage_name(&self, func: FuncId, stage: usize) -> String {
        match stage {
            0 => self.name(func).to_owned(),
            _ => format!("{}.update({})", self.name(func), stage - 1),
        }
    }

    fn nest(&self, target: Target) -> &LoopNest {
        &self.of(target.func).nests[target.stage]
    }

    fn edit(&mut self, target: Target) -> &mut LoopNest {
        let nest = &mut self.of_mut(target.func).nests[target.stage];
        nest.written_at.get_or_insert(target.span);
        nest
    }

    fn find_loop(&self, target: Target, name: &LoopName) -> Result<AxisId, Diagnostic> {
        let nest = self.nest(target);
        nest.find(&name.text).ok_or_else(|| {
            let stage = self.stage_name(target.func, target.stage);
            let mut error = Diagnostic::schedule(name.span, format!("`{stage}` has no loop `{}`", name.text));
            let elsewhere = self.of(target.func).nests.iter().position(|other| other.find(&name.text).is_some());
            if nest.axes.iter().any(|axis| axis.name == name.text) {
                error = error.hint(format!("an earlier directive has replaced `{}`", name.text));
            } else if let Some(stage) = elsewhere {
                error = error.hint(format!("`{}` has one", self.stage_name(target.func, stage)));
            }
            error.hint(format!("its loops, innermost first: {}", nest.names()))
        })
    }

    /// A new loop may take the name of one that it replaces, but of no other.
    fn check_new_name(&self, target: Target, name: &LoopName, replaced: &[AxisId]) -> Result<(), Diagnostic> {
        match self.nest(target).find(&name.text) {
            Some(existing) if !replaced.contains(&existing) => {
                let stage = self.stage_name(target.func, target.stage);
                Err(Diagnostic::schedule(name.span, format!("`{stage}` already has a loop `{}`", name.text))
                    .hint("give the new loop another name"))
            }
            _ => Ok(()),
        }
    }

    fn number(&self, expr: ExprId) -> i64 {
        evaluate::constant(&self.pipeline, &self.arguments, expr).to_i64()
    }

    fn positive(&self, expr: ExprId, what: &str) -> Result<i64, Diagnostic> {
        let value = self.number(expr);
        if value < 1 {
            let span = self.pipeline.exprs[expr].span;
            return Err(Diagnostic::schedule(span, format!("{what} must be at least 1, and this is {value}")));
        }
        Ok(value)
    }

    fn split(
        &mut self,
        target: Target,
        whole: &LoopName,
        parts: [&LoopName; 2],
        factor: ExprId,
    ) -> Result<(), Diagnostic> {
        let (axis, [outer, inner]) = (self.find_loop(target, whole)?, parts);
        let factor = self.positive(factor, "a split's factor")?;
        tintype_ir::limits::MAX_STAGE_LOOPS.check(self.nest(target).loops.len() + 1, target.span)?;
        if outer.text == inner.text {
            return Err(Diagnostic::schedule(
                inner.span,
                format!("both parts of the split are named `{}`", inner.text),
            ));
        }
        self.check_new_name(target, outer, &[axis])?;
        match self.nest(target).find(&inner.text) {
            // `unroll(v, n)` names its inner loop `v.lane`, and may be applied to `v` again.
            Some(earlier) if inner.text.contains('.') => {
                self.edit(target).axes[earlier].name += &earlier.index().to_string()
            }
            _ => self.check_new_name(target, inner, &[axis])?,
        }
        self.edit(target).split(axis, &outer.text, &inner.text, factor);
        Ok(())
    }

    fn fuse(&mut self, target: Target, inner: &LoopName, outer: &LoopName, fused: &LoopName) -> Result<(), Diagnostic> {
        let pair = [self.find_loop(target, inner)?, self.find_loop(target, outer)?];
        if pair[0] == pair[1] {
            return Err(Diagnostic::schedule(outer.span, format!("`{}` can't be fused with itself", outer.text)));
        }
        self.check_new_name(target, fused, &pair)?;
        let ordered = self.nest(target).carried_loops();
        if pair.iter().all(|axis| ordered.contains(axis)) && !ordered.windows(2).any(|adjacent| adjacent == pair) {
            self.check_any_order(target, pair)?;
        }
        self.edit(target).fuse(pair[0], pair[1], &fused.text);
        Ok(())
    }

    fn reorder(&mut self, target: Target, names: &[LoopName]) -> Result<(), Diagnostic> {
        let mut axes = Vec::new();
        for name in names {
            let axis = self.find_loop(target, name)?;
            if axes.contains(&axis) {
                return Err(Diagnostic::schedule(name.span, format!("`{}` is listed twice", name.text)));
            }
            axes.push(axis);
        }
        let before = self.nest(target).carried_loops();
        self.edit(target).reorder(&axes);
        let after = self.nest(target).carried_loops();
        match before.into_iter().zip(after).find(|(old, new)| old != new) {
            Some((old, new)) => self.check_any_order(target, [old, new]),
            None => Ok(()),
        }
    }

    fn check_any_order(&self, target: Target, pair: [AxisId; 2]) -> Result<(), Diagnostic> {
        if accumulations(&self.pipeline, target.func, target.stage).is_some() {
            return Ok(());
        }
        let [a, b] = pair.map(|axis| &self.nest(target).axes[axis].name);
        let stage = self.stage_name(target.func, target.stage);
        Err(Diagnostic::schedule(
            target.span,
            format!("this changes the order of the steps of `{a}` and `{b}` in `{stage}`"),
        )
        .label(self.func(target.func).stages[target.stage].span, "a step here may depend on earlier ones")
        .hint("keep the `for` loops in their order; free variables may go anywhere among them"))
    }

    fn atomic(&mut self, target: Target) -> Result<(), Diagnostic> {
        let nest = self.nest(target);
        if nest.axes.iter().all(|axis| axis.dependence != Dependence::Carried) {
            return Ok(());
        }
        let stage = self.stage_name(target.func, target.stage);
        match accumulations(&self.pipeline, target.func, target.stage) {
            Some(parts) if parts.len() == 1 && !parts[0].can_be_atomic(self.func(target.func).types[0]) => {
                Err(Diagnostic::schedule(
                    target.span,
                    format!("`{stage}` has 64 bits, so only `+` and bitwise operators can be atomic"),
                )
                .hint("`rfactor` runs such an update in parallel"))
            }
            Some(parts) if parts.len() == 1 => {
                self.edit(target).atomic = true;
                Ok(())
            }
            Some(_) => {
                Err(Diagnostic::schedule(target.span, format!("`{stage}` updates a tuple, which can't be atomic"))
                    .hint("`rfactor` runs such an update in parallel"))
            }
            None => Err(self.not_an_accumulation(target.func, target.stage, "atomic", target.span)),
        }
    }

    pub(super) fn not_an_accumulation(&self, func: FuncId, stage: usize, directive: &str, span: Span) -> Diagnostic {
        let (stage_name, name) = (self.stage_name(func, stage), self.name(func));
        Diagnostic::schedule(
            span,
            format!("`{directive}` can't apply to `{stage_name}`, whose steps must stay in order"),
        )
        .label(self.func(func).stages[stage].span, "this update")
        .hint(format!("it must combine the old value by `+`, `*`, `min` or `max`, and read `{name}` nowhere else"))
    }

    fn dimension(&self, func: FuncId, name: &LoopName) -> Result<usize, Diagnostic> {
        let names: Vec<&str> = self.func(func).vars.iter().map(|&var| self.pipeline.vars[var].name.as_str()).collect();
        names.iter().position(|each| *each == name.text).ok_or_else(|| {
            Diagnostic::schedule(name.span, format!("`{}` has no variable `{}`", self.name(func), name.text))
                .hint(format!("it is `{}({})`", self.name(func), names.join(", ")))
        })
    }

    fn bound(&mut self, target: Target, var: &LoopName, min: ExprId, extent: ExprId) -> Result<(), Diagnostic> {
        let dimension = self.dimension(target.func, var)?;
        let lo = self.number(min);
        let range = Interval { lo, hi: lo + self.positive(extent, "a bound's extent")? - 1 };
        if !range.is_bounded() {
            return Err(Diagnostic::schedule(target.span, "this bound reaches the end of `i32`"));
        }
        self.of_mut(target.func).bounds[dimension] = Some((range, target.span));
        Ok(())
    }

    fn reorder_storage(&mut self, func: FuncId, names: &[LoopName]) -> Result<(), Diagnostic> {
        let mut listed = Vec::new();
        for name in names {
            let dimension = self.dimension(func, name)?;
            if listed.contains(&dimension) {
                return Err(Diagnostic::schedule(name.span, format!("`{}` is listed twice", name.text)));
            }
            listed.push(dimension);
        }
        let slots = self.of_mut(func).storage_order.iter_mut().filter(|dimension| listed.contains(dimension));
        slots.zip(&listed).for_each(|(slot, &dimension)| *slot = dimension);
        Ok(())
    }
}
