//! A written schedule with one directive left open, so that an editor can try what might stand there.

use tintype_ir::bounds::Regions;
use tintype_ir::diagnostic::Span;
use tintype_ir::{FuncId, FuncRef, LoopVar, Pipeline};
use tintype_plan::Target;

use super::placeholder_schedule;
use crate::schedule::nest::Axis;
use crate::schedule::{LoopLevel, Origin, Schedule, place};

/// Each host costs a placement for each of its loops.
const MAX_HOSTS: usize = 16;

/// A directive that names a loop of another Func.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HostDirective {
    ComputeAt,
    StoreAt,
}

pub struct Trial {
    /// With every other directive that is legal in itself.
    schedule: Schedule,
    /// `None` if the pipeline doesn't run at the placeholder sizes.
    regions: Option<Regions>,
    is_auto: bool,
    /// By directive.
    returned: Vec<FuncId>,
    /// The open directive's Func and span.
    func: FuncId,
    span: Span,
    loops: Vec<Axis>,
}

impl Trial {
    /// `open` is the index of a directive. Errors are no concern of completion: `check_schedule` reports them.
    pub fn new(pipeline: &Pipeline, open: usize) -> Option<Self> {
        let (written, mut schedule) = (pipeline.schedule.as_ref()?, placeholder_schedule(pipeline).ok()?);
        let (mut returned, mut loops) = (Vec::new(), Vec::new());
        for (index, directive) in written.directives.iter().enumerate() {
            let mut func = directive.func.resolve(&returned);
            if index == open {
                let nest = schedule.of(func).nests.get(directive.stage)?;
                loops = nest.loops.iter().map(|&axis| nest.axes[axis].clone()).collect();
            } else {
                func = schedule.apply(directive, &returned).unwrap_or(func);
            }
            returned.push(func);
        }
        let regions = schedule.infer_regions().and_then(|regions| schedule.isolate_outputs(regions)).ok();
        let (func, span) = (*returned.get(open)?, written.directives[open].span?);
        Some(Self { schedule, regions, is_auto: written.auto, returned, func, span, loops })
    }

    /// The loops of the open directive's stage, as the directives before it leave them. Innermost first.
    pub fn loops(&self) -> &[Axis] {
        &self.loops
    }

    pub fn resolve(&self, func: FuncRef) -> FuncId {
        func.resolve(&self.returned)
    }

    /// The transitive consumers of the open directive's Func that may have loops, nearest first, with their names.
    pub fn possible_hosts(&self) -> Vec<(FuncId, String)> {
        let pipeline = &self.schedule.pipeline;
        let mut consumers = vec![self.func];
        for func in pipeline.realization_order() {
            let mut callees = (0..pipeline.funcs[func].stages.len()).flat_map(|at| pipeline.stage_callees(func, at));
            if callees.any(|(callee, _)| consumers.contains(&callee)) {
                consumers.push(func);
            }
        }
        let has_loops = |&func: &FuncId| {
            self.is_auto || self.schedule.of(func).compute.is_some() || pipeline.funcs[func].has_updates()
        };
        let hosts = consumers.into_iter().skip(1).filter(has_loops).filter(|&func| self.has_name(func));
        hosts.take(MAX_HOSTS).map(|func| (func, pipeline.funcs[func].name.clone())).collect()
    }

    /// False for a Func that a schedule can name only by a string, and for those derived from one.
    fn has_name(&self, func: FuncId) -> bool {
        match self.schedule.of(func).origin {
            Some(Origin::Wrapper { of, reader }) => self.has_name(of) && reader.is_none_or(|it| self.has_name(it)),
            Some(Origin::Partial { of } | Origin::KeySearch { of, .. } | Origin::Reduction { of, .. }) => {
                self.has_name(of)
            }
            Some(Origin::Coefficient { of } | Origin::Round { of, .. }) => self.has_name(of),
            None => !self.schedule.pipeline.nameless.contains(&func),
        }
    }

    /// The loops of `host` that `directive` may name, innermost first.
    pub fn legal_loops(&self, host: FuncId, directive: HostDirective) -> Vec<Axis> {
        let mut loops: Vec<Axis> = Vec::new();
        for nest in &self.schedule.of(host).nests {
            for axis in nest.loops.iter().map(|&axis| &nest.axes[axis]) {
                if loops.iter().all(|other| other.var != axis.var) && self.allows(host, &axis.var, directive) {
                    loops.push(axis.clone());
                }
            }
        }
        loops
    }

    fn allows(&self, host: FuncId, var: &LoopVar, directive: HostDirective) -> bool {
        if host == self.func || self.schedule.is_output(self.func) {
            return false;
        }
        let Some(regions) = self.regions.clone() else { return true };
        let mut schedule = self.schedule.clone();
        if self.is_auto {
            let span = schedule.func(host).span;
            schedule.of_mut(host).compute.get_or_insert((LoopLevel::Root, span));
        }
        let (level, own) = (Some((LoopLevel::At(host, var.clone()), self.span)), schedule.of_mut(self.func));
        if directive == HostDirective::StoreAt {
            own.store = level.clone();
        }
        // A `store_at` may be written before its `compute_at`.
        if directive == HostDirective::ComputeAt || own.compute.is_none() {
            own.compute = level;
        }
        let own_spans = [Some(self.span), own.store.as_ref().map(|store| store.1)];
        // An error elsewhere in the schedule says nothing against this loop.
        let error = place(schedule, regions, &Target::DESKTOP).err();
        error.and_then(|error| error.span).is_none_or(|span| !own_spans.contains(&Some(span)))
    }
}
