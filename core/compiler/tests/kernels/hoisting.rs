//! `hoist`: coefficients that read no data, as Funcs of their own.

use tintype_compiler::compile::ScheduleChoice;
use tintype_plan::Target;

use crate::cases::CaseRun;
use crate::conformance::agrees;
use crate::pasting::pastes;

const TRANSFORM: &str = "input v: f32[N, R]\ninput bias: f32[K]\nparam rate: f32 = 0.01
    f(k, r) = sum(v(i, r) * cos(i * k * rate) - v(i, r) * exp(-i * rate) for i in 0..N) + bias(k)
    output f[K, R]";

#[test]
fn each_coefficient_becomes_a_func_of_its_own_variables() {
    let source = format!("{TRANSFORM}\nschedule {{ f.hoist(1).compute_root(); f.hoist(0).compute_root() }}");
    let run = CaseRun::new("transform", &source, "N=9,R=3,K=4");
    let plan = run.compile().unwrap();
    let bytes = |name: &str| plan.buffers.iter().find(|buffer| buffer.name == name).map(|buffer| buffer.bytes);
    assert_eq!([bytes("f.coefficient0"), bytes("f.coefficient1")], [Some(48), Some(4 * 4 * 9)]);
    agrees(&run, &plan).unwrap();
}

#[test]
fn a_transform_of_many_rows_shares_its_coefficients() {
    let source = TRANSFORM.replace("cos(i * k * rate)", "cos(i * k % N * rate) * pow(k, rate)");
    let run = CaseRun::new("transform", &source, "N=400,R=50000,K=200");
    let schedule = run.compiled(Target::H100_CUDA).unwrap().schedule();
    assert!(
        schedule.contains("f_coefficient2 = f.hoist(0)") && schedule.contains("f_coefficient2.compute_"),
        "{schedule}"
    );
    pastes(&run, Target::H100_CUDA, ScheduleChoice::Auto).unwrap();
}

#[test]
fn what_reads_data_or_prints_is_no_coefficient() {
    for term in ["cos(v(i, 0) * k)", "cos(print(i) * k)", "cos(k)", "floor(i * k / 3.0)"] {
        let source = format!("input v: f32[N, N]\nf(k, r) = sum(v(i, r) * {term} for i in 0..N)\noutput f[N, N]");
        let error = CaseRun::new("none", &format!("{source}\nschedule {{ f.hoist(0) }}"), "N=4").compile().err();
        assert_eq!(error.as_deref(), Some("`f` has no coefficient 0 to hoist"), "{term}");
    }
}
