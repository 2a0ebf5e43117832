//! Tables of numbers, and the bar above a tab.

use egui::text::{LayoutJob, TextWrapping};
use egui::{
    Align, Color32, FontId, Layout, Rect, Response, Role, Sense, Stroke, Ui, UiBuilder, WidgetInfo, pos2, vec2,
};

use crate::theme::{self, MARGIN, Palette};
use crate::widgets;

const ROW: f32 = 26.0;
const GAP: f32 = 14.0;
/// The first column takes the room that the others leave, and at least this.
const MIN_NAME_WIDTH: f32 = 110.0;
const MAX_NAME_WIDTH: f32 = 320.0;

/// One line of controls, with a rule under it.
pub fn bar(ui: &mut Ui, contents: impl FnOnce(&mut Ui)) {
    padded_bar(ui, 6.0, contents);
}

/// A second line, under a [`bar`].
pub fn thin_bar(ui: &mut Ui, contents: impl FnOnce(&mut Ui)) {
    padded_bar(ui, 0.0, contents);
}

fn padded_bar(ui: &mut Ui, padding: f32, contents: impl FnOnce(&mut Ui)) {
    ui.spacing_mut().item_spacing.y = 0.0;
    let height = theme::control_height(ui.ctx()) + 2.0 + 2.0 * padding;
    let (rect, _) = ui.allocate_exact_size(vec2(ui.available_width(), height), Sense::hover());
    let inner = rect.with_min_x(rect.left() + f32::from(MARGIN)).with_max_x(rect.right() - 8.0);
    let inner = inner.shrink2(vec2(0.0, padding));
    contents(&mut ui.new_child(UiBuilder::new().max_rect(inner).layout(Layout::left_to_right(Align::Center))));
    ui.painter().hline(rect.x_range(), rect.bottom() - 0.5, Stroke::new(1.0, Palette::of(ui).line));
}

pub fn at_right(ui: &mut Ui, contents: impl FnOnce(&mut Ui)) {
    ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
        ui.spacing_mut().item_spacing.x = 2.0;
        contents(ui);
    });
}

/// Explains a row or a node: in a tooltip, for the pointer and the keyboard alike, and to a screen reader.
pub fn explain(response: &Response, text: impl Fn() -> String) {
    response.ctx.accesskit_node_builder(response.id, |node| node.set_description(text().replace('`', "")));
    if response.gained_focus() {
        response.scroll_to_me(None);
    }
    if response.has_focus() && !response.hovered() {
        response.show_tooltip_ui(|ui| _ = widgets::note(ui, &text()));
    } else {
        response.clone().on_hover_ui_at_pointer(|ui| _ = widgets::note(ui, &text()));
    }
}

/// A large number under its caption.
pub fn headline(ui: &mut Ui, name: &str, number: &str, colour: Color32) -> Response {
    let (palette, painter) = (Palette::of(ui), ui.painter().clone());
    let above = painter.layout_no_wrap(name.into(), FontId::proportional(12.0), palette.muted);
    let below = painter.layout_no_wrap(number.into(), theme::semibold(19.0), colour);
    let (rect, response) =
        ui.allocate_exact_size(vec2(above.size().x.max(below.size().x) + 20.0, 46.0), Sense::hover());
    response.widget_info(|| WidgetInfo::labeled(Role::Label, true, format!("{name}: {number}")));
    painter.galley(rect.min, above, palette.muted);
    painter.galley(rect.min + vec2(0.0, 17.0), below, colour);
    response
}

pub struct Column {
    pub name: &'static str,
    pub tooltip: &'static str,
    pub width: f32,
    /// Where the table is too narrow, the columns of the highest rank are dropped first.
    pub rank: u8,
}

#[derive(Default)]
pub struct Cell {
    text: String,
    colour: Option<Color32>,
    dot: Option<Color32>,
    /// A bar behind the text, as a fraction of the cell's width.
    fill: Option<(f32, Color32)>,
    indent: f32,
    is_open: Option<bool>,
}

impl Cell {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn colour(self, colour: Color32) -> Self {
        Self { colour: Some(colour), ..self }
    }

    pub fn dot(self, colour: Color32) -> Self {
        Self { dot: Some(colour), ..self }
    }

    pub fn fill(self, fraction: f64, colour: Color32) -> Self {
        Self { fill: Some((fraction.clamp(0.0, 1.0) as f32, colour)), ..self }
    }

    /// Adds a disclosure triangle.
    pub fn opens(self, is_open: bool) -> Self {
        Self { is_open: Some(is_open), ..self }
    }

    pub fn indented(self) -> Self {
        Self { indent: 16.0, ..self }
    }
}

/// A table with names in its first column, aligned left, and numbers in the others, aligned right.
pub struct Table<const N: usize> {
    /// The x range of each visible column, from the table's left edge.
    ranges: [Option<(f32, f32)>; N],
    names: [&'static str; N],
    width: f32,
}

impl<const N: usize> Table<N> {
    /// The least width at which no column is dropped.
    pub fn full_width(columns: &[Column; N]) -> f32 {
        MIN_NAME_WIDTH + columns[1..].iter().map(|column| column.width + GAP).sum::<f32>()
    }

    pub fn show<R>(ui: &mut Ui, name: &str, columns: &[Column; N], rows: impl FnOnce(&mut Ui, &Self) -> R) -> R {
        let builder = UiBuilder::new().accessibility_role(Role::Table).accessibility_label(name);
        ui.scope_builder(builder, |ui| {
            let table = Self::new(ui, columns);
            rows(ui, &table)
        })
        .inner
    }

