//! What the engine is asked to do, and what it reports.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tintype_runtime::link::Link;
use tintype_runtime::{Diagnostic, FrameState, Pipeline, Prints};

use super::picture::Picture;
use super::plans::Need;
use super::run::Run;
use super::source::InputSource;
use super::video::VideoFrame;
use crate::worker::Constants;

/// How much a run recomputes. Each kind includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RunKind {
    /// Only the picture: another Func of the last run.
    Picture,
    SameFrame,
    NextFrame,
    FirstFrame,
}

pub struct RunRequest {
    pub kind: RunKind,
    pub setup_id: u64,
    pub revision: u64,
    pub document_id: u64,
    pub pipeline: Pipeline,
    pub constants: Arc<Constants>,
    pub link: Link,
    pub own_files: BTreeMap<String, InputSource>,
    /// The pointer's state. Its clock and frame number apply only if there is no earlier frame.
    pub pointer: FrameState,
    /// The seconds that a next frame adds to the clock.
    pub elapsed: f64,
    /// Where a paused simulation has been pressed since the last request.
    pub stroke: Vec<[f32; 2]>,
    /// The inputs that take a video's frame in place of their other data, by index.
    pub frames: Vec<(usize, VideoFrame)>,
    /// A run that is estimated to take longer is not started.
    pub time_limit: Duration,
}

#[derive(Default)]
pub struct RunReport {
    pub revision: u64,
    pub run: Option<Arc<Run>>,
    pub picture: Option<Arc<Picture>>,
    pub diagnostics: Vec<Diagnostic>,
    pub prints: Prints,
    /// The estimated time, if it was over the request's limit.
    pub over_limit: Option<Duration>,
    /// Set if the run has to be asked for again, once a plan has been compiled.
    pub missing: Option<MissingPlan>,
    /// What the picture took plans for: the outputs, and then any other Func that is shown.
    pub needs: Vec<Need>,
    /// Whether one of those plans wasn't exact.
    pub is_provisional: bool,
}

pub struct MissingPlan {
    pub need: Need,
    /// Whether a stand-in has been found not to do.
    pub must_be_exact: bool,
}
