//! The kind of each class of mistake, which callers match on.

use tintype_cpu::reference;
use tintype_ir::arguments::{NamedArguments, bind};
use tintype_ir::diagnostic::DiagnosticKind::{self, *};
use tintype_ir::diagnostic::{Diagnostic, Severity};

fn first_error(source: &str) -> Result<(), Diagnostic> {
    let parsed = tintype_syntax::parse(source);
    let Some(pipeline) = parsed.pipeline else {
        return Err(parsed.diagnostics.into_iter().find(|each| each.severity == Severity::Error).unwrap());
    };
    let arguments = bind(&pipeline, &NamedArguments::default())?;
    reference::run(&pipeline, &arguments, &[])?.messages.failure.map_or(Ok(()), Err)
}

#[test]
fn each_mistake_has_its_kind() {
    for (source, kind) in [
        ("f(x) = x +* 1", Syntax),
        ("f(x) = x $ 1", Syntax),
        ("f(x) = y", Name),
        ("g(x) = x\nf(x) = g(x, x)", Type),
        ("f(x) = x + (x > 0)", Type),
        ("g(x) = x\nf(x) = g(x)\ng(0) = 1", Definition),
        ("f(x) = x\nschedule { f.unrol(x) }", Schedule),
        ("table t: i32 = [1, 2]\nf(x) = t(x)", OutOfBounds),
        ("param n: u8 = 256\nf(x) = n", Overflow),
        ("g(x) = x\nf(x) = g(x * 1000000 * 1000000)", Overflow),
        ("input a: u8[W]\nf(x) = a(x)", Argument),
        ("input a: u8[4]\nf(x) = a(x)", Argument),
        ("g(x, y) = 0\ng(0, 0) = 1\nf(x) = g(x * 999999, x * 999999)", Limit),
        ("f(x) = require(x < 2, x)", Requirement),
    ] {
        let error = first_error(&format!("{source}\noutput f[4]")).expect_err(source);
        assert_eq!(error.kind, kind, "{source}: {}", error.message);
    }
}

#[test]
fn names_of_kinds_are_distinct() {
    let names: std::collections::BTreeSet<_> = DiagnosticKind::ALL.iter().map(|kind| kind.name()).collect();
    assert_eq!((names.len(), OutOfBounds.name()), (DiagnosticKind::ALL.len(), "out_of_bounds"));
}
