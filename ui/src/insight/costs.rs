//! What a version costs: counted from its plan, and timed on its device.

use std::sync::Arc;

use egui::Ui;
use tintype_compiler::explain::{self, Work};
use tintype_runtime::Backend;
use tintype_runtime::bench::{self, Report};

use super::derived::Derived;
use super::subject::Subject;
use crate::Shell;

#[derive(Default)]
pub struct Costs {
    work: Derived<u64, (Arc<Subject>, Vec<Work>)>,
    report: Derived<(u64, u64), Result<Report, String>>,
    /// Changing it has the version timed again.
    pub attempts: u64,
}

pub struct Known<'a> {
    /// What `work` is about, which may be a version behind.
    pub subject: &'a Subject,
    pub work: &'a [Work],
    /// The latest timing, or why there is none.
    pub report: Option<&'a Result<Report, String>>,
    /// Whether `report` is of this version.
    pub is_timed: bool,
}

impl Costs {
    pub fn rest(&mut self, is_outdated: bool) {
        self.work.rest(is_outdated);
        self.report.rest(is_outdated);
    }

    pub fn get(&mut self, ui: &Ui, shell: &Shell, subject: &Arc<Subject>) -> Option<Known<'_>> {
        let (counted, run, key) = (subject.clone(), subject.run.clone(), (subject.run.setup, self.attempts));
        self.work.get(ui, shell, key.0, async move |_| {
            let work = explain::work(counted.compiled());
            (counted, work)
        });
        self.report.get(ui, shell, key, async move |host| {
            if run.device.info().backend == Backend::Reference {
                return Err("There is no GPU to time it on. The counts hold for any GPU with the same limits.".into());
            }
            let report = bench::measure(&run.device, &run.pipeline, &run.call(), || host.now()).await;
            report.map_err(|error| error.to_string())
        });
        let (subject, work) = self.work.latest()?;
        let is_timed = self.report.is_for(&key) && self.work.is_for(&key.0);
        Some(Known { subject, work, report: self.report.latest(), is_timed })
    }
}

impl Known<'_> {
    pub fn timed(&self) -> Option<&Report> {
        self.report?.as_ref().ok()
    }

    pub fn bytes_moved(&self) -> u64 {
        self.work.iter().map(Work::bytes_moved).sum()
    }
}
