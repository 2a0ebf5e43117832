//! Reports a batch's errors and warnings as they come, and then its summary.

use std::time::Instant;

use tintype_runtime::Diagnostic;
use tintype_runtime::info::units::pluralize;

use super::jobs::Job;
use crate::console::{self, listed};
use crate::failure::{Failure, FailureKind};
use crate::source::Source;

/// The warnings of later files are only counted.
const MAX_WARNED_FILES: usize = 3;

pub struct Report<'a> {
    source: &'a Source,
    start: Instant,
    done: usize,
    replaced: usize,
    /// Entries of the folders that are no data.
    skipped: usize,
    /// Files whose outputs were all there.
    up_to_date: usize,
    failed: Vec<String>,
    warned: Vec<String>,
    /// Set by an error that every later file would meet too.
    pub is_stopped: bool,
}

impl<'a> Report<'a> {
    pub fn new(source: &'a Source, skipped: usize, up_to_date: usize) -> Self {
        Self {
            source,
            start: Instant::now(),
            done: 0,
            replaced: 0,
            skipped,
            up_to_date,
            failed: vec![],
            warned: vec![],
            is_stopped: false,
        }
    }

    /// `result` has the warnings from saving.
    pub fn finish(&mut self, job: &Job, result: Result<Vec<Diagnostic>, Failure>) {
        let name = job.path().display().to_string();
        match result {
            Ok(warnings) => {
                self.done += 1;
                self.replaced += job.destinations.iter().flatten().filter(|each| each.out.replaces_a_file()).count();
                if self.warned.len() < MAX_WARNED_FILES {
                    self.source.show(&warnings);
                }
                self.warned.extend((!warnings.is_empty()).then_some(name));
            }
            Err(failure) => {
                self.is_stopped |= failure.kind == FailureKind::DiskFull;
                self.source.show(&failure.diagnostics);
                self.failed.push(name);
            }
        }
    }

    /// `places` are the folder and the tables that were written.
    pub fn summarise(mut self, total: usize, places: &[String]) -> Result<(), Failure> {
        if let Some(unshown @ [_, ..]) = self.warned.get(MAX_WARNED_FILES..) {
            console::eprintln(&format!("warning: the outputs of {} have such warnings too", listed(unshown)));
        }
        let (done, seconds) = (self.done, self.start.elapsed().as_secs_f64());
        let mut summary = format!("{done} of {} done in {seconds:.1} s", pluralize(total, "file"));
        if !places.is_empty() {
            summary += &format!(", into {}", listed(places));
        }
        if self.up_to_date > 0 {
            summary += &format!("; {} skipped whose outputs exist", self.up_to_date);
        }
        if self.replaced > 0 {
            summary += &format!("; {} replaced", pluralize(self.replaced, "existing file"));
        }
        if self.skipped > 0 {
            summary += &format!("; {} skipped", self.skipped);
        }
        console::eprintln(&summary);
        if done == total {
            return Ok(());
        }
        self.failed.sort();
        let mut summary = format!("{} failed: {}", self.failed.len(), listed(&self.failed));
        if done + self.failed.len() < total {
            summary += &format!("; the batch stopped with {} left", total - done - self.failed.len());
        }
        Err(Failure::io(summary))
    }
}
