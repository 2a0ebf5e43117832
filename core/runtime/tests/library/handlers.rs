//! Which handler gets a call's prints and errors.

use std::sync::{Arc, Barrier};

use tintype_runtime::{
    Call, Context, Device, DiagnosticKind, Limits, LimitsChoice, ParamValue, Pipeline, Runner, Wait,
};

use crate::{MessageLog, bytes, logging_context, open, parse};

/// Prints its input, which must be below 100.
const CHECKED: &str = "input v: u8[N]\nf(x) = require(v(x) < 100, print(v(x)), v(x))\noutput f[N]";

/// Its handlers log to the call's data if they get it, and otherwise to the log that is returned with it.
fn with_handlers() -> (Pipeline, Arc<MessageLog>) {
    let (mut pipeline, own) = (parse(CHECKED), Arc::new(MessageLog::default()));
    let (prints, errors) = (Arc::clone(&own), Arc::clone(&own));
    pipeline
        .on_print(move |log: Option<&MessageLog>, line| log.unwrap_or(&prints).add(format!("pipeline print {line}")));
    pipeline.on_error(move |log: Option<&MessageLog>, _| log.unwrap_or(&errors).add("pipeline error".into()));
    (pipeline, own)
}

#[test]
fn each_handler_is_the_calls_or_else_the_pipelines() {
    for device in [open(), Device::cpu(), Device::reference(LimitsChoice::Device)] {
        let ((pipeline, own), mut context) = (with_handlers(), logging_context());
        let run = |context: &Context| {
            let run = |value| device.run(&pipeline, &Call::new().input("v", &bytes(&[value])).context(context)).wait();
            assert_eq!(run(7).unwrap().prints.lines, [""; 0]);
            assert_eq!(run(200).unwrap_err().kind(), DiagnosticKind::Requirement);
        };
        // Whether a value whose requirement fails is printed is left open.
        let messages = |log: &MessageLog| -> Vec<_> {
            log.take().into_iter().filter(|line| !["200", "pipeline print 200"].contains(&line.as_str())).collect()
        };
        run(&context);
        assert_eq!(messages(context.data()), ["7", "a requirement failed: 200"]);
        run(context.clear_print());
        assert_eq!(messages(context.data()), ["a requirement failed: 200", "pipeline print 7"]);
        run(context.clear_error());
        assert_eq!(messages(context.data()), ["pipeline error", "pipeline print 7"]);
        assert_eq!(messages(&own), [""; 0]);

        for context in [Context::none(), &Context::new("data of another type")] {
            run(context);
            assert_eq!(messages(&own), ["pipeline error", "pipeline print 7"]);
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
fn errors_before_a_run_are_handled_once_and_returned() {
    let (pipeline, context, device) = (parse(CHECKED), logging_context(), open());
    let data = bytes(&[1]);
    let call = Call::new().input("v", &data).param("absent", ParamValue::Bool(true)).context(&context);
    let errors = [
        pipeline.plan(&call, Limits::WEBGPU).err(),
        Runner::new(&device).compile(&pipeline, &call).wait().err(),
        device.run(&pipeline, &call).wait().err(),
        tintype_runtime::bench::measure(&device, &pipeline, &call, Default::default).wait().err(),
    ];
    let expected = ["the pipeline has no param called `absent`"; 4];
    assert_eq!(errors.map(|error| error.unwrap().kind()), [DiagnosticKind::Argument; 4]);
    assert_eq!(*context.data().0.lock().unwrap(), expected);
}

#[test]
fn concurrent_calls_get_only_their_own_messages() {
    let (device, pipeline, start) = (open(), parse(CHECKED), Barrier::new(4));
    let work = |value: u8| {
        let (context, data, mut runner) = (logging_context(), bytes(&[value; 50]), Runner::new(&device));
        start.wait();
        for _ in 0..20 {
            let result = runner.run(&pipeline, &Call::new().input("v", &data).context(&context)).wait();
            assert_eq!(result.is_ok(), value < 100);
            let log = context.data().take();
            assert!(!log.is_empty() && log.iter().all(|line| line.ends_with(&value.to_string())), "{log:?}");
        }
    };
    std::thread::scope(|scope| [11, 22, 133, 144].map(|value| _ = scope.spawn(move || work(value))));
}

#[test]
fn the_print_buffer_is_bounded_and_says_what_it_dropped() {
    for device in [open(), Device::cpu(), Device::reference(LimitsChoice::Device)] {
        let context = logging_context();
        let run = device.run(&parse("f(x) = print(x)\noutput f[81920]"), &Call::new().context(&context)).wait();
        let log = context.data().0.lock().unwrap();
        assert_eq!((run.unwrap().prints.dropped, log.len()), (16_384, 65_536 + 1));
        assert_eq!(log[65_536], "(16384 more printed lines were dropped)");
    }
}
