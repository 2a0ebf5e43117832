//! What an edit compiles, and what shows meanwhile.

use std::time::Duration;

use egui::Pos2;
use egui_kittest::wgpu::{create_render_state, default_wgpu_setup};
use egui_wgpu::RendererOptions;
use tintype_runtime::link::Link;
use tintype_runtime::{Array, Backend, Call, Device, DeviceOptions, LimitsChoice, ParamValue, Pipeline, Wait, files};
use tintype_ui::engine::InputSource;
use tintype_ui::model::{BlockReason, Command, InspectorTab, Tab};
use tintype_ui::platform::File;
use tintype_ui::{Start, Window};

use crate::app::{App, FakePlatform, address_of};

const STAGES: &str = "let gain = 0.5
first(x, y) = sin(f32(x) * 0.3 + y)
second(x, y) = (first(x - 1, y) + first(x + 1, y)) * gain
third(x, y) = second(x, y - 1) - 0.25 * second(x, y + 1)
output third[12, 9]";
const SLOW_EXACT: [&str; 2] = ["MakePlan", "Exact"];

impl App {
    /// It has been left alone for long enough to have a stand-in ready.
    fn warm(source: &str, is_browser: bool) -> Self {
        let world = FakePlatform::default();
        world.get().is_browser = is_browser;
        let mut app = Self::start(Start::Address(address_of(&Link::new(source))), world);
        app.rest();
        app
    }

    fn rest(&mut self) {
        self.settle();
        self.world.get().now += Duration::from_secs(2);
        self.settle();
    }

    /// Goes only as far as the first picture that the command leads to. Gives how many kernels that took, and how many
    /// plans.
    fn until_picture(&mut self, command: Command) -> (u64, usize) {
        let counts = |app: &App| (app.model().device.kernel_cache().stats().misses, app.asked("MakePlan"));
        let serial = |app: &App| app.model().results.picture.as_ref().map(|picture| picture.serial);
        let (before, old) = (counts(self), serial(self));
        self.playground().handle().send(command);
        let has_come = (0..40).any(|_| {
            self.frame();
            serial(self) != old
        });
        assert!(has_come, "no picture came: {:?}", Vec::from_iter(self.model().results.problems()));
        (counts(self).0 - before.0, counts(self).1 - before.1)
    }

    fn type_in(&mut self, source: &str) -> (u64, usize) {
        self.until_picture(Command::Edit(source.into()))
    }

    fn asked(&self, word: &str) -> usize {
        self.world.get().questions.iter().filter(|question| question.contains(word)).count()
    }

    fn is_provisional(&self) -> bool {
        self.model().results.is_provisional
    }

    /// The picture's values must be those that the reference gives for the editor's text.
    #[track_caller]
    fn assert_right(&self) {
        let (model, pipeline) = (self.model(), Pipeline::parse(self.source()).unwrap());
        let run = model.current_run().expect("the text has run");
        let inputs = Vec::from_iter(run.inputs.iter().map(|(name, buffer)| (name, buffer.read().wait().unwrap())));
        let call = inputs.iter().fold(Call::new(), |call, (name, array)| call.input(name, array));
        let call = model.document.params.iter().fold(call, |call, (name, &value)| call.param(name, value));
        let expected = Device::reference(LimitsChoice::Device).run(&pipeline, &call).wait().unwrap().outputs.remove(0);
        let actual = run.outputs[0].read().wait().unwrap();
        assert_eq!(actual.extents(), expected.extents());
        let mut pairs = actual.scalars().zip(expected.scalars());
        assert_eq!(pairs.find(|(actual, expected)| (actual.to_f64() - expected.to_f64()).abs() > 1e-4), None);
    }

    fn problem(&self) -> Option<String> {
        self.model().results.problems().next().map(|problem| problem.diagnostic.message.clone())
    }
}

fn set(name: &str, value: f64) -> Command {
    Command::SetParam { name: name.into(), value: Some(ParamValue::Number(value)) }
}

