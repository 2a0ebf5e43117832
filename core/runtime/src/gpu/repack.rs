//! Copies rows between buffers with different strides. A copy command moves only whole, aligned words.

use tintype_compiler::plan::Layout;

use super::buffer::{Buffer, Usage};
use super::{Gpu, Recorder};

const LABEL: &str = "repack rows";
/// As in the shader.
const THREADS: u64 = 128;
const MOST_GROUPS_ACROSS: u64 = 32_768;

/// A buffer, and the bytes from one of its rows to the next.
pub(super) type Strided<'a> = (&'a wgpu::Buffer, u64);

pub(super) struct Repack {
    pipeline: wgpu::ComputePipeline,
    bind_group: wgpu::BindGroup,
    groups: [u32; 2],
}

impl Repack {
    /// For the rows of `layout`, which isn't empty.
    pub fn new(gpu: &Gpu, layout: &Layout, source: Strided, destination: Strided) -> Self {
        let pipeline = gpu.repack.get_or_init(|| compile(&gpu.device)).clone();
        let shape = Buffer::new(gpu, LABEL, 16, Usage::Uniform);
        let numbers = [layout.row_bytes(), layout.rows(), source.1, destination.1].map(|number| number as u32);
        shape.write(gpu, bytemuck::cast_slice(&numbers));
        shape.lend();

        let words = |(_, stride): Strided| (stride * layout.rows()).div_ceil(4);
        let storage = [source, destination].map(|side| {
            let size = wgpu::BufferSize::new(words(side) * 4);
            wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer: side.0, offset: 0, size })
        });
        let resources = storage.into_iter().chain([shape.binding(shape.bytes())]);
        let bind_group = gpu.bind(LABEL, &pipeline.get_bind_group_layout(0), resources);
        let groups = words(destination).div_ceil(THREADS);
        let groups = [groups.min(MOST_GROUPS_ACROSS), groups.div_ceil(MOST_GROUPS_ACROSS)].map(|count| count as u32);
        Self { pipeline, bind_group, groups }
    }

    pub fn record(&self, recorder: &mut Recorder) {
        let pass = recorder.pass();
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bind_group, &[]);
        pass.dispatch_workgroups(self.groups[0], self.groups[1], 1);
    }
}

fn compile(device: &wgpu::Device) -> wgpu::ComputePipeline {
    device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: Some(LABEL),
        layout: None,
        module: &device.create_shader_module(wgpu::include_wgsl!("repack.wgsl")),
        entry_point: None,
        compilation_options: wgpu::PipelineCompilationOptions::default(),
        cache: None,
    })
}
