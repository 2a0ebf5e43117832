//! The caller's own device, buffers and encoder.

use tintype_runtime::wgpu::util::DeviceExt;
use tintype_runtime::wgpu::{self, BufferUsages as Usages};
use tintype_runtime::{
    Array, Buffer, Call, Context, Device, DiagnosticKind, LimitsChoice, ParamValue, Rows, Runner, Type, Wait,
};

use crate::{DOUBLE, bytes, logging_context, parse, transfers};

const COPYABLE: Usages = Usages::STORAGE.union(Usages::COPY_SRC).union(Usages::COPY_DST);

/// A program with its own wgpu device, opened with the default limits.
struct Host {
    adapter: wgpu::Adapter,
    own: wgpu::Device,
    queue: wgpu::Queue,
    device: Device,
}

impl Host {
    fn new() -> Self {
        Self::on(wgpu::Instance::default().request_adapter(&Default::default()).wait().unwrap())
    }

    fn on(adapter: wgpu::Adapter) -> Self {
        let (own, queue) = adapter.request_device(&Default::default()).wait().unwrap();
        Self { device: Device::adopt(own.clone(), queue.clone(), LimitsChoice::Device).unwrap(), adapter, own, queue }
    }

    fn memory(&self, contents: &[u8], usage: Usages) -> wgpu::Buffer {
        self.own.create_buffer_init(&wgpu::util::BufferInitDescriptor { label: None, contents, usage })
    }

    fn wrap(&self, memory: &wgpu::Buffer, extents: &[usize], rows: Rows) -> Buffer {
        Buffer::wrap(&self.device, memory.clone(), Type::U8, extents, rows).wait().unwrap()
    }

    /// Without Tintype's help.
    fn read(&self, memory: &wgpu::Buffer) -> Vec<u8> {
        let readback = self.memory(&vec![0; memory.size() as usize], Usages::MAP_READ | Usages::COPY_DST);
        let mut encoder = self.own.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(memory, 0, &readback, 0, memory.size());
        self.queue.submit([encoder.finish()]);
        readback.map_async(wgpu::MapMode::Read, .., Result::unwrap);
        self.own.poll(wgpu::PollType::wait_indefinitely()).unwrap();
        readback.get_mapped_range(..).unwrap().to_vec()
    }
}

#[test]
fn dense_buffers_of_any_width_are_read_and_written_on_the_device() {
    let host = Host::new();
    let flip = parse("input v: u8[W, H]\nf(x, y) = v(x, H - 1 - y) + 1\noutput f[W, H]");
    // The last takes more workgroups than one axis of a grid is given.
    for [width, height] in [[1, 1], [3, 5], [3, 11], [9, 3], [13, 7], [14, 1], [20, 3], [32, 2], [4099, 4100]] {
        let values: Vec<_> = (0..width * height).map(|index| (index % 251) as u8).collect();
        // The bytes after the array are the caller's.
        let mut expected: Vec<_> = values.chunks(width).rev().flatten().map(|value| value + 1).collect();
        expected.resize(values.len().next_multiple_of(4) + 8, 0xEE);
        let (input, output) =
            (host.memory(&values, Usages::STORAGE), host.memory(&vec![0xEE; expected.len()], COPYABLE));

        let [v, f] = [&input, &output].map(|memory| host.wrap(memory, &[width, height], Rows::Dense));
        host.device.run(&flip, &Call::new().input_buffer("v", &v).output_buffer("f", &f)).wait().unwrap();
        drop((v, f));
        assert!(host.read(&output) == expected, "{width} x {height}");
    }
    assert_eq!(transfers(&host.device), (0, 0));
}

#[test]
fn dense_rows_of_64_bit_elements_are_repacked() {
    let host = Host::new();
    let flip = parse("input v: u64[9, 2]\nparam add: u64 = 0\nf(x, y) = v(x, 1 - y) + add\noutput f[9, 2]");
    let (values, add) = (Vec::from_iter((0..18).map(|index: u64| index << 40 | 0xFFFF_FFFF)), (1 << 60) + 1);
    let expected: Vec<u64> = values.chunks(9).rev().flatten().map(|value| value + add).collect();
    let [input, output] = [&values, &vec![0; 18]].map(|words| host.memory(bytemuck::cast_slice(words), COPYABLE));
    let [v, f] = [&input, &output]
        .map(|memory| Buffer::wrap(&host.device, memory.clone(), Type::U64, &[9, 2], Rows::Dense).wait().unwrap());
    let call = Call::new().input_buffer("v", &v).output_buffer("f", &f).param("add", ParamValue::integer(add.into()));
    host.device.run(&flip, &call).wait().unwrap();
    assert_eq!(host.read(&output), bytemuck::cast_slice::<u64, u8>(&expected));
}

#[test]
fn padded_memory_is_bound_in_place_and_its_padding_is_never_data() {
    let host = Host::new();
    let row = [&[1; 9][..], &[0xEE; 7]].concat();
    let image = host.wrap(&host.memory(&row.repeat(2), COPYABLE), &[9, 2], Rows::Padded);
    assert_eq!((image.strides(), host.device.activity().allocations), (vec![1, 16], 0));
    let total = parse("input v: u8[W, H]\nf(i) = sum(v(x, y) for x in 0..W, y in 0..H)\noutput f[1]");
    assert_eq!(host.device.run(&total, &Call::new().input_buffer("v", &image)).wait().unwrap().outputs, [bytes(&[18])]);
}

