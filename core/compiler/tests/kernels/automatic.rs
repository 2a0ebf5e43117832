//! What the automatic scheduler promises, beyond the right answer.

use tintype_compiler::compile::{Options, ScheduleChoice, compile};
use tintype_plan::{Block, Kernel, Limits, Op, Role, Shape, Space, Stmt, Target, Verified, Watchdog};

use crate::cases::CaseRun;
use crate::conformance::agrees;

fn app(name: &str, sizes: &str, target: Target) -> Verified {
    let path = format!("{}/../../tests/conformance/apps/{name}.tin", env!("CARGO_MANIFEST_DIR"));
    CaseRun::new(name, &std::fs::read_to_string(path).unwrap(), sizes).compile_for(target).unwrap()
}

/// Compiles `source`, and checks its result on the interpreter.
fn checked(source: &str, sizes: &str) -> Verified {
    let run = CaseRun::new("case", source, sizes);
    let plan = run.compile().unwrap();
    agrees(&run, &plan).unwrap();
    plan
}

/// The most statements that one thread executes.
fn longest_path(block: &Block) -> u64 {
    let length = |statement: &Stmt| match statement {
        Stmt::If { then, otherwise, .. } => longest_path(then).max(longest_path(otherwise)),
        Stmt::For { count, body, .. } => u64::from(*count) * longest_path(body),
        _ => 1,
    };
    block.iter().map(length).sum()
}

fn has_atomics_in(kernel: &Kernel, space: impl Fn(Space) -> bool) -> bool {
    kernel.memories.iter().any(|memory| memory.shape == Shape::Atomic && space(memory.space))
}

#[test]
fn short_stencil_pipelines_are_one_kernel_with_vector_accesses_and_no_intermediates() {
    for (name, target) in
        ["blur", "unsharp", "harris"].into_iter().flat_map(|name| [(name, Target::DESKTOP), (name, Target::WEBGPU)])
    {
        let plan = app(name, "W=1536,H=2560", target);
        assert_eq!(plan.kernels.len(), 1, "{name}");
        assert!(plan.buffers.iter().all(|buffer| buffer.role != Role::Intermediate), "{name}");
        assert!(plan.kernels[0].memories.iter().all(|memory| memory.shape == Shape::Vector), "{name}");
    }
}

#[test]
fn the_code_for_a_chain_of_stencils_is_linear_in_its_length() {
    let statements = |stages: u32, sizes: &str| {
        let source = format!(
            "input img: f32[W, H]\ns[0] = repeat_edge(img)\n\
             repeat n in 1..={stages} {{ s[n](x, y) = sum(s[n - 1](x + i, y + j) for i in -1..=1, j in -1..=1) / 9 }}\n\
             last = s[{stages}]\noutput last[W, H]"
        );
        let plan = CaseRun::new("chain", &source, sizes).compile().unwrap();
        plan.kernels.iter().map(|kernel| longest_path(&kernel.body)).sum::<u64>()
    };
    for sizes in ["W=5,H=3", "W=1024,H=1024"] {
        assert!(statements(100, sizes) <= 15 * statements(10, sizes), "{sizes}");
    }
}

#[test]
fn a_long_chain_of_pointwise_funcs_is_cut_before_it_is_too_deep() {
    checked("f[0](x) = x\nrepeat n in 1..=1500 { f[n](x) = f[n - 1](x) ^ n }\nlast = f[1500]\noutput last[9]", "");
}

#[test]
fn no_thread_takes_all_the_steps_of_a_long_reduction() {
    for value in [
        "sum(i32(img(i, j)) for i in 0..W, j in 0..H)",
        "i32(maximum(img(i, j) for i in 0..W, j in 0..H if i != j))",
        "{ let best = argmin(img(i, j) for i in 0..W, j in rev(0..H)); best[0] + W * best[1] }",
        "argmax(img(i, j) for i in 0..W, j in 0..H if j > 150)[1]",
    ] {
        let plan = checked(&format!("input img: u8[W, H]\nresult() = {value}\noutput result[]"), "W=301,H=200");
        assert!(plan.kernels.iter().all(|kernel| longest_path(&kernel.body) < 6000), "{value}");
    }
}

#[test]
fn a_histogram_is_counted_in_workgroup_memory() {
    for (zero, one, width) in [("0", "1", 300), ("0.0", "1", 301), ("0.0", "0.1", 301), ("u8(0)", "1", 300)] {
        let source = format!(
            "input img: u8[W, H]\nn(b) = {zero}\nn(img(i, j)) += {one} for i in 0..W, j in 0..H\noutput n[256]"
        );
        let plan = checked(&source, &format!("W={width},H=50"));
        assert!(has_atomics_in(&plan.kernels[1], |space| space == Space::Workgroup), "{zero} and {one}");
    }
}

