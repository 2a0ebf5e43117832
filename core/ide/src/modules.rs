//! What imported files and standard modules offer, with the comments that document it.

use tintype_ir::diagnostic::Span;
use tintype_syntax::query::{SymbolKind, imported_file, public_symbols};
use tintype_syntax::{SourceMap, TokenKind, tokens};

use super::context::{Context, Declaration};

/// A name that a module offers.
pub struct Member {
    /// Its span is in the module's own file.
    pub declaration: Declaration,
    pub documentation: String,
}

/// The members of the module that the word follows, after a `.`. `None` if it follows none.
pub fn members(context: &Context) -> Option<Vec<Member>> {
    let owner = (context.back(1) == "." && context.back(3) != ".").then(|| context.back(2))?;
    let file = imported_file(context.sources, owner)?;
    let is_hidden = context.visible().iter().any(|it| it.name == owner && it.kind != SymbolKind::Module);
    (!is_hidden).then(|| members_of(context.sources, file))
}

fn members_of(sources: SourceMap, file: u32) -> Vec<Member> {
    let text = sources.file(file).1;
    let member = |symbol| {
        let local = Declaration::new(symbol, text);
        let documentation = comment_on(text, &local);
        Member { declaration: Declaration { span: Span::in_file(file, local.span.range()), ..local }, documentation }
    };
    public_symbols(text).into_iter().map(member).collect()
}

/// The comment that a file opens with.
pub fn summary(text: &str) -> String {
    prose(text.lines().take_while(|line| line.starts_with("# ")))
}

/// The comment at the end of the line that defines it, or else the one just above that line.
pub fn comment_on(source: &str, declaration: &Declaration) -> String {
    if matches!(declaration.kind, SymbolKind::Variable | SymbolKind::Argument | SymbolKind::Size) {
        return String::new();
    }
    let start =
        source[..source.floor_char_boundary(declaration.span.start as usize)].rfind('\n').map_or(0, |at| at + 1);
    let own = tokens(source[start..].lines().next().unwrap_or_default());
    let comments: Vec<&str> = match own.last().filter(|last| last.kind == TokenKind::Comment) {
        Some(comment) => vec![comment.text],
        None => source[..start].lines().rev().map(str::trim).take_while(|line| line.starts_with("# ")).collect(),
    };
    prose(comments.into_iter().rev())
}

fn prose<'s>(comments: impl Iterator<Item = &'s str>) -> String {
    comments.map(|comment| comment.trim_start_matches('#').trim()).collect::<Vec<_>>().join(" ")
}
