//! The list of errors and warnings.

use egui::{CursorIcon, RichText, Sense, Ui, UiBuilder, vec2};

use crate::ide::Problem;
use crate::model::{Command, Model};
use crate::theme::Palette;
use crate::widgets::{dot, heading, prose};

pub fn show(ui: &mut Ui, model: &Model, outbox: &mut Vec<Command>) {
    heading(ui, "Problems");
    ui.style_mut().interaction.selectable_labels = false;
    for problem in model.results.problems() {
        let row = ui.scope_builder(UiBuilder::new().sense(Sense::click()), |ui| entry(ui, problem)).response;
        if let Some(place) = &problem.place
            && row.on_hover_cursor(CursorIcon::PointingHand).clicked()
        {
            let byte = model.document.source.char_indices().nth(place.characters.start).map(|(byte, _)| byte);
            outbox.push(Command::Reveal(byte.or(Some(model.document.source.len()))));
        }
    }
}

fn entry(ui: &mut Ui, problem: &Problem) {
    let palette = Palette::of(ui);
    ui.horizontal_top(|ui| {
        dot(ui, palette.severity(problem.severity));
        if let Some(place) = &problem.place {
            ui.label(RichText::new(format!("{:<6}", format!("{}:{}", place.line, place.column))).monospace().weak());
        }
        ui.vertical(|ui| explain(ui, problem));
    });
}

/// A problem's message, and under it its notes and hints.
pub fn explain(ui: &mut Ui, problem: &Problem) {
    let palette = Palette::of(ui);
    ui.spacing_mut().item_spacing = vec2(0.0, 3.0);
    ui.label(prose(&problem.message, palette.text));
    for note in &problem.notes {
        ui.label(prose(note, palette.muted));
    }
}
