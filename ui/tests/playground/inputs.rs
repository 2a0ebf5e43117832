use std::io::Cursor;

use egui::{Event, Key, Modifiers};
use egui_kittest::kittest::Queryable;
use image::{ImageFormat, Rgb, RgbImage};
use tintype_runtime::link::{Link, Pattern, Sample};
use tintype_runtime::{DiagnosticKind, ParamValue};
use tintype_ui::engine::InputSource;
use tintype_ui::model::Command;
use tintype_ui::platform::{File, HistoryEntry};

use crate::app::{App, FakePlatform};

const COUNTER: &str = "param n: i32 = 0 from frame
    param px: i32 = 0 from pointer.x
    param held: bool = false from pointer.down
    input state: u8[40, 30] from next
    next(x, y) = select(held && x == px, u8(200), n == 0, u8(0), state(x, y) + 1)
    output next[40, 30]";

pub fn own_image(name: &str) -> File {
    let mut png = Cursor::new(Vec::new());
    RgbImage::from_pixel(9, 7, Rgb([10, 20, 30])).write_to(&mut png, ImageFormat::Png).unwrap();
    File { name: name.into(), path: None, bytes: png.into_inner().into() }
}

#[test]
fn sliders_and_switches_set_params_until_their_declarations_change() {
    let source = |default: u8| {
        format!(
            "param level: u8 = {default} in 1..200\nparam invert: bool = false\nparam free: f32 = 1.5
             f(x, y) = select(invert, 255 - level, level)\noutput f[30, 20]"
        )
    };
    let mut app = App::open(&source(9));
    let rail = app.get_by_role_and_label(egui::Role::Slider, "level").rect();
    app.drag(&[rail.center(), rail.right_center()]);
    assert_eq!(app.colour([1, 1]), [199; 3]);
    app.get_by_role_and_label(egui::Role::CheckBox, "invert").click();
    app.settle();
    assert_eq!(app.colour([1, 1]), [56; 3]);
    app.shoot("params");

    app.edit(&source(5));
    assert_eq!(app.colour([1, 1]), [250; 3]);
    app.click("Reset invert");
    assert_eq!(app.colour([1, 1]), [5; 3]);
}

#[test]
fn a_link_s_params_are_brought_within_their_ranges() {
    let mut link = Link::new("param k: u8 = 1 in 0..=9\nf(x, y) = k\noutput f[9, 9]");
    link.params = [("k".into(), ParamValue::Number(1e9)), ("gone".into(), ParamValue::Bool(true))].into();
    let mut app = App::open("");
    app.send(Command::open(link));
    assert_eq!(app.colour([1, 1]), [9; 3]);
}

#[test]
fn an_input_takes_a_sample_generated_data_or_the_user_s_file() {
    let mut app = App::open("input img: u8[W, H, 3]\nf(x, y, c) = img(x, y, c)\noutput f[W, H, 3]");
    let extents = |app: &App| app.model().results.picture.as_ref().unwrap().plane.extents().to_vec();
    assert_eq!(extents(&app), [600, 400, 3]);
    for (sample, expected) in [("Chelsea", [451, 300, 3]), ("Checkers", [256, 256, 3])] {
        app.click("Data for img");
        app.click(sample);
        assert_eq!(extents(&app), expected);
    }
    app.world.get().picked = Some(own_image("mine.png"));
    app.click("Open a file for img");
    assert_eq!((extents(&app), app.colour([1, 1])), (vec![9, 7, 3], [10, 20, 30]));

    app.edit("input photo: u8[W, H, 3]\nf(x, y, c) = photo(x, y, 2 - c)\noutput f[W, H, 3]");
    assert_eq!(app.colour([1, 1]), [30, 20, 10]);
    app.click("Share");
    assert!(app.shows("mine.png can't travel"));
    app.shoot("share");
    let link = app.world.get().copied.clone();
    let mut app = App::visit(&HistoryEntry::new(link), &FakePlatform::default());
    assert!(app.shows("own data for") && extents(&app) == [600, 400, 3]);

    app.send(Command::Receive(File { bytes: b"no image".as_slice().into(), ..own_image("notes.txt") }.into()));
    assert!(app.model().results.problems().any(|problem| problem.diagnostic.kind == DiagnosticKind::File));
}

