//! A schedule as it was written: Funcs are resolved, and loops are still names.

use super::{ExprId, FuncId};
use crate::diagnostic::Span;

#[derive(Clone, Debug, Default)]
pub struct WrittenSchedule {
    /// `schedule auto`: the compiler decides what is left open.
    pub auto: bool,
    pub directives: Vec<Directive>,
}

/// A Func that a directive names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FuncRef {
    Defined(FuncId),
    /// The Func returned by the directive at this index of the schedule.
    Returned(usize),
}

#[derive(Clone, Debug)]
pub struct Directive {
    pub func: FuncRef,
    /// 0 for the first definition, `n + 1` after `update(n)`. It is checked when the directive is applied.
    pub stage: usize,
    pub kind: DirectiveKind,
    /// From the directive's name to its closing bracket.
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoopName {
    pub text: String,
    pub span: Span,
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
    /// The directive that makes a loop of this kind.
    pub fn directive(self) -> &'static str {
        match self {
            Self::Unrolled => "unroll",
            Self::Vectorized => "vectorize",
            Self::GpuBlocks => "gpu_blocks",
            Self::GpuThreads => "gpu_threads",
            Self::Serial => unreachable!("no directive makes a loop serial"),
        }
    }
}

impl DirectiveKind {
    pub fn returns_func(&self) -> bool {
        matches!(self, Self::In(_) | Self::Rfactor { .. } | Self::Reduction(_) | Self::Scan(_) | Self::Output(_))
    }
}

/// `tile`, `gpu_tile`, `unroll(v, n)` and `vectorize(v, n)` arrive as the splits, reorders and marks that they mean.
/// Numbers are `i32`s of constants, sizes and params, with no call in them.
#[derive(Clone, Debug)]
pub enum DirectiveKind {
    ComputeRoot,
    ComputeInline,
    ComputeAt(FuncRef, LoopName),
    StoreRoot,
    StoreAt(FuncRef, LoopName),
    Split {
        whole: LoopName,
        outer: LoopName,
        inner: LoopName,
        factor: ExprId,
    },
    Fuse {
        inner: LoopName,
        outer: LoopName,
        fused: LoopName,
    },
    /// Innermost first.
    Reorder(Vec<LoopName>),
    /// `unroll`, `vectorize`, `gpu_blocks` or `gpu_threads` of one loop.
    Mark(LoopName, LoopKind),
    GpuSingleThread,
    GpuShare,
    GpuPrefetch,
    InlineDefinition,
    /// With the number of steps in a block.
    Scan(ExprId),
    /// `f.output(n)`: the copy of `f` that is the n-th output.
    Output(ExprId),
    Atomic,
    Rfactor {
        kept: LoopName,
        var: LoopName,
    },
    /// `in(g)`, or `in()` for all readers.
    In(Option<FuncRef>),
    /// `f.reduction(n)`.
    Reduction(usize),
    Bound {
        var: LoopName,
        min: ExprId,
        extent: ExprId,
    },
    ReorderStorage(Vec<LoopName>),
}

impl LoopKind {
    pub fn is_gpu(self) -> bool {
        matches!(self, LoopKind::GpuBlocks | LoopKind::GpuThreads)
    }
}
