//! The page's layout. Panels read the model and queue commands; they change nothing themselves.

mod editor;
mod header;
mod params;
mod prints;
mod problems;
mod tabs;
mod viewer;

use egui::{CentralPanel, Frame, Margin, Panel, ScrollArea, Ui};

use crate::insight::Insight;
use crate::model::Tab;
use crate::theme::{MARGIN, Palette};
use crate::{Shell, widgets};

/// Below this width, the source is a tab under the picture.
const NARROW: f32 = 760.0;

/// What the panels keep from frame to frame.
#[derive(Default)]
pub struct Panels {
    insight: Insight,
    /// Whether the tabs have taken the picture's place.
    enlarged: bool,
}

impl Panels {
    pub fn show(&mut self, ui: &mut Ui, shell: &mut Shell) {
        self.insight.update(shell);
        let surface = Frame::new().fill(Palette::of(ui).surface);
        let bar = surface.inner_margin(Margin::symmetric(MARGIN, 0));
        Panel::top("header").exact_size(48.0).frame(bar).show(ui, |ui| header::show(ui, shell.model));

        let size = ui.available_size();
        let is_narrow = size.x < NARROW;
        if !is_narrow {
            let source = Panel::left("source").default_size(size.x * 0.48).size_range(280.0..=size.x - 380.0);
            source.frame(surface).show(ui, |ui| self.source(ui, shell));
        }
        if self.enlarged {
            CentralPanel::no_frame().frame(surface).show(ui, |ui| self.tabs(ui, shell, is_narrow));
            return;
        }
        let (name, share) = if is_narrow { ("narrow tabs", 0.55) } else { ("tabs", 0.36) };
        let tabs = Panel::bottom(name).resizable(true).default_size(size.y * share);
        let tabs = tabs.size_range(tabs::HEIGHT..=(size.y - 120.0).max(tabs::HEIGHT));
        tabs.frame(surface).show(ui, |ui| self.tabs(ui, shell, is_narrow));
        let backdrop = surface.fill(Palette::of(ui).backdrop);
        CentralPanel::no_frame().frame(backdrop).show(ui, |ui| viewer::show(ui, shell, &mut self.insight));
    }

    fn source(&mut self, ui: &mut Ui, shell: &mut Shell) {
        if shell.model.results.problems().next().is_some() {
            drawer(ui, "problems", |ui| problems::show(ui, shell.model, shell.outbox));
        }
        CentralPanel::no_frame().show(ui, |ui| editor::show(ui, shell.model, shell.outbox));
    }

    fn tabs(&mut self, ui: &mut Ui, shell: &mut Shell, is_narrow: bool) {
        let tab = if shell.model.view.tab == Tab::Source && !is_narrow { Tab::Inputs } else { shell.model.view.tab };
        Panel::top("tab strip").exact_size(tabs::HEIGHT).frame(Frame::new()).show(ui, |ui| {
            tabs::show(ui, shell, tab, is_narrow, &mut self.enlarged);
        });
        CentralPanel::no_frame().show(ui, |ui| match tab {
            Tab::Source => self.source(ui, shell),
            Tab::Inputs => widgets::page(ui, "inputs", |ui| params::show(ui, shell.model, shell.outbox)),
            Tab::Insight(tab) => self.insight.show(tab, ui, shell),
            Tab::Console => widgets::page(ui, "console", |ui| prints::show(ui, shell.model)),
        });
    }
}

/// A panel along the bottom that is as tall as its contents, and scrolls them if they would crowd out the rest.
fn drawer(ui: &mut Ui, name: &str, contents: impl FnOnce(&mut Ui)) {
    let tallest = ui.available_height() / 3.0;
    let frame = Frame::new().fill(Palette::of(ui).surface).inner_margin(Margin::symmetric(MARGIN, 12));
    Panel::bottom(name).resizable(false).frame(frame).show(ui, |ui| {
        ScrollArea::vertical()
            .max_height(tallest)
            .min_scrolled_height(tallest)
            .auto_shrink([false, true])
            .show(ui, contents);
    });
}
