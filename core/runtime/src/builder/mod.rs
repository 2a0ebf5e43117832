//! Pipelines built in Rust, with the same meaning and the same checks as those written as text.
//!
//! A [`Builder`] takes statements in the order that a `.tin` file would. No method fails or panics: mistakes come
//! back from [`Builder::build`].
//!
//! ```
//! use tintype_runtime::builder::{Boundary, Builder, Var, over, sum};
//! use tintype_runtime::{Error, Type};
//!
//! let [x, y, xi, yi, i] = ["x", "y", "xi", "yi", "i"].map(Var::new);
//! let builder = Builder::new();
//! let (width, height) = (builder.size("W"), builder.size("H"));
//! let img = builder.input("img", Type::F32, (width, height));
//! let amount = builder.param("amount", Type::F32, 1.5).within(0.0..=4.0);
//!
//! let edge = img.with_boundary("edge", Boundary::RepeatEdge);
//! let blur = builder.func("blur", (x, y), sum(edge.at((x + i, y)), over(i, -2..=2)) / 5);
//! let pixel = img.at((x, y));
//! let sharp = builder.func("sharp", (x, y), &pixel + amount * (&pixel - blur.at((x, y))));
//! sharp.output((width, height));
//!
//! sharp.gpu_tile([x, y], [x, y], [xi, yi], [32, 4]);
//! blur.compute_at(sharp, x).gpu_threads([x, y]);
//!
//! let pipeline = builder.build()?;
//! assert!(pipeline.check_schedule().is_empty());
//! assert!(builder.source()?.contains("blur(x, y) = sum(edge(x + i, y) for i in -2..=2) / 5"));
//! # Ok::<(), Error>(())
//! ```

mod convert;
mod declare;
mod domain;
mod expr;
mod func;
mod functions;
mod iterate;
mod operators;
mod schedule;

use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering};

pub use declare::{Input, Param, Size};
pub use domain::{Domain, Range, over, range};
use expr::Origin;
pub use expr::{Expr, Var};
pub use func::{Boundary, Func, Update};
pub use functions::*;
pub use operators::invert;
use rustc_hash::FxHashMap;
pub use schedule::Stage;
use tintype_syntax::unparse::{Program, Statement, Term, check_name};

use crate::{Diagnostic, Error, Pipeline, Prints};

const MAX_ERRORS: usize = 50;

/// Collects the statements of one pipeline. Its handles are `Copy`, and borrow it.
///
/// Names follow the language's rules, and each is used once. With no directive, the compiler schedules everything;
/// with any, the schedule is exactly what is written, unless [`schedule_auto`](Self::schedule_auto) is called.
pub struct Builder {
    /// Distinguishes its expressions from those of other builders.
    id: usize,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    program: Program,
    /// The statements of each `def`, which follows them. They stay where they are, since handles index them.
    def_bodies: Vec<std::ops::Range<usize>>,
    /// The name of each handle.
    names: Vec<String>,
    /// What each name is declared as, in the words of an error message: "a Func".
    descriptions: FxHashMap<String, &'static str>,
    errors: Vec<Diagnostic>,
}

/// An index into [`State::names`].
#[derive(Clone, Copy)]
struct NameId(usize);

impl Default for Builder {
    fn default() -> Self {
        static BUILDERS: AtomicUsize = AtomicUsize::new(0);
        Self { id: BUILDERS.fetch_add(1, Ordering::Relaxed), state: RefCell::default() }
    }
}

impl Builder {
    /// A builder with no statements.
    pub fn new() -> Self {
        Self::default()
    }

    /// Checks the statements so far and makes a pipeline of them. The builder may go on, and build again.
    ///
    /// The spans of its diagnostics, and of all that the pipeline gives later, lie in [`source`](Self::source).
    ///
    /// ```
    /// use tintype_runtime::builder::{Builder, Var};
    /// use tintype_runtime::{Error, Type, render};
    ///
    /// let (builder, x) = (Builder::new(), Var::new("x"));
    /// let img = builder.input("img", Type::U8, 16);
    /// builder.func("bright", x, img.at(x) + 300).output(16);
    ///
    /// let error = builder.build().unwrap_err();
    /// assert_eq!(error.to_string(), "300 doesn't fit `u8`");
    /// assert!(render(&error.diagnostics[0], "built", &builder.source()?).contains("bright(x) = img(x) + 300"));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn build(&self) -> Result<Pipeline, Error> {
        Pipeline::parse(&self.source()?)
    }

    /// The statements so far, as `.tin` text. It fails only for what can't be written, such as a bad name.
    pub fn source(&self) -> Result<String, Error> {
        let state = self.state.borrow();
        // In the text, one would silently shadow the other.
        let clashes = state.program.variables().into_iter().filter_map(|name| {
            let description = state.descriptions.get(&*name)?;
            Some(
                Diagnostic::name(None, format!("`{name}` names both a Var and {description}"))
                    .hint("rename one of them"),
            )
        });
        let diagnostics: Vec<Diagnostic> = state.errors.iter().cloned().chain(clashes).take(MAX_ERRORS).collect();
        if diagnostics.is_empty() {
            Ok(state.nested_program().text()?)
        } else {
            Err(Error { diagnostics, prints: Prints::default() })
        }
    }

    fn report(&self, error: Diagnostic) {
        let errors = &mut self.state.borrow_mut().errors;
        if errors.len() < MAX_ERRORS && !errors.contains(&error) {
            errors.push(error);
        }
    }

    /// Registers a name, which must be valid and new.
    fn declare_name(&self, name: &str, description: &'static str) -> NameId {
        let earlier = self.state.borrow_mut().descriptions.insert(name.to_owned(), description);
        if let Err(error) = check_name(name) {
            self.report(error);
        } else if let Some(earlier) = earlier {
            let error = Diagnostic::name(None, format!("`{name}` is already defined, as {earlier}"));
            self.report(error.hint("a name is defined once, so choose another"));
        }
        let names = &mut self.state.borrow_mut().names;
        names.push(name.to_owned());
        NameId(names.len() - 1)
    }

    fn name(&self, id: NameId) -> String {
        self.state.borrow().names[id.0].clone()
    }

    /// An expression that is just this name.
    fn reference(&self, id: NameId) -> Expr {
        Expr::from_term(Term::atom(self.name(id)), Origin::Builder(self.id))
    }

    /// Unwraps an expression for use in a statement, and reports it if it is invalid or belongs to another builder.
    fn term_of(&self, expr: impl Into<Expr>) -> Term {
        let expr = expr.into();
        self.check_origin(expr.origin);
        expr.term
    }

    /// Like [`term_of`](Self::term_of), for a list.
    fn terms_of(&self, list: impl Into<Expr>) -> Vec<Term> {
        list.into().items().map(|item| self.term_of(item)).collect()
    }

    fn check_origin(&self, origin: Origin) {
        if let Origin::Invalid(error) = origin.and(Origin::Builder(self.id)) {
            self.report(Diagnostic::clone(&error));
        }
    }

    /// Returns the statement's index.
    fn push(&self, statement: Statement) -> usize {
        let statements = &mut self.state.borrow_mut().program.statements;
        statements.push(statement);
        statements.len() - 1
    }

    fn edit_statement(&self, statement: usize, change: impl FnOnce(&mut Statement)) {
        change(&mut self.state.borrow_mut().program.statements[statement]);
    }
}
