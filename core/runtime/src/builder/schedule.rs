//! The directives, with Halide's names and order of arguments.

use tintype_syntax::unparse::{Argument, Directive, Statement, Subject, Term, TermKind, check_name};

use super::expr::Origin;
use super::{Builder, Expr, NameId, Var};
use crate::Diagnostic;

/// A Func's first definition or one of its updates, to be scheduled. Each directive returns it, for chaining.
///
/// ```
/// use tintype_runtime::builder::{Builder, Var, range};
/// use tintype_runtime::Type;
///
/// let [i, lane, step, part] = ["i", "lane", "step", "part"].map(Var::new);
/// let builder = Builder::new();
/// let count = builder.size("N");
/// let data = builder.input("data", Type::I32, count);
/// let total = builder.func("total", (), 0).output(());
/// total.add_assign((), data.at(i)).over(i, range(0, count));
///
/// let partial = total.update(0).split(i, step, lane, 64).rfactor(lane, part);
/// partial.compute_root().update(0).gpu_threads([part]);
/// assert!(builder.build().unwrap().check_schedule().is_empty());
/// ```
#[derive(Clone, Copy)]
pub struct Stage<'b> {
    pub(super) builder: &'b Builder,
    owner: Owner,
    /// 0 for the first definition, `n + 1` after `update(n)`.
    index: usize,
}

#[derive(Clone, Copy)]
enum Owner {
    Named(NameId),
    /// By the directive at this index.
    Returned(usize),
}

impl Builder {
    /// `schedule auto`: the directives are kept, and the compiler decides the rest.
    pub fn schedule_auto(&self) {
        self.state.borrow_mut().program.schedule.get_or_insert_default().auto = true;
    }
}

impl<'b> Stage<'b> {
    /// Computes the Func in kernels of its own.
    pub fn compute_root(self) -> Self {
        self.direct("compute_root", [])
    }

    /// Computes the Func wherever it is called.
    pub fn compute_inline(self) -> Self {
        self.direct("compute_inline", [])
    }

    /// Computes the Func inside the loop `var` of `host`.
    pub fn compute_at(self, host: impl Into<Stage<'b>>, var: Var) -> Self {
        self.direct("compute_at", [self.func_argument(host.into()), self.loop_argument(var)])
    }

    /// Keeps the Func's values outside all loops.
    pub fn store_root(self) -> Self {
        self.direct("store_root", [])
    }

    /// Keeps the Func's values inside the loop `var` of `host`. Outside where they are computed, they slide.
    pub fn store_at(self, host: impl Into<Stage<'b>>, var: Var) -> Self {
        self.direct("store_at", [self.func_argument(host.into()), self.loop_argument(var)])
    }

    /// Replaces a loop with two, of which `inner` has `factor` steps.
    pub fn split(self, whole: Var, outer: Var, inner: Var, factor: impl Into<Expr>) -> Self {
        self.of_loops("split", [whole, outer, inner], [factor.into()])
    }

    /// Splits each of two or three loops, and puts the inner ones inside. `outer` may repeat `whole`.
    pub fn tile<const N: usize>(
        self,
        whole: [Var; N],
        outer: [Var; N],
        inner: [Var; N],
        sizes: impl Into<Expr>,
    ) -> Self {
        self.tiled("tile", [whole, outer, inner], sizes.into())
    }

    /// Like [`tile`](Self::tile), of one to three loops, with `outer` as blocks and `inner` as threads.
    pub fn gpu_tile<const N: usize>(
        self,
        whole: [Var; N],
        outer: [Var; N],
        inner: [Var; N],
        sizes: impl Into<Expr>,
    ) -> Self {
        self.tiled("gpu_tile", [whole, outer, inner], sizes.into())
    }

    /// Replaces two loops with one.
    pub fn fuse(self, inner: Var, outer: Var, fused: Var) -> Self {
        self.of_loops("fuse", [inner, outer, fused], [])
    }

    /// Orders these loops, innermost first.
    pub fn reorder(self, vars: impl IntoIterator<Item = Var>) -> Self {
        self.of_loops("reorder", vars, [])
    }

    /// Writes out each step of a loop.
    pub fn unroll(self, var: Var) -> Self {
        self.of_loops("unroll", [var], [])
    }

    /// `unroll(var, factor)`: splits a loop and unrolls the inner part.
    pub fn unroll_by(self, var: Var, factor: impl Into<Expr>) -> Self {
        self.of_loops("unroll", [var], [factor.into()])
    }

    /// Gives a loop wide loads and stores.
    pub fn vectorize(self, var: Var) -> Self {
        self.of_loops("vectorize", [var], [])
    }

    /// `vectorize(var, lanes)`: splits a loop and vectorizes the inner part.
    pub fn vectorize_by(self, var: Var, lanes: impl Into<Expr>) -> Self {
        self.of_loops("vectorize", [var], [lanes.into()])
    }

    /// Spreads these loops over workgroups.
    pub fn gpu_blocks(self, vars: impl IntoIterator<Item = Var>) -> Self {
        self.of_loops("gpu_blocks", vars, [])
    }

    /// Spreads these loops over the threads of a workgroup.
    pub fn gpu_threads(self, vars: impl IntoIterator<Item = Var>) -> Self {
        self.of_loops("gpu_threads", vars, [])
    }

    /// Runs the whole stage on one thread.
    pub fn gpu_single_thread(self) -> Self {
        self.direct("gpu_single_thread", [])
    }

    /// Has the workgroup's threads compute one tile together, for a Func that is computed inside a thread loop.
    pub fn gpu_share(self) -> Self {
        self.direct("gpu_share", [])
    }

