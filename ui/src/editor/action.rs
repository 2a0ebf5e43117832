//! The commands that shortcuts and menus share.

use egui::{Button, Key, KeyboardShortcut, Modifiers, Ui};
use tintype_runtime::Fix;

use super::buffer::Selection;
use super::{Editor, Inputs, Scroll};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Undo,
    Redo,
    SelectAll,
    Find,
    Replace,
    FindNext,
    FindPrevious,
    Complete,
    GoToDefinition,
    NextProblem,
    Fix,
    Format,
    ToggleComment,
    Indent,
    Outdent,
    MoveLinesUp,
    MoveLinesDown,
    DuplicateLines,
}

const SHIFT_COMMAND: Modifiers = Modifiers::SHIFT.plus(Modifiers::COMMAND);

/// Menus show the first shortcut of each action.
const SHORTCUTS: [(Modifiers, Key, Action); 22] = [
    (Modifiers::COMMAND, Key::Z, Action::Undo),
    (SHIFT_COMMAND, Key::Z, Action::Redo),
    (Modifiers::COMMAND, Key::Y, Action::Redo),
    (Modifiers::COMMAND, Key::A, Action::SelectAll),
    (Modifiers::COMMAND, Key::F, Action::Find),
    (Modifiers::CTRL, Key::H, Action::Replace),
    (Modifiers::COMMAND, Key::G, Action::FindNext),
    (Modifiers::NONE, Key::F3, Action::FindNext),
    (SHIFT_COMMAND, Key::G, Action::FindPrevious),
    (Modifiers::SHIFT, Key::F3, Action::FindPrevious),
    (Modifiers::CTRL, Key::Space, Action::Complete),
    (Modifiers::NONE, Key::F12, Action::GoToDefinition),
    (Modifiers::NONE, Key::F8, Action::NextProblem),
    (Modifiers::COMMAND, Key::Period, Action::Fix),
    (SHIFT_COMMAND, Key::F, Action::Format),
    (Modifiers::COMMAND, Key::Slash, Action::ToggleComment),
    // Many keyboards have `/` only with Shift.
    (SHIFT_COMMAND, Key::Slash, Action::ToggleComment),
    (Modifiers::NONE, Key::Tab, Action::Indent),
    (Modifiers::SHIFT, Key::Tab, Action::Outdent),
    (Modifiers::ALT, Key::ArrowUp, Action::MoveLinesUp),
    (Modifiers::ALT, Key::ArrowDown, Action::MoveLinesDown),
    (Modifiers::SHIFT.plus(Modifiers::ALT), Key::ArrowDown, Action::DuplicateLines),
];

const MENU: [&[(Action, &str)]; 4] = [
    &[(Action::Undo, "Undo"), (Action::Redo, "Redo"), (Action::SelectAll, "Select all")],
    &[(Action::Find, "Find"), (Action::Replace, "Find and replace"), (Action::GoToDefinition, "Go to definition")],
    &[(Action::Complete, "Suggest"), (Action::NextProblem, "Next problem"), (Action::Fix, "Fix problem")],
    &[(Action::ToggleComment, "Toggle comment"), (Action::Format, "Format")],
];

impl Action {
    pub(super) fn for_key(modifiers: Modifiers, key: Key) -> Option<Self> {
        SHORTCUTS.iter().find(|it| it.1 == key && modifiers.matches_exact(it.0)).map(|it| it.2)
    }

    fn shortcut(self) -> Option<KeyboardShortcut> {
        SHORTCUTS.iter().find(|it| it.2 == self).map(|it| KeyboardShortcut::new(it.0, it.1))
    }
}

impl Editor {
    /// Adds the editor's commands to a menu.
    pub fn menu(&mut self, ui: &mut Ui) {
        ui.set_min_width(220.0);
        ui.spacing_mut().item_spacing.y = 0.0;
        for (index, group) in MENU.iter().enumerate() {
            if index > 0 {
                ui.separator();
            }
            for &(action, name) in *group {
                let is_possible = match action {
                    Action::Undo => self.buffer.can_undo(),
                    Action::Redo => self.buffer.can_redo(),
                    _ => true,
                };
                let keys = action.shortcut().map_or(String::new(), |keys| ui.ctx().format_shortcut(&keys));
                let keys = keys.replace("Period", ".").replace("Slash", "/");
                if ui.add_enabled(is_possible, Button::new(name).shortcut_text(keys)).clicked() {
                    self.perform(action);
                    ui.close();
                }
            }
        }
    }

    pub(super) fn act(&mut self, action: Action, inputs: &Inputs) {
        (self.scroll, self.wants_focus, self.completions) = (Some(Scroll::IntoView), true, None);
        let buffer = &mut self.buffer;
        match action {
            Action::Undo => buffer.undo(),
            Action::Redo => buffer.redo(),
            Action::SelectAll => {
                buffer.select(0..buffer.text().len());
                self.scroll = None;
            }
            Action::Find | Action::Replace => self.open_find_bar(action == Action::Replace),
            Action::FindNext | Action::FindPrevious => self.find_again(action == Action::FindNext),
            Action::Complete => self.open_completions(true),
            Action::GoToDefinition => match tintype_ide::definition(buffer.text(), buffer.head()) {
                Some(name) => self.jump_to(name.range().into()),
                None => self.notice = Some("Nothing here has a definition in this file"),
            },
            Action::NextProblem => self.go_to_next_problem(inputs),
            Action::Fix => match self.nearest_fix(inputs) {
                Some(fix) => self.apply_fix(fix),
                None => self.notice = Some("There is no fix on offer"),
            },
            Action::Format => {
                self.notice = buffer.format().err().map(|_| "Mend the errors of syntax first, and then format");
            }
            Action::ToggleComment => buffer.toggle_comment(),
            Action::Indent => buffer.indent(),
            Action::Outdent => buffer.outdent(),
            Action::MoveLinesUp => buffer.move_lines_up(),
            Action::MoveLinesDown => buffer.move_lines_down(),
            Action::DuplicateLines => buffer.duplicate_lines(),
        }
    }

    pub(super) fn jump_to(&mut self, selection: Selection) {
        self.buffer.select(selection);
        self.scroll = Some(Scroll::ToMiddleIfHidden);
    }

    /// A fix applies to the caller's text, so it is dropped if there have been edits since.
    pub(super) fn apply_fix(&mut self, fix: &Fix) {
        if let Some(first) = fix.edits.first().filter(|_| !self.buffer.has_changed()) {
            self.jump_to(Selection::at(first.span.end as usize));
            self.buffer.apply(&fix.edits);
            (self.card, self.wants_focus) = (None, true);
        }
    }

    fn nearest_fix<'a>(&self, inputs: &Inputs<'a>) -> Option<&'a Fix> {
        let head = self.buffer.head();
        let fixable = inputs.diagnostics.iter().filter_map(|it| Some((it.span?.range(), it.fixes.first()?)));
        fixable.min_by_key(|(range, _)| head.abs_diff(head.clamp(range.start, range.end))).map(|(_, fix)| fix)
    }

    fn go_to_next_problem(&mut self, inputs: &Inputs) {
        let starts = inputs.diagnostics.iter().filter_map(|it| Some(self.buffer.map_span(it.span?).start));
        match starts.min_by_key(|&start| (start <= self.buffer.head(), start)) {
            Some(start) => {
                self.jump_to(Selection::at(start));
                self.pin_card(start, inputs);
            }
            None => self.notice = Some("There are no problems"),
        }
    }
}
