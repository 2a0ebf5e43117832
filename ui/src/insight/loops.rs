//! The loop nest.

use egui::Ui;
use tintype_compiler::explain;

use super::derived::Derived;
use super::figures;
use super::subject::View;
use super::table::bar;
use super::text::{Document, Language, Reader};
use crate::widgets;

#[derive(Default)]
pub struct Loops {
    document: Derived<u64, Document>,
    reader: Reader,
}

impl Loops {
    pub fn show(&mut self, ui: &mut Ui, view: &mut View) {
        let subject = view.subject.clone();
        let document = self.document.get(ui, view.shell, view.key(), async move |_| {
            let lines = explain::loops(subject.compiled());
            let text = lines.iter().map(|line| format!("{line}\n")).collect();
            Document::new(subject, Language::Loops, text, lines.into_iter().map(|line| line.spans))
        });
        let Some(document) = document else { return };
        bar(ui, |ui| {
            widgets::note(ui, &figures::plural(view.subject.planned.ir().kernels.len(), "kernel"));
            super::table::at_right(ui, |ui| self.reader.controls(ui, view, document));
        });
        self.reader.show(ui, view, document);
    }
}
