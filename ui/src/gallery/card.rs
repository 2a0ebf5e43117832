//! One example's picture, title and summary, as a button.

use egui::emath::GuiRounding;
use egui::epaint::RectShape;
use egui::text::{LayoutJob, TextWrapping};
use egui::{
    Color32, CornerRadius, CursorIcon, FontId, Rect, Response, Role, Sense, Stroke, StrokeKind, TextFormat, TextureId,
    Ui, WidgetInfo, pos2, vec2,
};

use crate::theme::{self, Palette};

const RADIUS: u8 = 8;
const PADDING: f32 = 10.0;
const LINE: f32 = 16.0;
const TITLE_LINE: f32 = 20.0;
const ROW_HEIGHT: f32 = 72.0;
const ASPECT: f32 = tintype_examples::THUMBNAIL_SIZE[0] as f32 / tintype_examples::THUMBNAIL_SIZE[1] as f32;

#[derive(Clone, Copy, PartialEq)]
pub enum CardLayout {
    /// The picture is above the words.
    Stacked,
    /// The picture is small, and beside them.
    Row,
}

impl CardLayout {
    pub fn columns(self, room: f32, gap: f32) -> usize {
        let fitting = |least: f32| ((room / (least + gap)) as usize).max(1);
        match self {
            // A phone has room for two narrow ones.
            Self::Stacked => fitting(200.0).max(fitting(140.0).min(2)),
            // A power of two, so that the eight lessons fill their rows.
            Self::Row => 1 << fitting(240.0).ilog2().min(2),
        }
    }

    pub fn height(self, width: f32) -> f32 {
        match self {
            Self::Stacked => {
                (width / ASPECT).round() + 2.0 * PADDING + TITLE_LINE + LINE * if width < 200.0 { 3.0 } else { 2.0 }
            }
            Self::Row => ROW_HEIGHT,
        }
    }
}

pub fn show(
    ui: &Ui,
    rect: Rect,
    layout: CardLayout,
    title: &str,
    summary: &str,
    thumbnail: Option<TextureId>,
) -> Response {
    let rect = rect.round_to_pixels(ui.pixels_per_point());
    let response =
        ui.interact(rect, ui.scope_id().with(title), Sense::click()).on_hover_cursor(CursorIcon::PointingHand);
    response.widget_info(|| WidgetInfo::labeled(Role::Button, true, title));
    if response.gained_focus() {
        response.scroll_to_me(None);
    }
    if !ui.is_rect_visible(rect) {
        return response;
    }
    let (palette, painter) = (Palette::of(ui), ui.painter());
    let ((picture, words), corners) = match layout {
        CardLayout::Stacked => (
            rect.split_top_bottom_at_y(rect.top() + (rect.width() / ASPECT).round()),
            CornerRadius { nw: RADIUS, ne: RADIUS, ..CornerRadius::ZERO },
        ),
        CardLayout::Row => (
            rect.split_left_right_at_x(rect.left() + ROW_HEIGHT),
            CornerRadius { nw: RADIUS, sw: RADIUS, ..CornerRadius::ZERO },
        ),
    };
    painter.rect(rect, RADIUS, palette.raised, Stroke::new(1.0, palette.line), StrokeKind::Inside);
    let middle = Rect::from_center_size(pos2(0.5, 0.5), vec2((picture.aspect_ratio() / ASPECT).min(1.0), 1.0));
    painter.add(match thumbnail {
        Some(texture) => RectShape::filled(picture, corners, Color32::WHITE).with_texture(texture, middle),
        None => RectShape::filled(picture, corners, palette.control),
    });

    let words = words.shrink2(vec2(PADDING + 2.0, PADDING));
    let write = |text: &str, font, colour, top: f32, max_rows| {
        let format = TextFormat { line_height: Some(LINE), ..TextFormat::simple(font, colour) };
        let wrap = TextWrapping { max_width: words.width(), max_rows, ..TextWrapping::default() };
        let galley = painter.layout_job(LayoutJob { wrap, ..LayoutJob::single_section(text.into(), format) });
        painter.galley(words.min + vec2(0.0, top), galley, colour);
    };
    write(title, theme::semibold(13.0), palette.text, 0.0, 1);
    let rows = ((words.height() - TITLE_LINE) / LINE).round() as usize;
    write(summary, FontId::proportional(12.0), palette.muted, TITLE_LINE, rows);

    if response.hovered() || response.has_focus() {
        painter.rect_stroke(rect, RADIUS, Stroke::new(2.0, palette.accent), StrokeKind::Outside);
    }
    response
}
