//! The Compare tab: a pinned version beside the current one, with their times and the difference of their outputs.

mod difference;
mod outputs;
mod verdict;

use std::sync::Arc;

use egui::{Align, Color32, Layout, Rect, Role, Sense, TextureHandle, Ui, WidgetInfo, pos2, vec2};
use tintype_runtime::FrameState;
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
use difference::Difference;
use outputs::Outputs;
use verdict::{Spread, verdict};

/// From this width the difference stands beside the two versions, and not under them.
const WIDE: f32 = 520.0;
const HEAT_MAP: &str = "Heat map of the difference";

#[derive(Default)]
pub struct Compare {
    pinned: Option<Pinned>,
    costs: Costs,
}

struct Pinned {
    inspected: Arc<InspectedRun>,
    /// The frame that was on screen, which may be later than the inspected one.
    frame: Arc<Run>,
    costs: Costs,
    /// Its timing from before the current version's, and the `setup_id` and attempt of that.
    earlier: Option<(Timing, (u64, u64))>,
    /// By the `setup_id`, and the frame unless that is playing.
    outputs: Memo<(u64, Option<FrameState>), Result<Outputs, String>>,
}

impl Compare {
    pub fn suspend(&mut self, is_outdated: bool) {
        self.costs.suspend(is_outdated);
        self.pinned.iter_mut().for_each(|pinned| pinned.costs.suspend(false));
    }

    pub fn show(&mut self, ui: &mut Ui, tab: &mut TabContext) {
        let (model, inspected) = (tab.cx.model, tab.inspected);
        let frame = model.results.exact_run.as_ref().filter(|run| run.setup_id == tab.key()).unwrap_or(&inspected.run);
        let pin = || {
            let (costs, earlier, outputs) = Default::default();
            Pinned { inspected: inspected.clone(), frame: frame.clone(), costs, earlier, outputs }
        };
        let Some(pinned) = &mut self.pinned else {
            self.pinned = invitation(ui).then(pin);
            return;
        };
        let is_pinned = tab.key() == pinned.frame.setup_id;
        pinned.time_around((!is_pinned).then_some(&mut self.costs), ui, tab);
        let (runs, context) = ([pinned.frame.clone(), frame.clone()], ui.ctx().clone());
        let key = (tab.key(), (!model.is_playing()).then_some(frame.frame_state));
        let outputs = pinned.outputs.get(ui, tab.cx, key, async move |_| {
            outputs::compare(&context, &runs).await.map_err(|error| error.to_string())
        });
        let (old, new) = (pinned.costs.summary(&pinned.inspected), self.costs.summary(inspected));
        let versions = [old.as_ref(), if is_pinned { old.as_ref() } else { new.as_ref() }];
        let earlier = [pinned.earlier.as_ref().map(|(timing, _)| timing), None];
        let spreads = [0, 1].map(|side| Spread::of(versions[side]?, earlier[side]));
        let is_timed = !is_pinned && versions.iter().all(|summary| summary.is_some_and(|summary| summary.is_timed));

        let (mut pins, mut unpins, mut again) = (false, false, false);
        bar(ui, |ui| {
            let (text, colour) = match is_pinned {
                true => ("Pinned. Now change something.".into(), Palette::of(ui).muted),
                false => verdict(versions, spreads, Palette::of(ui)),
            };
            ui.label(egui::RichText::new(text).font(crate::theme::semibold(13.0)).color(colour));
            at_right(ui, |ui| {
                let has_room = ui.available_width() > 370.0;
                let button =
                    |ui: &mut Ui, icon, name| widgets::quiet_button(icon, name).with_text(has_room).show(ui).clicked();
                unpins = button(ui, Icon::Close, "Unpin");
                pins = !(is_pinned && frame.frame_state == pinned.frame.frame_state)
                    && button(ui, Icon::Pin, "Pin this one");
                if !tab.is_in_editor(&pinned.inspected) && button(ui, Icon::Restart, "Restore its text") {
                    tab.cx.send(restore(&pinned.inspected.run, &tab.cx.model.document));
                }
                let button = widgets::icon_button(Icon::Play, "Time them again");
                again = !is_pinned && ui.add_enabled_ui(is_timed, |ui| button.show(ui)).inner.clicked();
            });
        });
        let height = (ui.available_height() - 128.0).max(110.0);
        widgets::page(ui, "compare", |ui| columns(ui, versions, spreads, outputs, height));
        self.costs.attempts += u64::from(again);
        if pins || unpins {
            self.pinned = pins.then(pin);
        }
    }
}

