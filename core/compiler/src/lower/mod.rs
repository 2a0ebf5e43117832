//! Lowering: a placed schedule becomes a plan, with one kernel for each stage of each root Func.
//!
//! It assumes a legal, complete schedule and known sizes. The plan is within the target's limits, except for what
//! [`portability_problem`] reports, and has yet to be verified.
//!
//! # One walk
//!
//! Halide builds a loop nest and then rewrites it pass by pass. Here each kernel comes from one [`walk`] of its loops,
//! from the outside in, which partially evaluates the Func IR into a [`builder`] of SSA values. The builder does value
//! numbering, constant folding and range analysis as it goes. Inlining and unrolling are therefore just evaluation, and
//! the points of an unrolled tile share their common subexpressions without a pass to find them.
//!
//! Some properties of a kernel are needed for its first statement but only show later, such as the workgroup's size.
//! The walk [assumes](assumptions) them, and restarts when one proves wrong.
//!
//! # Order
//!
//! 1. [`analysis`] finds what holds in every kernel, such as which stages can be speculated.
//! 2. [`buffers`] lays out the inputs, outputs, tables and root Funcs in device memory.
//! 3. [`assemble`] visits the root Funcs, producers first. For each stage it runs the [`walk`], then the [`passes`]
//!    over the finished kernel, and appends the kernel's dispatches to the plan.
//!
//! # State
//!
//! | Type | Lasts for | Holds |
//! | --- | --- | --- |
//! | [`PlanBuilder`] | The plan | Its buffers and kernels so far |
//! | [`Context`](context::Context) | A kernel | What the walk only reads |
//! | [`Assumptions`](assumptions::Assumptions) | A kernel, across restarts | The guesses, and the count of restarts |
//! | [`Builder`](builder::Builder) | A walk | Values, open blocks, and what is known of both |
//! | [`Memories`](memory::Memories) | A walk | The arrays that the kernel declares |
//! | [`Realizations`](state::Realizations) | A walk | Where each Func's values are at this point |
//! | [`Workgroup`](state::Workgroup) | A walk | Thread IDs, and whether a barrier may stand here |
//! | [`CallCache`](state::CallCache) | A walk | The results of calls |
//! | [`Budget`](state::Budget) | A walk | Fuel and stack depth |
//! | [`Cursor`](state::Cursor) | A stage | The loops entered so far, and their guards |
//! | [`Env`](state::Env) | A point | Bound variables, and the expressions evaluated under them |
//!
//! The walk leaves addressing, packing and atomics to [`memory`], the threads' part in a scan to [`scan`], and the language's types and operations to
//! [`legalize`].

mod analysis;
mod assemble;
mod assumptions;
mod buffers;
mod builder;
mod context;
mod legalize;
mod memory;
mod metadata;
mod passes;
mod portability;
mod purity;
mod record;
mod scan;
mod state;
mod storage;
mod walk;

pub use analysis::{Unrolling, compensates_private_bins};
pub use buffers::stored_type;
pub use metadata::{GridLoops, Metadata};
pub use portability::portability_problem;
pub use walk::ReductionTree;

use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::{Plan, Target};

use crate::schedule::PlacedSchedule;
use analysis::Analysis;
use assemble::PlanBuilder;
use buffers::Buffers;

pub fn lower(placed: &PlacedSchedule, target: &Target) -> Result<(Plan, Metadata), Diagnostic> {
    let analysis = Analysis::new(placed);
    let buffers = Buffers::new(placed, &analysis, target)?;
    PlanBuilder::new(placed, target, &analysis, buffers).build()
}
