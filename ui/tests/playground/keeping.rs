//! Links, drafts and files: nothing that was typed is lost, and nothing hangs twice.

use std::time::Duration;

use egui::{Key, Modifiers};
use egui_kittest::kittest::Queryable;
use tintype_runtime::link::Link;
use tintype_ui::Start;
use tintype_ui::model::{Command, HeldBack, Opening, Tab};

use crate::app::{App, Bench};

const GREY: &str = "param k: f32 = 0.2 in 0.0..=1.0\nf(x, y) = k\noutput f[30, 20]";
const WHITE: &str = "# All white.\nf(x, y) = 1.0\noutput f[30, 20]";

fn started(start: Start, outside: &Bench) -> App {
    let mut app = App::start(start, outside.clone());
    app.settle();
    app
}

#[test]
fn the_address_holds_what_is_on_screen() {
    let mut app = App::open(GREY);
    app.send(Command::SetParam { name: "k".into(), value: Some(0.4) });
    app.click("Console");
    let place = app.aim([3, 4]);
    app.drag(&[place]);
    let fragment = app.outside.get().fragment.clone();

    let mut other = started(Start::Link(fragment.clone()), &Bench::default());
    assert_eq!(other.model().document.link, app.model().document.link);
    assert_eq!((other.model().view.tab, &other.model().view.picked), (Tab::Console, &app.model().view.picked));
    assert_eq!(other.colour([9, 9]), [102; 3]);

    let mut embedded = started(Start::Embed(fragment), &Bench::default());
    assert!(embedded.shows("Value of k") && embedded.shows("Picture") && !embedded.shows("Gallery"));
    embedded.shoot("embed");
}

#[test]
fn a_cut_off_link_is_explained_and_left_in_the_address() {
    let url = Link::new(GREY).url("").unwrap();
    let mut app = started(Start::Link(url[..url.len() - 9].into()), &Bench::default());
    assert!(app.shows("cut off") && app.outside.get().fragment.is_empty());
    assert_eq!(app.model().document.source, tintype_examples::FIRST.source);
    app.shoot("cut-off");
    app.click("Dismiss");
    assert!(!app.shows("cut off"));
}

#[test]
fn a_draft_outlives_a_reload_and_an_example() {
    let mut first = App::open(GREY);
    let stale = first.outside.get().fragment.clone();
    first.edit(WHITE);
    first.state_mut().as_mut().unwrap().close();
    let mut app = started(Start::Return(stale), &first.outside);
    assert_eq!(app.model().document.source, WHITE);

    app.click("Gallery");
    app.shoot("gallery");
    app.get_by_label_contains("1. A gradient").click();
    app.settle();
    assert_ne!(app.model().document.source, WHITE);
    app.click("Drafts");
    app.shoot("drafts");
    app.click("Open All white");
    assert_eq!(app.model().document.source, WHITE);
}

#[test]
fn full_storage_is_reported_and_unsaved_text_is_not_replaced_unasked() {
    let mut app = App::open(GREY);
    app.outside.get().is_full = true;
    app.edit(WHITE);
    assert!(app.shows("storage is full"));
    for (answer, source) in [("Keep editing", WHITE), ("Discard it", GREY)] {
        app.send(Command::open(Link::new(GREY)));
        app.shoot("unsaved");
        app.click(answer);
        assert_eq!(app.model().document.source, source);
    }
}

#[test]
fn a_file_is_saved_and_followed_and_a_conflict_is_the_user_s_to_settle() {
    let path = || "a.tin".into();
    let mut app = started(Start::File(Opening { link: Link::new(GREY), path: Some(path()) }), &Bench::default());
    app.send(Command::ChangedOnDisk { path: path(), text: WHITE.into() });
    assert_eq!(app.colour([1, 1]), [255; 3]);

    app.edit("# mine");
    app.send(Command::ChangedOnDisk { path: path(), text: GREY.into() });
    assert_eq!(app.model().document.source, "# mine");
    app.shoot("conflict");
    app.click("Keep mine");
    assert!(app.shows("a.tin (edited)"));
    app.key_press_modifiers(Modifiers::COMMAND, Key::S);
    app.settle();
    assert_eq!(app.outside.get().saved, [("a.tin".to_owned(), b"# mine".to_vec())]);
    assert!(!app.model().document.is_modified());
}

#[test]
fn work_that_would_stall_the_device_waits_for_a_yes() {
    let mut app = App::open(GREY);
    app.edit("f(x, y) = sum(sin(f32(x * i + y)) for i in 0..20000)\noutput f[4000, 4000]");
    assert!(matches!(app.model().results.held_back, Some(HeldBack::Estimate(time)) if time.as_secs() > 60));
    assert!(app.shows("Run anyway"));
    app.shoot("slow");
    app.edit(WHITE);
    assert!(!app.shows("Run anyway") && app.colour([1, 1]) == [255; 3]);
}

#[test]
fn a_run_that_never_ended_is_not_started_again_unasked() {
    let mut hung = App::start(Start::Link(Link::new(WHITE).url("").unwrap()), Bench::default());
    hung.step();
    assert_eq!(std::mem::take(&mut hung.outside.get().tasks).len(), 1);

    let mut app = started(Start::Resume, &hung.outside);
    assert!(app.shows("didn't finish") && app.model().results.run.is_none());
    app.click("Run anyway");
    assert_eq!(app.colour([1, 1]), [255; 3]);
    assert!(started(Start::Resume, &app.outside).model().results.run.is_some());
}

#[test]
fn after_a_slow_compile_the_next_waits_for_a_pause_in_the_typing() {
    let mut app = App::open(GREY);
    let mut now = app.outside.get().now;
    app.outside.get().is_browser = true;
    app.outside.get().clock = Some(Box::new(move || {
        now += Duration::from_millis(100);
        now
    }));
    app.edit(WHITE);
    let mut outside = app.outside.get();
    outside.now = outside.clock.take().unwrap()();
    drop(outside);
    let run = |app: &App| app.model().results.run.as_ref().unwrap().source.to_string();
    for keys in 1..10 {
        app.state().as_ref().unwrap().host().send(Command::Edit(WHITE.to_owned() + &" ".repeat(keys)));
        app.step();
        app.outside.get().now += Duration::from_millis(150);
        assert!(app.outside.get().tasks.is_empty());
    }
    app.settle();
    assert_eq!(run(&app), app.model().document.source);
}
