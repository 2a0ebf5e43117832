//! Device memory. Only this file knows that a buffer is one allocation.

use futures_channel::oneshot;
use wgpu::BufferUsages as Usages;

use super::Gpu;
use crate::Diagnostic;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Usage {
    Storage,
    Uniform,
    /// The device copies into it, and the host reads it.
    Readback,
    Timestamps,
}

pub(super) struct Buffer {
    allocation: wgpu::Buffer,
    usage: Usage,
}

/// Buffers that an earlier plan has finished with.
#[derive(Default)]
pub(crate) struct Pool(Vec<Buffer>);

impl Pool {
    /// A buffer of exactly this size, with any contents.
    pub(super) fn take(&mut self, gpu: &Gpu, label: &str, bytes: u64, usage: Usage) -> Buffer {
        match self.0.iter().position(|spare| spare.bytes() == bytes && spare.usage == usage) {
            Some(index) => self.0.swap_remove(index),
            None => Buffer::new(gpu, label, bytes, usage),
        }
    }

    pub(super) fn give(&mut self, buffers: impl IntoIterator<Item = Buffer>) {
        self.0.extend(buffers);
    }
}

impl Buffer {
    pub fn new(gpu: &Gpu, label: &str, bytes: u64, usage: Usage) -> Self {
        let usages = match usage {
            Usage::Storage => Usages::STORAGE | Usages::COPY_SRC | Usages::COPY_DST,
            Usage::Uniform => Usages::UNIFORM | Usages::COPY_DST,
            Usage::Readback => Usages::MAP_READ | Usages::COPY_DST,
            Usage::Timestamps => Usages::QUERY_RESOLVE | Usages::COPY_SRC,
        };
        let descriptor =
            wgpu::BufferDescriptor { label: Some(label), size: bytes, usage: usages, mapped_at_creation: false };
        Self { allocation: gpu.device.create_buffer(&descriptor), usage }
    }

    pub fn bytes(&self) -> u64 {
        self.allocation.size()
    }

    /// Its first `bytes`, for a kernel.
    pub fn binding(&self, bytes: u64) -> wgpu::BindingResource<'_> {
        let size = wgpu::BufferSize::new(bytes);
        wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer: &self.allocation, offset: 0, size })
    }

    /// Fills its start with a whole number of words, ahead of the next submission.
    pub fn write(&self, gpu: &Gpu, contents: &[u8]) {
        gpu.queue.write_buffer(&self.allocation, 0, contents);
    }

    pub fn clear(&self, encoder: &mut wgpu::CommandEncoder, bytes: u64) {
        encoder.clear_buffer(&self.allocation, 0, Some(bytes));
    }

    /// Copies its first `bytes` into `target` at `offset`.
    pub fn copy_to(&self, encoder: &mut wgpu::CommandEncoder, target: &Buffer, offset: u64, bytes: u64) {
        encoder.copy_buffer_to_buffer(&self.allocation, 0, &target.allocation, offset, bytes);
    }

    pub fn resolve(&self, encoder: &mut wgpu::CommandEncoder, queries: &wgpu::QuerySet, count: u32, offset: u64) {
        encoder.resolve_query_set(queries, 0..count, &self.allocation, offset);
    }

    /// Shows `inspect` the first `bytes` of a readback buffer, once all that was submitted has run.
    pub async fn read<T>(&self, gpu: &Gpu, bytes: u64, inspect: impl FnOnce(&[u8]) -> T) -> Result<T, Diagnostic> {
        const ACTION: &str = "give back the results";
        let (mapped, is_mapped) = oneshot::channel();
        let map = || self.allocation.map_async(wgpu::MapMode::Read, ..bytes, move |result| _ = mapped.send(result));
        gpu.guard(ACTION, map).await?;
        gpu.wait(ACTION, is_mapped).await?.map_err(|error| gpu.fault(ACTION, &error.to_string()))?;
        let view = || {
            let result = self.allocation.get_mapped_range(..bytes).map(|contents| inspect(&contents));
            self.allocation.unmap();
            result
        };
        gpu.guard(ACTION, view).await?.map_err(|error| gpu.fault(ACTION, &error.to_string()))
    }
}

impl Drop for Buffer {
    /// A browser would otherwise hold the memory until it collects garbage.
    fn drop(&mut self) {
        self.allocation.destroy();
    }
}
