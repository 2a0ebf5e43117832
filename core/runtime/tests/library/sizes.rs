//! A runner whose sizes change: when it compiles, and that its results are those of exact kernels.

use tintype_runtime::{
    Array, Buffer, Call, Device, DiagnosticKind, LimitsChoice, Pipeline, Runner, Scalar, Type, Wait,
};

use crate::{bytes, open, parse};

const MIRROR: &str = "input img: u8[W, H, 3]\nf(x, y, c) = img(W - 1 - x, H - 1 - y, c) + u8(W)\noutput f[W, H, 3]";

fn image([width, height]: [usize; 2]) -> Array {
    Array::from_fn(Type::U8, vec![width, height, 3], |index| Scalar::from_i64(Type::U8, (index * 7 % 251) as i64))
}

fn expected(pipeline: &Pipeline, image: &Array) -> Array {
    Device::reference(LimitsChoice::Device)
        .run(pipeline, &Call::new().input("img", image))
        .wait()
        .unwrap()
        .outputs
        .remove(0)
}

/// Checks a run at each of `sizes`, and gives how many kernels each compiled.
fn compiles(runner: &mut Runner, pipeline: &Pipeline, call: &Call, sizes: &[[usize; 2]]) -> Vec<u64> {
    let run = |&sizes: &[usize; 2]| {
        let (image, before) = (image(sizes), runner.device().kernel_cache().stats().misses);
        let outputs = runner.run(pipeline, &call.clone().input("img", &image)).wait().unwrap().outputs;
        assert_eq!(outputs, [expected(pipeline, &image)], "at {sizes:?}");
        runner.device().kernel_cache().stats().misses - before
    };
    sizes.iter().map(run).collect()
}

#[test]
fn new_sizes_share_kernels_until_one_earns_its_own() {
    let (mut runner, pipeline) = (Runner::new(&open()), parse(MIRROR));
    let mut compiles = |sizes: &[[usize; 2]]| compiles(&mut runner, &pipeline, &Call::new(), sizes);
    assert_eq!(compiles(&[[40, 30], [37, 21], [30, 41], [50, 50], [3, 2], [40, 30]]), [1, 1, 0, 0, 0, 0]);
    assert_eq!(compiles(&[[33, 20]; 10]), [0, 0, 0, 0, 0, 0, 0, 0, 1, 0]);
    assert_eq!(compiles(&[[34, 20], [33, 20], [200, 20], [210, 25]]), [0, 0, 1, 0]);
}

#[test]
fn a_given_capacity_serves_from_the_first_run_and_for_buffers_too() {
    let (mut runner, pipeline) = (Runner::new(&open()), parse(MIRROR));
    let call = Call::new().capacity("W", 64).capacity("H", 48);
    assert_eq!(compiles(&mut runner, &pipeline, &call, &[[40, 30], [64, 9], [11, 48]]), [1, 0, 0]);
    for [width, height] in [[37, 21], [18, 48]] {
        let image = image([width, height]);
        let (from, to) = (Buffer::from(image.clone()), Buffer::new(Type::U8, &[width, height, 3]));
        runner.run(&pipeline, &call.clone().input_buffer("img", &from).output_buffer("f", &to)).wait().unwrap();
        assert_eq!(*to.read().wait().unwrap(), expected(&pipeline, &image));
    }
    assert_eq!(runner.device().kernel_cache().stats().misses, 1);
}

#[test]
fn padding_neither_prints_nor_fails_a_requirement() {
    let (mut runner, call) = (Runner::new(&open()), Call::new().capacity("N", 32));
    let mut run =
        |pipeline: &Pipeline, values: &[u8]| runner.run(pipeline, &call.clone().input("v", &bytes(values))).wait();

    let mut lines = run(&parse("input v: u8[N]\nf(x) = print(v(x))\noutput f[N]"), &[4; 10]).unwrap().prints.lines;
    lines.dedup();
    assert_eq!(lines, ["4"]);

    let positive = parse("input v: u8[N]\nf(x) = require(v(x) > 0, v(x), x)\noutput f[N]");
    let error = run(&positive, &[1, 1, 0, 1]).unwrap_err();
    assert!(error.kind() == DiagnosticKind::Requirement && error.to_string().ends_with(": 2"), "{error}");
    assert_eq!(run(&positive, &[5; 10]).unwrap().outputs, [bytes(&[5; 10])]);
}

#[test]
fn a_size_within_the_capacity_is_refused_as_it_would_be_alone() {
    let (mut runner, pipeline) = (Runner::new(&open()), parse("input v: u8[N]\nf() = v(11)\noutput f[]"));
    let mut run =
        |count| runner.run(&pipeline, &Call::new().capacity("N", 32).input("v", &bytes(&vec![1; count]))).wait();
    assert!(run(12).is_ok());
    assert_eq!(run(11).unwrap_err().kind(), DiagnosticKind::OutOfBounds);
}
