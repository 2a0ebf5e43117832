//! The limits of GPUs and shader compilers that these tests can't run on: Metal's, WebKit's, Chromium's and watchdogs'.

use crate::cases::CaseRun;
use crate::conformance::agrees;
use crate::emit::write_all;
use crate::kernel_splitting::assert_within_watchdog;
use crate::sketch::{Sketch, assert_violates};
use tintype_codegen::Language;
use tintype_compiler::compile::Compiled;
use tintype_plan::{Shape, Stmt, Target, Verified, ViolationKind, Watchdog};

pub fn case(name: &str, settings: &str) -> CaseRun {
    let path = format!("{}/../../tests/platforms/{name}.tin", env!("CARGO_MANIFEST_DIR"));
    CaseRun::new(name, &std::fs::read_to_string(path).unwrap(), settings)
}

fn text(plan: &Verified, language: Language) -> String {
    String::from_utf8(tintype_codegen::source(plan, language).unwrap()).unwrap()
}

pub fn warnings(compiled: &Compiled) -> Vec<&str> {
    compiled.warnings.iter().map(|warning| warning.message.as_str()).collect()
}

#[test]
fn metal_has_a_slot_for_each_buffer() {
    let run = case("many_buffers", "");
    let plan = run.compile_for(Target::DESKTOP).unwrap();
    let code = text(&plan, Language::Msl);
    let slots = code.split("[[buffer(").skip(1).map(|rest| rest.split(')').next().unwrap().parse::<u32>().unwrap());
    assert_eq!(slots.max(), Some(29));
    agrees(&run, &plan).unwrap();

    let for_cuda = run.compile_for(Target::CUDA).unwrap();
    let refusal = tintype_codegen::source(&for_cuda, Language::Msl).unwrap_err().message;
    assert_eq!(refusal, "the kernel for `out` binds 30 buffers, and Metal has room for 28");
}

#[test]
fn metal_has_a_slot_for_each_workgroup_array() {
    let run = case("many_shared", "W=19,H=11");
    let plan = run.compile_for(Target::DESKTOP).unwrap();
    assert_eq!(write_all(&plan).unwrap().matches("var<workgroup>").count(), 31);
    agrees(&run, &plan).unwrap();
}

#[test]
fn webkit_has_room_for_the_variables_of_a_function() {
    let run = case("private_full", "");
    let plan = run.compile().unwrap();
    write_all(&plan).unwrap();
    let module = tintype_codegen::module(&plan, 0).unwrap().module;
    let variables = module.entry_points[0].function.local_variables.iter();
    assert_eq!(variables.map(|(_, it)| module.types[it.ty].inner.size(module.to_ctx())).sum::<u32>(), 8192);
    agrees(&run, &plan).unwrap();
}

#[test]
fn a_schedule_that_no_gpu_could_run_gives_way_to_the_automatic_one() {
    let too_deep = case("nested_loops", "");
    let source = "f[0](x) = f32(x)
        repeat j in 1..=9 { f[j](x) = sum(f[j - 1]((x * i) % 64) for i in 0..200) / 200 }
        out = f[9]
        output out[64]
        schedule { }";
    for (run, cause) in [(too_deep, "nests 70 loops and branches"), (CaseRun::new("endless", source, ""), "too long")] {
        let compiled = run.compiled(Target::WEBGPU).unwrap();
        assert_eq!(warnings(&compiled), ["the automatic schedule is used in place of the written one"]);
        assert!(compiled.warnings[0].hints[0].contains(cause), "{:?}", compiled.warnings);
        assert_within_watchdog(&compiled.plan, &Target::WEBGPU);
        agrees(&run, &compiled.plan).unwrap();
    }
}

#[test]
fn many_short_steps_make_several_submissions() {
    let source = "g(x, y) = x + y\nf(x, y) = g(x, y) + g(x + 1, y)\noutput f[64, 9000]
        schedule { f.gpu_tile(x, xo, xi, 32); g.compute_at(f, y) }";
    let plan = CaseRun::new("steps", source, "").compile().unwrap();
    assert_eq!((plan.steps.len(), plan.submissions(&Watchdog::LAPTOP).len()), (27_000, 4));
}

#[test]
fn the_verifier_knows_these_limits() {
    let refuses = |expected: &str, build: &dyn Fn(&Sketch)| {
        let k = Sketch::new(4);
        build(&k);
        assert_violates(k.verify(), ViolationKind::ExceedsTarget, expected);
    };
    refuses("32 workgroup arrays", &|k| (0..32).for_each(|_| _ = k.tile(Shape::Scalar, 1)));
    refuses("61 levels of nesting", &|k| {
        for _ in 0..61 {
            let body = std::mem::take(&mut k.kernel().body);
            k.repeat(1, |_| body.into_iter().for_each(|stmt: Stmt| k.push(stmt)));
        }
    });
    refuses("16777216 in a thread, and would outlast the watchdog", &|k| k.repeat(1 << 24, |_| {}));
    refuses("68719476736 operations", &|k| {
        k.kernel().grid = [1 << 14, 1, 1];
        k.repeat(1 << 20, |_| {});
    });
}
