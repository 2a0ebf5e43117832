//! `iterate` and `iterate_until`: their plans give the reference's results, and keep their promises of time and memory.

use tintype_codegen::Language;
use tintype_compiler::auto::{CostModel, Variants};
use tintype_compiler::compile::{self, Options, ScheduleChoice};
use tintype_compiler::{explain, partition};
use tintype_cpu::{interpret, reference};
use tintype_ir::diagnostic::DiagnosticKind;
use tintype_ir::rewrite::{copy_of, new_var};
use tintype_ir::{FuncId, IterationId, Output, OutputRole, Source};
use tintype_plan::{Plan, Step, Target, Verified};

use crate::cases::{CaseRun, message};
use crate::conformance::{agrees, needs_no_clamps};
use crate::emit::write_all;
use crate::pasting::pastes;
use crate::serial::round_trip;

const RELAX: &str = "input img: f32[W, H]
param rounds: i32 = 10
def relax(u) {
  e = repeat_edge(u, 0..W, 0..H)
  next(x, y) = (e(x - 1, y) + e(x + 1, y) + e(x, y - 1) + e(x, y + 1) + img(x, y)) / 5
  return next
}
";
const STATES: &str = include_str!("../../../../tests/language/iterate_states.tin");
const STAGES: &str = include_str!("../../../../tests/language/iterate_stages.tin");
const REGIONS: &str = include_str!("../../../../tests/language/until_nothing_changes.tin");

fn jacobi(settings: &str) -> CaseRun {
    CaseRun::new("jacobi", &format!("{RELAX}smooth = iterate(relax, img, rounds)\noutput smooth[W, H]"), settings)
}

fn evaluations(run: &CaseRun, plan: &Verified, func: &str) -> u64 {
    let inputs = run.inputs();
    let counts = interpret::run(plan, &run.arguments.params, &Vec::from_iter(&inputs)).unwrap().evaluations;
    counts.iter().filter(|((name, _), _)| name == func).map(|(_, count)| count).sum()
}

#[test]
fn plans_agree_with_the_reference_and_paste() {
    let cases = [(STATES, "W=9,H=6,N=11,rounds=11"), (STATES, "W=4,H=3,N=0,rounds=0"), (STAGES, "N=5,M=37")];
    for (source, settings) in cases.into_iter().chain([(REGIONS, "W=21,H=17")]) {
        let run = CaseRun::new("case", source, settings);
        let plan = run.compile().unwrap();
        [agrees(&run, &plan), round_trip(&plan), needs_no_clamps(&plan)].into_iter().for_each(Result::unwrap);
        pastes(&run, Target::WEBGPU, ScheduleChoice::Auto).unwrap();
    }
}

#[test]
fn printed_pipelines_mean_the_same() {
    for (source, settings) in [(STATES, "W=4,H=3,N=3"), (STAGES, "N=3,M=9")] {
        let run = CaseRun::new("case", source, settings);
        let printed = CaseRun::new("printed", &tintype_syntax::print(&run.pipeline).unwrap(), settings);
        let inputs = run.inputs();
        let outcome = |run: &CaseRun| reference::run(&run.pipeline, &run.arguments, &Vec::from_iter(&inputs)).unwrap();
        assert_eq!(outcome(&printed), outcome(&run));
    }
}

#[test]
fn kernels_and_memory_are_the_same_for_any_rounds() {
    let outline = |rounds: u32| {
        let plan = jacobi(&format!("W=64,H=64,rounds={rounds}")).compile().unwrap();
        let code: Vec<_> = plan.kernels.iter().map(|kernel| (kernel.values.clone(), kernel.body.clone())).collect();
        // The input, the output, and at most two more copies.
        assert!(plan.memory_bytes() <= 4 * 64 * 64 * 4, "{rounds}: {}", plan.memory_bytes());
        (code, plan.steps.len())
    };
    let few = outline(1);
    assert!([10, 1000, i32::MAX as u32].into_iter().all(|rounds| outline(rounds) == few));
}

