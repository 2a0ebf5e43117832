//! The picture of a Func, and the controls around it.

mod bars;
mod image;
mod mapping;
mod paint;
mod plot;
mod save;

use std::sync::Arc;

use egui::{Align, Align2, Frame, Layout, Margin, Rect, Ui, UiBuilder, vec2};
use egui_wgpu::RenderState;
use tintype_runtime::Array;
use tintype_runtime::link::View;

pub use mapping::Mapping;

use crate::insight::Insight;
use crate::model::{Command, HeldBack};
use crate::picture::{Picture, Pixels};
use crate::platform::Job;
use crate::theme::{self, Palette};
use crate::{Shell, widgets};
use paint::Canvas;
use save::Saver;

const BAR_HEIGHT: f32 = 40.0;

pub(crate) struct Viewer {
    canvas: Canvas,
    saver: Saver,
    /// A copy on the host, made only while the pointer asks for exact values.
    copy: Option<Copy>,
    copying: Option<Job<Option<Copy>>>,
    /// Points for each pixel, in the last frame.
    scale: f32,
    /// What the pipeline was last told of the pointer.
    pointed: Option<([f32; 2], bool)>,
}

struct Copy {
    serial: u64,
    /// The setup and the Func, which the next frames of an animation share.
    subject: (u64, String),
    values: Arc<Array>,
}

impl Viewer {
    pub fn new(state: &RenderState) -> Self {
        Self {
            canvas: Canvas::new(state),
            saver: Saver::default(),
            copy: None,
            copying: None,
            scale: 1.0,
            pointed: None,
        }
    }

    /// With no `insight`, it is the picture alone, as an embedded page has it.
    pub fn show(&mut self, ui: &mut Ui, shell: &mut Shell, mut insight: Option<&mut Insight>) {
        self.saver.update(ui.ctx(), shell.host);
        let (results, whole) = (&shell.model.results, ui.available_rect_before_wrap());
        let Some(picture) = &results.picture else {
            let has_failed = results.picture_is_stale && results.held_back.is_none();
            let text = if has_failed { "The picture will appear once the pipeline runs." } else { "Running…" };
            if results.held_back.is_none() {
                widgets::placeholder(ui, text);
            }
            return question(ui, whole, shell);
        };
        let mut view = shell.model.document.view.clone();
        let is_bare = insight.is_none();
        let top = whole.with_max_y(whole.top() + if is_bare { 0.0 } else { BAR_HEIGHT });
        let has_bottom = !is_bare || results.is_animated();
        let bottom = whole.with_min_y(whole.bottom() - if has_bottom { BAR_HEIGHT } else { 0.0 });
        let stage = Rect::from_x_y_ranges(whole.x_range(), top.bottom()..=bottom.top());

        let mut reading = None;
        if stage.is_positive() {
            let ui = &mut ui.new_child(UiBuilder::new().id_salt("stage").max_rect(stage));
            ui.shrink_clip_rect(stage);
            reading = self.stage(ui, shell, picture, &mut view, insight.as_deref_mut());
        }
        let bar = |ui: &mut Ui, name: &str, area: Rect| {
            let inside = UiBuilder::new().id_salt(name).max_rect(area.shrink2(vec2(8.0, 0.0)));
            ui.new_child(inside.layout(Layout::left_to_right(Align::Center)))
        };
        if let Some(insight) = insight {
            bars::top(&mut bar(ui, "top", top), shell, picture, &mut view, self, insight);
        }
        if has_bottom {
            bars::bottom(&mut bar(ui, "bottom", bottom), shell, picture, &mut view, reading);
        }
        status(ui, stage, shell);
        question(ui, stage, shell);
        if view != shell.model.document.view {
            shell.send(Command::Look(view));
        }
    }

    /// Gives the values under the pointer.
    fn stage(
        &mut self,
        ui: &mut Ui,
        shell: &mut Shell,
        picture: &Arc<Picture>,
        view: &mut View,
        insight: Option<&mut Insight>,
    ) -> Option<bars::Reading> {
        let (plane, name) = (&picture.plane, &picture.name);
        let opacity = if shell.model.results.picture_is_stale { 0.4 } else { 1.0 };
        let refusal = match &plane.pixels {
            _ if plane.extents().contains(&0) => format!("`{name}` is empty: its extents are {:?}.", plane.extents()),
            Pixels::Host(values) if plane.axes.plane.is_none() => {
                ui.set_opacity(opacity);
                return plot::show(ui, plane, values, view);
            }
            _ if !self.canvas.can_draw(plane) => format!("`{name}` is too large for this display. It can be saved."),
            _ => return self.image(ui, shell, picture, view, opacity, insight),
        };
        widgets::placeholder(ui, &refusal);
        None
    }

    /// The picture's values, or those of a frame just before it. It starts to fetch them if they aren't here.
    fn values(&mut self, shell: &Shell, picture: &Arc<Picture>) -> Option<Arc<Array>> {
        if let Pixels::Host(values) = &picture.plane.pixels {
            return Some(values.clone());
        }
        if let Some(copy) = self.copying.as_ref().and_then(Job::take) {
            // A failed copy isn't tried again: the device is lost, and this viewer with it.
            self.copying.take_if(|_| copy.is_some());
            self.copy = copy;
        }
        let subject = (picture.run.setup, format!("{}.{}", picture.name, picture.part));
        self.copy.take_if(|copy| copy.subject != subject);
        if self.copying.is_none() && self.copy.as_ref().is_none_or(|copy| copy.serial != picture.serial) {
            let picture = picture.clone();
            self.copying = Some(shell.host.job(async move |_| {
                Some(Copy { serial: picture.serial, subject, values: picture.plane.buffer.read().await.ok()? })
            }));
        }
        self.copy.as_ref().map(|copy| copy.values.clone())
    }
}

/// Says so when the picture is not that of the text.
fn status(ui: &mut Ui, stage: Rect, shell: &Shell) {
    let (results, palette) = (&shell.model.results, Palette::of(ui));
    let (text, colour) = match results {
        _ if results.held_back.is_some() => return,
        _ if results.is_slow && !shell.model.is_playing() => ("Running…", palette.muted),
        _ if results.picture_is_stale => ("Stale: the last picture that worked", palette.warning),
        _ => return,
    };
    widgets::tag(ui, stage.center_top() + vec2(0.0, 14.0), Align2::CENTER_TOP, text, colour);
}

/// Asks before a run that may stall the device.
fn question(ui: &mut Ui, stage: Rect, shell: &mut Shell) {
    let (title, reason) = match shell.model.results.held_back {
        None => return,
        Some(HeldBack::Estimate(estimate)) => {
            ("This looks slow", format!("It may take {}, and stall the device meanwhile.", roughly(estimate.as_secs())))
        }
        Some(HeldBack::NeverFinished) => {
            ("This didn't finish last time", "The page or the device stopped while it was running.".into())
        }
    };
    let palette = Palette::of(ui);
    let card = Rect::from_center_size(stage.center(), vec2(stage.width().min(360.0) - 24.0, 130.0));
    let ui = &mut ui.new_child(UiBuilder::new().id_salt("question").max_rect(card));
    Frame::popup(ui.style()).inner_margin(Margin::same(16)).show(ui, |ui| {
        ui.take_available_width();
        ui.label(egui::RichText::new(title).font(theme::semibold(14.0)).color(palette.text));
        widgets::note(ui, &format!("{reason} Edit the pipeline, or run it as it is."));
        ui.add_space(4.0);
        if widgets::primary_button(ui, "Run anyway").clicked() {
            shell.send(Command::RunAnyway);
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
