//! Reductions across a workgroup: `gpu_reduce`, `join`, `compute_with`, and the row kernels that the automatic scheduler makes of them.

use tintype_plan::{Capabilities, Kernel, Op, Role, Target, Verified};

use crate::cases::CaseRun;
use crate::conformance::agrees;

/// Subgroups of 32 and of 8, and none.
const TARGETS: [Target; 3] =
    [Target::H100_CUDA, Target { capabilities: Capabilities::with_subgroups_of(8), ..Target::WEBGPU }, Target::WEBGPU];

const SOFTMAX: &str = "
    input a: f32[D, N]
    peak(n) = maximum(a(i, n) for i in 0..D)
    odds(i, n) = exp(a(i, n) - peak(n))
    total(n) = sum(odds(i, n) for i in 0..D)
    out(i, n) = odds(i, n) / total(n)
    output out[D, N]";

/// A device on which even a small array is worth several workgroups.
fn eager_to_split() -> Target {
    let mut target = Target::H100_CUDA.with_saturating_threads(8192);
    (target.speed.dispatch_seconds, target.speed.memory_latency_cycles) = (0.0, 0.0);
    target
}

fn planned(source: &str, sizes: &str, target: Target) -> Verified {
    CaseRun::new("case", source, sizes).compile_for(target).unwrap()
}

/// Checks the plan on the interpreter, and that its printed schedule gives it again.
fn checked(source: &str, sizes: &str, target: Target) -> Verified {
    let run = CaseRun::new("case", source, sizes);
    let compiled = run.compiled(target).unwrap();
    agrees(&run, &compiled.plan).unwrap_or_else(|fault| panic!("{fault}, at {sizes}:\n{source}"));
    let pasted = run.with_schedule(&compiled.schedule()).compile_for(target).unwrap();
    assert_eq!(pasted.to_string(), compiled.plan.to_string());
    compiled.plan
}

fn intermediate_bytes(plan: &Verified) -> u64 {
    plan.buffers.iter().filter(|buffer| buffer.role == Role::Intermediate).map(|buffer| buffer.bytes).sum()
}

/// How many of the plan's kernels read its first input.
fn readers(plan: &Verified) -> usize {
    let input = plan.buffers.position(|buffer| matches!(buffer.role, Role::Input { .. })).unwrap();
    plan.kernels.iter().filter(|kernel| kernel.bindings().any(|(buffer, _)| buffer == input)).count()
}

fn shuffles(kernel: &Kernel) -> bool {
    kernel.values.iter().any(|value| matches!(value.op, Op::Shuffle { .. }))
}

#[test]
fn threads_combine_every_kind_of_reduction() {
    let values = [
        "sum(f32(a(i, n)) for i in 0..D)",
        "i32(sum(i64(a(i, n)) << 30 for i in 0..D) >> 25)",
        "product(a(i, n) | 1 for i in 0..D if i % 5 == n)",
        "minimum(a(i, n) for i in 0..D)",
        "argmax(a(i, n) / 64 for i in 0..D)[0]",
        "argmin(a(i, n) / 64 for i in rev(0..D) if i != 3)[0]",
    ];
    let loops = [
        "unroll(i, 4).split(i, i, t, 24).gpu_reduce(t).gpu_threads(n)",
        "split(i, t, i, 3).gpu_reduce(t).unroll(n)",
        "split(i, i, t, 5).gpu_reduce(t).gpu_threads(n).reorder(n, t, i)",
    ];
    for (index, (value, loops)) in values.iter().flat_map(|value| loops.map(|loops| (value, loops))).enumerate() {
        let source = format!(
            "input a: u8[D, N]\nout(n) = {value}\noutput out[N]\nschedule {{\n out.gpu_tile(n, no, ni, 2)\n\
             out.reduction(0).compute_at(out, no).update(0).{loops}\n}}"
        );
        checked(&source, "D=203,N=3", TARGETS[(index + index / 3) % 3]);
    }
}

#[test]
fn shuffles_are_used_only_where_the_size_of_subgroups_is_known() {
    let varying = Capabilities { subgroup_size: None, ..Capabilities::with_subgroups_of(32) };
    let targets = TARGETS.into_iter().chain([Target { capabilities: varying, ..Target::WEBGPU }]);
    let used = targets.map(|target| shuffles(&planned(SOFTMAX, "D=1024,N=4096", target).kernels[0]));
    assert_eq!(Vec::from_iter(used), [true, true, false, false]);
}

