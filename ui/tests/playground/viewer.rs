use egui::{Pos2, Rect, Vec2, vec2};
use egui_kittest::kittest::Queryable;
use image::RgbaImage;
use tintype_runtime::link::View;
use tintype_runtime::{Backend, DeviceOptions, DiagnosticKind};
use tintype_ui::engine::Pixels;
use tintype_ui::model::{Command, Picked};
use tintype_ui::platform::File;

use crate::app::App;

const ZOOM: f32 = 16.0;
/// A window whose screenshots are quick.
pub const SMALL: Vec2 = vec2(780.0, 480.0);

impl App {
    pub fn set_view(&mut self, change: impl FnOnce(&mut View)) {
        let mut view = self.model().document.view.clone();
        change(&mut view);
        self.send(Command::SetView(view));
    }

    /// Enlarges the picture about a pixel, and returns where that is on the screen.
    pub fn aim(&mut self, [x, y]: [i32; 2]) -> Pos2 {
        self.set_view(|view| (view.zoom, view.centre) = (Some(ZOOM), Some([x as f32 + 0.5, y as f32 + 0.5])));
        self.viewport().center()
    }

    pub fn colour(&mut self, pixel: [i32; 2]) -> [u8; 3] {
        let position = self.aim(pixel);
        colour_at(&self.screenshot(), position)
    }

    pub fn viewport(&self) -> Rect {
        self.get_by_label("Picture").rect()
    }

    pub fn saved(&self) -> (String, Vec<u8>) {
        self.world.get().saved.pop().expect("a file was saved")
    }
}

pub fn colour_at(screen: &RgbaImage, position: Pos2) -> [u8; 3] {
    *screen.get_pixel(position.x as u32, position.y as u32).0.first_chunk().unwrap()
}

#[test]
fn every_type_and_arrangement_is_drawn_from_the_device_and_from_the_host() {
    // The width is odd, so that rows are padded and narrow values share words across them.
    let cases = [
        ("f(x, y) = f32(x + y) / 25\noutput f[13, 7]", [51; 3]),
        ("f(x, y) = f64(x + y) / 25\noutput f[13, 7]", [51; 3]),
        ("f(x, y) = f16(f32(x + y) / 25)\noutput f[13, 7]", [51; 3]),
        ("f(x, y, c) = u8(x + 10 * y + 50 * c)\noutput f[13, 7, 3]", [23, 73, 123]),
        ("f(c, x, y) = u16(257 * (x + 10 * y + 50 * c))\noutput f[3, 13, 7]", [23, 73, 123]),
        ("f(x, y) = i8(x - 3 * y)\noutput f[13, 7]", [128; 3]),
        ("f(x, y) = 1000 * (x - 5)\noutput f[16, 7]", [51; 3]),
        ("f(x, y) = i64(x - 15)\noutput f[16, 7]", [51; 3]),
        ("f(x, y) = i64(x - 5) << 40\noutput f[16, 7]", [51; 3]),
        ("f(x, y) = u64(x) << 60\noutput f[16, 7]", [51; 3]),
        ("f(x, y) = x == 3\noutput f[13, 7]", [255; 3]),
        ("param z: f32 = 0\nf(x, y) = f32(x) / z\noutput f[13, 7]", [255, 0, 255]),
    ];
    let mut app = App::open(cases[0].0);
    for is_on_host in [false, true] {
        for (source, expected) in cases {
            app.edit(source);
            let pixels = &app.model().results.picture.as_ref().unwrap().plane.pixels;
            assert_eq!(matches!(pixels, Pixels::Host(_)), is_on_host);
            let seen = app.colour([3, 2]);
            assert!(seen.iter().zip(expected).all(|(a, b)| a.abs_diff(b) <= 1), "{source}: {seen:?}");
        }
        app.send(Command::UseDevice(DeviceOptions { backend: Backend::Cpu, ..Default::default() }));
    }
}

#[test]
fn a_picture_stays_on_the_device_until_the_pointer_asks_for_a_value() {
    let mut app = App::open("f(x, y, c) = f32(x) + f32(y) / 8 - f32(c)\noutput f[40, 30, 3]");
    let position = app.aim([5, 2]);
    assert_eq!(app.model().device.activity().downloads, 0);
    app.hover_at(position);
    app.settle();
    assert!(app.shows("(5, 2)  5.25  4.25  3.25"));
    app.drag(&[position]);
    assert_eq!(app.model().view.picked, Some(Picked { func: "f".into(), coordinates: vec![5, 2, 0] }));
}

