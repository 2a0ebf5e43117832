//! The tabs that explain the schedule: its loops, code, graph, footprints and costs. A tab does its work only while it
//! is visible.

mod code;
mod compare;
mod context;
mod costs;
mod emit;
mod export;
mod footprint;
mod graph;
mod kernels;
mod loops;
mod memo;
mod numbers;
mod profile;
mod schedule_bar;
mod table;
mod text;

use std::sync::Arc;

use egui::{Color32, Painter, Ui};
use tintype_runtime::Span;
use tintype_runtime::compiler::explain::Storage;

use crate::context::PanelContext;
use crate::engine::MAX_CHANNELS;
use crate::model::{Command, InspectorTab};
use crate::theme::Palette;
use crate::viewer::{Mapping, ViewerExtension};
use crate::widgets;
use context::{InspectedRun, TabContext};
use memo::Memo;

#[derive(Default)]
pub struct Inspector {
    inspected: Memo<u64, Result<Arc<InspectedRun>, String>>,
    loops: loops::Loops,
    code: code::Code,
    graph: graph::Graph,
    footprint: footprint::Footprints,
    profile: profile::Profile,
    compare: compare::Compare,
    schedule_bar: schedule_bar::ScheduleBar,
    /// The tab that was drawn since the last `update`, and the one before that.
    shown: [Option<InspectorTab>; 2],
    /// The run's `setup_id` at the last `update`.
    setup_id: Option<u64>,
    /// The spans that the editor was last asked to mark.
    marked: Vec<Span>,
}

impl Inspector {
    /// Called once a frame, whichever tab shows.
    pub fn update(&mut self, cx: &mut PanelContext) {
        self.schedule_bar.update(cx);
        self.shown = [None, self.shown[0]];
        let setup_id = cx.model.results.exact_run.as_ref().map(|run| run.setup_id);
        let is_outdated = std::mem::replace(&mut self.setup_id, setup_id) != setup_id;
        for tab in InspectorTab::ALL.into_iter().filter(|&tab| Some(tab) != self.shown[1]) {
            match tab {
                InspectorTab::Loops => self.loops.suspend(is_outdated),
                InspectorTab::Code => self.code.suspend(is_outdated),
                InspectorTab::Graph => self.graph.suspend(is_outdated),
                InspectorTab::Footprint => self.footprint.suspend(is_outdated),
                InspectorTab::Profile => self.profile.suspend(is_outdated),
                InspectorTab::Compare => self.compare.suspend(is_outdated),
            }
        }
        if self.shown[1].is_none() {
            self.inspected.suspend(is_outdated);
            self.mark(Vec::new(), cx);
        }
    }

    pub fn show(&mut self, tab: InspectorTab, ui: &mut Ui, cx: &mut PanelContext) {
        self.shown[0] = Some(tab);
        let Some(run) = cx.model.results.exact_run.clone() else {
            return widgets::placeholder(ui, "This fills in once the pipeline runs.");
        };
        let inspected = match self
            .inspected
            .get(ui, cx, run.setup_id, async move |app| InspectedRun::new(&app, run).await.map(Arc::new))
        {
            Some(Ok(inspected)) => inspected.clone(),
            Some(Err(reason)) => return widgets::placeholder(ui, reason),
            None => return,
        };
        let mut context = TabContext::new(&inspected, cx);
        ui.scope(|ui| {
            if context.cx.model.results.picture_is_stale {
                ui.multiply_opacity(0.55);
            }
            match tab {
                InspectorTab::Loops => self.loops.show(ui, &mut context, &mut self.schedule_bar),
                InspectorTab::Code => self.code.show(ui, &mut context),
                InspectorTab::Graph => self.graph.show(ui, &mut context),
                InspectorTab::Footprint => self.footprint.show(ui, &mut context),
                InspectorTab::Profile => self.profile.show(ui, &mut context, &mut self.schedule_bar),
                InspectorTab::Compare => self.compare.show(ui, &mut context),
            }
        });
        let marked = context.marked;
        self.mark(marked, cx);
    }

    fn mark(&mut self, spans: Vec<Span>, cx: &mut PanelContext) {
        if self.marked != spans {
            self.marked.clone_from(&spans);
            cx.send(Command::Mark(spans));
        }
    }
}

impl ViewerExtension for Inspector {
    fn overlay(&mut self, painter: &Painter, mapping: &Mapping, cx: &mut PanelContext) {
        if let Some(picture) = &cx.model.results.picture
            && self.shown.contains(&Some(InspectorTab::Footprint))
        {
            self.footprint.overlay(painter, mapping, &picture.run.pipeline.ir().funcs[picture.func].name);
        }
    }

    fn export_menu(&mut self, ui: &mut Ui, cx: &mut PanelContext) {
        export::menu(ui, cx);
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
    let mut long = extents.enumerate().filter(|&(_, extent)| extent > MAX_CHANNELS).map(|(dimension, _)| dimension);
    long.next().zip(long.next()).filter(|_| rank > 2).map_or([0, 1], Into::into)
}
