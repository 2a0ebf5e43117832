//! Declarations of the pipeline's interface: `input`, `param`, `table` and `label`.

use tintype_ir::array::Array;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::suggest::{closest, pluralize, quoted_list, with_suggestion};
use tintype_ir::{Constant, ExprId, ExprKind, FuncId, Input, Param, Scalar, Size, Source, Type, ValueRange};

use super::Expander;
use super::family::indexed_name;
use super::lookup::{defined_twice, keys};
use super::scope::Env;
use super::value::Value;
use crate::ast::{Declaration, Expr, ExprKind as Syntax, Name};
use crate::diagnostics::{Failure, Fallible};
use crate::lexer::string;
use crate::porting::equivalent_type;
use crate::typeck::Operand;

const INPUT_DIMENSIONS: std::ops::RangeInclusive<usize> = 1..=6;

fn named_type(Name { text, span }: Name) -> Result<Type, Diagnostic> {
    Type::from_name(text).ok_or_else(|| {
        let near = equivalent_type(text).map(Type::name).or_else(|| closest(text, Type::ALL.map(Type::name)));
        let error = Diagnostic::name(span, format!("`{text}` is not a type"));
        if near.is_some() {
            with_suggestion(error, near)
        } else {
            error.hint(format!("the types are {}", quoted_list(Type::ALL)))
        }
    })
}

impl<'s> Expander<'s> {
    pub(super) fn input(&mut self, input: &'s Declaration<'s>, env: Env) -> Fallible<()> {
        let (name, ty, dimensions) = (input.name, named_type(input.ty)?, input.extents.len());
        if !INPUT_DIMENSIONS.contains(&dimensions) {
            let message = format!("an input has 1 to 6 dimensions, and `{}` has {dimensions}", name.text);
            let hint = if dimensions == 0 { "a single value is a `param`" } else { "merge some of them into one" };
            return Err(Diagnostic::definition(name.span, message).hint(hint).into());
        }
        let extents =
            input.extents.iter().map(|extent| self.input_extent(extent, env)).collect::<Fallible<Vec<_>>>()?;
        let default = input.value.as_ref().map(|rows| self.input_default(rows, ty, &extents, env)).transpose()?;
        let range = input.range.as_ref().map(|range| self.value_range(range, ty, env)).transpose()?;
        let pipeline = &self.builder.pipeline;
        expect_new(name, pipeline.inputs().map(|(func, _)| (&pipeline.funcs[func].name, pipeline.funcs[func].span)))?;
        let source = Source::Input(Input { extents, default, range, fed_by: None, is_as_stored: input.is_as_stored });
        let func = self.declare_buffer(name, ty, dimensions, source, env)?;
        input.source.iter().try_for_each(|output| self.record_feedback(func, output, env))
    }

    /// An undefined name as an extent declares a size.
    fn input_extent(&mut self, extent: &'s Expr<'s>, env: Env) -> Fallible<ExprId> {
        if let Some(name) =
            extent.as_name().filter(|name| self.scopes.find(env.scope, &keys(name.text, false)).is_none())
        {
            let size = self.builder.pipeline.sizes.push(Size { name: name.text.to_owned(), span: name.span });
            let expr = self.builder.push(ExprKind::Size(size), Type::I32, name.span);
            self.bind(env.declarations, name, Operand::typed(expr, name.span).into())?;
        }
        self.extent(extent, env)
    }

    pub(super) fn extent(&mut self, extent: &'s Expr<'s>, env: Env) -> Fallible<ExprId> {
        let operand = self.operand(extent, env)?;
        let expr = self.builder.uniform(operand, "an extent")?;
        if let Some(Constant::Int(value @ ..0)) = self.builder.constant_value(operand) {
            return Err(Diagnostic::definition(
                extent.span,
                format!("an extent can't be negative, and this is {value}"),
            )
            .into());
        }
        Ok(expr)
    }

