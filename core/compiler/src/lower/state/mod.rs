//! The parts of the walk's state. Each keeps its own invariants, and none of them walks or evaluates anything.

mod budget;
mod call_cache;
mod cursor;
mod env;
mod interval;
mod realizations;
mod sliding_window;
mod workgroup;

pub use budget::{Budget, StackFrame};
pub use call_cache::CallCache;
pub use cursor::{Cursor, Guard, GuardKind};
pub use env::Env;
pub use interval::{DimensionRange, SymbolicInterval};
pub use realizations::Realizations;
pub use sliding_window::Window;
pub use workgroup::{ExecutionLevel, Workgroup};
