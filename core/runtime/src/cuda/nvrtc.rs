//! CUDA C++ to machine code, by NVIDIA's run-time compiler.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::sync::OnceLock;

use cudarc::nvrtc::result::{self, NvrtcError};
use cudarc::nvrtc::sys;

/// The first whose kernels may take more than 4 KB of arguments.
const OLDEST: (i32, i32) = (12, 1);

#[derive(Clone, Hash)]
pub(super) struct Compiler {
    /// As in `13.0`.
    pub version: String,
    options: [String; 2],
}

impl Compiler {
    pub fn load(architecture: &str) -> Result<Self, String> {
        static VERSION: OnceLock<Result<String, String>> = OnceLock::new();
        let version = VERSION.get_or_init(version).clone()?;
        // Fast math is as loose as WGSL lets a device be, and as NVIDIA's Vulkan driver is.
        Ok(Self { version, options: [format!("--gpu-architecture={architecture}"), "--use_fast_math".into()] })
    }

    /// A cubin, or else the compiler's complaint.
    pub fn compile(&self, code: &str) -> Result<Vec<u8>, String> {
        let code = CString::new(code).map_err(|error| error.to_string())?;
        let program = result::create_program(&code, Some(c"kernel.cu")).map_err(|error| error.to_string())?;
        // SAFETY: the program lives from above to the last line, as does its code, and the cubin has the room that
        // NVRTC asked for.
        unsafe {
            let cubin = result::compile_program(program, &self.options).and_then(|()| {
                let mut size = 0;
                sys::nvrtcGetCUBINSize(program, &mut size).result()?;
                let mut cubin = vec![0_u8; size];
                sys::nvrtcGetCUBIN(program, cubin.as_mut_ptr().cast()).result().map(|()| cubin)
            });
            let cubin = cubin.map_err(|NvrtcError(error)| {
                let log = result::get_program_log(program).unwrap_or_default();
                let log = CStr::from_bytes_until_nul(bytemuck::cast_slice(&log)).unwrap_or_default().to_string_lossy();
                format!("NVRTC {} says: {} ({error:?})", self.version, log.trim())
            });
            _ = result::destroy_program(program);
            cubin
        }
    }
}

fn version() -> Result<String, String> {
    // SAFETY: this loads NVIDIA's library, whose initialisers are sound to run.
    if !unsafe { sys::is_culib_present() } {
        let (library, path) =
            if cfg!(windows) { ("nvrtc64_130_0.dll", "PATH") } else { ("libnvrtc.so.13", "LD_LIBRARY_PATH") };
        return Err(format!(
            "NVRTC ({library}) was not found; it comes with the CUDA toolkit and with PyPI's `nvidia-cuda-nvrtc`, \
             and its folder must be on {path}"
        ));
    }
    let (mut major, mut minor) = (0, 0);
    // SAFETY: it only writes the two numbers.
    unsafe { sys::nvrtcVersion(&mut major, &mut minor) }.result().map_err(|error| error.to_string())?;
    if (major, minor) < OLDEST {
        return Err(format!("NVRTC is version {major}.{minor}, and {}.{} is needed", OLDEST.0, OLDEST.1));
    }
    Ok(format!("{major}.{minor}"))
}
