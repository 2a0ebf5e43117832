//! A speed profile for each class of GPU.
//!
//! Only the H100's was measured. The others scale it by the published figures of a middling member of their class.

use super::{GpuClass, SpeedProfile};

/// An H100's core does 128 multiply-adds a cycle. The cost model counts fewer instructions than a core could issue in
/// that time, as compilers fuse some.
pub(super) const MULTIPLY_ADDS_PER_ISSUE: f32 = 128.0 * SpeedProfile::H100.issue_cycles;

impl SpeedProfile {
    pub const H100: Self = Self {
        class: GpuClass::NvidiaDataCentre,
        saturating_threads: 65_536,
        saturating_threads_per_core: 496.0,
        max_threads_per_core: 2048.0,
        registers_per_core: 65_536.0,
        workgroup_bytes_per_core: 56.0 * 1024.0,
        max_registers_per_thread: 240.0,
        cache_line_bytes: 128.0,
        cache_bytes: 12e6,
        instruction_cache_operations: 4500.0,
        seconds_per_cycle: 1.0 / 1.75e9,
        dispatch_seconds: 2.2e-6,
        instruction_miss_cycles: 7.0,
        issue_cycles: 0.19,
        matrix_product_cycles: 2.5,
        global_transaction_cycles: 1.15,
        workgroup_transaction_cycles: 0.87,
        cached_byte_cycles: 1.0 / 55.0,
        memory_byte_cycles: 1.0 / 13.5,
        memory_latency_cycles: 720.0,
        barrier_cycles: 40.0,
        atomic_sector_cycles: 2.5,
        atomic_queue_cycles: 3.0,
    };
}

/// A GPU as its vendor describes it.
struct Datasheet {
    cores: u32,
    /// The `f32` multiply-adds that a core does in a cycle.
    lanes: f32,
    gigahertz: f32,
    gigabytes_per_second: f32,
    cache_megabytes: f32,
    threads_per_core: f32,
    register_kibibytes_per_core: f32,
    /// Beyond this many, a thread spills or its subgroup narrows.
    registers_per_thread: f32,
    dispatch_microseconds: f32,
    /// The cost of an access to workgroup memory, with 1 for a memory of its own on the core.
    workgroup_memory_cost: f32,
}

impl GpuClass {
    /// The preset.
    pub fn speed(self) -> SpeedProfile {
        let nvidia = Datasheet {
            cores: 36,
            lanes: 128.0,
            gigahertz: 2.2,
            gigabytes_per_second: 380.0,
            cache_megabytes: 16.0,
            threads_per_core: 1536.0,
            register_kibibytes_per_core: 256.0,
            registers_per_thread: 240.0,
            dispatch_microseconds: 2.5,
            workgroup_memory_cost: 1.0,
        };
        let amd = Datasheet { lanes: 64.0, gigahertz: 2.4, cache_megabytes: 32.0, threads_per_core: 1024.0, ..nvidia };
        let intel = Datasheet { cores: 28, threads_per_core: 2048.0, register_kibibytes_per_core: 512.0, ..nvidia };
        let intel = Datasheet { registers_per_thread: 112.0, dispatch_microseconds: 6.0, ..intel };
        let apple = Datasheet {
            cores: 10,
            gigahertz: 1.4,
            gigabytes_per_second: 95.0,
            cache_megabytes: 8.0,
            register_kibibytes_per_core: 208.0,
            registers_per_thread: 120.0,
            dispatch_microseconds: 6.0,
            ..nvidia
        };
        let integrated = |cores, gigahertz, sheet| Datasheet {
            cores,
            gigahertz,
            gigabytes_per_second: 65.0,
            cache_megabytes: 3.0,
            ..sheet
        };
        let sheet = match self {
            Self::NvidiaDataCentre => return SpeedProfile::H100,
            Self::NvidiaDiscrete => nvidia,
            Self::NvidiaIntegrated => integrated(8, 0.9, nvidia),
            Self::AmdDiscrete => amd,
            Self::AmdIntegrated => integrated(12, 2.2, amd),
            Self::IntelDiscrete => intel,
            Self::IntelIntegrated => integrated(6, 1.3, intel),
            Self::AppleLarge => Datasheet { cores: 24, gigabytes_per_second: 260.0, cache_megabytes: 32.0, ..apple },
            Self::Apple => apple,
            Self::Unknown => Datasheet { gigabytes_per_second: 70.0, cache_megabytes: 3.0, ..apple },
            // Mali keeps workgroup memory in its ordinary cache.
            Self::Phone => Datasheet {
                cores: 7,
                lanes: 96.0,
                gigahertz: 0.85,
                gigabytes_per_second: 35.0,
                cache_megabytes: 1.5,
                threads_per_core: 1024.0,
                register_kibibytes_per_core: 128.0,
                registers_per_thread: 64.0,
                dispatch_microseconds: 20.0,
                workgroup_memory_cost: 2.0,
            },
        };
        sheet.profile(self)
    }
}

impl Datasheet {
    fn profile(&self, class: GpuClass) -> SpeedProfile {
        let h100 = SpeedProfile::H100;
        let saturating_threads_per_core = 4.0 * self.lanes;
        SpeedProfile {
            class,
            saturating_threads: self.cores * saturating_threads_per_core as u32,
            saturating_threads_per_core,
            max_threads_per_core: self.threads_per_core,
            registers_per_core: self.register_kibibytes_per_core * 256.0,
            max_registers_per_thread: self.registers_per_thread,
            // A quarter, as on the H100, since the kernels' other buffers pass through it too.
            cache_bytes: self.cache_megabytes * 1e6 / 4.0,
            seconds_per_cycle: 1e-9 / self.gigahertz,
            dispatch_seconds: self.dispatch_microseconds * 1e-6,
            issue_cycles: MULTIPLY_ADDS_PER_ISSUE / self.lanes,
            workgroup_transaction_cycles: h100.workgroup_transaction_cycles * self.workgroup_memory_cost,
            memory_byte_cycles: self.cores as f32 * self.gigahertz / self.gigabytes_per_second,
            ..h100
        }
    }
}
