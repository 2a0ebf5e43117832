//! The CPU back end: its threads, the caller's memory, and stopping.

use std::num::NonZeroUsize;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

use tintype_runtime::{
    Array, ArrayView, Buffer, Call, Context, CpuRunner, Device, DiagnosticKind, Limits, LimitsChoice, LoadedPlan,
    ParamValue, Pipeline, Runner, Type, Wait,
};

use crate::{DOUBLE, bytes, open, parse};

/// A stencil, and totals whose bits depend on the order of their terms.
const MIXED: &str = "
    input img: u8[W, H]
    e = repeat_edge(img)
    blur(x, y) = u8(sum(u16(e(x + i, y + j)) for i in -1..2, j in -1..2) / 9)
    total() = sum(sqrt(f32(blur(x, y))) for x in 0..W, y in 0..H)
    counts(v) = 0
    counts(i32(blur(x, y))) += 1 for x in 0..W, y in 0..H
    weights(v) = 0.0
    weights(i32(blur(x, y))) += 1.0 / f32(x + y + 1) for x in 0..W, y in 0..H
    output blur[W, H]
    output counts[256]
    output total[]
    output weights[256]";

/// Each point takes years.
const ENDLESS: &str = "f(x) = u32(x)
    f(x) = (f(x) * 31) ^ u32(i + j) for i in 0..1000000000, j in 0..1000000
    output f[5000]";

fn with_threads(threads: usize) -> Device {
    Device::cpu().with_threads(NonZeroUsize::new(threads).unwrap())
}

fn image(width: usize, height: usize) -> Array {
    let mut random = fastrand::Rng::with_seed(1);
    Array::from_vec([width, height], (0..width * height).map(|_| random.u8(..)).collect()).unwrap()
}

fn outputs(device: &Device, pipeline: &Pipeline, image: &Array) -> Vec<Array> {
    device.run(pipeline, &Call::new().input("img", image)).wait().unwrap().outputs
}

/// The outputs of [`MIXED`] that are integers.
fn expected(image: &Array) -> Vec<Array> {
    outputs(&Device::reference(LimitsChoice::Device), &parse(MIXED), image)[..2].into()
}

#[test]
fn results_do_not_depend_on_the_threads_or_on_other_callers() {
    let (pipeline, image) = (parse(MIXED), image(701, 301));
    let alone = outputs(&with_threads(1), &pipeline, &image);
    assert!(alone[..2] == expected(&image));
    for threads in [2, 7] {
        let device = with_threads(threads);
        std::thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| assert!(outputs(&device, &pipeline, &image) == alone, "{threads} threads"));
            }
        });
    }
}

#[test]
fn every_back_end_takes_borrowed_memory_at_any_alignment() {
    let pipeline = parse(
        "input v: u16[W, H]
         f(x, y) = v(x, y) + 1
         g() = sum(i32(v(x, y)) for x in 0..W, y in 0..H)
         h(x) = v(x, 0) > 1
         output f[W, H]; output g[]; output h[W]",
    );
    let values: Vec<u16> = (0..33).collect();
    for device in [Device::cpu(), open(), Device::reference(LimitsChoice::Device)] {
        let mut runner = Runner::new(&device);
        for offset in 0..3 {
            let input = [&[0; 2][..offset], bytemuck::cast_slice(&values)].concat();
            let call = Call::new().input_view("v", ArrayView::new(Type::U16, &[11, 3], &input[offset..]).unwrap());
            let (mut f, mut g) = (vec![0xAA; 70], vec![0xAA; 8]);
            let mut places = [("g", &mut g[offset..][..4]), ("f", &mut f[offset..][..66])];
            let outcome = runner.run_into(&pipeline, &call, &mut places).wait().unwrap();
            assert_eq!((outcome.outputs.len(), outcome.output("h").unwrap().bytes()[..3].to_vec()), (1, vec![0, 0, 1]));
            assert_eq!(bytemuck::pod_collect_to_vec::<_, u16>(&f[offset..][..66]), Vec::from_iter(1..34));
            assert_eq!(g[offset..][..4], 528_i32.to_le_bytes());
            assert!(f[..offset].iter().chain(&f[offset + 66..]).all(|&byte| byte == 0xAA));
        }
    }
}

