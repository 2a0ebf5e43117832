//! Shuffles in the kernel IR: what they compute, where they may stand, and how they print.

use tintype_codegen::Language;
use tintype_cpu::interpret;
use tintype_ir::Type;
use tintype_plan::Word::{I32, U32};
use tintype_plan::{
    Binary, Capabilities, Op, Shape, Shuffle, Target, ValueId, Verified, Violation, ViolationKind, verify,
};

use crate::sketch::{Sketch, assert_violates};

/// A kernel of 8 threads, each of which stores what `shuffled` gives it.
fn storing(subgroup_size: Option<u32>, shuffled: impl FnOnce(&Sketch) -> ValueId) -> Result<Verified, Violation> {
    let k = Sketch::new(8);
    let (out, value) = (k.output(Shape::Scalar, Type::U32, 8), shuffled(&k));
    k.store(out, k.thread(), k.bits(value));
    let target =
        Target { capabilities: Capabilities { subgroup_size, ..Capabilities::with_subgroups_of(4) }, ..Target::WEBGPU };
    verify(k.plan().clone(), &target)
}

fn shuffle(k: &Sketch, source: Shuffle, width: u8) -> ValueId {
    k.op(Op::Shuffle { value: k.thread(), source, width }, I32)
}

#[test]
fn each_thread_reads_another_in_its_segment() {
    let up = |k: &Sketch| {
        let is_first = k.binary(Binary::Eq, k.binary(Binary::And, k.thread(), k.i32(3)), k.i32(0));
        k.select(is_first, k.i32(9), shuffle(k, Shuffle::Up(1), 4))
    };
    let cases = [
        (
            storing(Some(4), |k| shuffle(k, Shuffle::Xor(1), 2)),
            [1, 0, 3, 2, 5, 4, 7, 6],
            ["subgroupShuffleXor(", "__shfl_xor_sync("],
        ),
        (
            storing(Some(4), |k| shuffle(k, Shuffle::Lane(k.u32(6)), 4)),
            [2, 2, 2, 2, 6, 6, 6, 6],
            ["subgroupShuffle(", "__shfl_sync("],
        ),
        (storing(Some(4), up), [9, 0, 1, 2, 9, 4, 5, 6], ["subgroupShuffleUp(", "__shfl_up_sync("]),
    ];
    for (plan, expected, calls) in cases {
        let plan = plan.unwrap();
        let found = &interpret::run(&plan, &[], &[]).unwrap().outcome.outputs[0];
        assert_eq!(Vec::from_iter(found.scalars().map(|value| value.to_i64())), expected);
        for (language, call) in [Language::Wgsl, Language::Cuda].into_iter().zip(calls) {
            assert!(tintype_codegen::listing(&plan, language).unwrap().text.contains(call), "{call}");
        }
    }
    assert!(interpret::run(&storing(Some(4), |k| shuffle(k, Shuffle::Up(1), 4)).unwrap(), &[], &[]).is_err());
}

#[test]
fn a_shuffle_reads_only_threads_that_are_sure_to_be_there() {
    use ViolationKind::{ExceedsTarget, Malformed};
    let divergent = |k: &Sketch| {
        k.when(k.binary(Binary::Lt, k.thread(), k.i32(3)), || shuffle(k, Shuffle::Xor(1), 4));
        k.value(Op::Const(0), U32)
    };
    assert_violates(storing(Some(4), divergent), Malformed, "not uniform");
    assert_violates(storing(Some(16), |k| shuffle(k, Shuffle::Xor(1), 16)), Malformed, "don't fill a row of 8");
    assert_violates(storing(Some(4), |k| shuffle(k, Shuffle::Xor(4), 4)), Malformed, "beyond its segment");
    assert_violates(storing(Some(4), |k| shuffle(k, Shuffle::Xor(1), 8)), ExceedsTarget, "spans 8 threads");
    assert_violates(storing(Some(8), |k| shuffle(k, Shuffle::Lane(k.u32(0)), 4)), ExceedsTarget, "spans 4 threads");
    assert_violates(storing(None, |k| shuffle(k, Shuffle::Xor(1), 2)), ExceedsTarget, "vary in size");
}
