//! A footprint as boxes on a grid of pixels: enlarged in the tab, and in place over the picture.

use egui::{Align2, Color32, FontId, Painter, Rect, Role, Sense, Stroke, StrokeKind, Ui, Vec2, WidgetInfo, vec2};
use tintype_runtime::compiler::explain::{Footprint, Need};
use tintype_runtime::compiler::ir::interval::{Interval, Region};

use crate::inspector::picture_axes;
use crate::theme::{Palette, RADIUS};
use crate::viewer::Mapping;

/// Grid lines are drawn once a pixel is this many points wide.
const RULED_FROM: f32 = 4.0;
const LEGEND_ROW: f32 = 18.0;

/// Ranges across and down.
type Area = [Interval; 2];

/// The boxes that can be drawn on one Func's grid, from the back to the front.
pub struct Sketch<'a> {
    producer: &'a str,
    needed_by_workgroup: Option<Area>,
    tile: Option<Area>,
    needed_by_pixel: Option<Area>,
    pixel: Option<Area>,
}

pub fn axes(need: &Need) -> [usize; 2] {
    picture_axes(need.by_run.iter().map(|range| range.extent() as usize))
}

/// The dimensions of `other` that align with these axes of `grid`. `None` if it is resampled, or is not an image.
pub fn matching_axes(grid: &Need, other: &Need, axes: [usize; 2]) -> Option<[usize; 2]> {
    let lies_along = |own: [usize; 2]| {
        own.into_iter().zip(axes).all(|(own, axis)| match (other.by_run.get(own), grid.by_run.get(axis)) {
            (Some(whole), Some(theirs)) if whole == theirs => true,
            (Some(whole), Some(&theirs)) => {
                whole.is_bounded() && whole.contains(theirs) && other.by_points[own].contains(grid.by_points[axis])
            }
            (whole, theirs) => whole == theirs,
        })
    };
    [axes, self::axes(other)].into_iter().find(|&own| lies_along(own))
}

impl<'a> Sketch<'a> {
    /// `grid` is the pixel's own Func or the `producer`.
    pub fn new(footprint: &Footprint, producer: &'a Need, grid: &Need, axes: [usize; 2]) -> Self {
        let own = &footprint.needs[0];
        let (own_axes, producer_axes) = match grid == own {
            true => (Some(axes), matching_axes(own, producer, axes)),
            false => (Some(self::axes(own)).filter(|&it| matching_axes(own, producer, it) == Some(axes)), Some(axes)),
        };
        let area = |region: Option<&Region>, axes: Option<[usize; 2]>| {
            let region = region?;
            let area = axes?.map(|axis| region.get(axis).copied().unwrap_or(Interval::point(0)));
            area.iter().all(|range| range.is_bounded()).then_some(area)
        };
        let producer_axes = producer_axes.filter(|_| producer != own);
        Self {
            producer: &producer.name,
            needed_by_workgroup: area(producer.by_workgroup.as_ref(), producer_axes),
            tile: area(own.by_workgroup.as_ref(), own_axes),
            needed_by_pixel: area(Some(&producer.by_points), producer_axes),
            pixel: area(Some(&own.by_points), own_axes),
        }
    }

    /// Each box with its legend, its colour and the opacity of its fill.
    fn boxes(&self, palette: &Palette) -> impl Iterator<Item = (Area, String, Color32, f32)> {
        let boxes = [
            (self.needed_by_workgroup, format!("{} for the workgroup", self.producer), palette.series[0], 0.3),
            (self.tile, "the workgroup's pixels".into(), palette.series[2], 0.24),
            (self.needed_by_pixel, format!("{} for the pixel", self.producer), palette.accent, 0.5),
            (self.pixel, "the pixel".into(), palette.text, 0.9),
        ];
        boxes.into_iter().filter_map(|(area, meaning, colour, fill)| Some((area?, meaning, colour, fill)))
    }

    /// The largest box gets a dark edge, which shows against any picture.
    pub fn paint_over_picture(&self, painter: &Painter, mapping: &Mapping) {
        let palette = Palette::for_mode(true);
        for (index, (area, _, colour, fill)) in self.boxes(palette).enumerate() {
            let rect = screen_rect(painter, mapping, area);
            if index == 0 {
                painter.rect_stroke(rect, 0, Stroke::new(2.5, Color32::from_black_alpha(150)), StrokeKind::Outside);
            }
            painter.rect(rect, 0, colour.gamma_multiply(fill.min(0.2)), Stroke::new(1.25, colour), StrokeKind::Outside);
        }
    }
}

