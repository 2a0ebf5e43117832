//! Sums of `f16` products on tensor cores: their results, what the scheduler fuses, and what is refused.

use std::path::Path;

use expect_test::expect_file;
use tintype_codegen::Language;
use tintype_compiler::compile::Compiled;
use tintype_compiler::explain;
use tintype_cpu::interpret;
use tintype_plan::{Block, MatrixStmt, Plan, Role, Splitting, Stmt, Target, ViolationKind, Watchdog, verify};

use crate::cases::CaseRun;
use crate::conformance::{agrees, needs_no_clamps};
use crate::serial::round_trip;
use crate::sketch::assert_violates;

const TARGETS: [Target; 2] = [Target::H100_CUDA, Target::H100_VULKAN];

const PRODUCT: &str = "#! tolerance 1e-3
input a: f16[K, M]
input b: f16[N, K]
c(x, y) = f16(sum(a(k, y) * b(x, k) for k in 0..K))
output c[N, M]
";

const ATTENTION: &str = "#! tolerance 2e-3
input q: f16[D, T]
input k: f16[D, T]
input v: f16[D, T]
dot(j, y) = sum(q(d, y) * k(d, j) for d in 0..D) / 4
score(j, y) = SCORE
peak(y) = maximum(score(j, y) for j in 0..T FILTER)
odds(j, y) = f16(exp(score(j, y) - peak(y)))
c(x, y) = sum(odds(j, y) * v(x, j) for j in 0..T FILTER) / sum(odds(j, y) for j in 0..T FILTER)
output c[D, T]
";

/// `algorithm`, with its Func `c(x, y)` in tiles of this width and height.
fn scheduled(algorithm: &str, sizes: &str, [width, height]: [u32; 2], cores: &str) -> CaseRun {
    let loops = format!("tile(x, y, xo, yo, xi, yi, {width}, {height}).gpu_blocks(xo, yo)");
    CaseRun::new("case", &format!("{algorithm}\nschedule {{ c.{loops}.gpu_tensor_cores({cores}) }}"), sizes)
}

fn workload(name: &str, sizes: &str) -> CaseRun {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../tests/workloads/{name}.tin"));
    CaseRun::new(name, &std::fs::read_to_string(path).unwrap(), sizes)
}

#[track_caller]
fn assert_right(run: &CaseRun, target: Target) -> Compiled {
    let compiled = run.compiled(target).unwrap();
    let last = compiled.plan.kernels.last().unwrap();
    assert!(last.tensor_cores().is_some() && last.repairs.zeros.is_empty());
    needs_no_clamps(&compiled.plan).unwrap();
    agrees(run, &compiled.plan).unwrap();
    compiled
}

#[test]
fn products_of_any_layout_and_size_are_right() {
    let transposed = PRODUCT.replace("f16[K, M]", "f16[M, K]").replace("a(k, y)", "a(y, k)");
    let transposed = transposed.replace("f16[N, K]", "f16[K, N]").replace("b(x, k)", "b(k, x)");
    for target in TARGETS {
        for algorithm in [PRODUCT, &transposed] {
            let compiled = assert_right(&scheduled(algorithm, "M=21,N=35,K=53", [32, 16], "2, 16, 3"), target);
            round_trip(&compiled.plan).unwrap();
        }
    }
}

#[test]
fn warpgroups_multiply_by_either_layout_and_within_attention() {
    let transposed = PRODUCT.replace("f16[N, K]", "f16[K, N]").replace("b(x, k)", "b(k, x)");
    let attention = ATTENTION.replace("SCORE", "dot(j, y)").replace("FILTER", "if j <= y");
    let cases = [(PRODUCT, "M=50,N=70,K=70", 128), (&transposed, "M=50,N=20,K=70", 32), (&attention, "D=52,T=70", 64)];
    for (algorithm, sizes, width) in cases {
        let plan = assert_right(&scheduled(algorithm, sizes, [width, 64], "4, 64, 2"), Target::H100_CUDA).plan;
        assert_eq!(count(&plan.kernels[0].body, &|stmt| matches!(stmt, MatrixStmt::MultiplyAdd { .. })), 0);
    }
}

#[test]
fn updates_filters_and_computed_operands_are_right() {
    let algorithm = "#! tolerance 1e-3
        input a: f32[K, M]
        input b: f16[N, K]
        padded = constant_exterior(b, 0)
        total(x, y) = f32(x)
        total(x, y) -= f16(a(k, y) * 3) * padded(x + t - 1, k) / (y + 1) for t in 0..2, k in 0..K if k <= y + 9
        total(x, y) = abs(total(x, y))
        c(x, y) = total(x, y) * sum(f16(a(k, y)) * b(x, k) for k in 0..K)
        output c[N, M]";
    for target in TARGETS {
        assert_right(&scheduled(algorithm, "M=18,N=13,K=19", [16, 32], "1, 16, 2"), target);
    }
}

