//! Type checking, and construction of the Func IR. It knows nothing of the AST or of scopes.
//!
//! It inserts implicit casts, and desugars the constructs that have no IR node.

mod analysis;
mod boundary;
mod convert;
mod decisions;
mod extents;
mod funcs;
mod functions;
mod grad;
mod inheritance;
mod iterate;
mod loops;
mod operators;
mod saturate;
mod sequential;
mod shape;
mod summaries;
mod tuples;
mod warnings;

use std::cell::RefCell;

use analysis::ExprInfo;
pub use boundary::Boundary;
pub use decisions::{Decisions, RunValues};
pub use funcs::Update;
pub use functions::{Function, MessageArg};
pub use grad::TableReads;
use inheritance::Edges;
pub use iterate::OpenIteration;
pub use loops::OperandRange;
use rustc_hash::{FxHashMap, FxHashSet};
pub use sequential::{Carried, LocalArray};
pub use shape::Shape;
pub use summaries::Summary;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::{
    BinaryOp, Constant, ExprId, ExprKind, FuncId, Pipeline, Scalar, Type, UnaryOp, Var, VarId, interval, limits,
};
pub use tuples::Components;
use warnings::DeferredWarning;

use crate::diagnostics::Diagnostics;

pub type TypeResult<T> = Result<T, Diagnostic>;

#[derive(Clone, Copy, Debug)]
pub enum OperandKind {
    /// A number that has no type yet, or `true` or `false`.
    Constant(Constant),
    Typed(ExprId),
}

/// A scalar value, and the span of its use.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub kind: OperandKind,
    pub span: Span,
    warning: Option<DeferredWarning>,
    /// It is the `f32` result of arithmetic on `f16`s. It type-checks as `f16`, and is rounded when it is stored.
    is_unrounded: bool,
}

impl Operand {
    pub fn constant(value: Constant, span: Span) -> Self {
        Self { kind: OperandKind::Constant(value), span, warning: None, is_unrounded: false }
    }

    pub fn int(value: impl Into<i128>, span: Span) -> Self {
        Self::constant(Constant::Int(value.into()), span)
    }

    pub fn typed(expr: ExprId, span: Span) -> Self {
        Self { kind: OperandKind::Typed(expr), span, warning: None, is_unrounded: false }
    }

    pub fn at(self, span: Span) -> Self {
        Self { span, ..self }
    }

    pub fn as_constant(self) -> Option<Constant> {
        match self.kind {
            OperandKind::Constant(value) => Some(value),
            OperandKind::Typed(_) => None,
        }
    }
}

#[derive(Default)]
pub struct IrBuilder {
    pub pipeline: Pipeline,
    pub warnings: Diagnostics,
    /// The conditions of the run-time `if`s around the expression being built, outermost first.
    pub branches: Vec<ExprId>,
    pub values: RunValues,
    /// A cell, since merely taking a family's member as a Func may decide which it is.
    pub decisions: RefCell<Decisions>,
    /// A proxy for the time and memory used so far, which the limit on steps bounds.
    fuel_used: usize,
    /// One for each expression.
    info: Vec<ExprInfo>,
    loop_ranges: FxHashMap<VarId, interval::Range>,
    /// The range of each tuple component, for tables and for Funcs with no update.
    func_ranges: FxHashMap<FuncId, Vec<interval::Range>>,
    /// The shape of each Func whose tuple has tuples in it.
    nested_funcs: FxHashMap<FuncId, Shape>,
    /// The computed Funcs that have edges, as an input does, with a range for each dimension that has them.
    func_edges: FxHashMap<FuncId, Vec<Option<OperandRange>>>,
    /// The Funcs that boundary conditions have made.
    boundaries: FxHashSet<FuncId>,
    /// What [`Self::ranges`] has found so far.
    inherited_edges: FxHashMap<FuncId, Vec<Option<Edges>>>,
    /// The first other Func to call each Func, and the call.
    first_use: FxHashMap<FuncId, (FuncId, Span)>,
    gradients: tintype_ir::grad::Gradients,
    pub tables: TableReads,
    /// Funcs and updates so far.
    stages: usize,
}

impl IrBuilder {
    pub fn push(&mut self, kind: ExprKind, ty: Type, span: Span) -> ExprId {
        let expr = self.pipeline.exprs.push(kind, ty, span);
        self.analyze_expr(expr)
    }

    pub fn push_scalar(&mut self, value: Scalar, span: Span) -> ExprId {
        self.push(ExprKind::Const(value), value.ty, span)
    }

    pub fn push_unary(&mut self, op: UnaryOp, operand: ExprId, span: Span) -> ExprId {
        self.push(ExprKind::Unary(op, operand), op.result_type(self.pipeline.exprs[operand].ty), span)
    }

    pub fn push_binary(&mut self, op: BinaryOp, left: ExprId, right: ExprId, span: Span) -> ExprId {
        let expr = self.pipeline.exprs.binary(op, left, right, span);
        self.analyze_expr(expr)
    }

    /// Accounts for work, and fails once a limit on the program's size is exceeded.
    pub fn consume_fuel(&mut self, steps: usize, span: Span) -> TypeResult<()> {
        self.fuel_used = self.fuel_used.saturating_add(steps);
        limits::MAX_EXPANSION_STEPS.check(self.fuel_used, span)?;
        limits::MAX_OPERATIONS.check(self.pipeline.exprs.len(), span)?;
        limits::MAX_STAGES.check(self.stages, span)
    }

    pub fn new_var(&mut self, name: impl Into<String>, span: Span) -> VarId {
        self.pipeline.vars.push(Var { name: name.into(), span })
    }

    pub fn var(&mut self, var: VarId, span: Span) -> Operand {
        Operand::typed(self.push(ExprKind::Var(var), Type::I32, span), span)
    }

    /// Its type, or the default type of an untyped constant.
    pub fn type_of(&self, operand: Operand) -> Type {
        match operand.kind {
            OperandKind::Constant(value) => value.default_type(),
            OperandKind::Typed(_) if operand.is_unrounded => Type::F16,
            OperandKind::Typed(expr) => self.pipeline.exprs[expr].ty,
        }
    }
}
