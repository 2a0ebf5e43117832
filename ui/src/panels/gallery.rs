//! The gallery's modal dialog.

use egui::{Align, Color32, Frame, Id, Layout, Margin, Modal, RichText, Ui, vec2};

use crate::context::PanelContext;
use crate::drafts::Drafts;
use crate::gallery::{self, Gallery};
use crate::model::{Command, Tab};
use crate::theme::{self, MARGIN, Palette};
use crate::widgets::{self, Icon};

#[derive(Default)]
pub struct GalleryDialog {
    pub is_open: bool,
    gallery: Gallery,
}

impl GalleryDialog {
    pub fn show(&mut self, ui: &Ui, cx: &mut PanelContext, drafts: &Drafts) {
        if !self.is_open {
            return;
        }
        let screen = ui.ctx().content_rect().size();
        let margin = if screen.min_elem() < 480.0 || screen.x < super::NARROW { 16.0 } else { 96.0 };
        let frame = Frame::popup(ui.style()).fill(Palette::of(ui).surface).inner_margin(0).corner_radius(12);
        let id = Id::unique("gallery");
        let modal = Modal::new(id).area(Modal::default_area(id).accessible_name("Examples and lessons"));
        let modal = modal.frame(frame).backdrop_color(Color32::from_black_alpha(110));
        let response = modal.show(ui.ctx(), |ui| {
            let size = (screen - vec2(margin, margin)).min(vec2(1160.0, 960.0));
            ui.set_min_size(size);
            ui.set_max_size(size);
            Frame::new().inner_margin(Margin { left: MARGIN, right: 10, top: 10, bottom: 0 }).show(ui, |ui| {
                ui.horizontal(|ui| {
                    ui.label(RichText::new("Gallery").font(theme::semibold(13.0)));
                    if drafts.problem().is_none() {
                        ui.weak("What you have written stays in Drafts.");
                    }
                    ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                        self.is_open = !widgets::icon_button(Icon::Close, "Close").show(ui).clicked();
                    });
                });
            });
            gallery::panel(ui, &mut self.gallery, |path, reply| {
                cx.app.job(async move |app| {
                    // If the fetch fails, the card has no picture.
                    if let Ok(bytes) = app.platform.fetch(&path).await {
                        _ = reply.send(bytes);
                        app.request_repaint();
                    }
                });
            })
        });
        self.is_open &= !response.should_close() && response.inner.is_none();
        if let Some(link) = response.inner {
            // On a phone, a lesson's own tab would hide its text.
            let opens_on_text = super::Layout::of(ui.ctx()).has_source_tab() && gallery::lesson_number(&link).is_some();
            cx.send(Command::open(link));
            if opens_on_text {
                cx.send(Command::ShowTab(Tab::Source));
            }
        }
    }
}
