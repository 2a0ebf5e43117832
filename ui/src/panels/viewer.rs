//! The pipeline's first output, as a picture.

use egui::emath::GuiRounding;
use egui::{Align2, Color32, Image, Rect, Sense, TextStyle, Ui, Vec2, vec2};

use crate::Shell;
use crate::insight::Insight;
use crate::model::{Command, Picked};
use crate::theme::{Palette, SHADOW};
use crate::viewer::Mapping;
use crate::worker::Picture;

const MARGIN: f32 = 24.0;
const CAPTION_HEIGHT: f32 = 28.0;

pub fn show(ui: &mut Ui, shell: &mut Shell, insight: &mut Insight) {
    let model = shell.model;
    let palette = Palette::of(ui);
    let area = ui.max_rect().shrink(MARGIN);
    let Some(picture) = &model.results.picture else {
        let note = if model.results.picture_is_stale { "No picture yet" } else { "Running…" };
        ui.painter().text(
            area.center(),
            Align2::CENTER_CENTER,
            note,
            TextStyle::Body.resolve(ui.style()),
            palette.muted,
        );
        return;
    };
    let stale = model.results.picture_is_stale;
    let frame = place(picture, area.with_max_y(area.bottom() - CAPTION_HEIGHT), ui.pixels_per_point());
    if !stale {
        ui.painter().add(SHADOW.as_shape(frame, 0));
    }
    Image::new(&picture.texture)
        .tint(Color32::WHITE.gamma_multiply(if stale { 0.45 } else { 1.0 }))
        .paint_at(ui, frame);

    let scale = frame.width() / picture.texture.resolution_vec2().x;
    let mapping = Mapping { axes: [0, 1], origin: frame.min, scale, picture: frame };
    let response = ui.allocate_rect(frame, Sense::click()).accessible_name("Picture");
    if let (true, Some(pointer), Some(run)) = (response.clicked(), response.interact_pointer_pos(), &model.results.run)
    {
        let func = &run.pipeline.ir().funcs[run.pipeline.ir().outputs[0].func];
        let at = mapping.from_screen(pointer);
        let place = [at.x as i64, at.y as i64, 0].into_iter().take(func.vars.len()).collect();
        shell.send(Command::Pick(Some(Picked { func: func.name.clone(), place })));
    }
    insight.overlay(ui.painter(), &mapping, shell);

    let (caption, colour) = match stale {
        true => ("Stale: this is the last picture that worked", palette.warning),
        false => (picture.caption.as_str(), palette.muted),
    };
    let foot = frame.center_bottom() + vec2(0.0, CAPTION_HEIGHT);
    ui.painter().text(foot, Align2::CENTER_BOTTOM, caption, TextStyle::Small.resolve(ui.style()), colour);
}

/// Centres the picture on whole pixels. Past one point a pixel, it grows only by whole factors, to stay sharp.
fn place(picture: &Picture, area: Rect, pixels_per_point: f32) -> Rect {
    let natural = picture.texture.resolution_vec2() / pixels_per_point;
    let fit = (area.size().max(Vec2::splat(1.0)) / natural).min_elem();
    let size = natural * fit.floor().max(fit.min(pixels_per_point));
    Rect::from_min_size((area.center() - size / 2.0).round_to_pixels(pixels_per_point), size)
}
