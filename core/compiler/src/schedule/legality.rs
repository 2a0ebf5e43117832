//! The legality rules that depend on where a Func is placed: races, the nesting of GPU loops, and attributes.

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::{DirectiveKind, FuncId, LoopKind, LoopVar};

use super::dependence::accumulations;
use super::nest::Dependence;
use super::reduce::check_reduced_loop;
use super::{Attribute, FuncSchedule, LoopLevel, Placement, Schedule, SiteKey};

/// Checks that each attribute of `func` suits its placement.
pub(super) fn check_attributes(schedule: &Schedule, func: FuncId, placement: Placement) -> Result<(), Diagnostic> {
    for Attribute { kind, span } in &schedule.of(func).attributes {
        let (problem, hint) = match kind {
            DirectiveKind::GpuShare if placement != (Placement::Nested { slides: false }) => (
                "isn't computed and stored at one loop inside a workgroup",
                "`gpu_share` goes with a `compute_at` inside thread loops",
            ),
            DirectiveKind::GpuPrefetch if !matches!(placement, Placement::Nested { .. }) => (
                "isn't computed at a loop inside a workgroup",
                "`gpu_prefetch` goes with a `compute_at` at a serial loop inside the block loops",
            ),
            DirectiveKind::GpuTensorCores { .. } if !placement.has_kernels() => (
                "has no kernel of its own",
                "`gpu_tensor_cores` goes with `compute_root`, on the Func that the products are inlined in",
            ),
            DirectiveKind::GpuTensorCores { .. } if schedule.func(func).has_updates() => (
                "has updates, so it can't have `gpu_tensor_cores`",
                "give that to its `in()`, and the Func itself `compute_inline()`",
            ),
            _ => continue,
        };
        return Err(Diagnostic::schedule(*span, format!("`{}` {problem}", schedule.name(func))).hint(hint));
    }
    Ok(())
}

/// Whether the site is at or outside a loop that is outside the block loops, and in which a Func is computed.
pub(super) fn is_outside_blocks(schedule: &Schedule, site: SiteKey) -> bool {
    let nest = &schedule.of(site.func).nests[site.stage];
    let Some((block, axis)) = nest.of_kind(LoopKind::GpuBlocks).next().zip(site.axis) else { return false };
    let mut between =
        nest.loops.iter().take(nest.position(axis) + 1).skip(nest.position(block)).map(|&axis| &nest.axes[axis]);
    between.any(|axis| {
        axis.kind != LoopKind::GpuBlocks && is_named_as_level(schedule, site.func, &axis.var, |own| &own.compute)
    })
}

pub(super) fn is_in_threads(schedule: &Schedule, site: SiteKey) -> bool {
    let nest = &schedule.of(site.func).nests[site.stage];
    let outermost = nest.of_kind(LoopKind::GpuThreads).next_back();
    outermost.zip(site.axis).is_some_and(|(thread, axis)| nest.position(thread) >= nest.position(axis))
}

pub(super) fn check_sliding(
    schedule: &Schedule,
    func: FuncId,
    crossed: &[SiteKey],
    span: Span,
) -> Result<(), Diagnostic> {
    for key in crossed {
        let nest = &schedule.of(key.func).nests[key.stage];
        let Some(axis) = key.axis.map(|axis| &nest.axes[axis]) else { continue };
        // With `gpu_reduce`, each thread runs all the `for` loops by itself.
        if axis.kind.is_gpu() || (nest.reduced_loop().is_some() && axis.dependence == Dependence::Carried) {
            let (name, host, inner) = (schedule.name(func), schedule.name(key.func), &axis.var);
            let message =
                format!("`{name}` is stored outside the parallel loop `{inner}` and computed inside it, a race");
            return Err(Diagnostic::schedule(span, message)
                .label(axis.marked_at.unwrap_or(span), format!("`{inner}` is made parallel here"))
                .hint(format!("store it no further out than `store_at({host}, {inner})`")));
        }
    }
    Ok(())
}

pub(super) fn check_parallel_loops(
    schedule: &Schedule,
    func: FuncId,
    stage: usize,
    placement: Placement,
) -> Result<(), Diagnostic> {
    let nest = &schedule.of(func).nests[stage];
    let stage_name = || schedule.stage_name(func, stage);
    check_reduced_loop(schedule, func, stage)?;
    for axis in nest.loops.iter().map(|&axis| &nest.axes[axis]).filter(|axis| axis.kind.is_gpu()) {
        let refuse = |message: String| Diagnostic::schedule(axis.marked_at, message);
        if axis.dependence == Dependence::Carried && !nest.atomic && nest.reduced_loop().is_none() {
            let error = refuse(format!("the steps of `{}` in `{}` would race in parallel", axis.var, stage_name()))
                .label(schedule.func(func).stages[stage].span, "different steps may touch the same place");
            return Err(error.hint(match accumulations(&schedule.pipeline, func, stage) {
                Some(_) => "add `atomic()`, or split the work with `rfactor`",
                None => "only its free variables, and `for` names that keep to their own places, can run in parallel",
            }));
        }
        if nest.single_thread {
            return Err(refuse(format!("`{}` has both GPU loops and `gpu_single_thread()`", stage_name())));
        }
        if axis.kind == LoopKind::GpuBlocks && !placement.has_kernels() {
            return Err(refuse(format!(
                "`{}` is computed inside a workgroup, so it can't have block loops",
                stage_name()
            ))
            .hint("use `gpu_threads` alone, or `compute_root()`"));
        }
    }
    if nest.privatization.is_some() && !placement.has_kernels() {
        let message = format!("`{}` is computed inside a workgroup, so it has no buffer to privatize", stage_name());
        return Err(Diagnostic::schedule(nest.written_at, message).hint("use `atomic()`, or `compute_root()`"));
    }
    let innermost_block = nest.of_kind(LoopKind::GpuBlocks).next();
    let outermost_thread = nest.of_kind(LoopKind::GpuThreads).next_back();
    if let Some((block, thread)) = innermost_block.zip(outermost_thread)
        && nest.position(block) < nest.position(thread)
        && is_named_as_level(schedule, func, &nest.axes[block].var, |own| &own.store)
    {
        let (block, thread) = (&nest.axes[block], &nest.axes[thread].var);
        let message =
            format!("a Func is stored at the block loop `{}`, which is inside the thread loop `{thread}`", block.var);
        return Err(
            Diagnostic::schedule(block.marked_at, message).hint("`reorder` the block loops outside the thread loops")
        );
    }
    if let Some(fourth) = nest.of_kind(LoopKind::GpuThreads).nth(3) {
        let message = format!("`{}` has more than 3 thread loops", stage_name());
        return Err(Diagnostic::schedule(nest.axes[fourth].marked_at, message).hint("`fuse` two of them first"));
    }
    Ok(())
}

/// Whether any Func names this loop as its compute level or its store level, as `which` selects.
fn is_named_as_level(
    schedule: &Schedule,
    host: FuncId,
    var: &LoopVar,
    which: fn(&FuncSchedule) -> &Option<(LoopLevel, Span)>,
) -> bool {
    let level = LoopLevel::At(host, var.clone());
    schedule.pipeline.funcs.indices().any(|func| which(schedule.of(func)).as_ref().is_some_and(|own| own.0 == level))
}
