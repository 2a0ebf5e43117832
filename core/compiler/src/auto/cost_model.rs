//! The cost model: a kernel's predicted time, from its [`Features`] and the device's [`SpeedProfile`].
//!
//! It is a roofline over five resources, with occupancy limited by threads, registers and workgroup memory. The weights
//! here were fitted to kernels timed on an H100.

use tintype_plan::{SpeedProfile, Target};

const CODE_SIZE_WEIGHT: f32 = 3e-5;

/// What one workgroup of a kernel does.
#[derive(Clone, Copy, Debug, Default)]
pub struct Features {
    pub workgroups: f32,
    pub threads: f32,
    /// Instructions issued, each for a whole warp.
    pub issued: f32,
    /// Transactions of the load/store unit, with buffers and with workgroup memory.
    pub global_transactions: f32,
    pub workgroup_transactions: f32,
    /// Bytes through the L2 cache.
    pub cached_bytes: f32,
    /// Bytes to and from device memory, for the whole kernel.
    pub memory_bytes: f32,
    /// One thread's instructions, and how often it stalls for memory and at a barrier.
    pub critical_path: f32,
    pub memory_stalls: f32,
    pub barriers: f32,
    /// The transactions of one thread's loads from buffers. Those in loops count more, as they are issued late.
    pub exposed_loads: f32,
    /// The most values that are live at once in a thread.
    pub live_values: f32,
    pub shared_bytes: f32,
    pub code_size: f32,
    pub buffers: f32,
}

#[derive(Clone, Copy, Debug)]
pub struct CostModel {
    pub speed: SpeedProfile,
    bindings: f32,
    registers_per_value: f32,
    /// The share of the run time that one operation less is worth, since smaller code compiles sooner.
    code_size_weight: f32,
}

impl CostModel {
    pub fn new(target: &Target) -> Self {
        let bindings = target.limits.storage_bindings as f32;
        Self { speed: target.speed, bindings, registers_per_value: 0.45, code_size_weight: CODE_SIZE_WEIGHT }
    }

    /// The same model, with each coefficient scaled by a pseudo-random factor between 1/2.5 and 2.5.
    pub fn perturbed(mut self, seed: u32) -> Self {
        let (mut state, speed) = (seed, &mut self.speed);
        for coefficient in [
            &mut speed.issue_cycles,
            &mut speed.global_transaction_cycles,
            &mut speed.workgroup_transaction_cycles,
            &mut speed.cached_byte_cycles,
            &mut speed.memory_byte_cycles,
            &mut speed.memory_latency_cycles,
            &mut speed.barrier_cycles,
            &mut self.registers_per_value,
            &mut self.code_size_weight,
            &mut speed.dispatch_seconds,
        ] {
            state = state.wrapping_mul(0x2c92_77b5).wrapping_add(0xac56_4b05).rotate_left(15);
            *coefficient *= 2.5f32.powf((state >> 8) as f32 / (1 << 23) as f32 - 1.0);
        }
        // Tuning may trade some compile time for speed, but not without bound.
        self.code_size_weight = self.code_size_weight.max(0.7 * CODE_SIZE_WEIGHT);
        self
    }

    pub fn seconds(&self, kernel: &Features) -> f32 {
        let speed = &self.speed;
        let seconds = self.cycles(kernel) * speed.seconds_per_cycle;
        // Buffers beyond the device's bindings are gathered by copies.
        let copies = (kernel.buffers - self.bindings).max(0.0);
        // The longer a kernel runs, the more compile time it is worth.
        let bloat = self.code_size_weight * kernel.code_size / (seconds / 2e-4).max(1.0).sqrt();
        (seconds + speed.dispatch_seconds) * (1.0 + 0.3 * copies) * (1.0 + bloat + (5.0 * bloat).powi(3))
    }

    /// The workgroups that are resident on a core at once, and the slowdown from spilled registers.
    fn occupancy(&self, kernel: &Features) -> (f32, f32) {
        let (speed, threads) = (&self.speed, 32.0 * (kernel.threads / 32.0).ceil());
        let wanted = 24.0 + self.registers_per_value * kernel.live_values + (kernel.code_size / 50.0).min(60.0);
        let granted = wanted.min(speed.max_registers_per_thread).min(speed.registers_per_core / threads);
        let resident = (speed.max_threads_per_core / threads)
            .min(speed.registers_per_core / (threads * granted))
            .min(speed.workgroup_bytes_per_core / (kernel.shared_bytes + 1024.0))
            .clamp(1.0, 32.0)
            .floor();
        (resident, 1.0 + (wanted - granted) / 45.0)
    }

    fn cycles(&self, kernel: &Features) -> f32 {
        let (speed, (resident, spills)) = (&self.speed, self.occupancy(kernel));
        let cores = speed.saturating_threads as f32 / speed.saturating_threads_per_core;
        let per_core = kernel.workgroups / cores;
        let on_busiest_core = if per_core < 8.0 { per_core.ceil() } else { per_core + 0.5 };
        let fetch_misses = (kernel.code_size / speed.instruction_cache_operations).max(1.0);

        let issue =
            kernel.issued * speed.issue_cycles * spills * fetch_misses + 0.4 * speed.barrier_cycles * kernel.barriers;
        let load_store = kernel.global_transactions * speed.global_transaction_cycles
            + kernel.workgroup_transactions * speed.workgroup_transaction_cycles;
        let stalls = speed.memory_latency_cycles * (kernel.memory_stalls + kernel.exposed_loads / 48.0)
            + speed.barrier_cycles * kernel.barriers;
        let waves = on_busiest_core / resident.min(on_busiest_core);
        let rooflines = [
            on_busiest_core * issue,
            on_busiest_core * load_store * spills,
            per_core * kernel.cached_bytes * speed.cached_byte_cycles,
            kernel.memory_bytes * speed.memory_byte_cycles / cores,
            waves * (1.7 * kernel.critical_path * fetch_misses + stalls),
        ];
        // The resources overlap imperfectly, so they combine by a 3-norm, and worse at low occupancy.
        let longest = rooflines.into_iter().fold(1.0, f32::max);
        let overlapped = longest * rooflines.into_iter().map(|cycles| (cycles / longest).powi(3)).sum::<f32>().cbrt();
        let low_occupancy = if kernel.barriers > 0.0 { 0.25 } else { 0.08 } / resident;
        let unusual_size = 0.02 * ((kernel.threads / 200.0).log2().abs() - 0.65).max(0.0);
        overlapped * (1.0 + kernel.shared_bytes / 5e5 + low_occupancy + unusual_size)
            + speed.instruction_miss_cycles * (kernel.code_size - 400.0).max(0.0)
    }
}
