//! A plan's kernels, compiled by the driver.

use rustc_hash::FxHashMap;
use tintype_compiler::compile::Options;
use tintype_compiler::plan::{self, Verified};

use super::Gpu;
use super::saved::Saved;
use super::shader::Shader;
use crate::Diagnostic;
use crate::cache::Content;

/// Clones share the driver's code, which lives as long as any of them.
#[derive(Clone)]
pub(crate) struct Kernel {
    pub(super) pipeline: wgpu::ComputePipeline,
    pub(super) layout: wgpu::BindGroupLayout,
}

pub(crate) struct Kernels {
    pub(super) plan: Verified,
    /// In the order of the plan's kernels.
    pub(super) compiled: Vec<Kernel>,
}

impl Kernels {
    /// Compiles those that the device's cache lacks, and each only once however often the plan repeats it.
    pub async fn load(gpu: &Gpu, plan: Verified, options: Options) -> Result<Self, Diagnostic> {
        let setting = (gpu.device.adapter_info(), options);
        let contents: Vec<_> = plan.kernels.iter().map(|kernel| Content::of(kernel, &setting)).collect();
        let mut found = FxHashMap::default();
        let mut verdicts = Vec::new();
        for (index, (kernel, &content)) in plan.kernels.iter().zip(&contents).enumerate() {
            if found.contains_key(&content.key) {
                continue;
            }
            let cached = gpu.cache.get(content.key);
            if cached.is_none() {
                let shader = Shader::new(&plan, index)?;
                let work = move || {
                    let saved = gpu.cache.store().and_then(|store| Saved::load(&gpu.device, store, content.key));
                    (compile(&gpu.device, kernel, shader, saved.as_ref()), saved)
                };
                verdicts.push((content, gpu.guard(&format!("compile the kernel `{}`", kernel.name), work)));
            }
            found.insert(content.key, cached);
        }
        // Only now, so that a browser has all the kernels to work on while it is asked about the first.
        for (content, verdict) in verdicts {
            let (kernel, saved) = verdict.await?;
            gpu.cache.add(content, kernel.clone(), saved.is_some_and(Saved::save));
            found.insert(content.key, Some(kernel));
        }
        Ok(Self { compiled: contents.iter().filter_map(|content| found[&content.key].clone()).collect(), plan })
    }
}

fn compile(device: &wgpu::Device, kernel: &plan::Kernel, shader: Shader, saved: Option<&Saved>) -> Kernel {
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
        cache: saved.map(|saved| &saved.cache),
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

/// Generous, so that declaring one more param seldom changes a kernel's layout.
pub(crate) fn uniform_bytes(params: usize) -> u64 {
    (params.max(1) as u64 * 4).next_multiple_of(256)
}
