//! Finding CUDA's devices, and opening one.

#![allow(unsafe_code)]

use std::any::Any;
use std::sync::{Arc, OnceLock};

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::{CudaContext, CudaStream, DriverError, result, sys};
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::{Limits, TensorCores, Watchdog};

use super::CudaBackend;
use super::driver::{Cuda, STICKY_ERROR, describe};
use super::nvrtc::{Compiler, WARPGROUP_ARCHITECTURE};
use crate::adapter::{
    Adapter, AdapterInfo, Address, BackendKind, DeviceInfo, DeviceType, LimitsPolicy, NVIDIA, OpenedDevice, Properties,
    list_limits, unavailable,
};
use crate::backend::{Health, Pending};

/// The first that has every function called here. cudarc panics at one that is missing.
const MIN_DRIVER_VERSION: i32 = 12_080;
const MAX_POINTER_ARGUMENTS: u32 = Limits::CUDA.storage_bindings;
/// Those of WebGPU's limits that [`query`] sets, and a report shows.
const REPORTED_LIMITS: [&str; 9] = [
    "max_compute_invocations_per_workgroup",
    "max_compute_workgroup_size_x",
    "max_compute_workgroup_size_y",
    "max_compute_workgroup_size_z",
    "max_compute_workgroup_storage_size",
    "max_compute_workgroups_per_dimension",
    "max_buffer_size",
    "max_storage_buffer_binding_size",
    "max_storage_buffers_per_shader_stage",
];

/// What a device reports before it is opened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct CudaAdapter {
    ordinal: usize,
    name: String,
    pub uuid: [u8; 16],
    /// The newest CUDA that the driver supports, as in `13.0`.
    driver_version: String,
    driver_major: i32,
    /// The 90 of `sm_90`.
    architecture: i32,
    pci_bus: String,
    is_integrated: bool,
    warp_size: u32,
    multiprocessors: u32,
    /// Whether the system stops a kernel that runs for seconds, as it does on a GPU with a display.
    has_watchdog: bool,
    /// In WebGPU's terms, with its defaults for those that mean nothing to CUDA.
    limits: wgpu::Limits,
}

impl CudaAdapter {
    /// At least one, the fastest first, or else why there is none.
    pub fn all() -> Result<&'static [CudaAdapter], String> {
        static ADAPTERS: OnceLock<Result<Vec<CudaAdapter>, String>> = OnceLock::new();
        ADAPTERS.get_or_init(enumerate).as_deref().map_err(String::clone)
    }

    /// Runs on a new stream of the device's primary context, which CUDA's runtime API uses too.
    pub fn open_stream(&self, limits: LimitsPolicy) -> Result<OpenedDevice, String> {
        let stream = CudaContext::new(self.ordinal).and_then(|context| context.new_stream());
        self.adopt(stream.map_err(describe)?, limits)
    }

    fn adopt(&self, stream: Arc<CudaStream>, limits: LimitsPolicy) -> Result<OpenedDevice, String> {
        if let Some(error) = STICKY_ERROR.get() {
            return Err(format!("an earlier run failed with {error}"));
        }
        let compiler = Compiler::load(self.architecture, self.driver_major)?;
        let driver = format!("CUDA {}, NVRTC {}, sm_{}", self.driver_version, compiler.version, self.architecture);
        let info = DeviceInfo { backend: BackendKind::Cuda, name: self.name.clone(), driver, fallback: None };
        let mut target = limits.target(self.limits.clone()).with_watchdog(match self {
            Self { has_watchdog: false, .. } => Watchdog::NONE,
            Self { is_integrated: true, .. } => Watchdog::LAPTOP,
            _ => Watchdog::NVIDIA,
        });
        // CUDA's name for a Jetson's GPU leaves the vendor out.
        let preset = self.device_type().preset(&format!("NVIDIA {}", self.name));
        target.speed = preset.with_cores(self.multiprocessors as f32);
        if limits == LimitsPolicy::Device {
            (target.capabilities.subgroups, target.capabilities.subgroup_size) = (true, Some(self.warp_size));
            target.capabilities.tensor_cores = match self.architecture {
                ..80 => None,
                WARPGROUP_ARCHITECTURE => Some(TensorCores::Warpgroup),
                _ => Some(TensorCores::Mma),
            };
            (target.capabilities.float_atomics, target.capabilities.workgroup_float_atomics) = (true, true);
            target.capabilities.f64 = true;
        }
        let address = Address { pci_bus: self.pci_bus.clone(), duplicates_before: 0 };
        let properties = Properties { info, device_type: self.device_type(), address, notice: None, target };
        let backend =
            CudaBackend { cuda: Cuda { stream, compiler }, health: Health::default(), shared: Default::default() };
        Ok(OpenedDevice { backend: Box::new(backend), properties })
    }

    fn device_type(&self) -> DeviceType {
        if self.is_integrated { DeviceType::Integrated } else { DeviceType::Discrete }
    }
}

