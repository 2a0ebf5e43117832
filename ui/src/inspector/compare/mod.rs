//! The Compare tab: a pinned version beside the current one, with their times and the difference of their outputs.

mod difference;

use std::sync::Arc;

use egui::{Align, Color32, ColorImage, Layout, Rect, Sense, TextureHandle, TextureOptions, Ui, pos2, vec2};
use tintype_runtime::Error;
use tintype_runtime::bench::Timing;
use tintype_runtime::info::units::pluralize;

use super::context::{InspectedRun, TabContext};
use super::costs::{CostSummary, Costs};
use super::memo::Memo;
use super::numbers;
use super::table::{at_right, bar, headline};
use crate::engine::Run;
use crate::model::{Command, Document, NewDocument};
use crate::theme::{Palette, RADIUS};
use crate::widgets::{self, Icon};
use difference::{Difference, difference, thumbnail};

/// Timings of one version differ by about this much, even on a quiet device.
const NOISE: f64 = 1.03;
const EQUAL: &str = "As fast as the pinned one";
/// From this width the difference stands beside the two versions, and not under them.
const WIDE: f32 = 520.0;

#[derive(Default)]
pub struct Compare {
    pinned: Option<Pinned>,
    costs: Costs,
}

struct Pinned {
    inspected: Arc<InspectedRun>,
    costs: Costs,
    outputs: Memo<u64, Result<Outputs, String>>,
}

/// The output that differs the most.
struct Outputs {
    /// `None` if the pipeline has only one output.
    name: Option<String>,
    pictures: [Option<TextureHandle>; 2],
    difference: Result<(Difference, TextureHandle), String>,
}

impl Compare {
    pub fn suspend(&mut self, is_outdated: bool) {
        self.costs.suspend(is_outdated);
        self.pinned.iter_mut().for_each(|pinned| pinned.costs.suspend(false));
    }

    pub fn show(&mut self, ui: &mut Ui, tab: &mut TabContext) {
        let pin = |tab: &TabContext| Pinned {
            inspected: tab.inspected.clone(),
            costs: Costs::default(),
            outputs: Memo::default(),
        };
        let Some(pinned) = &mut self.pinned else {
            if invitation(ui) {
                self.pinned = Some(pin(tab));
            }
            return;
        };
        let (runs, context) = ([&pinned.inspected, tab.inspected].map(|it| it.run.clone()), ui.ctx().clone());
        let outputs = pinned.outputs.get(ui, tab.cx, tab.key(), async move |_| {
            compare_outputs(&context, &runs).await.map_err(|error| error.to_string())
        });
        // The pinned version is timed again after each change, since a device's speed drifts.
        pinned.costs.attempts = tab.key();
        let old = pinned.costs.get(ui, tab.cx, &pinned.inspected);
        // One at a time, so that neither timing disturbs the other.
        let is_pinned = tab.key() == pinned.inspected.run.setup_id;
        let is_free = !is_pinned && old.as_ref().is_some_and(|old| old.is_timed);
        let new = if is_free { self.costs.get(ui, tab.cx, tab.inspected) } else { None };
        let versions = [old.as_ref(), if is_pinned { old.as_ref() } else { new.as_ref() }];

        let (mut pins, mut unpins) = (false, false);
        bar(ui, |ui| {
            let (text, colour) = verdict(versions, is_pinned, Palette::of(ui));
            ui.label(egui::RichText::new(text).font(crate::theme::semibold(13.0)).color(colour));
            at_right(ui, |ui| {
                let has_room = ui.available_width() > 330.0;
                let button =
                    |ui: &mut Ui, icon, name| widgets::quiet_button(icon, name).with_text(has_room).show(ui).clicked();
                unpins = button(ui, Icon::Close, "Unpin");
                pins = !is_pinned && button(ui, Icon::Pin, "Pin this one");
                if !tab.is_in_editor(&pinned.inspected) && button(ui, Icon::Restart, "Restore its text") {
                    tab.cx.send(restore(&pinned.inspected.run, &tab.cx.model.document));
                }
            });
        });
        let height = (ui.available_height() - 112.0).max(110.0);
        widgets::page(ui, "compare", |ui| columns(ui, versions, outputs, height));
        if pins || unpins {
            self.pinned = pins.then(|| pin(tab));
        }
    }
}

