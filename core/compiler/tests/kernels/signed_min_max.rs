//! No kernel has the chain of signed minima or maxima that NVIDIA's compiler gets wrong.

use crate::cases::CaseRun;
use crate::conformance::agrees;
use tintype_plan::{Binary, Op, Word};

/// Checks the result on the interpreter, and counts the minima and maxima that are taken of unsigned numbers.
fn unsigned_min_max_count(definition: &str) -> usize {
    let source = format!("input a: i32[W]\ninput b: i32[W]\n{definition}\noutput f[W]\nschedule {{}}");
    let run = CaseRun::new("case", &source, "W=128");
    let plan = run.compile().unwrap();
    agrees(&run, &plan).unwrap();
    let values = plan.kernels.iter().flat_map(|kernel| &kernel.values);
    values
        .filter(|value| value.ty == Word::U32 && matches!(value.op, Op::Binary(Binary::Min | Binary::Max, ..)))
        .count()
}

#[test]
fn a_chain_that_may_hold_a_negation_has_an_unsigned_link() {
    for definition in [
        "f(x) = min(min(-a(x), b(x)), 7)",
        "f(x) = min(min(a(x), b(x)), b(x) * -1)",
        "f(x) = max(max(a(x), 0 - a(x)), b(x))",
        "f(x) = max(max(~a(x) + 1, b(x)), -2147483647)",
        "f(x) = minimum(r - a(x) for r in 0..50)",
        "f(x) = b(x)\nf(x) = min(f(x), r - a(x)) for r in 0..4",
        "f(x) = maximum((r - 1) * a(x) + b(x) * r for r in 0..50)",
    ] {
        assert!(unsigned_min_max_count(definition) > 0, "{definition}");
    }
}

#[test]
fn other_minima_and_maxima_stay_signed() {
    for definition in
        ["f(x) = clamp(a(x) - b(x), -5, 255)", "f(x) = min(min(a(x), b(x) - 3), 7)", "f(x) = max(-a(x), b(x))"]
    {
        assert_eq!(unsigned_min_max_count(definition), 0, "{definition}");
    }
}
