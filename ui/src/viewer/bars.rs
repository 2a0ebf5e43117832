//! The controls above and below the picture.

use std::cell::Cell;
use std::sync::Arc;

use egui::{Align, Label, Layout, Popup, PopupCloseBehavior, RichText, ScrollArea, Ui, vec2};
use tintype_runtime::compiler::ir::{FuncId, Source};
use tintype_runtime::info::units::pluralize;
use tintype_runtime::link::View;
use tintype_runtime::{ParamValue, Scalar};

use super::save::{self, SAVED_FORMATS};
use super::values::Readout;
use super::{Viewer, ViewerExtension, motion};
use crate::context::PanelContext;
use crate::engine::Picture;
use crate::model::Command;
use crate::theme::Palette;
use crate::widgets::{self, Icon, NumberField, icon_button, menu_item, quiet_button};

pub fn top(
    ui: &mut Ui,
    cx: &mut PanelContext,
    picture: &Arc<Picture>,
    view: &mut View,
    viewer: &mut Viewer,
    extension: &mut dyn ViewerExtension,
) {
    let plane = &picture.plane;
    ui.spacing_mut().item_spacing.x = 2.0;
    ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
        widgets::menu(&icon_button(Icon::Download, "Save and export").show(ui), |ui| {
            for (format, name) in SAVED_FORMATS {
                let fits = save::fits(picture, format);
                if ui.add_enabled_ui(fits, |ui| menu_item(ui, name, "", false)).inner.clicked() {
                    viewer.saver.request(cx, view, format);
                }
            }
            extension.export_menu(ui, cx);
        });
        if !plane.extents().is_empty() && picture.table.is_none() {
            let is_adjusted = view.range.is_some() || view.channel.is_some();
            let button = icon_button(Icon::Sliders, "Channel and range").selected(is_adjusted).show(ui);
            let popup = Popup::from_toggle_button_response(&button).gap(4.0);
            popup.close_behavior(PopupCloseBehavior::CloseOnClickOutside).show(|ui| levels(ui, cx, picture, view));
        }
        if plane.axes.plane.is_some() {
            if picture.run.original().is_some()
                && icon_button(Icon::Wipe, "Before and after").selected(view.wipe.is_some()).show(ui).clicked()
            {
                view.wipe = view.wipe.xor(Some(0.5));
            }
            zoom_menu(ui, view, viewer.scale);
        }
        ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
            func_menu(ui, picture, view);
            let rows = picture.table.as_ref().map(|table| pluralize(table.count(), "row"));
            let shape = rows.unwrap_or_else(|| widgets::shape(plane.buffer.ty(), plane.extents()));
            ui.add(Label::new(RichText::new(shape).small().weak()).truncate());
        });
    });
}

fn zoom_menu(ui: &mut Ui, view: &mut View, scale: f32) {
    let percent = |scale: f32| format!("{:.0}%", 100.0 * scale);
    let button = quiet_button(None, &percent(scale)).selected(false).show(ui).accessible_name("Zoom");
    widgets::menu(&button, |ui| {
        if menu_item(ui, "Fit", "double-click", view.zoom.is_none()).clicked() {
            (view.zoom, view.centre) = (None, None);
        }
        for zoom in [0.5, 1.0, 2.0, 8.0, 64.0] {
            let detail = if zoom == 64.0 { "with values" } else { "" };
            if menu_item(ui, &percent(zoom), detail, view.zoom == Some(zoom)).clicked() {
                view.zoom = Some(zoom);
                view.centre = view.pick.map(|pick| pick.map(|at| at as f32 + 0.5)).or(view.centre);
            }
        }
    });
}

fn func_menu(ui: &mut Ui, picture: &Picture, view: &mut View) {
    let ir = picture.run.pipeline.ir();
    let title = |name: &str, components: usize, component: usize| {
        if components > 1 { format!("{name}[{component}]") } else { name.into() }
    };
    let name = picture.table.as_ref().map_or(&picture.name, |table| &table.name);
    let shown = title(name, ir.funcs[picture.func].types.len(), picture.component);
    let button = quiet_button(None, &widgets::shortened(&shown, 20)).menu().show(ui).accessible_name("Shown Func");
    widgets::menu(&button, |ui| {
        let chosen = Cell::new(None);
        let choose = |name: &str, part| chosen.set(Some(((name != ir.outputs[0].name).then(|| name.to_owned()), part)));
        let entry = |ui: &mut Ui, name: &str, id: FuncId, component: usize| {
            let func = &ir.funcs[id];
            let vars: Vec<_> = func.vars.iter().map(|&var| ir.vars[var].name.as_str()).collect();
            let is_named = func.is_computed() && !vars.iter().any(|var| var.starts_with('_'));
            let dimensions = if is_named { format!("({})", vars.join(", ")) } else { format!("{}-D", vars.len()) };
            let (title, detail) =
                (title(name, func.types.len(), component), format!("{dimensions}  {}", func.types[component]));
            if menu_item(ui, &title, &detail, title == shown).clicked() {
                choose(name, component);
            }
        };
        ScrollArea::vertical().max_height(420.0).min_scrolled_height(420.0).show(ui, |ui| {
            widgets::menu_heading(ui, "Outputs");
            for group in ir.output_groups() {
                let columns = &ir.outputs[group.columns];
                if !group.is_table || columns[0].extents.len() > 1 {
                    columns.iter().for_each(|output| entry(ui, &output.name, output.func, 0));
                } else if menu_item(ui, &group.name, "table", group.name == shown).clicked() {
                    choose(&columns[0].name, 0);
                }
            }
            for (heading, is_input) in [("Inputs", true), ("Funcs", false)] {
                let funcs =
                    ir.funcs.iter_enumerated().filter(|(_, func)| matches!(func.source, Source::Input(_)) == is_input);
                let inner = funcs.filter(|(_, func)| ir.outputs.iter().all(|output| output.name != func.name));
                for (index, (id, func)) in inner.enumerate() {
                    if index == 0 {
                        widgets::menu_heading(ui, heading);
                    }
                    (0..func.types.len()).for_each(|component| entry(ui, &func.name, id, component));
                }
            }
        });
        if let Some((func, part)) = chosen.take() {
            *view = View { func, part, slice: vec![], channel: None, range: None, ..view.clone() };
        }
    });
}

