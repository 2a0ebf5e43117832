//! A plan's kernels, compiled by the driver.

#[cfg(cuda)]
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tintype_compiler::compile::Options;
use tintype_plan::{Submission, Verified};

use super::buffer::Buffer;
use super::saved::Saved;
use super::shader::Shader;

use super::{Api, Gpu};
use crate::Diagnostic;
use crate::cache::{Content, Key};
#[cfg(cuda)]
use crate::cuda::{self, Cuda};

/// Clones share the driver's code, which lives as long as any of them.
#[derive(Clone)]
pub(crate) enum Kernel {
    Wgpu {
        pipeline: wgpu::ComputePipeline,
        layout: wgpu::BindGroupLayout,
    },
    #[cfg(cuda)]
    Cuda(Arc<cuda::Kernel>),
}

/// The buffers of one dispatch.
pub(super) enum Bindings {
    Wgpu(wgpu::BindGroup),
    #[cfg(cuda)]
    Cuda(cuda::Arguments),
}

pub(crate) struct Kernels {
    pub(super) plan: Verified,
    pub(super) submissions: Vec<Submission>,
    /// How many whole runs one submission has time for.
    pub(super) runs_per_submission: usize,
    /// In the order of the plan's kernels.
    pub(super) compiled: Vec<Kernel>,
}

/// A kernel, and whether the disk had the driver's work on it.
type Fresh = (Kernel, bool);

impl Kernel {
    /// From hand-written WGSL, with all of wgpu's checks.
    pub(super) fn from_wgsl(device: &wgpu::Device, wgsl: &str, entry_point: &str) -> Self {
        let pipeline = Self::pipeline_from_wgsl(device, wgsl, entry_point);
        Self::Wgpu { layout: pipeline.get_bind_group_layout(0), pipeline }
    }

