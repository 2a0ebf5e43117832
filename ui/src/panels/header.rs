//! The bar at the top: the name, and where pipelines run.

use egui::{Align, Color32, Label, Layout, RichText, Sense, Stroke, Ui, Vec2};
use tintype_runtime::Backend;

use crate::model::Model;
use crate::theme::{self, Palette};
use crate::widgets::dot;

pub fn show(ui: &mut Ui, model: &Model) {
    let palette = Palette::of(ui);
    ui.style_mut().interaction.selectable_labels = false;
    ui.horizontal_centered(|ui| {
        logo(ui);
        ui.label(RichText::new("Tintype").font(theme::semibold(15.0)));
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            ui.spacing_mut().item_spacing.x = 7.0;
            let (place, colour) = match model.backend {
                Backend::Reference => ("No WebGPU here: running on the CPU", palette.warning),
                _ => ("Running on the GPU", palette.good),
            };
            ui.add(Label::new(RichText::new(place).small().weak()).truncate());
            dot(ui, colour);
        });
    });
}

/// The same drawing as `www/icon.svg`.
fn logo(ui: &mut Ui) {
    let (rect, _) = ui.allocate_exact_size(Vec2::splat(20.0), Sense::hover());
    ui.painter().rect_filled(rect, 5, Color32::from_rgb(0xc9, 0x79, 0x3a));
    ui.painter().circle_stroke(rect.center(), 3.5, Stroke::new(2.0, Color32::from_rgb(0xff, 0xf8, 0xee)));
}
