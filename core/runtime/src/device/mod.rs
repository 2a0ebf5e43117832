//! Where pipelines run.

mod adapter_choice;
mod limits_choice;

use std::num::NonZeroUsize;
use std::sync::Arc;

use tintype_device::adapter::{Address, DeviceType, OpenedDevice, Properties, unavailable};
use tintype_device::cpu::{self, Workers};
use tintype_device::{Executor, backends};
use tintype_ir::suggest::byte_size;

use crate::{Activity, Backend, DeviceInfo, Diagnostic, Error, KernelCache, Limits};

pub use adapter_choice::AdapterChoice;
pub use limits_choice::LimitsChoice;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeviceOptions {
    pub backend: Backend,
    /// One of the back end's adapters, in place of the fastest. This never falls back.
    pub adapter: Option<AdapterChoice>,
    pub limits: LimitsChoice,
}

/// A GPU or the CPU, with its compiled kernels, or the reference back end. Clones share them.
#[derive(Clone)]
pub struct Device {
    /// A GPU's queue. The CPU back end and the reference work in the host's memory.
    pub(crate) executor: Option<Arc<Executor>>,
    cache: KernelCache,
    pub(crate) properties: Properties,
    /// Whether a run that can't be compiled for it may go to the CPU back end, and from there to the reference.
    pub(crate) may_fall_back: bool,
    pub(crate) workers: Workers,
    /// Those of a GPU that the CPU back end stands in for, which written schedules are held to.
    pub(crate) schedule_limits: Option<Limits>,
}

impl Device {
    pub async fn open(DeviceOptions { backend, adapter, limits }: DeviceOptions) -> Result<Self, Error> {
        if let Some(choice) = adapter {
            return Ok(Self::new(choice.open(backend, limits).await?));
        }
        if backend == Backend::Reference {
            return Ok(Self::reference(limits));
        }
        let schedule_limits = (limits == LimitsChoice::WebGpu).then(|| limits.without_device());
        if backend == Backend::Cpu {
            return Ok(Self { schedule_limits, ..Self::cpu() });
        }
        match backends::open_fastest(backend, limits.policy()).await {
            Ok(opened) => Ok(Self { may_fall_back: backend == Backend::Auto, ..Self::new(opened) }),
            Err(reason) if backend == Backend::Auto => {
                let mut device = Self { schedule_limits, may_fall_back: true, ..Self::cpu() };
                device.properties.info.fallback = Some(reason);
                Ok(device)
            }
            Err(reason) => Err(unavailable(backend, &reason).into()),
        }
    }

    /// The CPU back end. All such devices share a thread for each core, unless they are [given](Self::with_threads) others.
    pub fn cpu() -> Self {
        Self::on_host(Backend::Cpu, Limits::CPU).with_workers(Workers::default())
    }

    /// The reference back end. It refuses the schedules that a GPU with these limits would.
    pub fn reference(limits: LimitsChoice) -> Self {
        Self::reference_with(limits.without_device())
    }

    /// Like [`reference`](Self::reference), with any limits.
    pub fn reference_with(limits: Limits) -> Self {
        Self::on_host(Backend::Reference, limits)
    }

    fn on_host(backend: Backend, target: Limits) -> Self {
        let info = DeviceInfo { backend, name: "CPU".into(), driver: "".into(), fallback: None };
        let (device_type, address) = (DeviceType::Cpu, Address::default());
        let properties = Properties { info, device_type, address, notice: None, target };
        let (cache, workers) = Default::default();
        Self { executor: None, cache, properties, may_fall_back: false, workers, schedule_limits: None }
    }

    pub(crate) fn new(OpenedDevice { backend, properties }: OpenedDevice) -> Self {
        let (cache, workers): (KernelCache, _) = Default::default();
        let executor = Some(Arc::new(Executor::new(backend, cache.clone(), properties.target.limits.binding_bytes)));
        Self { executor, cache, properties, may_fall_back: false, workers, schedule_limits: None }
    }

    /// The same device, with this many threads, the caller's included, for its runs on the CPU back end. Their results
    /// don't depend on it.
    #[must_use]
    pub fn with_threads(self, threads: NonZeroUsize) -> Self {
        self.with_workers(Workers::new(threads))
    }

