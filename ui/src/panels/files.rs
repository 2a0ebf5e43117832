//! The files that the source pane can show: the pipeline, its imports, and any standard modules that were opened.

use std::collections::BTreeMap;

use egui::scroll_area::ScrollBarVisibility;
use egui::{Align, Frame, Layout, Panel, RichText, Role, ScrollArea, Ui};
use tintype_runtime::source_map::standard_module_at;

use super::tabs;
use crate::access;
use crate::context::PanelContext;
use crate::editor::Editor;
use crate::model::{Command, Document};
use crate::theme::Palette;
use crate::widgets::{self, Icon, icon_button, menu_item};

/// Each file has an editor, with its own undo history. The pipeline's path is empty.
#[derive(Default)]
pub struct Files {
    /// That of the file on show.
    pub editor: Editor,
    pub path: String,
    others: BTreeMap<String, Editor>,
    /// The path whose tab was last scrolled into view.
    revealed: String,
}

fn text_at<'d>(document: &'d Document, path: &str) -> Option<&'d str> {
    match path {
        "" => Some(&document.source),
        _ => document.imports.get(path).map(String::as_str).or_else(|| standard_module_at(path)),
    }
}

impl Files {
    pub fn open(&mut self, path: &str) {
        if path != self.path {
            let editor = self.others.remove(path).unwrap_or_default();
            let (path, editor) =
                (std::mem::replace(&mut self.path, path.into()), std::mem::replace(&mut self.editor, editor));
            self.others.insert(path, editor);
        }
    }

    /// Keeps up with edits that were made elsewhere, so that they can be undone, and closes the files that are gone.
    pub fn follow(&mut self, document: &Document) {
        if text_at(document, &self.path).is_none() {
            self.open("");
        }
        self.editor.set_text(self.text(document));
        self.others.retain(|path, editor| text_at(document, path).inspect(|text| editor.set_text(text)).is_some());
    }

    pub fn text<'d>(&self, document: &'d Document) -> &'d str {
        text_at(document, &self.path).unwrap_or_default()
    }

    pub fn is_read_only(&self, document: &Document) -> bool {
        !self.path.is_empty() && !document.imports.contains_key(&self.path)
    }

    /// A strip with a tab for each file, if there are several.
    pub fn show_tabs(&mut self, ui: &mut Ui, cx: &mut PanelContext) {
        let document = &cx.model.document;
        let mut paths: Vec<String> = self.others.keys().chain([&self.path]).cloned().collect();
        paths.retain(|path| standard_module_at(path).is_some() && !document.imports.contains_key(path));
        paths.sort();
        paths.splice(..0, [String::new()].into_iter().chain(document.imports.keys().cloned()));
        if paths.len() == 1 {
            return;
        }
        Panel::top("files").exact_size(tabs::HEIGHT).frame(Frame::new()).show(ui, |ui| {
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                ui.add_space(8.0);
                self.close_button(ui, cx);
                ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
                    ui.style_mut().always_scroll_the_only_direction = true;
                    let strip = ScrollArea::horizontal().scroll_bar_visibility(ScrollBarVisibility::AlwaysHidden);
                    strip.id_salt("files").auto_shrink(false).show(ui, |ui| {
                        access::set_role(ui, Role::TabList);
                        ui.spacing_mut().item_spacing.x = 0.0;
                        ui.add_space(6.0);
                        paths.iter().for_each(|path| self.tab(ui, cx, path));
                    });
                });
            });
        });
    }

    fn tab(&mut self, ui: &mut Ui, cx: &PanelContext, path: &str) {
        let own_name = cx.model.document.name().unwrap_or("pipeline.tin".into());
        let mut problems = cx.model.results.problems();
        let problem = problems.find(|problem| problem.location.as_ref().is_some_and(|it| it.path == path));
        let badge = problem.map(|problem| Palette::of(ui).severity(problem.diagnostic.severity));
        let response = tabs::button(ui, if path.is_empty() { &own_name } else { path }, path == self.path, badge);
        if response.clicked() {
            self.open(path);
        }
        if path == self.path && self.revealed != path {
            self.revealed = path.into();
            response.scroll_to_me(None);
        }
    }

    fn close_button(&mut self, ui: &mut Ui, cx: &mut PanelContext) {
        let path = self.path.clone();
        if self.is_read_only(&cx.model.document) {
            if icon_button(Icon::Close, "Close this module").show(ui).clicked() {
                self.open("");
                self.others.remove(&path);
            }
            ui.label(RichText::new("Read-only").size(12.0).weak());
        } else if !path.is_empty() {
            // Through a menu, since it can't be undone.
            widgets::menu(&icon_button(Icon::Close, "Remove this file").show(ui), |ui| {
                if menu_item(ui, &format!("Remove {path} and its text"), "", false).clicked() {
                    cx.send(Command::EditImport { path, text: None });
                }
            });
        }
    }
}
