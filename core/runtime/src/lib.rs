//! Runs Tintype pipelines on Vulkan, Metal, DX12, WebGPU or the CPU.
//!
//! Everything that waits for a device is `async`. In a browser nothing blocks; natively a future waits for the
//! device on the thread that polls it. The crate reads no file and no clock.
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

mod adapter;
pub mod bench;
mod call;
mod device;
mod error;
pub mod files;
mod gpu;
pub mod info;
mod interface;
mod pipeline;
mod runner;

pub use adapter::AdapterChoice;
pub use call::Call;
pub use device::{Backend, Device, DeviceInfo, DeviceOptions, LimitsChoice};
pub use error::{Error, render};
pub use interface::{Extent, Port};
pub use pipeline::{Pipeline, Planned};
pub use runner::{Outcome, Prints, Runner};

pub use tintype_compiler::arguments::ParamValue;
pub use tintype_compiler::array::Array;
pub use tintype_compiler::compile::ScheduleChoice;
pub use tintype_compiler::diagnostic::{Diagnostic, Severity, Span};
pub use tintype_compiler::emit::Target;
pub use tintype_compiler::ir::{Scalar, Type};
pub use tintype_compiler::plan::Limits;
