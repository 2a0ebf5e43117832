//! The meaning of each directive: a checked step from one schedule to the next.
//!
//! Written directives and the compiler's own take the same steps. Rules that concern several Funcs are checked at the
//! end, by [`place`](super::place).

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::evaluate;
use tintype_ir::interval::Interval;
use tintype_ir::{
    ArgKind, Directive, DirectiveArg, DirectiveKind, Effect, FuncId, FuncRef, LoopKind, LoopName, Number,
};

use super::loops::Subject;
use super::nest::Privatization;
use super::{Attribute, LoopLevel, Rewrite, Schedule};

impl Schedule {
    pub fn apply_all(&mut self, directives: &[Directive]) -> Result<(), Diagnostic> {
        let mut returned = Vec::with_capacity(directives.len());
        for directive in directives {
            returned.push(self.apply(directive, &returned)?);
        }
        self.promote_wrappers();
        Ok(())
    }

    /// Gives the Func that the directive returns, or else the one that it applies to. `returned` has those results for
    /// the earlier directives of its block.
    pub fn apply(&mut self, directive: &Directive, returned: &[FuncId]) -> Result<FuncId, Diagnostic> {
        let subject = Subject { func: directive.func.resolve(returned), stage: directive.stage, span: directive.span };
        let (kind, spec) = (&directive.kind, directive.kind.spec());
        // Inputs and tables can be copied, and nothing else.
        if !matches!(kind, DirectiveKind::In { .. } | DirectiveKind::InAll | DirectiveKind::Output { .. }) {
            self.check_subject(subject)?;
        }
        if spec.effect() != Some(Effect::Rewrite) {
            return self.step(subject, kind, returned);
        }
        let loops = spec.parameters.contains(&ArgKind::Loop).then(|| self.nest(subject).clone());
        let func_count = self.pipeline.funcs.len();
        let result = self.step(subject, kind, returned)?;
        let created = (self.pipeline.funcs.len() > func_count).then_some(result);
        // A repeated `in` or `reduction` only returns the same Func again.
        if created.is_some() || !spec.returns_func() {
            let kind = self.resolved(kind, returned);
            self.rewrites.push(Rewrite { func: subject.func, stage: subject.stage, kind, loops, created });
            self.record_round_copies(func_count);
        }
        Ok(result)
    }

