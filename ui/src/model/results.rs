//! The results of parsing and running the document.

use std::sync::Arc;
use std::time::Duration;

use tintype_runtime::{Driver, Pipeline, Prints};

use super::params::ParamControl;
use super::problems::{self, Problem};
use crate::engine::{Picture, Run, RunReport};

#[derive(Default)]
pub struct Results {
    /// Counts the edits of the text.
    pub revision: u64,
    /// `None` while the text has errors.
    pub pipeline: Option<Pipeline>,
    /// The last text that parsed, so that the controls stay while the text has errors.
    pub last_parsed: Option<Pipeline>,
    pub param_controls: Vec<ParamControl>,
    text_problems: Vec<Problem>,
    /// These stay until the next run ends, so that they don't flicker at each key.
    run_problems: Vec<Problem>,
    /// The last run that succeeded, which may be of an older text.
    pub run: Option<Arc<Run>>,
    /// The last picture that a run gave.
    pub picture: Option<Arc<Picture>>,
    /// Whether a later text or run has failed.
    pub picture_is_stale: bool,
    pub prints: Prints,
    pub blocked: Option<BlockReason>,
    /// Whether the run in flight has taken long enough to show "Running…".
    pub is_slow: bool,
    /// Whether the camera or a video feeds an input.
    pub has_video: bool,
}

/// Why a run needs the user's confirmation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockReason {
    Estimate(Duration),
    /// The page hung, or the device was lost, while this text was last running.
    NeverFinished,
}

impl Results {
    /// Empty results for a new document. Revisions go on counting from `revision`.
    pub(super) fn after(revision: u64) -> Self {
        Self { revision, ..Self::default() }
    }

    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        self.run_problems.iter().chain(&self.text_problems)
    }

    /// Whether frames change with no input from the user.
    pub fn is_animated(&self) -> bool {
        self.is_driven_by(&[Driver::Clock, Driver::Frame]) || self.has_state() || self.has_video
    }

    /// Whether an output is fed back as the next frame's input.
    pub fn has_state(&self) -> bool {
        self.last_parsed.iter().flat_map(|pipeline| pipeline.inputs()).any(|input| input.fed_by.is_some())
    }

    pub fn follows_pointer(&self) -> bool {
        self.is_driven_by(&[Driver::PointerX, Driver::PointerY, Driver::PointerDown])
    }

    fn is_driven_by(&self, drivers: &[Driver]) -> bool {
        let mut params = self.last_parsed.iter().flat_map(|pipeline| pipeline.params());
        params.any(|param| param.driver.is_some_and(|driver| drivers.contains(&driver)))
    }

    pub(super) fn parse(&mut self, source: &str) {
        self.revision += 1;
        self.blocked = None;
        match Pipeline::parse(source) {
            Ok(pipeline) => {
                self.param_controls =
                    pipeline.params().iter().filter(|param| param.driver.is_none()).map(ParamControl::new).collect();
                self.text_problems = problems::resolve(source, pipeline.warnings());
                (self.pipeline, self.last_parsed) = (Some(pipeline.clone()), Some(pipeline));
            }
            Err(error) => {
                self.text_problems = problems::resolve(source, &error.diagnostics);
                self.run_problems.clear();
                (self.pipeline, self.picture_is_stale) = (None, true);
            }
        }
    }

    /// Drops a report for an older text. One for older params is kept, or nothing would show while a slider is dragged.
    pub(super) fn finish(&mut self, source: &str, report: RunReport) {
        if report.revision != self.revision {
            return;
        }
        self.run_problems = problems::resolve(source, &report.diagnostics);
        self.prints = report.prints;
        self.blocked = report.over_limit.map(BlockReason::Estimate);
        self.picture_is_stale = report.picture.is_none();
        self.run = report.run.or(self.run.take());
        self.picture = report.picture.or(self.picture.take());
    }
}
