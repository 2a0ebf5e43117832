//! Seeing the schedule: its loops, code, graph, footprints and costs. A tab does its work only while it shows.

mod code;
mod compare;
mod costs;
mod derived;
mod export;
mod figures;
mod footprint;
mod graph;
mod loops;
mod profile;
mod schedule;
mod subject;
mod table;
mod text;

use std::sync::Arc;

use egui::{Color32, Painter, Ui};
use tintype_compiler::explain::Storage;
use tintype_runtime::Span;

use crate::model::Command;
use crate::theme::Palette;
use crate::viewer::Mapping;
use crate::{Shell, widgets};
use derived::Derived;
use subject::{Subject, View};

/// A dimension this short holds the channels of a pixel.
const MOST_CHANNELS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tab {
    Loops,
    Code,
    Graph,
    Footprint,
    Profile,
    Compare,
}

impl Tab {
    pub const ALL: [Tab; 6] = [Tab::Loops, Tab::Code, Tab::Graph, Tab::Footprint, Tab::Profile, Tab::Compare];

    pub fn name(self) -> &'static str {
        match self {
            Tab::Loops => "Loops",
            Tab::Code => "Code",
            Tab::Graph => "Graph",
            Tab::Footprint => "Footprint",
            Tab::Profile => "Profile",
            Tab::Compare => "Compare",
        }
    }
}

#[derive(Default)]
pub struct Insight {
    subject: Derived<u64, Result<Arc<Subject>, String>>,
    loops: loops::Loops,
    code: code::Code,
    graph: graph::Graph,
    footprint: footprint::Footprints,
    profile: profile::Profile,
    compare: compare::Compare,
    scheduler: schedule::Scheduler,
    /// The tab that was drawn since the last `update`, and the one before that.
    shown: [Option<Tab>; 2],
    /// The setup of the run at the last `update`.
    setup: Option<u64>,
    /// The parts of the text that the editor was last asked to mark.
    marked: Vec<Span>,
}

impl Insight {
    /// Called once a frame, whichever tab shows.
    pub fn update(&mut self, shell: &mut Shell) {
        self.scheduler.update(shell);
        self.shown = [None, self.shown[0]];
        let setup = shell.model.results.run.as_ref().map(|run| run.setup);
        let is_outdated = std::mem::replace(&mut self.setup, setup) != setup;
        for tab in Tab::ALL.into_iter().filter(|&tab| Some(tab) != self.shown[1]) {
            match tab {
                Tab::Loops => self.loops.rest(is_outdated),
                Tab::Code => self.code.rest(is_outdated),
                Tab::Graph => self.graph.rest(is_outdated),
                Tab::Footprint => self.footprint.rest(is_outdated),
                Tab::Profile => self.profile.rest(is_outdated),
                Tab::Compare => self.compare.rest(is_outdated),
            }
        }
        if self.shown[1].is_none() {
            self.subject.rest(is_outdated);
            self.mark(Vec::new(), shell);
        }
    }

    pub fn show(&mut self, tab: Tab, ui: &mut Ui, shell: &mut Shell) {
        self.shown[0] = Some(tab);
        let Some(run) = shell.model.results.run.clone() else {
            return widgets::placeholder(ui, "This fills in once the pipeline runs.");
        };
        let subject = match self.subject.get(ui, shell, run.setup, async move |_| Subject::new(run).map(Arc::new)) {
            Some(Ok(subject)) => subject.clone(),
            Some(Err(reason)) => return widgets::placeholder(ui, reason),
            None => return,
        };
        let mut view = View::new(&subject, shell);
        ui.scope(|ui| {
            if view.shell.model.results.picture_is_stale {
                ui.multiply_opacity(0.55);
            }
            match tab {
                Tab::Loops => self.loops.show(ui, &mut view, &mut self.scheduler),
                Tab::Code => self.code.show(ui, &mut view),
                Tab::Graph => self.graph.show(ui, &mut view),
                Tab::Footprint => self.footprint.show(ui, &mut view),
                Tab::Profile => self.profile.show(ui, &mut view, &mut self.scheduler),
                Tab::Compare => self.compare.show(ui, &mut view),
            }
        });
        let marked = view.marked;
        self.mark(marked, shell);
    }

    /// Draws over the picture.
    pub fn overlay(&mut self, painter: &Painter, mapping: &Mapping, shell: &mut Shell) {
        if let Some(picture) = &shell.model.results.picture
            && self.shown.contains(&Some(Tab::Footprint))
        {
            self.footprint.overlay(painter, mapping, &picture.run.pipeline.ir().funcs[picture.func].name);
        }
    }

    /// Adds its entries to the menu that saves things.
    pub fn export_menu(&mut self, ui: &mut Ui, shell: &mut Shell) {
        export::menu(ui, shell);
    }

    fn mark(&mut self, spans: Vec<Span>, shell: &mut Shell) {
        if self.marked != spans {
            self.marked.clone_from(&spans);
            shell.send(Command::Mark(spans));
        }
    }
}

/// A kind of storage has one colour in every tab.
fn storage_colour(palette: &Palette, storage: Storage) -> Color32 {
    match storage {
        Storage::Input | Storage::Table => palette.series[1],
        Storage::Buffer => palette.series[0],
        Storage::Workgroup => palette.series[2],
        Storage::Registers => palette.series[3],
        Storage::Inline => palette.faint,
    }
}

/// The dimensions that would run across and down a picture: the first two that are too long to be channels.
/// An index past the last dimension stands for one that is missing.
fn picture_axes(extents: impl ExactSizeIterator<Item = usize>) -> [usize; 2] {
    let rank = extents.len();
    let mut long = extents.enumerate().filter(|&(_, extent)| extent > MOST_CHANNELS).map(|(dimension, _)| dimension);
    long.next().zip(long.next()).filter(|_| rank > 2).map_or([0, 1], Into::into)
}
