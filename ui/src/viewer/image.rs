//! A Func of two or more dimensions: zooming, panning and picking.

use std::sync::Arc;

use egui::emath::GuiRounding;
use egui::{
    Align2, Color32, CursorIcon, FontId, PointerButton, Pos2, Rect, Response, Role, Sense, Stroke, StrokeKind, Ui,
    Vec2, WidgetInfo, vec2,
};
use tintype_runtime::link::View;

use super::paint::{Layer, Quad};
use super::values::{Patch, Readout};
use super::{Mapping, Viewer, ViewerExtension, alignment, keys, steering};
use crate::context::PanelContext;
use crate::engine::{Picture, Plane, Slice};
use crate::model::Command;
use crate::theme::{Palette, SHADOW};
use crate::widgets;

pub const ZOOMS: std::ops::RangeInclusive<f32> = 1.0 / 256.0..=256.0;
/// Values are written inside a pixel once it is this many points wide.
const LEGIBLE: f32 = 56.0;
const DIGIT_WIDTH: f32 = 6.0;

impl Viewer {
    /// Returns the values under the pointer, or else those of the picked pixel.
    pub(super) fn image(
        &mut self,
        ui: &mut Ui,
        cx: &mut PanelContext,
        picture: &Arc<Picture>,
        view: &mut View,
        opacity: f32,
        extension: Option<&mut dyn ViewerExtension>,
    ) -> Option<Readout> {
        let (viewport, plane, is_embedded) = (ui.max_rect(), &picture.plane, extension.is_none());
        let response = ui.allocate_rect(viewport, Sense::click_and_drag());
        response.widget_info(|| WidgetInfo::labeled(Role::Image, true, "Picture"));
        let room = viewport.shrink2(if is_embedded { Vec2::ZERO } else { vec2(16.0, 2.0) });
        let follows_pointer = cx.model.results.follows_pointer();
        let has_focus = self.focus.take(ui, &response);
        let reads_keys = steering::capture(ui, &response, cx);
        // An embedded picture leaves the wheel and the keys to the page around it.
        if !is_embedded {
            navigate(ui, &response, &layout(ui, room, plane, view)?, follows_pointer, view);
            keys::navigate(ui, &response, &layout(ui, room, plane, view)?, corners(plane), view);
        }
        let mapping = layout(ui, room, plane, view)?;
        self.scale = mapping.scale;

        let slice = plane.slice(view);
        if opacity == 1.0 {
            ui.painter().add(SHADOW.as_shape(mapping.picture.intersect(viewport.expand(40.0)), 0).with_blur_width(8.0));
        }
        // A dark picture would have no edge in the dark theme.
        let edge = Stroke::new(1.0, Palette::of(ui).line);
        ui.painter().rect_stroke(mapping.picture.intersect(viewport.expand(2.0)), 0, edge, StrokeKind::Outside);
        let at = Quad { picture: mapping.picture, viewport, opacity };
        self.canvas.draw(ui.painter(), Layer::After, picture.serial, plane, &slice, &at);
        let mut is_over_before = false;
        if let (Some(before), Some(wipe)) = (&picture.before, &mut view.wipe) {
            self.wipe.align(cx.app, picture);
            let line = self.wipe.show(ui, &mut self.canvas, (picture, before), &mapping, wipe);
            is_over_before = response.hover_pos().is_some_and(|pointer| pointer.x < line);
        } else if mapping.scale >= LEGIBLE {
            let in_view = [viewport.min, viewport.max].map(|corner| nearest_pixel(plane, mapping.to_func(corner)));
            if let Some(patch) = self.written.area(cx, picture, &slice, in_view) {
                write_values(ui, plane, &patch, &slice, &mapping, in_view);
            }
        }
        self.focus.show(ui, &response, if is_embedded || reads_keys { "" } else { keys::PICTURE_KEYS });
        steering::hint(ui, &response, cx);
        let is_clicked = response.clicked_by(PointerButton::Primary);

        let pointer = response.interact_pointer_pos().or(response.hover_pos()).map(|at| mapping.to_func(at));
        let seen = pointer.map(|at| [at.x, at.y].map(|coordinate| coordinate.floor() as i64));
        let under = seen.and_then(|seen| plane.coordinates(&slice, seen));
        if let Some(pointer) = pointer.filter(|_| follows_pointer) {
            let is_down = response.is_pointer_button_down_on() && ui.input(|input| input.pointer.primary_down());
            let now = (pointer.into(), is_down || is_clicked);
            if self.pointed.replace(now) != Some(now) {
                cx.send(Command::Pointer { position: now.0, is_down: now.1 });
            }
        } else if let Some((position, _)) = self.pointed.take_if(|(_, is_down)| *is_down) {
            cx.send(Command::Pointer { position, is_down: false });
        }
        let extension = extension?;
        let is_still = !((follows_pointer || reads_keys) && cx.model.is_playing());
        if is_clicked && is_still {
            let clicked = seen.filter(|_| under.is_some()).map(|seen| seen.map(|coordinate| coordinate as i32));
            view.pick = clicked.filter(|clicked| view.pick != Some(*clicked));
        }
        extension.overlay(ui.painter(), &mapping, cx);
        let pick = view.pick.map(|pick| pick.map(i64::from)).filter(|&pick| plane.coordinates(&slice, pick).is_some());
        pick.inspect(|&pick| outline(ui, mapping.area(pick, pick)));
        let picked = pick.and_then(|pick| self.picked.pixel(cx, picture, &slice, pick));
        keys::announce(ui, picked.as_ref(), has_focus && !cx.model.is_playing());

        let Some(seen) = seen.filter(|_| under.is_some() && !is_over_before) else { return picked };
        response.on_hover_cursor(CursorIcon::Crosshair);
        self.hovered.pixel(cx, picture, &slice, seen)
    }
}

