//! The loop nest.

use egui::Ui;
use tintype_compiler::explain;

use super::derived::Derived;
use super::schedule::Scheduler;
use super::subject::View;
use super::text::{Document, Language, Reader};

#[derive(Default)]
pub struct Loops {
    document: Derived<u64, Document>,
    reader: Reader,
}

impl Loops {
    pub fn rest(&mut self, is_outdated: bool) {
        self.document.rest(is_outdated);
    }

    pub fn show(&mut self, ui: &mut Ui, view: &mut View, scheduler: &mut Scheduler) {
        let subject = view.subject.clone();
        let document = self.document.get(ui, view.shell, view.key(), async move |_| {
            let lines = explain::loops(subject.compiled());
            let text = lines.iter().map(|line| format!("{line}\n")).collect();
            Document::new(subject, Language::Loops, text, lines.into_iter().map(|line| line.spans))
        });
        let Some(document) = document else { return };
        scheduler.bar(ui, view, |ui, view| self.reader.controls(ui, view, document));
        self.reader.show(ui, view, document);
    }
}
