//! The verifier's rules of form, and the limits that it enforces.

use tintype_ir::{FuncId, Type};
use tintype_plan::Word::{Bool, F32, I32, U32};
use tintype_plan::{UnaryMath, *};

use crate::sketch::{Sketch, assert_violates, u32_array};

#[track_caller]
fn refuses<T>(expected: &str, build: impl FnOnce(&Sketch) -> T) {
    let k = Sketch::new(4);
    build(&k);
    assert_violates(k.verify(), ViolationKind::Malformed, expected);
}

#[track_caller]
fn exceeds<T>(expected: &str, build: impl FnOnce(&Sketch) -> T) {
    let k = Sketch::new(4);
    build(&k);
    assert_violates(k.verify(), ViolationKind::ExceedsTarget, expected);
}

#[track_caller]
fn accepts<T>(build: impl FnOnce(&Sketch) -> T) {
    let k = Sketch::new(4);
    build(&k);
    k.verify().unwrap();
}

fn is_zero(k: &Sketch, value: ValueId) -> ValueId {
    k.binary(Binary::Eq, value, k.value(Op::Const(0), k.ty(value)))
}

#[test]
fn operations_have_their_types() {
    refuses("can't give U32 from [U32]", |k| k.unary(Unary::Neg, k.u32(1), U32));
    refuses("can't give I32 from [I32]", |k| k.unary(Unary::Math(UnaryMath::Sqrt), k.i32(1), I32));
    refuses("can't give U32 from [I32]", |k| k.unary(Unary::Convert, k.i32(1), U32));
    refuses("can't give U32 from [Bool]", |k| k.bits(is_zero(k, k.thread())));
    refuses("can't give I32 from [I32, U32]", |k| k.binary(Binary::Add, k.i32(1), k.u32(1)));
    refuses("can't give I32 from [I32, I32]", |k| k.binary(Binary::Div, k.thread(), k.i32(2)));
    refuses("can't give I32 from [I32, I32]", |k| k.binary(Binary::Shl, k.thread(), k.i32(2)));
    refuses("can't give F32 from [F32, F32]", |k| k.binary(Binary::Rem, k.f32(1.0), k.f32(2.0)));
    refuses("can't give I32 from [I32, I32]", |k| k.op(Op::Binary(Binary::Lt, k.i32(1), k.i32(2)), I32));
    refuses("can't give U32 from [Bool, U32, I32]", |k| k.select(is_zero(k, k.thread()), k.u32(1), k.i32(1)));
    refuses("can't give U32 from []", |k| k.op(Op::ThreadId(0), U32));
    refuses("no such axis", |k| k.op(Op::WorkgroupId(3), I32));
    refuses("no such param", |k| k.op(Op::Param(0), F32));
    refuses("is I32 where Bool is needed", |k| k.when(k.thread(), || {}));
}

#[test]
fn constants_are_ones_that_a_shader_can_hold() {
    accepts(|k| k.bits(k.f32(f32::INFINITY)));
    accepts(|k| k.bits(k.f32(f32::NAN)));
    refuses("is no constant Bool", |k| k.when(k.value(Op::Const(2), Bool), || {}));
    refuses("the divisor is 0", |k| k.binary(Binary::Rem, k.bits(k.thread()), k.u32(0)));
    refuses("the shift count is 32", |k| k.binary(Binary::Shr, k.thread(), k.u32(32)));
    accepts(|k| k.binary(Binary::Div, k.param("p", F32), k.f32(0.0)));
}

#[test]
fn values_are_visible_only_in_the_rest_of_their_block() {
    refuses("is not visible", |k| k.bits(k.value(Op::ThreadId(0), I32)));
    refuses("is not visible", |k| k.bits(k.when(is_zero(k, k.group()), || k.thread())));
    refuses("is not visible", |k| k.bits(k.repeat(2, |index| index)));
    refuses("is defined twice", |k| k.push(Stmt::Let(k.thread())));
    refuses("only its own statement", |k| k.op(Op::Bound, I32));
    refuses("should be a Bound", |k| k.push(Stmt::For { index: k.i32(0), count: 1, body: vec![] }));
    refuses("there is no value", |k| k.push(Stmt::Let(ValueId::from_index(9))));
    accepts(|k| k.push(Stmt::Let(k.repeat(2, |_| k.thread()))));
}

