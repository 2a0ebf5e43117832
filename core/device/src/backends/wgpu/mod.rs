//! The back end for Vulkan, Metal, DX12 and WebGPU.

mod adapter;
mod encoder;
#[cfg(all(cuda, target_os = "linux"))]
pub(crate) mod export;
mod kernel;
mod memory;
mod pipeline_cache;
mod repack;
mod serial;
mod shader;
mod tensor_cores;
mod timestamps;

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_channel::oneshot;
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::{self as plan, Verified};

use crate::backend::{
    Backend, Bindings, BufferBinding, Command, CompiledKernel, Handle, Health, Kernel, Memory, Pending, RowCopy,
    Source, Strided, Usage, guard,
};
use crate::store::{Key, Store};
use encoder::Encoder;
use kernel::Pipeline;
use memory::raw;
use repack::Repack;
use serial::SerialNumber;

pub(crate) use adapter::{APIS, enumerate, instance, open_fastest, request};
pub use adapter::{adopt, describe, descriptor, request_device};

pub(crate) const KILLED: &str = "the system stopped some of its work, as macOS does with work that takes too long";

pub struct WgpuBackend {
    device: wgpu::Device,
    queue: wgpu::Queue,
    adapter: wgpu::AdapterInfo,
    health: Health,
    /// Compiled when a caller's buffer first needs it.
    repack: OnceLock<Pipeline>,
    /// `None` where the API itself reports work that was killed. Made by the first submission.
    serial: Option<OnceLock<SerialNumber>>,
}

impl WgpuBackend {
    fn new(device: wgpu::Device, queue: wgpu::Queue) -> Self {
        let (adapter, health) = (device.adapter_info(), Health::default());
        let on_loss = health.clone();
        device.set_device_lost_callback(move |_, reason| on_loss.mark_lost(reason));
        let serial = SerialNumber::is_needed(adapter.backend).then(OnceLock::new);
        Self { device, queue, adapter, health, repack: OnceLock::new(), serial }
    }

    /// Another back end on the same device that keeps a serial number, as it does on Metal.
    #[cfg(test)]
    pub(crate) fn with_serial_number(&self) -> Self {
        Self { serial: Some(OnceLock::new()), ..Self::new(self.device.clone(), self.queue.clone()) }
    }

    pub fn device(&self) -> &wgpu::Device {
        &self.device
    }

    pub fn queue(&self) -> &wgpu::Queue {
        &self.queue
    }

    /// Records commands into an encoder that its owner will submit.
    pub fn record_into(&self, encoder: &mut wgpu::CommandEncoder, commands: &[Command]) {
        Encoder::new(encoder, None).record(commands);
    }

    pub(crate) fn serial(&self) -> Option<&SerialNumber> {
        self.serial.as_ref()?.get()
    }

    /// Submits one command buffer.
    fn submit_with(&self, record: impl FnOnce(&mut Encoder)) {
        let mut raw = self.device.create_command_encoder(&Default::default());
        let serial = self.serial.as_ref().map(|serial| serial.get_or_init(|| SerialNumber::new(&self.device)));
        let mut encoder = Encoder::new(&mut raw, serial);
        record(&mut encoder);
        let passes = encoder.finish();
        let submit = || _ = self.queue.submit([raw.finish()]);
        match serial {
            Some(serial) => serial.count(passes, submit),
            None => submit(),
        }
    }

    /// Waits for one of wgpu's callbacks. Natively that blocks; a browser calls back by itself.
    async fn wait<T>(&self, action: &str, callback: oneshot::Receiver<T>) -> Result<T, Diagnostic> {
        let reading = match self.serial() {
            Some(serial) => guard(self, action, || serial.start_reading(&self.device, &self.queue)).await?,
            None => None,
        };
        // wgpu panics if the device is lost while it is being polled.
        match catch_unwind(AssertUnwindSafe(|| self.device.poll(wgpu::PollType::wait_indefinitely()))) {
            Ok(Ok(_)) => {}
            Ok(Err(error)) => return Err(self.health.error(action, &error.to_string())),
            Err(_) => self.health.mark_lost("it stopped answering"),
        }
        self.health.check(action)?;
        let no_answer = || self.health.error(action, "it never answered");
        let result = callback.await.map_err(|_| no_answer())?;
        if let Some(reading) = reading
            && !reading.finish().await.ok_or_else(no_answer)?
        {
            // There is no telling which buffers the killed work should have written.
            self.health.mark_lost(KILLED);
        }
        self.health.check(action).map(|()| result)
    }
}

