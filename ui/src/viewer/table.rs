//! An output that is a table, as rows of numbers under their headings.

use egui::{Align2, Color32, FontId, Rect, Role, ScrollArea, Sense, Stroke, Ui, UiBuilder, WidgetInfo, pos2, vec2};
use tintype_runtime::files::{Sheet, Table};

use crate::theme::{MARGIN, Palette};
use crate::{access, widgets};

const ROW: f32 = 24.0;
const GAP: f32 = 36.0;
/// The columns are as wide as this many rows need, and those in view.
const MEASURED_ROWS: usize = 100;

/// The characters of a number before its point, and those from there on.
type Length = [usize; 2];

pub fn show(ui: &mut Ui, table: &Table) {
    let Ok(sheet) = Sheet::new(std::slice::from_ref(table), None) else { return };
    let (count, headings, palette) = (sheet.row_count(), sheet.headings(), Palette::of(ui));
    if count == 0 {
        return widgets::placeholder(ui, &format!("`{}` has no rows.", table.name));
    }
    let (viewport, font) = (ui.max_rect(), FontId::monospace(12.0));
    // Scrolling to longer numbers widens a column, and scrolling back doesn't narrow it again.
    let id = ui.scope_id().with((&table.name, &headings));
    let mut lengths: Vec<Length> = ui.data(|data| data.get_temp(id)).unwrap_or_else(|| vec![[0; 2]; headings.len()]);
    (0..count.min(MEASURED_ROWS)).for_each(|index| widen(&mut lengths, &sheet.row(index)));
    let char_width = ui.fonts_mut(|fonts| fonts.glyph_width(&font, '0'));
    let ends = lengths.iter().zip(&headings).scan(-GAP / 2.0, |end, ([whole, fraction], heading)| {
        *end += GAP + heading.chars().count().max(whole + fraction) as f32 * char_width;
        Some(*end)
    });
    let ends: Vec<f32> = ends.collect();
    let width = ends.last().map_or(0.0, |end| end + GAP / 2.0);

    let room = viewport.shrink2(vec2(MARGIN.into(), 4.0));
    let size = vec2(width, ROW * (count + 1) as f32 + 4.0).min(room.size());
    let card = Rect::from_min_size(pos2(room.center().x - size.x / 2.0, room.top()), size);
    ui.painter().rect(card, 6, palette.surface, Stroke::new(1.0, palette.line), egui::StrokeKind::Outside);
    let draw = |ui: &Ui, row: Rect, cells: &[String], colour: Color32| {
        for (cell, end) in cells.iter().zip(&ends) {
            ui.painter().text(pos2(row.left() + end, row.center().y), Align2::RIGHT_CENTER, cell, font.clone(), colour);
        }
    };
    let ui = &mut ui.new_child(UiBuilder::new().max_rect(card));
    ui.spacing_mut().item_spacing.y = 0.0;
    access::region(ui, Role::Table, &format!("Table {}", table.name), |ui| {
        let (top, response) = ui.allocate_exact_size(vec2(card.width(), ROW), Sense::hover());
        response.widget_info(|| WidgetInfo::labeled(Role::Row, true, headings.join(" | ")));
        widgets::scroll_by_keys(ui);
        let scrolled = ScrollArea::both().auto_shrink(false).show_rows(ui, ROW, count, |ui, visible| {
            for index in visible {
                let (cells, (row, response)) =
                    (sheet.row(index), ui.allocate_exact_size(vec2(width, ROW), Sense::hover()));
                response.widget_info(|| WidgetInfo::labeled(Role::Row, true, cells.join(" | ")));
                if response.hovered() {
                    ui.painter().rect_filled(row, 0, palette.hover);
                }
                widen(&mut lengths, &cells);
                // Spaces after a number line its point up with the others.
                let pad = |(cell, [_, fraction]): (String, &Length)| {
                    let spaces = " ".repeat(fraction - length(&cell)[1]);
                    cell + &spaces
                };
                draw(ui, row, &cells.into_iter().zip(&lengths).map(pad).collect::<Vec<_>>(), palette.text);
            }
        });
        ui.shrink_clip_rect(top);
        draw(ui, top.translate(vec2(-scrolled.state.clamped_offset().x, 0.0)), &headings, palette.muted);
        ui.painter().hline(top.x_range(), top.bottom() - 0.5, Stroke::new(1.0, palette.line));
    });
    ui.data_mut(|data| data.insert_temp(id, lengths));
}

fn length(number: &str) -> Length {
    let whole =
        number.find(['.', 'e']).filter(|_| number.ends_with(|c: char| c.is_ascii_digit())).unwrap_or(number.len());
    [whole, number.len() - whole]
}

fn widen(lengths: &mut [Length], cells: &[String]) {
    for (longest, own) in lengths.iter_mut().zip(cells.iter().map(|cell| length(cell))) {
        *longest = [0, 1].map(|side| longest[side].max(own[side]));
    }
}
