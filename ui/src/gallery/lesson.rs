//! Navigation between lessons.

use egui::{Align, Frame, Label, Layout, Margin, RichText, Ui};
use tintype_examples::{EXAMPLES, Example, Group};
use tintype_runtime::link::Link;

use crate::theme::{self, CONTROL_HEIGHT, MARGIN, Palette};
use crate::widgets;

/// A bar above the editor, which is drawn only if `source` is a lesson. Returns the lesson to go to.
///
/// A lesson is recognised by its first line, so it stays one through edits, drafts and links.
pub fn lesson_bar(ui: &mut Ui, source: &str) -> Option<Link> {
    let lessons: Vec<&Example> = EXAMPLES.iter().filter(|example| example.group == Group::Lessons).collect();
    let index = lessons.iter().position(|lesson| lesson.source.lines().next() == source.lines().next())?;
    let mut chosen = None;
    let frame =
        Frame::new().fill(Palette::of(ui).accent.gamma_multiply(0.09)).inner_margin(Margin::symmetric(MARGIN, 6));
    frame.show(ui, |ui| {
        let size = [ui.available_width(), CONTROL_HEIGHT].into();
        ui.allocate_ui_with_layout(size, Layout::right_to_left(Align::Center), |ui| {
            ui.spacing_mut().item_spacing.x = 6.0;
            if index + 1 < lessons.len() && widgets::primary_button(ui, "Next").clicked() {
                chosen = Some(index + 1);
            }
            if index > 0 && widgets::quiet_button(None, "Back").show(ui).clicked() {
                chosen = Some(index - 1);
            }
            ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
                ui.label(RichText::new(format!("Lesson {} of {}", index + 1, lessons.len())).weak());
                ui.add(Label::new(RichText::new(lessons[index].title).font(theme::semibold(13.0))).truncate());
            });
        });
    });
    chosen.map(|index| lessons[index].link())
}
