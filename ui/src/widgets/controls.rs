//! Buttons, switches and sliders. `ui.button` is the ordinary outlined button.

use std::ops::RangeInclusive;

use egui::{
    Button, Color32, CursorIcon, FontId, Frame, Rect, Response, RichText, Role, Sense, Slider, SliderClamping, Stroke,
    StrokeKind, Ui, Vec2, WidgetInfo, lerp, pos2, vec2,
};

use super::Icon;
use crate::theme::{self, CONTROL_HEIGHT, Palette, RADIUS};

/// A filled button, for a view's main action.
pub fn primary_button(ui: &mut Ui, text: &str) -> Response {
    let palette = Palette::of(ui);
    let text = RichText::new(text).font(theme::semibold(13.0)).color(palette.surface);
    ui.add(Button::new(text).fill(palette.accent).stroke(Stroke::NONE)).on_hover_cursor(CursorIcon::PointingHand)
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
        let palette = Palette::of(ui);
        let font = FontId::proportional(13.0);
        let text = self.shows_text.then(|| ui.painter().layout_no_wrap(self.text.into(), font, Color32::PLACEHOLDER));
        let widths = [self.icon.map(|_| ICON), text.as_ref().map(|text| text.size().x), self.opens_menu.then_some(8.0)];
        let padding = if self.shows_text { 8.0 } else { (CONTROL_HEIGHT - ICON) / 2.0 };
        let width = widths.iter().flatten().map(|width| width + GAP).sum::<f32>() - GAP + 2.0 * padding;
        let (rect, response) = ui.allocate_exact_size(vec2(width, CONTROL_HEIGHT), Sense::click());
        response.widget_info(|| WidgetInfo {
            selected: self.selected,
            ..WidgetInfo::labeled(Role::Button, ui.is_enabled(), self.text)
        });

        let is_on = self.selected == Some(true);
        if self.is_outlined {
            ui.painter().rect(rect, RADIUS, palette.raised, (1.0, palette.control), StrokeKind::Inside);
        }
        if is_on || response.hovered() {
            ui.painter().rect_filled(rect, RADIUS, if is_on { palette.control } else { palette.hover });
        }
        focus_ring(ui, &response, rect);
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
    let (area, mut response) = ui.allocate_exact_size(vec2(32.0, CONTROL_HEIGHT), Sense::click());
    if response.clicked() {
        *on = !*on;
        response.mark_changed();
    }
    response.widget_info(|| WidgetInfo::selected(Role::CheckBox, ui.is_enabled(), *on, name));
    let track = Rect::from_center_size(area.center(), vec2(32.0, 18.0));
    let how_on = ui.animate_bool_responsive(response.id, *on);
    ui.painter().rect_filled(track, 9, palette.control.lerp_to_gamma(palette.accent, how_on));
    handle(ui, pos2(lerp(track.left() + 9.0..=track.right() - 9.0, how_on), track.center().y), 7.0);
    focus_ring(ui, &response, track);
    response
}

/// A slider of the given width, with no number. An invisible egui slider handles the input.
pub fn slider(ui: &mut Ui, value: &mut f64, range: RangeInclusive<f64>, whole: bool, width: f32) -> Response {
    let (low, high) = (*range.start(), *range.end());
    let mut rail = Slider::new(value, range).show_value(false).clamping(SliderClamping::Edits);
    if whole {
        rail = rail.integer();
    }
    let opacity = ui.opacity();
    ui.spacing_mut().slider_width = width;
    ui.set_opacity(0.0);
    let response = ui.add(rail);
    ui.set_opacity(opacity);

    let palette = Palette::of(ui);
    // The same inset as egui gives its own handle.
    let ends = response.rect.x_range().shrink(response.rect.height() / 2.5);
    let fraction = if high > low { ((*value - low) / (high - low)).clamp(0.0, 1.0) as f32 } else { 0.0 };
    let centre = pos2(lerp(ends, fraction), response.rect.center().y);
    let track = Rect::from_center_size(response.rect.center(), vec2(ends.span(), 4.0));
    ui.painter().rect_filled(track, 2, palette.control);
    ui.painter().rect_filled(track.with_max_x(centre.x), 2, palette.accent);
    handle(ui, centre, if response.hovered() || response.dragged() { 8.0 } else { 7.0 });
    focus_ring(ui, &response, Rect::from_center_size(centre, Vec2::splat(18.0)));
    response
}

fn handle(ui: &Ui, centre: egui::Pos2, radius: f32) {
    ui.painter().circle_filled(centre + vec2(0.0, 0.75), radius + 0.5, Color32::from_black_alpha(36));
    ui.painter().circle(centre, radius - 0.5, Color32::WHITE, Stroke::new(0.5, Color32::from_black_alpha(60)));
}

/// Shows the keyboard focus.
pub fn focus_ring(ui: &Ui, response: &Response, around: Rect) {
    if response.has_focus() {
        ui.painter().rect_stroke(around, RADIUS, Stroke::new(1.5, Palette::of(ui).accent), StrokeKind::Outside);
    }
}
