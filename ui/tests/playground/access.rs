//! The keyboard alone, the tree that a screen reader gets, and fingers.

use egui::accesskit::{Action, ActionData, ActionRequest, Live, NodeId, TextPosition, TextSelection, TreeId};
use egui::{Event, Key, Modifiers, PointerButton, Pos2, Role, TouchDeviceId, TouchId, TouchPhase, Vec2, vec2};
use egui_kittest::kittest::{AccessKitNode, NodeT, Queryable};
use tintype_runtime::ParamValue;
use tintype_ui::model::{Command, Notice, Tab};

use crate::app::{App, PHONE, WIDE};

const SIDEWAYS: Vec2 = vec2(844.0, 390.0);
const DIMMER: &str = "param k: f32 = 0.5 in 0.0..=2.0\nf(x, y) = k * x / 30.0\noutput f[30, 20]\n";

fn many_params() -> String {
    (0..16).map(|at| format!("param p{at}: f32 = 0.5 in 0.0..=1.0\n")).collect::<String>() + DIMMER
}

fn press(app: &mut App, modifiers: Modifiers, key: Key) {
    app.key_press_modifiers(modifiers, key);
    app.settle();
}

fn tab(app: &mut App) -> String {
    press(app, Modifiers::NONE, Key::Tab);
    focused(app)
}

fn write(app: &mut App, text: &str) {
    app.event(Event::Text(text.into()));
    app.settle();
}

/// The name of the focused control.
fn focused(app: &App) -> String {
    app.get_by(|node| node.is_focused()).accesskit_node().label().unwrap_or_default()
}

fn focus(app: &mut App, role: Role, name: &str) {
    app.get_by_role_and_label(role, name).focus();
    app.settle();
}

fn param(app: &App, name: &str) -> Option<f64> {
    app.model().document.params.get(name).copied().map(ParamValue::to_f64)
}

fn on_a_phone(source: &str, size: Vec2) -> App {
    let mut app = App::open(source);
    tintype_ui::theme::enlarge_for_touch(&app.ctx);
    app.set_size(size);
    app.settle();
    app
}

/// Puts a finger down at `from`, moves it in steps, and lifts it at rest.
fn swipe(app: &mut App, from: Pos2, by: Vec2) {
    let touch = |phase, pos| Event::Touch { device_id: TouchDeviceId(0), id: TouchId(1), phase, pos, force: None };
    let button = |pos, pressed| Event::PointerButton {
        pos,
        button: PointerButton::Primary,
        pressed,
        modifiers: Modifiers::NONE,
    };
    let mut frames =
        vec![vec![touch(TouchPhase::Cancel, from)], vec![button(from, true), touch(TouchPhase::Start, from)]];
    for at in [0.1, 0.5, 1.0, 1.0].map(|part| from + part * by) {
        frames.push(vec![Event::PointerMoved(at), touch(TouchPhase::Move, at)]);
    }
    frames.push(vec![button(from + by, false), Event::PointerGone, touch(TouchPhase::End, from + by)]);
    for events in frames {
        app.input_mut().events.extend(events);
        app.frame();
    }
    app.settle();
}

/// Tabs from `start` round to the first control, and gives the names on the way. It must miss none.
fn walk(app: &mut App, start: &str) -> Vec<String> {
    focus(app, Role::Button, start);
    let is_control = |node: &AccessKitNode| node.data().supports_action(Action::Focus) && !node.is_disabled();
    let all: Vec<_> = app.query_all_by(is_control).map(|node| node.accesskit_node().id()).collect();
    let id = |app: &App| app.get_by(|node| node.is_focused()).accesskit_node().id();
    let first = all.iter().position(|&it| it == id(app)).unwrap();
    let step = |expected| {
        let name = tab(app);
        assert!(!name.is_empty() && id(app) == expected, "at `{name}` in {:?}", app.model().view.tab);
        name
    };
    all[first + 1..].iter().chain(&all[..1]).copied().map(step).collect()
}

#[test]
fn tab_reaches_every_control_of_every_tab_in_reading_order_and_each_has_a_name() {
    let mut app = App::open(DIMMER);
    app.use_fast_clock();
    assert_eq!(tab(&mut app), "Gallery");
    let names = walk(&mut app, "Gallery");
    let expected = ["Edit", "Dark theme", "Share", "Pipeline", "Shown Func", "Save and export", "Picture"];
    let expected = expected.into_iter().chain(["Inputs", "Device", "Enlarge", "k", "Value of k", "Gallery"]);
    let places: Vec<_> = expected.map(|name| names.iter().position(|it| it == name).expect(name)).collect();
    assert!(places.is_sorted(), "{names:?}");
    for shown in Tab::all().filter(|tab| !matches!(tab, Tab::Source | Tab::Inputs)) {
        app.send(Command::ShowTab(shown));
        assert!(walk(&mut app, "Enlarge").len() > 1, "{shown:?} has nothing to focus");
    }
    assert_eq!(app.source(), DIMMER);
}

