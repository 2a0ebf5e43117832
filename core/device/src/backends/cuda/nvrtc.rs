//! CUDA C++ to machine code, by NVIDIA's run-time compiler.
//!
//! The library is loaded here and not by cudarc, which takes the first that it finds, whatever that can compile for.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::hash::{Hash, Hasher};
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex};

use libloading::Library;

use crate::sync::lock;

/// The first whose kernels may take more than 4 KB of arguments.
const MIN_VERSION: (c_int, c_int) = (12, 1);
/// The only one that has `wgmma`.
pub(super) const WARPGROUP_ARCHITECTURE: c_int = 90;
/// The newest first. A name with no version comes last, since it is often a leftover of an old toolkit.
const LIBRARY_NAMES: &[&str] = if cfg!(windows) {
    &["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"]
} else {
    &["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"]
};

type Program = *mut c_void;
type Strings = *const *const c_char;
/// 0 for success.
type Status = c_int;

#[derive(Clone)]
pub(super) struct Compiler {
    api: Arc<Api>,
    /// As in `13.0`.
    pub version: String,
    options: [CString; 2],
    /// The PTX of an empty program, which names the build of NVRTC that made it.
    build: Arc<[u8]>,
}

/// NVRTC's functions. Its library is never unloaded.
struct Api {
    version: unsafe extern "C" fn(*mut c_int, *mut c_int) -> Status,
    architecture_count: unsafe extern "C" fn(*mut c_int) -> Status,
    architectures: unsafe extern "C" fn(*mut c_int) -> Status,
    create: unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Strings, Strings) -> Status,
    compile: unsafe extern "C" fn(Program, c_int, Strings) -> Status,
    destroy: unsafe extern "C" fn(*mut Program) -> Status,
    cubin: Output,
    ptx: Output,
    log: Output,
}

/// The two functions that give one of a program's results: its size, and its bytes.
#[derive(Clone, Copy)]
struct Output(unsafe extern "C" fn(Program, *mut usize) -> Status, unsafe extern "C" fn(Program, *mut u8) -> Status);

impl Compiler {
    /// The newest NVRTC that serves a GPU of this `architecture`, as in 90, and a driver for CUDA `driver_major`.
    pub fn load(architecture: c_int, driver_major: c_int) -> Result<Self, String> {
        static LOADED: Mutex<Vec<(c_int, Compiler)>> = Mutex::new(Vec::new());
        let mut loaded = lock(&LOADED);
        if let Some((_, compiler)) = loaded.iter().find(|(known, _)| *known == architecture) {
            return Ok(compiler.clone());
        }
        let mut rejections = Vec::new();
        for name in LIBRARY_NAMES {
            // SAFETY: this loads NVIDIA's library, whose initialisers are sound to run.
            let Ok(library) = (unsafe { Library::new(*name) }) else { continue };
            match Self::from_library(library, architecture, driver_major) {
                Ok(compiler) => return Ok(loaded.push_mut((architecture, compiler)).1.clone()),
                Err(rejection) => rejections.push(format!("{name} {rejection}")),
            }
        }
        // CUDA 13 dropped the GPUs before Turing.
        let (name, package) = match architecture < 75 || driver_major < 13 {
            true => (LIBRARY_NAMES[1], "nvidia-cuda-nvrtc-cu12"),
            false => (LIBRARY_NAMES[0], "nvidia-cuda-nvrtc"),
        };
        let path = if cfg!(windows) { "PATH" } else { "LD_LIBRARY_PATH" };
        let problem = match rejections.is_empty() {
            true => format!("NVRTC ({name}) was not found; it"),
            false => format!("no NVRTC suits this GPU ({}); {name}", rejections.join("; ")),
        };
        Err(format!(
            "{problem} comes with the CUDA toolkit and with PyPI's `{package}`, and its folder must be on {path}"
        ))
    }

