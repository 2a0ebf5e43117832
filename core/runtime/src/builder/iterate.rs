//! `iterate` and `iterate_until`, with closures for their `def`s.

use tintype_syntax::unparse::{Argument, Program, Statement, Subject, TermKind};

use super::{Builder, Expr, Func, Range, State};

impl<'b> Func<'b> {
    /// The Func that `rounds` steps make of this one, stored over `ranges`. `step` is called once, with the state and the
    /// number of the round. The Funcs that it defines can be scheduled later, but only it may call or update them.
    ///
    /// ```
    /// use tintype_runtime::builder::{Builder, Var};
    ///
    /// let (builder, x) = (Builder::new(), Var::new("x"));
    /// let ramp = builder.func("ramp", x, x);
    /// ramp.iterate("grown", 10, [0..4], |u, round| builder.func("next", x, u.at(x) + round)).output(4);
    /// assert!(builder.source().unwrap().contains("grown = iterate(grown_step, ramp, 10, 0..4)"));
    /// assert!(builder.build().is_ok());
    /// ```
    pub fn iterate(
        self,
        name: &str,
        rounds: impl Into<Expr>,
        ranges: impl IntoIterator<Item: Into<Range>>,
        step: impl FnOnce(Func<'b>, Expr) -> Func<'b>,
    ) -> Func<'b> {
        let args = vec![self.builder.step(name, step), self.builder.reference(self.name), rounds.into()];
        self.builder.iteration(name, "iterate", args, ranges)
    }

    /// Like [`iterate`](Self::iterate), and ends with the first round for which `done(old, new)` is true.
    pub fn iterate_until(
        self,
        name: &str,
        rounds: impl Into<Expr>,
        ranges: impl IntoIterator<Item: Into<Range>>,
        step: impl FnOnce(Func<'b>, Expr) -> Func<'b>,
        done: impl FnOnce(Func<'b>, Func<'b>) -> Expr,
    ) -> Func<'b> {
        let (builder, verdict) = (self.builder, format!("{name}_verdict"));
        let body = |[old, new]: [Func<'b>; 2]| builder.func(&verdict, (), done(old, new));
        let step = builder.step(name, step);
        let done = builder.def([name, "done"], ["old", "new"], &format!("{name}.done"), body);
        builder.iteration(name, "iterate_until", vec![done, step, builder.reference(self.name), rounds.into()], ranges)
    }
}

impl State {
    /// The program, with each `def`'s statements inside it. Declarations stay at the top level.
    pub(super) fn nested_program(&self) -> Program {
        let mut statements: Vec<Option<Statement>> = self.program.statements.iter().cloned().map(Some).collect();
        for range in &self.def_bodies {
            let (before, after) = statements.split_at_mut(range.end);
            if let Some(Statement::Def { body, .. }) = &mut after[0] {
                let is_inner = |statement: &mut Statement| !matches!(statement, Statement::Declare(_));
                body.extend(before[range.start..].iter_mut().filter_map(|statement| statement.take_if(is_inner)));
            }
        }
        Program { statements: statements.into_iter().flatten().collect(), ..self.program.clone() }
    }
}

impl Builder {
    fn step<'b>(&'b self, name: &str, step: impl FnOnce(Func<'b>, Expr) -> Func<'b>) -> Expr {
        self.def([name, "step"], ["state", "round"], name, |[state, round]| step(state, self.reference(round.name)))
    }

    /// Makes a `def` of the statements that `body` adds. A schedule then reaches their Funcs by way of `path`.
    fn def<'b>(
        &'b self,
        [owner, name]: [&str; 2],
        params: [&str; 2],
        path: &str,
        body: impl FnOnce([Func<'b>; 2]) -> Func<'b>,
    ) -> Expr {
        let declare = |suffix: &str| self.declare_name(&format!("{owner}_{suffix}"), "a part of an iteration");
        let (name, params) = (declare(name), params.map(declare));
        let (first_name, first_statement) = (params[1].0 + 1, self.state.borrow().program.statements.len());
        let result = self.name(body(params.map(|param| Func::named(self, param))).name);
        let (text, params) = (self.name(name), params.map(|param| self.name(param)).into());

        let mut guard = self.state.borrow_mut();
        let state = &mut *guard;
        let body = &state.program.statements[first_statement..];
        let is_inner = |name: &str| {
            let head = name.split('.').next();
            body.iter().any(|statement| match statement {
                Statement::Assign(stage) => Some(&*stage.func) == head,
                Statement::Alias(alias, _) => Some(&**alias) == head,
                _ => false,
            })
        };
        let directives = state.program.schedule.iter_mut().flat_map(|schedule| &mut schedule.directives);
        let subjects = directives.flat_map(|directive| {
            let args =
                directive.args.iter_mut().filter_map(|arg| if let Argument::Func(it) = arg { Some(it) } else { None });
            args.chain([&mut directive.func])
        });
        let scheduled =
            subjects.filter_map(|subject| if let Subject::Named(name) = subject { Some(name) } else { None });
        for inner in scheduled.chain(&mut state.names[first_name..]).filter(|name| is_inner(name)) {
            *inner = format!("{path}.{inner}");
        }
        state.def_bodies.push(first_statement..state.program.statements.len());
        state.program.statements.push(Statement::Def { name: text, params, body: Vec::new(), result });
        drop(guard);
        self.reference(name)
    }

    fn iteration(
        &self,
        name: &str,
        builtin: &'static str,
        args: Vec<Expr>,
        ranges: impl IntoIterator<Item: Into<Range>>,
    ) -> Func<'_> {
        let args = args.into_iter().chain(ranges.into_iter().map(|range| range.into().0));
        let call = self.term_of(Expr::new(TermKind::Builtin(builtin), args));
        self.push(Statement::Alias(name.to_owned(), call));
        Func::named(self, self.declare_name(name, "a Func"))
    }
}