#[test]
fn tab_indents_in_the_editor_until_escape() {
    let mut app = App::open(DIMMER);
    focus(&mut app, Role::MultilineTextInput, "Pipeline");
    write(&mut app, " ");
    assert_eq!(tab(&mut app), "Pipeline");
    let indented = app.source().to_owned();
    assert!(indented.starts_with("  "));
    press(&mut app, Modifiers::NONE, Key::Escape);
    assert_eq!(tab(&mut app), "Resize panel");
    assert_eq!(app.source(), indented);

    let before = app.get_by_label("Picture").rect().left();
    press(&mut app, Modifiers::NONE, Key::ArrowRight);
    assert!(app.get_by_label("Picture").rect().left() > before && focused(&app) == "Resize panel");
}

#[test]
fn the_focus_comes_back_from_menus_and_dialogs_and_survives_a_banner() {
    let mut app = App::open(DIMMER);
    focus(&mut app, Role::Button, "Zoom");
    for last in [Key::Enter, Key::Escape] {
        press(&mut app, Modifiers::NONE, Key::Enter);
        assert_eq!(tab(&mut app), "Fit");
        press(&mut app, Modifiers::NONE, last);
        assert!(focused(&app) == "Zoom" && app.query_by_label("Fit").is_none());
    }
    focus(&mut app, Role::Button, "Gallery");
    press(&mut app, Modifiers::NONE, Key::Enter);
    assert_eq!(focused(&app), "Close");
    press(&mut app, Modifiers::NONE, Key::Escape);
    assert_eq!(focused(&app), "Gallery");

    focus(&mut app, Role::Slider, "k");
    app.send(Command::Notify(Notice::error("It went wrong.")));
    assert_eq!(focused(&app), "k");
    assert_eq!(app.get_by_label("It went wrong.").accesskit_node().live(), Live::Assertive);
}

#[test]
fn the_focus_is_drawn_and_scrolls_into_view() {
    let mut app = App::open(&many_params());
    assert!(app.get_by_label("Value of k").rect().top() > WIDE.y);
    focus(&mut app, Role::SpinButton, "Value of k");
    let field = app.get_by_label("Value of k").rect();
    assert!(field.bottom() < WIDE.y);
    let accent = tintype_ui::theme::Palette::for_mode(false).accent.to_array();
    assert_eq!(app.screenshot().get_pixel(field.center().x as u32, field.top() as u32 + 1).0, accent);
    crate::save_screenshot("focus", || app.screenshot());
}

#[test]
fn keys_move_a_slider_and_undo_and_find_work_from_there() {
    let mut app = App::open(DIMMER);
    app.edit(&format!("{DIMMER}# more"));
    focus(&mut app, Role::Slider, "k");
    for (key, expected) in [(Key::ArrowRight, 0.51), (Key::PageDown, 0.41), (Key::End, 2.0), (Key::Home, 0.0)] {
        press(&mut app, Modifiers::NONE, key);
        assert_eq!(param(&app, "k"), Some(expected));
    }
    press(&mut app, Modifiers::COMMAND, Key::Z);
    assert_eq!(app.source(), DIMMER);

    app.send(Command::ShowTab(Tab::Console));
    for (size, shown) in [(PHONE, Tab::Source), (WIDE, Tab::Console), (PHONE, Tab::Source)] {
        app.set_size(size);
        app.settle();
        assert_eq!((focused(&app).as_str(), app.model().view.tab), ("Pipeline", shown));
    }
    app.click("Inputs");
    app.click("Value of k");
    press(&mut app, Modifiers::COMMAND, Key::F);
    assert_eq!(focused(&app), "Find");
}

