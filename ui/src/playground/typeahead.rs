//! Keeps keys that were typed ahead from landing in the wrong field.
//!
//! egui gives all of a frame's keys to one widget. On a slow frame, what is typed after Ctrl+F would go into the text.

use std::collections::VecDeque;

use egui::{Context, Event, Key, Plugin, RawInput, Ui};

#[derive(Default)]
pub struct Typeahead {
    held: VecDeque<Event>,
    /// The last frame had a key that moves the focus, and the move takes this frame to complete.
    is_focus_moving: bool,
}

impl Plugin for Typeahead {
    fn debug_name(&self) -> &'static str {
        "typeahead"
    }

    fn input_hook(&mut self, _: &Context, input: &mut RawInput) {
        self.held.extend(input.events.drain(..));
        let was_moving = std::mem::take(&mut self.is_focus_moving);
        let mut has_typed = false;
        while let Some(event) = self.held.front() {
            let (types, moves) = (is_typing(event), moves_focus(event));
            if types && (was_moving || self.is_focus_moving || (moves && has_typed)) {
                break;
            }
            has_typed |= types;
            self.is_focus_moving |= moves;
            input.events.extend(self.held.pop_front());
        }
    }

    fn on_end_pass(&mut self, ui: &mut Ui) {
        if self.is_focus_moving || !self.held.is_empty() {
            ui.ctx().request_repaint();
        }
    }
}

fn is_typing(event: &Event) -> bool {
    matches!(event, Event::Text(_) | Event::Paste(_) | Event::Ime(_) | Event::Key { pressed: true, .. })
}

fn moves_focus(event: &Event) -> bool {
    let Event::Key { key, pressed: true, modifiers, .. } = event else { return false };
    matches!(key, Key::Tab | Key::Escape) || (matches!(key, Key::F | Key::H) && (modifiers.command || modifiers.ctrl))
}
