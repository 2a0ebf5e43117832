//! The automatic scheduler's profile for CPUs, and GPU schedules on a CPU.

use tintype_compiler::auto::Variants;
use tintype_compiler::compile::{self, Options, ScheduleChoice};
use tintype_plan::{CpuProfile, Op, Role, Space, Stmt, Target, Verified};

use crate::cases::{CaseRun, check_each, check_each_under, message};
use crate::conformance::agrees;

/// At the cases' small sizes, only a CPU with tiny caches gets the tiles and windows that large images do.
const SMALL: Target =
    Target { cpu: Some(CpuProfile { row_lanes: 16, l1_bytes: 64, l2_bytes: 256, cores: 4096 }), ..Target::CPU };

fn automatic(run: &CaseRun, target: Target) -> Result<compile::Compiled, String> {
    compile::compile(&run.pipeline, &run.arguments, &Options { target, schedule: ScheduleChoice::Auto })
        .map_err(message)
}

fn file(path: &str, sizes: &str) -> CaseRun {
    let source = std::fs::read_to_string(format!("{}/../../tests/{path}.tin", env!("CARGO_MANIFEST_DIR"))).unwrap();
    CaseRun::new(path, &source, sizes)
}

/// Pasted, the automatic schedule gives the same plan, and that gives the reference's results.
fn check(run: &CaseRun, target: Target) -> Result<(), String> {
    let first = automatic(run, target)?;
    let block = first.schedule();
    let pasted = run.with_schedule(&block).compile_for(target).map_err(|error| format!("{error}\n{block}"))?;
    let outline = |plan: &Verified| {
        let kernels = plan.kernels.iter().map(|it| (it.grid, it.workgroup_size, it.operations(), it.workgroup_bytes()));
        (Vec::from_iter(kernels), plan.steps.clone())
    };
    if outline(&first.plan) != outline(&pasted) {
        return Err(format!("{block}gives another plan"));
    }
    agrees(run, &first.plan).map_err(|error| format!("{error}\n{block}"))
}

/// Checks it, and gives its schedule.
fn checked(source: &str, sizes: &str, target: Target) -> String {
    let run = CaseRun::new("case", source, sizes);
    check(&run, target).unwrap_or_else(|error| panic!("{error}"));
    automatic(&run, target).unwrap().schedule()
}

#[test]
fn apps_and_workloads() {
    // The conformance suite runs the slower ones, on the CPU back end itself.
    let slow = ["stencil_chain", "local_laplacian", "interpolate", "max_filter", "spectrum", "conv_layer"];
    for folder in ["apps", "../workloads"] {
        check_each(folder, |run| if slow.contains(&run.name.as_str()) { Ok(()) } else { check(run, SMALL) });
    }
}

#[test]
fn the_whole_language() {
    check_each("language", |run| check(run, SMALL));
}

#[test]
fn at_full_size_no_kernel_depends_on_the_order_of_its_tasks() {
    let is_ordered = |plan: &Verified| {
        plan.kernels.iter().any(|kernel| {
            let (mut pending, mut found) = (Vec::from_iter(&kernel.body), false);
            while let Some(stmt) = pending.pop() {
                pending.extend(stmt.inner_blocks().flatten());
                found |= matches!(*stmt, Stmt::AtomicUpdate { memory, .. } if kernel.memories[memory].space != Space::Workgroup);
            }
            found
        })
    };
    for folder in ["../workloads", "../workloads/more"] {
        check_each_under("bench", folder, |run| match is_ordered(&automatic(run, Target::CPU)?.plan) {
            true => Err("it has a compare-and-swap on a buffer".into()),
            false => Ok(()),
        });
    }
}

#[test]
fn stencils_keep_only_tiles() {
    for app in ["blur", "unsharp", "harris"] {
        for sizes in ["W=640,H=480", "W=6144,H=4096"] {
            let plan = automatic(&file(&format!("conformance/apps/{app}"), sizes), Target::CPU).unwrap().plan;
            let is_large = |buffer: &&tintype_plan::Buffer| buffer.bytes > 1024;
            let is_port =
                |buffer: &tintype_plan::Buffer| matches!(buffer.role, Role::Input { .. } | Role::Output { .. });
            assert!(plan.buffers.iter().filter(is_large).all(is_port), "{app} at {sizes}");
            let kernel = plan.kernels.last().unwrap();
            assert!(kernel.workgroup_bytes() <= CpuProfile::TYPICAL.l2_bytes.into(), "{app} at {sizes}");
            assert!(kernel.workgroup_size[0] >= 256 && kernel.grid.iter().product::<u32>() >= 4, "{app} at {sizes}");
        }
    }
}

#[test]
fn attention_and_softmax_store_no_rows() {
    for (name, sizes) in [("attention", "D=64,T=2048,B=4"), ("norm_softmax", "D=4096,N=2048")] {
        let plan = automatic(&file(&format!("workloads/{name}"), sizes), Target::CPU).unwrap().plan;
        let bytes = |is_port: bool| {
            let own =
                plan.buffers.iter().filter(|it| matches!(it.role, Role::Input { .. } | Role::Output { .. }) == is_port);
            own.map(|buffer| buffer.bytes).sum::<u64>()
        };
        assert!(bytes(false) < bytes(true) / 4, "{name} takes {} bytes", bytes(false));
    }
}