    /// An error completes a sentence about the library.
    fn from_library(library: Library, architecture: c_int, driver_major: c_int) -> Result<Self, String> {
        let api =
            Api::new(library).ok_or_else(|| format!("is older than version {}.{}", MIN_VERSION.0, MIN_VERSION.1))?;
        let (major, minor) = api.version();
        let version = format!("{major}.{minor}");
        if (major, minor) < MIN_VERSION {
            return Err(format!("is version {version}, and {}.{} is needed", MIN_VERSION.0, MIN_VERSION.1));
        }
        if major > driver_major {
            return Err(format!("is version {version}, and NVIDIA's driver is for CUDA {driver_major}"));
        }
        if !api.architectures().contains(&architecture) {
            return Err(format!("is version {version}, which doesn't compile for sm_{architecture}"));
        }
        let suffix = if architecture == WARPGROUP_ARCHITECTURE { "a" } else { "" };
        // Fast math is as loose as WGSL lets a device be, and as NVIDIA's Vulkan driver is.
        let options = [format!("--gpu-architecture=sm_{architecture}{suffix}"), "--use_fast_math".into()];
        let options = options.map(|option| CString::new(option).expect("an option has no NUL"));
        let build = api.run(c"", &options, api.ptx).map_err(|log| format!("can't compile: {log}"))?;
        Ok(Self { api: api.into(), version, options, build: build.into() })
    }

    /// A cubin, or else the compiler's log.
    pub fn compile(&self, code: &str) -> Result<Vec<u8>, String> {
        let code = CString::new(code).map_err(|error| error.to_string())?;
        let cubin = self.api.run(&code, &self.options, self.api.cubin);
        cubin.map_err(|log| format!("NVRTC {} says: {log}", self.version))
    }
}

/// By all that decides its output besides the source.
impl Hash for Compiler {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.build, &self.options).hash(state);
    }
}

impl Api {
    /// `None` if a function is missing.
    fn new(library: Library) -> Option<Self> {
        let library = Box::leak(Box::new(library));
        // SAFETY: each field has the type that nvrtc.h declares for that name, and the library stays loaded.
        unsafe {
            let output = |name: &str| {
                let [size, bytes] = [format!("nvrtcGet{name}Size"), format!("nvrtcGet{name}")];
                Some(Output(*library.get(size.as_str()).ok()?, *library.get(bytes.as_str()).ok()?))
            };
            Some(Self {
                version: *library.get("nvrtcVersion").ok()?,
                architecture_count: *library.get("nvrtcGetNumSupportedArchs").ok()?,
                architectures: *library.get("nvrtcGetSupportedArchs").ok()?,
                create: *library.get("nvrtcCreateProgram").ok()?,
                compile: *library.get("nvrtcCompileProgram").ok()?,
                destroy: *library.get("nvrtcDestroyProgram").ok()?,
                cubin: output("CUBIN")?,
                ptx: output("PTX")?,
                log: output("ProgramLog")?,
            })
        }
    }

    fn version(&self) -> (c_int, c_int) {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: it only writes the two numbers.
        unsafe { (self.version)(&mut major, &mut minor) };
        (major, minor)
    }

    fn architectures(&self) -> Vec<c_int> {
        let mut count = 0;
        // SAFETY: the list has the room that NVRTC asked for.
        unsafe {
            (self.architecture_count)(&mut count);
            let mut architectures = vec![0; count.max(0) as usize];
            (self.architectures)(architectures.as_mut_ptr());
            architectures
        }
    }

    /// Compiles `code`, and gives that `output` of it, or else the log.
    fn run(&self, code: &CStr, options: &[CString], output: Output) -> Result<Vec<u8>, String> {
        let (mut program, options) = (null_mut(), options.iter().map(|option| option.as_ptr()).collect::<Vec<_>>());
        // SAFETY: the program is used only between its creation and its end, the texts outlive it, and each result has
        // the room that NVRTC asked for.
        unsafe {
            let created = (self.create)(&mut program, code.as_ptr(), c"kernel.cu".as_ptr(), 0, null(), null());
            check(created).map_err(|status| format!("status {status}"))?;
            let fetch = |Output(get_size, get_bytes)| {
                let mut size = 0;
                check(get_size(program, &mut size))?;
                let mut bytes = vec![0; size];
                check(get_bytes(program, bytes.as_mut_ptr())).map(|()| bytes)
            };
            let compiled = check((self.compile)(program, options.len() as c_int, options.as_ptr()));
            let result = compiled.and_then(|()| fetch(output)).map_err(|status| {
                let log = fetch(self.log).unwrap_or_default();
                let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
                format!("{} (status {status})", log.trim())
            });
            (self.destroy)(&mut program);
            result
        }
    }
}

fn check(status: Status) -> Result<(), Status> {
    if status == 0 { Ok(()) } else { Err(status) }
}