#[test]
fn a_wrong_place_for_an_output_is_refused() {
    let (pipeline, input, mut runner) = (parse(DOUBLE), bytes(&[1, 2, 3]), CpuRunner::new());
    let mut refuse = |call: Call, places: &mut [(&str, &mut [u8])]| {
        assert_eq!(runner.run_into(&pipeline, &call, places).wait().unwrap_err().kind(), DiagnosticKind::Argument);
    };
    let call = || Call::new().input("v", &input);
    refuse(call(), &mut [("g", &mut [0; 3])]);
    refuse(call(), &mut [("f", &mut [0; 4])]);
    refuse(call(), &mut [("f", &mut [0; 3]), ("f", &mut [0; 3])]);
    refuse(call().output_buffer("f", &Buffer::new(Type::U8, &[3])), &mut [("f", &mut [0; 3])]);
    assert!(ArrayView::new(Type::U16, &[3], &[0; 3]).is_err());
}

#[test]
fn new_sizes_share_kernels_and_old_ones_keep_theirs() {
    let (pipeline, mut runner, mut misses) = (parse(MIXED), Runner::new(&Device::cpu()), vec![]);
    for (width, height) in [(40, 30), (41, 29), (17, 31), (40, 30), (50, 12)] {
        let image = image(width, height);
        let outcome = runner.run(&pipeline, &Call::new().input("img", &image)).wait().unwrap();
        assert!(outcome.outputs[..2] == expected(&image), "{width} x {height}");
        misses.push(runner.device().kernel_cache().stats().misses);
    }
    assert!(misses[0] < misses[1] && misses[1] == misses[4], "{misses:?}");
}

#[test]
fn tiles_give_the_same_results() {
    let (pipeline, image) = (parse(MIXED), image(401, 300));
    let call = Call::new().input("img", &image);
    let mut runner = Runner::new(&Device::cpu().with_memory_budget(200_000));
    assert!(runner.run(&pipeline, &call).wait().unwrap().outputs[..2] == expected(&image));
    assert!(runner.plan().unwrap().is_streamed());

    let planned = pipeline.plan(&call, Limits::CPU.with_binding_bytes(50_000)).unwrap();
    assert!(planned.ir().is_partitioned);
    let mut loaded = LoadedPlan::new(&Device::cpu(), &planned.save()).unwrap();
    assert!(loaded.run(&call).wait().unwrap().outputs[..2] == expected(&image));
}

#[test]
fn a_plan_for_a_gpu_is_refused() {
    let saved = parse(DOUBLE).plan(&Call::new().size("N", 3), Limits::WEBGPU).unwrap().save();
    assert_eq!(LoadedPlan::new(&Device::cpu(), &saved).err().map(|it| it.kind()), Some(DiagnosticKind::Limit));
}

#[test]
fn a_run_stops_inside_a_workgroup_and_the_runner_goes_on() {
    for threads in [1, 3] {
        let (polls, caller) = (AtomicU32::new(0), std::thread::current().id());
        let should_stop = || {
            assert_eq!(std::thread::current().id(), caller);
            polls.fetch_add(1, Relaxed) > 5
        };
        let mut runner = Runner::new(&with_threads(threads));
        let stopped = runner.run(&parse(ENDLESS), &Call::new().stop_when(&should_stop)).wait();
        assert_eq!(stopped.unwrap_err().kind(), DiagnosticKind::Stopped);
        let outcome = runner.run(&parse(DOUBLE), &Call::new().input("v", &bytes(&[4]))).wait().unwrap();
        assert_eq!(outcome.outputs, [bytes(&[8])]);
    }
}

#[test]
fn an_animation_stops_on_every_back_end() {
    let (pipeline, frames) = (parse("f(x) = x\noutput f[4]"), u32::MAX.try_into().unwrap());
    for device in [Device::cpu(), open(), Device::reference(LimitsChoice::Device)] {
        let polls = AtomicU32::new(0);
        let should_stop = || polls.fetch_add(1, Relaxed) > 5;
        let stopped = Runner::new(&device).run_frames(&pipeline, &Call::new().stop_when(&should_stop), frames).wait();
        assert_eq!(stopped.unwrap_err().kind(), DiagnosticKind::Stopped);
    }
}

