//! The rules for what describes a plan without being executed: its signature, spans, log sites and annotations.
//!
//! No proof rests on these, but hosts, printers and the interpreter index and allocate by them.

use tintype_ir::Scalar;
use tintype_ir::diagnostic::Span;
use tintype_ir::limits::{MAX_DIMENSIONS, MAX_SOURCE_BYTES};

use super::check::{Check, ensure, look_up};
use crate::{Binary, InputSpec, Kernel, Log, Messages, Op, ParamSpec, Plan, Signature, Splitting};

pub fn check(plan: &Plan) -> Check {
    check_signature(&plan.signature)?;
    plan.log.iter().try_for_each(|log| check_log(plan, log))?;
    plan.kernels.iter().try_for_each(|kernel| super::in_kernel(kernel, check_kernel(plan, kernel)))?;
    let mut uniforms = plan.kernels.iter().map(|kernel| &kernel.params).filter(|params| !params.is_empty());
    let first = uniforms.next();
    ensure!(uniforms.all(|other| Some(other) == first), "the kernels disagree about the params");
    Ok(())
}

fn check_signature(signature: &Signature) -> Check {
    for extents in signature.port_layouts().map(|layout| layout.extents()) {
        ensure!(extents.len() <= MAX_DIMENSIONS.max, "a port has {} dimensions", extents.len());
        ensure!(extents.iter().all(|&extent| i32::try_from(extent).is_ok()), "a port has the extents {extents:?}");
    }
    for InputSpec { name, layout, default, fed_by } in &signature.inputs {
        ensure!(default.as_ref().is_none_or(|array| layout.describes(array)), "the default doesn't fit `{name}`");
        let can_feed = |index: usize| signature.outputs.get(index).is_some_and(|output| output.layout == *layout);
        ensure!(fed_by.is_none_or(can_feed), "`{name}` is fed by no output of its type and size");
    }
    for ParamSpec { declared, value, .. } in &signature.params {
        let (name, ty) = (&declared.name, declared.default.ty);
        let is_valid = |scalar: Scalar| scalar.ty == ty && is_canonical(scalar);
        ensure!(is_valid(*value) && is_valid(declared.default), "param `{name}` has a value that is no {ty}");
        ensure!(declared.range.is_none_or(|range| range.low <= range.high), "param `{name}` has an empty range");
        ensure!(declared.driver.is_none_or(|driver| driver.types().contains(&ty)), "param `{name}` can't be driven");
        check_span(declared.span)?;
    }
    Ok(())
}

/// Whether it is finite, and its bits are those that the constructors of `Scalar` give.
fn is_canonical(scalar: Scalar) -> bool {
    let rebuilt = match scalar.ty {
        ty if ty.is_float() => Scalar::from_f64(ty, scalar.to_f64()),
        _ => Scalar::from_i128(scalar.ty, scalar.to_i128()),
    };
    scalar == rebuilt && scalar.to_f64().is_finite()
}

fn check_log(plan: &Plan, log: &Log) -> Check {
    ensure!(
        !log.sites.is_empty() && log.record_words == Log::record_words_for(&log.sites),
        "the log's records don't fit its sites"
    );
    ensure!(log.capacity <= Messages::MAX_PRINTS, "the log has room for {} prints", log.capacity);
    ensure!(i32::try_from(log.bytes()).is_ok(), "the log has {} bytes", log.bytes());
    ensure!(plan.buffers[log.buffer].bytes == log.bytes(), "the log's buffer is larger than the log");
    log.sites.iter().try_for_each(|site| check_span(site.span))
}

fn check_kernel(plan: &Plan, kernel: &Kernel) -> Check {
    kernel.values.iter().try_for_each(|value| check_span(value.span))?;
    if let Splitting::Slices(count) | Splitting::Phases(count) = kernel.splitting {
        let is_possible = (1..=plan.steps.len()).contains(&(count as usize)) && kernel.operations() > 0;
        ensure!(is_possible, "its work isn't split into {count} dispatches");
    }
    for &id in &kernel.repairs.clamps {
        let is_clamp = matches!(look_up(&kernel.values, id, "value")?.op, Op::Binary(Binary::Min | Binary::Max, ..));
        ensure!(is_clamp, "{id:?} is marked as a repair, but is no clamp");
    }
    for &id in &kernel.repairs.zeros {
        ensure!(look_up(&kernel.values, id, "value")?.op == Op::Const(0), "{id:?} is marked as a repair, but is no 0");
    }
    Ok(())
}

fn check_span(span @ Span { start, end }: Span) -> Check {
    ensure!(start <= end && span.local().end <= MAX_SOURCE_BYTES, "no source has the span {start}..{end}");
    Ok(())
}