    /// Draws the heading.
    fn new(ui: &mut Ui, columns: &[Column; N]) -> Self {
        let taken = |rank| columns[1..].iter().filter(|it| it.rank <= rank).map(|it| it.width + GAP).sum::<f32>();
        let room = ui.available_width();
        let rank = (0..N as u8).rev().find(|&rank| taken(rank) + MIN_NAME_WIDTH <= room).unwrap_or(0);
        let name_width = (room - taken(rank)).min(MAX_NAME_WIDTH);
        let stretch = (room - name_width) / taken(rank);
        let mut end = 0.0;
        let ranges = std::array::from_fn(|index| {
            let (start, column) = (end, &columns[index]);
            end += if index == 0 {
                name_width
            } else if column.rank <= rank {
                (column.width + GAP) * stretch
            } else {
                0.0
            };
            (end > start).then_some((if index == 0 { start } else { start + GAP }, end))
        });
        let (table, palette) =
            (Self { ranges, names: columns.each_ref().map(|column| column.name), width: room }, Palette::of(ui));
        ui.spacing_mut().item_spacing.y = 0.0;
        let (rect, _) = ui.allocate_exact_size(vec2(room, ROW), Sense::hover());
        let heading = ui.new_child(UiBuilder::new().max_rect(rect).accessibility_role(Role::Row));
        for (index, area) in table.areas(rect) {
            let Column { name, tooltip, .. } = columns[index];
            text(ui, area, index > 0, name, FontId::proportional(12.0), palette.muted);
            let response = heading.interact(area, heading.unique_id().with(index), Sense::hover());
            response.widget_info(|| WidgetInfo::labeled(Role::ColumnHeader, true, name));
            ui.ctx().accesskit_node_builder(response.id, |node| node.set_description(tooltip));
            response.on_hover_text(tooltip);
        }
        ui.painter().hline(rect.x_range(), rect.bottom() - 0.5, Stroke::new(1.0, palette.line));
        ui.add_space(3.0);
        table
    }

    pub fn row(&self, ui: &mut Ui, is_current: bool, cells: [Cell; N]) -> Response {
        let palette = Palette::of(ui);
        let (rect, response) = ui.allocate_exact_size(vec2(self.width, ROW), Sense::click());
        let label = || cells.iter().map(|cell| cell.text.as_str()).filter(|text| !text.is_empty()).collect::<Vec<_>>();
        response.widget_info(|| WidgetInfo::selected(Role::Row, true, is_current, label().join(" | ")));
        ui.ctx().accesskit_node_builder(response.id, |node| {
            let filled = self.names.iter().zip(&cells).skip(1).filter(|(_, cell)| !cell.text.is_empty());
            node.set_value(filled.map(|(name, cell)| format!("{name} {}. ", cell.text)).collect::<String>().trim_end());
            cells[0].is_open.into_iter().for_each(|is_open| node.set_expanded(is_open));
        });
        for (index, area) in self.areas(rect) {
            let cell = UiBuilder::new().max_rect(area).accessibility_parent(response.id).accessibility_role(Role::Cell);
            ui.new_child(cell.accessibility_label(&cells[index].text)).expand_to_include_rect(area);
        }
        if !ui.is_rect_visible(rect) {
            return response;
        }
        if is_current || response.hovered() || response.has_focus() {
            let fill = if is_current { palette.accent.gamma_multiply(0.12) } else { palette.hover };
            ui.painter().rect_filled(rect.expand2(vec2(6.0, 0.0)), 4, fill);
        }
        widgets::focus_ring(ui, &response, rect.expand2(vec2(5.0, -1.0)));
        for (index, mut area) in self.areas(rect) {
            let cell = &cells[index];
            area.min.x += cell.indent;
            if let Some((fraction, colour)) = cell.fill {
                let filled =
                    area.with_min_x(area.right() - (fraction * area.width()).max(2.0)).translate(vec2(4.0, 0.0));
                ui.painter().rect_filled(filled.shrink2(vec2(0.0, 4.0)), 3, colour.gamma_multiply(0.24));
            }
            if let Some(is_open) = cell.is_open {
                let corners = [vec2(-2.0, -3.5), vec2(3.0, 0.0), vec2(-2.0, 3.5)];
                let at = |it: egui::Vec2| area.left_center() + vec2(4.0, 0.0) + if is_open { -it.rot90() } else { it };
                ui.painter().add(egui::Shape::convex_polygon(corners.map(at).into(), palette.muted, Stroke::NONE));
                area.min.x += 16.0;
            }
            if let Some(colour) = cell.dot {
                ui.painter().circle_filled(pos2(area.left() + 4.0, area.center().y), 3.5, colour);
                area.min.x += 16.0;
            }
            text(ui, area, index > 0, &cell.text, FontId::monospace(12.0), cell.colour.unwrap_or(palette.text));
        }
        response
    }

    fn areas(&self, row: Rect) -> impl Iterator<Item = (usize, Rect)> {
        let area =
            move |(start, end): (f32, f32)| Rect::from_x_y_ranges(row.left() + start..=row.left() + end, row.y_range());
        self.ranges.into_iter().enumerate().filter_map(move |(index, at)| Some((index, area(at?))))
    }
}

fn text(ui: &Ui, area: Rect, is_at_right: bool, text: &str, font: FontId, colour: Color32) {
    let wrap = TextWrapping::truncate_at_width(area.width());
    let galley = ui.painter().layout_job(LayoutJob { wrap, ..LayoutJob::simple_singleline(text.into(), font, colour) });
    let left = if is_at_right { area.right() - galley.size().x } else { area.left() };
    ui.painter().galley(pos2(left, area.center().y - galley.size().y / 2.0), galley, colour);
}
