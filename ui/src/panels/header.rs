//! The top bar: the gallery, the menus, the device and sharing.

use egui::{
    Align, Color32, Key, KeyboardShortcut, Label, Layout, Modifiers, Popup, PopupCloseBehavior, RichText, Sense,
    Stroke, Theme, ThemePreference, Ui, Vec2,
};
use tintype_runtime::Backend;

use super::drafts::Action;
use super::share::Share;
use crate::context::{PanelContext, files};
use crate::drafts::Drafts;
use crate::editor::Editor;
use crate::model::{Command, Replacement, Tab};
use crate::theme::{self, Palette};
use crate::widgets::{self, Icon, icon_button, menu_item, quiet_button};

const OPEN: KeyboardShortcut = KeyboardShortcut::new(Modifiers::COMMAND, Key::O);
const SAVE: KeyboardShortcut = KeyboardShortcut::new(Modifiers::COMMAND, Key::S);

pub fn show(
    ui: &mut Ui,
    cx: &mut PanelContext,
    drafts: &Drafts,
    editor: &mut Editor,
    shows_gallery: &mut bool,
    share: &mut Share,
) {
    let is_wide = ui.available_width() > 700.0;
    let has_room_for_name = ui.available_width() > 170.0 + 5.0 * theme::control_height(ui.ctx());
    ui.horizontal_centered(|ui| {
        logo(ui);
        if has_room_for_name {
            ui.label(RichText::new("Tintype").font(theme::semibold(15.0)));
        }
        ui.add_space(if is_wide { 14.0 } else { 0.0 });
        ui.spacing_mut().item_spacing.x = 2.0;
        *shows_gallery |= quiet_button(Icon::Grid, "Gallery").with_text(is_wide).show(ui).clicked();
        drafts_menu(ui, cx, drafts, is_wide);
        file_menu(ui, cx, is_wide);
        let edit = quiet_button(Icon::Pencil, "Edit").with_text(is_wide).show(ui);
        widgets::menu(&edit, |ui| editor.menu(ui));
        if edit.clicked() && super::Layout::of(ui.ctx()).has_source_tab() {
            cx.send(Command::ShowTab(Tab::Source));
        }
        if is_wide && !cx.app.platform.is_desktop() && quiet_button(Icon::Book, "Manual").show(ui).clicked() {
            open_manual(ui, cx);
        }
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            share.button(ui, cx);
            ui.add_space(6.0);
            theme_button(ui);
            if is_wide {
                device_button(ui, cx);
                file_name(ui, cx);
            }
        });
    });
}

/// The same drawing as `www/icon.svg`.
fn logo(ui: &mut Ui) {
    let (rect, _) = ui.allocate_exact_size(Vec2::splat(20.0), Sense::hover());
    ui.painter().rect_filled(rect, 5, Color32::from_rgb(0xc9, 0x79, 0x3a));
    ui.painter().circle_stroke(rect.center(), 3.5, Stroke::new(2.0, Color32::from_rgb(0xff, 0xf8, 0xee)));
}

fn drafts_menu(ui: &mut Ui, cx: &mut PanelContext, drafts: &Drafts, is_wide: bool) {
    let button = quiet_button(Icon::Copy, "Drafts").with_text(is_wide).show(ui);
    let popup = Popup::from_toggle_button_response(&button).gap(4.0);
    popup.close_behavior(PopupCloseBehavior::CloseOnClickOutside).show(|ui| {
        let screen = ui.ctx().content_rect().size();
        ui.set_width((screen.x - 40.0).min(380.0));
        ui.set_max_height(screen.y * 0.6);
        match super::drafts::show(ui, drafts) {
            Some(Action::Open(key)) => {
                cx.send(Command::Replace(Replacement::Draft(key)));
                ui.close();
            }
            Some(Action::Delete(key)) => cx.send(Command::DeleteDraft(key)),
            None => {}
        }
    });
}

fn file_menu(ui: &mut Ui, cx: &mut PanelContext, is_wide: bool) {
    let app = cx.app;
    let [mut open, mut save] = [OPEN, SAVE].map(|keys| ui.input_mut(|input| input.consume_shortcut(&keys)));
    widgets::menu(&quiet_button(Icon::Folder, "File").with_text(is_wide).show(ui), |ui| {
        let [open_keys, save_keys] = [OPEN, SAVE].map(|keys| ui.ctx().format_shortcut(&keys));
        if menu_item(ui, "New", "", false).clicked() {
            cx.send(Command::open(tintype_runtime::link::Link::new(BLANK)));
        }
        open |= menu_item(ui, "Open…", &open_keys, false).clicked();
        if menu_item(ui, "Import a file…", "", false).clicked() {
            files::open_import(app, None);
        }
        let is_desktop = app.platform.is_desktop();
        save |= menu_item(ui, if is_desktop { "Save" } else { "Download" }, &save_keys, false).clicked();
        if is_desktop && menu_item(ui, "Save as…", "", false).clicked() {
            cx.send(Command::Save { save_as: true });
        }
        if !is_wide && !is_desktop && menu_item(ui, "Manual", "", false).clicked() {
            open_manual(ui, cx);
        }
    });
    if open {
        files::open_pipeline(app);
    }
    if save {
        cx.send(Command::Save { save_as: false });
    }
}

/// In another tab, since leaving this one would drop the user's own images.
fn open_manual(ui: &Ui, cx: &PanelContext) {
    let page = cx.app.platform.page();
    let folder = page.rsplit_once('/').map_or("", |(folder, _)| folder);
    ui.ctx().open_url(egui::OpenUrl::new_tab(format!("{folder}/manual/")));
}

const BLANK: &str = "input img: f32[W, H, 3]\n\nout(x, y, c) = img(x, y, c)\noutput out[W, H, 3]\n";

fn file_name(ui: &mut Ui, cx: &PanelContext) {
    let document = &cx.model.document;
    if let Some(name) = document.file_name() {
        let text = if document.is_modified() { format!("{name} (edited)") } else { name };
        ui.centered_and_justified(|ui| ui.add(Label::new(RichText::new(text).weak()).truncate()));
    }
}

fn device_button(ui: &mut Ui, cx: &mut PanelContext) {
    let (info, palette) = (cx.model.device.info(), Palette::of(ui));
    let (name, colour) = match info.backend {
        Backend::Cpu => ("CPU".into(), palette.warning),
        Backend::WebGpu => ("WebGPU".into(), palette.good),
        Backend::Cuda => ("CUDA".into(), palette.good),
        _ => (widgets::shortened(info.name.split(" (").next().unwrap_or_default(), 28), palette.good),
    };
    if quiet_button(None, &name).selected(false).show(ui).on_hover_text("Where pipelines run").clicked() {
        cx.send(Command::ShowTab(Tab::Device));
    }
    widgets::dot(ui, colour);
}

/// Choosing the system's own theme goes back to following the system.
fn theme_button(ui: &mut Ui) {
    let (other, name) =
        if ui.visuals().dark_mode { (Theme::Light, "Light theme") } else { (Theme::Dark, "Dark theme") };
    if icon_button(Icon::Theme, name).show(ui).clicked() {
        let is_usual = ui.ctx().system_theme() == Some(other);
        ui.ctx().set_theme(if is_usual { ThemePreference::System } else { other.into() });
    }
}
