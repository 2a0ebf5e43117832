//! Finding the adapters, choosing one and opening it.

use std::convert::Infallible;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::str::FromStr;

#[cfg(cuda)]
use crate::cuda::Card;
use crate::{Backend, Device, Diagnostic, LimitsChoice, interop};

/// Picks one of this machine's adapters.
///
/// ```
/// use tintype_runtime::{AdapterChoice, Device, DeviceOptions};
///
/// assert_eq!("1".parse(), Ok(AdapterChoice::Index(1)));
/// assert_eq!("4090".parse(), Ok(AdapterChoice::Name("4090".into())));
///
/// let options = DeviceOptions { adapter: Some(AdapterChoice::Index(0)), ..Default::default() };
/// let device = pollster::block_on(Device::open(options))?;
/// assert_eq!(device.info().fallback, None);
/// # Ok::<(), tintype_runtime::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AdapterChoice {
    /// Its place among the adapters of all back ends, as `tintype info --list` shows it.
    Index(usize),
    /// Part of its name, in either case. A whole name wins over longer ones that contain it, and any other back end
    /// over CUDA.
    Name(String),
}

impl FromStr for AdapterChoice {
    type Err = Infallible;

    /// One or two digits are an index. A longer number is a model's, and so part of a name.
    fn from_str(text: &str) -> Result<Self, Infallible> {
        let text = text.trim();
        Ok(text.parse().ok().filter(|_| text.len() <= 2).map_or_else(|| Self::Name(text.into()), Self::Index))
    }
}

impl AdapterChoice {
    /// The index of the only one of `adapters` that matches and belongs to `backend`.
    pub(crate) fn find(&self, adapters: &[(usize, &str, Backend)], backend: Backend) -> Result<usize, Diagnostic> {
        let mut found = adapters.to_vec();
        found.retain(|&(_, _, its_backend)| backend == Backend::Auto || backend == its_backend);
        match self {
            Self::Index(wanted) => found.retain(|(index, ..)| index == wanted),
            Self::Name(part) => {
                let part = part.to_lowercase();
                found.retain(|(_, name, _)| !part.is_empty() && name.to_lowercase().contains(&part));
                if found.iter().any(|(_, name, _)| name.to_lowercase() == part) {
                    found.retain(|(_, name, _)| name.to_lowercase() == part);
                }
                if found.iter().any(|&(.., backend)| backend != Backend::Cuda) {
                    found.retain(|&(.., backend)| backend != Backend::Cuda);
                }
            }
        }
        let scope = if backend == Backend::Auto { String::new() } else { format!("{backend} ") };
        let (message, candidates) = match found[..] {
            [(index, ..)] => return Ok(index),
            [] if adapters.is_empty() => (format!("no adapter has {self}, since none was found"), adapters),
            [] => (format!("no {scope}adapter has {self}"), adapters),
            _ => (format!("{} {scope}adapters have {self}; choose one by its index", found.len()), &found[..]),
        };
        Err(candidates.iter().fold(Diagnostic::error(None, message), |error, (index, name, backend)| {
            error.hint(format!("adapter {index} is {name} on {backend}"))
        }))
    }

    /// Opens the adapter that matches.
    pub(crate) async fn open(&self, backend: Backend, limits: LimitsChoice) -> Result<Device, Diagnostic> {
        if backend == Backend::Cuda {
            Handle::on_cuda().map_err(|reason| backend.unavailable(&reason))?;
        }
        let adapters = Handle::all(&instance(wgpu::Backends::PRIMARY)).await;
        let described: Vec<_> = adapters.iter().map(Handle::name_and_backend).collect();
        let names: Vec<_> = (0..).zip(&described).map(|(index, (name, its))| (index, name.as_str(), *its)).collect();
        let index = self.find(&names, backend)?;
        let mut device = adapters[index].open(limits).await.map_err(|reason| {
            Diagnostic::error(None, format!("adapter {index}, {}, is not available: {reason}", described[index].0))
        })?;
        device.address.twins_before = adapters[..index].iter().filter(|other| other.is(&adapters[index])).count();
        Ok(device)
    }
}

