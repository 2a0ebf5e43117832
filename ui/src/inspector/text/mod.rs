//! Generated text, linked both ways with the lines of the source. Only the rows in view are laid out.

mod highlight;

use std::ops::Range;
use std::sync::Arc;

use egui::{
    Align, Align2, FontId, Key, Modifiers, Painter, Rect, Role, ScrollArea, Sense, Stroke, Ui, WidgetInfo, pos2, vec2,
};
use tintype_runtime::Span;
use tintype_runtime::info::units::pluralize;

pub use highlight::Syntax;

use super::context::{InspectedRun, TabContext};
use crate::theme::{MARGIN, Palette};
use crate::viewer::keys;
use crate::widgets::{self, Icon};

const ROW: f32 = 19.0;
const FONT_SIZE: f32 = 12.5;
const PADDING: f32 = 6.0;
/// A longer line, such as a table's contents, is truncated.
const MAX_COLUMNS: usize = 400;

pub struct LinkedText {
    pub inspected: Arc<InspectedRun>,
    syntax: Syntax,
    pub text: String,
    rows: Vec<Row>,
    /// For each line of the source, the rows that come from it.
    by_source_line: Vec<Vec<usize>>,
    columns: usize,
}

struct Row {
    bytes: Range<usize>,
    spans: Vec<Span>,
}

impl LinkedText {
    /// `spans` has the source spans of each line of `text`.
    pub fn new(
        inspected: Arc<InspectedRun>,
        syntax: Syntax,
        text: String,
        spans: impl IntoIterator<Item = Vec<Span>>,
    ) -> Self {
        let mut by_source_line = vec![Vec::new(); inspected.line_of(u32::MAX) + 1];
        let (mut rows, mut start, mut spans) = (Vec::new(), 0, spans.into_iter());
        for line in text.split_inclusive('\n') {
            let spans = spans.next().unwrap_or_default();
            for source_line in spans.iter().flat_map(|&span| inspected.lines_of(span)) {
                if by_source_line[source_line].last() != Some(&rows.len()) {
                    by_source_line[source_line].push(rows.len());
                }
            }
            rows.push(Row { bytes: start..start + line.trim_end().floor_char_boundary(MAX_COLUMNS), spans });
            start += line.len();
        }
        let columns = rows.iter().map(|row| row.bytes.len()).max().unwrap_or(0);
        Self { inspected, syntax, text, rows, by_source_line, columns }
    }

    fn line(&self, row: usize) -> &str {
        &self.text[self.rows[row].bytes.clone()]
    }

    fn rows_of(&self, source_line: Option<usize>) -> &[usize] {
        source_line.map_or(&[], |line| &self.by_source_line[line])
    }
}

#[derive(Default)]
pub struct TextView {
    /// The cursor's line in the last frame.
    followed: Option<usize>,
    in_view: Range<usize>,
    go_to: Option<usize>,
    /// The source line of the row that the pointer was on.
    pointed: Option<usize>,
    /// The one row that takes the focus, so that Tab passes the text in one step.
    current: usize,
}

impl TextView {
    /// A button to copy the text, and one to step through what comes from the cursor's line. They go right to left.
    pub fn controls(&mut self, ui: &mut Ui, tab: &mut TabContext, listing: &LinkedText) {
        let is_current = tab.cx.model.is_current(&listing.inspected.run);
        let button = ui.add_enabled_ui(is_current, |ui| widgets::icon_button(Icon::Copy, "Copy").show(ui));
        if button.inner.on_disabled_hover_text(super::export::NOT_RUN).clicked() {
            let notice = format!("Copied {}.", pluralize(listing.rows.len(), "line"));
            tab.cx.app.copy(listing.text.clone(), Some(notice));
        }
        let cursor = tab.cursor_line(&listing.inspected);
        let (rows, line) = (listing.rows_of(cursor), cursor.unwrap_or(0) + 1);
        if rows.iter().any(|row| !self.in_view.contains(row)) && ui.available_width() > 150.0 {
            let button = widgets::quiet_button(None, &format!("{} from line {line}", rows.len())).menu().show(ui);
            if button.on_hover_text("Go to the next").clicked() {
                self.go_to = rows.iter().find(|&&row| row >= self.in_view.end).or(rows.first()).copied();
            }
        }
    }