#[test]
fn any_number_of_rounds_is_right_under_one_schedule() {
    let block = jacobi("W=7,H=5").compiled(Target::WEBGPU).unwrap().schedule();
    assert!(block.contains("smooth.next.unroll_rounds(5)"), "{block}");
    for rounds in [-1, 0, 1, 2, 5, 6, 10, 18] {
        let run = jacobi(&format!("W=7,H=5,rounds={rounds}")).with_schedule(&block);
        agrees(&run, &run.compile().unwrap()).unwrap();
    }
}

#[test]
fn a_stencil_is_predicted_to_be_as_fast_as_with_repeat() {
    let target = Target::H100_CUDA;
    let seconds_per_round = |run: CaseRun, rounds: f32, skipped: &[&str]| {
        let variants = Variants::new(&run.pipeline, &run.arguments, &target).unwrap();
        let is_skipped = |func: FuncId| run.pipeline.funcs.get(func).is_some_and(|func| skipped.contains(&&*func.name));
        let kernels = variants.features(&variants.by_model(0)).into_iter().filter(|kernel| !is_skipped(kernel.0));
        kernels.map(|kernel| CostModel::new(&target).run_seconds(&kernel.1)).sum::<f32>() / rounds
    };
    let chain = "input own: f32[W, H]\ns[0] = own\nrepeat j in 1..=24 { s[j] = relax(s[j - 1]) }\nsmooth = s[24]\noutput smooth[W, H]";
    for sizes in ["W=512,H=512", "W=2048,H=2048"] {
        let repeated = seconds_per_round(CaseRun::new("repeat", &format!("{RELAX}{chain}"), sizes), 24.0, &[]);
        let iterated = seconds_per_round(jacobi(sizes), 5.0, &["smooth.first", "smooth.next"]);
        assert!(iterated <= 1.1 * repeated, "{sizes}: {iterated} s a round, against {repeated}");
    }
}

#[test]
fn unrolled_rounds_keep_their_numbers_and_reductions() {
    let life = "input cells: u8[W, H]\nparam rounds: i32 = 3
        def live(u, round) {
          e = repeat_image(u)
          near(x, y) = sum(e(x + i, y + j) & 1 for i in -1..=1, j in -1..=1)
          next(x, y) = u8(near(x, y) == 3 || (x + round) % 5 == y)
          return next
        }
        last = iterate(live, cells, rounds)
        output last[W, H]";
    for block in ["", "schedule { last.next.unroll_rounds(3); last.near.in_round(1).compute_root() }"] {
        let run = CaseRun::new("life", &format!("{life}\n{block}"), "W=9,H=5,rounds=19");
        agrees(&run, &run.compile().unwrap()).unwrap();
    }
    let until = CaseRun::new("until", REGIONS, "W=4,H=4").with_schedule("schedule { regions.next.unroll_rounds(2) }");
    assert!(until.compile().unwrap_err().contains("need the state after every round"));
}

#[test]
fn what_is_costly_and_loop_invariant_is_computed_once() {
    let source = "input img: f32[W, H]
        edge = repeat_edge(img)
        def diffuse(u) {
          weight(x, y) = exp(-abs(edge(x + 1, y) - edge(x, y + 1)))
          scale() = sum(img(i, j) for i in 0..W, j in 0..H)
          next(x, y) = u(x, y) * weight(x, y) + scale() + sum(u(i, y) * img(i, y) for i in 0..W) / 100
          return next
        }
        out = iterate(diffuse, img, 5)
        output out[W, H]";
    let run = CaseRun::new("invariant", source, "W=200,H=2");
    let plan = run.compile().unwrap();
    assert_eq!(["out.weight", "out.next"].map(|func| evaluations(&run, &plan, func)), [400, 5 * 400]);
    let once =
        |name: &str| plan.kernels.iter().zip(plan.dispatch_counts()).all(|it| !it.0.name.contains(name) || it.1 == 1);
    assert!(once("out.scale"), "{plan}");
    agrees(&run, &plan).unwrap();
}

