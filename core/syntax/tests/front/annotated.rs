//! Runs the files in cases/, each of which holds many small programs with their diagnostics written in.
//!
//! `--- name` opens a case. A `#|` line marks the columns of the line above it and gives the kind and the message;
//! labels, hints and fixes follow, each fix with the line that results. A case with no such line must give no
//! diagnostic. `UPDATE_CASES=1` rewrites the marks.

use std::fs;
use std::path::Path;

use tintype_ir::diagnostic::{Diagnostic, Severity, Span};
use tintype_syntax::parse;

/// So that a case needs no `output` of its own.
const FOOTER: &str = "footer() = 0\noutput footer[]\n";

/// The line of `span`, and its columns from 1.
fn line_and_columns(source: &str, span: Span) -> (usize, String) {
    let before = &source[..span.start as usize];
    let first = before.rsplit('\n').next().unwrap().chars().count() + 1;
    let width = source[span.range()].lines().next().unwrap_or_default().chars().count();
    (before.matches('\n').count(), format!("{first}-{}", first + width.max(1) - 1))
}

fn marks(source: &str, diagnostic: &Diagnostic) -> (usize, String) {
    let (line, columns) = line_and_columns(source, diagnostic.span.unwrap());
    let severity = if diagnostic.severity == Severity::Error { "error" } else { "warning" };
    let mut text = format!("#| {columns} {severity}[{}]: {}\n", diagnostic.kind.name(), diagnostic.message);
    for (span, label) in &diagnostic.labels {
        let (line, columns) = line_and_columns(source, *span);
        text += &format!("#|   line {}, {columns}: {label}\n", line + 1);
    }
    text.extend(diagnostic.hints.iter().map(|hint| format!("#|   hint: {hint}\n")));
    for fix in &diagnostic.fixes {
        let first = source[..fix.edits[0].span.start as usize].matches('\n').count();
        text += &format!("#|   fix: {} -> {}\n", fix.title, fix.applied_to(source).lines().nth(first).unwrap_or(""));
    }
    (line, text)
}

fn annotate(case: &str) -> String {
    let lines: Vec<&str> = case.split_inclusive('\n').filter(|line| !line.starts_with("#|")).collect();
    let source = lines.concat() + FOOTER;
    let marks: Vec<_> = parse(&source).diagnostics.iter().map(|diagnostic| marks(&source, diagnostic)).collect();
    let mut annotated = String::new();
    for (number, line) in lines.iter().enumerate() {
        annotated += line;
        annotated.extend(marks.iter().filter(|(at, _)| number == (*at).min(lines.len() - 1)).map(|(_, text)| &**text));
    }
    annotated
}

fn check(file: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/front/cases").join(file);
    let expected = fs::read_to_string(&path).unwrap();
    let mut rewritten = String::new();
    let is_updating = std::env::var_os("UPDATE_CASES").is_some();
    for case in expected.split("--- ").skip(1) {
        let (name, text) = case.split_once('\n').unwrap();
        let found = annotate(text);
        assert!(is_updating || found == text, "{file}: {name}\nexpected:\n{text}found:\n{found}");
        rewritten += &format!("--- {name}\n{found}");
    }
    assert!(!rewritten.is_empty());
    if is_updating {
        fs::write(path, rewritten).unwrap();
    }
}

#[test]
fn syntax() {
    check("syntax.txt");
}

#[test]
fn names() {
    check("names.txt");
}

#[test]
fn types() {
    check("types.txt");
}

#[test]
fn vectors() {
    check("vectors.txt");
}

#[test]
fn gradients() {
    check("gradients.txt");
}

#[test]
fn statements() {
    check("statements.txt");
}

#[test]
fn schedules() {
    check("schedules.txt");
}

#[test]
fn warnings() {
    check("warnings.txt");
}

#[test]
fn animation() {
    check("animation.txt");
}

#[test]
fn locals() {
    check("locals.txt");
}

#[test]
fn iterate() {
    check("iterate.txt");
}
