//! Runs Tintype pipelines on Vulkan, Metal, DX12, WebGPU, CUDA or the CPU.
//!
//! ```
//! use tintype_runtime::{Array, Call, Device, DeviceOptions, Error, ParamValue, Pipeline};
//!
//! # pollster::block_on(async {
//! let pipeline = Pipeline::parse(
//!     "input samples: f32[N]
//!      param gain: f32 = 1.0
//!      louder(x) = samples(x) * gain
//!      output louder[N]",
//! )?;
//! let samples = Array::from(vec![1.0_f32, 2.0, 3.0]);
//! let call = Call::new().input("samples", &samples).param("gain", ParamValue::Number(10.0));
//!
//! let device = Device::open(DeviceOptions::default()).await?;
//! let outcome = device.run(&pipeline, &call).await?;
//! assert_eq!(outcome.output("louder")?.as_slice::<f32>()?, [10.0, 20.0, 30.0]);
//! # Ok::<(), Error>(())
//! # }).unwrap();
//! ```
//!
//! Everything that waits for a device is `async`. In a browser nothing blocks; natively a future waits for the
//! device on the thread that polls it. [`Wait`] makes any of them a blocking call. The crate touches no
//! file and no clock unless it is given a [`DiskCache`].
//!
//! # Modules
//!
//! Each depends only on those above it. The items of the private ones are at the crate's root.
//!
//! | Module | Holds |
//! | --- | --- |
//! | `error`, `outcome`, `context` | [`Error`]; a run's [`Outcome`]; the handlers of a [`Context`] |
//! | `pipeline`, [`builder`] | A [`Pipeline`], parsed from text or built in Rust |
//! | `device`, `buffer`, `interop` | [`Device`] and [`Buffer`], and their use with the caller's own wgpu and CUDA |
//! | `call` | A [`Call`], and its [`Binding`] to a pipeline |
//! | `graph`, `planned` | A [`Planned`] pipeline: its schedule, graph and generated code |
//! | `random`, `runner` | The [`Runner`], which keeps a plan between runs, and runs animations; a [`CpuRunner`]; a [`LoadedPlan`] |
//! | `trace`, `sequence` | A [`Sequence`] of calls and host steps, and its [`Trace`] |
//! | [`split`] | A run as pieces, for a host that spreads it over workers |
//! | [`bench`](mod@bench), [`tune`], [`info`] | Timing a pipeline; searching for a schedule; a report on the machine |
//! | `files`, `link` | Images and arrays as bytes; share links |
//! | [`compiler`] | The compiler's own types, for tools |
//!
//! # Features
//!
//! | Feature | Default | Adds |
//! | --- | --- | --- |
//! | `cuda` | On | The CUDA back end, `cudarc`, and the methods that take its types |
//! | `files` | On | The modules `files` and `link`, with the image codecs |
//! | `ndarray` | Off | Conversions between [`Array`] and `ndarray`'s arrays |

// wgpu's handles are `Send` everywhere but in a browser.
#![cfg_attr(target_family = "wasm", allow(clippy::arc_with_non_send_sync))]

pub mod bench;
mod buffer;
pub mod builder;
mod call;
pub mod compiler;
mod context;
mod data_ranges;
mod device;
mod error;
#[cfg(feature = "files")]
pub mod files;
mod graph;
pub mod info;
mod interop;
#[cfg(feature = "files")]
pub mod link;
mod outcome;
mod pipeline;
mod planned;
mod random;
mod runner;
mod sequence;
pub mod split;
mod text;
mod trace;
pub mod tune;
mod type_name;
#[cfg(not(target_family = "wasm"))]
mod wait;

pub use buffer::Buffer;
pub use call::{Binding, Call};
pub use context::{Context, Progress};
pub use device::{AdapterChoice, Device, DeviceOptions, LimitsChoice};
pub use error::{Error, Prints, render, render_with};
pub use outcome::Outcome;
pub use pipeline::Pipeline;
pub use planned::{KernelSource, Planned, typical_limits};
#[cfg(all(feature = "cuda", any(target_os = "linux", target_os = "windows")))]
pub use runner::stream;
pub use runner::{CpuRunner, LoadedPlan, Runner};
pub use sequence::{Sequence, Step};
pub use text::decode_text;
pub use trace::{Event, EventKind, Trace};
pub use type_name::name_of;
#[cfg(not(target_family = "wasm"))]
pub use wait::Wait;

pub use tintype_codegen::Language as Target;
pub use tintype_compiler::compile::ScheduleChoice;
pub use tintype_device::adapter::{BackendKind as Backend, DeviceInfo};
#[cfg(all(feature = "cuda", any(target_os = "linux", target_os = "windows")))]
pub use tintype_device::backends::cuda::cudarc;
pub use tintype_device::{Activity, CacheStats, Dirty, Rows};
pub use tintype_ir::arguments::ParamValue;
pub use tintype_ir::array::{Array, ArrayError, ArrayView, Element, f16};
pub use tintype_ir::diagnostic::{Diagnostic, DiagnosticKind, Edit, Fix, Severity, Span};
pub use tintype_ir::{Driver, Extent, FrameState, Key, KeySet, Param, Port, Scalar, Size, Type, ValueRange};
pub use tintype_plan::Target as Limits;
pub use tintype_syntax::{Imports, SourceMap, check_library, load_imports, source_map};
pub use wgpu;

/// ```
/// use tintype_runtime::{Device, DeviceOptions, DiskCache, Wait};
///
/// # let folder = tempfile::tempdir().unwrap();
/// let device = Device::open(DeviceOptions::default()).wait()?;
/// // Or `DiskCache::for_user()`, as the command line does.
/// device.kernel_cache().set_disk(Some(DiskCache::new(folder.path()).limit(10 << 20)));
/// # Ok::<(), tintype_runtime::Error>(())
/// ```
#[cfg(not(target_family = "wasm"))]
pub use tintype_device::DiskCache;
/// ```
/// use tintype_runtime::{Call, Device, DeviceOptions, ParamValue, Pipeline, Wait};
///
/// let pipeline = Pipeline::parse("param gain: f32 = 1.0\nramp(x) = f32(x) * gain\noutput ramp[100]")?;
/// let device = Device::open(DeviceOptions::default()).wait()?;
/// device.kernel_cache().set_limit(1 << 20);
/// for gain in [1.0, 2.0, 3.0] {
///     device.run(&pipeline, &Call::new().param("gain", ParamValue::Number(gain))).wait()?;
/// }
/// let stats = device.kernel_cache().stats();
/// assert_eq!((stats.misses, stats.hits), (1, 2));
/// # Ok::<(), tintype_runtime::Error>(())
/// ```
pub use tintype_device::KernelCache;
