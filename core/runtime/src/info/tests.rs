//! Reports on mock machines.

use std::cell::Cell;

use pollster::block_on;
use tintype_device::adapter::AdapterInfo;
use tintype_device::backends::wgpu::describe;
use wgpu::DeviceType::{Cpu, DiscreteGpu, IntegratedGpu};

use super::platform::Platform;
use super::*;
use crate::{Device, LimitsChoice};

type MockAdapter = (&'static str, wgpu::DeviceType);

const LAPTOP: [MockAdapter; 3] = [("broken", DiscreteGpu), ("frugal", IntegratedGpu), ("soft", Cpu)];

struct MockPlatform {
    adapters: Vec<MockAdapter>,
    opened: Cell<usize>,
}

impl MockPlatform {
    fn new(adapters: &[MockAdapter]) -> Self {
        Self { adapters: adapters.into(), opened: Cell::new(0) }
    }

    fn report(&self) -> Report {
        let mut report = block_on(gather::list(self));
        assert_eq!(self.opened.get(), 0);
        block_on(gather::try_adapters(self, &mut report.adapters, async |_| Ok(None)));
        Report { defaults: block_on(gather::try_requests(self)), ..report }
    }
}

impl Platform for MockPlatform {
    type Handle = MockAdapter;

    async fn enumerate(&self) -> Vec<MockAdapter> {
        self.adapters.clone()
    }

    async fn request(&self, power: wgpu::PowerPreference, fallback: bool) -> Option<MockAdapter> {
        let wanted = |adapter: &MockAdapter| match (power, fallback) {
            (_, true) => adapter.1 == Cpu,
            (wgpu::PowerPreference::LowPower, _) => adapter.1 == IntegratedGpu,
            _ => true,
        };
        self.adapters.iter().copied().find(wanted)
    }

    async fn open(&self, adapter: &MockAdapter) -> Result<Device, String> {
        self.opened.set(self.opened.get() + 1);
        if adapter.0 == "broken" { Err("it is busy".into()) } else { Ok(Device::reference(LimitsChoice::Device)) }
    }

    fn describe(&self, adapter: &MockAdapter) -> AdapterInfo {
        let info =
            wgpu::AdapterInfo { name: adapter.0.into(), ..wgpu::AdapterInfo::new(adapter.1, wgpu::Backend::Vulkan) };
        describe(info, wgpu::Features::SHADER_F16, &wgpu::Limits::defaults())
    }

    fn is_same(&self, a: &MockAdapter, b: &MockAdapter) -> bool {
        a == b
    }
}

fn statuses(adapters: &[Adapter]) -> Vec<(Option<bool>, Option<&str>)> {
    adapters.iter().map(|adapter| (adapter.available, adapter.failure.as_deref())).collect()
}

#[test]
fn no_adapter_is_a_normal_report() {
    let report = MockPlatform::new(&[]).report();
    assert_eq!(report.backends.iter().map(|backend| backend.adapters).collect::<Vec<_>>(), [0; 5]);
    assert_eq!(report.defaults.iter().map(|attempt| attempt.outcome).collect::<Vec<_>>(), [Outcome::NoneFound; 10]);
}

#[test]
fn a_failing_adapter_is_described_and_the_others_follow() {
    let report = MockPlatform::new(&LAPTOP).report();
    assert_eq!(statuses(&report.adapters), [(Some(false), Some("it is busy")), (Some(true), None), (Some(true), None)]);
    assert_eq!(report.backends[0].adapters, 3);
    let features = &report.adapters[0].features;
    assert_eq!((features["shader-f16"], features["timestamp-query"]), (true, false));
}

#[test]
fn each_request_creates_its_devices_and_tells_missing_from_unavailable() {
    use Outcome::{Created, NoneFound, NotAvailable};
    let platform = MockPlatform::new(&LAPTOP);
    let attempts = block_on(gather::try_requests(&platform));
    let indices = |attempt: &Attempt| attempt.found.iter().map(|found| found.index.unwrap()).collect::<Vec<_>>();
    let rows: Vec<_> = attempts.iter().map(|attempt| (attempt.request, attempt.outcome, indices(attempt))).collect();
    let expected = [
        (Request::NoPreference, NotAvailable, vec![0]),
        (Request::LowPower, Created, vec![1]),
        (Request::HighPerformance, NotAvailable, vec![0]),
        (Request::Fallback, Created, vec![2]),
        (Request::Type(DeviceType::Cpu), Created, vec![2]),
        (Request::Type(DeviceType::Integrated), Created, vec![1]),
        (Request::Type(DeviceType::Discrete), NotAvailable, vec![0]),
        (Request::Type(DeviceType::Virtual), NoneFound, vec![]),
        (Request::Type(DeviceType::Other), NoneFound, vec![]),
        (Request::All, Created, vec![0, 1, 2]),
    ];
    assert_eq!(rows, expected);
    assert_eq!(platform.opened.get(), 10);
}

#[test]
fn a_failed_measurement_is_recorded_and_the_others_follow() {
    let platform = MockPlatform::new(&LAPTOP[1..]);
    let mut adapters = block_on(gather::list(&platform)).adapters;
    let measure = async |device: &_| Speed::measure(device, || Duration::ZERO).await.map(Some);
    block_on(gather::try_adapters(&platform, &mut adapters, measure));
    assert_eq!(statuses(&adapters), [(Some(true), Some("the reference back end can't run the probes")); 2]);
}

#[test]
fn an_unplugged_adapter_is_not_mistaken_for_the_next() {
    let mut adapters = block_on(gather::list(&MockPlatform::new(&LAPTOP[1..]))).adapters;
    block_on(gather::try_adapters(&MockPlatform::new(&LAPTOP[2..]), &mut adapters, async |_| Ok(None)));
    assert_eq!(statuses(&adapters), [(Some(false), Some("it has gone since it was listed")); 2]);
}

#[test]
fn the_chosen_adapter_keeps_its_index() {
    let mut report = MockPlatform::new(&LAPTOP).report();
    report.keep(&AdapterChoice::Name("SOF".into())).unwrap();
    report.keep(&AdapterChoice::Index(2)).unwrap();
    assert_eq!(report.adapters.iter().map(|adapter| adapter.index).collect::<Vec<_>>(), [2]);
}
