//! A control for each param, and a choice of data for each input.

use egui::{Align, Label, Layout, RichText, TextStyle, Ui, vec2};
use tintype_runtime::link::Sample;
use tintype_runtime::{ParamValue, Port, files::takes_any_image};

use crate::knob::{Knob, to_f64};
use crate::model::{Command, Origin};
use crate::theme::CONTROL_HEIGHT;
use crate::widgets::{self, Icon, NumberField, menu_heading, menu_item};
use crate::{Shell, files};

const LONGEST_SLIDER: f32 = 420.0;
const NUMBER_WIDTH: f32 = 64.0;

pub fn show(ui: &mut Ui, shell: &mut Shell) {
    let results = &shell.model.results;
    let inputs = results.last_parsed.as_ref().map_or(&[][..], |pipeline| pipeline.inputs());
    if inputs.is_empty() && results.knobs.is_empty() {
        let text = "Add `param k: f32 = 0.5 in 0.0..=1.0` for a slider, or `input img: f32[W, H, 3]` for a photograph.";
        return widgets::placeholder(ui, text);
    }
    widgets::page(ui, "inputs", |ui| {
        let names = results.knobs.iter().map(|knob| &knob.name).chain(inputs.iter().map(|input| &input.name));
        let name_width = name_width(ui, names);
        if !results.knobs.is_empty() {
            widgets::heading(ui, "Params");
            results.knobs.iter().for_each(|knob| param(ui, shell, knob, name_width));
            ui.add_space(10.0);
        }
        if !inputs.is_empty() {
            widgets::heading(ui, "Data");
            inputs.iter().for_each(|input| row(ui, &input.name, name_width, |ui| data(ui, shell, input)));
        }
    });
}

/// The params alone, for an embedded page.
pub fn params(ui: &mut Ui, shell: &mut Shell) {
    let knobs = &shell.model.results.knobs;
    let name_width = name_width(ui, knobs.iter().map(|knob| &knob.name));
    knobs.iter().for_each(|knob| param(ui, shell, knob, name_width));
}

fn name_width<'a>(ui: &Ui, names: impl Iterator<Item = &'a String>) -> f32 {
    let letter = ui.fonts_mut(|fonts| fonts.glyph_width(&TextStyle::Monospace.resolve(ui.style()), 'm'));
    let longest = names.map(|name| name.chars().count()).max().unwrap_or(0);
    (letter * longest as f32 + 8.0).min(ui.available_width() * 0.3)
}

fn row(ui: &mut Ui, name: &str, name_width: f32, contents: impl FnOnce(&mut Ui)) {
    ui.push_id(name, |ui| {
        ui.horizontal(|ui| {
            ui.allocate_ui_with_layout(vec2(name_width, CONTROL_HEIGHT), Layout::left_to_right(Align::Center), |ui| {
                ui.set_min_width(name_width);
                ui.add(Label::new(RichText::new(name).monospace()).truncate());
            });
            contents(ui);
        });
    });
}

fn param(ui: &mut Ui, shell: &mut Shell, knob: &Knob, name_width: f32) {
    let (document, name) = (&shell.model.document, &knob.name);
    let value = document.value(knob);
    row(ui, name, name_width, |ui| {
        let changed = match value {
            ParamValue::Bool(mut on) => widgets::switch(ui, &mut on, name).changed().then_some(ParamValue::Bool(on)),
            _ => number(ui, knob, value),
        };
        if changed.is_some() {
            shell.send(Command::SetParam { name: name.clone(), value: changed });
        }
        let is_moved = document.params.contains_key(name) && value != knob.default();
        if is_moved && widgets::icon_button(Icon::Restart, &format!("Reset {name}")).show(ui).clicked() {
            shell.send(Command::SetParam { name: name.clone(), value: None });
        }
    });
}

/// Gives the new value, if the user has set one.
fn number(ui: &mut Ui, knob: &Knob, value: ParamValue) -> Option<ParamValue> {
    let (is_whole, mut slid) = (!knob.ty.is_float(), None);
    let mut scale = Some(to_f64(knob.default()).abs()).filter(|size| size.is_finite()).unwrap_or(1.0).max(0.1);
    if knob.is_bounded {
        let width = (ui.available_width() - NUMBER_WIDTH - CONTROL_HEIGHT - 16.0).clamp(40.0, LONGEST_SLIDER);
        let mut place = to_f64(value);
        widgets::slider(ui, &mut place, knob.range.clone(), is_whole, width).accessible_name(&knob.name);
        slid = place.total_cmp(&to_f64(value)).is_ne().then_some(ParamValue::Number(place));
        scale = knob.range.end() - knob.range.start();
    }
    let speed = if is_whole { (scale / 200.0).max(0.1) } else { scale / 200.0 };
    let field = NumberField { value, speed, is_whole, accepts: &|typed| knob.nearest(typed) == typed };
    field.show(ui, vec2(NUMBER_WIDTH, CONTROL_HEIGHT), &format!("Value of {}", knob.name)).or(slid)
}

fn data(ui: &mut Ui, shell: &mut Shell, input: &Port) {
    let (model, name) = (shell.model, &input.name);
    let current = model.document.origin(input);
    let button = widgets::quiet_button(None, &title(current.as_ref())).menu().outlined().show(ui);
    widgets::menu(&button.accessible_name(format!("Data for {name}")), |ui| {
        let mut choice = |ui: &mut Ui, origin: Option<Origin>| {
            if menu_item(ui, &title(origin.as_ref()), "", origin == current).clicked() {
                shell.send(Command::SetInput { name: name.clone(), origin });
            }
        };
        if input.has_default {
            choice(ui, None);
        }
        if let Some(file) = &model.view.recent_file {
            choice(ui, Some(Origin::File(file.clone())));
        }
        for (heading, is_photo) in [("Photographs", true), ("Generated", false)] {
            if !is_photo || takes_any_image(input) {
                menu_heading(ui, heading);
                let samples = Sample::ALL.into_iter().filter(|it| matches!(it, Sample::Photo(_)) == is_photo);
                samples.for_each(|sample| choice(ui, Some(Origin::Sample(sample))));
            }
        }
    });
    let open = ui.button("Open…").accessible_name(format!("Open a file for {name}"));
    if open.on_hover_text("An image or a .npy file. It can also be dropped here, and stays on this machine.").clicked()
    {
        files::open_data(shell.host, name.clone());
    }
    let buffer = model.results.run.as_ref().and_then(|run| run.input(name));
    let shape = buffer.map_or(input.to_string(), |buffer| widgets::shape(buffer.ty(), buffer.extents()));
    let fed = if input.fed_by.is_some() { ", for frame 0" } else { "" };
    ui.add(Label::new(RichText::new(shape + fed).small().weak()).truncate());
}

fn title(origin: Option<&Origin>) -> String {
    match origin {
        None => "Its default".into(),
        Some(Origin::File(file)) => widgets::shortened(&file.name, 18),
        Some(Origin::Sample(sample)) => sample.name()[..1].to_uppercase() + &sample.name()[1..],
    }
}
