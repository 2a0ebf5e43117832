//! Choosing where pipelines run.

use std::fmt;
use std::sync::Arc;

use crate::adapter::{Address, Handle};
use crate::gpu::{Api, Gpu};
use crate::{AdapterChoice, Call, Diagnostic, Error, KernelCache, Limits, Outcome, Pipeline, Runner, adapter};
use tintype_plan::{Capabilities, Quirks, Watchdog};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Backend {
    /// The fastest GPU that wgpu finds; with none, CUDA; or else a software driver or the reference. No other choice
    /// falls back.
    #[default]
    Auto,
    Vulkan,
    Metal,
    Dx12,
    /// A browser's.
    WebGpu,
    /// NVIDIA's driver and its NVRTC library, which are loaded when they are asked for.
    Cuda,
    /// The CPU, which ignores a legal schedule.
    Reference,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LimitsChoice {
    /// All that the device allows.
    #[default]
    Device,
    /// No more than every browser with WebGPU grants.
    WebGpu,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeviceOptions {
    pub backend: Backend,
    /// One of the back end's adapters, in place of the fastest. This never falls back.
    pub adapter: Option<AdapterChoice>,
    pub limits: LimitsChoice,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceInfo {
    /// Never [`Backend::Auto`].
    pub backend: Backend,
    /// The adapter's name, which a browser may withhold.
    pub name: String,
    /// The driver's name and version, if known.
    pub driver: String,
    /// Why [`Backend::Auto`] settled for the reference, if it did.
    pub fallback: Option<String>,
}

/// What a device has been asked to do since it was opened. Params, tables and messages aren't counted as transfers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Activity {
    /// Arrays and buffers copied to the device.
    pub uploads: u64,
    /// Arrays and buffers copied to the host.
    pub downloads: u64,
    pub allocations: u64,
    pub bind_groups: u64,
}

/// A GPU with its compiled kernels, or the reference back end. Clones share them.
#[derive(Clone)]
pub struct Device {
    /// `None` for the reference back end.
    pub(crate) gpu: Option<Arc<Gpu>>,
    cache: KernelCache,
    pub(crate) info: DeviceInfo,
    pub(crate) address: Address,
    pub(crate) notice: Option<&'static str>,
    pub(crate) limits: Limits,
    /// Whether a run that its driver would cut short goes to the CPU.
    pub(crate) may_fall_back: bool,
}

impl Device {
    pub async fn open(options: DeviceOptions) -> Result<Self, Error> {
        if let Some(choice) = &options.adapter {
            return Ok(choice.open(options.backend, options.limits).await?);
        }
        let cuda = async || Handle::on_cuda()?[0].open(options.limits).await;
        let backends = match options.backend {
            Backend::Reference => return Ok(Self::reference(options.limits)),
            Backend::Cuda => return Ok(cuda().await.map_err(|reason| Backend::Cuda.unavailable(&reason))?),
            Backend::Auto => wgpu::Backends::PRIMARY,
            Backend::Vulkan => wgpu::Backends::VULKAN,
            Backend::Metal => wgpu::Backends::METAL,
            Backend::Dx12 => wgpu::Backends::DX12,
            Backend::WebGpu => wgpu::Backends::BROWSER_WEBGPU,
        };
        let found = open_fastest(backends, options.limits).await;
        // A server often has CUDA and no Vulkan driver for its GPU.
        let is_gpu = (found.as_ref().ok().and_then(Self::wgpu))
            .is_some_and(|(device, _)| device.adapter_info().device_type != wgpu::DeviceType::Cpu);
        if options.backend == Backend::Auto
            && !is_gpu
            && let Ok(device) = cuda().await
        {
            return Ok(device);
        }
        match found {
            Ok(device) => Ok(Self { may_fall_back: options.backend == Backend::Auto, ..device }),
            Err(reason) if options.backend == Backend::Auto => {
                let mut device = Self::reference(options.limits);
                device.info.fallback = Some(reason);
                Ok(device)
            }
            Err(reason) => Err(options.backend.unavailable(&reason).into()),
        }
    }

    /// Shares a device that the caller opened, and takes over its device-lost callback.
    ///
    /// Plans keep to the limits that it was opened with; [`LimitsChoice::descriptor`] asks for the best.
    pub fn adopt(device: wgpu::Device, queue: wgpu::Queue, limits: LimitsChoice) -> Result<Self, Error> {
        let adapter = device.adapter_info();
        let backend = match adapter.backend {
            wgpu::Backend::Vulkan => Backend::Vulkan,
            wgpu::Backend::Metal => Backend::Metal,
            wgpu::Backend::Dx12 => Backend::Dx12,
            wgpu::Backend::BrowserWebGpu => Backend::WebGpu,
            wgpu::Backend::Gl | wgpu::Backend::Noop => {
                return Err(Diagnostic::error(None, "kernels need a Vulkan, Metal, DX12 or WebGPU device").into());
            }
        };
        let driver = format!("{} {}", adapter.driver, adapter.driver_info).trim().to_owned();
        let info = DeviceInfo { backend, name: adapter.name, driver, fallback: None };
        // Subgroups have been tried on Vulkan alone.
        let subgroups = limits == LimitsChoice::Device
            && backend == Backend::Vulkan
            && device.features().contains(wgpu::Features::SUBGROUP);
        let limits = Limits { capabilities: Capabilities { subgroups }, ..limits.for_plans(device.limits()) };
        let mut limits = for_watchdog(limits, backend, adapter.device_type, adapter.vendor);
        if adapter.device_type == wgpu::DeviceType::IntegratedGpu {
            limits.speed.saturating_threads /= 8;
        }
        if info.name.starts_with("llvmpipe") {
            limits.quirks = Quirks::LLVMPIPE;
        }
        let address = Address { pci_bus: adapter.device_pci_bus_id, twins_before: 0 };
        Ok(Self { address, ..Self::on(Api::Wgpu(device, queue), info, limits) })
    }

    pub(crate) fn on(api: Api, info: DeviceInfo, limits: Limits) -> Self {
        let cache = KernelCache::new();
        Self {
            gpu: Some(Arc::new(Gpu::new(api, cache.clone(), limits.limits.binding_bytes))),
            cache,
            info,
            address: Address::default(),
            notice: None,
            limits,
            may_fall_back: false,
        }
    }

    /// The reference back end. It refuses the schedules that a GPU with these limits would.
    pub fn reference(limits: LimitsChoice) -> Self {
        let info = DeviceInfo { backend: Backend::Reference, name: "CPU".into(), driver: "".into(), fallback: None };
        let (address, limits) = (Address::default(), limits.without_device());
        Self { gpu: None, cache: KernelCache::new(), info, address, notice: None, limits, may_fall_back: false }
    }

    pub fn info(&self) -> &DeviceInfo {
        &self.info
    }

    /// What its user should hear about how it is set up, such as that DX12 has only its old compiler.
    pub fn notice(&self) -> Option<&str> {
        self.notice
    }

    /// Whether both are on one GPU through one back end. Two GPUs of the same model differ here, unlike in their info.
    pub fn is_on_adapter_of(&self, other: &Device) -> bool {
        (self.info.backend, &self.info.name, &self.address) == (other.info.backend, &other.info.name, &other.address)
    }

    /// What its plans keep to.
    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// The same device, with runs kept to this much of its memory. One that would need more goes in tiles.
    ///
    /// The budget starts at 4 GiB in a browser and with [`LimitsChoice::WebGpu`], and is otherwise unlimited.
    #[must_use]
    pub fn with_memory_budget(mut self, bytes: u64) -> Self {
        self.limits.limits.memory_bytes = bytes;
        self
    }

    /// The refusal of a use that can't stream.
    pub(crate) fn over_budget(&self, what: &str) -> Diagnostic {
        let message = format!("{what} keeps its inputs and outputs on the device, and they leave too little memory");
        let budget = tintype_compiler::partition::show_bytes(self.limits.limits.memory_bytes);
        Diagnostic::error(None, message)
            .hint(format!("raise the memory budget, which is {budget}, or use smaller sizes"))
    }

    /// The reference back end compiles no kernels, so its cache stays empty.
    pub fn kernel_cache(&self) -> &KernelCache {
        &self.cache
    }

    /// All zeros for the reference back end.
    pub fn activity(&self) -> Activity {
        self.gpu.as_ref().map(|gpu| gpu.activity()).unwrap_or_default()
    }

    /// The device and the queue behind it, unless this is CUDA or the reference back end.
    pub fn wgpu(&self) -> Option<(&wgpu::Device, &wgpu::Queue)> {
        self.gpu.as_ref()?.wgpu()
    }

    /// Whether every run will now fail, until another device is opened.
    pub fn is_lost(&self) -> bool {
        self.gpu.as_ref().is_some_and(|gpu| gpu.is_lost())
    }

    /// Waits for all the runs so far, which a run into buffers doesn't.
    pub async fn finish(&self) -> Result<(), Error> {
        let Some(gpu) = &self.gpu else { return Ok(()) };
        Ok(gpu.finish().await?)
    }

    /// Runs a pipeline once. A [`Runner`] also keeps the plan and the buffers for the next run.
    pub async fn run(&self, pipeline: &Pipeline, call: &Call<'_>) -> Result<Outcome, Error> {
        Runner::new(self).run(pipeline, call).await
    }
}

impl LimitsChoice {
    /// The limits to plan for when there is no device to ask.
    pub fn without_device(self) -> Limits {
        match self {
            Self::Device => Limits::DESKTOP,
            Self::WebGpu => Limits::WEBGPU,
        }
    }

    /// The limits and features to request of `adapter`, for a device to [adopt](Device::adopt).
    pub fn descriptor(self, adapter: &wgpu::Adapter) -> wgpu::DeviceDescriptor<'static> {
        wgpu::DeviceDescriptor {
            label: Some("tintype"),
            required_features: adapter.features()
                & (wgpu::Features::TIMESTAMP_QUERY | wgpu::Features::PIPELINE_CACHE | wgpu::Features::SUBGROUP),
            required_limits: self.within(adapter.limits()),
            ..Default::default()
        }
    }

    /// Opens `adapter` by its [`descriptor`](Self::descriptor), and so that it can [share](crate::Buffer::shared)
    /// buffers with CUDA if it is able to.
    pub async fn request_device(self, adapter: &wgpu::Adapter) -> Result<(wgpu::Device, wgpu::Queue), Error> {
        Ok(adapter::open(adapter, self).await.map_err(|reason| Diagnostic::error(None, unopened(adapter, &reason)))?)
    }

    /// What plans keep to on a device with these limits.
    pub(crate) fn for_plans(self, available: wgpu::Limits) -> Limits {
        let choice = if cfg!(target_family = "wasm") { Self::WebGpu } else { self };
        let memory_bytes = choice.without_device().limits.memory_bytes;
        Limits { limits: plan_limits(&self.within(available)), ..Limits::WEBGPU }.with_memory_bytes(memory_bytes)
    }

    fn within(self, available: wgpu::Limits) -> wgpu::Limits {
        match self {
            Self::Device => available,
            Self::WebGpu => wgpu::Limits::default().or_worse_values_from(&available),
        }
    }
}

impl Backend {
    pub(crate) fn unavailable(self, reason: &str) -> Diagnostic {
        Diagnostic::error(None, format!("the {self} back end is not available: {reason}"))
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Auto => "auto",
            Self::Vulkan => "vulkan",
            Self::Metal => "metal",
            Self::Dx12 => "dx12",
            Self::WebGpu => "webgpu",
            Self::Cuda => "cuda",
            Self::Reference => "reference",
        })
    }
}

