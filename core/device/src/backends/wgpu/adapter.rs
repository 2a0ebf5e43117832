//! Finding wgpu's adapters, opening one, and the target that it makes.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tintype_plan::{Quirks, Watchdog};

use super::{WgpuBackend, tensor_cores};
use crate::adapter::{
    Adapter, AdapterInfo, Address, BackendKind, DeviceInfo, DeviceType, LimitsPolicy, NVIDIA, OpenedDevice, Properties,
    list_limits,
};
use crate::backend::Pending;
use crate::backends::{NO_GPU, NOT_ON_THIS_PLATFORM};

/// Shaders reach the words of an `f64` through a `u64`.
const F64_FEATURES: wgpu::Features = wgpu::Features::SHADER_F64.union(wgpu::Features::SHADER_INT64);

/// wgpu's APIs that can run kernels.
pub(crate) const APIS: [(BackendKind, wgpu::Backend); 4] = [
    (BackendKind::Vulkan, wgpu::Backend::Vulkan),
    (BackendKind::Metal, wgpu::Backend::Metal),
    (BackendKind::Dx12, wgpu::Backend::Dx12),
    (BackendKind::WebGpu, wgpu::Backend::BrowserWebGpu),
];

const FXC_NOTICE: &str = "DX12 is compiling with FXC, which is slow and fails on large kernels; \
                          put DXC's dxcompiler.dll beside this program, or use Vulkan";

impl Adapter for wgpu::Adapter {
    fn info(&self) -> AdapterInfo {
        describe(self.get_info(), self.features(), &self.limits())
    }

    /// wgpu gives a new handle for each request, so adapters can only be compared by their descriptions.
    fn is_same_as(&self, other: &dyn Adapter) -> bool {
        (other as &dyn Any).downcast_ref::<Self>().is_some_and(|other| {
            self.get_info() == other.get_info()
                && self.features() == other.features()
                && self.limits() == other.limits()
        })
    }

    fn open(&self, limits: LimitsPolicy) -> Pending<'_, OpenedDevice, String> {
        Box::pin(async move {
            let (device, queue) = create_device(self, limits).await?;
            let mut opened = adopt(device, queue, limits)?;
            if uses_fxc(self.get_info().backend, self.features()) {
                opened.properties.info.driver = with_fxc(&opened.properties.info.driver);
                opened.properties.notice = Some(FXC_NOTICE);
            }
            Ok(opened)
        })
    }
}

/// Makes a back end of a device that is open already, and takes over its device-lost callback.
pub fn adopt(device: wgpu::Device, queue: wgpu::Queue, limits: LimitsPolicy) -> Result<OpenedDevice, String> {
    let adapter = device.adapter_info();
    let backend = kind_of(adapter.backend).ok_or("kernels need a Vulkan, Metal, DX12 or WebGPU device")?;
    let device_type = type_of(adapter.device_type);

    let mut target = limits.target(device.limits()).with_watchdog(watchdog(backend, device_type, adapter.vendor));
    if limits == LimitsPolicy::Device && has_subgroups(&device) {
        target.capabilities.add_subgroups(adapter.subgroup_min_size, adapter.subgroup_max_size);
    }
    target.capabilities.float_atomics = limits == LimitsPolicy::Device
        && backend == BackendKind::Vulkan
        && device.features().contains(wgpu::Features::SHADER_FLOAT32_ATOMIC);
    target.capabilities.f64 =
        limits == LimitsPolicy::Device && backend == BackendKind::Vulkan && device.features().contains(F64_FEATURES);
    target.capabilities.tensor_cores = tensor_cores::of(&device, &target.capabilities);
    target.speed = device_type.preset(&description(&device, &adapter));
    if adapter.name.starts_with("llvmpipe") {
        target.quirks = Quirks::LLVMPIPE;
    }

    let driver = format!("{} {}", adapter.driver, adapter.driver_info).trim().to_owned();
    let info = DeviceInfo { backend, name: adapter.name, driver, fallback: None };
    let address = Address { pci_bus: adapter.device_pci_bus_id, duplicates_before: 0 };
    let properties = Properties { info, device_type, address, notice: None, target };
    Ok(OpenedDevice { backend: Box::new(WgpuBackend::new(device, queue)), properties })
}

/// wgpu doesn't know the browser's feature, so only a page can have asked for it.
#[cfg(target_family = "wasm")]
fn has_subgroups(device: &wgpu::Device) -> bool {
    device.as_webgpu().is_some_and(|device| device.features().has("subgroups"))
}

