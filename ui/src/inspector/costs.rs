//! What a version costs: counted from its plan, and timed on its device.

use std::sync::Arc;

use egui::Ui;
use egui::os::OperatingSystem;
use tintype_runtime::{Device, Error, bench};

use super::context::InspectedRun;
use super::kernels::{self, Stage};
use super::memo::Memo;
use super::numbers;
use crate::context::{AppHandle, PanelContext};
use crate::engine::Run;
use crate::worker::{Clock, CountWork, Measure, Times};

/// The memory for copies and probes on a phone or a tablet, whose system kills a page that takes much. It is still
/// several times the cache of its GPU.
const MOBILE_BYTES: u64 = 64 << 20;
/// The largest run that is timed there. A timing takes a second copy of all its buffers.
const MAX_MOBILE_RUN_BYTES: u64 = 2 * MOBILE_BYTES;

#[derive(Default)]
pub struct Costs {
    counts: Memo<u64, Counts>,
    report: Memo<(u64, u64), Result<Times, String>>,
    /// Incrementing it has the version timed again.
    pub attempts: u64,
}

struct Counts {
    inspected: Arc<InspectedRun>,
    stages: Vec<Stage>,
}

pub struct CostSummary<'a> {
    /// The version that `stages` were counted for, which may be one behind.
    pub inspected: &'a InspectedRun,
    pub stages: &'a [Stage],
    /// Equal for versions that do the same work, whatever their comments and layout.
    pub plan_hash: u64,
    /// The latest timing, or why there is none.
    pub report: Option<&'a Result<Times, String>>,
    /// Whether `report` is of this version.
    pub is_timed: bool,
}

impl Costs {
    pub fn suspend(&mut self, is_outdated: bool) {
        self.counts.suspend(is_outdated);
        self.report.suspend(is_outdated);
    }

    /// Counts and times this version, unless that is done.
    pub fn update(&mut self, ui: &Ui, cx: &PanelContext, inspected: &Arc<InspectedRun>) {
        let (counted, run, key) = (inspected.clone(), inspected.run.clone(), (inspected.run.setup_id, self.attempts));
        self.counts.get(ui, cx, key.0, async move |app| {
            let work = app.ask(CountWork(counted.run.subject())).await.unwrap_or_default();
            Counts { inspected: counted, stages: kernels::by_stage(&work) }
        });
        let (timed, is_mobile) = (inspected.clone(), is_mobile(ui));
        self.report.get(ui, cx, key, async move |app| {
            let device = match is_mobile.then_some(timed.plan.memory_bytes) {
                None => run.device.clone(),
                Some(bytes @ ..=MAX_MOBILE_RUN_BYTES) => run.device.clone().with_memory_budget(bytes.max(MOBILE_BYTES)),
                Some(bytes) => {
                    let bytes = numbers::bytes(bytes);
                    return Err(format!("Timing it takes another {bytes}, which is too much for a phone or a tablet."));
                }
            };
            time(&app, &device, &run).await.map_err(|error| error.to_string())
        });
    }

    pub fn summary(&self, version: &InspectedRun) -> Option<CostSummary<'_>> {
        let (Counts { inspected, stages }, setup_id) = (self.counts.latest()?, version.run.setup_id);
        let is_timed = self.report.is_for(&(setup_id, self.attempts)) && self.counts.is_for(&setup_id);
        Some(CostSummary { inspected, stages, plan_hash: inspected.plan.hash, report: self.report.latest(), is_timed })
    }
}

async fn time(app: &AppHandle, device: &Device, run: &Run) -> Result<Times, Error> {
    let Some(kernels) = &run.kernels else { return app.ask(Measure(run.workload().await?)).await };
    bench::measure_kernels(device, kernels, &run.pipeline, &run.call(), clock(app)).await.map(Times::from)
}

pub fn clock(app: &AppHandle) -> Clock<'_> {
    Box::new(|| app.now())
}

/// `device`, with the memory that a probe of it may take.
pub fn for_probing(ui: &Ui, device: &Device) -> Device {
    if is_mobile(ui) { device.clone().with_memory_budget(MOBILE_BYTES) } else { device.clone() }
}

fn is_mobile(ui: &Ui) -> bool {
    match ui.ctx().os() {
        OperatingSystem::Android | OperatingSystem::IOS => true,
        // An iPad calls itself a Mac.
        OperatingSystem::Mac => ui.input(egui::InputState::has_touch_screen),
        _ => false,
    }
}

impl CostSummary<'_> {
    pub fn timed(&self) -> Option<&Times> {
        self.report?.as_ref().ok()
    }

    pub fn bytes_moved(&self) -> u64 {
        self.stages.iter().map(|stage| stage.work.bytes_moved()).sum()
    }
}
