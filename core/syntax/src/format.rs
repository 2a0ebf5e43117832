//! The formatter. It normalises spaces, indentation and blank lines, and keeps the author's line breaks.

use rustc_hash::FxHashSet;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::limits;

use crate::diagnostics::Diagnostics;
use crate::lexer::{Token, TokenKind, line_breaks, tokens};
use crate::parser;

const INDENT: usize = 2;
/// Spaces before a trailing comment.
const COMMENT_GAP: usize = 2;

/// Formats `source`. Fails on syntax errors, since the structure of such text is only a guess.
pub fn format(source: &str) -> Result<String, Vec<Diagnostic>> {
    if source.len() > limits::MAX_SOURCE_BYTES {
        return Err(vec![limits::source_too_long(source.len())]);
    }
    let mut diagnostics = Diagnostics::default();
    parser::parse(source, 0, &mut diagnostics);
    if diagnostics.has_errors() {
        return Err(diagnostics.into_sorted());
    }
    let all = tokens(source);
    let line_break = all.iter().find(|token| token.kind == TokenKind::LineBreak).map_or("\n", |token| token.text);
    let text = join(&Formatter::new(source, &all).lines(&all), line_break);
    if significant_text(&text) != significant_text(source) {
        return Err(vec![Diagnostic::bug("formatting would change the meaning")]);
    }
    Ok(text)
}

/// The tokens that the parser sees, which formatting must not change.
fn significant_text(source: &str) -> Vec<&str> {
    let significant = line_breaks::significant_tokens(tokens(source));
    let lines = significant.split(|token| token.kind == TokenKind::LineBreak).filter(|line| !line.is_empty());
    lines.flat_map(|line| line.iter().map(|token| token.text).chain(["\n"])).collect()
}

#[derive(Default)]
struct Line<'s> {
    indent: usize,
    code: String,
    comment: Option<&'s str>,
}

impl Line<'_> {
    fn is_blank(&self) -> bool {
        self.code.is_empty() && self.comment.is_none()
    }

    fn width(&self) -> usize {
        self.indent + self.code.chars().count()
    }
}

struct Bracket {
    /// The indentation of the line that opens it.
    indent: usize,
    is_brace: bool,
    /// It is, or is inside, a list that is laid out in rows.
    is_matrix: bool,
}

struct Formatter<'s> {
    source: &'s str,
    /// The offsets of the tokens that start a statement.
    statement_starts: FxHashSet<u32>,
    open: Vec<Bracket>,
    /// The last token other than a comment or a line break, and whether it is a prefix operator.
    previous: Option<(Token<'s>, bool)>,
}

