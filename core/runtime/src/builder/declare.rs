//! What a pipeline takes from outside: sizes, inputs, params and tables.

use std::ops::Deref;

use tintype_syntax::unparse::{Declaration, DeclarationKind, Statement, Term, check_name};

use super::{Builder, Expr, Func, NameId, Range};
use crate::{Driver, Type};

/// An `i32` that the data decides: the first input to have it as an extent binds it.
#[derive(Clone, Copy)]
pub struct Size<'b> {
    builder: &'b Builder,
    name: NameId,
}

/// A scalar that is set at run time.
#[derive(Clone, Copy)]
pub struct Param<'b> {
    builder: &'b Builder,
    name: NameId,
    statement: usize,
}

/// A buffer that is given at run time. It is read like a [`Func`], whose variables are `_0`, `_1` and so on.
#[derive(Clone, Copy)]
pub struct Input<'b> {
    func: Func<'b>,
    statement: usize,
}

impl Builder {
    /// A name for an extent of an input.
    pub fn size(&self, name: &str) -> Size<'_> {
        Size { builder: self, name: self.declare_name(name, "a size") }
    }

    /// `input name: ty[extents]`, with the innermost dimension first.
    ///
    /// ```
    /// use tintype_runtime::{Type, builder::Builder};
    ///
    /// let builder = Builder::new();
    /// builder.input("raw", Type::U16, (builder.size("W"), 4)).within(0..=1023);
    /// builder.input("matrix", Type::F32, (2, 2)).default([[1, 0], [0, 1]]);
    /// let text = "input raw: u16[W, 4] in 0..=1023\ninput matrix: f32[2, 2] = [[1, 0], [0, 1]]\n";
    /// assert_eq!(builder.source().unwrap(), text);
    /// ```
    pub fn input(&self, name: &str, ty: Type, extents: impl Into<Expr>) -> Input<'_> {
        let statement = self.declare(DeclarationKind::Input, name, ty, self.terms_of(extents), None);
        Input { func: Func::named(self, self.declare_name(name, "an input")), statement }
    }

    /// `param name: ty = default`.
    pub fn param(&self, name: &str, ty: Type, default: impl Into<Expr>) -> Param<'_> {
        let statement = self.declare(DeclarationKind::Param, name, ty, vec![], Some(self.term_of(default)));
        Param { builder: self, name: self.declare_name(name, "a param"), statement }
    }

    /// A constant buffer, from an [`Array`](crate::Array) or from nested lists, whose innermost is the first dimension.
    pub fn table(&self, name: &str, ty: Type, entries: impl Into<Expr>) -> Func<'_> {
        self.declare(DeclarationKind::Table, name, ty, vec![], Some(self.term_of(entries)));
        Func::named(self, self.declare_name(name, "a table"))
    }

    fn declare(&self, kind: DeclarationKind, name: &str, ty: Type, extents: Vec<Term>, value: Option<Term>) -> usize {
        let name = name.to_owned();
        self.push(Statement::Declare(Declaration {
            kind,
            name,
            ty,
            extents,
            value,
            range: None,
            source: None,
            is_as_stored: false,
        }))
    }

    /// Sets what follows `from` in the declaration at this index.
    fn set_source(&self, statement: usize, source: &str) {
        self.edit_statement(statement, |statement| {
            if let Statement::Declare(declaration) = statement {
                declaration.source = Some(source.to_owned());
            }
        });
    }

    /// Sets one `field` of the declaration at this index.
    fn set_field(&self, statement: usize, field: fn(&mut Declaration) -> &mut Option<Term>, value: Expr) {
        let value = self.term_of(value);
        self.edit_statement(statement, |statement| {
            if let Statement::Declare(declaration) = statement {
                *field(declaration) = Some(value);
            }
        });
    }
}

impl<'b> Param<'b> {
    /// `name = grad(loss, self)`: the slope of `loss` by this, as a Func with no variables.
    pub fn gradient(self, name: &str, loss: Func<'b>) -> Func<'b> {
        loss.slope_by(name, self.into())
    }

    /// Has a run refuse any value outside `range`.
    pub fn within(self, range: impl Into<Range>) -> Self {
        self.builder.set_field(self.statement, |it| &mut it.range, range.into().0);
        self
    }

    /// Has the clock, the frame number, the pointer, a key or the wheel set it in an animation.
    pub fn driven_by(self, driver: Driver) -> Self {
        self.builder.set_source(self.statement, driver.name());
        self
    }
}

impl Input<'_> {
    /// In an animation, gives it what the output of this name held in the frame before.
    ///
    /// ```
    /// use tintype_runtime::builder::{Builder, Var};
    /// use tintype_runtime::{Driver, Type};
    ///
    /// let (builder, x) = (Builder::new(), Var::new("x"));
    /// let frame = builder.param("n", Type::I32, 0).driven_by(Driver::Frame);
    /// let total = builder.input("total", Type::I32, 4).fed_by("next");
    /// builder.func("next", x, total.at(x) + frame).output(4);
    /// assert!(builder.source()?.starts_with("param n: i32 = 0 from frame\ninput total: i32[4] from next\n"));
    /// assert_eq!(builder.build()?.inputs()[0].fed_by, Some(0));
    /// # Ok::<(), tintype_runtime::Error>(())
    /// ```
    pub fn fed_by(self, output: &str) -> Self {
        match check_name(output) {
            Ok(()) => self.builder.set_source(self.statement, output),
            Err(error) => self.builder.report(error),
        }
        self
    }

    /// Has a file's samples read as the numbers that they are, with no rescaling.
    pub fn as_stored(self) -> Self {
        self.builder.edit_statement(self.statement, |statement| {
            if let Statement::Declare(declaration) = statement {
                declaration.is_as_stored = true;
            }
        });
        self
    }

    /// Sets the range of generated data and of the viewer. It is no promise about real data.
    pub fn within(self, range: impl Into<Range>) -> Self {
        self.builder.set_field(self.statement, |it| &mut it.range, range.into().0);
        self
    }

    /// Sets the data for a run that gives none, in the form that [`Builder::table`] takes.
    pub fn default(self, entries: impl Into<Expr>) -> Self {
        self.builder.set_field(self.statement, |it| &mut it.value, entries.into());
        self
    }
}

impl<'b> Deref for Input<'b> {
    type Target = Func<'b>;
    fn deref(&self) -> &Func<'b> {
        &self.func
    }
}

impl<'b> From<Input<'b>> for Func<'b> {
    fn from(input: Input<'b>) -> Self {
        input.func
    }
}

impl From<Size<'_>> for Expr {
    fn from(size: Size<'_>) -> Self {
        size.builder.reference(size.name)
    }
}

impl From<Param<'_>> for Expr {
    fn from(param: Param<'_>) -> Self {
        param.builder.reference(param.name)
    }
}
