//! The page's layout. Panels read the model and queue commands; they change nothing themselves.

mod editor;
mod header;
mod params;
mod prints;
mod problems;
mod viewer;

use egui::{CentralPanel, Color32, Frame, Margin, Panel, RichText, ScrollArea, Sense, Ui, vec2};

use crate::model::{Command, Model};
use crate::theme::{MARGIN, Palette};

/// Below this width, the result goes above the editor instead of beside it.
const NARROW: f32 = 760.0;

pub fn show(ui: &mut Ui, model: &Model, outbox: &mut Vec<Command>) {
    let palette = Palette::of(ui);
    let surface = Frame::new().fill(palette.surface);
    let bar = surface.inner_margin(Margin::symmetric(MARGIN, 0));
    Panel::top("header").exact_size(48.0).frame(bar).show(ui, |ui| header::show(ui, model));

    let size = ui.available_size();
    let result = if size.x < NARROW {
        Panel::top("result above").exact_size(size.y * 0.45)
    } else {
        Panel::right("result beside").default_size(size.x * 0.48).size_range(280.0..=size.x - 320.0)
    };
    result.frame(surface).show(ui, |ui| {
        if !model.results.prints.lines.is_empty() {
            drawer(ui, "prints", |ui| prints::show(ui, model));
        }
        if !model.results.knobs.is_empty() {
            drawer(ui, "params", |ui| params::show(ui, model, outbox));
        }
        CentralPanel::no_frame().frame(surface.fill(palette.backdrop)).show(ui, |ui| viewer::show(ui, model));
    });

    if model.results.problems().next().is_some() {
        drawer(ui, "problems", |ui| problems::show(ui, model, outbox));
    }
    CentralPanel::no_frame().frame(surface).show(ui, |ui| editor::show(ui, model, outbox));
}

/// A panel along the bottom that is as tall as its contents, and scrolls them if they would crowd out the rest.
fn drawer(ui: &mut Ui, name: &str, contents: impl FnOnce(&mut Ui)) {
    let tallest = ui.available_height() / 3.0;
    let frame = Frame::new().fill(Palette::of(ui).surface).inner_margin(Margin::symmetric(MARGIN, 14));
    Panel::bottom(name).resizable(false).frame(frame).show(ui, |ui| {
        ScrollArea::vertical()
            .max_height(tallest)
            .min_scrolled_height(tallest)
            .auto_shrink([false, true])
            .show(ui, contents);
    });
}

fn heading(ui: &mut Ui, text: &str) {
    ui.label(RichText::new(text).heading().weak());
}

/// A status light, as tall as a line of text.
fn dot(ui: &mut Ui, colour: Color32) {
    let (rect, _) = ui.allocate_exact_size(vec2(8.0, 16.0), Sense::hover());
    ui.painter().circle_filled(rect.center(), 3.5, colour);
}
