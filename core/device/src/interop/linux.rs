//! Pairs Vulkan's exports with CUDA's imports.

use std::sync::Arc;

use pollster::block_on;
use tintype_ir::diagnostic::Diagnostic;

use super::{Endpoint, SharedMemory};
use crate::adapter::{DeviceInfo, LimitsPolicy, OpenedDevice};
use crate::backend::{Backend, Command, Memory};
use crate::backends::cuda::{CudaAdapter, CudaBackend, import};
use crate::backends::wgpu::WgpuBackend;
use crate::backends::wgpu::export::{Exported, Exporter};
use crate::coherent::Handoff;
use crate::executor::Executor;

const HAND_OVER: &str = "hand over a shared buffer";

/// One timeline semaphore, as each side sees it. CUDA owns the memory first.
struct SharedSemaphore {
    vulkan: Arc<Executor>,
    cuda: Arc<Executor>,
    imported: import::Semaphore,
    exported: Exported,
    /// The semaphore's value once all queued work has run.
    value: u64,
}

pub(super) fn open_cuda_peer(vulkan: Endpoint, limits: LimitsPolicy) -> Result<OpenedDevice, String> {
    let uuid = exporter(vulkan)?.0.uuid();
    let adapter = CudaAdapter::all()?.iter().find(|adapter| adapter.uuid == uuid);
    adapter.ok_or_else(|| format!("CUDA sees no GPU with the UUID of {}", vulkan.info.name))?.open_stream(limits)
}

/// So many bytes of zeros.
pub(super) fn allocate(vulkan: Endpoint, cuda: Endpoint, label: &str, bytes: u64) -> Result<SharedMemory, String> {
    let names = (&vulkan.info.name, &cuda.info.name);
    let (exporter, vulkan) = exporter(vulkan)?;
    let (backend, cuda) = backend_of::<CudaBackend>(cuda).ok_or_else(|| not_on("CUDA", cuda.info))?;
    let driver = &backend.cuda;
    let adapter = CudaAdapter::all()?.get(driver.stream.context().ordinal());
    if adapter.is_none_or(|adapter| adapter.uuid != exporter.uuid()) {
        return Err(format!("Vulkan's {} and CUDA's {} are two GPUs, as their UUIDs differ", names.0, names.1));
    }
    let max_bytes = exporter.max_buffer_bytes();
    if bytes > max_bytes {
        return Err(format!("it takes {bytes} bytes, and a buffer of Vulkan's may have {max_bytes}"));
    }
    let exported = block_on(vulkan.guard("export memory", || exporter.export(label, bytes)));
    let exported = exported.map_err(|error| error.message)?;
    let (exported, files) = exported.map_err(|error| format!("Vulkan could not export memory: {error}"))?;
    let import = || {
        let memory = driver.call(|_| import::memory(driver, files.memory, files.bytes, bytes))?;
        backend.submit(&[Command::Clear { memory: &memory, bytes }]);
        driver.call(|_| import::Semaphore::import(driver, files.semaphore)).zip(Some(memory))
    };
    let imported = block_on(cuda.guard("import Vulkan's memory", import)).map_err(|error| error.message)?;
    let (imported, memory) = imported.expect("a call gives nothing only after an error");
    let views: [(_, Box<dyn Memory>); 2] =
        [(Arc::clone(vulkan), Box::new(exported.buffer.clone())), (Arc::clone(cuda), Box::new(memory))];
    let (vulkan, cuda) = (Arc::clone(vulkan), Arc::clone(cuda));
    Ok((views, Box::new(SharedSemaphore { vulkan, cuda, imported, exported, value: 0 })))
}

impl Handoff for SharedSemaphore {
    /// The host doesn't wait.
    fn hand_to(&mut self, executor: &Executor) -> Result<(), Diagnostic> {
        self.value += 1;
        // The signal goes first, so that neither side waits for one that could not be queued.
        if std::ptr::eq(executor, &*self.cuda) {
            block_on(self.vulkan.guard(HAND_OVER, || self.exported.release(self.value)))?;
            block_on(self.cuda.guard(HAND_OVER, || self.imported.wait(self.value)))
        } else {
            block_on(self.cuda.guard(HAND_OVER, || self.imported.signal(self.value)))?;
            block_on(self.vulkan.guard(HAND_OVER, || self.exported.acquire(self.value)))
        }
    }
}

fn exporter(vulkan: Endpoint<'_>) -> Result<(Exporter, &Arc<Executor>), String> {
    let not_vulkan = || not_on("Vulkan", vulkan.info);
    let (backend, executor) = backend_of::<WgpuBackend>(vulkan).ok_or_else(not_vulkan)?;
    Ok((Exporter::new(backend).ok_or_else(not_vulkan)??, executor))
}

fn backend_of<T: Backend>(endpoint: Endpoint<'_>) -> Option<(&T, &Arc<Executor>)> {
    endpoint.executor?.backend_as().zip(endpoint.executor)
}

fn not_on(api: &str, DeviceInfo { name, backend, .. }: &DeviceInfo) -> String {
    format!("{name} is on the {backend} back end, and not on {api}")
}
