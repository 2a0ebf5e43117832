//! The phases from a pipeline and its sizes to a verified plan.

use std::sync::Arc;

use tintype_ir::bounds::Regions;
use tintype_ir::diagnostic::{Diagnostic, Severity};
use tintype_ir::normalize::normalize;
use tintype_ir::{Arguments, Pipeline};
use tintype_plan::{Target, Verified};

use crate::auto;
use crate::fallback::{self, Attempt, HasWarnings, Scheduler};
use crate::lower::{self, Metadata};

pub use crate::options::{Options, ScheduleChoice};
use crate::schedule::{PlacedSchedule, Schedule, place, serial_updates};

#[derive(Clone)]
pub struct Compiled {
    pub plan: Verified,
    pub warnings: Vec<Diagnostic>,
    pub(crate) placed: Arc<PlacedSchedule>,
    pub(crate) metadata: Metadata,
}

impl Compiled {
    /// The schedule that it follows, as a block that gives the same plan.
    pub fn schedule(&self) -> String {
        self.placed.print()
    }

    /// How many times lowering started a kernel again because an assumption about it proved wrong.
    pub fn lowering_restarts(&self) -> usize {
        self.metadata.restarts
    }

    /// The schedule as data, with every default filled in.
    pub fn placed(&self) -> &PlacedSchedule {
        &self.placed
    }
}

impl HasWarnings for Compiled {
    fn warnings_mut(&mut self) -> &mut Vec<Diagnostic> {
        &mut self.warnings
    }
}

/// Compiles a run that fits the device's buffers; [`partition::compile`](crate::partition::compile) takes any run.
pub fn compile(pipeline: &Pipeline, arguments: &Arguments, options: &Options) -> Result<Compiled, Diagnostic> {
    // Normalization comes first, so that its errors are the same under every schedule.
    let (pipeline, regions) = normalize(pipeline, arguments)?;
    fallback::try_schedules(&pipeline, options, |attempt| {
        let placed = schedule_and_place(&pipeline, arguments, &regions, attempt, &options.target)?;
        let automatic = || compile(&pipeline, arguments, &options.with_auto_schedule()).map(Some);
        lower_and_verify(placed, attempt, &options.target, automatic)
    })
}

/// The phases that decide where each Func is computed, and by which loops. `pipeline` is normalized.
pub fn schedule_and_place(
    pipeline: &Pipeline,
    arguments: &Arguments,
    regions: &Regions,
    attempt: Attempt,
    target: &Target,
) -> Result<PlacedSchedule, Diagnostic> {
    let mut schedule = Schedule::new(pipeline, arguments);
    let regions = match attempt.written {
        Some(written) => schedule.apply_all(&written.directives).and_then(|()| schedule.infer_regions())?,
        None => regions.clone(),
    };
    let regions = schedule.isolate_outputs(regions)?;
    let (schedule, regions) = match attempt.scheduler {
        Scheduler::Defaults => (schedule, regions),
        Scheduler::Naive => auto::naive(schedule, regions, target)?,
        Scheduler::Auto { strategy, workgroup_bytes } => {
            auto::complete(schedule, regions, &target.with_workgroup_bytes(workgroup_bytes), strategy)?
        }
    };
    let mut placed = place(schedule, regions, target)?;
    placed.check_bounds()?;
    if matches!(attempt.scheduler, Scheduler::Auto { .. }) {
        placed.warnings.extend(serial_updates(&placed));
    }
    Ok(placed)
}

/// The phases from a placed schedule to a verified plan.
///
/// If a written schedule gives a kernel that isn't portable, the plan of the `automatic` one may replace it.
pub fn lower_and_verify(
    placed: PlacedSchedule,
    attempt: Attempt,
    target: &Target,
    automatic: impl FnOnce() -> Result<Option<Compiled>, Diagnostic>,
) -> Result<Compiled, Diagnostic> {
    let (plan, metadata) = lower::lower(&placed, target)?;
    let mut warnings = placed.warnings.clone();
    if let Some(problem) = lower::portability_problem(&plan, &metadata, target) {
        if attempt.follows_author()
            && let Some(replacement) = replacement(automatic(), &problem, target)?
        {
            return Ok(replacement);
        }
        if problem.severity == Severity::Error {
            return Err(problem);
        }
        warnings.push(problem);
    }
    let plan = tintype_plan::harden(plan, target)?;
    Ok(Compiled { plan, warnings, placed: Arc::new(placed), metadata })
}

/// The `automatic` plan with a warning, if it avoids the `problem` that the written schedule met.
fn replacement(
    automatic: Result<Option<Compiled>, Diagnostic>,
    problem: &Diagnostic,
    target: &Target,
) -> Result<Option<Compiled>, Diagnostic> {
    let is_portable =
        |compiled: &Compiled| lower::portability_problem(&compiled.plan, &compiled.metadata, target).is_none();
    let Some(mut compiled) = fallback::unless_over_limit(automatic)?.flatten().filter(is_portable) else {
        return Ok(None);
    };
    let warning = Diagnostic::schedule(problem.span, "the automatic schedule is used in place of the written one");
    compiled.warnings.push(warning.into_warning().hint(format!("as written, {}", problem.message)));
    Ok(Some(compiled))
}
