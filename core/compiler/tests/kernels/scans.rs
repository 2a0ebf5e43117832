//! `gpu_scan`: each kind of recurrence, shared out among lanes, threads, rounds and workgroups.

use tintype_compiler::compile::ScheduleChoice;
use tintype_cpu::{interpret, reference};
use tintype_plan::{Role, Target};

use crate::cases::CaseRun;
use crate::conformance::{agrees, needs_no_clamps};
use crate::pasting::pastes;

/// Three workgroups of two rounds, each of six threads with two steps, and a tail.
const SPREAD: &str = "o.vectorize(x, 2).split(x, x, t, 6).split(x, x, round, 2).gpu_threads(t).gpu_blocks(x)";
/// The same with no rounds, so that scans may go both ways.
const TILED: &str = "o.vectorize(x, 2).split(x, x, t, 12).gpu_threads(t).gpu_blocks(x)";
/// Each thread scans 12 points in a row, and stores three vectors that lie 16 apart.
const STRIPED: &str = "o.vectorize(x, 4).split(x, x, t, 4).split(x, round, stripe, 3).reorder(x.lane, stripe, t)
    o.unroll(stripe).gpu_threads(t)";
const INPUTS: &str = "input v: f32[N]\ninput n: u8[N]\n";

fn line_run(algorithm: &str, loops: &str) -> CaseRun {
    let reader = if algorithm.contains("o(x) =") { "" } else { "o(x) = s(x)" };
    let source =
        format!("{INPUTS}{algorithm}\n{reader}\noutput o[N]\nschedule {{\n{loops}\ns.compute_at(o, t).gpu_scan()\n}}");
    CaseRun::new("scan", &source, "N=67")
}

#[track_caller]
fn check(run: &CaseRun, target: Target, what: &str) {
    let plan = run.compile_for(target).unwrap_or_else(|error| panic!("{what}: {error}"));
    agrees(run, &plan).and_then(|()| needs_no_clamps(&plan)).unwrap_or_else(|error| panic!("{what}: {error}"));
}

#[test]
fn every_algebra_runs_in_parallel() {
    let algorithms = [
        "s(x) = i64(n(x)) << 30\ns(i) += s(i - 1) for i in 1..N",
        "s(x) = v(x) + 0.5\ns(i) *= s(i + 1) for i in rev(3..N - 5)",
        "s(x) = 0.0\ns(0) = v(0)\ns(i + 1) = s(i) - v(i) for i in 0..N - 1",
        "s(x) = n(x)\ns(N - 1 - i) = select(s(N - i) > n(i), s(N - i), n(i)) for i in 1..N",
        "s(x) = v(x)\ns(i) = s(i - 1) + (v(i) - s(i - 1)) * n(i) / 255 for i in 1..N",
        "s(x) = u32(n(x))\ns(i) = (s(i - 1) << 5) + s(i - 1) + s(i) for i in 1..N",
        "s(x) = v(x)\ns(i) = max(v(i), 0.97 * s(i - 1)) for i in 1..N",
        "s(x) = select(n(x) < 20, u8(0), 200)\ns(i) = min(s(i), s(i - 1) + 1) for i in 1..N",
        "s(x) = 0\ns(i) = clamp(s(i - 1) + n(i) - 128, -300, 300) for i in 1..N",
        "s(x) = v(x)\ns(i) += s(i - 1) for i in 1..N if n(i) > 15",
        "s(x) = v(x)\ns(i) = select(n(i) > 230, v(i), s(i - 1)) for i in 1..N",
        "s(x) = n(x) > 128\ns(i) = s(i - 1) && n(i) > 9 || n(i) > 240 for i in 1..N",
        "s(x) = v(x)\ns(i) += 1.6 * s(i - 1) - 0.7 * s(i - 2) for i in 2..N",
        "s(x) = (v(x), 0.0)\ns(i) = (0.8 * s(i - 1)[0] - 0.6 * s(i - 1)[1] + v(i), 0.6 * s(i - 1)[0] + 0.8 * s(i - 1)[1]) \
         for i in 1..N\no(x) = s(x)[1]",
        "s(x) = (v(x), x)\ns(i) = select(v(i) > s(i - 1)[0], (v(i), i), s(i - 1)) for i in 1..N\no(x) = s(x)[1]",
    ];
    for (index, algorithm) in algorithms.into_iter().enumerate() {
        check(&line_run(algorithm, SPREAD), [Target::WEBGPU, Target::H100_CUDA][index % 2], algorithm);
    }
}

