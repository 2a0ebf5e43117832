//! Draws the visible rows.

use std::ops::Range;

use egui::{Align2, Color32, FontId, Painter, Rect, Shape, Stroke, StrokeKind, Ui, pos2, vec2};

use super::grid::{Row, columns_of};
use super::{Editor, Inputs, NUMBER_GAP};
use crate::theme::Palette;

struct Canvas<'a> {
    editor: &'a Editor,
    painter: &'a Painter,
    palette: &'static Palette,
    font: &'a FontId,
    /// The editor's whole area, gutter included.
    area: Rect,
    visible: Range<usize>,
}

impl Editor {
    pub(super) fn paint(&self, ui: &Ui, font: &FontId, area: Rect, has_focus: bool, inputs: &Inputs) {
        let visible = self.grid.rows_between(ui.clip_rect().top(), ui.clip_rect().bottom());
        let canvas = Canvas { editor: self, painter: ui.painter(), palette: Palette::of(ui), font, area, visible };
        canvas.tint_lines(has_focus, inputs);
        canvas.tint_text(ui.visuals().selection.bg_fill, has_focus);
        canvas.visible.clone().for_each(|row| canvas.row(row));
        canvas.problems(inputs);
        if has_focus {
            let caret = self.grid.caret(self.buffer.text(), self.buffer.head());
            ui.painter().rect_filled(caret.expand2(vec2(1.0, -1.5)), 1, canvas.palette.accent);
        }
    }
}

impl Canvas<'_> {
    fn rects(&self, bytes: Range<usize>) -> impl Iterator<Item = Rect> {
        self.editor.grid.rects(self.editor.buffer.text(), bytes, self.visible.clone())
    }

    fn band(&self, row: usize) -> Rect {
        Rect::from_x_y_ranges(self.area.x_range(), self.editor.grid.top_of(row)..=self.editor.grid.top_of(row + 1))
    }

    fn tint_lines(&self, has_focus: bool, inputs: &Inputs) {
        let Editor { grid, buffer, .. } = self.editor;
        let marked: Vec<_> = inputs.marked.iter().map(|&span| grid.rows_of_lines(&buffer.map_span(span))).collect();
        let current =
            (has_focus && buffer.selection().is_empty()).then(|| grid.rows_of_lines(&buffer.selection().range()));
        for row in self.visible.clone() {
            let band = self.band(row);
            if marked.iter().any(|rows| rows.contains(&row)) {
                self.painter.rect_filled(band, 0, self.palette.calls.gamma_multiply(0.12));
                self.painter.rect_filled(band.with_max_x(band.left() + 3.0), 0, self.palette.calls);
            } else if current.as_ref().is_some_and(|rows| rows.contains(&row)) {
                self.painter.rect_filled(band, 0, self.palette.hover.gamma_multiply(0.6));
            }
        }
    }

    /// Matches, the selection, and the pair of brackets at the cursor.
    fn tint_text(&self, selected: Color32, has_focus: bool) {
        let Editor { grid, buffer, find_bar, highlighting, .. } = self.editor;
        let shown = grid.rows[self.visible.start].bytes.start..grid.rows[self.visible.end - 1].bytes.end;
        for rect in find_bar.matches_in(shown).flat_map(|found| self.rects(found)) {
            self.painter.rect_filled(rect.shrink2(vec2(0.0, 1.0)), 3, self.palette.warning.gamma_multiply(0.2));
        }
        let selection = buffer.selection();
        if !selection.is_empty() {
            let colour = if has_focus || find_bar.is_open() { selected } else { selected.gamma_multiply(0.5) };
            self.rects(selection.range()).for_each(|rect| _ = self.painter.rect_filled(rect, 2, colour));
        } else if has_focus {
            for rect in
                highlighting.bracket_pair_at(selection.head).into_iter().flatten().flat_map(|at| self.rects(at..at + 1))
            {
                let outline = Stroke::new(1.0, self.palette.faint);
                self.painter.rect_stroke(rect.shrink2(vec2(0.0, 1.5)), 2, outline, StrokeKind::Middle);
            }
        }
    }

    fn row(&self, index: usize) {
        let Editor { grid, buffer, highlighting, .. } = self.editor;
        let (Row { bytes, line, indent }, middle) = (&grid.rows[index], self.band(index).center().y);
        if *indent == 0 {
            let colour = if *line == grid.line_of(buffer.head()) { self.palette.text } else { self.palette.faint };
            let position = pos2(grid.origin.x - NUMBER_GAP, middle);
            self.painter.text(position, Align2::RIGHT_CENTER, line, self.font.clone(), colour);
        }
        let mut column = *indent;
        for (piece, highlight) in highlighting.runs(bytes.clone()) {
            for run in glyph_runs(&buffer.text()[piece]) {
                let (position, columns) =
                    (pos2(grid.origin.x + column as f32 * grid.cell.x, middle), super::grid::width(run));
                if columns > 0 && !run.trim().is_empty() && !run.starts_with(char::is_control) {
                    self.painter.text(
                        position,
                        Align2::LEFT_CENTER,
                        run,
                        self.font.clone(),
                        self.palette.highlight(highlight),
                    );
                }
                column += columns;
            }
        }
    }

    /// In reverse, so that errors, which come first, are drawn over warnings.
    fn problems(&self, inputs: &Inputs) {
        for diagnostic in inputs.diagnostics.iter().rev() {
            let Some(bytes) = diagnostic.span.map(|span| self.editor.buffer.map_span(span)) else { continue };
            let colour = self.palette.severity(diagnostic.severity);
            let number = self.band(self.editor.grid.rows_of_lines(&bytes).start);
            self.painter.circle_filled(number.left_center() + vec2(11.0, 0.0), 3.0, colour);
            self.painter.extend(self.rects(bytes).map(|rect| squiggle(rect, colour)));
        }
    }
}

/// Splits the text into runs of ASCII, and single other characters with their combining marks. Each is positioned by
/// itself, since a fallback font's glyphs needn't fit the grid.
fn glyph_runs(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let is_plain = |character: char| matches!(character, ' '..='~');
        let first = text.chars().next()?;
        let ends = |&(_, next): &(usize, char)| !(is_combining(next) || (is_plain(first) && is_plain(next)));
        let run;
        (run, text) = text.split_at(text.char_indices().skip(1).find(ends).map_or(text.len(), |(at, _)| at));
        Some(run)
    })
}

/// Excludes bidirectional marks and invisible spaces, since a shaper would act on them.
fn is_combining(character: char) -> bool {
    columns_of(character) == 0 && !matches!(character, '\u{200b}'..='\u{206f}' | '\u{feff}' | '\u{ad}')
}

fn squiggle(under: Rect, colour: Color32) -> Shape {
    const STEP: f32 = 2.0;
    let point = |step: u32| pos2(under.left() + STEP * step as f32, under.bottom() - 3.0 + STEP * (step % 2) as f32);
    Shape::line((0..=(under.width() / STEP).round() as u32).map(point).collect(), Stroke::new(1.1, colour))
}
