//! The plan interpreter, on hand-built kernels that are right or have one known fault.

use tintype_cpu::interpret::FaultKind::{self, ActiveClamp, Race, UndefinedValue};
use tintype_cpu::interpret::{self, Fault, Run};
use tintype_ir::array::Array;
use tintype_ir::diagnostic::Span;
use tintype_ir::{FuncId, Scalar, Type};
use tintype_plan::Binary::{Add, And, Div, Eq, Lt, Mul, Or, Shl, Shr, Sub, Xor};
use tintype_plan::Word::{F32, I32, U32};
use tintype_plan::*;

use crate::sketch::{Sketch, u32_array};

fn run(k: &Sketch, inputs: &[&Array]) -> Result<Run, Fault> {
    interpret::run(&k.harden(), &[Scalar::i32(10)], inputs)
}

/// Runs one workgroup of four threads.
fn attempt<T>(build: impl FnOnce(&Sketch) -> T) -> Result<Run, Fault> {
    let k = Sketch::new(4);
    build(&k);
    run(&k, &[])
}

#[track_caller]
fn faults<T>(kind: FaultKind, expected: &str, build: impl FnOnce(&Sketch) -> T) {
    assert_fault(attempt(build), kind, expected);
}

/// `expected` is the part of the message that says where the fault is.
#[track_caller]
fn assert_fault(result: Result<Run, Fault>, kind: FaultKind, expected: &str) {
    let fault = result.expect_err(expected);
    assert!(fault.kind == kind && fault.message.contains(expected), "{fault:?} is not {kind:?} with {expected:?}");
}

#[track_caller]
fn gives(expected: &[u32], build: impl FnOnce(&Sketch)) {
    assert_eq!(attempt(build).unwrap().outcome.outputs, [u32_array(expected)]);
}

fn store_each(k: &Sketch, value: ValueId) {
    k.store(k.output(Shape::Scalar, Type::U32, 4), k.thread(), value);
}

fn undefined(k: &Sketch) -> ValueId {
    k.load(k.memory("own", Space::Private, U32, Shape::Scalar, 1), k.i32(0))
}

#[test]
fn runs_loops_branches_and_wide_accesses_in_every_workgroup() {
    let (k, data) = (Sketch::new(2), u32_array(&(0..16).collect::<Vec<_>>()));
    k.kernel().grid = [2, 1, 1];
    let (img, out) = (k.input(Shape::Vector, &data), k.output(Shape::Vector, Type::U32, 16));
    let sum = k.memory("sum", Space::Private, U32, Shape::Scalar, 1);
    let (x, zero) = (k.binary(Add, k.binary(Mul, k.group(), k.i32(2)), k.thread()), k.i32(0));
    let [a, b, c, _] = k.load_vector(img, x);
    k.store(sum, zero, k.bits(k.param("start", I32)));
    k.repeat(3, |i| {
        let add = || {
            k.store(sum, zero, k.binary(Add, k.load(sum, zero), k.load(img, k.binary(Add, i, k.i32(5)))));
            k.push(Stmt::Evaluated { func: FuncId::from_index(0), stage: 1 });
        };
        k.branch(k.binary(Lt, i, x), add, || k.push(Stmt::Evaluated { func: FuncId::from_index(0), stage: 0 }));
    });
    k.store_vector(out, x, [c, b, a, k.load(sum, zero)]);

    let run = run(&k, &[&data]).unwrap();
    assert_eq!(run.outcome.outputs, [u32_array(&[2, 1, 0, 10, 6, 5, 4, 15, 10, 9, 8, 21, 14, 13, 12, 28])]);
    assert_eq!(run.evaluations, [(("f".into(), 0), 3 + 2 + 1), (("f".into(), 1), 1 + 2 + 3)].into());
}

#[test]
fn atomics_take_effect_once_for_each_thread() {
    gives(&[4, 81, 3, 7], |k| {
        let (tile, thread) = (k.tile(Shape::Atomic, 4), k.thread());
        k.store(tile, thread, k.bits(k.binary(And, thread, k.i32(1))));
        k.barrier();
        let ticket = k.fetch_increment(tile, k.i32(0));
        k.update(tile, k.i32(1), |old| k.binary(Mul, old, k.u32(3)));
        k.atomic(AtomicOp::Max, tile, k.i32(2), ticket);
        k.atomic(AtomicOp::Add, tile, k.i32(3), ticket);
        k.barrier();
        store_each(k, k.load(tile, thread));
    });
}