#[test]
fn accesses_suit_their_memory() {
    refuses("Vector memory `tile` takes no Store", |k| k.store(k.tile(Shape::Vector, 4), k.thread(), k.u32(0)));
    refuses("Scalar memory `tile` takes no LoadVector", |k| k.load_vector(k.tile(Shape::Scalar, 4), k.i32(0)));
    refuses("Scalar memory `tile` takes no Atomic", |k| k.fetch_increment(k.tile(Shape::Scalar, 4), k.i32(0)));
    refuses("is read-only", |k| k.store(k.input(Shape::Scalar, &u32_array(&[1])), k.i32(0), k.u32(0)));
    refuses("is I32 where U32 is needed", |k| k.store(k.tile(Shape::Scalar, 4), k.i32(0), k.i32(0)));
    refuses("is U32 where I32 is needed", |k| k.load(k.tile(Shape::Scalar, 4), k.u32(0)));
    refuses("index -1 is outside 0..4", |k| k.load(k.tile(Shape::Scalar, 4), k.i32(-1)));
    refuses("index 2 is outside 0..2", |k| k.load_vector(k.tile(Shape::Vector, 8), k.i32(2)));
    refuses("no such lane", |k| k.op(Op::Lane { vector: k.thread(), lane: 0 }, I32));
    refuses("is used as a scalar", |k| {
        k.bits(k.op(Op::LoadVector { memory: k.tile(Shape::Vector, 4), index: k.i32(0) }, U32))
    });
    refuses("holds more than Lets", |k| k.update(k.tile(Shape::Atomic, 1), k.i32(0), |old| k.repeat(1, |_| old)));
    accepts(|k| k.load(k.scratch(Shape::Vector, 8), k.i32(7)));
}

#[test]
fn barriers_are_in_uniform_control_flow() {
    let barrier_if_zero = |k: &Sketch, value| k.when(is_zero(k, value), || k.barrier());
    let private = |k: &Sketch| k.memory("own", Space::Private, U32, Shape::Scalar, 1);
    let input = |k: &Sketch| k.input(Shape::Scalar, &u32_array(&[1]));
    refuses("not uniform", |k| barrier_if_zero(k, k.thread()));
    refuses("not uniform", |k| barrier_if_zero(k, k.load(input(k), k.thread())));
    refuses("not uniform", |k| barrier_if_zero(k, k.load(k.tile(Shape::Scalar, 1), k.i32(0))));
    refuses("not uniform", |k| barrier_if_zero(k, k.load(k.scratch(Shape::Scalar, 4), k.i32(0))));
    refuses("not uniform", |k| barrier_if_zero(k, k.load(private(k), k.i32(0))));
    refuses("not uniform", |k| barrier_if_zero(k, k.fetch_increment(k.tile(Shape::Atomic, 1), k.i32(0))));
    refuses("not uniform", |k| {
        k.branch(is_zero(k, k.thread()), || {}, || k.repeat(2, |index| barrier_if_zero(k, index)));
    });
    accepts(|k| barrier_if_zero(k, k.load(input(k), k.group())));
    accepts(|k| barrier_if_zero(k, k.param("p", I32)));
    accepts(|k| {
        k.repeat(2, |index| {
            k.when(is_zero(k, k.thread()), || {});
            barrier_if_zero(k, index);
        });
    });
}

