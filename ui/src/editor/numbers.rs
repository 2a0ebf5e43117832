//! Stepping a number in the text, by a drag or by a key.

use std::ops::Range;

use egui::{CursorIcon, PointerButton, Ui};

use super::Editor;
use super::buffer::UndoGroup;
use super::text::{is_word, line_at};

/// How far the pointer moves for one step.
const STEP_WIDTH: f32 = 4.0;
const SHIFT_FACTOR: f32 = 10.0;
/// After these, a minus is a sign.
const KEYWORDS: [&str; 4] = ["in", "if", "else", "return"];

/// A decimal literal with its sign. A step changes its last digit, so it keeps its form.
#[derive(Clone)]
struct Number {
    /// Without any exponent.
    range: Range<usize>,
    /// Its value, counted in steps.
    steps: i64,
    decimals: usize,
    /// Whether it follows a subtraction's `-` directly, and so can't take a sign.
    is_subtracted: bool,
}

/// A drag that began on a number.
pub struct NumberDrag {
    number: Number,
    /// What the pointer has moved that is less than a step.
    remainder: f32,
    last_x: f32,
    /// Any other edit ends the drag.
    revision: u64,
}

impl Number {
    /// The one that `offset` is in or next to, unless that is in a comment.
    fn at(text: &str, offset: usize) -> Option<Self> {
        let line = line_at(text, offset);
        let code = text[line.clone()].split('#').next()?;
        let digits = |from: usize| from + code[from..].bytes().take_while(u8::is_ascii_digit).count();
        let mut start = 0;
        while let Some(found) = code[start..].find(is_word) {
            start += found;
            let whole = digits(start);
            let has_point = whole > start && code[whole..].starts_with('.') && digits(whole + 1) > whole + 1;
            let end = if has_point { digits(whole + 1) } else { whole };
            let rest = code[end..].trim_start_matches(is_word);
            let mut next = code.len() - rest.len();
            let has_exponent = end > start && code[end..].starts_with(['e', 'E']);
            if has_exponent && next == end + 1 && rest.starts_with(['-', '+']) {
                next = digits(next + 1);
            }
            if end > start && (next == end || has_exponent) && (start..=next).contains(&(offset - line.start)) {
                let (before, decimals) = (code[..start].strip_suffix('-'), (end - whole).saturating_sub(1));
                let is_negative = before.is_some_and(|before| !ends_operand(before));
                let range = line.start + start - usize::from(is_negative)..line.start + end;
                let steps = text[range.clone()].replace('.', "").parse().ok()?;
                return Some(Self { range, steps, decimals, is_subtracted: before.is_some() && !is_negative });
            }
            start = next;
        }
        None
    }

    fn text(&self) -> String {
        let mut digits = format!("{:01$}", self.steps.unsigned_abs(), self.decimals + 1);
        if self.decimals > 0 {
            digits.insert(digits.len() - self.decimals, '.');
        }
        if self.steps < 0 { format!("-{digits}") } else { digits }
    }
}

fn ends_operand(code: &str) -> bool {
    let code = code.trim_end();
    let word = &code[code.trim_end_matches(is_word).len()..];
    code.ends_with([')', ']']) || !(word.is_empty() || KEYWORDS.contains(&word))
}

impl Editor {
    /// Steps in a row are undone together.
    pub(super) fn step_number(&mut self, steps: i64) {
        match Number::at(self.buffer.text(), self.buffer.head()) {
            Some(mut number) => self.add_steps(&mut number, steps),
            None => self.notice = Some("There is no number at the cursor"),
        }
    }

    /// Returns whether a drag of a number has taken the pointer.
    pub(super) fn drag_number(&mut self, ui: &Ui, area: &egui::Response) -> bool {
        let (modifiers, is_pressed) = ui.input(|input| (input.modifiers, input.pointer.primary_pressed()));
        let is_held = area.is_pointer_button_down_on() || area.drag_stopped_by(PointerButton::Primary);
        self.number_drag.take_if(|drag| !is_held || drag.revision != self.buffer.revision());
        let Some(at) = area.interact_pointer_pos().or(area.hover_pos()) else { return false };
        if self.number_drag.is_none() && modifiers.alt {
            let (text, row) = (self.buffer.text(), self.grid.row_at(at.y));
            let offset = self.grid.character_at(text, row, at.x).filter(|_| at.y < self.grid.top_of(row + 1));
            let Some(number) = offset.and_then(|offset| Number::at(text, offset)) else { return false };
            ui.set_cursor_icon(CursorIcon::ResizeHorizontal);
            if is_pressed && is_held {
                self.go_to(number.range.end, false);
                self.buffer.end_undo_group();
                (self.wants_focus, self.completions, self.card, self.notice) = (true, None, None, None);
                let revision = self.buffer.revision();
                self.number_drag = Some(NumberDrag { number, remainder: 0.0, last_x: at.x, revision });
            }
        }
        let Some(NumberDrag { mut number, remainder, last_x, .. }) = self.number_drag.take() else { return false };
        ui.set_cursor_icon(CursorIcon::ResizeHorizontal);
        let moved = remainder + (at.x - last_x) / STEP_WIDTH * if modifiers.shift { SHIFT_FACTOR } else { 1.0 };
        self.add_steps(&mut number, moved as i64);
        let revision = self.buffer.revision();
        self.number_drag = Some(NumberDrag { number, remainder: moved.fract(), last_x: at.x, revision });
        true
    }

    fn add_steps(&mut self, number: &mut Number, steps: i64) {
        let stepped = number.steps.saturating_add(steps).max(if number.is_subtracted { 0 } else { i64::MIN });
        if std::mem::replace(&mut number.steps, stepped) != stepped {
            let text = number.text();
            self.buffer.replace(number.range.clone(), &text, UndoGroup::Stepping);
            number.range.end = number.range.start + text.len();
            self.lay_out(self.grid.columns());
        }
    }
}