    pub fn show(&mut self, ui: &mut Ui, tab: &mut TabContext, listing: &LinkedText, name: &str) {
        let (palette, font) = (Palette::of(ui), FontId::monospace(FONT_SIZE));
        let cursor = tab.cursor_line(&listing.inspected);
        let linked = listing.rows_of(cursor);
        if cursor.is_some() && std::mem::replace(&mut self.followed, cursor) != cursor {
            self.go_to = linked.first().copied().filter(|_| !linked.iter().any(|row| self.in_view.contains(row)));
        }
        let char_width = ui.painter().layout_no_wrap("0".repeat(100), font.clone(), palette.text).size().x / 100.0;
        let digits = listing.rows.len().max(10).ilog10() as f32 + 1.0;
        let gutter = f32::from(MARGIN) + if listing.syntax == Syntax::Loops { 0.0 } else { digits * char_width + 12.0 };
        let area = ui.available_rect_before_wrap();
        let was_pointed = self.pointed.take().filter(|&line| line < listing.by_source_line.len());

        ScrollArea::both().id_salt("text").auto_shrink(false).show_viewport(ui, |ui, viewport| {
            let size = vec2(
                gutter + (listing.columns + 3) as f32 * char_width,
                listing.rows.len() as f32 * ROW + 2.0 * PADDING,
            );
            let (content, _) = ui.allocate_exact_size(size, Sense::hover());
            let across = viewport.translate(content.min.to_vec2()).x_range();
            let row_rect = |row: usize| {
                let top = content.top() + PADDING + row as f32 * ROW;
                Rect::from_x_y_ranges(across, top..=top + ROW)
            };
            if let Some(row) = self.go_to.take() {
                ui.scroll_to_rect(row_rect(row).shrink2(vec2(across.span() / 2.0, 0.0)), Some(Align::Center));
            }
            let row_at = |y: f32| (((y - PADDING) / ROW) as usize).min(listing.rows.len());
            self.in_view = row_at(viewport.top())..row_at(viewport.bottom() + ROW);
            let code = ui.painter().with_clip_rect(ui.clip_rect().with_min_x(across.min + gutter - 2.0));
            ui.ctx().accesskit_node_builder(ui.unique_id(), |node| {
                node.set_role(Role::List);
                node.set_label(format!("{name}, {}", pluralize(listing.rows.len(), "line")));
            });
            let moved = self.follow_keys(ui, listing.rows.len(), char_width);
            if moved {
                ui.scroll_to_rect(row_rect(self.current).shrink2(vec2(across.span() / 2.0, 0.0)), None);
            }
            // A row that has gone out of view would lose the focus.
            let is_outside = self.current < listing.rows.len() && !self.in_view.contains(&self.current);
            for row in self.in_view.clone().chain(is_outside.then_some(self.current)) {
                let (rect, spans) = (row_rect(row), &listing.rows[row].spans);
                let sense = if row == self.current { Sense::click() } else { Sense::CLICK };
                let response = ui.interact(rect, ui.scope_id().with(row), sense);
                if moved && row == self.current {
                    response.request_focus();
                }
                if response.has_focus() {
                    keys::hold_arrows(ui, &response);
                }
                let is_linked = linked.binary_search(&row).is_ok();
                let words = Some(listing.line(row).trim()).filter(|line| !line.is_empty()).unwrap_or("Blank line");
                response.widget_info(|| WidgetInfo::selected(Role::ListItem, true, is_linked, words));
                tab.link(&response, &listing.inspected, spans);
                if response.hovered() || response.has_focus() {
                    self.pointed =
                        spans.first().filter(|span| span.file() == 0).map(|span| listing.inspected.line_of(span.start));
                }
                if is_linked {
                    ui.painter().rect_filled(rect, 0, palette.accent.gamma_multiply(0.12));
                    ui.painter().rect_filled(rect.with_max_x(rect.left() + 2.0), 0, palette.accent);
                } else if listing.rows_of(was_pointed).binary_search(&row).is_ok() {
                    ui.painter().rect_filled(rect, 0, palette.hover);
                }
                let start = pos2(content.left() + gutter, rect.center().y);
                if listing.syntax == Syntax::Loops {
                    guides(&code, listing, row, start, char_width, palette);
                } else {
                    let end = pos2(rect.left() + gutter - 12.0, start.y);
                    ui.painter().text(end, Align2::RIGHT_CENTER, row + 1, FontId::monospace(11.0), palette.faint);
                }
                let galley = code.layout_job(highlight::layout(listing.line(row), listing.syntax, &font, palette));
                code.galley(start - vec2(0.0, galley.size().y / 2.0), galley, palette.text);
                widgets::focus_ring(ui, &response, rect.shrink2(vec2(3.0, 1.0)));
            }
        });
        if self.pointed != was_pointed {
            ui.ctx().request_repaint();
        }
        if self.in_view.len() < listing.rows.len() {
            ticks(ui.painter(), area, linked, listing.rows.len(), palette);
        }
    }

