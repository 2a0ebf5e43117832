//! The playground's state, and the commands that change it.

mod command;
mod document;
mod results;
mod view;

use std::path::PathBuf;
use std::time::Duration;

use tintype_runtime::link::{self, Link};
use tintype_runtime::{Device, Moment, Pipeline, files};

pub use command::{Command, Opening};
pub use document::{Document, OnDisk, Origin};
pub use results::{HeldBack, Results};
pub use view::{Notice, Picked, Tab, Tone, View};

use crate::engine::{Due, Report, Request};
use crate::platform::File;

/// Browsers and drivers give up on a GPU after about this long.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Model {
    pub document: Document,
    pub results: Results,
    pub view: View,
    /// Where pipelines run.
    pub device: Device,
    setup: u64,
    due: Option<Due>,
    pointer: Moment,
    /// Keeps a click that begins and ends between two runs.
    was_pressed: bool,
    /// Never saved, so that a reload asks again.
    patience: Duration,
}

impl Model {
    pub(crate) fn new(device: Device) -> Self {
        let (document, results, view, pointer) = Default::default();
        Self { document, results, view, device, setup: 0, due: None, pointer, was_pressed: false, patience: PATIENCE }
    }

    pub fn is_playing(&self) -> bool {
        self.results.is_animated() && !self.document.view.paused && !self.results.picture_is_stale
    }

    pub(crate) fn load(&mut self, Opening { mut link, path }: Opening) {
        let left_out = std::mem::take(&mut link.left_out);
        self.view = View { recent_file: self.view.recent_file.take(), ..View::default() };
        if !left_out.is_empty() {
            let names = left_out.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
            let text = format!("This was made with someone's own data for {names}, which links and drafts don't hold.");
            self.view.notice = Some(Notice::warning(text + " A sample stands in for it."));
        }
        let is_named = |tab: &Tab| link.view.tab.as_ref().is_some_and(|name| tab.name().eq_ignore_ascii_case(name));
        self.view.tab = Tab::all().find(is_named).unwrap_or_default();
        let file = path.map(|path| OnDisk { path, text: link.source.clone(), conflicts: false });
        self.document = Document { link, file, opened: self.document.opened + 1, ..Document::default() };
        self.results = Results::after(self.results.revision);
        (self.pointer, self.patience) = (Moment::default(), PATIENCE);
        self.edit(self.document.source.clone());
        self.require(Due::FirstFrame);
    }

    pub(crate) fn use_device(&mut self, device: Device) {
        (self.device, self.results.run, self.results.picture) = (device, None, None);
        // A report from the device before is dropped, as one on an older text is.
        self.results.revision += 1;
        self.change_setup();
    }

    /// A control keeps its value until its declaration is edited. Then the text wins.
    pub(crate) fn edit(&mut self, source: String) {
        let (before, last_parsed) = (self.results.knobs.clone(), self.results.last_parsed.clone());
        self.results.parse(&source);
        self.document.link.source = source;
        let Some(pipeline) = self.results.pipeline.clone() else { return };
        let is_edited = |name: &String| before.iter().any(|old| old.name == *name && !self.results.knobs.contains(old));
        let kept = self.results.knobs.iter().filter(|knob| self.document.params.contains_key(&knob.name));
        let kept = kept.filter(|knob| !is_edited(&knob.name));
        self.document.link.params =
            kept.map(|knob| (knob.name.clone(), knob.nearest(self.document.value(knob)))).collect();
        self.document.follow_renamed_inputs(last_parsed.as_ref().map_or(&[], Pipeline::inputs), pipeline.inputs());
        self.change_setup();
    }

    pub(crate) fn set_param(&mut self, name: String, value: Option<f64>) {
        let Some(knob) = self.results.knobs.iter().find(|knob| knob.name == name) else { return };
        match value {
            Some(value) => self.document.link.params.insert(name, knob.nearest(value)),
            None => self.document.link.params.remove(&name),
        };
        self.change_setup();
    }

    pub(crate) fn set_input(&mut self, name: String, origin: Option<Origin>) {
        if let Some(Origin::File(file)) = &origin {
            self.view.recent_file = Some(file.clone());
        }
        self.document.set_origin(name, origin);
        (self.document.link.view.zoom, self.document.link.view.centre) = (None, None);
        self.change_setup();
    }

    /// Gives a dropped file to the first input that takes an image, or else to the first of all.
    pub(crate) fn receive_data(&mut self, file: File) {
        let inputs = self.results.last_parsed.as_ref().map_or(&[][..], Pipeline::inputs);
        match inputs.iter().find(|input| files::takes_any_image(input)).or(inputs.first()) {
            Some(input) => self.set_input(input.name.clone(), Some(Origin::File(file))),
            None => {
                let text = format!("This pipeline has no input for {}. Add one: `input img: f32[W, H, 3]`", file.name);
                (self.view.notice, self.view.recent_file) = (Some(Notice::warning(text)), Some(file));
            }
        }
    }

