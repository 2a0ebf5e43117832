//! The CPU back end, in workers.

use egui_kittest::kittest::Queryable;
use tintype_runtime::link::Link;
use tintype_runtime::{Backend, Call, Device, DeviceOptions, ParamValue, Pipeline, Wait};
use tintype_ui::model::{Command, InspectorTab, Tab};

use crate::app::App;

/// Slow enough for bands. All of them need the total, and each reads past its own rows.
const HEAVY: &str = "input img: u8[W, H]
param gain: i32 = 1 in 0..=9
edge = repeat_edge(img)
total() = sum(u32(img(i, j)) for i in 0..W, j in 0..H)
wide(x, y) = sum(i32(edge(x + i, y + j)) * (i * j + gain) for i in -8..9, j in -8..9)
f(x, y, c) = u8(wide(x, y) / 32 + c * y + i32(total() % 7))
g(c, x, y) = i16(wide(x, y) + c)
output f[W, H, 3]
output g[2, 64, 101]";

fn on_cpu(source: &str, workers: usize) -> App {
    let mut app = App::open("");
    (app.world.get().is_browser, app.world.get().cpu_workers) = (true, workers);
    app.send(Command::UseDevice(DeviceOptions { backend: Backend::Cpu, ..Default::default() }));
    let mut link = Link::new(source);
    link.view.paused = true;
    app.send(Command::open(link));
    app
}

/// The workers that were asked for a run or a band since the last call.
fn evaluations(app: &App) -> Vec<Option<usize>> {
    let mut workers = std::mem::take(&mut app.world.get().evaluated_by);
    workers.sort();
    workers.dedup();
    workers
}

#[test]
fn bands_make_up_the_outputs_at_full_size() {
    let mut app = on_cpu(HEAVY, 3);
    for gain in [1.0, 4.0] {
        evaluations(&app);
        app.send(Command::SetParam { name: "gain".into(), value: Some(ParamValue::Number(gain + 1.0)) });
        assert_eq!(evaluations(&app), [0, 1, 2].map(Some));
        let run = app.model().current_run().unwrap();
        assert_eq!(run.outputs[0].extents(), [600, 400, 3]);
        let image = run.input("img").unwrap().read().wait().unwrap();
        let call = Call::new().input("img", &image).param("gain", ParamValue::Number(gain + 1.0));
        let expected = Device::cpu().run(&Pipeline::parse(HEAVY).unwrap(), &call).wait();
        for (found, expected) in run.outputs.iter().zip(expected.unwrap().outputs) {
            assert!(*found.read().wait().unwrap() == expected);
        }
    }
    app.send(Command::ShowFunc("wide".into()));
    assert_eq!(app.model().current_picture().unwrap().plane.extents(), [600, 400]);

    // A print comes once.
    evaluations(&app);
    app.edit(&HEAVY.replace("i32(total() % 7)", "print_when(x == 0 && y == 399 && c == 0, 1, \"corner\")"));
    assert_eq!((evaluations(&app), app.model().results.prints.lines.len()), (vec![Some(0)], 1));
}

#[test]
fn a_simulation_carries_its_state_and_a_failed_requirement_shows() {
    let source = "input v: i32[9, 9] from f
param n: i32 = 0 from frame
f(x, y) = select(n == 0, 0, v(x, y)) + 1
output f[9, 9]";
    let mut app = on_cpu(source, 2);
    let value = |app: &App| {
        let run = app.model().current_run().unwrap();
        (run.outputs[0].read().wait().unwrap().as_slice::<i32>().unwrap()[40], run.frame_state.frame as i32)
    };
    app.click("Step");
    app.click("Step");
    assert_eq!(value(&app), (3, 2));
    app.edit("f(x) = require(x < 5, x, \"too far\")\noutput f[9]");
    assert!(app.shows("too far"));
}

#[test]
fn the_profile_and_tuning_are_timed_in_a_worker() {
    let mut app = on_cpu("f(x, y) = u8(x * y)\noutput f[40, 30]", 1);
    app.world.get().stalls = vec!["MeasureBandwidth"];
    app.send(Command::ShowTab(Tab::Inspector(InspectorTab::Profile)));
    assert!(app.shows("One run") && app.shows("one core of the CPU"));
    crate::save_screenshot("cpu-profile", || app.screenshot());
    app.get_by_label("Tune").click();
    app.settle();
    assert!(app.shows("No faster schedule was found") || app.shows("The new schedule is"));
}
