//! How fast a device is, as far as the automatic scheduler needs to know.

mod class;
mod cpu;
mod presets;

use serde::{Deserialize, Serialize};

pub use class::GpuClass;
pub use cpu::CpuProfile;

/// The figures behind the cost model. They affect a plan's speed, and never its safety.
///
/// A core is a streaming multiprocessor or a compute unit, and cycles are those of one core.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SpeedProfile {
    /// The preset that it started from.
    pub class: GpuClass,
    /// About how many threads keep the device busy. With fewer, the scheduler gives each less work.
    pub saturating_threads: u32,
    pub saturating_threads_per_core: f32,
    /// This and the next two bound occupancy.
    pub max_threads_per_core: f32,
    pub registers_per_core: f32,
    /// Less than a core has, since what workgroups take is lost to its L1 cache.
    pub workgroup_bytes_per_core: f32,
    pub max_registers_per_thread: f32,
    pub cache_line_bytes: f32,
    /// A buffer this small is still in the last-level cache when the next kernel reads it.
    pub cache_bytes: f32,
    /// The operations that fit in the instruction cache.
    pub instruction_cache_operations: f32,
    pub seconds_per_cycle: f32,
    /// The gap between dependent kernels.
    pub dispatch_seconds: f32,
    /// For an instruction's first fetch.
    pub instruction_miss_cycles: f32,
    /// To issue an instruction for 32 threads.
    pub issue_cycles: f32,
    /// For tensor cores to multiply two fragments, at their best.
    pub matrix_product_cycles: f32,
    /// For each transaction of the load/store unit with a buffer.
    pub global_transaction_cycles: f32,
    /// For each one with workgroup memory.
    pub workgroup_transaction_cycles: f32,
    /// For each byte through the L2 cache.
    pub cached_byte_cycles: f32,
    /// For each byte to or from device memory.
    pub memory_byte_cycles: f32,
    pub memory_latency_cycles: f32,
    pub barrier_cycles: f32,
    /// For a warp's atomic on each 32-byte sector of a buffer.
    pub atomic_sector_cycles: f32,
    /// Between atomics on one word of a buffer, whichever cores they come from.
    pub atomic_queue_cycles: f32,
}

/// What probes can measure of a device.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PeakRates {
    pub bytes_per_second: f64,
    /// In `f32`, with a multiply-add counting as two.
    pub flops_per_second: f64,
    pub dispatch_seconds: f64,
}

impl SpeedProfile {
    pub fn cores(&self) -> f32 {
        self.saturating_threads as f32 / self.saturating_threads_per_core
    }

    /// What the probes would measure on a device that has exactly this profile.
    pub fn peak_rates(&self) -> PeakRates {
        let core_cycles_per_second = f64::from(self.cores() / self.seconds_per_cycle);
        let multiply_adds_per_cycle = f64::from(presets::MULTIPLY_ADDS_PER_ISSUE / self.issue_cycles);
        PeakRates {
            bytes_per_second: core_cycles_per_second / f64::from(self.memory_byte_cycles),
            flops_per_second: core_cycles_per_second * 2.0 * multiply_adds_per_cycle,
            dispatch_seconds: self.dispatch_seconds.into(),
        }
    }

    /// The same kind of cores, about this many of them, on memory of the same bandwidth.
    #[must_use]
    pub fn with_cores(self, cores: f32) -> Self {
        let scale = round_ratio((cores / self.cores()).into(), 2.0);
        Self {
            saturating_threads: (self.saturating_threads as f32 * scale) as u32,
            memory_byte_cycles: self.memory_byte_cycles * scale,
            ..self
        }
    }

    /// This profile, with its number of cores, its bandwidth and its dispatch time scaled to give `measured`.
    #[must_use]
    pub fn refined(self, measured: PeakRates) -> Self {
        let expected = self.peak_rates();
        let scaled = self.with_cores(self.cores() * (measured.flops_per_second / expected.flops_per_second) as f32);
        let bandwidth = round_ratio(measured.bytes_per_second / expected.bytes_per_second, 2.0);
        let dispatch = round_ratio(measured.dispatch_seconds / expected.dispatch_seconds, 1.0);
        Self {
            memory_byte_cycles: scaled.memory_byte_cycles / bandwidth,
            dispatch_seconds: self.dispatch_seconds * dispatch,
            ..scaled
        }
    }
}

/// Rounds to so many steps an octave, so that noise in a measurement doesn't change plans and miss the kernel cache.
/// A ratio that no working probe gives counts as 1.
fn round_ratio(ratio: f64, steps_per_octave: f64) -> f32 {
    if !(1.0 / 256.0..=256.0).contains(&ratio) {
        return 1.0;
    }
    ((ratio.log2() * steps_per_octave).round() / steps_per_octave).exp2() as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rates(bytes_per_second: f64, flops_per_second: f64, dispatch_seconds: f64) -> PeakRates {
        PeakRates { bytes_per_second, flops_per_second, dispatch_seconds }
    }

    #[test]
    fn an_h100_measures_as_its_preset() {
        assert_eq!(SpeedProfile::H100.refined(rates(2.93e12, 6.3e13, 2.0e-6)), SpeedProfile::H100);
    }

    #[test]
    fn a_refined_profile_gives_the_measured_rates() {
        for class in GpuClass::ALL {
            let measured = rates(2e11, 5e12, 9e-6);
            let found = class.speed().refined(measured).peak_rates();
            let is_near = |found: f64, measured: f64, factor: f64| (found / measured).log2().abs() <= factor.log2();
            assert!(is_near(found.bytes_per_second, measured.bytes_per_second, 1.2), "{class:?}: {found:?}");
            assert!(is_near(found.flops_per_second, measured.flops_per_second, 1.2), "{class:?}: {found:?}");
            assert!(is_near(found.dispatch_seconds, measured.dispatch_seconds, 1.42), "{class:?}: {found:?}");
        }
    }

    #[test]
    fn a_failed_probe_changes_nothing() {
        let preset = GpuClass::Phone.speed();
        assert_eq!(preset.refined(rates(f64::INFINITY, f64::NAN, 0.0)), preset);
    }
}
