//! Kernels, from their source or from the disk to functions that can be launched.

#![allow(unsafe_code)]

use std::ffi::CString;

use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use cudarc::driver::{result, sys};

use super::driver::Cuda;
use crate::store::{Key, Store};

pub(super) struct Function {
    cuda: Cuda,
    module: sys::CUmodule,
    pub function: sys::CUfunction,
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
}

// SAFETY: the driver lets any thread use these handles, and nothing changes them after `load`.
unsafe impl Send for Function {}
unsafe impl Sync for Function {}

/// Machine code that NVRTC made for this device.
pub(super) struct Cubin {
    bytes: Vec<u8>,
    pub is_disk_hit: bool,
}

impl Cuda {
    /// The disk's key is the source itself, since the driver doesn't check a cubin against its kernel as Vulkan's do.
    pub(super) fn compile(&self, source: &str, store: Option<&dyn Store>) -> Result<Cubin, String> {
        let key = Key::of((&self.compiler, source));
        if let Some(bytes) = store.and_then(|store| store.load(key)) {
            return Ok(Cubin { bytes, is_disk_hit: true });
        }
        let bytes = self.compiler.compile(source)?;
        store.inspect(|store| store.save(key, &bytes));
        Ok(Cubin { bytes, is_disk_hit: false })
    }
}

impl Function {
    pub fn load(cuda: &Cuda, cubin: &Cubin, entry_point: &str, block: [u32; 3], dynamic_shared_bytes: u32) -> Self {
        let (module, function) = (std::ptr::null_mut(), std::ptr::null_mut());
        let mut kernel = Self { cuda: cuda.clone(), module, function, block, dynamic_shared_bytes };
        // SAFETY: the image is NVRTC's, and has passed a checksum if it was on disk.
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

impl Drop for Function {
    fn drop(&mut self) {
        if !self.module.is_null() {
            // SAFETY: operations and graphs hold their kernels, so none is left to launch this one.
            self.cuda.release(|| unsafe { sys::cuModuleUnload(self.module) });
        }
    }
}
