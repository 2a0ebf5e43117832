//! A control for each param, and a choice of data for each input.

use egui::{Align, Label, Layout, RichText, TextStyle, Ui, vec2};
use tintype_runtime::link::Sample;
use tintype_runtime::{ParamValue, Port, files::takes_any_image};

use crate::context::{PanelContext, files, videos};
use crate::engine::InputSource;
use crate::model::{Command, ParamControl};
use crate::platform::Video;
use crate::theme::{CONTROL_HEIGHT, control_height};
use crate::widgets::{self, Icon, NumberField, menu_heading, menu_item};

const MAX_SLIDER_WIDTH: f32 = 420.0;
const NUMBER_WIDTH: f32 = 64.0;
/// One of the photographs is called "Camera".
const YOUR_CAMERA: &str = "Your camera";

pub fn show(ui: &mut Ui, cx: &mut PanelContext) {
    let results = &cx.model.results;
    let inputs = results.last_parsed.as_ref().map_or(&[][..], |pipeline| pipeline.inputs());
    if inputs.is_empty() && results.param_controls.is_empty() {
        let text = "Add `param k: f32 = 0.5 in 0.0..=1.0` for a slider, or `input img: f32[W, H, 3]` for a photograph.";
        return widgets::placeholder(ui, text);
    }
    widgets::page(ui, "inputs", |ui| {
        let names =
            results.param_controls.iter().map(|control| &control.name).chain(inputs.iter().map(|input| &input.name));
        let name_width = name_width(ui, names);
        if !results.param_controls.is_empty() {
            widgets::heading(ui, "Params");
            results.param_controls.iter().for_each(|control| param(ui, cx, control, name_width));
            ui.add_space(10.0);
        }
        if !inputs.is_empty() {
            widgets::heading(ui, "Data");
            inputs.iter().for_each(|input| row(ui, &input.name, name_width, |ui| data_row(ui, cx, input)));
        }
    });
}

/// The params alone, for an embedded page.
pub fn params(ui: &mut Ui, cx: &mut PanelContext) {
    let param_controls = &cx.model.results.param_controls;
    let name_width = name_width(ui, param_controls.iter().map(|control| &control.name));
    param_controls.iter().for_each(|control| param(ui, cx, control, name_width));
}

