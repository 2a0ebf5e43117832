//! The Footprint tab: the region of each producer that a picked pixel, and its workgroup, read.

mod sketch;

use std::sync::Arc;

use egui::{Frame, Margin, Painter, Panel, Ui};
use tintype_runtime::compiler::explain::{Footprint, Need, Storage};
use tintype_runtime::compiler::ir::interval::{Interval, Region};

use super::context::{InspectedRun, TabContext};
use super::memo::Memo;
use super::table::{self, Cell, Column, Table};
use super::{numbers, storage_colour};
use crate::context::AppHandle;
use crate::engine::{Axes, Picture};
use crate::model::Model;
use crate::theme::{MARGIN, Palette};
use crate::viewer::Mapping;
use crate::widgets;
use crate::worker::FindFootprint;
use sketch::Sketch;

/// With less room than this beside the whole table, the sketch goes above it.
const MIN_SKETCH_WIDTH: f32 = 180.0;

const COLUMNS: [Column; 4] = [
    Column { name: "Func", width: 0.0, rank: 0, tooltip: "Those in grey are read only by earlier kernels." },
    Column { name: "Pixel", width: 74.0, rank: 0, tooltip: "The box around what the pixel depends on." },
    Column {
        name: "Workgroup",
        width: 84.0,
        rank: 0,
        tooltip: "The same for all the pixels that its workgroup computes.",
    },
    Column { name: "Run", width: 90.0, rank: 1, tooltip: "The same for the whole run." },
];

/// A pixel of a Func, with the channels in view.
#[derive(Clone, PartialEq)]
struct Subject {
    func: String,
    points: Region,
    is_picked: bool,
}

struct Found {
    inspected: Arc<InspectedRun>,
    footprint: Footprint,
    /// Whether it is of another pixel, since the run doesn't need the subject.
    is_substitute: bool,
    subject: Subject,
}

/// A click on a row shows that producer in the viewer. The subject stays for as long as the viewer does.
struct Visit {
    subject: Subject,
    func: String,
    pick: Option<[i32; 2]>,
}

#[derive(Default)]
pub struct Footprints {
    found: Memo<(u64, Subject), Option<Found>>,
    /// The producer that was last pointed at.
    focus: Option<String>,
    visit: Option<Visit>,
}

impl Footprints {
    pub fn suspend(&mut self, is_outdated: bool) {
        self.found.suspend(is_outdated);
    }

    pub fn show(&mut self, ui: &mut Ui, tab: &mut TabContext) {
        let (model, inspected) = (tab.cx.model, tab.inspected.clone());
        let (view, ir) = (&model.document.view, inspected.run.pipeline.ir());
        let Some(picture) = &model.results.picture else { return };
        let named = |name: &str| ir.funcs.position(|func| func.name == name);
        let output = ir.outputs.iter().find(|output| Some(&output.name) == view.func.as_ref());
        let in_view = output.map(|output| output.func).or_else(|| named(view.func.as_ref()?));
        self.visit.take_if(|visit| {
            visit.pick != view.pick
                || named(&visit.subject.func).is_none()
                || in_view.is_none_or(|it| ir.funcs[it].name != visit.func)
        });
        let subject = self.visit.as_ref().map_or_else(|| subject(picture, model), |visit| visit.subject.clone());
        let found = self
            .found
            .get(ui, tab.cx, (tab.key(), subject.clone()), async move |app| find(&app, inspected, subject).await);
        let Some(found) = found else { return };
        let Some(found) = found else { return widgets::placeholder(ui, "The output has no pixels.") };
        let Found { inspected, footprint, .. } = found;
        let focus = focus(footprint, self.focus.as_deref());
        let beside = ui.available_width() - Table::full_width(&COLUMNS) - 2.0 * f32::from(MARGIN) - 1.0;
        let is_wide = beside >= MIN_SKETCH_WIDTH;
        if is_wide {
            let frame = Frame::new().inner_margin(Margin { left: 0, ..Margin::same(MARGIN) });
            let panel = Panel::right("footprint").frame(frame).resizable(false).show_separator_line(false);
            panel
                .exact_size(beside.min(ui.available_width() * 0.4))
                .show(ui, |ui| sketch::show(ui, footprint, focus, ui.available_size()));
        }
        let (pointed, clicked) = widgets::page(ui, "footprint", |ui| {
            widgets::note(ui, &caption(found));
            if !is_wide {
                ui.add_space(8.0);
                sketch::show(ui, footprint, focus, egui::vec2(ui.available_width(), 130.0));
            }
            ui.add_space(4.0);
            Table::show(ui, "Footprints", &COLUMNS, |ui, table| rows(ui, tab, table, inspected, footprint, focus))
        });
        if let Some(func) = clicked {
            self.visit = Some(Visit { subject: found.subject.clone(), func, pick: view.pick });
        }
        if let Some(name) = pointed.filter(|name| Some(name) != self.focus.as_ref()) {
            self.focus = Some(name);
            ui.ctx().request_repaint();
        }
    }

    /// Over the pixel's own Func this draws the footprint in the focused producer. Over a producer, it draws the
    /// footprint in that one.
    pub fn overlay(&self, painter: &Painter, mapping: &Mapping, shown: &str) {
        let Some(Some(Found { footprint, .. })) = self.found.latest() else { return };
        let Some(shown) = footprint.needs.iter().find(|need| need.name == shown) else { return };
        let own = &footprint.needs[0];
        let producer = if shown == own { focus(footprint, self.focus.as_deref()) } else { shown };
        Sketch::new(footprint, producer, shown, mapping.axes).paint_over_picture(painter, mapping);
    }
}

