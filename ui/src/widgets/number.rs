//! A number that can be dragged or typed.

use std::cell::Cell;

use egui::text::CCursorRange;
use egui::{DragValue, TextEdit, Ui, Vec2};
use tintype_runtime::ParamValue;

use super::short_number;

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
        let (mut number, typed) = (before, Cell::new(None));
        let field = |ui: &mut Ui| {
            let (context, id) = (ui.ctx().clone(), ui.next_auto_id());
            let has_focus = || context.memory(|memory| memory.has_focus(id));
            let had_focus = has_focus();
            let field = DragValue::new(&mut number)
                .speed(speed)
                .clamp_existing_to_range(false)
                .custom_formatter(|number, _| if has_focus() { in_full(number) } else { short_number(number) })
                .custom_parser(|text| {
                    typed.set(parse(text, is_whole).filter(|&value| accepts(value) || !has_focus()));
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
        ui.add_sized(size, field).accessible_name(name);
        let dragged = (number.is_finite() && number != before).then_some(ParamValue::Number(number));
        typed.get().or(dragged).filter(|&new| new != value)
    }
}

fn parse(text: &str, is_whole: bool) -> Option<ParamValue> {
    let text: String = text.replace('−', "-").split_whitespace().collect();
    let whole = text.parse().ok().filter(|_| is_whole).map(ParamValue::integer);
    whole.or(text.parse().ok().filter(|number: &f64| number.is_finite()).map(ParamValue::Number))
}