/// Of the native APIs, their operations are tested on Vulkan alone.
#[cfg(not(target_family = "wasm"))]
fn has_subgroups(device: &wgpu::Device) -> bool {
    device.adapter_info().backend == wgpu::Backend::Vulkan && device.features().contains(wgpu::Features::SUBGROUP)
}

/// What tells the kind of GPU. A browser withholds the name, but gives the vendor and the architecture.
#[cfg(target_family = "wasm")]
fn description(device: &wgpu::Device, adapter: &wgpu::AdapterInfo) -> String {
    let info = device.as_webgpu().map(|device| device.adapter_info());
    let family = info.map(|info| format!("{} {}", info.vendor(), info.architecture()));
    format!("{} {}", family.unwrap_or_default(), adapter.name)
}

#[cfg(not(target_family = "wasm"))]
fn description(_: &wgpu::Device, adapter: &wgpu::AdapterInfo) -> String {
    adapter.name.clone()
}

/// The limits and features to request of `adapter`.
pub fn descriptor(adapter: &wgpu::Adapter, limits: LimitsPolicy) -> wgpu::DeviceDescriptor<'static> {
    let descriptor = wgpu::DeviceDescriptor {
        label: Some("tintype"),
        required_features: adapter.features()
            & (wgpu::Features::TIMESTAMP_QUERY
                | wgpu::Features::PIPELINE_CACHE
                | wgpu::Features::SUBGROUP
                | wgpu::Features::SHADER_FLOAT32_ATOMIC
                | F64_FEATURES),
        required_limits: limits.clamp(adapter.limits()),
        ..Default::default()
    };
    if limits == LimitsPolicy::Device { tensor_cores::request(adapter, descriptor) } else { descriptor }
}

/// Opens `adapter` by its [`descriptor`], and with the extension for sharing memory with CUDA if it has that.
pub async fn request_device(
    adapter: &wgpu::Adapter,
    limits: LimitsPolicy,
) -> Result<(wgpu::Device, wgpu::Queue), String> {
    create_device(adapter, limits).await.map_err(|reason| could_not_open(adapter, &reason))
}

/// For a report, from what wgpu says of one of its primary adapters.
pub fn describe(info: wgpu::AdapterInfo, features: wgpu::Features, limits: &wgpu::Limits) -> AdapterInfo {
    let known_features = wgpu::Features::all().iter();
    AdapterInfo {
        name: info.name,
        backend: kind_of(info.backend).expect("only wgpu's primary back ends are enumerated"),
        device_type: type_of(info.device_type),
        driver: if uses_fxc(info.backend, features) { with_fxc(&info.driver) } else { info.driver },
        driver_version: info.driver_info,
        vendor_id: info.vendor,
        device_id: info.device,
        pci_bus: info.device_pci_bus_id,
        subgroup_min_size: info.subgroup_min_size,
        subgroup_max_size: info.subgroup_max_size,
        features: known_features.filter_map(|feature| Some((feature.as_str()?, features.contains(feature)))).collect(),
        limits: list_limits(limits),
    }
}

pub(crate) fn instance(backends: wgpu::Backends) -> wgpu::Instance {
    wgpu::Instance::new(wgpu::InstanceDescriptor {
        backends,
        // The drivers' debug layers would change timings, so only wgpu's environment variables turn them on.
        flags: wgpu::InstanceFlags::empty().with_env(),
        ..wgpu::InstanceDescriptor::new_without_display_handle_from_env()
    })
}

pub(crate) async fn enumerate(instance: &wgpu::Instance) -> Vec<wgpu::Adapter> {
    let mut adapters = instance.enumerate_adapters(wgpu::Backends::PRIMARY).await;
    if cfg!(target_family = "wasm") {
        // A browser has no list: it shows an adapter only in answer to a request.
        use wgpu::PowerPreference::{HighPerformance, LowPower, None};
        for (power, force_fallback) in [(HighPerformance, false), (LowPower, false), (None, true)] {
            let answer = request(instance, power, force_fallback).await;
            let new = answer.filter(|new| !adapters.iter().any(|known| known.is_same_as(new)));
            adapters.extend(new);
        }
    }
    adapters
}

pub(crate) async fn request(
    instance: &wgpu::Instance,
    power_preference: wgpu::PowerPreference,
    force_fallback_adapter: bool,
) -> Option<wgpu::Adapter> {
    let options = wgpu::RequestAdapterOptions { power_preference, force_fallback_adapter, ..Default::default() };
    instance.request_adapter(&options).await.ok()
}

