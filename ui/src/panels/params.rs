//! A control for each of the pipeline's params.

use egui::{Checkbox, DragValue, Grid, Response, RichText, Slider, SliderClamping, Ui};
use tintype_runtime::Type;

use crate::knob::Knob;
use crate::model::{Command, Model};
use crate::theme::Palette;
use crate::widgets::heading;

const LONGEST_SLIDER: f32 = 360.0;
/// Kept free for the number beside a slider.
const NUMBER_WIDTH: f32 = 80.0;

pub fn show(ui: &mut Ui, model: &Model, outbox: &mut Vec<Command>) {
    heading(ui, "Params");
    let right = ui.max_rect().right();
    Grid::new("params").spacing([20.0, 10.0]).show(ui, |ui| {
        for knob in &model.results.knobs {
            let name = ui.label(RichText::new(&knob.name).monospace());
            ui.spacing_mut().slider_width = (right - ui.cursor().left() - NUMBER_WIDTH).clamp(40.0, LONGEST_SLIDER);
            let mut value = model.document.value(knob);
            if control(ui, knob, &mut value).labelled_by(name.id).changed() {
                outbox.push(Command::SetParam { name: knob.name.clone(), value });
            }
            ui.end_row();
        }
    });
}

fn control(ui: &mut Ui, knob: &Knob, value: &mut f64) -> Response {
    if knob.ty == Type::Bool {
        let mut on = *value != 0.0;
        let response = ui.add(Checkbox::without_text(&mut on));
        *value = on.into();
        return response;
    }
    let most_decimals = if knob.ty.is_float() { None } else { Some(0) };
    let Some(range) = knob.range.clone() else {
        let speed = if knob.ty.is_float() { (knob.default.abs() / 100.0).max(0.001) } else { 0.2 };
        return ui.add(DragValue::new(value).speed(speed).max_decimals_opt(most_decimals));
    };
    let slider = Slider::new(value, range).clamping(SliderClamping::Edits).max_decimals_opt(most_decimals);
    let accent = Palette::of(ui).accent;
    let scope = ui.scope(|ui| {
        // egui fills the rail with the colour of selected text, which is too pale for that.
        ui.visuals_mut().selection.bg_fill = accent;
        ui.add(slider)
    });
    scope.inner
}
