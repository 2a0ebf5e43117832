//! The abstract syntax tree.

use rustc_hash::FxHashSet;
use tintype_ir::Constant;
use tintype_ir::diagnostic::Span;

use crate::operator::{Operator, Prefix};

pub struct Program<'s> {
    pub source: &'s str,
    /// Its [number](Span::file).
    pub file: u32,
    pub statements: Vec<Statement<'s>>,
    /// The names in `Broken` statements. Any may have been defined there, so none is reported as undefined.
    pub poisoned_names: FxHashSet<&'s str>,
}

#[derive(Clone, Copy)]
pub struct Name<'s> {
    pub text: &'s str,
    pub span: Span,
}

pub struct Statement<'s> {
    pub kind: StatementKind<'s>,
    pub span: Span,
}

pub enum StatementKind<'s> {
    Import(Import<'s>),
    Input(Box<Declaration<'s>>),
    Param(Box<Declaration<'s>>),
    Table(Box<Declaration<'s>>),
    /// Several names destructure a tuple.
    Let(Vec<Name<'s>>, Expr<'s>),
    Var(Vec<Name<'s>>, Expr<'s>),
    Def(Box<Def<'s>>),
    Repeat(Box<Loop<'s>>, Vec<Statement<'s>>),
    For(Box<Domain<'s>>, Vec<Statement<'s>>),
    Break,
    /// The first branch whose condition holds is taken; an `else` has none.
    If(Vec<(Option<Expr<'s>>, Vec<Statement<'s>>)>),
    Schedule {
        auto: bool,
        body: Vec<Statement<'s>>,
    },
    Label(Expr<'s>, &'s str),
    Output(Box<Output<'s>>),
    Return(Expr<'s>),
    Assign(Box<Assign<'s>>),
    /// The value of a block, or a chain of directives.
    Bare(Expr<'s>),
    Broken,
}

/// `name: type[extents] = value in range from source as stored`. Each kind of declaration uses only some of the clauses.
pub struct Declaration<'s> {
    pub name: Name<'s>,
    pub ty: Name<'s>,
    pub extents: Vec<Expr<'s>>,
    pub value: Option<Expr<'s>>,
    pub range: Option<Expr<'s>>,
    pub source: Option<Expr<'s>>,
    pub is_as_stored: bool,
}

/// `output func[extents] as (columns) rows count`.
pub struct Output<'s> {
    pub func: Expr<'s>,
    pub extents: Vec<Expr<'s>>,
    pub columns: Vec<Name<'s>>,
    pub rows: Option<Expr<'s>>,
}

pub struct Import<'s> {
    /// A standard module's name, or a path with its quotes.
    pub source: Name<'s>,
    /// What follows `as`, or else the module's or the file's name.
    pub name: Name<'s>,
}

pub struct Def<'s> {
    pub name: Name<'s>,
    pub params: Vec<Name<'s>>,
    pub body: Expr<'s>,
}

/// A definition, an update, an alias of a Func, or an assignment to a `var`.
pub struct Assign<'s> {
    pub target: Expr<'s>,
    /// The `+` of `+=`.
    pub operator: Option<Operator>,
    pub value: Expr<'s>,
    pub domain: Domain<'s>,
}

impl Assign<'_> {
    /// Whether it has syntax that only an update can have.
    pub fn is_update(&self) -> bool {
        self.operator.is_some() || !self.domain.loops.is_empty() || self.domain.condition.is_some()
    }
}

/// `for i in R, j in R if c`.
pub struct Domain<'s> {
    pub loops: Vec<Loop<'s>>,
    pub condition: Option<Expr<'s>>,
}

pub struct Loop<'s> {
    pub name: Name<'s>,
    pub range: Expr<'s>,
}

pub struct Expr<'s> {
    pub kind: ExprKind<'s>,
    pub span: Span,
}

pub enum ExprKind<'s> {
    Constant(Constant),
    /// A string literal, with its quotes.
    String(&'s str),
    Name(Name<'s>),
    /// `...`
    Ellipsis,
    /// `..` alone.
    Unbounded,
    Group(Box<Expr<'s>>),
    Tuple(Vec<Expr<'s>>),
    List(Vec<Expr<'s>>),
    Block(Vec<Statement<'s>>),
    Prefix(Prefix, Box<Expr<'s>>),
    /// Operators applied from left to right. It is flat, so that a long sum makes no deep tree.
    Chain(Box<Expr<'s>>, Vec<(Operator, Expr<'s>)>),
    Range {
        start: Box<Expr<'s>>,
        end: Box<Expr<'s>>,
        inclusive: bool,
    },
    Call(Box<Expr<'s>>, Vec<Expr<'s>>),
    Index(Box<Expr<'s>>, Vec<Expr<'s>>),
    Member(Box<Expr<'s>>, Name<'s>),
    /// `e for ...`, as an argument or in a list.
    Over(Box<Expr<'s>>, Box<Domain<'s>>),
}

impl<'s> Expr<'s> {
    /// The name, if this is one, ignoring parentheses.
    pub fn as_name(&self) -> Option<Name<'s>> {
        match &self.kind {
            ExprKind::Name(name) => Some(*name),
            ExprKind::Group(inner) => inner.as_name(),
            _ => None,
        }
    }

    /// The names that it would change if it were the target of an assignment to `var`s.
    pub fn assigned_names(&self) -> Vec<Name<'s>> {
        match &self.kind {
            ExprKind::Name(name) => vec![*name],
            ExprKind::Index(owner, _) => owner.assigned_names(),
            ExprKind::Tuple(parts) => parts.iter().flat_map(Expr::assigned_names).collect(),
            _ => vec![],
        }
    }

    /// The name at the head of `name`, `name[..]` or `name[..](..)`.
    pub fn head(&self) -> Option<Name<'s>> {
        match &self.kind {
            ExprKind::Call(inner, _) | ExprKind::Index(inner, _) => inner.head(),
            _ => self.as_name(),
        }
    }
}

impl<'s> Statement<'s> {
    /// The first `input`, `param` or `output` that is it, or is in its `repeat` or `if`.
    pub fn interface_statement(&self) -> Option<&Self> {
        match &self.kind {
            StatementKind::Input(_) | StatementKind::Param(_) | StatementKind::Output(..) => Some(self),
            StatementKind::Repeat(_, body) => body.iter().find_map(Self::interface_statement),
            StatementKind::If(branches) => branches.iter().flat_map(|it| &it.1).find_map(Self::interface_statement),
            _ => None,
        }
    }

    /// The names that it defines or updates.
    pub fn defined_names(&self) -> Vec<Name<'s>> {
        match &self.kind {
            StatementKind::Input(it) | StatementKind::Param(it) | StatementKind::Table(it) => {
                it.extents.iter().filter_map(Expr::as_name).chain([it.name]).collect()
            }
            StatementKind::Let(names, _) | StatementKind::Var(names, _) => names.clone(),
            StatementKind::Def(def) => vec![def.name],
            StatementKind::Import(import) => vec![import.name],
            StatementKind::Assign(assign) => assign.target.head().into_iter().collect(),
            StatementKind::Repeat(_, body) => body.iter().flat_map(Statement::defined_names).collect(),
            StatementKind::If(branches) => {
                branches.iter().flat_map(|(_, body)| body).flat_map(Statement::defined_names).collect()
            }
            _ => vec![],
        }
    }
}
