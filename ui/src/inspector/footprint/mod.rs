//! The Footprint tab: the region of each producer that a picked pixel, and its workgroup, read.

mod sketch;

use std::sync::Arc;

use egui::{Frame, Margin, Painter, Panel, Ui};
use tintype_runtime::compiler::explain::{self, Footprint, Need};
use tintype_runtime::compiler::ir::interval::{Interval, Region};

use super::context::{InspectedRun, TabContext};
use super::memo::Memo;
use super::table::{Cell, Column, Table};
use super::{MAX_CHANNELS, numbers, storage_colour};
use crate::model::Picked;
use crate::theme::{MARGIN, Palette};
use crate::viewer::Mapping;
use crate::widgets;
use sketch::Sketch;

/// From this width the sketch stands beside the table.
const WIDE: f32 = 560.0;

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

type Found = (Arc<InspectedRun>, Footprint);

#[derive(Default)]
pub struct Footprints {
    found: Memo<(u64, Option<Picked>), Option<Found>>,
    /// The producer that was last pointed at.
    focus: Option<String>,
    /// The pick is kept when the viewer switches to a producer, until the next click.
    picked: Option<Picked>,
    clicked: Option<[i32; 2]>,
}

impl Footprints {
    pub fn suspend(&mut self, is_outdated: bool) {
        self.found.suspend(is_outdated);
    }

    pub fn show(&mut self, ui: &mut Ui, tab: &mut TabContext) {
        let model = tab.cx.model;
        let is_new = std::mem::replace(&mut self.clicked, model.document.view.pick) != self.clicked;
        let is_same_func = model.view.picked.iter().zip(&self.picked).any(|(new, old)| new.func == old.func);
        if is_new || is_same_func || self.picked.is_none() {
            self.picked.clone_from(&model.view.picked);
        }
        let (inspected, picked) = (tab.inspected.clone(), self.picked.clone());
        let key = (tab.key(), picked.clone());
        let found = self.found.get(ui, tab.cx, key, async move |_| {
            let footprint = picked.and_then(|picked| find(&inspected, &picked.func, Some(&picked.coordinates)));
            let ir = inspected.run.pipeline.ir();
            let footprint = footprint.or_else(|| find(&inspected, &ir.funcs[ir.outputs[0].func].name, None))?;
            Some((inspected, footprint))
        });
        let Some(found) = found else { return };
        let Some((inspected, footprint)) = found else { return widgets::placeholder(ui, "The output has no pixels.") };
        let focus = focus(footprint, self.focus.as_deref());
        let is_wide = ui.available_width() >= WIDE;
        if is_wide {
            let frame = Frame::new().inner_margin(Margin { left: 0, ..Margin::same(MARGIN) });
            let panel = Panel::right("footprint").frame(frame).resizable(false).show_separator_line(false);
            panel
                .exact_size(ui.available_width() * 0.4)
                .show(ui, |ui| sketch::show(ui, footprint, focus, ui.available_size()));
        }
        let pointed = widgets::page(ui, "footprint", |ui| {
            widgets::note(ui, &caption(footprint, self.picked.is_some()));
            if !is_wide {
                ui.add_space(8.0);
                sketch::show(ui, footprint, focus, egui::vec2(ui.available_width(), 130.0));
            }
            ui.add_space(4.0);
            table(ui, tab, inspected, footprint, focus)
        });
        if let Some(name) = pointed.filter(|name| Some(name) != self.focus.as_ref()) {
            self.focus = Some(name);
            ui.ctx().request_repaint();
        }
    }

    /// Over the pixel's own Func this draws the footprint in the focused producer. Over a producer, it draws the
    /// footprint in that one.
    pub fn overlay(&self, painter: &Painter, mapping: &Mapping, shown: &str) {
        let Some(Some((_, footprint))) = self.found.latest() else { return };
        let Some(shown) = footprint.needs.iter().find(|need| need.name == shown) else { return };
        let own = &footprint.needs[0];
        let producer = if shown == own { focus(footprint, self.focus.as_deref()) } else { shown };
        Sketch::new(footprint, producer, shown, mapping.axes).paint_over_picture(painter, mapping);
    }
}

/// Without `coordinates`, it takes the centre of the Func.
fn find(inspected: &InspectedRun, func: &str, coordinates: Option<&[i64]>) -> Option<Footprint> {
    let whole = explain::needed_region(inspected.compiled(), func)?;
    let range = |(dimension, &range): (usize, &Interval)| match coordinates {
        _ if whole.len() > 2 && range.extent() <= MAX_CHANNELS as i64 => Some(range),
        Some(coordinates) => coordinates.get(dimension).copied().map(Interval::point),
        None => Some(Interval::point(range.lo + range.extent() / 2)),
    };
    explain::footprint(inspected.compiled(), func, &whole.iter().enumerate().map(range).collect::<Option<Region>>()?)
}

/// The chosen producer, or else the furthest one that the workgroup reads and that lies on the pixel's own grid.
fn focus<'a>(footprint: &'a Footprint, chosen: Option<&str>) -> &'a Need {
    let (needs, own) = (&footprint.needs, &footprint.needs[0]);
    let is_aligned = |need: &&Need| sketch::matching_axes(own, need, sketch::axes(own)).is_some();
    let furthest = || needs.iter().rev().filter(is_aligned).min_by_key(|need| !need.is_direct);
    needs.iter().find(|need| Some(need.name.as_str()) == chosen).or_else(furthest).unwrap_or(own)
}

fn caption(footprint: &Footprint, is_picked: bool) -> String {
    let own = &footprint.needs[0];
    let pixel = format!("`{}({})`", own.name, ranges(&own.by_points));
    let workgroup = match footprint.threads {
        Some(threads) => format!("is in a workgroup of {} threads.", numbers::shape(threads)),
        None => "has no kernel of its own, and so no one workgroup.".into(),
    };
    format!("{pixel} {workgroup}{}", if is_picked { "" } else { " Click the picture for another pixel." })
}

/// Returns the name of the row that is pointed at.
fn table(
    ui: &mut Ui,
    tab: &mut TabContext,
    inspected: &InspectedRun,
    footprint: &Footprint,
    focus: &Need,
) -> Option<String> {
    let (palette, table, mut pointed) = (Palette::of(ui), Table::new(ui, &COLUMNS), None);
    for need in &footprint.needs {
        let colour = if need.is_direct || footprint.threads.is_none() { palette.text } else { palette.muted };
        let size = |region: Option<&Region>| Cell::new(region.map_or("–".into(), |region| size(region))).colour(colour);
        let name = Cell::new(&need.name).dot(storage_colour(palette, need.storage)).colour(colour);
        let cells = [name, size(Some(&need.by_points)), size(need.by_workgroup.as_ref()), size(Some(&need.by_run))];
        let response = table.row(ui, need == focus, cells);
        tab.link(&response, inspected, &[need.span]);
        if response.clicked() {
            tab.show_func(inspected, need.func);
        }
        if response.hovered() || response.clicked() || response.has_focus() {
            pointed = Some(need.name.clone());
        }
        response.on_hover_ui_at_pointer(|ui| {
            let regions = [
                ("Pixel", Some(&need.by_points)),
                ("Workgroup", need.by_workgroup.as_ref()),
                ("Run", Some(&need.by_run)),
            ];
            let line =
                |(who, region): (&str, Option<&Region>)| Some(format!("{who}: `{}({})`", need.name, ranges(region?)));
            widgets::note(ui, &regions.into_iter().filter_map(line).collect::<Vec<_>>().join("\n"));
        });
    }
    pointed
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