#[test]
fn a_screen_reader_gets_the_text_by_line_and_character_and_can_edit_it() {
    let mut app = App::open("let é = 1\r\nf(x) = sqr\r\noutput f[4]");
    focus(&mut app, Role::MultilineTextInput, "Pipeline");
    let editor = |app: &App| app.get_by_label("Pipeline").accesskit_node().data().clone();
    let (target_node, runs): (NodeId, _) =
        (app.get_by_label("Pipeline").accesskit_node().locate().0, editor(&app).children().to_vec());
    let act = |app: &mut App, action, data| {
        let request = ActionRequest { action, target_tree: TreeId::ROOT, target_node, data: Some(data) };
        app.event(Event::AccessKitActionRequest(request));
        app.settle();
    };
    let select = |app: &mut App, row: usize, [anchor, focus]: [usize; 2]| {
        let [anchor, focus] = [anchor, focus].map(|character_index| TextPosition { node: runs[row], character_index });
        act(app, Action::SetTextSelection, ActionData::SetTextSelection(TextSelection { anchor, focus }));
    };

    select(&mut app, 0, [4, 5]);
    let node = app.get_by_label("Pipeline").accesskit_node();
    assert_eq!(node.document_range().text(), "let é = 1\nf(x) = sqr\noutput f[4]");
    assert_eq!(node.text_selection().unwrap().text(), "é");
    let line = node.text_selection_focus().unwrap().forward_to_line_start();
    let mut range = line.to_degenerate_range();
    range.set_end(line.forward_to_line_end());
    assert_eq!(range.text(), "f(x) = sqr\n");
    assert_eq!(range.bounding_boxes().len(), 1);

    select(&mut app, 1, [9, 10]);
    assert!(editor(&app).invalid().is_some() && editor(&app).description().unwrap().contains("sqr"));
    assert_eq!(app.get_by_label_contains("1 problem. Error on line 2").accesskit_node().live(), Live::Polite);
    act(&mut app, Action::ReplaceSelectedText, ActionData::Value("r".into()));
    let suggestion = app.get_by_role_and_label(Role::ListBoxOption, "sqrt").accesskit_node().locate().0;
    assert_eq!(editor(&app).active_descendant(), Some(suggestion));
    press(&mut app, Modifiers::NONE, Key::Tab);
    act(&mut app, Action::ReplaceSelectedText, ActionData::Value("1.0".into()));
    assert_eq!(app.source(), "let é = 1\r\nf(x) = sqrt(1.0)\r\noutput f[4]");
    assert!(app.shows("No problems."));

    select(&mut app, 1, [8, 8]);
    press(&mut app, Modifiers::COMMAND, Key::I);
    assert_eq!(app.get_by_label_contains("sqrt(").accesskit_node().live(), Live::Polite);
}

#[test]
fn a_number_field_takes_a_decimal_comma_and_says_what_it_cannot_take() {
    let mut app = App::open(&format!("param n: i32 = 5\n{DIMMER}"));
    for (name, typed, value, said) in [
        ("k", "0,75", Some(0.75), None),
        ("k", "much", Some(0.75), Some("much is not a number, so it stays 0.75")),
        ("k", "7", Some(2.0), Some("It can't be 7")),
        ("n", "1,000", None, Some("1,000 is not a whole number")),
    ] {
        app.click(&format!("Value of {name}"));
        write(&mut app, typed);
        press(&mut app, Modifiers::NONE, Key::Enter);
        assert_eq!(param(&app, name), value, "after {typed}");
        assert_eq!(app.shows(said.unwrap_or(", so it ")), said.is_some(), "after {typed}");
    }
    crate::save_screenshot("complaint", || app.screenshot());
}

#[test]
fn a_finger_scrolls_over_params_and_slides_along_them() {
    let mut app = on_a_phone(&many_params(), PHONE);
    let slider = |app: &App| app.get_by_role_and_label(Role::Slider, "p4").rect();
    assert!(slider(&app).height() >= 36.0);
    for from_number in [false, true] {
        let before = slider(&app);
        let from = if from_number {
            app.get_by_label("Value of p4").rect().center()
        } else {
            before.center() + vec2(40.0, 0.0)
        };
        swipe(&mut app, from, vec2(6.0, -80.0));
        assert!(slider(&app).top() < before.top() - 40.0 && app.model().document.params.is_empty());
    }
    let from = app.get_by_role_and_label(Role::Slider, "p8").rect().center();
    swipe(&mut app, from, vec2(150.0, 10.0));
    assert_eq!((param(&app, "p8"), app.model().document.params.len()), (Some(1.0), 1));
}

#[test]
fn a_phone_on_its_side_has_the_picture_beside_the_tabs() {
    let mut app = on_a_phone(DIMMER, SIDEWAYS);
    let picture = app.get_by_label("Picture").rect();
    assert!(picture.width() > 400.0 && picture.height() > 250.0, "{picture}");
    app.click("Edit");
    app.click("Select all");
    app.click("Edit");
    app.click("Cut");
    assert_eq!(app.source(), "");
}
