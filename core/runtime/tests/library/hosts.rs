//! Bindings, as a host that runs plans itself uses them, and saved plans.

use tintype_runtime::compiler::plan::Log;
use tintype_runtime::{
    Buffer, Call, Device, DiagnosticKind, Limits, LimitsChoice, LoadedPlan, ParamValue, ScheduleChoice, Type, Wait,
};

use crate::{DOUBLE, bytes, logging_context, open, parse};

const SCALE: &str = "
    input v: u8[N]
    param gain: u8 = 1 in 0..=10
    param shift: i32 = 0
    f(x) = require(v(0) < 100, v(x + shift) * gain, v(0))
    output f[N - 1]";

fn with_param<'a>(call: &Call<'a>, name: &str, value: f64) -> Call<'a> {
    call.clone().param(name, ParamValue::Number(value))
}

#[test]
fn only_run_time_params_may_differ_between_bindings_that_share_a_plan() {
    let (pipeline, call) = (parse(SCALE), Call::new().input_shape("v", Type::U8, &[3]));
    let first = pipeline.bind(&call).unwrap();
    let others = [
        with_param(&call, "gain", 2.0),
        with_param(&call, "shift", 1.0),
        call.clone().input_shape("v", Type::U8, &[4]),
        call.clone().input_buffer("v", &Buffer::new(Type::U8, &[3])),
        call.clone().schedule(ScheduleChoice::Naive),
    ];
    let others = others.map(|call| pipeline.bind(&call).unwrap());
    assert_eq!(others.each_ref().map(|other| other.shares_plan_with(&first)), [true, false, false, false, false]);
    assert_eq!(others[0].param_words(), [2, 0]);
    assert!(!parse(SCALE).bind(&call).unwrap().shares_plan_with(&first));
}

#[test]
fn a_shape_stands_for_data_in_a_binding_but_not_in_a_run() {
    let (pipeline, call) = (parse(DOUBLE), Call::new().input_shape("v", Type::U8, &[3]));
    assert_eq!(pipeline.bind_for_run(&call).unwrap().extents().unwrap(), [[[3]], [[3]]]);
    let errors = [
        pipeline.bind_for_run(&Call::new().size("N", 3)).err(),
        pipeline.bind(&Call::new().input_shape("v", Type::F32, &[3])).err(),
        Device::reference(LimitsChoice::Device).run(&pipeline, &call).wait().err(),
    ];
    assert_eq!(errors.map(|error| error.unwrap().kind()), [DiagnosticKind::Argument; 3]);
}

#[test]
fn a_log_is_decoded_as_a_run_decodes_it() {
    let planned = parse("f(x) = require(x < 1, print(x), x)\noutput f[2]").plan(&Call::new(), Limits::WEBGPU).unwrap();
    let log = planned.ir().log.as_ref().unwrap();
    let mut words = vec![0; log.words_for(1) as usize];
    assert_eq!(planned.read_log(&words).unwrap().lines, [""; 0]);
    words[Log::PRINT_COUNTER as usize] = 1;
    assert_eq!(planned.read_log(&words).unwrap().lines, ["0"]);
    for length in [0, words.len() - 1] {
        assert_eq!(planned.read_log(&words[..length]).unwrap_err().kind(), DiagnosticKind::Argument);
    }
    words[Log::FAILURE_COUNTER as usize] = 1;
    let error = planned.read_log(&words).unwrap_err();
    assert_eq!((error.kind(), error.prints.lines.len()), (DiagnosticKind::Requirement, 1));
}

#[test]
fn a_saved_plan_runs_on_arrays_and_buffers_with_any_run_time_params() {
    let planned = parse(SCALE).plan(&with_param(&Call::new().size("N", 3), "shift", 1.0), Limits::WEBGPU).unwrap();
    let (device, data, context) = (open(), bytes(&[1, 2, 3]), logging_context());
    let mut loaded = LoadedPlan::new(&device, &planned.save()).unwrap();
    let call = Call::new().input("v", &data).context(&context);
    assert_eq!(loaded.run(&call).wait().unwrap().into_output("f"), Ok(bytes(&[2, 3])));
    let allocations = device.activity().allocations;
    assert_eq!(loaded.run(&with_param(&call, "gain", 10.0)).wait().unwrap().outputs, [bytes(&[20, 30])]);
    assert_eq!(device.activity().allocations, allocations);

    let (v, f) = (Buffer::from(bytes(&[4, 5, 6])), Buffer::new(Type::U8, &[2]));
    assert_eq!(loaded.run(&Call::new().input_buffer("v", &v).output_buffer("f", &f)).wait().unwrap().outputs, []);
    assert_eq!(*f.read().wait().unwrap(), bytes(&[5, 6]));

    let error = loaded.run(&call.input("v", &bytes(&[200, 0, 0]))).wait().unwrap_err();
    assert_eq!(error.kind(), DiagnosticKind::Requirement);
    assert_eq!(context.data().take(), ["a requirement failed: 200"]);
}

#[test]
fn a_saved_plan_refuses_what_it_was_not_made_for() {
    let saved = parse(SCALE).plan(&Call::new().size("N", 3), Limits::WEBGPU).unwrap().save();
    let (device, data, longer) = (open(), bytes(&[1, 2, 3]), bytes(&[1; 4]));
    let (mut loaded, call) = (LoadedPlan::new(&device, &saved).unwrap(), Call::new().input("v", &data));
    for wrong in [
        Call::new(),
        call.clone().input("v", &longer),
        call.clone().input("w", &data),
        call.clone().size("N", 4),
        call.clone().output_buffer("f", &Buffer::new(Type::I8, &[2])),
        with_param(&call, "shift", 1.0),
        with_param(&call, "gain", 11.0),
        with_param(&call, "absent", 0.0),
    ] {
        assert_eq!(loaded.run(&wrong).wait().unwrap_err().kind(), DiagnosticKind::Argument, "{wrong:?}");
    }
    let load = |device, bytes| LoadedPlan::new(device, bytes).err().map(|error| error.kind());
    assert_eq!(load(&device, &saved[..saved.len() - 1]), Some(DiagnosticKind::File));
    assert_eq!(load(&Device::reference(LimitsChoice::Device), &saved), Some(DiagnosticKind::Unsupported));
}

#[test]
fn a_saved_partitioned_plan_streams_arrays_and_takes_no_buffers() {
    let (device, data) = (open().with_memory_budget(32_768), bytes(&[3; 40_000]));
    let call = Call::new().input("v", &data);
    let mut loaded = LoadedPlan::new(&device, &parse(DOUBLE).plan(&call, device.limits()).unwrap().save()).unwrap();
    assert!(loaded.run(&call).wait().unwrap().outputs == [bytes(&[6; 40_000])]);
    let error = loaded.run(&Call::new().input_buffer("v", &data.clone().into())).wait().unwrap_err();
    assert_eq!(error.kind(), DiagnosticKind::Argument);
}
