//! The source pane: a lesson's bar, the editor, and the list of problems.

use egui::{CentralPanel, CursorIcon, Label, RichText, Sense, Ui, UiBuilder};
use tintype_runtime::Span;

use super::drawer;
use crate::context::PanelContext;
use crate::editor::{Editor, Inputs};
use crate::gallery;
use crate::model::problems::Problem;
use crate::model::{Command, Document};
use crate::theme::Palette;
use crate::widgets::{dot, prose};

#[derive(Default)]
pub struct SourcePane {
    pub editor: Editor,
    /// The document that the editor's undo history belongs to.
    document_id: u64,
}

impl SourcePane {
    /// Called in every frame, so that an edit made while the pane is hidden can be undone too.
    pub fn follow(&mut self, document: &Document) {
        if self.document_id != document.id {
            *self = Self { editor: Editor::default(), document_id: document.id };
        }
        self.editor.set_text(&document.source);
    }

    pub fn show(&mut self, ui: &mut Ui, cx: &mut PanelContext) {
        let model = cx.model;
        if let Some(link) = gallery::lesson_bar(ui, &model.document.source) {
            cx.send(Command::open(link));
        }
        if model.results.problems().next().is_some() {
            drawer(ui, "problems", |ui| model.results.problems().for_each(|problem| self.problem(ui, problem)));
        }
        if let Some(byte) = model.view.reveal {
            self.editor.reveal(Span { start: byte as u32, end: byte as u32 });
            cx.send(Command::Reveal(None));
        }
        let diagnostics: Vec<_> = model.results.problems().map(|problem| problem.diagnostic.clone()).collect();
        let inputs =
            Inputs { diagnostics: &diagnostics, run: model.results.run.as_deref(), marked: &model.view.marked };
        let mut text = model.document.source.clone();
        let response = CentralPanel::no_frame().show(ui, |ui| self.editor.show(ui, &mut text, &inputs)).inner;
        if text != model.document.source {
            cx.send(Command::Edit(text));
        }
        if (response.has_focus || model.view.reveal.is_some()) && model.view.cursor != Some(response.cursor) {
            cx.send(Command::Cursor(Some(response.cursor)));
        }
    }

    fn problem(&mut self, ui: &mut Ui, problem: &Problem) {
        let palette = Palette::of(ui);
        let row = ui.scope_builder(UiBuilder::new().sense(Sense::click()), |ui| {
            ui.horizontal_top(|ui| {
                dot(ui, palette.severity(problem.diagnostic.severity));
                if let Some(location) = &problem.location {
                    let location = RichText::new(format!("{:<5}", format!("{}:{}", location.line, location.column)));
                    ui.label(location.monospace().size(12.0).line_height(Some(18.0)).weak());
                }
                ui.vertical(|ui| {
                    ui.spacing_mut().item_spacing.y = 2.0;
                    ui.add(Label::new(prose(&problem.diagnostic.message, palette.text)).wrap());
                    for note in &problem.notes {
                        ui.add(Label::new(prose(note, palette.muted)).wrap());
                    }
                    for fix in &problem.diagnostic.fixes {
                        ui.add_space(2.0);
                        if ui.button(prose(&fix.title, palette.text)).clicked() {
                            self.editor.apply(fix);
                        }
                    }
                });
            });
        });
        if let Some(span) = problem.diagnostic.span
            && row.response.on_hover_cursor(CursorIcon::PointingHand).clicked()
        {
            self.editor.reveal(span);
        }
    }
}