/// In the same document, restoring is an edit. Any other document is kept as a draft, and the pinned one is opened.
fn restore(pinned: &Run, document: &Document) -> Command {
    if pinned.document_id == document.id {
        return Command::Edit(pinned.source.to_string());
    }
    let mut link = pinned.link.clone();
    link.view.tab.clone_from(&document.view.tab);
    Command::open(NewDocument { own_files: pinned.own_files.clone(), ..link.into() })
}

fn invitation(ui: &mut Ui) -> bool {
    let area = ui.available_rect_before_wrap();
    let middle = Rect::from_center_size(area.center(), vec2((area.width() - 32.0).min(340.0), area.height().min(90.0)));
    let mut ui = ui.new_child(egui::UiBuilder::new().max_rect(middle).layout(Layout::top_down(Align::Center)));
    widgets::note(
        &mut ui,
        "Keep this version, then change the text or a slider to see what that does to its time and its picture.",
    );
    ui.add_space(6.0);
    widgets::primary_button(&mut ui, "Pin this version").clicked()
}

fn verdict(versions: [Option<&CostSummary>; 2], is_pinned: bool, palette: &Palette) -> (String, Color32) {
    let timings = versions.map(|summary| Some(&summary.filter(|summary| summary.is_timed)?.timed()?.timing));
    let spans = |timing: &Timing, time| {
        timing.batches.iter().any(|&batch| batch <= time) && timing.batches.iter().any(|&batch| batch >= time)
    };
    match timings {
        _ if is_pinned => ("Pinned. Now change something.".into(), palette.muted),
        [Some(old), Some(new)] => match old.median.div_duration_f64(new.median) {
            _ if spans(old, new.median) && spans(new, old.median) => (EQUAL.into(), palette.text),
            ratio if ratio > NOISE => (format!("{} as fast as the pinned one", numbers::times(ratio)), palette.good),
            ratio if ratio < 1.0 / NOISE => {
                (format!("{} as slow as the pinned one", numbers::times(1.0 / ratio)), palette.error)
            }
            _ => (EQUAL.into(), palette.text),
        },
        _ if versions.iter().all(|summary| summary.is_some_and(|summary| summary.is_timed)) => {
            ("Not timed".into(), palette.muted)
        }
        _ => ("Timing…".into(), palette.muted),
    }
}

fn columns(ui: &mut Ui, versions: [Option<&CostSummary>; 2], outputs: Option<&Result<Outputs, String>>, height: f32) {
    let pictures = outputs.and_then(|outputs| outputs.as_ref().ok()).map(|outputs| &outputs.pictures);
    let is_wide = ui.available_width() >= WIDE;
    ui.spacing_mut().item_spacing = vec2(14.0, 2.0);
    ui.columns(if is_wide { 3 } else { 2 }, |columns| {
        for (side, name) in ["Pinned", "Current"].into_iter().enumerate() {
            version(&mut columns[side], name, versions[side]);
            picture(&mut columns[side], pictures.and_then(|pictures| pictures[side].as_ref()), height);
        }
        if is_wide {
            show_difference(&mut columns[2], outputs, height);
        }
    });
    if !is_wide {
        ui.add_space(14.0);
        show_difference(ui, outputs, 240.0);
    }
}

fn version(ui: &mut Ui, name: &str, summary: Option<&CostSummary>) {
    let palette = Palette::of(ui);
    let time = match summary.and_then(|summary| summary.report) {
        Some(Ok(report)) => numbers::time(report.timing.median),
        Some(Err(_)) => "–".into(),
        None => "…".into(),
    };
    let response = headline(
        ui,
        name,
        &time,
        if summary.is_some_and(|summary| summary.is_timed) { palette.text } else { palette.faint },
    );
    if let Some(Err(reason)) = summary.and_then(|summary| summary.report) {
        response.on_hover_text(reason);
    }
    let costs = |summary: &CostSummary| {
        format!("{}, {} moved", pluralize(summary.work.len(), "kernel"), numbers::bytes(summary.bytes_moved()))
    };
    caption(ui, &summary.map(costs).unwrap_or_default());
}

