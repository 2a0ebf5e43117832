//! Buttons and switches. `ui.button` is the ordinary outlined button.

use egui::{
    Button, Color32, CursorIcon, FontId, Frame, Rect, Response, RichText, Role, Sense, Stroke, StrokeKind, Ui,
    WidgetInfo, lerp, pos2, vec2,
};

use super::{Icon, focus_ring};
use crate::theme::{self, Palette, RADIUS};

/// A filled button, for a view's main action.
pub fn primary_button(ui: &mut Ui, text: &str) -> Response {
    let palette = Palette::of(ui);
    let text = RichText::new(text).font(theme::semibold(13.0)).color(palette.surface);
    let response = ui.add(Button::new(text).fill(palette.accent).stroke(Stroke::NONE));
    focus_ring(ui, &response, response.rect.expand(1.5));
    response.on_hover_cursor(CursorIcon::PointingHand)
}

/// A button with no outline, for bars.
pub fn quiet_button<'a>(icon: impl Into<Option<Icon>>, text: &'a str) -> QuietButton<'a> {
    QuietButton { icon: icon.into(), text, shows_text: true, opens_menu: false, is_outlined: false, selected: None }
}

/// `name` is its tooltip, and what a screen reader says.
pub fn icon_button(icon: Icon, name: &str) -> QuietButton<'_> {
    quiet_button(icon, name).with_text(false)
}

#[must_use = "call `show`"]
pub struct QuietButton<'a> {
    icon: Option<Icon>,
    text: &'a str,
    shows_text: bool,
    opens_menu: bool,
    is_outlined: bool,
    selected: Option<bool>,
}

impl QuietButton<'_> {
    pub fn with_text(self, shows_text: bool) -> Self {
        Self { shows_text, ..self }
    }

    /// Adds a chevron.
    pub fn menu(self) -> Self {
        Self { opens_menu: true, ..self }
    }

    /// Like an ordinary button.
    pub fn outlined(self) -> Self {
        Self { is_outlined: true, ..self }
    }

    pub fn selected(self, selected: bool) -> Self {
        Self { selected: Some(selected), ..self }
    }

    pub fn show(self, ui: &mut Ui) -> Response {
        const ICON: f32 = 16.0;
        const GAP: f32 = 6.0;
        let (palette, height) = (Palette::of(ui), theme::control_height(ui.ctx()));
        let font = FontId::proportional(13.0);
        let text = self.shows_text.then(|| ui.painter().layout_no_wrap(self.text.into(), font, Color32::PLACEHOLDER));
        let widths = [self.icon.map(|_| ICON), text.as_ref().map(|text| text.size().x), self.opens_menu.then_some(8.0)];
        let padding = if self.shows_text { 8.0 } else { (height - ICON) / 2.0 };
        let width = widths.iter().flatten().map(|width| width + GAP).sum::<f32>() - GAP + 2.0 * padding;
        let (rect, response) = ui.allocate_exact_size(vec2(width, height), Sense::click());
        response.widget_info(|| WidgetInfo {
            selected: self.selected,
            ..WidgetInfo::labeled(Role::Button, ui.is_enabled(), self.text)
        });
        // The text is still read if the caller gives it another name.
        if self.shows_text {
            ui.ctx().accesskit_node_builder(response.id, |node| node.set_value(self.text));
        }

        let is_on = self.selected == Some(true);
        if self.is_outlined {
            ui.painter().rect(rect, RADIUS, palette.raised, (1.0, palette.control), StrokeKind::Inside);
        }
        if is_on || response.hovered() {
            ui.painter().rect_filled(rect, RADIUS, if is_on { palette.control } else { palette.hover });
        }
        focus_ring(ui, &response, rect.shrink(1.0));
        let is_strong = is_on || response.hovered() || (self.shows_text && self.selected.is_none());
        let colour = if is_strong { palette.text } else { palette.muted };
        let mut next = rect.left_center() + vec2(padding, 0.0);
        if let Some(icon) = self.icon {
            icon.paint(ui.painter(), next + vec2(ICON / 2.0, 0.0), if is_on { palette.text } else { palette.muted });
            next.x += ICON + GAP;
        }
        if let Some(text) = text {
            let size = text.size();
            ui.painter().galley(next - vec2(0.0, size.y / 2.0), text, colour);
            next.x += size.x + GAP;
        }
        if self.opens_menu {
            Icon::Chevron.paint(ui.painter(), next + vec2(4.0, 0.0), palette.muted);
        }
        if self.shows_text { response } else { response.on_hover_text(self.text) }
    }
}

/// One of a few choices, side by side. Returns whether it changed.
pub fn segmented<T: PartialEq>(
    ui: &mut Ui,
    value: &mut T,
    choices: impl IntoIterator<Item = (T, impl AsRef<str>)>,
) -> bool {
    let mut changed = false;
    let outline = Frame::new().stroke(Stroke::new(1.0, Palette::of(ui).line)).corner_radius(RADIUS + 1);
    outline.show(ui, |ui| {
        ui.spacing_mut().item_spacing.x = 0.0;
        for (choice, name) in choices {
            if quiet_button(None, name.as_ref()).selected(*value == choice).show(ui).clicked() && *value != choice {
                (*value, changed) = (choice, true);
            }
        }
    });
    changed
}

pub fn switch(ui: &mut Ui, on: &mut bool, name: &str) -> Response {
    let palette = Palette::of(ui);
    let (area, mut response) = ui.allocate_exact_size(vec2(32.0, theme::control_height(ui.ctx())), Sense::click());
    if response.clicked() {
        *on = !*on;
        response.mark_changed();
    }
    response.widget_info(|| WidgetInfo::selected(Role::CheckBox, ui.is_enabled(), *on, name));
    let track = Rect::from_center_size(area.center(), vec2(32.0, 18.0));
    let how_on = ui.animate_bool_responsive(response.id, *on);
    ui.painter().rect_filled(track, 9, palette.control.lerp_to_gamma(palette.accent, how_on));
    handle(ui, pos2(lerp(track.left() + 9.0..=track.right() - 9.0, how_on), track.center().y), 7.0);
    focus_ring(ui, &response, track.expand(2.0));
    response
}

pub(super) fn handle(ui: &Ui, centre: egui::Pos2, radius: f32) {
    ui.painter().circle_filled(centre + vec2(0.0, 0.75), radius + 0.5, Color32::from_black_alpha(36));
    ui.painter().circle(centre, radius - 0.5, Color32::WHITE, Stroke::new(0.5, Color32::from_black_alpha(60)));
}