#[test]
fn dragging_pans_and_the_wheel_zooms_about_the_pointer() {
    let mut app = App::open("f(x, y) = u8(x + 4 * y)\noutput f[40, 30]");
    let middle = app.aim([20, 10]);
    let aside = middle + vec2(4.0, 2.0) * ZOOM;
    app.drag(&[middle, middle + vec2(ZOOM, 0.0), aside]);
    assert_eq!(colour_at(&app.screenshot(), aside), [60; 3]);

    app.event(egui::Event::Zoom(2.0));
    app.settle();
    assert_eq!(app.model().document.view.zoom, Some(2.0 * ZOOM));
    assert_eq!(colour_at(&app.screenshot(), aside), [60; 3]);
    app.click("Zoom");
    app.click("6400%");
    app.shoot("values");
}

#[test]
fn any_func_is_shown_over_its_region_by_slice_channel_and_range() {
    let mut app = App::open(
        "stack(x, y, k) = (f32(x + 2 + 100 * k), 7)
         out(x, y, c) = sum(stack(x - 2, y, k)[0] for k in 0..6) * f32(c)
         output out[11, 9, 3]
         schedule { out.gpu_tile(x, y, xo, yo, xi, yi, 4, 4) }",
    );
    app.shoot_menu("funcs", Some("Shown Func"));
    app.click("stack[0]");
    let plane = &app.model().results.picture.as_ref().unwrap().plane;
    assert_eq!((plane.extents(), &plane.origin[..], plane.range), (&[11, 9, 6][..], &[-2, 0, 0][..], [0.0, 510.0]));
    app.get_by_label("Slice along k").set_value_accesskit(2.0);
    app.settle();
    assert_eq!(app.colour([-2, 0]), [100; 3]);
    app.set_view(|view| view.range = Some([200.0, 205.0]));
    assert_eq!(app.colour([-1, 0]), [51; 3]);

    app.send(Command::ShowFunc("out".into()));
    app.click("Channel and range");
    app.click("  1  ");
    app.click("Fit to the data");
    assert_eq!(app.model().document.view.range, Some([0.0, 3120.0]));
    assert_eq!(app.colour([0, 4]), [123; 3]);
    app.shoot_menu("levels", Some("Channel and range"));
}

#[test]
fn one_dimension_is_a_plot_and_none_is_a_number() {
    let mut app =
        App::open("wave(x) = sin(f32(x) / 9) * exp(-f32(x) / 90)\ntotal() = 42\noutput wave[256]\noutput total[]");
    app.get_by_label("Plot").hover();
    app.settle();
    assert!(app.shows("(121)  0.2") || app.shows("(120)  0.1"));
    app.shoot("plot");
    app.send(Command::ShowFunc("total".into()));
    app.get_by_label("42");
}

#[test]
fn the_wipe_has_the_input_on_its_left() {
    let mut app = App::open("input img: u8[W, H, 3]\nf(x, y, c) = 255 - img(x, y, c)\noutput f[W, H, 3]");
    let after = app.colour([300, 200]);
    app.click("Before and after");
    let line = app.viewport().center();
    app.drag(&[line, line + vec2(40.0, 0.0), line + vec2(100.0, 0.0)]);
    assert_eq!(app.colour([300, 200]), after.map(|level| 255 - level));
    app.set_view(|view| (view.zoom, view.centre) = (None, None));
    app.shoot("wipe");
}

#[test]
fn the_picture_is_saved_as_it_is_seen_and_the_values_whole() {
    let mut app = App::open("f(x, y, c) = f32(x + c) / 5\noutput f[6, 5, 3]");
    app.set_view(|view| view.channel = Some(1));
    app.click("Save and export");
    app.click("Save as PNG");
    let (name, png) = app.saved();
    let image = image::load_from_memory(&png).unwrap();
    assert_eq!((&*name, image.width(), image.height(), &image.as_bytes()[..3]), ("f.png", 6, 5, &[51, 102, 153][..]));

    app.click("Save and export");
    app.click("Save as .npy");
    let (name, npy) = app.saved();
    assert!(name == "f.npy" && npy.starts_with(b"\x93NUMPY") && npy.ends_with(&1.4f32.to_le_bytes()));
}

/// One of the runtime's test files, as the input of a pipeline.
fn with_file(source: &str, name: &str) -> App {
    let path = format!("{}/../core/files/tests/formats/described/{name}", env!("CARGO_MANIFEST_DIR"));
    let mut app = App::open(source);
    app.send(Command::Receive(
        File { name: name.into(), path: None, bytes: std::fs::read(path).unwrap().into() }.into(),
    ));
    app
}

const COPY: &str = "input img: f32[W, H, 3]\nf(x, y, c) = img(x, y, c)\noutput f[W, H, 3]\n";

