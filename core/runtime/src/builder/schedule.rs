//! The directives, with Halide's names and order of arguments. Most of the methods are generated from the table of
//! directives.

use tintype_ir::{DirectiveSpec, Primitive};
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

/// The Rust type of each kind of argument.
macro_rules! parameter_type {
    (Func, $b:lifetime) => { impl Into<Stage<$b>> };
    (Host, $b:lifetime) => { impl Into<Stage<$b>> };
    (Loops, $b:lifetime) => { impl IntoIterator<Item = Var> };
    (Number, $b:lifetime) => { impl Into<Expr> };
    (OutputIndex, $b:lifetime) => { usize };
    (ReductionIndex, $b:lifetime) => { usize };
    ($one_loop:ident, $b:lifetime) => { Var };
}

/// The arguments that a parameter's value is written as.
macro_rules! arguments {
    (Func, $stage:ident, $value:ident) => {
        [$stage.func_argument($value.into())]
    };
    (Host, $stage:ident, $value:ident) => {
        [$stage.func_argument($value.into())]
    };
    (Loops, $stage:ident, $value:ident) => {
        $value.into_iter().map(|var| $stage.loop_argument(var))
    };
    (Number, $stage:ident, $value:ident) => {
        [$stage.number_argument($value.into())]
    };
    (OutputIndex, $stage:ident, $value:ident) => {
        [Argument::Number(Term::atom($value))]
    };
    (ReductionIndex, $stage:ident, $value:ident) => {
        [$stage.reduction_argument($value)]
    };
    ($one_loop:ident, $stage:ident, $value:ident) => {
        [$stage.loop_argument($value)]
    };
}

macro_rules! define_methods {
    ($(
        $(#[doc = $doc:literal])+
        $variant:ident = $method:ident($($parameter:ident: $kind:ident),*) $(-> $returned:ident)?,
        $effect:ident, $name:literal($example:literal);
    )+) => {
        impl<'b> Stage<'b> {$(
            $(#[doc = $doc])+
            #[doc = concat!("\nIn a `.tin` file: `", $name, "(", $example, ")`.")]
            pub fn $method(self, $($parameter: parameter_type!($kind, 'b)),*) -> Self {
                let args = std::iter::empty()$(.chain(arguments!($kind, self, $parameter)))*;
                self.record(Primitive::$variant.spec(), args.collect())
            }
        )+}
    };
}

tintype_ir::for_each_directive!(define_methods);

impl<'b> Stage<'b> {
    /// Splits each of two or three loops, and puts the inner ones inside. `outer` may repeat `whole`.
    pub fn tile<const N: usize>(
        self,
        whole: [Var; N],
        outer: [Var; N],
        inner: [Var; N],
        sizes: impl Into<Expr>,
    ) -> Self {
        self.record_tile(&DirectiveSpec::TILE, [whole, outer, inner], sizes.into())
    }

    /// Like [`tile`](Self::tile), of one to three loops, with `outer` as blocks and `inner` as threads.
    pub fn gpu_tile<const N: usize>(
        self,
        whole: [Var; N],
        outer: [Var; N],
        inner: [Var; N],
        sizes: impl Into<Expr>,
    ) -> Self {
        self.record_tile(&DirectiveSpec::GPU_TILE, [whole, outer, inner], sizes.into())
    }

    /// The Func's update with this number, from 0.
    pub fn update(self, number: usize) -> Self {
        Self { index: number.saturating_add(1), ..self }
    }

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

    fn number_argument(self, number: Expr) -> Argument {
        Argument::Number(self.builder.term_of(number))
    }

    /// A reduction's number depends on where the text puts it, so it is identified by its term where that is known.
    fn reduction_argument(self, number: usize) -> Argument {
        self.find_reduction(number).map_or(Argument::Number(Term::atom(number)), Argument::Reduction)
    }

    fn record_tile<const N: usize>(self, spec: &'static DirectiveSpec, loops: [[Var; N]; 3], sizes: Expr) -> Self {
        let sizes: Vec<Expr> = sizes.items().collect();
        // Another count might be read as the short form of the directive.
        if sizes.len() != N {
            let message = format!("`{}` takes as many sizes as loops to split: {N}, not {}", spec.name, sizes.len());
            self.builder.report(Diagnostic::schedule(None, message));
        }
        let loops = loops.into_iter().flatten().map(|var| self.loop_argument(var));
        self.record(spec, loops.chain(sizes.into_iter().map(|size| self.number_argument(size))).collect())
    }

    /// Gives the stage with which the chain goes on.
    fn record(self, spec: &'static DirectiveSpec, args: Vec<Argument>) -> Self {
        let directive = Directive { func: self.subject(), stage: self.index, spec, args };
        let mut state = self.builder.state.borrow_mut();
        let directives = &mut state.program.schedule.get_or_insert_default().directives;
        directives.push(directive);
        if spec.returns_func() { Self { owner: Owner::Returned(directives.len() - 1), index: 0, ..self } } else { self }
    }
}
