//! The grammar of `import`. It is no keyword, since a name or a string can follow no other name.

use tintype_ir::diagnostic::Diagnostic;

use super::Parser;
use crate::ast::{Import, Name, StatementKind};
use crate::diagnostics::Fallible;
use crate::lexer::{TokenKind, string, tokens};

impl<'s> Parser<'s, '_> {
    pub(super) fn at_import(&self) -> bool {
        self.next_is("import") && matches!(self.peek_ahead(1).kind, TokenKind::Name | TokenKind::String)
    }

    /// What follows `import`.
    pub(super) fn import(&mut self) -> Fallible<StatementKind<'s>> {
        let token = self.advance();
        let source = Name { text: token.text, span: token.span };
        if self.eat("as").is_some() {
            return Ok(StatementKind::Import(Import { source, name: self.name()? }));
        }
        if token.kind == TokenKind::Name {
            let hint = match self.peek().text {
                "," => "give each module an `import` of its own",
                "." | "/" | ":" => {
                    "import a whole module, as in `import color`, or a file in quotes: `import \"a.tin\"`"
                }
                _ => return Ok(StatementKind::Import(Import { source, name: source })),
            };
            return Err(Diagnostic::syntax(self.peek().span, "`import` takes one name, or one path").hint(hint).into());
        }
        let stem = token.text.trim_end_matches('"').rsplit(['/', '\\', '"']).next().unwrap_or_default();
        let stem = stem.strip_suffix(".tin");
        let is_name = |stem: &str| tokens(stem).first().is_some_and(|it| it.kind == TokenKind::Name && it.text == stem);
        if stem.is_some_and(|stem| !is_name(stem)) {
            let message = format!("the name of `{}` can't be a name here", string::value(token.text));
            let hint = format!("give it one: `import {} as lib`", token.text);
            return Err(Diagnostic::name(token.span, message).hint(hint).into());
        }
        // A path with another ending is refused later.
        Ok(StatementKind::Import(Import { source, name: Name { text: stem.unwrap_or(token.text), ..source } }))
    }
}