impl Adapter for CudaAdapter {
    fn info(&self) -> AdapterInfo {
        let mut limits = list_limits(&self.limits);
        limits.retain(|limit| REPORTED_LIMITS.contains(&limit.name));
        AdapterInfo {
            name: self.name.clone(),
            backend: BackendKind::Cuda,
            device_type: self.device_type(),
            driver: format!("CUDA, sm_{}", self.architecture),
            driver_version: self.driver_version.clone(),
            vendor_id: NVIDIA,
            device_id: 0,
            pci_bus: self.pci_bus.clone(),
            subgroup_min_size: self.warp_size,
            subgroup_max_size: self.warp_size,
            features: Default::default(),
            limits,
        }
    }

    fn is_same_as(&self, other: &dyn Adapter) -> bool {
        (other as &dyn Any).downcast_ref() == Some(self)
    }

    fn open(&self, limits: LimitsPolicy) -> Pending<'_, OpenedDevice, String> {
        Box::pin(async move { self.open_stream(limits) })
    }
}

/// Makes a back end of the caller's stream.
pub fn adopt(stream: Arc<CudaStream>, limits: LimitsPolicy) -> Result<OpenedDevice, Diagnostic> {
    if stream.cu_stream() == stream.context().per_thread_stream().cu_stream() {
        let error =
            Diagnostic::argument(None, "the per-thread stream is another stream on each thread, so runs would race");
        return Err(error.hint("give a stream that you created, or the legacy default stream"));
    }
    let ordinal = stream.context().ordinal();
    let opened = CudaAdapter::all().and_then(|adapters| {
        adapters.get(ordinal).ok_or_else(|| format!("there is no GPU {ordinal}"))?.adopt(stream, limits)
    });
    opened.map_err(|reason| unavailable(BackendKind::Cuda, &reason))
}

fn enumerate() -> Result<Vec<CudaAdapter>, String> {
    // SAFETY: this loads NVIDIA's driver, whose initialisers are sound to run.
    if !unsafe { sys::is_culib_present() } {
        let library = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
        return Err(format!("NVIDIA's driver ({library}) was not found"));
    }
    let mut version = 0;
    // SAFETY: it only writes the number, and needs no `cuInit`.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result().map_err(describe)?;
    if version < MIN_DRIVER_VERSION {
        return Err(format!(
            "NVIDIA's driver is for CUDA {}, and {} is needed",
            format_version(version),
            format_version(MIN_DRIVER_VERSION)
        ));
    }
    let count = CudaContext::device_count().map_err(|error| format!("NVIDIA's driver says: {}", describe(error)))?;
    let adapters = (0..count).map(|ordinal| query(ordinal, version)).collect::<Result<Vec<_>, _>>();
    Some(adapters.map_err(describe)?)
        .filter(|adapters| !adapters.is_empty())
        .ok_or_else(|| "NVIDIA's driver found no GPU".into())
}

fn format_version(version: i32) -> String {
    format!("{}.{}", version / 1000, version % 1000 / 10)
}

fn query(ordinal: i32, driver_version: i32) -> Result<CudaAdapter, DriverError> {
    let device = result::device::get(ordinal)?;
    // SAFETY: here and below, the handle has just come from the driver.
    let get = |attribute| unsafe { result::device::get_attribute(device, attribute) }.map(|value| value as u32);
    let memory = unsafe { result::device::total_mem(device) }? as u64;
    let limits = wgpu::Limits {
        max_compute_invocations_per_workgroup: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        max_compute_workgroup_size_x: get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
        max_compute_workgroup_size_y: get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
        max_compute_workgroup_size_z: get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
        max_compute_workgroup_storage_size: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
        // Only the first axis may be longer.
        max_compute_workgroups_per_dimension: get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
        max_buffer_size: memory,
        max_storage_buffer_binding_size: memory,
        max_storage_buffers_per_shader_stage: MAX_POINTER_ARGUMENTS,
        max_bindings_per_bind_group: MAX_POINTER_ARGUMENTS + 1,
        max_buffers_and_acceleration_structures_per_shader_stage: MAX_POINTER_ARGUMENTS + 1,
        ..wgpu::Limits::defaults()
    };
    let (major, minor) =
        (get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?, get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?);
    let (domain, bus) = (get(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID)?, get(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)?);
    Ok(CudaAdapter {
        ordinal: ordinal as usize,
        name: result::device::get_name(device)?,
        uuid: bytemuck::cast(result::device::get_uuid(device)?.bytes),
        driver_version: format_version(driver_version),
        driver_major: driver_version / 1000,
        architecture: (10 * major + minor) as i32,
        pci_bus: format!("{domain:04x}:{bus:02x}:{:02x}.0", get(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)?),
        is_integrated: get(CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0,
        warp_size: get(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
        multiprocessors: get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        has_watchdog: get(CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT)? != 0,
        limits,
    })
}