#[test]
fn a_float_compiles_nothing_and_exact_kernels_follow() {
    for is_browser in [false, true] {
        let mut app = App::warm(STAGES, is_browser);
        for (old, new) in [("0.5", "0.51"), ("0.3", "7.0"), ("0.25", "0.0")] {
            assert_eq!(app.type_in(&app.source().replace(old, new)), (0, 0), "{new}");
            assert!(app.is_provisional() && app.model().current_picture().is_err());
            app.assert_right();
            app.rest();
            assert!(!app.is_provisional() && app.model().current_picture().is_ok());
            app.assert_right();
        }
    }
}

#[test]
fn a_number_that_changes_at_every_frame_is_followed_meanwhile() {
    let mut app = App::warm(STAGES, false);
    let (plans, mut shown) = (app.asked("MakePlan"), Vec::new());
    for step in 0..40 {
        app.playground().handle().send(Command::Edit(STAGES.replace("0.5", &format!("0.5{step}1"))));
        app.frame();
        shown.push(app.model().results.picture.as_ref().unwrap().serial);
    }
    shown.dedup();
    assert!(shown.len() > 30 && app.asked("MakePlan") == plans, "{shown:?}");
    app.settle();
    app.assert_right();
}

#[test]
fn floats_that_shape_the_plan_are_never_stale() {
    let cases = [
        ("f(x) = f32(x)\noutput f[i32(N * 2.0)]", false),
        ("f(x) = sum(f32(x + i) for i in 0..i32(N * 2.0))\noutput f[N]", false),
        ("table t: f32 = [[1, 2.0, 2], [4, 5, 6]]\nf(x) = t(x % 3, x / 3)\noutput f[N]", true),
        ("if 2.0 > 2.5 { f(x) = f32(x) } else { f(x) = f32(-x) }\noutput f[N]", false),
        ("f(x) = f32(x)\noutput f[N]\nschedule { f.gpu_tile(x, xi, i32(N * 2.0)) }", false),
        ("f(x) = v(i32(x / 2.0))\noutput f[N]", false),
        ("f(x) = v(clamp(i32(x / 2.0), 0, N - 1))\noutput f[N]", true),
        ("f(x) = pow(v(x) - 3, 2.0) / 27\noutput f[N]", true),
        ("f(x) = floor(f32(x * 21) / 2.0)\noutput f[N]", true),
        ("f(x) = 0.0\nf(clamp(i32(v(i) * 2.0), 0, N - 1)) += 1.0 for i in 0..N\noutput f[N]", true),
    ];
    let mut app = App::warm(STAGES, false);
    for (text, is_uniform) in cases {
        let text = format!("input v: f32[N] = [0.5, 1.25, 4.5, 0.75, 1.5, 1.75]\n{text}");
        app.send(Command::open(Link::new(&text)));
        app.rest();
        assert_eq!(app.problem(), None, "{text}");
        assert_eq!(app.type_in(&text.replace("2.0", "3.0")) == (0, 0), is_uniform, "{text}");
        app.assert_right();
    }
}

#[test]
fn errors_come_from_the_exact_plan_and_point_into_the_present_text() {
    let text = "f(x) = require(f32(x) < 10.0, f32(x))\noutput f[8]";
    let mut app = App::warm(text, false);
    app.edit(&format!("\n\n{}", text.replace("10.0", "1.0")));
    let lines = Vec::from_iter(app.model().results.problems().map(|problem| problem.location.clone().unwrap().line));
    assert!(lines == [3] && app.model().results.picture_is_stale);

    app.edit(STAGES);
    app.rest();
    let illegal = format!("{STAGES}\nschedule {{ third.gpu_tile(x, y, xi, yi, 512, 512) }}");
    app.edit(&illegal);
    app.rest();
    app.playground().handle().send(Command::Edit(illegal.replace("0.5", "0.6")));
    for _ in 0..20 {
        app.frame();
        assert!(app.problem().is_some() && app.model().results.picture_is_stale, "no stand-in hides it");
    }
}

