//! A written schedule with one directive left open, so that an editor can try what might stand there.

use super::nest::Axis;
use super::{LoopLevel, Schedule, place};
use crate::compile::stand_in_arguments;
use tintype_ir::bounds::{self, Regions};
use tintype_ir::diagnostic::Span;
use tintype_ir::normalize::normalize_leniently;
use tintype_ir::{FuncId, FuncRef, Pipeline};
use tintype_plan::Target;

/// Each costs a placement for each of its loops.
const MOST_HOSTS: usize = 16;

pub struct Trial {
    /// With every other directive that isn't wrong in itself.
    schedule: Schedule,
    /// `None` if the pipeline doesn't run at the stand-in sizes.
    regions: Option<Regions>,
    is_auto: bool,
    /// By directive.
    returned: Vec<FuncId>,
    /// The open directive's.
    func: FuncId,
    span: Span,
    /// Those of its stage, as the directives before it leave them.
    pub loops: Vec<Axis>,
}

impl Trial {
    pub fn new(pipeline: &Pipeline, open: usize) -> Option<Self> {
        let written = pipeline.schedule.as_ref()?;
        let arguments = stand_in_arguments(pipeline).ok()?;
        let mut schedule = Schedule::new(&normalize_leniently(pipeline, &arguments), &arguments);
        let (mut returned, mut loops) = (Vec::new(), Vec::new());
        for (at, directive) in written.directives.iter().enumerate() {
            let func = resolve(&returned, directive.func);
            if at == open {
                let nest = schedule.of(func).nests.get(directive.stage)?;
                loops = nest.loops.iter().map(|&axis| nest.axes[axis].clone()).collect();
            }
            let applied = (at != open).then(|| schedule.apply(directive, &|func| resolve(&returned, func)));
            returned.push(applied.and_then(Result::ok).unwrap_or(func));
        }
        let infer = |schedule: &Schedule| bounds::infer(&schedule.pipeline, &schedule.arguments).ok();
        let regions = infer(&schedule).and_then(|regions| schedule.isolate_outputs(&regions).ok());
        let regions = regions.and_then(|_| infer(&schedule));
        let (func, span) = (returned[open], written.directives[open].span);
        Some(Self { schedule, regions, is_auto: written.auto, returned, func, span, loops })
    }

    pub fn resolve(&self, func: FuncRef) -> FuncId {
        resolve(&self.returned, func)
    }

    /// The Funcs that need the open directive's, directly or not, and that may have loops. The nearest come first.
    pub fn possible_hosts(&self) -> Vec<(FuncId, String)> {
        let pipeline = &self.schedule.pipeline;
        let mut readers = vec![self.func];
        for func in pipeline.realization_order() {
            let mut callees = (0..pipeline.funcs[func].stages.len()).flat_map(|at| pipeline.stage_callees(func, at));
            if callees.any(|(callee, _)| readers.contains(&callee)) {
                readers.push(func);
            }
        }
        let has_loops = |&func: &FuncId| {
            self.is_auto || self.schedule.of(func).compute.is_some() || pipeline.funcs[func].has_updates()
        };
        let named = readers.into_iter().skip(1).filter(has_loops).map(|func| (func, pipeline.funcs[func].name.clone()));
        named.filter(|(_, name)| !name.contains('#')).take(MOST_HOSTS).collect()
    }

    /// The loops of `host` at which the Func can be computed, or else stored. Innermost first.
    pub fn legal_loops(&self, host: FuncId, is_store: bool) -> Vec<Axis> {
        let mut loops: Vec<Axis> = Vec::new();
        for nest in &self.schedule.of(host).nests {
            for axis in nest.loops.iter().map(|&axis| &nest.axes[axis]) {
                if loops.iter().all(|other| other.name != axis.name) && self.allows(host, &axis.name, is_store) {
                    loops.push(axis.clone());
                }
            }
        }
        loops
    }

    fn allows(&self, host: FuncId, name: &str, is_store: bool) -> bool {
        if host == self.func || self.schedule.is_output(self.func) {
            return false;
        }
        let Some(regions) = self.regions.clone() else { return true };
        let mut schedule = self.schedule.clone();
        if self.is_auto && schedule.of(host).compute.is_none() {
            schedule.set_level(host, LoopLevel::Root);
        }
        let (level, own) = (Some((LoopLevel::At(host, name.to_owned()), self.span)), schedule.of_mut(self.func));
        if is_store {
            own.store = level.clone();
        }
        // A `store_at` may be written before its `compute_at`.
        if !is_store || own.compute.is_none() {
            own.compute = level;
        }
        let stored_at = own.store.as_ref().map(|store| store.1);
        // A fault elsewhere in the schedule says nothing against this loop.
        place(schedule, regions, &Target::DESKTOP)
            .err()
            .is_none_or(|error| ![Some(self.span), stored_at].contains(&Some(error.span.unwrap_or_default())))
    }
}

fn resolve(returned: &[FuncId], func: FuncRef) -> FuncId {
    match func {
        FuncRef::Defined(func) => func,
        FuncRef::Returned(index) => returned[index],
    }
}
