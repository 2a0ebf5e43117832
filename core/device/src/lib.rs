//! Runs verified plans on a device. It knows nothing of the language, of schedules or of the compiler.
//!
//! From the bottom up:
//!
//! | Module | Holds |
//! | --- | --- |
//! | `store` | Compiled code on disk, by a hash of its content |
//! | [`backend`] | The [`Backend`](backend::Backend) trait: memory, kernels, command lists and errors |
//! | [`adapter`] | The [`Adapter`](adapter::Adapter) trait: a device that is described and can be opened |
//! | [`backends`] | Their implementations, for wgpu and CUDA, and the choice among them |
//! | `cache` | Compiled kernels in memory |
//! | `executor` | A back end with its kernel cache and its counters |
//! | `allocation` | Device memory with an owner, and a pool of it |
//! | `device_array` | An array in device memory, which may be the caller's |
//! | `coherent` | An array that tracks whether the host's or the device's copy is newer |
//! | `executable` | A plan with its kernels compiled |
//! | `wgsl_plan` | A plan with its kernels as WGSL, which a page compiles without reading their IR |
//! | `program` | An executable with its scratch memory, and its steps as commands |
//! | `corner_copies` | Copies between resident arrays and the larger ones of a plan for a capacity |
//! | `launcher` | A program with inputs and outputs: staging, binding, streaming and readback |
//! | [`timing`], [`probe`] | The time of each kernel; hand-written kernels that measure a device |
//! | [`cpu`] | The back end that runs plans on the host's own threads, in the caller's memory |
//! | [`interop`] | Memory that Vulkan and CUDA share |
//!
//! Only `backends`, `wgsl_plan` and `interop` name an API. The rest, but for `cpu`, is written once, on the trait.

// wgpu's handles are `Send` everywhere but in a browser.
#![cfg_attr(target_family = "wasm", allow(clippy::arc_with_non_send_sync))]

pub mod adapter;
mod allocation;
pub mod backend;
pub mod backends;
mod cache;
mod coherent;
mod corner_copies;
pub mod cpu;
mod device_array;
mod executable;
mod executor;
pub mod interop;
mod launcher;
pub mod probe;
mod program;
mod store;
pub mod sync;
#[cfg(test)]
mod tests;
pub mod timing;
mod wgsl_plan;

pub use allocation::Pool;
pub use backend::stopped;
pub use cache::{CacheStats, KernelCache};
pub use coherent::{Access, CoherentBuffer, Dirty, Handoff};
pub use corner_copies::can_stage_resident;
pub use device_array::{DeviceArray, Rows};
pub use executable::Executable;
pub use executor::{Activity, Executor};
pub use launcher::{Launcher, PartialOutputs, PortData};
pub use program::{BufferSet, Program};
#[cfg(not(target_family = "wasm"))]
pub use store::DiskCache;
pub use store::{Key, Store};
pub use wgsl_plan::{WgslCache, WgslPlan};
