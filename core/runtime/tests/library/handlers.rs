//! Who hears a call's prints and errors.

use std::sync::{Arc, Barrier};

use tintype_runtime::{Call, Context, Device, Limits, LimitsChoice, ParamValue, Pipeline, Runner, Wait};

use crate::{Heard, bytes, listening, open, parse};

/// Prints its input, which must be below 100.
const CHECKED: &str = "input v: u8[N]\nf(x) = require(v(x) < 100, print(v(x)), v(x))\noutput f[N]";

/// Its handlers tell the call's data if they get it, and otherwise the second value.
fn with_handlers() -> (Pipeline, Arc<Heard>) {
    let (mut pipeline, own) = (parse(CHECKED), Arc::new(Heard::default()));
    let (prints, errors) = (Arc::clone(&own), Arc::clone(&own));
    pipeline
        .on_print(move |heard: Option<&Heard>, line| heard.unwrap_or(&prints).add(format!("pipeline print {line}")));
    pipeline.on_error(move |heard: Option<&Heard>, _| heard.unwrap_or(&errors).add("pipeline error".into()));
    (pipeline, own)
}

#[test]
fn each_handler_is_the_calls_or_else_the_pipelines() {
    for device in [open(), Device::reference(LimitsChoice::Device)] {
        let ((pipeline, own), mut context) = (with_handlers(), listening());
        let run = |context: &Context| {
            let run = |value| device.run(&pipeline, &Call::new().input("v", &bytes(&[value])).context(context)).wait();
            assert_eq!(run(7).unwrap().prints.lines, [""; 0]);
            assert_eq!(run(200).unwrap_err().to_string(), "a requirement failed: 200");
        };
        // Whether a value whose requirement fails is printed is left open.
        let heard = |heard: &Heard| -> Vec<_> {
            heard.take().into_iter().filter(|line| !["200", "pipeline print 200"].contains(&line.as_str())).collect()
        };
        run(&context);
        assert_eq!(heard(context.data()), ["7", "a requirement failed: 200"]);
        run(context.clear_print());
        assert_eq!(heard(context.data()), ["a requirement failed: 200", "pipeline print 7"]);
        run(context.clear_error());
        assert_eq!(heard(context.data()), ["pipeline error", "pipeline print 7"]);
        assert_eq!(heard(&own), [""; 0]);

        for context in [Context::none(), &Context::new("data of another type")] {
            run(context);
            assert_eq!(heard(&own), ["pipeline error", "pipeline print 7"]);
        }
    }
}

#[test]
fn by_default_lines_are_returned() {
    let (mut pipeline, own) = with_handlers();
    pipeline.clear_handlers();
    let outcome = open().run(&pipeline, &Call::new().input("v", &bytes(&[7]))).wait().unwrap();
    assert_eq!((outcome.prints.lines[0].as_str(), own.take().len()), ("7", 0));
}

#[test]
fn faults_before_a_run_are_handled_once_and_returned() {
    let (pipeline, context, device) = (parse(CHECKED), listening(), open());
    let call = Call::new().size("N", 1).param("absent", ParamValue::Bool(true)).context(&context);
    let errors = [
        pipeline.plan(&call, Limits::WEBGPU).err(),
        Runner::new(&device).compile(&pipeline, &call).wait().err(),
        device.run(&pipeline, &call).wait().err(),
        tintype_runtime::bench::measure(&device, &pipeline, &call, Default::default).wait().err(),
    ];
    let expected = ["the pipeline has no param called `absent`"; 4];
    assert_eq!(errors.map(|error| error.unwrap().to_string()), expected);
    assert_eq!(*context.data().0.lock().unwrap(), expected);
}

#[test]
fn calls_at_once_hear_only_their_own_messages() {
    let (device, pipeline, start) = (open(), parse(CHECKED), Barrier::new(4));
    let work = |value: u8| {
        let (context, data, mut runner) = (listening(), bytes(&[value; 50]), Runner::new(&device));
        start.wait();
        for _ in 0..20 {
            let result = runner.run(&pipeline, &Call::new().input("v", &data).context(&context)).wait();
            assert_eq!(result.is_ok(), value < 100);
            let heard = context.data().take();
            assert!(!heard.is_empty() && heard.iter().all(|line| line.ends_with(&value.to_string())), "{heard:?}");
        }
    };
    std::thread::scope(|scope| [11, 22, 133, 144].map(|value| _ = scope.spawn(move || work(value))));
}

#[test]
fn the_print_buffer_is_bounded_and_says_what_it_dropped() {
    for device in [open(), Device::reference(LimitsChoice::Device)] {
        let context = listening();
        let run = device.run(&parse("f(x) = print(x)\noutput f[81920]"), &Call::new().context(&context)).wait();
        let heard = context.data().0.lock().unwrap();
        assert_eq!((run.unwrap().prints.dropped, heard.len()), (16_384, 65_536 + 1));
        assert_eq!(heard[65_536], "(16384 more printed lines were dropped)");
    }
}