    pub(crate) fn look(&mut self, view: link::View) {
        let before = std::mem::replace(&mut self.document.link.view, view);
        let subject = |view: &link::View| (view.func.clone(), view.part, view.wipe.is_some());
        if subject(&before) != subject(&self.document.view) {
            self.require(Due::Picture);
        }
        self.find_picked();
    }

    pub(crate) fn show_func(&mut self, name: String) {
        let view = self.document.view.clone();
        self.look(link::View { func: Some(name), part: 0, slice: vec![], channel: None, range: None, ..view });
    }

    pub(crate) fn pick(&mut self, picked: Option<Picked>) {
        let axes = self.results.picture.as_ref().and_then(|picture| picture.plane.axes.plane).unwrap_or([0, 1]);
        let seen = |picked: Picked| axes.map(|axis| picked.place.get(axis).map_or(0, |&at| at as i32));
        self.look(link::View { pick: picked.map(seen), ..self.document.view.clone() });
    }

    fn find_picked(&mut self) {
        self.view.picked = self.results.picture.as_ref().zip(self.document.view.pick).and_then(|(picture, seen)| {
            let place = picture.plane.place(&picture.plane.cut(&self.document.view), seen.map(i64::from))?;
            Some(Picked { func: picture.run.pipeline.ir().funcs[picture.func].name.clone(), place })
        });
    }

    pub(crate) fn show_tab(&mut self, tab: Tab) {
        self.view.tab = tab;
        self.document.link.view.tab = (tab != Tab::default()).then(|| tab.name().to_lowercase());
    }

    pub(crate) fn point(&mut self, place: [f32; 2], is_down: bool) {
        (self.pointer.pointer, self.pointer.is_down) = (Some(place), is_down);
        self.was_pressed |= is_down;
        if !self.is_playing() {
            self.require(Due::SameFrame);
        }
    }

    pub(crate) fn step(&mut self) {
        self.document.link.view.paused = true;
        self.require(Due::NextFrame);
    }

    pub(crate) fn run_anyway(&mut self) {
        // With some slack, so that the next small edit doesn't ask again.
        if let Some(HeldBack::Estimate(estimate)) = self.results.held_back.take() {
            self.patience = estimate.saturating_mul(2);
        }
        self.document.link.view.paused |= self.results.is_animated();
        self.require(Due::SameFrame);
    }

    pub(crate) fn saved(&mut self, path: PathBuf, text: String) {
        self.document.file = Some(OnDisk { path, text, conflicts: false });
    }

    pub(crate) fn changed_on_disk(&mut self, path: PathBuf, text: String) {
        let is_modified = self.document.is_modified() && self.document.source != text;
        let Some(file) = self.document.file.as_mut().filter(|file| file.path == path && file.text != text) else {
            return;
        };
        file.text = text;
        file.conflicts = is_modified;
        if !is_modified {
            self.resolve(true);
        }
    }

    pub(crate) fn resolve(&mut self, reload: bool) {
        let Some(file) = &mut self.document.file else { return };
        file.conflicts = false;
        if reload {
            let text = file.text.clone();
            self.edit(text);
        }
    }

    fn change_setup(&mut self) {
        self.setup += 1;
        self.require(Due::SameFrame);
    }

    pub(crate) fn require(&mut self, due: Due) {
        self.due = self.due.max(Some(due));
    }

    /// Whether a run would bring the results up to date.
    pub(crate) fn wants_run(&self) -> bool {
        let may_run = self.results.pipeline.is_some() && self.results.held_back != Some(HeldBack::NeverFinished);
        may_run && (self.due.is_some() || self.is_playing())
    }

    /// That run. `elapsed` is what the clock advances by, if it is playing.
    pub(crate) fn take_request(&mut self, elapsed: Duration) -> Option<Request> {
        let pipeline = self.results.pipeline.clone()?;
        let due = self.due.take().max(self.is_playing().then_some(Due::NextFrame))?;
        let seconds = if self.is_playing() { elapsed.as_secs_f64() } else { 1.0 / 60.0 };
        let is_down = self.pointer.is_down | std::mem::take(&mut self.was_pressed);
        if is_down != self.pointer.is_down {
            self.require(Due::SameFrame);
        }
        Some(Request {
            due,
            setup: self.setup,
            revision: self.results.revision,
            pipeline,
            link: Link::clone(&self.document),
            own: self.document.own.clone(),
            moment: Moment { seconds, is_down, ..self.pointer },
            patience: self.patience,
        })
    }

    pub(crate) fn finish(&mut self, report: Report) {
        self.results.finish(&self.document.source, report);
        self.find_picked();
    }
}