/// The picked pixel of the slice in view, or else the one in its middle.
fn subject(picture: &Picture, model: &Model) -> Subject {
    let (plane, picked) = (&picture.plane, model.view.picked.as_ref());
    let slice = plane.slice(&model.document.view);
    let range = |axis: usize| {
        let (origin, extent) = (plane.origin[axis], plane.extents()[axis] as i64);
        match origin + slice.start[axis] as i64 {
            first if plane.axes.channel == Some(axis) => Interval::from_extent(first, slice.channels as i64),
            first if plane.sliced().any(|sliced| sliced == axis) => Interval::point(first),
            _ => Interval::point(picked.map_or(origin + extent / 2, |picked| picked.coordinates[axis])),
        }
    };
    let func = picture.run.pipeline.ir().funcs[picture.func].name.clone();
    Subject { func, points: (0..plane.extents().len()).map(range).collect(), is_picked: picked.is_some() }
}

/// If the run doesn't need the subject, it takes the middle of the first output.
async fn find(app: &AppHandle, inspected: Arc<InspectedRun>, subject: Subject) -> Option<Found> {
    let (run, ir) = (&inspected.run, inspected.run.pipeline.ir());
    let ask = |func: &str, points| app.ask(FindFootprint { subject: run.subject(), func: func.into(), points });
    let own = ask(&subject.func, subject.points.clone()).await.ok()?;
    let is_substitute = own.is_none();
    let footprint = match own {
        Some(footprint) => footprint,
        None => {
            let func = &ir.funcs[ir.outputs[0].func].name;
            let (_, whole) = inspected.plan.regions.iter().find(|(name, _)| name == func)?;
            let channel = Axes::of(&Vec::from_iter(whole.iter().map(|range| range.extent() as usize))).channel;
            let middle = |(axis, &range): (usize, &Interval)| match channel == Some(axis) {
                true => range,
                false => Interval::point(range.lo + range.extent() / 2),
            };
            ask(func, whole.iter().enumerate().map(middle).collect()).await.ok()??
        }
    };
    Some(Found { inspected, footprint, is_substitute, subject })
}

/// The chosen producer, or else the furthest one that the workgroup reads and that lies on the pixel's own grid.
fn focus<'a>(footprint: &'a Footprint, chosen: Option<&str>) -> &'a Need {
    let (needs, own) = (&footprint.needs, &footprint.needs[0]);
    let is_aligned = |need: &&Need| sketch::matching_axes(own, need, sketch::axes(own)).is_some();
    let furthest = || needs.iter().rev().filter(is_aligned).min_by_key(|need| !need.is_direct);
    needs.iter().find(|need| Some(need.name.as_str()) == chosen).or_else(furthest).unwrap_or(own)
}

fn caption(Found { footprint, is_substitute, subject, .. }: &Found) -> String {
    let own = &footprint.needs[0];
    let workgroup = match (footprint.threads, own.storage) {
        (Some(threads), _) => format!("is in a workgroup of {} threads.", numbers::shape(threads)),
        (None, Storage::Input | Storage::Table) => "is read, and not computed.".into(),
        (None, _) => "is computed within another Func's loops, and so has no one workgroup.".into(),
    };
    let pixel = format!("`{}({})` {workgroup}", own.name, ranges(&own.by_points));
    match (is_substitute, subject.is_picked) {
        (true, _) => format!("The run doesn't need `{}({})`. {pixel}", subject.func, ranges(&subject.points)),
        (false, true) => pixel,
        (false, false) => format!("{pixel} Click the picture for another pixel."),
    }
}

/// Returns the name of the row that is pointed at, and of the one that is clicked.
fn rows(
    ui: &mut Ui,
    tab: &mut TabContext,
    table: &Table<4>,
    inspected: &InspectedRun,
    footprint: &Footprint,
    focus: &Need,
) -> (Option<String>, Option<String>) {
    let (palette, mut pointed, mut clicked) = (Palette::of(ui), None, None);
    for need in &footprint.needs {
        let colour = if need.is_direct || footprint.threads.is_none() { palette.text } else { palette.muted };
        let size = |region: Option<&Region>| Cell::new(region.map_or("–".into(), |region| size(region))).colour(colour);
        let name = Cell::new(&need.name).dot(storage_colour(palette, need.storage)).colour(colour);
        let cells = [name, size(Some(&need.by_points)), size(need.by_workgroup.as_ref()), size(Some(&need.by_run))];
        let response = table.row(ui, need == focus, cells);
        tab.link(&response, inspected, &[need.span]);
        // The viewer can't show a Func that a directive made.
        if response.clicked() && need.func.index() < inspected.run.pipeline.ir().funcs.len() {
            tab.show_func(inspected, need.func);
            clicked = Some(need.name.clone());
        }
        if response.hovered() || response.clicked() || response.has_focus() {
            pointed = Some(need.name.clone());
        }
        table::explain(&response, || {
            let regions = [
                ("Pixel", Some(&need.by_points)),
                ("Workgroup", need.by_workgroup.as_ref()),
                ("Run", Some(&need.by_run)),
            ];
            let line =
                |(who, region): (&str, Option<&Region>)| Some(format!("{who}: `{}({})`", need.name, ranges(region?)));
            regions.into_iter().filter_map(line).collect::<Vec<_>>().join("\n")
        });
    }
    (pointed, clicked)
}

fn size(region: &[Interval]) -> String {
    numbers::extents(
        region.iter().map(|range| if range.is_bounded() { range.extent().to_string() } else { "any".into() }),
    )
}

fn ranges(region: &[Interval]) -> String {
    let text = |range: &Interval| if range.extent() == 1 { range.lo.to_string() } else { range.to_string() };
    region.iter().map(text).collect::<Vec<_>>().join(", ")
}
