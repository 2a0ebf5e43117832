//! Builds the Func IR under the language's rules for types and updates.
//!
//! It inserts the casts that make operands agree, and spells out whatever the IR has no node for.

mod boundary;
mod constant;
mod convert;
mod facts;
mod funcs;
mod functions;
mod loops;
mod operators;
mod saturate;
mod tuples;
mod warnings;

use rustc_hash::FxHashMap;

pub use boundary::Boundary;
pub use constant::Constant;
pub use funcs::Update;
pub use functions::{Function, Shown};
pub use loops::Range;
pub use operators::{Operator, Prefix};
pub use tuples::Parts;

use super::faults::Faults;
use facts::{Facts, Values};
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::limits;
use tintype_ir::{BinaryOp, ExprId, ExprKind, FuncId, Pipeline, Scalar, Type, Var, VarId};
use warnings::Hazard;

pub type Checked<T> = Result<T, Diagnostic>;

#[derive(Clone, Copy, Debug)]
pub enum Term {
    /// A number that has no type yet, or `true` or `false`.
    Constant(Constant),
    Typed(ExprId),
}

/// A single value, and the text that stands for it where it is used.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub term: Term,
    pub span: Span,
    hazard: Option<Hazard>,
    /// It is the `f32` result of arithmetic on `f16`s, which counts as an `f16` and is rounded when it is stored.
    is_unrounded: bool,
}

impl Operand {
    pub fn constant(value: Constant, span: Span) -> Self {
        Self { term: Term::Constant(value), span, hazard: None, is_unrounded: false }
    }

    pub fn int(value: impl Into<i128>, span: Span) -> Self {
        Self::constant(Constant::Int(value.into()), span)
    }

    pub fn typed(expr: ExprId, span: Span) -> Self {
        Self { term: Term::Typed(expr), span, hazard: None, is_unrounded: false }
    }

    pub fn at(self, span: Span) -> Self {
        Self { span, ..self }
    }

    pub fn as_constant(self) -> Option<Constant> {
        match self.term {
            Term::Constant(value) => Some(value),
            Term::Typed(_) => None,
        }
    }
}

#[derive(Default)]
pub struct Builder {
    pub pipeline: Pipeline,
    pub warnings: Faults,
    /// A measure of the time and memory used so far.
    steps: usize,
    /// One for each expression.
    facts: Vec<Facts>,
    loop_values: FxHashMap<VarId, Values>,
    /// For each part of a table, or of a Func with no update.
    func_values: FxHashMap<FuncId, Vec<Values>>,
    /// The first other Func to call each Func, and the call.
    first_use: FxHashMap<FuncId, (FuncId, Span)>,
    /// Funcs and updates so far.
    stages: usize,
}

impl Builder {
    pub fn push(&mut self, kind: ExprKind, ty: Type, span: Span) -> ExprId {
        let expr = self.pipeline.exprs.push(kind, ty, span);
        self.learn_facts(expr)
    }

    fn push_scalar(&mut self, value: Scalar, span: Span) -> ExprId {
        self.push(ExprKind::Const(value), value.ty, span)
    }

    fn push_binary(&mut self, op: BinaryOp, left: ExprId, right: ExprId, span: Span) -> ExprId {
        let expr = self.pipeline.exprs.binary(op, left, right, span);
        self.learn_facts(expr)
    }

    /// Counts work, and refuses once there has been too much.
    pub fn spend(&mut self, steps: usize, span: Span) -> Checked<()> {
        self.steps = self.steps.saturating_add(steps);
        limits::STEPS.check(self.steps, span)?;
        limits::OPERATIONS.check(self.pipeline.exprs.len(), span)?;
        limits::STAGES.check(self.stages, span)
    }

    pub fn new_var(&mut self, name: impl Into<String>, span: Span) -> VarId {
        self.pipeline.vars.push(Var { name: name.into(), span })
    }

    pub fn var(&mut self, var: VarId, span: Span) -> Operand {
        Operand::typed(self.push(ExprKind::Var(var), Type::I32, span), span)
    }

    /// Its type, or for a constant the type that it gets where nothing decides.
    pub fn type_of(&self, operand: Operand) -> Type {
        match operand.term {
            Term::Constant(value) => value.default_type(),
            Term::Typed(_) if operand.is_unrounded => Type::F16,
            Term::Typed(expr) => self.pipeline.exprs[expr].ty,
        }
    }
}
