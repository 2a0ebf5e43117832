//! The editor's part of the AccessKit tree: its text by line and character, its selection, and its problems.

use std::ops::Range;

use egui::accesskit::{
    self, ActionData, AutoComplete, Invalid, Node, Role, TextDirection, TextPosition, TextSelection,
};
use egui::{Event, Id, Ui};
use tintype_runtime::Severity;

use super::buffer::{Selection, UndoGroup};
use super::grid::width;
use super::text::{BREAKS, is_word, next_character};
use super::{Editor, Inputs, Scroll};

/// A browser's `<textarea>` finds the lines by itself, so there all the text is one run. Elsewhere each row is one.
const IS_ONE_RUN: bool = cfg!(target_family = "wasm");

impl Editor {
    /// Carries out what a screen reader, or the page's `<textarea>`, asks for.
    pub(super) fn handle_assistive_requests(&mut self, ui: &Ui) {
        let target = self.id.accesskit_id();
        let requests: Vec<_> = ui.input(|input| {
            let requests = input.events.iter().filter_map(|event| match event {
                Event::AccessKitActionRequest(it) if it.target_node == target => Some((it.action, it.data.clone()?)),
                _ => None,
            });
            requests.collect()
        });
        for request in requests {
            match request {
                (accesskit::Action::SetValue, ActionData::Value(text)) => self.buffer.replace_all(&text),
                (accesskit::Action::ReplaceSelectedText, ActionData::Value(text)) => self.replace_selected(&text),
                (_, ActionData::SetTextSelection(TextSelection { anchor, focus })) => {
                    let Some((anchor, head)) = self.offset_of(anchor).zip(self.offset_of(focus)) else { continue };
                    self.buffer.select(Selection { anchor, head });
                }
                _ => continue,
            }
            (self.goal_x, self.notice, self.scroll) = (None, None, Some(Scroll::IntoView));
            (self.captures_tab, self.is_pointer_idle) = (true, true);
            self.lay_out(self.grid.columns());
            self.update_completions();
        }
    }

    /// Unlike typing, it closes no brackets: an input method expects to find just what it wrote.
    fn replace_selected(&mut self, text: &str) {
        if text.contains(BREAKS) {
            return self.buffer.paste(text);
        }
        self.buffer.replace(self.buffer.selection().range(), text, UndoGroup::Typing);
        self.update_completions();
        if !text.is_empty() {
            self.complete_after(text);
        }
    }

    pub(super) fn describe(&self, ui: &Ui, inputs: &Inputs) {
        let context = ui.ctx();
        if !context.has_accesskit_node(self.id) {
            return;
        }
        let runs: Vec<_> = (0..self.run_count()).map(|run| self.run_id(run).accesskit_id()).collect();
        for run in 0..runs.len() {
            context.accesskit_node_builder(self.run_id(run), |node| self.describe_run(run, node));
        }
        // egui has put them under the root, and has no public way to give them another parent.
        context.accesskit_node_builder(egui::accesskit_root_id(), |root| {
            let others = root.children()[..root.children().len().saturating_sub(runs.len())].to_vec();
            root.set_children(others);
        });
        let list = self.list_ids().filter(|ids| ids.iter().all(|&id| context.has_accesskit_node(id)));
        context.accesskit_node_builder(self.id, |node| {
            node.set_role(Role::MultilineTextInput);
            node.set_label("Pipeline");
            node.set_value(with_newlines(self.buffer.text()));
            node.set_children([runs.as_slice(), node.children()].concat());
            let Selection { anchor, head } = self.buffer.selection();
            node.set_text_selection(TextSelection { anchor: self.position_of(anchor), focus: self.position_of(head) });
            node.add_action(accesskit::Action::SetValue);
            node.add_action(accesskit::Action::ReplaceSelectedText);
            node.add_action(accesskit::Action::SetTextSelection);
            node.set_auto_complete(AutoComplete::List);
            if let Some([list, chosen]) = list {
                node.push_controlled(list.accesskit_id());
                node.set_active_descendant(chosen.accesskit_id());
            }
            if inputs.diagnostics.iter().any(|it| it.severity == Severity::Error) {
                node.set_invalid(Invalid::True);
            }
            node.set_description(self.description(inputs));
        });
    }

