//! Calls into the driver, with errors deferred as wgpu's are.
//!
//! After a call fails, this thread skips its later ones until the enclosing guard takes the error.

use std::cell::Cell;
use std::sync::{Arc, OnceLock};

use cudarc::driver::sys::{CUresult, CUstream};
use cudarc::driver::{CudaStream, DriverError};

use super::nvrtc::Compiler;

/// The first sticky error in this process. Opening a device again would give the same dead context.
pub(super) static STICKY_ERROR: OnceLock<String> = OnceLock::new();

thread_local! {
    static ERROR: Cell<Option<DriverError>> = const { Cell::new(None) };
}

/// A stream, and the compiler for its device.
#[derive(Clone)]
pub(crate) struct Cuda {
    pub stream: Arc<CudaStream>,
    pub(super) compiler: Compiler,
}

/// What a call into the driver failed with.
pub(super) enum Failure {
    OutOfMemory,
    Recoverable(String),
    /// Every later call in this process fails in the same way.
    Sticky(String),
}

impl Cuda {
    /// Calls the driver with the context current, unless an earlier call's error is yet to be taken.
    pub fn call<T>(&self, call: impl FnOnce(CUstream) -> Result<T, DriverError>) -> Option<T> {
        if ERROR.get().is_some() {
            return None;
        }
        let result = self.stream.context().bind_to_thread().and_then(|()| call(self.stream.cu_stream()));
        result.inspect_err(|&error| ERROR.set(Some(error))).ok()
    }

    /// This thread's first error since it last asked.
    pub(super) fn take_failure() -> Option<Failure> {
        Some(match ERROR.take()? {
            DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY) => Failure::OutOfMemory,
            error if is_sticky(error) => {
                STICKY_ERROR.get_or_init(|| describe(error));
                Failure::Sticky(describe(error))
            }
            error => Failure::Recoverable(describe(error)),
        })
    }

    /// Waits for all that is in the stream.
    pub fn synchronize(&self) {
        self.call(|_| self.stream.synchronize());
    }

    /// Frees something once the stream has finished with it. This is for `Drop`, so errors are ignored.
    pub fn release(&self, free: impl FnOnce() -> CUresult) {
        _ = self.stream.synchronize();
        free();
    }
}

fn is_sticky(error: DriverError) -> bool {
    use CUresult::*;
    matches!(
        error.0,
        CUDA_ERROR_ASSERT
            | CUDA_ERROR_DEINITIALIZED
            | CUDA_ERROR_ECC_UNCORRECTABLE
            | CUDA_ERROR_HARDWARE_STACK_ERROR
            | CUDA_ERROR_ILLEGAL_ADDRESS
            | CUDA_ERROR_ILLEGAL_INSTRUCTION
            | CUDA_ERROR_INVALID_ADDRESS_SPACE
            | CUDA_ERROR_INVALID_PC
            | CUDA_ERROR_LAUNCH_FAILED
            | CUDA_ERROR_LAUNCH_TIMEOUT
            | CUDA_ERROR_MISALIGNED_ADDRESS
    )
}

pub(super) fn describe(error: DriverError) -> String {
    let name = format!("{:?}", error.0);
    let text =
        error.error_string().map_or_else(|_| name.clone(), |text| format!("{} ({name})", text.to_string_lossy()));
    if is_sticky(error) { text + "; the process must restart to use CUDA again" } else { text }
}
