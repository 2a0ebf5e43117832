//! The keyboard and the screen reader, for a picture or a plot that has the focus.

use egui::accesskit::{Action, Live};
use egui::{
    Align2, EventFilter, FocusDirection, Key, Modifiers, PointerButton, Pos2, Rect, Response, Role, Sense, Ui, Vec2,
    WidgetInfo, vec2,
};
use tintype_runtime::link::View;

use super::Mapping;
use super::image::ZOOMS;
use super::values::Readout;
use crate::theme::Palette;
use crate::widgets;

pub const PICTURE_KEYS: &str = "Arrows pan. + and − zoom, 0 fits. Enter picks, and Shift+arrows move the pick.";
pub const PLOT_KEYS: &str = "Left and Right move the pick. Enter picks or lets go.";
/// An arrow pans by this much of the viewport's shorter side.
const PAN: f32 = 0.125;

/// The focus, which shows only while the keyboard is in use.
#[derive(Default)]
pub struct Focus {
    is_from_pointer: bool,
}

impl Focus {
    /// Gives `response` the focus on a click. Returns whether it has that.
    pub fn take(&mut self, ui: &Ui, response: &Response) -> bool {
        let has_keys = ui.input(|input| !input.keys_down.is_empty());
        self.is_from_pointer &= response.has_focus() && !has_keys;
        if response.clicked_by(PointerButton::Primary) {
            response.request_focus();
            self.is_from_pointer = true;
        }
        response.has_focus()
    }

    /// Draws the ring, and says which keys there are.
    pub fn show(&self, ui: &mut Ui, response: &Response, keys: &str) {
        ui.ctx().accesskit_node_builder(response.id, |node| node.set_description(keys));
        if !response.has_focus() || self.is_from_pointer {
            return;
        }
        widgets::focus_ring(ui, response, response.rect.shrink(3.0));
        if !keys.is_empty() && response.rect.width() > 600.0 {
            let place = response.rect.center_bottom() - vec2(0.0, 10.0);
            widgets::tag(ui, place, Align2::CENTER_BOTTOM, keys, Palette::of(ui).muted);
        }
    }
}

/// Keeps the arrow keys from moving the focus away from `response`, which has it.
pub fn hold_arrows(ui: &Ui, response: &Response) {
    let filter = EventFilter { horizontal_arrows: true, vertical_arrows: true, ..EventFilter::default() };
    ui.memory_mut(|memory| memory.set_focus_lock_filter(response.id, filter));
}

/// Takes the presses of the arrow keys, and gives their sum, across and down.
pub fn arrows(ui: &Ui, modifiers: Modifiers) -> [i32; 2] {
    let [left, right, up, down] =
        [Key::ArrowLeft, Key::ArrowRight, Key::ArrowUp, Key::ArrowDown].map(|key| presses(ui, modifiers, key));
    if left + right + up + down > 0 {
        // The lock takes hold only a frame after the focus has come.
        ui.memory_mut(|memory| memory.move_focus(FocusDirection::None));
    }
    [right - left, down - up]
}

/// Takes the presses of a key.
pub fn presses(ui: &Ui, modifiers: Modifiers, key: Key) -> i32 {
    ui.input_mut(|input| input.count_and_consume_key(modifiers, key)) as i32
}

/// Whether Enter was pressed on `response`, or a screen reader has clicked it.
pub fn is_activated(ui: &Ui, response: &Response) -> bool {
    (response.has_focus() && presses(ui, Modifiers::NONE, Key::Enter) > 0)
        || ui.input(|input| input.has_accesskit_action_request(response.id, Action::Click))
}

/// Pans, zooms and picks. `bounds` are the picture's first and last pixels.
pub fn navigate(ui: &Ui, response: &Response, mapping: &Mapping, [first, last]: [[i64; 2]; 2], view: &mut View) {
    let within = |pixel: [i64; 2]| [0, 1].map(|side| pixel[side].clamp(first[side], last[side]) as i32);
    let middle = view.centre.map(|centre| centre.map(|at| at.floor() as i64));
    let in_middle = within(middle.unwrap_or([0, 1].map(|side| (first[side] + last[side] + 1).div_euclid(2))));
    if is_activated(ui, response) {
        view.pick = Some(in_middle).filter(|pixel| view.pick != Some(*pixel));
    }
    if !response.has_focus() {
        return;
    }
    hold_arrows(ui, response);
    let centre_of = |pixel: [i32; 2]| pixel.map(|at| at as f32 + 0.5);
    let (moved, panned) = (arrows(ui, Modifiers::SHIFT), arrows(ui, Modifiers::NONE));
    if moved != [0; 2] {
        let step = |pick: [i32; 2]| within([0, 1].map(|side| i64::from(pick[side]) + i64::from(moved[side])));
        let pick = *view.pick.insert(view.pick.map_or(in_middle, step));
        if !response.rect.contains(mapping.to_screen(centre_of(pick).into())) {
            (view.zoom, view.centre) = (Some(mapping.scale), Some(centre_of(pick)));
        }
    }
    if panned != [0; 2] {
        let step = Vec2::from(panned.map(|steps| steps as f32)) * response.rect.size().min_elem() * PAN;
        let centre: Pos2 = mapping.to_func(mapping.picture.clamp(response.rect.center() + step));
        (view.zoom, view.centre) = (Some(mapping.scale), Some(centre.into()));
    }
    let count = |key| presses(ui, Modifiers::NONE, key);
    let doublings = count(Key::Plus) + count(Key::Equals) - count(Key::Minus);
    let zoom = (doublings != 0).then(|| mapping.scale * 2f32.powi(doublings)).or((count(Key::Num1) > 0).then_some(1.0));
    if let Some(zoom) = zoom {
        view.zoom = Some(zoom.clamp(*ZOOMS.start(), *ZOOMS.end()));
        view.centre = view.pick.map(centre_of).or(view.centre);
    }
    if count(Key::Num0) > 0 {
        (view.zoom, view.centre) = (None, None);
    }
}

/// Tells a screen reader what is picked. It speaks up only if `is_live`, so that an animation doesn't chatter.
pub fn announce(ui: &Ui, picked: Option<&Readout>, is_live: bool) {
    fn list<T: ToString>(items: &[T]) -> String {
        items.iter().map(T::to_string).collect::<Vec<_>>().join(", ")
    }
    let text = || match picked {
        Some(Readout { coordinates, values }) => format!("Picked ({}): {}", list(coordinates), list(values)),
        None => "Nothing is picked".into(),
    };
    let area = Rect::from_min_size(ui.max_rect().min, Vec2::splat(1.0));
    let status = ui.interact(area, ui.scope_id().with("picked"), Sense::hover());
    status.widget_info(|| WidgetInfo::labeled(Role::Status, true, text()));
    ui.ctx().accesskit_node_builder(status.id, |node| node.set_live(if is_live { Live::Polite } else { Live::Off }));
}