#[test]
fn threads_own_whole_words_of_narrow_outputs() {
    for (call, shape) in [("x, y, c", "W, H, 3"), ("c, x, y", "3, W, H")] {
        let source = format!("input img: u8[{shape}]\nf({call}) = ~img({call})\noutput f[{shape}]");
        for sizes in ["W=1,H=1", "W=37,H=5", "W=1001,H=700"] {
            let plan = CaseRun::new("invert", &source, sizes).compile().unwrap();
            assert!(!has_atomics_in(&plan.kernels[0], |_| true), "{shape} at {sizes}");
        }
    }
}

#[test]
fn a_scan_keeps_its_last_result_in_a_register() {
    let source = "input img: i32[W, H]\nf(x, y) = img(x, y)\nf(x, j) += f(x, j - 1) for j in 1..H\noutput f[W, H]";
    let (plan, steps) = (checked(source, "W=3,H=200"), 199);
    fn loads(kernel: &Kernel, block: &Block) -> u64 {
        let count = |statement: &Stmt| match statement {
            Stmt::Let(value) => matches!(kernel.values[*value].op, Op::Load { .. }).into(),
            Stmt::If { then, .. } => loads(kernel, then),
            Stmt::For { count, body, .. } => u64::from(*count) * loads(kernel, body),
            _ => 0,
        };
        block.iter().map(count).sum()
    }
    let scan = plan.kernels.last().unwrap();
    assert!(loads(scan, &scan.body) < steps * 5 / 4);
}

#[test]
fn plans_keep_to_small_limits() {
    let target = Target {
        limits: Limits {
            workgroup_threads: 32,
            workgroup_size: [16, 16, 4],
            workgroup_bytes: 1024,
            workgroups_per_axis: 1000,
            storage_bindings: 3,
            ..Limits::WEBGPU
        },
        ..Target::WEBGPU
    };
    for name in ["unsharp", "hist", "bilateral_grid", "interpolate"] {
        for kernel in &app(name, "W=640,H=480", target).kernels {
            assert!(kernel.workgroup_size.iter().product::<u32>() <= 32 && kernel.workgroup_bytes() <= 1024, "{name}");
            assert!(kernel.bindings().count() <= 3 && kernel.grid.iter().all(|&count| count <= 1000), "{name}");
        }
    }
}

#[test]
fn an_index_param_is_compiled_in_only_if_it_moves_a_region() {
    for (value, is_uniform) in
        [("a((x + n) % 50)", true), ("a(clamp(i32(a(x)) - 99 + n, 0, 9))", true), ("a(x + n)", false)]
    {
        let source = format!("input a: u8[W]\nparam n: i32 = 0\nf(x) = {value}\noutput f[50]");
        let [first, second] = ["W=60,n=3", "W=60,n=8"].map(|settings| checked(&source, settings));
        assert_eq!(first.kernels == second.kernels, is_uniform, "{value}");
    }
}

#[test]
fn a_tile_compiles_in_only_the_params_that_index_it() {
    let source = "input a: u8[W]\nparam n: i32 = 0\nparam m: i32 = 0\ng(x) = x * x\n\
                  f(x) = g(clamp(x + m - 20, 0, 9)) + a((x + n) % 50)\noutput f[50]\n\
                  schedule { f.gpu_tile(x, xo, xi, 4); g.compute_at(f, xo) }";
    let [first, other_n, other_m] = ["W=50", "W=50,n=8", "W=50,m=1"].map(|settings| checked(source, settings));
    assert!(first.kernels == other_n.kernels && first.kernels != other_m.kernels);
}

fn shared_tiles(kernel: &Kernel) -> usize {
    kernel.memories.iter().filter(|memory| memory.space == Space::Workgroup).count()
}

#[test]
fn a_large_product_stages_both_operands() {
    let no_watchdog = Target::DESKTOP.with_watchdog(Watchdog { kernel_operations: 1 << 42, ..Watchdog::LAPTOP });
    let plan = app("mat_mul", "M=2048,K=2048,N=2048", no_watchdog);
    assert_eq!((plan.kernels.len(), shared_tiles(&plan.kernels[0])), (1, 2));
}