    pub(super) fn pipeline_from_wgsl(device: &wgpu::Device, wgsl: &str, entry_point: &str) -> wgpu::ComputePipeline {
        let (label, source) = (Some(entry_point), wgpu::ShaderSource::Wgsl(wgsl.into()));
        device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: None,
            module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label, source }),
            entry_point: Some(entry_point),
            compilation_options: Default::default(),
            cache: None,
        })
    }

    /// Each buffer comes with its binding and with how many of its bytes to bind, in the order of the bindings.
    pub(super) fn bind<'a>(
        &self,
        gpu: &Gpu,
        label: &str,
        buffers: impl Iterator<Item = (u32, (&'a Buffer, u64))>,
    ) -> Bindings {
        gpu.count(|activity| activity.bind_groups += 1);
        match (self, &gpu.api) {
            (Self::Wgpu { layout, .. }, Api::Wgpu(device, _)) => {
                let entry = |(binding, (buffer, bytes)): (u32, (&'a Buffer, u64))| {
                    let part =
                        wgpu::BufferBinding { buffer: buffer.raw(), offset: 0, size: wgpu::BufferSize::new(bytes) };
                    wgpu::BindGroupEntry { binding, resource: wgpu::BindingResource::Buffer(part) }
                };
                let entries = &buffers.map(entry).collect::<Vec<_>>();
                Bindings::Wgpu(device.create_bind_group(&wgpu::BindGroupDescriptor {
                    label: Some(label),
                    layout,
                    entries,
                }))
            }
            #[cfg(cuda)]
            _ => Bindings::Cuda(cuda::Arguments::new(buffers.map(|(_, (buffer, _))| buffer.on_cuda()))),
        }
    }
}

impl Kernels {
    /// Compiles those that the device's cache lacks, and each only once however often the plan repeats it.
    pub async fn load(gpu: &Gpu, plan: Verified, options: Options) -> Result<Self, Diagnostic> {
        let adapter = gpu.wgpu().map(|(device, _)| device.adapter_info());
        // CUDA's code depends on the grid, which tells it what can't overflow.
        let content = |kernel: &tintype_plan::Kernel| {
            Content::of(
                kernel,
                (&adapter, options.target.limits, options.schedule, adapter.is_none().then_some(kernel.grid)),
            )
        };
        let contents: Vec<_> = plan.kernels.iter().map(content).collect();
        let (mut found, mut missing) = (FxHashMap::default(), Vec::new());
        for (index, content) in contents.iter().enumerate() {
            found.entry(content.key).or_insert_with(|| {
                let cached = gpu.cache.get(content.key);
                missing.extend(cached.is_none().then_some((index, content.key)));
                cached
            });
        }
        let fresh = match &gpu.api {
            Api::Wgpu(device, _) => compile_for_wgpu(gpu, device, &plan, &missing).await?,
            #[cfg(cuda)]
            Api::Cuda(cuda) => compile_for_cuda(gpu, cuda, &plan, &missing).await?,
        };
        for ((index, key), (kernel, was_on_disk)) in missing.into_iter().zip(fresh) {
            gpu.cache.add(contents[index], kernel.clone(), was_on_disk);
            found.insert(key, Some(kernel));
        }
        let compiled = contents.iter().filter_map(|content| found[&content.key].clone()).collect();
        let submissions = plan.submissions(&options.target.watchdog);
        let runs_per_submission = match &submissions[..] {
            [whole] => {
                (options.target.watchdog.kernel_operations / whole.operations.max(1)).clamp(1, u32::MAX.into()) as usize
            }
            _ => 1,
        };
        Ok(Self { plan, submissions, runs_per_submission, compiled })
    }
}

fn compiling(kernel: &tintype_plan::Kernel) -> String {
    format!("compile the kernel `{}`", kernel.name)
}

#[cfg(cuda)]
async fn compile_for_cuda(
    gpu: &Gpu,
    cuda: &Cuda,
    plan: &Verified,
    missing: &[(usize, Key)],
) -> Result<Vec<Fresh>, Diagnostic> {
    let units: Vec<_> = missing.iter().map(|&(index, _)| tintype_codegen::cuda::kernel(plan, index)).collect();
    let sources: Vec<_> = units.iter().map(|unit| unit.code.as_str()).collect();
    let cubins = cuda.compile_all(&sources, gpu.cache.store().as_deref());
    let mut fresh = Vec::new();
    for ((&(index, _), unit), cubin) in missing.iter().zip(&units).zip(cubins) {
        let (kernel, action) = (&plan.kernels[index], compiling(&plan.kernels[index]));
        let cubin = cubin.map_err(|complaint| gpu.fault(&action, &complaint))?;
        let shared_bytes = tintype_codegen::cuda::dynamic_shared_bytes(kernel) as u32;
        let load = || cuda::Kernel::load(cuda, &cubin, &unit.entry_point, kernel.workgroup_size, shared_bytes);
        fresh.push((Kernel::Cuda(Arc::new(gpu.guard(&action, load).await?)), cubin.was_on_disk));
    }
    Ok(fresh)
}

async fn compile_for_wgpu(
    gpu: &Gpu,
    device: &wgpu::Device,
    plan: &Verified,
    missing: &[(usize, Key)],
) -> Result<Vec<Fresh>, Diagnostic> {
    let mut verdicts = Vec::new();
    for &(index, key) in missing {
        let (kernel, shader) = (&plan.kernels[index], Shader::new(plan, index)?);
        let work = move || {
            let saved = gpu.cache.store().and_then(|store| Saved::load(device, store, key));
            (compile(device, kernel, shader, saved.as_ref()), saved)
        };
        verdicts.push(gpu.guard(&compiling(kernel), work));
    }
    // Only now, so that a browser has all the kernels to work on while it is asked about the first.
    let mut fresh = Vec::new();
    for verdict in verdicts {
        let (kernel, saved) = verdict.await?;
        fresh.push((kernel, saved.is_some_and(Saved::save)));
    }
    Ok(fresh)
}

fn compile(device: &wgpu::Device, kernel: &tintype_plan::Kernel, shader: Shader, saved: Option<&Saved>) -> Kernel {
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
    Kernel::Wgpu { pipeline, layout }
}

fn layout_entries(kernel: &tintype_plan::Kernel) -> Vec<wgpu::BindGroupLayoutEntry> {
    // With its size stated here, wgpu checks a buffer when it is bound and not at each dispatch.
    let storage = kernel.memories.iter().filter_map(|memory| match memory.space {
        tintype_plan::Space::Global { writable, .. } => {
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
