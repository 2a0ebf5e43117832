//! Menus that drop from a button.

use egui::{Color32, FontId, Popup, Response, RichText, Role, ScrollArea, Sense, Ui, WidgetInfo, vec2};

use super::Icon;
use crate::theme::{self, Palette, RADIUS};

/// A menu under `button`, which a click on any item closes.
pub fn menu(button: &Response, items: impl FnOnce(&mut Ui)) {
    let is_open = Popup::menu(button).gap(4.0).show(|ui| menu_contents(ui, items)).is_some();
    button.ctx.accesskit_node_builder(button.id, |node| node.set_expanded(is_open));
}

/// It scrolls if the screen is too short for it.
pub fn menu_contents(ui: &mut Ui, items: impl FnOnce(&mut Ui)) {
    let tallest = (ui.ctx().content_rect().height() - 72.0).max(72.0);
    ui.spacing_mut().item_spacing.y = 0.0;
    ScrollArea::vertical().max_height(tallest).min_scrolled_height(tallest).show(ui, items);
}

/// `detail` is drawn muted, at the right.
pub fn menu_item(ui: &mut Ui, text: &str, detail: &str, is_current: bool) -> Response {
    let palette = Palette::of(ui);
    let [label, aside] = [(text, 13.0), (detail, 12.0)]
        .map(|(text, size)| ui.painter().layout_no_wrap(text.into(), FontId::proportional(size), Color32::PLACEHOLDER));
    let width = (label.size().x + aside.size().x + 64.0).max(160.0);
    let (rect, response) = ui.allocate_at_least(vec2(width, theme::control_height(ui.ctx())), Sense::click());
    response.widget_info(|| WidgetInfo {
        selected: is_current.then_some(true),
        current_text_value: Some(detail.into()),
        ..WidgetInfo::labeled(Role::Button, ui.is_enabled(), text)
    });
    // A menu closes by itself only for the pointer's click.
    if response.clicked() {
        ui.close();
    }
    if response.hovered() {
        ui.painter().rect_filled(rect, RADIUS, palette.hover);
    }
    if is_current {
        Icon::Check.paint(ui.painter(), rect.left_center() + vec2(12.0, 0.0), palette.accent);
    }
    ui.painter().galley(rect.left_center() + vec2(26.0, -label.size().y / 2.0), label, palette.text);
    ui.painter().galley(rect.right_center() - aside.size() * vec2(1.0, 0.5) - vec2(8.0, 0.0), aside, palette.muted);
    response
}

pub fn menu_heading(ui: &mut Ui, text: &str) {
    ui.horizontal(|ui| {
        ui.add_space(26.0);
        ui.label(RichText::new(text).heading().size(11.0).weak());
    });
}
