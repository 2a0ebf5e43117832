//! The Func IR: a typed pipeline, with `def`, `repeat` and syntactic sugar expanded.
//!
//! As in Halide, a [`Func`] is a function over an infinite integer grid, given by a pure definition and any number of
//! updates. A [`Pipeline`] holds for any sizes and params; [`Arguments`] gives those of one run.
//!
//! A Func or a reduction may give a tuple. Expressions are scalars, so each picks one *component*.

mod animation;
mod directive;
mod expr;
mod iteration;
mod key;
mod loops;
mod output_group;
mod param;
mod pipeline;
mod totals;

pub use animation::*;
pub use directive::*;
pub use expr::*;
pub use iteration::*;
pub use key::*;
pub use loops::*;
pub use output_group::*;
pub use param::*;
pub use pipeline::*;
pub use totals::*;

use serde::{Deserialize, Serialize};

use crate::Type;
use crate::array::Array;
use crate::define_id;
use crate::diagnostic::Span;

define_id!(#[derive(Serialize, Deserialize)] pub FuncId);
define_id!(#[derive(Serialize, Deserialize)] pub VarId);
define_id!(#[derive(Serialize, Deserialize)] pub SizeId);
define_id!(#[derive(Serialize, Deserialize)] pub ParamId);

/// A Func's variable, a `for` name or a loop's state. Each belongs to one Func, update, reduction or loop.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Var {
    pub name: String,
    pub span: Span,
}

/// A name bound by an input's extent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Size {
    pub name: String,
    pub span: Span,
}

/// A Func, an input or a table: anything that is called with coordinates.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Func {
    /// As a schedule would write it: `blur`, `level[2]`, `level[2].dy`.
    pub name: String,
    /// The debug name that `label` gave it.
    pub label: Option<String>,
    pub span: Span,
    /// One for each dimension; `_0, _1, ...` for inputs, tables and boundary conditions.
    pub vars: Vec<VarId>,
    /// One for each component: several only for a tuple.
    pub types: Vec<Type>,
    pub source: Source,
    /// The pure definition, then the updates. Empty unless it is computed.
    pub stages: Vec<Stage>,
    /// The reductions written in its stages, in source order, as `f.reduction(n)` counts them.
    pub reductions: Vec<ReductionId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Source {
    Computed,
    Input(Input),
    Table(Array),
    /// What an [`Iteration`] has stored, from 0 to these static `i32` extents. It may be a tuple.
    State {
        iteration: IterationId,
        extents: Vec<ExprId>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Input {
    /// Static `i32` expressions. The first mention of a size binds it; any other extent must match the data.
    pub extents: Vec<ExprId>,
    pub default: Option<Array>,
    /// The range of generated test data. Real data need not keep to it.
    pub range: Option<ValueRange>,
    /// In an animation: the index of the output whose previous frame it holds, from frame 1 on.
    pub fed_by: Option<usize>,
    /// Whether a file's samples are taken as the numbers that they are, with no rescaling.
    pub is_as_stored: bool,
}

/// A definition or an update: `func(args) = values for loops if condition`. In the pure definition, `args` are the
/// Func's variables.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stage {
    pub args: Vec<ExprId>,
    /// `f(x) += e` is held as `f(x) = f(x) + e`.
    pub values: Vec<ExprId>,
    /// Innermost first. Their variables are never the Func's own, even where they share a name.
    pub loops: Vec<ForLoop>,
    pub condition: Option<ExprId>,
    pub span: Span,
}

impl Stage {
    /// Every expression that a step of this stage evaluates.
    pub fn roots(&self) -> impl Iterator<Item = ExprId> {
        self.args.iter().chain(&self.values).chain(&self.condition).copied()
    }
}

impl Func {
    pub fn debug_name(&self) -> &str {
        self.label.as_deref().unwrap_or(&self.name)
    }

    pub fn is_computed(&self) -> bool {
        matches!(self.source, Source::Computed)
    }

    /// The number of 32-bit words that one point takes.
    pub fn words(&self) -> usize {
        self.types.iter().map(|ty| ty.words()).sum()
    }

    pub fn has_updates(&self) -> bool {
        self.stages.len() > 1
    }
}
