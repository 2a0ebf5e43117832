//! What is particular to the CUDA back end. `cargo xtask test cuda` runs the tests that are ignored here.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use tintype_runtime::cudarc::driver::{CudaContext, DevicePtr, result};
use tintype_runtime::{
    Array, Backend, Buffer, Call, Context, Device, DeviceOptions, DiagnosticKind, DiskCache, LimitsChoice, ParamValue,
    Rows, Runner, Type, Wait, bench,
};

use crate::{DOUBLE, bytes, parse, transfers};

fn open(backend: Backend, limits: LimitsChoice) -> Device {
    Device::open(DeviceOptions { backend, limits, adapter: None }).wait().unwrap()
}

fn cuda() -> Device {
    open(Backend::Cuda, LimitsChoice::Device)
}

fn twins() -> (Device, Device) {
    let vulkan = open(Backend::Vulkan, LimitsChoice::Device);
    let cuda = vulkan.open_cuda_twin(LimitsChoice::Device).unwrap();
    (vulkan, cuda)
}

#[test]
fn other_back_ends_say_why_they_take_no_cuda_memory() {
    let device = Device::reference(LimitsChoice::Device);
    let errors = [
        device.open_cuda_twin(LimitsChoice::Device).map(drop),
        Buffer::shared(&device, &device, Type::U8, &[4]).wait().map(drop),
        unsafe { Buffer::wrap_cuda(&device, 256, Type::U8, &[4], Rows::Dense) }.wait().map(drop),
    ];
    let expected = [
        "Vulkan and CUDA can't share memory: CPU is on the reference back end, and not on Vulkan",
        "can't share a buffer of u8[4]: CPU is on the reference back end, and not on Vulkan",
        "can't wrap a buffer of u8[4]: the reference back end takes no CUDA memory",
    ];
    assert_eq!(errors.map(|result| result.unwrap_err().to_string()), expected);
}

