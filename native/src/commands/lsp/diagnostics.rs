//! Diagnostics and their fixes. They are found on a thread of their own, so that requests don't wait for them.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;

use lsp_types::notification::PublishDiagnostics;
use lsp_types::{
    CodeAction, CodeActionKind, CodeActionOrCommand, DiagnosticRelatedInformation, DiagnosticSeverity, NumberOrString,
    PublishDiagnosticsParams, TextEdit, WorkspaceEdit,
};
use tintype_runtime::source_map::resolve_path;
use tintype_runtime::{Diagnostic, Fix, Severity, Span};

use super::files::{Document, Files, Program};
use super::lines::Lines;
use super::transport;
use crate::failure::Failure;
use crate::process::{compiler_thread, panics};

/// The files after a change, and the key of one that it opened.
type Change = (Files, Option<String>);

/// Publishes the diagnostics of the open files as they change.
pub struct Checker {
    changes: Sender<Change>,
    thread: JoinHandle<()>,
}

impl Checker {
    pub fn start() -> Result<Self, Failure> {
        let (changes, received) = channel();
        let thread = compiler_thread().spawn(move || check_all(&received)).map_err(Failure::no_thread)?;
        Ok(Self { changes, thread })
    }

    /// A file that was just `opened` gets its diagnostics even if they are as before.
    pub fn update(&self, files: &Files, opened: Option<String>) {
        _ = self.changes.send((files.clone(), opened));
    }

    /// Waits for the diagnostics of the last change.
    pub fn finish(self) {
        drop(self.changes);
        _ = self.thread.join();
    }
}

/// Passes over the changes that later ones have outdated.
fn check_all(changes: &Receiver<Change>) {
    let mut published = BTreeMap::<String, (Document, Program)>::new();
    while let Ok(first) = changes.recv() {
        let (mut all, opened): (Vec<_>, Vec<_>) = [first].into_iter().chain(changes.try_iter()).unzip();
        let Some(files) = all.pop() else { break };
        for (_, (closed, _)) in published.extract_if(.., |key, _| !files.open.contains_key(key)) {
            publish(&closed, None, vec![]);
        }
        for (key, document) in &files.open {
            let Some(program) = files.program(key) else { continue };
            let is_same = |(old, seen): &(Document, Program)| old.version == document.version && *seen == program;
            if !published.get(key).is_some_and(is_same) || opened.iter().flatten().any(|opened| opened == key) {
                let lines = Lines::new(&program.text);
                let all = find(&program).iter().map(|it| convert(&files, &program, &lines, it)).collect();
                publish(document, Some(document.version), all);
                published.insert(key.clone(), (document.clone(), program));
            }
        }
    }
}

fn publish(document: &Document, version: Option<i32>, diagnostics: Vec<lsp_types::Diagnostic>) {
    if let Ok(uri) = document.uri.parse() {
        transport::notify::<PublishDiagnostics>(PublishDiagnosticsParams { uri, diagnostics, version });
    }
}

/// The fixes for the diagnostics that touch `range`.
pub fn code_actions(files: &Files, program: &Program, range: lsp_types::Range) -> Vec<CodeActionOrCommand> {
    let (lines, mut actions) = (Lines::new(&program.text), Vec::new());
    for diagnostic in find(program).iter().filter(|diagnostic| !diagnostic.fixes.is_empty()) {
        let shown = convert(files, program, &lines, diagnostic);
        if shown.range.end < range.start || range.end < shown.range.start {
            continue;
        }
        for (index, fix) in diagnostic.fixes.iter().enumerate() {
            actions.extend(workspace_edit(files, program, fix).map(|edit| {
                CodeActionOrCommand::CodeAction(CodeAction {
                    title: fix.title.clone(),
                    kind: Some(CodeActionKind::QUICKFIX),
                    diagnostics: Some(vec![shown.clone()]),
                    edit: Some(edit),
                    is_preferred: Some(index == 0),
                    ..CodeAction::default()
                })
            }));
        }
    }
    actions
}

/// `None` unless the fix is for the program's own text.
fn workspace_edit(files: &Files, program: &Program, fix: &Fix) -> Option<WorkspaceEdit> {
    let lines = Lines::new(&program.text);
    let edits = fix
        .edits
        .iter()
        .map(|it| (it.span.file() == 0).then(|| TextEdit::new(lines.range(it.span.range()), it.text.clone())));
    Some(WorkspaceEdit::new([(files.uri(&program.key)?, edits.collect::<Option<_>>()?)].into()))
}

fn find(program: &Program) -> Vec<Diagnostic> {
    let found = catch_unwind(AssertUnwindSafe(|| tintype_ide::diagnose(program.sources())));
    let mut found = found.unwrap_or_else(|_| panics::uncaught().diagnostics);
    // The reason that a file can't be read says more than that it is missing.
    found.retain(|diagnostic| program.errors.iter().all(|error| error.span != diagnostic.span));
    [program.errors.clone(), found].concat()
}

/// One in an imported file is shown at the call that led to it, or else at the `import`.
fn convert(files: &Files, program: &Program, lines: &Lines, diagnostic: &Diagnostic) -> lsp_types::Diagnostic {
    let (mut message, mut labels) = (diagnostic.message.clone(), diagnostic.labels.clone());
    let mut span = diagnostic.span.unwrap_or_default();
    if span.file() != 0 {
        let path = program.sources().file(span.file()).0;
        labels.insert(0, (span, message.clone()));
        message = format!("in {path}: {message}");
        span = labels.iter().map(|label| label.0).find(|it| it.file() == 0).unwrap_or_else(|| import_of(program, path));
    }
    let related = |(span, message): (Span, String)| {
        Some(DiagnosticRelatedInformation { location: files.location(program, span)?, message })
    };
    let related: Vec<_> = labels.into_iter().filter_map(related).collect();
    let is_error = diagnostic.severity == Severity::Error;
    lsp_types::Diagnostic {
        range: lines.range(span.range()),
        severity: Some(if is_error { DiagnosticSeverity::ERROR } else { DiagnosticSeverity::WARNING }),
        code: Some(NumberOrString::String(diagnostic.kind.name().into())),
        source: Some("tintype".into()),
        message: diagnostic.hints.iter().fold(message, |message, hint| format!("{message}\nhint: {hint}")),
        related_information: (!related.is_empty()).then_some(related),
        ..lsp_types::Diagnostic::default()
    }
}

/// The path in the `import` of this file or, if another file imports it, in the first `import` of any file.
fn import_of(program: &Program, path: &str) -> Span {
    let tokens = tintype_ide::tokens(&program.text);
    let imports = || tokens.windows(2).filter(|it| it[0].text == "import" && it[1].text.ends_with('"')).map(|it| it[1]);
    let direct = imports().find(|it| resolve_path("", it.text.trim_matches(['$', '"'])).is_ok_and(|own| own == path));
    direct.or_else(|| imports().next()).map_or(Span::default(), |token| token.span)
}