impl Backend for WgpuBackend {
    fn health(&self) -> &Health {
        &self.health
    }

    fn capture_errors<'a>(&'a self, action: &'a str, work: &mut dyn FnMut()) -> Pending<'a, ()> {
        use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
        let validation = self.device.push_error_scope(Validation);
        // In a browser wgpu panics on an internal error. There, using the broken object is a validation error anyway.
        let internal = (!cfg!(target_family = "wasm")).then(|| self.device.push_error_scope(Internal));
        let out_of_memory = self.device.push_error_scope(OutOfMemory);

        let submitted = || self.serial().map_or(0, SerialNumber::submitted);
        let before = submitted();
        work();
        let passes = submitted().wrapping_sub(before);

        // Causes are reported ahead of their consequences.
        let scopes = [Some(out_of_memory), internal, Some(validation)];
        let verdicts = scopes.map(|scope| scope.map(wgpu::ErrorScopeGuard::pop));
        Box::pin(async move {
            for verdict in verdicts {
                let Some(verdict) = verdict else { continue };
                let Some(error) = verdict.await else { continue };
                self.serial().inspect(|serial| serial.write_off(passes));
                return Err(match error {
                    wgpu::Error::OutOfMemory { .. } => self.health.out_of_memory(action),
                    _ => self.health.error(action, error.to_string().trim()),
                });
            }
            self.health.check(action)
        })
    }

    fn allocate(&self, label: &str, bytes: u64, usage: Usage) -> Box<dyn Memory> {
        Box::new(memory::create(&self.device, label, bytes, memory::usages(usage)))
    }

    fn write(&self, memory: &dyn Memory, contents: &[u8]) {
        self.queue.write_buffer(raw(memory), 0, contents);
    }

    fn read<'a>(
        &'a self,
        action: &'a str,
        memory: &'a dyn Memory,
        bytes: u64,
        inspect: &'a mut (dyn FnMut(&[u8]) + Send),
    ) -> Pending<'a, ()> {
        Box::pin(async move {
            let (buffer, (mapped, is_mapped)) = (raw(memory), oneshot::channel());
            let map = || buffer.map_async(wgpu::MapMode::Read, ..bytes, move |result| _ = mapped.send(result));
            guard(self, action, map).await?;
            self.wait(action, is_mapped).await?.map_err(|error| self.health.error(action, &error.to_string()))?;
            let view = || {
                let result = buffer.get_mapped_range(..bytes).map(|contents| inspect(&contents));
                buffer.unmap();
                result
            };
            guard(self, action, view).await?.map_err(|error| self.health.error(action, &error.to_string()))
        })
    }

    fn hash_environment(&self, _: &plan::Kernel, mut hasher: &mut dyn Hasher) {
        self.adapter.hash(&mut hasher);
    }

    fn compile<'a>(
        &'a self,
        plan: &'a Verified,
        kernels: &'a [(usize, Key)],
        store: Option<Arc<dyn Store>>,
    ) -> Pending<'a, Vec<CompiledKernel>> {
        Box::pin(kernel::compile_all(self, plan, kernels, store))
    }

    fn bind(&self, kernel: &Kernel, label: &str, buffers: &[BufferBinding]) -> Bindings {
        Handle::new(kernel.get::<Pipeline>().bind(&self.device, label, buffers))
    }

    fn prepare_row_copy(&self, from: Strided, to: Strided, row_bytes: u64, rows: u64) -> RowCopy {
        Handle::new(Repack::new(self, from, to, row_bytes, rows))
    }

    fn submit(&self, commands: &[Command]) {
        self.submit_with(|encoder| encoder.record(commands));
    }

    fn finish<'a>(&'a self, action: &'a str) -> Pending<'a, ()> {
        let (done, is_done) = oneshot::channel();
        self.queue.on_submitted_work_done(move || _ = done.send(()));
        Box::pin(self.wait(action, is_done))
    }

    fn time_dispatches<'a>(
        &'a self,
        action: &'a str,
        submissions: &'a [Vec<Command<'a>>],
    ) -> Pending<'a, Vec<Range<Duration>>> {
        Box::pin(timestamps::time_dispatches(self, action, submissions))
    }

    fn compile_source<'a>(
        &'a self,
        action: &'a str,
        source: Source<'a>,
        entry_point: &'a str,
        _threads: u32,
    ) -> Pending<'a, Kernel> {
        Box::pin(guard(self, action, move || Handle::new(Pipeline::from_wgsl(&self.device, source.wgsl, entry_point))))
    }
}
