//! What is saved or copied is of the text, the params and the data on screen, or is refused.

use egui_kittest::kittest::{NodeT, Queryable};
use tintype_runtime::link::Link;
use tintype_runtime::{Backend, DeviceOptions};
use tintype_ui::model::{Command, InspectorTab, Tab};
use tintype_ui::platform::File;

use crate::app::App;
use crate::inputs::own_image;

const INVERT: &str = "input img: u8[W, H]\nf(x, y) = 255 - img(x, y)\noutput f[W, H]";

fn save(app: &mut App, entry: &str) -> Option<(String, Vec<u8>)> {
    app.click("Save and export");
    app.click(entry);
    app.world.get().saved.pop()
}

fn is_enabled(app: &App, label: &str) -> bool {
    !app.get_by_label(label).accesskit_node().is_disabled()
}

#[test]
fn an_earlier_run_s_picture_or_code_is_not_saved() {
    let spoilers: [fn(&mut App); 3] = [
        |app| app.send(Command::Receive(File { bytes: b"no image"[..].into(), ..own_image("bad.png") }.into())),
        |app| app.edit(&format!("{INVERT} $")),
        |app| app.edit("f(x, y) = sum(sin(f32(x * i + y)) for i in 0..20000)\noutput f[4000, 4000]"),
    ];
    let mut app = App::open("");
    for spoil in spoilers {
        app.send(Command::open(Link::new(INVERT)));
        assert!(save(&mut app, "Save as PNG").is_some());
        spoil(&mut app);
        for entry in ["Save as PNG", "Save as .npy"] {
            assert!(save(&mut app, entry).is_none() && app.shows("Nothing was saved"));
            app.click("Dismiss");
        }
        app.click("Save and export");
        assert!(!is_enabled(&app, "WebGPU shaders"));
        app.click("Save and export");
    }
    save(&mut app, "Save as PNG");
    app.shoot("not-saved");
}

#[test]
fn the_cpu_saves_what_the_gpu_does() {
    let mut app =
        App::open("input img: u8[W, H]\nparam n: i32 = 0 from frame\nf(x, y) = img(x, y) + u8(n)\noutput f[W, H]");
    app.click("Step");
    let expected = save(&mut app, "Save as PNG").unwrap();
    app.send(Command::UseDevice(DeviceOptions { backend: Backend::Cpu, ..Default::default() }));
    app.click("Step");
    assert_eq!(app.model().current_picture().unwrap().plane.extents(), [600, 400]);
    assert!(save(&mut app, "Save as PNG").unwrap() == expected);
}

#[test]
fn the_code_tab_hands_over_this_text_s_code_or_nothing() {
    let mut app = App::open("before(x) = x\noutput before[9]");
    app.send(Command::ShowTab(Tab::Inspector(InspectorTab::Code)));
    let mut link = Link::new("after(x) = x\noutput after[9]");
    link.view.tab = Some("code".into());
    app.playground().handle().send(Command::open(link));
    let mut copies = Vec::new();
    for _ in 0..12 {
        app.frame();
        if let Some(button) = app.query_by_label("Copy") {
            button.click();
        }
        copies.push(std::mem::take(&mut app.world.get().copied));
    }
    assert!(copies.iter().any(|code| code.contains("after")) && !copies.iter().any(|code| code.contains("before")));

    app.edit("after(x) = $");
    assert!(!is_enabled(&app, "Copy") && !is_enabled(&app, "Save the WGSL"));
}

#[test]
fn nothing_is_called_copied_unless_the_clipboard_took_it() {
    let mut app = App::open(INVERT);
    app.click("Device");
    for refuses in [true, false] {
        app.world.get().refuses_copies = refuses;
        app.click("Share");
        assert_eq!((app.shows("Link copied"), app.shows("Copy the link")), (!refuses, refuses));
        if refuses {
            app.shoot_menu("share-refused", Some("Share"));
        }
        app.click("Copy code to embed");
        assert_eq!(app.shows("iframe was copied"), !refuses);
        app.click("Copy as JSON");
        assert_eq!(app.shows("report was copied"), !refuses);
    }
}

#[test]
fn a_browser_s_workers_keep_a_file_s_tags_and_transparency() {
    // One entry: the camera's maker.
    let exif = b"II*\0\x08\0\0\0\x01\0\x0f\x01\x02\0\x04\0\0\0Tin\0\0\0\0\0";
    let (mut bytes, mut info) = (Vec::new(), png::Info::with_size(2, 1));
    (info.color_type, info.exif_metadata) = (png::ColorType::Rgba, Some(exif[..].into()));
    let mut writer = png::Encoder::with_info(&mut bytes, info).unwrap().write_header().unwrap();
    writer.write_image_data(&[10, 20, 30, 40, 50, 60, 70, 255]).unwrap();
    writer.finish().unwrap();

    let mut app = App::open("input img: u8[W, H, 3]\nf(x, y, c) = 255 - img(x, y, c)\noutput f[W, H, 3]");
    app.world.get().is_browser = true;
    app.send(Command::Receive(File { name: "own.png".into(), path: None, bytes: bytes.into() }.into()));
    let saved = save(&mut app, "Save as PNG");
    crate::save_screenshot("saved-in-a-browser", || app.screenshot());
    let (_, saved) = saved.unwrap();
    assert!(saved.windows(4).any(|bytes| bytes == b"Tin\0"));
    assert_eq!(
        image::load_from_memory(&saved).unwrap().into_rgba8().as_raw(),
        &[245, 235, 225, 40, 205, 195, 185, 255]
    );
    let questions = app.world.get().questions.concat();
    assert!(questions.contains("Decode") && questions.contains("Encode"));
}
