//! Answers to the editor's questions, from `tintype_ide`.

use lsp_server::ErrorCode;
use lsp_types::{
    CodeActionKind, CodeActionParams, CodeActionResponse, CompletionItem, CompletionItemKind, CompletionParams,
    CompletionResponse, DocumentFormattingParams, Documentation, GotoDefinitionParams, GotoDefinitionResponse, Hover,
    HoverContents, HoverParams, Location, MarkupContent, MarkupKind, PrepareRenameResponse, ReferenceParams,
    RenameParams, TextDocumentPositionParams, TextEdit, Uri, WorkspaceEdit,
};
use tintype_ide::{Completion, CompletionKind, Place, Workspace};
use tintype_runtime::compiler::ir::limits::MAX_SOURCE_BYTES;
use tintype_runtime::{SourceMap, check_library};

use super::files::{Files, Program, is_standard_module};
use super::lines::Lines;
use super::{diagnostics, paths};

/// The error's code and message.
pub type Refusal = (ErrorCode, String);
pub type Answer<T> = Result<Option<T>, Refusal>;

pub fn completion(files: &Files, params: CompletionParams) -> Answer<CompletionResponse> {
    let Some((program, offset)) = cursor(files, &params.text_document_position) else { return Ok(None) };
    let found = tintype_ide::complete(program.sources(), offset);
    let range = Lines::new(&program.text).range(found.replaces.range().start..offset);
    let item = |(rank, Completion { label, kind, detail, documentation, .. }): (usize, Completion)| CompletionItem {
        kind: Some(match kind {
            CompletionKind::Value | CompletionKind::Loop => CompletionItemKind::VARIABLE,
            CompletionKind::Func | CompletionKind::Function => CompletionItemKind::FUNCTION,
            CompletionKind::Directive => CompletionItemKind::METHOD,
            CompletionKind::Type => CompletionItemKind::STRUCT,
            CompletionKind::Keyword => CompletionItemKind::KEYWORD,
        }),
        detail: (!detail.is_empty()).then_some(detail),
        documentation: (!documentation.is_empty())
            .then(|| Documentation::MarkupContent(markdown(prose(&documentation)))),
        sort_text: Some(format!("{rank:06}")),
        text_edit: Some(TextEdit::new(range, label.clone()).into()),
        label,
        ..CompletionItem::default()
    };
    Ok(Some(CompletionResponse::Array(found.items.into_iter().enumerate().map(item).collect())))
}

pub fn hover(files: &Files, params: HoverParams) -> Answer<Hover> {
    Ok(cursor(files, &params.text_document_position_params).and_then(|(program, offset)| {
        let found = tintype_ide::hover(program.sources(), offset, || None)?;
        let signature = (!found.signature.is_empty()).then(|| {
            let fence = "`".repeat(3 + found.signature.matches('`').count());
            format!("{fence}tintype\n{}\n{fence}", found.signature)
        });
        let facts = found.facts.iter().map(|(heading, text)| format!("{}: {}", prose(heading), prose(text)));
        let parts = signature.into_iter().chain([prose(&found.documentation)]).chain(facts);
        let text = parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n");
        let range = Some(Lines::new(&program.text).range(found.span.range()));
        Some(Hover { contents: HoverContents::Markup(markdown(text)), range })
    }))
}

pub fn definition(files: &Files, params: GotoDefinitionParams) -> Answer<GotoDefinitionResponse> {
    Ok(cursor(files, &params.text_document_position_params).and_then(|(program, offset)| {
        files.location(&program, tintype_ide::definition(program.sources(), offset)?).map(Into::into)
    }))
}

pub fn references(files: &Files, params: ReferenceParams) -> Answer<Vec<Location>> {
    let Some((Program { key, .. }, offset)) = cursor(files, &params.text_document_position) else { return Ok(None) };
    let near = files.workspace([key.clone()]);
    let Some((_, _, Some(definition))) = tintype_ide::name_at(&near, &key, offset) else { return Ok(None) };
    let workspace = widen(files, near, &definition)?;
    let mut places = tintype_ide::references(&workspace, &key, offset);
    places.retain(|place| params.context.include_declaration || *place != definition);
    let in_file = |places: &[Place]| {
        let (uri, lines) = (files.uri(&places[0].path), Lines::new(&workspace[&places[0].path]));
        Vec::from_iter(places.iter().filter_map(|it| Some(Location::new(uri.clone()?, lines.range(it.start..it.end)))))
    };
    Ok(Some(places.chunk_by(|a, b| a.path == b.path).flat_map(in_file).collect()))
}

pub fn prepare_rename(files: &Files, params: TextDocumentPositionParams) -> Answer<PrepareRenameResponse> {
    let Some((program, offset)) = cursor(files, &params) else { return Ok(None) };
    let (_, span, _) = renamable(files, &program.key, offset)?;
    Ok(Some(PrepareRenameResponse::Range(Lines::new(&program.text).range(span.range()))))
}

