//! A plan's kernels, compiled by the driver.

use std::sync::{Arc, MutexGuard, PoisonError};

use tintype_compiler::plan::{self, Verified};

use super::Gpu;
use super::cache::{Content, KernelCache};
use super::shader::Shader;
use crate::Diagnostic;

pub(super) struct Kernel {
    pub pipeline: wgpu::ComputePipeline,
    pub layout: wgpu::BindGroupLayout,
}

pub(crate) struct Kernels {
    pub(super) plan: Verified,
    /// In the order of the plan's kernels.
    pub(super) compiled: Vec<Arc<Kernel>>,
}

impl Kernels {
    /// Compiles those that the device's cache lacks.
    pub async fn load(gpu: &Gpu, plan: Verified) -> Result<Self, Diagnostic> {
        let mut compiled = Vec::new();
        let mut verdicts = Vec::new();
        for (index, kernel) in plan.kernels.iter().enumerate() {
            let content = Content::of(kernel);
            let cached = lock_cache(gpu).get(&content);
            if cached.is_none() {
                let shader = Shader::new(&plan, index)?;
                let action = format!("compile the kernel `{}`", kernel.name);
                verdicts.push((index, content, gpu.guard(&action, || compile(&gpu.device, kernel, shader))));
            }
            compiled.push(cached);
        }
        // Only now, so that a browser has all the kernels to work on while it is asked about the first.
        for (index, content, verdict) in verdicts {
            #[cfg_attr(target_family = "wasm", allow(clippy::arc_with_non_send_sync))]
            let kernel = Arc::new(verdict.await?);
            lock_cache(gpu).insert(content, Arc::clone(&kernel));
            compiled[index] = Some(kernel);
        }
        Ok(Self { compiled: compiled.into_iter().flatten().collect(), plan })
    }
}

fn lock_cache(gpu: &Gpu) -> MutexGuard<'_, KernelCache<Arc<Kernel>>> {
    gpu.cache.lock().unwrap_or_else(PoisonError::into_inner)
}

fn compile(device: &wgpu::Device, kernel: &plan::Kernel, shader: Shader) -> Kernel {
    let label = Some(kernel.name.as_str());
    let layout =
        device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries: &layout_entries(kernel) });
    let pipeline_layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
        label,
        bind_group_layouts: &[Some(&layout)],
        immediate_size: 0,
    });
    let entry_point = shader.entry_point.clone();
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label,
        layout: Some(&pipeline_layout),
        module: &shader.into_module(device, &kernel.name),
        entry_point: Some(&entry_point),
        // In the kernel IR, workgroup memory starts undefined.
        compilation_options: wgpu::PipelineCompilationOptions {
            constants: &[],
            zero_initialize_workgroup_memory: false,
        },
        cache: None,
    });
    Kernel { pipeline, layout }
}

fn layout_entries(kernel: &plan::Kernel) -> Vec<wgpu::BindGroupLayoutEntry> {
    // With its size stated here, wgpu checks a buffer when it is bound and not at each dispatch.
    let storage = kernel.memories.items().iter().filter_map(|memory| match memory.space {
        plan::Space::Global { writable, .. } => {
            Some((wgpu::BufferBindingType::Storage { read_only: !writable }, u64::from(memory.words) * 4))
        }
        _ => None,
    });
    let params = kernel.params.len();
    let uniform = (params > 0).then_some((wgpu::BufferBindingType::Uniform, uniform_bytes(params)));
    let entry = |(binding, (ty, bytes))| wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: wgpu::BufferSize::new(bytes) },
        count: None,
    };
    (0..).zip(storage.chain(uniform)).map(entry).collect()
}

pub(super) fn uniform_bytes(params: usize) -> u64 {
    (params.max(1) as u64 * 4).next_multiple_of(16)
}
