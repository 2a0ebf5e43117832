//! `f64` through the scheduler, the verifier and the plan interpreter.

use tintype_plan::Target;

use crate::cases::check_each;
use crate::conformance::agrees;
use crate::kernel_splitting::agrees_when_split;
use crate::serial::round_trip;

#[test]
fn the_cases_agree_with_small_and_large_tiles() {
    for target in [Target::DESKTOP, Target::H100_CUDA.with_saturating_threads(8)] {
        check_each("../f64", |run| {
            let plan = run.compile_for(target)?;
            round_trip(&plan)?;
            agrees(run, &plan)
        });
    }
}

#[test]
fn a_split_kernel_keeps_both_words_between_phases() {
    check_each("../f64", |run| agrees_when_split(run, Target::DESKTOP).map(drop));
}
