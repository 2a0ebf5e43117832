//! The picture of a Func, and the controls around it.

mod alignment;
mod bars;
mod image;
pub(crate) mod keys;
mod mapping;
mod motion;
mod paint;
mod plot;
mod save;
mod snapshot;
mod steering;
mod table;
mod uniforms;
mod values;
mod wipe;

use std::sync::Arc;

use egui::{Align, Align2, Frame, Layout, Margin, Painter, Rect, Ui, UiBuilder, vec2};
use egui_wgpu::RenderState;
use tintype_runtime::link::View;

pub use mapping::Mapping;
pub(crate) use snapshot::{Offscreen, Snapshot};

use crate::context::PanelContext;
use crate::engine::{Picture, Pixels};
use crate::model::{BlockReason, Command};
use crate::theme::{self, Palette};
use crate::widgets;
use keys::Focus;
use paint::Canvas;
use save::Saver;
use values::{Reader, Readout};
use wipe::Wipe;

const BAR_HEIGHT: f32 = 40.0;

/// What another part of the playground adds to the viewer.
pub trait ViewerExtension: 'static {
    /// Draws over the picture.
    fn overlay(&mut self, painter: &Painter, mapping: &Mapping, cx: &mut PanelContext);

    /// Adds entries to the menu that saves and exports.
    fn export_menu(&mut self, ui: &mut Ui, cx: &mut PanelContext);
}

pub struct Viewer {
    canvas: Canvas,
    saver: Saver,
    wipe: Wipe,
    focus: Focus,
    /// The values under the pointer, those of the picked pixel, and those that are written in the pixels.
    hovered: Reader,
    picked: Reader,
    written: Reader,
    /// The zoom in the last frame, in points for each pixel.
    scale: f32,
    /// The pointer's position and button, as last sent to the pipeline.
    pointed: Option<([f32; 2], bool)>,
}

impl Viewer {
    pub fn new(state: &RenderState) -> Self {
        Self {
            canvas: Canvas::new(state),
            saver: Saver::default(),
            wipe: Wipe::default(),
            focus: Focus::default(),
            hovered: Reader::default(),
            picked: Reader::default(),
            written: Reader::default(),
            scale: 1.0,
            pointed: None,
        }
    }

    /// With no `extension` it draws the picture alone, for an embedded page.
    pub fn show(&mut self, ui: &mut Ui, cx: &mut PanelContext, mut extension: Option<&mut dyn ViewerExtension>) {
        self.saver.update(cx);
        self.canvas.begin_frame();
        let (results, whole) = (&cx.model.results, ui.available_rect_before_wrap());
        let Some(picture) = &results.picture else {
            let has_failed = results.picture_is_stale && results.blocked.is_none();
            let text = if has_failed { "The picture will appear once the pipeline runs." } else { "Running…" };
            if results.blocked.is_none() {
                widgets::placeholder(ui, text);
            }
            return confirm_run(ui, whole, cx);
        };
        let mut view = cx.model.document.view.clone();
        let is_embedded = extension.is_none();
        let top = whole.with_max_y(whole.top() + if is_embedded { 0.0 } else { BAR_HEIGHT });
        let has_bottom = !is_embedded || results.is_animated();
        let bottom = whole.with_min_y(whole.bottom() - if has_bottom { BAR_HEIGHT } else { 0.0 });
        let viewport = Rect::from_x_y_ranges(whole.x_range(), top.bottom()..=bottom.top());

        let mut readout = None;
        if viewport.is_positive() {
            let ui = &mut ui.new_child(UiBuilder::new().id_salt("viewport").max_rect(viewport));
            ui.shrink_clip_rect(viewport);
            readout = self.show_viewport(ui, cx, picture, &mut view, extension.as_deref_mut());
        }
        let bar = |ui: &mut Ui, name: &str, area: Rect| {
            let inside = UiBuilder::new().id_salt(name).max_rect(area.shrink2(vec2(8.0, 0.0)));
            ui.new_child(inside.layout(Layout::left_to_right(Align::Center)))
        };
        if let Some(extension) = extension {
            bars::top(&mut bar(ui, "top", top), cx, picture, &mut view, self, extension);
        }
        if has_bottom {
            bars::bottom(&mut bar(ui, "bottom", bottom), cx, picture, &mut view, readout, is_embedded);
        }
        status(ui, viewport, cx);
        confirm_run(ui, viewport, cx);
        if view != cx.model.document.view {
            cx.send(Command::SetView(view));
        }
    }

