//! Coherent buffers: what is copied when, and what an inconsistent state does.

use tintype_runtime::{Buffer, Call, Context, Device, DiagnosticKind, Dirty, LimitsChoice, Runner, Type, Wait};

use crate::{DOUBLE, bytes, logging_context, open, parse, transfers};

fn between(from: &Buffer, to: &Buffer) -> Call<'static> {
    Call::new().input_buffer("v", from).output_buffer("f", to)
}

#[track_caller]
fn contents(buffer: &Buffer) -> Vec<u8> {
    buffer.read().wait().unwrap().bytes().to_vec()
}

#[test]
fn chained_pipelines_stay_on_the_device() {
    for (device, expected) in
        [(open(), (1, 1)), (Device::cpu(), (0, 0)), (Device::reference(LimitsChoice::Device), (0, 0))]
    {
        let (double, increment) = (parse(DOUBLE), parse(&DOUBLE.replace("* 2", "+ 1")));
        // What `b` holds on the host is about to be replaced, so it is never copied.
        let [a, b, c] = [bytes(&[1, 2, 3]).into(), bytes(&[9; 3]).into(), Buffer::new(Type::U8, &[3])];
        for (pipeline, from, to) in [(&double, &a, &b), (&increment, &b, &c), (&double, &c, &b)] {
            assert_eq!(device.run(pipeline, &between(from, to)).wait().unwrap().outputs, []);
        }
        assert_eq!([contents(&b), contents(&b), contents(&a)], [[6, 10, 14], [6, 10, 14], [1, 2, 3]]);
        assert_eq!(transfers(&device), expected);
    }
}

#[test]
fn safe_access_marks_the_side_that_it_changes() {
    let (device, double) = (open(), parse(DOUBLE));
    let (a, b) = (Buffer::new(Type::U8, &[2]), Buffer::new(Type::U8, &[2]));
    let run = |from, to| drop(device.run(&double, &between(from, to)).wait().unwrap());
    run(&a, &b);
    assert_eq!((a.dirty(), b.dirty(), transfers(&device)), (Dirty::NEITHER, Dirty::DEVICE, (0, 0)));

    a.write(bytes(&[1, 2])).unwrap();
    assert_eq!(a.dirty(), Dirty::HOST);
    run(&a, &b);
    let earlier = b.read().wait().unwrap();
    run(&b, &a);
    a.modify(|values| values[0] += 1).wait().unwrap();
    run(&a, &b);
    assert_eq!((contents(&b), earlier.bytes(), transfers(&device)), (vec![10, 16], &[2, 4][..], (2, 3)));

    run(&b, &a);
    a.write(bytes(&[7, 7])).unwrap();
    assert_eq!((contents(&a), transfers(&device)), (vec![7, 7], (2, 3)));
}

#[test]
fn explicit_copies_happen_only_when_needed() {
    let (device, buffer, context) = (crate::open_wgpu(), Buffer::from(bytes(&[1, 2])), logging_context());
    for _ in 0..2 {
        buffer.copy_to_device(&device, &context).wait().unwrap();
        buffer.copy_to_host(&context).wait().unwrap();
    }
    assert_eq!(transfers(&device), (1, 0));

    device.wgpu().unwrap().1.write_buffer(&buffer.memory().unwrap(), 0, &[5, 6, 0, 0]);
    buffer.set_dirty(Dirty::DEVICE);
    buffer.copy_to_host(&context).wait().unwrap();
    assert_eq!((contents(&buffer), transfers(&device), context.data().take()), (vec![5, 6], (1, 1), vec![]));
}

#[test]
fn a_repeat_run_compiles_allocates_and_binds_nothing() {
    let (device, double, data) = (open(), parse(DOUBLE), bytes(&[1, 2]));
    let (a, b) = (Buffer::from(data.clone()), Buffer::new(Type::U8, &[2]));
    let work = || (device.activity().allocations, device.activity().bind_groups, device.kernel_cache().stats());
    for calls in [vec![between(&a, &b), between(&b, &a)], vec![Call::new().input("v", &data)]] {
        let mut runner = Runner::new(&device);
        let mut round = || {
            calls.iter().for_each(|call| drop(runner.run(&double, call).wait().unwrap()));
            contents(&a);
            work()
        };
        let first = round();
        assert_eq!([round(), round()], [first; 2]);
    }
    assert_eq!(contents(&a), [64, 128]);
}