#[test]
fn tables_are_copied() {
    gives(&[7, 0x0201, 7, 0x0201], |k| {
        let table = k.buffer("table", 16, Role::Constant(vec![7, 0, 0, 0, 1, 2, 0, 0]));
        let (scratch, to) = (k.scratch(Shape::Scalar, 8), BufferId::from_index(1));
        k.plan().steps.insert(0, Step::Copy { from: table, to, offset_bytes: 16 });
        store_each(k, k.load(scratch, k.binary(Add, k.binary(And, k.thread(), k.i32(1)), k.i32(4))));
    });
}

#[test]
fn finds_operands_out_of_range() {
    faults(ActiveClamp, "thread [3, 0, 0]: the verifier's clamp turns 3 into 2", |k| {
        k.load(k.tile(Shape::Scalar, 3), k.thread())
    });
    faults(ActiveClamp, "turns 3 into 2", |k| k.load_vector(k.tile(Shape::Vector, 12), k.thread()));
    faults(ActiveClamp, "turns -1 into 3", |k| {
        k.store(k.scratch(Shape::Scalar, 4), k.binary(Sub, k.thread(), k.i32(1)), k.u32(0))
    });
    faults(ActiveClamp, "turns 1 into 0", |k| k.fetch_increment(k.tile(Shape::Atomic, 1), k.thread()));
    faults(ActiveClamp, "into 3", |k| k.load(k.tile(Shape::Scalar, 4), k.unary(Unary::Bitcast, undefined(k), I32)));
    faults(ActiveClamp, "turns 0 into 1", |k| k.binary(Div, k.u32(1), k.bits(k.thread())));
    faults(ActiveClamp, "turns 32 into 31", |k| k.binary(Shl, k.u32(1), k.binary(Add, k.bits(k.thread()), k.u32(29))));
    gives(&[0, 6, 3, 2], |k| {
        let (out, thread) = (k.output(Shape::Scalar, Type::U32, 4), k.thread());
        let divide = || k.store(out, thread, k.binary(Div, k.u32(6), k.bits(thread)));
        k.branch(k.binary(Lt, k.i32(0), thread), divide, || k.store(out, thread, k.u32(0)));
    });
}

#[test]
fn finds_races() {
    let reverse = |k: &Sketch, memory, between: &dyn Fn()| {
        k.store(memory, k.thread(), k.bits(k.thread()));
        between();
        k.load(memory, k.binary(Sub, k.i32(3), k.thread()))
    };
    gives(&[3, 2, 1, 0], |k| store_each(k, reverse(k, k.tile(Shape::Scalar, 4), &|| k.barrier())));
    faults(Race, "race with a thread that writes", |k| reverse(k, k.tile(Shape::Scalar, 4), &|| {}));
    faults(Race, "race with a thread that writes", |k| reverse(k, k.scratch(Shape::Scalar, 4), &|| k.barrier()));
    faults(Race, "race with a thread that writes", |k| k.store(k.tile(Shape::Scalar, 1), k.i32(0), k.u32(0)));
    faults(Race, "race with a thread that reads", |k| {
        let tile = k.tile(Shape::Scalar, 4);
        k.repeat(2, |_| reverse(k, tile, &|| k.barrier()))
    });
    faults(Race, "race with a thread that reads", |k| {
        let tile = k.tile(Shape::Scalar, 1);
        let seen_by_all = k.load(tile, k.i32(0));
        k.when(k.binary(Eq, k.thread(), k.i32(0)), || k.store(tile, k.i32(0), seen_by_all));
    });
    faults(Race, "workgroup [0, 1, 0], thread [0, 0, 0]: it writes word 0 of `out`, in a race", |k| {
        k.kernel().grid = [1, 2, 1];
        store_each(k, k.u32(0));
    });
}

#[test]
fn finds_races_in_atomic_workgroup_memory() {
    let histogram = |k: &Sketch, barriers: [bool; 2]| {
        let (bins, thread) = (k.tile(Shape::Atomic, 4), k.thread());
        k.store(bins, thread, k.u32(0));
        barriers[0].then(|| k.barrier());
        k.fetch_increment(bins, k.binary(Shr, thread, k.u32(1)));
        barriers[1].then(|| k.barrier());
        store_each(k, k.load(bins, thread));
    };
    gives(&[2, 2, 0, 0], |k| histogram(k, [true, true]));
    faults(Race, "updates word 0 of `tile`, in a race with a thread that writes", |k| histogram(k, [false, true]));
    faults(Race, "reads word 0 of `tile`, in a race with a thread that updates", |k| histogram(k, [true, false]));
    faults(Race, "updates word 0 of `tile`, in a race with a thread that reads", |k| {
        let tile = k.tile(Shape::Atomic, 1);
        k.atomic(AtomicOp::Add, tile, k.i32(0), k.load(tile, k.i32(0)));
    });
    faults(Race, "updates word 0 of `tile`, in a race with a thread that updates", |k| {
        let (tile, is_first) = (k.tile(Shape::Atomic, 1), k.binary(Eq, k.thread(), k.i32(0)));
        let change = |op| k.atomic(op, tile, k.i32(0), k.u32(1));
        k.branch(is_first, || change(AtomicOp::Add), || change(AtomicOp::Max));
    });
}

