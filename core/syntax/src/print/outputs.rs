//! The `output` statements, and the aliases that preserve the outputs' names.

use rustc_hash::FxHashSet;
use tintype_ir::{ExprId, ExprKind, FuncId, MessagePart, Output, OutputGroup, OutputRole, Pipeline};

use super::Printer;
use crate::unparse::{Statement, Term};

/// The column or the count of rows for which an `output` statement made `func`. Printing that statement makes it again.
pub(super) fn implied_by(pipeline: &Pipeline, func: FuncId) -> Option<&Output> {
    pipeline.outputs.iter().find(|output| output.role != OutputRole::Array && output.func == func)
}

/// The Func that the group's statement names.
pub(super) fn func_of(pipeline: &Pipeline, group: &OutputGroup) -> FuncId {
    let first = &pipeline.outputs[group.columns.start];
    match (first.role == OutputRole::Column).then(|| definition(pipeline, first)) {
        Some(&ExprKind::Call { func, .. }) => func,
        _ => first.func,
    }
}

/// The count as it was written, which is the first value in the message of its check.
fn written_rows(pipeline: &Pipeline, group: &OutputGroup) -> Option<ExprId> {
    let ExprKind::Report { message, .. } = definition(pipeline, &pipeline.outputs[group.rows?]) else { return None };
    message.iter().find_map(|part| if let MessagePart::Value(count) = *part { Some(count) } else { None })
}

fn definition<'p>(pipeline: &'p Pipeline, output: &Output) -> &'p ExprKind {
    &pipeline.exprs[pipeline.funcs[output.func].stages[0].values[0]].kind
}

impl Printer<'_> {
    pub(super) fn outputs(&mut self) {
        let (pipeline, outputs) = (self.pipeline, self.pipeline.output_groups());
        let mut defined: FxHashSet<String> = self.func_names.iter().cloned().collect();
        // Plain names first: if both `half` and `half.dy` are outputs, `half` must be bound to its own Func.
        let (members, plain): (Vec<_>, Vec<_>) = outputs.iter().partition(|it| it.name.contains('.'));
        for output in plain.into_iter().chain(members) {
            let head = output.name.split('.').next().unwrap_or_default();
            if defined.insert(head.to_owned()) {
                let func = Term::atom(&self.func_names[func_of(pipeline, output).index()]);
                self.statements.push(Statement::Alias(head.to_owned(), func));
            }
        }
        for output in outputs {
            self.bind_member_path(&output);
            let extents = self.terms().integers(&pipeline.outputs[output.columns.start].extents);
            let rows = written_rows(pipeline, &output).map(|rows| self.terms().integers(&[rows]).remove(0));
            let named = output.columns.filter(|&index| pipeline.outputs[index].role == OutputRole::Column);
            let columns = named.map(|index| pipeline.column_name(index).to_owned()).collect();
            self.statements.push(Statement::OutputTable { name: output.name, extents, columns, rows });
        }
    }

    /// Makes the path `head.a.b` resolve to the output's Func, using blocks: their names become members of their
    /// result.
    fn bind_member_path(&mut self, output: &OutputGroup) {
        let func = &self.func_names[func_of(self.pipeline, output).index()];
        let mut steps = output.name.split('.');
        let mut owner = steps.next().unwrap_or_default();
        for member in steps {
            let result = self.names.fresh("owner");
            let body = vec![
                Statement::Let(result.clone(), Term::atom(owner)),
                Statement::Alias(member.to_owned(), Term::atom(func)),
            ];
            self.statements.push(Statement::Block { name: self.names.fresh("path"), body, result });
            owner = func;
        }
    }
}