#[test]
fn kernels_keep_to_the_limits() {
    exceeds("the workgroup size [1, 1, 65]", |k| k.kernel().workgroup_size = [1, 1, 65]);
    refuses("a workgroup has no threads", |k| k.kernel().workgroup_size = [0, 1, 1]);
    exceeds("272 threads", |k| k.kernel().workgroup_size = [16, 17, 1]);
    exceeds("65536 workgroups", |k| k.kernel().grid = [1, 65_536, 1]);
    exceeds("16400 bytes of workgroup memory", |k| [k.tile(Shape::Scalar, 4095), k.tile(Shape::Scalar, 1)]);
    exceeds("8196 bytes of private memory", |k| k.memory("own", Space::Private, U32, Shape::Scalar, 2049));
    exceeds("9 storage bindings", |k| [(); 9].map(|()| k.scratch(Shape::Scalar, 4)));
    exceeds("a binding of 134217744 bytes", |k| k.scratch(Shape::Scalar, (32 << 20) + 4));
    exceeds("subgroups are used", |k| k.unary(Unary::Subgroup(Combine::Add), k.thread(), I32));
    exceeds("a binding of 268435456 bytes", |k| k.buffer("unbound", 256 << 20, Role::Intermediate));
    refuses("overflows its index", |k| k.repeat(1 << 31, |_| {}));
}

#[test]
fn memories_are_well_formed() {
    let bind = |k: &Sketch, buffer, writable, shape, words| {
        k.memory("m", Space::Global { buffer, writable }, U32, shape, words)
    };
    let buffer = |k: &Sketch| k.buffer("b", 16, Role::Intermediate);
    refuses("it holds Bools", |k| k.memory("m", Space::Private, Bool, Shape::Scalar, 1));
    refuses("it is empty", |k| k.tile(Shape::Scalar, 0));
    refuses("groups of four", |k| k.tile(Shape::Vector, 6));
    refuses("can only be added to", |k| {
        k.update(k.memory("m", Space::Workgroup, F32, Shape::Atomic, 1), k.i32(0), |old| old)
    });
    refuses("shared and writable", |k| k.memory("m", Space::Private, U32, Shape::Atomic, 1));
    refuses("shared and writable", |k| bind(k, buffer(k), false, Shape::Atomic, 4));
    refuses("5 words overflow the 16 bytes", |k| bind(k, buffer(k), true, Shape::Scalar, 5));
    refuses("bound twice", |k| [buffer(k); 2].map(|buffer| bind(k, buffer, false, Shape::Scalar, 4)));
    refuses("may not be written", |k| bind(k, k.buffer("b", 16, Role::Constant(vec![])), true, Shape::Scalar, 4));
    refuses("memory `tile` is never used", |k| k.tile(Shape::Scalar, 1));
    refuses("a param is a Bool", |k| k.param("p", Bool));
    refuses("never read", |k| {
        k.param("p", F32);
        k.kernel().body.clear();
    });
    refuses("1 words of params, and the signature has 0", |k| {
        k.param("p", F32);
        k.plan().signature.params.clear();
    });
}

#[test]
fn buffers_and_steps_are_well_formed() {
    let output = |index, length| Role::whole_output(index, &Layout::new(Type::F32, vec![length]));
    let copy = |k: &Sketch, role, offset_bytes| {
        let (from, to) = (k.buffer("a", 16, Role::Intermediate), k.buffer("b", 32, role));
        k.plan().steps.push(Step::Copy { from, to, offset_bytes });
    };
    let log = |k: &Sketch, role, capacity| {
        let buffer = k.buffer("log", 16, role);
        let sites = vec![LogSite { span: Default::default(), parts: vec![] }];
        k.plan().log = Some(Log { buffer, sites, record_words: 1, capacity });
    };
    refuses("no positive multiple of 16", |k| k.buffer("b", 20, Role::Intermediate));
    refuses("16 bytes for contents of 32", |k| k.buffer("b", 16, output(0, 5)));
    refuses("a port that the signature lacks", |k| k.buffer("b", 16, output(1, 4)));
    refuses("there is no kernel 1", |k| k.plan().steps.push(Step::Dispatch(1)));
    refuses("a copy overflows", |k| copy(k, Role::Intermediate, 20));
    refuses("starts inside a word", |k| copy(k, Role::Intermediate, 2));
    refuses("a copy may not write", |k| copy(k, Role::Constant(vec![]), 0));
    refuses("another role", |k| log(k, Role::Intermediate, 1));
    refuses("the log's 5 words overflow", |k| log(k, Role::Log, 2));
    refuses("no name for Func", |k| k.push(Stmt::Evaluated { func: FuncId::from_index(1), stage: 0 }));
    accepts(|k| (copy(k, Role::Intermediate, 16), log(k, Role::Log, 1)));
}