pub fn rename(files: &Files, params: RenameParams) -> Answer<WorkspaceEdit> {
    let Some((Program { key, .. }, offset)) = cursor(files, &params.text_document_position) else { return Ok(None) };
    let (near, _, definition) = renamable(files, &key, offset)?;
    let workspace = widen(files, near, &definition)?;
    let edits = tintype_ide::rename(&workspace, &key, offset, &params.new_name).map_err(refusal)?;
    let changes = edits.into_iter().filter_map(|(key, edits)| {
        let lines = Lines::new(&workspace[&key]);
        Some((
            files.uri(&key)?,
            edits.into_iter().map(|it| TextEdit::new(lines.range(it.span.range()), it.text)).collect(),
        ))
    });
    Ok(Some(WorkspaceEdit::new(changes.collect())))
}

pub fn code_actions(files: &Files, params: CodeActionParams) -> Answer<CodeActionResponse> {
    let is_quick_fix = |kind: &CodeActionKind| [CodeActionKind::EMPTY, CodeActionKind::QUICKFIX].contains(kind);
    if params.context.only.is_some_and(|kinds| !kinds.iter().any(is_quick_fix)) {
        return Ok(Some(vec![]));
    }
    Ok(program(files, &params.text_document.uri).map(|it| diagnostics::code_actions(files, &it, params.range)))
}

/// A text with a syntax error is left alone.
pub fn formatting(files: &Files, params: DocumentFormattingParams) -> Answer<Vec<TextEdit>> {
    Ok(program(files, &params.text_document.uri).and_then(|Program { text, .. }| {
        let old = text.strip_prefix('\u{feff}').unwrap_or(&text);
        let new = tintype_ide::format(old).ok()?;
        // Replacing only the lines that differ keeps the editor's cursor and marks.
        let (mut old_lines, mut new_lines) =
            (old.split_inclusive('\n').peekable(), new.split_inclusive('\n').peekable());
        let mut start = text.len() - old.len();
        while let Some(line) = old_lines.next_if(|line| new_lines.next_if_eq(line).is_some()) {
            start += line.len();
        }
        let (mut old_lines, mut new_lines) = (Vec::from_iter(old_lines), Vec::from_iter(new_lines));
        while new_lines.pop_if(|line| old_lines.pop_if(|other| other == line).is_some()).is_some() {}
        let range = Lines::new(&text).range(start..start + old_lines.concat().len());
        Some(Vec::from_iter((old != new).then(|| TextEdit::new(range, new_lines.concat()))))
    }))
}

/// `None` if the file isn't open, or is past the language's limit, as its diagnostic says.
fn program(files: &Files, uri: &Uri) -> Option<Program> {
    files.program(&paths::key(uri)).filter(|program| program.text.len() <= MAX_SOURCE_BYTES)
}

fn cursor(files: &Files, place: &TextDocumentPositionParams) -> Option<(Program, usize)> {
    let program = program(files, &place.text_document.uri)?;
    let offset = Lines::new(&program.text).offset(place.position);
    Some((program, offset))
}

/// The file with its imports, the name's span, and its definition.
fn renamable(files: &Files, key: &str, offset: usize) -> Result<(Workspace, tintype_runtime::Span, Place), Refusal> {
    if is_standard_module(key) {
        return Err(refusal("a standard module can't be changed".into()));
    }
    let near = files.workspace([key.into()]);
    let (_, span, definition) = tintype_ide::prepare_rename(&near, key, offset).map_err(refusal)?;
    Ok((near, span, definition))
}

/// Adds the files that could use a definition, if it is in a library.
fn widen(files: &Files, mut workspace: Workspace, definition: &Place) -> Result<Workspace, Refusal> {
    if workspace.get(&definition.path).is_none_or(|text| check_library(SourceMap::from(text)).is_some()) {
        workspace.extend(files.workspace(files.neighbours(&definition.path).map_err(refusal)?));
    }
    Ok(workspace)
}

fn refusal(message: String) -> Refusal {
    (ErrorCode::RequestFailed, message)
}

fn markdown(value: String) -> MarkupContent {
    MarkupContent { kind: MarkupKind::Markdown, value }
}

/// Markdown for text with code in backquotes. The rest stays text, so a comment can show no link and load no image.
fn prose(text: &str) -> String {
    let escape = |part: &str| {
        let escaped = part.chars().flat_map(|it| "\\*_[]<>&#~!|".contains(it).then_some('\\').into_iter().chain([it]));
        escaped.collect::<String>()
    };
    let parts: Vec<&str> = text.split('`').collect();
    if parts.len().is_multiple_of(2) || text.contains("``") {
        return escape(text).replace('`', "\\`");
    }
    let parts = parts.iter().enumerate().map(|(at, part)| if at % 2 == 1 { format!("`{part}`") } else { escape(part) });
    parts.collect()
}