fn name_width<'a>(ui: &Ui, names: impl Iterator<Item = &'a String>) -> f32 {
    let char_width = ui.fonts_mut(|fonts| fonts.glyph_width(&TextStyle::Monospace.resolve(ui.style()), 'm'));
    let longest = names.map(|name| name.chars().count()).max().unwrap_or(0);
    (char_width * longest as f32 + 8.0).min(ui.available_width() * 0.3)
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

fn param(ui: &mut Ui, cx: &mut PanelContext, control: &ParamControl, name_width: f32) {
    let (document, name) = (&cx.model.document, &control.name);
    let value = document.value(control);
    row(ui, name, name_width, |ui| {
        let changed = match value {
            ParamValue::Bool(mut on) => widgets::switch(ui, &mut on, name).changed().then_some(ParamValue::Bool(on)),
            _ => number(ui, control, value),
        };
        if changed.is_some() {
            cx.send(Command::SetParam { name: name.clone(), value: changed });
        }
        let is_moved = document.params.contains_key(name) && value != control.default();
        if is_moved && widgets::icon_button(Icon::Restart, &format!("Reset {name}")).show(ui).clicked() {
            cx.send(Command::SetParam { name: name.clone(), value: None });
        }
    });
}

/// Returns the new value, if the user has set one.
fn number(ui: &mut Ui, control: &ParamControl, value: ParamValue) -> Option<ParamValue> {
    let (is_whole, mut slid) = (!control.ty.is_float(), None);
    let mut scale = Some(control.default().to_f64().abs()).filter(|size| size.is_finite()).unwrap_or(1.0).max(0.1);
    if control.is_bounded {
        let width =
            (ui.available_width() - NUMBER_WIDTH - control_height(ui.ctx()) - 16.0).clamp(40.0, MAX_SLIDER_WIDTH);
        let mut position = value.to_f64();
        widgets::slider(ui, &mut position, control.range.clone(), is_whole, width).accessible_name(&control.name);
        slid = position.total_cmp(&value.to_f64()).is_ne().then_some(ParamValue::Number(position));
        scale = control.range.end() - control.range.start();
    }
    let speed = if is_whole { (scale / 200.0).max(0.1) } else { scale / 200.0 };
    let field = NumberField { value, speed, is_whole, accepts: &|typed| control.nearest(typed) == typed };
    field.show(ui, vec2(NUMBER_WIDTH, CONTROL_HEIGHT), &format!("Value of {}", control.name)).or(slid)
}

fn data_row(ui: &mut Ui, cx: &mut PanelContext, input: &Port) {
    let (model, name) = (cx.model, &input.name);
    let (current, video) = (model.document.data(input), model.document.video_for(input).map(|(_, video)| video));
    let shown = video.map_or_else(|| title(current.as_ref()), video_title);
    let button = widgets::quiet_button(None, &shown).menu().outlined().show(ui);
    let button = match current.as_ref().filter(|_| video.is_none()) {
        Some(InputSource::Stack(all)) => {
            button.on_hover_text(format!("{} to {}", all[0].name, all[all.len() - 1].name))
        }
        _ => button,
    };
    widgets::menu(&button.accessible_name(format!("Data for {name}")), |ui| {
        if cx.app.platform.media().is_some() && takes_any_image(input) {
            video_choices(ui, cx, name, video);
        }
        let mut choice = |ui: &mut Ui, data: Option<InputSource>| {
            if menu_item(ui, &title(data.as_ref()), "", video.is_none() && data == current).clicked() {
                cx.send(Command::SetInput { name: name.clone(), data });
            }
        };
        if input.has_default {
            choice(ui, None);
        }
        if let Some(files) = &model.view.recent_file {
            choice(ui, Some(files.clone()));
        }
        for (heading, is_photo) in [("Photographs", true), ("Generated", false)] {
            if !is_photo || takes_any_image(input) {
                menu_heading(ui, heading);
                let samples = Sample::ALL.into_iter().filter(|it| matches!(it, Sample::Photo(_)) == is_photo);
                samples.for_each(|sample| choice(ui, Some(InputSource::Sample(sample))));
            }
        }
    });
    let open = ui.button("Open…").accessible_name(format!("Open a file for {name}"));
    let takes_several = input.extents.len() > 2;
    let several = if takes_several { ", or several to fill the last dimension" } else { "" };
    let tip =
        format!("An image, a .npy or a .csv file{several}. Files can also be dropped here, and stay on this machine.");
    if open.on_hover_text(tip).clicked() {
        files::open_data(cx.app, name.clone(), takes_several);
    }
    let buffer = model.input_buffer(input);
    let shape = buffer.map_or(input.to_string(), |buffer| widgets::shape(buffer.ty(), buffer.extents()));
    let fed = if input.fed_by.is_some() { ", for frame 0" } else { "" };
    ui.add(Label::new(RichText::new(shape + fed).small().weak()).truncate());
}

fn video_choices(ui: &mut Ui, cx: &PanelContext, input: &str, current: Option<&Video>) {
    let is_camera = current.is_some_and(Video::is_camera);
    if menu_item(ui, YOUR_CAMERA, "", is_camera).clicked() && !is_camera {
        videos::open_camera(cx, input.into());
    }
    if menu_item(ui, "Video file…", "", current.is_some() && !is_camera).clicked() {
        videos::pick(cx, input.into());
    }
}

fn video_title(video: &Video) -> String {
    video.file_name.as_ref().map_or(YOUR_CAMERA.into(), |name| widgets::shortened(name, 18))
}

fn title(data: Option<&InputSource>) -> String {
    data.map_or("Its default".into(), |data| widgets::shortened(&data.name(), 18))
}
