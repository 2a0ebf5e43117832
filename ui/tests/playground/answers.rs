//! The viewer and the inspector answer for what is on the screen, as the command line would.

use std::time::Duration;

use egui::{Role, vec2};
use egui_kittest::kittest::Queryable;
use tintype_runtime::files::{self, Format};
use tintype_runtime::{Array, Backend, Call, DeviceOptions, Limits, ParamValue, Pipeline, Target};
use tintype_ui::model::{Command, InspectorTab, Picked};

use crate::app::App;
use crate::inspector::{labels, open};
use crate::viewer::{SMALL, colour_at};

const STRIPS: &str = "img(x, y) = f32(x * y)
across(x, y) = img(x, y) + img(x + 2, y)
blur(x, y) = across(x, y) + across(x, y + 2)
output blur[32, 16]
schedule {
  blur.split(y, strip, y, 4).gpu_blocks(y).gpu_threads(x)
  across.compute_at(blur, strip).gpu_blocks(y).gpu_threads(x)
}";

fn rows(app: &App) -> Vec<String> {
    labels(app, Role::Row)
}

fn save(app: &mut App, entry: &str) -> Option<Vec<u8>> {
    ["Save and export", entry].into_iter().for_each(|label| app.click(label));
    app.world.get().saved.pop().map(|(_, bytes)| bytes)
}

#[test]
fn exported_code_is_that_of_the_command_beside_it() {
    let source = "input v: f32[N]\nparam n: i32 = 2 in 1..9\nf() = sum(v(i) for i in 0..N / n)\noutput f[]";
    let mut app = open(source, InspectorTab::Code);
    app.send(Command::SetParam { name: "n".into(), value: Some(ParamValue::Number(4.0)) });
    let (pipeline, call) =
        (Pipeline::parse(source).unwrap(), Call::new().size("N", 256).param("n", ParamValue::Number(4.0)));
    for (name, target, limits, options) in [
        ("WGSL", Target::Wgsl, Limits::WEBGPU, "--limits webgpu --target wgsl --out f.wgsl"),
        ("SPIR-V", Target::Spirv, Limits::DESKTOP, "--target spirv --out f.spv"),
        ("CUDA", Target::Cuda, Limits::CUDA, "--target cuda --out f.cu"),
    ] {
        [name, "Copy the command", &format!("Save the {name}")].into_iter().for_each(|label| app.click(label));
        assert_eq!(app.world.get().copied, format!("tintype emit pipeline.tin --size N=256 --param n=4 {options}"));
        assert!(app.saved().1 == pipeline.plan(&call, limits).unwrap().source(target).unwrap(), "{name}");
    }
    app.edit("f(x) = x\noutput f[1024]\nschedule { f.gpu_tile(x, xo, xi, 512) }");
    app.click("WGSL");
    app.get_by_label("tintype emit pipeline.tin --target wgsl --out f.wgsl");
}

#[test]
fn the_footprint_is_of_the_marked_pixel_of_the_slice_in_view() {
    let mut app = open(STRIPS, InspectorTab::Footprint);
    app.set_size(vec2(1280.0, 820.0));
    app.send(Command::Pick(Some(Picked { func: "blur".into(), coordinates: vec![5, 5] })));
    assert_eq!(rows(&app), ["blur | 1×1 | 32×1 | 32×16", "across | 1×3 | 32×3 | 32×18", "img | 3×3 | 34×3 | 34×18"]);
    assert_eq!(labels(&app, Role::ColumnHeader), ["Func", "Pixel", "Workgroup", "Run"]);
    crate::save_screenshot("footprint-1280", || app.screenshot());

    app.click("Profile");
    assert_eq!(Vec::from_iter(rows(&app).iter().map(|row| row.split(" | ").next().unwrap())), ["across", "blur"]);
    app.click("Footprint");

    app.edit(&STRIPS.replace("blur", "soft"));
    assert!(app.shows("soft(5, 5) is in a workgroup"));
    let longer = STRIPS.replace("output blur[", "last(x, y) = blur(x, y) / 2\noutput last[");
    app.edit(&longer.replace("blur.split", "blur.compute_root().split"));
    assert!(app.shows("last(5, 5) is in a workgroup"));
    app.send(Command::ShowFunc("img".into()));
    assert!(app.shows("img(5, 5) is computed within"));

    app.edit("f(x, y, c, k) = f32(x + y + c + k)\noutput f[64, 48, 3, 4]");
    app.set_view(|view| view.slice = vec![2]);
    assert!(app.shows("f(5, 5, 0..=2, 2)") && rows(&app)[0].starts_with("f | 1×1×3×1 | "));
}

