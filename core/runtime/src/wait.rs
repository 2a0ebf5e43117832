//! Blocking, which only native programs may do.

/// Turns any of this crate's `async` calls into a blocking one.
///
/// ```
/// use tintype_runtime::{Call, Device, DeviceOptions, Pipeline, Wait};
///
/// let pipeline = Pipeline::parse("squares(x) = u8(x * x)\noutput squares[4]")?;
/// let device = Device::open(DeviceOptions::default()).wait()?;
/// assert_eq!(device.run(&pipeline, &Call::new()).wait()?.output("squares")?.as_slice::<u8>()?, [0, 1, 4, 9]);
/// # Ok::<(), tintype_runtime::Error>(())
/// ```
pub trait Wait: Future + Sized {
    fn wait(self) -> Self::Output {
        pollster::block_on(self)
    }
}

impl<F: Future> Wait for F {}
