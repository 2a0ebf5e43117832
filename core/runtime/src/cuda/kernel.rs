//! Kernels, from their source or from the disk to functions that can be launched.

#![allow(unsafe_code)]

use std::ffi::CString;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use cudarc::driver::{result, sys};

use super::Cuda;
use crate::cache::{Key, Store};

/// NVRTC recurses over a kernel's expressions. Unused stack costs no memory.
const STACK_BYTES: usize = 64 << 20;

pub(crate) struct Kernel {
    cuda: Cuda,
    module: sys::CUmodule,
    pub(super) function: sys::CUfunction,
    pub(super) block: [u32; 3],
    pub(super) dynamic_shared_bytes: u32,
}

// SAFETY: the driver lets any thread use these handles, and nothing changes them after `load`.
unsafe impl Send for Kernel {}
unsafe impl Sync for Kernel {}

/// Machine code that NVRTC made for this device.
pub(crate) struct Cubin {
    bytes: Vec<u8>,
    pub was_on_disk: bool,
}

impl Cuda {
    /// Compiles each source on a thread of its own, as far as there are cores. NVRTC takes tens of milliseconds at least.
    pub fn compile_all(&self, sources: &[&str], store: Option<&dyn Store>) -> Vec<Result<Cubin, String>> {
        let next = AtomicUsize::new(0);
        let work = || {
            let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            indices.map_while(|index| Some((index, self.compile(sources.get(index)?, store)))).collect::<Vec<_>>()
        };
        let threads = thread::available_parallelism().map_or(1, usize::from).min(sources.len());
        let mut compiled = thread::scope(|scope| {
            let spawn = |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).ok();
            let workers: Vec<_> = (0..threads).filter_map(spawn).collect();
            let join = |worker: thread::ScopedJoinHandle<_>| worker.join().expect("compiling does not panic");
            workers.into_iter().flat_map(join).collect::<Vec<_>>()
        });
        // Nothing is left, unless no thread could be started.
        compiled.extend(work());
        compiled.sort_by_key(|&(index, _)| index);
        compiled.into_iter().map(|(_, cubin)| cubin).collect()
    }

    /// On disk a cubin is known by its very source, since no driver checks it against the kernel as Vulkan's do.
    pub fn compile(&self, source: &str, store: Option<&dyn Store>) -> Result<Cubin, String> {
        let key = Key::of((&self.compiler, source));
        if let Some(bytes) = store.and_then(|store| store.load(key)) {
            return Ok(Cubin { bytes, was_on_disk: true });
        }
        let bytes = self.compiler.compile(source)?;
        store.inspect(|store| store.save(key, &bytes));
        Ok(Cubin { bytes, was_on_disk: false })
    }
}

impl Kernel {
    pub fn load(cuda: &Cuda, cubin: &Cubin, entry_point: &str, block: [u32; 3], dynamic_shared_bytes: u32) -> Self {
        let (module, function) = (std::ptr::null_mut(), std::ptr::null_mut());
        let mut kernel = Self { cuda: cuda.clone(), module, function, block, dynamic_shared_bytes };
        // SAFETY: the image is NVRTC's, which a checksum vouches for if it has been on disk.
        cuda.call(|_| unsafe {
            kernel.module = result::module::load_data(cubin.bytes.as_ptr().cast())?;
            kernel.function =
                result::module::get_function(kernel.module, CString::new(entry_point).unwrap_or_default())?;
            let attribute = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            result::function::set_function_attribute(kernel.function, attribute, dynamic_shared_bytes as i32)
        });
        kernel
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        if !self.module.is_null() {
            // SAFETY: commands and graphs hold their kernels, so none is left to launch this one.
            self.cuda.release(|| unsafe { sys::cuModuleUnload(self.module) });
        }
    }
}
