//! Host steps between kernels, and how they show in graphs and traces.

use std::time::Instant;

use tintype_runtime::{
    Buffer, Call, Context, Device, DiagnosticKind, EventKind, LimitsChoice, Sequence, Step, Type, Wait,
};

use crate::{DOUBLE, bytes, logging_context, open, parse, transfers};

/// Doubles on the device, reverses on the host, and doubles again. Also gives the first and last buffers.
fn device_host_device(device: &Device) -> (Sequence<'static>, Buffer, Buffer) {
    let [a, b, c, d] = ["a", "b", "c", "d"].map(|name| {
        let buffer = Buffer::new(Type::U8, &[3]);
        buffer.set_name(name);
        buffer
    });
    a.write(bytes(&[1, 2, 3])).unwrap();
    let (double, mut sequence) = (parse(DOUBLE), Sequence::new(device));
    sequence.call(&double, Call::new().input_buffer("v", &a).output_buffer("f", &b)).set_name("before");
    let reverse = sequence.host(&[&b], &[&c], |inputs, outputs| {
        outputs[0] = inputs[0].clone();
        outputs[0].bytes_mut().reverse();
        Ok(())
    });
    reverse.set_name("re\"verse\n");
    sequence.host(&[&b], &[], |_, _| Ok(()));
    sequence.call(&double, Call::new().input_buffer("v", &c).output_buffer("f", &d));
    (sequence, a, d)
}

#[test]
fn a_host_step_runs_between_kernels_with_its_transfers_inserted() {
    for (device, expected) in
        [(open(), (2, 1)), (Device::cpu(), (0, 0)), (Device::reference(LimitsChoice::Device), (0, 0))]
    {
        let (mut sequence, first, last) = device_host_device(&device);
        sequence.run(Context::none()).wait().unwrap();
        assert_eq!(transfers(&device), expected);
        assert_eq!(last.read().wait().unwrap().bytes(), [12, 8, 4]);

        let allocations = device.activity().allocations;
        first.write(bytes(&[5, 0, 0])).unwrap();
        sequence.run(Context::none()).wait().unwrap();
        assert_eq!(last.read().wait().unwrap().bytes(), [0, 0, 20]);
        assert_eq!(device.activity().allocations, allocations);
    }
}

#[test]
fn a_step_has_no_name_until_it_is_given_one() {
    let (sequence, ..) = device_host_device(&Device::reference(LimitsChoice::Device));
    let names: Vec<_> = sequence.steps().iter().map(Step::name).collect();
    assert_eq!(names, [Some("before"), Some("re\"verse\n"), None, None]);
}

#[test]
fn a_failed_step_is_named_and_ends_the_run() {
    let (device, context, buffer) = (open(), logging_context(), Buffer::from(bytes(&[1])));
    let mut sequence = Sequence::new(&device);
    sequence.host(&[], &[&buffer], |_, _| Err("no luck".into())).set_name("guess");
    sequence.host(&[], &[], |_, _| unreachable!());
    let expected = "the step `guess` failed on the host: no luck";
    assert_eq!(sequence.run(&context).wait().unwrap_err().kind(), DiagnosticKind::HostStep);
    assert_eq!(context.data().take(), [expected]);
    assert_eq!(buffer.read().wait().unwrap().bytes(), [1]);

    let mut sequence = Sequence::new(&device);
    sequence.call(&parse("f(x) = require(x < 1, x, x)\noutput f[2]"), Call::new()).set_name("check");
    let error = sequence.run(&context).wait().unwrap_err();
    assert_eq!(context.data().take(), ["a requirement failed: 1"]);
    assert_eq!(error.diagnostics[0].hints, ["this is in the step `check`"]);
}

#[test]
fn the_graph_has_kernels_host_steps_and_transfers() {
    let graph = device_host_device(&open()).0.graph().unwrap();
    let expected = [
        r#"buffer0 [shape=cylinder, label="a\nu8[3]\n16 bytes"];"#,
        r#"buffer0 -> step1 [label="copy to device"];"#,
        r#"step1 -> buffer1;"#,
        r#"label="before"; step1; }"#,
        r#"step2 [shape=hexagon, label="re\"verse\n\nstep 2: host step"];"#,
        r#"buffer1 -> step2 [label="copy to host"];"#,
        r#"step3 [shape=hexagon, label="step 3: host step"];"#,
        r#"buffer1 -> step3;"#,
        r#"buffer2 -> step4 [label="copy to device"];"#,
    ];
    expected.iter().for_each(|line| assert!(graph.contains(line), "{line} is not in:\n{graph}"));
}

#[test]
fn the_trace_has_kernels_host_steps_and_transfers_in_order() {
    let (mut sequence, _, last) = device_host_device(&open());
    let start = Instant::now();
    let trace = sequence.trace(Context::none(), || start.elapsed()).wait().unwrap();
    assert_eq!(last.read().wait().unwrap().bytes(), [12, 8, 4]);
    let events: Vec<_> = trace.events.iter().map(|event| (event.kind, event.name.as_deref())).collect();
    let expected = [
        (EventKind::CopyToDevice, Some("a")),
        (EventKind::Call, Some("before")),
        (EventKind::Kernel, Some("f")),
        (EventKind::CopyToHost, Some("b")),
        (EventKind::HostStep, Some("re\"verse\n")),
        (EventKind::HostStep, None),
        (EventKind::CopyToDevice, Some("c")),
        (EventKind::Call, None),
        (EventKind::Kernel, Some("f")),
    ];
    assert_eq!(events, expected);
    let json: serde_json::Value = serde_json::from_str(&trace.json()).unwrap();
    assert_eq!([6, 7].map(|index| &json["traceEvents"][index]["name"]), ["re\"verse\n", "host step"]);
}
