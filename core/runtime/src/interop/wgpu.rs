//! The caller's own wgpu device and buffers.

use tintype_device::backends::wgpu::{WgpuBackend, adopt};
use tintype_plan::Part;

use crate::{Buffer, Device, Diagnostic, DiagnosticKind, Error, LimitsChoice, Rows, Type};

impl Device {
    /// Shares a device that the caller opened, and takes over its device-lost callback.
    ///
    /// Plans keep to the limits that it was opened with; [`LimitsChoice::descriptor`] asks for the best.
    pub fn adopt(device: wgpu::Device, queue: wgpu::Queue, limits: LimitsChoice) -> Result<Self, Error> {
        let opened = adopt(device, queue, limits.policy()).map_err(|reason| Diagnostic::unsupported(None, reason))?;
        Ok(Self::new(opened))
    }

    /// The device and the queue behind it, unless this is CUDA or the reference back end.
    pub fn wgpu(&self) -> Option<(&wgpu::Device, &wgpu::Queue)> {
        let backend: &WgpuBackend = self.executor.as_ref()?.backend_as()?;
        Some((backend.device(), backend.queue()))
    }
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
        let (executor, _) = buffer.backend_for_wrapping::<WgpuBackend>(device, "wgpu")?;
        let refuse = |reason: &str| Err(buffer.cannot_wrap(DiagnosticKind::Argument, reason).into());
        let (needed, size) =
            (buffer.0.bytes_spanned(rows).checked_next_multiple_of(4).unwrap_or(u64::MAX), memory.size());
        if !memory.usage().contains(wgpu::BufferUsages::STORAGE) {
            return refuse("the memory lacks the usage `STORAGE`");
        }
        if size < needed {
            return refuse(&format!("it takes {needed} bytes, but the memory has {size}"));
        }
        buffer.0.wrap(executor, Box::new(memory), rows).await?;
        Ok(buffer)
    }

    /// Its memory on a wgpu device, if it has any: what was [wrapped](Self::wrap), or else memory with padded rows.
    ///
    /// A buffer that is larger than a binding spans several allocations, and gives none.
    pub fn memory(&self) -> Option<wgpu::Buffer> {
        self.0.expose(wgpu::Buffer::clone)
    }

    /// Each of its allocations on a wgpu device, with the box that it holds in padded rows.
    ///
    /// Unlike [`memory`](Self::memory), they are destroyed when the buffer is dropped or leaves the device.
    pub fn parts(&self) -> Vec<(Part, wgpu::Buffer)> {
        self.0.parts()
    }
}
