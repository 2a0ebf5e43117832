//! Edits and runs a pipeline again and again, as the playground does. It has the process to itself, to measure it.

#![cfg(all(target_os = "linux", target_env = "gnu"))]

use tintype_runtime::{
    AdapterChoice, Array, Buffer, Call, Device, DeviceOptions, DiagnosticKind, Pipeline, Runner, Type, Wait,
};

const WARM_UP: usize = 50;

#[derive(Debug)]
struct MemoryUse {
    /// With pages that are free again, and those of a software device's memory.
    resident_kib: i64,
    /// In use, by the driver too.
    heap_kib: i64,
    device_bytes: u64,
    device_allocations: usize,
}

#[test]
fn a_few_edits_leak_nothing() {
    edit_and_run(150);
}

#[test]
#[ignore = "takes minutes on a software device"]
fn ten_thousand_edits_leak_nothing() {
    // Mesa's software driver keeps 1.3 KiB for each kernel that misses its disk cache, until the device is closed.
    // A first pass on another device fills that cache, and leaves Tintype as much to do.
    let mut runner = Runner::new(&open());
    (0..WARM_UP + 10_000).for_each(|number| cycle(&mut runner, number));
    drop(runner);
    edit_and_run(10_000);
}

fn open() -> Device {
    let device = Device::open(DeviceOptions { adapter: Some(AdapterChoice::Index(0)), ..DeviceOptions::default() })
        .wait()
        .unwrap()
        .with_memory_budget(1 << 20);
    device.kernel_cache().set_limit(1 << 18);
    device
}

fn edit_and_run(cycles: usize) {
    let device = open();
    let mut runner = Runner::new(&device);
    let mut measure = |range: std::ops::Range<usize>| {
        range.for_each(|number| cycle(&mut runner, number));
        cycle(&mut runner, 0);
        memory_use(&device)
    };
    let (before, after) = (measure(0..WARM_UP), measure(WARM_UP..WARM_UP + cycles));
    println!("{before:?}\nafter {cycles} more cycles: {after:?}");
    assert_eq!((after.device_bytes, after.device_allocations), (before.device_bytes, before.device_allocations));
    assert!(after.heap_kib - before.heap_kib < 1024);
    assert!(after.resident_kib - before.resident_kib < 4096);
}

/// Each has new kernels and other sizes. Some are partitioned, some into a buffer, and some fail.
fn cycle(runner: &mut Runner, number: usize) {
    let [width, height] = if number % 10 == 5 { [1000, 800] } else { [200 + number % 7, 150] };
    let value = if number % 10 == 7 { "require(x != 9, edge(x, y))" } else { "edge(x + 1, y)" };
    let source = format!(
        "input img: u8[W, H]
        edge = repeat_edge(img)
        out(x, y) = u8((u32({value}) * {number}) >> 8)
        output out[W, H]"
    );
    let image = Array::from_vec([width, height], vec![128_u8; width * height]).unwrap();
    let (pipeline, buffer) = (Pipeline::parse(&source).unwrap(), Buffer::new(Type::U8, &[width, height]));
    let call = Call::new().input("img", &image);
    let call = if number % 10 == 3 { call.output_buffer("out", &buffer) } else { call };
    match runner.run(&pipeline, &call).wait() {
        Ok(mut outcome) => {
            let output = outcome.outputs.pop().unwrap_or_else(|| Array::clone(&buffer.read().wait().unwrap()));
            assert_eq!(output.bytes().last(), Some(&((number / 2) as u8)));
        }
        Err(error) => assert!(number % 10 == 7 && error.kind() == DiagnosticKind::Requirement, "{error}"),
    }
}

fn memory_use(device: &Device) -> MemoryUse {
    let (wgpu, _) = device.wgpu().expect("this test needs a GPU or a software Vulkan driver");
    let report = wgpu.generate_allocator_report().expect("Vulkan reports its allocations");
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let resident = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    // SAFETY: it takes no arguments, and only reads the allocator's counts.
    #[allow(unsafe_code)]
    let heap = unsafe { libc::mallinfo2() };
    MemoryUse {
        resident_kib: resident.trim().trim_end_matches(" kB").parse().unwrap(),
        heap_kib: (heap.uordblks + heap.hblkhd) as i64 / 1024,
        device_bytes: report.total_allocated_bytes,
        device_allocations: report.allocations.len(),
    }
}
