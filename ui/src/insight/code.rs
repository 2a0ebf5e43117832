//! The generated code, in any target.

use std::sync::Arc;

use egui::Ui;
use tintype_runtime::Span;

use super::derived::Derived;
use super::export::{FORMATS, Format, NOT_RUN, npm_example};
use super::subject::{Subject, View};
use super::table::{at_right, bar};
use super::text::{Document, Reader};
use crate::widgets::{self, Icon};

/// Below this width the targets are in a menu.
const ROOM_FOR_ALL_TARGETS: f32 = 640.0;

#[derive(Default)]
pub struct Code {
    document: Derived<(u64, &'static str), Result<Document, String>>,
    reader: Reader,
    /// The target that was last in view.
    shown: &'static str,
}

impl Code {
    pub fn rest(&mut self, is_outdated: bool) {
        self.document.rest(is_outdated);
    }

    pub fn show(&mut self, ui: &mut Ui, view: &mut View) {
        let (subject, format) = (view.subject.clone(), Format::chosen(view.shell));
        let key = (view.key(), format.name);
        self.document.get(ui, view.shell, key, async move |_| document(subject, format));
        if self.document.is_for(&key) && std::mem::replace(&mut self.shown, format.name) != format.name {
            self.reader = Reader::default();
        }
        let document = self.document.latest().filter(|_| self.shown == format.name);
        bar(ui, |ui| {
            if let Some(other) = choose(ui, format) {
                other.choose(view.shell);
            }
            at_right(ui, |ui| {
                let (name, has_run) = (format!("Save the {}", format.name), view.shell.model.current_run().is_some());
                let button = ui.add_enabled_ui(has_run, |ui| widgets::icon_button(Icon::Download, &name).show(ui));
                if button.inner.on_disabled_hover_text(NOT_RUN).clicked() {
                    format.save(view.shell);
                }
                if let Some(Ok(document)) = document {
                    self.reader.controls(ui, view, document);
                }
            });
        });
        match document {
            Some(Ok(document)) => _ = ui.push_id(format.name, |ui| self.reader.show(ui, view, document)),
            Some(Err(reason)) => widgets::placeholder(ui, reason),
            None => {}
        }
    }
}

/// Gives another format than `current`, if one is clicked.
fn choose(ui: &mut Ui, current: &'static Format) -> Option<&'static Format> {
    let mut chosen = current;
    if ui.available_width() >= ROOM_FOR_ALL_TARGETS {
        widgets::segmented(ui, &mut chosen, FORMATS.iter().map(|format| (format, format.name)));
    } else {
        widgets::menu(&widgets::quiet_button(None, current.name).outlined().menu().show(ui), |ui| {
            for format in &FORMATS {
                if widgets::menu_item(ui, format.name, "", format == current).clicked() {
                    chosen = format;
                }
            }
        });
    }
    (chosen != current).then_some(chosen)
}

fn document(subject: Arc<Subject>, format: &Format) -> Result<Document, String> {
    let listing = match format.target {
        Some(target) => subject.planned.listing(target).map_err(|error| error.to_string())?,
        None => npm_example(&subject.run),
    };
    let spans = |origin: Option<u32>| origin.map(|start| Span { start, end: start }).into_iter().collect();
    Ok(Document::new(subject, format.language, listing.text, listing.origins.into_iter().map(spans)))
}
