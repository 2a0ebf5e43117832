//! Funcs: their definitions, calls, updates and boundary conditions.

use std::ops::Deref;

use tintype_syntax::unparse::{self, Assignment, Operator, Statement, Term, TermKind, check_name};

use super::expr::Origin;
use super::{Builder, Domain, Expr, NameId, Range, Stage, Var};

/// A Func or a table. It has the directives of its first definition's [`Stage`] too.
#[derive(Clone, Copy)]
pub struct Func<'b> {
    pub(super) name: NameId,
    stage: Stage<'b>,
}

/// An update that has been added to a Func, and may still be given loops and a condition.
///
/// ```
/// use tintype_runtime::builder::{Builder, Var, range};
/// use tintype_runtime::Type;
///
/// let (builder, x, bin) = (Builder::new(), Var::new("x"), Var::new("bin"));
/// let count = builder.size("N");
/// let samples = builder.input("samples", Type::U8, count);
/// let histogram = builder.func("histogram", bin, 0);
/// histogram.add_assign(samples.at(x), 1).over(x, range(0, count)).when(samples.at(x).ne(0));
/// histogram.output(256);
/// assert!(builder.source().unwrap().contains("histogram(samples(x)) += 1 for x in 0..N if samples(x) != 0"));
/// assert!(builder.build().is_ok());
/// ```
#[derive(Clone, Copy)]
pub struct Update<'b> {
    builder: &'b Builder,
    statement: usize,
}

/// What a Func gives outside its bounds.
#[derive(Clone)]
pub enum Boundary {
    /// The nearest sample.
    RepeatEdge,
    /// The whole again, as tiles.
    RepeatImage,
    /// A reflection that repeats the edge sample.
    MirrorImage,
    /// A reflection about the edge sample.
    MirrorInterior,
    /// This value.
    ConstantExterior(Expr),
}

impl Builder {
    /// `name(vars) = value`, on all of the integer grid. `vars` is a list of [`Var`]s, and `value` may be a tuple.
    pub fn func(&self, name: &str, vars: impl Into<Expr>, value: impl Into<Expr>) -> Func<'_> {
        let func = Func::named(self, self.declare_name(name, "a Func"));
        func.assign(vars, value);
        func
    }
}

impl<'b> Func<'b> {
    pub(super) fn named(builder: &'b Builder, name: NameId) -> Self {
        Self { name, stage: Stage::first(builder, name) }
    }

    fn text(self) -> String {
        self.builder.name(self.name)
    }

    /// `f(args)`, as in `f.at((x + 1, y))`, `f.at(x)` or `f.at(())`.
    pub fn at(self, args: impl Into<Expr>) -> Expr {
        let call = Expr::new(TermKind::Call(self.text()), args.into().items());
        Expr { origin: call.origin.and(Origin::Builder(self.builder.id)), ..call }
    }

    /// `extent(f, dimension)`.
    pub fn extent(self, dimension: i32) -> Expr {
        Expr::new(TermKind::Builtin("extent"), [self.builder.reference(self.name), dimension.into()])
    }

