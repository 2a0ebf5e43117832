//! Nothing replaces text that couldn't be stored without asking, and the address decides what a page opens.

use egui::{Event, Key, Modifiers, ViewportCommand, ViewportId};
use egui_kittest::kittest::Queryable;
use tintype_runtime::ParamValue;
use tintype_runtime::link::{Link, Photo, Sample};
use tintype_ui::engine::InputSource;
use tintype_ui::model::{Command, InspectorTab, Tab};
use tintype_ui::platform::{File, HistoryEntry};

use crate::app::{App, FakePlatform, PHONE, address_of};

const QUESTION: &str = "Your text is not saved";

fn text(title: &str) -> String {
    format!("# {title}\nf(x, y) = 1.0\noutput f[9, 9]")
}

fn entry(title: &str) -> HistoryEntry {
    address_of(&Link::new(text(title)))
}

fn source_in(entry: &HistoryEntry) -> String {
    Link::parse(&entry.fragment).unwrap().source
}

/// It has the draft "Stored", and "Mine" was typed after storage filled up.
fn with_full_storage() -> App {
    let mut app = App::open(&text("First"));
    app.edit(&text("Stored"));
    app.send(Command::open(Link::new(text("Second"))));
    assert!(app.playground().may_leave());
    app.world.get().is_full = true;
    app.edit(&text("Mine"));
    app
}

#[test]
fn with_storage_full_every_way_to_another_text_asks_first() {
    let ways: [fn(&mut App); 5] = [
        |app| ["Drafts", "Open Stored"].into_iter().for_each(|label| app.click(label)),
        |app| ["File", "New"].into_iter().for_each(|label| app.click(label)),
        |app| app.follow(&entry("Link")),
        |app| {
            app.click("Gallery");
            app.get_by_label_contains("1. A gradient").click();
            app.settle();
        },
        |app| {
            app.world.get().picked = Some(File { name: "a.tin".into(), path: None, bytes: b"# A"[..].into() });
            ["File", "Open…"].into_iter().for_each(|label| app.click(label));
        },
    ];
    let mut app = with_full_storage();
    for way in ways {
        app.edit(&text("Mine"));
        assert!(app.shows("storage is full") && !app.playground().may_leave());
        way(&mut app);
        app.click("Keep editing");
        assert_eq!([app.source(), &source_in(&app.address())], [&text("Mine"); 2]);
        way(&mut app);
        app.click("Discard it");
        assert!(app.source() != text("Mine") && app.source() == source_in(&app.address()));
        assert!(app.playground().may_leave());
    }
}

#[test]
fn with_storage_full_arriving_by_another_link_asks_first() {
    let mut first = with_full_storage();
    first.playground().close();
    let mut app = App::visit(&entry("Link"), &first.world);
    assert!(app.shows(QUESTION) && app.source() == text("Mine") && app.address() == entry("Link"));
    app.shoot("unsaved");
    app.click("Keep editing");
    assert_eq!(source_in(&app.address()), text("Mine"));
    assert_eq!(app.world.get().history, [entry("Link")], "Back still leads to the link");
}

#[test]
fn a_draft_that_is_gone_and_cannot_be_written_again_is_unsaved() {
    let mut app = App::open(&text("First"));
    app.edit(&text("Mine"));
    app.world.get().stored.clear();
    app.world.get().is_full = true;
    app.send(Command::open(Link::new(text("Next"))));
    assert!(app.shows(QUESTION));
}

#[test]
fn with_storage_blocked_typed_text_is_still_guarded_after_a_reload() {
    let world = FakePlatform::default();
    world.get().is_blocked = true;
    let mut app = App::visit(&entry("Link"), &world);
    assert!(!app.shows("storage is blocked") && app.playground().may_leave());
    // Faster than the address follows.
    for title in ["M", "Mine"] {
        app.playground().handle().send(Command::Edit(text(title)));
        app.step();
    }
    assert!(!app.playground().may_leave());

    let mut app = App::visit(&app.address(), &world);
    assert!(app.shows("storage is blocked") && app.source() == text("Mine") && !app.playground().may_leave());
    app.send(Command::open(Link::new(text("Example"))));
    assert!(app.shows(QUESTION));
}