#[test]
fn a_pin_keeps_the_frame_on_screen_and_pairs_outputs_by_name() {
    let counter = "param n: i32 = 0 from frame\nf(x, y) = u8(x + n)\noutput f[9, 9]";
    let mut app = open(counter, InspectorTab::Compare);
    // Timing on the GPU would take most of this test's time.
    app.send(Command::UseDevice(DeviceOptions { backend: Backend::Cpu, ..Default::default() }));
    ["Step", "Step", "Pin this version"].into_iter().for_each(|label| app.click(label));
    app.edit(&format!("# A comment\n{counter}"));
    assert!(app.shows("Largest difference: None") && app.shows("The same plan as the pinned one"));
    app.click("Step");
    assert!(app.shows("Largest difference: 1") && app.shows("This is frame 3, against the pinned 2."));

    let both = counter.replace("output f", "g(x, y) = u8(99)\noutput g[9, 9]\noutput f");
    app.click("Pin this one");
    app.edit(&both);
    assert!(app.shows("g is new.") && app.shows("Largest difference, in f: None"));
    app.click("Pin this one");
    app.edit(counter);
    assert!(app.shows("g is gone.") && !app.shows("Every value is the same"));
    crate::save_screenshot("compare-gone", || app.screenshot());
    app.edit(&both.replace("g(", "h(").replace("g[", "h[").replace("99", "90"));
    assert!(app.shows("h is compared with the pinned g.") && app.shows("Largest difference, in h: 9"));
}

#[test]
fn a_device_that_slows_down_gets_no_verdict() {
    let mut app = open("f(x) = x\noutput f[9]", InspectorTab::Compare);
    app.click("Pin this version");
    let mut now = Duration::from_hours(1);
    app.world.get().clock = Some(Box::new(move || {
        now += Duration::from_millis(64);
        now
    }));
    app.edit("f(x) = x + 1\noutput f[9]");
    assert!(app.shows("From 40.0 ms to 64.0 ms") && app.shows("From 64.0 ms to 64.0 ms") && !app.shows("as slow"));

    // Only the current version's timing falls in the busy spell, and then only in part.
    let (mut now, mut looks) = (Duration::from_hours(2), 0);
    app.world.get().clock = Some(Box::new(move || {
        looks += 1;
        now += Duration::from_millis(if looks % 5 == 0 { 40 } else { 64 + looks });
        now
    }));
    app.click("Time them again");
    assert!(app.shows("No verdict: the times overlap"));
}

#[test]
fn on_a_phone_a_profile_takes_little_memory() {
    let mut app = App::open("f(x, y) = f32(x + y)\noutput f[1000, 1000]");
    app.ctx.set_os(egui::os::OperatingSystem::Android);
    app.use_fast_clock();
    let before = app.model().device.activity().allocations;
    app.click("Profile");
    // 16 copies of the output's 4 MB, and a few for the run and the probe. Elsewhere there are 50.
    assert!(app.shows("One run: 40.0 ms") && app.model().device.activity().allocations - before < 28);
}

#[test]
fn signed_integers_are_saved_as_the_command_line_would_or_with_the_reason() {
    let source = "f(x, y) = i16(100 * x - 200)\noutput f[5, 1]";
    let mut app = App::open(source);
    let values = Array::from_vec([5, 1], vec![-200_i16, -100, 0, 100, 200]).unwrap();
    let expected = files::encode(&values, &Pipeline::parse(source).unwrap().outputs()[0], Format::Png).unwrap();
    assert!(save(&mut app, "Save as PNG") == Some(expected) && app.shows("not stretched as on the screen"));
    app.edit(&source.replace("i16", "i32"));
    assert!(save(&mut app, "Save as PNG").is_none() && app.shows("it holds the number -200"));
    app.edit("f(x, y, k) = 100 * x + k\noutput f[5, 5, 6]");
    assert!(
        save(&mut app, "Save as PNG").is_some() && app.shows("with 0 as black and 405 as white, since tintype run")
    );
}

#[test]
fn before_and_after_line_up_at_any_size() {
    let mut app = App::open("input img: u8[W, H, 3]\nf(x, y, c) = img(x, y, c)\noutput f[W, H, 3]");
    app.set_size(SMALL);
    let original = app.colour([420, 260]);
    for (definition, size, pixel) in [
        ("img(2 * x, 2 * y, c)", "W / 2, H / 2", [210, 130]),
        ("img(x + 300, y + 200, c)", "W / 2, H / 2", [120, 60]),
        ("img(x / 2, y / 2, c)", "2 * W, 2 * H", [840, 520]),
    ] {
        app.edit(&format!("input img: u8[W, H, 3]\nf(x, y, c) = 255 - {definition}\noutput f[{size}, 3]"));
        app.set_view(|view| view.wipe = Some(1.0));
        let corner = app.aim(pixel) - vec2(4.0, 4.0);
        assert_eq!(colour_at(&app.screenshot(), corner), original, "{definition}");
    }
}

#[test]
fn in_a_browser_the_device_tab_has_the_browser_s_own_words() {
    let mut app = App::open("");
    let adapter = r#"{"vendor": "nvidia", "architecture": "hopper", "features": ["subgroups"], "limits": {"maxBufferSize": 4096}}"#;
    app.world.get().browser_adapters = Some(format!("[{adapter}]"));
    ["Device", "Enlarge", "Limits", "Copy as JSON"].into_iter().for_each(|label| app.click(label));
    assert!(["nvidia hopper", "subgroups", "maxBufferSize", "4,096"].iter().all(|text| app.shows(text)));
    let report: serde_json::Value = serde_json::from_str(&app.world.get().copied).unwrap();
    assert!(report["browser_adapters"][0]["vendor"] == "nvidia" && report["adapters"][0]["features"].is_null());
    crate::save_screenshot("browser-device", || app.screenshot());
}