    /// The update `f(place) = value`.
    pub fn assign(self, place: impl Into<Expr>, value: impl Into<Expr>) -> Update<'b> {
        self.add_stage(place.into(), None, value.into())
    }

    /// The update `f(place) += value`.
    pub fn add_assign(self, place: impl Into<Expr>, value: impl Into<Expr>) -> Update<'b> {
        self.add_stage(place.into(), Some(Operator::Add), value.into())
    }

    /// The update `f(place) -= value`.
    pub fn sub_assign(self, place: impl Into<Expr>, value: impl Into<Expr>) -> Update<'b> {
        self.add_stage(place.into(), Some(Operator::Sub), value.into())
    }

    /// The update `f(place) *= value`.
    pub fn mul_assign(self, place: impl Into<Expr>, value: impl Into<Expr>) -> Update<'b> {
        self.add_stage(place.into(), Some(Operator::Mul), value.into())
    }

    /// The update `f(place) /= value`.
    pub fn div_assign(self, place: impl Into<Expr>, value: impl Into<Expr>) -> Update<'b> {
        self.add_stage(place.into(), Some(Operator::Div), value.into())
    }

    fn add_stage(self, place: Expr, operator: Option<Operator>, value: Expr) -> Update<'b> {
        let (builder, func, domain) = (self.builder, self.text(), unparse::Domain::default());
        let assignment =
            Assignment { func, args: builder.terms_of(place), operator, value: builder.term_of(value), domain };
        Update { builder, statement: builder.push(Statement::Assign(assignment)) }
    }

    /// A new Func that extends this one beyond its own or inherited ranges. Its variables are `_0`, `_1` and so on.
    pub fn with_boundary(self, name: &str, boundary: Boundary) -> Func<'b> {
        self.with_boundary_outside(name, boundary, [] as [Range; 0])
    }

    /// Like [`with_boundary`](Self::with_boundary), for any Func, with a range for each leading dimension.
    ///
    /// ```
    /// use tintype_runtime::builder::{Boundary, Builder, Range, Var, range};
    ///
    /// let (builder, x, y) = (Builder::new(), Var::new("x"), Var::new("y"));
    /// let ramp = builder.func("ramp", (x, y), x + y);
    /// let zero = Boundary::ConstantExterior(0.into());
    /// ramp.with_boundary_outside("band", zero, [Range::from(..), range(2, 4)]).output((8, 8));
    /// assert!(builder.source().unwrap().contains("band = constant_exterior(ramp, 0, .., 2..4)"));
    /// assert!(builder.build().is_ok());
    /// ```
    pub fn with_boundary_outside(
        self,
        name: &str,
        boundary: Boundary,
        ranges: impl IntoIterator<Item: Into<Range>>,
    ) -> Func<'b> {
        let (builtin, exterior) = match boundary {
            Boundary::RepeatEdge => ("repeat_edge", None),
            Boundary::RepeatImage => ("repeat_image", None),
            Boundary::MirrorImage => ("mirror_image", None),
            Boundary::MirrorInterior => ("mirror_interior", None),
            Boundary::ConstantExterior(value) => ("constant_exterior", Some(value)),
        };
        let (builder, ranges) = (self.builder, ranges.into_iter().map(|range| range.into().0));
        let args = [builder.reference(self.name)].into_iter().chain(exterior).chain(ranges);
        builder.push(Statement::Alias(name.to_owned(), builder.term_of(Expr::new(TermKind::Builtin(builtin), args))));
        Func::named(builder, builder.declare_name(name, "a Func"))
    }

    /// `name = grad(loss, self)`: the slope of `loss`, which has no variables, by each point of this.
    pub fn gradient(self, name: &str, loss: Func<'b>) -> Func<'b> {
        loss.slope_by(name, self.builder.reference(self.name))
    }

    pub(super) fn slope_by(self, name: &str, variable: Expr) -> Func<'b> {
        let builder = self.builder;
        let call = Expr::new(TermKind::Builtin("grad"), [builder.reference(self.name), variable]);
        builder.push(Statement::Alias(name.to_owned(), builder.term_of(call)));
        Func::named(builder, builder.declare_name(name, "a Func"))
    }

    /// Gives it a debug name, which may be any text.
    pub fn label(self, text: &str) -> Self {
        self.builder.push(Statement::Label(self.text(), text.to_owned()));
        self
    }

    /// Makes it a result, from 0 to these extents.
    pub fn output(self, extents: impl Into<Expr>) -> Self {
        self.builder.push(Statement::Output(self.text(), self.builder.terms_of(extents)));
        self
    }

    /// Makes it a table: `output f[extents] as (columns) rows count`.
    ///
    /// ```
    /// use tintype_runtime::Type;
    /// use tintype_runtime::builder::{Builder, Var};
    ///
    /// let (builder, i) = (Builder::new(), Var::new("i"));
    /// let raw = builder.input("raw", Type::F32, 4).as_stored();
    /// builder.func("cells", i, (i, raw.at(i))).output_table(4, &["id", "level"], Some(3.into()));
    /// let text = "input raw: f32[4] as stored\ncells(i) = (i, raw(i))\noutput cells[4] as (id, level) rows 3\n";
    /// assert_eq!(builder.source()?, text);
    /// # Ok::<(), tintype_runtime::Error>(())
    /// ```
    pub fn output_table(self, extents: impl Into<Expr>, columns: &[&str], rows: Option<Expr>) -> Self {
        columns.iter().filter_map(|name| check_name(name).err()).for_each(|error| self.builder.report(error));
        self.builder.push(Statement::OutputTable {
            name: self.text(),
            extents: self.builder.terms_of(extents),
            columns: columns.iter().map(|&name| name.to_owned()).collect(),
            rows: rows.map(|rows| self.builder.term_of(rows)),
        });
        self
    }

    /// Makes it a result under a second name, so that one Func can be several.
    pub fn output_as(self, name: &str, extents: impl Into<Expr>) -> Self {
        self.builder.push(Statement::Alias(name.to_owned(), Term::atom(self.text())));
        Func::named(self.builder, self.builder.declare_name(name, "an output")).output(extents);
        self
    }
}

impl<'b> Deref for Func<'b> {
    type Target = Stage<'b>;
    fn deref(&self) -> &Stage<'b> {
        &self.stage
    }
}

impl<'b> From<Func<'b>> for Stage<'b> {
    fn from(func: Func<'b>) -> Self {
        func.stage
    }
}

impl Update<'_> {
    /// Adds `for var in range`, outside its other loops.
    pub fn over(self, var: Var, range: impl Into<Range>) -> Self {
        let range = range.into();
        self.change_domain(|domain| domain.over(var, range))
    }

    /// Adds `if condition`.
    pub fn when(self, condition: impl Into<Expr>) -> Self {
        let condition = condition.into();
        self.change_domain(|domain| domain.when(condition))
    }

    fn change_domain(self, change: impl FnOnce(Domain) -> Domain) -> Self {
        let mut origin = Origin::Anywhere;
        self.builder.edit_statement(self.statement, |statement| {
            if let Statement::Assign(Assignment { domain, .. }) = statement {
                let changed = change(Domain { written: std::mem::take(domain), ..Domain::empty() });
                (*domain, origin) = (changed.written, changed.origin);
            }
        });
        self.builder.check_origin(origin);
        self
    }
}
