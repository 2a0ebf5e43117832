//! The gallery's cards.

use egui::vec2;
use egui_kittest::Harness;
use egui_kittest::kittest::Queryable;
use tintype_examples::{EXAMPLES, THUMBNAIL_SIZE, asset};
use tintype_runtime::link::{Link, Photo, Sample};
use tintype_ui::gallery::{self, Gallery};

#[derive(Default)]
struct GalleryState {
    gallery: Gallery,
    fetched: Vec<String>,
    picked: Option<Link>,
}

fn visit(width: f32, height: f32) -> Harness<'static, GalleryState> {
    let show = |ui: &mut egui::Ui, GalleryState { gallery, fetched, picked }: &mut GalleryState| {
        let fetch = |path: String, reply: gallery::Reply| {
            reply.send(asset(&path).unwrap().into()).unwrap();
            fetched.push(path);
        };
        *picked = gallery::panel(ui, gallery, fetch).or(picked.take());
    };
    crate::themed(vec2(width, height), show, GalleryState::default())
}

#[test]
fn every_example_has_a_card_with_its_thumbnail() {
    let harness = visit(1100.0, 4000.0);
    assert_eq!(harness.state().fetched.len(), EXAMPLES.len());
    let textures = harness.ctx.tex_manager();
    for example in EXAMPLES {
        let size =
            textures.read().allocated().find(|(_, meta)| meta.name == example.path).map(|(_, meta)| meta.resolution);
        assert_eq!(size, Some(THUMBNAIL_SIZE.map(|side| side as usize)), "{}", example.path);
    }
}

#[test]
fn a_card_opens_its_example_on_its_photograph() {
    let mut harness = visit(390.0, 700.0);
    assert!(harness.state().fetched.len() < 12, "only what is in view is fetched");
    harness.get_by_label("Max filter").focus();
    harness.run_steps(8);
    let card = harness.get_by_label("Max filter");
    assert!(egui::Rect::from_min_size(egui::Pos2::ZERO, vec2(390.0, 700.0)).contains_rect(card.rect()));
    card.click();
    harness.run_steps(2);
    let link = harness.state().picked.as_ref().unwrap();
    assert!(link.source.contains("output dilated"));
    assert_eq!(link.inputs["img"], Sample::Photo(Photo::Rocket));
}
