//! Code generation: a verified plan to WGSL, SPIR-V, MSL and HLSL through `naga`, to CUDA C++, or to JavaScript.
//!
//! Lowering has made every decision, so this crate only translates. It adds no checks and moves no code.
//!
//! | Module | Holds |
//! | --- | --- |
//! | `language` | [`Language`], the choice of output |
//! | `emit`, `generator` | The entry points: a whole plan, or one kernel at a time, in any language |
//! | `shader` | Kernels as `naga` modules, and from there in the four shading languages |
//! | [`cuda`] | Kernels as CUDA C++, with a host function that launches them |
//! | [`js`] | The plan as an ES module that runs it on WebGPU |
//! | `math`, `names`, `comment` | What shaders and CUDA share: the names of math functions and memories, and comments |

mod comment;
pub mod cuda;
mod emit;
mod generator;
pub mod js;
mod language;
mod math;
mod names;

mod shader;

pub use emit::{listing, source};
pub use generator::Generator;
pub use language::Language;
pub use shader::{Shader, module};
pub use tintype_plan::Listing;