#[test]
fn threads_may_share_an_atomic_word_but_not_its_bytes() {
    // Each thread stores in one byte what it has loaded from another, plus 1.
    let step = |k: &Sketch, from: &dyn Fn(ValueId) -> ValueId, to: &dyn Fn(ValueId) -> ValueId| {
        let (out, zero, thread) = (k.output(Shape::Atomic, Type::U32, 1), k.i32(0), k.bits(k.thread()));
        let table = k.buffer("table", 16, Role::Constant(vec![1, 2, 3, 4]));
        k.plan().steps.insert(0, Step::Copy { from: table, to: BufferId::from_index(0), offset_bytes: 0 });
        let [from, to] = [from(thread), to(thread)].map(|byte| k.binary(Mul, byte, k.u32(8)));
        let old = k.binary(And, k.binary(Shr, k.load(out, zero), from), k.u32(0xff));
        k.atomic(AtomicOp::And, out, zero, k.unary(Unary::Not, k.binary(Shl, k.u32(0xff), to), U32));
        let new = k.binary(And, k.binary(Add, old, k.u32(1)), k.u32(0xff));
        k.atomic(AtomicOp::Or, out, zero, k.binary(Shl, new, to));
    };
    gives(&[0x0504_0302], |k| step(k, &|own| own, &|own| own));
    faults(UndefinedValue, "output `out` is undefined", |k| step(k, &|own| k.binary(Xor, own, k.u32(1)), &|own| own));
    faults(Race, "updates word 0 of `out`, in a race", |k| step(k, &|own| own, &|own| k.binary(And, own, k.u32(2))));
}

#[test]
fn undefined_bits_may_not_decide_anything() {
    let index = |k: &Sketch| k.unary(Unary::Bitcast, k.binary(And, undefined(k), k.u32(1)), I32);
    faults(UndefinedValue, "the condition of a branch is undefined", |k| {
        k.when(k.binary(Eq, undefined(k), k.u32(0)), || {})
    });
    faults(UndefinedValue, "the index of a write to `tile` is undefined", |k| {
        k.store(k.tile(Shape::Scalar, 4), index(k), k.u32(0))
    });
    faults(UndefinedValue, "the index of a write to `tile` is undefined", |k| {
        k.fetch_increment(k.tile(Shape::Atomic, 4), index(k))
    });
    faults(UndefinedValue, "output `out` is undefined at [0]", |k| {
        store_each(k, k.load(k.global("table", Role::Constant(vec![0; 16]), Shape::Scalar, 16), index(k)));
    });
    faults(UndefinedValue, "output `out` is undefined at [4]", |k| {
        k.store(k.output(Shape::Scalar, Type::U32, 5), k.thread(), k.u32(0))
    });
}

#[test]
fn each_workgroup_starts_with_undefined_memory() {
    for space in [Space::Workgroup, Space::Private] {
        faults(UndefinedValue, "workgroup [1, 0, 0], thread [0, 0, 0]: the condition of a branch is undefined", |k| {
            k.kernel().grid = [2, 1, 1];
            let memory = k.memory("m", space, U32, Shape::Scalar, 4);
            k.when(k.binary(Eq, k.group(), k.i32(0)), || k.store(memory, k.thread(), k.u32(0)));
            k.when(k.binary(Eq, k.load(memory, k.thread()), k.u32(0)), || {});
        });
    }
}

/// Which bits of a `U32` are undefined, found by sending each to an output.
fn undefined_bits(value: impl Fn(&Sketch) -> ValueId) -> u32 {
    let is_undefined = |&bit: &u32| {
        let fault = attempt(|k| store_each(k, k.binary(And, value(k), k.u32(bit)))).err();
        fault.map(|fault| assert_fault(Err(fault), UndefinedValue, "output `out` is undefined")).is_some()
    };
    (0..32).map(|position| 1 << position).filter(is_undefined).sum()
}