#[test]
fn kernels_do_nothing_after_the_last_round() {
    let source = "def count(u) = print(u() + 1)\ndef is_there(old, new) = new() == 11 && old() == 10
        n = iterate_until(is_there, count, 0, 2000000000)\noutput n[]";
    let run = CaseRun::new("count", source, "");
    let plan = run.compile().unwrap();
    let outcome = interpret::run(&plan, &[], &[]).unwrap().outcome;
    assert_eq!(outcome.outputs[0].get(0).to_i64(), 11);
    assert_eq!(outcome.messages.prints, Vec::from_iter((1..=11).map(|round| round.to_string())));
    write_all(&plan).unwrap();
    let batched = plan.submissions(&plan.target().watchdog).into_iter().map(|it| it.batch_steps.is_some());
    assert_eq!(Vec::from_iter(batched), [false, true, false]);
}

#[test]
fn the_stop_flag_takes_one_of_a_kernels_bindings() {
    let names = ["a", "b", "c", "d", "e", "f"];
    let inputs = names.map(|name| format!("input {name}: i32[N]\n")).concat();
    let source = format!(
        "{inputs}def add(u) {{ next(x) = u(x) + (a(x) ^ x) + b(x) + c(x) + d(x) + e(x) + f(x); return next }}
        def never(old, new) = false\nout = iterate_until(never, add, a, 3)\noutput out[N]"
    );
    let run = CaseRun::new("bindings", &source, "N=9");
    let plan = run.compile().unwrap();
    assert!(plan.steps.iter().any(|step| matches!(step, Step::Copy { .. })));
    agrees(&run, &plan).unwrap();
}

#[test]
fn a_signed_total_that_outgrows_the_state_fails_the_run() {
    for (first, next) in [("1", "total"), ("(0.5, 1)", "(0.5, total)")] {
        let part = if first == "1" { "" } else { "[1]" };
        let source = format!(
            "param rounds: i32 = 0\ndef grow(u) {{ let total = sum(u(){part} for i in 0..100); {next} }}
            state = iterate(grow, {first}, rounds)\nn() = state(){part}\noutput n[]"
        );
        for (rounds, fails) in [(4, false), (5, true)] {
            let run = CaseRun::new("total", &source, &format!("rounds={rounds}"));
            let outcome = reference::run(&run.pipeline, &run.arguments, &[]).unwrap();
            assert_eq!(outcome.messages.failure.is_some(), fails);
            agrees(&run, &run.compile().unwrap()).unwrap();
        }
    }
}

#[test]
fn a_history_holds_each_rounds_state() {
    for (settings, points) in [("W=3,H=2,rounds=3", 6), ("W=9,H=2,rounds=4", 18)] {
        let mut run = jacobi(settings);
        let (pipeline, id) = (&mut run.pipeline, IterationId::from_index(0));
        let (rounds, mut history) = (pipeline.iterations[id].rounds, pipeline.funcs[pipeline.outputs[0].func].clone());
        let (span, ty) = (history.span, history.types[0]);
        history.vars.push(new_var(pipeline, "round", span).0);
        let Source::State { extents, .. } = &mut history.source else { panic!("a result is a state") };
        extents.push(rounds);
        let (extents, history) = (extents.clone(), pipeline.funcs.push(history));
        pipeline.iterations[id].carried[0].history = Some(history);
        let func = copy_of(pipeline, history, "all".into(), None);
        pipeline.outputs.push(Output { name: "all".into(), span, func, ty, extents, role: OutputRole::Array });
        agrees(&run, &run.compile().unwrap()).unwrap();

        let after_two = jacobi(&format!("{},rounds=2", &settings[..7]));
        let outputs =
            |run: &CaseRun| reference::run(&run.pipeline, &run.arguments, &[&run.inputs()[0]]).unwrap().outputs;
        let (all, expected) = (&outputs(&run)[1], &outputs(&after_two)[0]);
        assert!((0..points).all(|at| all.get(2 * points + at) == expected.get(at)));
    }
}

#[test]
fn a_read_outside_the_ranges_is_refused_in_their_coordinates() {
    let source = "def shift(u) { next(x) = u(x + 1); return next }\nout = iterate(shift, 0, 2, -3..5)\noutput out[4]";
    let error = CaseRun::new("outside", source, "").compile().unwrap_err();
    assert!(error.ends_with("[-2..=5] is needed, but it holds [-3..=4]"), "{error}");
}

