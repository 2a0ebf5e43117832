//! Scrolling from the keyboard.

use egui::style::ScrollAnimation;
use egui::{EventFilter, Key, Role, Sense, Ui, Vec2, WidgetInfo, vec2};

/// A stop for Tab, at which the arrows scroll the next scroll area in `ui`.
pub fn scroll_by_keys(ui: &Ui) {
    const LINE: f32 = 40.0;
    let rect = ui.available_rect_before_wrap();
    let stop = ui.interact(rect, ui.scope_id().with("scroll"), Sense::focusable_noninteractive());
    stop.widget_info(|| WidgetInfo::labeled(Role::ScrollView, true, "Scroll with the arrow keys"));
    if !stop.has_focus() {
        return;
    }
    let arrows = EventFilter { horizontal_arrows: true, vertical_arrows: true, ..EventFilter::default() };
    ui.memory_mut(|memory| memory.set_focus_lock_filter(stop.id, arrows));
    let net = |back, on| ui.input(|input| input.num_presses(back) as f32 - input.num_presses(on) as f32);
    let down = LINE * net(Key::ArrowUp, Key::ArrowDown)
        + (rect.height() - 2.0 * LINE).max(LINE) * net(Key::PageUp, Key::PageDown)
        + 1e7 * net(Key::Home, Key::End);
    let delta = vec2(LINE * net(Key::ArrowLeft, Key::ArrowRight), down);
    if delta != Vec2::ZERO {
        ui.scroll_with_delta_animation(delta, ScrollAnimation::none());
    }
}
