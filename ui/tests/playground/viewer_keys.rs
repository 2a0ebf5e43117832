//! The viewer and the inspector, by keyboard and by screen reader.

use egui::{Key, Modifiers, Role};
use egui_kittest::kittest::{NodeT, Queryable};
use tintype_ui::model::InspectorTab;

use crate::app::App;
use crate::inspector::open;

fn press(app: &mut App, modifiers: Modifiers, keys: &[Key]) {
    keys.iter().for_each(|&key| app.key_press_modifiers(modifiers, key));
    app.settle();
}

fn focus(app: &mut App, label: &str) {
    app.get_by_label_contains(label).focus();
    app.settle();
}

fn focused(app: &App, role: Role) -> String {
    app.query_all_by_role(role).find(|node| node.is_focused()).unwrap().accesskit_node().label().unwrap()
}

#[test]
fn keys_pan_zoom_pick_and_move_the_wipe() {
    let mut app = App::open("input img: u8[W, H]\nf(x, y) = u8(x + 2 * y) + img(x, y) / 255 * 0\noutput f[W, H]");
    focus(&mut app, "Picture");
    press(&mut app, Modifiers::NONE, &[Key::Enter]);
    press(&mut app, Modifiers::SHIFT, &[Key::ArrowRight, Key::ArrowUp, Key::ArrowUp]);
    assert_eq!(app.model().document.view.pick, Some([301, 198]));
    app.get_by_role_and_label(Role::Status, "Picked (301, 198): 185");
    crate::save_screenshot("picture-focus", || app.screenshot());

    press(&mut app, Modifiers::NONE, &[Key::Num1, Key::Plus, Key::Plus, Key::Plus, Key::Minus]);
    let view = &app.model().document.view;
    assert_eq!((view.zoom, view.centre), (Some(4.0), Some([301.5, 198.5])));
    press(&mut app, Modifiers::NONE, &[Key::ArrowLeft]);
    let [x, y] = app.model().document.view.centre.unwrap();
    assert!((280.0..295.0).contains(&x) && (y - 198.5).abs() < 0.5 && focused(&app, Role::Image) == "Picture");
    press(&mut app, Modifiers::NONE, &[Key::Num0]);
    assert_eq!(app.model().document.view.zoom, None);

    app.click("Before and after");
    focus(&mut app, "Line between before and after");
    let percent = |app: &App| app.get_by_label("Line between before and after").accesskit_node().numeric_value();
    press(&mut app, Modifiers::NONE, &[Key::ArrowRight, Key::ArrowRight]);
    assert_eq!(percent(&app), Some(60.0));
    press(&mut app, Modifiers::NONE, &[Key::Home]);
    assert_eq!(app.model().document.view.wipe, Some(0.0));
    app.get_by_label("Line between before and after").set_value_accesskit(25.0);
    app.settle();
    assert_eq!(app.model().document.view.wipe, Some(0.25));

    app.edit("f(x) = x * x\noutput f[50]");
    focus(&mut app, "Plot");
    press(&mut app, Modifiers::NONE, &[Key::End, Key::ArrowLeft]);
    app.get_by_label("Picked (48): 2304");
}

#[test]
fn keys_reach_the_lines_the_nodes_and_the_rows() {
    let stages: String = (1..=9).map(|n| format!("s{n}(x) = s{}(x) + s{0}(x + 1)\n", n - 1)).collect();
    let source = format!("s0(x) = x\n{stages}output s9[8]\nschedule {{ s3.compute_root(); s6.compute_root() }}");
    let mut app = open(&source, InspectorTab::Loops);
    focus(&mut app, "store s3 ");
    press(&mut app, Modifiers::NONE, &[Key::ArrowDown]);
    assert_eq!(focused(&app, Role::ListItem), "kernel s3:");
    press(&mut app, Modifiers::NONE, &[Key::End]);
    assert!(focused(&app, Role::ListItem).starts_with("s9(...)"));
    assert!(app.get_by_label_contains("s9(...)").rect().bottom() <= crate::app::WIDE.y);
    crate::save_screenshot("loops-focus", || app.screenshot());

    app.click("Graph");
    focus(&mut app, "s9, buffer");
    let node = app.get_by_label("s9, buffer");
    assert!(node.rect().bottom() <= crate::app::WIDE.y);
    assert!(node.accesskit_node().description().unwrap().ends_with("It reads s8."));
    app.get_by_label("Zoom in");

    app.click("Footprint");
    focus(&mut app, "s6 | ");
    assert!(app.get_by_label_contains("s6 | ").accesskit_node().description().unwrap().starts_with("Pixel: s6(4..=7)"));
    assert_eq!(app.get_by_label_contains("s6 | ").query_all_by_role(Role::Cell).count(), 4);
    crate::save_screenshot("row-focus", || app.screenshot());
    press(&mut app, Modifiers::NONE, &[Key::Enter]);
    assert_eq!(app.model().results.picture.as_ref().unwrap().name, "s6");
}
