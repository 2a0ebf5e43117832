//! Programs near and past the front end's limits.

use tintype_compiler::front::{Parsed, parse};

/// What Rust gives a new thread.
const STACK_BYTES: usize = 2 << 20;

fn parse_on_small_stack(statements: &str) -> Parsed {
    let source = format!("{statements}\noutput f[1]");
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || parse(&source)).unwrap().join().unwrap()
}

#[track_caller]
fn accepted(statements: &str) {
    assert_eq!(parse_on_small_stack(statements).diagnostics, []);
}

#[track_caller]
fn refused(statements: &str, limit: &str) {
    let diagnostics = parse_on_small_stack(statements).diagnostics;
    assert!(matches!(&diagnostics[..], [only] if only.message.contains(limit)), "{diagnostics:?}");
}

fn nested(open: &str, core: &str, close: &str, depth: usize) -> String {
    open.repeat(depth) + core + &close.repeat(depth)
}

/// `d0` to `d{count}`, each calling the one before as `body` says.
fn defs(count: usize, body: &str) -> String {
    let each = (1..=count).map(|n| format!("def d{n}(v) = {}\n", body.replace('@', &format!("d{}", n - 1))));
    format!("def d0(v) = v\n{}f(x) = d{count}(x)", each.collect::<String>())
}

#[test]
fn deep_nesting() {
    let brackets = [("(", ")"), ("-", ""), ("abs(", ")"), ("{ ", " }"), ("1 + (", ")"), ("sum(", " for i in 0..2)")];
    for (open, close) in brackets {
        accepted(&format!("f(x) = {}", nested(open, "x", close, 90)));
        refused(&format!("f(x) = {}", nested(open, "x", close, 20_000)), "200 levels of nesting");
    }
    for open in ["if true { ", "repeat j in 0..1 { "] {
        accepted(&nested(open, "f(x) = x", " }", 190));
        refused(&nested(open, "f(x) = x", " }", 20_000), "200 levels of nesting");
    }
    refused(&format!("f(x) = x{}", "[0]".repeat(20_000)), "200 levels of nesting");
}

#[test]
fn deep_expansion() {
    accepted(&defs(150, "@(v) + 1"));
    for body in
        ["@(v)", "{ g(y) = @(y); g(0) += @(1); g(v) }", "{ g(y) = 0; g(0) += @(1); g(v) }", "sum(@(v) for i in 0..2)"]
    {
        refused(&defs(500, body), "400 levels of nesting");
    }
    refused("def apply(g) = g(g)\nf(x) = apply(apply)", "400 levels of nesting");
}

#[test]
fn long_chains() {
    accepted(&format!("f(x) = x{}", " + x".repeat(999)));
    refused(&format!("f(x) = x{}", " + x".repeat(20_000)), "1000 operations");
    refused(&format!("f(x) = min(x{})", ", x".repeat(20_000)), "1000 operations");
}

#[test]
fn runaway_expansion() {
    refused(&defs(60, "@(v) + @(v)"), "steps of expansion");
    refused("f(x) = x\nrepeat j in 0..1 << 60 { }", "steps of expansion");
    refused("f(x) = x\nrepeat j in 0..1 << 60 { f(x) += j }", "10000 Funcs and updates");
    refused("f(x) = x\nrepeat j in 0..1 << 60 { let k = i32(j) + 1 + 2 + 3 + 4 + 5 + 6 }", "500000 operations");
    refused("f(x) = x\nschedule { repeat j in 0..1 << 60 { f.compute_root() } }", "50000 schedule directives");
}

#[test]
fn a_value_that_is_used_twice_is_not_copied() {
    let pipeline = parse_on_small_stack(&defs(60, "@(v + v)")).pipeline.unwrap();
    assert!(pipeline.exprs.len() < 70);
}

#[test]
fn large_files() {
    accepted(&format!("table f: u8 = [{}]", "255, ".repeat(1 << 16)));
    refused(&format!("f(x) = x #{}", " ".repeat(4 << 20)), "bytes long");
    refused(&format!("f(x) = {}", "x".repeat(300)), "256 bytes");
    assert_eq!(parse_on_small_stack(&"?\n".repeat(20_000)).diagnostics.len(), 50);
}
