//! Checks all that the back ends and the runtime assume of a plan.
//!
//! This file has the rules for buffers, steps and memories. `body` has those for visibility, accesses and barriers,
//! `types` those for operations, and `limits` those of devices. `ranges` proves indices, divisors and shift counts
//! valid, and `coverage` proves workgroup memory written before it is read. A failure is a fault of the compiler.

/// Fails the enclosing check with a message, unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}

mod body;
mod coverage;
mod limits;
mod linear;
mod ranges;
mod repair;
mod types;

use super::{Buffer, BufferId, Kernel, Log, Memory, Plan, Role, Shape, Space, Step, Target, Word};
use index_vec::{Idx, IndexVec};
use ranges::{Obligation, Purpose};
use rustc_hash::FxHashSet;
use tintype_ir::diagnostic::Diagnostic;

type Check<T = ()> = Result<T, String>;

/// A plan that has passed [`verify`].
#[derive(Clone, Debug)]
pub struct Verified {
    plan: Plan,
    target: Target,
}

impl Verified {
    /// What it was verified for.
    pub fn target(&self) -> &Target {
        &self.target
    }
}

impl std::ops::Deref for Verified {
    type Target = Plan;
    fn deref(&self) -> &Plan {
        &self.plan
    }
}

/// Checks that `plan` is well formed, that a device with these `limits` can run it, and that it needs no run-time
/// checks there.
pub fn verify(plan: Plan, target: &Target) -> Result<Verified, Diagnostic> {
    check_plan(&plan, target).map_err(Diagnostic::bug)?;
    for kernel in &plan.kernels {
        prove(&plan, kernel).map_err(|fault| Diagnostic::bug(in_kernel(kernel, fault)))?;
    }
    Ok(Verified { plan, target: *target })
}

/// Like [`verify`], after [repairing](super::Repairs) what it couldn't prove. Only repaired kernels are analysed twice.
pub fn harden(mut plan: Plan, target: &Target) -> Result<Verified, Diagnostic> {
    check_plan(&plan, target).map_err(Diagnostic::bug)?;
    for index in 0..plan.kernels.len() {
        let operands = ranges::unproved(&plan, &plan.kernels[index]);
        let kernel = &mut plan.kernels[index];
        if !operands.is_empty() {
            repair::clamp(kernel, &operands);
        }
        let coverage = coverage::analyse(kernel);
        if !coverage.unproved.is_empty() {
            repair::zero(kernel, coverage);
        } else if operands.is_empty() {
            continue;
        }
        if let Some(limit) = target.quirks.max_loop_iterations.filter(|&limit| kernel.loop_iterations() > limit) {
            let name = &kernel.name;
            return Err(Diagnostic::limit(
                None,
                format!("a thread of `{name}` loops over {limit} times, this device's limit"),
            ));
        }
        // It was split before it had these few operations more, for which a watchdog's margin has room.
        if kernel.is_too_long(&target.watchdog) {
            kernel.splitting = super::Splitting::Indivisible;
        }
        let kernel = &plan.kernels[index];
        let checked = check_kernel(&plan, kernel, target).and_then(|()| prove(&plan, kernel));
        checked.map_err(|fault| Diagnostic::bug(in_kernel(kernel, fault)))?;
    }
    Ok(Verified { plan, target: *target })
}

fn in_kernel(kernel: &Kernel, fault: String) -> String {
    format!("in kernel `{}`, {fault}", kernel.name)
}

fn prove(plan: &Plan, kernel: &Kernel) -> Check {
    if let Some(&(_, Obligation { allowed, purpose, .. })) = ranges::unproved(plan, kernel).first() {
        return Err(match purpose {
            Purpose::Index(memory) => {
                format!("an index into `{}` may be outside {allowed}", kernel.memories[memory].name)
            }
            Purpose::Divisor => "a divisor may be 0".into(),
            Purpose::ShiftCount => "a shift count may be over 31".into(),
        });
    }
    match coverage::analyse(kernel).unproved.first() {
        Some(&memory) => Err(format!("`{}` may be read before it is all written", kernel.memories[memory].name)),
        None => Ok(()),
    }
}

fn check_plan(plan: &Plan, target: &Target) -> Check {
    for buffer in &plan.buffers {
        check_buffer(buffer).map_err(|fault| format!("buffer `{}` {fault}", buffer.name))?;
    }
    check_outputs(plan)?;
    plan.log.iter().try_for_each(|log| check_log(plan, log))?;
    plan.steps.iter().try_for_each(|&step| check_step(plan, step))?;
    for kernel in &plan.kernels {
        check_kernel(plan, kernel, target).map_err(|fault| in_kernel(kernel, fault))?;
    }
    plan.kernels.iter().try_for_each(|kernel| limits::check_duration(kernel, &target.watchdog))
}