    fn input_default(&mut self, rows: &'s Expr<'s>, ty: Type, extents: &[ExprId], env: Env) -> Fallible<Array> {
        let array = self.array(rows, ty, env)?;
        let agrees = |(&extent, &actual): (&ExprId, &usize)| {
            let declared = self.builder.constant_value(Operand::typed(extent, rows.span));
            declared.is_none_or(|declared| declared == Constant::Int(actual as i128))
        };
        if array.extents().len() == extents.len() && extents.iter().zip(array.extents()).all(agrees) {
            return Ok(array);
        }
        Err(Diagnostic::definition(
            rows.span,
            format!("this default has extents {:?}, unlike its input", array.extents()),
        )
        .hint("the innermost list is the first dimension: `[[1, 2, 3], [4, 5, 6]]` has extents `[3, 2]`")
        .into())
    }

    pub(super) fn table(&mut self, table: &'s Declaration<'s>, env: Env) -> Fallible<()> {
        let ty = named_type(table.ty)?;
        let array = self.array(table.value.as_ref().ok_or(Failure::Reported)?, ty, env)?;
        self.declare_buffer(table.name, ty, array.extents().len(), Source::Table(array), env).map(drop)
    }

    fn declare_buffer(
        &mut self,
        name: Name<'s>,
        ty: Type,
        dimensions: usize,
        source: Source,
        env: Env,
    ) -> Fallible<FuncId> {
        let func = self.builder.buffer(name.text, name.span, ty, dimensions, source)?;
        self.record_origin(func);
        self.name_funcs_in(&Value::Func(func), name.text, env);
        self.bind(env.declarations, name, Value::Func(func)).map(|()| func)
    }

    /// Nested lists of constants, whose shape is that of their first entries.
    fn array(&mut self, rows: &'s Expr<'s>, ty: Type, env: Env) -> Fallible<Array> {
        let firsts = std::iter::successors(as_list(rows), |list| as_list(list.first()?));
        let mut extents: Vec<usize> = firsts.map(<[Expr]>::len).collect();
        if extents.is_empty() || extents.contains(&0) {
            let error = Diagnostic::definition(rows.span, "expected a list with at least one value");
            return Err(error.hint("such as `[1, 2, 1]` or `[[1, 2], [3, 4]]`").into());
        }
        let mut level = vec![rows];
        for &extent in &extents {
            let lists = level.iter().map(|&row| {
                as_list(row).filter(|list| list.len() == extent).ok_or_else(|| ragged_list_error(row, extent))
            });
            level = lists.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect();
        }
        let entries = level.into_iter().map(|entry| Ok(self.declared_value(entry, ty, "an entry", env)?.1));
        let entries = entries.collect::<Fallible<Vec<_>>>()?;
        extents.reverse();
        Ok(Array::from_fn(ty, extents, |at| entries[at]))
    }

    /// Evaluates a constant, and returns it both untyped and as a `ty`.
    fn declared_value(&mut self, expr: &'s Expr<'s>, ty: Type, what: &str, env: Env) -> Fallible<(Constant, Scalar)> {
        let operand = self.operand(expr, env)?;
        let exact = self.expect_constant(operand, what)?;
        Ok((exact, self.builder.convert_declared(operand, exact, ty)?))
    }

