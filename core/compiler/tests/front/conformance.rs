//! The conformance cases, as far as the front end decides them.

use std::fs;
use std::path::Path;

use tintype_compiler::diagnostic::Severity;
use tintype_compiler::front::{parse, tokens};

/// The cases in errors/ that need no sizes, bounds or schedule to be refused.
const REFUSED: [&str; 14] = [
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

const ALL: [&str; 4] = ["apps", "errors", "language", "schedules"];

#[test]
fn every_case_parses_unless_its_fault_is_in_the_text() {
    for (name, source) in cases(&ALL) {
        let parsed = parse(&source);
        assert_eq!(parsed.pipeline.is_none(), REFUSED.contains(&&*name), "{name}: {:?}", parsed.diagnostics);
    }
}

#[test]
fn a_refusal_is_one_error_with_the_line_and_words_that_its_case_asks_for() {
    for (name, source) in cases(&["errors"]).iter().filter(|(name, _)| REFUSED.contains(&&**name)) {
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

#[test]
fn every_prefix_gives_a_pipeline_or_an_error_inside_the_text() {
    for (name, source) in cases(&ALL) {
        let code: Vec<&str> = source.lines().filter(|line| !line.starts_with('#')).collect();
        let code = code.join("\n");
        for (end, _) in code.char_indices() {
            let (prefix, parsed) = (&code[..end], parse(&code[..end]));
            let has_error = parsed.diagnostics.iter().any(|it| it.severity == Severity::Error);
            assert_eq!(parsed.pipeline.is_none(), has_error, "{name} up to {end}");
            assert!(parsed.diagnostics.iter().all(|it| prefix.get(it.span.unwrap().range()).is_some()));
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
