//! The compiler's own types, for tools that inspect a pipeline or its plan.
//!
//! [`Pipeline::ir`](crate::Pipeline::ir) gives the Func IR, [`Planned::ir`](crate::Planned::ir) the plan, and
//! [`Planned::compiled`](crate::Planned::compiled) what [`explain`] takes. These change with the compiler, in any
//! release; the rest of the library doesn't.
//!
//! ```
//! use tintype_runtime::{Call, Limits, Pipeline, compiler::plan::Step};
//!
//! let pipeline = Pipeline::parse("ramp(x) = x * 3\noutput ramp[1000]")?;
//! let planned = pipeline.plan(&Call::new(), Limits::WEBGPU)?;
//! assert_eq!(planned.ir().steps, [Step::Dispatch(0)]);
//! # Ok::<(), tintype_runtime::Error>(())
//! ```

pub use crate::runner::handoff;
pub use tintype_codegen::Listing;
pub use tintype_compiler::compile::Compiled;
pub use tintype_compiler::explain;
pub use {tintype_ir as ir, tintype_plan as plan};
