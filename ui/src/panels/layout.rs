//! How the window is divided, by its size.

use egui::{Context, Order};

use crate::theme;

/// Below this width, the source is a tab under the picture.
pub const NARROW: f32 = 760.0;
/// Below this height, the tabs are beside the picture if the window is wide enough for both.
const SHORT: f32 = 480.0;
const SIDEWAYS_WIDTH: f32 = 560.0;
/// Below this height, the bars give way to what is being typed.
const VERY_SHORT: f32 = 300.0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// The source is at the left, and the picture is over the tabs.
    Wide,
    /// The picture is over the tabs, of which the source is one.
    Upright,
    /// The same tabs are left of the picture.
    Sideways,
}

#[derive(Clone, Copy)]
pub struct Layout {
    pub shape: Shape,
    /// Whether an on-screen keyboard has taken much of the screen. The picture then loses its bars.
    pub is_cramped: bool,
    /// Whether there is room for the header and the strip of tabs.
    pub has_bars: bool,
}

impl Layout {
    pub fn of(context: &Context) -> Self {
        let size = context.content_rect().size();
        let shape = match size {
            _ if size.y < SHORT && size.x >= SIDEWAYS_WIDTH => Shape::Sideways,
            _ if size.x < NARROW => Shape::Upright,
            _ => Shape::Wide,
        };
        // Upright, a phone's page is at least this tall until its keyboard comes up.
        let limit = if shape == Shape::Sideways { VERY_SHORT } else { (1.4 * size.x).min(580.0) };
        let is_cramped = size.y < limit && theme::is_enlarged_for_touch(context) && is_typing_in_a_pane(context);
        Self { shape, is_cramped, has_bars: !is_cramped || size.y >= VERY_SHORT }
    }

    pub fn has_source_tab(self) -> bool {
        self.shape != Shape::Wide
    }
}

/// A field in a popup needs the bar that it hangs from.
fn is_typing_in_a_pane(context: &Context) -> bool {
    let Some(id) = context.memory(|memory| memory.focused()) else { return false };
    let layer = context.viewport(|viewport| viewport.prev_pass.widgets.get(id).map(|field| field.layer_id));
    context.text_edit_focused() && layer.is_some_and(|layer| layer.order == Order::Background)
}
