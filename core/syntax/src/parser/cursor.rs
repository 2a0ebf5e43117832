//! The parser's cursor, and its recovery from errors.

use rustc_hash::FxHashSet;

use super::layout;
use super::lexer::{self, Token, TokenKind};
use super::tree::{Name, Program, Statement, StatementKind};
use crate::faults::{Fallible, Fault, Faults};
use crate::foreign;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::limits::NESTING;

pub struct Parser<'s, 'f> {
    pub source: &'s str,
    tokens: Vec<Token<'s>>,
    /// Stands for every token past the last.
    end: Token<'s>,
    at: usize,
    depth: usize,
    damaged: FxHashSet<&'s str>,
    faults: &'f mut Faults,
}

pub fn parse<'s>(source: &'s str, faults: &mut Faults) -> Program<'s> {
    let tokens = layout::significant(lexer::lex(source, faults));
    let last = tokens.iter().rfind(|token| token.kind != TokenKind::LineBreak).map_or(0, |token| token.span.end);
    let end = Token { kind: TokenKind::LineBreak, text: "", span: Span { start: last, end: last } };
    let mut parser = Parser { source, tokens, end, at: 0, depth: 0, damaged: FxHashSet::default(), faults };
    let mut statements = parser.statements();
    while let Some(brace) = parser.take("}") {
        parser.faults.add(Diagnostic::error(brace, "this `}` closes nothing").fix("Remove it", [(brace, "")]));
        statements.extend(parser.statements());
    }
    Program { source, statements, damaged: parser.damaged }
}

