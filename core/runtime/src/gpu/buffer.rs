//! One allocation of device memory.

use std::sync::atomic::{AtomicBool, Ordering};

use futures_channel::oneshot;
use tintype_plan::{Layout, Part};
use wgpu::BufferUsages as Usages;

use super::{Api, Gpu};
#[cfg(cuda)]
use crate::cuda::Memory;
use crate::{Array, Diagnostic};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Usage {
    Storage,
    Uniform,
    /// The device copies into it, and the host reads it.
    Readback,
    Timestamps,
}

pub(crate) enum Allocation {
    Wgpu(wgpu::Buffer),
    #[cfg(cuda)]
    Cuda(Memory),
}

pub(super) struct Buffer {
    allocation: Allocation,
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

    /// Zeroes its storage, so that one pipeline's kernels never see what another's left.
    pub async fn clear(&self, gpu: &Gpu) -> Result<(), Diagnostic> {
        let storage = || self.0.iter().filter(|buffer| buffer.usage == Usage::Storage);
        gpu.submit("clear memory", |recorder| storage().for_each(|buffer| recorder.clear(buffer, buffer.bytes()))).await
    }

    pub(super) fn give(&mut self, buffers: impl IntoIterator<Item = Buffer>) {
        self.0.extend(buffers.into_iter().filter(|buffer| buffer.is_owned.load(Ordering::Relaxed)));
    }
}

impl Allocation {
    pub fn wgpu(&self) -> Option<&wgpu::Buffer> {
        match self {
            Self::Wgpu(buffer) => Some(buffer),
            #[cfg(cuda)]
            Self::Cuda(_) => None,
        }
    }

    #[cfg(cuda)]
    pub fn cuda(&self) -> Option<&Memory> {
        if let Self::Cuda(memory) = self { Some(memory) } else { None }
    }
}

impl Buffer {
    pub fn new(gpu: &Gpu, label: &str, bytes: u64, usage: Usage) -> Self {
        gpu.count(|activity| activity.allocations += 1);
        let allocation = match &gpu.api {
            Api::Wgpu(device, _) => Allocation::Wgpu(device.create_buffer(&wgpu::BufferDescriptor {
                label: Some(label),
                size: bytes,
                usage: match usage {
                    Usage::Storage => Usages::STORAGE | Usages::COPY_SRC | Usages::COPY_DST,
                    Usage::Uniform => Usages::UNIFORM | Usages::COPY_DST,
                    Usage::Readback => Usages::MAP_READ | Usages::COPY_DST,
                    Usage::Timestamps => Usages::QUERY_RESOLVE | Usages::COPY_SRC,
                },
                mapped_at_creation: false,
            })),
            #[cfg(cuda)]
            Api::Cuda(cuda) => Allocation::Cuda(match usage {
                Usage::Storage | Usage::Timestamps => Memory::on_device(cuda, bytes),
                Usage::Uniform => Memory::for_params(bytes),
                Usage::Readback => Memory::pinned(cuda, bytes),
            }),
        };
        Self { allocation, label: label.into(), usage, is_owned: true.into() }
    }

    /// Storage that someone else owns.
    pub fn borrowed(allocation: Allocation, label: String) -> Self {
        Self { allocation, label, usage: Usage::Storage, is_owned: false.into() }
    }

    /// The same storage, for as long as this lives.
    pub fn view(&self) -> Self {
        let allocation = match &self.allocation {
            Allocation::Wgpu(buffer) => Allocation::Wgpu(buffer.clone()),
            #[cfg(cuda)]
            Allocation::Cuda(memory) => Allocation::Cuda(memory.view()),
        };
        Self::borrowed(allocation, self.label.clone())
    }

    /// Whether it is the same storage as `other`, which is on the same device.
    pub fn is(&self, other: &Buffer) -> bool {
        match &self.allocation {
            Allocation::Wgpu(buffer) => buffer == other.raw(),
            #[cfg(cuda)]
            Allocation::Cuda(memory) => memory.address == other.on_cuda().address,
        }
    }