    /// Starts the Func's loads a round ahead of the serial loop that it is computed at.
    pub fn gpu_prefetch(self) -> Self {
        self.direct("gpu_prefetch", [])
    }

    /// The Func's update with this number, from 0.
    pub fn update(self, number: usize) -> Self {
        Self { index: number.saturating_add(1), ..self }
    }

    /// Lets the steps of an update run in parallel, with atomic operations.
    pub fn atomic(self) -> Self {
        self.direct("atomic", [])
    }

    /// Returns a new Func of partial results, one for each step of `kept`, which becomes its last variable `var`.
    pub fn rfactor(self, kept: Var, var: Var) -> Stage<'b> {
        self.returning("rfactor", vec![self.loop_argument(kept), self.loop_argument(var)])
    }

    /// Has an update that sweeps its Func evaluate the first definition itself.
    pub fn inline_definition(self) -> Self {
        self.direct("inline_definition", [])
    }

    /// Runs a running sum, product, minimum or maximum in blocks of `steps`, and returns the Func of their totals.
    pub fn scan(self, steps: impl Into<Expr>) -> Stage<'b> {
        self.returning("scan", vec![Argument::Number(self.builder.term_of(steps.into()))])
    }

    /// `output(number)`: returns the copy of the Func that is the output with this number, from 0.
    pub fn output_copy(self, number: usize) -> Stage<'b> {
        self.returning("output", vec![Argument::Number(Term::atom(number))])
    }

    /// `in(reader)`: returns a wrapper that stages the Func or the input for one reader.
    pub fn in_(self, reader: impl Into<Stage<'b>>) -> Stage<'b> {
        self.returning("in", vec![self.func_argument(reader.into())])
    }

    /// `in()`: returns a wrapper for all readers.
    pub fn in_all(self) -> Stage<'b> {
        self.returning("in", vec![])
    }

    /// Returns one of the Func's reductions, as a Func with one update. They count from 0, in the order written.
    pub fn reduction(self, number: usize) -> Stage<'b> {
        let argument = self.find_reduction(number).map_or(Argument::Number(Term::atom(number)), Argument::Reduction);
        self.returning("reduction", vec![argument])
    }

    /// Fixes the region computed in one dimension.
    pub fn bound(self, var: Var, min: impl Into<Expr>, extent: impl Into<Expr>) -> Self {
        self.of_loops("bound", [var], [min.into(), extent.into()])
    }

    /// Orders these dimensions in memory, innermost first.
    pub fn reorder_storage(self, vars: impl IntoIterator<Item = Var>) -> Self {
        self.of_loops("reorder_storage", vars, [])
    }
}

impl<'b> Stage<'b> {
    pub(super) fn first(builder: &'b Builder, name: NameId) -> Self {
        Self { builder, owner: Owner::Named(name), index: 0 }
    }

    fn subject(self) -> Subject {
        match self.owner {
            Owner::Named(name) => Subject::Named(self.builder.name(name)),
            Owner::Returned(by) => Subject::Returned(by),
        }
    }

    fn func_argument(self, func: Stage<'_>) -> Argument {
        self.builder.check_origin(Origin::Builder(func.builder.id));
        Argument::Func(func.subject())
    }

    fn loop_argument(self, var: Var) -> Argument {
        if let Err(error) = var.name().split('.').try_for_each(check_name) {
            self.builder.report(error);
        }
        Argument::Loop(var.name().to_owned())
    }

    fn find_reduction(self, number: usize) -> Option<Term> {
        let Subject::Named(name) = self.subject() else { return None };
        let state = self.builder.state.borrow();
        let stages = state.program.statements.iter().filter_map(|statement| match statement {
            Statement::Assign(stage) if stage.func == name => Some(stage),
            _ => None,
        });
        let terms = stages.flat_map(|stage| Term::reachable(stage.roots()));
        terms.filter(|term| matches!(term.kind(), TermKind::Reduction(..))).nth(number).cloned()
    }

    fn tiled<const N: usize>(self, name: &'static str, loops: [[Var; N]; 3], sizes: Expr) -> Self {
        let sizes: Vec<Expr> = sizes.items().collect();
        // Another count might be read as the short form of the directive.
        if sizes.len() != N {
            let message = format!("`{name}` takes as many sizes as loops to split: {N}, not {}", sizes.len());
            self.builder.report(Diagnostic::schedule(None, message));
        }
        self.of_loops(name, loops.into_iter().flatten(), sizes)
    }

    fn of_loops(
        self,
        name: &'static str,
        loops: impl IntoIterator<Item = Var>,
        numbers: impl IntoIterator<Item = Expr>,
    ) -> Self {
        let numbers = numbers.into_iter().map(|number| Argument::Number(self.builder.term_of(number)));
        self.direct(name, loops.into_iter().map(|var| self.loop_argument(var)).chain(numbers))
    }

    fn direct(self, name: &'static str, args: impl IntoIterator<Item = Argument>) -> Self {
        self.record(name, args.into_iter().collect());
        self
    }

    fn returning(self, name: &'static str, args: Vec<Argument>) -> Self {
        Self { builder: self.builder, owner: Owner::Returned(self.record(name, args)), index: 0 }
    }

    /// Gives the directive's index.
    fn record(self, name: &'static str, args: Vec<Argument>) -> usize {
        let directive = Directive { func: self.subject(), stage: self.index, name, args };
        let mut state = self.builder.state.borrow_mut();
        let directives = &mut state.program.schedule.get_or_insert_default().directives;
        directives.push(directive);
        directives.len() - 1
    }
}
