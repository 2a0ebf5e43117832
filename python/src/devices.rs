//! The devices of this process, which are opened when first used and shared by all pipelines.

use std::num::NonZeroUsize;
use std::sync::Mutex;

use pyo3::prelude::*;
use tintype_runtime::{AdapterChoice, Backend, Device, DeviceOptions, Diagnostic, DiskCache, Error, Wait};

use crate::process::{claim_driver, lock};
use crate::source::error;

const BACKENDS: [Backend; 7] =
    [Backend::Auto, Backend::Cpu, Backend::Vulkan, Backend::Metal, Backend::Dx12, Backend::Cuda, Backend::Reference];

/// Locked only under the GIL, so never during a fork.
static OPENED: Mutex<Vec<(Key, Device)>> = Mutex::new(Vec::new());

#[derive(Clone, PartialEq)]
enum Key {
    Chosen(DeviceOptions, Option<NonZeroUsize>),
    #[cfg(cuda)]
    Ordinal(usize),
}

/// Where arrays in host memory are run.
#[derive(Clone)]
pub struct Choice {
    options: DeviceOptions,
    threads: Option<NonZeroUsize>,
}

impl Choice {
    pub fn new(backend: &str, adapter: Option<&str>, threads: Option<NonZeroUsize>) -> Result<Self, Diagnostic> {
        let backend = BACKENDS.into_iter().find(|known| known.to_string() == backend).ok_or_else(|| {
            let names = BACKENDS.map(|known| known.to_string()).join(", ");
            Diagnostic::argument(None, format!("there is no back end called `{backend}`"))
                .hint(format!("the back ends are {names}"))
        })?;
        let adapter = adapter.and_then(|text| text.parse::<AdapterChoice>().ok());
        Ok(Self { options: DeviceOptions { backend, adapter, ..Default::default() }, threads })
    }

    /// With `prefers_cpu`, `auto` means the CPU.
    pub fn open(&self, py: Python<'_>, prefers_cpu: bool) -> PyResult<Device> {
        let mut options = self.options.clone();
        if prefers_cpu && options == DeviceOptions::default() {
            options.backend = Backend::Cpu;
        }
        let may_be_gpu = options.adapter.is_some() || !is_on_cpu(options.backend);
        let device =
            shared(py, Key::Chosen(options.clone(), None), may_be_gpu, || Device::open(options.clone()).wait())?;
        let Some(threads) = self.threads else { return Ok(device) };
        shared(py, Key::Chosen(options, Some(threads)), false, || Ok(device.with_threads(threads)))
    }
}

pub fn is_on_cpu(backend: Backend) -> bool {
    matches!(backend, Backend::Cpu | Backend::Reference)
}

/// The GPU that CUDA gives this number.
#[cfg(cuda)]
pub fn cuda(py: Python<'_>, ordinal: usize) -> PyResult<Device> {
    shared(py, Key::Ordinal(ordinal), true, || Device::open_cuda(ordinal))
}

fn shared(
    py: Python<'_>,
    key: Key,
    may_be_gpu: bool,
    open: impl FnOnce() -> Result<Device, Error> + Send,
) -> PyResult<Device> {
    let find =
        || lock(&OPENED).iter().find(|(other, device)| *other == key && !device.is_lost()).map(|it| it.1.clone());
    let known = find();
    if known.as_ref().map_or(may_be_gpu, |device| !is_on_cpu(device.info().backend)) {
        claim_driver().map_err(|failure| error(py, failure))?;
    }
    if let Some(device) = known {
        return Ok(device);
    }
    if may_be_gpu {
        py.import("tintype._nvrtc")?.call_method0("preload")?;
    }
    let (device, disk) = (py.detach(open).map_err(|failure| error(py, failure))?, DiskCache::for_user());
    let device = disk.iter().fold(device, Device::with_saved_speed);
    device.kernel_cache().set_disk(disk);
    // Another thread may have opened it meanwhile.
    Ok(find().unwrap_or_else(|| lock(&OPENED).push_mut((key.clone(), device)).1.clone()))
}
