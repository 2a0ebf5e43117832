//! What this machine offers: its back ends and adapters, and what each way of asking for a device gives.
//!
//! A [`Report`] is plain data, which serialises as `tintype info --json` prints it. Finding no adapter is no error,
//! and one that fails is recorded as such beside the others.
//!
//! ```
//! use tintype_runtime::info::{Outcome, Report, Request};
//!
//! let report = pollster::block_on(Report::gather());
//! for adapter in &report.adapters {
//!     let largest = adapter.limits.iter().find(|limit| limit.name == "max_buffer_size").unwrap();
//!     println!("{}: {} bytes a buffer, f16: {:?}", adapter.name, largest.value, adapter.features.get("shader-f16"));
//! }
//! let all = report.defaults.iter().find(|attempt| attempt.request == Request::All).unwrap();
//! assert_eq!(all.outcome == Outcome::NoneFound, report.adapters.is_empty());
//! ```

mod cpu_speed;
mod gather;
mod platform;
#[cfg(not(target_family = "wasm"))]
mod saved;
mod speed;
#[cfg(test)]
mod tests;
pub mod units;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Serialize, Serializer};

use crate::{AdapterChoice, Backend, Device, Error};
use platform::Drivers;

pub use speed::Speed;
pub use tintype_device::adapter::{DeviceType, Limit, LimitGroup};
pub use tintype_plan::GpuClass;

/// The back ends, the adapters and the default behaviour.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Report {
    /// Every back end that runs on a GPU, whether or not this platform has it.
    pub backends: Vec<BackendSupport>,
    pub cpu: CpuSupport,
    pub adapters: Vec<Adapter>,
    /// One for each [`Request`], once [`Report::try_requests`] has run.
    pub defaults: Vec<Attempt>,
}

/// What the CPU back end would use.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CpuSupport {
    /// The vector instructions, such as `AVX2`.
    pub instructions: &'static str,
    pub threads: usize,
    /// Once [`Report::measure_cpu`] has run.
    pub speed: Option<Speed>,
}

/// Whether a back end is there, and how much it found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct BackendSupport {
    #[serde(serialize_with = "as_text")]
    pub name: Backend,
    /// Whether this platform has it at all, given a driver.
    pub built_in: bool,
    /// How many adapters it found.
    pub adapters: usize,
    /// Why it found none, if it can tell. Only CUDA can.
    pub failure: Option<String>,
}

/// A GPU, or a software driver, as one back end sees it. A text that the driver withholds is empty.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Adapter {
    /// What [`AdapterChoice::Index`] takes.
    pub index: usize,
    pub name: String,
    #[serde(serialize_with = "as_text")]
    pub backend: Backend,
    #[serde(rename = "type")]
    pub device_type: DeviceType,
    pub driver: String,
    pub driver_version: String,
    /// Usually the PCI one; 0 if it is withheld.
    pub vendor_id: u32,
    pub device_id: u32,
    pub pci_bus: String,
    /// The fewest threads in a subgroup (a warp or wave).
    pub subgroup_min_size: u32,
    pub subgroup_max_size: u32,
    /// Whether a device could be created; `None` until that is tried.
    pub available: Option<bool>,
    /// Why it couldn't be opened or measured.
    pub failure: Option<String>,
    /// The class of GPU that the automatic scheduler takes it for; `None` until a device has been created.
    pub preset: Option<GpuClass>,
    /// Set by [`Report::measure`].
    pub speed: Option<Speed>,
    /// Every feature that wgpu knows, and whether the adapter has it. Those outside WebGPU start with `wgpu-`. A CUDA
    /// adapter lists none.
    pub features: BTreeMap<&'static str, bool>,
    /// In the order of their groups.
    #[serde(serialize_with = "by_name")]
    pub limits: Vec<Limit>,
}

/// A way to ask for a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Request {
    NoPreference,
    LowPower,
    /// What [`Device::open`](crate::Device::open) asks for when no adapter is chosen.
    HighPerformance,
    /// WebGPU's `forceFallbackAdapter`.
    Fallback,
    /// Every adapter.
    All,
    /// Every adapter of one type.
    #[serde(untagged)]
    Type(DeviceType),
}

/// What came of a request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Attempt {
    pub request: Request,
    pub outcome: Outcome,
    /// The adapters that it found.
    pub found: Vec<Found>,
}

/// How far a request got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// It gave at least one device.
    Created,
    /// It found adapters, and none of them gave a device.
    NotAvailable,
    NoneFound,
}

/// An adapter that a request found, and tried to create a device on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Found {
    /// `None` if it has appeared since the adapters were listed.
    pub index: Option<usize>,
    pub name: String,
    /// Why it gave no device.
    pub failure: Option<String>,
}

impl Report {
    /// The whole report but for speeds: [`list`](Self::list), [`try_adapters`](Self::try_adapters) and
    /// [`try_requests`](Self::try_requests).
    pub async fn gather() -> Self {
        let mut report = Self::list().await;
        report.try_adapters().await;
        report.try_requests().await;
        report
    }

    /// What the back ends and adapters say of themselves. It creates no device, and so is quick.
    ///
    /// ```
    /// use tintype_runtime::{AdapterChoice, info::Report};
    ///
    /// # pollster::block_on(async {
    /// let mut report = Report::list().await;
    /// report.keep(&AdapterChoice::Index(0))?;
    /// assert_eq!(report.adapters[0].available, None);
    /// report.try_adapters().await;
    /// assert_eq!(report.adapters[0].available, Some(true));
    /// # Ok::<(), tintype_runtime::Error>(())
    /// # }).unwrap();
    /// ```
    pub async fn list() -> Self {
        gather::list(&Drivers::new()).await
    }

    /// Drops all adapters but the chosen one, which keeps its index.
    pub fn keep(&mut self, choice: &AdapterChoice) -> Result<(), Error> {
        let names = self.adapters.iter().map(|adapter| (adapter.index, adapter.name.as_str(), adapter.backend));
        let index = choice.find(&names.collect::<Vec<_>>(), Backend::Auto)?;
        self.adapters.retain(|adapter| adapter.index == index);
        Ok(())
    }

    /// Creates a device on each adapter, to learn whether it is available.
    pub async fn try_adapters(&mut self) {
        gather::try_adapters(&Drivers::new(), &mut self.adapters, async |_| Ok(None)).await;
    }

    /// Does as [`try_adapters`](Self::try_adapters), and measures each device with [`Speed::measure`].
    pub async fn measure(&mut self, clock: impl Fn() -> Duration) {
        let measure = async |device: &_| Speed::measure(device, &clock).await.map(Some);
        gather::try_adapters(&Drivers::new(), &mut self.adapters, measure).await;
    }

    /// Measures the CPU back end with [`Speed::measure`].
    pub async fn measure_cpu(&mut self, clock: impl Fn() -> Duration) -> Result<(), Error> {
        self.cpu.speed = Some(Speed::measure(&Device::cpu(), clock).await?);
        Ok(())
    }

    /// Asks for a device in each way, and creates it.
    pub async fn try_requests(&mut self) {
        self.defaults = gather::try_requests(&Drivers::new()).await;
    }
}

fn as_text<S: Serializer>(backend: &Backend, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(backend)
}

fn by_name<S: Serializer>(limits: &[Limit], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(limits.iter().map(|limit| (limit.name, limit)))
}
