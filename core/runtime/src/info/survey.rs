//! Fills in a report, carrying on past whatever fails.

use wgpu::{Backends, PowerPreference};

use super::platform::Platform;
use super::{Adapter, Attempt, BackendSupport, DeviceType, Found, Outcome, Report, Request, Speed};
use crate::adapter::Handle;
use crate::{Backend, Device, Error};

const BACKENDS: [(Backend, Backends); 4] = [
    (Backend::Vulkan, Backends::VULKAN),
    (Backend::Metal, Backends::METAL),
    (Backend::Dx12, Backends::DX12),
    (Backend::WebGpu, Backends::BROWSER_WEBGPU),
];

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

pub(super) async fn list(platform: &impl Platform) -> Report {
    let handles = platform.enumerate().await;
    let adapters: Vec<_> = handles.iter().enumerate().map(|(index, handle)| platform.describe(index, handle)).collect();
    let support = |name, built_in, failure| {
        let adapters = adapters.iter().filter(|adapter| adapter.backend == name).count();
        BackendSupport { name, built_in, adapters, failure }
    };
    let built_in = wgpu::Instance::enabled_backend_features();
    let mut backends = Vec::from(BACKENDS.map(|(name, flag)| support(name, built_in.contains(flag), None)));
    backends.push(support(Backend::Cuda, cfg!(cuda), Handle::on_cuda().err().filter(|_| cfg!(cuda))));
    Report { backends, adapters, defaults: Vec::new() }
}

/// Opens the adapters one at a time, and hands each device to `measure`.
pub(super) async fn try_adapters(
    platform: &impl Platform,
    adapters: &mut [Adapter],
    measure: impl AsyncFn(&Device) -> Result<Option<Speed>, Error>,
) {
    let handles = platform.enumerate().await;
    for adapter in adapters {
        let is_unchanged = |handle: &_| platform.describe(adapter.index, handle).name == adapter.name;
        let device = match handles.get(adapter.index) {
            Some(handle) if is_unchanged(handle) => platform.open(handle).await,
            _ => Err("it has gone since it was listed".into()),
        };
        adapter.available = Some(device.is_ok());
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
            let name = platform.describe(0, &handle).name;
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
            let answers = |(index, handle): &(usize, P::Handle)| {
                [Request::All, Request::Type(platform.describe(*index, handle).device_type)].contains(&request)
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
    answer.map(|handle| (listed.iter().position(|known| platform.same(known, &handle)), handle)).collect()
}
