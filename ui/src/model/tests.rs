use tintype_runtime::{Device, LimitsChoice};

use super::*;
use crate::worker::Worker;

fn open(source: &str) -> Model {
    let mut model = Model::new(source, Backend::Reference);
    run(&mut model);
    model
}

fn report(request: Request) -> Command {
    let mut worker = Worker::new(&egui::Context::default(), &Device::reference(LimitsChoice::WebGpu));
    Command::Finish(pollster::block_on(worker.run(request)))
}

fn run(model: &mut Model) {
    let request = model.take_request().expect("a run is due");
    model.apply(report(request));
}

fn edit(model: &mut Model, source: &str) {
    model.apply(Command::Edit(source.to_owned()));
}

fn caption(model: &Model) -> &str {
    &model.results.picture.as_ref().expect("there is a picture").caption
}

fn messages(model: &Model) -> String {
    model.results.problems().map(|problem| problem.message.as_str()).collect::<Vec<_>>().join("\n")
}

#[test]
fn the_last_picture_stays_while_the_text_is_broken() {
    let mut model = open("f(x, y) = 0.5\noutput f[3, 2]");
    assert!(model.take_request().is_none());

    edit(&mut model, "f(x, y) = missing\noutput f[4, 2]");
    assert!(model.take_request().is_none());
    assert!(messages(&model).contains("`missing`"));
    assert_eq!((caption(&model), model.results.picture_is_stale), ("f: f32[3, 2]", true));

    edit(&mut model, "f(x, y) = 0.5\noutput f[4, 2]");
    run(&mut model);
    assert_eq!(messages(&model), "");
    assert_eq!((caption(&model), model.results.picture_is_stale), ("f: f32[4, 2]", false));
}

#[test]
fn a_report_on_an_older_text_is_dropped() {
    let mut model = open("f(x, y) = 0.5\noutput f[1, 1]");
    edit(&mut model, "f(x, y) = 0.5\noutput f[2, 1]");
    let overtaken = model.take_request().unwrap();
    edit(&mut model, "f(x, y) = 0.5\noutput f[3, 1]");
    model.apply(report(overtaken));
    assert_eq!(caption(&model), "f: f32[1, 1]");
    run(&mut model);
    assert_eq!(caption(&model), "f: f32[3, 1]");
}

#[test]
fn a_param_keeps_its_value_until_its_declaration_changes() {
    let source = |default: u32, height: u32| {
        format!("param n: i32 = {default} in 1..9\nf(x, y) = print(0.5, n)\noutput f[n, {height}]")
    };
    let mut model = open(&source(2, 1));
    assert_eq!(model.results.knobs[0].range, Some(1.0..=8.0));
    model.apply(Command::SetParam { name: "n".into(), value: 4.8 });
    edit(&mut model, &source(2, 7));
    run(&mut model);
    assert_eq!(caption(&model), "f: f32[5, 7]");
    assert_eq!(model.results.prints.lines[0], "0.5 5");

    edit(&mut model, &source(3, 7));
    run(&mut model);
    assert_eq!(caption(&model), "f: f32[3, 7]");
}

#[test]
fn what_cannot_be_shown_is_explained() {
    for (source, explanation) in [
        ("f(x, y) = require(x < 1, 0.5, \"too wide\")\noutput f[2, 2]", "too wide"),
        ("f(x) = x\noutput f[5]", "not the shape of an image"),
        ("input row: f32[N]\nf(x, y) = row(x)\noutput f[N, 2]", "`row`"),
        ("f(x, y) = 0.5\noutput f[100000, 100000]", "too large"),
        ("f(x, y) = 0.5\noutput f[100000, 1]", "too large"),
    ] {
        let model = open(source);
        assert!(messages(&model).contains(explanation), "{source}: {}", messages(&model));
        assert!(model.results.picture.is_none());
    }
}
