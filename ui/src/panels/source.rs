//! The source pane: the editor, and the list of problems.

use std::sync::Arc;
use std::time::Duration;

use egui::accesskit::Live;
use egui::{CentralPanel, CursorIcon, Label, Rect, RichText, Role, Sense, Ui, UiBuilder, Vec2, WidgetInfo};
use tintype_runtime::info::units::pluralize;
use tintype_runtime::{Imports, Severity, SourceMap, Span};

use super::drawer;
use super::files::Files;
use crate::access;
use crate::context::{PanelContext, files};
use crate::editor::Inputs;
use crate::model::problems::{Location, Problem};
use crate::model::{Command, Document};
use crate::theme::Palette;
use crate::widgets::{dot, prose};

/// How long the problems must stay the same to be announced. Half-typed lines have them all the time.
const ANNOUNCEMENT_DELAY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct SourcePane {
    pub files: Files,
    /// The document's, in the form that questions for workers share.
    imports: Arc<Imports>,
    /// A file to open, as soon as the document has it.
    created: Option<String>,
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
        if let Some(path) = self.created.take_if(|path| document.imports.contains_key(path)) {
            self.files.open(&path);
            self.files.editor.reveal(Span::default());
        }
        self.files.follow(document);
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
        let (model, document) = (cx.model, &cx.model.document);
        if *self.imports != document.imports {
            self.imports = Arc::new(document.imports.clone());
        }
        if let Some(offset) = model.view.reveal {
            self.reveal(Span { start: offset as u32, end: offset as u32 });
            cx.send(Command::Reveal(None));
        }
        self.files.show_tabs(ui, cx);
        if model.results.problems().next().is_some() {
            drawer(ui, "Problems", 1.0 / 3.0, |ui| {
                model.results.problems().for_each(|problem| self.problem(ui, cx, problem))
            });
        }
        let (path, shown) = (self.files.path.clone(), self.files.text(document));
        let mut diagnostics: Vec<_> = model.results.problems().filter_map(|problem| problem.in_file(&path)).collect();
        // A fix for an older text would edit the wrong place.
        diagnostics.iter_mut().filter(|_| !model.results.is_parsed()).for_each(|it| it.fixes.clear());
        let marked = model.view.marked.iter().filter(|span| self.path_of(**span) == path);
        let marked: Vec<Span> = marked.map(|span| span.local().into()).collect();
        let is_read_only = self.files.is_read_only(document);
        let editor = &mut self.files.editor;
        editor.use_workers(cx.app);
        editor.set_file(&path, &self.imports, is_read_only);
        let inputs = Inputs { diagnostics: &diagnostics, run: model.results.run.as_deref(), marked: &marked };
        let mut text = shown.to_owned();
        let response = CentralPanel::no_frame().show(ui, |ui| editor.show(ui, &mut text, &inputs)).inner;
        let cursor = path.is_empty().then_some(response.cursor);
        if text != shown {
            cx.send(if path.is_empty() { Command::Edit(text) } else { Command::EditImport { path, text: Some(text) } });
        }
        if (response.has_focus || model.view.reveal.is_some()) && model.view.cursor != cursor {
            cx.send(Command::Cursor(cursor));
        }
        if let Some(definition) = response.elsewhere {
            self.reveal(definition);
            ui.ctx().request_repaint();
        }
    }

    fn path_of(&self, span: Span) -> String {
        SourceMap::new("", &self.imports).file(span.file()).0.to_owned()
    }

    /// Goes to `span`, in whichever file it is.
    fn reveal(&mut self, span: Span) {
        self.files.open(&self.path_of(span));
        self.files.editor.reveal(span.local().into());
    }

    /// Offers to supply a file that is imported and missing.
    fn missing_import(&mut self, ui: &mut Ui, cx: &mut PanelContext, path: &str) {
        ui.add_space(2.0);
        ui.horizontal_wrapped(|ui| {
            if ui.button(prose(&format!("Create `{path}`"), Palette::of(ui).text)).clicked() {
                cx.send(Command::EditImport { path: path.into(), text: Some(String::new()) });
                self.created = Some(path.into());
            }
            if ui.button("Choose the file…").clicked() {
                files::open_import(cx.app, Some(path.into()));
            }
        });
    }

    fn problem(&mut self, ui: &mut Ui, cx: &mut PanelContext, problem: &Problem) {
        let (palette, may_fix) = (Palette::of(ui), cx.model.results.is_parsed());
        let row = ui.scope_builder(UiBuilder::new().sense(Sense::click()), |ui| {
            ui.horizontal_top(|ui| {
                dot(ui, palette.severity(problem.diagnostic.severity));
                if let Some(location) = &problem.location {
                    let file = location.path.rsplit('/').next().filter(|name| !name.is_empty());
                    let file = file.map_or(String::new(), |name| format!("{name}:"));
                    let location =
                        RichText::new(format!("{:<5}", format!("{file}{}:{}", location.line, location.column)));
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
                            self.files.open("");
                            self.files.editor.apply(fix);
                        }
                    }
                    if let Some(path) = problem.missing_import.as_ref().filter(|_| may_fix) {
                        self.missing_import(ui, cx, path);
                    }
                });
            });
        });
        row.response.widget_info(|| WidgetInfo::labeled(Role::Button, true, title(problem)));
        if let Some(span) = problem.diagnostic.span
            && row.response.on_hover_cursor(CursorIcon::PointingHand).clicked()
        {
            self.reveal(span);
        }
    }
}

fn title(problem: &Problem) -> String {
    let kind = if problem.diagnostic.severity == Severity::Error { "Error" } else { "Warning" };
    match &problem.location {
        None => kind.into(),
        Some(Location { path, line, .. }) if path.is_empty() => format!("{kind} on line {line}"),
        Some(Location { path, line, .. }) => format!("{kind} on line {line} of {path}"),
    }
}