#[test]
fn a_formula_compiles_only_its_own_kernel_and_shows_while_the_exact_plan_is_slow() {
    for is_browser in [false, true] {
        let mut app = App::warm(STAGES, is_browser);
        app.world.get().stalls = SLOW_EXACT.into();
        // A new float must not move the other Funcs' uniforms.
        assert_eq!(app.type_in(&STAGES.replace("+ y)", "+ y) * 0.7 + 0.1")).0, 1);
        assert!(app.is_provisional() && app.stalled.len() == 1);
        app.assert_right();
        assert_eq!(app.type_in(&app.source().replace("- 0.25", "+ 0.25")), (1, 1), "it no longer waits to find out");
        assert!(app.stalled.is_empty(), "the older compile was cancelled");
        app.world.get().stalls.clear();
        app.settle();
        assert!(!app.is_provisional());
        app.assert_right();
    }
}

#[test]
fn exact_kernels_that_an_edit_leaves_alone_stay_cached() {
    let text = format!("{STAGES}\nschedule {{ first.compute_root(); second.compute_root() }}");
    let mut app = App::warm(&text, true);
    assert_eq!(app.type_in(&text.replace("sin(", "cos(")), (1, 1));
    assert!(!app.is_provisional());
}

#[test]
fn the_inspector_and_saving_wait_for_the_exact_plan() {
    let mut app = App::warm(STAGES, false);
    app.send(Command::ShowTab(Tab::Inspector(InspectorTab::Code)));
    app.world.get().stalls = SLOW_EXACT.into();
    app.edit(&STAGES.replace("0.5", "0.75"));
    assert!(app.is_provisional());
    assert_eq!(*app.model().results.exact_run.as_ref().unwrap().source, *STAGES);
    ["Save and export", "Save as .npy"].into_iter().for_each(|label| app.click(label));
    assert!(app.world.get().saved.is_empty());

    app.world.get().stalls.clear();
    app.settle();
    let (run, saved) = (app.model().results.exact_run.clone().unwrap(), app.world.get().saved.pop().unwrap().1);
    assert_eq!(*run.source, *app.source());
    let port = &run.pipeline.outputs()[0];
    assert_eq!(files::read(&saved, port, "third.npy", None).unwrap().array, *run.outputs[0].read().wait().unwrap());
}

#[test]
fn another_func_in_view_follows_a_float_as_well() {
    let mut app = App::warm(STAGES, false);
    app.send(Command::ShowFunc("first".into()));
    app.rest();
    assert_eq!(app.type_in(&STAGES.replace("0.3", "2.0")), (0, 0));
    let picture = app.model().results.picture.clone().unwrap();
    assert_eq!(picture.plane.origin, [-1, -1]);
    assert!((picture.plane.buffer.read().wait().unwrap().get(0).to_f64() - (-3.0_f64).sin()).abs() < 1e-4);
}

#[test]
fn an_integer_slider_takes_a_uniform_or_a_kept_plan() {
    let text = "param shift: i32 = 1 in 0..=9\nparam taps: i32 = 2 in 1..=9
g(x) = sin(f32(x))\nf(x) = sum(g(x + i + shift) for i in 0..taps)\noutput f[16]";
    let mut app = App::warm(text, false);
    assert_eq!(app.until_picture(set("shift", 7.0)), (0, 0));
    app.assert_right();
    app.settle();

    app.world.get().stalls = vec!["MakePlan"];
    let picture = app.model().results.picture.clone().unwrap().serial;
    app.send(set("taps", 5.0));
    let results = &app.model().results;
    assert!(results.picture.as_ref().unwrap().serial == picture && !results.picture_is_stale && results.is_slow);
    app.world.get().stalls.clear();
    app.settle();
    app.assert_right();
    assert_eq!(app.until_picture(set("taps", 2.0)), (0, 0));
    app.assert_right();
}