    fn step(&mut self, subject: Subject, kind: &DirectiveKind, returned: &[FuncId]) -> Result<FuncId, Diagnostic> {
        let func = subject.func;
        // What the compiler's own directive brings about is attributed to the Func's definition.
        let span = subject.span.unwrap_or(self.func(func).span);
        let at = |host: &FuncRef, name: &LoopName| LoopLevel::At(host.resolve(returned), name.var.clone());
        match kind {
            DirectiveKind::ComputeRoot => self.of_mut(func).compute = Some((LoopLevel::Root, span)),
            DirectiveKind::ComputeInline => self.of_mut(func).compute = Some((LoopLevel::Inline, span)),
            DirectiveKind::ComputeAt { host, var } => self.of_mut(func).compute = Some((at(host, var), span)),
            DirectiveKind::StoreRoot => self.of_mut(func).store = Some((LoopLevel::Root, span)),
            DirectiveKind::StoreAt { host, var } => self.of_mut(func).store = Some((at(host, var), span)),

            DirectiveKind::Split { whole, outer, inner, factor } => {
                self.split(subject, whole, [outer, inner], *factor)?;
            }
            DirectiveKind::Fuse { inner, outer, fused } => self.fuse(subject, inner, outer, fused)?,
            DirectiveKind::Reorder { vars } => self.reorder(subject, vars)?,
            DirectiveKind::Unroll { var } => self.mark(subject, [var], LoopKind::Unrolled)?,
            DirectiveKind::UnrollBy { var, factor } => self.split_lanes(subject, var, *factor, LoopKind::Unrolled)?,
            DirectiveKind::Vectorize { var } => self.mark(subject, [var], LoopKind::Vectorized)?,
            DirectiveKind::VectorizeBy { var, lanes } => {
                self.split_lanes(subject, var, *lanes, LoopKind::Vectorized)?
            }
            DirectiveKind::GpuBlocks { vars } => self.mark(subject, vars, LoopKind::GpuBlocks)?,
            DirectiveKind::GpuThreads { vars } => self.mark(subject, vars, LoopKind::GpuThreads)?,
            DirectiveKind::GpuReduce { var } => self.gpu_reduce(subject, var)?,
            DirectiveKind::GpuSingleBlock { var } => self.gpu_single_block(subject, var)?,
            DirectiveKind::GpuSingleThread => self.edit_nest(subject).single_thread = true,
            DirectiveKind::Wavefront => self.wavefront(subject)?,
            DirectiveKind::Atomic => self.atomic(subject, "atomic")?,
            DirectiveKind::GpuPrivatize { copies } => {
                self.privatize(
                    subject,
                    Privatization::Whole { copies: self.positive(*copies, "the number of copies")? },
                )?;
            }
            DirectiveKind::GpuCacheBins { slots } => {
                self.privatize(
                    subject,
                    Privatization::Cached { slots: self.positive(*slots, "the number of slots")? },
                )?;
            }

            DirectiveKind::ComputeWith { .. }
            | DirectiveKind::GpuShare
            | DirectiveKind::GpuPrefetch
            | DirectiveKind::GpuScan
            | DirectiveKind::GpuTensorCores { .. } => {
                let attribute = Attribute { kind: self.resolved(kind, returned), span };
                let attributes = &mut self.of_mut(func).attributes;
                attributes.retain(|earlier| earlier.kind.primitive() != kind.primitive());
                attributes.push(attribute);
            }

            DirectiveKind::Rfactor { kept, var } => {
                let kept = self.find_loop(subject, kept)?;
                return self.rfactor(func, subject.stage, kept, &var.var, span);
            }
            DirectiveKind::SplitBins { var, slice, size } => {
                let (dimension, size) = (self.dimension(func, var)?, self.positive(*size, "a slice's size")?);
                self.split_bins(subject, dimension, slice, size)?;
            }
            DirectiveKind::Gather => return self.gather(subject),
            DirectiveKind::LastNan => return self.last_nan(subject),
            DirectiveKind::BestKey => return self.best_key(subject),
            DirectiveKind::Scan { steps } => {
                self.check_is_first_update(subject)?;
                return self.scan(func, self.positive(*steps, "a scan's block")?, span);
            }
            DirectiveKind::SplitOff => return self.split_off(subject),
            DirectiveKind::SeparateScans => {
                self.check_is_first_update(subject)?;
                self.separate_scans(subject)?;
            }
            DirectiveKind::InlineDefinition => {
                self.check_is_first_update(subject)?;
                self.inline_definition(func, span)?;
            }
            DirectiveKind::Join { other } => return self.join([func, other.resolve(returned)], subject.span),
            DirectiveKind::Output { number } => return self.output_copy(func, self.number(*number), span),
            DirectiveKind::In { reader } => return self.wrapper(func, Some(reader.resolve(returned)), span),
            DirectiveKind::InAll => return self.wrapper(func, None, span),
            DirectiveKind::PairWith { other } => return self.pair([func, other.resolve(returned)], subject.span),
            DirectiveKind::Hoist { number } => return self.hoist(subject, self.number(*number)),
            DirectiveKind::Reduction { number } => return self.reduction(func, self.number(*number), span),
            DirectiveKind::UnrollRounds { rounds } => {
                return self.unroll_rounds(func, self.positive(*rounds, "the number of rounds")?, span);
            }
            DirectiveKind::InRound { number } => return self.in_round(func, self.number(*number), span),

            DirectiveKind::Bound { var, min, extent } => self.bound(func, var, *min, *extent, span)?,
            DirectiveKind::ReorderStorage { vars } => self.reorder_storage(func, vars)?,
        }
        Ok(func)
    }

