//! Device memory. Only this file knows that a buffer is one allocation.

use std::sync::atomic::{AtomicBool, Ordering};

use futures_channel::oneshot;
use tintype_compiler::plan::Layout;
use wgpu::BufferUsages as Usages;

use super::Gpu;
use crate::{Array, Diagnostic};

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
    label: String,
    usage: Usage,
    /// Whether this may destroy or recycle the allocation.
    is_owned: AtomicBool,
}

/// Buffers that an earlier plan has finished with.
#[derive(Default)]
pub(crate) struct Pool(Vec<Buffer>);

impl Pool {
    /// A buffer of exactly this size and label, with any contents.
    pub(super) fn take(&mut self, gpu: &Gpu, label: &str, bytes: u64, usage: Usage) -> Buffer {
        match self.0.iter().position(|spare| (spare.bytes(), spare.usage, spare.label()) == (bytes, usage, label)) {
            Some(index) => self.0.swap_remove(index),
            None => Buffer::new(gpu, label, bytes, usage),
        }
    }

    pub(super) fn give(&mut self, buffers: impl IntoIterator<Item = Buffer>) {
        self.0.extend(buffers.into_iter().filter(|buffer| buffer.is_owned.load(Ordering::Relaxed)));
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
        gpu.count(|activity| activity.allocations += 1);
        Self { allocation: gpu.device.create_buffer(&descriptor), label: label.into(), usage, is_owned: true.into() }
    }

    /// Storage that someone else owns.
    pub fn borrowed(allocation: wgpu::Buffer, label: String) -> Self {
        Self { allocation, label, usage: Usage::Storage, is_owned: false.into() }
    }

    /// The same storage, for as long as this lives.
    pub fn view(&self) -> Self {
        Self::borrowed(self.allocation.clone(), self.label.clone())
    }

    /// Leaves it to wgpu to free, since the caller or an encoder that isn't yet submitted may use it after this is gone.
    pub fn lend(&self) {
        self.is_owned.store(false, Ordering::Relaxed);
    }

    pub fn is_lent(&self) -> bool {
        !self.is_owned.load(Ordering::Relaxed)
    }

    pub fn raw(&self) -> &wgpu::Buffer {
        &self.allocation
    }

    pub fn label(&self) -> &str {
        &self.label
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

    /// Like [`write`](Self::write), for an array with this layout.
    pub fn upload(&self, gpu: &Gpu, layout: &Layout, array: &Array) {
        gpu.count(|activity| activity.uploads += 1);
        if layout.bytes() == array.bytes().len() as u64 {
            self.write(gpu, array.bytes());
        } else {
            self.write(gpu, &layout.pack(array));
        }
    }

    /// Like [`read`](Self::read), for an array with this layout.
    pub async fn download(&self, gpu: &Gpu, action: &str, layout: &Layout) -> Result<Array, Diagnostic> {
        gpu.count(|activity| activity.downloads += 1);
        self.read(gpu, action, layout.bytes(), |packed| layout.unpack(packed)).await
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
    pub async fn read<T>(
        &self,
        gpu: &Gpu,
        action: &str,
        bytes: u64,
        inspect: impl FnOnce(&[u8]) -> T,
    ) -> Result<T, Diagnostic> {
        let (mapped, is_mapped) = oneshot::channel();
        let map = || self.allocation.map_async(wgpu::MapMode::Read, ..bytes, move |result| _ = mapped.send(result));
        gpu.guard(action, map).await?;
        gpu.wait(action, is_mapped).await?.map_err(|error| gpu.fault(action, &error.to_string()))?;
        let view = || {
            let result = self.allocation.get_mapped_range(..bytes).map(|contents| inspect(&contents));
            self.allocation.unmap();
            result
        };
        gpu.guard(action, view).await?.map_err(|error| gpu.fault(action, &error.to_string()))
    }
}

impl Drop for Buffer {
    /// A browser would otherwise hold the memory until it collects garbage.
    fn drop(&mut self) {
        if *self.is_owned.get_mut() {
            self.allocation.destroy();
        }
    }
}
