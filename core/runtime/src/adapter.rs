//! Finding wgpu's adapters, choosing one and opening it.

use std::convert::Infallible;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::str::FromStr;

use crate::{Backend, Diagnostic, LimitsChoice};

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
    /// Part of its name, in either case. A whole name wins over longer ones that contain it.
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
    pub(crate) async fn open(
        &self,
        backend: Backend,
        limits: LimitsChoice,
    ) -> Result<(wgpu::Device, wgpu::Queue), Diagnostic> {
        let adapters = enumerate(&instance(wgpu::Backends::PRIMARY)).await;
        let infos: Vec<_> = adapters.iter().map(wgpu::Adapter::get_info).collect();
        let names: Vec<_> =
            (0..).zip(&infos).map(|(index, info)| (index, info.name.as_str(), backend_of(info))).collect();
        let index = self.find(&names, backend)?;
        open(&adapters[index], limits).await.map_err(|reason| {
            Diagnostic::error(None, format!("adapter {index}, {}, is not available: {reason}", infos[index].name))
        })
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

pub(crate) fn instance(backends: wgpu::Backends) -> wgpu::Instance {
    wgpu::Instance::new(wgpu::InstanceDescriptor {
        backends,
        // The drivers' debug layers would change timings, so only wgpu's environment variables turn them on.
        flags: wgpu::InstanceFlags::empty().with_env(),
        ..wgpu::InstanceDescriptor::new_without_display_handle_from_env()
    })
}

/// Every adapter that can run kernels, in the order that gives each its index.
pub(crate) async fn enumerate(instance: &wgpu::Instance) -> Vec<wgpu::Adapter> {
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

/// wgpu gives a new handle for each request, so adapters can be told apart only by what they say.
pub(crate) fn same(a: &wgpu::Adapter, b: &wgpu::Adapter) -> bool {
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
    let request = catch_unwind(AssertUnwindSafe(|| adapter.request_device(&limits.descriptor(adapter))));
    request.map_err(|_| "its driver refused what it had offered")?.await.map_err(|error| error.to_string())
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
