//! Checks a written schedule before any sizes are known, for `tintype check` and for editors.

mod trial;

pub use trial::{HostDirective, Trial};

use tintype_ir::arguments::check_static_exprs;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::normalize::normalize_leniently;
use tintype_ir::{Arguments, Pipeline, WrittenSchedule};
use tintype_plan::Target;

use crate::fallback::blame_schedule;
use crate::schedule::{Schedule, place};

const PLACEHOLDER_SIZE: i32 = 256;

/// The errors and warnings of a written schedule that hold for all sizes.
pub fn check_schedule(pipeline: &Pipeline) -> Vec<Diagnostic> {
    let Some(written) = &pipeline.schedule else { return Vec::new() };
    warnings(pipeline, written).unwrap_or_else(|error| vec![blame_schedule(error)])
}

fn warnings(pipeline: &Pipeline, written: &WrittenSchedule) -> Result<Vec<Diagnostic>, Diagnostic> {
    let mut schedule = placeholder_schedule(pipeline)?;
    schedule.apply_all(&written.directives)?;
    // The scheduler's choices depend on the real sizes, and so does whether the inputs are large enough.
    let regions = match schedule.infer_regions() {
        Ok(regions) if !written.auto => schedule.isolate_outputs(regions)?,
        Err(bug) if bug.is_bug() => return Err(bug),
        _ => return Ok(Vec::new()),
    };
    Ok(place(schedule, regions, &Target::DESKTOP)?.warnings)
}

/// An empty schedule, for placeholder sizes and the params' defaults.
fn placeholder_schedule(pipeline: &Pipeline) -> Result<Schedule, Diagnostic> {
    let params = pipeline.params.iter().map(|param| param.default).collect();
    let arguments = Arguments { sizes: vec![PLACEHOLDER_SIZE; pipeline.sizes.len()], params };
    check_static_exprs(pipeline, &arguments)?;
    Ok(Schedule::new(&normalize_leniently(pipeline, &arguments), &arguments))
}
