//! The back ends, and how their adapters are found and chosen. A new back end is registered in this file.

#[cfg(cuda)]
pub mod cuda;
pub mod wgpu;

use std::sync::Arc;

use ::wgpu::{Backends, Instance, PowerPreference};

use crate::adapter::{Adapter, BackendKind, LimitsPolicy, OpenedDevice};

pub(crate) const NOT_ON_THIS_PLATFORM: &str = "this platform doesn't have it";
/// Why `Auto` opened no adapter, where nothing is amiss.
pub const NO_GPU: &str = "this machine has no GPU";

/// Whether this build has a back end, and why it has no adapters, if it can tell.
pub struct Availability {
    pub backend: BackendKind,
    pub is_built_in: bool,
    pub failure: Option<String>,
}

/// A connection to the drivers of all the back ends.
pub struct Discovery(Instance);

impl Discovery {
    pub fn connect() -> Self {
        Self(wgpu::instance(Backends::PRIMARY))
    }

    /// wgpu's and then CUDA's. An adapter's index is its position here.
    pub async fn adapters(&self) -> Vec<Arc<dyn Adapter>> {
        let mut adapters: Vec<Arc<dyn Adapter>> = Vec::new();
        adapters.extend(wgpu::enumerate(&self.0).await.into_iter().map(|adapter| Arc::new(adapter) as _));
        adapters.extend(cuda_adapters().unwrap_or_default());
        adapters
    }

    /// The answer to WebGPU's `requestAdapter`.
    pub async fn request(&self, power: PowerPreference, force_fallback: bool) -> Option<Arc<dyn Adapter>> {
        Some(Arc::new(wgpu::request(&self.0, power, force_fallback).await?))
    }
}

/// For each back end that runs plans.
pub fn availability() -> Vec<Availability> {
    let of_wgpu = wgpu::APIS.map(|(backend, api)| Availability {
        backend,
        is_built_in: Instance::enabled_backend_features().contains(api.into()),
        failure: None,
    });
    let failure = cuda_adapters().err().filter(|_| cfg!(cuda));
    of_wgpu.into_iter().chain([Availability { backend: BackendKind::Cuda, is_built_in: cfg!(cuda), failure }]).collect()
}

/// Why a back end has no adapters, if it has none and can tell.
pub fn diagnose(backend: BackendKind) -> Option<String> {
    (backend == BackendKind::Cuda).then(cuda_adapters)?.err()
}

/// Opens the back end's fastest adapter, or gives the reason why it can't. The CPU and the reference have no adapters,
/// and for `Auto` a software driver is none, since the CPU back end is faster.
pub async fn open_fastest(backend: BackendKind, limits: LimitsPolicy) -> Result<OpenedDevice, String> {
    let open_cuda = async || cuda_adapters()?[0].open(limits).await;
    match backend {
        BackendKind::Cuda => open_cuda().await,
        BackendKind::Auto => {
            let found = if may_have_gpu() {
                wgpu::open_fastest(Backends::PRIMARY, limits, false).await
            } else {
                Err(NO_GPU.into())
            };
            // A server often has CUDA and no Vulkan driver for its GPU.
            if found.is_ok() { found } else { open_cuda().await.or(found) }
        }
        _ => {
            let apis = wgpu::APIS.into_iter().filter(|&(kind, _)| kind == backend).map(|(_, api)| Backends::from(api));
            wgpu::open_fastest(apis.collect(), limits, true).await
        }
    }
}

/// Opens the fastest of wgpu's adapters, be it a software driver.
pub async fn open_any(limits: LimitsPolicy) -> Result<OpenedDevice, String> {
    wgpu::open_fastest(Backends::PRIMARY, limits, true).await
}

/// Asking Vulkan loads every driver, and the software one with its LLVM takes longer than most runs. On Linux a GPU's
/// driver needs a device file.
#[cfg(target_os = "linux")]
fn may_have_gpu() -> bool {
    const DEVICES: [&str; 10] = ["dri", "nvidia", "nvgpu", "nvhost", "dxg", "kfd", "mali", "kgsl", "galcore", "pvr"];
    const NAMED_DRIVERS: [&str; 3] = ["VK_DRIVER_FILES", "VK_ADD_DRIVER_FILES", "VK_ICD_FILENAMES"];

    let is_gpu = |file: std::fs::DirEntry| DEVICES.iter().any(|it| file.file_name().to_string_lossy().starts_with(it));
    NAMED_DRIVERS.iter().any(|variable| std::env::var_os(variable).is_some())
        || std::fs::read_dir("/dev").map_or(true, |files| files.flatten().any(is_gpu))
}

#[cfg(not(target_os = "linux"))]
fn may_have_gpu() -> bool {
    true
}

/// At least one, the fastest first, or else why there is none.
fn cuda_adapters() -> Result<Vec<Arc<dyn Adapter>>, String> {
    #[cfg(cuda)]
    return Ok(cuda::CudaAdapter::all()?.iter().map(|adapter| Arc::new(adapter.clone()) as _).collect());
    #[cfg(not(cuda))]
    Err(if cfg!(feature = "cuda") { NOT_ON_THIS_PLATFORM } else { "this build lacks the feature `cuda`" }.into())
}