/// In a browser a software adapter is always taken.
pub(crate) async fn open_fastest(
    backends: wgpu::Backends,
    limits: LimitsPolicy,
    takes_software: bool,
) -> Result<OpenedDevice, String> {
    if !backends.intersects(wgpu::Instance::enabled_backend_features()) {
        return Err(NOT_ON_THIS_PLATFORM.into());
    }
    let instance = instance(backends);
    let adapter = request(&instance, wgpu::PowerPreference::HighPerformance, false).await;
    let takes_software = takes_software || cfg!(target_family = "wasm");
    let adapter = adapter.ok_or("no GPU with a working driver was found")?;
    if !takes_software && adapter.get_info().device_type == wgpu::DeviceType::Cpu {
        return Err(NO_GPU.into());
    }
    adapter.open(limits).await.map_err(|reason| could_not_open(&adapter, &reason))
}

async fn create_device(adapter: &wgpu::Adapter, limits: LimitsPolicy) -> Result<(wgpu::Device, wgpu::Queue), String> {
    // wgpu panics when a Vulkan driver refuses a feature or an extension that it had offered.
    const REFUSED: &str = "its driver refused what it had offered";
    let descriptor = descriptor(adapter, limits);
    #[cfg(all(cuda, target_os = "linux"))]
    if let Some(opened) =
        catch_unwind(AssertUnwindSafe(|| super::export::open(adapter, &descriptor))).map_err(|_| REFUSED)?
    {
        return opened;
    }
    let request = catch_unwind(AssertUnwindSafe(|| adapter.request_device(&descriptor))).map_err(|_| REFUSED)?;
    request.await.map_err(|error| error.to_string())
}

fn could_not_open(adapter: &wgpu::Adapter, reason: &str) -> String {
    format!("{} could not be opened ({reason})", adapter.get_info().name)
}

/// The longest kernels and submissions that this kind of device safely allows.
fn watchdog(backend: BackendKind, device_type: DeviceType, vendor: u32) -> Watchdog {
    match (backend, device_type) {
        (BackendKind::Metal | BackendKind::WebGpu, _) => Watchdog::LAPTOP,
        (_, DeviceType::Cpu) => Watchdog::NONE,
        (_, DeviceType::Discrete) if vendor == NVIDIA && cfg!(target_os = "linux") => Watchdog::NVIDIA_ON_LINUX,
        (_, DeviceType::Discrete) if vendor == NVIDIA => Watchdog::NVIDIA,
        (_, DeviceType::Discrete) => Watchdog::DISCRETE,
        _ => Watchdog::LAPTOP,
    }
}

fn kind_of(api: wgpu::Backend) -> Option<BackendKind> {
    APIS.into_iter().find(|&(_, other)| other == api).map(|(kind, _)| kind)
}

fn type_of(device_type: wgpu::DeviceType) -> DeviceType {
    match device_type {
        wgpu::DeviceType::Cpu => DeviceType::Cpu,
        wgpu::DeviceType::IntegratedGpu => DeviceType::Integrated,
        wgpu::DeviceType::DiscreteGpu => DeviceType::Discrete,
        wgpu::DeviceType::VirtualGpu => DeviceType::Virtual,
        wgpu::DeviceType::Other => DeviceType::Other,
    }
}

/// wgpu doesn't say which compiler it has loaded, but it offers these features of shader model 6 only with DXC.
fn uses_fxc(api: wgpu::Backend, offered: wgpu::Features) -> bool {
    api == wgpu::Backend::Dx12 && !offered.intersects(wgpu::Features::SUBGROUP | wgpu::Features::SHADER_INT64)
}

fn with_fxc(driver: &str) -> String {
    format!("{driver} with FXC (no dxcompiler.dll)")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_fast_device_or_a_lenient_watchdog_gets_long_kernels() {
        let devices = [
            (BackendKind::Metal, DeviceType::Discrete),
            (BackendKind::WebGpu, DeviceType::Other),
            (BackendKind::Vulkan, DeviceType::Integrated),
            (BackendKind::Dx12, DeviceType::Discrete),
            (BackendKind::Vulkan, DeviceType::Cpu),
        ];
        let budget = |(backend, device_type)| watchdog(backend, device_type, 0x1002).kernel_operations.ilog2();
        assert_eq!(devices.map(budget), [35, 35, 35, 38, 42]);
    }

    #[test]
    fn dx12_without_shader_model_6_is_on_fxc() {
        use wgpu::{Backend::*, Features};
        let cases = [(Dx12, Features::TIMESTAMP_QUERY), (Dx12, Features::SUBGROUP), (Vulkan, Features::empty())];
        assert_eq!(cases.map(|(api, offered)| uses_fxc(api, offered)), [true, false, false]);
    }
}
