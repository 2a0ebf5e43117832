//! Keys, the clipboard and input methods.

use egui::{Event, EventFilter, ImeEvent, Key, Modifiers, Ui, ViewportCommand};

use super::buffer::{Selection, UndoGroup};
use super::text::{self, indentation, line_at};
use super::{Action, Editor, Inputs, Scroll};

impl Editor {
    /// The keys that the editor takes, which would otherwise move the focus.
    pub(super) fn key_filter(&self) -> EventFilter {
        EventFilter { tab: self.captures_tab, horizontal_arrows: true, vertical_arrows: true, escape: true }
    }

    pub(super) fn handle_keys(&mut self, ui: &Ui, inputs: &Inputs) {
        for event in ui.input(|input| input.filtered_events(&self.key_filter())) {
            let before = (self.buffer.revision(), self.buffer.selection());
            let card = self.card.take();
            match &event {
                Event::Text(typed) if !typed.contains(text::BREAKS) || typed.len() > 1 => self.type_text(typed),
                Event::Paste(pasted) => self.buffer.paste(pasted),
                Event::Copy | Event::Cut => self.copy(ui, event == Event::Cut),
                Event::Ime(ime) => self.compose(ime),
                Event::Key { key: Key::Escape, pressed: true, .. } => self.escape(card.is_some_and(|it| it.shows())),
                Event::Key { key, pressed: true, modifiers, .. } => self.press(*key, *modifiers, ui, inputs),
                _ => {
                    self.card = card;
                    continue;
                }
            }
            self.is_pointer_idle = true;
            if before != (self.buffer.revision(), self.buffer.selection()) {
                self.scroll.get_or_insert(Scroll::IntoView);
                self.lay_out(self.grid.columns());
                self.update_completions();
                self.captures_tab = true;
            }
            self.captures_tab &= !matches!(event, Event::Key { key: Key::Escape, .. });
        }
    }

    fn type_text(&mut self, typed: &str) {
        (self.goal_x, self.notice) = (None, None);
        self.buffer.type_text(typed);
        self.update_completions();
        self.complete_after(typed);
    }

    /// For a menu's items. The keys for these come as events of their own.
    pub(super) fn use_clipboard(&mut self, ui: &Ui, action: Action) {
        match action {
            Action::Cut | Action::Copy => self.copy(ui, action == Action::Cut),
            Action::Paste => ui.ctx().send_viewport_cmd(ViewportCommand::RequestPaste),
            _ => {}
        }
    }

    /// With no selection, it copies the whole line.
    fn copy(&mut self, ui: &Ui, is_cut: bool) {
        let selection = self.buffer.selection();
        if selection.is_empty() {
            self.buffer.select_lines();
        }
        ui.copy_text(self.buffer.selected().to_owned());
        if is_cut {
            self.buffer.replace(self.buffer.selection().range(), "", UndoGroup::Single);
        } else {
            self.buffer.select(selection);
        }
    }

    /// An input method's pre-edit text stays selected, so that the next event replaces it.
    fn compose(&mut self, event: &ImeEvent) {
        let range = self.buffer.selection().range();
        match event {
            ImeEvent::Preedit { text, .. } | ImeEvent::Commit(text) if text.is_empty() && !self.is_composing => {}
            ImeEvent::Preedit { text, .. } | ImeEvent::Commit(text) if text == "\n" || text == "\r" => {}
            ImeEvent::Preedit { text, .. } => {
                self.buffer.replace(range.clone(), text, UndoGroup::Typing);
                self.buffer.set_selection_after_edit(range.start..range.start + text.len());
                self.is_composing = !text.is_empty();
            }
            ImeEvent::Commit(text) => {
                self.buffer.replace(range, text, UndoGroup::Typing);
                self.is_composing = false;
                self.complete_after(text);
            }
            ImeEvent::DeleteSurrounding { before_chars, after_chars } => {
                let whole = self.buffer.text();
                let start = (0..*before_chars).fold(range.start, |at, _| text::previous_character(whole, at));
                let end = (0..*after_chars).fold(range.end, |at, _| text::next_character(whole, at));
                let kept = whole[range].to_owned();
                self.buffer.replace(start..end, &kept, UndoGroup::Erasing);
                self.buffer.set_selection_after_edit(start..start + kept.len());
            }
            _ => {}
        }
    }

