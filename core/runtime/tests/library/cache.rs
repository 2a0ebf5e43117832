//! What the kernel cache keeps, and what makes it miss.

use tintype_runtime::{Call, Device, DeviceOptions, DiskCache, LimitsChoice, ParamValue, Runner, ScheduleChoice, Wait};

use crate::{bytes, open, parse};

const THREE_STAGES: &str = "
    input v: u8[N]
    param gain: f32 = 1.0
    param bias: i32 = 0
    param taps: i32 = 2
    first(x) = f32(v(x)) + 1
    second(x) = first(x) * gain + f32(bias)
    third(x) = u8(sum(second(x) * f32(k) for k in 0..taps))
    output third[N]
    schedule {
        first.compute_root()
        second.compute_root()
    }";

/// How many kernels a run of `source` on `size` bytes hands to the driver.
#[track_caller]
fn compiles(device: &Device, source: &str, size: usize, call: Call) -> u64 {
    let before = device.kernel_cache().stats().misses;
    device.run(&parse(source), &call.input("v", &bytes(&vec![1; size]))).wait().unwrap();
    device.kernel_cache().stats().misses - before
}

/// A pipeline of one kernel, of the same length for every `step`.
fn adding(step: u8) -> String {
    format!("input v: u8[N]\nf(x) = v(x) + {step}\noutput f[N]")
}

fn adds(device: &Device, step: u8) -> u64 {
    compiles(device, &adding(step), 3, Call::new())
}

#[test]
fn an_edit_recompiles_only_the_kernels_that_it_changes() {
    let device = open();
    let edit = |from, to| compiles(&device, &THREE_STAGES.replace(from, to), 100, Call::new());
    assert_eq!(edit("", ""), 3);
    assert_eq!(edit("input v", "\n\ninput v"), 0);
    assert_eq!(edit("first(x) =", "unused(x) = x * 7\nfirst(x) ="), 0);
    assert_eq!(edit("first(x) =", "param spare: f32 = 0.0\nfirst(x) ="), 0);
    assert_eq!(edit("output third", "label second \"middle\"\noutput third"), 0);
    assert_eq!(edit("+ 1", "* 3 + sqrt(f32(x))"), 1);
    assert_eq!(edit("first(x) = f32(v(x))", "table t: f32 = [1, 2]\nfirst(x) = t(x % 2) * f32(v(x))"), 1);
    assert_eq!(edit("* gain", "/ gain"), 1);
}

#[test]
fn only_a_param_that_sets_a_loop_or_a_region_recompiles() {
    let device = open();
    let set = |name, value| compiles(&device, THREE_STAGES, 100, Call::new().param(name, ParamValue::Number(value)));
    assert_eq!([set("gain", 1.0), set("gain", 0.0), set("gain", 2.5), set("bias", -3.0)], [3, 0, 0, 0]);
    assert_eq!(set("taps", 5.0), 1);
}

#[test]
fn other_sizes_tiles_options_or_devices_miss() {
    let device = open();
    let tiled = |width| format!("{}\nschedule {{ f.gpu_tile(x, xo, xi, {width}) }}", adding(1));
    assert_eq!([adds(&device, 1), adds(&device, 1)], [1, 0]);
    assert_eq!(compiles(&device, &adding(1), 5000, Call::new()), 1);
    assert_eq!([32, 64, 32].map(|width| compiles(&device, &tiled(width), 5000, Call::new())), [1, 1, 0]);
    assert_eq!(compiles(&device, &adding(1), 3, Call::new().schedule(ScheduleChoice::Auto)), 1);
    assert_eq!(adds(&open(), 1), 1);
}

#[test]
fn a_kernel_that_a_plan_repeats_is_compiled_once() {
    let source = "
        input v: u8[N]
        a(x) = v(x) + 1
        b(x) = a(x) * 3
        c(x) = b(x) * 3
        d(x) = c(x) + 2
        output d[N]";
    let (device, data) = (open(), bytes(&[1; 64]));
    let call = Call::new().input("v", &data).schedule(ScheduleChoice::Naive);
    assert_eq!(device.run(&parse(source), &call).wait().unwrap().outputs, [bytes(&[20; 64])]);
    assert_eq!(device.kernel_cache().stats().misses, 3);
}

#[test]
fn the_least_recently_used_kernel_is_evicted() {
    let device = open();
    let cache = device.kernel_cache();
    assert_eq!([adds(&device, 1), adds(&device, 2)], [1, 1]);
    let room_for_two = cache.stats().bytes + 1000;
    cache.set_limit(room_for_two);
    assert_eq!([1, 3, 1, 2].map(|step| adds(&device, step)), [0, 1, 0, 1]);
    let stats = cache.stats();
    assert_eq!((stats.hits, stats.misses, stats.kernels), (2, 4, 2));
    assert!(stats.bytes <= room_for_two);
}

#[test]
fn a_kernel_larger_than_the_limit_runs_but_evicts_nothing() {
    let device = open();
    adds(&device, 1);
    let small = device.kernel_cache().stats().bytes;
    device.kernel_cache().set_limit(small);
    let large = "input v: u8[N]\nf(x) = u8(sin(f32(v(x))) * cos(f32(x)) + sqrt(f32(x))) / v(x) + 9\noutput f[N]";
    assert_eq!([(); 2].map(|()| compiles(&device, large, 3, Call::new())), [1, 1]);
    assert_eq!((device.kernel_cache().stats().bytes, adds(&device, 1)), (small, 0));
}

#[test]
fn an_evicted_kernel_lives_while_a_runner_holds_it() {
    let (device, pipeline, data) = (open(), parse(&adding(1)), bytes(&[1, 2]));
    let (mut runner, call) = (Runner::new(&device), Call::new().input("v", &data));
    runner.run(&pipeline, &call).wait().unwrap();
    device.kernel_cache().set_limit(0);
    assert_eq!(runner.run(&pipeline, &call).wait().unwrap().outputs, [bytes(&[2, 3])]);
    let stats = device.kernel_cache().stats();
    assert_eq!((stats.misses, stats.kernels, stats.bytes), (1, 0, 0));
}

#[test]
fn threads_share_a_cache_that_keeps_evicting() {
    let device = open();
    adds(&device, 1);
    let limit = device.kernel_cache().stats().bytes * 2;
    device.kernel_cache().set_limit(limit);
    let work = |thread: u8| {
        for step in (0..6).map(|round| 1 + (thread + round) % 3) {
            let outcome = device.run(&parse(&adding(step)), &Call::new().input("v", &bytes(&[thread; 3]))).wait();
            assert_eq!(outcome.unwrap().outputs, [bytes(&[thread + step; 3])]);
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|thread| _ = scope.spawn(move || work(thread))));
    let stats = device.kernel_cache().stats();
    assert_eq!(stats.hits + stats.misses, 25);
    assert!(stats.bytes <= limit);
}

#[test]
#[cfg(target_os = "linux")]
fn the_disk_serves_a_new_device_with_the_same_options() {
    let folder = tempfile::tempdir().unwrap();
    let disk_hits = |limits, step| {
        let device =
            Device::open(DeviceOptions { backend: crate::WGPU, limits, ..DeviceOptions::default() }).wait().unwrap();
        device.kernel_cache().set_disk(Some(DiskCache::new(folder.path())));
        adds(&device, step);
        device.kernel_cache().stats().disk_hits
    };
    assert_eq!([1, 1, 2].map(|step| disk_hits(LimitsChoice::Device, step)), [0, 1, 0]);
    assert_eq!(disk_hits(LimitsChoice::WebGpu, 1), 0);
}