impl<'s> Formatter<'s> {
    fn new(source: &'s str, all: &[Token<'s>]) -> Self {
        let significant = line_breaks::significant_tokens(all.to_vec());
        let follows_end = |pair: &&[Token]| pair[0].kind == TokenKind::LineBreak || matches!(pair[0].text, ";" | "{");
        let starts = significant.windows(2).filter(follows_end).map(|pair| &pair[1]).chain(significant.first());
        let statement_starts = starts.map(|token| token.span.start).collect();
        Self { source, statement_starts, open: vec![], previous: None }
    }

    fn lines(&mut self, all: &[Token<'s>]) -> Vec<Line<'s>> {
        let mut lines: Vec<Line> = Vec::new();
        // A comment on a line of its own is indented like the code after it.
        let mut unindented = 0;
        for written in all.split(|token| token.kind == TokenKind::LineBreak) {
            let (code, comment) = match written {
                [code @ .., last] if last.kind == TokenKind::Comment => (code, Some(last.text.trim_end())),
                code => (code, None),
            };
            let Some(first) = code.first() else {
                lines.push(Line { comment, ..Line::default() });
                continue;
            };
            let inside = self.open.last().map_or(0, |bracket| bracket.indent + INDENT);
            let is_continued = self.open.last().is_none_or(|bracket| bracket.is_brace)
                && !self.statement_starts.contains(&first.span.start);
            let (indent, comment_indent) = match (is_closer(first), is_continued) {
                (true, _) => (inside.saturating_sub(INDENT), inside),
                (false, true) => (inside + INDENT, inside + INDENT),
                (false, false) => (inside, inside),
            };
            lines[unindented..].iter_mut().for_each(|line| line.indent = comment_indent);
            lines.push(Line { indent, code: self.code(code, indent), comment });
            unindented = lines.len();
        }
        lines
    }

    fn code(&mut self, code: &[Token<'s>], mut indent: usize) -> String {
        let mut text = String::new();
        for (at, token) in code.iter().enumerate() {
            let follows_operand = self.previous.is_some_and(|(previous, _)| previous.ends_operand());
            // Only after an output's extents can `as` or `rows` follow an operand.
            let follows_clause = at > 1 && matches!(code[at - 1].text, "as" | "rows") && is_closer(&code[at - 2]);
            if at > 0 {
                text += if follows_clause && token.text == "(" { " " } else { self.gap(token, follows_operand) };
            }
            text += token.text;
            if matches!(token.text, "(" | "[" | "{") {
                let is_in_matrix = self.open.last().is_some_and(|outer| outer.is_matrix);
                let is_matrix = token.text == "[" && !follows_operand && (is_in_matrix || at + 1 == code.len());
                self.open.push(Bracket { indent, is_brace: token.text == "{", is_matrix });
            } else if is_closer(token) {
                indent = self.open.pop().map_or(indent, |bracket| bracket.indent);
            }
            let is_prefix = matches!(token.text, "!" | "~") || (token.text == "-" && !follows_operand);
            self.previous = Some((*token, is_prefix));
        }
        text
    }

    fn gap(&self, token: &Token, follows_operand: bool) -> &'s str {
        let Some((previous, previous_is_prefix)) = self.previous else { return "" };
        let written = &self.source[previous.span.end as usize..token.span.start as usize];
        let is_padding = !written.is_empty() && written.bytes().all(|byte| byte == b' ');
        let is_in_matrix = self.open.last().is_some_and(|bracket| bracket.is_matrix);
        match (previous.text, token.text) {
            (_, "," | ";" | ":" | ")" | "]") => "",
            // Keep the author's alignment of a matrix's columns.
            ("[" | ",", _) if is_in_matrix && is_padding => written,
            (",", _) => " ",
            ("(" | "[" | "." | ".." | "..=", _) | (_, "." | ".." | "..=") => "",
            (_, "(" | "[") if follows_operand => "",
            _ if previous_is_prefix => "",
            _ => " ",
        }
    }
}

fn is_closer(token: &Token) -> bool {
    matches!(token.text, ")" | "]" | "}")
}

fn join(lines: &[Line], line_break: &str) -> String {
    let mut text = String::new();
    let paragraphs: Vec<&[Line]> = lines.split(Line::is_blank).filter(|paragraph| !paragraph.is_empty()).collect();
    for (at, paragraph) in paragraphs.iter().enumerate() {
        let follows_opener = |above: &[Line]| above[above.len() - 1].code.ends_with(['(', '[', '{']);
        if at > 0 && !follows_opener(paragraphs[at - 1]) && !paragraph[0].code.starts_with([')', ']', '}']) {
            text += line_break;
        }
        // Align the trailing comments of consecutive lines.
        let has_both = |line: &Line| !line.code.is_empty() && line.comment.is_some();
        for run in paragraph.chunk_by(|above, below| has_both(above) && has_both(below)) {
            let column = run.iter().map(Line::width).max().unwrap_or(0) + COMMENT_GAP;
            for line in run {
                let gap = if has_both(line) { column - line.width() } else { 0 };
                let pieces = [&*" ".repeat(line.indent), &line.code, &*" ".repeat(gap), line.comment.unwrap_or("")];
                text.extend(pieces.into_iter().chain([line_break]));
            }
        }
    }
    text
}
