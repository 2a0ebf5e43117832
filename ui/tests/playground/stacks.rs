//! Several files as one input, and files that are no images.

use std::path::Path;
use std::sync::Arc;

use egui::DroppedFile;
use tintype_ui::platform::File;

use crate::app::App;

const BURST: &str = "input guide: u8[GW, GH, 3]\ninput burst: u8[W, H, 3, N]\ninput gain: u8[1] = [1]
    firsts(n) = burst(0, 0, 0, n) * gain(0)\noutput firsts[N]";

#[derive(Debug)]
struct Dropped(&'static str, String);

impl DroppedFile for Dropped {
    fn path(&self) -> &Path {
        Path::new(self.0)
    }

    fn bytes(&self) -> Result<Vec<u8>, String> {
        Ok(self.1.clone().into())
    }
}

fn pixel(name: &'static str, grey: u8) -> Dropped {
    Dropped(name, format!("P2 1 1 255 {grey}"))
}

fn drop_files(app: &mut App, files: impl IntoIterator<Item = Dropped>) {
    files.into_iter().for_each(|file| app.input_mut().dropped_files.push(Arc::new(file)));
    app.settle();
}

fn output(app: &App) -> Vec<u8> {
    pollster::block_on(app.model().current_run().unwrap().outputs[0].read()).unwrap().bytes().to_vec()
}

#[test]
fn dropped_files_go_to_the_input_that_suits_them_in_natural_order() {
    let mut app = App::open(BURST);
    drop_files(&mut app, [pixel("f10.pgm", 10), pixel("f2.pgm", 2), pixel("f1.pgm", 1)]);
    assert_eq!(output(&app), [1, 2, 10]);
    drop_files(&mut app, [Dropped("gain.csv", "gain\r\n3\r\n".into())]);
    assert_eq!(output(&app), [3, 6, 30]);
    app.shoot("stack");
    app.edit(&BURST.replace("burst", "frames"));
    assert_eq!(output(&app), [3, 6, 30]);
    app.click("Share");
    assert!(app.shows("3 files can't travel"));
}

#[test]
fn several_files_are_picked_and_one_that_differs_is_named() {
    let mut app = App::open(BURST);
    let file = |Dropped(name, text)| File { name: name.into(), path: None, bytes: text.as_bytes().into() };
    let pick = |app: &mut App, second| {
        app.world.get().picked = Some(file(pixel("b.pgm", 7)));
        app.world.get().also_picked = vec![file(second)];
        app.click("Open a file for burst");
    };
    pick(&mut app, pixel("a.pgm", 4));
    assert_eq!(output(&app), [4, 7]);
    pick(&mut app, Dropped("wide.pgm", "P2 2 1 255 0 0".into()));
    assert!(app.model().results.problems().any(|problem| problem.diagnostic.message.contains("wide.pgm")));
}

#[test]
fn photographs_are_not_taken_for_channels_and_as_stored_reads_a_file_again() {
    let source = "input img: u16[W, H, 3]\nf() = img(0, 0, 0)\noutput f[]";
    let mut app = App::open(source);
    drop_files(&mut app, [pixel("a.pgm", 1), pixel("b.pgm", 2), pixel("c.pgm", 3)]);
    assert!(app.shows("no input for 3 files") && app.model().document.own_files.is_empty());
    drop_files(&mut app, [pixel("a.pgm", 5)]);
    assert_eq!(output(&app), [5, 5]);
    app.edit(&source.replace("3]", "3] as stored"));
    assert_eq!(output(&app), [5, 0]);
}