fn look_up<'a, I: Idx, T>(arena: &'a IndexVec<I, T>, id: I, kind: &str) -> Check<&'a T> {
    arena.get(id).ok_or_else(|| format!("there is no {kind} {id:?}"))
}

fn check_buffer(buffer: &Buffer) -> Check {
    let bytes = buffer.bytes;
    ensure!(bytes > 0 && bytes.is_multiple_of(16), "has {bytes} bytes, which is no positive multiple of 16");
    let contents = match &buffer.role {
        Role::Input { part, .. } | Role::Output { part, .. } => part.layout.bytes(),
        Role::Constant(contents) => contents.len() as u64,
        Role::Intermediate | Role::Log => 0,
    };
    ensure!(contents <= bytes, "has {bytes} bytes for contents of {contents}");
    Ok(())
}

fn check_outputs(plan: &Plan) -> Check {
    let index = |buffer: &Buffer| if let Role::Output { index, .. } = buffer.role { Some(index) } else { None };
    let mut indices: Vec<usize> = plan.buffers.iter().filter_map(index).collect();
    indices.sort_unstable();
    ensure!(
        plan.is_partitioned || indices.iter().copied().eq(0..indices.len()),
        "the outputs are numbered {indices:?}"
    );
    Ok(())
}

fn check_log(plan: &Plan, log: &Log) -> Check {
    let buffer = look_up(&plan.buffers, log.buffer, "buffer")?;
    ensure!(buffer.role == Role::Log, "the log is in `{}`, which has another role", buffer.name);
    let words = u64::from(Log::HEADER_WORDS) + (u64::from(log.capacity) + 1) * u64::from(log.record_words);
    ensure!(words <= buffer.bytes / 4, "the log's {words} words overflow its buffer");
    Ok(())
}

fn check_step(plan: &Plan, step: Step) -> Check {
    match step {
        Step::Dispatch(kernel) => ensure!(kernel < plan.kernels.len(), "there is no kernel {kernel}"),
        Step::Copy { from, to, offset_bytes } => {
            let (source, destination) =
                (look_up(&plan.buffers, from, "buffer")?, look_up(&plan.buffers, to, "buffer")?);
            let name = &destination.name;
            ensure!(from != to && !destination.role.is_read_only(), "a copy may not write `{name}`");
            ensure!(offset_bytes.is_multiple_of(4), "a copy into `{name}` starts inside a word");
            ensure!(offset_bytes.saturating_add(source.bytes) <= destination.bytes, "a copy overflows `{name}`");
        }
    }
    Ok(())
}

fn check_kernel(plan: &Plan, kernel: &Kernel, target: &Target) -> Check {
    limits::check(kernel, &target.limits)?;
    ensure!(kernel.params.iter().all(|param| param.ty != Word::Bool), "a param is a Bool");
    let mut bound = FxHashSet::default();
    for memory in &kernel.memories {
        check_memory(plan, memory, target, &mut bound).map_err(|fault| format!("memory `{}`: {fault}", memory.name))?;
    }
    body::check(plan, kernel)
}

fn check_memory(plan: &Plan, memory: &Memory, target: &Target, bound: &mut FxHashSet<BufferId>) -> Check {
    let &Memory { space, element, shape, words, .. } = memory;
    ensure!(element != Word::Bool, "it holds Bools");
    ensure!(words > 0, "it is empty");
    ensure!(shape != Shape::Wide || words.is_multiple_of(4), "{words} words don't make groups of four");
    if shape == Shape::Atomic {
        ensure!(element != Word::F32, "atomics must be integers");
        let shared = matches!(space, Space::Workgroup | Space::Global { writable: true, .. });
        ensure!(shared, "atomics must be shared and writable");
    }
    if let Space::Global { buffer: id, writable } = space {
        let buffer @ Buffer { name, bytes, .. } = look_up(&plan.buffers, id, "buffer")?;
        ensure!(bound.insert(id), "buffer `{name}` is bound twice");
        ensure!(!(writable && buffer.role.is_read_only()), "buffer `{name}` may not be written");
        ensure!(u64::from(words) * 4 <= *bytes, "{words} words overflow the {bytes} bytes of buffer `{name}`");
        ensure!(
            *bytes <= target.limits.binding_bytes || buffer.role == Role::Log,
            "a binding of {bytes} bytes is over the limit of {}",
            target.limits.binding_bytes
        );
    }
    Ok(())
}
