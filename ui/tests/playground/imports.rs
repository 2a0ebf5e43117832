//! Imported files and standard modules in the editor, and pipelines whose Funcs depend on a slider.

use egui::{Event, Key, Modifiers};
use tintype_runtime::ParamValue;
use tintype_runtime::link::Link;
use tintype_ui::Start;
use tintype_ui::model::{Command, NewDocument};
use tintype_ui::platform::File;

use crate::app::{App, FakePlatform};

const MAIN: &str =
    "# Toned\nimport \"lib/tone.tin\"\nimport nn\n\nf(x, y) = nn.relu(tone.curve(x / 8.0))\noutput f[8, 8]\n";
const TONE: &str = "# Bends `v`.\ndef curve(v) = v * v\n";

fn link() -> Link {
    Link { imports: [("lib/tone.tin".into(), TONE.into())].into(), ..Link::new(MAIN) }
}

fn type_text(app: &mut App, text: &str) {
    app.event(Event::Text(text.into()));
    app.settle();
}

fn go_to_definition(app: &mut App, word: &str) {
    app.send(Command::Reveal(MAIN.rfind(word)));
    app.key_press(Key::F12);
    app.settle();
}

fn tone(app: &App) -> Option<&str> {
    app.model().document.imports.get("lib/tone.tin").map(String::as_str)
}

#[test]
fn a_missing_file_is_created_edited_kept_in_the_draft_and_removed() {
    let mut app = App::open(MAIN);
    app.shoot("import-missing");
    app.click("Create lib/tone.tin");
    type_text(&mut app, "def curve(v) = w");
    assert!(app.shows("Error on line 1 of lib/tone.tin"));
    app.shoot("import-error");
    app.send(Command::EditImport { path: "lib/tone.tin".into(), text: Some(TONE.into()) });
    assert_eq!(app.model().current_picture().err(), None);
    let drafts = app.world.get().stored.clone().into_iter().filter(|(key, _)| key.starts_with("tintype-draft-"));
    assert_eq!(drafts.filter(|(_, record)| record.contains("v * v")).count(), 1);

    app.click("Remove this file");
    app.click("Remove lib/tone.tin and its text");
    assert!(tone(&app).is_none() && app.shows("Create lib/tone.tin"));
    app.send(Command::DropText(NewDocument { name: Some("tone.tin".into()), ..Link::new(TONE).into() }));
    assert_eq!((app.source(), tone(&app)), (MAIN, Some(TONE)));
}

#[test]
fn a_definition_opens_its_file_and_a_standard_module_is_read_only() {
    let mut app = App::open("");
    app.send(Command::open(link()));
    go_to_definition(&mut app, "curve");
    type_text(&mut app, "my_");
    assert_eq!(tone(&app), Some(&*TONE.replace("curve", "my_curve")));
    app.key_press_modifiers(Modifiers::COMMAND, Key::Z);
    app.settle();

    go_to_definition(&mut app, "relu");
    type_text(&mut app, "x");
    assert!(app.shows("<std>/nn.tin") && app.shows("can't be edited") && app.model().document.has_same_text(&link()));
    app.shoot("standard-module");
    app.click("Close this module");
    assert!(!app.shows("<std>/nn.tin"));
}

#[test]
fn a_shared_link_holds_only_the_files_that_are_imported() {
    let mut app = App::open("f(x) = x\noutput f[4]");
    app.world.get().picked = Some(File { name: "tone.tin".into(), path: None, bytes: TONE.as_bytes().into() });
    app.click("File");
    app.click("Import a file…");
    assert!(app.source().starts_with("import \"tone.tin\"\n"));
    app.send(Command::EditImport { path: "private.tin".into(), text: Some("let key = 1".into()) });
    app.click("Share");
    assert_eq!(Link::parse(&app.world.get().copied).unwrap().imports, [("tone.tin".into(), TONE.into())].into());
}

#[test]
fn imports_follow_the_disk_and_are_saved_over_no_unseen_text() {
    let opening = NewDocument { path: Some("a.tin".into()), ..link().into() };
    let mut app = App::start(Start::File(opening), FakePlatform::default());
    let (path, theirs) = ("lib/tone.tin".to_owned(), "def curve(v) = v");
    app.send(Command::ImportChangedOnDisk { file: "a.tin".into(), path: path.clone(), text: theirs.into() });
    assert!(tone(&app) == Some(theirs) && app.model().document.is_in_file());

    app.send(Command::EditImport { path: path.clone(), text: Some(TONE.into()) });
    app.world.get().disk.insert(path.clone().into(), b"# unseen".into());
    let mut save = || {
        app.send(Command::Save { save_as: false });
        (app.world.get().saved.iter().any(|saved| saved.0 == path), app.model().document.is_in_file())
    };
    assert_eq!([save(), save()], [(false, false), (true, true)]);
}

#[test]
fn a_slider_that_decides_the_structure_changes_the_funcs() {
    let mut app = App::open(
        "param depth: i32 = 1 in 0..=4\nlevel[0](x) = x\nrepeat j in 1..=depth { level[j](x) = 2 * level[j - 1](x) }\n\
         f(x) = level[depth](x)\noutput f[2]",
    );
    for depth in [3, 0, 3] {
        app.send(Command::SetParam { name: "depth".into(), value: Some(ParamValue::integer(depth)) });
        let run = app.model().current_run().unwrap();
        let values = pollster::block_on(run.outputs[0].read()).unwrap();
        assert_eq!(values.as_slice::<i32>().unwrap(), [0, 1 << depth]);
    }
    app.send(Command::ShowFunc("level[2]".into()));
    assert_eq!(app.model().current_picture().unwrap().name, "level[2]");
}