    pub(super) fn param(&mut self, param: &'s Declaration<'s>, env: Env) -> Fallible<()> {
        let (name, ty, value) = (param.name, named_type(param.ty)?, param.value.as_ref().ok_or(Failure::Reported)?);
        let (exact, default) = self.declared_value(value, ty, "a param's default", env)?;
        if !default.to_f64().is_finite() {
            let message = format!("a param takes finite numbers, and the default of `{}` is {exact}", name.text);
            return Err(Diagnostic::definition(value.span, message).hint("use a large number, such as `1e38`").into());
        }
        let range = param.range.as_ref().map(|range| self.value_range(range, ty, env)).transpose()?;
        if let (Some(range), Some(written)) = (range, &param.range)
            && !contains(range, exact.to_f64())
        {
            let message = format!(
                "the default of `{}`, {exact}, is outside its range `{}`",
                name.text,
                self.source_text(written.span)
            );
            let hint = if exact.to_f64() == range.high {
                "`a..b` leaves `b` out; `a..=b` includes it"
            } else {
                "widen the range"
            };
            return Err(Diagnostic::definition(value.span, message).hint(hint).into());
        }
        let driver = param.source.as_ref().map(|source| self.driver(param, source, ty, env)).transpose()?;
        let params = &mut self.builder.pipeline.params;
        expect_new(name, params.iter().map(|param| (&param.name, param.span)))?;
        let param = params.push(Param { name: name.text.to_owned(), span: name.span, default, range, driver });
        let expr = self.builder.push(ExprKind::Param(param), ty, name.span);
        self.consume_fuel(param.index() / 16, name.span)?;
        self.bind(env.declarations, name, Operand::typed(expr, name.span).into())
    }

    fn value_range(&mut self, written: &'s Expr<'s>, ty: Type, env: Env) -> Fallible<ValueRange> {
        if ty == Type::Bool {
            return Err(Diagnostic::typing(written.span, "a `bool` takes no range").into());
        }
        let found = self.evaluate(written, env)?;
        let range = self.as_range(&found)?;
        let [low, high] = [range.start, range.end].map(|end| self.expect_constant(end, "the end of a range of values"));
        let range = ValueRange { low: low?.to_f64(), high: high?.to_f64(), includes_high: range.inclusive };
        if !contains(range, range.low) || !(range.high - range.low).is_finite() {
            let error = Diagnostic::definition(written.span, "this range must hold some values, and have finite ends");
            return Err(error.hint("write the least value first").into());
        }
        Ok(range)
    }

    /// The dotted path that `expr` spells, with its indices evaluated.
    pub(super) fn path(&mut self, expr: &'s Expr<'s>, env: Env) -> Fallible<String> {
        match &expr.kind {
            Syntax::Name(name) => Ok(name.text.to_owned()),
            Syntax::Member(owner, name) => Ok(format!("{}.{}", self.path(owner, env)?, name.text)),
            Syntax::Index(owner, indices) => {
                let indices = self.evaluate_all(indices, env)?;
                let indices = indices.iter().map(|index| self.constant_integer(index, "an index in an output's name"));
                let indices = indices.collect::<Fallible<Vec<_>>>()?;
                Ok(indexed_name(&self.path(owner, env)?, &indices))
            }
            _ => Err(Diagnostic::syntax(expr.span, "an output needs a name")
                .hint(format!("name it first: `result = {}`", self.source_text(expr.span)))
                .into()),
        }
    }

    pub(super) fn label(&mut self, target: &'s Expr<'s>, text: &str, env: Env) -> Fallible<()> {
        let func = self.func(target, env)?;
        self.consume_fuel(text.len() / 16, target.span)?;
        self.builder.pipeline.funcs[func].label = Some(string::value(text).into_owned());
        Ok(())
    }
}

/// A run sets inputs and params by name, so no two may share one, even in different scopes.
fn expect_new<'a>(name: Name, mut earlier: impl Iterator<Item = (&'a String, Span)>) -> Result<(), Diagnostic> {
    earlier
        .find(|(text, _)| *text == name.text)
        .map_or(Ok(()), |(_, first)| Err(defined_twice(name.text, name.span, first)))
}

fn contains(range: ValueRange, value: f64) -> bool {
    range.low <= value && (value < range.high || (range.includes_high && value == range.high))
}

fn as_list<'s>(expr: &'s Expr<'s>) -> Option<&'s [Expr<'s>]> {
    if let Syntax::List(items) = &expr.kind { Some(items) } else { None }
}

fn ragged_list_error(row: &Expr, extent: usize) -> Diagnostic {
    let found = as_list(row).map_or("a single value".to_owned(), |list| format!("one of {}", list.len()));
    Diagnostic::typing(
        row.span,
        format!("expected a list of {}, like the first, found {found}", pluralize(extent, "item")),
    )
}