#[test]
fn a_sample_follows_its_input_to_a_new_name_and_goes_with_it() {
    let source = |name: &str| format!("input {name}: u8[W, H, 3]\nf(x, y, c) = {name}(x, y, c)\noutput f[W, H, 3]");
    for (sample, expected) in [("Chelsea", [451, 300, 3]), ("Checkers", [256, 256, 3])] {
        let mut app = App::open(&source("img"));
        app.click("Data for img");
        app.click(sample);
        app.edit(&source("photo"));
        assert_eq!(app.model().results.picture.as_ref().unwrap().plane.extents(), expected);
        assert_eq!(app.model().document.inputs.keys().collect::<Vec<_>>(), ["photo"]);
        app.edit("f(x, y) = u8(x)\noutput f[9, 9]");
        assert!(app.model().document.inputs.is_empty());
    }
}

#[test]
fn a_simulation_plays_steps_and_restarts_on_the_device() {
    let mut app = App::open(COUNTER);
    app.click("Step");
    app.click("Step");
    assert_eq!(app.colour([5, 5]), [2; 3]);
    // An edit computes the same frame again, from the same state.
    app.edit(&COUNTER.replace("+ 1", "+ 10"));
    assert_eq!(app.colour([5, 5]), [11; 3]);

    let before = app.model().device.activity();
    app.get_by_label("Play").click();
    assert!((0..20).all(|_| app.frame()));
    app.click("Pause");
    let (after, frame_state) = (app.model().device.activity(), app.model().results.run.as_ref().unwrap().frame_state);
    assert!(frame_state.frame > 15 && frame_state.seconds > 0.3, "{frame_state:?}");
    assert_eq!(app.colour([5, 5]), [(1 + 10 * (frame_state.frame - 1)) as u8; 3]);
    assert_eq!((after.uploads, after.downloads), (before.uploads, before.downloads));
    assert!(after.allocations - before.allocations <= 2, "{before:?} to {after:?}");
    app.shoot("animation");

    app.click("Restart");
    assert_eq!(app.colour([5, 5]), [0; 3]);
}

#[test]
fn the_pointer_is_in_the_picture_s_pixels() {
    let mut app = App::open(COUNTER);
    let pos = app.aim([7, 3]);
    app.hover_at(pos);
    app.drag_at(pos);
    app.settle();
    assert_eq!(app.screenshot().get_pixel(pos.x as u32, pos.y as u32).0, [200, 200, 200, 255]);
}

#[test]
fn a_number_changes_only_when_another_is_typed() {
    let mut app = App::open(
        "param k: f32 = 0.123456 in 0.0..=1.0\nparam n: i32 = 12 in 10..=20\nf(x, y) = k * n\noutput f[9, 9]",
    );
    let type_keys = |app: &mut App, keys: &str| {
        keys.chars().for_each(|key| app.event(Event::Text(key.into())));
        app.key_press(Key::Enter);
        app.settle();
    };
    app.click("Value of k");
    app.click("Params");
    app.get_by_role_and_label(egui::Role::Slider, "k").focus();
    for _ in 0..2 {
        app.key_press(Key::Tab);
        app.settle();
    }
    assert!(app.model().document.params.is_empty());

    for (name, keys, expected) in
        [("k", "0.1235", 0.1235), ("k", "0.765432", 0.765432), ("k", "7", 1.0), ("n", "15", 15.0)]
    {
        app.click(&format!("Value of {name}"));
        type_keys(&mut app, keys);
        assert_eq!(app.model().document.params[name], ParamValue::Number(expected));
    }

    app.set_view(|view| view.range = Some([0.123456, 1.0]));
    app.click("Channel and range");
    app.click("Lowest value");
    app.click("Highest value");
    assert_eq!(app.model().document.view.range, Some([0.123456, 1.0]));
}

