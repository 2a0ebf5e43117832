//! Seeing the schedule.

use egui::{Painter, Ui};

use crate::viewer::Mapping;
use crate::{Shell, widgets};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tab {
    Loops,
}

impl Tab {
    pub const ALL: [Tab; 1] = [Tab::Loops];

    pub fn name(self) -> &'static str {
        match self {
            Tab::Loops => "Loops",
        }
    }
}

#[derive(Default)]
pub struct Insight {
    /// For one setup of the run.
    loops: Option<(u64, String)>,
}

impl Insight {
    /// Called once a frame, whichever tab shows.
    pub fn update(&mut self, _shell: &mut Shell) {}

    pub fn show(&mut self, _tab: Tab, ui: &mut Ui, shell: &mut Shell) {
        let Some(run) = &shell.model.results.run else { return widgets::placeholder(ui, "Nothing has run yet.") };
        self.loops.take_if(|(setup, _)| *setup != run.setup);
        let (_, loops) = self.loops.get_or_insert_with(|| {
            let planned = run.pipeline.plan(&run.call(), run.device.limits());
            (run.setup, planned.map_or_else(|error| error.to_string(), |planned| planned.loops().to_owned()))
        });
        widgets::page(ui, "loops", |ui| ui.monospace(loops.as_str()));
    }

    /// Draws over the picture.
    pub fn overlay(&mut self, _painter: &Painter, _mapping: &Mapping, _shell: &mut Shell) {}

    /// Adds its entries to the menu that saves things.
    pub fn export_menu(&mut self, _ui: &mut Ui, _shell: &mut Shell) {}
}
