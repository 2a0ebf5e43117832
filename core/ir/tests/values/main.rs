//! Arrays, scalars and intervals. What needs a parsed pipeline is tested in `core/cpu/tests/meaning`.

mod arrays;
mod intervals;
#[cfg(feature = "ndarray")]
mod ndarrays;
mod scalars;

use tintype_ir::BinaryOp::{self, *};

const INTEGER_OPS: [BinaryOp; 17] = [Add, Sub, Mul, Div, Rem, Min, Max, Absd, Shl, Shr, And, Or, Xor, Eq, Ne, Lt, Le];
