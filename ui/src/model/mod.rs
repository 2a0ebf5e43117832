//! The playground's state, and the commands that change it.

mod animation;
mod command;
mod document;
mod guard;
mod imports;
mod params;
mod playback;
pub mod problems;
mod results;
mod videos;
mod view;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tintype_runtime::link::{self, Link};
use tintype_runtime::{Buffer, Device, Error, FrameState, ParamValue, Pipeline, Port};

pub use command::{Command, NewDocument};
pub use document::{Document, DocumentFile};
pub use guard::{DocumentGuard, Replacement};
pub use params::ParamControl;
pub use playback::{FrameRate, MAX_RECORDING, NO_WEBGPU_FOR_VIDEO, Playback};
pub use results::{BlockReason, Results};
pub use view::{InspectorTab, Notice, NoticeKind, Picked, Tab, View};

use crate::engine::{InputSource, Picture, Run, RunKind, RunReport, RunRequest};
use crate::worker::{ParsedText, Sources};
use animation::InputQueue;

/// A run that is estimated to take longer needs confirmation: the watchdogs of browsers and drivers fire at about this
/// time.
const TIME_LIMIT: Duration = Duration::from_secs(2);

pub struct Model {
    pub document: Document,
    pub results: Results,
    pub view: View,
    /// Where pipelines run.
    pub device: Device,
    setup_id: u64,
    pending_run: Option<RunKind>,
    queue: InputQueue,
    /// Raised by *Run anyway*. It is never saved, so that a reload asks again.
    time_limit: Duration,
}

impl Model {
    pub(crate) fn new(device: Device) -> Self {
        let (document, (results, view, queue)) = (Document::new(Link::default().into(), 0), Default::default());
        Self { document, results, view, device, setup_id: 0, pending_run: None, queue, time_limit: TIME_LIMIT }
    }

    pub fn is_playing(&self) -> bool {
        self.results.is_animated() && !self.document.view.paused && !self.results.picture_is_stale
    }

    /// The last run, if it is of the current text, params and data. Only then may its code or its values be exported.
    pub fn current_run(&self) -> Option<&Arc<Run>> {
        self.results.run.as_ref().filter(|run| self.is_current(run))
    }

