//! A number that can be dragged or typed.

use egui::text::CCursorRange;
use egui::{DragValue, Response, TextEdit, Ui, Vec2};

use super::short_number;

pub struct NumberField<'a> {
    pub value: &'a mut f64,
    /// For each point that it is dragged.
    pub speed: f64,
    pub is_whole: bool,
    /// Whether a number may take effect while it is still being typed. The 1 of 15 must not be clamped to 10.
    pub accepts: &'a dyn Fn(f64) -> bool,
}

impl NumberField<'_> {
    /// It is rounded for show, and in full while it has the focus, since egui reads it back on losing that.
    pub fn show(self, ui: &mut Ui, size: Vec2) -> Response {
        let Self { value, speed, is_whole, accepts } = self;
        let in_full = move |number: f64| if is_whole { number.to_string() } else { format!("{number:?}") };
        ui.add_sized(size, |ui: &mut Ui| {
            let (context, id, whole_text) = (ui.ctx().clone(), ui.next_auto_id(), in_full(*value));
            let has_focus = || context.memory(|memory| memory.has_focus(id));
            let had_focus = has_focus();
            let field = DragValue::new(value)
                .speed(speed)
                .clamp_existing_to_range(false)
                .custom_formatter(|number, _| if has_focus() { in_full(number) } else { short_number(number) })
                .custom_parser(|text| parse(text).filter(|&number| accepts(number) || !has_focus()));
            let response = ui.add(if is_whole { field.fixed_decimals(0) } else { field });
            // The click that gives it the focus selects only as much as the rounded text had.
            if response.clicked() && !had_focus {
                let mut state = TextEdit::load_state(&context, id).unwrap_or_default();
                state.cursor.set_char_range(Some(CCursorRange::select_all_str(&whole_text)));
                state.store(&context, id);
            }
            response
        })
    }
}

fn parse(text: &str) -> Option<f64> {
    text.replace('−', "-").split_whitespace().collect::<String>().parse().ok().filter(|number: &f64| number.is_finite())
}
