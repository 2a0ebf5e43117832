//! Partitions a run that is too large for a device's bindings or memory. The manual calls this running "in tiles".
//!
//! The schedule is first chosen as if there were no limit (`unbounded`). Each Func that it keeps in a buffer, and any
//! that must join them (`fan_in`), is then cut into boxes (`tasks`, `grid`), after loop fission where no box would fit (`fission`). Each box becomes a pipeline
//! of its own, a part (`part`, `directives`, `arg_reduction`), which the ordinary compiler takes. The parts' plans and
//! the copies between them (`copy`) are put in order (`order`) and joined into one plan (`link`). `partitioner` repeats this until every buffer
//! fits.
//!
//! An iteration's state lies in fixed boxes, as a caller's buffer does, and the tasks of its step are linked into a loop.
//!
//! [`split`] makes parts in the same way for a host that runs them itself, with boxes that follow its chunks.

mod arg_reduction;
mod boxes;
mod copy;
mod directives;
mod fan_in;
mod fission;
mod grid;
mod link;
mod order;
mod part;
mod partitioner;
pub mod split;
mod tasks;
mod unbounded;
mod working;

use tintype_ir::diagnostic::{Diagnostic, DiagnosticKind};
use tintype_ir::normalize::normalize;
use tintype_ir::suggest::byte_size;
use tintype_ir::{Arguments, FuncId, Pipeline};
use tintype_plan::{Layout, Plan, Role, Target};

use crate::compile::{self, Compiled, Options};
use crate::fallback::{self, HasWarnings};
use crate::schedule::Placement;
use crate::signature::signature;
use partitioner::{Linked, Partitioner};
use tasks::Budget;
use unbounded::Unbounded;
use working::WorkingPipeline;

/// How often the parts are halved to meet the memory budget.
const MAX_SHRINKS: usize = 6;
/// A part's kernels also bind what they write, the small Funcs that they gather, and perhaps the log.
const OTHER_BINDINGS: u32 = 3;

/// Like [`compile::compile`], in parts if need be.
///
/// `is_resident` is asked about the inputs and then the outputs. A resident one is a caller's device buffer, which is
/// already cut into [allocations](tintype_plan::Part::allocations).
pub fn compile(
    pipeline: &Pipeline,
    arguments: &Arguments,
    options: &Options,
    is_resident: impl Fn(usize) -> bool,
) -> Result<Compiled, Diagnostic> {
    let limits = &options.target.limits;
    let whole = unbounded::compile(pipeline, arguments, options)?;
    let ports: Vec<_> =
        port_layouts(pipeline, arguments, &options.target)?.into_iter().zip((0..).map(is_resident)).collect();
    let buffers_fit = whole.oversize(&options.target) <= 1.0
        && ports.iter().all(|(layout, _)| layout.bytes() <= limits.binding_bytes);
    let whole = match whole {
        Unbounded::Lowered(whole) if buffers_fit && whole.plan.memory_bytes() <= limits.memory_bytes => {
            return Ok(*whole);
        }
        whole => whole,
    };
    let (pipeline, _) = normalize(pipeline, arguments)?;
    let refusal = match compile_in_parts(&pipeline, arguments, options, &ports, whole) {
        Err(refusal) => refusal,
        compiled => return compiled,
    };
    // Knowing the limit, the scheduler may do without the buffer that was too large.
    fallback::or_else(Err(refusal.clone()), &[DiagnosticKind::Limit], || {
        match compile::compile(&pipeline, arguments, options) {
            Ok(plain) if plain.plan.memory_bytes() <= limits.memory_bytes => Ok(plain),
            Err(bug) if bug.is_bug() => Err(bug),
            _ => Err(refusal),
        }
    })
}

/// The errors and warnings that compiling would give, but for those about the size of buffers. It doesn't partition.
pub fn check(pipeline: &Pipeline, arguments: &Arguments, options: &Options) -> Result<Vec<Diagnostic>, Diagnostic> {
    unbounded::compile(pipeline, arguments, options).map(|mut whole| std::mem::take(whole.warnings_mut()))
}

