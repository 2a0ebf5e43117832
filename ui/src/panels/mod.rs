//! The page's layout. Panels read the model and queue commands; they change nothing themselves.

mod console;
mod device;
pub mod drafts;
mod embed;
mod gallery;
mod header;
mod inputs;
mod notices;
mod share;
mod source;
mod tabs;
mod unsaved;

use egui::{CentralPanel, Frame, Margin, Panel, ScrollArea, Ui};
use egui_wgpu::RenderState;

use crate::context::PanelContext;
use crate::inspector::Inspector;
use crate::model::{DocumentGuard, Tab};
use crate::theme::{MARGIN, Palette};
use crate::viewer::Viewer;
use device::DevicePanel;
use gallery::GalleryDialog;
use notices::Notices;
use share::Share;
use source::SourcePane;

/// Below this width, the source is a tab under the picture.
const NARROW: f32 = 760.0;

/// What the panels keep from frame to frame.
pub(crate) struct Panels {
    is_embedded: bool,
    source: SourcePane,
    viewer: Viewer,
    inspector: Inspector,
    device: DevicePanel,
    notices: Notices,
    gallery: GalleryDialog,
    share: Share,
    /// Whether the tabs fill the picture's pane too.
    enlarged: bool,
}

impl Panels {
    pub fn new(graphics: &RenderState, is_embedded: bool) -> Self {
        let (source, inspector, device, notices, gallery, share) = Default::default();
        let viewer = Viewer::new(graphics);
        Self { is_embedded, source, viewer, inspector, device, notices, gallery, share, enlarged: false }
    }

    /// Drops all state that belongs to the last window's device.
    pub fn move_to(&mut self, graphics: &RenderState) {
        (self.viewer, self.inspector, self.device, self.gallery) =
            (Viewer::new(graphics), Inspector::default(), DevicePanel::default(), GalleryDialog::default());
    }

    pub fn show(&mut self, ui: &mut Ui, cx: &mut PanelContext, guard: &DocumentGuard) {
        let drafts = guard.drafts();
        if self.is_embedded {
            self.notices.show(ui, cx, drafts);
            return embed::show(ui, cx, &mut self.viewer);
        }
        self.source.follow(&cx.model.document);
        self.inspector.update(cx);
        let surface = Frame::new().fill(Palette::of(ui).surface);
        let bar = Panel::top("header").exact_size(48.0).frame(surface.inner_margin(Margin::symmetric(MARGIN, 0)));
        bar.show(ui, |ui| {
            header::show(ui, cx, drafts, &mut self.source.editor, &mut self.gallery.is_open, &mut self.share);
        });
        self.notices.show(ui, cx, drafts);
        self.gallery.show(ui, cx, drafts);
        unsaved::show(ui, cx, guard);

        let size = ui.available_size();
        let is_narrow = size.x < NARROW;
        if !is_narrow {
            let source = Panel::left("source").default_size(size.x * 0.5).size_range(280.0..=size.x - 380.0);
            source.frame(surface).show(ui, |ui| self.source.show(ui, cx));
        }
        if self.enlarged {
            CentralPanel::no_frame().frame(surface).show(ui, |ui| self.tabs(ui, cx, is_narrow));
            return;
        }
        let (name, share) = if is_narrow { ("narrow tabs", 0.55) } else { ("tabs", 0.36) };
        let tabs = Panel::bottom(name).resizable(true).default_size(size.y * share);
        let tabs = tabs.size_range(tabs::HEIGHT..=(size.y - 120.0).max(tabs::HEIGHT));
        tabs.frame(surface).show(ui, |ui| self.tabs(ui, cx, is_narrow));
        let backdrop = surface.fill(Palette::of(ui).backdrop);
        CentralPanel::no_frame().frame(backdrop).show(ui, |ui| self.viewer.show(ui, cx, Some(&mut self.inspector)));
    }

    fn tabs(&mut self, ui: &mut Ui, cx: &mut PanelContext, is_narrow: bool) {
        let tab = if cx.model.view.tab == Tab::Source && !is_narrow { Tab::Inputs } else { cx.model.view.tab };
        Panel::top("tab strip").exact_size(tabs::HEIGHT).frame(Frame::new()).show(ui, |ui| {
            tabs::show(ui, cx, tab, is_narrow, &mut self.enlarged);
        });
        CentralPanel::no_frame().show(ui, |ui| match tab {
            Tab::Source => self.source.show(ui, cx),
            Tab::Inputs => inputs::show(ui, cx),
            Tab::Inspector(tab) => self.inspector.show(tab, ui, cx),
            Tab::Console => console::show(ui, cx),
            Tab::Device => self.device.show(ui, cx),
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
