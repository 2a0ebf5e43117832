//! Debug names: where they come from, and that any text stays text wherever they go.

use std::cell::RefCell;

use tintype_runtime::{Buffer, Call, DiagnosticKind, Limits, Pipeline, Target, Wait, name_of};

use crate::{bytes, open, parse};

const AWKWARD: &str = "say \"<b>\" */ \\N &lt;\nescaped";

fn two_stages() -> Pipeline {
    parse(
        r#"input v: u8[N]
        first(x) = require(v(x) < 100, v(x)) + 1
        second(x) = first(x) * 2
        second(0) = 0
        label v "samples"
        output second[N]
        schedule { first.compute_root() }"#,
    )
}

fn with_awkward_label() -> Pipeline {
    let mut pipeline = two_stages();
    pipeline.set_label("first", AWKWARD).unwrap();
    pipeline
}

#[test]
fn names_are_set_by_label_or_the_api_and_default_to_the_funcs() {
    let original = two_stages();
    let mut pipeline = original.clone();
    pipeline.set_label("first", "first pass").unwrap();
    let labels = ["v", "first", "second", "absent"].map(|func| pipeline.label(func));
    assert_eq!(labels, [Some("samples"), Some("first pass"), Some("second"), None]);
    assert_eq!(original.label("first"), Some("first"));
    assert_eq!(pipeline.set_label("absent", "").unwrap_err().kind(), DiagnosticKind::Argument);

    let planned = pipeline.plan(&Call::new().size("N", 4), Limits::WEBGPU).unwrap();
    assert_eq!(planned.kernel_names()[..2], ["first pass", "second"]);
    assert_eq!(planned.buffer_names()[..3], ["samples", "second", "first pass"]);

    let buffer = Buffer::from(bytes(&[1]));
    assert_eq!(buffer.name(), None);
    buffer.set_name(AWKWARD);
    assert_eq!(buffer.name().unwrap(), AWKWARD);
}

#[test]
fn a_types_name_drops_its_path_and_its_generic_arguments() {
    struct Plain;
    struct Blur<T, const RADIUS: usize>(T);
    fn local<T>(_: T) -> String {
        struct Inner;
        name_of::<Inner>()
    }
    assert_eq!(name_of::<Plain>(), "Plain");
    assert_eq!(name_of::<Blur<Vec<Option<Plain>>, 3>>(), "Blur<...>");
    assert_eq!(name_of::<Blur<fn() -> Plain, 3>>(), "Blur<...>");
    assert_eq!(name_of::<(&Plain, [Vec<u8>; 2])>(), "(&Plain, [Vec<...>; 2])");
    assert_eq!(local(vec![0u8]), "Inner");
}

#[test]
fn an_error_in_a_func_gives_its_label() {
    let error = open().run(&with_awkward_label(), &Call::new().input("v", &bytes(&[1, 200]))).wait().unwrap_err();
    assert_eq!(error.diagnostics[0].hints, [format!("this is in `first`, which is labelled `{AWKWARD}`")]);
}

#[test]
fn generated_code_has_names_only_as_identifiers() {
    let planned = with_awkward_label().plan(&Call::new().size("N", 4), Limits::WEBGPU).unwrap();
    for target in [Target::Wgsl, Target::Msl, Target::Hlsl, Target::Spirv] {
        let code = String::from_utf8_lossy(&planned.source(target).unwrap()).into_owned();
        assert!(code.contains("say_b_N_lt_escaped_kernel"), "{code}");
        assert!(!code.contains("<b>") && !code.contains("\nescaped"), "{code}");
    }
}

#[test]
fn the_graph_has_kernels_buffers_sizes_and_dependencies() {
    let graph = with_awkward_label().plan(&Call::new().size("N", 100), Limits::WEBGPU).unwrap().graph();
    let expected = [
        r#"buffer0 [shape=cylinder, label="samples\nu8[100]\n112 bytes"];"#,
        r#"step1 [shape=box, label="say \"<b>\" */ \\N &amp;lt;\nescaped\nstep 1: "#,
        "buffer0 -> step1;",
        "step1 -> buffer2;",
        "buffer2 -> step2;",
        "step2 -> buffer1;",
        "step2 -> step3 [style=dashed];",
    ];
    expected.iter().for_each(|line| assert!(graph.contains(line), "{line} is not in:\n{graph}"));
}

/// Captures wgpu's trace of its calls, on the threads that ask for it.
struct WgpuLogger;

thread_local!(static CALLS: RefCell<Option<Vec<String>>> = const { RefCell::new(None) });

impl log::Log for WgpuLogger {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.target().starts_with("wgpu_core")
    }

    fn log(&self, record: &log::Record) {
        if self.enabled(record.metadata()) {
            _ = CALLS.try_with(|calls| calls.borrow_mut().as_mut().map(|calls| calls.push(record.args().to_string())));
        }
    }

    fn flush(&self) {}
}

#[test]
fn wgpu_gets_names_as_labels_and_debug_groups() {
    let (device, photo) = (crate::open_wgpu(), Buffer::from(bytes(&[1, 2])));
    photo.set_name("photo");
    log::set_logger(&WgpuLogger).unwrap();
    log::set_max_level(log::LevelFilter::Trace);
    CALLS.set(Some(vec![]));
    device.run(&with_awkward_label(), &Call::new().input_buffer("v", &photo)).wait().unwrap();
    let calls = CALLS.take().unwrap();
    log::set_max_level(log::LevelFilter::Off);

    let quoted = format!("{AWKWARD:?}");
    for (call, name) in [
        ("create_buffer", "photo"),
        ("create_buffer", &quoted),
        ("push_debug_group", &quoted),
        ("set_bind_group", AWKWARD),
    ] {
        assert!(calls.iter().any(|line| line.contains(call) && line.contains(name)), "{call} {name}: {calls:#?}");
    }
}
