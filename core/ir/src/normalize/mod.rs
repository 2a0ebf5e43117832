//! Makes the language's exact arithmetic explicit for one run's sizes, in the Func IR's operations, which all wrap.
//!
//! A *total* is an integer that comes from a `sum` or an accumulating update. The language computes totals and indices
//! exactly, so each gets a wider type if its range needs one. Funcs keep their ids and loops, so a written schedule
//! still applies. Everything that runs, schedules or exports a pipeline starts here.
//!
//! | Module | Step |
//! | --- | --- |
//! | `iterations` | Makes outputs of what each iteration stores |
//! | `silence` | Keeps gradients from repeating a `print` or a `require` |
//! | `predicate` | Gives each `require` the conditions of the `select`s around it |
//! | `guards` | Removes the guards of gradients that this run doesn't need |
//! | `totals` | Finds the totals, and those whose high bits are demanded |
//! | `ranges`, `l1_bound` | Bound the value of every expression over the whole run |
//! | `widen`, `storage`, `indices`, `exact` | Rebuild each Func in types that hold those ranges |
//! | `selection` | Expands `median` and `nth_smallest` |

mod exact;
mod guards;
mod indices;
mod iterations;
mod l1_bound;
mod predicate;
mod ranges;
mod selection;
mod silence;
mod storage;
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
    let (widened, regions) = normalize_arithmetic(pipeline, arguments)?;
    if pipeline.is_normalized || !selection::has_selections(pipeline) {
        return Ok((widened, regions));
    }
    let expanded = selection::expand_selections(&widened, arguments, Some(&regions));
    let regions = bounds::infer(&expanded, arguments)?;
    Ok((Cow::Owned(expanded), regions))
}

/// Like [`normalize`], but keeps `median` and `nth_smallest`. It is for the reference, which sorts.
pub fn normalize_arithmetic<'a>(
    pipeline: &'a Pipeline,
    arguments: &Arguments,
) -> Result<(Cow<'a, Pipeline>, Regions), Diagnostic> {
    if pipeline.is_normalized {
        return Ok((Cow::Borrowed(pipeline), bounds::infer(pipeline, arguments)?));
    }
    let pipeline = silence::silence_gradients(iterations::add_outputs(pipeline, arguments)?);
    let pipeline = predicate::predicate_requirements(&pipeline, arguments);
    let pipeline = guards::remove_needless_guards(pipeline, arguments);
    // Widths depend on regions, and regions on indices not wrapping. So first try the regions as they are: if nothing
    // then needs widening, no index wrapped.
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

/// Like [`normalize`], but never fails. It is for checking a schedule at placeholder sizes, at which the pipeline need
/// not run.
pub fn normalize_leniently<'a>(pipeline: &'a Pipeline, arguments: &Arguments) -> Cow<'a, Pipeline> {
    let normalized = normalize(pipeline, arguments).map(|(normalized, _)| normalized);
    let widest = |_| {
        let pipeline = iterations::add_outputs(pipeline, arguments)?;
        widen(&pipeline, arguments, None)
            .map(|it| Cow::Owned(selection::expand_selections(&it.pipeline, arguments, None)))
    };
    normalized.or_else(widest).unwrap_or(Cow::Borrowed(pipeline))
}
