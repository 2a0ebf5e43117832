//! Typed expressions. They form a DAG, since `let` and `def` share nodes, so a walk over them must memoise.

use std::ops::Index;

use index_vec::IndexVec;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{FuncId, Loop, LoopId, ParamId, SizeId, VarId};
use crate::diagnostic::Span;
use crate::{BinaryOp, Scalar, Type, UnaryOp, define_id};

define_id!(#[derive(Serialize, Deserialize)] pub ExprId);
define_id!(#[derive(Serialize, Deserialize)] pub ReductionId);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ExprKind {
    Const(Scalar),
    Size(SizeId),
    Param(ParamId),
    Var(VarId),
    /// To the node's type: wrapping between integers, saturating from a float with NaN as 0, `!= 0` to `bool`.
    Cast(ExprId),
    Unary(UnaryOp, ExprId),
    Binary(BinaryOp, ExprId, ExprId),
    Select {
        condition: ExprId,
        then: ExprId,
        otherwise: ExprId,
    },
    /// `index` is an `i32`; out of range, it picks the last arm.
    Mux {
        index: ExprId,
        arms: Vec<ExprId>,
    },
    /// One component of a Func's value (0 unless it is a tuple). The arguments are `i32`s.
    Call {
        func: FuncId,
        args: Vec<ExprId>,
        component: usize,
    },
    /// One component of a reduction's result.
    Reduce {
        reduction: ReductionId,
        component: usize,
    },
    /// The counter of a [`Loop`] around it, or one of that loop's states at the start of a step.
    Local(VarId),
    /// One of a loop's states, once it has ended. Any node whose value is an array has its elements' type.
    Loop {
        id: LoopId,
        component: usize,
    },
    /// `array` is a `Local` or a `Loop`, and `index` is an `i32` within it.
    Element {
        array: ExprId,
        index: ExprId,
    },
    /// `array`, with one element replaced if `when` holds. Only another `Store` or a loop's state takes it.
    Store {
        array: ExprId,
        index: ExprId,
        value: ExprId,
        when: ExprId,
    },
    /// Gives `value`, and sends `message` wherever `when` is true. A `require` holds its condition negated.
    Report {
        kind: ReportKind,
        when: ExprId,
        value: ExprId,
        message: Vec<MessagePart>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ReportKind {
    Print,
    Failure,
}

/// The parts of a message are joined by spaces.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum MessagePart {
    Text(String),
    Value(ExprId),
}

/// `for var in start..end`. The ends are `i32` expressions, and static except in a [`Loop`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ForLoop {
    pub var: VarId,
    pub start: ExprId,
    pub end: ExprId,
    pub reversed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ReductionKind {
    Sum,
    Product,
    Minimum,
    Maximum,
    /// Its components are each loop's variable, then the value.
    ArgMin,
    ArgMax,
    /// The term at half of the count, in ascending order with NaN last. [`normalize`](crate::normalize) expands it.
    Median,
    /// Likewise, at the position that its second value gives. That is an `i32`, ignores the loops, and is clamped.
    NthSmallest,
}

impl ReductionKind {
    /// The operation that combines the values. A selection has none, and shares only the identity of a minimum.
    pub fn combiner(self) -> BinaryOp {
        match self {
            Self::Sum => BinaryOp::Add,
            Self::Product => BinaryOp::Mul,
            Self::Minimum | Self::ArgMin | Self::Median | Self::NthSmallest => BinaryOp::Min,
            Self::Maximum | Self::ArgMax => BinaryOp::Max,
        }
    }

    /// Whether it is `argmin` or `argmax`, which also give the coordinates of the best value.
    pub fn is_search(self) -> bool {
        matches!(self, Self::ArgMin | Self::ArgMax)
    }

    /// Whether its result is just one of its terms.
    pub fn picks_a_term(self) -> bool {
        matches!(self, Self::Minimum | Self::Maximum) || self.is_selection()
    }

    /// Whether it is an order statistic, which needs all of its terms at once.
    pub fn is_selection(self) -> bool {
        matches!(self, Self::Median | Self::NthSmallest)
    }

    /// The [combiner](Self::combiner), if the reduction is a plain fold: neither a search nor a selection.
    pub fn fold(self) -> Option<BinaryOp> {
        (!self.is_search() && !self.is_selection()).then(|| self.combiner())
    }

    /// A noun for its result, for naming values in generated code.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sum => "total",
            Self::Product => "product",
            Self::Minimum => "least",
            Self::Maximum => "greatest",
            Self::ArgMin => "argmin",
            Self::ArgMax => "argmax",
            Self::Median | Self::NthSmallest => "selected",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reduction {
    pub kind: ReductionKind,
    /// Innermost first.
    pub loops: Vec<ForLoop>,
    pub filter: Option<ExprId>,
    /// Reduced component by component. Only sums and products have several terms.
    pub values: Vec<ExprId>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: Type,
    pub span: Span,
    /// Its congruence class, as in value numbering: the first expression with the same structure. Nodes are not merged,
    /// since each has its own span.
    pub class: ExprId,
    /// The variables that it reads and doesn't bind itself, sorted.
    pub free_vars: SmallVec<[VarId; 4]>,
    /// The longest path to a leaf, not counting the bodies of the Funcs that it calls.
    pub depth: u32,
}

/// Every expression of a pipeline. Operands always come before their users.
#[derive(Clone, Debug, Default)]
pub struct Exprs {
    nodes: IndexVec<ExprId, Expr>,
    classes: FxHashMap<(ExprKind, Type), ExprId>,
    pub reductions: IndexVec<ReductionId, Reduction>,
    pub loops: IndexVec<LoopId, Loop>,
    /// The variables that are read as `Local`s.
    locals: FxHashSet<VarId>,
}

impl Exprs {
    pub fn push(&mut self, kind: ExprKind, ty: Type, span: Span) -> ExprId {
        let operands = self.operands_of(&kind);
        let depth = operands.iter().map(|&operand| self[operand].depth + 1).max().unwrap_or(0);
        let mut free_vars: SmallVec<[VarId; 4]> =
            operands.iter().flat_map(|&operand| self[operand].free_vars.iter().copied()).collect();
        match kind {
            ExprKind::Var(var) => free_vars.push(var),
            ExprKind::Local(var) => {
                free_vars.push(var);
                self.locals.insert(var);
            }
            ExprKind::Loop { id, .. } => free_vars.retain(|var| !self.loops[id].binds(*var)),
            ExprKind::Reduce { reduction, .. } => {
                free_vars.retain(|var| self.reductions[reduction].loops.iter().all(|each| each.var != *var));
            }
            _ => {}
        }
        free_vars.sort_unstable();
        free_vars.dedup();
        let structure = kind.map_operands(|operand| self[operand].class);
        let class = *self.classes.entry((structure, ty)).or_insert(self.nodes.next_idx());
        self.nodes.push(Expr { kind, ty, span, class, free_vars, depth })
    }

    pub fn constant(&mut self, value: Scalar, span: Span) -> ExprId {
        self.push(ExprKind::Const(value), value.ty, span)
    }

    pub fn var(&mut self, var: VarId, span: Span) -> ExprId {
        self.push(ExprKind::Var(var), Type::I32, span)
    }

    /// Applies `op` to operands that already agree in type.
    pub fn binary(&mut self, op: BinaryOp, left: ExprId, right: ExprId, span: Span) -> ExprId {
        self.push(ExprKind::Binary(op, left, right), op.result_type(self[left].ty), span)
    }

    /// Casts `operand` to `ty`. A constant is folded, and a cast to its own type is left out.
    pub fn cast(&mut self, operand: ExprId, ty: Type) -> ExprId {
        match self[operand] {
            Expr { ty: own, .. } if own == ty => operand,
            Expr { kind: ExprKind::Const(value), span, .. } => self.constant(value.cast(ty), span),
            Expr { span, .. } => self.push(ExprKind::Cast(operand), ty, span),
        }
    }

    /// The spans of the expressions from the `first` on.
    pub fn spans_from(&mut self, first: usize) -> impl Iterator<Item = &mut Span> {
        self.nodes.raw[first..].iter_mut().map(|expr| &mut expr.span)
    }

    /// A counter or a state that `expr` depends on. If there is one, `expr` can't be moved out to a Func.
    pub fn free_local(&self, expr: ExprId) -> Option<VarId> {
        self[expr].free_vars.iter().copied().find(|var| self.locals.contains(var))
    }

    /// The array under any `Store`s, and the index, value and condition of each, in the order in which they apply.
    pub fn stores(&self, mut root: ExprId) -> (ExprId, Vec<[ExprId; 3]>) {
        let mut stores = Vec::new();
        while let ExprKind::Store { array, index, value, when } = self[root].kind {
            stores.push([index, value, when]);
            root = array;
        }
        stores.reverse();
        (root, stores)
    }

    /// Every id, in ascending order.
    pub fn indices(&self) -> impl DoubleEndedIterator<Item = ExprId> + use<> {
        self.nodes.indices()
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// The direct operands of `expr`; for a reduction or a loop, every expression that it holds.
    pub fn operands(&self, expr: ExprId) -> SmallVec<[ExprId; 4]> {
        self.operands_of(&self[expr].kind)
    }

    fn operands_of(&self, kind: &ExprKind) -> SmallVec<[ExprId; 4]> {
        let mut operands = SmallVec::new();
        if let ExprKind::Reduce { reduction, .. } = *kind {
            let reduction = &self.reductions[reduction];
            operands.extend(reduction.loops.iter().flat_map(|each| [each.start, each.end]));
            operands.extend(reduction.filter.iter().chain(&reduction.values).copied());
        } else if let ExprKind::Loop { id, .. } = *kind {
            operands.extend(self.loops[id].entry().chain(self.loops[id].body()));
        } else {
            kind.map_operands(|operand| {
                operands.push(operand);
                operand
            });
        }
        operands
    }

    /// Every expression under `roots`, once each, operands before their users.
    pub fn reachable(&self, roots: impl IntoIterator<Item = ExprId>) -> Vec<ExprId> {
        let mut seen = FxHashSet::default();
        let mut pending: Vec<ExprId> = roots.into_iter().collect();
        let mut found = Vec::new();
        while let Some(expr) = pending.pop() {
            if seen.insert(expr) {
                found.push(expr);
                pending.extend(self.operands(expr));
            }
        }
        found.sort_unstable();
        found
    }
}

impl Index<ExprId> for Exprs {
    type Output = Expr;
    fn index(&self, id: ExprId) -> &Expr {
        &self.nodes[id]
    }
}

impl ExprKind {
    /// A copy with each direct operand replaced. Those of a [`Reduction`] or a [`Loop`] are left alone.
    pub fn map_operands(&self, mut replace: impl FnMut(ExprId) -> ExprId) -> ExprKind {
        let mut kind = self.clone();
        let mut visit = |operand: &mut ExprId| *operand = replace(*operand);
        match &mut kind {
            Self::Const(_) | Self::Size(_) | Self::Param(_) | Self::Var(_) | Self::Reduce { .. } => {}
            Self::Local(_) | Self::Loop { .. } => {}
            Self::Element { array, index } => [array, index].into_iter().for_each(visit),
            Self::Store { array, index, value, when } => [array, index, value, when].into_iter().for_each(visit),
            Self::Cast(operand) | Self::Unary(_, operand) => visit(operand),
            Self::Binary(_, left, right) => [left, right].into_iter().for_each(visit),
            Self::Select { condition, then, otherwise } => [condition, then, otherwise].into_iter().for_each(visit),
            Self::Mux { index, arms } => std::iter::once(index).chain(arms).for_each(visit),
            Self::Call { args, .. } => args.iter_mut().for_each(visit),
            Self::Report { when, value, message, .. } => {
                visit(when);
                visit(value);
                for part in message {
                    if let MessagePart::Value(shown) = part {
                        visit(shown);
                    }
                }
            }
        }
        kind
    }
}