#[test]
fn scans_in_both_directions_share_one_pass_over_their_output() {
    let algorithm =
        "s(x) = v(x)\ns(i) = lerp(s(i - 1), s(i), 0.1) for i in 1..N\ns(i) += s(i + 1) for i in rev(0..N - 1)";
    let run = line_run(algorithm, TILED);
    check(&run, Target::H100_CUDA, algorithm);
    let names: Vec<String> = run.compile().unwrap().kernels.iter().map(|kernel| kernel.name.clone()).collect();
    assert_eq!(names, ["o.totals(0)", "s.carries", "o.totals(1)", "s.carries", "o"]);
    pastes(&run, Target::WEBGPU, ScheduleChoice::File).unwrap();
}

#[test]
fn stripes_hand_a_scan_to_other_threads_through_workgroup_memory() {
    let algorithm =
        "s(x) = (i64(n(x)), v(x))\ns(i) = (s(i + 1)[0] + n(i), s(i + 1)[1] / 2 + v(i)) for i in rev(0..N - 1)
        o(x) = s(x)[0] * s(x)[1] + v(x)";
    let run = line_run(algorithm, STRIPED);
    check(&run, Target::H100_CUDA, algorithm);
    assert_eq!(run.compile_for(Target::H100_CUDA).unwrap().kernels[0].workgroup_bytes(), 48 * (8 + 4));
}

#[test]
fn the_host_may_read_anywhere_in_a_row_that_one_workgroup_holds() {
    let sum = "s(x) = v(x)\ns(i) += s(i - 1) for i in 1..N";
    for reader in [
        "o(x) = s(x) / s(N - 1)",
        "e = constant_exterior(s, 0, 0..N)\no(x) = e(min(x + 3, N - 1)) - e(x - 4)",
        "o(x) = s(n(x) % N)",
    ] {
        let run = line_run(&format!("{sum}\n{reader}"), "o.vectorize(x, 4).split(x, x, t, 18).gpu_threads(t)");
        check(&run, Target::WEBGPU, reader);
    }
}

#[test]
fn rows_of_threads_that_scan_the_same_table_store_it_once() {
    let source = "input v: u8[W, H]
        s(x) = u32(v(x, 0))
        s(i) += s(i - 1) for i in 1..W
        o(x, y) = s(v(x, y) % W)
        output o[W, H]\nschedule {
          o.vectorize(x, 4).split(x, x, t, 6).split(y, y, u, 3)
          o.reorder(x.lane, t, u, x, y).gpu_threads(t, u).gpu_blocks(x, y)
          s.compute_at(o, t).gpu_scan()
        }";
    check(&CaseRun::new("lookup", source, "W=21,H=7"), Target::WEBGPU, "the lookup");
}

#[test]
fn a_table_of_sums_is_scanned_along_rows_and_columns_at_once() {
    let source = "input v: u8[W, H]
        s(x, y) = u32(v(x, y))
        s(i, y) += s(i - 1, y) for i in 1..W
        s(x, j) += s(x, j - 1) for j in 1..H
        o(x, y) = u8(s(x, y) / (x * y + 1))
        output o[W, H]\nschedule {
          o.vectorize(x, 4).unroll(y, 2).split(x, x, t, 4).split(y, y, u, 3).split(y, y, round, 2)
          o.reorder(x.lane, y.lane, t, u, round, x, y).gpu_threads(t, u).gpu_blocks(x, y)
          s.compute_at(o, t).gpu_scan()
        }";
    for target in [Target::WEBGPU, Target::H100_CUDA] {
        check(&CaseRun::new("table", source, "W=21,H=27"), target, "the table");
    }
}

#[test]
fn a_table_of_sums_in_one_update_is_separated() {
    for update in [
        "s(i, j) += s(i, j - 1) - s(i - 1, j - 1) + s(i - 1, j) for i in 1..W, j in 1..H",
        "s(i, j) = s(i + 1, j) - (s(i + 1, j - 1) + v(i, j)) + s(i, j - 1) for j in 2..H, i in rev(3..W - 2)",
    ] {
        let source = format!("input v: u8[W, H]\ns(x, y) = u32(v(x, y)) + u32(x * y)\n{update}\noutput s[W, H]");
        let run = CaseRun::new("table", &source, "W=21,H=13");
        assert!(run.compiled(Target::WEBGPU).unwrap().schedule().contains("separate_scans"), "{update}");
        check(&run, Target::WEBGPU, update);
        pastes(&run, Target::WEBGPU, ScheduleChoice::Auto).unwrap();
    }
    let source = "s(x, y) = x\ns(i, j) = s(i - 1, j) + s(i, j - 1) + s(i - 1, j - 1) for i in 1..4, j in 1..4
        output s[4, 4]\nschedule { s.update(0).separate_scans() }";
    assert!(CaseRun::new("paths", source, "").compile().map(drop).unwrap_err().contains("can't apply"));
}

