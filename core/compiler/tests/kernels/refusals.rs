//! An illegal schedule is refused at the offending directive, with what would be legal.

use tintype_compiler::compile::{self, Options, ScheduleChoice};
use tintype_ir::diagnostic::{Diagnostic, DiagnosticKind};
use tintype_plan::Target;

use crate::cases::CaseRun;

const ALGORITHM: &str = "
input img: u8[W, H]
edge = repeat_edge(img)
across(x, y) = i32(edge(x - 1, y)) + edge(x + 1, y)
down(x, y) = across(x, y - 1) + across(x, y + 1)
hash(k) = k
hash(k) = hash(k) * 31 + down(i, j) for i in 0..W, j in 0..H
out(x, y) = down(x, y) + down(x + 1, y)
output out[W, H]
output hash[2]
";

/// The marked text, and the message with its hints.
fn describe(source: &str, diagnostic: &Diagnostic) -> (String, String) {
    let text = std::iter::once(&diagnostic.message).chain(&diagnostic.hints).cloned().collect::<Vec<_>>().join(" / ");
    (source[diagnostic.span.unwrap().range()].to_owned(), text)
}

fn outcome(algorithm: &str, schedule: &str) -> Result<Vec<(String, String)>, (String, String)> {
    let source = format!("{algorithm}schedule {{\n{schedule}\n}}");
    let run = CaseRun::new("case", &source, "W=100,H=100");
    match compile::compile(
        &run.pipeline,
        &run.arguments,
        &Options { target: Target::WEBGPU, schedule: ScheduleChoice::File },
    ) {
        Ok(compiled) => Ok(compiled.warnings.iter().map(|warning| describe(&source, warning)).collect()),
        Err(error) => {
            assert!(matches!(error.kind, DiagnosticKind::Schedule | DiagnosticKind::Limit), "{schedule}: {error:?}");
            Err(describe(&source, &error))
        }
    }
}

fn without_hash() -> String {
    ALGORITHM.lines().filter(|line| !line.contains("hash")).map(|line| format!("{line}\n")).collect()
}

#[track_caller]
fn assert_refused(algorithm: &str, schedule: &str, marked: &str, words: &str) {
    let (found, text) = outcome(algorithm, schedule).expect_err(schedule);
    assert_eq!(found, marked, "{schedule}: {text}");
    assert!(text.contains(words), "{schedule}: {text}");
}

#[test]
fn directives_that_are_illegal_on_their_own() {
    for (schedule, marked, words) in [
        ("out.split(z, a, b, 4)", "z", "its loops, innermost first: `x`, `y`"),
        ("out.split(x, y, b, 4)", "y", "already has a loop `y`"),
        ("out.split(x, a, b, W - 100)", "W - 100", "at least 1, and this is 0"),
        ("out.reorder(x, x)", "x", "listed twice"),
        ("hash.unroll(i)", "i", "`hash.update(0)` has one"),
        ("img.compute_root()", "compute_root()", "`img.in()`"),
        ("img.in(out)", "in(out)", "it is called by `edge`"),
        ("out.compute_inline()", "compute_inline()", "is an output"),
        ("across.gpu_blocks(x)", "gpu_blocks(x)", "add `compute_root()`"),
        ("across.store_root()", "store_root()", "isn't stored"),
    ] {
        assert_refused(ALGORITHM, schedule, marked, words);
    }
}

#[test]
fn schedules_that_could_race() {
    for (schedule, marked, words) in [
        ("hash.update(0).reorder(j, i)", "reorder(j, i)", "changes the order"),
        ("hash.update(0).fuse(j, i, all)", "fuse(j, i, all)", "changes the order"),
        ("hash.update(0).gpu_threads(i)", "gpu_threads(i)", "would race"),
        ("hash.update(0).atomic()", "atomic()", "must stay in order"),
        ("hash.update(0).rfactor(j, u)", "rfactor(j, u)", "must stay in order"),
    ] {
        assert_refused(ALGORITHM, schedule, marked, words);
    }
    let schedule = "out.gpu_tile(x, y, xo, yo, xi, yi, 8, 8)\nacross.store_at(out, xo).compute_at(out, xi)";
    assert_refused(&without_hash(), schedule, "store_at(out, xo)", "no further out than `store_at(out, xi)`");
    let schedule =
        "out.split(x, xo, xi, 4).gpu_blocks(xo).gpu_threads(y)\nacross.store_at(out, xo).compute_at(out, xi)";
    assert_refused(&without_hash(), schedule, "gpu_blocks(xo)", "inside the thread loop `y`");
}

#[test]
fn levels_that_do_not_enclose_every_use() {
    let tiled = "out.gpu_tile(x, y, xo, yo, xi, yi, 8, 8)\n";
    assert_refused(ALGORITHM, &format!("{tiled}across.compute_at(out, xo)"), "compute_at(out, xo)", "only at the root");
    for (schedule, marked, words) in [
        (
            "down.compute_at(out, xo)\nacross.compute_at(out, xi)",
            "compute_at(out, xi)",
            "`(out, xo)`, `(out, yo)` or the root",
        ),
        ("across.compute_at(down, x)", "compute_at(down, x)", "which is inlined"),
        ("across.compute_at(out, x)", "compute_at(out, x)", "has no loop `x`"),
        ("across.compute_at(out, xo).store_at(out, xi)", "store_at(out, xi)", "can't be stored inside"),
    ] {
        assert_refused(&without_hash(), &format!("{tiled}{schedule}"), marked, words);
    }
}

#[test]
fn schedules_that_exceed_a_workgroup_or_a_thread() {
    for (schedule, marked, words) in [
        (
            "out.gpu_tile(x, y, xo, yo, xi, yi, 16, 16)\nacross.compute_at(out, xo).gpu_threads(x, y)",
            "gpu_threads(x, y)",
            "17 × 18",
        ),
        (
            "out.gpu_tile(x, y, xo, yo, xi, yi, 8, 8)\nacross.compute_at(out, xi).gpu_threads(x)",
            "gpu_threads(x)",
            "inside a thread loop",
        ),
        (
            "out.gpu_tile(x, y, xo, yo, xi, yi, 8, 8)\nacross.compute_at(out, xo).gpu_blocks(x)",
            "gpu_blocks(x)",
            "inside a workgroup",
        ),
        (
            "out.tile(x, y, xi, yi, 64, 64).gpu_threads(x, y)\nacross.compute_at(out, x)",
            "compute_at(out, x)",
            "the limit is 8192",
        ),
        ("out.fuse(x, y, all).unroll(all)", "unroll(all)", "`unroll(all, 4)`"),
    ] {
        assert_refused(&without_hash(), schedule, marked, words);
    }
}

#[test]
fn loops_of_an_inlined_func_warn() {
    let warnings = outcome(&without_hash(), "across.unroll(x, 2)").unwrap();
    assert_eq!(warnings.iter().map(|warning| warning.0.as_str()).collect::<Vec<_>>(), ["unroll(x, 2)"]);
}
