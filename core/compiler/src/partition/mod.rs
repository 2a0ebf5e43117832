//! Runs that are too much for a device in one piece: for a binding, or for its memory.
//!
//! The schedule is chosen as if there were no limit. Each Func that it keeps in a buffer is then cut into boxes
//! (`divide`), each box becomes a pipeline of its own (`piece`) for the ordinary compiler, and their plans are
//! joined into one (`link`), whose inputs and outputs lie in several buffers.

mod attempt;
mod boxes;
mod copy;
mod directives;
mod divide;
mod grid;
mod link;
mod piece;
mod restage;
mod search;
mod work;

pub use boxes::show_bytes;

use crate::compile::{self, Compiled, Options};
use crate::fallback;
use crate::schedule::{PlacedSchedule, Placement, Schedule};
use attempt::{Attempt, Linked};
use divide::Terms;
use tintype_ir::diagnostic::{Diagnostic, DiagnosticKind};
use tintype_ir::evaluate;
use tintype_ir::{Arguments, ExprId, FuncId, Pipeline, Source};
use tintype_plan::{Layout, Plan, Role, Target};
use work::Work;

/// Kernels count even single bytes with an `i32`.
const MOST_BINDING_BYTES: u64 = (1 << 31) - 16;
/// How often tiles are made smaller to meet the memory budget.
const MOST_SHRINKS: usize = 6;

/// Like [`compile::compile`], in tiles if need be.
///
/// `is_resident` is asked about the inputs and then the outputs. Such a one is a caller's buffer, whose windows are
/// its [allocations](tintype_plan::Part::allocations).
pub fn compile(
    pipeline: &Pipeline,
    arguments: &Arguments,
    options: &Options,
    is_resident: impl Fn(usize) -> bool,
) -> Result<Compiled, Diagnostic> {
    let target = &options.target;
    let whole = compile::compile(pipeline, arguments, &unbound(options))?;
    let ports: Vec<_> = port_layouts(pipeline, arguments)?.into_iter().zip((0..).map(is_resident)).collect();
    let ports_fit = ports.iter().all(|(layout, _)| layout.bytes() <= target.limits.binding_bytes);
    if ports_fit && excess(&whole, target) <= 1.0 && whole.plan.memory_bytes() <= target.limits.memory_bytes {
        return Ok(whole);
    }
    let (placed, pipeline) = (&whole.placed, &*tintype_ir::normalize::normalize(pipeline, arguments)?.0);
    let roots: Vec<FuncId> =
        placed.order.iter().copied().filter(|&func| placed.placement(func) == Placement::Root).collect();
    let names: Vec<String> = placed.schedule.pipeline.funcs.iter().map(|func| func.name.clone()).collect();
    let (work, binding_bytes) =
        (Work::new(pipeline, arguments, &roots), target.limits.binding_bytes.min(MOST_BINDING_BYTES));
    let attempt = |bytes, is_streamed| {
        let terms = Terms { bytes, binding_bytes, ports: &ports, is_streamed, points: Default::default() };
        Attempt { work: work.clone(), terms, options, func_names: &names }.run()
    };
    // The pipeline compiles in one piece, so nothing but a limit is a fair reason for its tiles not to.
    let blame = |error: Diagnostic| match error.kind {
        DiagnosticKind::Limit | DiagnosticKind::Internal => error,
        _ => Diagnostic::bug(format_args!("a tile is illegal: {}", error.message)),
    };
    let linked = within_budget(target.limits.memory_bytes, binding_bytes, &ports, attempt).map_err(blame);
    let signature = crate::signature::signature(pipeline, arguments, &placed.schedule.shaping)?;
    let tiled = linked.and_then(|(plan, warnings)| {
        let plan = tintype_plan::harden(Plan { signature, ..plan }, &target.with_binding_bytes(binding_bytes))?;
        Ok(Compiled { plan, warnings: [whole.warnings.clone(), warnings].concat(), ..whole })
    });
    let Err(refusal) = tiled else { return tiled };
    // Knowing the limit, the scheduler may do without the buffer that was too large.
    fallback::or_else(Err(refusal.clone()), &[DiagnosticKind::Limit], || {
        match compile::compile(pipeline, arguments, options) {
            Ok(plain) if plain.plan.memory_bytes() <= target.limits.memory_bytes => Ok(plain),
            Err(bug) if bug.is_bug() => Err(bug),
            _ => Err(refusal),
        }
    })
}

