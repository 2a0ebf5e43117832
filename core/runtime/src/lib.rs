//! Runs Tintype pipelines on Vulkan, Metal, DX12, WebGPU, CUDA or the CPU.
//!
//! Everything that waits for a device is `async`. In a browser nothing blocks; natively a future waits for the
//! device on the thread that polls it. [`Wait`] makes any of them a blocking call. The crate touches no
//! file and no clock unless it is given a [`DiskCache`].
//!
//! ```
//! use tintype_runtime::{Array, Call, Device, DeviceOptions, Error, ParamValue, Pipeline, Type};
//!
//! # pollster::block_on(async {
//! let pipeline = Pipeline::parse(
//!     "input samples: u8[N]
//!      param gain: u8 = 1
//!      louder(x) = samples(x) * gain
//!      output louder[N]",
//! )?;
//! let samples = Array::from_bytes(Type::U8, vec![3], vec![1, 2, 3]).unwrap();
//! let call = Call::new().input("samples", &samples).param("gain", ParamValue::Number(10.0));
//!
//! let device = Device::open(DeviceOptions::default()).await?;
//! let outcome = device.run(&pipeline, &call).await?;
//! assert_eq!(outcome.outputs[0].bytes(), [10, 20, 30]);
//! # Ok::<(), Error>(())
//! # }).unwrap();
//! ```

// wgpu's handles are `Send` everywhere but in a browser.
#![cfg_attr(target_family = "wasm", allow(clippy::arc_with_non_send_sync))]

mod adapter;
mod animation;
pub mod bench;
mod buffer;
pub mod builder;
mod cache;
mod call;
mod context;
#[cfg(cuda)]
mod cuda;
mod device;
mod error;
#[cfg(feature = "files")]
pub mod files;
mod generate;
mod gpu;
mod graph;
pub mod info;
mod interop;
#[cfg(feature = "files")]
pub mod link;
mod names;
mod pipeline;
mod runner;
mod sequence;
mod text;
mod trace;
pub mod tune;
#[cfg(not(target_family = "wasm"))]
mod wait;

pub use adapter::AdapterChoice;
pub use buffer::{Buffer, Dirty, Rows};
pub use cache::{CacheStats, KernelCache};
pub use call::Call;
pub use context::{Context, Progress};
pub use device::{Activity, Backend, Device, DeviceInfo, DeviceOptions, LimitsChoice};
pub use error::{Error, render};
pub use generate::KernelSource;
pub use names::name_of;
pub use pipeline::{Pipeline, Planned};
pub use runner::{Outcome, Prints, Runner};
pub use sequence::{Sequence, Step};
pub use text::decode_text;
pub use trace::{Event, EventKind, Trace};
#[cfg(not(target_family = "wasm"))]
pub use {cache::DiskCache, wait::Wait};

#[cfg(cuda)]
pub use cudarc;
pub use tintype_codegen::Language as Target;
pub use tintype_compiler::compile::ScheduleChoice;
pub use tintype_ir::arguments::ParamValue;
pub use tintype_ir::array::Array;
pub use tintype_ir::diagnostic::{Diagnostic, DiagnosticKind, Edit, Fix, Severity, Span};
pub use tintype_ir::{Driver, FrameState, Scalar, Type};
pub use tintype_ir::{Extent, Port};
pub use tintype_plan::Target as Limits;
pub use wgpu;

/// Nothing in this crate leaves shared state half changed, so another thread's panic is no reason to fail.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
