//! What the compiler and the device made of the document.

use std::sync::Arc;
use std::time::Duration;

use tintype_runtime::{Driver, Pipeline, Prints};

use crate::engine::Report;
use crate::ide::{self, Problem};
use crate::knob::Knob;
use crate::picture::Picture;
use crate::run::Run;

#[derive(Default)]
pub struct Results {
    /// Counts the edits of the text.
    pub revision: u64,
    /// `None` while the text is broken.
    pub pipeline: Option<Pipeline>,
    /// From the last text that parsed, so that the controls stay while it is broken.
    pub last_parsed: Option<Pipeline>,
    pub knobs: Vec<Knob>,
    text_problems: Vec<Problem>,
    /// These stay until the next run ends, so that they don't flicker at each key.
    run_problems: Vec<Problem>,
    /// The last that succeeded, which may be for an older text.
    pub run: Option<Arc<Run>>,
    /// From the last run that gave one.
    pub picture: Option<Arc<Picture>>,
    /// Whether a later text or run has failed.
    pub picture_is_stale: bool,
    pub prints: Prints,
    pub held_back: Option<HeldBack>,
    /// Whether a run has been under way for long enough to say so.
    pub is_slow: bool,
}

/// Why the user is asked before a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeldBack {
    Estimate(Duration),
    /// The page or the device went down while this text was last running.
    NeverFinished,
}

impl Results {
    /// Empty, for a document that follows one with this revision.
    pub(super) fn after(revision: u64) -> Self {
        Self { revision, ..Self::default() }
    }

    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        self.run_problems.iter().chain(&self.text_problems)
    }

    /// Whether one frame differs from the next by itself.
    pub fn is_animated(&self) -> bool {
        self.is_driven_by(&[Driver::Clock, Driver::Frame]) || self.has_state()
    }

    /// Whether each frame is fed the one before.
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
        self.held_back = None;
        match Pipeline::parse(source) {
            Ok(pipeline) => {
                self.knobs = pipeline.params().iter().filter(|param| param.driver.is_none()).map(Knob::new).collect();
                self.text_problems = ide::problems(source, pipeline.warnings());
                (self.pipeline, self.last_parsed) = (Some(pipeline.clone()), Some(pipeline));
            }
            Err(error) => {
                self.text_problems = ide::problems(source, &error.diagnostics);
                self.run_problems.clear();
                (self.pipeline, self.picture_is_stale) = (None, true);
            }
        }
    }

    /// Drops a report on an older text. One with older params is shown, or a dragged slider would show nothing.
    pub(super) fn finish(&mut self, source: &str, report: Report) {
        if report.revision != self.revision {
            return;
        }
        self.run_problems = ide::problems(source, &report.diagnostics);
        self.prints = report.prints;
        self.held_back = report.refused.map(HeldBack::Estimate);
        self.picture_is_stale = report.picture.is_none();
        self.run = report.run.or(self.run.take());
        self.picture = report.picture.or(self.picture.take());
    }
}
