//! The gallery: a card for each example and lesson.

mod card;
mod lesson;
mod thumbnails;

use egui::{Rect, RichText, Sense, Ui, vec2};
use tintype_examples::{EXAMPLES, Example, Group};
use tintype_runtime::link::Link;

use crate::{theme, widgets};
use card::CardLayout;
pub(crate) use lesson::{LessonBar, lesson_number};
pub use thumbnails::Reply;
use thumbnails::Thumbnails;

const GAP: f32 = 12.0;

const SECTIONS: [(Group, &str, &str); 6] = [
    (Group::Lessons, "Learn", "Eight steps from a gradient to a tiled, fused blur."),
    (Group::Video, "Camera and video", "They play on a photograph until you turn on the camera, in a browser."),
    (Group::Drawing, "Drawing", "Pictures from formulas, and in other media."),
    (Group::Simulation, "Simulation", "Each frame is fed the one before. Draw on them."),
    (Group::Photography, "Photography", "The classic pipelines of computational photography."),
    (Group::Arrays, "Arrays", "Numerical kernels, with something to look at."),
];

#[derive(Default)]
pub struct Gallery {
    thumbnails: Thumbnails,
}

/// Fills the room that it is given, and scrolls. Returns the example that was picked.
///
/// `fetch` is asked once for each thumbnail that comes into view, by its path under `examples/`. It should send the
/// file's contents, now or later, and then ask for a frame.
pub fn panel(ui: &mut Ui, gallery: &mut Gallery, mut fetch: impl FnMut(String, Reply)) -> Option<Link> {
    let mut picked = None;
    widgets::page(ui, "gallery", |ui| {
        for (group, title, note) in SECTIONS {
            ui.label(RichText::new(title).font(theme::semibold(16.0)));
            ui.add_space(-4.0);
            widgets::note(ui, note);
            ui.add_space(4.0);
            let layout = if group == Group::Lessons { CardLayout::Row } else { CardLayout::Stacked };
            let examples: Vec<&'static Example> = EXAMPLES.iter().filter(|example| example.group == group).collect();
            for (index, (example, rect)) in examples.iter().zip(grid(ui, layout, examples.len())).enumerate() {
                let thumbnail = ui.is_rect_visible(rect).then(|| gallery.thumbnails.get(ui.ctx(), example, &mut fetch));
                let title = match layout {
                    CardLayout::Row => format!("{}. {}", index + 1, example.title),
                    CardLayout::Stacked => example.title.to_owned(),
                };
                if card::show(ui, rect, layout, &title, example.summary(), thumbnail.flatten()).clicked() {
                    picked = Some(example.link());
                }
            }
            ui.add_space(16.0);
        }
    });
    picked
}

/// Allocates space for `count` cards, in as many columns as fit.
fn grid(ui: &mut Ui, layout: CardLayout, count: usize) -> Vec<Rect> {
    let room = ui.available_width();
    let columns = layout.columns(room + GAP, GAP);
    let width = ((room + GAP) / columns as f32 - GAP).floor();
    let size = vec2(width, layout.height(width));
    let step = size + vec2(GAP, GAP);
    let (area, _) = ui.allocate_exact_size(vec2(room, count.div_ceil(columns) as f32 * step.y - GAP), Sense::hover());
    let corner = |index| area.min + step * vec2((index % columns) as f32, (index / columns) as f32);
    (0..count).map(|index| Rect::from_min_size(corner(index), size)).collect()
}
