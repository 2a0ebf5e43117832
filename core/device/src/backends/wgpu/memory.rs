//! wgpu's buffers as a back end's memory.

use wgpu::BufferUsages;

use crate::backend::{Memory, Usage};

impl Memory for wgpu::Buffer {
    fn bytes(&self) -> u64 {
        self.size()
    }

    fn alias(&self) -> Box<dyn Memory> {
        Box::new(self.clone())
    }

    fn is_alias_of(&self, other: &dyn Memory) -> bool {
        self == raw(other)
    }

    fn is_bindable(&self) -> bool {
        self.usage().contains(BufferUsages::COPY_SRC | BufferUsages::COPY_DST)
    }

    /// A browser would otherwise hold the memory until it collects garbage.
    fn free(&self) {
        self.destroy();
    }
}

pub(super) fn raw(memory: &dyn Memory) -> &wgpu::Buffer {
    memory.downcast().expect("wgpu is given only its own buffers")
}

pub(super) fn usages(usage: Usage) -> BufferUsages {
    match usage {
        Usage::Storage => BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST,
        Usage::Uniform => BufferUsages::UNIFORM | BufferUsages::COPY_DST,
        Usage::Readback => BufferUsages::MAP_READ | BufferUsages::COPY_DST,
    }
}

pub(super) fn create(device: &wgpu::Device, label: &str, size: u64, usage: BufferUsages) -> wgpu::Buffer {
    device.create_buffer(&wgpu::BufferDescriptor { label: Some(label), size, usage, mapped_at_creation: false })
}
