//! The limits of devices, of their watchdogs and of their shader compilers.

use super::Check;
use crate::{Kernel, Limits, Splitting, Watchdog};

pub fn check(kernel: &Kernel, limits: &Limits) -> Check {
    let Kernel { workgroup_size: size, grid, .. } = kernel;
    let fits = size.iter().zip(limits.workgroup_size).all(|(extent, limit)| (1..=limit).contains(extent));
    ensure!(fits, "the workgroup size {size:?} is outside {:?}", limits.workgroup_size);

    let amounts = [
        ("threads in a workgroup", kernel.workgroup_threads(), limits.workgroup_threads),
        ("workgroups along an axis", grid[0].max(grid[1]).max(grid[2]).into(), limits.workgroups_per_axis),
        ("bytes of workgroup memory", kernel.workgroup_bytes(), limits.workgroup_bytes),
        ("workgroup arrays", kernel.workgroup_arrays().count() as u64, Limits::MAX_WORKGROUP_ARRAYS),
        ("bytes of private memory", kernel.private_bytes(), Limits::MAX_PRIVATE_BYTES),
        ("storage bindings", kernel.bindings().count() as u64, limits.storage_bindings),
        ("levels of nesting", kernel.nesting().into(), Limits::MAX_NESTING),
    ];
    for (what, amount, limit) in amounts {
        ensure!(amount <= u64::from(limit), "there are {amount} {what}, over the limit of {limit}");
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