    /// The most that one of its runs on the CPU back end uses.
    pub fn threads(&self) -> usize {
        self.workers.threads()
    }

    fn with_workers(mut self, workers: Workers) -> Self {
        if self.is_cpu() {
            let plural = if workers.threads() == 1 { "" } else { "s" };
            self.properties.info.driver = format!("{}, {} thread{plural}", cpu::instruction_set(), workers.threads());
        }
        Self { workers, ..self }
    }

    pub(crate) fn is_cpu(&self) -> bool {
        self.properties.info.backend == Backend::Cpu
    }

    /// If `Auto` has settled for the CPU back end: the reason, unless it is that the machine has no GPU.
    pub fn gpu_failure(&self) -> Option<&str> {
        self.info().fallback.as_deref().filter(|&reason| reason != backends::NO_GPU)
    }

    /// The software driver that `Auto` passed over, if it may fall back.
    pub(crate) fn software_gpu(&self) -> Option<Self> {
        #[cfg(not(target_family = "wasm"))]
        if self.may_fall_back {
            return pollster::block_on(backends::open_any(LimitsChoice::Device.policy())).ok().map(Self::new);
        }
        None
    }

    pub fn info(&self) -> &DeviceInfo {
        &self.properties.info
    }

    /// What kind of hardware it is. A CPU and an integrated GPU use the host's memory.
    pub fn device_type(&self) -> DeviceType {
        self.properties.device_type
    }

    /// What its user should be told about its set-up, such as that DX12 has only its old compiler.
    pub fn notice(&self) -> Option<&str> {
        self.properties.notice
    }

    /// Whether both are on one GPU through one back end. Two GPUs of the same model differ here, unlike in their info.
    pub fn is_on_adapter_of(&self, other: &Device) -> bool {
        let (own, other) = (&self.properties, &other.properties);
        (own.info.backend, &own.info.name, &own.address) == (other.info.backend, &other.info.name, &other.address)
    }

    /// What its plans are compiled against.
    pub fn limits(&self) -> Limits {
        self.properties.target
    }

    /// The same device, with runs kept to this much of its memory. One that would need more goes in tiles.
    ///
    /// The budget starts at 4 GiB in a browser and with [`LimitsChoice::WebGpu`], and is otherwise unlimited.
    #[must_use]
    pub fn with_memory_budget(mut self, bytes: u64) -> Self {
        self.properties.target.limits.memory_bytes = bytes;
        self
    }

    /// The error for a use that would have to stream its inputs and outputs, and can't.
    pub(crate) fn over_budget(&self, what: &str) -> Diagnostic {
        let message = format!("{what} keeps its inputs and outputs on the device, and they leave too little memory");
        let budget = byte_size(self.limits().limits.memory_bytes);
        Diagnostic::limit(None, message)
            .hint(format!("raise the memory budget, which is {budget}, or use smaller sizes"))
    }

    /// The reference back end compiles no kernels, so its cache stays empty.
    pub fn kernel_cache(&self) -> &KernelCache {
        &self.cache
    }

    /// All zeros for the CPU back end and the reference, which copy nothing.
    pub fn activity(&self) -> Activity {
        self.executor.as_ref().map(|executor| executor.activity()).unwrap_or_default()
    }

    /// Whether every run will now fail, until another device is opened.
    pub fn is_lost(&self) -> bool {
        self.executor.as_ref().is_some_and(|executor| executor.is_lost())
    }

    /// Waits for all the runs so far. A run whose outputs are all buffers returns without waiting.
    pub async fn finish(&self) -> Result<(), Error> {
        let Some(executor) = &self.executor else { return Ok(()) };
        Ok(executor.finish().await?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_gpus_of_one_model_are_told_apart() {
        let open = |adapter| pollster::block_on(Device::open(DeviceOptions { adapter, ..Default::default() })).unwrap();
        let first = open(Some(AdapterChoice::Index(0)));
        assert!(first.is_on_adapter_of(&open(Some(AdapterChoice::Index(0)))));
        let (mut other_bus, mut duplicate) = (first.clone(), first.clone());
        other_bus.properties.address.pci_bus = "0000:7f:1f.7".into();
        duplicate.properties.address.duplicates_before = 1;
        assert!(!first.is_on_adapter_of(&other_bus) && !first.is_on_adapter_of(&duplicate));
    }
}