#[test]
fn undo_brings_back_the_data_and_the_params_of_a_text() {
    let mut app = App::open(
        "input a: u8[W, H, 3]\ninput b: u8[W, H, 3]\ninput c: u8[9]\nparam k: u8 = 0 in 0..=9
         f(x, y, z) = a(x, y, z) + b(x, y, z) + k + c(0)\noutput f[W, H, 3]",
    );
    let zeros = InputSource::Sample(Sample::Pattern(Pattern::Zeros));
    for (name, origin) in
        [("a", InputSource::File(own_image("a.png"))), ("b", InputSource::File(own_image("b.png"))), ("c", zeros)]
    {
        app.send(Command::SetInput { name: name.into(), data: Some(origin) });
    }
    app.send(Command::SetParam { name: "k".into(), value: Some(ParamValue::Number(5.0)) });
    let state = |app: &App| (Link::clone(&app.model().document), app.model().document.own_files.clone());
    let before = state(&app);
    for pasted in [
        "f(x, y) = 1.0\noutput f[9, 9]",
        "input other: u8[W, H, 3]\nparam k: u8 = 1\nf(x, y) = other(x, y, 0) + k\noutput f[W, H]",
    ] {
        app.click("Pipeline");
        app.key_press_modifiers(Modifiers::COMMAND, Key::A);
        app.event(Event::Paste(pasted.into()));
        app.settle();
        assert!(app.source() == pasted && app.model().document.params.is_empty());
        app.key_press_modifiers(Modifiers::COMMAND, Key::Z);
        app.settle();
        assert_eq!(state(&app), before);
    }
    assert_eq!(app.colour([1, 1]), [25, 45, 65]);
}

#[test]
fn every_click_on_step_is_a_frame_however_slow_the_runs() {
    let mut app = App::open(COUNTER);
    for (buttons, frame) in [(&["Step"; 5][..], 5), (&["Step", "Restart", "Step", "Step"], 2)] {
        for button in buttons {
            app.get_by_label(button).click();
            app.step();
        }
        app.settle();
        assert_eq!(app.colour([5, 5]), [frame; 3]);
    }
}

#[test]
fn what_is_drawn_on_a_paused_simulation_stays() {
    let mut app = App::open(COUNTER);
    app.click("Step");
    let start = app.aim([7, 3]);
    // All of the stroke is made before any run of it ends, and then the pointer moves on.
    app.drag(&[start, start + egui::vec2(32.0, 0.0), start + egui::vec2(64.0, 0.0)]);
    app.hover_at(start + egui::vec2(128.0, 0.0));
    app.settle();
    let row = |app: &mut App| [7, 8, 9, 11].map(|x| app.colour([x, 3])[0]);
    assert_eq!((row(&mut app), app.shows("frame 1 ")), ([200, 1, 200, 200], true));
    app.click("Step");
    assert_eq!(row(&mut app), [201, 2, 201, 201]);

    let position = app.aim([8, 3]);
    app.drag(&[position]);
    app.edit(&COUNTER.replace("+ 1", "+ 10"));
    assert_eq!(row(&mut app), [211, 210, 211, 211]);
    app.click("Restart");
    assert_eq!(row(&mut app), [0; 4]);
}

#[test]
fn a_64_bit_param_is_exact_in_its_field_and_in_the_link() {
    let mut app = App::open("param seed: u64 = 9007199254740993\nf() = seed\noutput f[]");
    app.click("Value of seed");
    app.click("Params");
    assert!(app.model().document.params.is_empty());
    for (keys, expected) in [("9007199254740995", 9007199254740995), ("99999999999999999999", u64::MAX)] {
        app.click("Value of seed");
        keys.chars().for_each(|key| app.event(Event::Text(key.into())));
        app.key_press(Key::Enter);
        app.settle();
        App::visit(&HistoryEntry::new(app.address().fragment), &FakePlatform::default())
            .get_by_label(&expected.to_string());
    }
}
