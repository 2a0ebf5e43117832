//! Handles at the ends of the selection, by which a finger moves them. Dragging the text itself scrolls it.

use egui::{Rect, Sense, Ui, Vec2, vec2};

use super::buffer::Selection;
use super::{Editor, Scroll};
use crate::access;
use crate::theme::Palette;

const RADIUS: f32 = 7.0;
const TARGET: f32 = 40.0;

impl Editor {
    pub(super) fn show_handles(&mut self, ui: &Ui) {
        let Selection { anchor, head } = self.buffer.selection();
        if anchor == head || !access::is_finger(ui.ctx()) {
            return;
        }
        let (mut ends, colour) = ([anchor, head], Palette::of(ui).accent);
        for end in 0..2 {
            // Each points away from the selection, so that it hides none of it.
            let away = vec2(0.0, if ends[end] < ends[1 - end] { -1.0 } else { 1.0 });
            let shift = away * (self.grid.cell.y / 2.0 + RADIUS - 2.0);
            let caret = self.grid.caret(self.buffer.text(), ends[end]);
            let centre = caret.center() + shift;
            ui.painter().vline(centre.x, caret.y_range(), (2.0, colour));
            ui.painter().circle_filled(centre, RADIUS, colour);
            let target = Rect::from_center_size(centre + away * RADIUS, Vec2::splat(TARGET));
            let handle = ui.interact(target, self.id.with(("handle", end)), Sense::DRAG);
            let Some(at) = handle.interact_pointer_pos().filter(|_| handle.dragged()).map(|at| at - shift) else {
                continue;
            };
            let offset = self.grid.offset_at(self.buffer.text(), self.grid.row_at(at.y), at.x);
            if offset != ends[0] && offset != ends[1] {
                ends[end] = offset;
                self.buffer.select(Selection { anchor: ends[0], head: ends[1] });
                self.scroll = (end == 1).then_some(Scroll::IntoView);
                ui.ctx().request_repaint();
            }
        }
    }
}
