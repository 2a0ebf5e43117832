//! Blocks with local state: their bounds, their kernels, and their results under schedules, splitting and capacities.

use tintype_compiler::compile::{Options, ScheduleChoice};
use tintype_compiler::{capacity, explain, partition};
use tintype_cpu::{interpret, reference};
use tintype_ir::array::Array;
use tintype_ir::diagnostic::DiagnosticKind;
use tintype_ir::interval::Interval;
use tintype_ir::normalize::normalize;
use tintype_plan::{Quirks, Space, Splitting, Target, Verified, Watchdog};

use crate::cases::CaseRun;
use crate::conformance::{agrees, is_as_on_the_reference, needs_no_clamps};
use crate::emit::write_all;
use crate::serial::round_trip;

const BRANCHES: &str = include_str!("../../../../tests/language/loops_and_branches.tin");
const ARRAYS: &str = include_str!("../../../../tests/language/local_arrays.tin");
const SEARCH: &str = "input img: u8[W, H]
    edge = repeat_edge(img)
    soft(x, y) = i32(edge(x, y)) + edge(x + 1, y)
    reach(x, y) = {
      var total = 0
      for at in x - 2..x + 6 {
        if soft(at, y) > 400 { break }
        total += sum(soft(at, y + j) for j in 0..2)
      }
      for j in 0..H { total += j * img(x, j) }
      total
    }
    output reach[W, H]\n";

fn cases() -> [CaseRun; 2] {
    [
        CaseRun::new("branches", &format!("#! data v 0 99\n{BRANCHES}"), "W=11"),
        CaseRun::new("arrays", ARRAYS, "W=5,H=11"),
    ]
}

#[track_caller]
fn checked(run: &CaseRun, target: Target) -> Verified {
    let plan = run.compile_for(target).unwrap();
    assert_eq!(agrees(run, &plan), Ok(()), "{}", run.name);
    plan
}

#[test]
fn kernels_agree_with_the_reference_in_every_language() {
    for run in cases() {
        let plan = checked(&run, Target::WEBGPU);
        assert_eq!(needs_no_clamps(&plan).and(write_all(&plan).map(drop)).and(round_trip(&plan)), Ok(()));
        checked(&run, Target::H100_VULKAN.with_saturating_threads(2));
        explain::loops_text(&run.compiled(Target::WEBGPU).unwrap());
    }
}

#[test]
fn a_printed_pipeline_gives_the_same_results() {
    for run in cases() {
        let (printed, inputs) = (tintype_syntax::print(&run.pipeline).unwrap(), run.inputs());
        let (again, inputs) = (tintype_syntax::parse(&printed).pipeline.unwrap(), Vec::from_iter(&inputs));
        let found = reference::run(&again, &run.arguments, &inputs).unwrap();
        assert_eq!(is_as_on_the_reference(&run, &inputs, &found), Ok(()), "{printed}");
    }
}

#[test]
fn a_break_ends_the_work() {
    let source = "term(i) = i * i
        f(x) = { var s = 0; for i in 0..1000 { if i == x { break }; s += term(i) }; s }
        output f[5]
        schedule { term.compute_inline() }";
    let plan = checked(&CaseRun::new("break", source, ""), Target::WEBGPU);
    assert_eq!(interpret::run(&plan, &[], &[]).unwrap().evaluations[&("term".into(), 0)], 10);
}

#[test]
fn a_break_outlasts_the_phase_that_it_ends() {
    let short = Target::WEBGPU.with_watchdog(Watchdog { thread_operations: 400, ..Watchdog::LAPTOP });
    let few_iterations = Target { quirks: Quirks { max_loop_iterations: Some(40) }, ..Target::WEBGPU };
    let source = "f(x) = {
          var a = [x + k for k in 0..3]
          for i in 0..7 {
            if i == x { break }
            for j in 0..101 { if j == 17 * x + i { break }; a[j % 3] += a[(j + 1) % 3] % 13 }
          }
          a[0] + a[2]
        }
        output f[9]";
    for target in [short, few_iterations] {
        let plan = checked(&CaseRun::new("phases", source, ""), target);
        assert!(plan.kernels.iter().any(|kernel| matches!(kernel.splitting, Splitting::Phases(_))));
    }
}

#[test]
fn producers_may_be_placed_around_a_loop() {
    let run = CaseRun::new("search", SEARCH, "W=21,H=9");
    let tiled = "reach.gpu_tile(x, y, xo, yo, xi, yi, 8, 4)";
    for producer in ["compute_root()", "compute_at(reach, xi)", "compute_at(reach, xo).gpu_threads(x, y)"] {
        let plan = checked(&run.with_schedule(&format!("schedule {{ {tiled}; soft.{producer} }}")), Target::WEBGPU);
        // A tile is as wide as the counter's range, and not as the image.
        assert!(plan.kernels.iter().all(|kernel| kernel.workgroup_bytes() <= 4 * 16 * 5));
    }
    let lifted = run.with_schedule("schedule { reach.reduction(0).compute_root() }").compile().unwrap_err();
    assert!(lifted.contains("depends on `at`"), "{lifted}");
}

