//! The plan: the buffers, kernels and steps of a pipeline at one set of sizes, for one set of device limits.

mod code;
mod effort;
pub mod fold;
mod kernel;
mod layout;
mod log;
mod ports;
pub mod slots;
mod tiling;
mod verify;
mod walk;
mod watchdog;

pub use code::Code;
pub use kernel::*;
pub use layout::Layout;
pub use log::*;
pub use tiling::{Tile, Tiling, Window};
pub use verify::{Verified, harden, verify};
pub use watchdog::Submission;

use tintype_ir::FuncId;
use tintype_ir::arena::{Arena, Id};

pub type BufferId = Id<Buffer>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    /// Every input of the pipeline has a buffer, used or not. Kernels only read it.
    Input { func: FuncId, layout: Layout },
    /// The pipeline's output at `index`. It starts undefined.
    Output { index: usize, layout: Layout },
    /// A table, with its contents. Kernels only read it.
    Constant(Vec<u8>),
    /// Starts undefined, and is dead after the last step that uses it.
    Intermediate,
    /// See [`Log`].
    Log,
}

#[derive(Clone, Debug)]
pub struct Buffer {
    pub name: String,
    /// A multiple of 16, and never 0.
    pub bytes: u64,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Runs the kernel at this index over its grid.
    Dispatch(usize),
    /// Copies all of `from` into `to`, for a kernel that reads more buffers than it may bind.
    Copy { from: BufferId, to: BufferId, offset_bytes: u64 },
}

/// A run fills the uniform buffer with [the params' words](tintype_ir::Arguments::param_words), then takes the steps in order.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub buffers: Arena<Buffer>,
    pub kernels: Vec<Kernel>,
    pub steps: Vec<Step>,
    pub log: Option<Log>,
    /// The names of the Funcs in `Stmt::Evaluated`, by handle. They include those that the schedule made.
    pub func_names: Vec<String>,
    /// Set if it runs in tiles, and then an input or an output need not have exactly one buffer.
    pub tiling: Option<Tiling>,
}

/// What a plan may ask of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Limits {
    pub workgroup_threads: u32,
    pub workgroup_size: [u32; 3],
    pub workgroup_bytes: u32,
    pub workgroups_per_axis: u32,
    pub storage_bindings: u32,
    pub binding_bytes: u64,
    /// About how many threads keep the device busy. With fewer, the automatic scheduler gives each less work.
    pub saturating_threads: u32,
    /// The most rounds that a thread may make, in all its loops together.
    pub loop_rounds: u64,
    /// Whether threads that run together can add, and take minima and maxima, among themselves.
    pub subgroups: bool,
    /// The budget for all of a run's buffers together. A run that needs more goes in tiles.
    pub memory_bytes: u64,
    /// The most operations in a dispatch, and in a submission, so that no watchdog fires. A longer kernel is split.
    pub kernel_operations: u64,
    /// The most of those in one thread.
    pub thread_operations: u64,
}

impl Limits {
    /// What every browser with WebGPU grants. A laptop takes about 0.1 s over the operations, which macOS tolerates.
    pub const WEBGPU: Limits = Limits {
        workgroup_threads: 256,
        workgroup_size: [256, 256, 64],
        workgroup_bytes: 16_384,
        workgroups_per_axis: 65_535,
        storage_bindings: 8,
        binding_bytes: 128 << 20,
        saturating_threads: 65_536,
        loop_rounds: u64::MAX,
        subgroups: false,
        memory_bytes: 4 << 30,
        kernel_operations: 1 << 35,
        thread_operations: 1 << 23,
    };

    /// What desktop and laptop GPUs have in common, for planning without a device.
    pub const DESKTOP: Limits = Limits {
        workgroup_threads: 1024,
        workgroup_size: [1024, 1024, 64],
        workgroup_bytes: 32_768,
        workgroups_per_axis: 65_535,
        storage_bindings: Self::METAL_STORAGE_BINDINGS,
        binding_bytes: (1 << 31) - 16,
        saturating_threads: 65_536,
        loop_rounds: u64::MAX,
        subgroups: false,
        memory_bytes: u64::MAX,
        kernel_operations: 1 << 35,
        thread_operations: 1 << 23,
    };

    /// WGSL guarantees this much for a function's variables.
    pub const PRIVATE_BYTES: u32 = 8192;
    /// Metal has 31 buffer slots. The params take one, and wgpu two.
    pub const METAL_STORAGE_BINDINGS: u32 = 28;
    /// On Metal, each takes one of this many slots.
    pub const WORKGROUP_ARRAYS: u32 = 31;
    /// Of loops and branches. Chromium's compiler counts each as two of its 127 levels.
    pub const NESTING: u32 = 60;

    /// The same limits, for a discrete GPU that isn't on macOS. The slowest take up to half of Windows' 2 s.
    #[must_use]
    pub const fn for_discrete_gpu(self) -> Self {
        Self { kernel_operations: 1 << 38, thread_operations: 1 << 26, ..self }
    }

    /// The same limits, for one of NVIDIA's discrete GPUs.
    #[must_use]
    pub const fn for_nvidia_gpu(self) -> Self {
        Self { kernel_operations: 1 << 39, ..self.for_discrete_gpu() }
    }

    /// The same limits, where nothing stops a long kernel. Only a very long one is split, to let other work in.
    #[must_use]
    pub const fn without_watchdog(self) -> Self {
        Self { kernel_operations: 1 << 42, thread_operations: 1 << 42, ..self }
    }
}

impl Limits {
    /// What every GPU that CUDA 13 supports allows, for planning without a device.
    ///
    /// A kernel's arguments may take 32,764 bytes, so this many pointers leave three quarters of them for params.
    pub const CUDA: Limits =
        Limits { workgroup_bytes: 64 << 10, storage_bindings: 1024, ..Limits::DESKTOP.for_nvidia_gpu() };
}