    /// Returns whether a key has moved the current row. Without the focus, that row follows the view.
    fn follow_keys(&mut self, ui: &Ui, rows: usize, char_width: f32) -> bool {
        if !ui.memory(|memory| memory.has_focus(ui.scope_id().with(self.current))) {
            let first_whole = self.in_view.start + usize::from(self.in_view.start > 0);
            self.current = if self.in_view.contains(&self.current) { self.current } else { first_whole };
            return false;
        }
        let ([right, down], count) = (keys::arrows(ui, Modifiers::NONE), |key| keys::presses(ui, Modifiers::NONE, key));
        if right != 0 {
            ui.scroll_with_delta(vec2(-8.0 * char_width * right as f32, 0.0));
        }
        let (pages, ends) = (count(Key::PageDown) - count(Key::PageUp), count(Key::End) - count(Key::Home));
        let page = self.in_view.len().saturating_sub(2).max(1);
        let steps = down as isize + pages as isize * page as isize + ends as isize * rows as isize;
        let next = self.current.saturating_add_signed(steps).min(rows.saturating_sub(1));
        std::mem::replace(&mut self.current, next) != next
    }
}

/// Indent guides: a vertical line for each loop that encloses `row`, in that loop's colour.
fn guides(painter: &Painter, listing: &LinkedText, row: usize, start: egui::Pos2, char_width: f32, palette: &Palette) {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut inner = indent(listing.line(row));
    for line in (0..row).rev().map(|row| listing.line(row)) {
        if inner == 0 {
            break;
        }
        if indent(line) < inner {
            inner = indent(line);
            let colour = highlight::keyword_colour(line.split_whitespace().next().unwrap_or(""), palette);
            let x = painter.round_to_pixel_center(start.x + (inner as f32 + 0.5) * char_width);
            painter.vline(x, start.y - ROW / 2.0..=start.y + ROW / 2.0, Stroke::new(1.0, colour.gamma_multiply(0.35)));
        }
    }
}

/// Marks the positions of `rows` beside the scroll bar.
fn ticks(painter: &Painter, area: Rect, rows: &[usize], total: usize, palette: &Palette) {
    let height = |&row: &usize| (area.top() + (area.height() - 2.0) * row as f32 / total as f32).round();
    let mut heights: Vec<f32> = rows.iter().map(height).collect();
    heights.dedup();
    for y in heights {
        painter.rect_filled(Rect::from_min_size(pos2(area.right() - 4.0, y), vec2(4.0, 2.0)), 0, palette.accent);
    }
}
