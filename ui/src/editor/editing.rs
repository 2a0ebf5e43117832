//! The edits that keys and commands make.

use std::ops::Range;

use tintype_runtime::{Diagnostic, Edit};

use super::buffer::{Buffer, Selection, UndoGroup};
use super::text::{self, SPACES, indentation, line_at, line_break, lines_in};

const INDENT: &str = "  ";
const PAIRS: [(&str, &str); 3] = [("(", ")"), ("[", "]"), ("{", "}")];

fn edit(range: Range<usize>, text: impl Into<String>) -> Edit {
    Edit { span: range.into(), text: text.into() }
}

impl Buffer {
    /// The line's text before the selection, and after it.
    pub fn sides(&self) -> (&str, &str) {
        let (text, range) = (self.text(), self.selection().range());
        (&text[line_at(text, range.start).start..range.start], &text[range.end..line_at(text, range.end).end])
    }

    fn has_unclosed(&self, (open, close): (&str, &str)) -> bool {
        tintype_ide::has_unclosed(self.text(), open, close)
    }

    /// Auto-closes brackets. Typing a closing bracket that is already there steps over it.
    pub fn type_text(&mut self, typed: &str) {
        let (range, (before, after)) = (self.selection().range(), self.sides());
        let (opened, closed) = (PAIRS.iter().find(|it| it.0 == typed), PAIRS.iter().find(|it| it.1 == typed));
        let is_at_an_end = after.chars().next().is_none_or(|next| next.is_whitespace() || ")]},;".contains(next));
        let (is_code, starts_line) = (!before.contains('#'), before.trim_matches(SPACES).is_empty());
        match (opened, closed) {
            (Some(&(open, close)), _) if !range.is_empty() => {
                self.replace(range.clone(), &[open, self.selected(), close].concat(), UndoGroup::Single);
                self.set_selection_after_edit(range.start + 1..range.end + 1);
            }
            // A brace is closed only at the line break after it.
            (Some(&(open, close)), _) if is_code && is_at_an_end && open != "{" => {
                self.replace(range.clone(), &[open, close].concat(), UndoGroup::Typing);
                self.set_selection_after_edit(Selection::at(range.start + 1));
            }
            (_, Some(&pair)) if range.is_empty() && is_code && after.starts_with(typed) && !self.has_unclosed(pair) => {
                self.set_selection_after_edit(Selection::at(range.end + 1));
            }
            (_, Some(&pair)) if range.is_empty() && starts_line => self.close_on_own_line(pair),
            _ => {
                if typed == " " && before.ends_with(text::is_word) {
                    self.end_undo_group();
                }
                self.replace(range, typed, UndoGroup::Typing);
            }
        }
    }

    fn close_on_own_line(&mut self, pair: (&str, &str)) {
        let (text, head, spaces) = (self.text(), self.head(), self.sides().0.len());
        let next = text.len() - text[head..].trim_start().len();
        if text[next..].starts_with(pair.1) && !self.has_unclosed(pair) {
            self.replace(head - spaces..line_at(text, next).start.max(head), "", UndoGroup::Single);
            let bracket = self.text().len() - self.text()[self.head()..].trim_start().len();
            self.set_selection_after_edit(Selection::at(bracket + 1));
        } else {
            self.replace(head - spaces.min(INDENT.len())..head, pair.1, UndoGroup::Typing);
        }
    }

    /// Converts line breaks to those of the text.
    pub fn paste(&mut self, pasted: &str) {
        let pasted = pasted.replace("\r\n", "\n").replace(text::BREAKS, line_break(self.text()));
        self.replace(self.selection().range(), &pasted, UndoGroup::Single);
    }

    pub fn break_line(&mut self) {
        let (range, (before, after)) = (self.selection().range(), self.sides());
        let (code, rest) = (before.trim_end_matches(SPACES), after.trim_start_matches(SPACES));
        let same = [line_break(self.text()), indentation(before)].concat();
        let opened = PAIRS.into_iter().find(|(open, _)| code.ends_with(open) && !code.contains('#'));
        let (first, second) = match opened {
            Some((_, close)) if rest.starts_with(close) => (same.clone() + INDENT, same),
            Some(pair @ ("{", close)) if rest.is_empty() && self.has_unclosed(pair) => {
                (same.clone() + INDENT, same + close)
            }
            Some(_) => (same + INDENT, String::new()),
            None => (same, String::new()),
        };
        let range = range.start - (before.len() - code.len())..range.end + (after.len() - rest.len());
        self.replace(range.clone(), &(first.clone() + &second), UndoGroup::Single);
        self.set_selection_after_edit(Selection::at(range.start + first.len()));
    }

    /// Erases the selection, or else the text from the cursor to `end`.
    pub fn erase_to(&mut self, end: usize) {
        let selection = self.selection();
        let erased = if selection.is_empty() { Selection { anchor: end, ..selection } } else { selection };
        self.replace(erased.range(), "", UndoGroup::Erasing);
    }

