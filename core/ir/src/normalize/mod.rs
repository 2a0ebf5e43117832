//! Spells out the language's exact arithmetic for one run's sizes, in the Func IR's own operations, which all wrap.
//!
//! Totals and indices get a wider type where their ranges call for one, and a `require` gets the conditions of the
//! arms around it. Funcs keep their handles and loops, so a written schedule still applies. Everything that runs,
//! schedules or exports a pipeline starts here.

mod exact;
mod indices;
mod mass;
mod ranges;
mod requirements;
mod totals;
mod widen;

use std::borrow::Cow;

use crate::bounds::{self, Regions};
use crate::diagnostic::Diagnostic;
use crate::{Arguments, Pipeline};
use widen::widen;

/// The pipeline as it is run, and its regions. An output's Func may now be wider than [the output](crate::Output).
pub fn normalize<'a>(
    pipeline: &'a Pipeline,
    arguments: &Arguments,
) -> Result<(Cow<'a, Pipeline>, Regions), Diagnostic> {
    if pipeline.is_normalized {
        return Ok((Cow::Borrowed(pipeline), bounds::infer(pipeline, arguments)?));
    }
    let pipeline = requirements::guard(pipeline, arguments);
    // Widths depend on regions, and regions on indices not wrapping. If nothing needs widening, none did wrap.
    if let Ok(regions) = bounds::infer(&pipeline, arguments)
        && let Ok(widened) = widen(&pipeline, arguments, Some(&regions))
        && !widened.is_wider
    {
        let regions = if widened.is_rewritten { bounds::infer(&widened.pipeline, arguments)? } else { regions };
        return Ok((Cow::Owned(widened.pipeline), regions));
    }
    let regions = bounds::infer(&widen(&pipeline, arguments, None)?.pipeline, arguments)?;
    let pipeline = widen(&pipeline, arguments, Some(&regions))?.pipeline;
    let regions = bounds::infer(&pipeline, arguments)?;
    Ok((Cow::Owned(pipeline), regions))
}

/// Like [`normalize`], for checking a schedule at stand-in sizes, at which the pipeline need not run.
pub fn normalize_leniently<'a>(pipeline: &'a Pipeline, arguments: &Arguments) -> Cow<'a, Pipeline> {
    let normalized = normalize(pipeline, arguments).map(|(normalized, _)| normalized);
    let widest = |_| widen(pipeline, arguments, None).map(|widened| Cow::Owned(widened.pipeline));
    normalized.or_else(widest).unwrap_or(Cow::Borrowed(pipeline))
}
