//! Where a report's facts come from: the drivers, or in tests a mock.

use std::cell::OnceCell;
use std::sync::Arc;

use tintype_device::adapter::{Adapter, AdapterInfo, LimitsPolicy};
use tintype_device::backends::Discovery;

use crate::Device;

pub(super) trait Platform {
    /// An adapter. In a browser it gives only one device, so each attempt starts from a new one.
    type Handle;

    async fn enumerate(&self) -> Vec<Self::Handle>;
    async fn request(&self, power: wgpu::PowerPreference, fallback: bool) -> Option<Self::Handle>;
    async fn open(&self, handle: &Self::Handle) -> Result<Device, String>;
    fn describe(&self, handle: &Self::Handle) -> AdapterInfo;
    fn is_same(&self, a: &Self::Handle, b: &Self::Handle) -> bool;
}

pub(super) struct Drivers {
    discovery: Discovery,
    /// Natively an adapter gives any number of devices, so the drivers are asked for their list only once.
    adapters: OnceCell<Vec<Arc<dyn Adapter>>>,
}

impl Drivers {
    pub fn new() -> Self {
        Self { discovery: Discovery::connect(), adapters: OnceCell::new() }
    }
}

impl Platform for Drivers {
    type Handle = Arc<dyn Adapter>;

    async fn enumerate(&self) -> Vec<Self::Handle> {
        if let Some(adapters) = self.adapters.get() {
            return adapters.clone();
        }
        let adapters = self.discovery.adapters().await;
        if cfg!(target_family = "wasm") { adapters } else { self.adapters.get_or_init(|| adapters).clone() }
    }

    async fn request(&self, power: wgpu::PowerPreference, fallback: bool) -> Option<Self::Handle> {
        self.discovery.request(power, fallback).await
    }

    async fn open(&self, handle: &Self::Handle) -> Result<Device, String> {
        handle.open(LimitsPolicy::Device).await.map(Device::new)
    }

    fn describe(&self, handle: &Self::Handle) -> AdapterInfo {
        handle.info()
    }

    fn is_same(&self, a: &Self::Handle, b: &Self::Handle) -> bool {
        a.is_same_as(&**b)
    }
}
