//! These need a device; a software one will do.

use pollster::block_on;

use super::buffer::{Buffer, Usage};
use super::*;
use crate::{Array, Call, Device, DeviceOptions, ParamValue, Pipeline, Runner, Type};

const TWO_STAGES: &str = "
    input v: u8[N]
    param gain: f32 = 1.0
    param shift: i32 = 0
    first(x) = f32(v(clamp(x, 0, N - 1))) + 1
    second(x) = u8(first(x + shift) * gain)
    output second[N]
    schedule { first.compute_root() }";

fn open() -> (Device, Arc<Gpu>) {
    let device = block_on(Device::open(DeviceOptions::default())).unwrap();
    let gpu = device.gpu.clone().expect("these tests need a GPU or a software Vulkan driver");
    (device, gpu)
}

fn bytes(values: &[u8]) -> Array {
    Array::from_bytes(Type::U8, vec![values.len()], values.to_vec()).unwrap()
}

#[test]
fn a_runner_follows_changes_of_data_params_and_sizes() {
    let pipeline = Pipeline::parse(TWO_STAGES).unwrap();
    let mut runner = Runner::new(&open().0);
    let mut run = |values: &[u8], gain, shift| {
        let data = bytes(values);
        let call = Call::new().input("v", &data).param("gain", ParamValue::Number(gain));
        block_on(runner.run(&pipeline, &call.param("shift", ParamValue::Number(shift)))).unwrap().outputs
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
    let pipeline = Pipeline::parse(source).unwrap();
    let mut runner = Runner::new(&open().0);
    let mut run = |values: &[u8]| block_on(runner.run(&pipeline, &Call::new().input("v", &bytes(values))));

    let mut error = run(&[7, 200]).unwrap_err();
    error.prints.lines.dedup();
    assert_eq!(error.to_string(), "a requirement failed: too bright: 200");
    assert_eq!(error.prints.lines, ["7 at 0"]);
    let quiet = run(&[1, 2]).unwrap();
    assert_eq!((quiet.outputs, quiet.prints.lines.len()), (vec![bytes(&[1, 2])], 0));
}

#[test]
fn an_error_from_wgpu_is_a_value() {
    let (_, gpu) = open();
    let refused = block_on(gpu.guard("allocate", || Buffer::new(&gpu, "vast", 1 << 60, Usage::Storage)));
    let message = refused.err().unwrap().message;
    assert!(message.starts_with("the device could not allocate: ") && message.contains("vast"), "{message}");
}

#[test]
fn a_lost_device_gives_an_error_and_no_outputs() {
    let (device, gpu) = open();
    let pipeline = Pipeline::parse(TWO_STAGES).unwrap();
    let data = bytes(&[1, 2, 3]);
    let call = Call::new().input("v", &data);
    let mut runner = Runner::new(&device);
    block_on(runner.run(&pipeline, &call)).unwrap();

    gpu.wgpu().unwrap().0.destroy();
    for _ in 0..2 {
        let message = block_on(runner.run(&pipeline, &call)).unwrap_err().to_string();
        assert!(message.starts_with("the device was lost"), "{message}");
    }
    assert!(device.is_lost());
}

/// A device that keeps a serial number, as it does on Metal.
fn open_with_serial() -> (Device, Arc<Gpu>) {
    let (mut device, plain) = open();
    let (raw, queue) = plain.wgpu().unwrap();
    let gpu = Gpu::new(Api::Wgpu(raw.clone(), queue.clone()), plain.cache.clone(), plain.binding_bytes);
    let gpu = Arc::new(Gpu { serial: Some(OnceLock::new()), ..gpu });
    device.gpu = Some(Arc::clone(&gpu));
    (device, gpu)
}

#[test]
fn work_that_the_system_killed_gives_an_error_and_no_outputs() {
    let (device, gpu) = open_with_serial();
    let (pipeline, data) = (Pipeline::parse(TWO_STAGES).unwrap(), bytes(&[1, 2, 3]));
    let (mut runner, call) = (Runner::new(&device), Call::new().input("v", &data));
    assert_eq!(block_on(runner.run(&pipeline, &call)).unwrap().outputs, [bytes(&[2, 3, 4])]);
    // One for the kernels, and one after the copy for the host.
    assert_eq!(gpu.serial().unwrap().submitted(), 2);

    // A pass that never reaches its end, though later ones do.
    gpu.serial().unwrap().count(1, || {});
    let message = block_on(runner.run(&pipeline, &call)).unwrap_err().to_string();
    assert_eq!(message, format!("the device was lost, and could not give back the results: {KILLED}"));
    assert!(device.is_lost());
}

#[test]
fn refused_and_timed_work_is_not_taken_for_killed() {
    let (device, gpu) = open_with_serial();
    let small = Buffer::new(&gpu, "small", 16, Usage::Storage);
    let refusal = block_on(gpu.submit("clear", |recorder| recorder.clear(&small, 32))).unwrap_err();
    assert!(refusal.message.starts_with("the device could not clear"), "{refusal:?}");

    let (pipeline, data) = (Pipeline::parse(TWO_STAGES).unwrap(), bytes(&[1, 2, 3]));
    let mut runner = Runner::new(&device);
    block_on(runner.run(&pipeline, &Call::new().input("v", &data))).unwrap();
    let job = runner.job().unwrap();
    assert_eq!(block_on(time_kernels(&gpu, &job.program, &[job.set()])).unwrap().len(), 2);
    block_on(device.finish()).unwrap();

    gpu.serial().unwrap().count(1, || {});
    assert!(block_on(device.finish()).unwrap_err().to_string().ends_with(KILLED));
}

#[test]
fn long_work_and_many_runs_take_several_submissions() {
    let source = "input v: u8[N]
        f(x) = u8(sum(i32(v((x + i) % N)) * i for i in 0..1000) % 251)
        output f[N]
        schedule { f.gpu_tile(x, xo, xi, 8) }";
    let (pipeline, data) = (Pipeline::parse(source).unwrap(), bytes(&Vec::from_iter(0..100)));
    let call = Call::new().input("v", &data);
    let expected = block_on(Device::reference(Default::default()).run(&pipeline, &call)).unwrap().outputs;
    let whole = pipeline.plan(&call, open().0.limits()).unwrap().ir().kernels[0].clone();

    // The submissions that 12 runs take.
    let submissions = |kernel_operations: u64, thread_operations: u64| {
        let (mut device, gpu) = open_with_serial();
        device.limits = device.limits.with_watchdog(tintype_plan::Watchdog { kernel_operations, thread_operations });
        let mut runner = Runner::new(&device);
        assert_eq!(block_on(runner.run(&pipeline, &call)).unwrap().outputs, expected);
        let (job, before) = (runner.job().unwrap(), gpu.serial().unwrap().submitted());
        block_on(job.program.submit(&gpu, "run", &[job.set(); 12])).unwrap();
        block_on(gpu.finish()).unwrap();
        gpu.serial().unwrap().submitted() - before
    };
    assert_eq!(submissions(1 << 40, 1 << 40), 1);
    assert_eq!(submissions(1 << 40, 4 * whole.thread_operations() + 1), 3);
    assert!(submissions(whole.operations() / 3, whole.thread_operations() / 3) >= 12 * 3);
}
