//! Imports the memory and the timeline semaphore that Vulkan exported.

#![allow(unsafe_code)]

use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd};

use cudarc::driver::result::external_memory;
use cudarc::driver::sys::CUexternalSemaphoreHandleType::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD;
use cudarc::driver::{DriverError, sys};

use super::driver::Cuda;
use super::memory::CudaMemory;

/// Keeps the memory for CUDA, whatever becomes of Vulkan's buffer.
struct Mapping {
    cuda: Cuda,
    memory: sys::CUexternalMemory,
    address: u64,
}

pub(crate) struct Semaphore {
    cuda: Cuda,
    handle: sys::CUexternalSemaphore,
}

// SAFETY: the driver lets any thread use these handles.
unsafe impl Send for Mapping {}
unsafe impl Sync for Mapping {}
unsafe impl Send for Semaphore {}

/// The first `bytes` of an allocation of `allocation_bytes` bytes.
pub(crate) fn memory(cuda: &Cuda, file: OwnedFd, allocation_bytes: u64, bytes: u64) -> Result<CudaMemory, DriverError> {
    // SAFETY: the file is a Vulkan allocation of that size on this GPU, and the mapping keeps it.
    unsafe {
        let memory =
            import_file(file, |file| external_memory::import_external_memory_opaque_fd(file, allocation_bytes))?;
        let mut mapping = Mapping { cuda: cuda.clone(), memory, address: 0 };
        mapping.address = external_memory::get_mapped_buffer(memory, 0, allocation_bytes)?;
        Ok(CudaMemory::borrowed(mapping.address, bytes, Some(Box::new(mapping))))
    }
}

impl Semaphore {
    pub fn import(cuda: &Cuda, file: OwnedFd) -> Result<Self, DriverError> {
        import_file(file, |fd| {
            let description = sys::CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC {
                type_: CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD,
                handle: sys::CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC_st__bindgen_ty_1 { fd },
                flags: 0,
                reserved: [0; 16],
            };
            let mut handle = std::ptr::null_mut();
            // SAFETY: the file is a timeline semaphore on this GPU.
            unsafe { sys::cuImportExternalSemaphore(&mut handle, &description) }.result()?;
            Ok(Self { cuda: cuda.clone(), handle })
        })
    }

    /// Sets it to `value`, after all that is in the stream.
    pub fn signal(&self, value: u64) {
        // SAFETY: here and in `wait`, zeros are the defaults of these plain numbers, and the handle is live.
        self.cuda.call(|stream| unsafe {
            let mut signal: sys::CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS = std::mem::zeroed();
            signal.params.fence.value = value;
            sys::cuSignalExternalSemaphoresAsync(&self.handle, &signal, 1, stream).result()
        });
    }

    /// Makes the stream wait until it reaches `value`.
    pub fn wait(&self, value: u64) {
        self.cuda.call(|stream| unsafe {
            let mut wait: sys::CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS = std::mem::zeroed();
            wait.params.fence.value = value;
            sys::cuWaitExternalSemaphoresAsync(&self.handle, &wait, 1, stream).result()
        });
    }
}

/// CUDA takes over a file that it imports, and leaves one that it can't.
fn import_file<T>(file: OwnedFd, import: impl FnOnce(i32) -> Result<T, DriverError>) -> Result<T, DriverError> {
    import(file.as_raw_fd()).inspect(|_| _ = file.into_raw_fd())
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the stream has finished with both, and the address is the mapping's or 0.
        self.cuda.release(|| unsafe {
            sys::cuMemFree_v2(self.address);
            sys::cuDestroyExternalMemory(self.memory)
        });
    }
}

impl Drop for Semaphore {
    fn drop(&mut self) {
        // SAFETY: the stream has finished with it.
        self.cuda.release(|| unsafe { sys::cuDestroyExternalSemaphore(self.handle) });
    }
}
