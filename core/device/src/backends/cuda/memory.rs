//! Device memory, pinned host memory, and params.

#![allow(unsafe_code)]

use std::any::Any;
use std::sync::{Arc, Mutex};

use cudarc::driver::sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
use cudarc::driver::{result, sys};

use super::driver::Cuda;
use crate::backend::Memory;
use crate::sync::lock;

pub struct CudaMemory {
    /// In the unified address space. Params have none.
    pub(super) address: u64,
    pub(super) bytes: u64,
    kind: Kind,
}

enum Kind {
    Device(Cuda),
    Pinned(Cuda),
    /// Kept on the host, since a launch takes them by value.
    Params(Arc<Mutex<Vec<u8>>>),
    /// Someone else's, with whatever keeps it alive.
    Borrowed {
        _owner: Option<Box<dyn Any + Send + Sync>>,
    },
}

impl CudaMemory {
    /// Zeros, on the device.
    pub(super) fn on_device(cuda: &Cuda, bytes: u64) -> Self {
        // SAFETY: nothing reads the memory before the stream has cleared it.
        let address = cuda.call(|_| unsafe { result::malloc_sync(bytes as usize) }).unwrap_or(0);
        cuda.call(|stream| unsafe { result::memset_d8_async(address, 0, bytes as usize, stream) });
        Self { address, bytes, kind: Kind::Device(cuda.clone()) }
    }

    /// For the device to copy to, and then for [`read`](Self::read).
    pub(super) fn pinned(cuda: &Cuda, bytes: u64) -> Self {
        // SAFETY: it is read only where a copy has filled it.
        let address = cuda.call(|_| unsafe { result::malloc_host(bytes as usize, 0) }).map_or(0, |start| start as u64);
        Self { address, bytes, kind: Kind::Pinned(cuda.clone()) }
    }

    pub(super) fn for_params(bytes: u64) -> Self {
        Self { address: 0, bytes, kind: Kind::Params(Arc::new(Mutex::new(vec![0; bytes as usize]))) }
    }

    /// # Safety
    ///
    /// So many bytes of device memory must be at `address` for as long as this is used.
    pub unsafe fn borrowed(address: u64, bytes: u64, owner: Option<Box<dyn Any + Send + Sync>>) -> Self {
        Self { address, bytes, kind: Kind::Borrowed { _owner: owner } }
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    pub(super) fn params(&self) -> Option<&Arc<Mutex<Vec<u8>>>> {
        if let Kind::Params(params) = &self.kind { Some(params) } else { None }
    }

    /// Fills its start, for what is put in the stream from now on.
    pub(super) fn write(&self, cuda: &Cuda, contents: &[u8]) {
        assert!(contents.len() as u64 <= self.bytes);
        match self.params() {
            Some(params) => lock(params)[..contents.len()].copy_from_slice(contents),
            // SAFETY: there is room, and the driver has taken its copy of ordinary host memory when it returns.
            None => _ = cuda.call(|stream| unsafe { result::memcpy_htod_async(self.address, contents, stream) }),
        }
    }

    /// Shows `inspect` the first `bytes` of pinned memory, once the stream has finished its copy to them.
    pub(super) fn read(&self, cuda: &Cuda, bytes: u64, inspect: impl FnOnce(&[u8])) {
        assert!(matches!(self.kind, Kind::Pinned(_)) && bytes <= self.bytes);
        if cuda.call(|_| cuda.stream.synchronize()).is_some() {
            // SAFETY: it is host memory of that size, and its one holder starts no other copy while it reads.
            inspect(unsafe { std::slice::from_raw_parts(self.address as *const u8, bytes as usize) });
        }
    }
}

impl Memory for CudaMemory {
    fn bytes(&self) -> u64 {
        self.bytes
    }

    fn alias(&self) -> Box<dyn Memory> {
        Box::new(Self { address: self.address, bytes: self.bytes, kind: Kind::Borrowed { _owner: None } })
    }

    fn is_alias_of(&self, other: &dyn Memory) -> bool {
        self.address == raw(other).address
    }

    /// Kernels load and store 16 bytes at a time.
    fn is_bindable(&self) -> bool {
        self.address.is_multiple_of(16)
    }
}

impl Drop for CudaMemory {
    fn drop(&mut self) {
        // SAFETY: the address is from the matching allocator, or is 0, which both take.
        match &self.kind {
            Kind::Device(cuda) => cuda.release(|| unsafe { sys::cuMemFree_v2(self.address) }),
            Kind::Pinned(cuda) => cuda.release(|| unsafe { sys::cuMemFreeHost(self.address as *mut _) }),
            Kind::Params(_) | Kind::Borrowed { .. } => {}
        }
    }
}

pub(super) fn raw(memory: &dyn Memory) -> &CudaMemory {
    memory.downcast().expect("CUDA is given only its own memory")
}

pub(super) fn is_on_device(cuda: &Cuda, address: u64) -> bool {
    let (context, mut ordinal) = (cuda.stream.context(), -1_i32);
    let answer = (&raw mut ordinal).cast();
    // SAFETY: the attribute is an `int`, and the driver only looks the address up.
    let query =
        |()| unsafe { sys::cuPointerGetAttribute(answer, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address) }.result();
    context.bind_to_thread().and_then(query).is_ok() && ordinal as usize == context.ordinal()
}
