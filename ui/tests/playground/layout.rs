use egui_kittest::kittest::Queryable;
use tintype_runtime::Backend;
use tintype_ui::Start;
use tintype_ui::model::Tab;

use crate::app::{App, FakePlatform, PHONE};

#[test]
fn a_newcomer_sees_a_photograph_and_on_a_phone_the_source_is_a_tab() {
    let mut app = App::start(Start::Resume, FakePlatform::default());
    app.settle();
    assert_eq!(app.model().results.picture.as_ref().unwrap().plane.extents(), [600, 400, 3]);
    app.shoot("first");
    assert!(app.query_by_label("Source").is_none());
    app.set_size(PHONE);
    app.settle();
    app.click("Source");
    assert_eq!(app.model().view.tab, Tab::Source);
    app.shoot("source");
}

#[test]
fn on_a_phone_the_current_tab_is_in_view() {
    let mut app = App::open("f(x, y) = 0.5\noutput f[30, 20]");
    app.click("Device");
    app.set_size(PHONE);
    app.settle();
    assert!(app.get_by_role_and_label(egui::Role::Tab, "Device").rect().right() < PHONE.x);
}

#[test]
fn the_chosen_theme_is_kept() {
    let mut app = App::open("");
    app.click("Dark theme");
    assert!(app.ctx.global_style().visuals.dark_mode);
    assert_eq!(app.world.get().stored["tintype-theme-v1"], "dark");
}

#[test]
fn the_console_shows_prints() {
    let mut app = App::open("f(x, y) = print_when(y == 0 && x < 3, 0.5, \"at\", x)\noutput f[30, 20]");
    app.click("Console");
    assert!(app.shows("3 lines") && app.shows("0.5 at 2"));
    app.shoot("console");
}

#[test]
fn the_device_panel_reports_copies_and_switches() {
    let mut app = App::open("input img: f32[W, H]\nf(x, y) = img(x, y)\noutput f[W, H]");
    app.click("Device");
    app.click("Enlarge");
    assert!(app.shows("Misses") && app.shows("Compute limits"));
    app.click("Compute limits");
    app.shoot("device");
    app.click("Copy as JSON");
    let report: serde_json::Value = serde_json::from_str(&app.world.get().copied).unwrap();
    assert_eq!(report["kernel_cache"]["misses"], app.model().device.kernel_cache().stats().misses);
    assert!(report["adapters"][0]["limits"]["max_buffer_size"]["value"].is_u64());

    app.click("Switch adapter");
    app.get_by_role_and_label(egui::Role::Button, "CPU").click();
    app.settle();
    app.click("Show the picture");
    assert_eq!(app.model().device.info().backend, Backend::Cpu);
    assert_eq!(app.model().results.picture.as_ref().unwrap().plane.extents(), [600, 400]);
    assert!(app.shows("so the CPU computes the picture"));
    app.shoot("cpu");
}
