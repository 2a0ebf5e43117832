//! Facts about a device. They enter the compiler through a [`Target`] and in no other way.

use serde::{Deserialize, Serialize};
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{Pipeline, Type};

use crate::{CpuProfile, Layout, SpeedProfile};

/// What plans are made for: a device's limits, its optional features, its speed and its driver's faults.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub limits: Limits,
    pub watchdog: Watchdog,
    pub capabilities: Capabilities,
    pub speed: SpeedProfile,
    pub quirks: Quirks,
    /// Present if the device is a CPU. A workgroup is then a task for one core, and its threads along x are SIMD lanes.
    pub cpu: Option<CpuProfile>,
}

/// Hard limits, which the verifier enforces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Limits {
    pub workgroup_threads: u32,
    pub workgroup_size: [u32; 3],
    pub workgroup_bytes: u32,
    pub workgroups_per_axis: u32,
    pub storage_bindings: u32,
    pub binding_bytes: u64,
    /// The budget for all of a run's buffers together. A run that needs more is partitioned.
    pub memory_bytes: u64,
}

/// How much work a device may be given at once before the system resets it. A longer kernel is split.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Watchdog {
    /// The most operations in a dispatch, and in a submission.
    pub kernel_operations: u64,
    /// The most operations in one thread.
    pub thread_operations: u64,
}

/// Features beyond core WebGPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Capabilities {
    /// Sums, minima and maxima across a subgroup.
    pub subgroups: bool,
    /// The threads in a subgroup, a power of two up to 128, where every kernel gets the same. Shuffles need it.
    pub subgroup_size: Option<u32>,
    /// Atomic addition of floats in a buffer.
    pub float_atomics: bool,
    /// The same in workgroup memory.
    pub workgroup_float_atomics: bool,
    pub tensor_cores: Option<TensorCores>,
    pub f64: bool,
}

/// Units that multiply 16 × 16 matrices of `f16`, and sum in `f32`, for subgroups of 32 threads. Each kind can do all
/// that those before it can.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum TensorCores {
    /// Vulkan's cooperative matrices, whose elements a thread reaches only through memory.
    Cooperative,
    /// CUDA's from sm_80 on. A thread knows which elements it holds, and copies to workgroup memory are asynchronous.
    Mma,
    /// CUDA's on sm_90, where four subgroups together multiply by a matrix that stays in workgroup memory.
    Warpgroup,
}

/// Faults of a driver that plans must avoid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Quirks {
    /// The driver silently exits every loop once a thread has run this many iterations in all.
    pub max_loop_iterations: Option<u64>,
}

impl Target {
    /// What every browser with WebGPU grants.
    pub const WEBGPU: Self = Self {
        limits: Limits::WEBGPU,
        watchdog: Watchdog::LAPTOP,
        capabilities: Capabilities::NONE,
        speed: SpeedProfile::H100,
        quirks: Quirks::NONE,
        cpu: None,
    };

    /// What desktop and laptop GPUs have in common, and `f64`, for planning without a device.
    pub const DESKTOP: Self = Self { limits: Limits::DESKTOP, ..Self::WEBGPU }.with_f64();

    /// What every GPU that CUDA 13 supports allows, for planning without a device.
    pub const CUDA: Self = Self {
        limits: Limits::CUDA,
        watchdog: Watchdog::NVIDIA,
        capabilities: Capabilities {
            float_atomics: true,
            workgroup_float_atomics: true,
            f64: true,
            ..Capabilities::with_subgroups_of(32)
        },
        ..Self::WEBGPU
    };

    /// An NVIDIA H100 on Linux through CUDA, for tests and for fitting the cost model.
    pub const H100_CUDA: Self = Self {
        limits: Limits { workgroup_bytes: 227 << 10, ..Limits::CUDA },
        watchdog: Watchdog::NONE,
        capabilities: Capabilities { tensor_cores: Some(TensorCores::Warpgroup), ..Self::CUDA.capabilities },
        ..Self::CUDA
    };

    /// The same through Vulkan.
    pub const H100_VULKAN: Self = Self {
        limits: Limits { workgroup_bytes: 48 << 10, storage_bindings: 1024, ..Limits::DESKTOP },
        watchdog: Watchdog::NVIDIA_ON_LINUX,
        capabilities: Capabilities {
            float_atomics: true,
            tensor_cores: Some(TensorCores::Cooperative),
            f64: true,
            ..Capabilities::with_subgroups_of(32)
        },
        ..Self::WEBGPU
    };

    /// The `cpu` back end. It is the same on every machine and for any number of threads, so results are too.
    pub const CPU: Self = Self {
        limits: Limits::CPU,
        watchdog: Watchdog::NONE,
        // One core runs a workgroup's threads in order, so these round alike in every run.
        capabilities: Capabilities { workgroup_float_atomics: true, ..Self::DESKTOP.capabilities },
        cpu: Some(CpuProfile::TYPICAL),
        ..Self::DESKTOP
    };

    pub const fn is_cpu(&self) -> bool {
        self.cpu.is_some()
    }

    /// How an array lies in its memory. A CPU's rows have no padding, so the host's arrays are used in place.
    pub fn layout(&self, ty: Type, extents: Vec<u64>) -> Layout {
        if self.is_cpu() { Layout::dense(ty, extents) } else { Layout::new(ty, extents) }
    }

    /// Refuses a pipeline with a type that the device lacks.
    pub fn check_types(&self, pipeline: &Pipeline) -> Result<(), Diagnostic> {
        let Some(span) = pipeline.first_f64().filter(|_| !self.capabilities.f64) else { return Ok(()) };
        Err(Diagnostic::unsupported(span, "this device has no `f64`")
            .hint("CUDA, the CPU and most desktop GPUs on Vulkan have it; WebGPU and Metal don't"))
    }

