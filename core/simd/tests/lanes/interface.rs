//! Binding, threads, stopping and scratch.

use std::cell::Cell;

use tintype_ir::Type;
use tintype_ir::array::Array;
use tintype_plan::*;
use tintype_simd::{Binding, Error, Program, Scratch};

use crate::harness::{Case, Sketch};

/// Each of 6400 threads adds 1 to one of four words.
fn histogram(reads_old: bool) -> Case {
    let mut k = Sketch::new([100, 1, 1], [64, 1, 1]);
    let ([_, thread], memory) = (k.thread_numbers(), k.output(Type::I32, Shape::Atomic, 4));
    let (index, value, old) = (k.with(Binary::And, thread, 3), k.int(1), k.code.declare(Op::Bound, Word::I32));
    k.code.block.push(Stmt::Atomic { op: AtomicOp::Add, memory, index, value, old: reads_old.then_some(old) });
    k.finish()
}

#[test]
fn threads_share_a_dispatch() {
    for reads_old in [false, true] {
        let case = histogram(reads_old);
        let (program, mut outputs) = (Program::new(&case.plan, 0).unwrap(), case.zeroed_outputs());
        assert_eq!(program.is_parallel(), !reads_old);
        let dispatch = program.bind(case.bindings(&mut outputs), &[], [64, 1, 1], 4).unwrap();
        std::thread::scope(|scope| {
            for first in (0..64).step_by(16) {
                let dispatch = &dispatch;
                scope.spawn(move || dispatch.run(first..first + 16, &mut Scratch::default(), &|| false).unwrap());
            }
        });
        drop(dispatch);
        assert_eq!(outputs, [Array::from_vec([4], vec![1600; 4]).unwrap()]);
    }
}

#[test]
fn refuses_what_does_not_fit() {
    let program = Program::new(&histogram(false).plan, 0).unwrap();
    let mut words = Array::zeros(Type::I32, vec![8]).unwrap();
    let (bytes, grid) = (words.bytes_mut(), [64, 1, 1]);
    let refuses =
        |buffers: Vec<Binding>, grid| assert_eq!(program.bind(buffers, &[], grid, 1).err(), Some(Error::BadBinding));
    refuses(vec![], grid);
    refuses(vec![Binding::Read(bytes)], grid);
    refuses(vec![Binding::Write(&mut bytes[..15])], grid);
    refuses(vec![Binding::Write(&mut bytes[1..])], grid);
    refuses(vec![Binding::Write(bytes), Binding::Read(&[])], grid);
    refuses(vec![Binding::Write(bytes)], [64, 2, 1]);
    let dispatch = program.bind(vec![Binding::Write(bytes)], &[], [2, 1, 1], 1).unwrap();
    assert_eq!(dispatch.run(0..3, &mut Scratch::default(), &|| false), Err(Error::BadBinding));
}

#[test]
fn stops_within_a_workgroup() {
    for threads in [1, 100] {
        let mut k = Sketch::new([threads, 1, 1], [1; 3]);
        let ([thread, _], memory) = (k.thread_numbers(), k.output(Type::I32, Shape::Scalar, threads));
        k.code.repeat(2_000_000_000, |code, value| code.block.push(Stmt::Store { memory, index: thread, value }));
        let case = k.finish();
        let (program, mut outputs, polls) = (Program::new(&case.plan, 0).unwrap(), case.zeroed_outputs(), Cell::new(0));
        let dispatch = program.bind(case.bindings(&mut outputs), &[], [1; 3], 1).unwrap();
        assert_eq!(
            dispatch.run(0..1, &mut Scratch::default(), &|| polls.replace(polls.get() + 1) == 2),
            Err(Error::Stopped)
        );
    }
}

#[test]
fn a_program_sees_nothing_of_the_last() {
    let mut scratch = Scratch::default();
    for secret in [Some(77), None] {
        let mut k = Sketch::new([100, 1, 1], [1; 3]);
        let ([thread, _], output) = (k.thread_numbers(), k.output(Type::I32, Shape::Scalar, 100));
        let (private, zero) = (k.memory(Space::Private, Word::I32, Shape::Scalar, 1), k.int(0));
        if let Some(secret) = secret {
            let secret = k.int(secret);
            k.store(private, zero, secret);
        }
        let value = k.code.load(private, zero);
        k.store(output, thread, value);
        let case = k.finish();
        let (program, mut outputs) = (Program::new(&case.plan, 0).unwrap(), case.zeroed_outputs());
        program.bind(case.bindings(&mut outputs), &[], [1; 3], 1).unwrap().run(0..1, &mut scratch, &|| false).unwrap();
        assert_eq!(outputs, [Array::from_vec([100], vec![secret.unwrap_or(0); 100]).unwrap()]);
    }
}

#[test]
fn the_first_failure_is_kept_in_any_order() {
    let mut k = Sketch::new([100, 1, 1], [8, 1, 1]);
    let ([_, thread], memory, old) = (k.thread_numbers(), k.log(), k.code.declare(Op::Bound, Word::I32));
    let (passed, value, index, slot) = (k.int(233), k.int(1), k.int(Log::FAILURE_COUNTER as i32), k.int(3));
    let fails = k.code.binary(Binary::Lt, passed, thread);
    k.code.when(fails, |code| {
        code.block.push(Stmt::Atomic { op: AtomicOp::Or, memory, index, value, old: Some(old) });
        let is_first = code.with(Binary::Eq, old, 0);
        code.when(is_first, |code| code.block.push(Stmt::Store { memory, index: slot, value: thread }));
    });
    let plan = k.finish().plan;
    let program = Program::new(&plan, 0).unwrap();
    assert!(program.is_parallel());
    for order in [[0, 1, 2, 3], [3, 2, 1, 0], [2, 1, 3, 0]] {
        let mut log = Array::zeros(Type::I32, vec![plan.buffers[0].bytes as usize / 4]).unwrap();
        let dispatch = program.bind(vec![Binding::Write(log.bytes_mut())], &[], [8, 1, 1], 2).unwrap();
        for part in order {
            dispatch.run(2 * part..2 * part + 2, &mut Scratch::default(), &|| false).unwrap();
        }
        drop(dispatch);
        assert_eq!(log.as_slice::<i32>().unwrap()[..4], [0, 1, 0, 234]);
    }
}
