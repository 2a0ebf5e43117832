//! Kernels as compute pipelines.

use std::sync::Arc;

use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::{self as plan, Verified};

use super::WgpuBackend;
use super::memory::raw;
use super::pipeline_cache::PipelineCache;
use super::shader::Shader;
use crate::backend::{BufferBinding, CompiledKernel, Handle, Kernel, Pending, compile_action, guard, uniform_bytes};
use crate::store::{Key, Store};
use crate::sync::compile_in_parallel;

#[derive(Clone)]
pub(super) struct Pipeline {
    pub raw: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
}

impl Pipeline {
    /// From hand-written WGSL, with all of wgpu's checks.
    pub fn from_wgsl(device: &wgpu::Device, wgsl: &str, entry_point: &str) -> Self {
        let (label, source) = (Some(entry_point), wgpu::ShaderSource::Wgsl(wgsl.into()));
        let raw = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: None,
            module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label, source }),
            entry_point: Some(entry_point),
            compilation_options: Default::default(),
            cache: None,
        });
        Self { layout: raw.get_bind_group_layout(0), raw }
    }

    fn from_kernel(
        device: &wgpu::Device,
        kernel: &plan::Kernel,
        shader: Shader,
        cache: Option<&PipelineCache>,
    ) -> Self {
        let label = Some(kernel.name.as_str());
        let entries = &layout_entries(kernel);
        let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries });
        let pipeline_layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &[Some(&layout)],
            immediate_size: 0,
        });
        let entry_point = shader.entry_point.clone();
        let raw = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&pipeline_layout),
            module: &shader.into_module(device, &kernel.name),
            entry_point: Some(&entry_point),
            // In the kernel IR, workgroup memory starts undefined.
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &[],
                zero_initialize_workgroup_memory: false,
            },
            cache: cache.map(|cache| &cache.raw),
        });
        Self { raw, layout }
    }

    pub fn bind(&self, device: &wgpu::Device, label: &str, buffers: &[BufferBinding]) -> wgpu::BindGroup {
        let entries = buffers.iter().map(|&BufferBinding { binding, memory, bytes }| {
            let range = wgpu::BufferBinding { buffer: raw(memory), offset: 0, size: wgpu::BufferSize::new(bytes) };
            wgpu::BindGroupEntry { binding, resource: wgpu::BindingResource::Buffer(range) }
        });
        let entries = &entries.collect::<Vec<_>>();
        device.create_bind_group(&wgpu::BindGroupDescriptor { label: Some(label), layout: &self.layout, entries })
    }
}

impl WgpuBackend {
    /// Starts to compile WGSL whose bindings are those of `kernel`.
    pub(crate) fn compile_wgsl<'a>(
        &'a self,
        action: &'a str,
        kernel: &'a plan::Kernel,
        code: String,
        entry_point: String,
    ) -> Pending<'a, Kernel> {
        let shader = Shader::from_wgsl(code, entry_point);
        Box::pin(guard(self, action, move || Handle::new(Pipeline::from_kernel(&self.device, kernel, shader, None))))
    }
}

pub(super) async fn compile_all(
    backend: &WgpuBackend,
    plan: &Verified,
    kernels: &[(usize, Key)],
    store: Option<Arc<dyn Store>>,
) -> Result<Vec<CompiledKernel>, Diagnostic> {
    let (device, store) = (&backend.device, &store);
    let actions: Vec<_> = kernels.iter().map(|&(index, _)| compile_action(&plan.kernels[index])).collect();
    // wgpu keeps a stack of error scopes for each thread, so every guard sees only its own kernel's errors.
    let compile = |job: usize| {
        let ((index, key), action) = (kernels[job], &actions[job]);
        let (kernel, shader) = (&plan.kernels[index], Shader::new(plan, index)?);
        Ok::<_, Diagnostic>(guard(backend, action, move || {
            let cache = store.clone().and_then(|store| PipelineCache::load(device, store, key));
            (Pipeline::from_kernel(device, kernel, shader, cache.as_ref()), cache)
        }))
    };
    // An edit mostly changes one kernel, and a thread for it would leave a heap of its own behind.
    let verdicts = match kernels.len() {
        1 => vec![compile(0)],
        count => compile_in_parallel((0..count).collect(), compile),
    };
    // Awaited only now, so that a browser compiles all the kernels concurrently.
    let mut compiled = Vec::new();
    for verdict in verdicts {
        let (pipeline, cache) = verdict?.await?;
        compiled.push(CompiledKernel {
            kernel: Handle::new(pipeline),
            is_disk_hit: cache.is_some_and(PipelineCache::save),
        });
    }
    Ok(compiled)
}

fn layout_entries(kernel: &plan::Kernel) -> Vec<wgpu::BindGroupLayoutEntry> {
    // With its size stated here, wgpu checks a buffer when it is bound and not at each dispatch.
    let storage = kernel.memories.iter().filter_map(|memory| match memory.space {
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