#[test]
fn images_of_further_sizes_show_without_compiling() {
    let mut app = App::warm("input v: f32[N] = [1.0]\nf(x) = v(x) * v(N - 1 - x)\noutput f[N]", false);
    let port = app.model().results.pipeline.as_ref().unwrap().inputs()[0].clone();
    for (length, kernels) in [(40, 1), (50, 1), (33, 0), (60, 0)] {
        let values = Array::from(Vec::from_iter((0..length).map(|index| index as f32)));
        let bytes = files::write(&values, &port, files::Format::Npy, &Default::default(), &Default::default());
        let file = File { name: "v.npy".into(), path: None, bytes: bytes.unwrap().into() };
        let command = Command::SetInput { name: "v".into(), data: Some(InputSource::File(file)) };
        assert_eq!(app.until_picture(command).0, kernels, "{length}");
        app.assert_right();
        app.settle();
        assert!(!app.is_provisional());
    }
}

#[test]
fn a_newer_edit_cancels_whatever_an_older_one_waits_for() {
    let mut app = App::warm(STAGES, false);
    for work in ["Parse", "MakePlan", "Evaluate"] {
        if work == "Evaluate" {
            app.send(Command::UseDevice(DeviceOptions { backend: Backend::Cpu, ..DeviceOptions::default() }));
        }
        app.world.get().stalls = vec![work, "heavy"];
        app.edit(&format!("# heavy {work}\nf(x) = x\noutput f[9]"));
        assert!(
            !app.stalled.is_empty() && app.model().current_run().is_none() && app.model().results.is_slow,
            "{work}"
        );
        app.edit(&STAGES.replace("sin", "cos"));
        assert!(app.stalled.is_empty() && !app.model().results.is_slow, "{work}");
        app.assert_right();
    }
}

#[test]
fn a_worker_that_fails_says_so_and_the_next_edit_tries_again() {
    let mut app = App::warm(STAGES, false);
    let edited = STAGES.replace("sin", "cos");
    for stall in ["Parse", "MakePlan"] {
        app.world.get().stalls = vec![stall];
        app.edit(&edited);
        app.world.get().worker_failure = Some("the compiler has stopped: out of memory".into());
        app.world.get().stalls.clear();
        app.settle();
        assert!(app.shows("the compiler has stopped: out of memory") && app.model().results.picture_is_stale);
        app.world.get().worker_failure = None;
    }
    for text in [format!("{edited} "), edited] {
        app.edit(&text);
        assert_eq!(app.problem(), None);
        app.assert_right();
    }
}

#[test]
fn suggestions_and_hovers_come_from_a_worker() {
    let mut app = App::warm(STAGES, false);
    app.click("Pipeline");
    app.world.get().stalls = vec!["Complete"];
    for typed in ["\n", "s", "e", "c"] {
        app.event(if typed == "\n" { egui::Event::Paste(typed.into()) } else { egui::Event::Text(typed.into()) });
        app.settle();
    }
    assert!(app.source().ends_with("\nsec") && app.stalled.len() == 1);
    app.world.get().stalls.clear();
    app.settle();
    app.key_press(egui::Key::Tab);
    app.settle();
    assert!(app.source().ends_with("\nsecond"), "{}", app.source());

    // On the name that the second line defines.
    let corner = egui_kittest::kittest::Queryable::get_by_label(&*app, "Pipeline").rect().min;
    app.hover_at(Pos2::new(corner.x + 66.0, corner.y + 45.0));
    app.settle();
    assert!(app.shows("Region") && app.asked("Describe") == 1);
}

#[test]
fn a_run_that_lost_the_device_does_not_start_again_by_itself() {
    let mut app = App::open("param k: f32 = 1.0 in 0.0..=9.0\nf(x) = x * k\noutput f[9]");
    let lose_device = |app: &mut App| {
        let (graphics, context) =
            (create_render_state(default_wgpu_setup(), RendererOptions::PREDICTABLE), app.ctx.clone());
        app.world.get().tasks.clear();
        app.playground().move_to(Window { context: &context, graphics: &graphics });
        app.settle();
    };
    lose_device(&mut app);
    app.assert_right();

    // It isn't the text's first run.
    app.playground().handle().send(set("k", 2.0));
    app.step();
    lose_device(&mut app);
    assert!(app.model().results.blocked == Some(BlockReason::NeverFinished) && app.model().results.run.is_none());
    app.click("Run anyway");
    app.assert_right();
}
