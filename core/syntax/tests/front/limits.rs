//! Programs near and past the compiler's limits.

use tintype_codegen::Language;
use tintype_compiler::compile::{Options, ScheduleChoice, compile};
use tintype_cpu::reference;
use tintype_ir::arguments::{NamedArguments, bind};
use tintype_ir::diagnostic::{Diagnostic, DiagnosticKind};
use tintype_plan::Target;
use tintype_syntax::{Parsed, format, parse};

/// What a browser gives a page.
const STACK_BYTES: usize = 1 << 20;

fn on_small_stack<T: Send + 'static>(statements: &str, work: fn(&str) -> T) -> T {
    let source = format!("{statements}\noutput f[1]");
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || work(&source)).unwrap().join().unwrap()
}

fn parse_on_small_stack(statements: &str) -> Parsed {
    on_small_stack(statements, |text| parse(text))
}

/// Runs everything that the playground runs on a text.
fn all_diagnostics(source: &str) -> Vec<Diagnostic> {
    _ = (
        format(source),
        tintype_ide::hover(source, source.len() - 4, || None),
        tintype_ide::complete(source, source.len() - 4),
    );
    let Parsed { pipeline, diagnostics, .. } = parse(source);
    let Some(pipeline) = pipeline else { return diagnostics };
    let run = || {
        let arguments = bind(&pipeline, &NamedArguments::default())?;
        let options = Options { target: Target::WEBGPU, schedule: ScheduleChoice::File };
        tintype_codegen::source(&compile(&pipeline, &arguments, &options)?.plan, Language::Wgsl)?;
        reference::run(&pipeline, &arguments, &[])
    };
    diagnostics.into_iter().chain(run().err()).collect()
}

/// The message says which limit it is.
fn is_limit(error: &Diagnostic, limit: &str) -> bool {
    error.kind == DiagnosticKind::Limit && error.message.contains(limit)
}

/// The front end accepts it. Lowering may still find it too deep to inline.
#[track_caller]
fn accepted(statements: &str) {
    assert_eq!(parse_on_small_stack(statements).diagnostics, []);
    let errors = on_small_stack(statements, all_diagnostics);
    assert!(errors.iter().all(|error| is_limit(error, "too deep")), "{errors:?}");
}

#[track_caller]
fn runs(statements: &str) {
    assert_eq!(on_small_stack(statements, all_diagnostics), []);
}

#[track_caller]
fn exceeds_limit(statements: &str, limit: &str) {
    let diagnostics = on_small_stack(statements, all_diagnostics);
    assert!(matches!(&diagnostics[..], [only] if is_limit(only, limit)), "{diagnostics:?}");
}

/// `f` at the end of so many Funcs, each made from the one before as `link` says.
fn chain(length: usize, link: &str) -> String {
    format!("g[0](x) = x\nrepeat j in 1..={length} {{ {link} }}\nf = g[{length}]")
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
    let brackets = [("(", ")"), ("-", ""), ("abs(", ")"), ("{ ", " }"), ("1 + (", ")"), ("sum(", " for i in 0..1)")];
    for (open, close) in brackets {
        accepted(&format!("f(x) = {}", nested(open, "x", close, 90)));
        exceeds_limit(&format!("f(x) = {}", nested(open, "x", close, 20_000)), "200 levels of nesting");
    }
    for open in ["if true { ", "repeat j in 0..1 { "] {
        accepted(&nested(open, "f(x) = x", " }", 190));
        exceeds_limit(&nested(open, "f(x) = x", " }", 20_000), "200 levels of nesting");
    }
    exceeds_limit(&format!("f(x) = x{}", "[0]".repeat(20_000)), "200 levels of nesting");
}

#[test]
fn deep_expansion() {
    accepted(&defs(75, "@(v) + 1"));
    for body in
        ["@(v)", "{ g(y) = @(y); g(0) += @(1); g(v) }", "{ g(y) = 0; g(0) += @(1); g(v) }", "sum(@(v) for i in 0..2)"]
    {
        exceeds_limit(&defs(500, body), "400 levels of nesting");
    }
    exceeds_limit("def apply(g) = g(g)\nf(x) = apply(apply)", "400 levels of nesting");
}

#[test]
fn long_chains() {
    runs(&format!("f(x) = x{}", " + x".repeat(999)));
    exceeds_limit(&format!("f(x) = x{}", " + x".repeat(20_000)), "1000 operations");
    exceeds_limit(&format!("f(x) = min(x{})", ", x".repeat(20_000)), "1000 operations");
}

#[test]
fn runaway_expansion() {
    exceeds_limit(&defs(60, "@(v) + @(v)"), "steps of expansion");
    exceeds_limit("f(x) = x\nrepeat j in 0..1 << 60 { }", "steps of expansion");
    exceeds_limit("f(x) = x\nrepeat j in 0..1 << 60 { f(x) += j }", "10000 Funcs and updates");
    exceeds_limit("f(x) = x\nrepeat j in 0..1 << 60 { let k = i32(j) + 1 + 2 + 3 + 4 + 5 + 6 }", "500000 operations");
    exceeds_limit("f(x) = x\nschedule { repeat j in 0..1 << 60 { f.compute_root() } }", "50000 schedule directives");
}

#[test]
fn a_value_that_is_used_twice_is_not_copied() {
    let pipeline = parse_on_small_stack(&defs(60, "@(v + v)")).pipeline.unwrap();
    assert!(pipeline.exprs.len() < 70);
}

#[test]
fn large_files() {
    accepted(&format!("table f: u8 = [{}]", "255, ".repeat(1 << 16)));
    exceeds_limit(&format!("f(x) = x #{}", " ".repeat(4 << 20)), "bytes long");
    exceeds_limit(&format!("f(x) = {}", "x".repeat(300)), "256 bytes");
    assert_eq!(parse_on_small_stack(&"?\n".repeat(20_000)).diagnostics.len(), 50);
}

#[test]
fn long_chains_of_funcs() {
    for link in ["g[j](x) = g[j - 1](x) ^ j", "g[j](x) = 0; g[j](x) += g[j - 1](x)"] {
        accepted(&chain(1000, link));
        runs(&(chain(1000, link) + "\nschedule { repeat j in 0..1000 { g[j].compute_root() } }"));
        exceeds_limit(&(chain(2000, link) + "\nschedule { }"), "too deep");
    }
    let nested = "\nschedule { repeat j in 1..1000 { g[j].compute_at(g[j + 1], x) } }";
    exceeds_limit(&(chain(1000, "g[j](x) = g[j - 1](x) ^ j") + nested), "too deep");
    accepted(&format!("{}\nh(x) = x\nk(x) = h(f(x))\noutput k[1]", chain(2000, "g[j](x) = g[j - 1](x) + 1")));
}

#[test]
fn runaway_schedules_and_extents() {
    let scheduled =
        |body: &str| format!("g(x) = x\nf(x) = g(x)\nschedule {{ h = g; repeat j in 0..9000 {{ {body} }} }}");
    exceeds_limit(&scheduled("f.unroll(x, 1)"), "64 loops in one stage");
    exceeds_limit(&scheduled("h = h.in()"), "2000 Funcs that directives make");
    exceeds_limit(
        "f(x) = x\nk(x, y) = x + y\noutput k[999, 999]\nschedule { k.unroll(x, 99).unroll(y, 99) }",
        "8192 steps",
    );
    runs("f(x) = x\ng = f\noutput g[sum(i & 1 for i in 0..1000)]");
    exceeds_limit("f(x) = sum(1 for k in 0..sum(1 for i in 0..100000, j in 0..100000))", "200000 operations");
}
