//! `split_bins`: gives an accumulation a loop over slices of one dimension. Each step of it goes through all the terms,
//! and takes those of its own slice, so a workgroup that has one such step needs only that slice's bins.

use tintype_ir::bounds::IntervalAnalysis;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::interval::Interval;
use tintype_ir::rewrite::{call_components, new_var};
use tintype_ir::{BinaryOp, ExprId, ForLoop, LoopName, VarId};

use super::Schedule;
use super::algebra::conjunction;
use super::dependence::{accumulations, default_nest};
use super::loops::Subject;
use super::rfactor::{IndexBuilder, accumulate};

impl Schedule {
    pub(super) fn split_bins(
        &mut self,
        subject: Subject,
        dimension: usize,
        slice: &LoopName,
        size: i64,
    ) -> Result<(), Diagnostic> {
        let Subject { func, stage, span } = subject;
        let components = (accumulations(&self.pipeline, func, stage))
            .ok_or_else(|| self.not_an_accumulation(func, stage, "split_bins", span))?;
        self.check_new_name(subject, slice, &[])?;
        let mut update = self.func(func).stages[stage].clone();
        let bins = self.reach(&update.loops, update.args[dimension]);
        let (nest, var) = (self.nest(subject), self.dimension_var(func, dimension));
        if nest.written_at.is_some() || nest.is_merge || self.of(func).inlines_definition || !bins.is_bounded() {
            let reason = match bins.is_bounded() {
                true => "it has been scheduled already".to_owned(),
                false => format!("its `for` loops and its data alone don't bound `{var}`"),
            };
            let message = format!("`split_bins` can't apply to `{}`: {reason}", self.stage_name(func, stage));
            return Err(Diagnostic::schedule(span, message));
        }

        let (size, span) = (size.min(bins.extent()), update.span);
        let (var, index) = new_var(&mut self.pipeline, slice.var.as_str(), span);
        let mut build = IndexBuilder { exprs: &mut self.pipeline.exprs, span };
        update.loops.push(build.counting(var, (bins.extent() - 1) / size + 1));
        let offset = build.with(BinaryOp::Mul, index, size);
        let [first, last] = [bins.lo, bins.lo + size - 1].map(|end| build.with(BinaryOp::Add, offset, end));
        let (exprs, bin) = (build.exprs, update.args[dimension]);
        let capped = exprs.binary(BinaryOp::Min, bin, last, span);
        update.args[dimension] = exprs.binary(BinaryOp::Max, capped, first, span);
        let is_own = exprs.binary(BinaryOp::Eq, update.args[dimension], bin, span);
        update.condition = conjunction(exprs, update.condition.into_iter().chain([is_own]));

        let old = call_components(&mut self.pipeline, func, &update.args, span);
        let step = |(component, old)| accumulate(&mut self.pipeline.exprs, component, old, span);
        update.values = components.iter().zip(old).map(step).collect();
        self.pipeline.funcs[func].stages[stage] = update;
        self.of_mut(func).nests[stage] = default_nest(&self.pipeline, &self.arguments, func, stage);
        Ok(())
    }

    /// The values of an index over the steps of `loops`. It is unbounded if it depends on a free variable.
    pub(crate) fn reach(&self, loops: &[ForLoop], index: ExprId) -> Interval {
        let range = |each: &ForLoop| {
            let (start, count) = self.range(each);
            (each.var, Interval::from_extent(start.into(), count.max(1)))
        };
        let vars: Vec<(VarId, Interval)> = loops.iter().map(range).collect();
        match self.pipeline.exprs[index].free_vars.iter().all(|used| vars.iter().any(|var| var.0 == *used)) {
            true => IntervalAnalysis::new(&self.pipeline, &self.arguments).of(index, &vars),
            false => Interval::UNBOUNDED,
        }
    }
}
