//! The page's layout. Panels read the model and queue commands; they change nothing themselves.

mod console;
mod device;
pub mod drafts;
mod embed;
mod files;
mod gallery;
mod header;
mod inputs;
mod layout;
mod notices;
mod share;
mod source;
mod tabs;
mod unsaved;

use egui::{CentralPanel, Frame, Margin, Panel, Role, ScrollArea, Ui};
use egui_wgpu::RenderState;

use crate::access;
use crate::context::PanelContext;
use crate::drafts::Drafts;
use crate::gallery::LessonBar;
use crate::inspector::Inspector;
use crate::model::{Command, DocumentGuard, Tab};
use crate::recorder::Recorder;
use crate::theme::{MARGIN, Palette};
use crate::viewer::{Viewer, ViewerExtension};
use device::DevicePanel;
use gallery::GalleryDialog;
use layout::{Layout, NARROW, Shape};
use notices::Notices;
use share::Share;
use source::SourcePane;

/// What the panels keep from frame to frame.
pub(crate) struct Panels {
    is_embedded: bool,
    source: SourcePane,
    lessons: LessonBar,
    viewer: Viewer,
    recorder: Recorder,
    inspector: Inspector,
    device: DevicePanel,
    notices: Notices,
    gallery: GalleryDialog,
    share: Share,
    /// Whether the tabs fill the picture's pane too.
    enlarged: bool,
    is_wide: bool,
    /// The last tab other than the source, which is the one to show once the source has a pane again.
    tab_beside_source: Tab,
}

impl Panels {
    pub fn new(graphics: &RenderState, is_embedded: bool) -> Self {
        let (source, lessons, inspector, device, notices, gallery, share) = Default::default();
        let viewer = Viewer::new(graphics);
        Self {
            is_embedded,
            source,
            lessons,
            viewer,
            recorder: Recorder::new(graphics),
            inspector,
            device,
            notices,
            gallery,
            share,
            enlarged: false,
            is_wide: true,
            tab_beside_source: Tab::Inputs,
        }
    }

    /// Drops all state that belongs to the last window's device.
    pub fn move_to(&mut self, graphics: &RenderState) {
        self.recorder.move_to(graphics);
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
        self.recorder.update(ui.ctx(), cx);
        let layout = Layout::of(ui.ctx());
        let tab = self.current_tab(ui, cx, layout);
        let surface = Frame::new().fill(Palette::of(ui).surface);
        if layout.has_bars {
            let bar = Panel::top("header").exact_size(48.0).frame(surface.inner_margin(Margin::symmetric(MARGIN, 0)));
            bar.show(ui, |ui| {
                access::set_role(ui, Role::Banner);
                header::show(ui, cx, drafts, &mut self.source.files.editor, &mut self.gallery.is_open, &mut self.share);
            });
        }
        self.notices.show(ui, cx, drafts);
        self.gallery.show(ui, cx, drafts);
        unsaved::show(ui, cx, guard);

        let size = ui.available_size();
        if layout.shape == Shape::Wide {
            let source = Panel::left("source").default_size(size.x * 0.5).size_range(280.0..=size.x - 380.0);
            source.frame(surface).show(ui, |ui| self.source(ui, cx, drafts, false));
        }
        if self.enlarged {
            CentralPanel::no_frame().frame(surface).show(ui, |ui| self.tabs(ui, cx, drafts, tab, layout));
            return;
        }
        let below = |name, share: f32| {
            let panel = Panel::bottom(name).resizable(true).default_size(size.y * share);
            panel.size_range(tabs::HEIGHT..=(size.y - 120.0).max(tabs::HEIGHT))
        };
        let tabs = match layout.shape {
            Shape::Wide => below("tabs", 0.36),
            Shape::Upright if layout.is_cramped => Panel::bottom("cramped tabs").exact_size((size.y * 0.7).round()),
            Shape::Upright => below("narrow tabs", 0.55),
            Shape::Sideways => Panel::left("side tabs").default_size(size.x * 0.46).size_range(240.0..=size.x - 240.0),
        };
        tabs.frame(surface).show(ui, |ui| self.tabs(ui, cx, drafts, tab, layout));
        CentralPanel::no_frame().frame(surface.fill(Palette::of(ui).backdrop)).show(ui, |ui| {
            let extension = (!layout.is_cramped).then_some(&mut self.inspector as &mut dyn ViewerExtension);
            access::region(ui, Role::Region, "Viewer", |ui| self.viewer.show(ui, cx, extension));
        });
    }

    /// Turns to the source for the editor's shortcuts. A change of layout keeps what is being typed in view.
    fn current_tab(&mut self, ui: &Ui, cx: &mut PanelContext, layout: Layout) -> Tab {
        let (chosen, wants_source) = (cx.model.view.tab, self.source.files.editor.take_global_shortcuts(ui));
        let was_wide = std::mem::replace(&mut self.is_wide, !layout.has_source_tab());
        if chosen != Tab::Source {
            self.tab_beside_source = chosen;
        }
        let tab = match was_wide {
            true if self.is_wide => return self.tab_beside_source,
            false if self.is_wide => self.tab_beside_source,
            _ if wants_source => Tab::Source,
            true if self.source.files.editor.has_focus(ui.ctx()) => Tab::Source,
            true if ui.ctx().text_edit_focused() => self.tab_beside_source,
            _ => chosen,
        };
        if tab != chosen {
            cx.send(Command::ShowTab(tab));
        }
        tab
    }

    fn source(&mut self, ui: &mut Ui, cx: &mut PanelContext, drafts: &Drafts, is_tab: bool) {
        // The lesson's own tab would hide its text.
        if self.lessons.show(ui, cx, drafts) && is_tab {
            cx.send(Command::ShowTab(Tab::Source));
        }
        self.source.show(ui, cx);
    }

    fn tabs(&mut self, ui: &mut Ui, cx: &mut PanelContext, drafts: &Drafts, tab: Tab, layout: Layout) {
        if layout.has_bars {
            Panel::top("tab strip").exact_size(tabs::HEIGHT).frame(Frame::new()).show(ui, |ui| {
                tabs::show(ui, cx, tab, layout.has_source_tab(), &mut self.enlarged);
            });
        }
        tabs::panel(ui, tab, |ui| match tab {
            Tab::Source => self.source(ui, cx, drafts, true),
            Tab::Inputs => inputs::show(ui, cx),
            Tab::Inspector(tab) => self.inspector.show(tab, ui, cx),
            Tab::Console => console::show(ui, cx),
            Tab::Device => self.device.show(ui, cx),
        });
    }
}

/// A panel along the bottom that is as tall as its contents, and scrolls them beyond a `share` of the room.
fn drawer(ui: &mut Ui, name: &str, share: f32, contents: impl FnOnce(&mut Ui)) {
    let tallest = ui.available_height() * share;
    let frame = Frame::new().fill(Palette::of(ui).surface).inner_margin(Margin::symmetric(MARGIN, 10));
    Panel::bottom(name).resizable(false).frame(frame).show(ui, |ui| {
        ScrollArea::vertical()
            .max_height(tallest)
            .min_scrolled_height(tallest)
            .auto_shrink([false, true])
            .show(ui, |ui| access::region(ui, Role::Group, name, contents));
    });
}