/// Tries the largest tiles first, and keeps the inputs and outputs on the device if they leave room.
fn within_budget(
    budget: u64,
    binding_bytes: u64,
    ports: &[(Layout, bool)],
    attempt: impl Fn(u64, bool) -> Result<Linked, Diagnostic>,
) -> Result<Linked, Diagnostic> {
    let port_bytes = ports.iter().map(|(layout, _)| layout.bytes()).fold(0, u64::saturating_add);
    let (mut least, mut refusal) = (u64::MAX, None);
    for is_streamed in [false, true].into_iter().filter(|&is_streamed| is_streamed || port_bytes <= budget) {
        let room = if is_streamed { budget / 2 } else { budget };
        let (mut bytes, mut last) = (binding_bytes.min(room.max(16)), u64::MAX);
        for _ in 0..MOST_SHRINKS {
            let linked = match attempt(bytes, is_streamed) {
                Ok(linked) => linked,
                Err(fault) if bytes == binding_bytes || fault.kind != DiagnosticKind::Limit => return Err(fault),
                Err(fault) => {
                    refusal = Some(fault);
                    break;
                }
            };
            let needed = linked.0.memory_bytes();
            if needed <= budget {
                return Ok(linked);
            }
            least = least.min(needed);
            if needed >= last {
                break;
            }
            let buffers = linked.0.buffers.iter().filter(|buffer| buffer.role != Role::Log);
            let largest = buffers.map(|buffer| buffer.bytes).max().unwrap_or(0);
            (bytes, last) = ((bytes.min(largest) / 2).max(16), needed);
        }
    }
    let hint = format!("raise the memory budget, which is {}, or use smaller sizes", show_bytes(budget));
    Err(match refusal.filter(|_| least == u64::MAX) {
        Some(refusal) => Diagnostic { hints: vec![hint], ..refusal },
        None => {
            let message = format!("this run needs {} of device memory at once, even in tiles", show_bytes(least));
            Diagnostic::limit(None, message).hint(hint)
        }
    })
}

/// Comment lines that list the boxes which a plan in tiles computes, in order. Empty for any other plan.
pub(crate) fn summary(plan: &Plan) -> String {
    if !plan.is_partitioned {
        return String::new();
    }
    let written = plan.kernels.iter().flat_map(|kernel| kernel.bindings()).filter(|&(_, is_written)| is_written);
    let mut boxes: Vec<_> =
        written.map(|(buffer, _)| &plan.buffers[buffer]).filter(|it| it.role != Role::Log).collect();
    boxes.dedup_by(|a, b| std::ptr::eq(*a, *b));
    let lines: String = boxes.iter().map(|buffer| format!("#   {}\n", buffer.name.escape_debug())).collect();
    let memory = show_bytes(plan.memory_bytes());
    format!("# This runs in tiles, in {memory} of device memory. It computes, in order:\n{lines}# In one piece:\n")
}

fn unbound(options: &Options) -> Options {
    Options { target: options.target.with_binding_bytes(u64::MAX), ..*options }
}

/// How many times too large its largest buffer is.
fn excess(Compiled { plan, placed, .. }: &Compiled, target: &Target) -> f64 {
    let bound = plan.kernels.iter().flat_map(|kernel| kernel.bindings()).map(|(buffer, _)| &plan.buffers[buffer]);
    let sizes = bound.filter(|buffer| buffer.role != Role::Log).map(|buffer| buffer.bytes);
    let largest = sizes.fold(largest_buffer(placed), u64::max) as f64;
    largest / target.limits.binding_bytes.min(MOST_BINDING_BYTES) as f64
}

/// Whether it is being scheduled as if there were no limit, and is too large to lower. Its plan is then left empty.
pub(crate) fn only_places(placed: &PlacedSchedule, target: &Target) -> bool {
    target.limits.binding_bytes == u64::MAX && largest_buffer(placed) > MOST_BINDING_BYTES
}

fn largest_buffer(placed: &PlacedSchedule) -> u64 {
    let Schedule { pipeline, arguments, .. } = &placed.schedule;
    let bytes = |&id: &FuncId| match &pipeline.funcs[id].source {
        Source::Input(input) => layout(pipeline, arguments, id, &input.extents).map_or(0, |layout| layout.bytes()),
        _ if placed.placement(id) == Placement::Root => boxes::bytes(&pipeline.funcs[id], &placed.regions(id).stored),
        _ => 0,
    };
    placed.order.iter().map(bytes).max().unwrap_or(0)
}

fn port_layouts(pipeline: &Pipeline, arguments: &Arguments) -> Result<Vec<Layout>, Diagnostic> {
    let inputs = pipeline.inputs().map(|(func, input)| (func, &input.extents));
    let ports = inputs.chain(pipeline.outputs.iter().map(|output| (output.func, &output.extents)));
    ports.map(|(func, extents)| layout(pipeline, arguments, func, extents)).collect()
}

fn layout(pipeline: &Pipeline, arguments: &Arguments, func: FuncId, extents: &[ExprId]) -> Result<Layout, Diagnostic> {
    let extents = evaluate::extents(pipeline, arguments, extents)?;
    Ok(Layout::new(pipeline.funcs[func].types[0], extents.into_iter().map(|extent| extent as u64).collect()))
}
