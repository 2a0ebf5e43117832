//! CUDA's side of what [`gpu`](crate::gpu) needs: memory, kernels and one stream that orders everything.
//!
//! Errors work as wgpu's do. A call that fails makes this thread skip its later ones, until the enclosing
//! [guard](crate::gpu::Gpu::guard) takes the error.

mod caller;
mod card;
mod command;
mod graph;
mod kernel;
mod memory;
mod nvrtc;

pub(crate) use card::Card;
pub(crate) use command::{Arguments, Recorder, Replay, Timestamp};
pub(crate) use kernel::Kernel;
pub(crate) use memory::Memory;

use std::cell::Cell;
use std::sync::{Arc, OnceLock};

use cudarc::driver::sys::{CUresult, CUstream};
use cudarc::driver::{CudaStream, DriverError};

/// The first error that ruined CUDA for this process. Opening a device again would give the same dead context.
static FATAL_ERROR: OnceLock<String> = OnceLock::new();

thread_local! {
    static ERROR: Cell<Option<DriverError>> = const { Cell::new(None) };
}

#[derive(Clone)]
pub(crate) struct Cuda {
    pub stream: Arc<CudaStream>,
    compiler: nvrtc::Compiler,
}

/// What a call into the driver failed with.
pub(crate) struct Refusal {
    pub cause: String,
    /// Whether the context is ruined.
    pub is_fatal: bool,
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
    pub fn take_refusal() -> Option<Refusal> {
        let error = ERROR.take()?;
        let cause =
            if error.0 == CUresult::CUDA_ERROR_OUT_OF_MEMORY { "it is out of memory".into() } else { describe(error) };
        let is_fatal = is_fatal(error);
        if is_fatal {
            FATAL_ERROR.get_or_init(|| cause.clone());
        }
        Some(Refusal { cause, is_fatal })
    }

    /// Waits for all that is in the stream.
    pub fn finish(&self) {
        self.call(|_| self.stream.synchronize());
    }

    /// Frees something once the stream has finished with it. A failure has nobody to go to.
    pub fn release(&self, free: impl FnOnce() -> CUresult) {
        _ = self.stream.synchronize();
        free();
    }
}

/// Whether every later call in this process fails in the same way.
fn is_fatal(error: DriverError) -> bool {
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

fn describe(error: DriverError) -> String {
    let name = format!("{:?}", error.0);
    let text =
        error.error_string().map_or_else(|_| name.clone(), |text| format!("{} ({name})", text.to_string_lossy()));
    if is_fatal(error) { text + "; the process must restart to use CUDA again" } else { text }
}
