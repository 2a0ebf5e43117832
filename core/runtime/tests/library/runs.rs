//! A runner across changing calls, and on a device that is lost.

use tintype_runtime::{Call, DiagnosticKind, ParamValue, Runner, Wait};

use crate::{bytes, open, open_wgpu, parse};

const TWO_STAGES: &str = "
    input v: u8[N]
    param gain: f32 = 1.0
    param shift: i32 = 0
    first(x) = f32(v(clamp(x, 0, N - 1))) + 1
    second(x) = u8(first(x + shift) * gain)
    output second[N]
    schedule { first.compute_root() }";

#[test]
fn a_runner_follows_changes_of_data_params_and_sizes() {
    let pipeline = parse(TWO_STAGES);
    let mut runner = Runner::new(&open());
    let mut run = |values: &[u8], gain, shift| {
        let data = bytes(values);
        let call = Call::new().input("v", &data).param("gain", ParamValue::Number(gain));
        runner.run(&pipeline, &call.param("shift", ParamValue::Number(shift))).wait().unwrap().outputs
    };
    assert_eq!(run(&[1, 2, 3], 1.0, 0.0), [bytes(&[2, 3, 4])]);
    assert_eq!(run(&[4, 5, 6], 1.0, 0.0), [bytes(&[5, 6, 7])]);
    assert_eq!(run(&[4, 5, 6], 2.0, 0.0), [bytes(&[10, 12, 14])]);
    assert_eq!(run(&[4, 5, 6], 2.0, 1.0), [bytes(&[12, 14, 14])]);
    assert_eq!(run(&[9; 40], 1.0, 0.0), [bytes(&[10; 40])]);
    assert_eq!(run(&[], 1.0, 0.0), [bytes(&[])]);
}

#[test]
fn each_run_has_only_its_own_messages() {
    let source = r#"
        input v: u8[N]
        f(x) = require(v(x) < 100, print_when(v(x) == 7, v(x), "at", x), "too bright:", v(x))
        output f[N]"#;
    let pipeline = parse(source);
    let mut runner = Runner::new(&open());
    let mut run = |values: &[u8]| runner.run(&pipeline, &Call::new().input("v", &bytes(values))).wait();

    let mut error = run(&[7, 200]).unwrap_err();
    error.prints.lines.dedup();
    assert_eq!(error.kind(), DiagnosticKind::Requirement);
    assert!(error.to_string().ends_with("too bright: 200"), "{error}");
    assert_eq!(error.prints.lines, ["7 at 0"]);
    let quiet = run(&[1, 2]).unwrap();
    assert_eq!((quiet.outputs, quiet.prints.lines.len()), (vec![bytes(&[1, 2])], 0));
}

#[test]
fn a_lost_device_gives_an_error_and_no_outputs() {
    let (device, pipeline, data) = (open_wgpu(), parse(TWO_STAGES), bytes(&[1, 2, 3]));
    let (mut runner, call) = (Runner::new(&device), Call::new().input("v", &data));
    runner.run(&pipeline, &call).wait().unwrap();

    device.wgpu().unwrap().0.destroy();
    for _ in 0..2 {
        assert_eq!(runner.run(&pipeline, &call).wait().unwrap_err().kind(), DiagnosticKind::DeviceLost);
    }
    assert!(device.is_lost());
}
