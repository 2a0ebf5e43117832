//! The Loops tab: the loop nest.

use egui::Ui;

use super::context::TabContext;
use super::memo::Memo;
use super::schedule_bar::ScheduleBar;
use super::text::{LinkedText, Syntax, TextView};
use crate::{widgets, worker};

#[derive(Default)]
pub struct Loops {
    listing: Memo<u64, Result<LinkedText, String>>,
    text_view: TextView,
}

impl Loops {
    pub fn suspend(&mut self, is_outdated: bool) {
        self.listing.suspend(is_outdated);
    }

    pub fn show(&mut self, ui: &mut Ui, tab: &mut TabContext, schedule_bar: &mut ScheduleBar) {
        let inspected = tab.inspected.clone();
        let listing = self.listing.get(ui, tab.cx, tab.key(), async move |app| {
            let lines = app.ask(worker::Loops(inspected.run.subject())).await.map_err(|error| error.to_string())?;
            let text = lines.iter().map(|(line, _)| format!("{line}\n")).collect();
            Ok(LinkedText::new(inspected, Syntax::Loops, text, lines.into_iter().map(|(_, spans)| spans)))
        });
        let listing = match listing {
            Some(Ok(listing)) => listing,
            Some(Err(reason)) => return widgets::placeholder(ui, reason),
            None => return,
        };
        schedule_bar.bar(ui, tab, |ui, tab| self.text_view.controls(ui, tab, listing));
        self.text_view.show(ui, tab, listing, "Loop nest");
    }
}
