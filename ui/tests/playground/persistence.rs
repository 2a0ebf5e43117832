//! Links, drafts and files: nothing that was typed is lost, and nothing hangs twice.

use egui::{Key, Modifiers};
use egui_kittest::kittest::Queryable;
use tintype_runtime::ParamValue;
use tintype_runtime::link::Link;
use tintype_ui::Start;
use tintype_ui::model::{BlockReason, Command, NewDocument, Tab};
use tintype_ui::platform::{File, HistoryEntry};

use crate::app::{App, FakePlatform, address_of};

const GREY: &str = "param k: f32 = 0.2 in 0.0..=1.0\nf(x, y) = k\noutput f[30, 20]";
const WHITE: &str = "# All white.\nf(x, y) = 1.0\noutput f[30, 20]";

fn started(start: Start, world: &FakePlatform) -> App {
    let mut app = App::start(start, world.clone());
    app.settle();
    app
}

fn with_file() -> App {
    started(Start::File(NewDocument { path: Some("a.tin".into()), ..Link::new(GREY).into() }), &FakePlatform::default())
}

#[test]
fn the_address_holds_what_is_on_screen() {
    let mut app = App::open(GREY);
    app.send(Command::SetParam { name: "k".into(), value: Some(ParamValue::Number(0.4)) });
    app.click("Console");
    let position = app.aim([3, 4]);
    app.drag(&[position]);
    let fragment = app.address().fragment;

    let mut other = App::visit(&HistoryEntry::new(&fragment), &FakePlatform::default());
    assert_eq!(*other.model().document, *app.model().document);
    assert_eq!((other.model().view.tab, &other.model().view.picked), (Tab::Console, &app.model().view.picked));
    assert_eq!(other.colour([9, 9]), [102; 3]);

    let mut embedded = started(Start::Embed(fragment), &FakePlatform::default());
    assert!(embedded.shows("Value of k") && embedded.shows("Picture") && !embedded.shows("Gallery"));
    embedded.shoot("embed");
}

#[test]
fn a_cut_off_link_is_explained_and_left_in_the_address() {
    let url = Link::new(GREY).url("").unwrap();
    let cut = HistoryEntry::new(&url[..url.len() - 9]);
    let mut app = App::visit(&cut, &FakePlatform::default());
    assert!(app.shows("cut off") && app.address() == cut);
    assert_eq!(app.model().document.source, tintype_examples::FIRST.source);
    app.shoot("cut-off");
    app.click("Dismiss");
    assert!(!app.shows("cut off"));
}

#[test]
fn a_draft_outlives_a_reload_and_an_example() {
    let mut first = App::open(GREY);
    let stale = first.address();
    first.edit(WHITE);
    first.playground().close();
    let mut app = App::visit(&stale, &first.world);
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
fn a_file_is_saved_and_followed_and_a_conflict_is_the_user_s_to_settle() {
    let path = || "a.tin".into();
    let mut app = with_file();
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
    assert_eq!(app.world.get().saved, [("a.tin".to_owned(), b"# mine".to_vec())]);
    assert!(!app.model().document.is_modified());
}

#[test]
fn saving_never_overwrites_a_text_that_the_user_has_not_seen() {
    let mut app = with_file();
    app.edit("# mine");
    let save = |app: &mut App, on_disk: &[u8]| {
        app.world.get().disk.insert("a.tin".into(), on_disk.into());
        app.key_press_modifiers(Modifiers::COMMAND, Key::S);
        app.settle();
        app.world.get().saved.pop().is_some()
    };
    assert!(!save(&mut app, b"# caf\xe9") && app.shows("a.tin was not saved"));
    // Before the watcher has seen the change, and again while its question is open.
    assert!(!save(&mut app, b"# theirs") && !save(&mut app, b"# theirs"));
    app.click("Keep mine");
    assert!(save(&mut app, b"# theirs") && !app.shows("Use Save as"));
}

#[test]
fn loading_a_changed_file_keeps_the_edited_text_as_a_draft() {
    let mut app = with_file();
    app.edit("# Mine");
    app.send(Command::ChangedOnDisk { path: "a.tin".into(), text: WHITE.into() });
    app.click("Load it");
    assert!(app.source() == WHITE && app.model().document.is_in_file());
    app.click("Drafts");
    app.click("Open Mine");
    assert_eq!(app.source(), "# Mine");
}

#[test]
fn a_save_that_ends_late_does_not_give_its_file_to_the_next_document() {
    let mut app = App::open(GREY);
    let opened = app.model().document.id;
    app.send(Command::open(Link::new(WHITE)));
    app.send(Command::Saved { document_id: opened, path: "grey.tin".into(), text: GREY.into() });
    assert!(app.model().document.file.is_none());
}

#[test]
fn a_file_is_decoded_as_on_the_command_line() {
    let mut app = App::open(GREY);
    let wide: Vec<u8> = format!("\u{feff}{WHITE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, source) in [(&b"# caf\xe9"[..], GREY), (&wide, WHITE)] {
        app.world.get().picked = Some(File { name: "b.tin".into(), path: None, bytes: bytes.into() });
        app.key_press_modifiers(Modifiers::COMMAND, Key::O);
        app.settle();
        assert_eq!((app.source(), app.shows("Nothing was opened")), (source, source == GREY));
    }
}

#[test]
fn work_that_would_stall_the_device_waits_for_a_yes() {
    let mut app = App::open(GREY);
    app.edit("f(x, y) = sum(sin(f32(x * i + y)) for i in 0..20000)\noutput f[4000, 4000]");
    assert!(matches!(app.model().results.blocked, Some(BlockReason::Estimate(time)) if time.as_secs() > 60));
    assert!(app.shows("Run anyway"));
    app.shoot("slow");
    app.edit(WHITE);
    assert!(!app.shows("Run anyway") && app.colour([1, 1]) == [255; 3]);
}

#[test]
fn a_run_that_never_ended_is_not_started_again_unasked() {
    let mut hung = App::start(Start::Address(address_of(&Link::new(WHITE))), FakePlatform::default());
    // The first job parses, and the second runs.
    hung.frame();
    hung.step();
    assert!(!std::mem::take(&mut hung.world.get().tasks).is_empty());

    let mut app = started(Start::Resume, &hung.world);
    assert!(app.shows("didn't finish") && app.model().results.run.is_none());
    app.click("Run anyway");
    assert_eq!(app.colour([1, 1]), [255; 3]);
    assert!(started(Start::Resume, &app.world).model().results.run.is_some());
}
