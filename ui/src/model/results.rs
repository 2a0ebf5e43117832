//! The results of parsing and running the document.

use std::sync::Arc;
use std::time::Duration;

use tintype_runtime::{Driver, Error, Pipeline, Prints, Severity};

use super::params::ParamControl;
use super::problems::{self, Problem};
use crate::engine::{Picture, Run, RunReport};
use crate::worker::{Constants, ParsedText, Sources};

#[derive(Default)]
pub struct Results {
    /// Counts the edits of the text.
    pub revision: u64,
    /// The latest text that a worker has parsed, and its revision. It may be a few keys behind the editor's.
    pub(crate) parsed: (Sources, u64),
    /// Its [interface](Run::pipeline), or `None` while it has errors.
    pub pipeline: Option<Pipeline>,
    pub(super) constants: Option<Arc<Constants>>,
    /// The last text that parsed, so that the controls stay while the text has errors.
    pub last_parsed: Option<Pipeline>,
    pub param_controls: Vec<ParamControl>,
    text_problems: Vec<Problem>,
    /// These stay until the next run ends, so that they don't flicker at each key.
    run_problems: Vec<Problem>,
    /// The last run that succeeded, which may be of an older text.
    pub run: Option<Arc<Run>>,
    /// The last run of an exact plan.
    pub exact_run: Option<Arc<Run>>,
    /// Whether the picture comes from a plan that stands in for the exact one, which is still to come.
    pub is_provisional: bool,
    /// The last picture that a run gave.
    pub picture: Option<Arc<Picture>>,
    /// Whether a later text or run has failed.
    pub picture_is_stale: bool,
    pub prints: Prints,
    pub blocked: Option<BlockReason>,
    /// Whether parsing, compiling or running has taken long enough to show "Running…".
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
        Self { revision, parsed: (Sources::default(), revision), ..Self::default() }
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

    /// Whether the spans of the problems are known to fit the editor's text.
    pub fn is_parsed(&self) -> bool {
        self.parsed.1 == self.revision
    }

    pub(super) fn edited(&mut self) {
        self.revision += 1;
        self.blocked = None;
    }

    pub(super) fn set_parsed(&mut self, source: Sources, revision: u64, parsed: Result<ParsedText, Error>) {
        match parsed {
            Ok(ParsedText { interface, constants, warnings }) => {
                let pipeline = Pipeline::from_ir(interface.into_pipeline());
                self.param_controls =
                    pipeline.params().iter().filter(|param| param.driver.is_none()).map(ParamControl::new).collect();
                (self.text_problems, self.constants) =
                    (problems::resolve(source.map(), &warnings), Some(constants.into()));
                (self.pipeline, self.last_parsed) = (Some(pipeline.clone()), Some(pipeline));
            }
            Err(error) => {
                self.text_problems = problems::resolve(source.map(), &error.diagnostics);
                self.run_problems.clear();
                (self.pipeline, self.picture_is_stale, self.is_provisional) = (None, true, false);
            }
        }
        self.parsed = (source, revision);
    }

    /// Of a report for an older text only the picture is kept, or nothing would show while a number is dragged.
    pub(super) fn finish(&mut self, report: RunReport) {
        let is_latest = report.revision == self.parsed.1;
        if !is_latest && (report.picture.is_none() || self.pipeline.is_none()) {
            return;
        }
        if is_latest {
            // Only the exact plan has the warnings, so the last ones stay until it comes.
            if report.is_provisional && report.picture.is_some() {
                self.run_problems.retain(|problem| problem.diagnostic.severity == Severity::Warning);
            } else {
                self.run_problems = problems::resolve(self.parsed.0.map(), &report.diagnostics);
            }
            self.prints = report.prints;
            self.blocked = report.over_limit.map(BlockReason::Estimate);
            self.picture_is_stale = report.picture.is_none();
        }
        self.is_provisional = report.is_provisional;
        self.exact_run = report.run.clone().filter(|run| !run.is_provisional).or(self.exact_run.take());
        self.run = report.run.or(self.run.take());
        self.picture = report.picture.or(self.picture.take());
    }
}