    /// Deletes an empty pair of brackets, or a level of indentation, in one step.
    pub fn backspace(&mut self) {
        let (head, (before, after)) = (self.head(), self.sides());
        if self.selection().is_empty() && PAIRS.iter().any(|it| before.ends_with(it.0) && after.starts_with(it.1)) {
            self.replace(head - 1..head + 1, "", UndoGroup::Erasing);
        } else if !before.is_empty() && before.bytes().all(|byte| byte == b' ') {
            self.erase_to(head - 1 - (before.len() - 1) % INDENT.len());
        } else {
            self.erase_to(text::previous_character(self.text(), head));
        }
    }

    fn selected_lines(&self) -> Vec<(usize, &str)> {
        lines_in(self.text(), self.selection().range()).map(|line| (line.start, &self.text()[line])).collect()
    }

    /// The lines that the selection touches, without the last one's break.
    fn block(&self) -> Range<usize> {
        let lines = lines_in(self.text(), self.selection().range());
        lines.reduce(|first, last| first.start..last.end).unwrap_or_default()
    }

    /// Extends the selection to whole lines, with the last one's break.
    pub fn select_lines(&mut self) {
        let block = self.block();
        self.select(block.start..text::next_character(self.text(), block.end));
    }

    pub fn indent(&mut self) {
        if self.selection().is_empty() {
            let spaces = &INDENT[self.sides().0.chars().count() % INDENT.len()..];
            return self.replace(self.selection().range(), spaces, UndoGroup::Typing);
        }
        let lines = self.selected_lines().into_iter().filter(|(_, line)| !line.is_empty());
        self.apply(&lines.map(|(start, _)| edit(start..start, INDENT)).collect::<Vec<_>>());
    }

    pub fn outdent(&mut self) {
        let edits = self.selected_lines().into_iter().filter_map(|(start, line)| {
            let level = [INDENT, " ", "\t"].into_iter().find(|level| line.starts_with(level))?;
            Some(edit(start..start + level.len(), ""))
        });
        self.apply(&edits.collect::<Vec<_>>());
    }

    pub fn toggle_comment(&mut self) {
        let mut lines = self.selected_lines();
        if lines.iter().any(|(_, line)| !line.trim().is_empty()) {
            lines.retain(|(_, line)| !line.trim().is_empty());
        }
        let uncomment = |&(start, line): &(usize, &str)| {
            let (at, rest) = (start + indentation(line).len(), line.trim_start_matches(SPACES));
            ["# ", "#"].into_iter().find(|mark| rest.starts_with(mark)).map(|mark| edit(at..at + mark.len(), ""))
        };
        let edits = lines.iter().map(uncomment).collect::<Option<Vec<_>>>().unwrap_or_else(|| {
            let column = lines.iter().map(|(_, line)| indentation(line).len()).min().unwrap_or(0);
            lines.iter().map(|(start, _)| edit(start + column..start + column, "# ")).collect()
        });
        self.apply(&edits);
    }

    pub fn move_lines_up(&mut self) {
        let (text, block) = (self.text(), self.block());
        if block.start > 0 {
            let above = line_at(text, text::previous_character(text, block.start));
            let moved = [&text[block.clone()], &text[above.end..block.start], &text[above.clone()]].concat();
            self.move_selection_with(above.start..block.end, &moved, above.start as isize - block.start as isize);
        }
    }

    pub fn move_lines_down(&mut self) {
        let (text, block) = (self.text(), self.block());
        if block.end < text.len() {
            let below = line_at(text, text::next_character(text, block.end));
            let moved = [&text[below.clone()], &text[block.end..below.start], &text[block.clone()]].concat();
            self.move_selection_with(block.start..below.end, &moved, (below.end - block.end) as isize);
        }
    }

    pub fn duplicate_lines(&mut self) {
        let block = self.block();
        let copy = [&self.text()[block.clone()], line_break(self.text())].concat();
        self.move_selection_with(block.start..block.start, &copy, copy.len() as isize);
    }

    fn move_selection_with(&mut self, range: Range<usize>, text: &str, distance: isize) {
        let Selection { anchor, head } = self.selection();
        self.replace(range, text, UndoGroup::Single);
        let [anchor, head] = [anchor, head].map(|offset| offset.saturating_add_signed(distance));
        self.set_selection_after_edit(Selection { anchor, head });
    }

    pub fn format(&mut self) -> Result<(), Vec<Diagnostic>> {
        let formatted = tintype_ide::format(self.text())?;
        if formatted == self.text() {
            return Ok(());
        }
        // Only whitespace changes, so the cursor stays after the same number of other characters.
        let is_visible = |character: &char| !character.is_whitespace() && *character != '\u{feff}';
        let (before, after) = self.text().split_at(self.head());
        let mut visible = formatted.char_indices().filter(|(_, character)| is_visible(character));
        let count = before.chars().filter(is_visible).count();
        let head = match count.checked_sub(1).filter(|_| !after.chars().next().is_some_and(|next| is_visible(&next))) {
            Some(last) => visible.nth(last).map(|(at, character)| at + character.len_utf8()),
            None => visible.nth(count).map(|(at, _)| at),
        };
        self.replace_all(&formatted);
        self.set_selection_after_edit(Selection::at(head.unwrap_or(0)));
        Ok(())
    }
}
