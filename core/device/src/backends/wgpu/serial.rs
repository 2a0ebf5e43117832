//! A serial number on the device, which shows whether all that was submitted has run.
//!
//! macOS kills a command buffer that runs too long, and wgpu takes it for finished. Each compute pass is a command
//! buffer there, so each ends by advancing the number, and a wait compares that with the count of passes.

use std::sync::Mutex;

use futures_channel::oneshot;

use super::kernel::Pipeline;
use super::memory;
use crate::sync::lock;

const BYTES: u64 = 4;

pub(crate) struct SerialNumber {
    pipeline: wgpu::ComputePipeline,
    bind_group: wgpu::BindGroup,
    buffer: wgpu::Buffer,
    passes: Mutex<PassCounts>,
}

/// The counts wrap, as the device's does.
#[derive(Default)]
struct PassCounts {
    submitted: u32,
    /// `submitted`, as it was at the last reading that agreed.
    confirmed: u32,
    /// How many were in submissions whose error has been reported, and so may never have run.
    written_off: u32,
}

/// The number on its way to the host.
pub(crate) struct Reading<'a> {
    serial: &'a SerialNumber,
    expected: u32,
    readback: wgpu::Buffer,
    is_mapped: oneshot::Receiver<Result<(), wgpu::BufferAsyncError>>,
}

impl SerialNumber {
    /// Vulkan and DX12 report such a loss themselves. A browser doesn't tell whether it is on Metal.
    pub fn is_needed(backend: wgpu::Backend) -> bool {
        matches!(backend, wgpu::Backend::Metal | wgpu::Backend::BrowserWebGpu)
    }

    pub fn new(device: &wgpu::Device) -> Self {
        let pipeline = Pipeline::from_wgsl(device, tintype_shaders::device::SERIAL, "advance").raw;
        let buffer = new_buffer(device, wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC);
        let bind_group = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &[wgpu::BindGroupEntry { binding: 0, resource: buffer.as_entire_binding() }],
        });
        Self { pipeline, bind_group, buffer, passes: Mutex::default() }
    }

    pub fn advance(&self, pass: &mut wgpu::ComputePass) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bind_group, &[]);
        pass.dispatch_workgroups(1, 1, 1);
    }

    /// Calls `submit`, whose commands [`advance`](Self::advance) the number `passes` times.
    pub fn count(&self, passes: u32, submit: impl FnOnce()) {
        // Held meanwhile, so that another thread's reading is ordered before both or after both.
        let mut counts = lock(&self.passes);
        submit();
        counts.submitted = counts.submitted.wrapping_add(passes);
    }

    pub fn submitted(&self) -> u32 {
        lock(&self.passes).submitted
    }

    /// Stops expecting this many of the passes that were submitted.
    pub fn write_off(&self, passes: u32) {
        let mut counts = lock(&self.passes);
        counts.written_off = counts.written_off.saturating_add(passes);
    }

    /// `None` if nothing has been submitted since the last reading.
    pub fn start_reading(&self, device: &wgpu::Device, queue: &wgpu::Queue) -> Option<Reading<'_>> {
        let counts = Some(lock(&self.passes)).filter(|counts| counts.submitted != counts.confirmed)?;
        let readback = new_buffer(device, wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST);
        let mut encoder = device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(&self.buffer, 0, &readback, 0, BYTES);
        queue.submit([encoder.finish()]);
        let (mapped, is_mapped) = oneshot::channel();
        readback.map_async(wgpu::MapMode::Read, .., move |result| _ = mapped.send(result));
        Some(Reading { serial: self, expected: counts.submitted, readback, is_mapped })
    }
}

impl Reading<'_> {
    /// Whether every pass before it has run to its end, or `None` if the device didn't answer.
    pub async fn finish(self) -> Option<bool> {
        self.is_mapped.await.ok()?.ok()?;
        let found: u32 = bytemuck::pod_read_unaligned(&self.readback.get_mapped_range(..).ok()?);
        self.readback.destroy();
        let (mut counts, missing) = (lock(&self.serial.passes), self.expected.wrapping_sub(found));
        let is_complete = missing <= counts.written_off;
        if is_complete && counts.submitted == self.expected {
            (counts.confirmed, counts.written_off) = (self.expected, missing);
        }
        Some(is_complete)
    }
}

fn new_buffer(device: &wgpu::Device, usage: wgpu::BufferUsages) -> wgpu::Buffer {
    memory::create(device, "serial number", BYTES, usage)
}