impl<'s> Parser<'s, '_> {
    pub fn peek(&self) -> Token<'s> {
        self.look(0)
    }

    pub fn look(&self, ahead: usize) -> Token<'s> {
        self.tokens.get(self.at + ahead).copied().unwrap_or(self.end)
    }

    pub fn advance(&mut self) -> Token<'s> {
        let token = self.peek();
        self.at = (self.at + 1).min(self.tokens.len());
        token
    }

    /// The tokens up to the next line break, `;` or brace.
    pub fn rest_of_statement(&self) -> &[Token<'s>] {
        let ends = |token: &Token| token.kind == TokenKind::LineBreak || matches!(token.text, ";" | "{" | "}");
        self.tokens[self.at..].split(ends).next().unwrap_or_default()
    }

    pub fn refuse_foreign_value(&self) -> Fallible<()> {
        foreign::value(&self.tokens[self.at..]).map_or(Ok(()), |error| Err(error.into()))
    }

    pub fn sees(&self, text: &str) -> bool {
        self.peek().text == text
    }

    pub fn take(&mut self, text: &str) -> Option<Span> {
        self.sees(text).then(|| self.advance().span)
    }

    /// Steps over a line break if `text` starts the next line.
    pub fn join_line_before(&mut self, text: &str) {
        if self.peek().kind == TokenKind::LineBreak && self.look(1).text == text {
            self.advance();
        }
    }

    pub fn expect(&mut self, text: &str) -> Fallible<Span> {
        self.take(text).ok_or_else(|| self.unexpected(&format!("`{text}`")))
    }

    /// From `start` to the last token taken.
    pub fn span_from(&self, start: Span) -> Span {
        self.tokens[..self.at].last().map_or(start, |last| start.to(last.span))
    }

    pub fn name(&mut self) -> Fallible<Name<'s>> {
        let Token { kind, text, span } = self.peek();
        match kind {
            TokenKind::Name => Ok(Name { text, span: self.advance().span }),
            TokenKind::Keyword => Err(keyword_as_name(text, span).into()),
            _ => Err(self.unexpected("a name")),
        }
    }

    /// A list that may end in a comma. The bracket at `open` has been taken.
    pub fn items<T>(&mut self, open: Span, close: &str, item: fn(&mut Self) -> Fallible<T>) -> Fallible<Vec<T>> {
        let mut items = Vec::new();
        while self.take(close).is_none() {
            if self.at_statement_end() {
                return Err(self.unclosed(open, close));
            }
            items.push(item(self)?);
            if self.take(",").is_none() && !self.sees(close) && !self.at_statement_end() {
                return Err(self.unexpected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }

    /// Runs `parse`, and gives back whatever levels it went [`Self::deeper`].
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Fallible<T>) -> Fallible<T> {
        let depth = self.depth;
        let result = self.deeper().and_then(|()| parse(self));
        self.depth = depth;
        result
    }

    pub fn deeper(&mut self) -> Fallible<()> {
        self.depth += 1;
        Ok(NESTING.check(self.depth, self.peek().span)?)
    }

    pub fn block(&mut self) -> Fallible<Vec<Statement<'s>>> {
        self.join_line_before("{");
        self.nested(|parser| {
            let open = parser.expect("{")?;
            let statements = parser.statements();
            parser.take("}").map(|_| statements).ok_or_else(|| parser.unclosed(open, "}"))
        })
    }

    fn unclosed(&self, open: Span, close: &str) -> Fault {
        let last = self.tokens[..self.at].iter().rfind(|token| token.kind != TokenKind::LineBreak);
        let end = last.map_or(open.end, |token| token.span.end);
        let error = Diagnostic::error(open, "this bracket is never closed").hint(format!("add the missing `{close}`"));
        // A block runs on to the end of the text, so where it was meant to end is anyone's guess.
        if close == "}" { error } else { error.fix(format!("Add `{close}`"), [(Span { start: end, end }, close)]) }
            .into()
    }

    fn at_end(&self) -> bool {
        self.at == self.tokens.len()
    }

    fn at_statement_end(&self) -> bool {
        self.peek().kind == TokenKind::LineBreak || self.sees(";") || self.sees("}")
    }

    /// Statements up to a `}` or the end of the text.
    fn statements(&mut self) -> Vec<Statement<'s>> {
        let mut statements = Vec::new();
        while !self.at_end() && !self.sees("}") {
            if self.at_statement_end() {
                self.advance();
                continue;
            }
            let (first, start) = (self.at, self.peek().span);
            let kind = match self.statement() {
                Ok(kind) if self.at_statement_end() => kind,
                Ok(_) => self.recover(first, self.unexpected("the end of the statement")),
                Err(fault) => self.recover(first, fault),
            };
            statements.push(Statement { kind, span: self.span_from(start) });
        }
        statements
    }

    /// Reports `fault` and skips the rest of the statement that began at token `first`.
    fn recover(&mut self, first: usize, fault: Fault) -> StatementKind<'s> {
        if let Fault::New(diagnostic) = fault {
            self.faults.add(*diagnostic);
        }
        if self.faults.is_full() {
            self.at = self.tokens.len();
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
        self.damaged.extend(self.tokens[first..self.at].iter().map(|token| token.text));
        StatementKind::Broken
    }

    pub fn unexpected(&self, wanted: &str) -> Fault {
        let token = self.peek();
        let found = match token.kind {
            TokenKind::Invalid => return Fault::Reported,
            TokenKind::LineBreak if self.at + 1 >= self.tokens.len() => "the end of the file".to_owned(),
            TokenKind::LineBreak => "the end of the line".to_owned(),
            _ => format!("`{}`", token.text),
        };
        // A line break can't be underlined, and may lie beyond a comment.
        let span = match (token.kind, self.tokens[..self.at].last()) {
            (TokenKind::LineBreak, Some(previous)) => previous.span,
            _ => token.span,
        };
        let error = Diagnostic::error(span, format!("expected {wanted}, found {found}"));
        explain_misplaced(error, token.text, self.tokens[..self.at].last()).into()
    }
}

pub fn keyword_as_name(keyword: &str, span: Span) -> Diagnostic {
    Diagnostic::error(span, format!("`{keyword}` is a keyword, so it can't be a name"))
        .hint(format!("choose another name, such as `{keyword}_`"))
}

fn explain_misplaced(error: Diagnostic, found: &str, previous: Option<&Token>) -> Diagnostic {
    match (previous.map_or("", |token| token.text), found) {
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
