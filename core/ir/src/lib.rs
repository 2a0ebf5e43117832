//! The Func IR, and what follows from it alone: values, diagnostics, constant evaluation and bounds inference.

pub mod arguments;
pub mod array;
pub mod bounds;
pub mod diagnostic;
pub mod evaluate;
mod func;
mod id;
pub mod interval;
pub mod limits;
pub mod literal;
pub mod math;
pub mod normalize;
mod port;
pub mod rewrite;
mod scalar;
pub mod suggest;

pub use func::*;
pub use math::{BinaryMath, BitCount, UnaryMath};
pub use port::{Extent, Port};
pub use scalar::{BinaryOp, Constant, Scalar, Type, UnaryOp, word};
