//! Finding CUDA's devices, and opening one.

#![allow(unsafe_code)]

use std::sync::{Arc, OnceLock};

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::{CudaContext, CudaStream, DriverError, result, sys};

use super::nvrtc::Compiler;
use super::{Cuda, FATAL_ERROR, describe};
use crate::{Backend, Device, DeviceInfo, Limits, LimitsChoice};
use tintype_plan::Watchdog;

/// The first that has every function called here. cudarc panics at one that is missing.
const OLDEST_DRIVER: i32 = 12_080;
const MOST_POINTERS: u32 = Limits::CUDA.limits.storage_bindings;
/// Four warps for each of a multiprocessor's four schedulers.
const SATURATING_THREADS_EACH: u32 = 512;

/// What a device says of itself before it is opened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Card {
    ordinal: usize,
    pub name: String,
    pub uuid: [u8; 16],
    /// The newest CUDA that the driver supports, as in `13.0`.
    pub driver_version: String,
    driver_major: i32,
    /// The 90 of `sm_90`.
    pub architecture: i32,
    pub pci_bus: String,
    pub is_integrated: bool,
    pub warp_size: u32,
    multiprocessors: u32,
    /// Whether the system stops a kernel that runs for seconds, as it does on a GPU with a display.
    has_watchdog: bool,
    /// In WebGPU's terms, with its defaults for those that mean nothing to CUDA.
    pub limits: wgpu::Limits,
}

impl Card {
    /// At least one, the fastest first, or else why there is none.
    pub fn all() -> Result<&'static [Card], String> {
        static CARDS: OnceLock<Result<Vec<Card>, String>> = OnceLock::new();
        CARDS.get_or_init(find).as_deref().map_err(String::clone)
    }

    /// Runs on a new stream of the device's primary context, which CUDA's runtime API uses too.
    pub fn open(&self, limits: LimitsChoice) -> Result<Device, String> {
        let stream = CudaContext::new(self.ordinal).and_then(|context| context.new_stream());
        self.adopt(stream.map_err(describe)?, limits)
    }

    pub(super) fn adopt(&self, stream: Arc<CudaStream>, limits: LimitsChoice) -> Result<Device, String> {
        if let Some(error) = FATAL_ERROR.get() {
            return Err(format!("an earlier run failed with {error}"));
        }
        let compiler = Compiler::load(self.architecture, self.driver_major)?;
        let driver = format!("CUDA {}, NVRTC {}, sm_{}", self.driver_version, compiler.version, self.architecture);
        let info = DeviceInfo { backend: Backend::Cuda, name: self.name.clone(), driver, fallback: None };
        let mut planned = match limits.for_plans(self.limits.clone()) {
            planned if !self.has_watchdog => planned.with_watchdog(Watchdog::NONE),
            planned if self.is_integrated => planned,
            planned => planned.with_watchdog(Watchdog::NVIDIA),
        };
        if limits == LimitsChoice::Device {
            planned.speed.saturating_threads = 1 << (self.multiprocessors.max(1) * SATURATING_THREADS_EACH).ilog2();
        }
        Ok(Device::on(crate::gpu::Api::Cuda(Cuda { stream, compiler }), info, planned))
    }
}

fn find() -> Result<Vec<Card>, String> {
    // SAFETY: this loads NVIDIA's driver, whose initialisers are sound to run.
    if !unsafe { sys::is_culib_present() } {
        let library = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
        return Err(format!("NVIDIA's driver ({library}) was not found"));
    }
    let mut version = 0;
    // SAFETY: it only writes the number, and needs no `cuInit`.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result().map_err(describe)?;
    if version < OLDEST_DRIVER {
        return Err(format!(
            "NVIDIA's driver is for CUDA {}, and {} is needed",
            dotted(version),
            dotted(OLDEST_DRIVER)
        ));
    }
    let count = CudaContext::device_count().map_err(|error| format!("NVIDIA's driver says: {}", describe(error)))?;
    let cards = (0..count).map(|ordinal| ask(ordinal, version)).collect::<Result<Vec<_>, _>>();
    Some(cards.map_err(describe)?)
        .filter(|cards| !cards.is_empty())
        .ok_or_else(|| "NVIDIA's driver found no GPU".into())
}

fn dotted(version: i32) -> String {
    format!("{}.{}", version / 1000, version % 1000 / 10)
}

fn ask(ordinal: i32, driver_version: i32) -> Result<Card, DriverError> {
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
        max_storage_buffers_per_shader_stage: MOST_POINTERS,
        max_bindings_per_bind_group: MOST_POINTERS + 1,
        max_buffers_and_acceleration_structures_per_shader_stage: MOST_POINTERS + 1,
        ..wgpu::Limits::defaults()
    };
    let (major, minor) =
        (get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?, get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?);
    let (domain, bus) = (get(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID)?, get(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)?);
    Ok(Card {
        ordinal: ordinal as usize,
        name: result::device::get_name(device)?,
        uuid: bytemuck::cast(result::device::get_uuid(device)?.bytes),
        driver_version: dotted(driver_version),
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