    /// Returns the values under the pointer, or else those that are picked.
    fn show_viewport(
        &mut self,
        ui: &mut Ui,
        cx: &mut PanelContext,
        picture: &Arc<Picture>,
        view: &mut View,
        extension: Option<&mut dyn ViewerExtension>,
    ) -> Option<Readout> {
        let (plane, name) = (&picture.plane, &picture.name);
        let opacity = if cx.model.results.picture_is_stale { 0.4 } else { 1.0 };
        if let Some(table) = &picture.table {
            ui.set_opacity(opacity);
            table::show(ui, table);
            return None;
        }
        let refusal = match &plane.pixels {
            _ if plane.extents().contains(&0) => format!("`{name}` is empty: its extents are {:?}.", plane.extents()),
            Pixels::Host(values) if plane.axes.plane.is_none() => {
                ui.set_opacity(opacity);
                return plot::show(ui, plane, values, view, &mut self.focus, cx.model.is_playing());
            }
            _ if !self.canvas.can_draw(plane) => format!("`{name}` is too large for this display. It can be saved."),
            _ => return self.image(ui, cx, picture, view, opacity, extension),
        };
        widgets::placeholder(ui, &refusal);
        None
    }
}

/// Labels a picture that is stale, or whose run is slow.
fn status(ui: &mut Ui, viewport: Rect, cx: &PanelContext) {
    let (results, palette) = (&cx.model.results, Palette::of(ui));
    let (text, colour) = match results {
        _ if results.blocked.is_some() => return,
        _ if results.is_slow && !cx.model.is_playing() => ("Running…", palette.muted),
        _ if results.picture_is_stale => ("Stale: the last picture that worked", palette.warning),
        _ => return,
    };
    widgets::tag(ui, viewport.center_top() + vec2(0.0, 14.0), Align2::CENTER_TOP, text, colour);
}

/// Asks before a run that may stall the device.
fn confirm_run(ui: &mut Ui, viewport: Rect, cx: &mut PanelContext) {
    let (title, reason) = match cx.model.results.blocked {
        None => return,
        Some(BlockReason::Estimate(estimate)) => {
            ("This looks slow", format!("It may take {}, and stall the device meanwhile.", roughly(estimate.as_secs())))
        }
        Some(BlockReason::NeverFinished) => {
            ("This didn't finish last time", "The page or the device stopped while it was running.".into())
        }
    };
    let palette = Palette::of(ui);
    let card = Rect::from_center_size(viewport.center(), vec2(viewport.width().min(360.0) - 24.0, 130.0));
    let ui = &mut ui.new_child(UiBuilder::new().id_salt("question").max_rect(card));
    Frame::popup(ui.style()).inner_margin(Margin::same(16)).show(ui, |ui| {
        ui.take_available_width();
        ui.label(egui::RichText::new(title).font(theme::semibold(14.0)).color(palette.text));
        widgets::note(ui, &format!("{reason} Edit the pipeline, or run it as it is."));
        ui.add_space(4.0);
        if widgets::primary_button(ui, "Run anyway").clicked() {
            cx.send(Command::RunAnyway);
        }
    });
}

fn roughly(seconds: u64) -> String {
    match seconds {
        ..120 => format!("about {seconds} seconds"),
        120..7200 => format!("about {} minutes", seconds / 60),
        _ => "hours".into(),
    }
}
