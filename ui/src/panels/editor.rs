//! The source text, with line numbers, highlighting, and problems underlined in place.

use std::ops::Range;

use egui::text::{CCursor, CCursorRange, LayoutJob};
use egui::text_edit::{TextEditOutput, TextEditState};
use egui::{
    Align, Align2, Color32, Frame, Galley, Id, Margin, Rect, ScrollArea, Sense, Shape, Stroke, TextBuffer, TextEdit,
    TextFormat, TextStyle, Ui, pos2, vec2,
};

use crate::ide;
use crate::model::{Command, Model};
use crate::panels::problems;
use crate::theme::Palette;

const LINE_HEIGHT: f32 = 21.0;
const MARGIN: Margin = Margin { left: 56, right: 16, top: 16, bottom: 16 };
/// Between a line's number and its text.
const NUMBER_GAP: f32 = 18.0;

pub fn show(ui: &mut Ui, model: &Model, outbox: &mut Vec<Command>) {
    let id = Id::unique("editor");
    let size = ui.available_size();
    ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
        let text = &model.document.source;
        let reveal = model.view.reveal.map(|byte| text[..text.floor_char_boundary(byte)].chars().count());
        if let Some(place) = reveal {
            move_cursor(ui, id, place);
        }
        let mut source = model.document.source.clone();
        let editor = TextEdit::multiline(&mut source)
            .id(id)
            .code_editor()
            .frame(Frame::new().inner_margin(MARGIN))
            .min_size(size)
            .layouter(&mut |ui: &Ui, text: &dyn TextBuffer, width: f32| {
                let job = highlighted(ui, text.as_str(), width);
                ui.fonts_mut(|fonts| fonts.layout_job(job))
            })
            .show(ui);
        editor.response.response.clone().accessible_name("Pipeline");
        number_lines(ui, &editor);
        underline_problems(ui, &editor, model);

        if let Some(place) = reveal {
            let cursor = editor.galley.pos_from_cursor(CCursor::new(place));
            ui.scroll_to_rect(cursor.translate(editor.galley_pos.to_vec2()), Some(Align::Center));
            outbox.push(Command::Reveal(None));
        }
        if source != model.document.source {
            outbox.push(Command::Edit(source));
        }
    });
}

fn move_cursor(ui: &Ui, editor: Id, place: usize) {
    let mut state = TextEditState::load(ui.ctx(), editor).unwrap_or_default();
    state.cursor.set_char_range(Some(CCursorRange::one(CCursor::new(place))));
    state.store(ui.ctx(), editor);
    ui.memory_mut(|memory| memory.request_focus(editor));
}

fn highlighted(ui: &Ui, source: &str, width: f32) -> LayoutJob {
    let palette = Palette::of(ui);
    let font = TextStyle::Monospace.resolve(ui.style());
    let mut job = LayoutJob { keep_trailing_whitespace: true, ..LayoutJob::default() };
    job.wrap.max_width = width;
    for (text, highlight) in ide::highlight(source) {
        let format = TextFormat::simple(font.clone(), palette.highlight(highlight));
        job.append(text, 0.0, TextFormat { line_height: Some(LINE_HEIGHT), ..format });
    }
    job
}

fn number_lines(ui: &Ui, editor: &TextEditOutput) {
    let palette = Palette::of(ui);
    let font = TextStyle::Monospace.resolve(ui.style());
    let cursor_row = editor.cursor_range.map(|range| editor.galley.layout_from_cursor(range.primary).row);
    let mut first_row = 0;
    for (index, rows) in editor.galley.rows.split_inclusive(|row| row.ends_with_newline).enumerate() {
        let has_cursor = cursor_row.is_some_and(|row| (first_row..first_row + rows.len()).contains(&row));
        first_row += rows.len();
        let anchor = editor.galley_pos + vec2(-NUMBER_GAP, rows[0].rect().center().y);
        if ui.clip_rect().expand(LINE_HEIGHT).contains(anchor) {
            let colour = if has_cursor { palette.text } else { palette.faint };
            ui.painter().text(anchor, Align2::RIGHT_CENTER, index + 1, font.clone(), colour);
        }
    }
}

fn underline_problems(ui: &Ui, editor: &TextEditOutput, model: &Model) {
    for (index, problem) in model.results.problems().enumerate() {
        let Some(place) = &problem.place else { continue };
        for (row, rect) in text_rects(&editor.galley, &place.characters).enumerate() {
            let rect = rect.translate(editor.galley_pos.to_vec2());
            ui.painter().add(squiggle(rect, Palette::of(ui).severity(problem.severity)));
            ui.interact(rect, ui.scope_id().with((index, row)), Sense::hover())
                .on_hover_ui(|ui| problems::explain(ui, problem));
        }
    }
}

/// The area that `characters` cover in each row. It is never too narrow to see, even for the end of the text.
fn text_rects(galley: &Galley, characters: &Range<usize>) -> impl Iterator<Item = Rect> {
    let start = galley.layout_from_cursor(CCursor { prefer_next_row: true, ..CCursor::new(characters.start) });
    let end = galley.layout_from_cursor(CCursor::new(characters.end));
    // A span that takes in a line's break ends at the start of the next row, where there is nothing to mark.
    let last = if end.column.0 == 0 { end.row.saturating_sub(1) } else { end.row }.max(start.row);
    (start.row..=last).map(move |index| {
        let row = &galley.rows[index];
        let left = if index == start.row { row.x_offset(start.column) } else { 0.0 };
        let right = if index == end.row { row.x_offset(end.column) } else { row.size.x };
        Rect::from_x_y_ranges(left..=right.max(left + 8.0), row.min_y()..=row.max_y())
    })
}

fn squiggle(under: Rect, colour: Color32) -> Shape {
    const STEP: f32 = 2.0;
    let point = |step: u32| pos2(under.left() + STEP * step as f32, under.bottom() - 2.5 + STEP * (step % 2) as f32);
    Shape::line((0..=(under.width() / STEP).round() as u32).map(point).collect(), Stroke::new(1.1, colour))
}