/// Clipped, since a box may reach far off the screen.
fn screen_rect(painter: &Painter, mapping: &Mapping, [x, y]: Area) -> Rect {
    mapping.area([x.lo, y.lo], [x.hi, y.hi]).intersect(painter.clip_rect().expand(8.0))
}

/// The producer's grid around the boxes, and their legend.
pub fn show(ui: &mut Ui, footprint: &Footprint, producer: &Need, size: Vec2) {
    let (palette, axes) = (Palette::of(ui), axes(producer));
    let sketch = Sketch::new(footprint, producer, producer, axes);
    let (whole, response) = ui.allocate_exact_size(size, Sense::hover());
    let boxes: Vec<_> = sketch.boxes(palette).collect();
    response.widget_info(|| {
        let sizes = boxes.iter().map(|([x, y], meaning, ..)| format!(" {} by {}: {meaning}.", x.extent(), y.extent()));
        WidgetInfo::labeled(Role::Image, true, format!("Sketch of the footprint.{}", sizes.collect::<String>()))
    });
    // The legend goes beside a wide sketch, and under any other.
    let is_beside = size.x > 1.9 * size.y;
    let (frame, legend) = match is_beside {
        true => whole.split_left_right_at_x(whole.right() - (size.x * 0.4).clamp(160.0, 220.0)),
        false => whole.split_top_bottom_at_y(whole.bottom() - 4.0 * LEGEND_ROW - 6.0),
    };
    ui.painter().rect_filled(frame, RADIUS, palette.backdrop);
    let Some([x, y]) = boxes.iter().map(|each| each.0).reduce(|a, b| [a[0].union(b[0]), a[1].union(b[1])]) else {
        let font = FontId::proportional(12.0);
        ui.painter().text(frame.center(), Align2::CENTER_CENTER, "Its index depends on the data.", font, palette.muted);
        return;
    };
    let extents = vec2(x.extent() as f32, y.extent() as f32);
    let scale = ((frame.size() - Vec2::splat(20.0)).max(Vec2::splat(1.0)) / extents).min_elem().min(22.0);
    let scale = if scale >= RULED_FROM { scale.floor() } else { scale };
    let corner = (frame.center() - extents * scale / 2.0).round();
    let mapping = Mapping { axes, origin: corner - vec2(x.lo as f32, y.lo as f32) * scale, scale, picture: frame };
    let painter = ui.painter().with_clip_rect(frame);
    for &(area, _, colour, fill) in &boxes {
        painter.rect_filled(screen_rect(&painter, &mapping, area), 0, palette.backdrop.lerp_to_gamma(colour, fill));
    }
    if scale >= RULED_FROM {
        let (ruled, rule) =
            (Rect::from_min_size(corner, extents * scale), Stroke::new(1.0, palette.backdrop.gamma_multiply(0.55)));
        (1..x.extent())
            .for_each(|step| _ = painter.vline(corner.x + step as f32 * scale, ruled.y_range().shrink(1.25), rule));
        (1..y.extent())
            .for_each(|step| _ = painter.hline(ruled.x_range().shrink(1.25), corner.y + step as f32 * scale, rule));
    }
    for &(area, _, colour, _) in &boxes {
        painter.rect_stroke(screen_rect(&painter, &mapping, area), 0, Stroke::new(1.25, colour), StrokeKind::Middle);
    }

    let painter = ui.painter().with_clip_rect(legend);
    for (row, (_, meaning, colour, fill)) in boxes.into_iter().rev().enumerate() {
        let at = legend.min + vec2(if is_beside { 17.0 } else { 5.0 }, 15.0 + row as f32 * LEGEND_ROW);
        let swatch = Rect::from_center_size(at, Vec2::splat(10.0));
        painter.rect(swatch, 2, colour.gamma_multiply(fill), Stroke::new(1.0, colour), StrokeKind::Inside);
        painter.text(at + vec2(12.0, 0.0), Align2::LEFT_CENTER, meaning, FontId::proportional(12.0), palette.muted);
    }
}