fn levels(ui: &mut Ui, cx: &PanelContext, picture: &Arc<Picture>, view: &mut View) {
    let plane = &picture.plane;
    egui::Frame::new().inner_margin(6).show(ui, |ui| {
        if plane.channels() > 1 {
            widgets::heading(ui, "Channel");
            let singles = (0..plane.channels() as u32).map(|channel| (Some(channel), format!("  {channel}  ")));
            ui.horizontal(|ui| {
                widgets::segmented(ui, &mut view.channel, [(None, "Colour".into())].into_iter().chain(singles))
            });
            ui.add_space(6.0);
        }
        widgets::heading(ui, if plane.axes.plane.is_some() { "Black and white" } else { "Bottom and top" });
        ui.horizontal(|ui| {
            let mut range = plane.slice(view).range;
            let speed = (range[1] - range[0]).abs() / 200.0;
            for (end, name) in [(0, "Lowest value"), (1, "Highest value")] {
                // Through its decimal form, so that 0.1 doesn't show as 0.10000000149011612.
                let value = ParamValue::Number(range[end].to_string().parse().unwrap_or_default());
                let field = NumberField { value, speed: speed.into(), is_whole: false, accepts: &|_| true };
                let Some(value) = field.show(ui, vec2(72.0, 26.0), name) else { continue };
                range[end] = value.to_f64() as f32;
                if range[0] != range[1] && range[end].is_finite() {
                    view.range = Some(range);
                }
            }
        });
        ui.horizontal(|ui| {
            if ui.button("Fit to the data").clicked() {
                let picture = picture.clone();
                cx.app.job(async move |app| {
                    if let Ok(range) = picture.plane.value_range(&picture.run.device).await {
                        app.send(Command::SetRange(range));
                    }
                });
            }
            if ui.add_enabled(view.range.is_some(), egui::Button::new("Reset")).clicked() {
                view.range = None;
            }
        });
    });
}

pub fn bottom(
    ui: &mut Ui,
    cx: &mut PanelContext,
    picture: &Picture,
    view: &mut View,
    readout: Option<Readout>,
    is_embedded: bool,
) {
    if cx.model.results.is_animated() {
        transport(ui, cx, view);
        if !is_embedded {
            motion::buttons(ui, cx);
        }
        motion::progress(ui, cx, picture, readout.is_some());
    }
    slices(ui, picture, view);
    let Some(Readout { coordinates, values }) = readout else { return };
    ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
        ui.add_space(8.0);
        let coordinates = coordinates.iter().map(i64::to_string).collect::<Vec<_>>().join(", ");
        let values = values.iter().map(Scalar::to_string).collect::<Vec<_>>().join("  ");
        let text =
            RichText::new(format!("({coordinates})  {values}")).monospace().size(11.5).color(Palette::of(ui).text);
        ui.add(Label::new(text).truncate());
    });
}

fn transport(ui: &mut Ui, cx: &mut PanelContext, view: &mut View) {
    ui.scope(|ui| {
        ui.spacing_mut().item_spacing.x = 0.0;
        let (icon, name) = if view.paused { (Icon::Play, "Play") } else { (Icon::Pause, "Pause") };
        view.paused ^= icon_button(icon, name).show(ui).clicked();
        if icon_button(Icon::Step, "Step").show(ui).clicked() {
            cx.send(Command::Step);
        }
        if icon_button(Icon::Restart, "Restart").show(ui).clicked() {
            cx.send(Command::Restart);
        }
    });
}

/// A slider for each dimension that the picture doesn't span.
fn slices(ui: &mut Ui, picture: &Picture, view: &mut View) {
    let (ir, plane) = (picture.run.pipeline.ir(), &picture.plane);
    let (slice, count) = (plane.slice(view), plane.sliced().count());
    let width = (ui.available_width() / count as f32 - 90.0).clamp(32.0, 140.0);
    for (at, dimension) in plane.sliced().enumerate() {
        let (name, first) = (&ir.vars[ir.funcs[picture.func].vars[dimension]].name, plane.origin[dimension]);
        let mut coordinates = (first + slice.start[dimension] as i64) as f64;
        let last = first + plane.extents()[dimension] as i64 - 1;
        ui.add_space(8.0);
        ui.label(RichText::new(format!("{name} = {coordinates:<2}")).monospace().size(11.5).weak());
        let slider = widgets::slider(ui, &mut coordinates, first as f64..=last as f64, true, width);
        if slider.accessible_name(format!("Slice along {name}")).changed() {
            view.slice.resize(count, 0);
            view.slice[at] = coordinates as i32;
        }
    }
}