async fn open_fastest(backends: wgpu::Backends, limits: LimitsChoice) -> Result<Device, String> {
    if !backends.intersects(wgpu::Instance::enabled_backend_features()) {
        return Err("this platform doesn't have it".into());
    }
    let instance = adapter::instance(backends);
    let fastest =
        wgpu::RequestAdapterOptions { power_preference: wgpu::PowerPreference::HighPerformance, ..Default::default() };
    let adapter = instance.request_adapter(&fastest).await.map_err(|_| "no GPU with a working driver was found")?;
    Handle::Wgpu(adapter.clone()).open(limits).await.map_err(|reason| unopened(&adapter, &reason))
}

fn unopened(adapter: &wgpu::Adapter, reason: &str) -> String {
    format!("{} could not be opened ({reason})", adapter.get_info().name)
}

/// The vendor's number on the PCI bus.
pub(crate) const NVIDIA: u32 = 0x10de;

/// Gives kernels and submissions as long as this kind of device safely allows. `limits` suit a laptop on macOS.
fn for_watchdog(limits: Limits, backend: Backend, kind: wgpu::DeviceType, vendor: u32) -> Limits {
    match (backend, kind) {
        (Backend::Metal | Backend::WebGpu, _) => limits,
        (_, wgpu::DeviceType::Cpu) => limits.with_watchdog(Watchdog::NONE),

        (_, wgpu::DeviceType::DiscreteGpu) if vendor == NVIDIA && cfg!(target_os = "linux") => {
            limits.with_watchdog(Watchdog::NVIDIA_ON_LINUX)
        }
        (_, wgpu::DeviceType::DiscreteGpu) if vendor == NVIDIA => limits.with_watchdog(Watchdog::NVIDIA),
        (_, wgpu::DeviceType::DiscreteGpu) => limits.with_watchdog(Watchdog::DISCRETE),
        _ => limits,
    }
}

