//! The source pane: the editor, and the list of problems.

use std::time::Duration;

use egui::accesskit::Live;
use egui::{CentralPanel, CursorIcon, Label, Rect, RichText, Role, Sense, Ui, UiBuilder, Vec2, WidgetInfo};
use tintype_runtime::info::units::pluralize;
use tintype_runtime::{Severity, Span};

use super::drawer;
use crate::access;
use crate::context::PanelContext;
use crate::editor::{Editor, Inputs};
use crate::model::problems::Problem;
use crate::model::{Command, Document};
use crate::theme::Palette;
use crate::widgets::{dot, prose};

/// How long the problems must stay the same to be announced. Half-typed lines have them all the time.
const ANNOUNCEMENT_DELAY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct SourcePane {
    pub editor: Editor,
    /// The document that the editor's undo history belongs to.
    document_id: u64,
    /// What a screen reader has been told of the problems, and what it will be told at a time to come.
    announced: String,
    to_announce: Option<(String, Duration)>,
}

impl SourcePane {
    /// Called in every frame, so that an edit made while the pane is hidden can be undone too.
    pub fn follow(&mut self, document: &Document) {
        if self.document_id != document.id {
            *self = Self { document_id: document.id, ..Self::default() };
        }
        self.editor.set_text(&document.source);
    }

    pub fn show(&mut self, ui: &mut Ui, cx: &mut PanelContext) {
        access::region(ui, Role::Region, "Editor", |ui| {
            self.announce_problems(ui, cx);
            self.contents(ui, cx);
        });
    }

    fn announce_problems(&mut self, ui: &Ui, cx: &PanelContext) {
        let summary = match cx.model.results.problems().next() {
            None if self.announced.is_empty() => String::new(),
            None => "No problems.".into(),
            Some(first) => {
                let count = pluralize(cx.model.results.problems().count(), "problem");
                format!("{count}. {}. F8 reads the next one.", title(first))
            }
        };
        self.to_announce.take_if(|(waiting, _)| *waiting != summary);
        if summary != self.announced {
            let now = cx.app.now();
            let (_, due) = self.to_announce.get_or_insert_with(|| (summary.clone(), now + ANNOUNCEMENT_DELAY));
            match due.saturating_sub(now) {
                Duration::ZERO => (self.announced, self.to_announce) = (summary, None),
                left => ui.ctx().request_repaint_after(left),
            }
        }
        let corner = Rect::from_min_size(ui.cursor().min, Vec2::splat(1.0));
        let status = ui.interact(corner, ui.scope_id().with("status"), Sense::hover());
        status.widget_info(|| WidgetInfo::labeled(Role::Label, true, &self.announced));
        access::announce(&status, Live::Polite);
    }

    fn contents(&mut self, ui: &mut Ui, cx: &mut PanelContext) {
        let model = cx.model;
        if model.results.problems().next().is_some() {
            drawer(ui, "Problems", 1.0 / 3.0, |ui| {
                model.results.problems().for_each(|problem| self.problem(ui, problem, model.results.is_parsed()))
            });
        }
        if let Some(byte) = model.view.reveal {
            self.editor.reveal(Span { start: byte as u32, end: byte as u32 });
            cx.send(Command::Reveal(None));
        }
        let mut diagnostics: Vec<_> = model.results.problems().map(|problem| problem.diagnostic.clone()).collect();
        // A fix for an older text would edit the wrong place.
        diagnostics.iter_mut().filter(|_| !model.results.is_parsed()).for_each(|it| it.fixes.clear());
        self.editor.use_workers(cx.app);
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

    fn problem(&mut self, ui: &mut Ui, problem: &Problem, may_fix: bool) {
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
                        if ui.button(prose(&fix.title, palette.text)).clicked() && may_fix {
                            self.editor.apply(fix);
                        }
                    }
                });
            });
        });
        row.response.widget_info(|| WidgetInfo::labeled(Role::Button, true, title(problem)));
        if let Some(span) = problem.diagnostic.span
            && row.response.on_hover_cursor(CursorIcon::PointingHand).clicked()
        {
            self.editor.reveal(span);
        }
    }
}

fn title(problem: &Problem) -> String {
    let kind = if problem.diagnostic.severity == Severity::Error { "Error" } else { "Warning" };
    problem.location.as_ref().map_or(kind.into(), |location| format!("{kind} on line {}", location.line))
}