#[test]
fn colour_is_shown_as_the_tags_say_and_saved_with_them() {
    for (name, expected) in [
        ("prophoto_16bit.tif", [201, 77, 56]),
        ("p3_code_points.png", [217, 69, 51]),
        ("linear_gamma.png", [128; 3]),
        ("half_clear_white.exr", [255; 3]),
        ("p3_photo.jpg", [217, 69, 51]),
    ] {
        let mut app = with_file(COPY, name);
        let shown = app.colour([2, 2]);
        // What is half clear has the squares behind it.
        let tolerance = if name.ends_with("exr") { 20 } else { 1 };
        assert!(
            shown.iter().zip(expected).all(|(shown, level)| shown.abs_diff(level) <= tolerance),
            "{name}: {shown:?}"
        );
        if name == "p3_photo.jpg" {
            app.click("Save and export");
            app.click("Save as PNG");
            assert!(app.saved().1.windows(4).any(|chunk| chunk == b"iCCP"));
            app.set_view(|view| view.channel = Some(0));
            assert_eq!(app.colour([2, 2]), [201; 3]);
        }
    }
}

#[test]
fn left_out_transparency_is_shown_and_saved_or_laid_over_white() {
    let mut app = with_file(&format!("{COPY}g(x, y, c) = img(x, y, c) / 5\noutput g[W / 2, H, 3]"), "cutout.png");
    let [red, green, _] = app.colour([0, 0]);
    assert!(red.abs_diff(green) < 20 && app.colour([8, 8]) == [20; 3], "the hidden magenta shows");
    app.click("Save and export");
    app.click("Save as PNG");
    assert_eq!(image::load_from_memory(&app.saved().1).unwrap().as_bytes()[..4], [255, 0, 255, 0]);
    app.set_view(|view| view.func = Some("g".into()));
    assert_eq!(app.colour([0, 0]), [51; 3]);
}

#[test]
fn wide_integers_and_values_that_are_no_numbers_are_read_and_saved() {
    let mut app = App::open("f(x, y) = (u64(x) << 62) + 1\noutput f[4, 5]");
    let position = app.aim([3, 2]);
    app.hover_at(position);
    app.settle();
    assert!(app.shows("(3, 2)  13835058055282163713"));
    app.set_view(|view| view.zoom = Some(64.0));
    app.shoot("wide-values");
    ["Save and export", "Save as .npy"].into_iter().for_each(|label| app.click(label));
    assert!(app.saved().1.ends_with(&((3_u64 << 62) + 1).to_le_bytes()));

    let row = |app: &mut App| {
        ["Save and export", "Save as PNG"].into_iter().for_each(|label| app.click(label));
        image::load_from_memory(&app.saved().1).unwrap().into_luma8().into_raw()[..4].to_vec()
    };
    ["Save and export", "Save as PNG"].into_iter().for_each(|label| app.click(label));
    assert!(app.shows("Nothing was saved") && app.world.get().saved.is_empty());
    app.shoot("too-wide");
    ["Channel and range", "Fit to the data", "Channel and range"].into_iter().for_each(|label| app.click(label));
    assert_eq!(row(&mut app), [0, 85, 170, 255]);
    assert!(!app.shows("Nothing was saved"));
    app.set_view(|view| view.range = None);
    app.edit("param z: f32 = 0\nf(x, y) = select(x == 3, 0.2, f32(x - 1) / z)\noutput f[4, 5]");
    assert_eq!(row(&mut app), [0, 0, 255, 51]);
    app.edit("param z: f32 = 0\nf(x) = select(x % 40 == 20, z / z, sin(f32(x) / 9))\noutput f[100]");
    assert!(app.screenshot().pixels().any(|pixel| pixel[0] > 200 && pixel[1] < 150 && pixel[2] > 200));
    app.shoot("plot-gaps");
}

#[test]
fn the_last_good_picture_stays_and_is_marked() {
    let mut app = App::open("f(x, y) = 0.0\noutput f[30, 20]");
    for (source, kind) in [
        ("f(x, y) = missing\noutput f[30, 20]", DiagnosticKind::Name),
        ("f(x, y) = require(x < 1, 1.0, \"too wide\")\noutput f[30, 20]", DiagnosticKind::Requirement),
        ("f(x, y) = 1.0\noutput f[100000, 100000]", DiagnosticKind::Limit),
    ] {
        app.edit(source);
        assert!(app.model().results.problems().any(|problem| problem.diagnostic.kind == kind), "{source}");
        assert!(app.shows("Stale") && (100..180).contains(&app.colour([3, 3])[0]), "{source}");
    }
    app.shoot("stale");
    app.edit("f(x, y) = 1.0\noutput f[30, 20]");
    assert!(!app.shows("Stale") && app.colour([3, 3]) == [255; 3]);
}