#[test]
fn follows_undefined_bits_through_packing() {
    let masked = |k: &Sketch, mask| k.binary(And, undefined(k), k.u32(mask));
    let truth = |k: &Sketch, bit| k.value(Op::Const(bit), Word::Bool);
    let unknown = |k: &Sketch| k.binary(Lt, undefined(k), k.u32(1));
    assert_eq!(undefined_bits(|k| k.binary(Or, masked(k, 0xff), k.u32(0x10f))), 0xf0);
    assert_eq!(undefined_bits(|k| k.unary(Unary::Not, k.binary(Xor, masked(k, 3), masked(k, 6)), U32)), 7);
    assert_eq!(undefined_bits(|k| k.binary(Shl, masked(k, 0xff), k.u32(8))), 0xff00);
    assert_eq!(undefined_bits(|k| k.binary(Shr, undefined(k), k.u32(24))), 0xff);
    let signed = |k: &Sketch| k.unary(Unary::Bitcast, masked(k, 1 << 31), I32);
    assert_eq!(undefined_bits(|k| k.bits(k.binary(Shr, signed(k), k.u32(3)))), 0xf000_0000);
    assert_eq!(undefined_bits(|k| k.binary(Shl, k.u32(1), masked(k, 1))), u32::MAX);
    assert_eq!(undefined_bits(|k| k.binary(Add, masked(k, 1), k.u32(1))), u32::MAX);
    assert_eq!(undefined_bits(|k| k.binary(Add, masked(k, 1), k.u32(2))), 1);
    assert_eq!(undefined_bits(|k| k.select(truth(k, 1), masked(k, 5), undefined(k))), 5);
    assert_eq!(undefined_bits(|k| k.select(unknown(k), k.u32(1), k.u32(1))), u32::MAX);
    assert_eq!(undefined_bits(|k| k.select(k.binary(And, unknown(k), truth(k, 0)), undefined(k), k.u32(1))), 0);
    assert_eq!(undefined_bits(|k| k.select(k.binary(Or, unknown(k), truth(k, 1)), k.u32(1), undefined(k))), 0);
    let float = |k: &Sketch| k.unary(Unary::Bitcast, masked(k, 1), F32);
    assert_eq!(undefined_bits(|k| k.unary(Unary::PackHalf, float(k), U32)), 0xffff);
    assert_eq!(undefined_bits(|k| k.bits(k.unary(Unary::UnpackHalf, masked(k, 0xffff_0000), F32))), 0);
    assert_eq!(undefined_bits(|k| k.bits(k.unary(Unary::UnpackHalf, masked(k, 0x8000), F32))), u32::MAX);
    let shared_word = |k: &Sketch| {
        let tile = k.tile(Shape::Atomic, 1);
        k.atomic(AtomicOp::And, tile, k.i32(0), k.u32(!0xff00));
        k.barrier();
        k.atomic(AtomicOp::Or, tile, k.i32(0), k.u32(0x1201));
        k.barrier();
        k.load(tile, k.i32(0))
    };
    assert_eq!(undefined_bits(shared_word), !0xff01);
}

#[test]
fn padding_may_be_copied_only_to_padding() {
    let data = Array::from_bytes(Type::U8, vec![5], vec![1, 2, 3, 4, 5]).unwrap();
    let copy = |length| {
        let k = Sketch::new(1);
        let words = k.load_vector(k.input(Shape::Vector, &data), k.i32(0));
        k.store_vector(k.output(Shape::Vector, Type::U8, length), k.i32(0), words);
        k
    };
    assert_eq!(run(&copy(5), &[&data]).unwrap().outcome.outputs[0], data);
    assert_fault(run(&copy(6), &[&data]), UndefinedValue, "output `out` is undefined at [5]");
    assert_fault(run(&copy(5), &[]), FaultKind::Signature, "takes 1 inputs, not 0");
    assert_fault(run(&copy(5), &[&u32_array(&[0; 5])]), FaultKind::Signature, "not of the type and size");
}

/// Each thread prints `value`, if there is one, into a log with room for three lines.
fn print(k: &Sketch, value: Option<ValueId>) {
    let memory = k.global("log", Role::Log, Shape::Atomic, 48);
    let site = LogSite { span: Span::default(), parts: vec![SitePart::Text("x".into()), SitePart::Value(Type::U32)] };
    k.plan().log = Some(Log { buffer: BufferId::from_index(0), sites: vec![site], record_words: 2, capacity: 3 });
    let line = k.unary(Unary::Bitcast, k.fetch_increment(memory, k.i32(Log::PRINT_COUNTER as i32)), I32);
    k.when(k.binary(Lt, line, k.i32(3)), || {
        let word = |offset| k.binary(Add, k.binary(Mul, line, k.i32(2)), k.i32(offset));
        k.store(memory, word(4), k.u32(0));
        value.inspect(|&value| k.store(memory, word(5), value));
    });
}

#[test]
fn decodes_the_log() {
    let messages = attempt(|k| print(k, Some(k.bits(k.thread())))).unwrap().outcome.messages;
    assert_eq!(
        messages,
        Messages { prints: ["x 0", "x 1", "x 2"].map(Into::into).into(), dropped_prints: 1, failure: None }
    );
    faults(UndefinedValue, "an undefined value is written to the log", |k| print(k, Some(undefined(k))));
    faults(UndefinedValue, "a message in the log has undefined words", |k| print(k, None));
}