#[test]
fn outputs_without_buffers_are_returned_and_found_by_name() {
    let pipeline = parse("f(x) = u8(x)\ng(x) = u8(x + 5)\noutput f[2]\noutput g[2]");
    for device in [open(), Device::cpu(), Device::reference(LimitsChoice::Device)] {
        let f = Buffer::new(Type::U8, &[2]);
        let outcome = device.run(&pipeline, &Call::new().output_buffer("f", &f)).wait().unwrap();
        assert_eq!(outcome.output("g"), Ok(&bytes(&[5, 6])));
        assert_eq!(["f", "h"].map(|name| outcome.output(name).unwrap_err().kind()), [DiagnosticKind::Argument; 2]);
        assert_eq!(outcome.clone().into_output("g"), Ok(bytes(&[5, 6])));
        assert_eq!((outcome.outputs, contents(&f)), (vec![bytes(&[5, 6])], vec![0, 1]));
    }
}

#[test]
fn an_inconsistent_state_reaches_the_contexts_handler_and_can_be_repaired() {
    let (device, double, context) = (open(), parse(DOUBLE), logging_context());
    let both = Dirty { host: true, device: true };
    for (dirty, fault) in
        [(both, "on both the host and the device"), (Dirty::DEVICE, "on the device, but has no memory there")]
    {
        let (broken, other) = (Buffer::from(bytes(&[1])), Buffer::new(Type::U8, &[1]));
        broken.set_name("photo");
        broken.set_dirty(dirty);
        let run = |from, to| device.run(&double, &between(from, to).context(&context)).wait().err();
        let errors = [
            broken.copy_to_host(&context).wait().err(),
            broken.copy_to_device(&device, &context).wait().err(),
            run(&broken, &other),
            run(&other, &broken),
        ];
        let expected = vec![format!("the buffer `photo` is dirty {fault}"); 4];
        assert_eq!(errors.map(|error| error.unwrap().to_string()), *expected);
        assert_eq!(std::mem::take(&mut *context.data().0.lock().unwrap()), expected);
        assert_eq!(broken.read().wait().unwrap_err().kind(), DiagnosticKind::Argument);

        broken.set_dirty(Dirty::NEITHER);
        assert_eq!((run(&broken, &other), contents(&other)), (None, vec![2]));
    }
}

#[test]
fn another_devices_buffer_is_an_error_until_it_leaves() {
    let (first, second, double, context) = (open(), open(), parse(DOUBLE), logging_context());
    let buffer = Buffer::new(Type::U8, &[1]);
    first.run(&double, &Call::new().input("v", &bytes(&[3])).output_buffer("f", &buffer)).wait().unwrap();

    let call = Call::new().input_buffer("v", &buffer).context(&context);
    let errors = [second.run(&double, &call).wait().err(), buffer.copy_to_device(&second, &context).wait().err()];
    let expected = ["a buffer of u8[1] belongs to another device"; 2];
    assert_eq!(errors.map(|error| error.unwrap().kind()), [DiagnosticKind::Argument; 2]);
    assert_eq!(*context.data().0.lock().unwrap(), expected);
    buffer.leave_device(&context).wait().unwrap();
    assert_eq!(second.run(&double, &call).wait().unwrap().outputs, [bytes(&[12])]);
}

#[test]
fn a_buffer_that_does_not_fit_is_an_error() {
    let (device, double, a) = (open(), parse(DOUBLE), Buffer::new(Type::U8, &[2]));
    let hint = |call: Call| device.run(&double, &call).wait().unwrap_err().diagnostics[0].hints.concat();
    assert_eq!(hint(between(&a, &Buffer::new(Type::U8, &[3]))), "the output is u8[2], and the buffer u8[3]");
    assert_eq!(hint(between(&a, &Buffer::new(Type::I8, &[2]))), "the output is u8[2], and the buffer i8[2]");
    assert_eq!(hint(between(&a, &a)), "the call already has it as an input or as another output");
    let error = device.run(&double, &between(&a, &a).output_buffer("g", &a)).wait().unwrap_err();
    assert_eq!(error.kind(), DiagnosticKind::Argument);
    assert_eq!(a.write(bytes(&[1])).unwrap_err().kind(), DiagnosticKind::Argument);

    let vast = Buffer::new(Type::F32, &[1 << 30, 1 << 30, 1 << 30]);
    let shape = "f32[1073741824, 1073741824, 1073741824]";
    assert_eq!(vast.read().wait().unwrap_err().kind(), DiagnosticKind::OutOfMemory);
    let error = vast.copy_to_device(&device, Context::none()).wait().unwrap_err().to_string();
    assert!(error.starts_with(&format!("the device could not allocate a buffer of {shape}")), "{error}");
}

#[test]
fn a_run_can_move_between_threads() {
    let (device, double, context) = (open(), parse(DOUBLE), logging_context());
    let (a, b) = (Buffer::from(bytes(&[4])), Buffer::new(Type::U8, &[1]));
    let work = async {
        device.run(&double, &between(&a, &b).context(&context)).await?;
        b.read().await
    };
    assert_eq!(std::thread::scope(|scope| scope.spawn(|| work.wait()).join()).unwrap().unwrap().bytes(), [8]);
}
