//! The passes over a finished kernel. They read and write the kernel IR alone, and each keeps the kernel's results.
//!
//! [`run_passes`] runs on every kernel. [`split_kernel`] follows only for a kernel that would outlast the watchdog, and
//! comes last because it needs the final count of operations.

mod accesses;
mod bank_conflicts;
mod barrier_elimination;
mod dead_code;
mod dead_indices;
mod dead_stores;
mod kernel_splitting;
mod merge_arrays;
mod reuse_arrays;
mod signed_min_max;

pub use kernel_splitting::{SPLITTING_BINDINGS, SplitKernel, needs_splitting, split_kernel};

use tintype_plan::{Kernel, Target};

use bank_conflicts::swizzle_workgroup_arrays;
use barrier_elimination::eliminate_barriers;
use dead_code::eliminate_dead_code;
use dead_indices::compute_indices_out_of_range;
use dead_stores::eliminate_dead_stores;
use merge_arrays::merge_workgroup_arrays;
use reuse_arrays::reuse_workgroup_arrays;
use signed_min_max::avoid_signed_min_max_chains;

pub fn run_passes(kernel: &mut Kernel, target: &Target) {
    // Before dead code elimination, which leaves dead loads naming memories that are gone.
    if target.is_cpu() {
        eliminate_dead_stores(kernel);
    } else {
        avoid_signed_min_max_chains(kernel);
    }
    eliminate_dead_code(kernel);
    compute_indices_out_of_range(kernel);
    // The walk lays out the arrays of tensor cores itself, and gives them only the barriers that they need.
    if kernel.tensor_cores().is_some() {
        return;
    }
    // After dead code elimination, so that dead loads don't hold barriers in place.
    eliminate_barriers(kernel);
    if !target.is_cpu() {
        swizzle_workgroup_arrays(kernel);
    }
    // Last, since accesses to two merged arrays would seem to conflict, and keep barriers.
    reuse_workgroup_arrays(kernel, target.limits.workgroup_bytes.into());
    merge_workgroup_arrays(kernel);
}