fn plan_limits(limits: &wgpu::Limits) -> tintype_plan::Limits {
    // These two count the uniform buffer too.
    let buffers =
        limits.max_buffers_and_acceleration_structures_per_shader_stage.min(limits.max_bindings_per_bind_group);
    let binding_bytes = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size);
    tintype_plan::Limits {
        workgroup_threads: limits.max_compute_invocations_per_workgroup,
        workgroup_size: [
            limits.max_compute_workgroup_size_x,
            limits.max_compute_workgroup_size_y,
            limits.max_compute_workgroup_size_z,
        ],
        workgroup_bytes: limits.max_compute_workgroup_storage_size,
        workgroups_per_axis: limits.max_compute_workgroups_per_dimension,
        storage_bindings: limits.max_storage_buffers_per_shader_stage.min(buffers.saturating_sub(1)),
        // Kernels index even single bytes with an `i32`.
        binding_bytes: binding_bytes.min(i32::MAX as u64) / 16 * 16,
        ..tintype_plan::Limits::WEBGPU
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_limits_of_wgpu_are_those_of_webgpu() {
        assert_eq!(plan_limits(&wgpu::Limits::default()), Limits::WEBGPU.limits);
    }

    #[test]
    fn only_a_device_that_is_known_to_be_fast_or_patient_gets_long_kernels() {
        use wgpu::DeviceType::{Cpu, DiscreteGpu, IntegratedGpu, Other};
        let devices = [
            (Backend::Metal, DiscreteGpu),
            (Backend::WebGpu, Other),
            (Backend::Vulkan, IntegratedGpu),
            (Backend::Dx12, DiscreteGpu),
            (Backend::Vulkan, Cpu),
        ];
        let budget =
            |(backend, kind)| for_watchdog(Limits::WEBGPU, backend, kind, 0x1002).watchdog.kernel_operations.ilog2();
        assert_eq!(devices.map(budget), [35, 35, 35, 38, 42]);
    }

    #[test]
    fn two_gpus_of_one_model_are_told_apart() {
        let open = |adapter| pollster::block_on(Device::open(DeviceOptions { adapter, ..Default::default() })).unwrap();
        let first = open(Some(AdapterChoice::Index(0)));
        assert!(first.is_on_adapter_of(&open(Some(AdapterChoice::Index(0)))));
        let other_bus = Address { pci_bus: "0000:7f:1f.7".into(), ..first.address.clone() };
        for address in [other_bus, Address { twins_before: 1, ..first.address.clone() }] {
            assert!(!first.is_on_adapter_of(&Device { address, ..first.clone() }));
        }
    }
}