#[test]
fn the_host_reads_and_writes_the_callers_memory() {
    let host = Host::new();
    let values: Vec<u8> = (0..20).collect();
    let memory = host.memory(&values, Usages::STORAGE | Usages::COPY_SRC);
    let buffer = host.wrap(&memory, &[10, 2], Rows::Dense);
    assert_eq!(buffer.read().wait().unwrap().bytes(), values);
    buffer.write(Array::from_bytes(Type::U8, vec![10, 2], vec![7; 20]).unwrap()).unwrap();
    buffer.copy_to_device(&host.device, Context::none()).wait().unwrap();
    assert_eq!((host.read(&memory), buffer.memory()), (vec![7; 20], Some(memory.clone())));
    assert!(host.wrap(&memory, &[0, 2], Rows::Dense).read().wait().unwrap().is_empty());
}

#[test]
fn runs_are_recorded_in_order_between_the_callers_commands() {
    let host = Host::new();
    let add = parse("input v: u8[N]\nparam step: u8 = 0\nf(x) = v(x) + step\noutput f[N]");
    let (source, input, output) =
        (host.memory(&[1, 2, 3, 4], COPYABLE), host.memory(&[0; 4], COPYABLE), host.memory(&[0; 4], COPYABLE));
    let mut encoder = host.own.create_command_encoder(&Default::default());
    encoder.copy_buffer_to_buffer(&source, 0, &input, 0, 4);
    {
        // All of these are gone before the encoder is submitted.
        let [a, c] = [&input, &output].map(|memory| host.wrap(memory, &[4], Rows::Dense));
        let (b, mut runner) = (Buffer::new(Type::U8, &[4]), Runner::new(&host.device));
        for (from, to, step) in [(&a, &b, 10.0), (&b, &c, 100.0)] {
            let call =
                Call::new().input_buffer("v", from).output_buffer("f", to).param("step", ParamValue::Number(step));
            runner.record(&add, &call, &mut encoder).wait().unwrap();
        }
    }
    encoder.copy_buffer_to_buffer(&output, 0, &source, 0, 4);
    assert_eq!(host.read(&output), [0; 4]);
    host.queue.submit([encoder.finish()]);
    assert_eq!(host.read(&source), [111, 112, 113, 114]);
}

#[test]
fn a_recorded_run_needs_buffers_and_reports_once_it_is_submitted() {
    let (host, context) = (Host::new(), logging_context());
    let pipeline = parse("input v: u8[N]\nf(x) = require(v(x) < 100, v(x), v(x))\noutput f[N]");
    let (data, output) = (bytes(&[200]), Buffer::new(Type::U8, &[1]));
    let (mut runner, mut encoder) = (Runner::new(&host.device), host.own.create_command_encoder(&Default::default()));
    let mut record =
        |call: Call| runner.record(&pipeline, &call, &mut encoder).wait().map_err(|error| error.to_string());
    let call = Call::new().input_buffer("v", &data.clone().into());
    assert_eq!(record(call.clone()).unwrap_err(), "a recorded run needs a buffer for `f`");
    let call = call.output_buffer("f", &output);
    assert_eq!(record(call.clone().input("v", &data)).unwrap_err(), "a recorded run needs a buffer for `v`");
    record(call).unwrap();

    host.queue.submit([encoder.finish()]);
    assert_eq!(runner.recorded_messages(&context).wait().unwrap_err().kind(), DiagnosticKind::Requirement);
    assert_eq!(context.data().take(), ["a requirement failed: 200"]);
}

#[test]
fn unsuitable_memory_is_an_error() {
    let host = Host::new();
    let refusal =
        |memory, rows| Buffer::wrap(&host.device, memory, Type::U8, &[10, 2], rows).wait().unwrap_err().to_string();
    assert!(refusal(host.memory(&[0; 20], Usages::VERTEX), Rows::Dense).ends_with("lacks the usage `STORAGE`"));
    assert!(refusal(host.memory(&[0; 20], COPYABLE), Rows::Padded).ends_with("takes 32 bytes, but the memory has 20"));

    let (other, context) = (Host::on(host.adapter.clone()), logging_context());
    assert!(refusal(other.memory(&[0; 20], COPYABLE), Rows::Dense).starts_with("the device could not wrap"));
    let foreign = host.wrap(&other.memory(&[0; 16], COPYABLE), &[16], Rows::Dense);
    let run = host.device.run(&parse(DOUBLE), &Call::new().input_buffer("v", &foreign).context(&context)).wait();
    for error in [run.unwrap_err(), foreign.copy_to_host(&context).wait().unwrap_err()] {
        assert_eq!(error.kind(), DiagnosticKind::Device, "{error}");
    }
    assert_eq!(context.data().take().len(), 2);
}

#[test]
fn kernels_are_timed_on_a_device_without_timestamps() {
    let (host, start) = (Host::new(), std::time::Instant::now());
    assert!(!host.own.features().contains(wgpu::Features::TIMESTAMP_QUERY));
    let pipeline = parse("input v: f32[N]\nf(x) = sqrt(v(x))\nf(x) *= 2\noutput f[N]\nschedule {}");
    let call = Call::new().size("N", 1 << 20);
    let report = tintype_runtime::bench::measure(&host.device, &pipeline, &call, || start.elapsed()).wait().unwrap();
    assert_eq!(report.kernels.iter().map(|kernel| &kernel.name).collect::<Vec<_>>(), ["f", "f.update(0)"]);
    assert!(!report.kernels[0].time.is_zero());
}
