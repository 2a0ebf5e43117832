//! Choosing an adapter by its index or its name.

use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

use tintype_device::adapter::{OpenedDevice, unavailable};
use tintype_device::backends::{self, Discovery};

use super::LimitsChoice;
use crate::{Backend, Diagnostic};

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
    /// Its position among the adapters of all back ends, as `tintype info --list` shows it.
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
        Err(candidates.iter().fold(Diagnostic::unavailable(None, message), |error, (index, name, backend)| {
            error.hint(format!("adapter {index} is {name} on {backend}"))
        }))
    }

    /// Opens the adapter that matches.
    pub(super) async fn open(&self, backend: Backend, limits: LimitsChoice) -> Result<OpenedDevice, Diagnostic> {
        if let Some(reason) = backends::diagnose(backend) {
            return Err(unavailable(backend, &reason));
        }
        let adapters = Discovery::connect().adapters().await;
        let infos: Vec<_> = adapters.iter().map(|adapter| adapter.info()).collect();
        let names: Vec<_> = (0..).zip(&infos).map(|(index, info)| (index, info.name.as_str(), info.backend)).collect();
        let index = self.find(&names, backend)?;
        let mut opened = adapters[index].open(limits.policy()).await.map_err(|reason| {
            Diagnostic::unavailable(None, format!("adapter {index}, {}, is not available: {reason}", infos[index].name))
        })?;
        let duplicates = adapters[..index].iter().filter(|other| other.is_same_as(&*adapters[index]));
        opened.properties.address.duplicates_before = duplicates.count();
        Ok(opened)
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