#[test]
fn composing_steps_makes_no_nan_or_infinity_that_taking_them_in_order_does_not() {
    for algorithm in [
        // The coefficients' product overflows while the state is 0, and again while it is tiny.
        "s(x) = select(x == 58, 1e-30, 0.0)\ns(i) += 1e6 * s(i - 1) for i in 1..N",
        "s(x) = 1e-35\ns(i) = s(i - 1) * select(i % 12 < 6, 1e11, 1e-11) for i in 1..N",
        // It underflows while the state is infinite.
        "s(x) = select(x == 3, inf, v(x))\ns(i) += 1e-9 * s(i - 1) for i in 1..N",
        // A NaN stays within its segment, is skipped, sticks, or gives way, just as it would in order.
        "s(x) = select(x == 5, nan, v(x))\ns(i) += s(i - 1) for i in 1..N if i != 30",
        "s(x) = select(x < 30 || x % 7 == 0, nan, v(x))\ns(i) = max(s(i), s(i - 1)) for i in 1..N",
        "s(x) = select(x % 20 == 0, nan, v(x))\ns(i) = select(s(i) > s(i - 1), s(i), s(i - 1)) for i in 1..N",
        "s(x) = select(x % 20 == 0, nan, v(x))\ns(i) = select(s(i - 1) > s(i), s(i - 1), s(i)) for i in 1..N",
    ] {
        let run = line_run(algorithm, SPREAD);
        let inputs = run.inputs();
        let inputs: Vec<_> = inputs.iter().collect();
        let found = interpret::run(&run.compile().unwrap(), &[], &inputs).unwrap().outcome;
        let expected = reference::run(&run.pipeline, &run.arguments, &inputs).unwrap();
        for (found, expected) in found.outputs[0].scalars().zip(expected.outputs[0].scalars()) {
            let (found, expected) = (found.to_f64(), expected.to_f64());
            let is_close = expected.is_finite() && (found - expected).abs() <= 1e-5 * expected.abs();
            assert!(
                is_close || found == expected || (found.is_nan() && expected.is_nan()),
                "{algorithm}: {found}, not {expected}"
            );
        }
    }
}

#[test]
fn a_long_float_total_is_compensated_from_round_to_round() {
    let source =
        "#! tolerance 2e-7\ns(x) = 0.1\ns(i) += s(i - 1) for i in 1..6000 if i != 9\noutput s[6000]\nschedule {
        o = s.in()\no.split(x, round, t, 2).gpu_threads(t)\ns.compute_at(o, t).gpu_scan()\n}";
    check(&CaseRun::new("total", source, ""), Target::WEBGPU, "the total");
}

#[test]
fn steps_that_do_not_compose_take_one_thread_and_still_feed_their_reader() {
    let algorithm = "s(x) = v(x)\ns(i) = tanh(s(i - 1) + s(i)) for i in 1..N";
    check(&line_run(algorithm, "o.unroll(x, 4).split(x, x, t, 1).gpu_threads(t)"), Target::WEBGPU, algorithm);

    // Whichever plan the scheduler gives a long one, it says that one thread takes it all.
    for reader in ["s(x)", "s(x) * s(x) + exp(s(x))"] {
        let run = CaseRun::new("long", &format!("{INPUTS}{algorithm}\no(x) = {reader}\noutput o[N]"), "N=100000");
        let warnings = run.compiled(Target::H100_CUDA).unwrap().warnings;
        assert!(matches!(&warnings[..], [only] if only.message.contains("in one thread")), "{warnings:?}");
    }
}

