//! The grammar of expressions.

use tintype_ir::Constant;
use tintype_ir::diagnostic::{Diagnostic, Span};

use super::{Parser, keyword_as_name};
use crate::ast::{Expr, ExprKind};
use crate::diagnostics::{Failure, Fallible};
use crate::lexer::{TokenKind, number};
use crate::operator::{Operator, Prefix};

impl<'s> Parser<'s, '_> {
    fn finish(&self, start: Span, kind: ExprKind<'s>) -> Expr<'s> {
        Expr { kind, span: self.span_from(start) }
    }

    pub(super) fn expression(&mut self) -> Fallible<Expr<'s>> {
        let start = self.chain(0)?;
        if !self.next_is("..") && !self.next_is("..=") {
            return Ok(start);
        }
        let inclusive = self.advance().text == "..=";
        let end = Box::new(self.chain(0)?);
        Ok(self.finish(start.span, ExprKind::Range { start: Box::new(start), end, inclusive }))
    }

    /// Precedence climbing: parses operands joined by operators of at least `min_precedence`.
    fn chain(&mut self, min_precedence: u8) -> Fallible<Expr<'s>> {
        let first = self.prefixed()?;
        let mut rest: Vec<(Operator, Expr)> = Vec::new();
        while let Some(operator) =
            Operator::from_symbol(self.peek().text).filter(|&it| it.precedence() >= min_precedence)
        {
            let sign = self.advance().span;
            if operator.compares() && rest.last().is_some_and(|(previous, _)| previous.compares()) {
                let error = Diagnostic::syntax(sign, "comparisons don't chain");
                return Err(error.hint("join them with `&&`, as in `a < b && b < c`").into());
            }
            rest.push((operator, self.nested(|parser| parser.chain(operator.precedence() + 1))?));
        }
        Ok(if rest.is_empty() { first } else { self.finish(first.span, ExprKind::Chain(Box::new(first), rest)) })
    }

    fn prefixed(&mut self) -> Fallible<Expr<'s>> {
        let Some(prefix) = Prefix::from_symbol(self.peek().text) else { return self.postfix() };
        let start = self.advance().span;
        let operand = self.nested(Self::prefixed)?;
        Ok(self.finish(start, ExprKind::Prefix(prefix, Box::new(operand))))
    }

    pub(super) fn postfix(&mut self) -> Fallible<Expr<'s>> {
        self.nested(|parser| {
            let mut expr = parser.primary()?;
            while matches!(parser.peek().text, "(" | "[" | ".") {
                expr = parser.suffixed(expr)?;
                parser.descend()?;
            }
            Ok(expr)
        })
    }

    fn suffixed(&mut self, inner: Expr<'s>) -> Fallible<Expr<'s>> {
        let (start, inner, token) = (inner.span, Box::new(inner), self.advance());
        let kind = match token.text {
            "(" => ExprKind::Call(inner, self.comma_separated(token.span, ")", Self::argument)?),
            "[" => ExprKind::Index(inner, self.comma_separated(token.span, "]", Self::expression)?),
            _ => ExprKind::Member(inner, self.name()?),
        };
        Ok(self.finish(start, kind))
    }

    fn argument(&mut self) -> Fallible<Expr<'s>> {
        if self.next_is("..") && matches!(self.peek_ahead(1).text, "," | ")") {
            return Ok(Expr { kind: ExprKind::Unbounded, span: self.advance().span });
        }
        let value = self.expression()?;
        if !self.next_is("for") {
            return Ok(value);
        }
        let domain = Box::new(self.domain()?);
        Ok(self.finish(value.span, ExprKind::Over(Box::new(value), domain)))
    }

    /// A string literal, with its quotes.
    pub(super) fn string(&mut self) -> Option<&'s str> {
        (self.peek().kind == TokenKind::String).then(|| self.advance().text)
    }

    pub(super) fn primary(&mut self) -> Fallible<Expr<'s>> {
        self.reject_unported_value()?;
        let token = self.peek();
        let kind = match (token.kind, token.text) {
            (TokenKind::Number, _) => ExprKind::Constant(number::value(self.advance().text).ok_or(Failure::Reported)?),
            (TokenKind::String, _) => ExprKind::String(self.string().unwrap_or_default()),
            (TokenKind::Name, _) => ExprKind::Name(self.name()?),
            (_, "true" | "false") => ExprKind::Constant(Constant::Bool(self.advance().text == "true")),
            (TokenKind::Keyword, word) if word != "if" && matches!(self.peek_ahead(1).text, "(" | "," | ")") => {
                return Err(keyword_as_name(token.text, token.span).into());
            }
            (_, "{") => ExprKind::Block(self.block()?),
            (_, "(" | "[" | "...") => self.bracketed()?,
            _ => return Err(self.unexpected("a value")),
        };
        Ok(self.finish(token.span, kind))
    }

    fn bracketed(&mut self) -> Fallible<ExprKind<'s>> {
        let open = self.advance();
        Ok(match open.text {
            "..." => ExprKind::Ellipsis,
            "[" => ExprKind::List(self.comma_separated(open.span, "]", Self::argument)?),
            _ if self.next_is(")") => return Err(self.unexpected("a value")),
            _ => match <[Expr; 1]>::try_from(self.comma_separated(open.span, ")", Self::expression)?) {
                Ok([inner]) => ExprKind::Group(Box::new(inner)),
                Err(components) => ExprKind::Tuple(components),
            },
        })
    }
}