    fn escape(&mut self, had_card: bool) {
        let had_list = self.is_list_open();
        self.completions = None;
        if had_card || had_list || self.notice.take().is_some() || self.find_bar.close() {
            return;
        }
        self.buffer.select(Selection::at(self.buffer.head()));
    }

    fn press(&mut self, key: Key, modifiers: Modifiers, ui: &Ui, inputs: &Inputs) {
        self.notice = None;
        if self.is_composing || (modifiers.is_none() && self.navigate_list(key)) {
            return;
        }
        let goal_x = self.goal_x.take();
        if let Some(action) = Action::for_key(modifiers, key) {
            return self.act(action, inputs);
        }
        let by_word = modifiers.alt || modifiers.ctrl;
        match key {
            Key::Enter if !modifiers.command => self.buffer.break_line(),
            Key::Backspace if !by_word && !modifiers.mac_cmd => self.buffer.backspace(),
            Key::Backspace => self.buffer.erase_to(self.sideways(Key::ArrowLeft, modifiers)),
            // On Windows, Shift+Delete comes as a cut too.
            Key::Delete if !modifiers.shift => self.buffer.erase_to(self.sideways(Key::ArrowRight, modifiers)),
            Key::ArrowLeft | Key::ArrowRight if modifiers.is_none() && !self.buffer.selection().is_empty() => {
                let range = self.buffer.selection().range();
                self.go_to(if key == Key::ArrowLeft { range.start } else { range.end }, false);
            }
            Key::Home | Key::ArrowUp if modifiers.command => self.go_to(0, modifiers.shift),
            Key::End | Key::ArrowDown if modifiers.command => self.go_to(self.buffer.text().len(), modifiers.shift),
            Key::ArrowLeft | Key::ArrowRight | Key::Home | Key::End => {
                self.go_to(self.sideways(key, modifiers), modifiers.shift);
            }
            Key::ArrowUp | Key::ArrowDown | Key::PageUp | Key::PageDown => {
                let page = (ui.clip_rect().height() / self.grid.cell.y) as isize - 1;
                let rows = if matches!(key, Key::PageUp | Key::PageDown) { page.max(1) } else { 1 };
                let rows = if matches!(key, Key::ArrowUp | Key::PageUp) { -rows } else { rows };
                self.go_by_rows(rows, goal_x, modifiers.shift);
            }
            _ => {}
        }
    }

    pub(super) fn go_to(&mut self, head: usize, extends: bool) {
        let anchor = if extends { self.buffer.selection().anchor } else { head };
        self.buffer.select(Selection { anchor, head });
    }

    fn sideways(&self, key: Key, modifiers: Modifiers) -> usize {
        let (text, head) = (self.buffer.text(), self.buffer.head());
        let (line, by_word) = (line_at(text, head), modifiers.alt || modifiers.ctrl);
        let code = line.start + indentation(&text[line.clone()]).len();
        match key {
            Key::ArrowLeft if by_word => text::previous_word(text, head),
            Key::ArrowRight if by_word => text::next_word(text, head),
            Key::ArrowLeft if !modifiers.mac_cmd => text::previous_character(text, head),
            Key::ArrowRight if !modifiers.mac_cmd => text::next_character(text, head),
            Key::ArrowLeft | Key::Home if head == code => line.start,
            Key::ArrowLeft | Key::Home => code,
            _ => line.end,
        }
    }

    fn go_by_rows(&mut self, rows: isize, goal_x: Option<f32>, extends: bool) {
        let (text, head) = (self.buffer.text(), self.buffer.head());
        let x = goal_x.unwrap_or_else(|| self.grid.caret(text, head).left());
        let head = match self.grid.row_of(head).checked_add_signed(rows) {
            None => 0,
            Some(row) if row >= self.grid.rows.len() => text.len(),
            Some(row) => self.grid.offset_at(text, row, x),
        };
        self.go_to(head, extends);
        self.goal_x = Some(x);
    }
}
