//! Keys and the wheel, as a pipeline reads them.

use egui::{Event, Key, Modifiers, MouseWheelSource, MouseWheelUnit, TouchPhase, vec2};
use egui_kittest::kittest::Queryable;

use crate::app::App;

const STEERED: &str = "param left: bool = false from key.left\nparam space: bool = false from key.space
    param one: bool = false from key[1]\nparam gear: i32 = 5 in 0..=7 from wheel
    f(x, y) = u8(100 * i32(left) + 20 * i32(space) + 10 * i32(one) + gear)\noutput f[30, 20]";

impl App {
    fn first_value(&self) -> u8 {
        let run = self.model().results.run.as_ref().unwrap();
        pollster::block_on(run.outputs[0].read()).unwrap().bytes()[0]
    }

    fn turn_wheel(&mut self, unit: MouseWheelUnit, amount: f32, modifiers: Modifiers) {
        let (phase, source) = (TouchPhase::Move, MouseWheelSource::Unknown);
        self.event(Event::MouseWheel { unit, delta: vec2(0.0, amount), modifiers, phase, source });
        self.settle();
    }
}

fn key_event(key: Key, place: Key, pressed: bool) -> Event {
    Event::Key { key, physical_key: Some(place), pressed, repeat: false, modifiers: Modifiers::NONE }
}

#[test]
fn keys_reach_a_pipeline_only_while_the_picture_has_the_focus() {
    let mut app = App::open(STEERED);
    let set = |app: &mut App, key, place, pressed| {
        app.event(key_event(key, place, pressed));
        app.settle();
        app.first_value()
    };
    assert_eq!([true, false].map(|pressed| set(&mut app, Key::Num1, Key::Num1, pressed)), [5, 5]);
    assert!(app.shows("Click the picture to use the keys"));
    app.shoot("steering");

    app.click("Picture");
    let view = app.model().document.view.clone();
    assert_eq!(set(&mut app, Key::ArrowLeft, Key::ArrowLeft, true), 105);
    assert_eq!(set(&mut app, Key::Space, Key::Space, true), 125);
    assert_eq!(set(&mut app, Key::Num1, Key::Num1, true), 135);
    // Shift has come between the press and the release.
    assert_eq!(set(&mut app, Key::Exclamationmark, Key::Num1, false), 125);
    assert_eq!(app.model().document.view, view, "the viewer neither pans, picks nor zooms");
    assert_eq!(set(&mut app, Key::ArrowRight, Key::ArrowRight, true), 125);
    assert_ne!(app.model().document.view.centre, view.centre, "a key that isn't read is the viewer's");

    assert_eq!(set(&mut app, Key::Tab, Key::Tab, true), 5);
    assert!(!app.get_by_label("Picture").is_focused());
}

#[test]
fn a_tap_between_two_frames_counts_once() {
    let mut app = App::open(
        "param a: bool = false from key.a\ninput taps: u8[2, 1] = [[0, 0]] from f
         f(x, y) = taps(x, y) + u8(a)\noutput f[2, 1]",
    );
    app.click("Picture");
    app.set_view(|view| view.pick = None);
    app.get_by_label("Play").click_accesskit();
    (0..3).for_each(|_| _ = app.frame());
    app.get_by_label("Picture").focus();
    (0..3).for_each(|_| _ = app.frame());
    app.input_mut().events.extend([true, false].map(|pressed| key_event(Key::A, Key::Q, pressed)));
    (0..6).for_each(|_| _ = app.frame());
    assert!(app.model().is_playing());
    assert_eq!(app.first_value(), 1);
}

#[test]
fn the_wheel_counts_notches_within_the_range_and_zooms_only_with_ctrl() {
    let mut app = App::open(STEERED);
    app.turn_wheel(MouseWheelUnit::Line, 1.0, Modifiers::NONE);
    assert_eq!(app.first_value(), 5, "the pointer is elsewhere");
    let middle = app.get_by_label("Picture").rect().center();
    app.hover_at(middle);
    for (unit, amount, expected) in [
        (MouseWheelUnit::Line, -2.0, 3),
        (MouseWheelUnit::Point, 120.0, 4),
        (MouseWheelUnit::Line, 50.0, 7),
        (MouseWheelUnit::Point, -53.0, 6),
    ] {
        app.turn_wheel(unit, amount, Modifiers::NONE);
        assert_eq!((app.first_value(), app.model().document.view.zoom), (expected, None));
    }
    app.turn_wheel(MouseWheelUnit::Line, 1.0, Modifiers::COMMAND);
    assert!(app.first_value() == 6 && app.model().document.view.zoom.is_some());

    app.click("Picture");
    app.key_press(Key::PageDown);
    app.settle();
    assert_eq!(app.first_value(), 5);
}