#[test]
fn a_product_along_both_operands_rows_transposes_one_and_prefetches() {
    let source =
        "input a: i32[K, M]\ninput b: i32[K, N]\nc(x, y) = i32(sum(a(k, x) * b(k, y) for k in 0..K))\noutput c[M, N]";
    let run = CaseRun::new("product", source, "M=2048,K=2048,N=2048");
    let options = Options { target: Target::DESKTOP, schedule: ScheduleChoice::Auto };
    let schedule = compile(&run.pipeline, &run.arguments, &options).unwrap().schedule();
    assert_eq!(["gpu_prefetch", "reorder_storage(_1, _0)"].map(|it| schedule.matches(it).count()), [2, 1]);
    let run = CaseRun::new("product", &format!("{source}\n{schedule}"), "M=128,K=48,N=64");
    let plan = run.compile_for(Target::DESKTOP).unwrap();
    agrees(&run, &plan).unwrap();
    let shared = plan.kernels[0].memories.iter().filter(|memory| memory.space == Space::Workgroup);
    assert!(shared.map(|memory| memory.shape).eq([Shape::Vector; 2]));
}

#[test]
fn a_product_that_must_not_wrap_is_staged_too() {
    let source =
        "input a: i32[K, M]\ninput b: i32[N, K]\nc(x, y) = sum(a(k, y) * b(x, k) for k in 0..K)\noutput c[N, M]";
    let plan = CaseRun::new("product", source, "M=1024,K=1024,N=1024").compile_for(Target::DESKTOP).unwrap();
    assert_eq!(shared_tiles(&plan.kernels[0]), 2);
}

#[test]
fn no_thread_takes_all_the_steps_of_a_long_scan() {
    let plan = checked("input v: i32[N]\nf(x) = v(x)\nf(i) += f(i - 1) for i in 1..N\noutput f[N]", "N=50001");
    assert!(plan.kernels.iter().all(|kernel| longest_path(&kernel.body) < 2000));
}

#[test]
fn many_small_histograms_are_counted_in_workgroup_memory_without_atomics() {
    let source = "input img: u8[W, H]\nn(x, b) = 0\nn(x, img(x, j) / 16) += 1 for j in 0..H\noutput n[W, 16]";
    let plan = checked(source, "W=70,H=19");
    assert_eq!((plan.kernels.len(), shared_tiles(&plan.kernels[0])), (1, 1));
    assert!(!has_atomics_in(&plan.kernels[0], |_| true));
}

#[test]
fn long_chains_of_constants_and_of_updates_are_cut_too() {
    checked("g[0](x) = x\nrepeat j in 1..=2000 { g[j](x) = g[j - 1](x) ^ j }\nf = g[2000]\noutput f[1]", "");
    checked("g[0](x) = x\nrepeat j in 1..=300 { g[j](x) = 0; g[j](x) += g[j - 1](x) }\nf = g[300]\noutput f[1]", "");
}

#[test]
fn intermediates_take_no_more_memory_than_under_the_naive_schedule() {
    crate::cases::check_each_under("bench", "apps", |run| {
        let bytes = |schedule| {
            let options = Options { target: Target::DESKTOP.with_watchdog(Watchdog::NONE), schedule };
            let plan = compile(&run.pipeline, &run.arguments, &options).unwrap().plan;
            assert_eq!(crate::conformance::needs_no_clamps(&plan), Ok(()), "{}", run.name);
            plan.buffers
                .iter()
                .filter(|buffer| buffer.role == Role::Intermediate)
                .map(|buffer| buffer.bytes)
                .sum::<u64>()
        };
        let (chosen, naive) = (bytes(ScheduleChoice::Auto), bytes(ScheduleChoice::Naive));
        if chosen <= naive { Ok(()) } else { Err(format!("{chosen} bytes, against {naive}")) }
    });
}

#[test]
fn a_pyramid_on_a_small_image_is_not_inlined_into_one_huge_kernel() {
    let source = include_str!("../../../../examples/interpolate.tin");
    for sizes in ["W=54,H=36", "W=20,H=20", "W=7,H=9"] {
        let plan = CaseRun::new("pyramid", source, sizes).compile().unwrap();
        assert!(plan.kernels.iter().all(|kernel| longest_path(&kernel.body) < 4000), "{sizes}");
    }
}

#[test]
fn a_param_that_reaches_an_index_through_a_func_is_folded_as_the_scheduler_expects() {
    let source = include_str!("../../../../examples/max_filter.tin");
    let plan = CaseRun::new("disc", source, "W=54,H=36").compile().unwrap();
    assert!(plan.kernels.iter().all(|kernel| longest_path(&kernel.body) < 4000));
}
