//! Runs hand-written kernels.

use super::buffer::{Buffer, Usage};
use super::{Api, Gpu, Kernel};
use crate::Diagnostic;

const ACTION: &str = "run a probe";

/// One entry point of a shader.
pub(crate) struct Probe<'a> {
    gpu: &'a Gpu,
    kernel: Kernel,
}

/// A buffer of 32-bit words.
pub(crate) struct Words(Buffer);

impl<'a> Probe<'a> {
    /// `source` is WGSL or CUDA C++, as the device takes. Only the first says how many `threads` a group has.
    #[cfg_attr(not(cuda), expect(unused_variables))]
    pub async fn compile(gpu: &'a Gpu, source: &str, entry_point: &str, threads: u32) -> Result<Self, Diagnostic> {
        const ACTION: &str = "compile a probe";
        let kernel = match &gpu.api {
            Api::Wgpu(device, _) => gpu.guard(ACTION, || Kernel::from_wgsl(device, source, entry_point)).await?,
            #[cfg(cuda)]
            Api::Cuda(cuda) => {
                let cubin = cuda.compile(source, None).map_err(|complaint| gpu.fault(ACTION, &complaint))?;
                let load = || crate::cuda::Kernel::load(cuda, &cubin, entry_point, [threads, 1, 1], 0);
                Kernel::Cuda(gpu.guard(ACTION, load).await?.into())
            }
        };
        Ok(Self { gpu, kernel })
    }

    /// Dispatches `groups` so many `times` in one submission, and waits. Each buffer comes with its binding.
    pub async fn run(&self, buffers: &[(u32, &Words)], groups: [u32; 2], times: usize) -> Result<(), Diagnostic> {
        let buffers = buffers.iter().map(|&(binding, Words(buffer))| (binding, (buffer, buffer.bytes())));
        let bindings = self.gpu.guard(ACTION, || self.kernel.bind(self.gpu, "probe", buffers)).await?;
        let submitted = self.gpu.submit(ACTION, |recorder| {
            (0..times).for_each(|_| recorder.dispatch(&self.kernel, &bindings, [groups[0], groups[1], 1]));
        });
        submitted.await?;
        self.gpu.finish().await
    }
}

impl Words {
    /// A storage buffer of zeros.
    pub async fn zeros(gpu: &Gpu, count: u32) -> Result<Self, Diagnostic> {
        let allocate = || Self(Buffer::new(gpu, "probe", u64::from(count) * 4, Usage::Storage));
        gpu.guard("allocate a probe's memory", allocate).await
    }

    pub async fn uniform(gpu: &Gpu, words: [u32; 4]) -> Result<Self, Diagnostic> {
        let upload = || {
            let buffer = Buffer::new(gpu, "probe settings", size_of_val(&words) as u64, Usage::Uniform);
            buffer.write(gpu, bytemuck::bytes_of(&words));
            Self(buffer)
        };
        gpu.guard(ACTION, upload).await
    }

    pub async fn read(&self, gpu: &Gpu) -> Result<Vec<u32>, Diagnostic> {
        let bytes = self.0.bytes();
        let readback = gpu.guard(ACTION, || Buffer::new(gpu, "probe results", bytes, Usage::Readback)).await?;
        gpu.submit(ACTION, |recorder| recorder.copy(&self.0, &readback, 0, bytes)).await?;
        readback.read(gpu, ACTION, bytes, bytemuck::pod_collect_to_vec).await
    }
}
