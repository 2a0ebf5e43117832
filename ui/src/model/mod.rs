//! The playground's state, and the commands that change it.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use tintype_runtime::{Backend, Pipeline, Prints, Span};

use crate::ide::{self, Problem};
use crate::insight;
use crate::knob::Knob;
use crate::run::Run;
use crate::worker::{Picture, Report, Request};

pub enum Command {
    /// Replaces the whole text.
    Edit(String),
    SetParam {
        name: String,
        value: f64,
    },
    /// Asks the editor to go to a byte of the text, or says that it has.
    Reveal(Option<usize>),
    /// Replaces the parts of the text whose lines are highlighted.
    Mark(Vec<Span>),
    /// The byte that the editor's cursor is at.
    Cursor(Option<usize>),
    Pick(Option<Picked>),
    ShowTab(Tab),
    Notify(Notice),
    Finish(Report),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tab {
    /// A tab only where there is no room for it beside the picture.
    Source,
    #[default]
    Inputs,
    Insight(insight::Tab),
    Console,
}

/// A point that was clicked in the viewer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Picked {
    /// The name of a Func in the IR.
    pub func: String,
    /// One coordinate for each of its dimensions.
    pub place: Vec<i64>,
}

/// A message about something other than the text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub text: String,
    /// An error stays until it is dismissed.
    pub is_error: bool,
}

impl Notice {
    pub fn done(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_error: false }
    }

    pub fn error(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_error: true }
    }
}

pub struct Model {
    pub document: Document,
    pub results: Results,
    pub view: View,
    pub backend: Backend,
}

/// What the user has made.
#[derive(Default)]
pub struct Document {
    pub source: String,
    /// The params that were moved from their defaults.
    params: BTreeMap<String, f64>,
}

/// What the compiler and the device made of the document.
#[derive(Default)]
pub struct Results {
    /// Counts the edits of the text.
    pub revision: u64,
    /// `None` while the text is broken.
    pub pipeline: Option<Pipeline>,
    /// The last that succeeded, which may be for an older text.
    pub run: Option<Arc<Run>>,
    needs_run: bool,
    text_problems: Vec<Problem>,
    /// These stay until the next run ends, so that they don't flicker at each key.
    run_problems: Vec<Problem>,
    /// From the last text that parsed.
    pub knobs: Vec<Knob>,
    /// From the last run that gave one.
    pub picture: Option<Picture>,
    /// Whether a later text or run has failed.
    pub picture_is_stale: bool,
    pub prints: Prints,
}

/// What is neither saved nor computed.
#[derive(Default)]
pub struct View {
    /// The byte that the editor should go to.
    pub reveal: Option<usize>,
    pub marked: Vec<Span>,
    pub cursor: Option<usize>,
    pub picked: Option<Picked>,
    pub tab: Tab,
    pub notice: Option<Notice>,
}

impl Document {
    pub fn value(&self, knob: &Knob) -> f64 {
        self.params.get(&knob.name).copied().unwrap_or(knob.default)
    }
}

impl Results {
    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        self.run_problems.iter().chain(&self.text_problems)
    }
}

impl Model {
    pub fn new(source: &str, backend: Backend) -> Self {
        let mut model =
            Self { document: Document::default(), results: Results::default(), view: View::default(), backend };
        model.edit(source.to_owned());
        model
    }

    pub fn apply(&mut self, command: Command) {
        match command {
            Command::Edit(source) => self.edit(source),
            Command::SetParam { name, value } => self.set_param(name, value),
            Command::Reveal(place) => self.view.reveal = place,
            Command::Mark(spans) => self.view.marked = spans,
            Command::Cursor(place) => self.view.cursor = place,
            Command::Pick(picked) => self.view.picked = picked,
            Command::ShowTab(tab) => self.view.tab = tab,
            Command::Notify(notice) => self.view.notice = Some(notice),
            Command::Finish(report) => self.finish(report),
        }
    }

    /// The run that would bring the results up to date, unless it has been asked for already.
    pub fn take_request(&mut self) -> Option<Request> {
        let results = &mut self.results;
        let pipeline = results.pipeline.as_ref().filter(|_| results.needs_run)?.clone();
        results.needs_run = false;
        let moved = |knob: &Knob| Some((knob.name.clone(), knob.argument(*self.document.params.get(&knob.name)?)));
        Some(Request {
            revision: results.revision,
            source: self.document.source.as_str().into(),
            pipeline,
            params: results.knobs.iter().filter_map(moved).collect(),
        })
    }

    fn edit(&mut self, source: String) {
        self.results.revision += 1;
        match Pipeline::parse(&source) {
            Ok(pipeline) => {
                self.replace_knobs(pipeline.params().iter().map(Knob::new).collect());
                self.results.text_problems = ide::problems(&source, pipeline.warnings());
                self.results.pipeline = Some(pipeline);
                self.results.needs_run = true;
            }
            Err(error) => {
                self.results.text_problems = ide::problems(&source, &error.diagnostics);
                self.results.run_problems.clear();
                self.results.pipeline = None;
                self.results.picture_is_stale = true;
            }
        }
        self.document.source = source;
    }

    /// A control keeps its value until its declaration is edited. Then the text wins.
    fn replace_knobs(&mut self, knobs: Vec<Knob>) {
        for changed in self.results.knobs.iter().filter(|old| !knobs.contains(old)) {
            self.document.params.remove(&changed.name);
        }
        self.results.knobs = knobs;
    }

    fn set_param(&mut self, name: String, value: f64) {
        if let Some(knob) = self.results.knobs.iter().find(|knob| knob.name == name) {
            self.document.params.insert(name, knob.nearest(value));
            self.results.needs_run = true;
        }
    }

    /// Drops a report on an older text. One with older params is shown, or a dragged slider would show nothing.
    fn finish(&mut self, report: Report) {
        let results = &mut self.results;
        if report.revision != results.revision {
            return;
        }
        results.run_problems = ide::problems(&self.document.source, &report.diagnostics);
        results.prints = report.prints;
        results.run = report.run.or(results.run.take());
        results.picture_is_stale = report.picture.is_none();
        results.picture = report.picture.or(results.picture.take());
    }
}
