//! A number that can be dragged or typed.

use std::cell::Cell;

use egui::accesskit::Live;
use egui::os::OperatingSystem;
use egui::style::ScrollAnimation;
use egui::text::CCursorRange;
use egui::{Align2, Area, DragValue, Event, Frame, Label, Order, Response, TextEdit, Ui, Vec2, vec2};
use tintype_runtime::ParamValue;

use super::{prose, short_number, shortened};
use crate::access;
use crate::theme::{self, Palette};

pub struct NumberField<'a> {
    pub value: ParamValue,
    /// The change for each point that it is dragged.
    pub speed: f64,
    pub is_whole: bool,
    /// Whether a number may take effect while it is still being typed. The 1 of 15 must not be clamped to 10.
    pub accepts: &'a dyn Fn(ParamValue) -> bool,
}

impl NumberField<'_> {
    /// Returns the new value, if the user has set one.
    ///
    /// It is rounded for show, but in full while it has the focus, since egui reads the text back on losing that.
    pub fn show(self, ui: &mut Ui, size: Vec2, name: &str) -> Option<ParamValue> {
        let Self { value, speed, is_whole, accepts } = self;
        let before = value.to_f64();
        let in_full = |number: f64| match value {
            ParamValue::Integer(whole) if number == before => whole.to_string(),
            _ if is_whole => format!("{number:.0}"),
            _ => format!("{number:?}"),
        };
        // egui keeps an `f64`, which would round a 64-bit integer.
        let (mut number, typed, complaint) = (before, Cell::new(None), Cell::new(None));
        let is_finger = access::is_finger(ui.ctx());
        let field = |ui: &mut Ui| {
            let (context, id) = (ui.ctx().clone(), ui.next_auto_id());
            let has_focus = || context.memory(|memory| memory.has_focus(id));
            let had_focus = has_focus();
            let field = DragValue::new(&mut number)
                .speed(if is_finger { 0.0 } else { speed })
                .clamp_existing_to_range(false)
                .custom_formatter(|number, _| if has_focus() { in_full(number) } else { short_number(number) })
                .custom_parser(|text| {
                    let parsed = parse(text, is_whole);
                    if !has_focus() && text != in_full(before) && !parsed.is_some_and(accepts) {
                        complaint.set(Some(complain(text, parsed.is_some(), is_whole, &in_full(before))));
                    }
                    typed.set(parsed.filter(|&value| accepts(value) || !has_focus()));
                    typed.get().map(ParamValue::to_f64)
                });
            let response = ui.add(if is_whole { field.fixed_decimals(0) } else { field });
            // The click that focuses it would select only as many characters as the rounded text had.
            if response.clicked() && !had_focus {
                let mut state = TextEdit::load_state(&context, id).unwrap_or_default();
                state.cursor.set_char_range(Some(CCursorRange::select_all_str(&in_full(before))));
                state.store(&context, id);
            }
            response
        };
        let response = ui.add_sized(size.max(vec2(0.0, theme::control_height(ui.ctx()))), field).accessible_name(name);
        if is_finger && response.dragged() {
            ui.scroll_with_delta_animation(vec2(0.0, response.drag_delta().y), ScrollAnimation::none());
        }
        let is_signed = before < 0.0 || accepts(ParamValue::Number(if is_whole { -1.0 } else { -1e-30 }));
        let keypad = keypad(is_whole, is_signed, ui.ctx().os());
        ui.ctx().accesskit_node_builder(response.id, |node| node.set_class_name(keypad));
        show_complaint(ui, &response, complaint.take());
        let dragged = (number.is_finite() && number != before).then_some(ParamValue::Number(number));
        typed.get().or(dragged).filter(|&new| new != value)
    }
}

/// The `inputmode` of the field in a browser. The keypads of iOS have no minus.
fn keypad(is_whole: bool, is_signed: bool, os: OperatingSystem) -> &'static str {
    // An iPad passes for a Mac.
    match os {
        OperatingSystem::IOS | OperatingSystem::Mac if is_signed => "text",
        _ if is_whole && !is_signed => "numeric",
        _ => "decimal",
    }
}

fn complain(text: &str, is_number: bool, is_whole: bool, kept: &str) -> String {
    let (text, kind) = (shortened(text.trim(), 24), if is_whole { "a whole number" } else { "a number" });
    match is_number {
        true => format!("It can't be `{text}`, so it has the nearest value that it can."),
        false if text.is_empty() => format!("It needs {kind}, so it stays `{kept}`."),
        false => format!("`{text}` is not {kind}, so it stays `{kept}`."),
    }
}

/// Says why the field doesn't hold what was typed, until the next key or press.
fn show_complaint(ui: &Ui, field: &Response, new: Option<String>) {
    let id = field.id.with("complaint");
    let moves_on = |event: &Event| {
        matches!(event, Event::Text(_) | Event::Key { pressed: true, .. } | Event::PointerButton { pressed: true, .. })
    };
    let old = ui.data_mut(|data| data.remove_temp::<String>(id));
    let Some(text) = new.or_else(|| old.filter(|_| !ui.input(|input| input.events.iter().any(moves_on)))) else {
        return;
    };
    let area = Area::new(id).order(Order::Tooltip).interactable(false).pivot(Align2::RIGHT_BOTTOM);
    area.fixed_pos(field.rect.right_top() - vec2(0.0, 4.0)).show(ui.ctx(), |ui| {
        Frame::popup(ui.style()).show(ui, |ui| {
            ui.set_max_width(240.0);
            access::announce(&ui.add(Label::new(prose(&text, Palette::of(ui).error)).wrap()), Live::Assertive);
        });
    });
    ui.data_mut(|data| data.insert_temp(id, text));
}

/// A comma is a decimal point, as on many phones' keypads. In a whole number it could only separate thousands.
fn parse(text: &str, is_whole: bool) -> Option<ParamValue> {
    let text: String = text.replace('−', "-").split_whitespace().collect();
    let text = if is_whole { text } else { text.replace(',', ".") };
    let whole = text.parse().ok().filter(|_| is_whole).map(ParamValue::integer);
    whole.or(text.parse().ok().filter(|number: &f64| number.is_finite()).map(ParamValue::Number))
}