#[test]
fn a_long_sum_keeps_its_accuracy_in_each_thread() {
    let source = "#! tolerance 1e-5\nout() = 0.0\nout() += 0.1 + f32(i % 2) for i in 0..40000\noutput out[]\n\
                  schedule { out.update(0).unroll(i, 4).split(i, i, t, 2).gpu_reduce(t) }";
    checked(source, "", Target::H100_CUDA);
}

#[test]
fn bytes_are_added_in_one_word_before_they_join_a_wide_total() {
    let operations = |ty: &str| {
        let source = format!(
            "input a: i8[4096]\nout() = sum({ty}(a(i)) for i in 0..4096)\noutput out[]\n\
             schedule {{ out.reduction(0).update(0).unroll(i, 64).split(i, i, t, 2).gpu_reduce(t) }}"
        );
        checked(&source, "", Target::H100_CUDA).kernels.iter().map(Kernel::operations).sum::<u64>()
    };
    assert!(operations("i64") < operations("i32") * 5 / 4);
}

#[test]
fn a_row_is_one_kernel_that_loads_it_once() {
    for (target, sizes) in TARGETS.into_iter().zip(["D=517,N=3", "D=21,N=50", "D=128,N=5"]) {
        assert_eq!(checked(SOFTMAX, sizes, target.with_saturating_threads(512)).kernels.len(), 1, "{sizes}");
    }
    let plan = planned(SOFTMAX, "D=1024,N=8192", Target::H100_CUDA);
    let [kernel] = &plan.kernels[..] else { panic!("{plan}") };
    let loads = plan.to_string().matches("a.x4[").count() as u64;
    assert_eq!(loads * 4 * kernel.workgroup_threads() * kernel.workgroups(), 1024 * 8192);
}

#[test]
fn what_others_need_of_a_row_is_stored_by_the_same_kernel() {
    let source = "
        input a: f32[D, N]
        doubled(i, n) = 2 * a(i, n)
        mean(n) = sum(doubled(i, n) for i in 0..D) / D
        spread(n) = maximum(abs(doubled(i, n) - mean(n)) for i in 0..D)
        out(i, n) = (doubled(i, n) - mean(n)) / spread(n)
        widest() = maximum(spread(n) for n in 0..N)
        output widest[]
        output out[D, N]
        output doubled[D, N]
        output mean[N]";
    let small = checked(source, "D=300,N=9", Target::H100_CUDA.with_saturating_threads(512));
    for plan in [small, planned(source, "D=2048,N=4096", Target::WEBGPU)] {
        assert_eq!((plan.kernels.len(), readers(&plan)), (2, 1));
    }
}

#[test]
fn another_reader_may_need_only_some_of_the_rows() {
    let source = "input v: i32[D, N]
        least(n) = minimum(v(i, n) for i in 0..D)
        every(n) = least(n) + 1
        half(n) = least(n) * 2
        output every[N]
        output half[N / 2]";
    checked(source, "D=70,N=300", Target::H100_CUDA);
    planned(source, "D=4096,N=1600", Target::H100_CUDA);
}

#[test]
fn rows_may_be_columns_or_groups_of_planes() {
    let source = "
        input a: f32[W, C, B]
        mean(g, b) = sum(a(x, 3 * g + k, b) for x in 0..W, k in 0..3) / (3 * W)
        grouped(x, c, b) = a(x, c, b) - mean(c / 3, b)
        by_column(x, c, b) = a(x, c, b) / sum(a(x, k, b) for k in 0..C)
        output grouped[W, C, B]
        output by_column[W, C, B]";
    checked(source, "W=37,C=12,B=2", Target::H100_CUDA.with_saturating_threads(512));
    let plan = planned(source, "W=1000,C=48,B=512", Target::H100_CUDA);
    assert_eq!((plan.kernels.len(), intermediate_bytes(&plan)), (2, 0));
}

#[test]
fn a_whole_array_is_searched_by_two_short_kernels() {
    let source = "input a: u8[W, H]\nbest() = argmax(a(x, y) for x in 0..W, y in 0..H)\n\
                  out(k) = mux(k, best()[0], best()[1])\noutput out[2]";
    for target in TARGETS {
        let plan = planned(source, "W=3840,H=2160", target);
        assert_eq!(plan.kernels.len(), 2);
        assert!(plan.kernels.iter().all(|kernel| kernel.values.len() < 4000));
    }
    assert!(checked(source, "W=301,H=90", eager_to_split()).kernels.len() > 1);
}

#[test]
fn an_output_is_reduced_as_it_is_stored() {
    let source = "
        input a: f32[W, H]
        edge = repeat_edge(a)
        next(x, y) = (edge(x - 1, y) + edge(x + 1, y)) / 2
        change() = sum(abs(next(x, y) - a(x, y)) for x in 0..W, y in 0..H)
        output next[W, H]
        output change[]";
    for plan in [checked(source, "W=203,H=90", eager_to_split()), planned(source, "W=8192,H=4096", Target::H100_CUDA)] {
        assert_eq!((plan.kernels.len(), readers(&plan)), (2, 1));
    }
}