impl fmt::Display for AdapterChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Index(index) => write!(f, "the index {index}"),
            Self::Name(part) => write!(f, "`{part}` in the name"),
        }
    }
}

/// What tells one GPU from another of the same model.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Address {
    /// Empty if the driver withholds it.
    pub pci_bus: String,
    /// How many earlier adapters say exactly the same of themselves. On DX12 wgpu gives all of one model one bus.
    pub twins_before: usize,
}

/// An adapter of any back end.
#[derive(Clone)]
pub(crate) enum Handle {
    Wgpu(wgpu::Adapter),
    #[cfg(cuda)]
    Cuda(&'static Card),
}

impl Handle {
    /// wgpu's and then CUDA's, which is the order that gives each its index.
    pub async fn all(instance: &wgpu::Instance) -> Vec<Self> {
        enumerate(instance).await.into_iter().map(Self::Wgpu).chain(Self::on_cuda().unwrap_or_default()).collect()
    }

    /// At least one, the fastest first, or else why there is none.
    pub fn on_cuda() -> Result<Vec<Self>, String> {
        #[cfg(cuda)]
        return Ok(Card::all()?.iter().map(Self::Cuda).collect());
        #[cfg(not(cuda))]
        Err("this platform doesn't have it".into())
    }

    pub async fn open(&self, limits: LimitsChoice) -> Result<Device, String> {
        match self {
            Self::Wgpu(adapter) => {
                let (device, queue) = open(adapter, limits).await?;
                let mut device = Device::adopt(device, queue, limits).map_err(|error| error.to_string())?;
                if uses_fxc(adapter.get_info().backend, adapter.features()) {
                    device.info.driver = with_fxc(&device.info.driver);
                    device.notice = Some(FXC_NOTICE);
                }
                Ok(device)
            }
            #[cfg(cuda)]
            Self::Cuda(card) => card.open(limits),
        }
    }

