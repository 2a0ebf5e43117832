//! `gather`: a [`Selection`] as a search for the step that wins each place, which is an accumulation or
//! an `argmax`, and then that step alone.

use rustc_hash::FxHashMap;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::interval::Interval;
use tintype_ir::rewrite::{call_components, copy_vars, definition, substitute_vars};
use tintype_ir::{
    BinaryOp, DirectiveKind, ExprId, ExprKind, Exprs, ForLoop, FuncId, Reduction, ReductionId, ReductionKind, Scalar,
    Stage, Type, VarId,
};

use super::algebra::{Key, Selection, conjunction, selection};
use super::dependence::default_nest;
use super::loops::Subject;
use super::rfactor::IndexBuilder;
use super::{Origin, Schedule};

enum Search {
    Func(FuncId),
    /// One of the gathering Func's own, which is yet to be lifted.
    Reduction(ReductionId),
}

/// What a search gives the gather.
struct Winner {
    search: Search,
    /// The value of each `for` name in the winning step, and the conditions that it replaces the old value.
    step: FxHashMap<VarId, ExprId>,
    conditions: Vec<ExprId>,
    /// The winning step's key and its component, if the search has that already.
    key: Option<(usize, ExprId)>,
}

impl Schedule {
    /// Gives the Func of the search.
    pub(super) fn gather(&mut self, subject: Subject) -> Result<FuncId, Diagnostic> {
        let Subject { func, stage, .. } = subject;
        let selection = self.checked_selection(subject, "gather")?;
        let update = self.func(func).stages[stage].clone();
        let everywhere = &self.func(func).stages[0];
        let (args, span) = (if self.scatters(func, stage) { everywhere } else { &update }.args.clone(), update.span);
        let old = call_components(&mut self.pipeline, func, &args, span);
        let winner = match selection.key {
            Some(key) if !self.scatters(func, stage) => {
                self.search_in_place(subject, &update, &selection, key, &old)?
            }
            _ => self.search_by_scatter(subject, &update, &selection, &args, &old)?,
        };
        let mut values: Vec<ExprId> = selection.values.iter().zip(&old).map(|(new, &old)| new.unwrap_or(old)).collect();
        if let Some((component, key)) = winner.key {
            values[component] = key;
        }
        // With no `if`, the gather can be tiled and fused like any map. But nothing may fail where no step wins.
        let upstream = self.pipeline.topological_order([func].into_iter());
        let may_report =
            upstream.iter().flat_map(|&it| &self.func(it).stages).any(|it| reports(&self.pipeline.exprs, it));
        let exprs = &mut self.pipeline.exprs;
        let mut condition = conjunction(exprs, winner.conditions);
        if let Some(condition) = condition.take_if(|_| !may_report) {
            for (value, otherwise) in values.iter_mut().zip(old) {
                *value = exprs.push(ExprKind::Select { condition, then: *value, otherwise }, exprs[otherwise].ty, span);
            }
        }
        let gathered = Stage { args, values, loops: vec![], condition, span };
        self.pipeline.funcs[func].stages[stage] = substitute_vars(&mut self.pipeline.exprs, &gathered, &winner.step);
        self.of_mut(func).nests[stage] = default_nest(&self.pipeline, &self.arguments, func, stage);
        Ok(match winner.search {
            Search::Func(search) => search,
            Search::Reduction(reduction) => self.lift(func, reduction).expect("the gather's condition uses it"),
        })
    }

    /// Whether the place that an update writes depends on a `for` name.
    pub(crate) fn scatters(&self, func: FuncId, stage: usize) -> bool {
        let (exprs, update) = (&self.pipeline.exprs, &self.func(func).stages[stage]);
        update.args.iter().any(|&arg| update.loops.iter().any(|each| exprs[arg].free_vars.contains(&each.var)))
    }

