//! The rules for everything outside a kernel's body: buffers, ports, the log, steps and declarations.

use rustc_hash::FxHashSet;

use super::check::{Check, ensure, look_up};
use super::matrix;
use super::types::is_word;
use crate::{Buffer, BufferId, Kernel, Layout, Log, Memory, Part, Plan, Role, Shape, Space, Step, Target};

/// Hosts may recurse into loops.
const MAX_LOOP_DEPTH: usize = 16;

pub fn check(plan: &Plan, target: &Target) -> Check {
    for (id, buffer) in plan.buffers.iter_enumerated() {
        check_buffer(plan, target, id, buffer).map_err(|message| format!("buffer `{}` {message}", buffer.name))?;
    }
    check_ports(plan)?;
    plan.log.iter().try_for_each(|log| check_log(plan, log))?;
    plan.steps.iter().try_for_each(|&step| check_step(plan, step))?;
    check_loops(&plan.steps)
}

fn check_buffer(plan: &Plan, target: &Target, id: BufferId, &Buffer { bytes, ref role, .. }: &Buffer) -> Check {
    let unit = if target.is_cpu() { 1 } else { 16 };
    ensure!(bytes > 0 && bytes.is_multiple_of(unit), "has {bytes} bytes, which is no positive multiple of {unit}");
    ensure!(plan.is_partitioned || !role.is_streamed(), "is streamed in a plan that isn't partitioned");
    let (part, whole) = match *role {
        Role::Input { index, ref part, .. } => (part, plan.signature.inputs.get(index).map(|it| &it.layout)),
        Role::Output { index, ref part, .. } => (part, plan.signature.outputs.get(index).map(|it| &it.layout)),
        Role::Constant(ref contents) => {
            let length = contents.len() as u64;
            ensure!(length <= bytes && length.is_multiple_of(4), "has {bytes} bytes for contents of {length}");
            return Ok(());
        }
        Role::Log => {
            ensure!(plan.log.as_ref().is_some_and(|log| log.buffer == id), "is a log that the plan doesn't declare");
            return Ok(());
        }
        Role::Intermediate => return Ok(()),
    };
    // A caller's own buffer may be bound in its place, and has exactly the layout's size.
    ensure!(part.layout.bytes() == bytes, "has {bytes} bytes for contents of {}", part.layout.bytes());
    let whole = whole.ok_or("is for a port that the signature lacks")?;
    ensure!(is_inside(part, whole), "holds no part of its port");
    ensure!(plan.is_partitioned || *part == Part::whole(whole), "holds only a part of its port");
    Ok(())
}

fn is_inside(Part { origin, layout }: &Part, whole: &Layout) -> bool {
    let (extents, rank) = (layout.extents(), whole.extents().len());
    let fits = |dimension: usize| origin[dimension].saturating_add(extents[dimension]) <= whole.extents()[dimension];
    (layout.ty(), layout.is_dense()) == (whole.ty(), whole.is_dense())
        && origin.len() == rank
        && extents.len() == rank
        && (0..rank).all(fits)
}

fn check_ports(plan: &Plan) -> Check {
    let ports = plan.ports();
    if !plan.is_partitioned {
        let numbers: Vec<usize> = ports.buffers.iter().map(|buffer| buffer.port).collect();
        let count = ports.inputs.len() + ports.outputs.len();
        ensure!(numbers.iter().copied().eq(0..count), "the {count} ports have buffers for {numbers:?}");
    }
    // Hosts allocate each whole output, so its size must be backed by its parts'.
    let mut elements = vec![0_u64; ports.outputs.len()];
    for buffer in &ports.buffers {
        if let Some(index) = buffer.port.checked_sub(ports.inputs.len()) {
            elements[index] = elements[index].saturating_add(buffer.part.layout.elements());
        }
    }
    for (output, elements) in plan.signature.outputs.iter().zip(elements) {
        ensure!(elements == output.layout.elements(), "the parts of output `{}` don't cover it", output.name);
    }
    Ok(())
}

fn check_log(plan: &Plan, log: &Log) -> Check {
    let buffer = look_up(&plan.buffers, log.buffer, "buffer")?;
    ensure!(buffer.role == Role::Log, "the log is in `{}`, which has another role", buffer.name);
    let words = log.words_for(log.capacity);
    ensure!(words <= buffer.bytes / 4, "the log's {words} words overflow its buffer");
    Ok(())
}

