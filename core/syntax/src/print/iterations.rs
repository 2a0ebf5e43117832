//! An iteration, as the `def`s that hold its Funcs and a call of `iterate`.

use rustc_hash::FxHashSet;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{FuncId, Iteration, IterationId, Source, Task};

use super::Printer;
use crate::unparse::{Assignment, Domain, Statement, Term, TermKind};

impl Printer<'_> {
    /// `prefix` is the path by which a schedule reaches their Funcs.
    pub(super) fn tasks<'t>(
        &mut self,
        tasks: impl IntoIterator<Item = &'t Task>,
        prefix: &str,
    ) -> Result<(), Diagnostic> {
        for task in tasks {
            match *task {
                Task::Func(func) => {
                    let path = (!prefix.is_empty()).then(|| format!("{prefix}{}", self.func_names[func.index()]));
                    path.into_iter().for_each(|path| _ = self.paths.entry(func).or_insert(path));
                    self.func(func);
                }
                Task::Iteration(id, ref round) => self.iteration(id, round, prefix)?,
            }
        }
        Ok(())
    }

    fn iteration(&mut self, id: IterationId, tasks: &[Task], prefix: &str) -> Result<(), Diagnostic> {
        let pipeline = self.pipeline;
        let Iteration { span, rounds, counter, ref carried, done, .. } = pipeline.iterations[id];
        let (Some(it), 1) = (carried.first().filter(|it| it.history.is_none()), carried.len()) else {
            return Err(Diagnostic::unsupported(span, "the gradient of an iteration can't be written out"));
        };
        let name = |printer: &Self, func: FuncId| printer.func_names[func.index()].clone();
        let [first, state, next, result] = [it.first, it.state, it.next, it.result].map(|func| name(self, func));
        self.paths.insert(it.first, format!("{prefix}{result}.first"));

        let (round, step) = (self.names.fresh("round"), self.names.fresh("step"));
        let (func, value) = (name(self, counter), Term::atom(&round));
        let count =
            Statement::Assign(Assignment { func, args: vec![], operator: None, value, domain: Domain::default() });
        let mut body = self.needed_by(it.next, tasks, &format!("{prefix}{result}."))?;
        body.insert(0, count);
        self.statements.push(Statement::Def {
            name: step.clone(),
            params: vec![state.clone(), round],
            body,
            result: next,
        });
        let mut args = vec![Term::atom(step), Term::atom(first)];
        if let Some((done, new)) = done.zip(it.new) {
            let (def, params) = (self.names.fresh("done"), vec![state, name(self, new)]);
            let body = self.needed_by(done, tasks, &format!("{prefix}{result}.done."))?;
            self.statements.push(Statement::Def { name: def.clone(), params, body, result: name(self, done) });
            args.insert(0, Term::atom(def));
        }
        args.extend(self.terms().integers(&[rounds]));
        if let Source::State { extents, .. } = &pipeline.funcs[it.result].source {
            let range = |end| Term::new(TermKind::Range { inclusive: false }, vec![Term::atom(0), end]);
            args.extend(self.terms().integers(extents).into_iter().map(range));
        }
        let call = TermKind::Builtin(if done.is_some() { "iterate_until" } else { "iterate" });
        self.statements.push(Statement::Alias(result, Term::new(call, args)));
        Ok(())
    }

    /// The statements for those of a round's `tasks` that `root` needs, as far back as the round's states.
    fn needed_by(&mut self, root: FuncId, tasks: &[Task], prefix: &str) -> Result<Vec<Statement>, Diagnostic> {
        let pipeline = self.pipeline;
        let (mut needed, mut pending) = (FxHashSet::default(), vec![root]);
        while let Some(func) = pending.pop() {
            if needed.insert(func)
                && (pipeline.funcs[func].is_computed() || pipeline.finished_iteration(func).is_some())
            {
                pending.extend(pipeline.dependencies(func));
            }
        }
        let is_needed = |task: &&Task| match **task {
            Task::Func(func) => needed.contains(&func),
            Task::Iteration(id, _) => needed.contains(&pipeline.iterations[id].carried[0].result),
        };
        let outer = std::mem::take(&mut self.statements);
        self.tasks(tasks.iter().filter(is_needed), prefix)?;
        Ok(std::mem::replace(&mut self.statements, outer))
    }
}