#[test]
fn a_loop_runs_in_parts_and_within_a_capacity() {
    let options = |target| Options { target, schedule: ScheduleChoice::File };
    let run = CaseRun::new("search", SEARCH, "W=40,H=12");
    let in_parts = options(Target::WEBGPU.with_binding_bytes(1000));
    let plan = partition::compile(&run.pipeline, &run.arguments, &in_parts, |_| false).unwrap().plan;
    assert!(plan.is_partitioned && agrees(&run, &plan).is_ok());

    let sizes = [Interval::new(1, 40), Interval::new(1, 12)];
    let plan = capacity::compile(&run.pipeline, &sizes, &[], &options(Target::WEBGPU)).unwrap();
    let run = CaseRun::new("search", SEARCH, "W=13,H=5");
    let (fit, inputs) = (plan.fit(&run.arguments).unwrap(), run.inputs());
    let inputs: Vec<&Array> = inputs.iter().collect();
    let found = interpret::run_within(&plan.compiled.plan, &fit.shape, &fit.params, &inputs).unwrap();
    assert_eq!(is_as_on_the_reference(&run, &inputs, &found.outcome), Ok(()));
}

#[test]
fn a_long_array_is_one_memory_that_nested_loops_share() {
    let source = "input v: i32[W]
        f(x) = {
          var a = [v((x + k) % W) for k in 0..500]
          for i in 1..500 {
            let key = a[i]
            var at = i
            for j in rev(0..i) { if a[j] <= key { break }; a[j + 1] = a[j]; at = j }
            a[at] = key
          }
          a[250]
        }
        output f[W]";
    let plan = CaseRun::new("sort", source, "W=64").compile_for(Target::WEBGPU.with_watchdog(Watchdog::NONE)).unwrap();
    let [kernel] = &plan.kernels[..] else { panic!("{plan}") };
    assert_eq!(kernel.memories.iter().filter(|it| it.space == Space::Private && it.words > 1).count(), 1);
    assert!(kernel.values.len() < 200);
}

#[test]
fn a_loop_that_picks_from_a_long_array_is_not_unrolled() {
    let source = "f(x) = { var a = [k + x for k in 0..64]; for i in 0..50 { a[i * x] += a[i] }; a[x] }\noutput f[8]";
    assert!(checked(&CaseRun::new("rolled", source, ""), Target::WEBGPU).kernels[0].values.len() < 300);
}

/// What `body` needs of `g`, or the kind of its refusal.
fn needed(body: &str) -> Result<[i64; 2], DiagnosticKind> {
    let source = format!("input v: i32[8]\ng(i) = 0\ng(i) += 1\nf(x) = {{ {body} }}\noutput f[8]");
    let run = CaseRun::new("bounds", &source, "");
    let (pipeline, regions) = normalize(&run.pipeline, &run.arguments).map_err(|error| error.kind)?;
    let region = regions.get(pipeline.funcs.position(|func| func.name == "g").unwrap()).unwrap().needed[0];
    Ok([region.lo, region.hi])
}

#[test]
fn states_have_bounds() {
    let unbounded = Err(DiagnosticKind::OutOfBounds);
    for (body, expected) in [
        ("var n = 0; for i in 0..100 { if v(x) > i { n += 2 } }; g(n)", Ok([0, 200])),
        ("var n = 0; var s = 0; for i in 0..100 { s += g(n); n += 1 }; s", Ok([0, 99])),
        ("var n = 5; for i in 0..100 { for j in 0..50 { n -= 1 } }; g(n)", Ok([-4995, 5])),
        ("var p = 1; for i in 0..10 { p = 2 * p + (v(x) & 1) }; g(p)", Ok([1, 2047])),
        ("var p = x; for i in 0..1000 { p = (p * 7 + 3) % 500 }; g(p)", Ok([0, 499])),
        ("var t = 0.0; for i in 0..1000 { t = clamp(t + v(x), 0, 0.5) }; g(i32(t * 10))", Ok([0, 5])),
        ("var at = 3; for i in 10..99 { if v(x) == i { at = i; break } }; g(at)", Ok([3, 98])),
        ("var a = [k + 4 for k in 0..4]; a[v(x)] = 9; g(a[x])", Ok([4, 9])),
        ("var s = 0; for i in x..x + 3 { s += g(i) }; s", Ok([0, 9])),
        ("var p = 1; for i in 0..1000 { p *= 2 }; g(p)", unbounded),
        ("var n = 0; for i in 0..100 { n += v(x) }; g(n)", unbounded),
        ("var s = 0; for i in 0..v(x) { s += g(0) }; s", unbounded),
        ("var s = 0; for i in v(x)..9 { s += g(0) }; s", unbounded),
    ] {
        assert_eq!(needed(body), expected, "{body}");
    }
}

#[test]
fn a_require_fires_only_where_it_is_reached() {
    for (last, fails) in [(4, false), (5, true)] {
        let source = format!(
            "small(i) = require(i < 5, i, \"too far\")
            f(x) = {{ var s = 0; for i in 0..99 {{ if i > x {{ break }}; s += small(i) }}; s }}
            output f[{last} + 1]"
        );
        let plan = checked(&CaseRun::new("require", &source, ""), Target::WEBGPU);
        assert_eq!(interpret::run(&plan, &[], &[]).unwrap().outcome.messages.failure.is_some(), fails);
    }
}