/// `pipeline` is normalized.
fn compile_in_parts(
    pipeline: &Pipeline,
    arguments: &Arguments,
    options: &Options,
    ports: &[(Layout, bool)],
    whole: Unbounded,
) -> Result<Compiled, Diagnostic> {
    let iterations = || pipeline.iterations.iter().filter(|iteration| !iteration.outputs.is_empty());
    if let Some(iteration) = iterations().find(|it| it.carried.iter().any(|carried| carried.history.is_some())) {
        let message = "the gradient of an iteration keeps the state of every round, and this run is too large for that";
        let hint = "use smaller sizes or fewer rounds, or a device with larger limits";
        return Err(Diagnostic::limit(iteration.span, message).hint(hint));
    }
    // A stop flag takes a binding.
    let mut part_options = *options;
    part_options.target.limits.storage_bindings -= u32::from(iterations().any(|iteration| iteration.done.is_some()));
    let (placed, binding_bytes) = (whole.placed(), unbounded::binding_bytes(&options.target));
    let roots: Vec<FuncId> =
        placed.order.iter().copied().filter(|&it| placed.placement(it) == Placement::Root).collect();
    let func_names: Vec<String> = placed.schedule.pipeline.funcs.iter().map(|func| func.name.clone()).collect();
    let working = WorkingPipeline::new(pipeline, arguments, &roots);
    let sources = part_options.target.limits.storage_bindings.saturating_sub(OTHER_BINDINGS).max(2) as usize;
    let partition = |bytes, is_streamed| {
        let budget = Budget { bytes, binding_bytes, sources, ports, is_streamed, max_points: Default::default() };
        Partitioner { working: working.clone(), budget, options: &part_options, func_names: &func_names }.run()
    };
    // The whole pipeline compiles, so only a limit is a fair reason for its parts not to.
    let may_stream = iterations().next().is_none();
    let (plan, warnings) = fit_memory(options.target.limits.memory_bytes, binding_bytes, ports, may_stream, partition)
        .map_err(|error| fallback::blame_compiler(error, "a tile"))?;
    let plan =
        Plan { signature: signature(pipeline, arguments, &placed.schedule.static_params, &options.target)?, ..plan };
    let plan = tintype_plan::harden(plan, &options.target.with_binding_bytes(binding_bytes))?;
    Ok(whole.with_plan(plan, warnings))
}

/// Tries the largest parts first, and streams the inputs and outputs only if they leave no room otherwise.
fn fit_memory(
    memory_bytes: u64,
    binding_bytes: u64,
    ports: &[(Layout, bool)],
    may_stream: bool,
    partition: impl Fn(u64, bool) -> Result<Linked, Diagnostic>,
) -> Result<Linked, Diagnostic> {
    let port_bytes = ports.iter().map(|(layout, _)| layout.bytes()).fold(0, u64::saturating_add);
    let (mut least_needed, mut refusal) = (None, None);
    let is_possible =
        |&is_streamed: &bool| if is_streamed { may_stream } else { !may_stream || port_bytes <= memory_bytes };
    for is_streamed in [false, true].into_iter().filter(is_possible) {
        let room = if is_streamed { memory_bytes / 2 } else { memory_bytes };
        let (mut bytes, mut last_needed) = (binding_bytes.min(room.max(16)), None);
        for _ in 0..MAX_SHRINKS {
            let linked = match partition(bytes, is_streamed) {
                Ok(linked) => linked,
                Err(error) if bytes == binding_bytes || error.kind != DiagnosticKind::Limit => return Err(error),
                Err(error) => {
                    refusal = Some(error);
                    break;
                }
            };
            let needed = linked.0.memory_bytes();
            if needed <= memory_bytes {
                return Ok(linked);
            }
            least_needed = Some(needed.min(least_needed.unwrap_or(needed)));
            if last_needed.is_some_and(|last| needed >= last) {
                break;
            }
            let buffers = linked.0.buffers.iter().filter(|buffer| buffer.role != Role::Log);
            let largest = buffers.map(|buffer| buffer.bytes).max().unwrap_or(0);
            (bytes, last_needed) = ((bytes.min(largest) / 2).max(16), Some(needed));
        }
    }
    let hint = format!("raise the memory budget, which is {}, or use smaller sizes", byte_size(memory_bytes));
    Err(match (least_needed, refusal) {
        (Some(needed), _) => {
            let message = format!("this run needs {} of device memory at once, even in tiles", byte_size(needed));
            Diagnostic::limit(None, message).hint(hint)
        }
        (None, Some(refusal)) => Diagnostic { hints: vec![hint], ..refusal },
        (None, None) => Diagnostic::bug("no partition was tried"),
    })
}

fn port_layouts(pipeline: &Pipeline, arguments: &Arguments, target: &Target) -> Result<Vec<Layout>, Diagnostic> {
    let inputs = pipeline.inputs().map(|(func, input)| (func, &input.extents));
    let ports = inputs.chain(pipeline.outputs.iter().map(|output| (output.func, &output.extents)));
    ports.map(|(func, extents)| boxes::port_layout(pipeline, arguments, func, extents, target)).collect()
}
