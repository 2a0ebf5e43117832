//! A recursive-descent parser from tokens to the AST. This file has the token cursor and error recovery: a statement
//! that doesn't parse is reported, skipped, and left in the tree as `Broken`.

mod expression;
mod import;
mod statement;

use rustc_hash::FxHashSet;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::limits::MAX_NESTING;

use crate::ast::{Name, Program, Statement, StatementKind};
use crate::diagnostics::{Diagnostics, Failure, Fallible};
use crate::lexer::{self, Token, TokenKind, line_breaks};
use crate::porting;

const COLON_AND_TYPE: &str = "`:` and a type";

struct Parser<'s, 'f> {
    source: &'s str,
    tokens: Vec<Token<'s>>,
    /// The end-of-file token.
    end: Token<'s>,
    position: usize,
    depth: usize,
    /// Whether it is in the block of a `for`, where `break` is a statement.
    is_in_loop: bool,
    poisoned_names: FxHashSet<&'s str>,
    diagnostics: &'f mut Diagnostics,
}

/// `source` is the text of this [file](Span::file).
pub fn parse<'s>(source: &'s str, file: u32, diagnostics: &mut Diagnostics) -> Program<'s> {
    let tokens = line_breaks::significant_tokens(lexer::lex(source, file, diagnostics));
    let last = tokens.iter().rfind(|token| token.kind != TokenKind::LineBreak).map_or(0, |token| token.span.end);
    let end = Token { kind: TokenKind::LineBreak, text: "", span: Span { start: last, end: last } };
    let mut parser = Parser {
        source,
        tokens,
        end,
        position: 0,
        depth: 0,
        is_in_loop: false,
        poisoned_names: FxHashSet::default(),
        diagnostics,
    };
    let mut statements = parser.statements();
    while let Some(brace) = parser.eat("}") {
        parser.diagnostics.add(Diagnostic::syntax(brace, "this `}` closes nothing").fix("Remove it", [(brace, "")]));
        statements.extend(parser.statements());
    }
    Program { source, file, statements, poisoned_names: parser.poisoned_names }
}

