//! Expressions and variables. They are tied to a builder only once they refer to one of its declarations.

use std::sync::Arc;

use tintype_syntax::unparse::{Term, TermKind, Variable, check_name};

use crate::Diagnostic;

/// Bounds the recursion when a term is dropped. It is twice the front end's limit, so that users usually get that
/// error.
const MAX_DEPTH: usize = 2000;

/// A value of the language, which is cheap to clone. Operators take it by value or by reference.
///
/// Whatever takes an `impl Into<Expr>` also takes:
/// - a [`Var`], a [`Size`](super::Size) or a [`Param`](super::Param);
/// - a Rust number, which is an untyped constant whatever its Rust type, or a `bool`;
/// - a tuple, an array or a `Vec` of any of these, as a list of arguments or as a tuple value;
/// - a string, in the message of a `print` or a `require`.
///
/// ```
/// use tintype_runtime::builder::{Builder, Expr, Var, select};
///
/// let (builder, x) = (Builder::new(), Var::new("x"));
/// let square: Expr = x * x;
/// let pair = builder.func("pair", x, (1 + &square, select(square.lt(9) & x.ne(0), 0.5, -1)));
/// builder.func("second", x, pair.at(x).part(1)).output(4);
/// assert!(builder.build().is_ok());
/// ```
#[derive(Clone)]
#[must_use = "an expression does nothing until a statement uses it"]
pub struct Expr {
    pub(super) term: Term,
    pub(super) origin: Origin,
}

/// Which builders may use an expression.
#[derive(Clone, Default)]
pub(super) enum Origin {
    #[default]
    Anywhere,
    /// Only in the builder with this id.
    Builder(usize),
    /// None: it is invalid, and the error is reported when a statement uses it.
    Invalid(Arc<Diagnostic>),
}

impl Origin {
    pub fn and(self, other: Origin) -> Origin {
        match (self, other) {
            (invalid @ Origin::Invalid(_), _) | (_, invalid @ Origin::Invalid(_)) => invalid,
            (Origin::Builder(first), Origin::Builder(second)) if first != second => {
                let error =
                    Diagnostic::argument(None, "a Func, input, param or size of one builder is used in another");
                Origin::Invalid(error.hint("declare it in each builder that uses it").into())
            }
            (Origin::Anywhere, known) | (known, _) => known,
        }
    }
}

impl Expr {
    /// One part of a tuple: `e[index]`.
    pub fn part(&self, index: usize) -> Expr {
        match (self.term.kind(), self.term.operands().get(index)) {
            (TermKind::Tuple, Some(component)) => Self::from_term(component.clone(), self.origin.clone()),
            _ => Self::new(TermKind::Component(index), [self.clone()]),
        }
    }

    pub(super) fn new(kind: TermKind, operands: impl IntoIterator<Item = Expr>) -> Self {
        let (terms, origins): (Vec<Term>, Vec<Origin>) = operands.into_iter().map(|it| (it.term, it.origin)).unzip();
        Self::from_term(Term::new(kind, terms), origins.into_iter().fold(Origin::Anywhere, Origin::and))
    }

    pub(super) fn from_term(term: Term, origin: Origin) -> Self {
        if term.depth() <= MAX_DEPTH {
            return Self { term, origin };
        }
        let message = format!("an expression has more than {MAX_DEPTH} operations that each need the one before");
        Self::invalid(Diagnostic::limit(None, message).hint("use a reduction such as `sum`, or Funcs for the steps"))
    }

    pub(super) fn invalid(error: Diagnostic) -> Self {
        Self { term: Term::atom(0), origin: Origin::Invalid(error.into()) }
    }

    /// The part of a tuple that `index` picks at run time; out of range, the last.
    pub fn part_at(&self, index: impl Into<Expr>) -> Expr {
        Self::new(TermKind::Element, [self.clone(), index.into()])
    }

    /// As a list: a tuple's parts, or else the one value.
    pub(super) fn items(self) -> impl Iterator<Item = Expr> {
        let terms =
            if let TermKind::Tuple = self.term.kind() { self.term.operands().to_vec() } else { vec![self.term] };
        terms.into_iter().map(move |term| Self { term, origin: self.origin.clone() })
    }
}

/// A Func's variable, a `for` name or a loop of a schedule. As in Halide, two of one name are the same.
#[derive(Clone, Copy, Debug)]
pub struct Var(&'static str);

impl Var {
    /// In a directive, `"x.lane"` is the inner loop that `vectorize_by` or `unroll_by` splits from `x`.
    pub const fn new(name: &'static str) -> Self {
        Self(name)
    }

    /// The name that it was given.
    pub const fn name(self) -> &'static str {
        self.0
    }

    pub(super) fn variable(self) -> (Variable, Origin) {
        let origin = check_name(self.0).map_or_else(|error| Origin::Invalid(error.into()), |()| Origin::Anywhere);
        (Variable { name: self.0.into(), serial: 0 }, origin)
    }
}