#[test]
fn a_long_sum_is_added_in_blocks() {
    let compiled = assert_right(&scheduled(PRODUCT, "M=1,N=2,K=16400", [16, 16], "1, 256, 2"), Target::H100_VULKAN);
    assert_eq!(count(&compiled.plan.kernels[0].body, &|stmt| matches!(stmt, MatrixStmt::Add { .. })), 2);
}

#[test]
fn masked_attention_is_right_whether_or_not_its_rounds_can_be_skipped() {
    // Steps that are masked to -2 still count.
    // The last mask holds only along a diagonal, which passes between the corners of some rounds.
    let masks = [
        ("select(j <= y, dot(j, y), -1e30)", ""),
        ("select(j > y, -2, dot(j, y))", ""),
        ("dot(j, y)", "if abs(j - y + 3) <= 3"),
    ];
    for (score, filter) in masks {
        let algorithm = ATTENTION.replace("SCORE", score).replace("FILTER", filter);
        let compiled =
            TARGETS.map(|target| assert_right(&scheduled(&algorithm, "D=10,T=37", [16, 16], "1, 16, 2"), target));
        assert!(compiled[0].plan.listing().text.contains("masked"));
        tintype_codegen::source(&compiled[1].plan, Language::Spirv).unwrap();
    }
}

#[test]
fn the_scheduler_leaves_out_terms_exactly() {
    let uses_tensor_cores = |algorithm: &str, sizes| {
        let plan = CaseRun::new("filtered", algorithm, sizes).compile_for(Target::H100_CUDA).unwrap();
        plan.kernels.iter().any(|kernel| kernel.tensor_cores().is_some())
    };
    let product = |filter| {
        let sum = format!("c(x, y) = sum(f32(a(k, y)) * f32(b(x, k)) for k in 0..N if {filter})");
        uses_tensor_cores(&format!("input a: f16[N, N]\ninput b: f16[N, N]\n{sum}\noutput c[N, N]"), "N=1024")
    };
    assert_eq!(["k % 3 != 0", "k <= y"].map(product), [true, false]);
}

#[test]
fn the_scheduler_fuses_whole_layers_and_stores_no_scores() {
    let cases = [
        ("gemm_f16", "M=1000,N=777,K=1001", 1),
        ("attention", "D=64,T=2048,B=16", 1),
        ("more/conv_f16", "C=64,W=28,H=28,B=32,K=96", 1),
        ("more/mlp_f16", "D=768,N=4096,F=3072", 2),
    ];
    for (name, sizes, kernels) in cases {
        let run = workload(name, sizes);
        let compiled = run.compiled(Target::H100_CUDA).unwrap();
        let plan = &compiled.plan;
        assert!(plan.kernels.len() == kernels && plan.kernels.iter().all(|it| it.tensor_cores().is_some()), "{name}");
        assert_eq!(plan.buffers.iter().filter(|it| it.role == Role::Intermediate).count(), kernels - 1, "{name}");
        assert!(explain::loops_text(&compiled).contains("on the tensor cores of"), "{name}");
        let pasted = run.with_schedule(&compiled.schedule()).compile_for(Target::H100_CUDA).unwrap();
        assert_eq!(pasted.listing().text, plan.listing().text, "{name}");
    }
}

#[test]
fn a_long_sum_with_few_results_is_cut_into_parts() {
    let run = CaseRun::new("case", PRODUCT, "M=3,N=9,K=2048");
    let compiled = run.compiled(Target::H100_CUDA).unwrap();
    assert!(compiled.plan.kernels[0].tensor_cores().is_some() && compiled.schedule().contains("rfactor"));
    agrees(&run, &compiled.plan).unwrap();
}

#[test]
fn a_convolution_with_planar_channels_transposes_its_operands() {
    let source = "#! tolerance 1e-3
        input planes: f16[W, H, C]
        input filters: f16[3, 3, C, K]
        padded = constant_exterior(planes, 0)
        c(x, y, o) = f16(sum(sum(padded(x + i - 1, y + j - 1, k) * filters(i, j, k, o) for i in 0..3, j in 0..3) for k in 0..C))
        output c[W, H, K]";
    let schedule =
        CaseRun::new("case", source, "W=250,H=250,C=64,K=64").compiled(Target::H100_CUDA).unwrap().schedule();
    assert!(schedule.contains("planes.in(") && schedule.contains("gpu_tensor_cores"), "{schedule}");
    assert_right(&CaseRun::new("case", source, "W=9,H=3,C=8,K=5").with_schedule(&schedule), Target::H100_CUDA);
}

#[test]
fn the_scheduler_never_narrows_an_f32() {
    let run = CaseRun::new("case", &PRODUCT.replace("a: f16", "a: f32"), "M=512,N=512,K=512");
    assert!(run.compile_for(Target::H100_CUDA).unwrap().kernels.iter().all(|kernel| kernel.tensor_cores().is_none()));
}

#[test]
fn a_long_kernel_is_cut_into_slices() {
    let run = scheduled(PRODUCT, "M=40,N=20,K=20", [16, 16], "1, 16, 2");
    let operations = run.compile_for(Target::H100_CUDA).unwrap().kernels[0].operations();
    let target = Target::H100_CUDA.with_watchdog(Watchdog { kernel_operations: operations / 2, ..Watchdog::NONE });
    let plan = run.compile_for(target).unwrap();
    assert!(matches!(plan.kernels[0].splitting, Splitting::Slices(_)));
    agrees(&run, &plan).unwrap();
}

