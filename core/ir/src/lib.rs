//! The Func IR, and everything that follows from it without a schedule. Every other crate of Tintype builds on it.
//!
//! It touches no file, clock, thread or device. Each module depends only on those above it in this table.
//!
//! | Module | Holds |
//! | --- | --- |
//! | `id` | [`define_id!`], for the keys of arenas and side tables |
//! | [`diagnostic`] | Errors and warnings, with their kinds, spans and quick fixes |
//! | [`suggest`], [`literal`] | Wording that diagnostics share, and the spelling of string literals |
//! | [`limits`] | The limits on a pipeline's size, which bound the work of every pass |
//! | [`sort`] | Stable sorts that add little code |
//! | [`math`] | The table of math functions |
//! | `scalar` | [`Type`], [`Scalar`], [`Constant`], and what each operation computes |
//! | [`array`](mod@array) | Dense arrays in host memory |
//! | [`interval`] | Interval arithmetic, for every range analysis in the compiler |
//! | `func` | The Func IR: [`Pipeline`], [`Func`], [`Expr`], and the schedule as it was written |
//! | `port` | A pipeline's inputs and outputs, as declared |
//! | `interface` | A pipeline without its definitions, in a form that can be sent to another thread |
//! | [`rewrite`] | Substitution, and other edits of the Func IR |
//! | [`grad`] | Reverse-mode differentiation |
//! | [`evaluate`] | Evaluation of extents, loop ranges and other expressions that a run's arguments decide |
//! | [`arguments`] | Binding of input shapes, sizes and params to [`Arguments`] |
//! | [`bounds`] | Bounds inference |
//! | [`normalize`] | Widening of totals and indices, so that wrapping operations give the language's exact results |

pub mod arguments;
pub mod array;
pub mod bounds;
pub mod diagnostic;
pub mod evaluate;
mod func;
pub mod grad;
mod id;
mod interface;
pub mod interval;
pub mod limits;
pub mod literal;
pub mod math;
pub mod normalize;
mod port;
pub mod rewrite;
mod scalar;
pub mod sort;
pub mod suggest;

pub use func::*;
pub use interface::Interface;
pub use math::{BinaryMath, BitCount, UnaryMath};
pub use port::{Extent, Port};
pub use scalar::{BinaryOp, Constant, Scalar, Type, UnaryOp, word};
