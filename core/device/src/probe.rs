//! Runs hand-written kernels, which measure a device.

use tintype_ir::diagnostic::Diagnostic;

use crate::allocation::Allocation;
use crate::backend::{BufferBinding, Command, Kernel, Source, Usage};
use crate::executor::Executor;

const ACTION: &str = "run a probe";

/// One entry point of a shader.
pub struct Probe<'a> {
    executor: &'a Executor,
    kernel: Kernel,
}

/// A buffer of 32-bit words.
pub struct ProbeBuffer(Allocation);

impl<'a> Probe<'a> {
    /// `threads` is the size of a workgroup, which CUDA's source doesn't state.
    pub async fn compile(
        executor: &'a Executor,
        source: Source<'_>,
        entry_point: &str,
        threads: u32,
    ) -> Result<Self, Diagnostic> {
        let kernel = executor.backend().compile_source("compile a probe", source, entry_point, threads).await?;
        Ok(Self { executor, kernel })
    }

    /// Dispatches the grid so many `times` in one submission, and waits. Each buffer comes with its binding.
    pub async fn run(&self, buffers: &[(u32, &ProbeBuffer)], [x, y]: [u32; 2], times: usize) -> Result<(), Diagnostic> {
        let Self { executor, kernel } = self;
        let buffers = buffers.iter().map(|&(binding, ProbeBuffer(allocation))| BufferBinding {
            binding,
            memory: allocation.memory(),
            bytes: allocation.bytes(),
        });
        let bindings = &executor.guard(ACTION, || executor.bind(kernel, "probe", &Vec::from_iter(buffers))).await?;
        let dispatch = |_| Command::Dispatch { kernel, bindings, grid: [x, y, 1], debug_name: None };
        executor.submit(ACTION, &Vec::from_iter((0..times).map(dispatch))).await?;
        executor.finish().await
    }
}

impl ProbeBuffer {
    /// A storage buffer of zeros.
    pub async fn zeros(executor: &Executor, words: u32) -> Result<Self, Diagnostic> {
        let allocate = || Self(Allocation::new(executor, "probe", u64::from(words) * 4, Usage::Storage));
        executor.guard("allocate a probe's memory", allocate).await
    }

    pub async fn uniform(executor: &Executor, words: [u32; 4]) -> Result<Self, Diagnostic> {
        let upload = || {
            let allocation = Allocation::new(executor, "probe settings", size_of_val(&words) as u64, Usage::Uniform);
            allocation.write(executor, bytemuck::bytes_of(&words));
            Self(allocation)
        };
        executor.guard(ACTION, upload).await
    }

    pub async fn read(&self, executor: &Executor) -> Result<Vec<u32>, Diagnostic> {
        let bytes = self.0.bytes();
        let allocate = || Allocation::new(executor, "probe results", bytes, Usage::Readback);
        let readback = executor.guard(ACTION, allocate).await?;
        executor.submit(ACTION, &[self.0.copy_to(&readback, bytes)]).await?;
        readback.read(executor, ACTION, bytes, bytemuck::pod_collect_to_vec).await
    }
}
