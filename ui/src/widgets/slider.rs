//! A slider. egui's own takes every press at once, so a finger couldn't scroll over it.

use std::ops::RangeInclusive;

use egui::accesskit::{Action, ActionData};
use egui::emath::smart_aim::best_in_range_f64;
use egui::{EventFilter, Key, Pos2, Rect, Response, Sense, Ui, Vec2, WidgetInfo, lerp, pos2, remap_clamp, vec2};

use super::controls::handle;
use super::focus_ring;
use crate::access;
use crate::theme::{self, Palette};

/// From either end to the middle of the handle.
const INSET: f32 = 10.4;
/// How far a finger moves before it is known to slide or to scroll.
const TOUCH_SLOP: f32 = 7.0;

/// A slider of the given width, with no number.
pub fn slider(ui: &mut Ui, value: &mut f64, range: RangeInclusive<f64>, whole: bool, width: f32) -> Response {
    let (low, high, is_finger) = (*range.start(), *range.end(), access::is_finger(ui.ctx()));
    // Were it to sense clicks, a finger that had rested on it could no longer scroll.
    let sense = if is_finger { Sense::focusable_noninteractive() } else { Sense::drag() };
    let (rect, mut response) = ui.allocate_exact_size(vec2(width, theme::control_height(ui.ctx())), sense);
    let ends = rect.x_range().shrink(INSET);
    if response.drag_started() && !is_finger {
        response.request_focus();
    }
    let pointer = if is_finger { finger_position(ui, &response) } else { response.interact_pointer_pos() };
    let pointed = pointer.map(|at| {
        let value_at = |x: f32| lerp(low..=high, f64::from(remap_clamp(x, ends, 0.0..=1.0)));
        let aim = ui.input(|input| input.aim_radius());
        best_in_range_f64(value_at(at.x - aim), value_at(at.x + aim))
    });
    if let Some(new) = pointed.or_else(|| requested(ui, &response, *value, &range, whole)).filter(|it| it.is_finite()) {
        let new = if whole { new.round() } else { new }.max(low).min(high);
        if std::mem::replace(value, new) != new {
            response.mark_changed();
        }
    }
    response.widget_info(|| WidgetInfo::slider(ui.is_enabled(), *value, ""));
    ui.ctx().accesskit_node_builder(response.id, |node| {
        node.set_min_numeric_value(low);
        node.set_max_numeric_value(high);
        if whole {
            node.set_numeric_value_step(1.0);
        }
        [Action::SetValue, Action::Increment, Action::Decrement].into_iter().for_each(|it| node.add_action(it));
    });

    let palette = Palette::of(ui);
    let fraction = if high > low { ((*value - low) / (high - low)).clamp(0.0, 1.0) as f32 } else { 0.0 };
    let centre = pos2(lerp(ends, fraction), rect.center().y);
    let track = Rect::from_center_size(rect.center(), vec2(ends.span(), 4.0));
    ui.painter().rect_filled(track, 2, palette.control);
    ui.painter().rect_filled(track.with_max_x(centre.x), 2, palette.accent);
    let radius = if theme::is_enlarged_for_touch(ui.ctx()) { 10.0 } else { 7.0 };
    handle(ui, centre, if response.hovered() || response.dragged() { radius + 1.0 } else { radius });
    focus_ring(ui, &response, Rect::from_center_size(centre, Vec2::splat(2.0 * radius + 4.0)));
    response
}

/// Where a finger has tapped, or is sliding. One that sets off up or down is left to the scroll area.
fn finger_position(ui: &Ui, response: &Response) -> Option<Pos2> {
    if response.dragged() || response.drag_stopped() {
        return response.interact_pointer_pos();
    }
    let is_ours = |at: Pos2| {
        response.interact_rect.contains(at) && ui.ctx().layer_id_at(at).is_none_or(|layer| layer == response.layer_id)
    };
    if ui.input(|input| input.pointer.primary_clicked()) {
        let is_taken = ui.ctx().interaction_snapshot(|interaction| interaction.clicked.is_some());
        return ui.input(|input| input.pointer.interact_pos()).filter(|&at| is_ours(at) && !is_taken);
    }
    let (origin, press, latest) =
        ui.input(|it| Some((it.pointer.press_origin()?, it.pointer.press_start_time()?, it.pointer.latest_pos())))?;
    let is_decided = ui.data(|data| data.get_temp(response.id)) == Some(press);
    if !is_ours(origin) || is_decided || latest.is_some_and(|at| at.distance(origin) < TOUCH_SLOP) {
        return None;
    }
    ui.data_mut(|data| data.insert_temp(response.id, press));
    let sliding = latest.filter(|at| (at.x - origin.x).abs() > (at.y - origin.y).abs())?;
    ui.ctx().set_dragged_id(response.id);
    Some(sliding)
}

/// The value that keys or a screen reader ask for.
fn requested(ui: &Ui, response: &Response, value: f64, range: &RangeInclusive<f64>, whole: bool) -> Option<f64> {
    let (id, has_focus) = (response.id, response.has_focus());
    let arrows = EventFilter { horizontal_arrows: true, vertical_arrows: true, ..EventFilter::default() };
    ui.memory_mut(|memory| memory.set_focus_lock_filter(id, arrows));
    ui.input(|input| {
        let presses = |key| if has_focus { input.num_presses(key) as f64 } else { 0.0 };
        let actions = |action| input.num_accesskit_action_requests(id, action) as f64;
        let steps = presses(Key::ArrowRight) + presses(Key::ArrowUp) + actions(Action::Increment)
            - (presses(Key::ArrowLeft) + presses(Key::ArrowDown) + actions(Action::Decrement))
            + 10.0 * (presses(Key::PageUp) - presses(Key::PageDown));
        match input.accesskit_action_requests(id, Action::SetValue).last().and_then(|it| it.data.as_ref()) {
            Some(&ActionData::NumericValue(set)) => Some(set),
            _ if presses(Key::Home) > 0.0 => Some(*range.start()),
            _ if presses(Key::End) > 0.0 => Some(*range.end()),
            _ if steps == 0.0 => None,
            _ => {
                // The power of ten that divides the range into 50 to 500 steps.
                let step = 10f64.powf(((range.end() - range.start()) / 50.0).log10().floor());
                let step = if whole { step.max(1.0) } else { step };
                // Through its decimal form, so that 0.3 isn't 0.30000000000000004.
                format!("{:.14e}", ((value / step).round() + steps) * step).parse().ok()
            }
        }
    })
}
