//! What a version costs: counted from its plan, and timed on its device.

use std::sync::Arc;

use egui::Ui;
use tintype_runtime::Backend;
use tintype_runtime::bench::{self, Report};
use tintype_runtime::compiler::explain::{self, Work};

use super::context::InspectedRun;
use super::memo::Memo;
use crate::context::PanelContext;

#[derive(Default)]
pub struct Costs {
    work: Memo<u64, (Arc<InspectedRun>, Vec<Work>)>,
    report: Memo<(u64, u64), Result<Report, String>>,
    /// Incrementing it has the version timed again.
    pub attempts: u64,
}

pub struct CostSummary<'a> {
    /// The version that `work` was counted for, which may be one behind.
    pub inspected: &'a InspectedRun,
    pub work: &'a [Work],
    /// The latest timing, or why there is none.
    pub report: Option<&'a Result<Report, String>>,
    /// Whether `report` is of this version.
    pub is_timed: bool,
}

impl Costs {
    pub fn suspend(&mut self, is_outdated: bool) {
        self.work.suspend(is_outdated);
        self.report.suspend(is_outdated);
    }

    pub fn get(&mut self, ui: &Ui, cx: &PanelContext, inspected: &Arc<InspectedRun>) -> Option<CostSummary<'_>> {
        let (counted, run, key) = (inspected.clone(), inspected.run.clone(), (inspected.run.setup_id, self.attempts));
        self.work.get(ui, cx, key.0, async move |_| {
            let work = explain::work(counted.compiled());
            (counted, work)
        });
        self.report.get(ui, cx, key, async move |app| {
            if run.device.info().backend == Backend::Reference {
                return Err("There is no GPU to time it on. The counts hold for any GPU with the same limits.".into());
            }
            let report = bench::measure(&run.device, &run.pipeline, &run.call(), || app.now()).await;
            report.map_err(|error| error.to_string())
        });
        let (inspected, work) = self.work.latest()?;
        let is_timed = self.report.is_for(&key) && self.work.is_for(&key.0);
        Some(CostSummary { inspected, work, report: self.report.latest(), is_timed })
    }
}

impl CostSummary<'_> {
    pub fn timed(&self) -> Option<&Report> {
        self.report?.as_ref().ok()
    }

    pub fn bytes_moved(&self) -> u64 {
        self.work.iter().map(Work::bytes_moved).sum()
    }
}