    /// What keeps `gather` from an update that is this selection, if anything does.
    pub(crate) fn gather_obstacle(&self, func: FuncId, stage: usize, selection: &Selection) -> Option<&'static str> {
        let (exprs, update) = (&self.pipeline.exprs, &self.func(func).stages[stage]);
        if reports(exprs, update) {
            return Some("each step has a `print` or a `require`");
        }
        if !(1..=i32::MAX.into()).contains(&self.steps(&update.loops)) {
            return Some("its steps can't be numbered by an `i32`");
        }
        let key = selection.key.filter(|_| self.scatters(func, stage))?;
        if exprs[key.expr].ty.is_64_bit() {
            Some("a 64-bit minimum or maximum can't be atomic")
        } else {
            let reason =
                "its key might round differently in the search and in the gather, unless it is a Func of its own";
            self.callees_to_store(key.expr).is_none().then_some(reason)
        }
    }

    pub(super) fn checked_selection(&mut self, subject: Subject, directive: &str) -> Result<Selection, Diagnostic> {
        let Subject { func, stage, span } = subject;
        let found = selection(&mut self.pipeline, func, stage);
        let (nest, is_first) = (self.nest(subject), stage == 0);
        let reason = match found {
            None if is_first => "it is no update",
            None => "it must have `for` loops, and either assign or keep the least or the greatest of a key",
            Some(_) if nest.written_at.is_some() || self.of(func).inlines_definition => "it has been scheduled already",
            Some(found) => match self.gather_obstacle(func, stage, &found) {
                Some(obstacle) => obstacle,
                None => return Ok(found),
            },
        };
        let message = format!("`{directive}` can't apply to `{}`: {reason}", self.stage_name(func, stage));
        Err(Diagnostic::schedule(span, message).label(self.func(func).stages[stage].span, "this definition"))
    }

    /// The winner is the greatest step number that reaches a place, of the steps that have its best key.
    fn search_by_scatter(
        &mut self,
        subject: Subject,
        update: &Stage,
        selection: &Selection,
        place: &[ExprId],
        old: &[ExprId],
    ) -> Result<Winner, Diagnostic> {
        let (span, mut candidates, mut conditions) = (update.span, selection.conditions.clone(), Vec::new());
        let mut loops = update.loops.clone();
        if let Some(key) = selection.key {
            let best = self.stage(subject.func, subject.stage).emit(DirectiveKind::BestKey)?;
            let [at_step, at_place] =
                [&update.args[..], place].map(|args| self.call_search(subject, selection, best, args));
            candidates = self.contenders(subject, selection)?;
            let exprs = &mut self.pipeline.exprs;
            let [offered, old] = [key.expr, old[key.component]].map(|it| exprs.cast(it, exprs[at_step].ty));
            let mut is_best = exprs.binary(BinaryOp::Eq, offered, at_step, span);
            if key.takes_nan {
                let has_no_number = exprs.binary(BinaryOp::Ne, at_step, at_step, span);
                is_best = exprs.binary(BinaryOp::Or, is_best, has_no_number, span);
            }
            candidates.push(is_best);
            conditions.push(self.replaces(subject, selection, place, [at_place, old])?);
            loops.iter_mut().for_each(|each| each.reversed ^= key.keeps_first);
        }
        let number = self.step_number(&loops, span);
        let func = self.fold_steps(subject, "winner", (BinaryOp::Max, Scalar::i32(-1)), number, candidates);
        self.register(func, Some(Origin::Partial { of: subject.func }));

        let mut rest = self.call_search(subject, selection, func, place);
        let sequences: Vec<_> = loops.iter().map(|each| (each.var, self.sequence(each))).collect();
        let (mut build, mut step) = (IndexBuilder { exprs: &mut self.pipeline.exprs, span }, FxHashMap::default());
        let zero = build.number(0);
        conditions.push(build.exprs.binary(BinaryOp::Le, zero, rest, span));
        for (var, sequence) in sequences {
            let position = build.with(BinaryOp::Rem, rest, sequence.count as i64);
            let offset = build.with(BinaryOp::Mul, position, sequence.step.into());
            step.insert(var, build.with(BinaryOp::Add, offset, sequence.first.into()));
            rest = build.with(BinaryOp::Div, rest, sequence.count as i64);
        }
        Ok(Winner { search: Search::Func(func), step, conditions, key: None })
    }

    /// With one place for all the steps, the winner is an `argmin` or an `argmax`.
    fn search_in_place(
        &mut self,
        subject: Subject,
        update: &Stage,
        selection: &Selection,
        key: Key,
        old: &[ExprId],
    ) -> Result<Winner, Diagnostic> {
        let (func, span, filters) = (subject.func, update.span, self.contenders(subject, selection)?);
        let kind = if key.op == BinaryOp::Min { ReductionKind::ArgMin } else { ReductionKind::ArgMax };
        let in_order = |each: &ForLoop| ForLoop { reversed: each.reversed == key.keeps_first, ..*each };
        let loops: Vec<ForLoop> = update.loops.iter().map(in_order).collect();
        let filter = conjunction(&mut self.pipeline.exprs, filters);
        let reduction = self.add_reduction(func, kind, &loops, key.expr, filter);

        let ranges: Vec<(i32, i64)> = loops.iter().map(|each| self.range(each)).collect();
        let (mut build, mut step) = (IndexBuilder { exprs: &mut self.pipeline.exprs, span }, FxHashMap::default());
        for (component, (each, (start, count))) in loops.iter().zip(ranges).enumerate() {
            let found = build.exprs.push(ExprKind::Reduce { reduction, component }, Type::I32, span);
            step.insert(each.var, build.clamp(found, Interval::from_extent(start.into(), count)));
        }
        let exprs = build.exprs;
        let best = exprs.push(ExprKind::Reduce { reduction, component: loops.len() }, exprs[key.expr].ty, span);
        let replaces = self.replaces(subject, selection, &update.args, [best, old[key.component]])?;
        // If no step meets the conditions, the one that is found doesn't either.
        Ok(Winner {
            search: Search::Reduction(reduction),
            key: Some((key.component, best)),
            step,
            conditions: [&selection.conditions[..], &[replaces]].concat(),
        })
    }

    /// A reduction of `func`'s, over copies of `loops`.
    fn add_reduction(
        &mut self,
        func: FuncId,
        kind: ReductionKind,
        loops: &[ForLoop],
        value: ExprId,
        filter: Option<ExprId>,
    ) -> ReductionId {
        let (originals, span): (Vec<VarId>, _) =
            (loops.iter().map(|each| each.var).collect(), self.pipeline.exprs[value].span);
        let (vars, reads) = copy_vars(&mut self.pipeline, &originals);
        let body = Stage { condition: filter, ..definition(vec![], vec![value], span) };
        let Stage { values, condition: filter, .. } =
            substitute_vars(&mut self.pipeline.exprs, &body, &originals.into_iter().zip(reads).collect());
        let loops = loops.iter().zip(vars).map(|(&each, var)| ForLoop { var, ..each }).collect();
        let reduction = self.pipeline.exprs.reductions.push(Reduction { kind, loops, filter, values, span });
        self.pipeline.funcs[func].reductions.push(reduction);
        reduction
    }
}

/// Whether a stage has a `print` or a `require` of its own.
fn reports(exprs: &Exprs, stage: &Stage) -> bool {
    exprs.reachable(stage.roots()).into_iter().any(|expr| matches!(exprs[expr].kind, ExprKind::Report { .. }))
}