#[test]
fn reductions_over_the_same_data_read_it_once() {
    let source = "
        input a: u8[W, H]
        squared(x, y) = i32(a(x, y)) * a(x, y)
        low() = minimum(a(x, y) for x in 0..W, y in 0..H)
        energy() = sum(squared(x, y) for x in 0..W, y in 0..H)
        out() = f32(energy()) / (1 + f32(low()) + f32(maximum(a(i, j) for i in 0..W, j in 0..H)))
        output out[]";
    let plan = planned(source, "W=7680,H=4320", Target::H100_CUDA);
    assert_eq!((plan.kernels.len(), readers(&plan)), (2, 1));
    let schedule = "schedule {\n least = low.reduction(0)\n energy.reduction(0).join(least).compute_root()\n}";
    assert_eq!(readers(&checked(&format!("{source}\n{schedule}"), "W=30,H=9", Target::WEBGPU)), 2);
}

#[test]
fn the_memory_for_attention_grows_with_its_length_and_not_the_square() {
    let source = "
        input q: f32[D, T]
        input k: f32[D, T]
        score(j, i) = sum(q(d, i) * k(d, j) for d in 0..D)
        peak(i) = maximum(score(j, i) for j in 0..T)
        odds(j, i) = exp(score(j, i) - peak(i))
        out(d, i) = sum(odds(j, i) * k(d, j) for j in 0..T) / sum(odds(j, i) for j in 0..T)
        output out[D, T]";
    for (target, depth) in [(Target::H100_CUDA, 96), (Target::WEBGPU, 2)] {
        let bytes = |length: u64| intermediate_bytes(&planned(source, &format!("D={depth},T={length}"), target));
        assert!(bytes(16_384) <= 5 * bytes(4096).max(1 << 20), "{depth}");
    }
    let mut small_cache = Target::H100_CUDA.with_saturating_threads(512);
    (small_cache.speed.cache_bytes, small_cache.speed.memory_byte_cycles) = (1e3, 1e-3);
    let in_strips = checked(source, "D=9,T=150", small_cache);
    assert!(in_strips.steps.len() > in_strips.kernels.len() && intermediate_bytes(&in_strips) < 4 * 150 * 150);
}

#[test]
fn what_threads_cannot_combine_is_refused() {
    let algorithm = "
        input a: i32[64, 4]
        total(n) = 0
        total(n) += a(i, n) for i in 0..64
        half(n) = 0
        half(n) += a(i, n) for i in 0..32
        more(n) = 0
        more(n) += a(i, n) * total(n) for i in 0..64
        hash(n) = 0
        hash(n) = hash(n) * 31 + a(i, n) for i in 0..64
        count(n) = 0
        count(a(i, 0) % 4) += 1 for i in 0..64
        out(n) = more(n) + half(n) + hash(n) + count(n)
        output out[4]";
    let cases = [
        ("total.update(0).gpu_reduce(n)", "no result in common"),
        ("hash.update(0).gpu_reduce(i)", "must stay in order"),
        ("count.update(0).gpu_reduce(i)", "go to different places"),
        ("total.compute_root().update(0).split(i, o, i, 8).gpu_reduce(i).gpu_blocks(o)", "runs several in parallel"),
        ("total.compute_root().update(0).fuse(i, n, t).gpu_reduce(t)", "a free variable and a `for` loop"),
        ("total.compute_root().update(0).atomic().gpu_reduce(i)", "both `gpu_reduce` and `atomic`"),
        ("total.update(0).gpu_single_block(b)", "not for updates"),
        ("out.compute_with(total)", "would need one of its own results"),
        ("half.compute_root().compute_with(hash)", "with no updates"),
        (
            "half.in().compute_root().gpu_blocks(n).compute_with(hash.in().compute_root())",
            "its block loops have [4] steps",
        ),
        ("total.join(half)", "the ranges of their `for` names"),
        ("total.join(more)", "needs the other's result"),
        ("total.join(hash)", "`hash` is not a sum"),
        ("total.join(a)", "`a` is not a sum"),
    ];
    for (schedule, words) in cases {
        let error = CaseRun::new("case", &format!("{algorithm}\nschedule {{ {schedule} }}"), "").compile().err();
        assert!(error.as_ref().is_some_and(|error| error.contains(words)), "{schedule}: {error:?}");
    }
}
