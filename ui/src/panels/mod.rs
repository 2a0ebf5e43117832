//! The page's layout. Panels read the model and queue commands; they change nothing themselves.

mod console;
mod device;
mod embed;
mod header;
mod inputs;
mod notices;
mod question;
mod share;
mod sheet;
mod source;
mod tabs;

use egui::{CentralPanel, Frame, Margin, Panel, ScrollArea, Ui};
use egui_wgpu::RenderState;

use crate::Shell;
use crate::insight::Insight;
use crate::model::{Guard, Tab};
use crate::theme::{MARGIN, Palette};
use crate::viewer::Viewer;
use device::DevicePanel;
use notices::Notices;
use share::Share;
use sheet::Sheet;
use source::SourcePane;

/// Below this width, the source is a tab under the picture.
const NARROW: f32 = 760.0;

/// What the panels keep from frame to frame.
pub struct Panels {
    is_embedded: bool,
    source: SourcePane,
    viewer: Viewer,
    insight: Insight,
    device: DevicePanel,
    notices: Notices,
    gallery: Sheet,
    share: Share,
    /// Whether the tabs have taken the picture's place.
    enlarged: bool,
}

impl Panels {
    pub fn new(graphics: &RenderState, is_embedded: bool) -> Self {
        let (source, insight, device, notices, gallery, share) = Default::default();
        let viewer = Viewer::new(graphics);
        Self { is_embedded, source, viewer, insight, device, notices, gallery, share, enlarged: false }
    }

    /// Forgets all that belongs to the last window's device.
    pub fn move_to(&mut self, graphics: &RenderState) {
        (self.viewer, self.insight, self.device, self.gallery) =
            (Viewer::new(graphics), Insight::default(), DevicePanel::default(), Sheet::default());
    }

    pub fn show(&mut self, ui: &mut Ui, shell: &mut Shell, guard: &Guard) {
        let drafts = guard.drafts();
        if self.is_embedded {
            self.notices.show(ui, shell, drafts);
            return embed::show(ui, shell, &mut self.viewer);
        }
        self.source.follow(&shell.model.document);
        self.insight.update(shell);
        let surface = Frame::new().fill(Palette::of(ui).surface);
        let bar = Panel::top("header").exact_size(48.0).frame(surface.inner_margin(Margin::symmetric(MARGIN, 0)));
        bar.show(ui, |ui| {
            header::show(ui, shell, drafts, &mut self.source.editor, &mut self.gallery.is_open, &mut self.share);
        });
        self.notices.show(ui, shell, drafts);
        self.gallery.show(ui, shell, drafts);
        question::show(ui, shell, guard);

        let size = ui.available_size();
        let is_narrow = size.x < NARROW;
        if !is_narrow {
            let source = Panel::left("source").default_size(size.x * 0.5).size_range(280.0..=size.x - 380.0);
            source.frame(surface).show(ui, |ui| self.source.show(ui, shell));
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
        CentralPanel::no_frame().frame(backdrop).show(ui, |ui| self.viewer.show(ui, shell, Some(&mut self.insight)));
    }

    fn tabs(&mut self, ui: &mut Ui, shell: &mut Shell, is_narrow: bool) {
        let tab = if shell.model.view.tab == Tab::Source && !is_narrow { Tab::Inputs } else { shell.model.view.tab };
        Panel::top("tab strip").exact_size(tabs::HEIGHT).frame(Frame::new()).show(ui, |ui| {
            tabs::show(ui, shell, tab, is_narrow, &mut self.enlarged);
        });
        CentralPanel::no_frame().show(ui, |ui| match tab {
            Tab::Source => self.source.show(ui, shell),
            Tab::Inputs => inputs::show(ui, shell),
            Tab::Insight(tab) => self.insight.show(tab, ui, shell),
            Tab::Console => console::show(ui, shell),
            Tab::Device => self.device.show(ui, shell),
        });
    }
}

/// A panel along the bottom that is as tall as its contents, and scrolls them if they would crowd out the rest.
fn drawer(ui: &mut Ui, name: &str, contents: impl FnOnce(&mut Ui)) {
    let tallest = ui.available_height() / 3.0;
    let frame = Frame::new().fill(Palette::of(ui).surface).inner_margin(Margin::symmetric(MARGIN, 10));
    Panel::bottom(name).resizable(false).frame(frame).show(ui, |ui| {
        ScrollArea::vertical()
            .max_height(tallest)
            .min_scrolled_height(tallest)
            .auto_shrink([false, true])
            .show(ui, contents);
    });
}