    fn check_subject(&self, Subject { func, stage, span }: Subject) -> Result<(), Diagnostic> {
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

    fn check_is_first_update(&self, Subject { func, stage, span }: Subject) -> Result<(), Diagnostic> {
        if stage == 1 {
            return Ok(());
        }
        let hint = format!("apply it to `{}`", self.stage_name(func, 1));
        Err(Diagnostic::schedule(span, "this directive is for a Func's first update").hint(hint))
    }

    /// The directive with its Funcs resolved and its numbers evaluated, so that it stands without its block.
    fn resolved(&self, kind: &DirectiveKind, returned: &[FuncId]) -> DirectiveKind {
        let resolve = |arg| match arg {
            DirectiveArg::Func(func) => DirectiveArg::Func(FuncRef::Defined(func.resolve(returned))),
            DirectiveArg::Number(number) => DirectiveArg::Number(Number::Literal(self.number(number))),
            DirectiveArg::Loop(_) => arg,
        };
        kind.map_args(|arg| Some(resolve(arg))).expect("the arguments keep their kinds")
    }

    pub(super) fn number(&self, number: Number) -> i64 {
        match number {
            Number::Expr(expr) => evaluate::constant(&self.pipeline, &self.arguments, expr).to_i64(),
            Number::Literal(value) => value,
        }
    }

    pub(super) fn positive(&self, number: Number, what: &str) -> Result<i64, Diagnostic> {
        let value = self.number(number);
        if value < 1 {
            let span = if let Number::Expr(expr) = number { Some(self.pipeline.exprs[expr].span) } else { None };
            return Err(Diagnostic::schedule(span, format!("{what} must be at least 1, and this is {value}")));
        }
        Ok(value)
    }

    fn dimension(&self, func: FuncId, name: &LoopName) -> Result<usize, Diagnostic> {
        let dimensions = 0..self.func(func).vars.len();
        dimensions.clone().find(|&dimension| self.dimension_var(func, dimension) == name.var).ok_or_else(|| {
            let vars: Vec<String> = dimensions.map(|each| self.dimension_var(func, each).to_string()).collect();
            Diagnostic::schedule(name.span, format!("`{}` has no variable `{}`", self.name(func), name.var))
                .hint(format!("it is `{}({})`", self.name(func), vars.join(", ")))
        })
    }

    fn bound(
        &mut self,
        func: FuncId,
        var: &LoopName,
        min: Number,
        extent: Number,
        span: Span,
    ) -> Result<(), Diagnostic> {
        let dimension = self.dimension(func, var)?;
        let range = Interval::from_extent(self.number(min), self.positive(extent, "a bound's extent")?);
        if !range.is_bounded() {
            return Err(Diagnostic::schedule(span, "this bound reaches the end of `i32`"));
        }
        self.of_mut(func).bounds[dimension] = Some((range, span));
        Ok(())
    }

    fn reorder_storage(&mut self, func: FuncId, names: &[LoopName]) -> Result<(), Diagnostic> {
        let listed = resolve_distinct(names, |name| self.dimension(func, name))?;
        let slots = self.of_mut(func).storage_order.iter_mut().filter(|dimension| listed.contains(dimension));
        slots.zip(&listed).for_each(|(slot, &dimension)| *slot = dimension);
        Ok(())
    }
}

/// Looks up each name of a list, in which none may be repeated.
pub(super) fn resolve_distinct<T: PartialEq>(
    names: &[LoopName],
    resolve: impl Fn(&LoopName) -> Result<T, Diagnostic>,
) -> Result<Vec<T>, Diagnostic> {
    let mut resolved = Vec::with_capacity(names.len());
    for name in names {
        let item = resolve(name)?;
        if resolved.contains(&item) {
            return Err(Diagnostic::schedule(name.span, format!("`{}` is listed twice", name.var)));
        }
        resolved.push(item);
    }
    Ok(resolved)
}
