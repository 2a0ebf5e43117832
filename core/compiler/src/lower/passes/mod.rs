//! The passes over a finished kernel. They read and write the kernel IR alone, and each keeps the kernel's results.
//!
//! [`run_passes`] runs on every kernel. [`split_kernel`] follows only for a kernel that would outlast the watchdog, and
//! comes last because it needs the final count of operations.

mod barrier_elimination;
mod dead_code;
mod dead_indices;
mod kernel_splitting;
mod merge_arrays;
mod signed_min_max;

pub use kernel_splitting::{SPLITTING_BINDINGS, SplitKernel, split_kernel};

use tintype_plan::Kernel;

use barrier_elimination::eliminate_barriers;
use dead_code::eliminate_dead_code;
use dead_indices::compute_indices_out_of_range;
use merge_arrays::merge_workgroup_arrays;
use signed_min_max::avoid_signed_min_max_chains;

pub fn run_passes(kernel: &mut Kernel) {
    // Before dead code elimination, which leaves dead loads naming memories that are gone.
    avoid_signed_min_max_chains(kernel);
    eliminate_dead_code(kernel);
    compute_indices_out_of_range(kernel);
    // After dead code elimination, so that dead loads don't hold barriers in place.
    eliminate_barriers(kernel);
    // Last, since accesses to two merged arrays would seem to conflict, and keep barriers.
    merge_workgroup_arrays(kernel);
}
