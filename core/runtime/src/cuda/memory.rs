//! Memory on the device, memory on the host that the device can copy to, and params.

#![allow(unsafe_code)]

use std::any::Any;
use std::sync::{Arc, Mutex};

use cudarc::driver::{result, sys};

use super::Cuda;
use crate::lock;

pub(crate) struct Memory {
    /// The device's and the host's addresses are one space. Params have none.
    pub address: u64,
    pub bytes: u64,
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

impl Memory {
    /// Zeros, on the device.
    pub fn on_device(cuda: &Cuda, bytes: u64) -> Self {
        // SAFETY: nothing reads the memory before the stream has cleared it.
        let address = cuda.call(|_| unsafe { result::malloc_sync(bytes as usize) }).unwrap_or(0);
        cuda.call(|stream| unsafe { result::memset_d8_async(address, 0, bytes as usize, stream) });
        Self { address, bytes, kind: Kind::Device(cuda.clone()) }
    }

    /// For the device to copy to, and then for [`read`](Self::read).
    pub fn pinned(cuda: &Cuda, bytes: u64) -> Self {
        // SAFETY: it is read only where a copy has filled it.
        let address = cuda.call(|_| unsafe { result::malloc_host(bytes as usize, 0) }).map_or(0, |start| start as u64);
        Self { address, bytes, kind: Kind::Pinned(cuda.clone()) }
    }

    pub fn for_params(bytes: u64) -> Self {
        Self { address: 0, bytes, kind: Kind::Params(Arc::new(Mutex::new(vec![0; bytes as usize]))) }
    }

    /// # Safety
    ///
    /// So many bytes of device memory must be at `address` for as long as this is used.
    pub unsafe fn borrowed(address: u64, bytes: u64, owner: Option<Box<dyn Any + Send + Sync>>) -> Self {
        Self { address, bytes, kind: Kind::Borrowed { _owner: owner } }
    }

    /// The same device memory, for a set of bindings, which is used only while the memory itself is at hand.
    pub fn view(&self) -> Self {
        Self { address: self.address, bytes: self.bytes, kind: Kind::Borrowed { _owner: None } }
    }

    pub(super) fn params(&self) -> Option<&Arc<Mutex<Vec<u8>>>> {
        if let Kind::Params(params) = &self.kind { Some(params) } else { None }
    }

    /// Fills its start, for what is put in the stream from now on.
    pub fn write(&self, cuda: &Cuda, contents: &[u8]) {
        assert!(contents.len() as u64 <= self.bytes);
        match self.params() {
            Some(params) => lock(params)[..contents.len()].copy_from_slice(contents),
            // SAFETY: there is room, and the driver has taken its copy of ordinary host memory when it returns.
            None => _ = cuda.call(|stream| unsafe { result::memcpy_htod_async(self.address, contents, stream) }),
        }
    }

    /// The first `bytes` of pinned memory, once the stream has finished its copy to them.
    pub fn read<T>(&self, cuda: &Cuda, bytes: u64, inspect: impl FnOnce(&[u8]) -> T) -> Option<T> {
        assert!(matches!(self.kind, Kind::Pinned(_)) && bytes <= self.bytes);
        cuda.call(|_| cuda.stream.synchronize())?;
        // SAFETY: it is host memory of that size, and its one holder starts no other copy while it reads.
        Some(inspect(unsafe { std::slice::from_raw_parts(self.address as *const u8, bytes as usize) }))
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: the address is from the matching allocator, or is 0, which both take.
        match &self.kind {
            Kind::Device(cuda) => cuda.release(|| unsafe { sys::cuMemFree_v2(self.address) }),
            Kind::Pinned(cuda) => cuda.release(|| unsafe { sys::cuMemFreeHost(self.address as *mut _) }),
            Kind::Params(_) | Kind::Borrowed { .. } => {}
        }
    }
}
