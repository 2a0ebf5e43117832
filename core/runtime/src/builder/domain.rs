//! Ranges, and the `for` lists that run over them.

use std::ops;

use tintype_syntax::unparse::{self, Term, TermKind};

use super::expr::Origin;
use super::{Expr, Var};

/// A range, made from Rust's `a..b` or `a..=b`, or with [`range`]. In a boundary condition, `..` bounds nothing.
#[derive(Clone)]
pub struct Range(pub(super) Expr);

/// `start..end`, for ends of different Rust types, as in `range(0, width)`.
pub fn range(start: impl Into<Expr>, end: impl Into<Expr>) -> Range {
    Range(Expr::new(TermKind::Range { inclusive: false }, [start.into(), end.into()]))
}

impl Range {
    /// The same values, from the last to the first.
    pub fn rev(self) -> Range {
        Range(Expr::new(TermKind::Builtin("rev"), [self.0]))
    }
}

impl<T: Into<Expr>> From<ops::Range<T>> for Range {
    fn from(ends: ops::Range<T>) -> Self {
        range(ends.start, ends.end)
    }
}

impl<T: Into<Expr>> From<ops::RangeInclusive<T>> for Range {
    fn from(ends: ops::RangeInclusive<T>) -> Self {
        let (start, end) = ends.into_inner();
        Range(Expr::new(TermKind::Range { inclusive: true }, [start.into(), end.into()]))
    }
}

impl From<ops::RangeFull> for Range {
    fn from(_: ops::RangeFull) -> Self {
        Range(Expr::from_term(Term::atom(".."), Origin::Anywhere))
    }
}

/// What a reduction runs over, like Halide's `RDom`: `for i in R, j in R if c`, with the innermost loop first.
///
/// ```
/// use tintype_runtime::builder::{Builder, Var, argmax, over, range};
///
/// let (builder, i, j) = (Builder::new(), Var::new("i"), Var::new("j"));
/// let best = argmax(i * j % 7, over(i, 0..4).over(j, range(1, 9).rev()).when(i.ne(j)));
/// builder.func("best_i", (), best.part(0)).output(());
/// assert!(builder.source().unwrap().contains("argmax(i * j % 7 for i in 0..4, j in rev(1..9) if i != j)[0]"));
/// assert!(builder.build().is_ok());
/// ```
#[derive(Clone)]
pub struct Domain {
    pub(super) written: unparse::Domain,
    pub(super) origin: Origin,
}

/// `for var in range`.
pub fn over(var: Var, range: impl Into<Range>) -> Domain {
    Domain::empty().over(var, range)
}

impl Domain {
    pub(super) fn empty() -> Self {
        Self { written: unparse::Domain::default(), origin: Origin::Anywhere }
    }

    /// Adds a loop outside the others.
    pub fn over(mut self, var: Var, range: impl Into<Range>) -> Self {
        let ((variable, named), Range(range)) = (var.variable(), range.into());
        self.written.loops.push((variable, range.term));
        Self { origin: self.origin.and(named).and(range.origin), ..self }
    }

    /// Skips the steps at which `condition` is false, besides any that are skipped already.
    pub fn when(mut self, condition: impl Into<Expr>) -> Self {
        let condition = match self.written.condition.take() {
            Some(earlier) => {
                let earlier = Expr::from_term(earlier, Origin::Anywhere);
                Expr::new(TermKind::Infix(unparse::Operator::LogicalAnd), [earlier, condition.into()])
            }
            None => condition.into(),
        };
        self.written.condition = Some(condition.term);
        Self { origin: self.origin.and(condition.origin), ..self }
    }
}
