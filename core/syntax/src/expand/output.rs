//! `output` statements. A table becomes an output for each column, and one for its count of rows.

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::suggest::pluralize;
use tintype_ir::{
    BinaryOp, ExprId, ExprKind, FuncId, MessagePart, Output, OutputRole, ReportKind, Scalar, Type, VarId,
};

use super::Expander;
use super::scope::Env;
use crate::ast::{self, Expr};
use crate::diagnostics::Fallible;
use crate::typeck::Operand;

impl<'s> Expander<'s> {
    pub(super) fn output(&mut self, output: &'s ast::Output<'s>, span: Span, env: Env) -> Fallible<()> {
        let (func, at) = (self.func(&output.func, env)?, output.func.span);
        let extents = output.extents.iter().map(|extent| self.extent(extent, env)).collect::<Fallible<Vec<_>>>()?;
        let name = self.path(&output.func, env)?;
        self.builder.expect_dimensions(func, &name, extents.len(), "extent", at)?;
        self.check_columns(output, func, &name, span)?;
        self.expect_new_output(&name, at)?;
        if output.columns.is_empty() {
            self.push_output(name.clone(), span, func, extents.clone(), OutputRole::Array);
        }
        for (component, column) in output.columns.iter().enumerate() {
            let name = format!("{name}.{}", column.text);
            self.expect_new_output(&name, column.span)?;
            let part = self.part_of(func, component, &name, column.span)?;
            self.push_output(name, span, part, extents.clone(), OutputRole::Column);
        }
        let Some(rows) = &output.rows else { return Ok(()) };
        let Some(&room) = extents.last() else {
            return Err(
                Diagnostic::definition(rows.span, format!("`{name}` has no dimensions, so it has no rows")).into()
            );
        };
        self.expect_new_output(&format!("{name}.rows"), rows.span)?;
        let count = self.row_count(&name, rows, room, env)?;
        self.push_output(format!("{name}.rows"), span, count, vec![], OutputRole::Rows);
        Ok(())
    }

    fn check_columns(&self, output: &ast::Output, func: FuncId, name: &str, span: Span) -> Result<(), Diagnostic> {
        let parts = self.builder.pipeline.funcs[func].types.len();
        match output.columns[..] {
            [] if parts > 1 => {
                let columns: Vec<String> = (0..parts).map(|part| format!("part{part}")).collect();
                let clause = format!("as ({})", columns.join(", "));
                let message = format!("`{name}` is a tuple of {parts} parts, and an output must name each");
                Err(Diagnostic::typing(output.func.span, message)
                    .hint(format!("make them the columns of a table: add `{clause}`, with names of your own"))
                    .fix("Name the columns", [(Span { start: span.end, ..span }, format!(" {clause}"))]))
            }
            [first, .., last] | [first @ last] if output.columns.len() != parts => {
                let (parts, columns) = (pluralize(parts, "part"), pluralize(output.columns.len(), "column"));
                Err(Diagnostic::typing(
                    first.span.to(last.span),
                    format!("`{name}` has {parts}, and is given {columns}"),
                ))
            }
            _ => Ok(()),
        }
    }

    fn expect_new_output(&mut self, name: &str, span: Span) -> Fallible<()> {
        self.consume_fuel(self.builder.pipeline.outputs.len() / 16, span)?;
        let has_name = |output: &&Output| {
            let table = output.name.rsplit_once('.').filter(|_| output.role == OutputRole::Column);
            output.name == name || table.is_some_and(|(table, _)| table == name)
        };
        let Some(first) = self.builder.pipeline.outputs.iter().find(has_name) else { return Ok(()) };
        let hint = if first.span.to(span) == first.span {
            "give each column a name of its own, other than `rows`".to_owned()
        } else {
            format!("for other extents, give it a second name: `other = {name}`")
        };
        Err(Diagnostic::name(span, format!("`{name}` is already an output"))
            .label(first.span, "here")
            .hint(hint)
            .into())
    }

    fn push_output(&mut self, name: String, span: Span, func: FuncId, extents: Vec<ExprId>, role: OutputRole) {
        let pipeline = &mut self.builder.pipeline;
        pipeline.outputs.push(Output { name, span, func, ty: pipeline.funcs[func].types[0], extents, role });
    }

    /// A Func that holds one part of `func`.
    fn part_of(&mut self, func: FuncId, component: usize, name: &str, span: Span) -> Fallible<FuncId> {
        let pipeline = &self.builder.pipeline;
        let ty = pipeline.funcs[func].types[component];
        let names: Vec<String> = pipeline.funcs[func].vars.iter().map(|&var| pipeline.vars[var].name.clone()).collect();
        let vars: Vec<VarId> = names.into_iter().map(|name| self.builder.new_var(name, span)).collect();
        let args = vars.iter().map(|&var| self.builder.push(ExprKind::Var(var), Type::I32, span)).collect();
        let value = self.builder.push(ExprKind::Call { func, args, component }, ty, span);
        Ok(self.builder.define((name, span), vars, &Operand::typed(value, span).into(), span)?)
    }

    /// A Func that holds `rows`, and fails the run unless that is from 0 to `room`.
    fn row_count(&mut self, table: &str, rows: &'s Expr<'s>, room: ExprId, env: Env) -> Fallible<FuncId> {
        let (written, span, builder) = (self.operand(rows, env)?, rows.span, &mut self.builder);
        let ty = builder.type_of(written);
        if !ty.is_integer() {
            return Err(
                Diagnostic::typing(span, format!("a count of rows must be an integer, and this is `{ty}`")).into()
            );
        }
        let mut count = builder.materialize(written)?;
        // Anything but a plain call gets a Func of its own, which a schedule and the printer can treat as any other.
        if !matches!(&builder.pipeline.exprs[count].kind, ExprKind::Call { args, .. } if args.is_empty()) {
            let func = builder.define((&format!("{table}.count"), span), vec![], &written.into(), span)?;
            count = builder.push(ExprKind::Call { func, args: vec![], component: 0 }, ty, span);
        }
        let mut cast = |expr: ExprId, to: Type| match builder.pipeline.exprs[expr].ty {
            own if own == to => expr,
            _ => builder.push(ExprKind::Cast(expr), to, span),
        };
        let (wide, wide_room, value) = (cast(count, Type::I64), cast(room, Type::I64), cast(count, Type::I32));
        let zero = builder.push_scalar(Scalar::from_i64(Type::I64, 0), span);
        let [below, above] =
            [[wide, zero], [wide_room, wide]].map(|[a, b]| builder.push_binary(BinaryOp::Lt, a, b, span));
        let when = builder.push_binary(BinaryOp::Or, below, above, span);
        let message = vec![
            MessagePart::Text(format!("`{table}` has")),
            MessagePart::Value(count),
            MessagePart::Text("rows, and its `output` statement has room for".into()),
            MessagePart::Value(room),
        ];
        let checked =
            builder.push(ExprKind::Report { kind: ReportKind::Failure, when, value, message }, Type::I32, span);
        Ok(builder.define((&format!("{table}.rows"), span), vec![], &Operand::typed(checked, span).into(), span)?)
    }
}
