//! Guards that give a thread its CUDA state back. The runtime API takes the current context for the current device.

use std::marker::PhantomData;

use cudarc::driver::result::ctx;
use cudarc::driver::sys::{self, CUstreamCaptureMode};

pub(super) struct KeepContext(Option<sys::CUcontext>);

impl KeepContext {
    pub fn new() -> Self {
        Self(ctx::get_current().ok().flatten())
    }
}

impl Drop for KeepContext {
    fn drop(&mut self) {
        if let Some(context) = self.0.filter(|&earlier| ctx::get_current() != Ok(Some(earlier))) {
            // SAFETY: it was current on this thread a moment ago.
            _ = unsafe { ctx::set_current(context) };
        }
    }
}

/// While it lives, this thread may allocate and load kernels without ending anyone's capture of a stream.
pub struct SetUp {
    _context: KeepContext,
    mode: CUstreamCaptureMode,
    _not_send: PhantomData<*const ()>,
}

impl SetUp {
    /// The driver must be loaded, as it is once a device is open.
    pub fn begin() -> Self {
        let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: it only swaps the thread's mode with this one.
        unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) };
        Self { _context: KeepContext::new(), mode, _not_send: PhantomData }
    }
}

impl Drop for SetUp {
    fn drop(&mut self) {
        // SAFETY: as in `begin`.
        unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut self.mode) };
    }
}
