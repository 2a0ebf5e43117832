//! The lines that the pipeline printed.

use egui::{Label, RichText, ScrollArea, TextStyle, Ui};
use tintype_runtime::Prints;

use crate::model::Model;
use crate::widgets::heading;

const HEIGHT: f32 = 140.0;

pub fn show(ui: &mut Ui, model: &Model) {
    let Prints { lines, dropped } = &model.results.prints;
    _ = match dropped {
        0 => heading(ui, "Prints"),
        _ => heading(ui, &format!("Prints: the first {} of {}", lines.len(), lines.len() as u64 + dropped)),
    };
    ui.spacing_mut().item_spacing.y = 2.0;
    let line_height = ui.text_style_height(&TextStyle::Monospace);
    let area = ScrollArea::both().max_height(HEIGHT).min_scrolled_height(HEIGHT).auto_shrink([false, true]);
    area.show_rows(ui, line_height, lines.len(), |ui, visible| {
        for line in &lines[visible] {
            ui.add(Label::new(RichText::new(line).monospace()).extend());
        }
    });
}
