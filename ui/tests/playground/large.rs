//! Pictures that are larger than a binding, on a device that binds only a little; and those that are too large.

use std::io::Cursor;
use std::sync::Arc;

use egui_kittest::kittest::Queryable;
use egui_kittest::wgpu::default_wgpu_setup;
use egui_wgpu::WgpuSetup;
use image::{ImageFormat, Rgb, RgbImage};
use tintype_runtime::link::Link;
use tintype_runtime::{LimitsChoice, Pipeline, files};
use tintype_ui::Start;
use tintype_ui::engine::Pixels;
use tintype_ui::model::{Command, InspectorTab, NewDocument, Tab};
use tintype_ui::platform::File;

use crate::app::{App, FakePlatform, address_of};
use crate::viewer::{SMALL, colour_at};

const INVERT: &str = "input img: f32[W, H, 3]\nf(x, y, c) = 1 - img(x, y, c)\noutput f[W, H, 3]";

fn with_small_bindings() -> App {
    let WgpuSetup::CreateNew(mut setup) = default_wgpu_setup() else { unreachable!() };
    setup.device_descriptor = Arc::new(|adapter| {
        let mut descriptor = LimitsChoice::Device.descriptor(adapter);
        descriptor.required_limits.max_storage_buffer_binding_size = 32_000;
        descriptor
    });
    let start = Start::Address(address_of(&Link::new("")));
    let mut app = App::start_on(setup.into(), start, FakePlatform::default());
    app.set_size(SMALL);
    app.settle();
    app
}

fn png(image: &RgbImage) -> File {
    let mut bytes = Cursor::new(Vec::new());
    image.write_to(&mut bytes, ImageFormat::Png).unwrap();
    File { name: "own.png".into(), path: None, bytes: bytes.into_inner().into() }
}

/// The first coordinate of each tile along `axis`.
fn tiles(app: &App, axis: usize) -> Vec<u64> {
    let Pixels::Device(tiles) = &app.model().current_picture().unwrap().plane.pixels else {
        panic!("it is on the host")
    };
    tiles.iter().map(|(tile, _)| tile.origin[axis]).collect()
}

fn read_at(app: &mut App, pixel: [i32; 2]) {
    let position = app.aim(pixel);
    app.hover_at(position);
    app.settle();
}

#[test]
fn a_photograph_in_tiles_is_shown_read_compared_and_saved() {
    let level = |x: u32, y: u32| [x as u8 * 3, y as u8 * 2, (x + y) as u8];
    let photograph = RgbImage::from_fn(61, 90, |x, y| Rgb(level(x, y)));
    let mut app = with_small_bindings();
    app.send(Command::open(NewDocument {
        own_files: [("img".into(), png(&photograph).into())].into(),
        ..Link::new(INVERT).into()
    }));
    assert_eq!(tiles(&app, 1), [0, 30, 60]);
    for y in [29, 30, 89] {
        assert_eq!(app.colour([51, y]), level(51, y as u32).map(|level| 255 - level));
    }
    read_at(&mut app, [0, 0]);
    assert!(app.shows("(0, 0)  1.0  1.0  1.0"));
    read_at(&mut app, [17, 85]);
    assert!(app.shows(&format!("(17, 85)  0.8  {:?}  0.6", 1.0 - 170.0_f32 / 255.0)));
    app.set_view(|view| view.wipe = Some(1.0));
    assert_eq!(app.colour([9, 60]), level(9, 60));
    app.set_view(|view| view.wipe = None);

    ["Save and export", "Save as PNG"].into_iter().for_each(|label| app.click(label));
    let mut inverted = photograph;
    image::imageops::invert(&mut inverted);
    assert!(image::load_from_memory(&app.saved().1).unwrap().into_rgb8() == inverted);
    assert_eq!(app.model().device.activity().downloads, 0, "the host keeps no copy");

    app.use_fast_clock();
    app.set_size(crate::app::WIDE);
    app.send(Command::ShowTab(Tab::Inspector(InspectorTab::Compare)));
    app.click("Pin this version");
    app.edit(&INVERT.replace("1 - img(x, y, c)", "select(x == 7 && y == 70 && c == 1, 9.0, 1 - img(x, y, c))"));
    assert!(app.shows("At (7, 70, 1)") && app.shows("1 of 16.5 k differ"));
    app.send(Command::ShowTab(Tab::Inspector(InspectorTab::Profile)));
    assert!(app.shows("Kernels: 1"));
}

#[test]
fn tiles_of_any_layout_have_their_values_and_no_seams() {
    let mut app = with_small_bindings();
    let source = "f(c, x, y) = i16(x - 2 * y + c)\noutput f[3, 133, 50]";
    app.edit(source);
    assert_eq!(tiles(&app, 1), [0, 67]);
    assert_eq!(app.model().current_picture().unwrap().plane.range, [-98.0, 134.0]);
    read_at(&mut app, [67, 49]);
    assert!(app.shows("(67, 49)  -31  -30  -29"));
    ["Save and export", "Save as .npy"].into_iter().for_each(|label| app.click(label));
    let port = Pipeline::parse(source).unwrap().outputs()[0].clone();
    let saved = files::decode(&app.saved().1, &port, "f.npy").unwrap();
    let expected = (0..3 * 133 * 50).map(|at: i16| at / 3 % 133 - 2 * (at / 399) + at % 3);
    assert!(saved.into_vec::<i16>().unwrap().into_iter().eq(expected));

    app.edit("f(x, y, k) = u8(x + k)\noutput f[20, 20, 100]");
    app.set_view(|view| view.slice = vec![77]);
    assert_eq!((tiles(&app, 2), app.colour([3, 3])), (vec![0, 50], [80; 3]));

    // Any sampling of these lines gives stripes, and only their mean is flat.
    for (size, is_tiled) in [("160, 160", false), ("320, 320", true)] {
        app.edit(&format!("f(x, y) = u8(select(x % 2 == 0 && y % 4 != 0, 240, 0))\noutput f[{size}]"));
        assert_eq!(tiles(&app, 0).len() > 1, is_tiled);
        app.set_view(|view| (view.zoom, view.centre) = (Some(1.0 / 12.0), None));
        let (middle, screen) = (app.viewport().center(), app.screenshot());
        let reach = if is_tiled { 11 } else { 5 };
        for step in -reach..=reach {
            let [seen, ..] = colour_at(&screen, middle + egui::Vec2::splat(step as f32));
            assert!(seen.abs_diff(90) <= 1, "{size}: {seen} at {step}");
        }
    }
}

#[test]
fn an_image_past_the_limit_is_refused_by_its_header() {
    let mut app = App::open(INVERT);
    app.world.get().is_browser = true;
    assert!(app.shows("f32  600 × 400 × 3"));
    let mut header = png(&RgbImage::new(1, 1)).bytes[..33].to_vec();
    header[16..24].copy_from_slice(&[12_000_u32, 9_000].map(u32::to_be_bytes).concat());
    app.send(Command::Receive(File { name: "huge.png".into(), path: None, bytes: header.into() }.into()));
    let problem = &app.model().results.problems().next().unwrap().diagnostic;
    assert_eq!(problem.message, "huge.png is too large for `img`, at 12000 by 9000 pixels");
    assert!(problem.hints[0].contains("67 megapixels"));
    // The row no longer has the size of the data before.
    app.get_by_label("f32[W, H, 3]");
}
