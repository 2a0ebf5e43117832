//! The cost model: a kernel's predicted time, from its [`Features`] and the device's [`SpeedProfile`].
//!
//! It is a roofline over five resources, with occupancy limited by threads, registers and workgroup memory.

use serde::{Deserialize, Serialize};
use tintype_plan::{SpeedProfile, Target};

use super::weights::Weights;

const CODE_SIZE_WEIGHT: f32 = 3e-5;

/// What one workgroup of a kernel does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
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
    weights: Weights,
    bindings: f32,
    /// A core has at least the workgroup memory that one workgroup may take.
    max_workgroup_bytes: f32,
    /// The share of the run time that one operation less is worth, since smaller code compiles sooner.
    code_size_weight: f32,
}

/// Scales each coefficient by a pseudo-random factor between 1/2.5 and 2.5.
pub(super) fn perturb(mut state: u32, coefficients: &mut [&mut f32]) {
    for coefficient in coefficients {
        state = state.wrapping_mul(0x2c92_77b5).wrapping_add(0xac56_4b05).rotate_left(15);
        **coefficient *= 2.5f32.powf((state >> 8) as f32 / (1 << 23) as f32 - 1.0);
    }
}

impl CostModel {
    pub fn new(target: &Target) -> Self {
        Self {
            speed: target.speed,
            weights: Weights::FITTED,
            bindings: target.limits.storage_bindings as f32,
            max_workgroup_bytes: target.limits.workgroup_bytes as f32,
            code_size_weight: CODE_SIZE_WEIGHT,
        }
    }

    #[must_use]
    pub fn with_weights(self, weights: Weights) -> Self {
        Self { weights, ..self }
    }

    /// The same model, with each main coefficient perturbed.
    #[must_use]
    pub fn perturbed(mut self, seed: u32) -> Self {
        let weights = &mut self.weights;
        perturb(
            seed,
            &mut [
                &mut weights.issue,
                &mut weights.global_transaction,
                &mut weights.workgroup_transaction,
                &mut weights.cached_byte,
                &mut weights.memory_byte,
                &mut weights.memory_latency,
                &mut weights.barrier,
                &mut weights.registers_per_value,
                &mut self.code_size_weight,
                &mut weights.dispatch,
            ],
        );
        // Tuning may trade some compile time for speed, but not without bound.
        self.code_size_weight = self.code_size_weight.max(0.7 * CODE_SIZE_WEIGHT);
        self
    }

    /// What the scheduler minimises: the run time, with charges for copies and for long code.
    pub fn seconds(&self, kernel: &Features) -> f32 {
        let seconds = self.run_seconds(kernel);
        // Buffers beyond the device's bindings are gathered by copies.
        let copies = (kernel.buffers - self.bindings).max(0.0);
        // The longer a kernel runs, the more compile time it is worth.
        let bloat = self.code_size_weight * kernel.code_size / (seconds / 2e-4).max(1.0).sqrt();
        seconds * (1.0 + 0.3 * copies) * (1.0 + bloat + (5.0 * bloat).powi(3))
    }

    /// The predicted time of one dispatch.
    pub fn run_seconds(&self, kernel: &Features) -> f32 {
        self.cycles(kernel) * self.speed.seconds_per_cycle + self.speed.dispatch_seconds * self.weights.dispatch
    }

    /// The workgroups that are resident on a core at once, and the slowdown from spilled registers.
    fn occupancy(&self, kernel: &Features) -> (f32, f32) {
        let (speed, weights, threads) = (&self.speed, &self.weights, 32.0 * (kernel.threads / 32.0).ceil());
        let wanted = weights.base_registers
            + weights.registers_per_value * kernel.live_values
            + (weights.registers_per_operation * kernel.code_size).min(weights.max_registers_for_code);
        let granted = wanted.min(speed.max_registers_per_thread).min(speed.registers_per_core / threads);
        let capacity = speed.workgroup_bytes_per_core.max(self.max_workgroup_bytes) * weights.workgroup_capacity;
        let resident = (speed.max_threads_per_core / threads)
            .min(speed.registers_per_core / (threads * granted))
            .min(capacity / (kernel.shared_bytes + 1024.0))
            .clamp(1.0, 32.0)
            .floor();
        (resident, 1.0 + weights.spill * (wanted - granted))
    }

    fn cycles(&self, kernel: &Features) -> f32 {
        let (speed, weights, (resident, spills)) = (&self.speed, &self.weights, self.occupancy(kernel));
        let per_core = kernel.workgroups / speed.cores();
        let on_busiest_core = if per_core < 8.0 { per_core.ceil() } else { per_core + 0.5 };
        let fetch_misses = (kernel.code_size / speed.instruction_cache_operations).max(1.0);

        let at_barriers = kernel.barriers * speed.barrier_cycles * weights.barrier;
        let issue = kernel.issued * speed.issue_cycles * weights.issue * spills * fetch_misses
            + weights.barrier_issue * at_barriers;
        let load_store = kernel.global_transactions * speed.global_transaction_cycles * weights.global_transaction
            + kernel.workgroup_transactions * speed.workgroup_transaction_cycles * weights.workgroup_transaction;
        let waits = kernel.memory_stalls + kernel.exposed_loads * weights.exposed_load;
        let stalls = waits * speed.memory_latency_cycles * weights.memory_latency + at_barriers;
        let waves = on_busiest_core / resident.min(on_busiest_core);
        let rooflines = [
            on_busiest_core * issue,
            on_busiest_core * load_store * spills,
            per_core * kernel.cached_bytes * speed.cached_byte_cycles * weights.cached_byte,
            kernel.memory_bytes * speed.memory_byte_cycles * weights.memory_byte / speed.cores(),
            waves * (weights.instruction_latency * kernel.critical_path * fetch_misses + stalls),
        ];
        // The resources overlap imperfectly, so they combine by a 3-norm, and worse at low occupancy.
        let longest = rooflines.into_iter().fold(1.0, f32::max);
        let overlapped = longest * rooflines.into_iter().map(|cycles| (cycles / longest).powi(3)).sum::<f32>().cbrt();
        let alone = if kernel.barriers > 0.0 { weights.low_occupancy_with_barriers } else { weights.low_occupancy };
        let unusual_size = ((kernel.threads / weights.best_threads).log2().abs() - 0.65).max(0.0);
        let slowdown =
            weights.workgroup_byte * kernel.shared_bytes + alone / resident + weights.unusual_size * unusual_size;
        overlapped * (1.0 + slowdown)
            + speed.instruction_miss_cycles * weights.instruction_miss * (kernel.code_size - 400.0).max(0.0)
    }
}
