//! The plan: the buffers, kernels and steps that run a pipeline at one set of sizes on one kind of device.
//!
//! A plan is self-contained. Code generators, back ends and the plan interpreter take a [`Verified`] one, and need
//! neither the pipeline nor its schedule.
//!
//! | Module | Holds |
//! | --- | --- |
//! | `speed`, `target` | [`Target`], all that the compiler knows of a device, with presets for its speed |
//! | `layout`, `part` | Where the elements of an array, or of a part of it, lie in device memory |
//! | `signature` | What a caller gives and gets: inputs, outputs and params |
//! | `buffer`, `log` | Device buffers and their roles; the buffer for `print` and `require` |
//! | `kernel` | The kernel IR, with its builder, constant folding and operation counts |
//! | `plan`, `loops` | [`Plan`] itself, and the order of the steps in its loops |
//! | `ports`, [`slots`], `submissions` | What hosts derive from it: ports' buffers, memory reuse, batches of steps |
//! | `run_shape` | How much of a plan for a capacity one run uses |
//! | `verify` | The verifier, which alone makes a [`Verified`] |
//! | `serial` | [`Plan::save`] and [`load`] |
//! | `text`, `listing`, [`names`] | The text form; source maps and identifiers, shared with generated code |

mod buffer;
mod kernel;
mod layout;
mod listing;
mod log;
mod loops;
pub mod names;
mod part;
mod plan;
mod ports;
mod run_shape;
mod serial;
mod signature;
pub mod slots;
mod speed;
mod submissions;
mod target;
mod text;
mod verify;

pub use buffer::{Buffer, BufferId, Role};
pub use kernel::{
    AtomicOp, Binary, Block, Combine, Fragment, FragmentRole, Kernel, KernelBuilder, MatrixAddress, MatrixStmt, Memory,
    MemoryId, Narrow, Op, Panels, Repairs, Shape, Shuffle, Space, Splitting, Stmt, Unary, Uniform, Value, ValueId,
    Word, fold, fold_f64,
};
pub use layout::Layout;
pub use listing::Listing;
pub use log::{Log, LogSite, Messages, SitePart};
pub use loops::{Action, Cursor};
pub use part::Part;
pub use plan::{Plan, Step};
pub use ports::{PortBuffer, Ports};
pub use run_shape::RunShape;
pub use serial::load;
pub use signature::{InputSpec, OutputSpec, ParamSpec, Signature};
pub use speed::{CpuProfile, GpuClass, PeakRates, SpeedProfile};
pub use submissions::Submission;
pub use target::{Capabilities, Limits, Quirks, Target, TensorCores, Watchdog};
pub use tintype_ir::{BinaryMath, BitCount, UnaryMath};
pub use verify::{Verified, Violation, ViolationKind, harden, outline, verify};