impl Pinned {
    /// Times this version, the `current` one and this one again, one at a time. A device whose speed drifts meanwhile
    /// then widens the spread, and doesn't pass for a difference.
    fn time_around(&mut self, current: Option<&mut Costs>, ui: &Ui, tab: &TabContext) {
        self.costs.update(ui, tab.cx, &self.inspected);
        let own = self.costs.summary(&self.inspected).filter(|own| own.is_timed);
        let (Some(own), Some(current)) = (own, current) else { return };
        current.update(ui, tab.cx, tab.inspected);
        let round = (tab.key(), current.attempts);
        let is_due = current.summary(tab.inspected).is_some_and(|summary| summary.is_timed)
            && self.earlier.as_ref().is_none_or(|(_, done)| *done != round);
        if let Some(timing) = own.timed().filter(|_| is_due).map(|report| report.timing.clone()) {
            self.earlier = Some((timing, round));
            self.costs.attempts += 1;
            self.costs.update(ui, tab.cx, &self.inspected);
        }
    }
}

/// In the same document with the same imports, restoring is an edit. Any other document is kept as a draft, and the pinned one is opened.
fn restore(pinned: &Run, document: &Document) -> Command {
    if pinned.document_id == document.id && *pinned.source.imports == document.imports {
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

fn columns(
    ui: &mut Ui,
    versions: [Option<&CostSummary>; 2],
    spreads: [Option<Spread>; 2],
    outputs: Option<&Result<Outputs, String>>,
    height: f32,
) {
    if let Some(Ok(Outputs { notes, .. })) = outputs
        && !notes.is_empty()
    {
        ui.add(egui::Label::new(widgets::prose(&notes.join(" "), Palette::of(ui).text)).wrap());
        ui.add_space(10.0);
    }
    let pictures = outputs.and_then(|outputs| outputs.as_ref().ok()).map(|outputs| &outputs.pictures);
    let is_wide = ui.available_width() >= WIDE;
    ui.spacing_mut().item_spacing = vec2(14.0, 2.0);
    ui.columns(if is_wide { 3 } else { 2 }, |columns| {
        for (side, name) in ["Pinned", "Current"].into_iter().enumerate() {
            version(&mut columns[side], name, versions[side], spreads[side]);
            let texture = pictures.and_then(|pictures| pictures[side].as_ref());
            picture(&mut columns[side], &format!("{name} picture"), texture, height);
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

fn version(ui: &mut Ui, name: &str, summary: Option<&CostSummary>, spread: Option<Spread>) {
    let palette = Palette::of(ui);
    let time = match (spread, summary.and_then(|summary| summary.report)) {
        (Some(spread), _) => numbers::time(spread.median),
        (None, Some(_)) => "–".into(),
        (None, None) => "…".into(),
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
        format!("{}, {} moved", pluralize(summary.stages.len(), "kernel"), numbers::bytes(summary.bytes_moved()))
    };
    let range = |spread: Spread| format!("From {} to {}", numbers::time(spread.least), numbers::time(spread.most));
    captions(ui, [&spread.map(range).unwrap_or_default(), &summary.map(costs).unwrap_or_default()]);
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
            let has_notes = outputs.is_some_and(|it| it.as_ref().is_ok_and(|it| !it.notes.is_empty()));
            captions(
                ui,
                [if has_notes { "Every value that both have is the same" } else { "Every value is the same" }, ""],
            );
            picture(ui, HEAT_MAP, Some(heat), height);
        }
        Some(Ok((Difference { largest, coordinates, differing, values, spot, .. }, heat))) => {
            let number = match *largest {
                whole if whole.fract() == 0.0 && whole < 1e10 => whole.to_string(),
                plain if (0.01..1e4).contains(&plain) => format!("{plain:.4}"),
                other => format!("{other:.2e}"),
            };
            headline(ui, &title, &number, palette.text);
            let coordinates: Vec<String> = coordinates.iter().map(usize::to_string).collect();
            let [differing, values] = [differing, values].map(|&count| numbers::count(count as u64));
            captions(ui, [&format!("At ({})", coordinates.join(", ")), &format!("{differing} of {values} differ")]);
            if let Some(rect) = picture(ui, HEAT_MAP, Some(heat), height) {
                ui.painter().circle_stroke(
                    rect.min + *spot * rect.size(),
                    6.0,
                    egui::Stroke::new(1.25, Color32::WHITE),
                );
            }
        }
    }
}

fn captions(ui: &mut Ui, lines: [&str; 2]) {
    for line in lines {
        ui.add(egui::Label::new(egui::RichText::new(line).small().weak()).truncate());
    }
    ui.add_space(8.0);
}

fn picture(ui: &mut Ui, name: &str, texture: Option<&TextureHandle>, max_height: f32) -> Option<Rect> {
    let texture = texture?;
    let size =
        texture.resolution_vec2() * (vec2(ui.available_width(), max_height) / texture.resolution_vec2()).min_elem();
    let (_, response) = ui.allocate_exact_size(vec2(ui.available_width(), size.y.max(24.0)), Sense::hover());
    response.widget_info(|| WidgetInfo::labeled(Role::Image, true, name));
    let rect =
        Rect::from_min_max(response.rect.min, pos2(response.rect.left() + size.x.max(24.0), response.rect.bottom()));
    egui::Image::new(texture).corner_radius(RADIUS).paint_at(ui, rect);
    Some(rect)
}