/// The first pixel and the last.
fn corners(plane: &Plane) -> [[i64; 2]; 2] {
    let axes = plane.axes.plane.unwrap_or_default();
    [axes.map(|axis| plane.origin[axis]), axes.map(|axis| plane.origin[axis] + plane.extents()[axis] as i64 - 1)]
}

fn nearest_pixel(plane: &Plane, point: Pos2) -> [i64; 2] {
    let [first, last] = corners(plane);
    [0, 1].map(|side| (point[side].floor() as i64).clamp(first[side], last[side]))
}

/// Positions the picture with its corner on a whole pixel, and with some of it always in view.
fn layout(ui: &Ui, room: Rect, plane: &Plane, view: &View) -> Option<Mapping> {
    let (axes, pixels_per_point) = (plane.axes.plane?, ui.pixels_per_point());
    let bounds = alignment::bounds_of(plane);
    let first = bounds.min;
    let fit = (room.size().max(Vec2::splat(1.0)) / bounds.size()).min_elem() * pixels_per_point;
    // An integer zoom is sharper, so it is preferred if it keeps 75% of the size.
    let fit = if fit.floor() >= 0.75 * fit { fit.floor() } else { fit } / pixels_per_point;
    let scale = view.zoom.map_or(fit, |zoom| zoom.clamp(*ZOOMS.start(), *ZOOMS.end()));
    let centre = view.centre.map_or(bounds.center(), |centre| bounds.clamp(centre.into()));
    let corner = (room.center() - (centre - first) * scale).round_to_pixels(pixels_per_point);
    let picture = Rect::from_min_size(corner, bounds.size() * scale);
    Some(Mapping { axes, origin: corner - first.to_vec2() * scale, scale, picture })
}

/// The wheel and a pinch zoom about the pointer, a drag pans, and a double click fits.
fn navigate(ui: &Ui, response: &Response, mapping: &Mapping, follows_pointer: bool, view: &mut View) {
    let middle = response.rect.center();
    let (wheel, pinch, touches) =
        ui.input(|input| (input.smooth_scroll_delta(), input.zoom_delta(), input.multi_touch()));
    let factor = if response.hovered() { pinch * (wheel.y / 300.0).exp() } else { 1.0 };
    let moved = match touches {
        Some(touches) if response.contains_pointer() => touches.translation_delta,
        _ if follows_pointer && response.dragged_by(PointerButton::Primary) => Vec2::ZERO,
        _ => response.drag_delta(),
    };
    if response.double_clicked() && !follows_pointer {
        (view.zoom, view.centre) = (None, None);
    } else if factor != 1.0 || moved != Vec2::ZERO {
        let pivot = response.hover_pos().unwrap_or(middle);
        let scale = (mapping.scale * factor).clamp(*ZOOMS.start(), *ZOOMS.end());
        // Uses the unrounded centre, since the corner's rounding would accumulate as drift.
        let centre = mapping.to_func(middle);
        let centre = view.centre.map(Pos2::from).filter(|exact| exact.distance(centre) * scale < 2.0).unwrap_or(centre);
        let centre = centre + (pivot - middle) * (1.0 / mapping.scale - 1.0 / scale) - moved / scale;
        (view.zoom, view.centre) = (Some(scale), Some(centre.into()));
    }
}

fn outline(ui: &Ui, pixel: Rect) {
    let square = Rect::from_center_size(pixel.center(), pixel.size().max(Vec2::splat(7.0)));
    ui.painter().rect_stroke(square, 0, Stroke::new(2.5, Color32::from_black_alpha(160)), StrokeKind::Outside);
    ui.painter().rect_stroke(square, 0, Stroke::new(1.5, Color32::WHITE), StrokeKind::Outside);
}

fn write_values(ui: &Ui, plane: &Plane, patch: &Patch, slice: &Slice, mapping: &Mapping, [first, last]: [[i64; 2]; 2]) {
    for seen in (first[1]..=last[1]).flat_map(|y| (first[0]..=last[0]).map(move |x| [x, y])) {
        let Some(channels) = patch.at(plane, slice, seen) else { continue };
        let level = channels[usize::from(channels.len() > 2)].to_f64() as f32;
        let is_light = (level - slice.range[0]) / (slice.range[1] - slice.range[0]) > 0.5;
        let ink = if is_light { Color32::from_black_alpha(220) } else { Color32::from_white_alpha(230) };
        // An integer that is cut off at the cell's edge would read as another.
        let line = |value: &tintype_runtime::Scalar| match value.to_string() {
            whole if !value.ty.is_float() && whole.len() as f32 * DIGIT_WIDTH <= mapping.scale => whole,
            _ if value.ty.is_float() => widgets::short_number(value.to_f64()),
            _ => format!("{:.2e}", value.to_f64()),
        };
        let (cell, text) = (mapping.area(seen, seen), channels.iter().map(line).collect::<Vec<_>>().join("\n"));
        ui.painter().rect_stroke(cell, 0, Stroke::new(0.5, ink.gamma_multiply(0.15)), StrokeKind::Inside);
        ui.painter().with_clip_rect(cell).text(
            cell.center(),
            Align2::CENTER_CENTER,
            text,
            FontId::monospace(10.0),
            ink,
        );
    }
}
