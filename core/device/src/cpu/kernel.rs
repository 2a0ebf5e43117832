//! A kernel that is translated for this CPU, and its dispatch.

use std::hash::Hash;
use std::sync::Arc;

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::suggest::byte_size;
use tintype_plan::Verified;
use tintype_simd::{Binding, Error, Program};

use super::Workers;
use super::job::{Job, Poll};
use crate::backend::{Handle, stopped};
use crate::cache::{Fingerprint, KernelCache};

/// A thread that gets less takes longer to wake than to work.
const MIN_THREAD_OPERATIONS: u64 = 1 << 17;

pub(super) struct HostKernel {
    program: Arc<Program>,
    pub workgroup_operations: u64,
}

impl HostKernel {
    pub fn new(plan: &Verified, index: usize, cache: Option<&KernelCache>) -> Result<Self, Diagnostic> {
        let kernel = &plan.kernels[index];
        let translate = || Program::new(plan, index).map(Arc::new).map_err(diagnose);
        // Saying so keeps the hashing out of the browser's downloads.
        let program = match cache.filter(|_| !cfg!(target_family = "wasm")) {
            None => translate()?,
            Some(cache) => {
                let fingerprint = Fingerprint::of(kernel, |mut hasher| {
                    ("cpu", kernel.grid, kernel.params.len()).hash(&mut hasher);
                });
                match cache.get(fingerprint.key) {
                    Some(cached) => cached.get::<Arc<Program>>().clone(),
                    None => translate().inspect(|new| cache.insert(fingerprint, Handle::new(new.clone()), false))?,
                }
            }
        };
        Ok(Self {
            program,
            workgroup_operations: kernel.thread_operations().saturating_mul(kernel.workgroup_threads()),
        })
    }

    pub fn operations(&self, grid: [u32; 3]) -> f64 {
        self.workgroup_operations as f64 * workgroups(grid) as f64
    }

    pub fn dispatch<'a>(
        &'a self,
        workers: &Workers,
        buffers: Vec<Binding<'a>>,
        params: &[u32],
        grid: [u32; 3],
        poll: Poll,
    ) -> Result<(), Diagnostic> {
        let worthwhile = (self.operations(grid) as u64 / MIN_THREAD_OPERATIONS).min(workgroups(grid));
        let threads =
            if self.program.is_parallel() { worthwhile.clamp(1, workers.threads() as u64) as usize } else { 1 };
        let dispatch = self.program.bind(buffers, params, grid, threads).map_err(diagnose)?;
        let job = Job::new(dispatch, threads, self.workgroup_operations);
        if job.unclaimed() > 0 {
            workers.run(&job, poll);
        }
        job.finish().map_err(diagnose)
    }
}

fn workgroups(grid: [u32; 3]) -> u64 {
    grid.into_iter().fold(1, |total, count| total.saturating_mul(count.into()))
}

fn diagnose(error: Error) -> Diagnostic {
    match error {
        Error::Stopped => stopped(),
        Error::OutOfMemory { bytes } => {
            Diagnostic::out_of_memory(None, format!("there is not enough memory for a thread's {}", byte_size(bytes)))
        }
        Error::Unsupported | Error::BadBinding => Diagnostic::bug(error),
    }
}
