//! The controls and pieces of text that every panel shares.

mod controls;
mod icons;
mod menus;
mod number;
mod scroll;
mod slider;
mod text;

use egui::text::LayoutJob;
use egui::{
    Align, Align2, Color32, FontId, Frame, Label, Layout, Margin, Pos2, Response, RichText, Role, ScrollArea, Sense,
    TextFormat, Ui, UiBuilder, vec2,
};

pub use controls::*;
pub use icons::Icon;
pub use menus::*;
pub use number::NumberField;
pub use scroll::scroll_by_keys;
pub use slider::slider;
pub use text::*;

pub(crate) use crate::access::focus_ring;
use crate::theme::{MARGIN, Palette};

/// The title of a group within a panel.
pub fn heading(ui: &mut Ui, text: &str) -> Response {
    let response = ui.label(RichText::new(text).heading().weak());
    ui.ctx().accesskit_node_builder(response.id, |node| {
        node.set_role(Role::Heading);
        node.set_label(text);
        node.set_level(2);
    });
    response
}

/// An explanation in muted text.
pub fn note(ui: &mut Ui, text: &str) -> Response {
    ui.add(Label::new(prose(text, Palette::of(ui).muted)).wrap())
}

/// Lays out a message, with what is between backticks in the monospace font.
pub fn prose(text: &str, colour: Color32) -> LayoutJob {
    let mut job = LayoutJob::default();
    for (index, segment) in text.split('`').enumerate() {
        let font = if index % 2 == 0 { FontId::proportional(13.0) } else { FontId::monospace(12.0) };
        job.append(segment, 0.0, TextFormat { line_height: Some(18.0), ..TextFormat::simple(font, colour) });
    }
    job
}

/// A status light, as tall as a line of text.
pub fn dot(ui: &mut Ui, colour: Color32) {
    let (rect, _) = ui.allocate_exact_size(vec2(8.0, 18.0), Sense::hover());
    ui.painter().circle_filled(rect.center(), 3.5, colour);
}

/// A pill-shaped label, over a picture.
pub fn tag(ui: &mut Ui, position: Pos2, anchor: Align2, text: &str, colour: Color32) {
    let (palette, words) =
        (Palette::of(ui), ui.painter().layout_no_wrap(text.into(), FontId::proportional(12.0), colour));
    let plate = anchor.anchor_size(position, words.size() + vec2(16.0, 8.0));
    ui.painter().rect(plate, 11, palette.raised, (1.0, palette.line), egui::StrokeKind::Inside);
    ui.place(plate, Label::new(words));
}

/// Says, in the middle of a panel, why it is empty.
pub fn placeholder(ui: &mut Ui, text: &str) {
    let area = ui.available_rect_before_wrap();
    let column = area.shrink2(vec2((area.width() / 2.0 - 190.0).max(MARGIN.into()), 0.0));
    let middle = UiBuilder::new().max_rect(column.with_min_y((area.center().y - 18.0).max(area.top())));
    note(&mut ui.new_child(middle.layout(Layout::top_down(Align::Center))), text);
    ui.advance_cursor_after_rect(area);
}

/// Fills a panel with contents that have its margins and scroll up and down.
pub fn page<R>(ui: &mut Ui, name: &str, contents: impl FnOnce(&mut Ui) -> R) -> R {
    let margins = Frame::new().inner_margin(Margin::symmetric(MARGIN, 14));
    ScrollArea::vertical().id_salt(name).auto_shrink(false).show(ui, |ui| margins.show(ui, contents).inner).inner
}
