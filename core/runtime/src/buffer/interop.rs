//! Sharing a buffer with the caller's own wgpu code, which has to say what it changes.

use std::sync::Arc;

use super::Buffer;
use crate::gpu::{Allocation, Gpu, Resident};
use crate::{Device, Diagnostic, Error, Type};

/// Which sides of a [`Buffer`] hold changes that the other lacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dirty {
    pub host: bool,
    pub device: bool,
}

impl Dirty {
    pub const NEITHER: Self = Self { host: false, device: false };
    pub const HOST: Self = Self { host: true, device: false };
    pub const DEVICE: Self = Self { host: false, device: true };
}

/// How the elements of the caller's memory lie. Either way they are packed at their own width, first dimension innermost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rows {
    /// With no gaps. Unless a row happens to be a multiple of 16 bytes, each use costs a copy on the device.
    Dense,
    /// As kernels have them: see [`Buffer::strides`].
    Padded,
}

impl Buffer {
    /// Takes the caller's `memory` on `device` as the newest contents. Tintype never destroys it.
    ///
    /// It needs the usage `STORAGE`, and room for the array rounded up to 4 bytes. Kernels bind it in place if its rows
    /// are as they have them and it also has `COPY_SRC` and `COPY_DST`; otherwise they work on a copy on the device.
    /// It must come from the same `wgpu::Instance` as the device, since wgpu can't tell if it doesn't.
    ///
    /// ```
    /// use tintype_runtime::{Buffer, Call, Device, LimitsChoice, Pipeline, Rows, Runner, Type, Wait, wgpu};
    ///
    /// let adapter = wgpu::Instance::default().request_adapter(&Default::default()).wait().unwrap();
    /// let (own, queue) = adapter.request_device(&Default::default()).wait().unwrap();
    /// let usage = wgpu::BufferUsages::STORAGE;
    /// let memory = own.create_buffer(&wgpu::BufferDescriptor { label: None, size: 20, usage, mapped_at_creation: false });
    ///
    /// let device = Device::adopt(own.clone(), queue.clone(), LimitsChoice::Device)?;
    /// let image = Buffer::wrap(&device, memory, Type::U8, &[10, 2], Rows::Dense).wait()?;
    /// let pipeline = Pipeline::parse("ramp(x, y) = u8(x + 10 * y)\noutput ramp[10, 2]")?;
    ///
    /// let mut encoder = own.create_command_encoder(&Default::default());
    /// Runner::new(&device).record(&pipeline, &Call::new().output_buffer("ramp", &image), &mut encoder).wait()?;
    /// queue.submit([encoder.finish()]);
    /// assert_eq!(image.read().wait()?.bytes(), Vec::from_iter(0..20));
    /// # Ok::<(), tintype_runtime::Error>(())
    /// ```
    pub async fn wrap(
        device: &Device,
        memory: wgpu::Buffer,
        ty: Type,
        extents: &[usize],
        rows: Rows,
    ) -> Result<Self, Error> {
        let buffer = Self::new(ty, extents);
        let refuse = |reason: &str| Diagnostic::error(None, format!("can't wrap {}: {reason}", buffer.mention()));
        let gpu = device.gpu.as_ref().filter(|gpu| gpu.wgpu().is_some());
        let gpu = gpu.ok_or_else(|| refuse(&format!("the {} back end takes no wgpu memory", device.info().backend)))?;
        let needed = Resident::bytes_spanned(&buffer.layout(), rows).checked_next_multiple_of(4).unwrap_or(u64::MAX);
        let size = memory.size();
        if !memory.usage().contains(wgpu::BufferUsages::STORAGE) {
            return Err(refuse("the memory lacks the usage `STORAGE`").into());
        }
        if size < needed {
            return Err(refuse(&format!("it takes {needed} bytes, but the memory has {size}")).into());
        }
        buffer.take_over(gpu, Allocation::Wgpu(memory), rows).await?;
        Ok(buffer)
    }

    /// Its memory on a wgpu device, if it has any: what was [wrapped](Self::wrap), or else memory with padded rows.
    ///
    /// A buffer that is larger than a binding spans several allocations, and gives none.
    pub fn memory(&self) -> Option<wgpu::Buffer> {
        self.exposed(|allocation| allocation.wgpu().cloned())
    }

    /// The step along each dimension, in elements, with [`Rows::Padded`].
    ///
    /// A row is the dimensions up to the first one that is longer than 8, and takes a multiple of 16 bytes.
    pub fn strides(&self) -> Vec<u64> {
        self.layout().strides()
    }

    pub fn dirty(&self) -> Dirty {
        self.state().dirty
    }

    /// Sets the flags and copies nothing: use [`Dirty::DEVICE`] after writing to [`memory`](Self::memory).
    ///
    /// Both sides dirty, or a dirty device with no memory, makes each use an error until the flags are mended.
    pub fn set_dirty(&self, dirty: Dirty) {
        self.state().mark(dirty);
    }

    /// Takes someone else's `memory`, which has room for it, as the newest contents.
    pub(crate) async fn take_over(&self, gpu: &Arc<Gpu>, memory: Allocation, rows: Rows) -> Result<(), Diagnostic> {
        let wrap = || Resident::wrap(gpu, memory, self.shape(), self.layout(), rows);
        let resident = gpu.guard(&format!("wrap {}", self.mention()), wrap).await?;
        self.state().device = Some((Arc::clone(gpu), Arc::new(resident)));
        self.set_dirty(Dirty::DEVICE);
        Ok(())
    }

    /// What `pick` makes of its memory on the device, or on either of two that share it.
    pub(crate) fn exposed<T>(&self, pick: impl Fn(&Allocation) -> Option<T>) -> Option<T> {
        let state = self.state();
        state.device.iter().chain(state.twin.as_ref().map(|twin| &twin.side)).find_map(|(_, it)| pick(it.expose()?))
    }
}
