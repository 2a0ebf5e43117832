//! The cost model's fitted numbers, apart from its formulas and from the facts about a device.

use serde::{Deserialize, Serialize};

/// All are positive. `docs/cost-model.md` says where they come from, and how to fit them again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Weights {
    /// This and the next eight scale the speed profile's figure for the same thing.
    pub issue: f32,
    pub global_transaction: f32,
    pub workgroup_transaction: f32,
    pub cached_byte: f32,
    pub memory_byte: f32,
    pub memory_latency: f32,
    pub barrier: f32,
    pub instruction_miss: f32,
    pub dispatch: f32,
    /// This scales the workgroup memory that a core shares out.
    pub workgroup_capacity: f32,
    /// A thread's registers: a base, some for each live value, and some for each operation up to a limit.
    pub base_registers: f32,
    pub registers_per_value: f32,
    pub registers_per_operation: f32,
    pub max_registers_for_code: f32,
    /// The slowdown for each register that spills.
    pub spill: f32,
    /// The share of a barrier's cycles in which the core issues nothing.
    pub barrier_issue: f32,
    /// The share of the memory's latency that each of a thread's loads adds.
    pub exposed_load: f32,
    /// The cycles between a thread's dependent instructions.
    pub instruction_latency: f32,
    /// The slowdown when a core has one workgroup, of a kernel with barriers and of one without.
    pub low_occupancy_with_barriers: f32,
    pub low_occupancy: f32,
    /// The slowdown for each byte that workgroup memory takes from the L1 cache.
    pub workgroup_byte: f32,
    /// The slowdown for each octave by which a workgroup is far from the best size.
    pub unusual_size: f32,
    pub best_threads: f32,
}

impl Weights {
    pub const FITTED: Self = Self {
        issue: 1.0,
        global_transaction: 1.0,
        workgroup_transaction: 1.0,
        cached_byte: 1.0,
        memory_byte: 1.0,
        memory_latency: 1.0,
        barrier: 1.0,
        instruction_miss: 1.0,
        dispatch: 1.0,
        workgroup_capacity: 1.0,
        base_registers: 24.0,
        registers_per_value: 0.45,
        registers_per_operation: 0.02,
        max_registers_for_code: 60.0,
        spill: 0.0222,
        barrier_issue: 0.4,
        exposed_load: 0.0208,
        instruction_latency: 1.7,
        low_occupancy_with_barriers: 0.25,
        low_occupancy: 0.08,
        workgroup_byte: 2e-6,
        unusual_size: 0.02,
        best_threads: 200.0,
    };
}
