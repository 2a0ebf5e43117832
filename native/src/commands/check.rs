//! `tintype check`.

use tintype_runtime::{Diagnostic, Limits, Pipeline, ScheduleChoice, Severity};

use crate::call::bindings::Bindings;
use crate::call::device;
use crate::call::options::{CallOptions, SizedOptions};
use crate::failure::Failure;
use crate::source::Source;

pub fn check(source: &Source, pipeline: &Pipeline, options: &SizedOptions) -> Result<(), Failure> {
    let bindings = Bindings::new(source, pipeline, &options.call, &options.sizes)?;
    if !options.sizes.is_empty() || !options.call.inputs.is_empty() || bindings.missing_sizes().is_empty() {
        return device::plan(source, pipeline, options, Limits::DESKTOP).map(drop);
    }
    // Limits matter only once there are sizes, but a wrong --device is wrong without them too.
    device::limits(&options.call, Limits::DESKTOP)?;
    options.call.params.iter().try_for_each(|(name, value)| pipeline.check_param(name, *value))?;
    source.show(&check_schedule(pipeline, &options.call)?);
    Ok(())
}

/// Refuses a schedule that is wrong at any size, or returns its warnings.
pub fn check_schedule(pipeline: &Pipeline, options: &CallOptions) -> Result<Vec<Diagnostic>, Failure> {
    let diagnostics = if options.schedule() == ScheduleChoice::File { pipeline.check_schedule() } else { vec![] };
    if diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error) {
        return Err(diagnostics.into());
    }
    Ok(diagnostics)
}
