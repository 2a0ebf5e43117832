//! Devices before they are opened, and what is known of one afterwards.

mod limits;
mod policy;

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::{GpuClass, SpeedProfile, Target};
use wgpu::WasmNotSendSync;

use crate::backend::{Backend, Pending};

pub use limits::{Limit, LimitGroup, list_limits};
pub use policy::LimitsPolicy;

/// NVIDIA's PCI vendor ID.
pub(crate) const NVIDIA: u32 = 0x10de;

/// A device that a back end has found.
pub trait Adapter: Any + WasmNotSendSync {
    fn info(&self) -> AdapterInfo;

    fn is_same_as(&self, other: &dyn Adapter) -> bool;

    /// An error is the reason, for a message to end in.
    fn open(&self, limits: LimitsPolicy) -> Pending<'_, OpenedDevice, String>;
}

/// Where pipelines run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BackendKind {
    /// The fastest GPU that wgpu finds; with none, CUDA; or else the CPU back end. No other choice falls back.
    #[default]
    Auto,
    Vulkan,
    Metal,
    Dx12,
    /// A browser's.
    WebGpu,
    /// NVIDIA's driver and its NVRTC library, which are loaded when they are asked for.
    Cuda,
    /// All the host's cores, with vector instructions.
    Cpu,
    /// A plain evaluator on the host, to judge the others by. It ignores a legal schedule.
    Reference,
}

/// What kind of hardware an adapter is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum DeviceType {
    /// A software driver, the CPU back end or the reference.
    Cpu,
    Integrated,
    Discrete,
    Virtual,
    /// Also any GPU in a browser, which doesn't tell.
    Other,
}

impl DeviceType {
    /// The speed profile for a device of this type, by its name.
    ///
    /// A software driver stands in for a GPU in tests, so it gets the plans that are made when there is no device.
    pub fn preset(self, description: &str) -> SpeedProfile {
        let is_integrated = match self {
            Self::Cpu => return Target::DESKTOP.speed,
            Self::Integrated => Some(true),
            Self::Discrete => Some(false),
            Self::Virtual | Self::Other => None,
        };
        GpuClass::identify(description, is_integrated).speed()
    }
}

/// What an adapter reports of itself. A text that the driver withholds is empty, and such an ID is 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AdapterInfo {
    pub name: String,
    pub backend: BackendKind,
    pub device_type: DeviceType,
    pub driver: String,
    pub driver_version: String,
    pub vendor_id: u32,
    pub device_id: u32,
    pub pci_bus: String,
    pub subgroup_min_size: u32,
    pub subgroup_max_size: u32,
    pub features: BTreeMap<&'static str, bool>,
    pub limits: Vec<Limit>,
}

pub struct OpenedDevice {
    pub backend: Box<dyn Backend>,
    pub properties: Properties,
}

/// What is known of an open device.
#[derive(Clone, Debug)]
pub struct Properties {
    pub info: DeviceInfo,
    pub device_type: DeviceType,
    pub address: Address,
    /// What its user should be told about its set-up.
    pub notice: Option<&'static str>,
    /// What plans for it are compiled against.
    pub target: Target,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceInfo {
    /// Never `Auto`.
    pub backend: BackendKind,
    /// The adapter's name, which a browser may withhold.
    pub name: String,
    /// The driver's name and version, if known.
    pub driver: String,
    /// Why `Auto` settled for the CPU, if it did.
    pub fallback: Option<String>,
}

/// Distinguishes GPUs of the same model.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Address {
    /// Empty if the driver withholds it.
    pub pci_bus: String,
    /// How many earlier adapters have an identical description. On DX12, wgpu gives all of one model the same bus.
    pub duplicates_before: usize,
}

/// The error for a back end that can't be opened.
pub fn unavailable(backend: BackendKind, reason: &str) -> Diagnostic {
    Diagnostic::unavailable(None, format!("the {backend} back end is not available: {reason}"))
}

impl fmt::Display for BackendKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Auto => "auto",
            Self::Vulkan => "vulkan",
            Self::Metal => "metal",
            Self::Dx12 => "dx12",
            Self::WebGpu => "webgpu",
            Self::Cuda => "cuda",
            Self::Cpu => "cpu",
            Self::Reference => "reference",
        })
    }
}
