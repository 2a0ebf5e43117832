//! Scheduling directives: what a schedule block holds, and what the automatic scheduler emits.
//!
//! `table` has a row for each directive, `kind` and `spec` are the enum and the data generated from the rows, and
//! `print` lays directives out as a block. The compiler's `schedule` module gives them their meaning.

mod kind;
mod print;
mod spec;
mod table;

pub use kind::{DirectiveKind, Primitive};
pub use print::SchedulePrinter;
pub use spec::{ArgKind, DirectiveSpec, Effect, Expansion};

use std::fmt;
use std::sync::Arc;

use super::{ExprId, FuncId};
use crate::diagnostic::Span;

/// A schedule block, with its shorthands expanded.
#[derive(Clone, Debug, Default)]
pub struct WrittenSchedule {
    /// `schedule auto`: the compiler decides what is left open.
    pub auto: bool,
    pub directives: Vec<Directive>,
}

#[derive(Clone, Debug)]
pub struct Directive {
    pub func: FuncRef,
    /// 0 for the first definition, `n + 1` after `update(n)`. It is checked when the directive is applied.
    pub stage: usize,
    pub kind: DirectiveKind,
    /// From the directive's name to its closing bracket. `None` if the compiler emitted it.
    pub span: Option<Span>,
}

impl Directive {
    /// A directive that the compiler emits, which has no source text.
    pub fn generated(func: FuncId, stage: usize, kind: DirectiveKind) -> Self {
        Self { func: FuncRef::Defined(func), stage, kind, span: None }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum DirectiveArg {
    Func(FuncRef),
    Loop(LoopName),
    Number(Number),
}

/// A Func that a directive names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FuncRef {
    Defined(FuncId),
    /// The Func returned by the directive at this index of the schedule.
    Returned(usize),
}

impl FuncRef {
    /// `returned` has the result of each earlier directive.
    pub fn resolve(self, returned: &[FuncId]) -> FuncId {
        match self {
            Self::Defined(func) => func,
            Self::Returned(index) => returned[index],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    /// An `i32` of constants, sizes and params, with no call in it.
    Expr(ExprId),
    Literal(i64),
}

/// The symbol by which directives refer to a loop, like Halide's `Var`. Only equality gives it meaning.
///
/// It binds late: `compute_at` may name a loop before the `split` that makes it, and means that loop in every stage
/// of the host. Placement resolves it to handles.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LoopVar(Arc<str>);

impl LoopVar {
    pub fn new(name: &str) -> Self {
        Self(name.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The variable that is written `self.suffix`, such as `x.lane`.
    #[must_use]
    pub fn derived(&self, suffix: &str) -> Self {
        Self::new(&format!("{self}.{suffix}"))
    }

    /// The first of `x`, `x2`, `x3` and so on that isn't taken.
    #[must_use]
    pub fn first_unused(self, is_taken: impl Fn(&Self) -> bool) -> Self {
        let (mut candidate, mut number) = (self.clone(), 1);
        while is_taken(&candidate) {
            number += 1;
            candidate = Self::new(&format!("{self}{number}"));
        }
        candidate
    }
}

impl fmt::Display for LoopVar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A mention of a loop in a directive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoopName {
    pub var: LoopVar,
    /// `None` if the compiler chose it.
    pub span: Option<Span>,
}

impl From<LoopVar> for LoopName {
    fn from(var: LoopVar) -> Self {
        Self { var, span: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LoopKind {
    Serial,
    Unrolled,
    Vectorized,
    GpuBlocks,
    GpuThreads,
}

impl LoopKind {
    pub fn is_gpu(self) -> bool {
        matches!(self, Self::GpuBlocks | Self::GpuThreads)
    }

    /// The directives that give `loops` this kind. Loops start serial, so that takes none.
    pub fn directives(self, loops: Vec<LoopName>) -> Vec<DirectiveKind> {
        match self {
            Self::Unrolled => loops.into_iter().map(|var| DirectiveKind::Unroll { var }).collect(),
            Self::Vectorized => loops.into_iter().map(|var| DirectiveKind::Vectorize { var }).collect(),
            Self::GpuBlocks if !loops.is_empty() => vec![DirectiveKind::GpuBlocks { vars: loops }],
            Self::GpuThreads if !loops.is_empty() => vec![DirectiveKind::GpuThreads { vars: loops }],
            _ => vec![],
        }
    }

    /// The directive that splits `lanes` steps off `var` as a loop of this kind, if there is one.
    pub fn split_directive(self, var: LoopName, lanes: Number) -> Option<DirectiveKind> {
        match self {
            Self::Unrolled => Some(DirectiveKind::UnrollBy { var, factor: lanes }),
            Self::Vectorized => Some(DirectiveKind::VectorizeBy { var, lanes }),
            _ => None,
        }
    }
}