#[test]
fn the_views_show_the_rounds() {
    let run = CaseRun::new("regions", REGIONS, "W=8,H=4");
    let compiled = run.compiled(Target::WEBGPU).unwrap();
    let loops = explain::loops_text(&compiled);
    assert!(loops.contains("iterate regions for 32 rounds, or until regions.done:\n  store regions.next"), "{loops}");
    let groups = explain::graph(&compiled);
    let outputs = groups.iter().flat_map(|group| &group.members).filter(|member| member.is_output);
    assert_eq!(Vec::from_iter(outputs.map(|member| &member.name)), ["regions.next"]);
    assert!(
        explain::work(&compiled).iter().all(|work| work.most_recomputed().is_none_or(|it| it.name != "regions.next"))
    );

    let inner = run.pipeline.funcs.position(|func| func.name == "regions.e").unwrap();
    let region = explain::probe_region(&run.pipeline, &run.arguments, inner).unwrap();
    let probe = explain::probe(&run.pipeline, inner, 0, &region);
    let options = Options { target: Target::WEBGPU, schedule: ScheduleChoice::File };
    let plan = compile::compile(&probe, &run.arguments, &options).map_err(message).unwrap().plan;
    assert_eq!(plan.steps, [Step::Dispatch(0)]);
}

#[test]
fn forged_loops_are_refused() {
    type Forgery<'a> = &'a dyn Fn(&mut Vec<Step>);
    let plan = CaseRun::new("regions", REGIONS, "W=4,H=4").compile().unwrap();
    let start = plan.steps.iter().position(|step| matches!(step, Step::Loop { .. })).unwrap();
    let forgeries: [Forgery; 4] = [
        &|steps| _ = steps.remove(start),
        &|steps| steps.retain(|&step| step != Step::EndLoop),
        &|steps| steps.retain(|&step| step != Step::OddRounds),
        &|steps| steps.extend([Step::Loop { rounds: u32::MAX, until: None }, Step::OddRounds, Step::EndLoop]),
    ];
    for forge in forgeries {
        let mut forged = Plan::clone(&plan);
        forge(&mut forged.steps);
        let error = tintype_plan::load(&forged.save(), plan.target()).unwrap_err();
        assert!(error.message.contains("a loop"), "{}", error.message);
    }
}

#[test]
fn the_cuda_host_loops_and_polls() {
    let plan = CaseRun::new("regions", REGIONS, "W=40,H=40").compile_for(Target::H100_CUDA).unwrap();
    let code = String::from_utf8(tintype_codegen::source(&plan, Language::Cuda).unwrap()).unwrap();
    assert_eq!(code.matches("if (++rounds_done == 1600u) break;").count(), 2, "{code}");
    assert_eq!(code.matches("cudaStreamSynchronize").count(), 1);
}

#[test]
fn a_state_that_no_buffer_holds_runs_in_tiles() {
    let tiled = |run: &CaseRun, target, is_resident| {
        let options = Options { target, schedule: ScheduleChoice::File };
        partition::compile(&run.pipeline, &run.arguments, &options, |_| is_resident).map(|compiled| compiled.plan)
    };
    let others = [(REGIONS, "W=20,H=13"), (STATES, "W=12,H=12,N=3"), (STAGES, "N=17,M=9")];
    let runs = others.map(|(source, settings)| CaseRun::new("case", source, settings));
    for (index, run) in
        runs.into_iter().chain(["3", "0"].map(|it| jacobi(&format!("W=20,H=13,rounds={it}")))).enumerate()
    {
        let plan = tiled(&run, Target::WEBGPU.with_binding_bytes(1000), index % 2 == 1).unwrap();
        assert!(plan.is_partitioned);
        [agrees(&run, &plan), round_trip(&plan)].into_iter().for_each(Result::unwrap);
    }
    let error = tiled(&jacobi("W=20,H=13"), Target::WEBGPU.with_memory_bytes(2000), false).unwrap_err();
    assert_eq!(error.kind, DiagnosticKind::Limit, "{}", error.message);
}