#[test]
fn a_window_slides_with_no_private_memory() {
    let source = "input img: f32[W, H, 2]
        edge = repeat_edge(img)
        across(x, y, c) = edge(x - 1, y, c) + edge(x + 2, y, 1 - c)
        down(x, y, c) = across(x, y - 2, c) + across(x, y + 3, c)
        half(x, y, c) = down(x, 2 * y - 1, c) + down(x, 2 * y + 2, c)
        flipped(x, y, c) = half(x, H / 2 - 1 - y, c) - half(x, H / 2 - y, c)
        output flipped[W, H / 2, 2]
schedule {
          flipped.split(x, xo, x, 8).split(y, yo, y, 10).split(y, round, y, 3).reorder(c, x, y, round, xo, yo)
          flipped.unroll(c).gpu_threads(x).gpu_blocks(xo, yo)
          half.store_at(flipped, xo).compute_at(flipped, round).gpu_threads(x)
          down.store_at(flipped, xo).compute_at(flipped, round).reorder(c, x, y).unroll(c).gpu_threads(x)
          across.store_at(flipped, xo).compute_at(flipped, round).gpu_threads(x)
        }";
    for sizes in ["W=13,H=47", "W=3,H=9"] {
        let run = CaseRun::new("case", source, sizes);
        let plan = run.compile_for(Target::CPU).unwrap();
        agrees(&run, &plan).unwrap();
        assert_eq!(plan.kernels[0].private_bytes(), 0);
    }
}

#[test]
fn tall_stencils_slide() {
    let source = "input img: f32[W, H]
        edge = repeat_edge(img)
        across(x, y) = sum(edge(x + i, y) for i in -9..=9)
        down(x, y) = sum(across(x, y + i) for i in -9..=9)
        output down[W, H]";
    let schedule = automatic(&CaseRun::new("case", source, "W=4096,H=4096"), Target::CPU).unwrap().schedule();
    assert!(schedule.contains("store_at"), "{schedule}");
    agrees_at(source, &schedule, "W=9,H=30");
}

fn agrees_at(source: &str, schedule: &str, sizes: &str) {
    let run = CaseRun::new("case", source, sizes).with_schedule(schedule);
    agrees(&run, &run.compile_for(Target::CPU).unwrap()).unwrap_or_else(|error| panic!("{error}\n{schedule}"));
}

#[test]
fn long_updates_get_partial_results() {
    for (update, expected) in [
        ("f() = sum(v(i) for i in 0..N)\noutput f[]", "rfactor"),
        ("f() = argmax(v(i) for i in 0..N)[0]\noutput f[]", "rfactor"),
        ("f(b) = 0.0\nf(clamp(i32(v(i) * 9), 0, 8)) += v(i) for i in 0..N\noutput f[9]", "rfactor"),
        ("f(x) = v(x)\nf(i) += f(i - 1) for i in 1..N\noutput f[N]", "gpu_scan"),
    ] {
        let schedule = checked(&format!("input v: f32[N]\n{update}"), "N=66001", Target::CPU);
        assert!(schedule.contains(expected), "{schedule}");
    }
}

#[test]
fn a_product_of_halves_is_staged_and_has_a_register_tile() {
    let plan = automatic(&file("workloads/gemm_f16", "M=512,N=512,K=512"), Target::CPU).unwrap().plan;
    let kernel = plan.kernels.iter().find(|kernel| kernel.private_bytes() >= 16).expect("a register tile");
    let mut pending = Vec::from_iter(kernel.body.iter().map(|stmt| (stmt, false)));
    while let Some((stmt, is_in_sum)) = pending.pop() {
        let is_in_sum = is_in_sum
            || matches!(stmt, Stmt::For { count: 512, body, .. } if body.iter().filter(|it| matches!(it, Stmt::Store { .. })).count() > 3);
        pending.extend(stmt.inner_blocks().flatten().map(|inner| (inner, is_in_sum)));
        if let (&Stmt::Let(value), true) = (stmt, is_in_sum)
            && let Op::Load { memory, .. } = kernel.values[value].op
        {
            assert!(!matches!(kernel.memories[memory].space, Space::Global { .. }));
        }
    }
}

#[test]
fn a_schedule_for_tensor_cores_gives_way_to_the_automatic_one() {
    let schedule = "schedule { c.tile(n, m, no, mo, ni, mi, 32, 32).gpu_blocks(no, mo).gpu_tensor_cores(2, 16, 3) }";
    let run = file("workloads/gemm_f16", "M=9,N=20,K=24").with_schedule(schedule);
    let compiled = run.compiled(Target::CPU).unwrap();
    agrees(&run, &compiled.plan).unwrap();
    assert!(compiled.warnings[0].message.contains("no tensor cores"));
}

#[test]
fn the_variants_for_tuning_are_right() {
    for run in [file("conformance/apps/unsharp", "W=70,H=21"), file("conformance/apps/iir_blur", "W=18,H=17")] {
        let variants = Variants::new(&run.pipeline, &run.arguments, &SMALL).unwrap();
        let first = variants.by_model(0);
        let changes = variants.changes(&first).into_iter().flat_map(|kernel| kernel.1);
        let mut all = Vec::from_iter(changes.step_by(2).map(|change| variants.changed(&first, [&change])));
        assert!(all.len() > 1 && !all.contains(&first), "{}", run.name);
        all.push(variants.by_model(1));
        for variant in all {
            let run = run.with_schedule(&variants.text(&variant).unwrap());
            agrees(&run, &run.compile_for(SMALL).unwrap()).unwrap();
        }
    }
}
