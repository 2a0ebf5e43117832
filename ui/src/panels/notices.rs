//! Notices: banners, which stay, and a toast, which times out.

use std::time::Duration;

use egui::accesskit::Live;
use egui::{Align, Align2, Area, Color32, Frame, Id, Label, Layout, Margin, Order, Panel, Ui, vec2};
use tintype_runtime::Backend;

use crate::access;
use crate::context::PanelContext;
use crate::drafts::Drafts;
use crate::model::{Command, Notice, NoticeKind, Replacement};
use crate::theme::{self, MARGIN, Palette};
use crate::widgets::{self, Icon};

const TOAST_TIME: Duration = Duration::from_secs(4);

#[derive(Default)]
pub struct Notices {
    /// With the time at which it expires.
    toast: Option<(Notice, Duration)>,
    has_read_about_cpu: bool,
}

impl Notices {
    pub fn show(&mut self, ui: &mut Ui, cx: &mut PanelContext, drafts: &Drafts) {
        let (model, palette) = (cx.model, Palette::of(ui));
        if let Some(problem) = drafts.problem() {
            banner(ui, "storage", palette.error, &problem.to_string(), |_| {});
        }
        if model.device.info().backend == Backend::Cpu && !self.has_read_about_cpu {
            let cause = if cx.app.platform.is_desktop() { "No GPU is in use" } else { NO_WEBGPU };
            let text = format!("{cause}, so the CPU computes the picture, more slowly.");
            banner(ui, "cpu", palette.warning, &text, |ui| self.has_read_about_cpu = dismiss(ui));
        }
        if let (Some(name), true) = (model.document.file_name(), model.document.file.iter().any(|it| it.conflicts)) {
            banner(
                ui,
                "conflict",
                palette.warning,
                &format!("{name} has changed on disk, and so has this text."),
                |ui| {
                    let reload = Command::Replace(Replacement::Reload);
                    for (label, command) in [("Keep mine", Command::KeepMine), ("Load it", reload)] {
                        if ui.button(label).clicked() {
                            cx.send(command);
                        }
                    }
                },
            );
        }
        self.toast.take_if(|(notice, _)| model.view.notice.as_ref() != Some(notice));
        match &model.view.notice {
            Some(notice) if notice.kind == NoticeKind::Done => self.toast(ui, cx, notice),
            Some(Notice { text, kind }) => {
                let colour = if *kind == NoticeKind::Error { palette.error } else { palette.warning };
                banner(ui, "notice", colour, text, |ui| {
                    if dismiss(ui) {
                        cx.send(Command::Dismiss);
                    }
                });
            }
            None => {}
        }
        if ui.input(|input| !input.raw.hovered_files.is_empty()) {
            let video = if cx.app.platform.media().is_some() { " a video," } else { "" };
            float(ui, "drop", Align2::CENTER_CENTER, &format!("Drop an image,{video} a .npy file or a .tin file"));
        }
    }

    fn toast(&mut self, ui: &Ui, cx: &mut PanelContext, notice: &Notice) {
        let now = cx.app.now();
        let (_, end) = self.toast.get_or_insert_with(|| (notice.clone(), now + TOAST_TIME));
        match end.checked_sub(now).filter(|left| !left.is_zero()) {
            Some(left) => ui.ctx().request_repaint_after(left),
            None => cx.send(Command::Dismiss),
        }
        float(ui, "toast", Align2::CENTER_BOTTOM, &notice.text);
    }
}

const NO_WEBGPU: &str = "This browser offers no WebGPU here (it needs HTTPS, and a recent browser and driver)";

fn banner(ui: &mut Ui, name: &str, colour: Color32, text: &str, buttons: impl FnOnce(&mut Ui)) {
    let palette = Palette::of(ui);
    let frame =
        Frame::new().fill(palette.surface.lerp_to_gamma(colour, 0.1)).inner_margin(Margin::symmetric(MARGIN, 6));
    Panel::top(name).frame(frame).show(ui, |ui| {
        ui.with_layout(Layout::right_to_left(Align::Min), |ui| {
            buttons(ui);
            ui.vertical(|ui| {
                ui.add_space((theme::control_height(ui.ctx()) - 18.0) / 2.0);
                ui.horizontal_top(|ui| {
                    widgets::dot(ui, colour);
                    access::announce(&ui.add(Label::new(widgets::prose(text, palette.text)).wrap()), Live::Assertive);
                });
            });
        });
    });
}

fn dismiss(ui: &mut Ui) -> bool {
    widgets::icon_button(Icon::Close, "Dismiss").show(ui).clicked()
}

fn float(ui: &Ui, name: &str, anchor: Align2, text: &str) {
    let area = Area::new(Id::unique(name)).anchor(anchor, vec2(0.0, -24.0)).order(Order::Tooltip).interactable(false);
    area.show(ui.ctx(), |ui| {
        ui.set_max_width((ui.ctx().content_rect().width() - 32.0).min(520.0));
        let frame = Frame::popup(ui.style()).inner_margin(Margin::symmetric(14, 10));
        let label = frame.show(ui, |ui| ui.add(Label::new(widgets::prose(text, Palette::of(ui).text)).wrap()));
        access::announce(&label.inner, Live::Polite);
    });
}
