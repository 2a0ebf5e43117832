//! Fills in a report, recording each failure and going on.

use tintype_device::adapter::AdapterInfo;
use tintype_device::backends::{self, Availability};
use tintype_device::cpu;
use wgpu::PowerPreference;

use super::platform::Platform;
use super::{Adapter, Attempt, BackendSupport, CpuSupport, DeviceType, Found, Outcome, Report, Request, Speed};
use crate::{Device, Error};

const REQUESTS: [Request; 10] = [
    Request::NoPreference,
    Request::LowPower,
    Request::HighPerformance,
    Request::Fallback,
    Request::Type(DeviceType::Cpu),
    Request::Type(DeviceType::Integrated),
    Request::Type(DeviceType::Discrete),
    Request::Type(DeviceType::Virtual),
    Request::Type(DeviceType::Other),
    Request::All,
];

impl Adapter {
    fn new(index: usize, info: AdapterInfo) -> Self {
        Self {
            index,
            name: info.name,
            backend: info.backend,
            device_type: info.device_type,
            driver: info.driver,
            driver_version: info.driver_version,
            vendor_id: info.vendor_id,
            device_id: info.device_id,
            pci_bus: info.pci_bus,
            subgroup_min_size: info.subgroup_min_size,
            subgroup_max_size: info.subgroup_max_size,
            available: None,
            failure: None,
            preset: None,
            speed: None,
            features: info.features,
            limits: info.limits,
        }
    }
}

pub(super) async fn list(platform: &impl Platform) -> Report {
    let handles = platform.enumerate().await;
    let adapters: Vec<_> =
        handles.iter().enumerate().map(|(index, handle)| Adapter::new(index, platform.describe(handle))).collect();
    let support = |Availability { backend, is_built_in, failure }| {
        let adapters = adapters.iter().filter(|adapter| adapter.backend == backend).count();
        BackendSupport { name: backend, built_in: is_built_in, adapters, failure }
    };
    let backends = backends::availability().into_iter().map(support).collect();
    let cpu =
        CpuSupport { instructions: cpu::instruction_set(), threads: cpu::Workers::default().threads(), speed: None };
    Report { backends, cpu, adapters, defaults: Vec::new() }
}

/// Opens the adapters one at a time, and hands each device to `measure`.
pub(super) async fn try_adapters(
    platform: &impl Platform,
    adapters: &mut [Adapter],
    measure: impl AsyncFn(&Device) -> Result<Option<Speed>, Error>,
) {
    let handles = platform.enumerate().await;
    for adapter in adapters {
        let is_unchanged = |handle: &_| platform.describe(handle).name == adapter.name;
        let device = match handles.get(adapter.index) {
            Some(handle) if is_unchanged(handle) => platform.open(handle).await,
            _ => Err("it has gone since it was listed".into()),
        };
        adapter.available = Some(device.is_ok());
        adapter.preset = device.as_ref().ok().map(|device| device.limits().speed.class);
        let speed = match device {
            Ok(device) => measure(&device).await.map_err(|error| error.to_string()),
            Err(reason) => Err(reason),
        };
        (adapter.speed, adapter.failure) = speed.map_or_else(|reason| (None, Some(reason)), |speed| (speed, None));
    }
}

pub(super) async fn try_requests(platform: &impl Platform) -> Vec<Attempt> {
    let mut attempts = Vec::new();
    for request in REQUESTS {
        let mut found = Vec::new();
        for (index, handle) in find(platform, request).await {
            let name = platform.describe(&handle).name;
            found.push(Found { index, name, failure: platform.open(&handle).await.err() });
        }
        let outcome = match found.iter().any(|adapter| adapter.failure.is_none()) {
            true => Outcome::Created,
            false if found.is_empty() => Outcome::NoneFound,
            false => Outcome::NotAvailable,
        };
        attempts.push(Attempt { request, outcome, found });
    }
    attempts
}

/// The adapters that answer a request, each with its index.
async fn find<P: Platform>(platform: &P, request: Request) -> Vec<(Option<usize>, P::Handle)> {
    let listed = platform.enumerate().await;
    let (power, fallback) = match request {
        Request::NoPreference => (PowerPreference::None, false),
        Request::LowPower => (PowerPreference::LowPower, false),
        Request::HighPerformance => (PowerPreference::HighPerformance, false),
        Request::Fallback => (PowerPreference::None, true),
        Request::Type(_) | Request::All => {
            let answers = |(_, handle): &(usize, P::Handle)| {
                [Request::All, Request::Type(platform.describe(handle).device_type)].contains(&request)
            };
            return listed
                .into_iter()
                .enumerate()
                .filter(answers)
                .map(|(index, handle)| (Some(index), handle))
                .collect();
        }
    };
    let answer = platform.request(power, fallback).await.into_iter();
    answer.map(|handle| (listed.iter().position(|known| platform.is_same(known, &handle)), handle)).collect()
}
