//! The grammar of expressions.

use super::cursor::{Parser, keyword_as_name};
use super::lexer::TokenKind;
use super::number;
use super::tree::{Expr, ExprKind};
use crate::faults::{Fallible, Fault};
use crate::typed::{Constant, Operator, Prefix};
use tintype_ir::diagnostic::{Diagnostic, Span};

impl<'s> Parser<'s, '_> {
    fn finish(&self, start: Span, kind: ExprKind<'s>) -> Expr<'s> {
        Expr { kind, span: self.span_from(start) }
    }

    pub fn expression(&mut self) -> Fallible<Expr<'s>> {
        let start = self.chain(0)?;
        if !self.sees("..") && !self.sees("..=") {
            return Ok(start);
        }
        let inclusive = self.advance().text == "..=";
        let end = Box::new(self.chain(0)?);
        Ok(self.finish(start.span, ExprKind::Range { start: Box::new(start), end, inclusive }))
    }

    /// Operands joined by operators that bind at least as tightly as `loosest`.
    fn chain(&mut self, loosest: u8) -> Fallible<Expr<'s>> {
        let first = self.prefixed()?;
        let mut rest: Vec<(Operator, Expr)> = Vec::new();
        while let Some(operator) = Operator::from_symbol(self.peek().text).filter(|&it| it.precedence() >= loosest) {
            let sign = self.advance().span;
            if operator.compares() && rest.last().is_some_and(|(previous, _)| previous.compares()) {
                let error = Diagnostic::error(sign, "comparisons don't chain");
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

    pub fn postfix(&mut self) -> Fallible<Expr<'s>> {
        self.nested(|parser| {
            let mut expr = parser.primary()?;
            while matches!(parser.peek().text, "(" | "[" | ".") {
                expr = parser.suffixed(expr)?;
                parser.deeper()?;
            }
            Ok(expr)
        })
    }

    fn suffixed(&mut self, inner: Expr<'s>) -> Fallible<Expr<'s>> {
        let (start, inner, token) = (inner.span, Box::new(inner), self.advance());
        let kind = match token.text {
            "(" => ExprKind::Call(inner, self.items(token.span, ")", Self::argument)?),
            "[" => ExprKind::Index(inner, self.items(token.span, "]", Self::expression)?),
            _ => ExprKind::Member(inner, self.name()?),
        };
        Ok(self.finish(start, kind))
    }

    fn argument(&mut self) -> Fallible<Expr<'s>> {
        if self.sees("..") && matches!(self.look(1).text, "," | ")") {
            return Ok(Expr { kind: ExprKind::Unbounded, span: self.advance().span });
        }
        let value = self.expression()?;
        if !self.sees("for") {
            return Ok(value);
        }
        let domain = Box::new(self.domain()?);
        Ok(self.finish(value.span, ExprKind::Over(Box::new(value), domain)))
    }

    /// A string literal, with its quotes.
    pub fn string(&mut self) -> Option<&'s str> {
        (self.peek().kind == TokenKind::Text).then(|| self.advance().text)
    }

    pub fn primary(&mut self) -> Fallible<Expr<'s>> {
        self.refuse_foreign_value()?;
        let token = self.peek();
        let kind = match (token.kind, token.text) {
            (TokenKind::Number, _) => ExprKind::Constant(number::value(self.advance().text).ok_or(Fault::Reported)?),
            (TokenKind::Text, _) => ExprKind::Text(self.string().unwrap_or_default()),
            (TokenKind::Name, _) => ExprKind::Name(self.name()?),
            (_, "true" | "false") => ExprKind::Constant(Constant::Bool(self.advance().text == "true")),
            (TokenKind::Keyword, word) if word != "if" && matches!(self.look(1).text, "(" | "," | ")") => {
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
            "..." => ExprKind::Further,
            "[" => ExprKind::List(self.items(open.span, "]", Self::expression)?),
            _ if self.sees(")") => return Err(self.unexpected("a value")),
            _ => match <[Expr; 1]>::try_from(self.items(open.span, ")", Self::expression)?) {
                Ok([inner]) => ExprKind::Group(Box::new(inner)),
                Err(parts) => ExprKind::Tuple(parts),
            },
        })
    }
}