fn check_step(plan: &Plan, step: Step) -> Check {
    match step {
        Step::Dispatch(kernel) => ensure!(kernel < plan.kernels.len(), "there is no kernel {kernel}"),
        Step::Copy { from, to, offset_bytes } => {
            let source = look_up(&plan.buffers, from, "buffer")?;
            let Buffer { name, bytes, role } = look_up(&plan.buffers, to, "buffer")?;
            ensure!(from != to && !role.is_read_only(), "a copy may not write `{name}`");
            ensure!(offset_bytes.is_multiple_of(4), "a copy into `{name}` starts inside a word");
            ensure!(source.bytes.is_multiple_of(4), "a copy into `{name}` ends inside a word");
            ensure!(offset_bytes.saturating_add(source.bytes) <= *bytes, "a copy overflows `{name}`");
        }
        Step::Loop { until, .. } => {
            ensure!(!plan.is_streamed(), "a loop is in a plan that streams");
            if let Some(flag) = until {
                let Buffer { name, role, bytes } = look_up(&plan.buffers, flag, "buffer")?;
                ensure!(*role == Role::Intermediate && *bytes >= 16, "a loop may not end on `{name}`");
            }
        }
        Step::OddRounds | Step::EndLoop => {}
    }
    Ok(())
}

/// Each loop has two halves. Neither is empty, so a host has something to send for every round.
fn check_loops(steps: &[Step]) -> Check {
    // For each enclosing loop: the step that must close its current half, and whether that has any work yet.
    let mut awaited: Vec<(Step, bool)> = Vec::new();
    for &step in steps {
        if matches!(step, Step::OddRounds | Step::EndLoop) {
            ensure!(awaited.pop() == Some((step, true)), "a loop's steps are out of order");
        } else if let Some((_, has_work)) = awaited.last_mut() {
            *has_work |= !matches!(step, Step::Loop { rounds: 0, .. });
        }
        match step {
            Step::Loop { .. } => awaited.push((Step::OddRounds, false)),
            Step::OddRounds => awaited.push((Step::EndLoop, false)),
            _ => {}
        }
        ensure!(awaited.len() <= MAX_LOOP_DEPTH, "loops nest over {MAX_LOOP_DEPTH} deep");
    }
    ensure!(awaited.is_empty(), "a loop has no end");
    Ok(())
}

/// Back ends bind every kernel, but allocate a transient buffer only if some step uses it.
pub fn check_allocation(plan: &Plan) -> Check {
    let mut is_used = vec![false; plan.buffers.len()];
    plan.steps.iter().flat_map(|&step| plan.buffers_used_by(step)).for_each(|id| is_used[id.index()] = true);
    for (id, _) in plan.kernels.iter().flat_map(Kernel::bindings) {
        let Buffer { name, role, .. } = &plan.buffers[id];
        ensure!(is_used[id.index()] || !role.is_transient(), "buffer `{name}` is bound, but no step uses it");
    }
    Ok(())
}

/// A kernel's params and memories.
pub fn check_declarations(plan: &Plan, kernel: &Kernel) -> Check {
    ensure!(!kernel.workgroup_size.contains(&0), "a workgroup has no threads");
    ensure!(kernel.params.iter().all(|param| is_word(param.ty)), "a param is a Bool or an F64");
    let (count, words) = (kernel.params.len(), plan.signature.uniform_word_count());
    ensure!(count == 0 || count == words, "there are {count} words of params, and the signature has {words}");
    let mut bound = FxHashSet::default();
    for memory in &kernel.memories {
        check_memory(plan, memory, &mut bound).map_err(|message| format!("memory `{}`: {message}", memory.name))?;
    }
    Ok(())
}

fn check_memory(plan: &Plan, memory: &Memory, bound: &mut FxHashSet<BufferId>) -> Check {
    let &Memory { space, element, shape, words, .. } = memory;
    ensure!(is_word(element), "it holds Bools or F64s");
    ensure!(words > 0, "it is empty");
    ensure!(!shape.has_vectors() || words.is_multiple_of(4), "{words} words don't make groups of four");
    matrix::check_memory(memory)?;
    if shape == Shape::Atomic {
        let is_shared = matches!(space, Space::Workgroup | Space::Global { writable: true, .. });
        ensure!(is_shared, "atomics must be shared and writable");
    }
    if let Space::Global { buffer: id, writable } = space {
        let Buffer { name, bytes, role } = look_up(&plan.buffers, id, "buffer")?;
        ensure!(bound.insert(id), "buffer `{name}` is bound twice");
        ensure!(!(writable && role.is_read_only()), "buffer `{name}` may not be written");
        ensure!(memory.bytes() <= *bytes, "{words} words overflow the {bytes} bytes of buffer `{name}`");
    }
    Ok(())
}
