//! Runs hand-written WGSL, with all of wgpu's checks.

use super::Gpu;
use super::buffer::{Buffer, Usage};
use crate::Diagnostic;

const ACTION: &str = "run a probe";

/// One entry point of a shader.
pub(crate) struct Probe<'a> {
    gpu: &'a Gpu,
    pipeline: wgpu::ComputePipeline,
}

/// A buffer of 32-bit words.
pub(crate) struct Words(Buffer);

impl<'a> Probe<'a> {
    pub async fn compile(gpu: &'a Gpu, wgsl: &str, entry_point: &str) -> Result<Self, Diagnostic> {
        let compile = || {
            let (label, source) = (Some(entry_point), wgpu::ShaderSource::Wgsl(wgsl.into()));
            gpu.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label,
                layout: None,
                module: &gpu.device.create_shader_module(wgpu::ShaderModuleDescriptor { label, source }),
                entry_point: Some(entry_point),
                compilation_options: Default::default(),
                cache: None,
            })
        };
        Ok(Self { gpu, pipeline: gpu.guard("compile a probe", compile).await? })
    }

    /// Dispatches `groups` so many `times` in one submission, and waits. Each buffer comes with its binding.
    pub async fn run(&self, buffers: &[(u32, &Words)], groups: [u32; 2], times: usize) -> Result<(), Diagnostic> {
        let entries: Vec<_> = buffers
            .iter()
            .map(|&(binding, Words(buffer))| wgpu::BindGroupEntry { binding, resource: buffer.binding(buffer.bytes()) })
            .collect();
        let bind = || {
            let layout = &self.pipeline.get_bind_group_layout(0);
            self.gpu.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries })
        };
        let bindings = self.gpu.guard(ACTION, bind).await?;
        let submitted = self.gpu.submit(ACTION, |recorder| {
            let pass = recorder.pass();
            pass.set_pipeline(&self.pipeline);
            pass.set_bind_group(0, &bindings, &[]);
            (0..times).for_each(|_| pass.dispatch_workgroups(groups[0], groups[1], 1));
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
        gpu.submit(ACTION, |recorder| self.0.copy_to(recorder.encoder(), &readback, 0, bytes)).await?;
        readback.read(gpu, ACTION, bytes, bytemuck::pod_collect_to_vec).await
    }
}
