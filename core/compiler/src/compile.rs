//! The way from a pipeline and its sizes to a verified plan.

use crate::auto;
use crate::bounds::{self, Regions};
use crate::diagnostic::Diagnostic;
use crate::ir::{Arguments, Pipeline};
use crate::lower::lower;
use crate::plan::{self, Limits, Verified};
use crate::schedule::{Placed, Schedule, place};

/// Sizes that stand in for real ones when a schedule is checked without any.
const STAND_IN_SIZE: i32 = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ScheduleChoice {
    /// The file's schedule block; with none, the automatic schedule.
    #[default]
    File,
    /// The automatic schedule, whatever the file says.
    Auto,
    /// Every Func that can be stored, at the root.
    Naive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    pub limits: Limits,
    pub schedule: ScheduleChoice,
}

#[derive(Clone)]
pub struct Compiled {
    pub plan: Verified,
    /// The loop nest, as text.
    pub loops: String,
    pub warnings: Vec<Diagnostic>,
}

pub fn compile(pipeline: &Pipeline, arguments: &Arguments, options: &Options) -> Result<Compiled, Diagnostic> {
    // First, so that these faults are the same under every schedule.
    let mut regions = bounds::infer(pipeline, arguments)?;
    let limits = &options.limits;
    let mut schedule = Schedule::new(pipeline, arguments);
    let written = pipeline.schedule.as_ref().filter(|_| options.schedule == ScheduleChoice::File);
    if let Some(written) = written {
        schedule.apply_all(&written.directives)?;
        regions = bounds::infer(&schedule.pipeline, arguments)?;
    }
    let regions = isolate_outputs(&mut schedule, regions)?;
    if options.schedule == ScheduleChoice::Naive {
        auto::naive(&mut schedule, &regions, limits);
    } else if written.is_none_or(|written| written.auto) {
        // The scheduler works from estimates, so a bold choice may turn out not to fit.
        let attempt = |ambition| {
            let (schedule, regions) = auto::complete(schedule.clone(), limits, ambition)?;
            finish(place(schedule, regions, limits)?, limits)
        };
        return attempt(auto::Ambition::Fused).or_else(|_| attempt(auto::Ambition::Plain));
    }
    finish(place(schedule, regions, limits)?, limits)
}

/// The faults of a written schedule that show without sizes.
pub fn check(pipeline: &Pipeline) -> Vec<Diagnostic> {
    let Some(written) = &pipeline.schedule else { return Vec::new() };
    let params = pipeline.params.items().iter().map(|param| param.default).collect();
    let arguments = Arguments { sizes: vec![STAND_IN_SIZE; pipeline.sizes.len()], params };
    let placed = || {
        let mut schedule = Schedule::new(pipeline, &arguments);
        schedule.apply_all(&written.directives)?;
        // Whether the inputs suffice depends on the real sizes, as do the scheduler's choices.
        let regions = bounds::infer(&schedule.pipeline, &arguments).ok().filter(|_| !written.auto);
        let Some(regions) = regions else { return Ok(Vec::new()) };
        let regions = isolate_outputs(&mut schedule, regions)?;
        place(schedule, regions, &Limits::DESKTOP).map(|placed| placed.warnings)
    };
    placed().unwrap_or_else(|error| vec![error])
}

fn isolate_outputs(schedule: &mut Schedule, regions: Regions) -> Result<Regions, Diagnostic> {
    if schedule.isolate_outputs(&regions)? {
        bounds::infer(&schedule.pipeline, &schedule.arguments)
    } else {
        Ok(regions)
    }
}

fn finish(placed: Placed, limits: &Limits) -> Result<Compiled, Diagnostic> {
    placed.check_bounds()?;
    let (plan, loops) = lower(&placed, limits)?;
    Ok(Compiled { plan: plan::verify(plan, limits)?, loops, warnings: placed.warnings })
}
