//! Partitioned runs, on a device that binds only a little, or with a small memory budget.

use std::time::Instant;

use tintype_runtime::{
    Array, Buffer, Call, Device, DiagnosticKind, LimitsChoice, Pipeline, Rows, Runner, Scalar, Type, Wait, bench, wgpu,
};

use crate::{open, parse, transfers};

/// A stencil, a histogram of its result, and scans both ways, on bytes in rows of an odd length.
const MIXTURE: &str = "
    input img: u8[W, H]
    edge = mirror_image(img)
    soft(x, y) = u8((u16(edge(x, y - 1)) + edge(x + 1, y + 1)) / 2)
    bins(b) = u32(0)
    bins(soft(x, y)) += 1 for x in 0..W, y in 0..H
    area(x, y) = u8(bins(img(x, y)))
    area(x, i) += area(x, i - 1) for i in 1..H
    area(i, y) += area(i - 1, y) for i in 1..W
    nothing(x) = x
    output area[W, H]; output bins[256]; output nothing[0]";
const EXTENTS: [usize; 2] = [203, 150];

fn with_binding_bytes(binding_bytes: u64) -> Device {
    let adapter = wgpu::Instance::default().request_adapter(&Default::default()).wait().unwrap();
    let required_limits = wgpu::Limits { max_storage_buffer_binding_size: binding_bytes, ..Default::default() };
    let descriptor = wgpu::DeviceDescriptor { required_limits, ..Default::default() };
    let (device, queue) = adapter.request_device(&descriptor).wait().unwrap();
    Device::adopt(device, queue, LimitsChoice::Device).unwrap()
}

fn noise(extents: [usize; 2], seed: usize) -> Array {
    Array::from_fn(Type::U8, extents.to_vec(), |index| Scalar::from_i64(Type::U8, ((index * index + seed) / 7) as i64))
}

fn expected(pipeline: &Pipeline, image: &Array) -> Vec<Array> {
    Device::reference(LimitsChoice::Device).run(pipeline, &Call::new().input("img", image)).wait().unwrap().outputs
}

#[test]
fn arrays_buffers_and_benchmarks_larger_than_a_binding_are_partitioned() {
    let (pipeline, device) = (parse(MIXTURE), with_binding_bytes(20_000));
    let mut runner = Runner::new(&device);
    let mut allocations = Vec::new();
    for image in [noise(EXTENTS, 0), noise(EXTENTS, 99)] {
        let outcome = runner.run(&pipeline, &Call::new().input("img", &image)).wait().unwrap();
        assert_eq!(outcome.outputs, expected(&pipeline, &image));
        allocations.push(device.activity().allocations);
    }
    assert_eq!(allocations[0], allocations[1]);

    let (image, before) = (noise(EXTENTS, 0), transfers(&device));
    let (from, to) = (Buffer::from(image.clone()), Buffer::new(Type::U8, &EXTENTS));
    for (from, to) in [(&from, &to), (&to, &from)] {
        runner.run(&pipeline, &Call::new().input_buffer("img", from).output_buffer("area", to)).wait().unwrap();
    }
    assert_eq!(transfers(&device), (before.0 + 2, before.1 + 2), "two allocations go up, and `bins` comes down twice");
    assert_eq!(*from.read().wait().unwrap(), expected(&pipeline, &expected(&pipeline, &image)[0])[0]);
    assert!(from.memory().is_none());
    let parts = from.parts().into_iter().map(|(part, memory)| (part.origin[0], part.layout.bytes() == memory.size()));
    assert_eq!(Vec::from_iter(parts), [(0, true), (102, true)]);

    let (start, call) = (Instant::now(), Call::new().input("img", &image));
    let report = bench::measure(&device, &pipeline, &call, || start.elapsed() * 100);
    assert!(report.wait().unwrap().kernels.iter().any(|kernel| kernel.name == "area.copy"));
}

#[test]
fn a_small_budget_streams_the_inputs_and_outputs() {
    let source = r#"input img: u8[W, H]
        edge = repeat_edge(img)
        out(x, y) = print_when(x == 0 && y % 999 == 0, edge(x, y - 1) ^ edge(x + 1, y + 1), "row", y)
        output out[W, H]"#;
    let (pipeline, image, device) = (parse(source), noise([1001, 2000], 0), open().with_memory_budget(2 << 20));
    let call = Call::new().input("img", &image);
    let mut outcome = device.run(&pipeline, &call).wait().unwrap();
    assert_eq!(outcome.outputs, expected(&pipeline, &image));
    outcome.prints.lines.sort_by_key(|line| line.split(' ').next_back().unwrap().parse::<u32>().unwrap());
    outcome.prints.lines.dedup();
    assert_eq!(outcome.prints.lines.len(), 3);
    assert!(transfers(&device).0 >= 4 && transfers(&device).1 >= 4);

    let error = bench::measure(&device, &pipeline, &call, Default::default).wait().unwrap_err();
    assert_eq!(error.kind(), DiagnosticKind::Limit);
}

#[test]
fn what_cannot_be_partitioned_is_refused_before_anything_is_allocated() {
    let pipeline = parse("input img: u8[W, H]\nout(x, y) = img(img(x, y) % W, img(x, y) % H)\noutput out[W, H]");
    let (device, image) = (with_binding_bytes(20_000), Buffer::from(noise(EXTENTS, 0)));
    let error = device.run(&pipeline, &Call::new().input_buffer("img", &image)).wait().unwrap_err().to_string();
    assert!(error.contains("reads `img` over [0..203, 0..150], which takes 31200 bytes"), "{error}");
    assert_eq!(device.activity().allocations, 0);
}

#[test]
fn wrapped_memory_must_fit_a_binding() {
    let device = with_binding_bytes(20_000);
    let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC | wgpu::BufferUsages::COPY_DST;
    let descriptor = wgpu::BufferDescriptor { label: None, size: 32_000, usage, mapped_at_creation: false };
    let memory = device.wgpu().unwrap().0.create_buffer(&descriptor);
    let wrapped = Buffer::wrap(&device, memory, Type::U8, &[32_000], Rows::Padded).wait().unwrap();
    let error = device.run(&parse(crate::DOUBLE), &Call::new().input_buffer("v", &wrapped)).wait().unwrap_err();
    assert_eq!(error.kind(), DiagnosticKind::Limit);
}

/// Mesa's software driver refuses this loop, and any other device runs it.
#[test]
fn a_long_loop_is_refused_only_where_the_driver_would_cut_it_short() {
    let pipeline = parse("hash() = u32(1)\nhash() = hash() * 31 + u32(i) for i in 0..5_000_000\noutput hash[]");
    let expected = (0..5_000_000).fold(1_u32, |hash, i| hash.wrapping_mul(31).wrapping_add(i));
    for device in [open(), Device::cpu()] {
        let is_refused = device.limits().quirks.max_loop_iterations.is_some_and(|limit| limit < 5_000_000);
        let hash = device.run(&pipeline, &Call::new()).wait().map(|it| it.outputs[0].as_slice::<u32>().unwrap()[0]);
        assert_eq!(
            hash.map_err(|error| error.kind()),
            if is_refused { Err(DiagnosticKind::Limit) } else { Ok(expected) }
        );
    }
}
