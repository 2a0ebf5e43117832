//! The grammar of statements.

use tintype_ir::diagnostic::{Diagnostic, Span};

use super::{COLON_AND_TYPE, Parser, keyword_as_name};
use crate::ast::{Assign, Declaration, Def, Domain, Expr, ExprKind, Loop, Name, Output, StatementKind};
use crate::diagnostics::Fallible;
use crate::lexer::TokenKind;
use crate::operator::Operator;
use crate::porting;

impl<'s> Parser<'s, '_> {
    pub(super) fn statement(&mut self) -> Fallible<StatementKind<'s>> {
        let (first, second) = (self.peek(), self.peek_ahead(1));
        let names_one = second.kind == TokenKind::Name && matches!(self.peek_ahead(2).text, "=" | ":");
        let is_var = first.text == "var" && (names_one || first.kind == TokenKind::Keyword);
        if !is_var && let Some(error) = porting::diagnose_declaration(self.rest_of_statement(), self.source) {
            return Err(error.into());
        }
        let parse: fn(&mut Self) -> Fallible<StatementKind<'s>> = match first.text {
            "input" | "param" | "table" | "def" | "repeat" | "output" | "label" | "schedule"
                if matches!(second.text, "(" | "=") =>
            {
                return Err(keyword_as_name(first.text, first.span).into());
            }
            "import" if self.at_import() => Self::import,
            "input" => Self::input,
            "param" => |parser| parser.valued_declaration(true).map(StatementKind::Param),
            "table" => |parser| parser.valued_declaration(false).map(StatementKind::Table),
            "let" => Self::let_statement,
            "var" if is_var => Self::var_statement,
            "for" => return self.for_statement(),
            "break" if self.is_in_loop && self.rest_of_statement().len() == 1 => |_| Ok(StatementKind::Break),
            "def" => Self::def,
            "return" => |parser| parser.expression().map(StatementKind::Return),
            "repeat" => |parser| Ok(StatementKind::Repeat(Box::new(parser.loop_head()?), parser.block()?)),
            "if" => Self::if_statement,
            "output" => Self::output,
            "label" => Self::label,
            "schedule" => {
                |parser| Ok(StatementKind::Schedule { auto: parser.eat("auto").is_some(), body: parser.block()? })
            }
            _ => return self.assignment(),
        };
        self.advance();
        parse(self)
    }

    fn typed_name(&mut self) -> Fallible<Box<Declaration<'s>>> {
        let name = self.name()?;
        if self.next_is("=") {
            let value = [1, 2, 3, 4].map(|ahead| self.peek_ahead(ahead));
            return Err(porting::missing_type(name, &value).into());
        }
        self.eat(":").ok_or_else(|| self.unexpected(COLON_AND_TYPE))?;
        let (ty, is_as_stored) = (self.name()?, false);
        Ok(Box::new(Declaration { name, ty, extents: vec![], value: None, range: None, source: None, is_as_stored }))
    }

    fn expression_after(&mut self, lead: &str) -> Fallible<Option<Expr<'s>>> {
        self.eat(lead).map(|_| self.expression()).transpose()
    }

    fn input(&mut self) -> Fallible<StatementKind<'s>> {
        let mut input = self.typed_name()?;
        let open = self.eat("[").ok_or_else(|| self.unexpected("the input's extents, such as `[W, H]`"))?;
        input.extents = self.comma_separated(open, "]", Self::expression)?;
        input.is_as_stored = self.eat_as_stored()?;
        input.value = self.expression_after("=")?;
        input.is_as_stored = input.is_as_stored || self.eat_as_stored()?;
        self.range_and_source(&mut input)?;
        input.is_as_stored = input.is_as_stored || self.eat_as_stored()?;
        Ok(StatementKind::Input(input))
    }

    fn eat_as_stored(&mut self) -> Fallible<bool> {
        Ok(self.eat("as").map(|_| self.expect("stored")).transpose()?.is_some())
    }

    fn valued_declaration(&mut self, is_param: bool) -> Fallible<Box<Declaration<'s>>> {
        let mut declaration = self.typed_name()?;
        declaration.value = Some(self.expression_after("=")?.ok_or_else(|| self.unexpected("`=` and a value"))?);
        if is_param {
            self.range_and_source(&mut declaration)?;
        }
        Ok(declaration)
    }

    /// `in range` and `from source`, in either order.
    fn range_and_source(&mut self, declaration: &mut Declaration<'s>) -> Fallible<()> {
        declaration.range = self.expression_after("in")?;
        declaration.source = self.eat("from").map(|_| self.postfix()).transpose()?;
        if declaration.range.is_none() {
            declaration.range = self.expression_after("in")?;
        }
        Ok(())
    }

    /// A name, or several in parentheses.
    fn pattern(&mut self) -> Fallible<Vec<Name<'s>>> {
        match self.eat("(") {
            Some(_) if self.next_is(")") => Err(self.unexpected("a name")),
            Some(open) => self.comma_separated(open, ")", Self::name),
            None => Ok(vec![self.name()?]),
        }
    }

    fn let_statement(&mut self) -> Fallible<StatementKind<'s>> {
        let names = self.pattern()?;
        if let Some(colon) = self.eat(":") {
            let error = Diagnostic::syntax(colon, "a `let` takes no type");
            return Err(error.hint("cast the value instead: `let k = f32(2)`").into());
        }
        self.expect("=")?;
        Ok(StatementKind::Let(names, self.expression()?))
    }

    fn var_statement(&mut self) -> Fallible<StatementKind<'s>> {
        let names = self.pattern()?;
        if let Some(colon) = self.eat(":") {
            let error = Diagnostic::syntax(colon, "a `var` has the type of its first value");
            return Err(error.hint("cast that instead: `var total = u32(0)`").into());
        }
        self.expect("=")?;
        Ok(StatementKind::Var(names, self.expression()?))
    }

    fn for_statement(&mut self) -> Fallible<StatementKind<'s>> {
        let domain = Box::new(self.domain()?);
        let was_in_loop = std::mem::replace(&mut self.is_in_loop, true);
        let body = self.block();
        self.is_in_loop = was_in_loop;
        Ok(StatementKind::For(domain, body?))
    }

    fn def(&mut self) -> Fallible<StatementKind<'s>> {
        let name = self.name()?;
        let open = self.expect("(")?;
        let params = self.comma_separated(open, ")", |parser| match parser.eat("...") {
            Some(span) => Ok(Name { text: "...", span }),
            None => parser.name(),
        })?;
        self.join_line_before("{");
        let body = if self.next_is("{") {
            self.primary()?
        } else if let Some(colon) = self.eat(":") {
            let error = Diagnostic::syntax(colon, "a `def` has `=` or braces, not `:`");
            return Err(error.hint("write `def twice(v) = 2 * v`, or put several statements in `{ }`").into());
        } else {
            self.expression_after("=")?.ok_or_else(|| self.unexpected("`=` or `{`"))?
        };
        Ok(StatementKind::Def(Box::new(Def { name, params, body })))
    }

    fn if_statement(&mut self) -> Fallible<StatementKind<'s>> {
        let mut branches = vec![(Some(self.expression()?), self.block()?)];
        loop {
            // `else` is a contextual keyword, so on a new line it may be the name of a Func.
            if !matches!(self.peek_ahead(2).text, "(" | "[" | "=" | ".") {
                self.join_line_before("else");
            }
            if self.eat("else").is_none() {
                return Ok(StatementKind::If(branches));
            }
            self.join_line_before("if");
            let condition = self.expression_after("if")?;
            let is_last = condition.is_none();
            branches.push((condition, self.block()?));
            if is_last {
                return Ok(StatementKind::If(branches));
            }
        }
    }

    fn output(&mut self) -> Fallible<StatementKind<'s>> {
        let written = self.postfix()?;
        match written.kind {
            ExprKind::Index(func, extents) => {
                let mut output = Output { func: *func, extents, columns: self.column_names()?, rows: None };
                output.rows = self.expression_after("rows")?;
                if output.columns.is_empty() {
                    output.columns = self.column_names()?;
                }
                Ok(StatementKind::Output(Box::new(output)))
            }
            _ => Err(Diagnostic::syntax(written.span, "an output needs its extents in square brackets")
                .hint(format!("write `output {}[W, H]`", written.head().map_or("f", |name| name.text)))
                .into()),
        }
    }

    fn column_names(&mut self) -> Fallible<Vec<Name<'s>>> {
        if self.eat("as").is_none() {
            return Ok(vec![]);
        }
        let open = self.eat("(").ok_or_else(|| self.unexpected("the names of the columns, such as `(area, x, y)`"))?;
        if self.next_is(")") {
            return Err(self.unexpected("a name"));
        }
        self.comma_separated(open, ")", Self::name)
    }

    fn label(&mut self) -> Fallible<StatementKind<'s>> {
        let func = self.postfix()?;
        let text = self.string().ok_or_else(|| self.unexpected("a string"))?;
        Ok(StatementKind::Label(func, text))
    }

    fn assignment(&mut self) -> Fallible<StatementKind<'s>> {
        let target = self.expression()?;
        let Some(operator) = self.peek().assignment_operator().map(Operator::from_symbol) else {
            return Ok(StatementKind::Bare(target));
        };
        self.advance();
        let (value, domain) = (self.expression()?, self.domain()?);
        if !domain.loops.is_empty() && self.next_is("{") {
            let error = Diagnostic::syntax(self.peek().span, "a `for` that follows a value takes no block");
            return Err(error.hint("to start a loop, put the `for` on a line of its own").into());
        }
        Ok(StatementKind::Assign(Box::new(Assign { target, operator, value, domain })))
    }

    fn loop_head(&mut self) -> Fallible<Loop<'s>> {
        let name = self.name()?;
        self.expect("in")?;
        Ok(Loop { name, range: self.expression()? })
    }

    pub(super) fn domain(&mut self) -> Fallible<Domain<'s>> {
        let mut loops = Vec::new();
        if self.eat("for").is_some() {
            loops.push(self.loop_head()?);
            while self.eat(",").is_some() && self.peek().kind == TokenKind::Name {
                loops.push(self.loop_head()?);
            }
            let before_second = self.span_from(loops[0].name.span);
            if let Some(second) = self.eat("for") {
                let error = Diagnostic::syntax(second, "one `for` takes all the loops");
                let gap = Span { start: before_second.end, ..second };
                let error = error.hint("join them with commas: `for i in 0..m, j in 0..n`");
                return Err(error.fix("Write a comma", [(gap, ",")]).into());
            }
        }
        let condition = self.expression_after("if")?;
        if self.next_is("else") {
            return Err(self.unexpected("nothing after the condition"));
        }
        Ok(Domain { loops, condition })
    }
}
