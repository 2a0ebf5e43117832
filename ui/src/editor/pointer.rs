//! Clicks and drags on the text.

use egui::{CursorIcon, Pos2, Ui};

use super::text::word_at;
use super::{Action, Editor, Inputs, Scroll};

impl Editor {
    pub(super) fn handle_pointer(&mut self, ui: &Ui, area: &egui::Response, inputs: &Inputs) {
        let (modifiers, is_touch) = ui.input(|input| (input.modifiers, input.any_touches()));
        if area.hovered() {
            let is_on_numbers = area.hover_pos().is_some_and(|at| self.is_on_numbers(at));
            ui.set_cursor_icon(if is_on_numbers { CursorIcon::Default } else { CursorIcon::Text });
        }
        if self.drag_number(ui, area) {
            return;
        }
        let Some(at) = area.interact_pointer_pos() else { return };
        let offset = self.grid.offset_at(self.buffer.text(), self.grid.row_at(at.y), at.x);
        let (is_pressed, is_secondary) = ui.input(|it| (it.pointer.primary_pressed(), it.pointer.secondary_pressed()));
        // A touch may be the start of a scroll, so it moves the cursor only on release.
        let moves_cursor = if area.sense.senses_drag() && !is_touch { is_pressed } else { area.clicked() };
        if moves_cursor || (is_secondary && !self.buffer.selection().range().contains(&offset)) {
            self.go_to(offset, modifiers.shift);
            (self.goal_x, self.completions, self.notice, self.card) = (None, None, None, None);
            (self.wants_focus, self.is_composing) = (true, false);
            ui.memory_mut(|memory| memory.interrupt_ime());
        } else if area.dragged_by(egui::PointerButton::Primary) {
            self.go_to(offset, true);
            if !ui.clip_rect().y_range().contains(at.y) {
                self.scroll = Some(Scroll::IntoView);
                ui.ctx().request_repaint();
            }
        }
        if area.triple_clicked() || (area.clicked() && self.is_on_numbers(at)) {
            self.buffer.select_lines();
        } else if area.double_clicked() {
            self.buffer.select(word_at(self.buffer.text(), offset));
        } else if area.clicked() && modifiers.command {
            self.act(Action::GoToDefinition, inputs);
        } else if area.clicked() && ui.input(|input| input.has_touch_screen()) {
            self.pin_card(offset, inputs);
        }
    }

    pub(super) fn is_on_numbers(&self, at: Pos2) -> bool {
        at.x < self.grid.origin.x - self.grid.cell.x
    }
}
