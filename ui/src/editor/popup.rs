//! Popups that are anchored to a position in the text.

use egui::{Align2, Area, Frame, Id, Margin, Order, Rect, Ui, vec2};

/// Draws below `anchor`, or above it if `height` doesn't fit below. Returns the popup's rectangle.
pub fn beside(ui: &Ui, id: Id, anchor: Rect, height: f32, margin: Margin, contents: impl FnOnce(&mut Ui)) -> Rect {
    let screen = ui.ctx().content_rect();
    let (above, below) = (anchor.top() - screen.top(), screen.bottom() - anchor.bottom());
    let (pivot, position) = if below < height && above > below {
        (Align2::LEFT_BOTTOM, anchor.left_top() - vec2(0.0, 2.0))
    } else {
        (Align2::LEFT_TOP, anchor.left_bottom() + vec2(0.0, 2.0))
    };
    let area = Area::new(id).order(Order::Foreground).pivot(pivot).fixed_pos(position).fade_in(false);
    let framed = |ui: &mut Ui| Frame::popup(ui.style()).inner_margin(margin).show(ui, contents);
    area.constrain_to(screen.shrink(4.0)).show(ui.ctx(), framed).response.rect
}

/// `wanted`, or what a narrow screen leaves.
pub fn width(ui: &Ui, wanted: f32) -> f32 {
    wanted.min(ui.ctx().content_rect().width() - 40.0)
}