#[test]
fn a_long_run_holds_up_no_other_caller() {
    let (device, polls, is_done) = (with_threads(3), AtomicU32::new(0), Mutex::new(false));
    let should_stop = || polls.fetch_add(1, Relaxed) > 0 && *is_done.lock().unwrap();
    std::thread::scope(|scope| {
        let endless = scope.spawn(|| device.run(&parse(ENDLESS), &Call::new().stop_when(&should_stop)).wait());
        while polls.load(Relaxed) < 3 && !endless.is_finished() {
            std::thread::yield_now();
        }
        let pipeline = parse("f(x, y) = x ^ y\noutput f[1000, 500]");
        let outcome = device.run(&pipeline, &Call::new()).wait();
        *is_done.lock().unwrap() = true;
        assert_eq!(outcome.unwrap().outputs[0].as_slice::<i32>().unwrap().last(), Some(&(999 ^ 499)));
        assert_eq!(endless.join().unwrap().unwrap_err().kind(), DiagnosticKind::Stopped);
    });
}

#[test]
fn a_loop_ends_when_its_data_says_so_and_reports_its_start() {
    let pipeline = parse(
        "param goal: i32 = 0
         def step(v) { next(x) = v(x) + 1; return next }
         def done(old, new) = new(0) >= goal
         first(x) = x
         f = iterate_until(done, step, first, 1000000000, 0..2)
         output f[2]",
    );
    let mut context = Context::new(Mutex::new(vec![]));
    context.on_progress(|fractions, progress| fractions.lock().unwrap().push(progress.fraction));
    let call = Call::new().param("goal", ParamValue::Number(45.0)).context(&context);
    assert_eq!(Device::cpu().run(&pipeline, &call).wait().unwrap().outputs, [Array::from(vec![45, 46])]);
    assert_eq!(context.data().lock().unwrap().first(), Some(&0.0));
}

#[test]
fn its_speeds_can_be_measured() {
    // Each reading is a second later, so every batch is one run.
    let (ticks, device) = (AtomicU32::new(0), Device::cpu().with_memory_budget(8 << 20));
    let clock = || std::time::Duration::from_secs(ticks.fetch_add(1, Relaxed).into());
    let speed = tintype_runtime::info::Speed::measure(&device, clock).wait().unwrap();
    assert_eq!((speed.copy_bytes, speed.bytes_per_second, speed.round_trip_seconds), (4 << 20, 8_388_608.0, 1.0));
}

#[test]
fn a_sequences_trace_has_its_kernels() {
    let (input, start) = (bytes(&[1, 2]), Instant::now());
    let mut sequence = tintype_runtime::Sequence::new(&Device::cpu());
    sequence.call(&parse(DOUBLE), Call::new().input("v", &input));
    let trace = sequence.trace(Context::none(), || start.elapsed()).wait().unwrap();
    assert_eq!(trace.events.last().unwrap().name.as_deref(), Some("f"));
}

#[cfg(target_os = "linux")]
#[test]
fn warm_runs_into_a_buffer_fault_in_no_pages() {
    let minor_faults = || {
        let status = std::fs::read_to_string("/proc/thread-self/stat").unwrap();
        status.rsplit(") ").next().unwrap().split(' ').nth(7).unwrap().parse::<u64>().unwrap()
    };
    let pipeline = parse("g(x) = x\nf(x) = g(x) + g(x + 1)\noutput f[200000]\nschedule { g.compute_root() }");
    let (mut runner, buffer) = (Runner::new(&with_threads(1)), Buffer::new(Type::I32, &[200_000]));
    let faults = [(); 4].map(|()| {
        let before = minor_faults();
        runner.run(&pipeline, &Call::new().output_buffer("f", &buffer)).wait().unwrap();
        minor_faults() - before
    });
    assert!(faults[3] < 50, "{faults:?}");
    assert_eq!(buffer.read().wait().unwrap().as_slice::<i32>().unwrap()[7], 15);
}

#[cfg(target_os = "linux")]
#[test]
#[allow(unsafe_code)]
fn a_forked_child_runs_without_its_parents_threads() {
    let (pipeline, mut runner) = (parse("f(x, y) = x ^ y\noutput f[1000, 500]"), Runner::new(&with_threads(3)));
    let mut run = || runner.run(&pipeline, &Call::new()).wait().map(|outcome| outcome.outputs);
    let (expected, mut status) = (run(), -1);
    // SAFETY: the child takes no lock that another test's thread may hold, but for the allocator's, which `fork` resets.
    unsafe {
        match libc::fork() {
            0 => libc::_exit(i32::from(run() != expected)),
            child => libc::waitpid(child, &mut status, 0),
        };
    }
    assert_eq!((expected.is_ok(), status), (true, 0));
}
