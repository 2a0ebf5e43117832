//! Where a report's facts come from: the drivers, or in tests an imaginary machine.

use std::cell::OnceCell;

use super::{Adapter, DeviceType, limits};
use crate::adapter::{self, Handle};
use crate::{Device, LimitsChoice};

pub(super) trait Platform {
    /// An adapter. In a browser it gives only one device, so each attempt starts from a new one.
    type Handle;

    async fn enumerate(&self) -> Vec<Self::Handle>;
    async fn request(&self, power: wgpu::PowerPreference, fallback: bool) -> Option<Self::Handle>;
    async fn open(&self, handle: &Self::Handle) -> Result<Device, String>;
    fn describe(&self, index: usize, handle: &Self::Handle) -> Adapter;
    fn same(&self, a: &Self::Handle, b: &Self::Handle) -> bool;
}

pub(super) struct Drivers {
    instance: wgpu::Instance,
    /// Natively an adapter gives any number of devices, so the drivers are asked for their list only once.
    adapters: OnceCell<Vec<Handle>>,
}

impl Drivers {
    pub fn new() -> Self {
        Self { instance: adapter::instance(wgpu::Backends::PRIMARY), adapters: OnceCell::new() }
    }
}

impl Platform for Drivers {
    type Handle = Handle;

    async fn enumerate(&self) -> Vec<Handle> {
        if let Some(adapters) = self.adapters.get() {
            return adapters.clone();
        }
        let adapters = Handle::all(&self.instance).await;
        if cfg!(target_family = "wasm") { adapters } else { self.adapters.get_or_init(|| adapters).clone() }
    }

    async fn request(&self, power: wgpu::PowerPreference, fallback: bool) -> Option<Handle> {
        adapter::request(&self.instance, power, fallback).await.map(Handle::Wgpu)
    }

    async fn open(&self, handle: &Handle) -> Result<Device, String> {
        handle.open(LimitsChoice::Device).await
    }

    fn describe(&self, index: usize, handle: &Handle) -> Adapter {
        match handle {
            Handle::Wgpu(adapter) => describe(index, adapter.get_info(), adapter.features(), &adapter.limits()),
            #[cfg(cuda)]
            Handle::Cuda(card) => describe_card(index, card),
        }
    }

    fn same(&self, a: &Handle, b: &Handle) -> bool {
        a.is(b)
    }
}

/// With none of wgpu's features, and only the limits that CUDA has too.
#[cfg(cuda)]
fn describe_card(index: usize, card: &crate::cuda::Card) -> Adapter {
    let shared = ["max_compute_", "max_buffer_size", "max_storage_buffer"];
    let mut limits = limits::list(&card.limits);
    limits.retain(|limit| shared.iter().any(|start| limit.name.starts_with(start)));
    Adapter {
        index,
        backend: crate::Backend::Cuda,
        name: card.name.clone(),
        device_type: if card.is_integrated { DeviceType::Integrated } else { DeviceType::Discrete },
        driver: format!("CUDA, sm_{}", card.architecture),
        driver_version: card.driver_version.clone(),
        vendor_id: crate::device::NVIDIA,
        device_id: 0,
        pci_bus: card.pci_bus.clone(),
        subgroup_min_size: card.warp_size,
        subgroup_max_size: card.warp_size,
        available: None,
        failure: None,
        speed: None,
        features: Default::default(),
        limits,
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
        driver: if adapter::uses_fxc(info.backend, features) { adapter::with_fxc(&info.driver) } else { info.driver },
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
