//! Pairs the two sides, and passes the turn between them.

use std::sync::Arc;

use super::export::{Exported, Exporter};
use super::{Sides, import};
use crate::cuda::{self, Card};
use crate::gpu::{Allocation, Gpu};
use crate::{Device, Diagnostic, LimitsChoice, Wait};

const HAND_OVER: &str = "hand over a shared buffer";

/// One timeline semaphore, as each side sees it. The first turn is CUDA's.
pub(crate) struct Link {
    vulkan: Arc<Gpu>,
    cuda: Arc<Gpu>,
    imported: import::Semaphore,
    exported: Exported,
    /// The semaphore's value once all that is queued has run.
    turn: u64,
}

pub(super) fn open_twin(vulkan: &Device, limits: LimitsChoice) -> Result<Device, String> {
    let uuid = Exporter::new(vulkan)?.uuid();
    let card = Card::all()?.iter().find(|card| card.uuid == uuid);
    card.ok_or_else(|| format!("CUDA sees no GPU with the UUID of {}", vulkan.info().name))?.open(limits)
}

/// So many bytes of zeros.
pub(crate) fn share(vulkan: &Device, cuda: &Device, label: &str, bytes: u64) -> Result<(Link, Sides), String> {
    let exporter = Exporter::new(vulkan)?;
    let (first, second) = (vulkan.info(), cuda.info());
    let not_cuda = || format!("{} is on the {} back end, and not on CUDA", second.name, second.backend);
    let most = vulkan.wgpu().map_or(0, |(device, _)| device.limits().max_buffer_size);
    let (vulkan, cuda) = vulkan.gpu.clone().zip(cuda.gpu.clone()).ok_or_else(not_cuda)?;
    let driver = cuda.cuda().ok_or_else(not_cuda)?;
    if Card::all()?.get(driver.stream.context().ordinal()).is_none_or(|card| card.uuid != exporter.uuid()) {
        return Err(format!("Vulkan's {} and CUDA's {} are two GPUs, as their UUIDs differ", first.name, second.name));
    }
    if bytes > most {
        return Err(format!("it takes {bytes} bytes, and a buffer of Vulkan's may have {most}"));
    }
    let exported = vulkan.guard("export memory", || exporter.export(label, bytes)).wait().map_err(|it| it.message)?;
    let (exported, files) = exported.map_err(|error| format!("Vulkan could not export memory: {error}"))?;
    let import = || {
        let memory = driver.call(|_| import::memory(driver, files.memory, files.bytes, bytes))?;
        cuda::Recorder::new(driver).clear(&memory, bytes);
        driver.call(|_| import::Semaphore::import(driver, files.semaphore)).zip(Some(memory))
    };
    let imported = cuda.guard("import Vulkan's memory", import).wait().map_err(|error| error.message)?;
    let (imported, memory) = imported.expect("a call gives nothing only after an error");
    let sides = [
        (Arc::clone(&vulkan), Allocation::Wgpu(exported.buffer.clone())),
        (Arc::clone(&cuda), Allocation::Cuda(memory)),
    ];
    Ok((Link { vulkan, cuda, imported, exported, turn: 0 }, sides))
}

impl Link {
    /// Makes what `gpu` is given from now on wait for all that the other side has been given. The host doesn't wait.
    pub fn hand_to(&mut self, gpu: &Gpu) -> Result<(), Diagnostic> {
        self.turn += 1;
        // Neither side is made to wait for a signal that could not be queued.
        if gpu.cuda().is_some() {
            self.vulkan.guard(HAND_OVER, || self.exported.release(self.turn)).wait()?;
            self.cuda.guard(HAND_OVER, || self.imported.wait(self.turn)).wait()
        } else {
            self.cuda.guard(HAND_OVER, || self.imported.signal(self.turn)).wait()?;
            self.vulkan.guard(HAND_OVER, || self.exported.acquire(self.turn)).wait()
        }
    }
}
