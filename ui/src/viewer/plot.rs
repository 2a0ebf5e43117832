//! A Func of one dimension as a plot, and one of none as a number.

use egui::emath::RectTransform;
use egui::{
    Align2, Color32, FontId, Key, Label, Modifiers, PointerButton, Rect, Response, RichText, Role, Sense, Shape,
    Stroke, Ui, WidgetInfo, pos2, vec2,
};
use tintype_runtime::Array;
use tintype_runtime::link::View;

use super::keys::{self, Focus};
use super::values::Readout;
use crate::engine::Plane;
use crate::theme::Palette;
use crate::widgets;

/// Values that are this many points apart are drawn as a stem plot.
const STEM_ROOM: f32 = 9.0;

pub fn show(
    ui: &mut Ui,
    plane: &Plane,
    values: &Array,
    view: &mut View,
    focus: &mut Focus,
    is_playing: bool,
) -> Option<Readout> {
    let (viewport, palette) = (ui.max_rect(), Palette::of(ui));
    let Some(&first) = plane.origin.first() else {
        ui.put(viewport, Label::new(RichText::new(values.get(0).to_string()).monospace().size(32.0)).selectable(true));
        return None;
    };
    let response = ui.allocate_rect(viewport, Sense::click());
    response.widget_info(|| WidgetInfo::labeled(Role::Image, true, "Plot"));
    let has_focus = focus.take(ui, &response);
    move_pick(ui, &response, [first, first + values.len() as i64 - 1], view);
    focus.show(ui, &response, keys::PLOT_KEYS);
    let frame = Rect::from_min_max(viewport.min + vec2(64.0, 12.0), viewport.max - vec2(28.0, 24.0));
    let [low, high] = view.range.unwrap_or([plane.range[0].min(0.0), plane.range[1]]);
    if !frame.is_positive() || low == high {
        return None;
    }
    // Indices from 0, since far coordinates have too few digits in an `f32`.
    let to_screen =
        RectTransform::from_to(Rect::from_min_max(pos2(-0.5, high), pos2(values.len() as f32 - 0.5, low)), frame);
    let point = |index: usize| frame.clamp(to_screen * pos2(index as f32, values.get(index).to_f64() as f32));
    let (painter, font) = (ui.painter(), FontId::monospace(11.0));
    for value in ticks(low.min(high).into(), low.max(high).into(), frame.height() / 56.0, !values.ty().is_float()) {
        let y = (to_screen * pos2(0.0, value as f32)).y;
        painter.hline(frame.x_range(), y, Stroke::new(1.0, if value == 0.0 { palette.faint } else { palette.line }));
        let label = widgets::short_number(value);
        painter.text(pos2(frame.left() - 8.0, y), Align2::RIGHT_CENTER, label, font.clone(), palette.muted);
    }
    for coordinates in ticks(first as f64, (first + values.len() as i64 - 1) as f64, frame.width() / 90.0, true) {
        let x = (to_screen * pos2((coordinates - first as f64) as f32, 0.0)).x;
        painter.text(pos2(x, frame.bottom() + 7.0), Align2::CENTER_TOP, coordinates, font.clone(), palette.muted);
    }

    let (stroke, finite) =
        (Stroke::new(1.5, palette.series[0]), |&index: &usize| values.get(index).to_f64().is_finite());
    if frame.width() / values.len() as f32 >= STEM_ROOM {
        let base = frame.clamp(to_screen * pos2(0.0, 0.0)).y;
        for tip in (0..values.len()).filter(finite).map(point) {
            painter.line_segment([pos2(tip.x, base), tip], stroke);
            painter.circle_filled(tip, 3.0, stroke.color);
        }
    } else {
        // Min-max decimation, so that no spike is lost.
        let each = values.len().div_ceil(2 * frame.width() as usize + 1);
        let columns = (0..values.len()).step_by(each).flat_map(|start| {
            let column = || (start..values.len().min(start + each)).filter(finite).map(point);
            [
                column().min_by(|a, b| a.y.total_cmp(&b.y)),
                column().max_by(|a, b| a.y.total_cmp(&b.y)).filter(|_| each > 1),
            ]
        });
        let points: Vec<_> = columns.flatten().collect();
        painter.extend(points.windows(2).map(|ends| Shape::line_segment([ends[0], ends[1]], stroke)));
    }

    // One line a column, in the picture's colour for a NaN or an infinity.
    let mut gaps: Vec<_> = (0..values.len())
        .filter(|index| !finite(index))
        .map(|index| (to_screen * pos2(index as f32, 0.0)).x.round())
        .collect();
    gaps.dedup();
    painter.extend(gaps.into_iter().map(|x| Shape::vline(x, frame.y_range(), Stroke::new(1.0, Color32::MAGENTA))));

    let picked = view.pick.and_then(|[x, _]| usize::try_from(i64::from(x) - first).ok());
    let picked = picked.filter(|&index| index < values.len());
    if let Some(index) = picked.filter(finite) {
        painter.circle_stroke(point(index), 6.0, Stroke::new(1.5, palette.accent));
    }
    let readout = |index: usize| Readout { coordinates: vec![first + index as i64], values: vec![values.get(index)] };
    keys::announce(ui, picked.map(readout).as_ref(), has_focus && !is_playing);
    let Some(pointer) = response.hover_pos().filter(|pointer| frame.expand(8.0).contains(*pointer)) else {
        return picked.map(readout);
    };
    let index = ((to_screen.inverse() * pointer).x.round() as usize).min(values.len() - 1);
    let coordinates = first + index as i64;
    if finite(&index) {
        painter.vline(point(index).x, frame.y_range(), Stroke::new(1.0, palette.faint));
        painter.circle_filled(point(index), 4.0, palette.accent);
    }
    if response.clicked_by(PointerButton::Primary) {
        view.pick = Some([coordinates as i32, 0]).filter(|clicked| view.pick != Some(*clicked));
    }
    Some(readout(index))
}

/// The keys that pick a value, from the `first` coordinate to the `last`.
fn move_pick(ui: &Ui, response: &Response, [first, last]: [i64; 2], view: &mut View) {
    if keys::is_activated(ui, response) {
        view.pick = view.pick.xor(Some([first as i32, 0]));
    }
    if !response.has_focus() {
        return;
    }
    keys::hold_arrows(ui, response);
    let count = |key| i64::from(keys::presses(ui, Modifiers::NONE, key));
    let (ends, pages) = (count(Key::End) - count(Key::Home), count(Key::PageDown) - count(Key::PageUp));
    let extent = last + 1 - first;
    let steps = i64::from(keys::arrows(ui, Modifiers::NONE)[0]) + pages * (extent / 10).max(1) + ends * extent;
    if steps != 0 {
        let from = view.pick.map_or(first - 1, |[at, _]| at.into());
        view.pick = Some([(from + steps).clamp(first, last) as i32, 0]);
    }
}

/// About `count` round numbers from `low` to `high`.
fn ticks(low: f64, high: f64, count: f32, whole: bool) -> impl Iterator<Item = f64> {
    let least = ((high - low) / f64::from(count.max(1.0))).max(if whole { 1.0 } else { f64::MIN_POSITIVE });
    let power = 10f64.powf(least.log10().floor());
    let step =
        [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power).find(|&step| step >= least).unwrap_or(10.0 * power);
    ((low / step).ceil() as i64..=(high / step).floor() as i64).map(move |multiple| multiple as f64 * step)
}