    /// Whether kernels can bind it, and commands can copy it.
    pub fn suits_kernels(&self) -> bool {
        match &self.allocation {
            Allocation::Wgpu(buffer) => buffer.usage().contains(Usages::COPY_SRC | Usages::COPY_DST),
            #[cfg(cuda)]
            Allocation::Cuda(memory) => memory.address.is_multiple_of(16),
        }
    }

    /// Leaves it to wgpu to free, since the caller or an encoder that isn't yet submitted may use it after this is gone.
    pub fn lend(&self) {
        self.is_owned.store(false, Ordering::Relaxed);
    }

    pub fn is_lent(&self) -> bool {
        !self.is_owned.load(Ordering::Relaxed)
    }

    pub fn allocation(&self) -> &Allocation {
        &self.allocation
    }

    pub fn raw(&self) -> &wgpu::Buffer {
        self.allocation.wgpu().expect("wgpu is given only its own buffers")
    }

    #[cfg(cuda)]
    pub fn on_cuda(&self) -> &Memory {
        self.allocation.cuda().expect("CUDA is given only its own memory")
    }

    pub fn label(&self) -> &str {
        &self.label
    }

    pub fn bytes(&self) -> u64 {
        match &self.allocation {
            Allocation::Wgpu(buffer) => buffer.size(),
            #[cfg(cuda)]
            Allocation::Cuda(memory) => memory.bytes,
        }
    }

    /// Fills its start with a whole number of words, ahead of the next submission.
    pub fn write(&self, gpu: &Gpu, contents: &[u8]) {
        match &gpu.api {
            Api::Wgpu(_, queue) => queue.write_buffer(self.raw(), 0, contents),
            #[cfg(cuda)]
            Api::Cuda(cuda) => self.on_cuda().write(cuda, contents),
        }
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

    /// Like [`read`](Self::read), for a tile of an array with this `layout`. The first tile brings `whole` into being.
    pub async fn download(
        &self,
        gpu: &Gpu,
        action: &str,
        part: &Part,
        layout: &Layout,
        whole: &mut Option<Array>,
    ) -> Result<(), Diagnostic> {
        gpu.count(|activity| activity.downloads += 1);
        let data = self.read(gpu, action, part.layout.bytes(), |packed| part.layout.unpack(packed)).await?;
        match whole {
            Some(whole) => part.paste(&data, whole),
            None if part.layout == *layout => *whole = Some(data),
            None => {
                let extents: Vec<usize> = layout.extents().iter().map(|&extent| extent as usize).collect();
                part.paste(&data, whole.insert(crate::Buffer::new(layout.ty(), &extents).zeros()?));
            }
        }
        Ok(())
    }

    /// Shows `inspect` the first `bytes` of a readback buffer, once all that was submitted has run.
    pub async fn read<T>(
        &self,
        gpu: &Gpu,
        action: &str,
        bytes: u64,
        inspect: impl FnOnce(&[u8]) -> T,
    ) -> Result<T, Diagnostic> {
        match &gpu.api {
            Api::Wgpu(device, _) => {
                let (buffer, (mapped, is_mapped)) = (self.raw(), oneshot::channel());
                let map = || buffer.map_async(wgpu::MapMode::Read, ..bytes, move |result| _ = mapped.send(result));
                gpu.guard(action, map).await?;
                gpu.wait(device, action, is_mapped).await?.map_err(|error| gpu.fault(action, &error.to_string()))?;
                let view = || {
                    let result = buffer.get_mapped_range(..bytes).map(|contents| inspect(&contents));
                    buffer.unmap();
                    result
                };
                gpu.guard(action, view).await?.map_err(|error| gpu.fault(action, &error.to_string()))
            }
            #[cfg(cuda)]
            Api::Cuda(cuda) => {
                let result = gpu.guard(action, || self.on_cuda().read(cuda, bytes, inspect)).await?;
                Ok(result.expect("a call gives nothing only after an error"))
            }
        }
    }
}

impl Drop for Buffer {
    /// A browser would otherwise hold the memory until it collects garbage.
    fn drop(&mut self) {
        if let (Some(buffer), true) = (self.allocation.wgpu(), *self.is_owned.get_mut()) {
            buffer.destroy();
        }
    }
}