/// With WebGPU's eight bindings, this has every kind of command: the log's clearing, copies and launches.
#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_replayed_run_follows_its_data_and_its_params() {
    let pipeline = parse(
        r#"input v: u8[N]
        param gain: u8 = 1
        repeat j in 0..10 { part[j](x) = v(x) + j }
        total(x) = part[0](x) + part[1](x) + part[2](x) + part[3](x) + part[4](x) + part[5](x) + part[6](x) + part[7](x)
        f(x) = print_when(x == 0, (total(x) + part[8](x) + part[9](x)) * gain, "first")
        output f[N]
        schedule { repeat j in 0..10 { part[j].compute_root() } }"#,
    );
    let mut runner = Runner::new(&open(Backend::Cuda, LimitsChoice::WebGpu));
    for (value, gain) in (0..).zip([1, 1, 1, 2, 1, 2, 2, 2]) {
        let (data, expected) = (bytes(&[value; 3]), (10 * value + 45) * gain);
        let call = Call::new().input("v", &data).param("gain", ParamValue::Number(gain.into()));
        let mut outcome = runner.run(&pipeline, &call).wait().unwrap();
        outcome.prints.lines.dedup();
        assert_eq!(
            (outcome.outputs, outcome.prints.lines),
            (vec![bytes(&[expected; 3])], vec![format!("{expected} first")])
        );
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_workgroup_may_have_more_than_48_kib() {
    let pipeline = parse(
        "wide(x) = x * 3
        f(x) = wide(x) + wide(x + 15000)
        output f[1024]
        schedule { f.gpu_tile(x, xo, xi, 256); wide.compute_at(f, xo) }",
    );
    let device = cuda();
    assert!(pipeline.plan(&Call::new(), device.limits()).unwrap().ir().kernels[0].workgroup_bytes() > 48 << 10);
    let (mut runner, expected) =
        (Runner::new(&device), Vec::from_iter((0..1024).flat_map(|x: i32| (6 * x + 45_000).to_le_bytes())));
    for _ in 0..2 {
        assert_eq!(runner.run(&pipeline, &Call::new()).wait().unwrap().outputs[0].bytes(), expected);
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn the_per_thread_stream_is_refused() {
    let context = CudaContext::new(0).unwrap();
    let adopt = |stream| Device::adopt_cuda(stream, LimitsChoice::Device).map(drop).map_err(|error| error.kind());
    assert_eq!(adopt(context.per_thread_stream()), Err(DiagnosticKind::Argument));
    assert_eq!(adopt(context.default_stream()), Ok(()));
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn the_callers_memory_is_read_and_written_on_the_callers_stream() {
    let stream = CudaContext::new(0).unwrap().new_stream().unwrap();
    let device = Device::adopt_cuda(stream.clone(), LimitsChoice::Device).unwrap();
    let flip = parse("input v: u8[W, H]\nf(x, y) = v(x, H - 1 - y) + 1\noutput f[W, H]");
    for (width, height, offset) in [(32, 2, 0), (32, 2, 1), (1, 1, 0), (3, 11, 0), (13, 7, 3), (4099, 410, 16)] {
        let values: Vec<_> = (0..width * height).map(|index| (index % 251) as u8).collect();
        let flipped: Vec<_> = values.chunks(width).rev().flatten().map(|value| value + 1).collect();
        // The bytes around the array are the caller's.
        let framed = |array: &[u8]| [&vec![0xEE; offset], array, &[0xEE; 20]].concat();
        let [input, output] = [&values, &vec![0; values.len()]].map(|it| stream.clone_htod(&framed(it)).unwrap());
        let allocations = device.activity().allocations;
        let [v, f] = [&input, &output].map(|memory| {
            let pointer = memory.device_ptr(&stream).0 + offset as u64;
            let buffer = unsafe { Buffer::wrap_cuda(&device, pointer, Type::U8, &[width, height], Rows::Dense).wait() };
            assert_eq!(buffer.as_ref().unwrap().cuda_pointer(), Some(pointer));
            buffer.unwrap()
        });
        let is_in_place = (width, offset) == (32, 0);
        assert_eq!(device.activity().allocations == allocations, is_in_place);
        device.run(&flip, &Call::new().input_buffer("v", &v).output_buffer("f", &f)).wait().unwrap();
        assert!(stream.clone_dtoh(&output).unwrap() == framed(&flipped), "{width} x {height} at {offset}");
    }
    assert_eq!(transfers(&device), (0, 0));

    let on_host = [0_u8; 16];
    let refused = unsafe { Buffer::wrap_cuda(&device, on_host.as_ptr() as u64, Type::U8, &[16], Rows::Dense) };
    assert_eq!(refused.wait().unwrap_err().kind(), DiagnosticKind::Argument);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn the_disk_serves_a_new_device() {
    let folder = tempfile::tempdir().unwrap();
    let disk_hits = |step: u8| {
        let device = cuda();
        device.kernel_cache().set_disk(Some(DiskCache::new(folder.path())));
        let outcome = device.run(&parse(&format!("f(x) = u8(x + {step})\noutput f[2]")), &Call::new()).wait();
        assert_eq!(outcome.unwrap().outputs, [bytes(&[step, step + 1])]);
        device.kernel_cache().stats().disk_hits
    };
    assert_eq!([1, 1, 2].map(disk_hits), [0, 1, 0]);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_benchmark_times_each_kernel() {
    let (start, call) = (Instant::now(), Call::new().size("N", 1 << 22));
    let report = bench::measure(&cuda(), &parse(DOUBLE), &call, || start.elapsed()).wait().unwrap();
    assert_eq!((report.sets, report.kernels.len()), (24, 1));
    assert!(report.kernels[0].time > Duration::ZERO);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn running_out_of_memory_is_an_error_that_the_device_survives() {
    let (device, vast) = (cuda(), Buffer::new(Type::F32, &[1 << 20, 1 << 20]));
    let error = vast.copy_to_device(&device, Context::none()).wait().unwrap_err();
    assert_eq!(error.kind(), DiagnosticKind::OutOfMemory);
    let outcome = device.run(&parse(DOUBLE), &Call::new().input("v", &bytes(&[4]))).wait();
    assert_eq!((outcome.unwrap().outputs, device.is_lost()), (vec![bytes(&[8])], false));
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_shared_buffer_starts_as_zeros_and_stays_coherent_with_the_host() {
    let (vulkan, cuda) = twins();
    let shared = Buffer::shared(&vulkan, &cuda, Type::U8, &[10, 2]).wait().unwrap();
    let filled = |value| Array::from_bytes(Type::U8, vec![10, 2], vec![value; 20]).unwrap();
    let add = parse("input v: u8[W, H]\nf(x, y) = v(x, y) + 1\noutput f[W, H]");
    let read_on = |device: &Device| device.run(&add, &Call::new().input_buffer("v", &shared)).wait().unwrap().outputs;
    assert_eq!(read_on(&vulkan), [filled(1)]);
    for (value, [first, second]) in [(10, [&vulkan, &cuda]), (20, [&cuda, &vulkan])] {
        shared.write(filled(value)).unwrap();
        assert_eq!([read_on(first), read_on(second)], [[filled(value + 1)], [filled(value + 1)]]);
        first.run(&add, &Call::new().input("v", &filled(value)).output_buffer("f", &shared)).wait().unwrap();
        assert_eq!(read_on(second), [filled(value + 2)]);
        assert_eq!(*shared.read().wait().unwrap(), filled(value + 1));
    }
    assert!(shared.memory().is_some() && shared.cuda_pointer().is_some());
    shared.leave_device(Context::none()).wait().unwrap();
    assert_eq!((shared.memory(), shared.cuda_pointer(), read_on(&cuda)), (None, None, vec![filled(22)]));

    let swapped = Buffer::shared(&vulkan, &vulkan, Type::U8, &[1]).wait().unwrap_err().to_string();
    assert!(swapped.ends_with("is on the vulkan back end, and not on CUDA"), "{swapped}");
}

/// The stream is blocked meanwhile, so a host that waited for any step would time out.
#[test]
#[ignore = "needs an NVIDIA GPU"]
fn the_host_does_not_wait_at_a_handoff() {
    unsafe extern "C" fn hold(gate: *mut c_void) {
        let (opened, verdict) = *unsafe { Box::from_raw(gate.cast::<(mpsc::Receiver<()>, mpsc::Sender<bool>)>()) };
        _ = verdict.send(opened.recv_timeout(Duration::from_secs(5)).is_ok());
    }
    let (vulkan, cuda) = twins();
    let [a, b] = [(); 2].map(|()| Buffer::shared(&vulkan, &cuda, Type::U8, &[1000]).wait().unwrap());
    let step = |sum| parse(&format!("input v: u8[N]\nf(x) = {sum}\noutput f[N]"));
    let mut turns = [(Runner::new(&cuda), step("v(x) + 1"), &a, &b), (Runner::new(&vulkan), step("v(x) * 3"), &b, &a)];
    let mut take_turns = |rounds| {
        for _ in 0..rounds {
            for (runner, pipeline, from, to) in &mut turns {
                runner.run(pipeline, &Call::new().input_buffer("v", from).output_buffer("f", to)).wait().unwrap();
            }
        }
    };
    take_turns(2);

    let ((open, opened), (verdict, was_opened)) = (mpsc::channel::<()>(), mpsc::channel::<bool>());
    let gate = Box::into_raw(Box::new((opened, verdict))).cast();
    unsafe { result::stream::launch_host_function(cuda.cuda().unwrap().cu_stream(), hold, gate) }.unwrap();
    take_turns(8);
    _ = open.send(());
    assert_eq!(was_opened.recv(), Ok(true));

    let expected = (0..10).fold(0_u8, |value, _| value.wrapping_add(1).wrapping_mul(3));
    assert_eq!([transfers(&vulkan), transfers(&cuda)], [(0, 0); 2]);
    assert_eq!(a.read().wait().unwrap().bytes(), [expected; 1000]);
}
