//! A pipeline keeps its file's name where there is no path to keep: in a browser, and in a draft.

use tintype_runtime::link::Link;
use tintype_ui::model::Command;
use tintype_ui::platform::File;

use crate::app::App;

const TEXT: &str = "# Café\nf(x, y) = 0.5\noutput f[4, 4]\n";

fn saved_name(app: &mut App) -> String {
    app.send(Command::Save { save_as: true });
    app.world.get().saved.pop().unwrap().0
}

#[test]
fn a_utf16_file_opens_and_keeps_its_name_through_a_reload_and_in_drafts() {
    let mut app = App::open("f(x) = 1\noutput f[1]");
    let bytes = "\u{feff}".encode_utf16().chain(TEXT.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    app.world.get().is_browser = true;
    app.world.get().picked = Some(File { name: "my blur.tin".into(), path: None, bytes });
    app.click("File");
    app.click("Open…");
    assert_eq!(app.source(), TEXT);
    app.edit(&format!("{TEXT}# edited"));
    assert_eq!(saved_name(&mut app), "my blur.tin");

    app.playground().close();
    let mut app = App::visit(&app.address(), &app.world);
    assert_eq!(saved_name(&mut app), "my blur.tin");
    app.send(Command::open(Link::new("f(x) = 2\noutput f[1]")));
    assert_eq!(saved_name(&mut app), "pipeline.tin");
    app.click("Drafts");
    assert!(app.shows("my blur.tin · "));
    app.click("Open Café");
    assert_eq!(saved_name(&mut app), "my blur.tin");
}
