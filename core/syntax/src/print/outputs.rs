//! The `output` statements, and the aliases that preserve the outputs' names.

use rustc_hash::FxHashSet;
use tintype_ir::Output;

use super::Printer;
use crate::unparse::{Statement, Term};

impl Printer<'_> {
    pub(super) fn outputs(&mut self) {
        let outputs = &self.pipeline.outputs;
        let mut defined: FxHashSet<String> = self.func_names.iter().cloned().collect();
        // Plain names first: if both `half` and `half.dy` are outputs, `half` must be bound to its own Func.
        let (members, plain): (Vec<&Output>, Vec<&Output>) = outputs.iter().partition(|it| it.name.contains('.'));
        for output in plain.into_iter().chain(members) {
            let head = output.name.split('.').next().unwrap_or_default();
            if defined.insert(head.to_owned()) {
                let func = Term::atom(&self.func_names[output.func.index()]);
                self.statements.push(Statement::Alias(head.to_owned(), func));
            }
        }
        for output in outputs {
            self.bind_member_path(output);
            let extents = self.terms().integers(&output.extents);
            self.statements.push(Statement::Output(output.name.clone(), extents));
        }
    }

    /// Makes the path `head.a.b` resolve to the output's Func, using blocks: their names become members of their
    /// result.
    fn bind_member_path(&mut self, output: &Output) {
        let func = &self.func_names[output.func.index()];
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
