//! Where a report's facts come from: wgpu, or in tests an imaginary machine.

use std::cell::OnceCell;

use super::{Adapter, DeviceType, limits};
use crate::{Device, LimitsChoice, adapter};

pub(super) trait Platform {
    /// An adapter. In a browser it gives only one device, so each attempt starts from a new one.
    type Handle;

    async fn enumerate(&self) -> Vec<Self::Handle>;
    async fn request(&self, power: wgpu::PowerPreference, fallback: bool) -> Option<Self::Handle>;
    async fn open(&self, handle: &Self::Handle) -> Result<Device, String>;
    fn describe(&self, index: usize, handle: &Self::Handle) -> Adapter;
    fn same(&self, a: &Self::Handle, b: &Self::Handle) -> bool;
}

pub(super) struct Wgpu {
    instance: wgpu::Instance,
    /// Natively an adapter gives any number of devices, so the drivers are asked for their list only once.
    adapters: OnceCell<Vec<wgpu::Adapter>>,
}

impl Wgpu {
    pub fn new() -> Self {
        Self { instance: adapter::instance(wgpu::Backends::PRIMARY), adapters: OnceCell::new() }
    }
}

impl Platform for Wgpu {
    type Handle = wgpu::Adapter;

    async fn enumerate(&self) -> Vec<wgpu::Adapter> {
        if let Some(adapters) = self.adapters.get() {
            return adapters.clone();
        }
        let adapters = adapter::enumerate(&self.instance).await;
        if cfg!(target_family = "wasm") { adapters } else { self.adapters.get_or_init(|| adapters).clone() }
    }

    async fn request(&self, power: wgpu::PowerPreference, fallback: bool) -> Option<wgpu::Adapter> {
        adapter::request(&self.instance, power, fallback).await
    }

    async fn open(&self, handle: &wgpu::Adapter) -> Result<Device, String> {
        let (device, queue) = adapter::open(handle, LimitsChoice::Device).await?;
        Device::adopt(device, queue, LimitsChoice::Device).map_err(|error| error.to_string())
    }

    fn describe(&self, index: usize, handle: &wgpu::Adapter) -> Adapter {
        describe(index, handle.get_info(), handle.features(), &handle.limits())
    }

    fn same(&self, a: &wgpu::Adapter, b: &wgpu::Adapter) -> bool {
        adapter::same(a, b)
    }
}

pub(super) fn describe(
    index: usize,
    info: wgpu::AdapterInfo,
    features: wgpu::Features,
    limits: &wgpu::Limits,
) -> Adapter {
    let known = wgpu::Features::all().iter();
    Adapter {
        index,
        backend: adapter::backend_of(&info),
        name: info.name,
        device_type: match info.device_type {
            wgpu::DeviceType::Cpu => DeviceType::Cpu,
            wgpu::DeviceType::IntegratedGpu => DeviceType::Integrated,
            wgpu::DeviceType::DiscreteGpu => DeviceType::Discrete,
            wgpu::DeviceType::VirtualGpu => DeviceType::Virtual,
            wgpu::DeviceType::Other => DeviceType::Other,
        },
        driver: info.driver,
        driver_version: info.driver_info,
        vendor_id: info.vendor,
        device_id: info.device,
        pci_bus: info.device_pci_bus_id,
        subgroup_min_size: info.subgroup_min_size,
        subgroup_max_size: info.subgroup_max_size,
        available: None,
        failure: None,
        speed: None,
        features: known.filter_map(|feature| Some((feature.as_str()?, features.contains(feature)))).collect(),
        limits: limits::list(limits),
    }
}
