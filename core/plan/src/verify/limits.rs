//! Whether a plan fits its target: the device, its watchdog, its driver and its shader compiler.

use super::check::{Check, ensure};
use crate::{
    Buffer, Capabilities, Kernel, Limits, Op, Plan, Quirks, Role, Shape, Shuffle, Splitting, Target, Watchdog, Word,
};

/// A CPU has dense arrays and narrow elements. A GPU has padded rows, vectors and matrices.
pub fn check_addressing(plan: &Plan, target: &Target) -> Check {
    let is_cpu = target.is_cpu();
    let has = |shape: Shape| match shape {
        Shape::Scalar | Shape::Atomic => true,
        Shape::Narrow(_) => is_cpu,
        Shape::Vector | Shape::Halves | Shape::Fragments(_) => !is_cpu,
    };
    let fits = plan.signature.port_layouts().all(|layout| layout.is_dense() == is_cpu)
        && plan.kernels.iter().flat_map(|kernel| &kernel.memories).all(|memory| has(memory.shape));
    ensure!(fits, "its memory is laid out for {}", if is_cpu { "a GPU" } else { "the CPU" });
    Ok(())
}

/// It follows no id, so the kernel need not be well formed.
pub fn check_sizes(kernel: &Kernel, target: &Target) -> Check {
    // A CPU's kernels take any number of pointers.
    let (limits, max_bindings) =
        (&target.limits, if target.is_cpu() { u32::MAX } else { target.limits.storage_bindings });
    let Kernel { workgroup_size: size, grid, .. } = kernel;
    let fits = size.iter().zip(limits.workgroup_size).all(|(&extent, limit)| extent <= limit);
    ensure!(fits, "the workgroup size {size:?} is outside {:?}", limits.workgroup_size);

    let amounts = [
        ("threads in a workgroup", kernel.workgroup_threads(), limits.workgroup_threads),
        ("workgroups along an axis", grid[0].max(grid[1]).max(grid[2]).into(), limits.workgroups_per_axis),
        ("bytes of workgroup memory", kernel.workgroup_bytes(), limits.workgroup_bytes),
        ("workgroup arrays", kernel.workgroup_arrays().count() as u64, Limits::MAX_WORKGROUP_ARRAYS),
        ("bytes of private memory", kernel.private_bytes(), Limits::MAX_PRIVATE_BYTES),
        ("storage bindings", kernel.bindings().count() as u64, max_bindings),
        ("levels of nesting", kernel.nesting().into(), Limits::MAX_NESTING),
    ];
    for (what, amount, limit) in amounts {
        ensure!(amount <= u64::from(limit), "there are {amount} {what}, over the limit of {limit}");
    }
    Ok(())
}

pub fn check_bindings(plan: &Plan, kernel: &Kernel, limits: &Limits) -> Check {
    kernel.bindings().try_for_each(|(buffer, _)| check_binding(&plan.buffers[buffer], limits))
}

/// The log is exempt, since it can't be partitioned. `metadata` bounds its size.
fn check_binding(Buffer { bytes, role, .. }: &Buffer, limits: &Limits) -> Check {
    let limit = limits.binding_bytes;
    ensure!(*bytes <= limit || *role == Role::Log, "a binding of {bytes} bytes is over the limit of {limit}");
    Ok(())
}

pub fn check_capabilities(kernel: &Kernel, capabilities: &Capabilities) -> Check {
    ensure!(capabilities.subgroups || !kernel.uses_subgroups(), "subgroups are used, and the device has none");
    ensure!(capabilities.f64 || !kernel.uses_f64(), "f64 is used, and the device has none");
    ensure!(kernel.tensor_cores() <= capabilities.tensor_cores, "it needs tensor cores that the device lacks");
    for memory in kernel.memories.iter().filter(|memory| (memory.shape, memory.element) == (Shape::Atomic, Word::F32)) {
        ensure!(memory.space.has_float_atomics(capabilities), "float atomics are used, and the device has none");
    }
    for value in &kernel.values {
        let Op::Shuffle { source, width, .. } = value.op else { continue };
        let size = capabilities.subgroup_size.ok_or("shuffles are used, and the device's subgroups vary in size")?;
        let fits = if let Shuffle::Lane(_) = source { size == width.into() } else { size >= width.into() };
        ensure!(fits, "a shuffle spans {width} threads, and the device's subgroups have {size}");
    }
    Ok(())
}

pub fn check_duration(kernel: &Kernel, watchdog: &Watchdog) -> Check {
    ensure!(
        kernel.splitting == Splitting::Indivisible || !kernel.is_too_long(watchdog),
        "kernel `{}` runs {} operations, {} in a thread, and would outlast the watchdog",
        kernel.name,
        kernel.operations(),
        kernel.thread_operations()
    );
    Ok(())
}

pub fn check_loop_iterations(kernel: &Kernel, quirks: &Quirks) -> Check {
    match quirks.max_loop_iterations.filter(|&limit| kernel.loop_iterations() > limit) {
        Some(limit) => Err(format!("a thread of `{}` loops over {limit} times, this device's limit", kernel.name)),
        None => Ok(()),
    }
}

/// Bounds what a run allocates, bound to a kernel or not. An unused input is as large as the caller's data.
pub fn check_memory(plan: &Plan, limits: &Limits) -> Check {
    let mut allocated = plan.buffers.iter().filter(|buffer| !matches!(buffer.role, Role::Input { .. }));
    allocated.try_for_each(|buffer| check_binding(buffer, limits))?;
    let (bytes, budget) = (plan.memory_bytes(), limits.memory_bytes);
    ensure!(bytes <= budget, "a run takes {bytes} bytes, over the memory budget of {budget}");
    Ok(())
}