    /// The problems on the cursor's line. A screen reader says each change, so there are none right after an edit.
    fn description(&self, inputs: &Inputs) -> String {
        if self.after_last_edit == Some(self.buffer.selection()) && self.captures_tab {
            return String::new();
        }
        let line = self.grid.line_of(self.buffer.head());
        let problems = inputs
            .diagnostics
            .iter()
            .filter(|it| it.span.is_some_and(|span| self.grid.line_of(self.buffer.map_span(span).start) == line));
        let mut sentences: Vec<_> = problems
            .map(|it| format!("{}: {}.", if it.severity == Severity::Error { "Error" } else { "Warning" }, it.message))
            .collect();
        sentences.extend((!self.captures_tab).then(|| "Escape, then Tab, leaves the editor.".into()));
        sentences.join(" ").replace('`', "")
    }

    fn describe_run(&self, run: usize, node: &mut Node) {
        let (text, bytes) = (self.buffer.text(), self.run_bytes(run));
        let value = with_newlines(&text[bytes.clone()]);
        node.set_role(Role::TextRun);
        if !IS_ONE_RUN {
            let cell = self.grid.cell;
            let widths: Vec<f32> = (value.split_inclusive(|_| true))
                .map(|character| if character == "\n" { 0.0 } else { width(character) as f32 * cell.x })
                .collect();
            let positions: Vec<f32> =
                widths.iter().scan(0.0, |x, width| Some(std::mem::replace(x, *x + width))).collect();
            let (left, top) = (self.grid.x_of(text, run, bytes.start), self.grid.top_of(run));
            let [x0, y0, x1, y1] = [left, top, left + widths.iter().sum::<f32>(), top + cell.y].map(f64::from);
            let before = std::iter::once(' ').chain(value.chars());
            let starts =
                value.chars().zip(before).enumerate().filter(|&(_, (this, last))| is_word(this) && !is_word(last));
            node.set_word_starts(starts.filter_map(|(at, _)| u8::try_from(at).ok()).collect::<Vec<_>>());
            node.set_character_lengths(value.chars().map(|it| it.len_utf8() as u8).collect::<Vec<_>>());
            node.set_character_positions(positions);
            node.set_character_widths(widths);
            node.set_bounds(accesskit::Rect { x0, y0, x1, y1 });
            node.set_text_direction(TextDirection::LeftToRight);
        }
        node.set_value(value);
    }

    fn run_count(&self) -> usize {
        if IS_ONE_RUN { 1 } else { self.grid.rows.len() }
    }

    fn run_id(&self, run: usize) -> Id {
        self.id.with(("run", run))
    }

    /// With the line break that ends it.
    fn run_bytes(&self, run: usize) -> Range<usize> {
        let start = |run: usize| {
            if run < self.run_count() { self.grid.rows[run].bytes.start } else { self.buffer.text().len() }
        };
        start(run)..start(run + 1)
    }

    fn position_of(&self, offset: usize) -> TextPosition {
        let run = self.grid.row_of(offset).min(self.run_count() - 1);
        let before = &self.buffer.text()[self.run_bytes(run).start..offset];
        let character_index = before.chars().count() - before.matches("\r\n").count();
        TextPosition { node: self.run_id(run).accesskit_id(), character_index }
    }

    fn offset_of(&self, position: TextPosition) -> Option<usize> {
        let run = (0..self.run_count()).find(|&run| self.run_id(run).accesskit_id() == position.node)?;
        let bytes = self.run_bytes(run);
        let text = &self.buffer.text()[..bytes.end];
        Some((0..position.character_index.min(bytes.len())).fold(bytes.start, |at, _| next_character(text, at)))
    }
}

/// Each line break is one character to AccessKit, and to a `<textarea>`.
fn with_newlines(text: &str) -> String {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into() }
}
