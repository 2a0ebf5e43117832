//! The playground's state, and the commands that change it.

mod animation;
mod command;
mod document;
mod guard;
mod results;
mod view;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tintype_runtime::link::{self, Link};
use tintype_runtime::{Device, Moment, ParamValue, Pipeline, files};

pub use command::{Command, Opening};
pub use document::{Document, OnDisk, Origin};
pub use guard::{Guard, Replacement};
pub use results::{HeldBack, Results};
pub use view::{Notice, Picked, Tab, Tone, View};

use crate::engine::{Due, Report, Request};
use crate::picture::Picture;
use crate::platform::File;
use crate::run::Run;
use animation::Controls;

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
    controls: Controls,
    /// Never saved, so that a reload asks again.
    patience: Duration,
}

impl Model {
    pub(crate) fn new(device: Device) -> Self {
        let (document, (results, view, controls)) = (Document::new(Link::default().into(), 0), Default::default());
        Self { document, results, view, device, setup: 0, due: None, controls, patience: PATIENCE }
    }

    pub fn is_playing(&self) -> bool {
        self.results.is_animated() && !self.document.view.paused && !self.results.picture_is_stale
    }

    /// The run of this very text, with these params and this data. Only its code or its values may be handed over.
    pub fn current_run(&self) -> Option<&Arc<Run>> {
        self.results.run.as_ref().filter(|run| self.is_current(run))
    }

    /// The same for the picture. Otherwise it gives why there is none.
    pub fn current_picture(&self) -> Result<&Arc<Picture>, &'static str> {
        match &self.results.picture {
            _ if self.results.picture_is_stale => Err("the picture is of an earlier run, and the latest gave none"),
            Some(picture) if self.is_current(&picture.run) => Ok(picture),
            _ => Err("the latest change hasn't been run yet"),
        }
    }

    pub fn is_current(&self, run: &Run) -> bool {
        (run.setup, run.revision) == (self.setup, self.results.revision)
    }

    /// For the [`Guard`] alone.
    fn load(&mut self, opening: Opening) {
        let link = &opening.link;
        let left_out: Vec<_> = link.left_out.iter().filter(|&name| !opening.own.contains_key(name)).collect();
        self.view = View { recent_file: self.view.recent_file.take(), ..View::default() };
        if !left_out.is_empty() {
            let names = left_out.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
            let text = format!("This was made with someone's own data for {names}, which links and drafts don't hold.");
            self.view.notice = Some(Notice::warning(text + " A sample stands in for it."));
        }
        let is_named = |tab: &Tab| link.view.tab.as_ref().is_some_and(|name| tab.name().eq_ignore_ascii_case(name));
        self.view.tab = Tab::all().find(is_named).unwrap_or_default();
        self.document = Document::new(opening, self.document.opened + 1);
        self.results = Results::after(self.results.revision);
        (self.controls, self.patience) = (Controls::default(), PATIENCE);
        self.edit(self.document.source.clone());
        self.require(Due::FirstFrame);
    }

    pub(crate) fn use_device(&mut self, device: Device) {
        (self.device, self.results.run, self.results.picture) = (device, None, None);
        // A report from the device before is dropped, as one on an older text is.
        self.results.revision += 1;
        self.change_setup();
    }

    pub(crate) fn edit(&mut self, source: String) {
        let (before, last_parsed) = (self.results.knobs.clone(), self.results.last_parsed.clone());
        self.results.parse(&source);
        self.document.link.source = source;
        let Some(pipeline) = self.results.pipeline.clone() else { return };
        self.document.follow_params(&before, &self.results.knobs);
        self.document.follow_inputs(last_parsed.as_ref().map_or(&[], Pipeline::inputs), pipeline.inputs());
        self.change_setup();
    }

    pub(crate) fn set_param(&mut self, name: String, value: Option<ParamValue>) {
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
        self.document.choose(name, origin);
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
        self.controls.point(place, is_down, self.is_drawing());
        if !self.is_playing() {
            self.require(Due::SameFrame);
        }
    }

    /// Whether a press changes the state of a paused simulation.
    fn is_drawing(&self) -> bool {
        self.document.view.paused && self.results.has_state()
    }

    pub(crate) fn step(&mut self) {
        self.document.link.view.paused = true;
        self.controls.steps += u32::from(self.results.pipeline.is_some());
    }

    pub(crate) fn restart(&mut self) {
        self.controls.steps = 0;
        self.controls.take_stroke();
        self.require(Due::FirstFrame);
    }

    pub(crate) fn run_anyway(&mut self) {
        // With some slack, so that the next small edit doesn't ask again.
        if let Some(HeldBack::Estimate(estimate)) = self.results.held_back.take() {
            self.patience = estimate.saturating_mul(2);
        }
        self.document.link.view.paused |= self.results.is_animated();
        self.require(Due::SameFrame);
    }

    pub(crate) fn saved(&mut self, opened: u64, path: PathBuf, text: String) {
        if opened == self.document.opened {
            self.document.file = Some(OnDisk { path, text, conflicts: false });
        }
    }

    pub(crate) fn changed_on_disk(&mut self, path: PathBuf, text: String) {
        let is_modified = self.document.is_modified() && self.document.source != text;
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

    fn change_setup(&mut self) {
        self.setup += 1;
        self.require(Due::SameFrame);
    }

    fn require(&mut self, due: Due) {
        self.due = self.due.max(Some(due));
    }

    /// Whether a run would bring the results up to date.
    pub(crate) fn wants_run(&self) -> bool {
        let may_run = self.results.pipeline.is_some() && self.results.held_back != Some(HeldBack::NeverFinished);
        may_run && (self.due.is_some() || self.controls.are_pending() || self.is_playing())
    }

    /// That run. `elapsed` is what the clock advances by, if it is playing.
    pub(crate) fn take_request(&mut self, elapsed: Duration) -> Option<Request> {
        let pipeline = self.results.pipeline.clone()?;
        let (stroke, pointer) = (self.controls.take_stroke(), self.controls.take_pointer());
        // A stroke goes on the frame that it was drawn on, and a restart comes before the steps that followed it.
        let may_advance = stroke.is_empty() && self.due != Some(Due::FirstFrame);
        let is_step = may_advance && self.controls.steps > 0;
        self.controls.steps -= u32::from(is_step);
        let advances = is_step || (may_advance && self.is_playing());
        let least = if advances { Due::NextFrame } else { Due::SameFrame };
        let due = self.due.take().max((advances || !stroke.is_empty()).then_some(least))?;
        if pointer.is_down != self.controls.is_down() {
            self.require(Due::SameFrame);
        }
        let is_drawing = due == Due::SameFrame && (self.is_drawing() || !stroke.is_empty());
        Some(Request {
            due,
            setup: self.setup,
            revision: self.results.revision,
            opened: self.document.opened,
            pipeline,
            link: Link::clone(&self.document),
            own: self.document.own.clone(),
            first: Moment { is_down: pointer.is_down && !is_drawing, ..pointer },
            elapsed: if self.is_playing() { elapsed.as_secs_f64() } else { 1.0 / 60.0 },
            stroke,
            patience: self.patience,
        })
    }

    pub(crate) fn finish(&mut self, report: Report) {
        self.results.finish(&self.document.source, report);
        self.find_picked();
    }
}
