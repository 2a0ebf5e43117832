//! The picture and the sliders alone, for an iframe.

use egui::{Align, CentralPanel, Frame, Label, Layout, OpenUrl, RichText, Role, Ui};

use super::{drawer, inputs};
use crate::context::PanelContext;
use crate::theme::Palette;
use crate::viewer::Viewer;
use crate::{access, widgets};

pub fn show(ui: &mut Ui, cx: &mut PanelContext, viewer: &mut Viewer) {
    let (model, palette) = (cx.model, Palette::of(ui));
    drawer(ui, "Controls", 0.5, |ui| {
        ui.spacing_mut().item_spacing.y = 2.0;
        inputs::params(ui, cx);
        ui.horizontal(|ui| {
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                if ui.link(RichText::new("Open in Tintype").small()).clicked()
                    && let Ok(url) = model.document.url(&cx.app.platform.page())
                {
                    ui.ctx().open_url(OpenUrl::new_tab(url));
                }
                if let Some(problem) = model.results.problems().next().filter(|_| model.results.picture_is_stale) {
                    ui.add(Label::new(widgets::prose(&problem.diagnostic.message, palette.error)).truncate());
                }
            });
        });
    });
    CentralPanel::no_frame().frame(Frame::new().fill(palette.backdrop)).show(ui, |ui| {
        access::region(ui, Role::Region, "Viewer", |ui| viewer.show(ui, cx, None));
    });
}
