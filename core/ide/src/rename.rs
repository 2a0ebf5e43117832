//! Renaming. The edits are tried first, and refused if any name would then mean something else.

use std::collections::BTreeMap;

use tintype_ir::diagnostic::{Diagnostic, DiagnosticKind, Edit, Severity, Span};
use tintype_syntax::source_map::standard_module_at;
use tintype_syntax::{SourceMap, TokenKind, tokens};

use super::diagnose::diagnose;
use super::references::{Occurrence, Place, name_at, occurrences};
use super::workspace::{Workspace, imports_of};

/// The name at `offset`, its span and its definition; or why it can't be renamed.
pub fn prepare_rename(workspace: &Workspace, path: &str, offset: usize) -> Result<(String, Span, Place), String> {
    match name_at(workspace, path, offset) {
        None => Err("there is no name here that can be renamed".into()),
        Some((name, _, None)) => Err(format!("`{name}` is built in, or not defined, so it can't be renamed")),
        Some((name, _, Some(definition))) if standard_module_at(&definition.path).is_some() => {
            Err(format!("`{name}` belongs to a standard module, so it can't be renamed"))
        }
        Some((name, span, Some(definition))) => Ok((name, span, definition)),
    }
}

/// The edits to each file, in order, that give the name at `offset` a `new` one.
pub fn rename(
    workspace: &Workspace,
    path: &str,
    offset: usize,
    new: &str,
) -> Result<BTreeMap<String, Vec<Edit>>, String> {
    let (old, _, definition) = prepare_rename(workspace, path, offset)?;
    if !matches!(tokens(new)[..], [only] if only.kind == TokenKind::Name && only.text == new) {
        return Err(format!(
            "`{new}` can't be a name: a name is one word, opens with a letter or `_`, and is no keyword"
        ));
    }
    let (mut edits, mut renamed, mut before) = (BTreeMap::new(), workspace.clone(), Vec::new());
    let may_reach = |path: &String| {
        let imports = imports_of(workspace, path);
        *path == definition.path || imports.values().any(|text| Some(text) == workspace.get(&definition.path))
    };
    for (path, text) in workspace.iter().filter(|(path, _)| old != new && may_reach(path)) {
        let found = occurrences(workspace, path, &[&old, new]);
        let faults = errors(workspace, path);
        require_readable(path, text, &old, &found, &faults)?;
        let own = found.iter().filter(|(_, place)| place.as_ref() == Some(&definition));
        let own: Vec<Edit> = own.map(|&(span, _)| edit(text, span, new)).collect();
        if !own.is_empty() {
            renamed.insert(path.clone(), apply(text, &own));
            edits.insert(path.clone(), own);
        }
        before.push((path, found, faults.len()));
    }
    for (path, found, faults) in before {
        let moved = |place: &Place| Some((place.path.clone(), shift(edits.get(&place.path), place.end)));
        let expected = found.iter().map(|(_, place)| place.as_ref().and_then(moved));
        let after = occurrences(&renamed, path, &[&old, new]);
        let actual = after.iter().map(|(_, place)| place.as_ref().map(|place| (place.path.clone(), place.end)));
        if !actual.eq(expected) {
            if new.starts_with('_') && *path != definition.path {
                return Err(format!("`{new}` would be private to its file, and {} uses it", file_name(path)));
            }
            return Err(format!("`{new}` would clash with another `{new}` in {}", file_name(path)));
        }
        if let Some(error) = errors(&renamed, path).into_iter().nth(faults) {
            return Err(format!("with `{new}`, {} would have an error: {}", file_name(path), error.message));
        }
    }
    Ok(edits)
}

fn errors(workspace: &Workspace, path: &str) -> Vec<Diagnostic> {
    let mut found = diagnose(SourceMap::new(&workspace[path], &imports_of(workspace, path)));
    found.retain(|diagnostic| diagnostic.severity == Severity::Error);
    found
}

/// A statement with a syntax error shows no names, so a use in one would be missed.
fn require_readable(
    path: &str,
    text: &str,
    old: &str,
    found: &[Occurrence],
    errors: &[Diagnostic],
) -> Result<(), String> {
    let is_own_syntax = |it: &Diagnostic| it.kind == DiagnosticKind::Syntax && it.span.is_some_and(|it| it.file() == 0);
    let is_seen = |span: Span| found.binary_search_by_key(&span.start, |(span, _)| span.start).is_ok();
    if errors.iter().any(is_own_syntax) && tokens(text).iter().any(|it| it.text == old && !is_seen(it.span)) {
        return Err(format!(
            "{} has a syntax error, which may hide a use of `{old}`; correct that first",
            file_name(path)
        ));
    }
    Ok(())
}

/// An `import` with no `as` takes its name from the module or the file, so it gains one.
fn edit(text: &str, span: Span, new: &str) -> Edit {
    let before = text[..span.range().start].trim_end_matches([' ', '\t']);
    let is_import = before.strip_suffix("import").is_some_and(|it| !it.ends_with(unicode_ident::is_xid_continue));
    if is_import {
        Edit { span: Span { start: span.end, ..span }, text: format!(" as {new}") }
    } else {
        Edit { span, text: new.into() }
    }
}

fn apply(text: &str, edits: &[Edit]) -> String {
    let (mut result, mut done) = (String::new(), 0);
    for edit in edits {
        result += &text[done..edit.span.range().start];
        result += &edit.text;
        done = edit.span.range().end;
    }
    result + &text[done..]
}

/// Where the end of a name is after the edits.
fn shift(edits: Option<&Vec<Edit>>, end: usize) -> usize {
    let earlier = edits.into_iter().flatten().take_while(|edit| edit.span.range().end <= end);
    earlier.fold(end, |end, edit| end + edit.text.len() - edit.span.range().len())
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
