//! The generated code, in any target.

use std::sync::Arc;

use egui::{Popup, Ui};
use tintype_compiler::emit;
use tintype_runtime::{Span, Target};

use super::derived::Derived;
use super::export::{FORMATS, Format};
use super::subject::{Subject, View};
use super::table::{at_right, bar};
use super::text::{Document, Reader};
use crate::widgets::{self, Icon};

/// Below this width the targets are in a menu.
const ROOM_FOR_ALL_TARGETS: f32 = 600.0;

#[derive(Default)]
pub struct Code {
    /// An index into [`FORMATS`].
    pub format: usize,
    document: Derived<(u64, usize), Result<Document, String>>,
    reader: Reader,
}

impl Code {
    pub fn show(&mut self, ui: &mut Ui, view: &mut View) {
        let (subject, format) = (view.subject.clone(), &FORMATS[self.format]);
        let key = (view.key(), self.format);
        let document = self.document.get(ui, view.shell, key, async move |_| document(subject, format));
        bar(ui, |ui| {
            choose_format(ui, &mut self.format);
            at_right(ui, |ui| {
                if widgets::icon_button(Icon::Download, &format!("Save the {}", format.name)).show(ui).clicked() {
                    format.save(view.shell, view.subject.run.clone());
                }
                if let Some(Ok(document)) = document {
                    self.reader.controls(ui, view, document);
                }
            });
        });
        match document {
            Some(Ok(document)) => self.reader.show(ui, view, document),
            Some(Err(reason)) => widgets::placeholder(ui, reason),
            None => widgets::placeholder(ui, "Writing the code…"),
        }
    }
}

fn choose_format(ui: &mut Ui, chosen: &mut usize) {
    let choices = FORMATS.iter().map(|format| format.name).enumerate();
    if ui.available_width() >= ROOM_FOR_ALL_TARGETS {
        widgets::segmented(ui, chosen, choices);
        return;
    }
    Popup::menu(&widgets::quiet_button(None, FORMATS[*chosen].name).menu().show(ui)).show(|ui| {
        for (index, name) in choices {
            ui.selectable_value(chosen, index, name);
        }
    });
}

fn document(subject: Arc<Subject>, format: &Format) -> Result<Document, String> {
    let listing = match format.target {
        Target::Cuda => emit::cuda::listing(subject.compiled()),
        shader => emit::listing(subject.planned.ir(), shader).map_err(|error| error.message)?,
    };
    let spans = |origin: Option<u32>| origin.map(|start| Span { start, end: start }).into_iter().collect();
    Ok(Document::new(subject, format.language, listing.text, listing.origins.into_iter().map(spans)))
}
