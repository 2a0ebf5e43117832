//! The conformance cases, as far as the front end decides them.

use std::fs;
use std::path::Path;

use tintype_ir::diagnostic::Severity;
use tintype_syntax::{parse, tokens};

/// The cases in errors/ that need no sizes, bounds or schedule to be refused.
const REJECTED: [&str; 14] = [
    "bool_in_arithmetic",
    "chained_comparison",
    "constant_too_large",
    "defined_twice",
    "double_slash",
    "float_index",
    "float_without_digits",
    "free_variable_moved",
    "recursive_def",
    "tuple_output",
    "undefined_name",
    "update_after_use",
    "update_changes_type",
    "wrong_argument_count",
];

/// Each case's name and text.
pub fn cases(folders: &[&str]) -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/conformance");
    let files = folders.iter().flat_map(|folder| fs::read_dir(root.join(folder)).unwrap());
    let paths = files.map(|file| file.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "tin"));
    let mut cases: Vec<_> = paths
        .map(|path| (path.file_stem().unwrap().to_str().unwrap().to_owned(), fs::read_to_string(&path).unwrap()))
        .collect();
    cases.sort();
    assert!(!cases.is_empty());
    cases
}

pub const ALL: [&str; 4] = ["apps", "errors", "language", "schedules"];

#[test]
fn every_case_parses_unless_it_expects_a_front_end_error() {
    for (name, source) in cases(&ALL) {
        let parsed = parse(&source);
        assert_eq!(parsed.pipeline.is_none(), REJECTED.contains(&&*name), "{name}: {:?}", parsed.diagnostics);
    }
}

#[test]
fn a_rejected_case_has_one_error_with_the_expected_line_and_words() {
    for (name, source) in cases(&["errors"]).iter().filter(|(name, _)| REJECTED.contains(&&**name)) {
        let mut wanted = source.lines().find_map(|line| line.strip_prefix("#! refuse ")).unwrap().split(' ');
        let diagnostics = parse(source).diagnostics;
        let [error] = &diagnostics[..] else { panic!("{name}: {diagnostics:?}") };
        assert_eq!(error.severity, Severity::Error);
        let line = source[..error.span.unwrap().start as usize].matches('\n').count() + 1;
        assert!([0, line].contains(&wanted.next().unwrap().parse().unwrap()), "{name}: line {line}");
        let text = format!("{} {}", error.message, error.hints.join(" "));
        assert!(wanted.all(|word| text.contains(word)), "{name}: {text}");
    }
}

/// Each case's text without its header.
fn code_of_all_cases() -> impl Iterator<Item = String> {
    cases(&ALL)
        .into_iter()
        .map(|(_, source)| source.split_inclusive('\n').filter(|line| !line.starts_with('#')).collect())
}

#[track_caller]
fn gives_a_pipeline_or_an_error_inside_the_text(source: &str) {
    let parsed = parse(source);
    let has_error = parsed.diagnostics.iter().any(|it| it.severity == Severity::Error);
    assert_eq!(parsed.pipeline.is_none(), has_error, "{source}");
    assert!(parsed.diagnostics.iter().all(|it| source.get(it.span.unwrap().range()).is_some()), "{source}");
    if let Some(pipeline) = parsed.pipeline {
        assert_eq!(pipeline.schedule.is_some(), tokens(source).iter().any(|it| it.text == "schedule"), "{source}");
        assert!(!pipeline.outputs.is_empty(), "{source}");
    }
}

#[test]
fn no_prefix_of_a_case_panics() {
    for code in code_of_all_cases() {
        for (end, _) in code.char_indices() {
            gives_a_pipeline_or_an_error_inside_the_text(&code[..end]);
        }
    }
}

#[test]
fn no_case_panics_with_a_few_tokens_changed() {
    const EXTRA: [&str; 16] = ["", "...", "..", "(", ")", "[", "]", "{", "}", ",", ".", "if", "true", "0.5", "-1", "é"];
    let mut state = 1_u64;
    let mut below = |limit: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % limit
    };
    for code in code_of_all_cases() {
        let words: Vec<&str> = tokens(&code).iter().map(|token| token.text).collect();
        for _ in 0..40 {
            let mut changed = words.clone();
            for _ in 0..=below(3) {
                changed[below(words.len())] =
                    if below(3) == 0 { EXTRA[below(EXTRA.len())] } else { words[below(words.len())] };
            }
            gives_a_pipeline_or_an_error_inside_the_text(&changed.join(" "));
        }
    }
}

#[test]
fn tokens_cover_all_but_the_spaces() {
    for (name, source) in cases(&ALL) {
        let joined: String = tokens(&source).iter().map(|token| &source[token.span.range()]).collect();
        assert_eq!(joined.replace(' ', ""), source.replace(' ', ""), "{name}");
    }
}

#[test]
fn the_apps_have_warnings_only_where_they_wrap() {
    for (name, source) in cases(&["apps"]) {
        let diagnostics = parse(&source).diagnostics;
        let marked: Vec<&str> = diagnostics.iter().map(|it| &source[it.span.unwrap().range()]).collect();
        let wraps: &[&str] = if name == "blur" { &["img(x, y) + img(x + 1, y) + img(x + 2, y)"] } else { &[] };
        assert_eq!(marked, wraps, "{name}");
    }
}
