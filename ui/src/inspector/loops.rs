//! The Loops tab: the loop nest.

use egui::Ui;
use tintype_runtime::compiler::explain;

use super::context::TabContext;
use super::memo::Memo;
use super::schedule_bar::ScheduleBar;
use super::text::{LinkedText, Syntax, TextView};

#[derive(Default)]
pub struct Loops {
    listing: Memo<u64, LinkedText>,
    text_view: TextView,
}

impl Loops {
    pub fn suspend(&mut self, is_outdated: bool) {
        self.listing.suspend(is_outdated);
    }

    pub fn show(&mut self, ui: &mut Ui, tab: &mut TabContext, schedule_bar: &mut ScheduleBar) {
        let inspected = tab.inspected.clone();
        let listing = self.listing.get(ui, tab.cx, tab.key(), async move |_| {
            let lines = explain::loops(inspected.compiled());
            let text = lines.iter().map(|line| format!("{line}\n")).collect();
            LinkedText::new(inspected, Syntax::Loops, text, lines.into_iter().map(|line| line.spans))
        });
        let Some(listing) = listing else { return };
        schedule_bar.bar(ui, tab, |ui, tab| self.text_view.controls(ui, tab, listing));
        self.text_view.show(ui, tab, listing, "Loop nest");
    }
}
