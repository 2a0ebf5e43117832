//! The syntactic context of the cursor in incomplete text, and the repairs that let the ordinary parser read it.

use tintype_ir::diagnostic::Span;
use tintype_syntax::query::{Symbol, SymbolKind, resolve_names, significant_tokens};
use tintype_syntax::{SourceMap, Token, TokenKind, tokens};

/// Longer declarations are truncated for display.
const MAX_HEAD_BYTES: usize = 96;

/// An owned copy of a [`Symbol`], which may come from a temporary, repaired text.
#[derive(Clone)]
pub struct Declaration {
    pub name: String,
    pub kind: SymbolKind,
    pub span: Span,
    pub head: String,
}

impl Declaration {
    pub fn new(symbol: Symbol, source: &str) -> Self {
        let whole = source[symbol.head.range()].trim_end_matches(|c: char| c == '=' || c.is_whitespace());
        let line = whole.lines().next().unwrap_or_default();
        let shown = &line[..line.floor_char_boundary(MAX_HEAD_BYTES)];
        let head = if shown.len() < whole.len() { format!("{} …", shown.trim_end()) } else { shown.to_owned() };
        Self { name: symbol.name.text.to_owned(), kind: symbol.kind, span: symbol.name.span, head }
    }
}

/// The run of name characters that touches `offset`, which may be empty.
pub fn word_at(source: &str, offset: usize) -> Span {
    let (before, after) = source.split_at(source.floor_char_boundary(offset));
    let start = before.trim_end_matches(unicode_ident::is_xid_continue).len();
    (start..source.len() - after.trim_start_matches(unicode_ident::is_xid_continue).len()).into()
}

/// The indices of the brackets that are still open at the end of `significant`, outermost first.
fn open_brackets(significant: &[Token]) -> Vec<usize> {
    let mut open: Vec<usize> = Vec::new();
    for (at, token) in significant.iter().enumerate() {
        let is_round = |&mut bracket: &mut usize| significant[bracket].text != "{";
        match token.text {
            "(" | "[" | "{" => open.push(at),
            ")" | "]" => _ = open.pop_if(is_round),
            "}" => while open.pop().is_some_and(|mut bracket| is_round(&mut bracket)) {},
            _ if token.kind == TokenKind::LineBreak => while open.pop_if(is_round).is_some() {},
            _ => {}
        }
    }
    open
}

fn closer(bracket: &Token) -> &'static str {
    match bracket.text {
        "(" => ")",
        "[" => "]",
        _ => "\n}",
    }
}

/// `text` with its unclosed brackets closed.
pub fn close_brackets(mut text: String) -> String {
    let significant = significant_tokens(tokens(&text));
    let closers: String = open_brackets(&significant).iter().rev().map(|&at| closer(&significant[at])).collect();
    text += &closers;
    text
}

pub struct Context<'s> {
    pub sources: SourceMap<'s>,
    /// Their main text.
    pub source: &'s str,
    pub word: Span,
    /// What the parser would see before the word.
    pub before: Vec<Token<'s>>,
    open: Vec<usize>,
}

/// The call that a word is directly inside.
pub struct Call<'s> {
    pub callee: Token<'s>,
    pub is_method: bool,
    /// The text of each argument before the word's own.
    pub earlier: Vec<&'s str>,
}

impl<'s> Context<'s> {
    /// `None` in a comment, a string or a number.
    pub fn new(sources: SourceMap<'s>, word: Span) -> Option<Self> {
        let source = sources.text;
        let lead = &source[..word.start as usize];
        let all = tokens(lead);
        let swallows_word = |last: &Token| match last.kind {
            TokenKind::Comment => true,
            TokenKind::Invalid => last.span.end == word.start,
            _ => false,
        };
        if all.last().is_some_and(swallows_word) || source[word.range()].starts_with(|c: char| c.is_ascii_digit()) {
            return None;
        }
        // Whether a line break ends a statement depends on what follows it.
        let placeholder = Token { kind: TokenKind::Name, text: "_", span: word };
        let mut before = significant_tokens(all.into_iter().chain([placeholder]).collect());
        before.pop();
        Some(Self { sources, source, word, open: open_brackets(&before), before })
    }