    /// The same for the picture. The error says why there is none.
    pub fn current_picture(&self) -> Result<&Arc<Picture>, &'static str> {
        match &self.results.picture {
            _ if self.results.picture_is_stale => Err("the picture is of an earlier run, and the latest gave none"),
            _ if self.results.is_provisional => Err("the exact kernels are still being compiled"),
            Some(picture) if self.is_current(&picture.run) => Ok(picture),
            _ => Err("the latest change hasn't been run yet"),
        }
    }

    pub fn is_current(&self, run: &Run) -> bool {
        (run.setup_id, run.revision) == (self.setup_id, self.results.revision)
    }

    /// An input's buffer in the last run, unless other data has been chosen since.
    pub fn input_buffer(&self, input: &Port) -> Option<&Buffer> {
        let run = self.results.run.as_ref()?;
        run.input(&input.name)
            .filter(|_| InputSource::of(&run.link, &run.own_files, input) == self.document.data(input))
    }

    /// Only the [`DocumentGuard`] may call this.
    fn load(&mut self, document: NewDocument) {
        let link = &document.link;
        let left_out: Vec<_> = link.left_out.iter().filter(|&name| !document.own_files.contains_key(name)).collect();
        self.view = View { recent_file: self.view.recent_file.take(), ..View::default() };
        if !left_out.is_empty() {
            let names = left_out.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
            let text = format!("This was made with someone's own data for {names}, which links and drafts don't hold.");
            self.view.notice = Some(Notice::warning(text + " A sample stands in for it."));
        }
        let is_named = |tab: &Tab| link.view.tab.as_ref().is_some_and(|name| tab.name().eq_ignore_ascii_case(name));
        self.view.tab = Tab::all().find(is_named).unwrap_or_default();
        self.document = Document::new(document, self.document.id + 1);
        self.results = Results::after(self.results.revision);
        (self.queue, self.time_limit) = (InputQueue::default(), TIME_LIMIT);
        self.edit(self.document.source.clone());
        self.request_run(RunKind::FirstFrame);
    }

    pub(crate) fn use_device(&mut self, device: Device) {
        (self.device, self.results.run, self.results.picture) = (device, None, None);
        (self.results.exact_run, self.results.is_provisional) = (None, false);
        self.invalidate_setup();
    }

    /// Nothing follows from the text until a worker has [parsed](Self::set_parsed) it.
    pub(crate) fn edit(&mut self, source: String) {
        self.results.edited();
        self.document.link.source = source;
    }

    /// `source` is this document's text as of `revision`.
    pub(crate) fn set_parsed(&mut self, source: Sources, revision: u64, parsed: Result<ParsedText, Error>) {
        let (before, last_parsed) = (self.results.param_controls.clone(), self.results.last_parsed.clone());
        self.results.set_parsed(source, revision, parsed);
        let Some(pipeline) = self.results.pipeline.clone() else { return };
        self.document.remap_params(&before, &self.results.param_controls);
        self.document.remap_inputs(last_parsed.as_ref().map_or(&[], Pipeline::inputs), pipeline.inputs());
        self.invalidate_setup();
    }

    pub(crate) fn set_param(&mut self, name: String, value: Option<ParamValue>) {
        let control = self.results.param_controls.iter().find(|control| control.name == name);
        match (value, control) {
            (Some(value), Some(control)) => self.document.link.params.insert(name, control.nearest(value)),
            (Some(_), None) => return,
            (None, _) => self.document.link.params.remove(&name),
        };
        self.invalidate_setup();
    }

    pub(crate) fn set_input(&mut self, name: String, data: Option<InputSource>) {
        if let Some(InputSource::File(_) | InputSource::Stack(_)) = data {
            self.view.recent_file.clone_from(&data);
        }
        self.document.choose(name, data);
        (self.document.link.view.zoom, self.document.link.view.centre) = (None, None);
        self.invalidate_setup();
    }

    /// Assigns dropped files to the first input that they suit. A single one otherwise goes to the first input.
    pub(crate) fn receive_data(&mut self, data: InputSource) {
        let inputs = self.results.last_parsed.as_ref().map_or(&[][..], Pipeline::inputs);
        let (name, is_stack) = (data.name(), matches!(data, InputSource::Stack(_)));
        match inputs.iter().find(|input| data.suits(input)).or(inputs.first().filter(|_| !is_stack)) {
            Some(input) => self.set_input(input.name.clone(), Some(data)),
            None => {
                let example = if is_stack { "burst: f32[W, H, 3, N]" } else { "img: f32[W, H, 3]" };
                let text = format!("This pipeline has no input for {name}. Add one: `input {example}`");
                (self.view.notice, self.view.recent_file) = (Some(Notice::warning(text)), Some(data));
            }
        }
    }

    pub(crate) fn set_view(&mut self, view: link::View) {
        let before = std::mem::replace(&mut self.document.link.view, view);
        let shown = |view: &link::View| (view.func.clone(), view.part, view.wipe.is_some());
        if shown(&before) != shown(&self.document.view) {
            self.request_run(RunKind::Picture);
        }
        self.find_picked();
    }

    pub(crate) fn show_func(&mut self, name: String) {
        let view = self.document.view.clone();
        self.set_view(link::View { func: Some(name), part: 0, slice: vec![], channel: None, range: None, ..view });
    }

    pub(crate) fn pick(&mut self, picked: Option<Picked>) {
        let (plane, view) = (self.results.picture.as_ref().map(|picture| &picture.plane), &self.document.view);
        let axes = plane.and_then(|plane| plane.axes.plane).unwrap_or([0, 1]);
        let pixel = |picked: Picked| axes.map(|axis| picked.coordinates.get(axis).map_or(0, |&at| at as i32));
        self.set_view(link::View { pick: picked.map(pixel), ..view.clone() });
    }

    fn find_picked(&mut self) {
        self.view.picked = self.results.picture.as_ref().and_then(|picture| {
            let (plane, view) = (&picture.plane, &self.document.view);
            let coordinates = plane.coordinates(&plane.slice(view), view.pick?.map(i64::from))?;
            Some(Picked { func: picture.run.pipeline.ir().funcs[picture.func].name.clone(), coordinates })
        });
    }

    pub(crate) fn show_tab(&mut self, tab: Tab) {
        self.view.tab = tab;
        self.document.link.view.tab = (tab != Tab::default()).then(|| tab.name().to_lowercase());
    }

    pub(crate) fn point(&mut self, position: [f32; 2], is_down: bool) {
        self.queue.point(position, is_down, self.is_drawing());
        if !self.is_playing() {
            self.request_run(RunKind::SameFrame);
        }
    }

    /// Whether a press changes the state of a paused simulation.
    fn is_drawing(&self) -> bool {
        self.document.view.paused && self.results.has_state()
    }

    pub(crate) fn step(&mut self) {
        self.document.link.view.paused = true;
        self.queue.steps += u32::from(self.results.pipeline.is_some());
    }

    pub(crate) fn restart(&mut self) {
        self.queue.steps = 0;
        self.queue.take_stroke();
        self.queue.reset_wheel();
        self.document.videos.rewind();
        self.request_run(RunKind::FirstFrame);
    }

    pub(crate) fn run_anyway(&mut self) {
        // With some slack, so that the next small edit doesn't ask again.
        if let Some(BlockReason::Estimate(estimate)) = self.results.blocked.take() {
            self.time_limit = estimate.saturating_mul(2);
        }
        self.document.link.view.paused |= self.results.is_animated();
        self.request_run(RunKind::SameFrame);
    }

    pub(crate) fn saved(&mut self, document_id: u64, path: PathBuf, text: String) {
        if document_id == self.document.id {
            let imports = self.document.file.take().filter(|file| file.path == path).map(|file| file.imports);
            self.document.file =
                Some(DocumentFile { path, text, imports: imports.unwrap_or_default(), conflicts: false });
        }
    }

    pub(crate) fn changed_on_disk(&mut self, path: PathBuf, text: String) {
        let is_edited = self.document.file.as_ref().is_some_and(|file| file.text != self.document.source);
        let is_modified = is_edited && self.document.source != text;
        let Some(file) = self.document.file.as_mut().filter(|file| file.path == path && file.text != text) else {
            return;
        };
        file.text = text;
        file.conflicts = is_modified;
        if !is_modified {
            self.reload();
        }
    }

    pub(crate) fn keep_mine(&mut self) {
        self.document.file.iter_mut().for_each(|file| file.conflicts = false);
    }

    fn reload(&mut self) {
        let Some(file) = &mut self.document.file else { return };
        file.conflicts = false;
        let text = file.text.clone();
        self.edit(text);
    }

    fn invalidate_setup(&mut self) {
        self.setup_id += 1;
        self.request_run(RunKind::SameFrame);
    }

    fn request_run(&mut self, kind: RunKind) {
        self.pending_run = self.pending_run.max(Some(kind));
    }

    /// Whether a run would bring the results up to date.
    pub(crate) fn wants_run(&self) -> bool {
        let may_run = self.results.pipeline.is_some() && self.results.blocked != Some(BlockReason::NeverFinished);
        let may_run = may_run && !self.awaits_video();
        may_run && (self.pending_run.is_some() || self.queue.is_pending() || self.is_playing())
    }

    /// The request for that run. `elapsed` is what the clock advances by, if an animation is playing.
    pub(crate) fn take_request(&mut self, elapsed: Duration) -> Option<RunRequest> {
        let (pipeline, constants) = self.results.pipeline.clone().zip(self.results.constants.clone())?;
        let (stroke, pointer) = (self.queue.take_stroke(), self.queue.take_pointer());
        // A stroke applies to the frame that it was drawn on, and a restart comes before the steps that followed it.
        let may_advance = stroke.is_empty() && self.pending_run != Some(RunKind::FirstFrame);
        let may_advance = may_advance && self.document.videos.has_next_frame();
        let is_step = may_advance && self.queue.steps > 0;
        self.queue.steps -= u32::from(is_step);
        let advances = is_step || (may_advance && self.is_playing());
        let least = if advances { RunKind::NextFrame } else { RunKind::SameFrame };
        let kind = self.pending_run.take().max((advances || !stroke.is_empty()).then_some(least))?;
        if self.queue.is_released(&pointer) && !self.is_playing() {
            self.request_run(RunKind::SameFrame);
        }
        let is_drawing = kind == RunKind::SameFrame && (self.is_drawing() || !stroke.is_empty());
        Some(self.with_frames(RunRequest {
            kind,
            setup_id: self.setup_id,
            revision: self.results.parsed.1,
            document_id: self.document.id,
            pipeline,
            constants,
            link: Link {
                source: self.results.parsed.0.to_string(),
                imports: (*self.results.parsed.0.imports).clone(),
                ..Link::clone(&self.document)
            },
            own_files: self.document.own_files.clone(),
            pointer: FrameState { is_down: pointer.is_down && !is_drawing, ..pointer },
            elapsed: if self.is_playing() { elapsed.as_secs_f64() } else { 1.0 / 60.0 },
            stroke,
            frames: Vec::new(),
            time_limit: self.time_limit,
        }))
    }

    /// Whether a request that hasn't been carried out still asks for what is wanted.
    pub(crate) fn still_wants(&self, request: &RunRequest) -> bool {
        let shown = |view: &link::View| (view.func.clone(), view.part);
        (request.setup_id, request.revision) == (self.setup_id, self.results.parsed.1)
            && shown(&request.link.view) == shown(&self.document.view)
    }

    /// Has the next request do what this one was to do.
    pub(crate) fn put_back(&mut self, request: &RunRequest) {
        if request.document_id == self.document.id {
            self.request_run(request.kind);
        }
    }

    /// The exact plan is ready to replace a stand-in.
    pub(crate) fn refine(&mut self) {
        self.request_run(RunKind::SameFrame);
    }

    pub(crate) fn finish(&mut self, report: RunReport) {
        self.results.finish(report);
        self.find_picked();
    }
}
