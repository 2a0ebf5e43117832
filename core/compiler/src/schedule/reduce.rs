//! `gpu_reduce`: a workgroup's threads share the steps of a reduction, and then combine their partial results.

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{BinaryOp, ExprKind, FuncId, LoopKind, LoopName, ReductionKind};

use super::dependence::accumulations;
use super::loops::Subject;
use super::nest::{Dependence, Domain, Transform};
use super::{Origin, Schedule};

/// How two partial results of an update become one, whichever steps each has taken.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Merge {
    /// By an operator for each component.
    Fold(Vec<BinaryOp>),
    /// `argmin` or `argmax`. A tie goes to the earlier position, so it matters which of its loops are reversed.
    Search { kind: ReductionKind, is_reversed: Vec<bool> },
}

impl Schedule {
    /// `None` unless the update is a reduction: it is associative, and all its steps for a result go to one place.
    pub(crate) fn merge_of(&self, func: FuncId, stage: usize) -> Option<Merge> {
        let (exprs, update) = (&self.pipeline.exprs, &self.func(func).stages[stage]);
        let nest = &self.of(func).nests[stage];
        let moves_place = |&(domain, axis): &(Domain, _)| match domain {
            Domain::For(index) if nest.carries_dependence(axis) => {
                update.args.iter().any(|&arg| exprs[arg].free_vars.contains(&update.loops[index].var))
            }
            _ => false,
        };
        if nest.domains.iter().any(moves_place) {
            return None;
        }
        match accumulations(&self.pipeline, func, stage) {
            Some(components) => Some(Merge::Fold(components.iter().map(|component| component.op).collect())),
            None => self.search_of(func),
        }
    }

    /// The search that `func` was lifted from, or that it has partial results of.
    fn search_of(&self, func: FuncId) -> Option<Merge> {
        if let Some(Origin::Partial { of }) = self.of(func).origin {
            return self.search_of(of);
        }
        let (kind, exprs) = (self.of(func).arg_reduction?, &self.pipeline.exprs);
        let ExprKind::Reduce { reduction, .. } = exprs[self.pipeline.closed_forms.get(&func)?[0]].kind else {
            return None;
        };
        Some(Merge::Search {
            kind,
            is_reversed: exprs.reductions[reduction].loops.iter().map(|it| it.reversed).collect(),
        })
    }

    pub(super) fn gpu_reduce(&mut self, subject: Subject, name: &LoopName) -> Result<(), Diagnostic> {
        let (Subject { func, stage, span }, axis) = (subject, self.find_loop(subject, name)?);
        let stage_name = self.stage_name(func, stage);
        if !self.nest(subject).carries_dependence(axis) {
            let message = format!("the steps of `{}` in `{stage_name}` have no result in common", name.var);
            return Err(Diagnostic::schedule(name.span, message).hint(format!("use `gpu_threads({})`", name.var)));
        }
        if self.merge_of(func, stage).is_none() {
            if accumulations(&self.pipeline, func, stage).is_none() {
                return Err(self.not_an_accumulation(func, stage, "gpu_reduce", span));
            }
            let message = format!("`gpu_reduce` can't apply to `{stage_name}`, whose steps go to different places");
            return Err(Diagnostic::schedule(span, message).hint("use `atomic()`, or `rfactor`"));
        }
        self.edit_nest(subject).reduces = true;
        self.mark(subject, [name], LoopKind::GpuThreads)
    }
}

/// Checks what later directives may have done to a stage that has a `gpu_reduce`.
pub(super) fn check_reduced_loop(schedule: &Schedule, func: FuncId, stage: usize) -> Result<(), Diagnostic> {
    let (nest, name) = (&schedule.of(func).nests[stage], || schedule.stage_name(func, stage));
    let Some(reduced) = nest.reduced_loop() else { return Ok(()) };
    let mixes = |transform: &Transform| match *transform {
        Transform::Fuse { inner, outer, .. } => nest.carries_dependence(inner) != nest.carries_dependence(outer),
        Transform::Split { .. } => false,
    };
    let parallel = nest.loops.iter().map(|&axis| &nest.axes[axis]).filter(|axis| axis.kind.is_gpu());
    let (message, hint) = if nest.atomic {
        (format!("`{}` has both `gpu_reduce` and `atomic`", name()), "use `rfactor` for the block loops")
    } else if parallel.filter(|axis| axis.dependence == Dependence::Carried).count() > 1 {
        let message = format!("`gpu_reduce` takes one `for` loop, and `{}` runs several in parallel", name());
        (message, "`fuse` the thread loops, and use `rfactor` for the block loops")
    } else if nest.transforms.iter().any(mixes) {
        let message =
            format!("`gpu_reduce` can't go with a `fuse` of a free variable and a `for` loop of `{}`", name());
        (message, "give each a thread loop of its own")
    } else {
        return Ok(());
    };
    Err(Diagnostic::schedule(nest.axes[reduced].marked_at, message).hint(hint))
}