#[test]
fn what_tensor_cores_cannot_follow_is_refused() {
    let elementwise = PRODUCT.replace("b(x, k)", "b(x, (k + y) % K)");
    let cases = [
        (PRODUCT, [32, 32], "1, 16, 2", Target::WEBGPU, "has no tensor cores"),
        (PRODUCT, [24, 32], "1, 16, 2", Target::H100_CUDA, "is 24 × 32, and 16 deep"),
        (PRODUCT, [32, 32], "3, 16, 2", Target::H100_CUDA, "3 subgroups can't share"),
        (PRODUCT, [32, 32], "1, 16, 1", Target::H100_CUDA, "`rounds` must be from 2 to 8"),
        (PRODUCT, [128, 128], "4, 64, 4", Target::H100_VULKAN, "of workgroup memory"),
        (PRODUCT, [512, 512], "1, 16, 2", Target::H100_CUDA, "doesn't fit in its registers"),
        (&PRODUCT.replace("a: f16", "a: f32"), [32, 32], "1, 16, 2", Target::H100_CUDA, "no sum of products"),
        (&elementwise, [32, 32], "1, 16, 2", Target::H100_CUDA, "a sum in `c` doesn't suit its tile"),
    ];
    for (algorithm, tile, cores, target, words) in cases {
        let message = scheduled(algorithm, "M=64,N=64,K=256", tile, cores).compiled(target).err().unwrap();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn each_kind_is_written_in_its_own_language() {
    let run = scheduled(PRODUCT, "M=16,N=16,K=48", [16, 16], "1, 16, 2");
    let [cuda, vulkan] = TARGETS.map(|target| run.compile_for(target).unwrap());
    let text = |plan, language| tintype_codegen::listing(plan, language).map(|it| it.text).map_err(|it| it.message);
    expect_file!["snapshots/tensor_cores/mma.cu"].assert_eq(&text(&cuda, Language::Cuda).unwrap());
    let wide = scheduled(PRODUCT, "M=64,N=64,K=32", [64, 64], "4, 16, 2").compile_for(Target::H100_CUDA).unwrap();
    expect_file!["snapshots/tensor_cores/wgmma.cu"].assert_eq(&text(&wide, Language::Cuda).unwrap());
    assert!(text(&vulkan, Language::Spirv).unwrap().contains("OpCooperativeMatrixMulAddKHR"));
    assert!(text(&cuda, Language::Spirv).unwrap_err().contains("CUDA's tensor cores"));
    assert!(text(&vulkan, Language::Wgsl).unwrap_err().contains("only SPIR-V"));
}

#[test]
fn the_verifier_and_the_interpreter_find_a_spoilt_kernel() {
    let (run, target) = (scheduled(PRODUCT, "M=16,N=16,K=80", [16, 16], "1, 16, 3"), &Target::H100_CUDA);
    let plan = run.compile_for(*target).unwrap();
    let edited = |change: &dyn Fn(&mut MatrixStmt)| {
        let mut plan = Plan::clone(&plan);
        edit(&mut plan.kernels[0].body, change);
        verify(plan, target)
    };
    let waiting_less = |old: u8| {
        edited(&|stmt| match stmt {
            MatrixStmt::AwaitCopies { pending } if *pending == old => *pending += 1,
            _ => {}
        })
    };
    assert_violates(verify(Plan::clone(&plan), &Target::H100_VULKAN), ViolationKind::ExceedsTarget, "tensor cores");
    assert_violates(waiting_less(0), ViolationKind::Unproved, "may be read before it is all written");
    let stretched = edited(&|stmt| {
        if let MatrixStmt::Load { from, .. } = stmt {
            from.stride += 1;
        }
    });
    assert_violates(stretched, ViolationKind::Unproved, "may be outside");
    let swapped = edited(&|stmt| {
        if let MatrixStmt::MultiplyAdd { left, right, .. } = stmt {
            std::mem::swap(left, right);
        }
    });
    assert_violates(swapped, ViolationKind::Malformed, "a fragment is Right where Left is needed");

    let inputs = run.inputs();
    assert!(interpret::run(&waiting_less(1).unwrap(), &[], &Vec::from_iter(&inputs)).is_err());
}

fn edit(block: &mut Block, change: &dyn Fn(&mut MatrixStmt)) {
    for stmt in block {
        stmt.inner_blocks_mut().for_each(|inner| edit(inner, change));
        if let Stmt::Matrix(stmt) = stmt {
            change(stmt);
        }
    }
}

fn count(block: &Block, accepts: &dyn Fn(&MatrixStmt) -> bool) -> usize {
    let own = block.iter().filter(|stmt| matches!(stmt, Stmt::Matrix(stmt) if accepts(stmt))).count();
    own + block.iter().flat_map(Stmt::inner_blocks).map(|inner| count(inner, accepts)).sum::<usize>()
}
