//! The lines that the pipeline printed.

use egui::{Align, Frame, Label, Layout, Margin, RichText, ScrollArea, TextStyle, Ui};
use tintype_runtime::Prints;

use crate::context::PanelContext;
use crate::theme::MARGIN;
use crate::widgets::{self, Icon};

pub fn show(ui: &mut Ui, cx: &PanelContext) {
    let Prints { lines, dropped } = &cx.model.results.prints;
    if lines.is_empty() {
        let text = "Nothing was printed. Wrap a value in `print_when(x == 0 && y == 0, value)` to see it here.";
        return widgets::placeholder(ui, text);
    }
    Frame::new().inner_margin(Margin { left: MARGIN, right: 8, top: 6, bottom: 0 }).show(ui, |ui| {
        ui.horizontal(|ui| {
            let count = match (lines.len(), dropped) {
                (1, 0) => "1 line".into(),
                (kept, 0) => format!("{kept} lines, in no set order"),
                (kept, _) => format!("{kept} of {} lines", kept as u64 + dropped),
            };
            widgets::heading(ui, &count);
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                if widgets::icon_button(Icon::Copy, "Copy the lines").show(ui).clicked() {
                    cx.app.copy(lines.join("\n"), Some("The lines were copied.".into()));
                }
            });
        });
        ui.spacing_mut().item_spacing.y = 3.0;
        let line_height = ui.text_style_height(&TextStyle::Monospace);
        ScrollArea::both().auto_shrink(false).show_rows(ui, line_height, lines.len(), |ui, visible| {
            for line in &lines[visible] {
                ui.add(Label::new(RichText::new(line.replace('\n', "\\n")).monospace()).extend().selectable(true));
            }
        });
    });
}