    /// wgpu gives a new handle for each request, so adapters can be told apart only by what they say.
    pub fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Wgpu(a), Self::Wgpu(b)) => same(a, b),
            #[cfg(cuda)]
            _ => matches!((self, other), (Self::Cuda(a), Self::Cuda(b)) if a == b),
        }
    }

    fn name_and_backend(&self) -> (String, Backend) {
        match self {
            Self::Wgpu(adapter) => (adapter.get_info().name, backend_of(&adapter.get_info())),
            #[cfg(cuda)]
            Self::Cuda(card) => (card.name.clone(), Backend::Cuda),
        }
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

const FXC_NOTICE: &str = "DX12 is compiling with FXC, which is slow and fails on large kernels; \
                          put DXC's dxcompiler.dll beside this program, or use Vulkan";

/// wgpu doesn't say which compiler it has loaded, but it offers these features of shader model 6 only with DXC.
pub(crate) fn uses_fxc(backend: wgpu::Backend, offered: wgpu::Features) -> bool {
    backend == wgpu::Backend::Dx12 && !offered.intersects(wgpu::Features::SUBGROUP | wgpu::Features::SHADER_INT64)
}

pub(crate) fn with_fxc(driver: &str) -> String {
    format!("{driver} with FXC (no dxcompiler.dll)")
}

/// Every adapter of wgpu's that can run kernels.
async fn enumerate(instance: &wgpu::Instance) -> Vec<wgpu::Adapter> {
    let mut adapters = instance.enumerate_adapters(wgpu::Backends::PRIMARY).await;
    if cfg!(target_family = "wasm") {
        // A browser has no list: it shows an adapter only in answer to a request.
        use wgpu::PowerPreference::{HighPerformance, LowPower, None};
        for (power, fallback) in [(HighPerformance, false), (LowPower, false), (None, true)] {
            let answer = request(instance, power, fallback).await;
            let new = answer.filter(|new| !adapters.iter().any(|known| same(known, new)));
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

fn same(a: &wgpu::Adapter, b: &wgpu::Adapter) -> bool {
    a.get_info() == b.get_info() && a.features() == b.features() && a.limits() == b.limits()
}

/// The back end of an adapter from [`enumerate`].
pub(crate) fn backend_of(adapter: &wgpu::AdapterInfo) -> Backend {
    match adapter.backend {
        wgpu::Backend::Vulkan => Backend::Vulkan,
        wgpu::Backend::Metal => Backend::Metal,
        wgpu::Backend::Dx12 => Backend::Dx12,
        wgpu::Backend::BrowserWebGpu => Backend::WebGpu,
        wgpu::Backend::Gl | wgpu::Backend::Noop => unreachable!("only wgpu's primary back ends are enumerated"),
    }
}

/// Creates a device, or says why the driver wouldn't.
pub(crate) async fn open(adapter: &wgpu::Adapter, limits: LimitsChoice) -> Result<(wgpu::Device, wgpu::Queue), String> {
    // wgpu panics when a Vulkan driver refuses a feature or an extension that it had offered.
    const REFUSED: &str = "its driver refused what it had offered";
    let descriptor = limits.descriptor(adapter);
    if let Some(opened) = catch_unwind(AssertUnwindSafe(|| interop::open(adapter, &descriptor))).map_err(|_| REFUSED)? {
        return opened;
    }
    let request = catch_unwind(AssertUnwindSafe(|| adapter.request_device(&descriptor)));
    request.map_err(|_| REFUSED)?.await.map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    const ADAPTERS: [(usize, &str, Backend); 4] = [
        (0, "GeForce RTX 4070", Backend::Vulkan),
        (1, "GeForce RTX 4070 Ti", Backend::Vulkan),
        (2, "Radeon 780M", Backend::Vulkan),
        (3, "Radeon 780M", Backend::Dx12),
    ];

    fn find(text: &str, backend: Backend) -> Result<usize, Diagnostic> {
        text.parse::<AdapterChoice>().unwrap().find(&ADAPTERS, backend)
    }

    #[test]
    fn finds_by_index_by_part_of_a_name_and_by_a_whole_name() {
        for (text, index) in [("3", 3), (" 0 ", 0), ("ti", 1), ("geforce rtx 4070", 0)] {
            assert_eq!(find(text, Backend::Auto), Ok(index), "{text}");
        }
    }

    #[test]
    fn a_back_end_narrows_the_names_and_keeps_the_indices() {
        assert_eq!(find("780", Backend::Dx12), Ok(3));
        assert_eq!(find("3", Backend::Dx12), Ok(3));
        assert_eq!(find("0", Backend::Dx12).unwrap_err().message, "no dx12 adapter has the index 0");
    }

    #[test]
    fn a_name_means_cuda_only_if_nothing_else_has_it() {
        let adapters = [(0, "H100", Backend::Vulkan), (1, "H100", Backend::Cuda), (2, "A100", Backend::Cuda)];
        let find = |text: &str, backend| text.parse::<AdapterChoice>().unwrap().find(&adapters, backend).unwrap();
        assert_eq!(["h100", "a100", "1"].map(|text| find(text, Backend::Auto)), [0, 2, 1]);
        assert_eq!(find("h100", Backend::Cuda), 1);
    }

    #[test]
    fn dx12_without_shader_model_6_is_on_fxc() {
        use wgpu::{Backend::*, Features};
        let cases = [(Dx12, Features::TIMESTAMP_QUERY), (Dx12, Features::SUBGROUP), (Vulkan, Features::empty())];
        assert_eq!(cases.map(|(backend, offered)| uses_fxc(backend, offered)), [true, false, false]);
    }

    #[test]
    fn several_matches_are_listed() {
        let error = find("radeon", Backend::Auto).unwrap_err();
        assert_eq!(error.message, "2 adapters have `radeon` in the name; choose one by its index");
        assert_eq!(error.hints, ["adapter 2 is Radeon 780M on vulkan", "adapter 3 is Radeon 780M on dx12"]);
    }

    #[test]
    fn no_match_lists_them_all() {
        for (text, wanted) in [("4", "the index 4"), ("Arc", "`Arc` in the name"), ("", "`` in the name")] {
            let error = find(text, Backend::Auto).unwrap_err();
            assert_eq!((error.message, error.hints.len()), (format!("no adapter has {wanted}"), 4));
        }
        let error = AdapterChoice::Index(0).find(&[], Backend::Auto).unwrap_err();
        assert_eq!(error.message, "no adapter has the index 0, since none was found");
    }
}
