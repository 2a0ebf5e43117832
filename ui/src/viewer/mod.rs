//! The picture of a Func, and the controls around it.

mod bars;
mod image;
mod mapping;
mod paint;
mod plot;
mod save;

use std::sync::Arc;

use egui::{Align, Align2, Frame, Layout, Margin, Painter, Rect, Ui, UiBuilder, vec2};
use egui_wgpu::RenderState;
use tintype_runtime::Array;
use tintype_runtime::link::View;

pub use mapping::Mapping;

use crate::context::{Job, PanelContext};
use crate::engine::{Picture, Pixels};
use crate::model::{BlockReason, Command};
use crate::theme::{self, Palette};
use crate::widgets;
use paint::Canvas;
use save::Saver;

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
    /// A readback of the values, made only while exact ones are shown.
    readback: Option<Readback>,
    reading_back: Option<Job<Option<Readback>>>,
    /// The zoom in the last frame, in points for each pixel.
    scale: f32,
    /// The pointer's position and button, as last sent to the pipeline.
    pointed: Option<([f32; 2], bool)>,
}

struct Readback {
    serial: u64,
    /// The `setup_id`, the Func and the tuple component, which the frames of an animation share.
    key: (u64, String, usize),
    values: Arc<Array>,
}

impl Viewer {
    pub fn new(state: &RenderState) -> Self {
        Self {
            canvas: Canvas::new(state),
            saver: Saver::default(),
            readback: None,
            reading_back: None,
            scale: 1.0,
            pointed: None,
        }
    }

    /// With no `extension` it draws the picture alone, for an embedded page.
    pub fn show(&mut self, ui: &mut Ui, cx: &mut PanelContext, mut extension: Option<&mut dyn ViewerExtension>) {
        self.saver.update(ui.ctx(), cx.app);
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
            bars::bottom(&mut bar(ui, "bottom", bottom), cx, picture, &mut view, readout);
        }
        status(ui, viewport, cx);
        confirm_run(ui, viewport, cx);
        if view != cx.model.document.view {
            cx.send(Command::SetView(view));
        }
    }

    /// Returns the values under the pointer.
    fn show_viewport(
        &mut self,
        ui: &mut Ui,
        cx: &mut PanelContext,
        picture: &Arc<Picture>,
        view: &mut View,
        extension: Option<&mut dyn ViewerExtension>,
    ) -> Option<bars::Readout> {
        let (plane, name) = (&picture.plane, &picture.name);
        let opacity = if cx.model.results.picture_is_stale { 0.4 } else { 1.0 };
        let refusal = match &plane.pixels {
            _ if plane.extents().contains(&0) => format!("`{name}` is empty: its extents are {:?}.", plane.extents()),
            Pixels::Host(values) if plane.axes.plane.is_none() => {
                ui.set_opacity(opacity);
                return plot::show(ui, plane, values, view);
            }
            _ if !self.canvas.can_draw(plane) => format!("`{name}` is too large for this display. It can be saved."),
            _ => return self.image(ui, cx, picture, view, opacity, extension),
        };
        widgets::placeholder(ui, &refusal);
        None
    }

    /// The picture's values, or those of a recent frame. Starts a readback if they aren't on the host.
    fn values(&mut self, cx: &PanelContext, picture: &Arc<Picture>) -> Option<Arc<Array>> {
        if let Pixels::Host(values) = &picture.plane.pixels {
            return Some(values.clone());
        }
        if let Some(readback) = self.reading_back.as_ref().and_then(Job::take) {
            // A failed readback isn't retried: the device is lost, and this viewer will be replaced.
            self.reading_back.take_if(|_| readback.is_some());
            self.readback = readback;
        }
        let key = (picture.run.setup_id, picture.name.clone(), picture.component);
        self.readback.take_if(|readback| readback.key != key);
        if self.reading_back.is_none()
            && self.readback.as_ref().is_none_or(|readback| readback.serial != picture.serial)
        {
            let picture = picture.clone();
            self.reading_back = Some(cx.app.job(async move |_| {
                Some(Readback { serial: picture.serial, key, values: picture.plane.buffer.read().await.ok()? })
            }));
        }
        self.readback.as_ref().map(|readback| readback.values.clone())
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
