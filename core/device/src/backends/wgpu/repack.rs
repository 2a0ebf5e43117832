//! Copies rows between buffers with different strides, by a kernel: wgpu's copy commands move only aligned words.

use super::WgpuBackend;
use super::kernel::Pipeline;
use crate::backend::{Backend, BufferBinding, Strided, Usage};

const LABEL: &str = "repack rows";
/// The shader's workgroup size. Each thread fills one word.
const THREADS: u64 = 128;
const MAX_GRID_WIDTH: u64 = 32_768;

pub(super) struct Repack {
    pub pipeline: Pipeline,
    pub bind_group: wgpu::BindGroup,
    pub grid: [u32; 3],
}

impl Repack {
    pub fn new(backend: &WgpuBackend, from: Strided, to: Strided, row_bytes: u64, rows: u64) -> Self {
        let compile = || Pipeline::from_wgsl(&backend.device, tintype_shaders::device::REPACK, "repack");
        let pipeline = backend.repack.get_or_init(compile).clone();
        let shape = backend.allocate(LABEL, 32, Usage::Uniform);
        let numbers = [row_bytes, rows, from.stride, to.stride, from.start, to.start].map(|number| number as u32);
        backend.write(&*shape, bytemuck::cast_slice(&numbers));

        let words = |side: Strided| (side.stride * rows).div_ceil(4);
        let buffers = [
            BufferBinding { binding: 0, memory: from.memory, bytes: from.start + words(from) * 4 },
            BufferBinding { binding: 1, memory: to.memory, bytes: to.start + words(to) * 4 },
            BufferBinding { binding: 2, memory: &*shape, bytes: shape.bytes() },
        ];
        let bind_group = pipeline.bind(&backend.device, LABEL, &buffers);
        let workgroups = words(to).div_ceil(THREADS);
        let grid = [workgroups.min(MAX_GRID_WIDTH), workgroups.div_ceil(MAX_GRID_WIDTH), 1].map(|count| count as u32);
        Self { pipeline, bind_group, grid }
    }
}