    /// The files, with a repaired main text.
    pub fn with_text<'t>(&'t self, text: &'t str) -> SourceMap<'t> {
        SourceMap { text, ..self.sources }
    }

    /// The text of the `count`th token before the word.
    pub fn back(&self, count: usize) -> &'s str {
        self.before.len().checked_sub(count).map_or("", |at| self.before[at].text)
    }

    /// The current statement's tokens before the word.
    pub fn statement(&self) -> &[Token<'s>] {
        let ends = |token: &Token| token.kind == TokenKind::LineBreak || matches!(token.text, ";" | "{");
        self.before.rsplit(ends).next().unwrap_or_default()
    }

    pub fn is_in_braces(&self) -> bool {
        self.open.last().is_some_and(|&at| self.before[at].text == "{")
    }

    pub fn is_in_schedule(&self) -> bool {
        let heads = |&at: &usize| self.before[..at].iter().rev().take(3).any(|token| token.text == "schedule");
        self.open.first().is_some_and(heads)
    }

    pub fn call(&self) -> Option<Call<'s>> {
        let open = *self.open.last().filter(|&&at| at > 0 && self.before[at].text == "(")?;
        let (mut depth, mut start, mut earlier) = (0, self.before[open].span.end, Vec::new());
        for token in &self.before[open + 1..] {
            match token.text {
                "(" | "[" | "{" => depth += 1,
                ")" | "]" | "}" => depth -= 1,
                "," if depth == 0 => {
                    earlier.push(&self.source[start as usize..token.span.start as usize]);
                    start = token.span.end;
                }
                _ => {}
            }
        }
        let is_method = open > 1 && self.before[open - 2].text == ".";
        Some(Call { callee: self.before[open - 1], is_method, earlier })
    }

    /// The lines after the word's own.
    pub fn later_lines(&self) -> &'s str {
        let rest = &self.source[self.word.end as usize..];
        &rest[rest.find(['\n', '\r']).unwrap_or(rest.len())..]
    }

    /// Candidate repairs of the text, each with a placeholder name at the word. The least invasive comes first.
    pub fn repairs(&self) -> impl Iterator<Item = String> {
        let (start, end) = (self.word.start as usize, self.word.end as usize);
        let named = self.source[..start].to_owned() + &"_".repeat((end - start).max(1));
        let unclosed = self.open.iter().rev().map(|&at| &self.before[at]).take_while(|bracket| bracket.text != "{");
        let closers: String = unclosed.map(closer).collect();
        let endings = [
            self.source[end..].to_owned(),
            format!("{closers}{}", self.later_lines()),
            format!("{closers} {{ }}{}", self.later_lines()),
            closers,
        ];
        endings.into_iter().map(move |ending| close_brackets(named.clone() + &ending))
    }

    /// The names that can be used where the word is, nearest first.
    pub fn visible(&self) -> Vec<Declaration> {
        let at_cursor = self.repairs().find_map(|text| visible_at(&text, self.word.start));
        // If no repair parses, fall back to the names in scope at the start of the statement.
        let mut visible = at_cursor.unwrap_or_else(|| {
            let start = self.statement().first().map_or(self.word.start, |first| first.span.start);
            visible_at(&close_brackets(self.source[..start as usize].to_owned() + "_"), start).unwrap_or_default()
        });
        let mut seen = rustc_hash::FxHashSet::default();
        visible
            .retain(|declaration| declaration.span.start != self.word.start && seen.insert(declaration.name.clone()));
        visible
    }
}

fn visible_at(text: &str, offset: u32) -> Option<Vec<Declaration>> {
    let mut visible = None;
    resolve_names(text, &mut |occurrence| {
        if occurrence.name.span.start == offset {
            visible = Some(occurrence.in_scope().map(|symbol| Declaration::new(symbol, text)).collect());
        }
    });
    visible
}