#[test]
fn what_would_be_wrong_is_refused() {
    let sum = "s(x) = v(x)\ns(i) += s(i - 1) for i in 1..N";
    for (algorithm, loops, expected) in [
        ("s(x) = v(x)\ns(i) = tanh(s(i - 1)) for i in 1..N", SPREAD, "can only run in order"),
        // The sum may wrap, and then it doesn't distribute over `min`.
        ("s(x) = n(x)\ns(i) = min(s(i), s(i - 1) + 1) for i in 1..N", SPREAD, "can only run in order"),
        ("s(x) = v(x)\ns(i) = max(v(i), (v(i) - 0.5) * s(i - 1)) for i in 1..N", SPREAD, "can only run in order"),
        ("s(x) = v(x)\ns(i) += s(i / 2) for i in 1..N", SPREAD, "is not a scan"),
        (&format!("{sum}\ns(i) += s(i + 1) for i in rev(0..N - 1)"), SPREAD, "goes against another scan"),
        (&format!("{sum}\no(x) = s(x / 2)"), SPREAD, "another round or workgroup scans"),
        ("s(x) = 1.0\ns(i) += s(i - 1) for i in 0..N", SPREAD, "leave out part of a scan"),
        ("s(x) = print(v(x))\ns(i) += s(i - 1) for i in 1..N", SPREAD, "prints or requires"),
        (sum, "o.split(x, t, round, 16).reorder(t, round).gpu_threads(t)", "steps in order"),
        (sum, "o.split(x, t, lane, 4).gpu_blocks(t)", "isn't simply computed at a thread loop"),
    ] {
        let error = line_run(algorithm, loops).compile().map(drop).expect_err(algorithm);
        assert!(error.contains(expected), "{algorithm}: {error}");
    }
}

#[test]
fn a_long_scan_is_parted_from_the_other_updates_of_its_func() {
    let source = "input v: u16[N]\ns(b) = b % 2\ns(v(i) / 16) += 1 for i in 0..N\ns(i) += s(i - 1) for i in 1..4096
        s(0) = s(4095)\noutput s[4096]";
    let run = CaseRun::new("ranks", source, "N=300");
    let schedule = run.compiled(Target::WEBGPU).unwrap().schedule();
    assert!(schedule.matches("split_off").count() == 2 && schedule.contains("gpu_scan"), "{schedule}");
    check(&run, Target::WEBGPU, source);
    pastes(&run, Target::WEBGPU, ScheduleChoice::Auto).unwrap();
    for (directives, expected) in
        [("s.split_off()", "no stage comes before"), ("s.unroll(b, 2).update(1).split_off()", "must come before")]
    {
        let error = run.with_schedule(&format!("schedule {{ {directives} }}")).compile().map(drop).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn the_scheduler_fuses_a_scan_with_its_neighbours() {
    let planned = |source: &str, sizes: &str| {
        let compiled = CaseRun::new("auto", source, sizes).compiled(Target::H100_CUDA).unwrap();
        let stored = compiled.plan.buffers.iter().filter(|buffer| buffer.role == Role::Intermediate);
        assert!(compiled.warnings.is_empty());
        (compiled.plan.kernels.len(), stored.map(|buffer| buffer.bytes).sum::<u64>())
    };
    let mean = "input v: f32[W, H]\ns(x, y) = v(x, y) * v(x, y)\ns(i, y) += s(i - 1, y) for i in 1..W
        o(x, y) = s(x, y) / (x + 1)\noutput o[W, H]";
    assert_eq!(planned(mean, "W=3000,H=4000"), (1, 0));
    assert_eq!(planned(&mean.replace("(x + 1)", "s(W - 1, y)"), "W=1000,H=9000"), (1, 0));
    // The total has 64 bits, and is narrowed to the output's 32 where it is computed.
    let (kernels, bytes) =
        planned("input v: i32[N]\ns(x) = v(x)\ns(i) += s(i - 1) for i in 1..N\noutput s[N]", "N=30000001");
    assert!(kernels == 3 && bytes < 1 << 20, "{kernels} kernels, {bytes} bytes");

    // The reader's short sum must stay in the kernel that the scan was fused into.
    let states = "input v: f32[D, T]\ninput c: f32[16, T]\nh(n, d, t) = 0.0
        h(n, d, j) = c(n, j) * h(n, d, j - 1) + v(d, j) for j in 0..T
        y(d, t) = sum(c(n, t) * h(n, d, t) for n in 0..16)\noutput y[D, T]";
    assert!(planned(states, "D=4096,T=2048").1 < 4096 * 2048 * 16);

    let early =
        "input v: f32[N]\ns(x) = 2.0\ns(i) = 0.5 * s(i - 1) + v(i) for i in 0..N\no(x) = s(x * 7)\noutput o[N / 7]";
    let (run, target) = (CaseRun::new("early", early, "N=700"), Target::WEBGPU.with_saturating_threads(512));
    assert!(run.compiled(target).unwrap().schedule().contains("gpu_scan"));
    check(&run, target, early);
    pastes(&run, target, ScheduleChoice::Auto).unwrap();
}
