//! The commands that shortcuts and menus share.

use egui::{Button, Event, Key, KeyboardShortcut, Modifiers, Ui};
use tintype_runtime::Fix;

use super::buffer::Selection;
use super::lookup::Lookup;
use super::{Editor, Inputs, Scroll};
use crate::theme;
use crate::worker::FindDefinition;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Undo,
    Redo,
    Cut,
    Copy,
    Paste,
    SelectAll,
    Find,
    Replace,
    FindNext,
    FindPrevious,
    Complete,
    Explain,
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
    IncreaseNumber,
    DecreaseNumber,
}

const SHIFT_COMMAND: Modifiers = Modifiers::SHIFT.plus(Modifiers::COMMAND);

/// Menus show the first shortcut of each action.
const SHORTCUTS: [(Modifiers, Key, Action); 25] = [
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
    (Modifiers::COMMAND, Key::I, Action::Explain),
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
    (Modifiers::ALT, Key::PageUp, Action::IncreaseNumber),
    (Modifiers::ALT, Key::PageDown, Action::DecreaseNumber),
];

const MENU: [&[(Action, &str)]; 5] = [
    &[(Action::Undo, "Undo"), (Action::Redo, "Redo")],
    &[(Action::Cut, "Cut"), (Action::Copy, "Copy"), (Action::Paste, "Paste"), (Action::SelectAll, "Select all")],
    &[(Action::Find, "Find"), (Action::Replace, "Find and replace"), (Action::GoToDefinition, "Go to definition")],
    &[
        (Action::Complete, "Suggest"),
        (Action::Explain, "Explain"),
        (Action::NextProblem, "Next problem"),
        (Action::Fix, "Fix problem"),
    ],
    &[(Action::ToggleComment, "Toggle comment"), (Action::Format, "Format")],
];

impl Action {
    pub(super) fn for_key(modifiers: Modifiers, key: Key) -> Option<Self> {
        SHORTCUTS.iter().find(|it| it.1 == key && modifiers.matches_exact(it.0)).map(|it| it.2)
    }

    fn shortcut(self) -> Option<KeyboardShortcut> {
        let clipboard = [(Key::X, Self::Cut), (Key::C, Self::Copy), (Key::V, Self::Paste)];
        let mut all = SHORTCUTS.into_iter().chain(clipboard.map(|(key, action)| (Modifiers::COMMAND, key, action)));
        all.find(|it| it.2 == self).map(|it| KeyboardShortcut::new(it.0, it.1))
    }

    /// Whether its keys work while another control has the focus. A text field has an undo of its own.
    fn is_global(self, is_in_field: bool) -> bool {
        match self {
            Self::Find | Self::Replace | Self::FindNext | Self::FindPrevious | Self::NextProblem => true,
            Self::Undo | Self::Redo => !is_in_field,
            _ => false,
        }
    }
}

impl Editor {
    /// Takes the shortcuts that work while the focus is elsewhere, or the editor is hidden. Returns whether there were any.
    pub fn take_global_shortcuts(&mut self, ui: &Ui) -> bool {
        let (focused, is_behind_dialog) = ui.memory(|memory| (memory.focused(), memory.top_modal_layer().is_some()));
        if is_behind_dialog || focused.is_some_and(|id| id == self.id || self.find_bar.has_field(id)) {
            return false;
        }
        let (is_in_field, before) = (ui.ctx().text_edit_focused(), self.requests.len());
        ui.input_mut(|input| {
            input.events.retain(|event| {
                let Event::Key { key, pressed: true, modifiers, .. } = event else { return true };
                let action = Action::for_key(*modifiers, *key).filter(|action| action.is_global(is_in_field));
                action.map(|action| self.perform(action)).is_none()
            });
        });
        self.requests.len() > before
    }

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
                let keys = if theme::is_enlarged_for_touch(ui.ctx()) { String::new() } else { keys };
                let item = ui.add_enabled(is_possible, Button::new(name).shortcut_text(&keys));
                ui.ctx().accesskit_node_builder(item.id, |node| {
                    node.set_label(name);
                    node.set_description(keys);
                });
                if item.clicked() {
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
            Action::Cut | Action::Copy | Action::Paste => {}
            Action::SelectAll => {
                buffer.select(0..buffer.text().len());
                self.scroll = None;
            }
            Action::Find | Action::Replace => self.open_find_bar(action == Action::Replace),
            Action::FindNext | Action::FindPrevious => self.find_again(action == Action::FindNext),
            Action::Complete => self.open_completions(true),
            Action::Explain => self.explain(inputs),
            Action::GoToDefinition => {
                let question = FindDefinition { offset: buffer.head(), sources: self.sources() };
                let asked_at = (self.buffer.revision(), self.buffer.head());
                self.definition = Some((Lookup::start(self.app.as_ref(), question), asked_at));
                self.collect_definition();
            }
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
            Action::IncreaseNumber => self.step_number(1),
            Action::DecreaseNumber => self.step_number(-1),
        }
    }

    /// The answer is dropped if the cursor has moved on.
    pub(super) fn collect_definition(&mut self) {
        self.definition.take_if(|(_, asked_at)| *asked_at != (self.buffer.revision(), self.buffer.head()));
        let Some(found) = self.definition.as_mut().and_then(|(lookup, _)| lookup.take()) else { return };
        self.definition = None;
        match found {
            Some(name) if name.file() != 0 => self.elsewhere = Some(name),
            Some(name) => self.jump_to(name.range().into()),
            None => self.notice = Some("Nothing here has a definition"),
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