fn show_difference(ui: &mut Ui, outputs: Option<&Result<Outputs, String>>, height: f32) {
    let palette = Palette::of(ui);
    let name = outputs.and_then(|outputs| outputs.as_ref().ok()?.name.as_ref());
    let title = name.map_or("Largest difference".into(), |name| format!("Largest difference, in {name}"));
    match outputs.map(|outputs| outputs.as_ref().and_then(|outputs| outputs.difference.as_ref())) {
        None => _ = headline(ui, &title, "…", palette.faint),
        Some(Err(reason)) => {
            headline(ui, &title, "–", palette.faint);
            widgets::note(ui, reason);
        }
        Some(Ok((Difference { differing: 0, .. }, heat))) => {
            headline(ui, &title, "None", palette.good);
            caption(ui, "Every value is the same");
            picture(ui, Some(heat), height);
        }
        Some(Ok((Difference { largest, coordinates, differing, values, spot, .. }, heat))) => {
            let number = match *largest {
                whole if whole.fract() == 0.0 && whole < 1e10 => whole.to_string(),
                plain if (0.01..1e4).contains(&plain) => format!("{plain:.4}"),
                other => format!("{other:.2e}"),
            };
            headline(ui, &title, &number, palette.text);
            let coordinates: Vec<String> = coordinates.iter().map(usize::to_string).collect();
            caption(
                ui,
                &format!(
                    "At ({}); {} of {} differ",
                    coordinates.join(", "),
                    numbers::count(*differing as u64),
                    numbers::count(*values as u64)
                ),
            );
            if let Some(rect) = picture(ui, Some(heat), height) {
                ui.painter().circle_stroke(
                    rect.min + *spot * rect.size(),
                    6.0,
                    egui::Stroke::new(1.25, Color32::WHITE),
                );
            }
        }
    }
}

fn caption(ui: &mut Ui, text: &str) {
    ui.add(egui::Label::new(egui::RichText::new(text).small().weak()).truncate());
    ui.add_space(8.0);
}

fn picture(ui: &mut Ui, texture: Option<&TextureHandle>, max_height: f32) -> Option<Rect> {
    let texture = texture?;
    let size =
        texture.resolution_vec2() * (vec2(ui.available_width(), max_height) / texture.resolution_vec2()).min_elem();
    let (_, response) = ui.allocate_exact_size(vec2(ui.available_width(), size.y.max(24.0)), Sense::hover());
    let rect =
        Rect::from_min_max(response.rect.min, pos2(response.rect.left() + size.x.max(24.0), response.rect.bottom()));
    egui::Image::new(texture).corner_radius(RADIUS).paint_at(ui, rect);
    Some(rect)
}

/// Outputs are paired by name, or else by their order.
async fn compare_outputs(context: &egui::Context, [old, new]: &[Arc<Run>; 2]) -> Result<Outputs, Error> {
    let mut pairs = Vec::new();
    for (index, port) in new.pipeline.outputs().iter().enumerate() {
        let partner = old.pipeline.outputs().iter().position(|other| other.name == port.name).unwrap_or(index);
        let Some(before) = old.outputs.get(partner) else { continue };
        let arrays = [before.read().await?, new.outputs[index].read().await?];
        let found = match arrays.each_ref().map(|array| array.extents()) {
            [was, is] if was == is => Ok(difference(&arrays[0], &arrays[1])),
            [was, is] => Err(format!("The output was {}, and is now {}.", numbers::extents(was), numbers::extents(is))),
        };
        pairs.push(([&old.pipeline.outputs()[partner], port], arrays, found));
    }
    let size = |found: &Result<Difference, String>| found.as_ref().map_or(f64::INFINITY, |found| found.largest);
    let (ports, arrays, found) =
        pairs.into_iter().rev().max_by(|a, b| size(&a.2).total_cmp(&size(&b.2))).expect("a pipeline has an output");
    let load = |image: ColorImage| context.load_texture("comparison", image, TextureOptions::LINEAR);
    Ok(Outputs {
        name: (new.outputs.len() > 1).then(|| ports[1].name.clone()),
        pictures: [0, 1].map(|side| thumbnail(&arrays[side], ports[side]).map(load)),
        difference: found.map(|mut found| {
            let heat = load(std::mem::take(&mut found.picture));
            (found, heat)
        }),
    })
}
