//! Finds the sums of `f16` products in a kernel, and arranges them for tensor cores.
//!
//! | Module | Job |
//! | --- | --- |
//! | `trace`, `factors` | Inlines a Func symbolically, into [`Term`]s that know which loops they vary with |
//! | `arrange` | Given the dimensions of a tile's rows and columns, orders the folds in [`Pass`]es |
//! | `masks` | Finds the rounds that a pass can skip |
//! | `tiling` | How subgroups share the tile, and the workgroup memory that this takes |
//!
//! A *fold* is a reduction, or an update that accumulates. Those that concern tensor cores are of three kinds:
//!
//! | Kind | Value | Loops |
//! | --- | --- | --- |
//! | A product | `sum(left(row, j) * right(column, j) for j)` | Outer |
//! | A nested product, read by an outer fold | `sum(left(row, d) * right(j, d) for d)` | Inner |
//! | A row fold, of a value that reads nested products | `maximum(value(row, j) for j)`, or another operator | Outer |
//!
//! The automatic scheduler and lowering both use this module, so what one proposes the other accepts.

mod arrange;
mod factors;
mod masks;
mod tiling;
mod trace;

pub use arrange::{Arrangement, Operand, Pass, Product, Sweep};
pub use masks::{CornerTest, Mask};
pub use tiling::{Across, LANES, Lines, SIDE, Staged, Tiling, VECTOR};

use std::ops::BitOr;

use index_vec::IndexVec;
use smallvec::SmallVec;
use tintype_ir::evaluate::LoopValues;
use tintype_ir::{BinaryOp, ExprId, ExprKind, FuncId, ReductionId, Type, VarId, define_id};

define_id!(pub TermId);
define_id!(pub FoldId);
define_id!(pub FrameId);

/// How deep a fold's loops are among those of other folds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    Outer,
    Inner,
}

/// A dimension of the kernel's Func, or one of the loops of a fold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Axis {
    Dimension(usize),
    Loop(Level, usize),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Axes(u64);

impl Axes {
    /// The most dimensions, and the most loops of a fold.
    const CAPACITY: usize = 16;

    pub fn of(axis: Axis) -> Self {
        Self(match axis {
            Axis::Dimension(dimension) => 1 << dimension,
            Axis::Loop(level, index) => 1 << (Self::CAPACITY * (level as usize + 1) + index),
        })
    }

    pub fn dimensions(dimensions: &[usize]) -> Self {
        dimensions.iter().fold(Self::default(), |all, &dimension| all | Self::of(Axis::Dimension(dimension)))
    }

    pub fn loops(level: Level) -> Self {
        Self(Self::of(Axis::Loop(level, 0)).0 * ((1 << Self::CAPACITY) - 1))
    }

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn has(self, axis: Axis) -> bool {
        self.meets(Self::of(axis))
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl BitOr for Axes {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// A value of the inlined kernel. Equal values are one term, however they are reached.
#[derive(Clone, Debug)]
pub struct Term {
    /// An expression with this value, and where its variables are bound.
    pub expr: ExprId,
    pub frame: FrameId,
    /// That expression's kind, and the terms of its operands. A fold has none.
    pub kind: ExprKind,
    pub operands: SmallVec<[TermId; 4]>,
    pub ty: Type,
    /// It is the variable of an axis. Then `expr` may be any expression.
    pub is_axis: bool,
    pub load: Option<Load>,
    /// What it varies with.
    pub axes: Axes,
    /// What moves its loads along their rows in memory.
    pub contiguous: Axes,
    /// The folds for tensor cores that it reads, other than through each other. Sorted, so each follows those it needs.
    pub folds: SmallVec<[FoldId; 4]>,
    /// Every value that it takes is an `f16`'s.
    pub is_half: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Load {
    /// The Func that has the buffer, and the one that calls it.
    pub func: FuncId,
    pub reader: FuncId,
    /// Its index along the buffer's rows, unless the buffer has no dimensions.
    pub along_row: Option<TermId>,
}

/// A buffer that is to be stored with another dimension innermost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transposition {
    pub func: FuncId,
    pub reader: FuncId,
    pub leading: usize,
}

/// The variables that a call or a fold binds.
#[derive(Clone, Debug)]
pub struct Frame {
    /// Where the arguments are evaluated, and where any other variable is bound.
    pub parent: Option<FrameId>,
    pub bindings: Vec<(VarId, Binding)>,
}

#[derive(Clone, Copy, Debug)]
pub enum Binding {
    Axis(Axis),
    Argument(ExprId),
}

/// Where a fold is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FoldSource {
    Reduction(ReductionId),
    Update(FuncId, usize),
}

#[derive(Clone, Debug)]
pub struct Fold {
    pub source: FoldSource,
    /// The Func that it is written in.
    pub owner: FuncId,
    /// The variables whose values tell its results apart, and where they are bound.
    pub arguments: SmallVec<[VarId; 4]>,
    pub frame: FrameId,
    pub level: Level,
    pub loops: Vec<LoopValues>,
    pub op: BinaryOp,
    /// A step counts only if all of these hold.
    pub filters: Vec<TermId>,
    pub step: Step,
    /// What is applied to the result, since it is the same in every step: multiplications and divisions.
    pub scales: Vec<(BinaryOp, TermId)>,
    pub is_negated: bool,
}

/// What one step of a fold contributes.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// The product of two `f16` values.
    Product([TermId; 2]),
    /// A value that reads nested products.
    Value(TermId),
}

impl Fold {
    /// All that a step evaluates.
    pub fn terms(&self) -> impl Iterator<Item = TermId> {
        let values = match &self.step {
            Step::Product(factors) => &factors[..],
            Step::Value(value) => std::slice::from_ref(value),
        };
        values.iter().chain(&self.filters).copied()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Inlined {
    pub func: FuncId,
    /// It holds a fold for tensor cores, or reads one.
    pub reads_folds: bool,
}

/// A Func, with all that is inlined in it.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    pub terms: IndexVec<TermId, Term>,
    pub frames: IndexVec<FrameId, Frame>,
    pub folds: IndexVec<FoldId, Fold>,
    /// By component, and then for each update.
    pub results: Vec<TermId>,
    /// Producers first.
    pub inlined: Vec<Inlined>,
    /// The other folds, which each thread runs by itself: the Func that each is written in, and its steps.
    pub serial_folds: Vec<(FuncId, i64)>,
}

/// Why a kernel can't use tensor cores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    NoProduct,
    /// It inlines too much, or has too many dimensions.
    TooLarge,
    /// This Func has a `print` or a `require`, and a tile is evaluated where it isn't needed.
    Reports(FuncId),
    /// A fold in this Func varies along the tile in a way that tensor cores can't follow.
    Misplaced(FuncId),
}

impl Trace {
    /// The folds that `terms` read directly, each after those that it needs.
    pub fn folds_of(&self, terms: impl IntoIterator<Item = TermId>) -> Vec<FoldId> {
        let mut folds: Vec<FoldId> = terms.into_iter().flat_map(|term| self.terms[term].folds.clone()).collect();
        folds.sort_unstable();
        folds.dedup();
        folds
    }

    /// `roots` and the terms under them, once each, without looking into folds.
    pub fn reachable(&self, roots: impl IntoIterator<Item = TermId>) -> Vec<TermId> {
        let (mut found, mut seen) = (Vec::new(), vec![false; self.terms.len()]);
        let mut pending = Vec::from_iter(roots);
        while let Some(term) = pending.pop() {
            if !std::mem::replace(&mut seen[term.index()], true) {
                found.push(term);
                pending.extend(&self.terms[term].operands);
            }
        }
        found
    }
}