#[test]
fn closing_the_window_asks_first_and_a_file_settles_it() {
    let is_closing =
        |app: &App| app.output().viewport_output[&ViewportId::ROOT].commands.contains(&ViewportCommand::Close);
    for answer in ["Discard it", "Save as…"] {
        let mut app = with_full_storage();
        for (answer, closes) in [("Keep editing", false), (answer, true)] {
            assert!(!app.playground().may_quit());
            app.settle();
            app.get_by_label(answer).click();
            (0..4).for_each(|_| _ = app.frame());
            assert_eq!(is_closing(&app), closes);
        }
        assert!(app.playground().may_quit());
        assert_eq!(app.world.get().saved.len(), usize::from(answer != "Discard it"));
    }
}

#[test]
fn going_back_shows_the_link_of_that_entry() {
    let world = FakePlatform::default();
    let mut first = App::visit(&entry("B"), &world);
    first.edit(&text("B, edited"));
    first.playground().close();
    let back = first.address();
    App::visit(&entry("C"), &world).playground().close();

    let mut app = App::visit(&back, &world);
    assert_eq!([app.source(), &source_in(&app.address())], [&text("B, edited"); 2]);
    app.edit(&text("B, edited again"));
    assert_eq!(world.get().stored.keys().filter(|key| key.contains("draft")).count(), 1);
}

#[test]
fn a_link_of_a_later_format_is_never_overwritten() {
    let later = HistoryEntry::new("#v2.abc");
    let mut first = App::open(&text("First"));
    first.edit(&text("Mine"));
    first.follow(&later);
    let mut app = App::visit(&first.address(), &first.world);
    assert!(app.shows("a later Tintype") && app.address() == later && app.source() == text("Mine"));
    app.edit(&text("More"));
    assert_eq!((source_in(&app.address()), app.world.get().history.clone()), (text("More"), vec![later]));
}

#[test]
fn restoring_a_pinned_text_leaves_another_document_s_draft_alone() {
    let pinned = "input img: u8[W, H, 3]\nparam k: u8 = 0\nf(x, y) = img(x, y, 0) + k\noutput f[20, 20]";
    let mut app = App::open(pinned);
    app.send(Command::SetInput { name: "img".into(), data: Some(InputSource::Sample(Sample::Photo(Photo::Chelsea))) });
    app.send(Command::SetParam { name: "k".into(), value: Some(ParamValue::Number(3.0)) });
    let compare = |app: &mut App| app.send(Command::ShowTab(Tab::Inspector(InspectorTab::Compare)));
    app.use_fast_clock();
    compare(&mut app);
    app.click("Pin this version");
    let before = Link::clone(&app.model().document);
    app.send(Command::open(Link::new(text("Other"))));
    app.edit(&text("Mine"));
    compare(&mut app);
    app.click("Restore its text");
    assert_eq!(*app.model().document, before);
    app.click("Drafts");
    app.click("Open Mine");
    assert_eq!(app.source(), text("Mine"));
}

#[test]
fn an_edit_made_while_the_editor_is_hidden_can_be_undone() {
    let mut app = App::open(&text("First"));
    app.set_size(PHONE);
    app.send(Command::open(Link::new(text("Second"))));
    app.edit(&text("Written by a panel"));
    app.click("Edit");
    app.get_by_label_contains("Undo").click();
    app.settle();
    assert_eq!(app.source(), text("Second"));
}

#[test]
fn keys_that_come_in_one_slow_frame_reach_their_own_fields() {
    let mut app = App::open("# soft");
    app.click("Pipeline");
    let key = |modifiers, key| Event::Key { key, physical_key: None, pressed: true, repeat: false, modifiers };
    app.input_mut().events.extend([
        key(Modifiers::CTRL, Key::H),
        Event::Text("soft".into()),
        key(Modifiers::NONE, Key::Tab),
        Event::Text("smooth".into()),
        key(Modifiers::NONE, Key::Enter),
    ]);
    app.settle();
    assert_eq!(app.source(), "# smooth");
}