impl<'s> Parser<'s, '_> {
    fn peek(&self) -> Token<'s> {
        self.peek_ahead(0)
    }

    fn peek_ahead(&self, ahead: usize) -> Token<'s> {
        self.tokens.get(self.position + ahead).copied().unwrap_or(self.end)
    }

    fn advance(&mut self) -> Token<'s> {
        let token = self.peek();
        self.position = (self.position + 1).min(self.tokens.len());
        token
    }

    /// The tokens up to the next line break, `;` or brace.
    fn rest_of_statement(&self) -> &[Token<'s>] {
        let ends = |token: &Token| token.kind == TokenKind::LineBreak || matches!(token.text, ";" | "{" | "}");
        self.tokens[self.position..].split(ends).next().unwrap_or_default()
    }

    fn reject_unported_value(&self) -> Fallible<()> {
        porting::diagnose_value(&self.tokens[self.position..]).map_or(Ok(()), |error| Err(error.into()))
    }

    fn next_is(&self, text: &str) -> bool {
        self.peek().text == text
    }

    fn eat(&mut self, text: &str) -> Option<Span> {
        self.next_is(text).then(|| self.advance().span)
    }

    /// Steps over a line break if `text` starts the next line.
    fn join_line_before(&mut self, text: &str) {
        if self.peek().kind == TokenKind::LineBreak && self.peek_ahead(1).text == text {
            self.advance();
        }
    }

    fn expect(&mut self, text: &str) -> Fallible<Span> {
        self.eat(text).ok_or_else(|| self.unexpected(&format!("`{text}`")))
    }

    /// From `start` to the last token consumed.
    fn span_from(&self, start: Span) -> Span {
        self.tokens[..self.position].last().map_or(start, |last| start.to(last.span))
    }

    fn name(&mut self) -> Fallible<Name<'s>> {
        let Token { kind, text, span } = self.peek();
        match kind {
            TokenKind::Name => Ok(Name { text, span: self.advance().span }),
            TokenKind::Keyword => Err(keyword_as_name(text, span).into()),
            _ => Err(self.unexpected("a name")),
        }
    }

    /// Parses a list with an optional trailing comma. The bracket at `open` has been consumed.
    fn comma_separated<T>(&mut self, open: Span, close: &str, item: fn(&mut Self) -> Fallible<T>) -> Fallible<Vec<T>> {
        let mut items = Vec::new();
        while self.eat(close).is_none() {
            if self.at_statement_end() {
                return Err(self.unclosed(open, close));
            }
            items.push(item(self)?);
            if self.eat(",").is_none() && !self.next_is(close) && !self.at_statement_end() {
                return Err(self.unexpected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }

    /// Runs `parse` one nesting level deeper, and then restores the depth.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Fallible<T>) -> Fallible<T> {
        let depth = self.depth;
        let result = self.descend().and_then(|()| parse(self));
        self.depth = depth;
        result
    }

    fn descend(&mut self) -> Fallible<()> {
        self.depth += 1;
        Ok(MAX_NESTING.check(self.depth, self.peek().span)?)
    }

    fn block(&mut self) -> Fallible<Vec<Statement<'s>>> {
        self.join_line_before("{");
        self.nested(|parser| {
            let open = parser.expect("{")?;
            let statements = parser.statements();
            parser.eat("}").map(|_| statements).ok_or_else(|| parser.unclosed(open, "}"))
        })
    }

    fn unclosed(&self, open: Span, close: &str) -> Failure {
        let last = self.tokens[..self.position].iter().rfind(|token| token.kind != TokenKind::LineBreak);
        let end = last.map_or(open.end, |token| token.span.end);
        let error = Diagnostic::syntax(open, "this bracket is never closed").hint(format!("add the missing `{close}`"));
        // No fix for a block: it runs to the end of the text, so its intended end is unknown.
        if close == "}" { error } else { error.fix(format!("Add `{close}`"), [(Span { start: end, end }, close)]) }
            .into()
    }

    fn at_end(&self) -> bool {
        self.position == self.tokens.len()
    }

    fn at_statement_end(&self) -> bool {
        self.peek().kind == TokenKind::LineBreak || self.next_is(";") || self.next_is("}")
    }

    /// Statements up to a `}` or the end of the text.
    fn statements(&mut self) -> Vec<Statement<'s>> {
        let mut statements = Vec::new();
        while !self.at_end() && !self.next_is("}") {
            if self.at_statement_end() {
                self.advance();
                continue;
            }
            let (first, start) = (self.position, self.peek().span);
            let kind = match self.statement() {
                Ok(kind) if self.at_statement_end() => kind,
                Ok(_) => self.recover(first, self.unexpected("the end of the statement")),
                Err(failure) => self.recover(first, failure),
            };
            statements.push(Statement { kind, span: self.span_from(start) });
        }
        statements
    }

    /// Reports `failure` and skips the rest of the statement that began at token `first`.
    fn recover(&mut self, first: usize, failure: Failure) -> StatementKind<'s> {
        if let Failure::Unreported(diagnostic) = failure {
            self.diagnostics.add(*diagnostic);
        }
        if self.diagnostics.is_full() {
            self.position = self.tokens.len();
            return StatementKind::Broken;
        }
        let mut braces = 0;
        while !self.at_end() && (braces > 0 || !self.at_statement_end()) {
            match self.advance().text {
                "{" => braces += 1,
                "}" => braces -= 1,
                _ => {}
            }
        }
        self.poisoned_names.extend(self.tokens[first..self.position].iter().map(|token| token.text));
        StatementKind::Broken
    }

    fn unexpected(&self, wanted: &str) -> Failure {
        let token = self.peek();
        let found = match token.kind {
            TokenKind::Invalid => return Failure::Reported,
            TokenKind::LineBreak if self.position + 1 >= self.tokens.len() => "the end of the file".to_owned(),
            TokenKind::LineBreak => "the end of the line".to_owned(),
            _ => format!("`{}`", token.text),
        };
        // A line break can't be underlined, and may lie beyond a comment.
        let span = match (token.kind, self.tokens[..self.position].last()) {
            (TokenKind::LineBreak, Some(previous)) => previous.span,
            _ => token.span,
        };
        let error = Diagnostic::syntax(span, format!("expected {wanted}, found {found}"));
        explain_misplaced(error, wanted, token.text, self.tokens[..self.position].last()).into()
    }
}

fn keyword_as_name(keyword: &str, span: Span) -> Diagnostic {
    Diagnostic::syntax(span, format!("`{keyword}` is a keyword, so it can't be a name"))
        .hint(format!("choose another name, such as `{keyword}_`"))
}

fn explain_misplaced(error: Diagnostic, wanted: &str, found: &str, previous: Option<&Token>) -> Diagnostic {
    match (previous.map_or("", |token| token.text), found) {
        (name, _) if wanted == COLON_AND_TYPE => error.hint(format!("write its type, as in `{name}: f32`")),
        (_, "=") if matches!(wanted, "a name" | "`in`") => error,
        (_, "and") => error.hint("write `&&`").replace_with("&&"),
        (_, "or") => error.hint("write `||`").replace_with("||"),
        ("not", _) => error.hint("write `!`").fix("Write `!`", previous.map(|not| (not.span, "!"))),
        (_, "if" | "else") => error.hint("to choose between values, write `select(c, a, b)`"),
        (_, "for") => {
            error.hint("`for` follows an update, or the value in a reduction; to repeat statements, use `repeat`")
        }
        (_, "as") => error.hint("a cast is written as a call: `f32(e)`"),
        (_, "=") => error.hint("`==` compares; if this starts a new statement, the line before is unfinished"),
        _ => error,
    }
}
