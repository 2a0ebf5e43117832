//! The dialog that asks before unsaved text is replaced.

use egui::{Frame, Id, Modal, RichText, Ui};

use crate::context::PanelContext;
use crate::model::{Command, DocumentGuard, Replacement};
use crate::theme::{self, Palette};
use crate::widgets;

pub fn show(ui: &Ui, cx: &mut PanelContext, guard: &DocumentGuard) {
    let Some(replacement) = guard.unconfirmed() else { return };
    let action = match replacement {
        Replacement::Open(_) => "Opening something else",
        Replacement::Visit { .. } => "Opening this link",
        Replacement::Draft(_) => "Opening another draft",
        Replacement::Reload => "Loading the file",
        Replacement::Quit => "Closing the window",
    };
    let cause = guard.drafts().problem().map_or(String::new(), |problem| format!(", because {}", problem.brief()));
    let id = Id::unique("discard");
    let modal = Modal::new(id).area(Modal::default_area(id).accessible_name("Unsaved text"));
    let modal = modal.frame(Frame::popup(ui.style()).inner_margin(20));
    let answer = modal.show(ui.ctx(), |ui| {
        ui.set_width((ui.ctx().content_rect().width() - 64.0).min(340.0));
        ui.label(RichText::new("Your text is not saved").font(theme::semibold(14.0)));
        widgets::note(ui, &format!("It can't be kept as a draft{cause}. {action} would lose it."));
        ui.add_space(6.0);
        ui.horizontal_wrapped(|ui| {
            let keeps = widgets::primary_button(ui, "Keep editing").clicked();
            if ui.button(if cx.app.platform.is_desktop() { "Save as…" } else { "Download it" }).clicked() {
                cx.send(Command::Save { save_as: true });
            }
            [keeps, ui.button(RichText::new("Discard it").color(Palette::of(ui).error)).clicked()]
        })
        .inner
    });
    let [keeps, discards] = answer.inner;
    if keeps || discards || answer.should_close() {
        cx.send(Command::Discard(discards));
    }
}
