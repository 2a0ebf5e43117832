//! Lays the text out on a monospace grid, with long lines wrapped. That needs no font, so only visible rows are shaped.

use std::ops::Range;

use egui::{Pos2, Rect, Vec2, pos2, vec2};
use unicode_width::UnicodeWidthChar;

use super::text::{indentation, lines_in, previous_character};

const TAB_COLUMNS: usize = 4;
/// The hanging indent of a wrapped line.
const HANGING_COLUMNS: usize = 4;

pub fn columns_of(character: char) -> usize {
    if character == '\t' { TAB_COLUMNS } else { character.width().unwrap_or(1) }
}

pub fn width(text: &str) -> usize {
    text.chars().map(columns_of).sum()
}

/// A line, or a part of one.
pub struct Row {
    pub bytes: Range<usize>,
    /// Counted from 1.
    pub line: usize,
    /// The columns before its first character. Only the continuation of a wrapped line has any.
    pub indent: usize,
}

#[derive(Default)]
pub struct Grid {
    /// Never empty after layout.
    pub rows: Vec<Row>,
    /// The text's revision and the number of columns that `rows` is for.
    made_for: (u64, usize),
    /// Where row 0 and column 0 are on the screen.
    pub origin: Pos2,
    pub cell: Vec2,
}

impl Grid {
    pub fn columns(&self) -> usize {
        self.made_for.1
    }

    pub fn lay_out(&mut self, text: &str, revision: u64, columns: usize) {
        if std::mem::replace(&mut self.made_for, (revision, columns)) == (revision, columns) {
            return;
        }
        self.rows.clear();
        for (line, bytes) in (1..).zip(lines_in(text, 0..text.len() + 1)) {
            let hanging = (width(indentation(&text[bytes.clone()])) + HANGING_COLUMNS).min(columns / 2);
            let (mut start, mut indent) = (bytes.start, 0);
            loop {
                let end = start + fitting(&text[start..bytes.end], columns - indent);
                self.rows.push(Row { bytes: start..end, line, indent });
                if end == bytes.end {
                    break;
                }
                (start, indent) = (end, hanging);
            }
        }
    }

    pub fn row_of(&self, offset: usize) -> usize {
        self.rows.partition_point(|row| row.bytes.start <= offset).saturating_sub(1)
    }

    pub fn line_of(&self, offset: usize) -> usize {
        self.rows[self.row_of(offset)].line
    }

    /// The rows of the lines that `bytes` touches.
    pub fn rows_of_lines(&self, bytes: &Range<usize>) -> Range<usize> {
        let (first, last) = (self.line_of(bytes.start), self.line_of(bytes.end.saturating_sub(1).max(bytes.start)));
        self.rows.partition_point(|row| row.line < first)..self.rows.partition_point(|row| row.line <= last)
    }

    pub fn rows_between(&self, top: f32, bottom: f32) -> Range<usize> {
        self.row_at(top)..self.row_at(bottom) + 1
    }

    pub fn row_at(&self, y: f32) -> usize {
        (((y - self.origin.y) / self.cell.y) as usize).min(self.rows.len() - 1)
    }

    pub fn top_of(&self, row: usize) -> f32 {
        self.origin.y + row as f32 * self.cell.y
    }

    /// The screen x of `offset`, which is clamped to the row.
    pub fn x_of(&self, text: &str, row: usize, offset: usize) -> f32 {
        let Row { bytes, indent, .. } = &self.rows[row];
        self.origin.x + (indent + width(&text[bytes.start..offset.clamp(bytes.start, bytes.end)])) as f32 * self.cell.x
    }

    /// The caret at `offset`: as tall as a row, and of no width.
    pub fn caret(&self, text: &str, offset: usize) -> Rect {
        let row = self.row_of(offset);
        Rect::from_min_size(pos2(self.x_of(text, row, offset), self.top_of(row)), vec2(0.0, self.cell.y))
    }

    /// The rectangles that `bytes` covers in the `visible` rows. A line break, or an empty range, takes most of a cell.
    pub fn rects(&self, text: &str, bytes: Range<usize>, visible: Range<usize>) -> impl Iterator<Item = Rect> {
        let rows = self.row_of(bytes.start)..self.row_of(bytes.end.saturating_sub(1).max(bytes.start)) + 1;
        (rows.start.max(visible.start)..rows.end.min(visible.end)).map(move |row| {
            let [left, right] = [bytes.start, bytes.end].map(|offset| self.x_of(text, row, offset));
            let has_break = bytes.end > self.rows[row].bytes.end && !self.wraps(row);
            let right = if has_break || right == left { right + 0.8 * self.cell.x } else { right };
            Rect::from_x_y_ranges(left..=right, self.top_of(row)..=self.top_of(row + 1))
        })
    }

    fn wraps(&self, row: usize) -> bool {
        self.rows.get(row + 1).is_some_and(|next| next.indent > 0)
    }

    /// The character of `row` that covers `x`.
    pub fn character_at(&self, text: &str, row: usize, x: f32) -> Option<usize> {
        let Row { bytes, indent, .. } = &self.rows[row];
        let mut left = (x - self.origin.x) / self.cell.x - *indent as f32;
        let mut characters = text[bytes.clone()].char_indices().filter(|_| x >= self.x_of(text, row, 0));
        let covers = |(_, character): &(usize, char)| {
            left -= columns_of(*character) as f32;
            left < 0.0
        };
        characters.find(covers).map(|(at, _)| bytes.start + at)
    }

    /// The offset in `row` that is nearest to `x`.
    pub fn offset_at(&self, text: &str, row: usize, x: f32) -> usize {
        let end = self.rows[row].bytes.end;
        // The end of a wrapped row is the start of the next.
        let last = if self.wraps(row) { previous_character(text, end) } else { end };
        self.character_at(text, row, (x + self.cell.x / 2.0).max(self.x_of(text, row, 0) + 0.1)).unwrap_or(last)
    }
}

/// How many bytes of `line` fit in a row. It breaks after a space or a comma if it can.
fn fitting(line: &str, columns: usize) -> usize {
    let mut used = 0;
    let overflows = |(_, character): &(usize, char)| {
        used += columns_of(*character);
        used > columns
    };
    let Some((limit, next)) = line.char_indices().find(overflows) else { return line.len() };
    if next == ' ' {
        return limit + 1;
    }
    let after = |mark: char| line[..limit].rfind(mark).map(|at| at + 1).filter(|&end| end > limit / 2);
    after(' ').or_else(|| after(',')).unwrap_or(limit).max(line.ceil_char_boundary(1))
}
