//! A batch's progress bar, its errors as they come, and its summary.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use indicatif::{ProgressBar, ProgressStyle};
use tintype_runtime::{Array, Error, Outcome};

use super::BatchOptions;
use super::jobs::Job;
use crate::failure::Failure;
use crate::source::Source;
use crate::{commands, console};

const MOST_NAMED: usize = 10;

pub struct Tally<'a> {
    source: &'a Source,
    total: usize,
    /// It is drawn only on a terminal.
    bar: ProgressBar,
    failed: Mutex<Vec<String>>,
    has_warned: AtomicBool,
    is_stopped: AtomicBool,
}

impl<'a> Tally<'a> {
    pub fn new(source: &'a Source, total: usize) -> Self {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len}, {eta} left  {wide_msg}");
        let bar = ProgressBar::new(total as u64).with_style(style.expect("the template is sound"));
        bar.tick();
        Self { source, total, bar, failed: Mutex::default(), has_warned: false.into(), is_stopped: false.into() }
    }

    /// Shows a run's prints, and the first warnings, which later runs would only repeat.
    pub fn report_run(&self, result: Result<Outcome, Error>) -> Result<Vec<Array>, Failure> {
        self.bar.suspend(|| {
            let outcome = commands::printed(result)?;
            if !outcome.warnings.is_empty() && !self.has_warned.swap(true, Relaxed) {
                self.source.show(&outcome.warnings);
            }
            Ok(outcome.outputs)
        })
    }

    pub fn finish(&self, job: &Job, result: Result<(), Failure>) {
        let name = job.file.display().to_string();
        if let Err(failure) = result {
            if matches!(failure, Failure::NoSpace(_)) {
                self.stop();
            }
            let mut diagnostics = failure.diagnostics();
            for unplaced in diagnostics.iter_mut().filter(|diagnostic| !diagnostic.message.contains(&name)) {
                unplaced.message = format!("{name}: {}", unplaced.message);
            }
            self.bar.suspend(|| self.source.show(&diagnostics));
            self.failed.lock().expect("nothing panics while it is held").push(name.clone());
        }
        self.bar.set_message(name);
        self.bar.inc(1);
    }

    /// For a fault that every later file would meet too.
    pub fn stop(&self) {
        self.is_stopped.store(true, Relaxed);
    }

    pub fn is_stopped(&self) -> bool {
        self.is_stopped.load(Relaxed)
    }

    pub fn conclude(self, options: &BatchOptions) -> Result<(), Failure> {
        let (tried, seconds) = (self.bar.position() as usize, self.bar.elapsed().as_secs_f64());
        self.bar.finish_and_clear();
        let mut failed = self.failed.into_inner().expect("nothing panics while it is held");
        let (done, total, folder) = (tried - failed.len(), self.total, options.folder().display());
        let files = if total == 1 { "file" } else { "files" };
        console::tell(&format!("{done} of {total} {files} done in {seconds:.1} s, into {folder}"));
        if done == total {
            return Ok(());
        }
        failed.sort();
        let mut summary = format!("{} failed: {}", failed.len(), failed[..failed.len().min(MOST_NAMED)].join(", "));
        if failed.len() > MOST_NAMED {
            summary += &format!(" and {} more", failed.len() - MOST_NAMED);
        }
        if tried < total {
            summary += &format!("; the batch stopped with {} left", total - tried);
        }
        Err(Failure::fault(summary))
    }
}
