//! Params that change from run to run, and inputs that outputs feed.

use std::num::NonZeroU32;

use tintype_runtime::builder::Builder;
use tintype_runtime::{
    Buffer, Call, Device, DiagnosticKind, Driver, FrameState, Key, LimitsChoice, ParamValue, Runner, Type, Wait,
};

use crate::{bytes, open, parse};

#[test]
fn a_slider_or_a_driver_only_rewrites_the_params() {
    let pipeline = parse(
        "input v: u8[N]\nparam gain: u8 = 1\nparam n: i32 = 0 from frame
         edge = repeat_image(v)\nf(x) = edge(x + n) * gain\noutput f[N]",
    );
    let (device, data) = (open(), bytes(&[1, 2, 3]));
    let (mut runner, mut bound) = (Runner::new(&device), Vec::new());
    for (frame, gain, expected) in [(0, 1.0, [1, 2, 3]), (1, 1.0, [2, 3, 1]), (5, 10.0, [30, 10, 20])] {
        let call = Call::new().input("v", &data).param("gain", ParamValue::Number(gain));
        let outcome = runner.run(&pipeline, &call.at(&pipeline, &FrameState { frame, ..FrameState::default() })).wait();
        assert_eq!(outcome.unwrap().outputs[0].bytes(), expected);
        bound.push(device.activity().bind_groups);
    }
    assert_eq!(bound, [bound[0]; 3], "a new plan would bind again");
}

#[test]
fn a_param_in_an_index_is_checked_again() {
    let pipeline = parse("input v: u8[N]\nparam k: i32 = 0\nat() = k\nf(x) = v(x + at())\noutput f[2]");
    let (mut runner, data) = (Runner::new(&open()), bytes(&[1, 2, 3]));
    let mut run = |k| runner.run(&pipeline, &Call::new().input("v", &data).param("k", ParamValue::Number(k))).wait();
    assert_eq!(run(0.0).unwrap().outputs[0].bytes(), [1, 2]);
    assert_eq!(run(1.0).unwrap().outputs[0].bytes(), [2, 3]);
    assert_eq!(run(2.0).unwrap_err().kind(), DiagnosticKind::OutOfBounds);
}

#[test]
fn runs_recorded_into_one_encoder_keep_their_own_params() {
    let (pipeline, device) = (parse("param k: u8 = 0\nf(x) = k\noutput f[1]"), crate::open_wgpu());
    let (raw, queue) = device.wgpu().unwrap();
    let (mut runner, mut encoder) = (Runner::new(&device), raw.create_command_encoder(&Default::default()));
    let outputs = [1, 2].map(|k| {
        let output = Buffer::new(Type::U8, &[1]);
        let call = Call::new().param("k", ParamValue::Number(k.into())).output_buffer("f", &output);
        runner.record(&pipeline, &call, &mut encoder).wait().unwrap();
        output
    });
    queue.submit([encoder.finish()]);
    assert_eq!(outputs.map(|output| output.read().wait().unwrap().bytes()[0]), [1, 2]);
}

#[test]
fn frames_feed_each_other_on_the_device() {
    let pipeline = parse(
        "param n: i32 = 0 from frame\nparam t: f32 = 0.0 from clock\ninput state: u8[3] from next
         time() = u8(round(t * 60))\nnext(x) = select(n == 0, u8(x), state((x + 1) % 3) + 10)
         output time[]\noutput next[3]",
    );
    for device in [open(), Device::cpu(), Device::reference(LimitsChoice::Device)] {
        let outcome = Runner::new(&device).run_frames(&pipeline, &Call::new(), NonZeroU32::new(5).unwrap()).wait();
        let outcome = outcome.unwrap();
        assert_eq!(
            (outcome.output("time").unwrap().bytes(), outcome.output("next").unwrap().bytes()),
            (&[4][..], &[41, 42, 40][..])
        );
        assert!(device.activity().uploads <= 1 && device.activity().downloads <= 2);
    }
}

#[test]
fn keys_are_held_and_the_wheel_counts_from_the_default() {
    let pipeline = parse(
        "param left: bool = true from key.left\nparam z: bool = false from key.z\nparam nine: bool = false from key[9]
         param zoom: f32 = 1.0 in 0.0..=4.0 from wheel\nparam gear: i32 = 3 from wheel
         param live: bool = false from video\nf() = 0\noutput f[]",
    );
    let values =
        |state| -> Vec<_> { pipeline.params().iter().map(|param| param.value_at(&state).unwrap().to_f64()).collect() };
    assert_eq!(values(FrameState::default()), [0.0, 0.0, 0.0, 1.0, 3.0, 0.0]);
    let keys = ['Z', '9'].into_iter().filter_map(Key::of_char).collect();
    let state = FrameState { keys, wheel: -0.25, has_video: true, ..FrameState::default() };
    assert_eq!(values(state), [0.0, 1.0, 1.0, 0.75, 3.0, 1.0]);
    let keys = [Key::LEFT].into_iter().collect();
    assert_eq!(values(FrameState { keys, wheel: 7.5, ..FrameState::default() }), [1.0, 0.0, 0.0, 4.0, 11.0, 0.0]);
}

#[test]
fn the_builder_writes_every_driver_as_the_parser_reads_it() {
    let builder = Builder::new();
    for (index, driver) in Driver::with_keys().enumerate() {
        let (name, ty) = (format!("p{index}"), driver.types()[0]);
        let param = if ty == Type::Bool { builder.param(&name, ty, false) } else { builder.param(&name, ty, 0) };
        param.driven_by(driver);
    }
    builder.func("f", tintype_runtime::builder::Var::new("x"), 0).output(1);
    let pipeline = builder.build().unwrap();
    assert!(pipeline.params().iter().map(|param| param.driver.unwrap()).eq(Driver::with_keys()));
    let names = ['a', 'z', '0'].map(|character| Key::of_char(character).unwrap().name());
    assert_eq!((names, Key::ENTER.name(), Key::of_char('é')), (["key.a", "key.z", "key[0]"], "key.enter", None));
}

#[test]
fn a_range_wraps_the_clock_and_clamps_the_pointer() {
    let pipeline = parse(
        "param t: f32 = 1.0 in 1.0..=3.0 from clock\nparam n: i32 = 0 in 0..4 from frame
         param px: i32 = 0 in 0..10 from pointer.x\nparam py: f32 = 7.0 from pointer.y
         param held: bool = false from pointer.down\nf() = 0\noutput f[]",
    );
    let values = |state| -> Vec<_> {
        pipeline.params().iter().map(|param| param.value_at(&state).unwrap_or(param.default).to_f64()).collect()
    };
    assert_eq!(values(FrameState::default()), [1.0, 0.0, 0.0, 7.0, 0.0]);
    let later =
        FrameState { frame: 9, seconds: 4.5, pointer: Some([99.0, -2.5]), is_down: true, ..FrameState::default() };
    assert_eq!(values(later), [1.5, 1.0, 9.0, -2.5, 1.0]);
}
