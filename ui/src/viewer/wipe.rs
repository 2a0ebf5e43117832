//! Before and after: the input, to the left of a line that can be moved.

use std::sync::Arc;

use egui::accesskit::{Action, ActionData};
use egui::emath::GuiRounding;
use egui::{
    Align2, Color32, CursorIcon, Key, Modifiers, Rect, Response, Sense, Stroke, Ui, Vec2, WidgetInfo, pos2, vec2,
};
use tintype_runtime::link::View;

use super::paint::{Canvas, Layer, Quad};
use super::{Mapping, alignment, keys};
use crate::context::{AppHandle, CancellableJob};
use crate::engine::{Picture, Plane};
use crate::theme::Palette;
use crate::widgets;

/// A key moves the line by this much of the picture.
const STEP: f32 = 0.05;

#[derive(Default)]
pub struct Wipe {
    /// The input's edges in the Func's coordinates, as last found.
    input: Option<Rect>,
    aligning: Option<Aligning>,
}

/// The job that finds the input's edges, with the `setup_id` and the Func that it is for.
type Aligning = ((u64, String), CancellableJob<Option<Rect>>);

impl Wipe {
    /// Starts to line the input up with `picture`, unless that is done.
    pub fn align(&mut self, app: &AppHandle, picture: &Arc<Picture>) {
        let key = (picture.run.setup_id, picture.name.clone());
        self.aligning.take_if(|(other, _)| *other != key);
        let (_, job) = self.aligning.get_or_insert_with(|| {
            let picture = picture.clone();
            let find =
                async move |app: AppHandle| Some(alignment::of_input(&app, &picture, picture.before.as_ref()?).await);
            (key, app.cancellable_job(find))
        });
        self.input = job.take().unwrap_or(self.input);
    }

    /// Returns where the line is.
    pub fn show(
        &mut self,
        ui: &mut Ui,
        canvas: &mut Canvas,
        (picture, before): (&Picture, &Plane),
        mapping: &Mapping,
        wipe: &mut f32,
    ) -> f32 {
        let seen = mapping.picture.intersect(ui.max_rect());
        let line_at = |wipe: f32| egui::lerp(seen.x_range(), wipe.clamp(0.0, 1.0));
        let handle = Rect::from_center_size(pos2(line_at(*wipe), seen.center().y), vec2(24.0, seen.height()));
        let response = ui.interact(handle, ui.scope_id().with("wipe"), Sense::drag());
        let response = response.on_hover_cursor(CursorIcon::ResizeHorizontal);
        if let Some(pointer) = response.interact_pointer_pos() {
            *wipe = egui::remap_clamp(pointer.x, seen.x_range(), 0.0..=1.0);
        }
        as_slider(ui, &response, wipe);
        let line = line_at(*wipe).round_to_pixels(ui.pixels_per_point());

        let (shown, own) = (alignment::bounds_of(&picture.plane), alignment::bounds_of(before));
        let input = self.input.filter(|_| shown != own).unwrap_or(shown);
        let on_screen = Rect::from_min_max(mapping.to_screen(input.min), mapping.to_screen(input.max));
        let at = Quad { picture: on_screen, viewport: ui.max_rect(), opacity: 1.0 };
        let left = ui.painter().with_clip_rect(seen.with_max_x(line));
        canvas.draw(&left, Layer::Before, picture.serial, before, &before.slice(&View::default()), &at);

        let (painter, middle) = (ui.painter(), pos2(line, seen.center().y));
        painter.vline(line, seen.y_range(), Stroke::new(3.0, Color32::from_black_alpha(50)));
        painter.vline(line, seen.y_range(), Stroke::new(1.0, Color32::WHITE));
        painter.circle(middle, 11.0, Color32::WHITE, Stroke::new(1.0, Color32::from_black_alpha(60)));
        for side in [-1.0, 1.0] {
            let arrow = [vec2(2.5, -3.5), vec2(6.0, 0.0), vec2(2.5, 3.5)].map(|point| middle + point * vec2(side, 1.0));
            painter.line(arrow.into(), Stroke::new(1.3, Color32::from_gray(70)));
        }
        widgets::focus_ring(ui, &response, Rect::from_center_size(middle, Vec2::splat(26.0)));
        let (labels, colour) = (seen.shrink(8.0), Palette::of(ui).text);
        if line > labels.left() + 64.0 {
            widgets::tag(ui, labels.left_bottom(), Align2::LEFT_BOTTOM, "Before", colour);
        }
        if line < labels.right() - 56.0 {
            widgets::tag(ui, labels.right_bottom(), Align2::RIGHT_BOTTOM, "After", colour);
        }
        line
    }
}

/// Lets the keyboard and a screen reader move it.
fn as_slider(ui: &Ui, response: &Response, wipe: &mut f32) {
    let requests = |action| ui.input(|input| input.num_accesskit_action_requests(response.id, action)) as i32;
    let mut steps = requests(Action::Increment) - requests(Action::Decrement);
    if response.has_focus() {
        keys::hold_arrows(ui, response);
        let ([right, down], count) = (keys::arrows(ui, Modifiers::NONE), |key| keys::presses(ui, Modifiers::NONE, key));
        steps += right - down + (count(Key::End) - count(Key::Home)) * (1.0 / STEP).ceil() as i32;
    }
    if steps != 0 {
        *wipe = ((*wipe / STEP).round() + steps as f32).clamp(0.0, 1.0 / STEP) * STEP;
    }
    ui.input(|input| {
        for request in input.accesskit_action_requests(response.id, Action::SetValue) {
            if let Some(ActionData::NumericValue(percent @ 0.0..=100.0)) = request.data {
                *wipe = percent as f32 / 100.0;
            }
        }
    });
    let percent = f64::from(*wipe * 100.0).round();
    response.widget_info(|| WidgetInfo::slider(true, percent, "Line between before and after"));
    ui.ctx().accesskit_node_builder(response.id, |node| {
        node.set_min_numeric_value(0.0);
        node.set_max_numeric_value(100.0);
        node.set_numeric_value_step(f64::from(STEP * 100.0).round());
        [Action::Increment, Action::Decrement, Action::SetValue].into_iter().for_each(|it| node.add_action(it));
    });
}