    #[must_use]
    pub const fn with_f64(self) -> Self {
        Self { capabilities: Capabilities { f64: true, ..self.capabilities }, ..self }
    }

    #[must_use]
    pub const fn with_workgroup_bytes(self, workgroup_bytes: u32) -> Self {
        Self { limits: Limits { workgroup_bytes, ..self.limits }, ..self }
    }

    #[must_use]
    pub const fn with_storage_bindings(self, storage_bindings: u32) -> Self {
        Self { limits: Limits { storage_bindings, ..self.limits }, ..self }
    }

    #[must_use]
    pub const fn with_binding_bytes(self, binding_bytes: u64) -> Self {
        Self { limits: Limits { binding_bytes, ..self.limits }, ..self }
    }

    #[must_use]
    pub const fn with_memory_bytes(self, memory_bytes: u64) -> Self {
        Self { limits: Limits { memory_bytes, ..self.limits }, ..self }
    }

    #[must_use]
    pub const fn with_saturating_threads(self, saturating_threads: u32) -> Self {
        Self { speed: SpeedProfile { saturating_threads, ..self.speed }, ..self }
    }

    #[must_use]
    pub const fn with_watchdog(self, watchdog: Watchdog) -> Self {
        Self { watchdog, ..self }
    }

    #[must_use]
    pub const fn without_quirks(self) -> Self {
        Self { quirks: Quirks::NONE, ..self }
    }
}

impl Limits {
    /// WGSL guarantees this much for a function's variables.
    pub const MAX_PRIVATE_BYTES: u32 = 8192;
    /// On Metal, each takes one of this many slots.
    pub const MAX_WORKGROUP_ARRAYS: u32 = 31;
    /// Of loops and branches. Chromium's compiler counts each as two of its 127 levels.
    pub const MAX_NESTING: u32 = 60;
    /// Metal has 31 buffer slots. The params take one, and wgpu two.
    pub const METAL_STORAGE_BINDINGS: u32 = 28;

    pub const WEBGPU: Self = Self {
        workgroup_threads: 256,
        workgroup_size: [256, 256, 64],
        workgroup_bytes: 16_384,
        workgroups_per_axis: 65_535,
        storage_bindings: 8,
        binding_bytes: 128 << 20,
        memory_bytes: 4 << 30,
    };

    pub const DESKTOP: Self = Self {
        workgroup_threads: 1024,
        workgroup_size: [1024, 1024, 64],
        workgroup_bytes: 32_768,
        workgroups_per_axis: 65_535,
        storage_bindings: Self::METAL_STORAGE_BINDINGS,
        binding_bytes: (1 << 31) - 16,
        memory_bytes: u64::MAX,
    };

    /// A kernel's arguments may take 32,764 bytes, so this many pointers leave three quarters of them for params.
    pub const CUDA: Self = Self { workgroup_bytes: 64 << 10, storage_bindings: 1024, ..Self::DESKTOP };

    /// Workgroup memory is ordinary memory, of which each core needs one copy.
    pub const CPU: Self = Self {
        workgroup_threads: 1 << 15,
        workgroup_size: [1 << 15; 3],
        workgroup_bytes: 4 << 20,
        workgroups_per_axis: 1 << 20,
        ..Self::CUDA
    };
}

impl Watchdog {
    /// A laptop takes about 0.1 s over this much, which macOS tolerates.
    pub const LAPTOP: Self = Self { kernel_operations: 1 << 35, thread_operations: 1 << 23 };
    /// A discrete GPU that isn't on macOS. The slowest take up to half of Windows' 2 s.
    pub const DISCRETE: Self = Self { kernel_operations: 1 << 38, thread_operations: 1 << 26 };
    /// One of NVIDIA's discrete GPUs.
    pub const NVIDIA: Self = Self { kernel_operations: 1 << 39, ..Self::DISCRETE };
    /// NVIDIA's driver for Linux waits several seconds, and only if the GPU has a display.
    pub const NVIDIA_ON_LINUX: Self = Self { kernel_operations: 1 << 40, thread_operations: 1 << 29 };
    /// Nothing stops a long kernel. A very long one is still split, to let other work in.
    pub const NONE: Self = Self { kernel_operations: 1 << 42, thread_operations: 1 << 42 };
}

impl Capabilities {
    pub const NONE: Self = Self {
        subgroups: false,
        subgroup_size: None,
        tensor_cores: None,
        f64: false,
        float_atomics: false,
        workgroup_float_atomics: false,
    };

    /// No browser has any. Saying so here drops the code that schedules and lowers for them from the download.
    #[inline(always)]
    pub fn usable_tensor_cores(&self) -> Option<TensorCores> {
        if cfg!(target_family = "wasm") { None } else { self.tensor_cores }
    }

    /// Adds subgroups, whose size the driver chooses for each kernel between these two.
    pub fn add_subgroups(&mut self, least: u32, most: u32) {
        self.subgroups = true;
        self.subgroup_size = (least == most && most.is_power_of_two() && most <= 128).then_some(most);
    }

    /// Subgroups of a fixed size, and nothing else.
    pub const fn with_subgroups_of(size: u32) -> Self {
        Self { subgroups: true, subgroup_size: Some(size), ..Self::NONE }
    }
}

impl Quirks {
    pub const NONE: Self = Self { max_loop_iterations: None };
    /// Mesa's software driver.
    pub const LLVMPIPE: Self = Self { max_loop_iterations: Some(65_535) };
}
