//! An untyped program built in memory, and its conversion to `.tin` text.
//!
//! The Rust builder and the Func IR's printer both construct a [`Program`]. Nothing here checks types: the text goes
//! through [`parse`](crate::parse()) like any other.

mod expression;
mod let_insertion;
mod names;
mod statement;
mod term;

use std::collections::BTreeSet;
use std::sync::Arc;

pub(super) use names::NameAllocator;
pub use names::check_name;
pub(super) use term::shortest;
pub use term::{Domain, LoopShape, Term, TermKind, Variable};
use tintype_ir::{DirectiveSpec, Type};

pub use crate::operator::Operator;

#[derive(Clone, Default)]
pub struct Program {
    pub statements: Vec<Statement>,
    pub schedule: Option<Schedule>,
}

#[derive(Clone)]
pub enum Statement {
    Declare(Declaration),
    Assign(Assignment),
    /// `name = func`.
    Alias(String, Term),
    Let(String, Term),
    /// `name = { body; return result }`.
    Block {
        name: String,
        body: Vec<Statement>,
        result: String,
    },
    /// `def name(params) { body; return result }`.
    Def {
        name: String,
        params: Vec<String>,
        body: Vec<Statement>,
        result: String,
    },
    Output(String, Vec<Term>),
    /// `output name[extents] as (columns) rows count`.
    OutputTable {
        name: String,
        extents: Vec<Term>,
        columns: Vec<String>,
        rows: Option<Term>,
    },
    /// A Func and its debug name.
    Label(String, String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DeclarationKind {
    Input,
    Param,
    Table,
}

#[derive(Clone)]
pub struct Declaration {
    pub kind: DeclarationKind,
    pub name: String,
    pub ty: Type,
    pub extents: Vec<Term>,
    /// Tuples in it are written as lists.
    pub value: Option<Term>,
    pub range: Option<Term>,
    /// What follows `from`.
    pub source: Option<String>,
    pub is_as_stored: bool,
}

/// A definition or an update.
#[derive(Clone)]
pub struct Assignment {
    pub func: String,
    pub args: Vec<Term>,
    /// The `+` of `+=`.
    pub operator: Option<Operator>,
    pub value: Term,
    pub domain: Domain,
}

#[derive(Clone, Default)]
pub struct Schedule {
    pub auto: bool,
    pub directives: Vec<Directive>,
}

#[derive(Clone)]
pub struct Directive {
    pub func: Subject,
    /// 0 for the first definition, `n + 1` after `update(n)`.
    pub stage: usize,
    pub spec: &'static DirectiveSpec,
    pub args: Vec<Argument>,
}

/// A Func that a directive names.
#[derive(Clone)]
pub enum Subject {
    Named(String),
    /// By the directive at this index, which is an earlier one.
    Returned(usize),
}

#[derive(Clone)]
pub enum Argument {
    Func(Subject),
    Loop(String),
    Number(Term),
    /// The `n` of `reduction(n)` for this one, which depends on where the text puts it.
    Reduction(Term),
}

impl Assignment {
    /// The expressions that a step evaluates, in the order of the text.
    pub fn roots(&self) -> impl Iterator<Item = &Term> {
        self.args.iter().chain([&self.value]).chain(&self.domain.condition)
    }
}

impl Program {
    /// The name of every variable, wherever it is bound or used.
    pub fn variables(&self) -> BTreeSet<Arc<str>> {
        let (mut names, mut roots) = (BTreeSet::new(), Vec::new());
        for statement in self.all_statements() {
            match statement {
                Statement::Declare(it) => roots.extend(it.extents.iter().chain(&it.value).chain(&it.range)),
                Statement::Assign(it) => {
                    names.extend(it.domain.loops.iter().map(|(variable, _)| variable.name.clone()));
                    roots.extend(it.roots().chain(it.domain.loops.iter().map(|(_, range)| range)));
                }
                Statement::Alias(_, value) | Statement::Let(_, value) => roots.push(value),
                Statement::Output(_, extents) => roots.extend(extents),
                Statement::OutputTable { extents, rows, .. } => roots.extend(extents.iter().chain(rows)),
                Statement::Block { .. } | Statement::Def { .. } | Statement::Label(..) => {}
            }
        }
        let args = self.schedule.iter().flat_map(|schedule| &schedule.directives).flat_map(|it| &it.args);
        roots.extend(args.filter_map(|arg| if let Argument::Number(number) = arg { Some(number) } else { None }));
        for term in Term::reachable(roots) {
            match term.kind() {
                TermKind::Variable(variable) => names.extend([variable.name.clone()]),
                TermKind::Reduction(_, _, variables) | TermKind::Loop(LoopShape { bound: variables, .. }) => {
                    names.extend(variables.iter().map(|it| it.name.clone()))
                }
                _ => {}
            }
        }
        names
    }

    /// Every name that the text will bind.
    fn names(&self) -> NameAllocator {
        let mut names: NameAllocator = self.variables().iter().map(|name| &**name).collect();
        for statement in self.all_statements() {
            match statement {
                Statement::Declare(it) => {
                    names.reserve(&it.name);
                    for extent in &it.extents {
                        if let TermKind::Atom(size) = extent.kind() {
                            names.reserve(size);
                        }
                    }
                }
                Statement::Assign(it) => names.reserve(&it.func),
                Statement::Def { name, params, .. } => params.iter().chain([name]).for_each(|it| names.reserve(it)),
                Statement::Alias(name, _) | Statement::Let(name, _) | Statement::Block { name, .. } => {
                    names.reserve(name.split('[').next().unwrap_or(name));
                }
                Statement::Output(..) | Statement::OutputTable { .. } | Statement::Label(..) => {}
            }
        }
        names
    }

    /// Every statement, including those in blocks.
    fn all_statements(&self) -> impl Iterator<Item = &Statement> {
        let mut pending: Vec<&Statement> = self.statements.iter().collect();
        std::iter::from_fn(move || {
            let statement = pending.pop()?;
            if let Statement::Block { body, .. } | Statement::Def { body, .. } = statement {
                pending.extend(body);
            }
            Some(statement)
        })
    }
}
