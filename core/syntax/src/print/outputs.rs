//! The `output` statements, and the second names that let each output keep its own.

use rustc_hash::FxHashSet;

use super::Printer;
use crate::write::{Statement, Term};
use tintype_ir::Output;

impl Printer<'_> {
    pub(super) fn outputs(&mut self) {
        let outputs = &self.pipeline.outputs;
        let mut defined: FxHashSet<String> = self.func_names.iter().cloned().collect();
        // `half` may be an output besides leading to `half.dy`, and then it has to be the right Func.
        let (members, plain): (Vec<&Output>, Vec<&Output>) = outputs.iter().partition(|it| it.name.contains('.'));
        for output in plain.into_iter().chain(members) {
            let head = output.name.split('.').next().unwrap_or_default();
            if defined.insert(head.to_owned()) {
                let func = Term::word(&self.func_names[output.func.index()]);
                self.statements.push(Statement::Name(head.to_owned(), func));
            }
        }
        for output in outputs {
            self.lay_path(output);
            let extents = self.terms().integers(&output.extents);
            self.statements.push(Statement::Output(output.name.clone(), extents));
        }
    }

    /// Makes `head.a.b` lead to the output's Func: the names in a block become members of the Func that it returns.
    fn lay_path(&mut self, output: &Output) {
        let func = &self.func_names[output.func.index()];
        let mut steps = output.name.split('.');
        let mut owner = steps.next().unwrap_or_default();
        for member in steps {
            let result = self.names.fresh("owner");
            let body = vec![
                Statement::Let(result.clone(), Term::word(owner)),
                Statement::Name(member.to_owned(), Term::word(func)),
            ];
            self.statements.push(Statement::Block { name: self.names.fresh("path"), body, result });
            owner = func;
        }
    }
}
